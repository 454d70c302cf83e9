"""The round. It is the same in one process and over gRPC: only the link differs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.link import Link, ReplacedError
from wocbots.crowd.refusals import refusers
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.transcript import Transcript, round_context
from wocbots.errors import AgentError


async def hold_round(
    crowd: Crowd, link: Link, without: Sequence[str] = (), quorum: int = 1, required: Collection[str] = ()
) -> Transcript:
    """Hold a round. If an agent fails, start again without it, so that no verdict depends on when it failed.

    A what-if may ask what the verdict would be `without` a party that is `required`.
    """
    rules = rules_of(crowd)
    excluded = rules.excluded(crowd, without)
    unasked = {name for choice in without for name in crowd.meant_by(choice)}
    required = [party for party in required if unasked.isdisjoint(crowd.agents_of(party))]
    while True:
        context = round_context(crowd, {**link.absent(), **excluded}, quorum, required)
        context = replace(context, refused_by=refusers(crowd, link.refusals()))
        try:
            said = await rules.talk(crowd, context, link)
            return replace(said, pushes=tuple(link.pushes)) if link.pushes else said
        except ReplacedError:
            continue
        except AgentError as failure:
            excluded[failure.agent] = failure.reason
