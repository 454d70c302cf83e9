"""`wocbots game outcomes`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from wocbots.errors import InputError
from wocbots_cli.flags.reading import Reading
from wocbots_cli.games.flags import StudyFile


def outcomes(
    store: StudyFile,
    yes: Annotated[
        list[int] | None, Option(metavar="N", help="Question N came true. May be repeated.")
    ] = None,
    no: Annotated[list[int] | None, Option(metavar="N", help="Question N did not.")] = None,
    unknown: Annotated[list[int] | None, Option(metavar="N", help="Take back question N's outcome.")] = None,
    table: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="A table with the columns question (N) and outcome."),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Enter the outcomes of a study's own questions, and list them all. The service may be running or not.

    \b
    Example:
      wocbots game outcomes study.db --yes 1 --no 2
    """
    from wocbots.data.read.reading import read_table
    from wocbots.games.parsing import parse_outcomes
    from wocbots.games.study_file import opened_study

    flags = ((True, yes), (False, no), (None, unknown))
    given = [(number, outcome) for outcome, numbers in flags for number in numbers or ()]
    given += parse_outcomes(read_table(table, reading)) if table else []
    if len(set(given)) > len(dict(given)):
        raise InputError("A question was given two different outcomes. Give each one once.")
    with opened_study(store) as opened:
        study = opened.study()
        for number in dict(given) or [1]:
            study.require_question(number)
        opened.enter_outcomes(dict(given))
        entered = opened.outcomes()
    for number, question in enumerate(study.settings.questions, start=1):
        outcome = {True: "yes", False: "no", None: "unknown"}[entered.get(number)]
        echo(f"{number:>3}  {outcome:<7}  {question.text}")
