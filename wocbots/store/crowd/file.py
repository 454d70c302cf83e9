"""The crowd file: one SQLite database with a crowd's releases, their models, and its decisions and outcomes."""

import getpass
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import copy
from pathlib import Path
from sqlite3 import Connection, ProgrammingError

from sqlite_utils import Database

from wocbots.crowd.agent import Model
from wocbots.crowd.crowd import Crowd
from wocbots.errors import InputError, StateError
from wocbots.store import models
from wocbots.store.crowd.contexts import Contexts
from wocbots.store.crowd.continuity import Continuity
from wocbots.store.crowd.decisions import Decisions
from wocbots.store.crowd.erasure import Erasure
from wocbots.store.crowd.forgotten_ids import ForgottenIds
from wocbots.store.crowd.label_answers import LabelAnswers
from wocbots.store.crowd.outcomes import Outcomes
from wocbots.store.crowd.parties import LookedUp, Refusals
from wocbots.store.crowd.questions import Questions
from wocbots.store.crowd.releases import Releases
from wocbots.store.crowd.shut_out import ShutOut
from wocbots.store.crowd.training_rows import TrainingRows
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.format import explained
from wocbots.store.sqlite.locks import locked


class CrowdFile:
    """The file's tables. Its releases, decisions and outcomes are the first question's, unless `about` names one."""

    def __init__(self, path: Path, connection: Connection) -> None:
        self.path = path
        self.connection = connection
        self._database = Database(connection, execute_plugins=False)
        self.contexts = Contexts(connection)
        self.questions = Questions(connection)
        self.releases = Releases(connection)
        self.training_rows = TrainingRows(connection)
        self.decisions = Decisions(connection, self.releases, self.contexts)
        self.erasure = Erasure(connection)
        self.outcomes = Outcomes(connection, self.contexts)
        self.label_answers = LabelAnswers(connection)
        self.looked_up = LookedUp(connection)
        self.refusals = Refusals(connection)
        self.shut_out = ShutOut(connection)
        self.continuity = Continuity(connection)
        self.forgotten_ids = ForgottenIds(connection)

    def about(self, question: str) -> "CrowdFile":
        """Return the same file, within the same transaction, with the records of the question of exactly this name."""
        file = copy(self)
        file.releases = self.releases.about(question)
        file.decisions = Decisions(self.connection, file.releases, self.contexts, question)
        file.outcomes = Outcomes(self.connection, self.contexts, question)
        return file

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the block all or nothing, and on disk by its end. A reader sees one moment throughout."""
        try:
            with explained(self.path), self._database.atomic():
                yield
        except BaseException:
            self.releases.clear_cache()  # a number that was rolled back will be given again
            raise

    def crowd(self, release: int = 0) -> Crowd:
        """Return that release, or else the live one."""
        if (crowd := self.releases.get(release) if release else self.releases.live()) is None:
            raise no_live_release(self.releases.newest_number())
        return crowd

    def runnable(self, release: int = 0) -> Crowd:
        """Return a release as `crowd` does, unless it is one that a file of format 1 kept for replays alone."""
        if not self.training_rows.are_kept_for(crowd := self.crowd(release)):
            raise StateError(
                f"Release {release} serves only for replays: an earlier wocbots replaced its models. Use a later one."
            )
        return crowd

    def models(self, crowd: Crowd) -> dict[str, Model]:
        stored = models.read_models(self.connection, [agent.name for agent in crowd.agents])
        return {
            agent.name: stored[key]
            for agent in crowd.agents
            if (key := (agent.name, agent.version)) in stored
        }

    def add_models(self, crowd: Crowd, trained: Mapping[str, Model]) -> None:
        for name, model in trained.items():
            models.write_model(self.connection, (name, crowd.agent(name).version), model)


def local_user() -> str:
    """Return who is recorded as making a change to a file directly."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that is run under a bare number
        return ""


def no_live_release(newest: int) -> StateError:
    if newest:
        return StateError(f"No release is live yet. To make release {newest} live, run `wocbots promote`.")
    return StateError("The crowd is not trained yet. Once the parties have joined, run `wocbots train`.")


@contextmanager
def reading(path: Path) -> Iterator[CrowdFile]:
    with closing(CROWD_FILE.open(path)) as connection, (file := CrowdFile(path, connection)).transaction():
        yield file


@contextmanager
def writing(path: Path, create: bool = True) -> Iterator[CrowdFile]:
    """Yield the file for this process alone, made if need be. A new file is removed if the block fails to fill it."""
    existed = path.exists()
    with ExitStack() as stack:
        if existed or not create:
            _require_crowd_file(path, is_output=create)  # before a lock is put beside some other file
        busy = f"{path} is in use by an aggregator or another command. Stop that first, or ask it as grpc://HOST:PORT."
        stack.enter_context(locked(path, busy))
        file = CrowdFile(path, stack.enter_context(closing(CROWD_FILE.open_to_write(path))))
        try:
            with explained(path):
                yield file
        except BaseException:
            with suppress(ProgrammingError):  # it was closed, because another file took its place
                if not (
                    existed
                    or file.releases.newest_number()
                    or file.shut_out.names()
                    or not file.label_answers.is_empty()
                ):
                    path.unlink()
            raise


def _require_crowd_file(path: Path, is_output: bool) -> None:
    try:
        CROWD_FILE.version_of(path)
    except InputError as error:
        if not is_output:
            raise
        raise InputError(
            f"{path} is not a crowd file that can be updated, and won't be overwritten. Name another."
        ) from error
