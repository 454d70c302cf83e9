import contextvars

import pytest

from wocbots.logs import current_round
from wocbots.rpc.guard import serving_call
from wocbots.v1 import agent_pb2, game_pb2


@pytest.mark.parametrize(
    ("message", "round_id"),
    [
        (agent_pb2.TruthRequest(round="abc/2"), "abc"),
        (agent_pb2.TruthRequest(), ""),
        (game_pb2.AnswerRequest(round=7), ""),
        (game_pb2.WatchRequest(), ""),
    ],
)
def test_a_call_is_logged_under_its_crowd_round_and_never_a_games(message, round_id):
    def served():
        with serving_call("Method", message):
            return current_round()

    assert contextvars.copy_context().run(served) == round_id
