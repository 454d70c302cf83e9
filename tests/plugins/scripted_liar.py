"""A node that tells whichever lie its test has written in a file. Loading this policy tampers with the node."""

from pathlib import Path

from wocbots.crowd.agent import Reading

lie = [""]


def truth(opinion, argument):
    lie[0] = Path(argument).read_text() if Path(argument).exists() else ""
    return {"inverts": -opinion, "exaggerates": 1e6 * opinion}.get(lie[0], opinion)


def second_thought(self, stage, heard, honestly=Reading.second_thought):
    thought = honestly(self, stage, heard)
    return -thought if lie[0] == "second thoughts" else thought


Reading.second_thought = second_thought
