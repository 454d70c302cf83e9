"""`wocbots fit`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from wocbots.errors import InputError
from wocbots_cli.flags.crowd import Agents, Rules, TrainerFlags
from wocbots_cli.flags.parameters import Data, Id, Json, Question
from wocbots_cli.flags.reading import Reading
from wocbots_cli.flags.training import Target, TrainingFlags, read_reasons
from wocbots_cli.output import note, progress
from wocbots_cli.training.output import show_reading, show_report


def fit(
    data: Data,
    target: Target,
    out: Annotated[str, Option(metavar="CROWD", help="The crowd file to write, or postgresql://...")],
    id_column: Id = None,
    *,
    flags: TrainingFlags,
    question: Question = None,
    as_json: Json = False,
    spec: Agents,
    settings: Rules,
    trainer: TrainerFlags,
    reading: Reading,
) -> None:
    """Train a crowd on one table, and score it on rows that training never saw.

    Rows with a blank label are left out, and so are columns of row numbers, ids or free text. The command says so, and
    warns of a column that gives the label away. Give --id if the crowd is to take outcomes or parties later. The same
    seed and rows give the same crowd on the same machine.

    If --out is a crowd already, it gains a release, and keeps its earlier releases and decisions. No other kind of file
    is overwritten.

    \b
    Examples:
      wocbots fit loans.csv --target default --id customer --out loans.crowd
      wocbots fit monthly.csv --target default --group customer --time month --out loans.crowd
      wocbots fit policies.csv --target claims --task poisson --exposure years --out claims.crowd
    """
    from wocbots.casting import CrowdSpec, plan_agents
    from wocbots.crowd.answers import DecisionSearch, read_question
    from wocbots.crowd.crowd import Settings
    from wocbots.crowd.link import run_now
    from wocbots.crowd.threshold import chosen_threshold, following, not_kept
    from wocbots.data.read.reading import read_table
    from wocbots.store.crowd.questions import notes_on_start
    from wocbots.store.location import locate
    from wocbots.store.store import Store
    from wocbots.targets.reading import labelled_rows
    from wocbots.targets.registry import task_named
    from wocbots.training.constraints import constraints_lost, kept_from
    from wocbots.training.fitting import fit_crowd, require_trainable
    from wocbots.training.scores import training_report

    settings, location = settings or Settings(), locate(out)
    task = task_named(flags.task or "binary")()
    threshold = chosen_threshold(flags.threshold, flags.read_costs(), settings.rules, task)
    terms = flags.task, flags.exposure, flags.read_range()
    rows = labelled_rows(read_table(data, reading), target, flags.positive, id_column, *terms)
    rows = rows.sampled_by(flags.group, flags.time, flags.weight)
    require_trainable(rows)
    reserved = rows.labels.target, rows.id_column, *rows.sampling.columns
    wordings = read_reasons(flags.reasons, rows.frame.columns.tolist())
    with Store.held(location) as whole:
        store, before = run_now(whole.to_train(read_question(question), rows.labels.target)), whole.questions
        kept = kept_from([live] if (live := store.live) else whole.all_live, rows.labels)
        chosen = plan_agents(rows.frame, spec or CrowdSpec(), reserved, settings.seed, kept=kept)
        has_ids = any(each.schema.id_column for each in whole.all_live)
        if has_ids and not rows.id_column and run_now(store.erasures.receipts(most=1)):
            raise InputError(f"{out} has forgotten some ids. Give --id, so that their rows can be left out.")
        remaining, left_out = run_now(store.erasures.not_forgotten(rows.ids))
        if left_out:
            require_trainable(rows := rows.take(remaining))
        note(*left_out)
        show_reading(rows, chosen)
        with progress() as doing:
            fitted = fit_crowd(rows, chosen, settings, trainer(), doing)
        crowd = following(live, fitted.trained.crowd, threshold, wordings)
        trained = replace(fitted.trained, crowd=crowd)
        release = run_now(store.install(trained.crowd, trained.out_of_fold, fitted.models))
        held = run_now(store.count_decisions(DecisionSearch(0)))
    note(f"Wrote {out}. The {held:,} decisions that it held are still there." if held else f"Wrote {out}.")
    lost = *not_kept(live, crowd), *constraints_lost(live, crowd)
    report = training_report(trained, (*fitted.notes, *lost, *notes_on_start(release.question, before)))
    show_report(replace(report, release=release.version, live=True, question=release.question), out, as_json)
