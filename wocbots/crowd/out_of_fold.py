"""What training leaves behind: each agent's opinions on rows it did not learn. Trust is fitted to these."""

from dataclasses import dataclass

from wocbots.tables.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Run:
    """One pass through every stage of training."""

    folds: Ints  # (rows,); negative for rows that were held back
    opinions: Floats  # (stages, agents, rows), for the crowd's agents in order


@dataclass(frozen=True)
class OutOfFold:
    ids: tuple[str, ...]  # empty if the table had none
    fingerprints: Ints
    labels: Bools
    weights: Floats
    holdout: Run  # holds rows back, for honest scores
    final: Run  # the one that is served: it learns from every row or, if there are plenty, is the holdout run

    @property
    def is_holdout_final(self) -> bool:
        return bool((self.final.folds < 0).any())
