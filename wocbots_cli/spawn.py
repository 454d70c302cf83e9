"""`wocbots spawn`: starting, listing and stopping agents in containers."""

from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.parameters import Id, Json
from wocbots_cli.output import print_json

if TYPE_CHECKING:
    from docker import DockerClient

    from wocbots.launch.container_spec import AgentFiles


@dataclass(frozen=True)
class Engine:
    url: Annotated[
        str | None,
        Option(
            "--engine",
            metavar="URL",
            help="ssh://USER@HOST, tcp://HOST:PORT or unix://PATH. By default, the one that `docker` uses.",
        ),
    ] = None
    engine_certs: Annotated[
        Path | None,
        Option(metavar="DIR", envvar="DOCKER_CERT_PATH", help="For tcp://: ca.pem, cert.pem and key.pem."),
    ] = None

    def connected(self) -> "AbstractContextManager[DockerClient]":
        from wocbots.launch.docker_engine import connected

        return connected(self.url, self.engine_certs)


EngineFlags = Annotated[Engine, FlagGroup(Engine)]


def _agent_files(
    data: Annotated[
        Path | None, Option(metavar="FILE", help="A party's table on this machine, to copy to the container.")
    ] = None,
    data_there: Annotated[
        str | None,
        Option(metavar="PATH", help="A party's table on the engine's machine, to mount read-only."),
    ] = None,
    crowd: Annotated[
        Path | None,
        Option(metavar="FILE", help="A crowd file on this machine, to copy and serve agents from."),
    ] = None,
) -> "AgentFiles":
    from wocbots.data.read.source import require_no_url
    from wocbots.launch.container_spec import AgentFiles

    there = PurePosixPath(data_there) if data_there else None
    paths = ("--data", data), ("--data", there), ("--crowd", crowd)
    if len(given := [AgentFiles(flag, path) for flag, path in paths if path]) != 1:
        raise InputError("Give one of --data, --data-there and --crowd.")
    require_no_url(given[0].path)
    return given[0]


def start(
    certs: Annotated[Path, Option(metavar="DIR", help="The agent's own bundle, which gives it its name.")],
    join: Annotated[
        str, Option(metavar="HOST:PORT", help="The aggregator, as the engine's machine sees it.")
    ],
    flags: Annotated[
        list[str] | None, Argument(metavar="[-- FLAGS]", help="More flags for `wocbots serve agent`.")
    ] = None,
    id_column: Id = None,
    advertise: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help="Publish a port on the engine's machine, which only paper rules need. By default there is none.",
        ),
    ] = None,
    image: Annotated[str, Option(metavar="NAME", help="An image that the engine has.")] = "wocbots",
    timeout: Annotated[float, Option(min=1, metavar="SECONDS", help="How long it may take to join.")] = 60,
    *,
    source: Annotated["AgentFiles", FlagGroup(_agent_files)],
    engine: EngineFlags,
) -> None:
    """Start an agent in a container, and wait until it has joined its crowd.

    Run it again, and the container is replaced if anything has changed, and else left as it is.
    A renewed certificate for the same key is handed to it as it runs.

    \b
    Example:
      wocbots spawn start --engine ssh://me@10.0.0.6 --data insurer.csv --id customer \\
        --certs certs/insurer --join 10.0.0.5:50051
    """
    from wocbots.launch.container_spec import ContainerSpec
    from wocbots.launch.containers import start_agent
    from wocbots.rpc.address import Address
    from wocbots.rpc.security.tls import load_bundle

    is_party = source.flag == "--data"
    if is_party and not id_column:
        raise InputError("A party looks its rows up by id. Name that column with --id.")
    bundle = load_bundle(certs)
    assert bundle is not None
    bundle.require("party" if is_party else "service")
    flags = ([f"--id={id_column}"] if is_party else []) + (flags or [])
    port = Address.parse(advertise) if advertise else None
    spec = ContainerSpec(bundle.identity.name, image, source, certs, Address.parse(join), port, flags)
    with spec.ready_to_send() as ready, engine.connected() as docker:
        outcome = start_agent(docker, ready, timeout)
    said = {
        "joined": f"has joined {join}",
        "renewed": "has its renewed certificate",
        "kept": "is running already",
    }
    print(f"{spec.name} {said[outcome]}.")


def list_(as_json: Json = False, *, engine: EngineFlags) -> None:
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


def stop(
    name: Annotated[str, Argument(metavar="NAME", help="As `wocbots spawn list` shows it.")],
    forget: Annotated[bool, Option("--forget", help="Delete its trained models too.")] = False,
    *,
    engine: EngineFlags,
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
