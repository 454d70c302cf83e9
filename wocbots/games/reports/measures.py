"""The part of a game report that gives the paper's measures, models and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from wocbots.games.analysis.comparison import Fit, Regression, TeamTest
from wocbots.games.analysis.models import TEAM_MEASURES
from wocbots.games.reports.charts import teams_by_treatment
from wocbots.games.reports.findings import Comparison, Fitted
from wocbots.reports.page import MISSING, Table, number

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class ModelView:
    title: str
    notes: str
    terms: Table | None


@dataclass(frozen=True)
class SectionView:
    means: Table | None
    effects: dict[str, Table]  # by treatment: what each model says of it
    models: list[ModelView]


def view_measures(comparison: Comparison, names: Mapping[str, str], has_bots: bool) -> dict[str, object]:
    """Lay out a comparison. `names` holds the treatments' short names."""
    teams = comparison.teams.assign(treatment=comparison.teams["treatment"].map(names))

    def shown(labels: Mapping[str, str]) -> dict[str, str]:
        return {name: label for name, label in labels.items() if has_bots or not name.endswith("_with_bot")}

    sections = {
        name: _view_section(_means(section.means, shown(section.labels), names), section.models, names)
        for name, section in comparison.sections.items()
    }
    return {
        "obstacle": comparison.obstacle,
        "sections": {name: view for name, view in sections.items() if view.means},
        "subsets": _view_section(None, comparison.subsets, names),
        "tests": _team_tests(comparison.tests, names),
        "charts": {
            label: teams_by_treatment(teams, measure, label)
            for measure, label in shown(TEAM_MEASURES).items()
            if teams[measure].count() > 1
        },
    }


def _means(means: pd.DataFrame, labels: Mapping[str, str], names: Mapping[str, str]) -> Table | None:
    rows = [[label, *map(number, means[name])] for name, label in labels.items() if means[name].notna().any()]
    return Table(["Measure", *means.index.map(names.get)], rows) if rows else None


def _view_section(means: Table | None, fits: Sequence[Fitted], names: Mapping[str, str]) -> SectionView:
    treatments = sorted({name for _, fit in fits if isinstance(fit, Fit) for name in fit.effects.index})
    header = "Measure", "Finding", "Effect", "Robust p"
    effects = {
        names[treatment]: Table(header, [_effect(*fitted, treatment) for fitted in fits], labels=2)
        for treatment in treatments
    }
    return SectionView(means, effects, [_view_model(*fitted) for fitted in fits])


def _effect(model: Regression, fit: Fit | str, treatment: str) -> list[str]:
    if isinstance(fit, str) or treatment not in fit.effects.index:
        return [model.title, "not fitted", MISSING, MISSING]
    estimate, p = fit.effects[["estimate", "robust_p"]].loc[[treatment]].to_numpy()[0]
    title = f"{model.title} (for {fit.baseline})" if fit.baseline else model.title
    return [
        title,
        _finding(estimate, p) if fit.converged else "did not converge",
        number(estimate, 2),
        _p_value(p),
    ]


def _finding(estimate: float, p: float) -> str:
    if pd.isna(p):
        return "too few teams"
    if p >= SIGNIFICANCE:
        return "unclear"
    return "higher" if estimate > 0 else "lower"


def _view_model(model: Regression, fit: Fit | str) -> ModelView:
    if isinstance(fit, str):
        return ModelView(model.title, f"Not fitted. {fit}", terms=None)
    rows = [
        [name, number(estimate, 2), number(error, 2), _p_value(p), _p_value(robust_p)]
        for name, estimate, error, p, robust_p in fit.terms.itertuples()
    ]
    return ModelView(model.title, _notes(model, fit), Table(("Term", "Effect", "SE", "p", "Robust p"), rows))


def _team_tests(tests: Mapping[tuple[str, str], TeamTest], names: Mapping[str, str]) -> dict[str, Table]:
    rows: dict[str, list[list[str]]] = {}
    for (measure, treatment), test in tests.items():
        figures = number(test.difference), _p_value(test.t_test_p), _p_value(test.wilcoxon_p)
        rows.setdefault(names[treatment], []).append([TEAM_MEASURES[measure], *figures])
    header = "Measure", "Difference", "t-test p", "Wilcoxon p"
    return {treatment: Table(header, each) for treatment, each in rows.items()}


def _notes(model: Regression, fit: Fit) -> str:
    unit = "log-odds" if model.logistic else "standard deviations of the measure"
    effect = "teams, nested in dates" if fit.nested else "teams; the dates add nothing to them"
    sample = f"{fit.rows:,} rows from {fit.teams} teams"
    notes = [f"{sample}. Effects are in {unit}. Random intercepts: {effect}."]
    if fit.baseline:
        notes.append(
            f"A treatment's own row is its effect for {fit.baseline}; add an interaction for the others."
        )
    if fit.terms["p"].isna().any():
        notes.append("A term that rests on one team has no p value.")
    if fit.left_out:
        notes.append(f"Left out, as these data cannot estimate them: {'; '.join(fit.left_out)}.")
    if not fit.converged:
        notes.append("The fit did not converge, so do not rely on it.")
    return " ".join(notes)


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)
