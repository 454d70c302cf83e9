"""The largest tables that are read. docs/files.md states the same figures."""

from wocbots.errors import LimitError

MAX_BYTES = 4 * 10**9  # of one file, once gzip is unpacked
MAX_CELLS = 250_000_000  # held in memory at once
MAX_COLUMNS = 10_000
MAX_CATEGORIES = 50_000  # in one column: room for every postcode of the United States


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


def check_categories(count: int, column: str) -> None:
    if count > MAX_CATEGORIES:
        raise LimitError(
            f'Column "{column}" has {count:,} categories, over the limit of {MAX_CATEGORIES:,}. '
            "Group them, or leave the column out."
        )
