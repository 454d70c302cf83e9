"""`wocbots add`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from wocbots.errors import InputError
from wocbots_cli.flags.crowd import Agents, TrainerFlags
from wocbots_cli.flags.parameters import Data, Json, Question
from wocbots_cli.flags.reading import Reading
from wocbots_cli.flags.training import ReasonsFile, read_reasons
from wocbots_cli.output import progress
from wocbots_cli.training.output import show_reading, show_report


def add(
    path: Annotated[str, Argument(metavar="CROWD", help="The crowd file, or postgresql://...")],
    data: Data,
    reasons: ReasonsFile = None,
    question: Question = None,
    as_json: Json = False,
    *,
    spec: Agents,
    trainer: TrainerFlags,
    reading: Reading,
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
        labels, schema, taken = crowd.labels, crowd.schema, [each.name for each in crowd.agents]
        time_column = schema.time_column.name if schema.time_column else ""
        reserved = labels.target, labels.exposure, schema.id_column, schema.group_column, time_column
        chosen = plan_agents(rows.frame, spec, reserved, taken=taken, kept=schema.constraints)
        columns = [*rows.frame.columns, *(each.name for each in schema.columns)]
        crowd = crowd.with_schema(wordings={**schema.wordings, **read_reasons(reasons, columns)})
        show_reading(rows, chosen)
        with progress() as doing:
            fitted = add_agents(crowd, out_of_fold, rows, places, chosen, trainer(), doing)
        release = run_now(store.install(fitted.trained.crowd, fitted.trained.out_of_fold, fitted.models))
    report = training_report(fitted.trained)
    show_report(replace(report, release=release.version, live=True, question=crowd.question), path, as_json)
