"""The copy of a crowd file that goes into a container: what its node needs, and nothing about any person."""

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

# The first release of the same agents. A node is told its trust by the aggregator.
_BEFORE_OUTCOMES = (
    "SELECT min(version) FROM trusts WHERE crowd = (SELECT crowd FROM trusts WHERE version = ?)"
)


@contextmanager
def copy_for_node(path: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield a temporary file with the live crowd and the models of the named agents, or of all if none is named.

    It is written afresh, so no deleted page comes along. Its bytes change only when the agents or their models do.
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
    """Drop the pool's sample, which holds training labels. Only the aggregator weighs or passes on opinions."""
    pool = crowd.trust.pool and replace(crowd.trust.pool, sample=None)
    return replace(crowd, trust=replace(crowd.trust, pool=pool), hearings=(), version=0)


def _read(path: Path, names: Collection[str]) -> tuple[Crowd, dict[Key, Model]]:
    """Read the crowd and its models from a backup, which is whole even while an aggregator writes to the file."""
    with closing(CROWD_FILE.open(path)) as original, closing(sqlite3.connect("")) as backup, explained(path):
        original.backup(backup)
        releases = Releases(backup)
        if (live := releases.live()) is None:
            raise InputError(f"{path} has no live release, and so no agent to serve.")
        crowd = releases.get(backup.execute(_BEFORE_OUTCOMES, [live.version]).fetchone()[0])
        return crowd, read_models(backup, names or [agent.name for agent in crowd.agents])
