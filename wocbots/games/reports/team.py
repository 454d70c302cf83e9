"""The part of a game report that looks closely at one team."""

from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from wocbots.games.analysis.measures import training_forecasts
from wocbots.games.bots.strategies import VaeBot
from wocbots.games.bots.vae import UNPLACED, CollapsedError, Vae
from wocbots.games.bots.vae_training import fit_vae
from wocbots.games.records import PHASES
from wocbots.games.reports.charts import forecasts_by_round, weight_correlations, weight_map
from wocbots.games.world import INDICATORS
from wocbots.reports.page import Table, number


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
    """`records` holds one team's rows."""
    interaction = records[records["phase"] == "interaction"]
    scores = [[_who(seat), *_seat_scores(seat)] for _, seat in records.groupby("seat")]
    return TeamView(
        name=records["team"].iloc[0],
        treatment=records["treatment"].iloc[0],
        scores=Table(("Seat", "Training", "First", "Final", "Missed"), scores),
        rounds=forecasts_by_round(interaction) if interaction["first"].notna().any() else None,
        sources=_sources(records, gamma),
    )


def _who(rows: pd.DataFrame) -> str:
    seat = rows[["seat", "player", "kind", "indicator"]].fillna("").iloc[0]
    kind = "" if seat["kind"] in seat["player"].lower() else seat["kind"]
    remarks = kind, seat["indicator"], "" if rows["shown"].all() else "not shown"
    details = ", ".join(filter(None, remarks))
    return f"{seat['seat']}. {seat['player']}" + (f" ({details})" if details else "")


def _seat_scores(rows: pd.DataFrame) -> list[str]:
    """Brier scores, as (f - y)^2: half of the two-term score in the paper. Then the answers missed."""
    training, later = (rows[rows["phase"] == phase] for phase in PHASES)
    scored = ((training, "first"), (later, "first"), (later, "final"))
    scores = [((phase[stage] - phase["outcome"]) ** 2).mean() for phase, stage in scored]
    missed = rows["first"].isna().sum() + later["final"].isna().sum()
    return [*map(number, scores), str(missed)]


def _sources(records: pd.DataFrame, gamma: float) -> Sources | str:
    training = training_forecasts(records)
    if training.empty:
        return "This team had no training rounds, which are what the VAE learns from."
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
