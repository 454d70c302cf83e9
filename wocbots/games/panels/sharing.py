"""Who shares information: people whose forecasts move together for a reason other than being right."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage

from wocbots.data.arrays import Floats, Ints

FEWEST_IN_COMMON = 12
WEAKEST_LINK = 0.2
FALSE_ALARM = 0.05


def find_sharing(forecasts: pd.DataFrame, outcomes: "pd.Series[float]") -> pd.DataFrame:
    """Return each forecaster's `group` (from 1, the largest first), `closest` colleague and their `correlation`.

    `forecasts` has a row for each question and a column for each forecaster; `outcomes` is NaN while open.
    Each of the three results is missing where there is none.
    """
    # Two good forecasters with separate sources still correlate, through the truth, until it is taken out.
    ranks = forecasts.groupby(outcomes, dropna=False).rank(pct=True)
    residuals = (ranks - ranks.groupby(outcomes, dropna=False).transform("mean")).round(9)
    correlations = residuals.corr(min_periods=FEWEST_IN_COMMON).where(~np.eye(forecasts.shape[1], dtype=bool))
    answered = forecasts.notna().to_numpy(float)
    clusters = _clusters(correlations.to_numpy(), in_common=answered.T @ answered)
    sharing = {
        "group": _numbered_by_size(pd.Series(clusters, forecasts.columns)),
        "closest": correlations.dropna(how="all").idxmax(axis=1),
        "correlation": correlations.max(axis=1),
    }
    return pd.DataFrame(sharing, index=forecasts.columns)


def _clusters(correlations: Floats, in_common: Floats) -> Ints:
    """Cluster by average linkage: two clusters join while their pairs, on average, correlate above the bar."""
    pairs = np.triu_indices(len(correlations), 1)
    if not len(pairs[0]):
        return np.ones(1, int)
    # Fisher's z of two unrelated people has variance 1 / (n - 3), and the outcome takes one more degree.
    chance = stats.norm.isf(FALSE_ALARM / len(pairs[0])) / np.sqrt(np.maximum(in_common[pairs] - 4, 1))
    above_bar = np.nan_to_num(correlations[pairs]) - np.maximum(np.tanh(chance), WEAKEST_LINK)
    return fcluster(linkage(1 - above_bar, "average"), 1, "distance")


def _numbered_by_size(clusters: "pd.Series[int]") -> "pd.Series[int]":
    sizes = clusters.value_counts()
    numbers = {cluster: number for number, cluster in enumerate(sizes.index[sizes > 1], start=1)}
    return clusters.map(numbers).astype("Int64")
