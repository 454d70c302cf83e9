"""What training leaves behind: each agent's opinions on rows it did not learn. Trust is fitted to these."""

from dataclasses import dataclass

from wocbots.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Run:
    """One pass through every stage of training."""

    folds: Ints  # (rows,); negative for rows that were held back
    opinions: Floats  # (stages, agents, rows), for the crowd's agents in order


@dataclass(frozen=True)
class Evidence:
    ids: tuple[str, ...]  # empty if the table had none
    fingerprints: Ints
    labels: Bools
    weights: Floats
    rehearsal: Run  # holds a fifth of the rows back, for honest scores; its networks are thrown away
    final: Run  # learns from every row
