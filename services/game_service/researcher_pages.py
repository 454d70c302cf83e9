"""What the researcher can look at and download. None of it changes anything."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response

from game_service.controller import StudyController
from game_service.desk import Desk
from game_service.downloads import Downloads
from wocbots.errors import NotFoundError, did_you_mean
from wocbots.games.payment_list import Payee, bulk_bonuses, is_settled, list_payees, payment_warnings


def page_routes(desk: Desk, downloads: Downloads) -> APIRouter:
    router, controller = APIRouter(), desk.controller

    @router.get("")
    async def overview(request: Request) -> Response:
        return desk.page("overview.html", request, path=desk.recruiting_path())

    @router.get("/games/{number}")
    async def game(number: int, request: Request) -> Response:
        return desk.page("game.html", request, runner=controller.runner(number))

    @router.get("/players/{player_id}")
    async def player(player_id: str, request: Request) -> Response:
        found = controller.player(player_id)
        return desk.page("player.html", request, player=found, path=desk.seat_path(found))

    @router.get("/payments")
    async def payments(request: Request) -> Response:
        payees, warnings = await _payments(controller)
        bonuses = bulk_bonuses(payees) if is_settled(payees) else None
        return desk.page("payments.html", request, payees=payees, warnings=warnings, bonuses=bonuses)

    @router.get("/payments.csv")
    async def payments_file() -> Response:
        _, warnings = await _payments(controller)
        return _csv(await downloads.table("payments"), "payments-incomplete" if warnings else "payments")

    @router.get("/records.csv")
    async def records_file() -> Response:
        return _csv(await downloads.table("export"), "records")

    @router.get("/report")
    async def report(team: str | None = None) -> Response:
        names = [game.name for game in controller.study.games.values()]
        if team and team not in names:
            raise NotFoundError(f'There is no team "{team}". {did_you_mean(team, names)}')
        return HTMLResponse(await downloads.report(team))

    return router


async def _payments(controller: StudyController) -> tuple[list[Payee], list[str]]:
    """List the payees and warnings from a copy of the study, on a thread, so that no answer waits for the scoring."""
    live = controller.study
    games = {number: replace(game) for number, game in live.games.items()}
    study = replace(live, players=dict(live.players), games=games, entered=dict(controller.entered()))
    payees = await asyncio.to_thread(list_payees, study)
    return payees, payment_warnings(study, payees)


def _csv(content: bytes, name: str) -> Response:
    disposition = f'attachment; filename="{name}.csv"'
    return Response(content, media_type="text/csv", headers={"Content-Disposition": disposition})
