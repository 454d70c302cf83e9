"""The aggregator's HTTP calls. Each converts its JSON and passes the work to the `Aggregator`."""

import asyncio
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.security import HTTPBearer

from aggregator_service.http import bodies, errors
from aggregator_service.http.guard import Callers, GuardedRoute
from aggregator_service.shielding import shielded
from wocbots.aggregator.aggregator import Aggregator
from wocbots.aggregator.predict.verdicts import notes_in, verdicts_in
from wocbots.crowd.answers import Decision, Receipt, Status
from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.limits import LONGEST_REQUEST_ID
from wocbots.errors import DeniedError, StorageError
from wocbots.rpc.security.tls import Bundle

DESCRIPTION = """\
`wocbots serve aggregator --http HOST:PORT` serves these calls. Training and other changes are only in gRPC.

Send the header `Authorization: Bearer TOKEN`, with a token from `wocbots certs token`. Any client may predict and
get the status. Each other call says who may make it, and an operator may make them all. An aggregator without
`--certs` takes no tokens. It serves only on loopback, where any program may make any call.

Web pages are refused, so call from your server. A request counts as a page's if it has an `Origin` header, or a
`Sec-Fetch-Site` other than `none`. Without `--certs`, the `Host` header must also name loopback.

A body is JSON of up to 32 MB, with up to 100,000 rows. An unknown field or parameter is refused. An absent agent is
not an error, and the verdict names it. Logs and metrics count each call under its gRPC name, such as `Predict`.
"""

IdempotencyKey = Annotated[
    str,
    Header(
        alias="Idempotency-Key",
        max_length=LONGEST_REQUEST_ID,
        description="A unique id for the request. A retry with it gets the same decisions, and makes no new ones.",
    ),
]
Number = Annotated[
    int, Path(ge=1, le=bodies.LAST_DECISION, description="The `decision` number of a verdict.", examples=[1])
]
Question = Annotated[str, Query(description=bodies.QUESTION)]
Release = Annotated[
    int, Query(ge=0, le=bodies.LAST_RELEASE, description="The release to use in place of the live one.")
]

# It only describes the token, which the guard has checked by then.
_TOKEN = HTTPBearer(
    bearerFormat="JWT", scheme_name="token", description="From `wocbots certs token`.", auto_error=False
)


def http_api(aggregator: Aggregator, bundle: Bundle | None) -> FastAPI:
    app = FastAPI(
        title="WoC-Bots",
        summary="Ask a crowd for verdicts, and tell it what really happened.",
        description=DESCRIPTION,
        version=version("wocbots"),
        openapi_url=None,  # it is served below, behind the guard
        redirect_slashes=False,
        exception_handlers={404: errors.no_such_path, 405: errors.wrong_method},
        generate_unique_id_function=lambda route: route.endpoint.__name__,
    )
    app.router.route_class = GuardedRoute
    app.state.callers = callers = Callers(bundle, aggregator.store.shut_out)
    app.state.compute = aggregator.compute
    terms: dict[str, Any] = {
        "responses": errors.described(),
        "dependencies": [Depends(_TOKEN)] if bundle else [],
    }

    @app.post(
        "/v1/predict", name="Predict", summary="Decide rows", response_model=bodies.PredictResponse, **terms
    )
    async def predict(body: bodies.PredictRequest, request: Request, key: IdempotencyKey = "") -> Response:
        """Give a verdict on each row. Unless the request is a what-if, each is stored as a decision first."""
        rounds = await aggregator.about(body.question).predict(body.request(key), request.state.caller)
        answer = bodies.PredictResponse.model_construct(
            verdicts=verdicts_in(rounds, body.threshold), notes=list(notes_in(rounds).values())
        )
        text = await aggregator.compute(answer.model_dump_json, len(body.rows), request.state.caller)
        return Response(text, media_type="application/json")

    @app.post("/v1/outcomes", name="ReportOutcomes", summary="Report outcomes", **terms)
    async def report_outcomes(body: bodies.OutcomesRequest, request: Request) -> Receipt:
        """Store what really happened. An outcome that is sent again counts once. It needs the grant `outcomes`."""
        asked = aggregator.about(body.question)
        report = await asyncio.to_thread(
            body.report, (await asked.describe(caller=request.state.caller)).labels
        )
        return await shielded(asked.report_outcomes(report, request.state.caller))

    @app.get("/v1/decisions/{number}", name="ListDecisions", summary="Get a decision", **terms)
    async def get_decision(number: Number, request: Request) -> Decision:
        """Give the record of one decision, whichever question it answers. Only an operator may ask."""
        return await aggregator.decision(number, request.state.caller)

    @app.get("/v1/decisions/{number}/explanation", name="Explain", summary="Explain a decision", **terms)
    async def explain_decision(number: Number, request: Request) -> Explanation:
        """Give each agent's part in a decision. A client needs the grant `explain`, and sees only its own."""
        return await aggregator.replay(number, request.state.caller)

    @app.get("/v1/status", name="Status", summary="Get the status", **terms)
    async def get_status(request: Request, question: Question = "", release: Release = 0) -> Status:
        """List the questions, the live release, and each agent with its state."""
        return await aggregator.about(question).status(release, request.state.caller)

    @app.get(
        "/v1/health", name="Check", summary="Check the health", responses=errors.described(400, 403, 503)
    )
    async def check_health(request: Request) -> bodies.Health:
        """Say whether this aggregator should be sent calls. It needs no token, but names a cause only with one.

        It fails while decisions can't be stored, and while a new aggregator waits for the nodes that the others have.
        """
        if cause := aggregator.trouble:
            try:
                callers.admit(request.headers, "Status")
            except DeniedError:
                cause = "Send a client's token to see why."
            what = "No decision can be stored." if aggregator.upkeep.trouble else "It takes no calls yet."
            raise StorageError(f"{what} {cause}")
        return bodies.Health(status="serving")

    @app.get("/openapi.json", name="OpenApi", include_in_schema=False)
    async def describe() -> dict[str, Any]:
        return app.openapi()

    return app
