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


class PlayerPages:
    def __init__(self, controller: StudyController, downloads: Downloads) -> None:
        self._controller = controller
        self._downloads = downloads
        self._templates = Templates("game_service")

    def routes(self) -> APIRouter:
        router = APIRouter()
        router.get("/api/watch")(self.watch)
        router.post("/api/answer")(self.answer)
        router.post("/api/enter")(self.enter)
        router.get("/")(self.page)
        router.get("/report/{key}")(self.report)
        return router

    async def page(self, request: Request) -> Response:
        settings, link = self._controller.study.settings, request.query_params
        require_invited(link.get("passphrase", ""), settings.recruiting)
        return self._templates.page(
            "play.html",
            settings.title,
            settings=settings,
            codes=self._controller.study.codes,
            minutes=longest_minutes(settings),
            full=self._is_full_for(link.get("PROLIFIC_PID", "")),
        )

    async def enter(self, consent: Consent, request: Request) -> Response:
        try:
            self._controller.enter(_token(request), consent, "person")
        except StateError:
            if not self._is_full_for(consent.prolific_pid):
                raise
            return JSONResponse({"admitted": False})
        return JSONResponse({"admitted": True})

    async def watch(self, request: Request) -> Response:
        view = await self._controller.watch(_token(request), request.query_params.get("after", ""))
        return JSONResponse(MessageToDict(view, always_print_fields_with_no_presence=True))

    async def answer(self, answer: Answer, request: Request) -> Response:
        slot = Slot(answer.seat, answer.round, answer.stage)
        return JSONResponse({"forecast": self._controller.answer(_token(request), slot, answer.forecast)})

    async def report(self, key: str) -> Response:
        study = self._controller.study
        for game in study.games.values():
            if study.settings.share_report and game.is_over and game.report_key == key:
                return HTMLResponse(await self._downloads.team_report(game.name, self._controller.entered()))
        raise NotFoundError("There is no such report.")

    def _is_full_for(self, prolific_id: str) -> bool:
        """One who has joined and comes back in another browser must not be handed the code for latecomers."""
        return (
            not self._controller.study.is_recruiting
            and prolific_id.lower() not in self._controller.study.players
        )


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")
