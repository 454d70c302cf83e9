"""`wocbots add`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from wocbots.data.read.options import ReadOptions
from wocbots.errors import InputError
from wocbots_cli.flags.crowd import specifies_agents, trains
from wocbots_cli.flags.parameters import Data, Json, Question
from wocbots_cli.flags.reading import reads_tables
from wocbots_cli.flags.verdicts import ReasonsFile, read_reasons
from wocbots_cli.output import progress
from wocbots_cli.training.output import show_reading, show_report

if TYPE_CHECKING:
    from wocbots.casting import CrowdSpec
    from wocbots.learners.networks.job import Trainer


@reads_tables
@trains
@specifies_agents
def add(
    path: Annotated[str, Argument(metavar="CROWD", help="The crowd file, or postgresql://...")],
    data: Data,
    spec: "CrowdSpec | None",
    trainer: "Callable[[], Trainer]",
    reading: ReadOptions,
    reasons: ReasonsFile = None,
    question: Question = None,
    as_json: Json = False,
) -> None:
    """Add agents for new columns to a crowd file. No other agent is retrained.

    DATA holds the new columns for the rows that the crowd was fitted on, with their ids,
    and with their times if it was fitted with --time and the columns change over time.

    If the crowd was fitted without ids, DATA must have the same labelled rows in the same order.

    \b
    Example:
      wocbots add loans.crowd incomes.csv --agent income,employer
    """
    from wocbots.casting import plan_agents
    from wocbots.crowd.answers import read_question
    from wocbots.crowd.link import run_now
    from wocbots.data.read.reading import read_table
    from wocbots.store.location import locate
    from wocbots.store.store import Store
    from wocbots.training.fitting import add_agents, training_rows_in
    from wocbots.training.scores import training_report

    if not (spec and spec.roles):
        raise InputError("Say which columns the new agent reads, with --agent COL,COL.")
    with Store.held(locate(path), create=False) as whole:
        store = whole.about(read_question(question))
        crowd = store.crowd
        out_of_fold = run_now(store.training_rows(crowd))
        rows, places = training_rows_in(read_table(data, reading), crowd, out_of_fold)
        timed = [crowd.schema.time_column.name] if crowd.schema.time_column else []
        chosen = plan_agents(
            rows.frame,
            spec,
            (
                crowd.labels.target,
                crowd.labels.exposure,
                crowd.schema.id_column,
                crowd.schema.group_column,
                *timed,
            ),
            taken=[each.name for each in crowd.agents],
            kept=crowd.schema.constraints,
        )
        columns = [*rows.frame.columns, *(each.name for each in crowd.schema.columns)]
        crowd = crowd.with_schema(wordings={**crowd.schema.wordings, **read_reasons(reasons, columns)})
        show_reading(rows, chosen)
        with progress() as doing:
            fitted = add_agents(crowd, out_of_fold, rows, places, chosen, trainer(), doing)
        release = run_now(
            store.install(fitted.trained.crowd, fitted.trained.out_of_fold, fitted.models)
        ).version
    show_report(
        replace(training_report(fitted.trained), release=release, live=True, question=crowd.question),
        path,
        as_json,
    )
