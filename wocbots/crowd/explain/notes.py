"""What a user should know about a run of verdicts. The command prints it, and Python callers are warned."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wocbots.crowd.answers import Batch
from wocbots.crowd.tally import Verdicts
from wocbots.data.cells import blanks
from wocbots.errors import VerdictWarning

MOST_NAMED = 10


class DriftedColumn(NamedTuple):
    """A column that is unlike the training rows in one caller's recent requests."""

    question: str
    caller: str
    column: str
    how: str  # in words that follow the column's name

    @property
    def note(self) -> str:
        whose = f" from {self.caller}" if self.caller else ""
        return f'Column "{self.column}" of recent requests{whose} is unlike the training rows: it {self.how}.'


class VerdictNotes:
    """The notes on a table's verdicts, gathered over its batches."""

    def __init__(self) -> None:
        self._rows = self._undecided = 0
        self._lacks_id = ""
        self._absent: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()
        self._filled: dict[str, bool] = {}
        self._on_data: dict[str, str] = {}
        self.unused: Sequence[str] = ()  # columns whose cells a caller may think that the parties are sent

    def add(self, batch: Batch, verdicts: Verdicts, lacks_id: str) -> None:
        """Count one batch's verdicts. `lacks_id` is the crowd's id column, if the rows came without it."""
        self._rows += batch.rows
        self._undecided += int(np.count_nonzero(np.isnan(verdicts.probability)))
        self._lacks_id = lacks_id if batch.is_recorded else ""
        self._unseen.update(verdicts.unseen)
        self._on_data |= verdicts.notes
        for name, cells in batch.table.items():
            self._filled[name] = self._filled.get(name) or not blanks(cells).all()
        if names := verdicts.absent.names:
            counts = np.bincount(verdicts.absent.codes + 1, minlength=len(names) + 1)[1:]
            for who, rows in zip(names, counts.tolist(), strict=True):
                if who and rows:
                    self._absent[who] += rows

    def lines(self) -> list[str]:
        lines = [note for subject, note in self._on_data.items() if self._filled.get(subject, True)]
        lines += [unseen_text(name, cells) for name, cells in self._unseen.items()]
        lines += [f'Every cell of "{name}" is blank.' for name, filled in self._filled.items() if not filled]
        if self.unused:
            lines.append(
                f"No agent reads {listed(self.unused)} from a request: parties look rows up by id. "
                "For a column to count, name it with --own in training."
            )
        if self._lacks_id:
            lines.append(
                f'There is no column "{self._lacks_id}", so these verdicts can take no outcomes by id.'
            )
        if self._absent:
            ((commonest, _),) = self._absent.most_common(1)
            lines.append(
                f"Agents sat out {self._absent.total():,} of {self._rows:,} rows, most often: {commonest[:200]}"
            )
        if self._undecided:
            lines.append(f"{self._undecided:,} rows got no verdict.")
        return lines


def listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    named = ", ".join(f'"{name}"' for name in names[:MOST_NAMED])
    return f"{named} and {rest:,} more" if rest > 0 else named


def unseen_text(column: str, cells: int) -> str:
    which = f'{cells:,} {"cell" if cells == 1 else "cells"} of "{column}"'
    return f"{which} held a category that training never met, or met too seldom to keep."


def warn_of(lines: list[str], stacklevel: int) -> None:
    """Issue each line as a warning, without control characters, since a party wrote parts of the text."""
    for line in lines:
        warnings.warn("".join(filter(str.isprintable, line)), VerdictWarning, stacklevel + 1)
