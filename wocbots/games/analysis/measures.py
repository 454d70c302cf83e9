"""The measures of section 3 of Pescetelli, Reichert and Rutherford (2022), from the tidy table.

A player is any seat but a bot's. A measure is NaN where an answer, indicator or outcome it needs is missing.
"""

from typing import Any

import numpy as np
import pandas as pd

from wocbots.data.arrays import sigmoid

ROUND = ["team", "round"]
SEAT = ["team", "seat"]
LATE_TRAINING_ROUNDS = 55
ROLES = ("majority", "middle", "minority")
DISTANCES = (
    ("minority", "majority"),
    ("minority", "middle"),
    ("majority", "minority"),
    ("majority", "middle"),
)
"""Pairs of roles: the distance runs from one group's median first forecast to the other's median final."""
NEED_INDICATORS = (
    *("z_range", "difficulty"),
    *(f"{role}_difficulty" for role in ROLES),
    *(f"{source}_to_{target}" for source, target in DISTANCES),
)
"""The measures that a study with its own questions does not have."""


def seat_measures(records: pd.DataFrame) -> pd.DataFrame:
    """Return the players' rows of the interaction phase, with their errors (equations 9 and 10) and controls."""
    players = records[records["kind"] != "bot"]
    seats = players[players["phase"] == "interaction"].reset_index(drop=True)
    first_error, final_error = ((seats[stage] - seats["outcome"]).abs() for stage in ("first", "final"))
    improvement = first_error - final_error
    seats = seats.assign(
        first_error=first_error,
        final_error=final_error,
        improvement=improvement,
        improved=(improvement > 0).astype(float).where(improvement.notna()),
        difficulty=1 - np.abs(2 * sigmoid(seats["z_score"]) - 1),
        z_size=seats["z_score"].abs(),
        collective_error=_mean_of_others(first_error, seats),
    )
    seats = seats.join(_training_errors(players), on=SEAT).join(_roles(seats), on=["team", "indicator"])
    minority_indicators = seats[seats["role"] == "minority"].groupby("team")["indicator"].first()
    return seats.join(minority_indicators.rename("minority_indicator"), on="team")


def round_measures(records: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each team and interaction round: polarisation, distances between groups, median errors."""
    seats = seat_measures(records)
    by_round = seats.groupby(ROUND)
    rounds = by_round[["date", "treatment", "outcome", "minority_indicator"]].first()
    rounds = rounds.assign(
        first_sd=by_round["first"].std(),
        final_sd=by_round["final"].std(),
        sd_change=by_round["final"].std() - by_round["first"].std(),
        z_range=by_round["z_score"].max() - by_round["z_score"].min(),
        difficulty=by_round["difficulty"].mean(),
        collective_error=by_round["first_error"].mean(),
        training_error=by_round["training_error"].mean(),
    )
    displayed = records[(records["phase"] == "interaction") & records["shown"]]
    rounds = rounds.join(_between_groups(seats)).join(_median_errors(seats))
    return rounds.join(_median_errors(displayed).add_suffix("_with_bot")).reset_index()


def team_measures(rounds: pd.DataFrame) -> pd.DataFrame:
    """Return each team's means of its `round_measures`."""
    by_team = rounds.drop(columns=["round", "outcome"]).groupby(["team", "treatment"])
    return by_team.mean(numeric_only=True).reset_index()


def training_forecasts(records: pd.DataFrame) -> pd.DataFrame:
    """Return one team's training forecasts for the VAE: a row for each round, a column for each player's seat."""
    training = records[(records["phase"] == "training") & (records["kind"] != "bot")]
    return training.pivot(index="round", columns="seat", values="first")


def _mean_of_others(values: "pd.Series[float]", seats: pd.DataFrame) -> "pd.Series[float]":
    by_round = values.groupby([seats["team"], seats["round"]])
    others = by_round.transform("count") - values.notna().astype(int)
    return (by_round.transform("sum") - values.fillna(0)) / others.where(others > 0)


def _training_errors(players: pd.DataFrame) -> "pd.Series[float]":
    training = players[players["phase"] == "training"]
    last_round = training.groupby("team")["round"].transform("max")
    late = training[training["round"] > last_round - LATE_TRAINING_ROUNDS]
    errors = late.assign(training_error=(late["first"] - late["outcome"]).abs())
    return errors.groupby(SEAT)["training_error"].mean()


def _roles(seats: pd.DataFrame) -> "pd.Series[Any]":
    """Return each group's role, by team and indicator. Groups that tie for largest or smallest have no role."""
    sizes = seats.groupby(["team", "indicator"])["seat"].nunique().rename("size").reset_index()
    by_team = sizes.groupby("team")["size"]
    largest, smallest = (sizes["size"] == by_team.transform(end) for end in ("max", "min"))
    alone = ~sizes.duplicated(["team", "size"], keep=False)
    role = np.select(
        [~largest & ~smallest, largest & ~smallest & alone, smallest & ~largest & alone],
        ["middle", "majority", "minority"],
        default="",
    )
    return sizes.assign(role=role).set_index(["team", "indicator"])["role"]


def _between_groups(seats: pd.DataFrame) -> pd.DataFrame:
    """Return the distances between groups (equations 7 and 8, both ways round), and each group's difficulty."""
    groups = {role: seats[seats["role"] == role].groupby(ROUND) for role in ROLES}
    distances = {
        f"{source}_to_{target}": (groups[source]["first"].median() - groups[target]["final"].median()).abs()
        for source, target in DISTANCES
    }
    difficulties = {f"{role}_difficulty": group["difficulty"].mean() for role, group in groups.items()}
    return pd.DataFrame(distances | difficulties)


def _median_errors(seats: pd.DataFrame) -> pd.DataFrame:
    """Return the error and the improvement of each round's median forecast (equations 11 and 12)."""
    medians = seats.groupby(ROUND)[["first", "final", "outcome"]].median()
    first, final = ((medians[stage] - medians["outcome"]).abs() for stage in ("first", "final"))
    return pd.DataFrame({"median_error": final, "median_improvement": first - final})
