"""The players' page, and the JSON calls that its script makes. A seat's token travels in a header."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel, ConfigDict

from game_service.controller import StudyController
from game_service.downloads import Downloads
from game_service.runner import Draft
from game_service.signup import Signup
from wocbots.errors import NotFoundError
from wocbots.games.rules.game import Slot
from wocbots.games.rules.stages import longest_minutes
from wocbots.web.pages import Templates


class Consent(Signup):
    consent: Literal[True]


class Answer(BaseModel):
    model_config = ConfigDict(strict=True)

    seat: int
    round: int
    stage: str
    forecast: float

    @property
    def slot(self) -> Slot:
        return Slot(self.seat, self.round, self.stage)


class NumberedDraft(Answer):
    number: int


class SeatLink(BaseModel):
    guest_token: str  # the one that the browser had before, if any


def player_routes(controller: StudyController, downloads: Downloads) -> APIRouter:
    router, templates, study = APIRouter(), Templates("game_service"), controller.study

    @router.get("/api/standing")
    async def standing(request: Request) -> Response:
        """Return a browser's standing, with the code for leaving now. A player who has joined must get no code."""
        found = controller.standing(_token(request), Signup.from_link(request.query_params))
        code = {"new": study.codes["no_consent"], "full": study.codes["full"]}.get(found, "")
        return JSONResponse({"standing": found, "code": code})

    @router.get("/api/watch")
    async def watch(request: Request) -> Response:
        view = await controller.watch(_token(request), request.query_params.get("after", ""))
        return JSONResponse(MessageToDict(view, always_print_fields_with_no_presence=True))

    @router.post("/api/answer")
    async def answer(answer: Answer, request: Request) -> Response:
        return JSONResponse({"forecast": controller.answer(_token(request), answer.slot, answer.forecast)})

    @router.post("/api/draft")
    async def draft(draft: NumberedDraft, request: Request) -> Response:
        counts = controller.keep_draft(_token(request), draft.slot, Draft(draft.number, draft.forecast))
        return JSONResponse({"forecast": counts})

    @router.post("/api/enter")
    async def enter(consent: Consent, request: Request) -> Response:
        admitted = controller.standing(_token(request), consent) != "full"
        if admitted:
            controller.enter(_token(request), consent, "person")
        return JSONResponse({"admitted": admitted})

    @router.post("/api/wait-again")
    async def wait_again(request: Request) -> Response:
        controller.wait_again(_token(request))
        return JSONResponse({})

    @router.post("/api/take-seat")
    async def take_seat(link: SeatLink, request: Request) -> Response:
        controller.take_seat(_token(request), link.guest_token)
        return JSONResponse({})

    @router.get("/")
    async def page(request: Request) -> Response:
        settings = study.settings
        Signup.from_link(request.query_params).require_good_link(settings)
        return templates.page(
            "play.html", settings.title, settings=settings, minutes=longest_minutes(settings)
        )

    @router.get("/report/{key}")
    async def report(key: str) -> Response:
        for game in study.games.values():
            if study.settings.share_report and game.is_over and game.report_key == key:
                return HTMLResponse(await downloads.team_report(game.name, controller.entered()))
        raise NotFoundError("There is no such report.")

    return router


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")
