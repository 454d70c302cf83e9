"""The tables and charts of the paper's measures, models and tests. game_measures.html calls these functions."""

from collections.abc import Mapping, Sequence

import pandas as pd
from markupsafe import Markup

from wocbots.games.analysis.comparison import Fit, Regression
from wocbots.games.analysis.models import TEAM_MEASURES
from wocbots.games.reports.charts import teams_by_treatment
from wocbots.games.reports.findings import Comparison, Findings, Fitted
from wocbots.reports.page import MISSING, Table, number

SIGNIFICANCE = 0.05


def means_tables(comparison: Comparison, findings: Findings) -> dict[str, Table]:
    """Return the treatments' means, for each section that has any."""
    tables = {}
    for name, section in comparison.sections.items():
        means, labels = section.means.dropna(axis=1, how="all"), _shown(section.labels, findings)
        if rows := [[labels[each], *map(number, means[each])] for each in labels if each in means]:
            tables[name] = Table(["Measure", *means.index.map(findings.names)], rows)
    return tables


def effects_tables(fits: Sequence[Fitted]) -> dict[str, Table]:
    """Return, by treatment, what each model says of it."""
    treatments = sorted({name for _, fit in fits if isinstance(fit, Fit) for name in fit.effects.index})
    header = "Measure", "Finding", "Effect", "Robust p"
    return {name: Table(header, [_effect(*fitted, name) for fitted in fits], labels=2) for name in treatments}


def terms_table(fit: Fit) -> Table:
    rows = [
        [name, number(estimate, 2), number(error, 2), _p_value(p), _p_value(robust_p)]
        for name, estimate, error, p, robust_p in fit.terms.itertuples()
    ]
    return Table(("Term", "Effect", "SE", "p", "Robust p"), rows)


def tests_tables(comparison: Comparison) -> dict[str, Table]:
    """Return, by treatment, the tests on the teams' means."""
    rows: dict[str, list[list[str]]] = {}
    for (measure, treatment), test in comparison.tests.items():
        figures = number(test.difference), _p_value(test.t_test_p), _p_value(test.wilcoxon_p)
        rows.setdefault(treatment, []).append([TEAM_MEASURES[measure], *figures])
    header = "Measure", "Difference", "t-test p", "Wilcoxon p"
    return {treatment: Table(header, each) for treatment, each in rows.items()}


def team_charts(comparison: Comparison, findings: Findings) -> dict[str, Markup]:
    teams = comparison.teams.replace({"treatment": findings.names})
    return {
        label: teams_by_treatment(teams, measure, label)
        for measure, label in _shown(TEAM_MEASURES, findings).items()
        if teams[measure].count() > 1
    }


def model_notes(model: Regression, fit: Fit) -> str:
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


def _shown(labels: Mapping[str, str], findings: Findings) -> dict[str, str]:
    return {
        name: text for name, text in labels.items() if findings.has_bots or not name.endswith("_with_bot")
    }


def _effect(model: Regression, fit: Fit | str, treatment: str) -> list[str]:
    if isinstance(fit, str) or treatment not in fit.effects.index:
        return [model.title, "not fitted", MISSING, MISSING]
    estimate, p = fit.effects[["estimate", "robust_p"]].loc[[treatment]].to_numpy()[0]
    title = f"{model.title} (for {fit.baseline})" if fit.baseline else model.title
    finding = _finding(estimate, p) if fit.converged else "did not converge"
    return [title, finding, number(estimate, 2), _p_value(p)]


def _finding(estimate: float, p: float) -> str:
    if pd.isna(p):
        return "too few teams"
    if p >= SIGNIFICANCE:
        return "unclear"
    return "higher" if estimate > 0 else "lower"


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)
