"""A study's findings as plain values, for `game report --json`. What is unknown is None."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from wocbots.games.reports.findings import Comparison, Findings, Fitted, Section


def findings_json(findings: Findings, team: str | None = None) -> object:
    """Return the findings as plain values. With `team`, only that team's seats' scores are listed."""
    scores = findings.scores if team is None else findings.scores[findings.scores["team"] == team]
    summary = {
        "share_missed": findings.share_missed,
        "control": findings.control,
        "warnings": findings.warnings,
    }
    comparison = findings.comparison and _comparison(findings.comparison)
    return _plain(findings.counts | summary | {"scores": scores, "comparison": comparison})


def _comparison(comparison: Comparison) -> dict[str, object]:
    tests = [
        {"measure": measure, "treatment": treatment} | asdict(test)
        for (measure, treatment), test in comparison.tests.items()
        if test
    ]
    return {
        "obstacle": comparison.obstacle,
        "teams": comparison.teams,
        **{name: _section(section) for name, section in comparison.sections.items()},
        "subsets": list(map(_model, comparison.subsets)),
        "tests": tests,
    }


def _section(section: Section) -> dict[str, object]:
    return {"means": section.means.to_dict("index"), "models": list(map(_model, section.models))}


def _model(fitted: Fitted) -> dict[str, object]:
    model, fit = fitted
    known: dict[str, object] = {"title": model.title, "measure": model.outcome, "logistic": model.logistic}
    if isinstance(fit, str):
        return known | {"obstacle": fit}
    return known | {"obstacle": None} | asdict(fit) | {"terms": fit.terms.reset_index(names="term")}


def _plain(value: Any) -> object:
    match value:
        case pd.DataFrame():
            return _plain(value.to_dict("records"))
        case dict():
            return {key: _plain(each) for key, each in value.items()}
        case list():
            return list(map(_plain, value))
        case np.generic():
            return _plain(value.item())
        case float() if not math.isfinite(value):
            return None
    return value
