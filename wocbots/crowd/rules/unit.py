"""How a verdict and its shares are named and shown."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    name: str
    digits: int  # of a share
    is_probability: bool  # a verdict is then meant to be calibrated, and its shares start from the base rate
    quantity: str  # what a verdict's number is
    measure: str  # the same, before a label
    title: str  # the same, as a heading
    legend: str  # above a terminal's table of shares
    page_legend: str


LOG_ODDS = Unit(
    name="log-odds",
    digits=3,
    is_probability=True,
    quantity="probability",
    measure="probability of",
    title="Probability of",
    legend="Shares, in log-odds, start from the base rate and add up to the verdict",
    page_legend="The shares start from the base rate of {base_rate}, the answer before any agent speaks. "
    "They are log-odds, and take it to the verdict.",
)
