"""The largest tables that are read. docs/reference/limits.md states the same figures."""

from collections.abc import Collection

from wocbots.errors import LimitError

MAX_BYTES = 4 * 10**9  # of one file, once gzip is unpacked
MAX_CELLS = 250_000_000  # held in memory at once
MAX_COLUMNS = 10_000
MAX_CATEGORIES = 50_000  # in one column: room for every postcode of the United States
LONGEST_ID = 256  # characters: room for any email address
LONGEST_NAME = 1000  # characters of a column's name, a label, a category or other text that a service stores


def check_bytes(count: int, source: str) -> None:
    if count > MAX_BYTES:
        raise LimitError(
            f"{source} is over the limit of {MAX_BYTES / 1e9:g} GB. Split it into smaller files."
        )


def check_cells(count: int, source: str) -> None:
    if count > MAX_CELLS:
        raise LimitError(f"{source} is over the limit of {MAX_CELLS:,} cells. Use a sample of its rows.")


def check_columns(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise LimitError(f"{source} has {count:,} columns, over the limit of {MAX_COLUMNS:,}. Drop some.")


def check_ids(ids: Collection[str], source: str) -> None:
    """Refuse ids that are too long to store. Looking for a stored id has no limit."""
    check_lengths(ids, LONGEST_ID, f"id in {source}", "Check the id column, or use a hash of each id.")


def check_lengths(texts: Collection[str], limit: int, what: str, fix: str) -> None:
    if len(longest := max(texts, key=len, default="")) > limit:
        raise LimitError(
            f'One {what} has {len(longest):,} characters, over the limit of {limit:,}: "{longest[:30]}...". {fix}'
        )


def check_categories(count: int, column: str) -> None:
    if count > MAX_CATEGORIES:
        raise LimitError(
            f'Column "{column}" has {count:,} categories, over the limit of {MAX_CATEGORIES:,}. '
            "Group them, or leave the column out."
        )
