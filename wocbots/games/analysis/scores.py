"""Each seat's scores, from the tidy table. Players were shown these scores, and ranked and paid by them."""

import numpy as np
import pandas as pd

from wocbots.data.arrays import Floats, Ints
from wocbots.games.brier import mean_score
from wocbots.games.records import CUT_SHORT, IN_PLAY, PHASES

WHO = ["team", "seat", "player", "kind", "indicator"]


def seat_scores(records: pd.DataFrame) -> pd.DataFrame:
    """Return each seat's scores. `first` scores the first forecasts that it gave in interaction rounds."""
    score, squared_error = (
        records["score"].to_numpy(),
        (records["first"] - records["outcome"]).to_numpy() ** 2,
    )
    training, later = (records["phase"] == phase for phase in PHASES)
    scored = [
        np.where(rows, each, np.nan)
        for rows, each in ((training, score), (later, squared_error), (later, score))
    ]
    who, shown, missed = records[WHO].to_numpy(), records["shown"].to_numpy(), _count_missed(records)
    rows = [
        [*who[at[0]], shown[at].all(), *(_mean(each[at]) for each in scored), missed[at].sum()]
        for _, at in sorted(records.groupby(WHO[:2]).indices.items())
    ]
    return pd.DataFrame(rows, columns=[*WHO, "shown", "training", "first", "final", "missed"])


def closed_rounds(records: pd.DataFrame) -> pd.DataFrame:
    return records[~records["note"].isin([CUT_SHORT, IN_PLAY])]


def missed_answers(records: pd.DataFrame) -> "pd.Series[bool]":
    """Return whether each answer that was due in a closed round is missing."""
    closed = closed_rounds(records)
    return pd.concat([closed["first"], closed.loc[closed["phase"] == "interaction", "final"]]).isna()


def _count_missed(records: pd.DataFrame) -> Ints:
    """Return how many answers each row has missed."""
    rows = missed_answers(records.reset_index(drop=True))
    return np.bincount(rows.index[rows], minlength=len(records))


def _mean(scores: Floats) -> float | None:
    return mean_score(scores[~np.isnan(scores)].tolist())
