"""Fetching what a party's agents hear, for a crowd of format 1."""

import asyncio
import shutil
from contextlib import closing
from pathlib import Path
from unittest.mock import AsyncMock

from google.protobuf.json_format import ParseDict

from aggregator_service.grpc.node_stream import NodeStream
from wocbots.aggregator.nodes.format_1 import fetch_hearings, unknown_listeners
from wocbots.aggregator.nodes.node import Node
from wocbots.store.crowd import file as crowd_file
from wocbots.store.models import read_listening
from wocbots.store.schema import MODEL_FILE
from wocbots.store.store import Store
from wocbots.v1.agent_pb2 import ShareListeningResponse

SERVED = Path(__file__).parents[1] / "released/a6fb605/served"


def test_a_node_is_not_refused_because_the_aggregator_cannot_write(tmp_path):
    async def heartbeat():
        node = Node("id", "", None, NodeStream(), {"bank": bank})
        node.stub.ShareListening = AsyncMock(return_value=answer)
        await fetch_hearings(node, store)
        node.stub.ShareListening.assert_awaited_once()

    path, models = (
        Path(shutil.copy(SERVED / each, tmp_path)) for each in ("served.crowd", "bank/bank.models")
    )
    with crowd_file.writing(path) as file, closing(Store(file)) as store:
        bank = store.crowd.agent("bank")
        with closing(MODEL_FILE.open_to_write(models)) as connection:
            answer = ParseDict({"stages": read_listening(connection, bank.version)}, ShareListeningResponse())
        path.rename(tmp_path / "moved.crowd")
        asyncio.run(heartbeat())
        assert "bank" in unknown_listeners(store.crowd)
