"""`wocbots effects`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.flags.connection import ConnectionFlags, asks_a_crowd
from wocbots_cli.flags.parameters import Json
from wocbots_cli.output import (
    is_printed,
    note_page,
    print_json,
    require_one_result,
    require_other_file,
    write_page,
)

if TYPE_CHECKING:
    from wocbots.crowd.explain.effects import EffectsReport


@asks_a_crowd
def effects(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A crowd file, an aggregator as grpc://HOST:PORT, or a party's NAME.models or postgresql:// state.",
        ),
    ],
    connection: ConnectionFlags,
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
) -> None:
    """Show how much each column matters, and how the prediction changes along it. No table is read.

    A crowd shows the columns that come with each request. Only a party sees the effects of its own columns, on the
    opinion that it gives before it hears anyone.

    \b
    Examples:
      wocbots effects loans.crowd --report effects.html
      wocbots effects bureau.models --column debt
    """
    from wocbots.reports.effects.text import effects_text

    require_one_result(report, as_json)
    require_other_file(report, source)
    found = _effects_at(source, connection, release, version)
    chosen = tuple(dict.fromkeys(found[name] for name in column or ()))
    found = replace(found, columns=chosen or found.columns)
    if report:
        from wocbots.reports.effects.page import effects_page

        write_page(report, effects_page(found))
        note_page(report)
    if as_json:
        print_json(found)
    elif not is_printed(report):
        print(effects_text(found, chosen))


def _effects_at(
    source: str, connection: ConnectionFlags, release: int | None, version: str | None
) -> "EffectsReport":
    from wocbots.party.effects import stored_effects
    from wocbots.store.location import locate
    from wocbots.store.party.store import is_model_file

    if not source.startswith("grpc://") and is_model_file(state := locate(source)):
        if release or connection.question:
            raise InputError("A party is not told of releases or questions. Choose its model with --version.")
        return stored_effects(state, version)
    if version:
        raise InputError("--version is for a party's models. Choose a crowd's with --release.")
    with connection.open(source) as crowd:
        return crowd.effects(release or 0)
