"""What the commands that train tell the user, before and after."""

from typing import TYPE_CHECKING

from wocbots_cli.output import note, print_json

if TYPE_CHECKING:
    from wocbots.casting import PlannedAgents
    from wocbots.crowd.answers import TrainingReport
    from wocbots.tables.labelled import LabelledRows


def show_report(report: "TrainingReport", as_json: bool) -> None:
    from wocbots.reports.terminal import training_text

    note(*report.notes)
    if as_json:
        print_json(report)
    else:
        print(training_text(report))


def show_reading(rows: "LabelledRows", chosen: "PlannedAgents") -> None:
    """How the table was understood, so that a misreading is seen before it is relied on."""
    from wocbots.reports.terminal import leakage_text, printable, table
    from wocbots.tables.leakage import leaking_columns
    from wocbots.tables.parsing import parse

    labels = rows.labels
    readings = [(column.name, column.reading) for column in chosen.columns]
    note(
        table(
            ("column", "read as"),
            [*readings, *((name, f"left out: {why}") for name, why in chosen.left_out.items())],
        )
    )
    note(printable(f'The positive label is "{labels.positive}" ({rows.positive.mean():.1%} of rows).'))
    note(*rows.notes)
    note(
        *(
            f"Warning: {leakage_text(name)}"
            for name in leaking_columns(parse(rows.frame, chosen.columns), rows.positive)
        )
    )
