"""The players' page, and the JSON calls that its script makes. A seat's token travels in a header."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel, ConfigDict

from game_service.controller import StudyController
from game_service.downloads import Downloads
from game_service.signup import Signup, require_invited
from wocbots.errors import NotFoundError, StateError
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


def player_routes(controller: StudyController, downloads: Downloads) -> APIRouter:
    router, templates, study = APIRouter(), Templates("game_service"), controller.study

    def is_full_for(prolific_id: str) -> bool:
        """One who has joined and comes back in another browser must not be handed the code for latecomers."""
        return not study.is_recruiting and prolific_id.lower() not in study.players

    @router.get("/api/watch")
    async def watch(request: Request) -> Response:
        view = await controller.watch(_token(request), request.query_params.get("after", ""))
        return JSONResponse(MessageToDict(view, always_print_fields_with_no_presence=True))

    @router.post("/api/answer")
    async def answer(answer: Answer, request: Request) -> Response:
        slot = Slot(answer.seat, answer.round, answer.stage)
        return JSONResponse({"forecast": controller.answer(_token(request), slot, answer.forecast)})

    @router.post("/api/enter")
    async def enter(consent: Consent, request: Request) -> Response:
        try:
            controller.enter(_token(request), consent, "person")
        except StateError:
            if not is_full_for(consent.prolific_pid):
                raise
            return JSONResponse({"admitted": False})
        return JSONResponse({"admitted": True})

    @router.get("/")
    async def page(request: Request) -> Response:
        settings, link = study.settings, request.query_params
        require_invited(link.get("passphrase", ""), settings.recruiting)
        minutes, full = longest_minutes(settings), is_full_for(link.get("PROLIFIC_PID", ""))
        return templates.page(
            "play.html", settings.title, settings=settings, codes=study.codes, minutes=minutes, full=full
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
