"""What each team forecast, how much of the study it played, and whether it can stand for its treatment."""

import pandas as pd

from wocbots.games.analysis.measures import ROUND
from wocbots.games.analysis.scores import closed_rounds
from wocbots.games.records import NO_BOT

FEW_ROUNDS, FEW_BOT_ANSWERS = "too few rounds were played", "the bot answered in too few rounds"


def as_assigned(records: pd.DataFrame) -> pd.DataFrame:
    """Give its treatment back to a team that was exported as NO_BOT although a bot held one of its places."""
    strategies = records[records["kind"] == "bot"].groupby("team")["player"].first()
    assigned = strategies.reindex(records["team"]).set_axis(records.index)
    lost_its_bot = (records["treatment"] == NO_BOT) & assigned.notna()
    return records.assign(treatment=records["treatment"].mask(lost_its_bot, assigned))


def team_forecasts(records: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each team and round, with the medians of the players' forecasts and the bots' mean.

    As in the scores, a player's first forecast stands in for a missing final one once the round has closed.
    """
    players, bots = records[records["kind"] != "bot"], records[records["kind"] == "bot"]
    stand_ins = closed_rounds(players).query("phase == 'interaction'")["first"]
    players = players.assign(final=players["final"].fillna(stand_ins))
    players = players.assign(answers=players[["first", "final"]].notna().any(axis=1))
    summaries = dict.fromkeys(("treatment", "phase", "question", "outcome"), "first")
    rounds = players.groupby(ROUND).agg(summaries | {"answers": "sum", "first": "median", "final": "median"})
    return rounds.assign(bot=bots.groupby(ROUND)["first"].mean()).reset_index()


def team_results(records: pd.DataFrame) -> pd.DataFrame:
    """Return, by team, its rounds, the Brier scores of its forecasts, and why it is `left_out`, if it is.

    A team stands for its treatment if it played more than half as many interaction rounds as the team that
    played most, and its bot, if it has one, answered in as many.
    """
    closed = team_forecasts(closed_rounds(records))
    played = closed[(closed["phase"] == "interaction") & (closed["answers"] > 0)]
    scored = played.dropna(subset=["first", "final"])
    errors = scored[["first", "final"]].sub(scored["outcome"], axis=0) ** 2
    teams = records.groupby("team")[["treatment"]].first()
    counts = pd.DataFrame(
        {
            "rounds": closed.groupby("team").size(),
            "interaction_rounds": played.groupby("team").size(),
            "bot_rounds": played.groupby("team")["bot"].count(),
        }
    )
    teams = teams.join(counts.reindex(teams.index).fillna(0).astype(int))
    teams = teams.join(errors.groupby(scored["team"]).mean())
    has_bot = teams.index.isin(records.loc[records["kind"] == "bot", "team"])
    bot_rounds, half = teams["bot_rounds"].where(has_bot), teams["interaction_rounds"].max() / 2
    left_out = pd.Series(None, teams.index, dtype="str").mask(bot_rounds <= half, FEW_BOT_ANSWERS)
    return teams.assign(
        bot_rounds=bot_rounds.astype("Int64"),
        gain=teams["first"] - teams["final"],
        left_out=left_out.mask(teams["interaction_rounds"] <= half, FEW_ROUNDS),
    )
