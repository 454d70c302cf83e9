"""`wocbots spawn stop`."""

from typing import Annotated

from typer import Argument, Option

from wocbots_cli.spawn.flags import Engine, uses_an_engine


@uses_an_engine
def stop(
    name: Annotated[str, Argument(metavar="NAME", help="As `wocbots spawn list` shows it.")],
    engine: Engine,
    forget: Annotated[bool, Option("--forget", help="Delete its trained models too.")] = False,
) -> None:
    """Stop an agent and remove its container. The crowd awaits it until `wocbots remove`.

    \b
    Example:
      wocbots spawn stop insurer --engine ssh://me@10.0.0.6
    """
    from wocbots.launch.containers import stop_agent

    with engine.connected() as docker:
        stop_agent(docker, name, forget)
    print(f"Stopped {name}, and {'deleted' if forget else 'kept'} its models.")
