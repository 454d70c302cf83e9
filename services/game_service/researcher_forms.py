"""What the researcher can change. A form that is stale or sent twice leads to the present state, and a notice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response

from game_service.desk import Desk, Notice
from wocbots.errors import InputError, StateError
from wocbots.web.pages import form_of

OUTCOMES = {"yes": True, "no": False, "unknown": None}


@dataclass(frozen=True)
class Post:
    request: Request
    fields: dict[str, str]


async def _read_post(request: Request) -> Post:
    """Read the form before the handler begins, so that nothing can run between the handler's check and its change."""
    return Post(request, await form_of(request))


Posted = Annotated[Post, Depends(_read_post)]


@dataclass(frozen=True)
class Subject:
    """What a form changes."""

    name: str
    state: Callable[[], object]
    in_words: Callable[[], str]  # the present state, as a sentence
    page: str = ""


def form_routes(desk: Desk) -> APIRouter:
    router, controller, study, stamps = APIRouter(), desk.controller, desk.controller.study, desk.stamps

    def change(post: Post, subject: Subject, act: Callable[[], object], releases: int = 0) -> Response:
        """Carry out a form, unless it is a repeat or stale. If it would release waiting players, ask first."""
        path, present = post.request.url.path, stamps.of(subject.name, subject.state())
        stamp = post.fields.get("stamp", present)  # a post with no stamp came from no page, so is not stale
        form = path, stamp, post.fields.get("teams")
        if stamps.is_repeat(subject.name, form, subject.state()):
            notice = Notice("note", f"{subject.in_words()} Your form was sent twice, and counted once.")
            return desk.redirect(subject.page, notice)
        try:
            if stamp != present:
                raise StateError(f"Its page was out of date. {subject.in_words()}")
            if releases > _whole_number(post.fields.get("release", "0")):
                fields = post.fields | {"stamp": stamp, "release": str(releases)}
                return desk.page("release.html", post.request, path=path, fields=fields, waiting=releases)
            act()
        except StateError as error:
            return desk.redirect(subject.page, Notice("warning", f"Your form changed nothing. {error}"))
        stamps.note_change(subject.name, form, subject.state())
        return desk.redirect(subject.page)

    @router.post("/recruit")
    async def recruit(post: Posted) -> Response:
        teams = _whole_number(post.fields.get("teams", ""))
        subject = Subject("teams", lambda: study.teams, lambda: f"The number of teams is {study.teams}.")
        releases = len(controller.lobby.waiting) if teams <= len(study.games) else 0
        return change(post, subject, partial(controller.recruit, teams), releases)

    @router.post("/games")
    async def start(post: Posted) -> Response:
        def in_words() -> str:
            return f"Teams begun: {len(study.games)} of {study.teams}."

        subject = Subject("games", lambda: len(study.games), in_words)
        return change(post, subject, controller.start_game, controller.released_by_start)

    @router.post("/games/{number}/{status}")
    async def set_status(
        number: int, status: Literal["paused", "running", "stopped"], post: Posted
    ) -> Response:
        game = (runner := controller.runner(number)).game
        subject = Subject(game.name, lambda: game.status, game.status_in_words, f"/games/{number}")
        return change(post, subject, partial(runner.set_status, status))

    @router.post("/questions/{number}/{outcome}")
    async def enter_outcome(number: int, outcome: Literal["yes", "no", "unknown"], post: Posted) -> Response:
        def entered() -> bool | None:
            return controller.entered().get(number)

        def in_words() -> str:
            word = next(word for word, value in OUTCOMES.items() if value == entered())
            return f"The outcome of question {number} is {word}."

        subject = Subject(f"question {number}", entered, in_words)
        return change(post, subject, partial(controller.enter_outcome, number, OUTCOMES[outcome]))

    @router.post("/players/{player_id}/link")
    async def new_link(player_id: str, post: Posted) -> Response:
        def renew() -> None:
            desk.new_tokens[player_id] = controller.new_token(player_id)

        subject = Subject(
            f"player {player_id}",
            lambda: controller.player(player_id).token_hash[:8],
            lambda: f"A new link has been made for {controller.player(player_id).label}.",
            f"/players/{player_id}",
        )
        return change(post, subject, renew)

    return router


def _whole_number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f'"{text}" is not a whole number. Give one such as 30.')
    return int(text)
