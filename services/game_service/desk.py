"""What the researcher's pages and forms share."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import Response

from game_service.controller import StudyController
from wocbots.errors import StateError
from wocbots.games.brier import written_score
from wocbots.games.rules.scoring import score, share_answered
from wocbots.games.rules.study import Player
from wocbots.web.pages import Templates

HOME = "/admin"
PROLIFIC_PLACEHOLDERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"


class Stamps:
    """Issues the stamps that forms carry. A stamp goes out of date once the form's subject has changed.

    A stamp holds the subject's state, and a count of the forms that changed it, in case it has changed back.
    """

    def __init__(self) -> None:
        self._changes: Counter[str] = Counter()

    def of(self, subject: str, state: object) -> str:
        return f"{self._changes[subject]}.{state}"

    @contextmanager
    def changing(self, subject: str, state: object, stamp: str | None) -> Iterator[None]:
        """Refuse a stale stamp, or else count the change. A post with no stamp came from no page, so is not stale."""
        if stamp not in (None, self.of(subject, state)):
            raise StateError("This form was sent twice, or its page was out of date.")
        yield
        self._changes[subject] += 1


class Desk:
    def __init__(self, controller: StudyController) -> None:
        self.controller = controller
        self.stamps = Stamps()
        self.new_tokens: dict[str, str] = {}  # by player id; never stored, so a restart forgets them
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

    def page(self, template: str, request: Request, status: int = 200, **values: Any) -> Response:
        values |= {"entered": self.controller.entered(), "signed_in": hasattr(request.state, "signed_in")}
        return self._templates.page(template, f"Researcher: {self._settings.title}", status, **values)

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
