"""A party's stored state, which all of its nodes share: opening it, and keeping up with what the others store."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread

from filelock import FileLock

from wocbots.errors import InputError, WocbotsError
from wocbots.store.location import Location
from wocbots.store.party.store import PartyStore

log = logging.getLogger(__name__)

WATCH_SECONDS = 1


def prepare_state(state: Location, party: str) -> Location:
    """Check that the party can keep its state in this folder or database, and return where its tables are."""
    if isinstance(state, Path):
        return _model_file(state, party)
    with closing(PartyStore(state)) as store:
        if (owner := store.settle("party", party.encode()).decode()) != party:
            raise InputError(
                f'{state} holds the state of "{owner}", and this node is of "{party}". '
                "Give each party its own database, or add ?schema=NAME to the URL."
            )
    return state


def make_model_file(location: Location) -> None:
    """Make or migrate a model file. That waits until the table has been checked, so that a mistake leaves no file."""
    if isinstance(location, Path):
        with FileLock(location.with_name(f".{location.stem}.lock")):  # two nodes may start at once
            PartyStore(location).close()


class StateWatch:
    """Checks every second that the state can be used, since rounds don't need it and would not show a fault.

    After each good check it calls `catch_up`, and after the first that follows a fault, `recover` too.
    """

    def __init__(self, store: PartyStore, catch_up: Callable[[], None], recover: Callable[[], None]) -> None:
        self.failure = ""  # for the node's owner alone, since it says where the state is
        self._store, self._catch_up, self._recover = store, catch_up, recover
        self._closed = Event()
        self._watcher = Thread(target=self._keep_watching, daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()

    def _keep_watching(self) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            self._check()

    def _check(self) -> None:
        try:
            self._store.require_usable()
            self._catch_up()
        except WocbotsError as error:
            if str(error) != self.failure:
                log.error("state can't be used", extra={"reason": str(error)})
            self.failure = str(error)
        else:
            if self.failure:
                log.info("state can be used again")
                self._recover()
            self.failure = ""


def _model_file(folder: Path, party: str) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Can't keep models in {folder}: {error.strerror}. Give --state a folder that can be written."
        ) from error
    return folder / f"{party}.models"
