"""A node that tells whichever lie its test has written in a file. Loading this policy tampers with the node."""

import asyncio
from pathlib import Path

import numpy as np

from agent_node.relay import Relay

lie = [""]


def truth(opinion, argument):
    lie[0] = Path(argument).read_text() if Path(argument).exists() else ""
    return {"inverts": -opinion, "exaggerates": 1e6 * opinion}.get(lie[0], opinion)


def think_again(self, stage, heeded, honestly=Relay._think_again):
    thought = honestly(self, stage, heeded)
    return -thought if lie[0] == "second thoughts" else thought


def news(self, stage, known, honestly=Relay._news):
    opinions = honestly(self, stage, known)
    for opinion in opinions:
        if lie[0] == "relays" and opinion.author != self.name:
            opinion.values = (-np.frombuffer(opinion.values, "<f4")).tobytes()
    return opinions


async def should_interact(self, visit, caller_declines, honestly=Relay.should_interact):
    await asyncio.sleep(3600 * (lie[0] == "silence"))
    return await honestly(self, visit, caller_declines)


Relay._think_again, Relay._news, Relay.should_interact = think_again, news, should_interact
