"""Every figure of a study's report, before it is laid out as a page or as JSON."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import pandas as pd

from wocbots.errors import InputError, did_you_mean
from wocbots.games.analysis import models
from wocbots.games.analysis.comparison import (
    Fit,
    Regression,
    TeamTest,
    UnfittableError,
    compare_teams,
    default_control,
    fit_model,
    require_comparison,
)
from wocbots.games.analysis.measures import round_measures, seat_measures, team_measures
from wocbots.games.analysis.scores import closed_rounds, missed_answers, seat_scores
from wocbots.games.records import CUT_SHORT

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

Fitted = tuple[Regression, Fit | str]  # or why it could not be fitted


@dataclass(frozen=True)
class Section:
    labels: dict[str, str]  # by measure
    means: pd.DataFrame  # by treatment; each team counts once, however many answers it gave
    models: list[Fitted]


@dataclass(frozen=True)
class Comparison:
    obstacle: str | None  # why there are no models or tests
    teams: pd.DataFrame  # each team's means
    sections: dict[str, Section]
    subsets: list[Fitted]
    tests: dict[tuple[str, str], TeamTest | None]  # by measure and treatment


@dataclass(frozen=True)
class Findings:
    records: pd.DataFrame
    control: str | None  # None only if there are no records
    warnings: list[str]
    scores: pd.DataFrame
    comparison: Comparison | None  # None until some player has been through an interaction round

    @property
    def counts(self) -> dict[str, int]:
        return {
            "teams": self.records["team"].nunique(),
            "players": int((self.scores["kind"] != "bot").sum()),
            "rounds": self.records["round"].nunique(),
        }

    @property
    def share_missed(self) -> float:
        missed = missed_answers(self.records[self.records["kind"] != "bot"])
        return float(missed.sum() / max(len(missed), 1))


def study_findings(records: pd.DataFrame, control: str | None = None) -> Findings:
    """Analyse the tidy table of `wocbots.games.records`. `control` is the treatment to compare the others with."""
    if records.empty:
        return Findings(records, None, [], seat_scores(records), None)
    require_known("treatment", control, records)
    control = control or default_control(records["treatment"])
    return Findings(records, control, _warnings(records), seat_scores(records), _compare(records, control))


def require_known(column: str, name: str | None, records: pd.DataFrame) -> None:
    known = records[column].unique().tolist()
    if name is not None and name not in known:
        raise InputError(f'The records have no {column} "{name}". {did_you_mean(name, known)}')


def _warnings(records: pd.DataFrame) -> list[str]:
    kinds = records.drop_duplicates(["team", "seat"]).query("kind != 'bot'")["kind"]
    outcomes = closed_rounds(records).groupby(["team", "round"])["outcome"].first()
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
    unclosed = records.drop(closed_rounds(records).index).drop_duplicates(["team", "round"])
    for team, number, note in unclosed[["team", "round", "note"]].to_numpy():
        state = "was cut short when its game was ended" if note == CUT_SHORT else "is still in play"
        warnings.append(f"Round {number} of {team} {state}, so it has no outcome and is not scored.")
    return warnings


def _compare(records: pd.DataFrame, control: str) -> Comparison | None:
    seats = seat_measures(records)
    if seats.empty:
        return None
    rounds = round_measures(records)
    teams = team_measures(rounds)
    obstacle = _why_no_comparison(teams, control)

    def fitted(pairs: Iterable[tuple[Regression, pd.DataFrame]]) -> list[Fitted]:
        return [] if obstacle else [(model, _fit(model, rows, control)) for model, rows in pairs]

    def section(rows: pd.DataFrame, labels: dict[str, str], to_fit: Iterable[Regression]) -> Section:
        means = rows.groupby(["treatment", "team"])[list(labels)].mean().groupby("treatment").mean()
        return Section(labels, means, fitted((model, rows) for model in to_fit))

    sections = {"polarisation": section(rounds, POLARISATION, models.POLARISATION)}
    if rounds[list(INFLUENCE)].notna().any(axis=None):
        sections["influence"] = section(rounds, INFLUENCE, models.INFLUENCE)
    sections["accuracy"] = section(seats, ACCURACY, models.ACCURACY)
    sections["performance"] = section(rounds, models.TEAM_MEASURES, models.PERFORMANCE)
    tests = {} if obstacle else _team_tests(teams, control)
    return Comparison(obstacle, teams, sections, fitted(models.subset_models(seats)), tests)


def _why_no_comparison(teams: pd.DataFrame, control: str) -> str | None:
    try:
        require_comparison(teams, control)
    except UnfittableError as error:
        return str(error)
    return None


def _fit(model: Regression, rows: pd.DataFrame, control: str) -> Fit | str:
    try:
        return fit_model(model, rows, control)
    except UnfittableError as error:
        return str(error)


def _team_tests(teams: pd.DataFrame, control: str) -> dict[tuple[str, str], TeamTest | None]:
    pairs = product(models.TEAM_MEASURES, sorted(set(teams["treatment"]) - {control}))
    tests: dict[tuple[str, str], TeamTest | None] = dict.fromkeys(pairs)
    for measure, treatment in tests:
        with suppress(UnfittableError):
            tests[measure, treatment] = compare_teams(teams, measure, treatment, control)
    return tests
