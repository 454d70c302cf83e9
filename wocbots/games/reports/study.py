"""A study's report, as one self-contained page."""

from collections.abc import Iterable

import pandas as pd

from wocbots.errors import InputError, did_you_mean
from wocbots.games.analysis import models
from wocbots.games.analysis.comparison import Regression, UnfittableError, default_control, require_comparison
from wocbots.games.analysis.measures import round_measures, seat_measures, team_measures
from wocbots.games.bots.strategies import GAMMA
from wocbots.games.reports.charts import teams_by_treatment
from wocbots.games.reports.tables import ModelView, team_tests, treatment_means, view_model
from wocbots.games.reports.team import view_team
from wocbots.reports.page import render_page

POLARISATION = {
    "first_sd": "First spread",
    "final_sd": "Final spread",
    "sd_change": "Change in spread",
    "z_range": "Range of the z-scores",
}
INFLUENCE = {model.outcome: model.title for model in models.INFLUENCE}
ACCURACY = {
    "first_error": "First error",
    "final_error": "Final error",
    "improvement": "Improvement",
    "improved": "Share improved",
    "difficulty": "Round difficulty",
    "collective_error": "Collective error",
    "training_error": "Training error",
}


def game_report(
    records: pd.DataFrame, *, team: str | None = None, control: str | None = None, gamma: float = GAMMA
) -> str:
    """HTML for the tidy table of `wocbots.games.records`, from one short game to a whole study.

    `team` is the one to look at closely, and `gamma` places the paper's bot on its chart. `control` is the
    treatment that the others are compared with.
    """
    if records.empty:
        return render_page("game_empty.html", "Game report", __package__)
    control = _chosen("treatment", control, records) or default_control(records["treatment"])
    team = _chosen("team", team, records) or _first_team(records)
    return render_page(
        "game_report.html",
        "Game report",
        __package__,
        headlines=_headlines(records),
        warnings=_warnings(records),
        team=view_team(records[records["team"] == team], gamma),
        several_teams=records["team"].nunique() > 1,
        gamma=gamma,
        control=control,
        study=_study(records, control),
    )


def _chosen(column: str, name: str | None, records: pd.DataFrame) -> str | None:
    known = records[column].unique().tolist()
    if name is not None and name not in known:
        raise InputError(f'The records have no {column} "{name}". {did_you_mean(name, known)}')
    return name


def _first_team(records: pd.DataFrame) -> str:
    """Figure 3 is about the VAE bot, so a team that had one comes first."""
    with_vae = records[records["treatment"] == "vae"]
    return str((with_vae if len(with_vae) else records)["team"].iloc[0])


def _headlines(records: pd.DataFrame) -> dict[str, str]:
    players = records[records["kind"] != "bot"]
    answers = pd.concat([players["first"], players.loc[players["phase"] == "interaction", "final"]])
    return {
        "Teams": f"{records['team'].nunique():,}",
        "Players": f"{players.groupby(['team', 'seat']).ngroups:,}",
        "Rounds": f"{records['round'].nunique():,}",
        "Answers missed": f"{answers.isna().sum() / max(len(answers), 1):.0%}",
    }


def _warnings(records: pd.DataFrame) -> list[str]:
    kinds = records.drop_duplicates(["team", "seat"]).query("kind != 'bot'")["kind"]
    outcomes = records.groupby(["team", "round"])["outcome"].first()
    warnings = []
    if programs := (kinds != "person").sum():
        share = "All the" if programs == len(kinds) else f"{programs} of the {len(kinds)}"
        warnings.append(
            f"{share} players were programs. These figures describe their rules, and neither confirm nor "
            "refute any finding about people."
        )
    if unknown := outcomes.isna().sum():
        share = f"{unknown} of {len(outcomes)}"
        warnings.append(f"The outcome is not yet known for {share} rounds. Errors omit those.")
    return warnings


def _study(records: pd.DataFrame, control: str) -> dict[str, object] | None:
    """None until some player has been through an interaction round."""
    seats = seat_measures(records)
    if seats.empty:
        return None
    rounds = round_measures(records)
    teams = team_measures(rounds)
    obstacle = _why_no_comparison(teams, control)

    def fitted(pairs: Iterable[tuple[Regression, pd.DataFrame]]) -> list[ModelView]:
        return [] if obstacle else [view_model(model, rows, control) for model, rows in pairs]

    def section(rows: pd.DataFrame, labels: dict[str, str], to_fit: Iterable[Regression]) -> object:
        return {"means": treatment_means(rows, labels), "models": fitted((model, rows) for model in to_fit)}

    has_groups = rounds[list(INFLUENCE)].notna().any(axis=None)
    return {
        "obstacle": obstacle,
        "teams": teams["treatment"].value_counts().sort_index().to_dict(),
        "polarisation": section(rounds, POLARISATION, models.POLARISATION),
        "influence": section(rounds, INFLUENCE, models.INFLUENCE) if has_groups else None,
        "accuracy": section(seats, ACCURACY, models.ACCURACY),
        "subsets": fitted(models.subset_models(seats)),
        "performance": section(rounds, models.TEAM_MEASURES, models.PERFORMANCE),
        "tests": None if obstacle else team_tests(teams, control),
        "charts": {
            label: teams_by_treatment(teams, measure, label)
            for measure, label in models.TEAM_MEASURES.items()
            if teams[measure].count() > 1
        },
    }


def _why_no_comparison(teams: pd.DataFrame, control: str) -> str | None:
    try:
        require_comparison(teams, control)
    except UnfittableError as error:
        return str(error)
    return None
