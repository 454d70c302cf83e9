"""What the researcher can change. A form that is stale or sent twice changes nothing, and says so."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import RedirectResponse, Response

from game_service.desk import HOME, Desk
from wocbots.errors import InputError, StateError
from wocbots.web.pages import form_of


@dataclass(frozen=True)
class Post:
    request: Request
    fields: dict[str, str]


async def _read_post(request: Request) -> Post:
    """Read the form before the handler begins, so that nothing can run between the handler's check and its change."""
    return Post(request, await form_of(request))


Posted = Annotated[Post, Depends(_read_post)]


def form_routes(desk: Desk) -> APIRouter:
    router, controller, study = APIRouter(), desk.controller, desk.controller.study

    def change(
        post: Post, subject: str, state: object, act: Callable[[], object], then: str = ""
    ) -> Response:
        try:
            with desk.stamps.changing(subject, state, post.fields.get("stamp")):
                act()
        except StateError as error:
            return desk.page("unchanged.html", post.request, 409, reason=error, back=HOME + then)
        return RedirectResponse(HOME + then, 303)

    @router.post("/recruit")
    async def recruit(post: Posted) -> Response:
        teams, waiting = _whole_number(post.fields.get("teams", "")), len(controller.lobby.waiting)
        if teams <= len(study.games) and waiting > _whole_number(post.fields.get("release", "0")):
            given = post.fields.get("stamp", desk.stamps.of("teams", study.teams))
            return desk.page("release.html", post.request, teams=teams, waiting=waiting, given=given)
        return change(post, "teams", study.teams, partial(controller.recruit, teams))

    @router.post("/games")
    async def start(post: Posted) -> Response:
        return change(post, "games", len(study.games), controller.start_game)

    @router.post("/games/{number}/{status}")
    async def set_status(
        number: int, status: Literal["paused", "running", "stopped"], post: Posted
    ) -> Response:
        game = (runner := controller.runner(number)).game
        return change(post, game.name, game.status, partial(runner.set_status, status), f"/games/{number}")

    @router.post("/questions/{number}/{outcome}")
    async def enter_outcome(number: int, outcome: Literal["yes", "no", "unknown"], post: Posted) -> Response:
        enter = partial(controller.enter_outcome, number, {"yes": True, "no": False}.get(outcome))
        return change(post, f"question {number}", controller.entered().get(number), enter)

    @router.post("/players/{player_id}/link")
    async def new_link(player_id: str, post: Posted) -> Response:
        def renew() -> None:
            desk.new_tokens[player_id] = controller.new_token(player_id)

        token_hash = controller.player(player_id).token_hash
        return change(post, f"player {player_id}", token_hash[:8], renew, f"/players/{player_id}")

    return router


def _whole_number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f'"{text}" is not a whole number. Give one such as 30.')
    return int(text)
