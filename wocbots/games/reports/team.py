"""The part of a game report that looks closely at one team."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from wocbots.games.analysis.measures import training_forecasts
from wocbots.games.bots.strategies import USE_A_VAE, VaeBot
from wocbots.games.bots.vae import UNPLACED, CollapsedError, Vae
from wocbots.games.brier import written_score
from wocbots.games.reports.charts import forecasts_by_round, weight_correlations, weight_map
from wocbots.games.reports.conclusion import on_revising
from wocbots.games.reports.findings import Findings
from wocbots.games.reports.questions import questions_table
from wocbots.games.world import INDICATORS
from wocbots.reports.page import Table
from wocbots.reports.short_names import short_names

LONGEST_AXIS_NAME = 16  # a seat whose indicator has a longer name is labelled by its number alone


def view_team(findings: Findings, name: str, gamma: float) -> dict[str, object]:
    """Return the forecasts, scores and charts of one team, for game_team.html."""
    tables = findings.records, findings.scores, findings.questions
    records, seats, questions = (rows[rows["team"] == name] for rows in tables)
    results = findings.teams.loc[[name]]
    interaction = records[records["phase"] == "interaction"]
    scores = [[_who(seat), *_written_scores(seat)] for _, seat in seats.iterrows()]
    return {
        "name": short_names(findings.teams.index, 24)[name],
        "treatment": findings.names[results["treatment"].item()],
        "answer": on_revising(results) if results["gain"].notna().item() else None,
        "warnings": results["warnings"].item(),
        "questions": questions_table(questions),
        "scores": Table(("Seat", "Training", "First", "Final", "Missed"), scores),
        "rounds": forecasts_by_round(interaction) if interaction["first"].notna().any() else None,
        "sources": _sources(records, gamma),
    }


def _who(seat: "pd.Series[Any]") -> str:
    player, indicator = seat[["player", "indicator"]].fillna("")
    kind = "" if seat["kind"] in player.lower() else seat["kind"]
    details = ", ".join(filter(None, (kind, indicator, "" if seat["shown"] else "not shown")))
    return f"{seat['seat']}. {player}" + (f" ({details})" if details else "")


def _written_scores(seat: "pd.Series[Any]") -> list[str]:
    return [*(written_score(seat[name]) for name in ("training", "first", "final")), str(seat["missed"])]


def _sources(records: pd.DataFrame, gamma: float) -> tuple[str, Markup, Markup] | str | None:
    """Return what the VAE finds, with its two charts, or else why it finds nothing. None if the game needs no VAE."""
    training = training_forecasts(records)
    has_sources = records["indicator"].notna().any() or records["treatment"].iloc[0] in USE_A_VAE
    if training.empty or not has_sources:
        return None
    from wocbots.games.bots.vae_training import fit_vae  # torch takes seconds to load

    seats = training.columns.to_list()
    indicators = records.groupby("seat")["indicator"].first()[seats]
    try:
        vae = fit_vae(training.to_numpy(), sources=indicators.nunique() or len(INDICATORS))
    except CollapsedError as error:
        return str(error)
    named = indicators.where(indicators.str.len() <= LONGEST_AXIS_NAME, "")
    labels = [f"{indicator} {seat}".strip() for seat, indicator in named.items()]
    positions = weight_map(VaeBot(vae, gamma), indicators.index.to_list())
    return _finding(vae, indicators, len(training)), weight_correlations(vae, labels), positions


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
