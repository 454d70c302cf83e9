"""`wocbots history`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.flags.parameters import Question
from wocbots_cli.output import check_output, note, progress

USUAL_VERDICTS = 1000


def history(
    crowd: Annotated[
        str,
        Argument(
            metavar="CROWD", help="The crowd file, or postgresql://... An aggregator may be serving it."
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The SQLite file to write.")],
    row: Annotated[
        list[str] | None, Option(metavar="ID", help="Just the latest verdict on this id. May be repeated.")
    ] = None,
    last: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help=f"Just the newest N verdicts.  [default: {USUAL_VERDICTS}, without --row]",
        ),
    ] = None,
    question: Question = None,
) -> None:
    """Replay stored verdicts into SQLite tables of opinions, moves, meetings and changes of belief.

    The table `verdicts` has a row for each verdict, with its outcome. Join these tables to it on `verdict`: `opinions`
    has each agent's opinions and share, `changes` has each second thought or side of a meeting, and `reasons` has the
    reasons that were given. `classes` has each class's probability, and `numbers` has each predicted number with its
    interval.

    Verdicts share walks, so join `moves` and `meetings` on `walk`. `agents` has the party and the columns of each
    model. In `sqlite3`, the command `.schema` lists every column with its meaning.

    No node is called. The file is an export, so neither `forget` nor a retention changes it.

    \b
    Example:
      wocbots history loans.crowd --out history.db --last 500
    """
    from wocbots.crowd.answers import read_question
    from wocbots.store.location import locate
    from wocbots.store.operations.history_export import export_history

    if crowd.startswith("grpc://"):
        raise InputError(
            "The history is read from the crowd file. Name the file, or the database, that the aggregator serves."
        )
    check_output(out, crowd)
    ids = row or []
    with progress() as doing:
        exported = export_history(
            locate(crowd), out, ids, last or len(ids) or USUAL_VERDICTS, doing, read_question(question)
        )
    more = " Raise --last for more." if not ids and exported.written < exported.stored else ""
    note(f"Wrote {exported.written:,} of the {exported.stored:,} stored verdicts to {out}.{more}")
