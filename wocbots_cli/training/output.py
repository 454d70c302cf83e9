"""What the commands that train tell the user, before and after."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from wocbots_cli.output import note, print_result, progress

if TYPE_CHECKING:
    from wocbots.casting import PlannedAgents
    from wocbots.crowd.answers import TrainingReport
    from wocbots.data.labels.rows import LabelledRows


@contextmanager
def watching(aggregator: str) -> Iterator[Callable[[str], None]]:
    """Show the progress of an aggregator's training. On Ctrl-C, say that the training goes on without us."""
    from wocbots.reports.terminal import command

    steps: list[str] = []

    def show(step: str) -> None:
        steps.append(step)
        doing(step)

    try:
        with progress() as doing:
            yield show
    except KeyboardInterrupt:
        note(
            f"{'The training' if steps else 'If the training had begun, it'} goes on at the aggregator.",
            f"Watch it with {command('training', aggregator)}, or add --cancel to stop it.",
        )
        raise


def show_report(report: "TrainingReport", source: object, as_json: bool) -> None:
    from wocbots.reports.training import training_text

    note(*report.notes)
    print_result(report, partial(training_text, source=source), as_json)


def show_reading(rows: "LabelledRows", chosen: "PlannedAgents") -> None:
    """Show how the table was read, so that a misreading is seen before anyone relies on it."""
    from wocbots.data.checks.leakage import leaking_columns
    from wocbots.data.columns.constraints import PROTECTED, on_columns
    from wocbots.data.columns.parsing import parse
    from wocbots.reports.terminal import table
    from wocbots.reports.training import leakage_text
    from wocbots.targets.registry import target_for

    target = target_for(rows.labels)
    rules = on_columns(chosen.constraints, rows.frame.columns)
    readings = [
        (each.name, f"{each.reading}, {rules.pop(each.name)}" if each.name in rules else each.reading)
        for each in chosen.columns
    ]
    readings += [(name, "left out: it is protected") for name, rule in rules.items() if rule == PROTECTED]
    readings += [(name, f"left out: {why}") for name, why in chosen.left_out.items()]
    note(*table(("column", "read as"), readings).split("\n"))
    note(target.summary(rows.labels, rows.values))
    note(*rows.notes)
    for name in leaking_columns(parse(rows.frame, chosen.columns), target.sides(rows.values)):
        note(f"Warning: {leakage_text(name)}")
