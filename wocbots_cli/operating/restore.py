"""`wocbots restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots_cli.output import note


def restore(
    backup: Annotated[Path, Argument(metavar="BACKUP", help="A copy of a crowd file. It is left as it is.")],
    to: Annotated[
        Path, Option(metavar="CROWD", help="The crowd file to replace. Stop its aggregator first.")
    ],
) -> None:
    """Put a backup in a crowd file's place.

    Revocations, forgotten ids, the total ε, and the numbers of decisions and releases are carried forward from the
    file that it replaces. If that file is lost, numbers still don't repeat, and `status` says what may be missing.

    \b
    Example:
      wocbots restore monday.crowd --to loans.crowd
    """
    from wocbots.errors import counted
    from wocbots.store.sqlite_access import restoring

    restored = restoring.restore(backup, to)
    print(f"Restored {to} from {backup}. The next decision is number {restored.next_decision}.")
    if restored.forgotten:
        print(f"Removed {counted(restored.forgotten, 'id')} that had been forgotten since the backup.")
    if restored.kept:
        note(f"The replaced file is now {restored.kept}. Treat it as a backup, or delete it.")
    for each in restored.notes:
        note(each)
