"""What a user should know about a run of verdicts."""

from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class VerdictWarnings:
    def __init__(self, take_outcomes: bool = True) -> None:
        self._take_outcomes = take_outcomes
        self._rows = 0
        self._lacks_id = ""
        self._undecided = 0
        self._absent: Counter[str] = Counter()
        self._filled: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()

    def count(self, verdicts: "pd.DataFrame") -> "pd.DataFrame":
        self._rows += len(verdicts)
        self._lacks_id = verdicts.attrs["lacks_id"]
        self._undecided += int(verdicts["probability"].isna().sum())
        self._filled.update(verdicts.attrs["filled"])
        self._unseen.update(verdicts.attrs["unseen"])
        self._absent.update(
            {str(who): rows for who, rows in verdicts["absent"].value_counts().items() if who}
        )
        return verdicts

    def lines(self) -> list[str]:
        from wocbots.reports.terminal import printable, unseen_text

        lines = [unseen_text(name, cells) for name, cells in self._unseen.items()]
        lines += [f'Every cell of "{name}" is blank.' for name, filled in self._filled.items() if not filled]
        if self._lacks_id and self._take_outcomes:
            lines.append(
                f'There is no column "{self._lacks_id}", so these verdicts can take no outcomes by id.'
            )
        for commonest, _ in self._absent.most_common(1):
            lines.append(
                f"Agents sat out {self._absent.total():,} of {self._rows:,} rows, most often: {commonest[:200]}"
            )
        return [
            *map(printable, lines),
            *[f"{self._undecided:,} rows got no verdict."] * bool(self._undecided),
        ]
