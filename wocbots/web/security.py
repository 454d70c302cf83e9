"""Middleware that refuses other sites' requests, and tells browsers to run only our code.

Behind a proxy, it also gives each request the scheme that the browser used.
"""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wocbots.rpc.address import Address
from wocbots.web.site import Site

BODY_BYTES = 64 * 1024
# Inline styles are for reports and charts. No inline script runs, whatever text a user has supplied.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                _finish_headers(MutableHeaders(scope=message), f"{scope['scheme']}://{headers.get('host')}/")
            await send(message)

        headers = Headers(scope=scope)
        if self._site.behind_proxy and not _is_plain_on_loopback(headers):
            scope["scheme"] = "https"
        refusal = self._refusal(scope.get("method", ""), headers)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        # Another site can point its own name at 127.0.0.1, and would then count as the same origin.
        if not self._site.is_encrypted and not is_loopback_host(headers.get("host", "")):
            return PlainTextResponse("Open this page as localhost, or serve it with --behind-proxy.", 403)
        if _is_from_another_site(headers) and not _follows_a_link(method, headers):
            return PlainTextResponse("Requests from another site's page are refused.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > BODY_BYTES:
            return PlainTextResponse(f"A request must state its length, at most {BODY_BYTES:,} bytes.", 413)
        return None


def _finish_headers(response: MutableHeaders, root: str) -> None:
    """Add our headers, and cut a redirect to one of our pages to its path, as a proxy may have changed the host."""
    for name, value in HEADERS.items():
        response.setdefault(name, value)
    if response.get("location", "").startswith(root):
        response["location"] = "/" + response["location"].removeprefix(root).lstrip("/")


def _is_plain_on_loopback(headers: Headers) -> bool:
    """Return whether the browser bypassed the proxy, and came to http://localhost.

    A proxy may send a loopback host too, so the origin counts first. Browsers send that with every form.
    """
    origin = headers.get("origin") or f"{headers.get('x-forwarded-proto', 'http')}://{headers.get('host')}"
    scheme, _, host = origin.partition("://")
    return scheme == "http" and is_loopback_host(host)


def is_loopback_host(host: str) -> bool:
    try:
        return Address(urlsplit(f"//{host}").hostname or "", 0).is_loopback
    except ValueError:
        return False


def _is_from_another_site(headers: Headers) -> bool:
    """Return whether another site's page sent this, by Sec-Fetch-Site or the older Origin. With neither, none did."""
    if source := headers.get("sec-fetch-site"):
        return source not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _follows_a_link(method: str, headers: Headers) -> bool:
    """Return whether the request follows a link, as a participant's from Prolific does. No GET changes anything."""
    return method == "GET" and headers.get("sec-fetch-dest") == "document"
