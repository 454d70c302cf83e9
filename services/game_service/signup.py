"""What a newcomer sends, and the checks on it."""

import re
import secrets
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Self

from pydantic import BaseModel

from game_service.tokens import hash_of
from wocbots.errors import DeniedError, InputError
from wocbots.games.records import SeatKind
from wocbots.games.rules.settings import StudySettings
from wocbots.games.rules.study import GUEST, Player

LONGEST_NAME = 40
_TOKEN = re.compile(r"[\w-]{22,100}", re.ASCII)
_PROLIFIC_ID = re.compile(r"(\w[\w-]{0,63})?", re.ASCII)
_PAGES_OWN_NAMES = re.compile(r"you|player\d+")
# Characters that are drawn as nothing, although Unicode does not class them as formatting.
_BLANKS = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0]")


class Signup(BaseModel):
    name: str = ""
    passphrase: str = ""
    prolific_pid: str = ""
    study_id: str = ""
    session_id: str = ""

    @classmethod
    def from_link(cls, query: Mapping[str, str]) -> Self:
        names = ("passphrase", "PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
        return cls(**{name.lower(): query.get(name, "") for name in names})

    def require_good_link(self, settings: StudySettings, kind: SeatKind = "person") -> None:
        recruiting = settings.recruiting
        if recruiting.passphrase and hash_of(self.passphrase) != hash_of(recruiting.passphrase):
            raise DeniedError(
                "This link lacks the study's passphrase. Use the whole link that you were sent."
            )
        if recruiting.prolific and kind == "person" and not self.prolific_pid:
            raise InputError("This link has no Prolific id. Open the study from Prolific.")
        if settings.share_report and self.prolific_pid:
            raise InputError(
                "This study's report would show your Prolific id to your team. "
                "Ask the researcher to turn share_report off."
            )
        if not all(map(_PROLIFIC_ID.fullmatch, (self.prolific_pid, self.study_id, self.session_id))):
            raise InputError("The Prolific ids in this link are damaged. Open the study from Prolific again.")

    def as_player(self, token: str, kind: SeatKind, settings: StudySettings, now: float) -> Player:
        self.require_good_link(settings, kind)
        if not _TOKEN.fullmatch(token):
            raise InputError(
                "A token is 22 to 100 letters, digits, hyphens and underscores. Make it at random."
            )
        identifier = self.prolific_pid.lower() or GUEST + secrets.token_hex(5)
        name = "" if self.prolific_pid else _clean_name(self.name)
        return Player(identifier, hash_of(token), now, kind, name, self.study_id, self.session_id)


@lru_cache(maxsize=4096)  # every view of a team compares its names
def as_seen(name: str) -> str:
    """Return a name without the characters that can't be seen, so that names which look alike are equal."""
    visible = "".join(each for each in _BLANKS.sub("", name) if unicodedata.category(each) != "Cf")
    return " ".join(unicodedata.normalize("NFKD", visible).split())


def _is_control(character: str) -> bool:
    """Say whether a character is a control code, or one of the two that make letters run the other way."""
    return unicodedata.category(character) in ("Cc", "Cs") or character in "\u202d\u202e"


def _clean_name(text: str) -> str:
    name = " ".join(text.split())
    if len(name) > LONGEST_NAME or any(map(_is_control, name)):
        raise InputError(f"A name has at most {LONGEST_NAME} characters, and no control codes.")
    if name and all(unicodedata.category(each)[0] in "MZ" for each in as_seen(name)):
        raise InputError("Your team could not see this name. Choose another name, or leave it empty.")
    letters = "".join(filter(str.isalnum, as_seen(name).casefold()))
    if _PAGES_OWN_NAMES.fullmatch(letters):
        raise InputError(f'Your team would take "{name}" for someone else. Choose another name.')
    return name
