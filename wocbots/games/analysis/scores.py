"""Each seat's scores, from the tidy table. Players were shown these scores, and ranked and paid by them."""

import pandas as pd

from wocbots.games.brier import mean_score
from wocbots.games.records import CUT_SHORT, IN_PLAY, PHASES

WHO = ["team", "seat", "player", "kind", "indicator"]


def seat_scores(records: pd.DataFrame) -> pd.DataFrame:
    """Return each seat's scores. `first` scores the first forecasts that it gave in interaction rounds."""
    rows = [[*seat[WHO].iloc[0], seat["shown"].all(), *_scores(seat)] for _, seat in records.groupby(WHO[:2])]
    return pd.DataFrame(rows, columns=[*WHO, "shown", "training", "first", "final", "missed"])


def closed_rounds(records: pd.DataFrame) -> pd.DataFrame:
    return records[~records["note"].isin([CUT_SHORT, IN_PLAY])]


def missed_answers(records: pd.DataFrame) -> "pd.Series[bool]":
    """Return whether each answer that was due in a closed round is missing."""
    closed = closed_rounds(records)
    return pd.concat([closed["first"], closed.loc[closed["phase"] == "interaction", "final"]]).isna()


def _scores(seat: pd.DataFrame) -> list[float | None]:
    training, later = (seat[seat["phase"] == phase] for phase in PHASES)
    scored = training["score"], (later["first"] - later["outcome"]) ** 2, later["score"]
    return [*(mean_score(each.dropna().tolist()) for each in scored), missed_answers(seat).sum()]
