"""What training leaves behind: each agent's opinions on rows it did not learn. Trust is fitted to these."""

from dataclasses import dataclass

import numpy as np

from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.targets.target import Values


@dataclass(frozen=True)
class Run:
    """One pass through every stage of training."""

    folds: Ints  # (rows,); negative for rows that were held back
    opinions: Floats  # (stages, agents, rows), for the crowd's agents in order


@dataclass(frozen=True)
class OutOfFold:
    ids: tuple[str, ...]  # empty if the table had none
    fingerprints: Ints
    labels: Values  # counts and amounts are for each unit of exposure, and their weights include it
    weights: Floats  # in learning; they add up to the number of independent cases that the rows are worth
    holdout: Run  # holds rows back, for honest scores
    final: Run  # the one that is served: it learns from every row or, if there are plenty, is the holdout run
    times: Floats | None = None  # in the crowd's time column; NaN for a row that was forgotten
    groups: Ints | None = None  # from 0, shared by the rows of one customer, say; None if each is its own
    score_weights: Floats | None = None  # `weights` without the labels' weights; None if all are equal
    set_aside: Bools | None = None  # held back but not scored: too early, or in a group that was learned
    source_rows: Ints | None = None  # each row's place in a table of counts, whose rows were repeated
    ignores_labels: bool = False  # the holdout was chosen without labels, so a party may be told its rows
    exposures: Floats | None = None
    persons: Ints | None = None  # a digest of the name of each row's group

    @property
    def scored(self) -> Bools:
        """Return which rows the holdout run is scored on."""
        held_back = self.holdout.folds < 0
        return held_back if self.set_aside is None else held_back & ~self.set_aside

    @property
    def given_labels(self) -> Values:
        """Return the labels as they were given, for each row's own exposure."""
        if self.exposures is None:
            return self.labels
        totals = self.labels * self.exposures
        return np.where(np.isclose(totals, totals.round(), rtol=1e-12, atol=0), totals.round(), totals)

    def labels_within(self, limits: tuple[float, ...]) -> Values:
        """Return the labels as agents learn them: clipped to these limits, if there are any."""
        if not limits:
            return self.labels
        return self.given_labels.clip(min(limits), max(limits)) / (
            1 if self.exposures is None else self.exposures
        )

    @property
    def is_holdout_final(self) -> bool:
        return bool((self.final.folds < 0).any())
