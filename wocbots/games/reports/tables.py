"""A study's measures, models and tests, laid out as tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import pandas as pd

from wocbots.games.analysis.comparison import Fit, Regression, UnfittableError, compare_teams, fit_model
from wocbots.games.analysis.models import TEAM_MEASURES
from wocbots.reports.page import MISSING, Table, number


@dataclass(frozen=True)
class ModelView:
    title: str
    summary: str
    notes: str
    terms: Table | None


def treatment_means(measures: pd.DataFrame, labels: Mapping[str, str]) -> Table:
    """Each team counts once, however many answers it gave."""
    teams = measures.groupby(["treatment", "team"])[list(labels)].mean()
    means = teams.groupby("treatment").mean()
    rows = [[label, *map(number, means[name])] for name, label in labels.items()]
    return Table(["Measure", *means.index], rows)


def view_model(model: Regression, measures: pd.DataFrame, control: str) -> ModelView:
    try:
        fit = fit_model(model, measures, control)
    except UnfittableError as error:
        return ModelView(model.title, "not fitted", str(error), terms=None)
    rows = [
        [name, number(estimate, 2), number(error, 2), _p(p), _p(robust_p)]
        for name, estimate, error, p, robust_p in fit.terms.itertuples()
    ]
    terms = Table(("Term", "Estimate", "SE", "p", "Robust p"), rows)
    return ModelView(model.title, _summary(fit), _notes(model, fit), terms)


def team_tests(teams: pd.DataFrame, control: str) -> Table:
    treatments = sorted(set(teams["treatment"]) - {control})
    rows = [
        [f"{label} ({treatment})", *_team_test(teams, measure, treatment, control)]
        for (measure, label), treatment in product(TEAM_MEASURES.items(), treatments)
    ]
    return Table(("Measure", "Difference", "t-test p", "Wilcoxon p"), rows)


def _team_test(teams: pd.DataFrame, measure: str, treatment: str, control: str) -> list[str]:
    try:
        test = compare_teams(teams, measure, treatment, control)
    except UnfittableError:
        return [MISSING] * 3
    return [number(test.difference), _p(test.t_test_p), _p(test.wilcoxon_p)]


def _summary(fit: Fit) -> str:
    effects = "; ".join(
        f"{name} {number(term['estimate'], 2)}, robust p {_p(term['robust_p'])}"
        for name, term in fit.effects.iterrows()
    )
    summary = f"{effects} (for {fit.baseline})" if fit.baseline else effects
    return summary if fit.converged else f"{summary}; did not converge"


def _notes(model: Regression, fit: Fit) -> str:
    unit = "log-odds" if model.logistic else "standard deviations of the measure"
    effect = "teams, nested in dates" if fit.nested else "teams; the dates add nothing to them"
    sample = f"{fit.rows:,} rows from {fit.teams} teams"
    notes = [f"{sample}. Estimates are in {unit}. Random intercepts: {effect}."]
    if fit.baseline:
        notes.append(
            f"A treatment's own row is its effect for {fit.baseline}; add an interaction for the others."
        )
    if fit.left_out:
        notes.append(f"Left out, as these data cannot estimate them: {'; '.join(fit.left_out)}.")
    if not fit.converged:
        notes.append("The fit did not converge, so do not rely on it.")
    return " ".join(notes)


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)
