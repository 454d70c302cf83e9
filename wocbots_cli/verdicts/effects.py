"""`wocbots effects`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.flags.connection import Connection, party_state
from wocbots_cli.flags.parameters import Json
from wocbots_cli.output import check_output, is_printed, print_json, write_page


def effects(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A crowd file, an aggregator as grpc://HOST:PORT, or a party's NAME.models or postgresql:// state.",
        ),
    ],
    column: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Give just this column, with each value. May be repeated."),
    ] = None,
    release: Annotated[
        int | None, Option(min=1, metavar="N", help="Of a crowd, this release.  [default: the live one]")
    ] = None,
    version: Annotated[
        str | None,
        Option(metavar="TEXT", help="Of a party, this version of its models.  [default: the newest]"),
    ] = None,
    as_json: Json = False,
    report: Annotated[
        Path | None, Option("--report", "--html", metavar="FILE", help="Also write a page, with each curve.")
    ] = None,
    *,
    connection: Connection,
) -> None:
    """Show how much each column matters, and how the prediction changes along it. No table is read.

    A crowd shows the columns that come with each request. Only a party sees the effects of its own columns, on the
    opinion that it gives before it hears anyone.

    \b
    Examples:
      wocbots effects loans.crowd --report effects.html
      wocbots effects bureau.models --column debt
    """
    from wocbots.party.effects import stored_effects
    from wocbots.reports.effects.page import effects_page
    from wocbots.reports.effects.text import effects_text

    check_output(report, source, as_json=as_json)
    if state := party_state(source):
        if release or connection.question:
            raise InputError("A party is not told of releases or questions. Choose its model with --version.")
        found = stored_effects(state, version)
    elif version:
        raise InputError("--version is for a party's models. Choose a crowd's with --release.")
    else:
        with connection.open(source) as crowd:
            found = crowd.effects(release or 0)
    chosen = tuple(dict.fromkeys(found[name] for name in column or ()))
    found = replace(found, columns=chosen or found.columns)
    if report:
        write_page(report, lambda: effects_page(found))
    if as_json:
        print_json(found)
    elif not is_printed(report):
        print(effects_text(found, chosen))
