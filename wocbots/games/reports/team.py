"""The part of a game report that looks closely at one team."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup

from wocbots.games.analysis.measures import training_forecasts
from wocbots.games.analysis.scores import seat_scores
from wocbots.games.bots.strategies import VaeBot
from wocbots.games.bots.vae import UNPLACED, CollapsedError, Vae
from wocbots.games.brier import written_score
from wocbots.games.reports.charts import forecasts_by_round, weight_correlations, weight_map
from wocbots.games.world import INDICATORS
from wocbots.reports.page import Table


@dataclass(frozen=True)
class Sources:
    """What the VAE made of the team."""

    finding: str
    correlations: Markup
    positions: Markup


@dataclass(frozen=True)
class TeamView:
    name: str
    treatment: str
    scores: Table
    rounds: Markup | None
    sources: Sources | str  # or why there are none


def view_team(records: pd.DataFrame, gamma: float) -> TeamView:
    """Return the scores and charts of one team, whose rows are `records`."""
    interaction = records[records["phase"] == "interaction"]
    scores = [[_who(seat), *_written_scores(seat)] for _, seat in seat_scores(records).iterrows()]
    return TeamView(
        name=records["team"].iloc[0],
        treatment=records["treatment"].iloc[0],
        scores=Table(("Seat", "Training", "First", "Final", "Missed"), scores),
        rounds=forecasts_by_round(interaction) if interaction["first"].notna().any() else None,
        sources=_sources(records, gamma),
    )


def _who(seat: "pd.Series[Any]") -> str:
    player, indicator = seat[["player", "indicator"]].fillna("")
    kind = "" if seat["kind"] in player.lower() else seat["kind"]
    details = ", ".join(filter(None, (kind, indicator, "" if seat["shown"] else "not shown")))
    return f"{seat['seat']}. {player}" + (f" ({details})" if details else "")


def _written_scores(seat: "pd.Series[Any]") -> list[str]:
    return [*(written_score(seat[name]) for name in ("training", "first", "final")), str(seat["missed"])]


def _sources(records: pd.DataFrame, gamma: float) -> Sources | str:
    training = training_forecasts(records)
    if training.empty:
        return "This team had no training rounds, which are what the VAE learns from."
    from wocbots.games.bots.vae_training import fit_vae  # torch takes seconds to load

    seats = training.columns.to_list()
    indicators = records.groupby("seat")["indicator"].first()[seats]
    try:
        vae = fit_vae(training.to_numpy(), sources=indicators.nunique() or len(INDICATORS))
    except CollapsedError as error:
        return str(error)
    labels = [f"{indicator} {seat}".strip() for seat, indicator in indicators.fillna("").items()]
    positions = weight_map(VaeBot(vae, gamma), indicators.index.to_list())
    return Sources(_finding(vae, indicators, len(training)), weight_correlations(vae, labels), positions)


def _finding(vae: Vae, indicators: "pd.Series[str]", rounds: int) -> str:
    clusters = ", ".join(str(indicators.index[members].to_list()) for members in vae.members)
    sentences = [f"From {rounds} training rounds, the VAE groups the seats as {clusters}."]
    placed = vae.clusters != UNPLACED
    if indicators.notna().all():
        pairs = set(zip(indicators[placed], vae.clusters[placed], strict=True))
        exact = len(pairs) == len(vae.sizes) == indicators[placed].nunique()
        sentences.append(f"That {'matches' if exact else 'differs from'} how the indicators were assigned.")
    if not vae.beyond_chance:
        sentences.append("It is only a guess: over this many rounds, chance alone gives patterns as strong.")
    if not placed.all():
        unplaced = ", ".join(map(str, indicators.index[~placed]))
        sentences.append(f"Left out for answering too seldom, or always the same: {unplaced}.")
    return " ".join(sentences)
