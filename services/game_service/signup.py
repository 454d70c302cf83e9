"""What a newcomer sends, and the checks on it."""

import re
import secrets
import unicodedata
from hashlib import sha256

from pydantic import BaseModel

from wocbots.errors import DeniedError, InputError
from wocbots.games.records import SeatKind
from wocbots.games.rules.settings import Recruiting, StudySettings
from wocbots.games.rules.study import Player

GUEST = "guest."  # begins the id of a player who has none from Prolific
LONGEST_NAME = 40
_TOKEN = re.compile(r"[\w-]{22,100}", re.ASCII)
_PROLIFIC_ID = re.compile(r"(\w[\w-]{0,63})?", re.ASCII)


class Signup(BaseModel):
    name: str = ""
    passphrase: str = ""
    prolific_pid: str = ""
    study_id: str = ""
    session_id: str = ""

    def as_player(self, token: str, kind: SeatKind, settings: StudySettings, now: float) -> Player:
        require_invited(self.passphrase, settings.recruiting)
        if not _TOKEN.fullmatch(token):
            raise InputError(
                "A token is 22 to 100 letters, digits, hyphens and underscores. Make it at random."
            )
        if settings.recruiting.prolific and kind == "person" and not self.prolific_pid:
            raise InputError("This link has no Prolific id. Open the study from Prolific.")
        if settings.share_report and self.prolific_pid:
            raise InputError(
                "This study's report would show your Prolific id to your team. "
                "Ask the researcher to turn share_report off."
            )
        if not all(map(_PROLIFIC_ID.fullmatch, (self.prolific_pid, self.study_id, self.session_id))):
            raise InputError("The Prolific ids in this link are damaged. Open the study from Prolific again.")
        identifier = self.prolific_pid.lower() or GUEST + secrets.token_hex(5)
        name = "" if self.prolific_pid else _clean_name(self.name)
        return Player(identifier, hash_of(token), now, kind, name, self.study_id, self.session_id)


def require_invited(passphrase: str, recruiting: Recruiting) -> None:
    if recruiting.passphrase and hash_of(passphrase) != hash_of(recruiting.passphrase):
        raise DeniedError("This link lacks the study's passphrase. Use the whole link that you were sent.")


def hash_of(token: str) -> str:
    """Only this is stored, so a copy of the database opens no seat."""
    return sha256(token.encode(errors="replace")).hexdigest()


def _clean_name(text: str) -> str:
    name = " ".join(text.split())
    if len(name) > LONGEST_NAME or any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
        raise InputError(f"A name has at most {LONGEST_NAME} characters, and no control codes.")
    return name
