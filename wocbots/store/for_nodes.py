"""What a node needs of a crowd file. Unlike `Store`, this module loads no pandas."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.crowd.agent import Model
from wocbots.crowd.crowd import Crowd
from wocbots.errors import InputError
from wocbots.store.crowd.releases import Releases
from wocbots.store.models import Key, read_models, write_model
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.format import explained


def live_crowd(path: Path) -> Crowd | None:
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        return Releases(connection).live()


def stored_models(path: Path, agents: Collection[str]) -> dict[Key, Model]:
    """Return every stored version of these agents' models, oldest first."""
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        return read_models(connection, agents)


@contextmanager
def copy_for_node(path: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield a temporary file with the live crowd and the models of these agents, or of all.

    It holds nothing about any person. It is written afresh, so no deleted page comes along.
    Its bytes change only when the agents or their models do.
    """
    crowd, models = _read(path, names)
    with TemporaryDirectory() as folder:
        with CROWD_FILE.creating(copy := Path(folder, path.name)) as connection, connection:
            releases = Releases(connection)
            releases.promote(releases.add(_without_samples(crowd), "copied for a node", "").version, "")
            connection.execute("UPDATE trusts SET saved_at = ''")
            connection.execute("UPDATE promotions SET promoted_at = ''")
            for key, model in models.items():
                write_model(connection, key, model)
        yield copy


def _without_samples(crowd: Crowd) -> Crowd:
    """Return the crowd without its pools' samples, which hold labels, and which only the aggregator needs."""
    pool = crowd.trust.pool and replace(crowd.trust.pool, sample=None)
    return replace(crowd, trust=replace(crowd.trust, pool=pool), hearings=(), version=0)


def _read(path: Path, names: Collection[str]) -> tuple[Crowd, dict[Key, Model]]:
    """Read from a backup, which is whole even while an aggregator writes to the file's log."""
    with closing(CROWD_FILE.open(path)) as original, closing(sqlite3.connect("")) as backup, explained(path):
        original.backup(backup)
        releases = Releases(backup)
        if (live := releases.live()) is None:
            raise InputError(f"{path} has no live release, and so no agent to serve.")
        crowd = releases.first_like(live)  # a node is told its trust by the aggregator
        served = [agent.name for agent in crowd.agents if agent.is_served_from_file]
        return crowd, read_models(backup, names or served)
