"""What the researcher's pages and forms share."""

import secrets
from collections import Counter
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from cachetools import LRUCache
from fastapi import Request
from fastapi.responses import RedirectResponse, Response

from game_service.controller import StudyController
from wocbots.games.brier import written_score
from wocbots.games.rules.scoring import score, share_answered
from wocbots.games.rules.study import Player
from wocbots.web.pages import Templates

HOME = "/admin"
NOTICES_KEPT = 100
PROLIFIC_PLACEHOLDERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"


class Notice(NamedTuple):
    """What became of a form that did not simply do its job."""

    kind: Literal["note", "warning"]
    text: str


class Stamps:
    """Issues the stamps that forms carry. A stamp goes out of date once the form's subject has changed.

    A stamp holds the subject's state, and a count of the forms that changed it, in case it has changed back.
    """

    def __init__(self) -> None:
        self._changes: Counter[str] = Counter()
        # By subject: its last form, and the stamp after it.
        self._latest: dict[str, tuple[Hashable, str]] = {}

    def of(self, subject: str, state: object) -> str:
        return f"{self._changes[subject]}.{state}"

    def note_change(self, subject: str, form: Hashable, state: object) -> None:
        self._changes[subject] += 1
        self._latest[subject] = form, self.of(subject, state)

    def is_repeat(self, subject: str, form: Hashable, state: object) -> bool:
        """Say whether this very form brought the subject to its present state."""
        return self._latest.get(subject) == (form, self.of(subject, state))


class Desk:
    def __init__(self, controller: StudyController) -> None:
        self.controller = controller
        self.stamps = Stamps()
        self.new_tokens: dict[str, str] = {}  # by player id; never stored, so a restart forgets them
        self._notices: LRUCache[str, Notice] = LRUCache(NOTICES_KEPT)
        self._settings = controller.study.settings
        self._templates = Templates("game_service")
        self._templates.environment.filters.update(written_score=written_score)
        self._templates.environment.globals.update(
            controller=controller,
            study=controller.study,
            stamp=self.stamps.of,
            score=score,
            share_answered=share_answered,
        )

    def page(self, template: str, request: Request, **values: Any) -> Response:
        values |= {"entered": self.controller.entered(), "signed_in": hasattr(request.state, "signed_in")}
        values["notice"] = self._notices.pop(request.query_params.get("notice", ""), None)
        return self._templates.page(template, f"Researcher: {self._settings.title}", **values)

    def redirect(self, path: str, notice: Notice | None = None) -> Response:
        """Send the browser to a page, which shows the notice once. The address holds only the notice's key."""
        if not notice:
            return RedirectResponse(HOME + path, 303)
        self._notices[key := secrets.token_hex(8)] = notice
        return RedirectResponse(f"{HOME}{path}?notice={key}", 303)

    def recruiting_path(self) -> str:
        return self._path(PROLIFIC_PLACEHOLDERS if self._settings.recruiting.prolific else "")

    def seat_path(self, player: Player) -> str | None:
        """Return the player's latest seat link, if one was made since the service started."""
        if player.id not in self.new_tokens:
            return None
        query = "" if player.is_guest else urlencode({"PROLIFIC_PID": player.id})
        return f"{self._path(query)}#seat={self.new_tokens[player.id]}"

    def _path(self, query: str) -> str:
        passphrase = self._settings.recruiting.passphrase
        parts = filter(None, (passphrase and f"passphrase={passphrase}", query))
        return f"/?{'&'.join(parts)}".removesuffix("?")
