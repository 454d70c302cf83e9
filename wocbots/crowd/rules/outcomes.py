"""Outcomes, as the rules see them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.transcript import Transcript
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import StateError


@dataclass(frozen=True)
class Reported:
    """Outcomes of rows that were decided in one round context."""

    release: int  # that decided them; 0 where that doesn't matter, and releases are mixed
    transcript: Transcript
    ids: list[str]
    numbers: Ints  # the order in which they were reported
    decisions: Ints  # 0 where the decision is no longer stored
    labels: Floats  # each a place among the labels' names, so that 1 is positive, or a number
    exposures: Floats | float = 1.0


@dataclass(frozen=True)
class OutcomeLog:
    """What trust may be revised from. What is costly to read is read on request."""

    newest: Callable[[int], Sequence[Reported]]
    training: Callable[[], OutOfFold]
    release: Callable[[int], Crowd]
    added: Sequence[Reported] = ()  # since the last reweighting
    corrected: Sequence[Reported] = ()
    # How many decisions have no outcome, among those that were made in the same period as these.
    unreported: Callable[[Ints], int] = lambda decisions: 0
    # The first release of the same agents. What depends on their training alone can be remembered with it.
    first: Crowd | None = None


class ImplausibleOutcomesError(StateError):
    """The new outcomes must not change the trust yet. The message is a clause that follows "because"."""
