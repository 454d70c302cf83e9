"""The flags that say who a crowd's agents are, by which rules they decide, and where they are trained."""

import csv
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from wocbots.errors import InputError
from wocbots_cli.flags.constraints import Monotonic, Protected, Unconstrained, read_directions
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.parameters import Certs

if TYPE_CHECKING:
    from wocbots.casting import CrowdSpec
    from wocbots.crowd.crowd import Settings
    from wocbots.learners.networks.job import Trainer


def _crowd_spec(
    agents: Annotated[int | None, Option(metavar="N", help="How many agents share the columns.")] = None,
    agent: Annotated[
        list[str] | None,
        Option(
            metavar="COL,COL",
            help="One agent's columns. Put a name that has a comma in double quotes. May be repeated.",
        ),
    ] = None,
    agents_file: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file with each agent's columns and policies.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="A column that no agent reads. May be repeated.")
    ] = None,
    trait: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="A policy or shape for every agent, such as movement=teleport or hidden=8,8.",
        ),
    ] = None,
    monotonic: Monotonic = None,
    protected: Protected = None,
    unconstrained: Unconstrained = None,
) -> "CrowdSpec | None":
    """Return the agents that the flags describe, or None without flags, so that a serving node needs no pandas."""
    if agents is None and not (
        agent or agents_file or ignore or trait or monotonic or protected or unconstrained
    ):
        return None
    from wocbots.casting import CrowdSpec, Role
    from wocbots.data.columns.constraints import stated_constraints
    from wocbots.toml_files import read_agents

    roles, traits = read_agents(agents_file) if agents_file else ([], {})
    roles += [Role(columns) for columns in csv.reader(agent or [], skipinitialspace=True)]
    if roles and agents is not None:
        raise InputError(
            "Give either --agents, to have the columns shared out, or each agent's columns, but not both."
        )
    constraints = stated_constraints(read_directions(monotonic), protected or (), unconstrained or ())
    return CrowdSpec(roles, agents, ignore or (), traits | dict(map(_trait, trait or ())), constraints)


def _trait(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--trait takes KEY=VALUE, such as movement=teleport, but got "{text}".')
    return key.replace("-", "_"), value.split(",") if key == "hidden" else value


def _settings(
    rules: Annotated[
        str | None,
        Option(metavar="NAME", help="How the crowd decides: deliberate or paper.  [default: deliberate]"),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The random seed of training and of the walk.  [default: 0]")
    ] = None,
    epochs: Annotated[
        int | None, Option(min=1, metavar="N", help="Passes over the rows. By default the rules choose.")
    ] = None,
    arena: Annotated[
        Path | None, Option(metavar="FILE", help="A floor plan in TOML. By default, one open room.")
    ] = None,
    vote: Annotated[
        Literal["trust", "accuracy", "unweighted", "swarm"] | None,
        Option(help="How votes are counted under paper rules.  [default: trust]"),
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, metavar="N", help="How many steps the walk takes under paper rules.")
    ] = None,
    most_meetings: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Under paper rules, end the walk after this many meetings."),
    ] = None,
    confidence_weights: Annotated[
        tuple[float, float, float] | None,
        Option(
            metavar="A P R",
            help="Under paper rules, the weights of accuracy, precision and recall in an agent's confidence.",
        ),
    ] = None,
) -> "Settings | None":
    """Return the settings that the flags give, or None if no flag was given."""
    from wocbots.crowd.crowd import Settings
    from wocbots.crowd.pooling.trust import ConfidenceWeights
    from wocbots.crowd.rules.registry import rules_named
    from wocbots.toml_files import read_floor_plan

    plan = arena and read_floor_plan(arena)
    weights = confidence_weights and ConfidenceWeights(*confidence_weights)
    chosen: dict[str, Any] = {"rules": rules, "seed": seed, "epochs": epochs, "plan": plan}
    chosen |= {"vote": vote, "steps": steps, "most_meetings": most_meetings, "confidence_weights": weights}
    given = {name: value for name, value in chosen.items() if value is not None}
    rules_named((settings := Settings(**given)).rules).check(settings)
    return settings if given else None


def _trainer(
    device: Annotated[
        str | None, Option(metavar="NAME", help="Where torch trains: cpu, cuda or auto.  [default: cpu]")
    ] = None,
    address: Annotated[
        str | None,
        Option(
            "--trainer",
            metavar="HOST:PORT",
            help="Train on a trainer service. It is sent the encoded rows and their labels.",
        ),
    ] = None,
    certs: Certs = None,
) -> "Callable[[], Trainer]":
    """Return a function that gives the trainer."""
    # Torch takes a second to load, so it is loaded for the first job, unless a device has to be checked now.
    from wocbots.learners.networks.local_trainer import local_trainer

    if address and device:
        raise InputError("A trainer has its own device, so give --device or --trainer, but not both.")
    if address:
        from wocbots.rpc.address import Address
        from wocbots.rpc.remote_trainer import RemoteTrainer
        from wocbots.rpc.security.tls import load_bundle

        trainer: Trainer = RemoteTrainer(Address.parse(address), load_bundle(certs))
    elif device in (None, "cpu", "auto"):
        return cache(lambda: local_trainer(device or "cpu"))
    else:
        trainer = local_trainer(str(device))
    return lambda: trainer


Agents = Annotated["CrowdSpec | None", FlagGroup(_crowd_spec)]
Rules = Annotated["Settings | None", FlagGroup(_settings)]
TrainerFlags = Annotated["Callable[[], Trainer]", FlagGroup(_trainer)]
