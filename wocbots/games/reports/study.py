"""A study's report, as one self-contained page."""

import pandas as pd

from wocbots.games.bots.strategies import GAMMA
from wocbots.games.brier import written_score
from wocbots.games.reports import measures
from wocbots.games.reports.charts import teams_by_treatment
from wocbots.games.reports.conclusion import GAIN_DIGITS, conclusion
from wocbots.games.reports.findings import Findings
from wocbots.games.reports.questions import view_questions
from wocbots.games.reports.team import view_team
from wocbots.reports.page import Table, number, render_page


def game_report(findings: Findings, *, team: str | None = None, gamma: float = GAMMA) -> str:
    """Return the HTML report on anything from one short game to a whole study.

    The page opens on `team`, if one is given, and `gamma` places the paper's bot on that team's chart.
    """
    teams = findings.teams
    if teams.empty or (team is not None and team not in teams.index):
        return render_page("game_empty.html", "Game report", __package__, team=team)
    headlines = {name.capitalize(): f"{count:,}" for name, count in findings.counts.items()}
    scored = findings.compared.dropna(subset="gain").replace({"treatment": findings.names})
    return render_page(
        "game_report.html",
        "Game report",
        __package__,
        findings=findings,
        conclusion=conclusion(findings),
        headlines=headlines | {"Answers missed": f"{findings.share_missed:.0%}"},
        questions=view_questions(findings.questions.replace({"treatment": findings.names})),
        gains=_gains_table(scored),
        gains_chart=teams_by_treatment(scored, "gain", "Gain", zero_line=True) if len(scored) > 1 else None,
        teams=_teams_table(findings),
        team_warnings=[warning for warnings in teams["warnings"] for warning in warnings],
        team=view_team(findings, team or _first_team(findings), gamma),
        opens_on_team=team is not None or len(teams) == 1,
        gamma=gamma,
        measures=measures,
    )


def _first_team(findings: Findings) -> str:
    """Return the team to show by default. Figure 3 is about the VAE bot, so a team that had one comes first."""
    teams = findings.compared if len(findings.compared) else findings.teams
    return str((teams["treatment"] == "vae").idxmax())


def _gains_table(teams: pd.DataFrame) -> Table:
    rows = [
        [str(treatment), str(len(each)), *_scores(each[["first", "final", "gain"]].mean())]
        for treatment, each in teams.groupby("treatment")
    ]
    return Table(("Treatment", "Teams", "First", "Final", "Gain"), rows)


def _teams_table(findings: Findings) -> Table:
    rows = []
    for name, team in findings.teams.iterrows():
        state = findings.names[team["treatment"]] + (", left out" if pd.notna(team["left_out"]) else "")
        rows.append([f"{name} ({state})", str(team["rounds"]), *_scores(team)])
    return Table(("Team", "Rounds", "First", "Final", "Gain"), rows)


def _scores(team: "pd.Series[float]") -> list[str]:
    return [written_score(team["first"]), written_score(team["final"]), number(team["gain"], GAIN_DIGITS)]
