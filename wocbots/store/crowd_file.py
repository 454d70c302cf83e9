"""The crowd file: one SQLite database with a crowd, its models, out-of-fold predictions and history."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from io import BytesIO
from pathlib import Path
from sqlite3 import Connection

import numpy as np
from sqlite_utils import Database

from wocbots.crowd.agent import Model
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.out_of_fold import OutOfFold, Run
from wocbots.errors import InputError, StateError
from wocbots.store import crowds, models
from wocbots.store.format import explained
from wocbots.store.history import History
from wocbots.store.locks import locked
from wocbots.store.outcomes import Outcomes
from wocbots.store.schema import CROWD_FILE
from wocbots.store.shut_out import ShutOut


class CrowdFile:
    def __init__(self, path: Path, connection: Connection) -> None:
        self.path = path
        self._connection = connection
        self._database = Database(connection, execute_plugins=False)
        self.history = History(self._database)
        self.outcomes = Outcomes(self._database, self.history)
        self.shut_out = ShutOut(self._database)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on disk by the time the block has ended."""
        with explained(self.path), self._database.atomic():
            yield

    def latest(self) -> Crowd | None:
        return crowds.read_crowd(self._connection)

    def crowd(self) -> Crowd:
        if (crowd := self.latest()) is None:
            raise StateError(f"The crowd in {self.path.name} is not trained yet. Run `wocbots train`.")
        return crowd

    def models(self, crowd: Crowd) -> dict[str, Model]:
        stored = models.read_models(self._connection, [agent.name for agent in crowd.agents])
        return {name: model for (name, _), model in stored.items()}

    def out_of_fold(self, crowd: Crowd) -> OutOfFold:
        ids, packed = self._database.execute("SELECT ids, arrays FROM training_rows").fetchone()
        arrays = np.load(BytesIO(packed), allow_pickle=False)
        said = {row["agent"]: row for row in self._database.table("evidence").rows}

        def run(name: str) -> Run:
            opinions = [np.frombuffer(said[agent.name][name], "<f4") for agent in crowd.agents]
            return Run(arrays[name], np.stack([each.reshape(-1, len(arrays[name])) for each in opinions], 1))

        given = arrays["fingerprints"], arrays["labels"], arrays["weights"]
        return OutOfFold(tuple(json.loads(ids)), *given, holdout=run("rehearsal"), final=run("final"))

    def save(self, crowd: Crowd, out_of_fold: OutOfFold, trained: Mapping[str, Model]) -> Crowd:
        """Make this the crowd, with the models just `trained`. Stored verdicts and outcomes stay."""
        with self.transaction():
            wanted = {(agent.name, agent.version) for agent in crowd.agents}
            models.delete_models(self._connection, set(models.keys(self._connection)) - wanted)
            for name, model in trained.items():
                models.write_model(self._connection, (name, crowd.agent(name).version), model)
            self._write_out_of_fold(crowd, out_of_fold)
            return crowds.write_crowd(self._connection, crowd)

    def add_hearing(self, hearing: Hearing) -> None:
        crowds.write_hearing(self._connection, hearing)

    def save_trust(self, crowd: Crowd) -> Crowd:
        with self.transaction():
            return crowds.write_trust(self._connection, crowd)

    def _write_out_of_fold(self, crowd: Crowd, out_of_fold: OutOfFold) -> None:
        runs = {"rehearsal": out_of_fold.holdout, "final": out_of_fold.final}
        packed = BytesIO()
        np.savez(
            packed,
            fingerprints=out_of_fold.fingerprints,
            labels=out_of_fold.labels,
            weights=out_of_fold.weights,
            rehearsal=out_of_fold.holdout.folds,
            final=out_of_fold.final.folds,
        )
        self._database.table("training_rows").delete_where()
        self._database.table("training_rows").insert(
            {"ids": json.dumps(out_of_fold.ids), "arrays": packed.getvalue()}
        )
        self._database.table("evidence").delete_where()
        for place, agent in enumerate(crowd.agents):
            said = {name: run.opinions[:, place].astype("<f4").tobytes() for name, run in runs.items()}
            self._database.table("evidence").insert({"agent": agent.name, **said})


@contextmanager
def reading(path: Path) -> Iterator[CrowdFile]:
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        yield CrowdFile(path, connection)


@contextmanager
def writing(path: Path, create: bool = True) -> Iterator[CrowdFile]:
    """The file for this process alone, made if need be. A new one that is never saved to is removed again."""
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
            if not existed and file.latest() is None and not file.shut_out.names():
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
