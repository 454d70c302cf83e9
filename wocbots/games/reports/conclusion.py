"""What a study found, in the sentences that open its report."""

from typing import NamedTuple

import pandas as pd

from wocbots.errors import counted
from wocbots.games.bots.strategies import STRATEGIES
from wocbots.games.brier import written_score
from wocbots.games.records import NO_BOT
from wocbots.games.reports.findings import Effect, Findings
from wocbots.reports.page import number, signed

GAIN_DIGITS = 4


class Answer(NamedTuple):
    headline: str
    evidence: str


def conclusion(findings: Findings) -> list[Answer]:
    """Say whether each bot helped or, in a study with one treatment, whether seeing each other did."""
    teams = findings.compared
    if teams["gain"].isna().all():
        waiting = "No team has yet given a first and a final forecast whose outcome is known."
        reason = waiting if findings.teams["gain"].isna().all() else "Every team with a score is left out."
        return [Answer("This study cannot tell whether a bot helped.", reason)] if findings.effects else []
    if findings.effects:
        return [_on_effect(effect, findings) for effect in findings.effects]
    unmatched = Answer("This study cannot tell whether the bot helped.", "No team had another treatment.")
    return [on_revising(teams)] if findings.control == NO_BOT else [unmatched, on_revising(teams)]


def on_revising(teams: pd.DataFrame) -> Answer:
    """Say how the scores of these teams changed from their first forecasts to their final ones."""
    first, final = (written_score(teams[stage].mean()) for stage in ("first", "final"))
    change = "the same as" if first == final else "better than" if final < first else "worse than"
    whose = "The team's" if len(teams) == 1 else "The teams'"
    return Answer(
        f"{whose} final forecasts scored {change} the first ones.",
        f"The Brier score was {first} before the players saw each other's forecasts, and {final} after.",
    )


def _on_effect(effect: Effect, findings: Findings) -> Answer:
    pair, teams = (effect.treatment, effect.reference), findings.compared
    bot, other = (_described(findings.names[each]) for each in pair)
    gains, other_gains = (teams.loc[teams["treatment"] == each, "gain"].dropna() for each in pair)
    if isinstance(effect.test, str):
        counts = f"It has {counted(len(gains), 'team')} against {len(other_gains)}"
        return Answer(
            f"This study cannot tell whether {bot} helped, compared with {other}.",
            f"{counts}. A test needs at least two of each, whose scores vary.",
        )
    difference, margin = effect.test.difference, effect.test.margin
    did = "helped" if difference > 0 else "did harm"
    if abs(difference) <= margin:
        did = "made no clear difference"
    gain, other_gain = (number(each.mean(), GAIN_DIGITS) for each in (gains, other_gains))
    return Answer(
        f"{bot[0].upper()}{bot[1:]} {did}, compared with {other}.",
        f"From first forecast to final, its {len(gains)} teams gained {gain} in Brier score, and the other "
        f"{len(other_gains)} gained {other_gain}. The difference is {signed(difference, GAIN_DIGITS)} "
        f"\N{PLUS-MINUS SIGN} {number(margin, GAIN_DIGITS)}, at 95%.",
    )


def _described(treatment: str) -> str:
    if treatment == NO_BOT:
        return "no bot"
    return f"the “{treatment}” bot" if treatment in STRATEGIES else f"the treatment “{treatment}”"
