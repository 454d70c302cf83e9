"""`wocbots restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots.errors import counted
from wocbots_cli.output import note


def restore(
    backup: Annotated[
        str,
        Argument(
            metavar="BACKUP", help="A copy of a crowd, or of a party's state. With --move, the crowd itself."
        ),
    ],
    to: Annotated[
        str,
        Option(
            metavar="CROWD",
            help="The crowd file, or postgresql://..., to replace. Stop its aggregators first.",
        ),
    ],
    move: Annotated[
        bool,
        Option("--move", help="Move a crowd that nobody is serving. What stays behind becomes a backup."),
    ] = False,
) -> None:
    """Put a backup in a crowd's place, or move a crowd between a file and PostgreSQL.

    Revocations, forgotten ids, the total ε, and the numbers of decisions and releases are carried forward from the
    crowd that it replaces. If that crowd is lost, numbers still don't repeat, and `status` says what may be missing.
    After --move nothing is missing, and the numbers go on with no gap. A party's state is restored only to a new place.

    Later decisions, outcomes and releases are not carried forward. They stay in the replaced crowd, which is kept under
    another name. If that crowd is lost or damaged, new numbers are made from the time, so a decision's number then has
    14 or 15 digits.

    \b
    Examples:
      wocbots restore monday.crowd --to loans.crowd
      wocbots restore loans.crowd --to postgresql://wocbots@db/loans --move
    """
    from wocbots.store import restoring
    from wocbots.store.location import locate

    restored = (restoring.move if move else restoring.restore)(locate(backup), locate(to))
    if not restored.next_decision:
        print(f"Restored the party's state to {to} from {backup}.")
        if not move:
            note("Its log and its models hold whatever was erased after the backup. Forget those ids again.")
        return
    done = f"Moved {backup} to {to}" if move else f"Restored {to} from {backup}"
    print(f"{done}. The next decision is number {restored.next_decision}.")
    if restored.forgotten:
        print(f"Removed {counted(restored.forgotten, 'id')} that had been forgotten since the backup.")
        note(
            "If `wocbots forget --data` erased category names since the backup, they are back. Run it again."
        )
    if move:
        note(f"{backup} is now a backup. Don't serve it again.")
    if isinstance(restored.kept, Path):
        note(f"The replaced file is now {restored.kept}. Treat it as a backup, or delete it.")
    elif restored.kept:
        note(f'The replaced crowd is now in the schema "{restored.kept}". Treat it as a backup, or drop it.')
    for each in restored.notes:
        note(each)
