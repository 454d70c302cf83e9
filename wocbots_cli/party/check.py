"""`wocbots check`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from wocbots.data.escaping import printable
from wocbots.errors import InputError, counted
from wocbots_cli.flags.crowd import Agents
from wocbots_cli.flags.parameters import Json
from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import print_result
from wocbots_cli.serve.data_flags import CheckedData, ExternalModel, Probability

if TYPE_CHECKING:
    from wocbots.party.setup.dry_run import DryRun


def check(
    export: Annotated[
        str, Argument(metavar="DATA", help="The party's table, or its postgresql:// database.")
    ],
    model: ExternalModel = None,
    probability: Probability = None,
    as_json: Json = False,
    *,
    table: CheckedData,
    spec: Agents,
    reading: Reading,
) -> None:
    """Show what a party's node would make of its table. Nothing is sent, and nothing is written.

    It lists how each column would be used or why it is left out, and which columns look personal. It warns if an
    opinion would give a column away. The flags are those of `serve agent`, and so is any error.

    \b
    Example:
      wocbots check bureau.csv --id customer --ignore postcode
    """
    from wocbots.party.setup.dry_run import dry_run
    from wocbots.party.setup.plan import ExternalSource

    if not table.id_column:
        raise InputError("Name the column of ids with --id.")
    data = replace(table, data=export).party_data(reading)
    found = dry_run(data.source.name or "this party", data, spec, ExternalSource(model, probability))
    print_result(found, _text, as_json)


def _text(found: "DryRun") -> str:
    from wocbots.reports.terminal import listed, table

    rows = [
        (each.name, each.used_as or f"left out: {each.left_out}", each.personal) for each in found.columns
    ]
    parts = [
        f"A node would serve {counted(found.rows, 'row')}, of {counted(found.ids, 'id')}.",
        table(("column", "used as", "looks personal"), rows),
    ]
    if len(found.agents) > 1:
        parts.append(
            table(("agent", "columns"), [(name, listed(each)) for name, each in found.agents.items()])
        )
    if any(each.left_out.startswith("it looks like") for each in found.columns):
        parts.append("To use a column that is left out, state its kind, as in --kind COL=category.")
    parts += [printable(f"Warning: {each}") for each in found.warnings]
    return "\n".join(parts)
