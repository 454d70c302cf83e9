"""A study's report, as one self-contained page."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from wocbots.games.analysis.comparison import Fit, Regression, TeamTest
from wocbots.games.analysis.models import TEAM_MEASURES
from wocbots.games.bots.strategies import GAMMA
from wocbots.games.reports.charts import teams_by_treatment
from wocbots.games.reports.findings import Comparison, Findings, Section, require_known
from wocbots.games.reports.team import view_team
from wocbots.reports.page import MISSING, Table, number, render_page


@dataclass(frozen=True)
class ModelView:
    title: str
    summary: str
    notes: str
    terms: Table | None


def game_report(findings: Findings, *, team: str | None = None, gamma: float = GAMMA) -> str:
    """Return the HTML report on anything from one short game to a whole study.

    `team` is the one to look at closely, and `gamma` places the paper's bot on its chart.
    """
    records = findings.records
    if records.empty:
        return render_page("game_empty.html", "Game report", __package__)
    require_known("team", team, records)
    team = team or _first_team(records)
    headlines = {name.capitalize(): f"{count:,}" for name, count in findings.counts.items()}
    return render_page(
        "game_report.html",
        "Game report",
        __package__,
        headlines=headlines | {"Answers missed": f"{findings.share_missed:.0%}"},
        warnings=findings.warnings,
        team=view_team(records[records["team"] == team], gamma),
        several_teams=records["team"].nunique() > 1,
        gamma=gamma,
        control=findings.control,
        study=findings.comparison and _view_comparison(findings.comparison),
    )


def _first_team(records: pd.DataFrame) -> str:
    """Return the team to show by default. Figure 3 is about the VAE bot, so a team that had one comes first."""
    with_vae = records[records["treatment"] == "vae"]
    return str((with_vae if len(with_vae) else records)["team"].iloc[0])


def _view_comparison(comparison: Comparison) -> dict[str, object]:
    teams = comparison.teams
    return {
        "obstacle": comparison.obstacle,
        "teams": teams["treatment"].value_counts().sort_index().to_dict(),
        "sections": {name: _view_section(section) for name, section in comparison.sections.items()},
        "subsets": [_view_model(*fitted) for fitted in comparison.subsets],
        "tests": _team_tests(comparison.tests) if comparison.tests else None,
        "charts": {
            label: teams_by_treatment(teams, measure, label)
            for measure, label in TEAM_MEASURES.items()
            if teams[measure].count() > 1
        },
    }


def _view_section(section: Section) -> dict[str, object]:
    models = [_view_model(*fitted) for fitted in section.models]
    return {"means": _treatment_means(section.means, section.labels), "models": models}


def _treatment_means(means: pd.DataFrame, labels: Mapping[str, str]) -> Table:
    rows = [[label, *map(number, means[name])] for name, label in labels.items()]
    return Table(["Measure", *means.index], rows)


def _view_model(model: Regression, fit: Fit | str) -> ModelView:
    if isinstance(fit, str):
        return ModelView(model.title, "not fitted", fit, terms=None)
    rows = [
        [name, number(estimate, 2), number(error, 2), _p_value(p), _p_value(robust_p)]
        for name, estimate, error, p, robust_p in fit.terms.itertuples()
    ]
    terms = Table(("Term", "Estimate", "SE", "p", "Robust p"), rows)
    return ModelView(model.title, _summary(fit), _notes(model, fit), terms)


def _team_tests(tests: Mapping[tuple[str, str], TeamTest | None]) -> Table:
    rows = [
        [f"{TEAM_MEASURES[measure]} ({treatment})", *_team_test(test)]
        for (measure, treatment), test in tests.items()
    ]
    return Table(("Measure", "Difference", "t-test p", "Wilcoxon p"), rows)


def _team_test(test: TeamTest | None) -> list[str]:
    return (
        [number(test.difference), _p_value(test.t_test_p), _p_value(test.wilcoxon_p)]
        if test
        else [MISSING] * 3
    )


def _summary(fit: Fit) -> str:
    effects = "; ".join(
        f"{name} {number(term['estimate'], 2)}, robust p {_p_value(term['robust_p'])}"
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


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value)
