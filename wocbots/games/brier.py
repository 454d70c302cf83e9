"""The one scoring rule, for the players' pages, the payments, the export and the report. Lower is better."""

import math
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from statistics import fmean

WORST = 1.0
TIE_DECIMALS = 9  # unrounded, the scores of 0.3 against no and 0.7 against yes differ in their last bit


def brier_score(first: float | None, final: float | None, outcome: float, missed: float) -> float:
    """Return (forecast - outcome)^2 for the final forecast or, where there is none, the first."""
    forecast = first if final is None else final
    return missed if forecast is None else round((forecast - outcome) ** 2, TIE_DECIMALS)


def mean_score(scores: Sequence[float]) -> float | None:
    return round(fmean(scores), TIE_DECIMALS) if scores else None


def written_score(score: float | None) -> str:
    """Format a score to three places, rounding a half up, as one does by hand and as the players' page does."""
    if score is None or math.isnan(score):
        return "\N{EN DASH}"
    return str(Decimal(str(score)).quantize(Decimal("0.001"), ROUND_HALF_UP))
