"""Parties without which no verdict is given. A mistake in naming them would stop every verdict, so it is refused."""

from collections.abc import Collection, Mapping

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.transcript import round_context
from wocbots.errors import StateError, did_you_mean


def require_members(crowd: Crowd, required: Collection[str], release: str) -> None:
    """Raise if the crowd lacks a required party. `release` names the crowd at the start of the error message."""
    for party in (each for each in required if not crowd.agents_of(each)):
        known = dict.fromkeys(agent.party or agent.name for agent in crowd.agents)
        raise StateError(
            f'{release} has no party "{party}", so with --require {party} it would give no verdict. '
            f"{did_you_mean(party, known)} Start the aggregator without that, or with another name."
        )


def no_verdict_notes(crowd: Crowd, absent: Mapping[str, str], required: Collection[str]) -> list[str]:
    lacking = round_context(crowd, absent, required=required).lacking
    return [f"No verdict is given without {party}, which --require names." for party in lacking]
