"""What a user can say to settle an ambiguous file. No pandas here, so that `--help` stays quick."""

from collections.abc import Mapping
from dataclasses import dataclass

from wocbots.data.columns.column import require_kinds
from wocbots.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table file. An option that is None is worked out from the file."""

    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None  # of a workbook, or the table of a SQLite database
    decimal: str | None = None
    day_first: bool | None = None
    kinds: Mapping[str, str] | None = None  # of these columns, at training

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f'--delimiter takes one character, "tab" or "space", not {self.delimiter!r}.')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal takes "." or ",", not "{self.decimal}".')
        require_kinds(self.kinds or {})

    def attrs(self, source: str) -> dict[str, object]:
        """Return the `attrs` of a frame that was read with these options: its name, and what parsing needs."""
        notes = {"source": source, "decimal": self.decimal, "day_first": self.day_first, "kinds": self.kinds}
        return {key: value for key, value in notes.items() if value is not None}


AUTOMATIC = ReadOptions()
