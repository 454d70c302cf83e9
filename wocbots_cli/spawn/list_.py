"""`wocbots spawn list`."""

from dataclasses import astuple

from wocbots_cli.flags.parameters import Json
from wocbots_cli.output import print_json
from wocbots_cli.spawn.flags import Engine, uses_an_engine


@uses_an_engine
def list_(engine: Engine, as_json: Json = False) -> None:
    """List the agents that were spawned on an engine.

    \b
    Example:
      wocbots spawn list --engine ssh://me@10.0.0.6
    """
    from wocbots.launch.containers import list_agents
    from wocbots.reports.terminal import table

    with engine.connected() as docker:
        agents = list_agents(docker)
    if as_json:
        print_json(agents)
    elif agents:
        print(table(("name", "state", "joins", "at", "image"), map(astuple, agents)))
    else:
        print("No agent was spawned on this engine.")
