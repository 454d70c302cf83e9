"""How far an agent's columns pushed its opinions, under the words that their owner gave them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from wocbots.crowd.agent import Agent, Reading
from wocbots.crowd.limits import LONGEST_REASON
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.spelling import fold
from wocbots.errors import InputError, did_you_mean

STEP = 0.05  # of a score. Pushes are rounded to it, since an exact one would all but give the cell away.


@dataclass(frozen=True, order=True)
class Wording:
    """What a column is called as a reason for each label. With no words, its party is named.

    For a number, the positive side is the high one.
    """

    positive: str = ""
    negative: str = ""

    @property
    def given(self) -> dict[str, str]:
        """Return the wording as a reasons file writes it."""
        return {side: text for side, text in vars(self).items() if text}


@dataclass(frozen=True)
class Pushes:
    """The columns' pushes on one opinion or second thought of an agent. Columns with the same wording are summed."""

    agent: str
    stage: int
    wordings: tuple[Wording, ...]
    values: (
        Floats  # (wordings, ..., rows), in scores, with an axis for the target's outputs if it has several
    )

    @property
    def has_figures(self) -> bool:
        """Return whether the values mean anything. A lone wording gets the whole share, and has one zero a row."""
        return len(self.wordings) > 1

    def take(self, rows: Ints | Bools | slice) -> "Pushes":
        return replace(self, values=self.values[..., rows])


def pushes_of(agent: Agent, reading: Reading, stage: int, words: Mapping[str, Wording]) -> Pushes:
    """Return the pushes on the opinion that the reading just gave. They hide a party's column names and order."""
    places = defaultdict(list)
    for place, column in enumerate(reading.model.columns):
        given, otherwise = words.get(column.name, Wording()), "" if agent.party else column.name
        places[Wording(given.positive or otherwise, given.negative or otherwise)].append(place)
    wordings = tuple(sorted(places))
    if len(wordings) == 1:  # it gets the agent's whole share, so no figure is needed
        return Pushes(agent.name, stage, wordings, np.zeros((1, reading.rows), np.float32))
    by_column = reading.pushes(stage)
    summed = np.array([by_column[places[each]].sum(axis=0) for each in wordings])
    return Pushes(agent.name, stage, wordings, (np.round(summed / STEP) * STEP).astype(np.float32))


def read_wordings(
    given: Mapping[str, object], columns: Collection[str], source: object
) -> dict[str, Wording]:
    """Read each column's wording: one text, or a table with a text for `positive`, for `negative` or for both."""
    if not given:
        raise InputError(f'{source} gives no words. Write a line for each column, as: debt = "Amount owed"')
    alike = {fold(name): name for name in columns}
    wordings = {}
    for name, words in given.items():
        if (column := name if name in columns else alike.get(fold(name))) is None:
            raise InputError(
                f'{source} names "{name}", but there is no such column to read. {did_you_mean(name, columns)}'
            )
        wordings[column] = _wording(words, f'In {source}, "{name}"')
    return wordings


def _wording(words: object, where: str) -> Wording:
    if isinstance(words, Wording):
        words = words.given
    sides = dict(words) if isinstance(words, Mapping) else {"positive": words, "negative": words}
    if not sides or sides.keys() - {"positive", "negative"}:
        raise InputError(
            f"{where} takes a text, or a table with the keys `positive` and `negative`. "
            "A column's name with a dot in it goes in quotes."
        )
    if not all(isinstance(text, str) and 0 < len(text.strip()) <= LONGEST_REASON for text in sides.values()):
        raise InputError(f"{where} needs a text of 1 to {LONGEST_REASON} characters.")
    return Wording(**{side: " ".join(str(text).split()) for side, text in sides.items()})
