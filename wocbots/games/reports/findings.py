"""Every figure of a study's report, before it is laid out as a page or as JSON."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TypeVar, TypeVarTuple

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
from wocbots.games.analysis.measures import NEED_INDICATORS, round_measures, seat_measures, team_measures
from wocbots.games.analysis.scores import missed_answers, seat_scores
from wocbots.games.analysis.teams import as_assigned, team_forecasts, team_results
from wocbots.games.records import NO_BOT
from wocbots.games.reports.warnings import study_warnings, team_warnings
from wocbots.reports.short_names import short_names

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
Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Section:
    labels: dict[str, str]  # by measure
    means: pd.DataFrame  # by treatment; each team counts once, however many answers it gave
    models: list[Fitted]


@dataclass(frozen=True)
class Comparison:
    obstacle: str | None  # why there are no models or tests
    teams: pd.DataFrame  # the means of each team that is compared
    sections: dict[str, Section]
    subsets: list[Fitted]
    tests: dict[tuple[str, str], TeamTest]  # by measure and treatment


@dataclass(frozen=True)
class Effect:
    """How much more a treatment's teams gained than those of another treatment, the reference."""

    treatment: str
    reference: str
    test: TeamTest | str  # or why there is none


@dataclass(frozen=True)
class Findings:
    records: pd.DataFrame
    control: str | None  # None only if there are no records
    warnings: list[str]  # on the study as a whole
    scores: pd.DataFrame
    teams: pd.DataFrame  # the `team_results`, by team, with a list of each team's own `warnings`
    effects: list[Effect]
    comparison: Comparison | None  # None until some team has played enough of the interaction phase

    @property
    def counts(self) -> dict[str, int]:
        return {
            "teams": len(self.teams),
            "players": int((self.scores["kind"] != "bot").sum()),
            "rounds": self.records["round"].nunique(),
        }

    @property
    def share_missed(self) -> float:
        missed = missed_answers(self.records[self.records["kind"] != "bot"])
        return float(missed.sum() / max(len(missed), 1))

    @property
    def compared(self) -> pd.DataFrame:
        return self.teams[self.teams["left_out"].isna()]

    @cached_property
    def names(self) -> dict[str, str]:
        """Return each treatment's name, short enough for a heading or an axis."""
        return short_names(self.teams["treatment"], 24)

    @property
    def has_bots(self) -> bool:
        return set(self.names) != {NO_BOT}

    @property
    def has_indicators(self) -> bool:
        return bool(self.records["indicator"].notna().any())

    @cached_property
    def questions(self) -> pd.DataFrame:
        """Return the `team_forecasts` of a study's own questions. The weather game has none."""
        return team_forecasts(self.records).dropna(subset="question")


def study_findings(records: pd.DataFrame, control: str | None = None, planned_rounds: int = 0) -> Findings:
    """Analyse the tidy table of `wocbots.games.records`.

    `control` is the treatment to compare the others with. `planned_rounds` is the length of a whole game,
    which is otherwise taken to be that of the longest.
    """
    records = as_assigned(records)
    teams = team_results(records)
    teams["warnings"] = team_warnings(records, teams, planned_rounds)
    if records.empty:
        return Findings(records, None, [], seat_scores(records), teams, [], None)
    require_known("treatment", control, teams["treatment"].unique().tolist())
    compared = teams[teams["left_out"].isna()]
    control = control or default_control((compared if len(compared) else teams)["treatment"])
    return Findings(
        records,
        control,
        study_warnings(records, teams),
        seat_scores(records),
        teams,
        _effects(compared.reset_index(), set(teams["treatment"]), control),
        _compare(records[records["team"].isin(compared.index)], control),
    )


def require_known(kind: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        raise InputError(f'The records have no {kind} "{name}". {did_you_mean(name, known)}')


def _effects(teams: pd.DataFrame, treatments: set[str], control: str) -> list[Effect]:
    """Compare each bot with no bot, and with the control."""
    references = [name for name in dict.fromkeys((NO_BOT, control)) if name in treatments]
    return [
        Effect(treatment, reference, _or_why_not(compare_teams, teams, "gain", treatment, reference))
        for reference in references
        for treatment in sorted(treatments - {NO_BOT, reference}, key=lambda name: (name == control, name))
    ]


def _compare(records: pd.DataFrame, control: str) -> Comparison | None:
    if records.empty:
        return None
    seats, rounds = seat_measures(records), round_measures(records)
    has_indicators = seats["indicator"].notna().any()
    lacking = () if has_indicators else NEED_INDICATORS
    teams = team_measures(rounds).drop(columns=list(lacking))
    obstacle = _or_why_not(require_comparison, teams, control)

    def fitted(pairs: Iterable[tuple[Regression, pd.DataFrame]]) -> list[Fitted]:
        return [
            (model, _or_why_not(fit_model, model, rows, control)) for model, rows in pairs if not obstacle
        ]

    def section(rows: pd.DataFrame, labels: dict[str, str], to_fit: Iterable[Regression]) -> Section:
        labels = {name: label for name, label in labels.items() if name not in lacking}
        means = rows.groupby(["treatment", "team"])[list(labels)].mean().groupby("treatment").mean()
        return Section(labels, means, fitted((model, rows) for model in to_fit))

    sections = {"polarisation": section(rounds, POLARISATION, models.POLARISATION)}
    if rounds[list(INFLUENCE)].notna().any(axis=None):
        sections["influence"] = section(rounds, INFLUENCE, models.INFLUENCE)
    accuracy = models.ACCURACY if has_indicators else models.ACCURACY_WITHOUT_INDICATORS
    sections["accuracy"] = section(seats, ACCURACY, accuracy)
    sections["performance"] = section(rounds, models.TEAM_MEASURES, models.PERFORMANCE)
    tests = {} if obstacle else _team_tests(teams, control)
    return Comparison(obstacle, teams, sections, fitted(models.subset_models(seats)), tests)


def _team_tests(teams: pd.DataFrame, control: str) -> dict[tuple[str, str], TeamTest]:
    pairs = product(models.TEAM_MEASURES, sorted(set(teams["treatment"]) - {control}))
    tests = {
        (measure, treatment): _or_why_not(compare_teams, teams, measure, treatment, control)
        for measure, treatment in pairs
    }
    return {pair: test for pair, test in tests.items() if isinstance(test, TeamTest)}


def _or_why_not(analyse: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result | str:
    try:
        return analyse(*arguments)
    except UnfittableError as error:
        return str(error)
