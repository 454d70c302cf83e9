"""A study's findings as plain values, for `game report --json`. What is unknown is None."""

import math
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import NAType

from wocbots.games.reports.conclusion import conclusion
from wocbots.games.reports.findings import Comparison, Effect, Findings, Fitted, Section


def findings_json(findings: Findings, team: str | None = None) -> object:
    """Return the findings as plain values. With `team`, only that team's scores and forecasts are listed."""
    scores, forecasts = (
        rows if team is None else rows[rows["team"] == team] for rows in (findings.scores, findings.questions)
    )
    summary = {
        "share_missed": findings.share_missed,
        "control": findings.control,
        "warnings": [*findings.warnings, *chain(*findings.teams["warnings"])],
        "conclusion": [" ".join(sentences) for sentences in conclusion(findings)],
        "effects": list(map(_effect, findings.effects)),
        "questions": [_question(rows) for _, rows in forecasts.groupby(["round", "question"])],
        "team_results": findings.teams.drop(columns="warnings").reset_index(),
    }
    comparison = findings.comparison and _comparison(findings.comparison)
    return _plain(findings.counts | summary | {"scores": scores, "comparison": comparison})


def _effect(effect: Effect) -> dict[str, object]:
    pair: dict[str, object] = {"treatment": effect.treatment, "reference": effect.reference}
    if isinstance(effect.test, str):
        return pair | {"obstacle": effect.test}
    return pair | {"obstacle": None} | asdict(effect.test)


def _question(forecasts: pd.DataFrame) -> dict[str, object]:
    return {
        **{name: forecasts[name].iloc[0] for name in ("round", "question", "phase")},
        "outcome": forecasts["outcome"].astype("Int64").max(),
        "teams": forecasts[["team", "treatment", "answers", "first", "final", "bot"]],
    }


def _comparison(comparison: Comparison) -> dict[str, object]:
    tests = [
        {"measure": measure, "treatment": treatment} | asdict(test)
        for (measure, treatment), test in comparison.tests.items()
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
        case NAType():
            return None
    return value
