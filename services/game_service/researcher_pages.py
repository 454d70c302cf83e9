"""The researcher's pages: recruiting, the games as they run, outcomes and downloads."""

from typing import Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from game_service.controller import StudyController
from game_service.downloads import Downloads
from game_service.runner import GameRunner
from game_service.signup import GUEST
from wocbots.errors import InputError, NotFoundError
from wocbots.games.rules.scoring import score, share_answered
from wocbots.web.pages import Templates, form_of

HOME = "/admin"
PROLIFIC_PLACEHOLDERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"


class ResearcherPages:
    def __init__(self, controller: StudyController, downloads: Downloads, behind_proxy: bool) -> None:
        self._controller = controller
        self._downloads = downloads
        self._behind_proxy = behind_proxy
        self._templates = Templates("game_service")
        self._templates.environment.globals.update(score=score, share_answered=share_answered)

    def routes(self) -> APIRouter:
        router = APIRouter(prefix=HOME)
        router.get("")(self.overview)
        router.post("/recruit")(self.recruit)
        router.post("/games")(self.start)
        router.get("/games/{number}")(self.game)
        router.post("/games/{number}/{status}")(self.set_status)
        router.post("/questions/{number}/{outcome}")(self.enter_outcome)
        router.post("/players/{player_id}/link")(self.new_link)
        router.get("/records.csv")(self.records)
        router.get("/payments.csv")(self.payments)
        router.get("/report")(self.report)
        return router

    async def overview(self, request: Request) -> Response:
        prolific = self._controller.study.settings.recruiting.prolific
        link = self._link(request, PROLIFIC_PLACEHOLDERS if prolific else "")
        return self._page("overview.html", request, link=link)

    async def game(self, number: int, request: Request) -> Response:
        return self._page("game.html", request, runner=self._runner(number))

    async def recruit(self, request: Request) -> Response:
        teams = (await form_of(request)).get("teams", "")
        if not (teams.isdecimal() and len(teams) < 10):
            raise InputError("The number of teams must be a whole number.")
        self._controller.recruit(int(teams))
        return RedirectResponse(HOME, 303)

    async def start(self) -> Response:
        self._controller.start_game()
        return RedirectResponse(HOME, 303)

    async def set_status(self, number: int, status: Literal["paused", "running", "stopped"]) -> Response:
        self._runner(number).set_status(status)
        return RedirectResponse(f"{HOME}/games/{number}", 303)

    async def enter_outcome(self, number: int, outcome: Literal["yes", "no", "unknown"]) -> Response:
        self._controller.enter_outcome(number, {"yes": True, "no": False}.get(outcome))
        return RedirectResponse(f"{HOME}#questions", 303)

    async def new_link(self, player_id: str, request: Request) -> Response:
        token = self._controller.new_token(player_id)
        query = "" if player_id.startswith(GUEST) else urlencode({"PROLIFIC_PID": player_id})
        return self._page(
            "link.html", request, player_id=player_id, link=f"{self._link(request, query)}#seat={token}"
        )

    async def records(self) -> Response:
        return _csv(await self._downloads.records())

    async def payments(self) -> Response:
        return _csv(await self._downloads.payments())

    async def report(self) -> Response:
        return HTMLResponse(await self._downloads.report())

    def _runner(self, number: int) -> GameRunner:
        if number not in self._controller.runners:
            raise NotFoundError(f"There is no game {number}.")
        return self._controller.runners[number]

    def _link(self, request: Request, query: str) -> str:
        """To the players' page."""
        passphrase = self._controller.study.settings.recruiting.passphrase
        parts = filter(None, (passphrase and f"passphrase={passphrase}", query))
        base = request.base_url.replace(scheme="https") if self._behind_proxy else request.base_url
        return f"{base}?{'&'.join(parts)}".removesuffix("?")

    def _page(self, template: str, request: Request, **values: Any) -> Response:
        study = self._controller.study
        return self._templates.page(
            template,
            f"Researcher: {study.settings.title}",
            controller=self._controller,
            study=study,
            entered=self._controller.entered(),
            signed_in=hasattr(request.state, "signed_in"),
            **values,
        )


def _csv(content: bytes) -> Response:
    return Response(content, media_type="text/csv", headers={"Content-Disposition": "attachment"})
