"""What a node needs of a crowd file. Unlike `Store`, this module loads no pandas."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.crowd.agent import Agent, Model
from wocbots.crowd.crowd import Crowd
from wocbots.errors import InputError
from wocbots.store.crowd.releases import Releases
from wocbots.store.models import Key, read_models, write_model
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sqlite.format import explained


def live_crowds(path: Path) -> list[Crowd]:
    """Return the live release of each question."""
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        return Releases(connection).all_live()


def served_agents(crowds: Iterable[Crowd]) -> dict[str, Agent]:
    """Return, by name, the agents that a node serves from the file. One name has a model for each question."""
    agents: dict[str, Agent] = {}
    for agent in (agent for crowd in crowds for agent in crowd.agents if agent.is_served_from_file):
        agents.setdefault(agent.name, agent)
    return agents


def stored_models(path: Path, agents: Collection[str]) -> dict[Key, Model]:
    """Return every stored version of these agents' models, oldest first."""
    with closing(CROWD_FILE.open(path)) as connection, explained(path):
        return read_models(connection, agents)


@contextmanager
def copy_for_node(path: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield a temporary file with the live releases and the models of these agents, or of all.

    It holds nothing about any person. It is written afresh, so no deleted page comes along.
    Its bytes change only when the agents or their models do.
    """
    crowds, models = _read(path, names)
    with TemporaryDirectory() as folder:
        with CROWD_FILE.creating(copy := Path(folder, path.name)) as connection, connection:
            for crowd in crowds:
                releases = Releases(connection, crowd.question)
                releases.promote(releases.add(_without_samples(crowd), "copied for a node", "").version, "")
            connection.execute("UPDATE trusts SET saved_at = ''")
            connection.execute("UPDATE promotions SET promoted_at = ''")
            for key, model in models.items():
                write_model(connection, key, model)
        yield copy


def _without_samples(crowd: Crowd) -> Crowd:
    """Return the crowd without what only the aggregator needs: its last stage, and its pools' samples of labels."""
    pool = crowd.trust.pool and replace(crowd.trust.pool, sample=None)
    return replace(crowd, trust=replace(crowd.trust, pool=pool, last_stage=None), hearings=(), version=0)


def _read(path: Path, names: Collection[str]) -> tuple[list[Crowd], dict[Key, Model]]:
    """Read from a backup, which is whole even while an aggregator writes to the file's log."""
    with closing(CROWD_FILE.open(path)) as original, closing(sqlite3.connect("")) as backup, explained(path):
        original.backup(backup)
        releases = Releases(backup)
        if not (live := releases.all_live()):
            raise InputError(f"{path} has no live release, and so no agent to serve.")
        crowds = [releases.first_like(each) for each in live]  # a node is told its trust by the aggregator
        return crowds, read_models(backup, names or served_agents(crowds))
