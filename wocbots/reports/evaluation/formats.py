"""How an evaluation's scores are written, for a terminal and a page alike."""

from wocbots.reports.page import MISSING, number
from wocbots.training.estimates import Estimate

_TITLES = {"roc_auc": "ROC AUC", "d2": "D²"}


def title(score: str) -> str:
    """Return a score's name as it is written within a sentence."""
    return _TITLES.get(score, score.replace("_", " "))


def rounded(value: float | None) -> str:
    """Format a figure of any size: a score, a small rate or a large amount."""
    if value and abs(value) < 0.01:
        return f"{value:.2g}"
    return number(value, 0 if value and abs(value) >= 100 else 3)


def counted_text(cases: float) -> str:
    """Format a sum of weights, which is a count if there are none."""
    return f"{cases:,.0f}" if cases >= 100 else f"{cases:.3g}"


def score_cell(found: Estimate | None) -> str:
    return f"{number(found.value, 2)} ({found.low:z,.2f} to {found.high:z,.2f})" if found else MISSING


def explained_text(quantities: str, d2: Estimate, baseline: str) -> str:
    return (
        f"Its {quantities} explain {d2.value:z,.0%} of the deviance (95% interval: {d2.low:z,.0%} to "
        f"{d2.high:z,.0%}). {baseline} gives 0%."
    )
