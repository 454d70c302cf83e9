"""What a node needs of a crowd file. Unlike `Store`, this module loads no pandas."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.crowd.agent import Agent, Model
from wocbots.crowd.crowd import Crowd
from wocbots.errors import InputError
from wocbots.store.crowd.releases import Releases
from wocbots.store.location import Location, database_at
from wocbots.store.models import Key, read_models, write_model
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import Sql


def live_crowds(location: Location) -> list[Crowd]:
    """Return the live release of each question."""
    with closing(database_at(location).open_to_read(CROWD_FILE)) as sql:
        return sql.read(lambda sql: Releases(sql).all_live())


def served_agents(crowds: Iterable[Crowd]) -> dict[str, Agent]:
    """Return, by name, the agents that a node serves from the file. One name has a model for each question."""
    agents: dict[str, Agent] = {}
    for agent in (agent for crowd in crowds for agent in crowd.agents if agent.is_served_from_file):
        agents.setdefault(agent.name, agent)
    return agents


def stored_models(location: Location, agents: Collection[str]) -> dict[Key, Model]:
    """Return every stored version of these agents' models, oldest first."""
    with closing(database_at(location).open_to_read(CROWD_FILE)) as sql:
        return sql.read(lambda sql: read_models(sql, agents))


@contextmanager
def copy_for_node(path: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield a temporary file with the live releases and the models of these agents, or of all.

    It holds nothing about any person. It is written afresh, so no deleted page comes along.
    Its bytes change only when the agents or their models do.
    """
    with closing(database_at(path).open_to_read(CROWD_FILE)) as original:
        crowds, models = original.read(lambda sql: _to_serve(sql, path, names))
    with TemporaryDirectory() as folder:
        with CROWD_FILE.creating(copy := Path(folder, path.name)) as connection, connection:
            sql = CROWD_FILE.sql(connection, copy)
            for crowd in crowds:
                releases = Releases(sql, crowd.question)
                releases.promote(releases.add(_without_samples(crowd), "copied for a node", "").version, "")
            sql.run("UPDATE trusts SET saved_at = ''")
            sql.run("UPDATE promotions SET promoted_at = ''")
            for key, model in models.items():
                write_model(sql, key, model)
        yield copy


def _without_samples(crowd: Crowd) -> Crowd:
    """Return the crowd without what only the aggregator needs: its last stage, and its pools' samples of labels."""
    pool = crowd.trust.pool and replace(crowd.trust.pool, sample=None)
    return replace(crowd, trust=replace(crowd.trust, pool=pool, last_stage=None), hearings=(), version=0)


def _to_serve(sql: Sql, path: Path, names: Collection[str]) -> tuple[list[Crowd], dict[Key, Model]]:
    releases = Releases(sql)
    if not (live := releases.all_live()):
        raise InputError(f"{path} has no live release, and so no agent to serve.")
    crowds = [releases.first_like(each) for each in live]  # a node is told its trust by the aggregator
    return crowds, read_models(sql, names or served_agents(crowds))
