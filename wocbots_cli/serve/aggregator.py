"""`wocbots serve aggregator`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from wocbots.errors import InputError, require_installed
from wocbots_cli.serve.hosting import HostingFlags, Listen
from wocbots_cli.serve.terms import TrustClock

Quorum = Annotated[
    int, Option(min=1, metavar="N", help="The fewest agents with an opinion for a row to get a verdict.")
]


def aggregator(
    crowd: Annotated[
        str,
        Option(
            metavar="FILE|URL",
            help="The crowd file, or postgresql://USER@HOST:PORT/DATABASE, which several aggregators may share. "
            "It is made if need be, for parties to join. The password comes from PGPASSWORD or ~/.pgpass.",
        ),
    ],
    listen: Listen = "127.0.0.1:50051",
    arena: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The arena service. Without one, peers confirm moves.")
    ] = None,
    peers: Annotated[int, Option(min=1, metavar="N", help="How many peers confirm each move.")] = 3,
    in_house: Annotated[
        list[str] | None,
        Option(
            metavar="PARTY",
            help="A party of this organisation, which may be sent every id and label. May be repeated.",
        ),
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(
            metavar="PARTY", help="Give no verdict while this party is away or suspended. May be repeated."
        ),
    ] = None,
    quorum: Quorum = 1,
    patience: Annotated[
        float, Option(min=0.1, max=30, metavar="SECONDS", help="The wait for an agent at each step.")
    ] = 5,
    most_requests: Annotated[
        int, Option(min=1, metavar="N", help="Refuse requests past this many at once.")
    ] = 64,
    keep_days: Annotated[
        float | None,
        Option(
            min=0.00001,
            max=36_500,
            metavar="D",
            help="Delete older decisions and outcomes; by default, none.",
        ),
    ] = None,
    keep: Annotated[
        int | None, Option(min=1, metavar="N", help="Delete all but the newest N decisions, and N outcomes.")
    ] = None,
    retention_delay: Annotated[
        float,
        Option(
            min=0,
            max=604_800,
            metavar="SECONDS",
            help="The wait before records that are already past the limit are deleted.",
        ),
    ] = 600,
    trust_clock: TrustClock = False,
    approve_changes: Annotated[
        bool, Option("--approve-changes", help="Let no new release go live until `wocbots promote`.")
    ] = False,
    max_epsilon: Annotated[
        float,
        Option(min=0.01, max=1e9, metavar="E", help="The most privacy that a person may lose within a year."),
    ] = 8,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Serve the HTTP API here. With --certs, its callers need tokens."),
    ] = None,
    web: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve a live view of the crowd here, behind a login.")
    ] = None,
    password_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="Its password, unless WOCBOTS_PASSWORD is set; else CROWD.password."),
    ] = None,
    *,
    hosting: HostingFlags,
) -> None:
    """Serve a crowd: answer clients, ask the parties' nodes, and keep the records.

    Having no record of an id is an answer, so such a row gets its verdict even if --require names that party. A
    required party can't be removed, and a release that lacks it can't be promoted. If it is suspended, train again,
    roll back, or start without --require.

    --keep and --keep-days cover all questions together. A deleted decision can't be explained or given an outcome. The
    file doesn't shrink, but its space is used again. Don't leave --trust-clock in a service's settings.

    A sign-in to the live view lasts twelve hours, or until the aggregator restarts.

    \b
    Example:
      wocbots serve aggregator --crowd loans.crowd --listen 127.0.0.1:50051
    """
    require_installed("opendp", "sklearn", needed_by="An aggregator")  # or the first training would fail
    from aggregator_service.main import AggregatorSetup, serve_aggregator
    from wocbots.aggregator.aggregator import AggregatorOptions
    from wocbots.aggregator.predict.coordinator import RoundOptions
    from wocbots.aggregator.records.upkeep import UpkeepOptions
    from wocbots.rpc.address import Address
    from wocbots.store.location import locate
    from wocbots.store.operations.retention import Retention

    location = locate(crowd)
    if web and not (isinstance(location, Path) or password_file or os.environ.get("WOCBOTS_PASSWORD")):
        raise InputError(
            "With a crowd in PostgreSQL, --web needs WOCBOTS_PASSWORD or --password-file, "
            "so that every aggregator takes the same password."
        )
    setup = AggregatorSetup(
        location,
        AggregatorOptions(
            RoundOptions(quorum, patience),
            UpkeepOptions(Retention(keep_days, keep), retention_delay, trust_clock),
            most_requests,
            approve_changes,
            max_epsilon,
        ),
        Address.parse(arena) if arena else None,
        frozenset(in_house or ()),
        tuple(dict.fromkeys(require or ())),
        peers,
        hosting.site(web) if web else None,
        password_file or Path(f"{crowd}.password"),
        hosting.site(http, "HTTP API") if http else None,
    )
    if setup.http and not hosting.certs and (setup.http.behind_proxy or not setup.http.listen.is_loopback):
        raise InputError(
            "--http off loopback or behind a proxy needs --certs, whose authority checks the callers' tokens. "
            "Without it, anyone who reached the port could call."
        )
    hosting.run("aggregator", listen, partial(serve_aggregator, setup))
