"""Both fronts of one aggregator, on real sockets in this process."""

from contextlib import AsyncExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx

from aggregator_service.grpc.servicer import AggregatorServicer
from aggregator_service.http.app import http_api
from wocbots.access import AGGREGATOR, Identity
from wocbots.launch.certificates import issue, issue_token, make_authority
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving
from wocbots.v1.aggregator_pb2_grpc import AggregatorServiceStub
from wocbots.web.site import Site, serving_pages

ANY_PORT = Address("127.0.0.1", 0)


def after(days):
    return datetime.now(UTC) + timedelta(days)


class Fronts:
    """`url` needs tokens and `address` certificates. `plain_url` is the HTTP API as it is without --certs."""

    def __init__(self, consortium):
        self.consortium, self.authority = consortium, consortium.folder / "authority"
        self._numbers, self._stack, self._http = count(), AsyncExitStack(), httpx.Client(trust_env=False)
        make_authority(self.authority)
        self._bundle, _ = self.bundle(AGGREGATOR)

    def __enter__(self):
        self.consortium.run(self._start())
        return self

    def __exit__(self, *exception):
        self._http.close()
        self.consortium.run(self._stack.aclose())

    async def _start(self):
        aggregator, enter = self.consortium.aggregator, self._stack.enter_async_context
        service = AggregatorServicer(aggregator, self._bundle).service()
        self.address = await enter(serving(service, ANY_PORT, self._bundle))
        self.url = await enter(serving_pages(http_api(aggregator, self._bundle), Site(ANY_PORT)))
        self.plain_url = await enter(serving_pages(http_api(aggregator, None), Site(ANY_PORT)))

    def bundle(self, identity):
        folder = self.consortium.folder / f"bundle-{next(self._numbers)}"
        issued = issue(self.authority, identity, folder, after(1))
        return Bundle(folder), issued

    @contextmanager
    def stub(self, bundle):
        with open_channel(self.address, bundle, AGGREGATOR.host) as channel:
            yield AggregatorServiceStub(channel)

    def token(self, name="operator", role="operator", grants=(), days=1):
        return issue_token(self.authority, Identity(name, role, frozenset(grants)), after(days))[0]

    def call(self, path, body=None, token=None, headers=None, **options):
        """POST if there is a body, and otherwise GET. The caller is an operator unless a `token` is given."""
        method = options.pop("method", "GET" if body is None and "content" not in options else "POST")
        token = self.token() if token is None else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        url = path if "://" in path else self.url + path
        return self._http.request(method, url, json=body, headers=headers, timeout=60, **options)

    def decisions(self):
        return sum(each.decisions for each in self.consortium.client().status().questions)


def error_in(response):
    """The status and message of a response, which must have the one form of error."""
    (error,) = response.json().values()
    assert (list(response.json()), list(error)) == (["error"], ["code", "message"])
    return response.status_code, error["message"]
