"""Going on from a backup without the file that it was taken from. The caller holds the transaction."""

from datetime import UTC, datetime
from sqlite3 import Connection

from wocbots.errors import StateError
from wocbots.store.sqlite.steady_clock import spell_time

EPOCH = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
DECISIONS_A_SECOND = 10**6  # more than a crowd can make; numbers fit a spreadsheet's 15 digits until 2056


def is_backup(connection: Connection) -> bool:
    return bool(connection.execute("SELECT is_backup FROM totals").fetchone()[0])


def last_numbers(connection: Connection) -> tuple[int, int]:
    """Return the last number that was given to a decision, and to a release."""
    query = (
        "SELECT numbered, coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'trusts'), 0) FROM totals"
    )
    return connection.execute(query).fetchone()


def go_on_after(connection: Connection, decision: int, release: int) -> None:
    """Make a backup the live file, whose next decision and release get higher numbers than these."""
    decision, release = map(max, (decision, release), last_numbers(connection))
    connection.execute("UPDATE totals SET numbered = ?, is_backup = 0", [decision])
    connection.execute("DELETE FROM sqlite_sequence WHERE name = 'trusts'")
    connection.execute("INSERT INTO sqlite_sequence VALUES ('trusts', ?)", [release])


def go_on_after_loss(connection: Connection, now: float) -> None:
    """Skip every number that the lost file can have given, and record the loss.

    The new numbers come from the time, because a fixed step would repeat if the same backup were needed twice.
    """
    if (seconds := now - EPOCH) < 0:
        raise StateError(f"The clock says {spell_time(now)}, and new numbers are made from it. Set it right.")
    by_time = int(seconds * DECISIONS_A_SECOND), int(seconds)
    pairs = zip(by_time, last_numbers(connection), strict=True)
    decision, release = (new if new > last else last + new for new, last in pairs)
    last_stored = "SELECT coalesce(max(first_decision + rows - 1), 0) FROM rounds"
    connection.execute(f"INSERT INTO losses VALUES (?, ?, ({last_stored}))", [decision + 1, spell_time(now)])
    go_on_after(connection, decision, release)


def loss_notes(connection: Connection) -> tuple[str, ...]:
    """Say what may be missing since each loss."""
    return tuple(
        f"On {found_at[:10]} this crowd went on from a backup, without the file that it replaced. "
        f"Whatever came after decision {last} may be missing: decisions, outcomes, releases, revocations, "
        "forgotten ids and spent ε. Revoke and forget again whatever you did since that backup. "
        f"Decisions went on from number {first}."
        for first, found_at, last in connection.execute("SELECT * FROM losses ORDER BY next_decision")
    )
