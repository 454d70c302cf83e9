"""How big an honest node's answer to each call can be. The aggregator keeps no more of it than that."""

from collections.abc import Mapping
from typing import Any

from wocbots.crowd.agent import Agent
from wocbots.crowd.limits import LONGEST_REASON
from wocbots.data.limits import LONGEST_NAME, MAX_CELLS
from wocbots.learners.additive.messages import LONGEST_QUESTION, MOST_SUMS
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES
from wocbots.rpc.channels import MESSAGE_BYTES
from wocbots.v1 import agent_pb2 as pb

HEARTBEAT_BYTES = 16 * 2**20
SPARE_BYTES = 2**20  # for any answer's names, notes and error text
_COLUMN_BYTES = 4 * (3 * LONGEST_NAME + 2 * LONGEST_REASON)  # of its name and its words, in UTF-8


class AnswerSizes:
    """The limits for one node's calls, in the order in which they are made."""

    def __init__(self) -> None:
        self._scores = 0  # in an opinion on the rows that the node was last asked to sum

    def most_bytes(self, request: Any, size: int, agents: Mapping[str, Agent]) -> int:
        """Return the limit on the answer to a request of `size` bytes, from a node that has these agents."""
        match request:
            case pb.TruthRequest() | pb.OpenRoundRequest():
                needed = _opinion_bytes(agents.get(request.agent), request.rows * max(request.outputs, 1))
            case pb.UpdatePredictionRequest():
                needed = _opinion_bytes(agents.get(request.agent), size // 4)
            case pb.LearnRequest():
                needed = max(len(request.agents), 1) * max(request.objective.outputs, 1) * size
            case pb.SumLabelsRequest():
                self._scores = len(request.pooled) // 4 or len(request.ids) * max(
                    request.objective.outputs, 1
                )
                sets = sum(1 + len(each.earlier) for each in request.briefings)
                needed = len(request.agents) * LONGEST_QUESTION + sets * MOST_SUMS * CIPHERTEXT_BYTES
            case pb.LearnFromSumsRequest():
                needed = len(request.by_agent) * 4 * self._scores
            case pb.ListTagsRequest() | pb.ListKeptRequest():
                needed = 8 * (MAX_CELLS // 2)  # a party's table has an id column and at least one other
            case pb.DeliberateRequest() | pb.ShareListeningRequest():
                needed = MESSAGE_BYTES  # neither request says how much is asked for
            case _:
                needed = 8 * size
        return needed + SPARE_BYTES


def _opinion_bytes(agent: Agent | None, rows: int) -> int:
    """Return an opinion's size. A row takes a float and a flag, and as much again for each column."""
    columns = len(agent.columns) if agent else 0
    return 5 * rows + columns * (5 * rows + _COLUMN_BYTES)
