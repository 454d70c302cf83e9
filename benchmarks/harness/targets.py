"""What the benchmark aims for."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from benchmarks.harness.tables import LARGE


@dataclass(frozen=True)
class Target:
    what: str
    measured: float
    at_least: float | None = None
    at_most: float | None = None
    form: str = "+.4f"

    @property
    def met(self) -> bool:
        return self.measured >= self.at_least if self.at_least is not None else self.measured <= self.at_most

    @property
    def cells(self) -> list[str]:
        aim = f"at least {self.at_least:g}" if self.at_least is not None else f"at most {self.at_most:g}"
        return [self.what, aim, f"{self.measured:{self.form}}", "met" if self.met else "**missed**"]


def accuracy_targets(results: pd.DataFrame) -> Iterator[Target]:
    by_split = results.groupby(["model", "table", "seed"]).mean()

    def lead(model: str, rival: str, score: str = "auc") -> pd.Series:
        """For each table, over the splits that both were run on."""
        return (by_split.loc[model, score] - by_split.loc[rival, score]).dropna().groupby("table").mean()

    one, four, away = "default crowd", "four parties", "four parties, one away"
    yield Target("Default crowd, AUC less LightGBM's", lead(one, "LightGBM").mean(), 0)
    yield Target("... on its worst table", lead(one, "LightGBM").min(), -0.01)
    if "EBM" in by_split.index:
        yield Target("Default crowd, AUC less EBM's", lead(one, "EBM").mean(), -0.002)
    yield Target("Four parties, AUC less LightGBM's", lead(four, "LightGBM").mean(), 0)
    yield Target("... on their worst table", lead(four, "LightGBM").min(), -0.015)
    yield Target(
        "Four parties, AUC less the same with no talk", lead(four, "four parties, no talk").mean(), 0.006
    )
    yield Target(
        "One away, AUC less imputed LightGBM's", lead(away, "LightGBM, one party imputed").mean(), 0.02
    )
    yield Target(
        "One away, AUC less the other three's average", lead(away, "average of the other three").mean(), 0
    )
    rivals = {
        one: "LightGBM",
        four: "LightGBM",
        away: "LightGBM, one party imputed",
        "four parties, one with 70% of ids": "LightGBM, with those cells blank",
    }
    for model, rival in rivals.items():
        less = lead(model, rival, "log loss").mean()
        yield Target(f"{model.capitalize()}: log loss less that of {rival}", less, at_most=0)
    for model in rivals:
        errors = by_split.loc[model, "calibration error"].groupby("table").mean().reindex(LARGE)
        yield Target(
            f"{model.capitalize()}: worst calibration error on a large table",
            errors.max(),
            at_most=0.03,
            form=".4f",
        )
