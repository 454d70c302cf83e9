"""The charts of a game report: the paper's Figures 3 and 4, and one team's forecasts round by round."""

from collections.abc import Sequence
from itertools import compress, cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.artist import setp
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA

from wocbots.games.analysis.teams import team_forecasts
from wocbots.games.bots.strategies import VaeBot
from wocbots.games.bots.vae import UNPLACED, Vae
from wocbots.games.brier import TIE_DECIMALS
from wocbots.reports.charts import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED, SKY, chart, inline_svg

CLUSTER_LOOKS = ((BLUE, "o"), (GREEN, "s"), (PINK, "^"), (SKY, "D"), (RED, "v"))
AXIS_LETTERS = 24  # about as many as fit side by side under a chart
LEGEND_ABOVE: dict[str, Any] = {"loc": "outside upper center", "ncols": 4, "fontsize": 9}


def weight_correlations(vae: Vae, labels: Sequence[str]) -> Markup:
    """Draw Figure 3a. The correlations are uncentred, since a row's mean depends on how the latent is rotated."""
    order = [seat for seat in np.argsort(vae.clusters, kind="stable") if vae.clusters[seat] != UNPLACED]
    directions = vae.decoder[order] / np.linalg.norm(vae.decoder[order], axis=1, keepdims=True)
    with chart(height=3.8) as axes:
        edges = np.arange(len(order) + 1) - 0.5
        cells = axes.pcolormesh(edges, edges, directions @ directions.T, cmap="RdBu", vmin=-1, vmax=1)
        axes.set_yticks(range(len(order)), [labels[seat] for seat in order])
        axes.set_xticks(range(len(order)), [labels[seat].split()[-1] for seat in order])
        axes.set(xlabel="Seat", aspect="equal")
        axes.invert_yaxis()
        axes.figure.colorbar(cells, shrink=0.7, ticks=[-1, 0, 1])
        return inline_svg(axes, "Correlations between the players' decoder weights")


def weight_map(bot: VaeBot, seats: Sequence[int]) -> Markup:
    """Draw Figure 3b: the players' and the bot's decoder weights in two dimensions."""
    vae, placed = bot.vae, bot.vae.clusters != UNPLACED
    rows = np.pad(np.vstack([vae.decoder, bot.row]), ((0, 0), (0, 1)))  # one unit still makes a plane
    with np.errstate(invalid="ignore"):  # identical rows leave no variance to explain
        points = PCA(2).fit(rows[:-1][placed]).transform(rows)
    (x, y), (bot_x, bot_y) = points[:-1].T, points[-1]
    with chart(height=3.8) as axes:
        for members, (colour, marker) in zip(vae.members, cycle(CLUSTER_LOOKS)):
            axes.scatter(x[members], y[members], c=colour, marker=marker, label=f"Cluster of {members.sum()}")
        for seat, point in compress(zip(seats, points[:-1], strict=True), placed):
            axes.annotate(str(seat), point, (4, 4), textcoords="offset points", fontsize=8)
        axes.scatter(bot_x, bot_y, c=ORANGE, marker="*", s=220, label="Bot")
        axes.set(xlabel="First component", ylabel="Second component")
        axes.margins(0.12)
        axes.figure.legend(**LEGEND_ABOVE, columnspacing=0.6, handletextpad=0)
        return inline_svg(axes, "The players' and the bot's decoder weights in two dimensions")


def teams_by_treatment(teams: pd.DataFrame, measure: str, label: str, *, zero_line: bool = False) -> Markup:
    """Draw a panel of Figure 4: a dot for each team, over its treatment's quartiles."""
    by_treatment = teams.dropna(subset=[measure]).groupby("treatment")[measure]
    names = [fill(str(name), AXIS_LETTERS // by_treatment.ngroups + 1) for name, _ in by_treatment]
    values = [each.round(TIE_DECIMALS).to_numpy() for _, each in by_treatment]
    with chart(height=3.0) as axes:
        boxes = axes.boxplot(values, tick_labels=names, widths=0.5, showfliers=False, showcaps=False)
        setp(boxes["boxes"] + boxes["whiskers"], color=GREY)
        setp(boxes["medians"], color=INK)
        for position, each in enumerate(values, start=1):
            offsets = np.linspace(-0.2, 0.2, len(each) + 2)[1:-1]
            axes.scatter(position + offsets, each, s=20, alpha=0.8, zorder=3)
        if zero_line:
            axes.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlabel="Treatment", ylabel=label)
        return inline_svg(axes, f"{label} of each team, by treatment")


def forecasts_by_round(records: pd.DataFrame) -> Markup:
    """Draw the forecasts and outcomes of one team's interaction phase."""
    players, bots = records[records["kind"] != "bot"], records[records["kind"] == "bot"]
    by_round = team_forecasts(records).set_index("round")
    with chart(width=5.6) as axes:
        rounds, firsts = players["round"], players["first"]
        axes.scatter(rounds, firsts, s=9, c=GREY, alpha=0.5, lw=0, label="First forecasts")
        axes.plot(by_round["final"], marker=".", c=BLUE, lw=1.2, label="Median final")
        if len(bots):
            axes.scatter(bots["round"], bots["first"], s=30, c=ORANGE, marker="*", zorder=3, label="Bot")
        axes.plot(by_round["outcome"], "s", c=INK, markersize=3.5, label="Outcome")
        axes.set(xlabel="Round", ylabel="Probability", ylim=(-0.05, 1.05))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.figure.legend(**LEGEND_ABOVE, columnspacing=0.8, handletextpad=0.2)
        return inline_svg(axes, "The team's forecasts and the outcome in each interaction round")
