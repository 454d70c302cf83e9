"""How verdicts are explained: the one line along which their shares add up, and how figures on it are written."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wocbots.data.arrays import Floats, Ints, sigmoid


@dataclass(frozen=True)
class Line:
    """Turns scores into one figure for each row. It is linear, so shares still add up."""

    step: float = 1.0  # the figure that a score of 1 adds
    origin: Floats | float = 0.0  # the figure of a score of 0
    compared: Ints | None = None  # (2, rows): among several classes, the likeliest and the runner-up

    def along(self, scores: Floats) -> Floats:
        """Return scores (..., outputs, rows) as one score for each row (..., rows)."""
        if self.compared is None:
            return scores
        (first, second), rows = self.compared, np.arange(self.compared.shape[1])
        scores = np.broadcast_to(scores, (*scores.shape[:-1], len(rows)))
        return scores[..., first, rows] - scores[..., second, rows]

    def share(self, scores: Floats) -> Floats:
        return self.along(scores) if self.step == 1 else self.step * self.along(scores).astype(np.float64)

    def total(self, scores: Floats) -> Floats:
        return self.origin + self.share(scores)


@dataclass(frozen=True)
class Scale:
    """Shares are log-odds, and an opinion is a probability."""

    decimals: int = 0  # of a number, where its unit decides them
    name: ClassVar[str] = "log-odds"
    heading: ClassVar[str] = name  # of a column of shares
    legend: ClassVar[str] = "are log-odds, and add up to the verdict"

    def opinion(self, total: float) -> float:
        """Return the opinion at this point of the line."""
        return float(sigmoid(total))

    def opinion_text(self, opinion: float) -> str:
        return f"{opinion:.1%}"

    def share_text(self, share: float) -> str:
        return f"{share:+z.2f} in log-odds"


class AddedAmounts(Scale):
    """Shares and opinions are in the labels' own unit."""

    name = "amounts"
    heading = "adds"
    legend = "are amounts, which are added to the average to make the prediction"

    def opinion(self, total: float) -> float:
        return float(total)

    def opinion_text(self, opinion: float) -> str:
        return number_text(opinion, self.decimals)

    def share_text(self, share: float) -> str:
        return number_text(share, self.decimals, sign="+")


class Factors(Scale):
    """Shares are the natural logs of factors, and are written as those factors."""

    name = "log-factors"
    heading = "factor"
    legend = "are factors, by which the average is multiplied to make the prediction"

    def opinion(self, total: float) -> float:
        return float(np.exp(np.float64(min(total, 700))))

    def opinion_text(self, opinion: float) -> str:
        return number_text(opinion, decimals_for(opinion))

    def share_text(self, share: float) -> str:
        return f"\N{MULTIPLICATION SIGN}{number_text(self.opinion(share), 3)}"


def decimals_for(size: float) -> int:
    """Return the decimal places that show three digits of a number of this size."""
    return max(0, 2 - math.floor(math.log10(size))) if size > 0 else 0


def number_text(value: float, decimals: int, sign: str = "") -> str:
    is_long = abs(value) >= 1e15 or decimals > 9
    return f"{value:{sign}z.4g}" if is_long else f"{value:{sign}z,.{decimals}f}"
