"""Where a service's password comes from. It is never a flag, since other users can read a command line."""

import logging
import os
import secrets
from pathlib import Path

from wocbots.errors import InputError

log = logging.getLogger(__name__)

VARIABLE = "WOCBOTS_PASSWORD"
SHORTEST = 12


def password_source(file: Path) -> str:
    return VARIABLE if os.environ.get(VARIABLE) else str(file)


def find_password(file: Path) -> str:
    """Return the password in WOCBOTS_PASSWORD, or else in the file. A missing file is made with a random one."""
    source = password_source(file)
    password = os.environ.get(VARIABLE) or _read_or_make(file)
    if len(password) < SHORTEST:
        raise InputError(f"The password in {source} is too short. Use at least {SHORTEST} characters.")
    log.info("login is on", extra={"password_in": source})
    return password


def _read_or_make(file: Path) -> str:
    try:
        if not file.exists():
            with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as made:
                made.write(secrets.token_urlsafe(18) + "\n")
        return file.read_text(encoding="utf-8", errors="replace").strip()
    except OSError as error:
        raise InputError(
            f"Can't keep a password in {file}: {error.strerror}. Name another file, or set {VARIABLE}."
        ) from error
