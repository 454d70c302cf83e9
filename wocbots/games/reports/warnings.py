"""What a reader should know before trusting a study's figures."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from wocbots.crowd.explain.notes import listed
from wocbots.games.analysis.scores import closed_rounds
from wocbots.games.records import CUT_SHORT


def study_warnings(records: pd.DataFrame, teams: pd.DataFrame) -> list[str]:
    """Return the warnings on a study as a whole. `teams` are its `team_results`, with their `warnings`."""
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
    return [*warnings, *_on_the_teams_compared(teams)] if len(teams) > 1 else warnings


def team_warnings(records: pd.DataFrame, teams: pd.DataFrame, planned_rounds: int) -> "pd.Series[Any]":
    """Return, by team, the sentences that say how its game fell short of a whole one."""
    unclosed = records.drop(closed_rounds(records).index).groupby("team")[["round", "note"]].first()
    teams = teams.join(unclosed)
    whole = max([planned_rounds, *teams["rounds"], *unclosed["round"]])
    return pd.Series([list(_shortfalls(team, whole)) for _, team in teams.iterrows()], teams.index, object)


def _shortfalls(team: "pd.Series[Any]", whole: int) -> Iterator[str]:
    if pd.notna(team["note"]):
        state = "was cut short when its game was ended" if team["note"] == CUT_SHORT else "is still in play"
        yield f"Round {team['round']:.0f} of {team.name} {state}, so it has no outcome and is not scored."
    elif team["rounds"] < whole:
        yield f"The game of {team.name} has only {team['rounds']} of the {whole} rounds."
    if pd.notna(team["bot_rounds"]) and team["bot_rounds"] < team["interaction_rounds"]:
        share = (
            f"answered in only {team['bot_rounds']} of its {team['interaction_rounds']} interaction rounds"
        )
        yield f"The bot of {team.name} {share if team['bot_rounds'] else 'never answered'}."


def _on_the_teams_compared(teams: pd.DataFrame) -> Iterator[str]:
    for reason, left_out in teams.groupby("left_out"):
        yield f"The means and tests leave out {listed(left_out.index.to_list())}, because {reason}."
    compared = teams[teams["left_out"].isna()]
    if partial := [str(name) for name, warnings in compared["warnings"].items() if warnings]:
        yield f"The means and tests include the incomplete games of {listed(partial)}."
    sizes = compared["treatment"].value_counts().sort_index()
    if len(sizes) > 1 and (lone := sizes.index[sizes == 1].to_list()):
        yield f"A treatment with one team gets no p values: {listed(lone)}."
