"""`wocbots serve agent`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from wocbots.errors import InputError
from wocbots.party.terms import Terms
from wocbots_cli.flags.crowd import Agents, TrainerFlags
from wocbots_cli.flags.reading import Reading
from wocbots_cli.serve.data_flags import DataFlags, ExternalModel, Probability, ServedData
from wocbots_cli.serve.hosting import HostingFlags
from wocbots_cli.serve.terms import TermsFlags


def agent(
    join: Annotated[
        list[str],
        Option(
            metavar="HOST:PORT",
            help="The aggregator. For several, repeat it, or give one DNS name that has all their addresses.",
        ),
    ],
    crowd: Annotated[
        str | None,
        Option(
            metavar="FILE|URL",
            help="A crowd file, or postgresql://..., to serve agents from, in place of --data.",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(
            "--name",
            metavar="NAME",
            help="The party's name; by default its certificate's or data's. With --crowd, the agents to serve.",
        ),
    ] = None,
    state: Annotated[
        str | None,
        Option(
            metavar="DIR|URL",
            help="The folder or postgresql:// database for a party's models, keys, log and last good copy. "
            "All nodes of a party must have the same.  [default: beside its file, or here]",
        ),
    ] = None,
    model: ExternalModel = None,
    probability: Probability = None,
    reasons: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Your words for each column, in TOML. Without them, reasons name the party."
        ),
    ] = None,
    proxy: Annotated[
        str | None, Option(metavar="URL", help="Reach the aggregator through this HTTP CONNECT proxy.")
    ] = None,
    listen: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", help="Open a port, which only paper rules need. By default there is none."
        ),
    ] = None,
    advertise: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Where others reach this node, if not at --listen.")
    ] = None,
    health_socket: Annotated[
        Path | None,
        Option(metavar="PATH", help="A Unix socket at which `wocbots health` learns if the node can serve."),
    ] = None,
    *,
    table: ServedData,
    spec: Agents,
    trainer: TrainerFlags,
    hosting: HostingFlags,
    terms: TermsFlags,
    reading: Reading,
) -> None:
    """Serve a party's agent from its own table, or agents from a crowd file.

    A party's ids must be unique. With --time, an id has one row for each date, and its latest row at or before the
    request's time answers. A column with the label's name is left out.

    --model needs an in-house party. It names a class, a function that returns a classifier, or an instance, and the
    module may be in the current folder. If a stored model no longer runs, as after an upgrade of scikit-learn, the
    party is absent until `train --all`.

    With --crowd and no --name, the node serves every agent of the crowd.

    \b
    Example:
      wocbots serve agent --data bureau.csv --id customer --join 127.0.0.1:50051
    """
    from agent_node.main import NodeSetup, serve_node
    from wocbots.logs import start_logging
    from wocbots.party.hosted_agents import agents_from
    from wocbots.rpc.address import Address, parse_addresses
    from wocbots.rpc.channels import proxy_address
    from wocbots.rpc.security.tls import load_bundle, require_tls_off_loopback
    from wocbots.store.location import locate

    if advertise and not listen:
        raise InputError("--advertise says where the port of --listen is reached. Give both, or neither.")
    aggregators = parse_addresses(join)
    port, advertised = (Address.parse(each) if each else None for each in (listen, advertise))
    bundle = load_bundle(hosting.certs)
    for address in filter(None, (*aggregators, port, proxy_address(proxy) if proxy else None)):
        require_tls_off_loopback(address, bundle)
    start_logging("agent", hosting.log_level)
    if crowd and not (table != DataFlags() or spec or model or probability or terms != Terms()):
        hosted = agents_from(locate(crowd), name or ())
    elif table.data and table.id_column and not crowd:
        from wocbots.party.setup.start import ExternalSource, party_name, set_up_party

        data = table.party_data(reading)
        location = locate(state) if state else data.source.folder
        if bundle:
            bundle.require("party")
        party = party_name(name or (), bundle.identity if bundle else None, data.source)
        external = ExternalSource(model, probability)
        hosted = set_up_party(party, data, spec, external, location, trainer, terms)
    else:
        raise InputError(
            "Give --data and --id to serve a party's table, or just --crowd to serve agents that are trained."
        )
    if reasons:
        hosted.read_reasons(reasons)
    port = port or (Address("127.0.0.1", 0) if hosted.needs_port else None)
    setup = NodeSetup(hosted, aggregators, proxy, port, advertised, health_socket)
    hosting.run_with("agent", partial(serve_node, setup))
