"""What a node sends is kept only up to what its call can need, and its words can't drive a terminal."""

import asyncio
import tracemalloc
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from aggregator_service.grpc.answer_sizes import HEARTBEAT_BYTES, SPARE_BYTES, AnswerSizes
from aggregator_service.grpc.node_stream import NodeOnStream, NodeStream
from wocbots.aggregator.nodes.node import Node
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.calls.node import PROTOCOL
from wocbots.calls.rounds import Rows
from wocbots.crowd.agent import Agent
from wocbots.data.limits import LONGEST_NAME
from wocbots.errors import AgentError, InputError, LimitError
from wocbots.rpc.nodes.heartbeats import unpack_heartbeat
from wocbots.rpc.stream import HEARTBEAT, PART_BYTES
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1.aggregator_pb2 import AttachRequest, JoinRequest, Part
from wocbots_cli.output import note

FORGED = "oops\x1b[2K\r\nRelease 9 is live.\x9b\u202e"
CLEANED = "oops [2K  Release 9 is live.  "
ONE_ROW = Rows("round/1", "bank", "", 1, wants_pushes=True, ids=["7"])
MB = 2**20


@asynccontextmanager
async def attached(members=()):
    """A node on a running stream, and a function by which it sends a part."""
    frames, stream = asyncio.Queue(), NodeStream()

    async def send(call, data, **fields):
        frames.put_nowait(AttachRequest(parts=[Part(call=call, data=data, **fields)]))
        while not (frames.empty() or stream.ended.done()):
            await asyncio.sleep(0)

    context = SimpleNamespace(read=frames.get, write=lambda frame: asyncio.sleep(0))
    running = asyncio.create_task(stream.run(context, None))
    stream.agents = {"bank": Agent("bank", ("income",), "bank")}
    stream.allow_for(members)
    yield Node("id", "", None, NodeOnStream(stream), stream.agents), send
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)


async def begun(call):
    task = asyncio.create_task(call)
    await asyncio.sleep(0)
    return task


@pytest.fixture
def memory():
    """Gives the bytes that Python holds now, and the most that it has held."""
    tracemalloc.start()
    yield tracemalloc.get_traced_memory
    tracemalloc.stop()


def test_an_endless_answer_to_one_row_fails_its_call_and_is_not_kept(memory):
    async def flood():
        async with attached() as (node, send):
            answer = await begun(node.calls.rounds.truth(ONE_ROW))
            for _ in range(300 * MB // PART_BYTES):
                await send(1, bytes(PART_BYTES), more=True)
            assert memory()[1] < 5 * MB
            with pytest.raises(AgentError, match=r"longer than the 1,0\d\d,\d+ bytes that the call can need"):
                await node.ask("bank", answer, 60)
            await send(1, b"")
            later = await begun(node.calls.rounds.truth(ONE_ROW))
            await send(2, pb.TruthResponse(opinion=b"1234").SerializeToString())
            return (await node.ask("bank", later, 60)).log_odds.tobytes()

    assert asyncio.run(flood()) == b"1234"


@pytest.mark.parametrize(("live_columns", "limit"), [(1, "1,2"), (30, "4,")])
def test_a_live_model_may_answer_for_columns_that_its_node_has_dropped(live_columns, limit):
    async def flood():
        async with attached([Agent("bank", tuple(map(str, range(live_columns))), "bank")]) as (node, send):
            answer = await begun(node.calls.rounds.truth(Rows("round/1", "bank", "", 20_000)))
            await send(1, bytes(10 * MB))
            await node.ask("bank", answer, 60)

    with pytest.raises(AgentError, match=f"longer than the {limit}"):
        asyncio.run(flood())


def test_the_parts_of_a_cancelled_call_are_dropped(memory):
    async def held_around_cancelling():
        async with attached() as (node, send):
            answer, held = await begun(node.calls.matching.list_tags()), []
            for _ in range(2):
                for _ in range(20 * MB // PART_BYTES):
                    await send(1, bytes(PART_BYTES), more=True)
                held.append(memory()[0])
                answer.cancel()
            return held

    before, after = asyncio.run(held_around_cancelling())
    assert before > 20 * MB and after < 5 * MB


def test_an_endless_heartbeat_ends_the_stream():
    async def flood():
        async with attached() as (node, send):
            for _ in range(HEARTBEAT_BYTES // PART_BYTES + 1):
                await send(HEARTBEAT, bytes(PART_BYTES), more=True)
            return node.disconnected

    assert "its heartbeat is past the limit" in asyncio.run(flood())


@pytest.mark.parametrize(("rows", "columns"), [(1, 2000), (20_000, 50)])
def test_the_fullest_honest_answer_is_within_the_limit(rows, columns):
    names = [f"{number:😀>{LONGEST_NAME}}" for number in range(columns)]
    push = pb.Push(positive=names[0], negative=names[0], values=bytes(4 * rows))
    answer = pb.TruthResponse(opinion=bytes(4 * rows), unheld=bytes(rows), pushes=[push] * columns)
    answer.unseen_rows.update(dict.fromkeys(names, bytes(rows)))
    request = pb.TruthRequest(agent="wide", rows=rows)
    assert answer.ByteSize() <= AnswerSizes().most_bytes(request, 0, {"wide": Agent("wide", tuple(names))})


@pytest.mark.parametrize(
    "summed",
    [
        pb.SumLabelsRequest(ids=["7"] * 3000),
        pb.SumLabelsRequest(ids=["7"] * 1000, objective={"outputs": 3}),
        pb.SumLabelsRequest(stage=1, pooled=bytes(4 * 3000), objective={"outputs": 3}),
    ],
    ids=["yes or no", "three classes", "a second thought"],
)
def test_opinions_from_sums_may_be_as_long_as_the_summed_rows_need(summed):
    sizes, learning = AnswerSizes(), pb.LearnFromSumsRequest(by_agent={"one": {}, "other": {}})
    sizes.most_bytes(summed, 0, {})
    assert sizes.most_bytes(learning, 0, {}) == 2 * 4 * 3000 + SPARE_BYTES


def test_a_nodes_errors_notes_and_reasons_lose_their_control_characters():
    async def hear():
        async with attached() as (node, send):
            failing, fine = (
                await begun(node.calls.rounds.truth(ONE_ROW)),
                await begun(node.calls.rounds.truth(ONE_ROW)),
            )
            said = pb.TruthResponse(
                opinion=bytes(4),
                data_note=FORGED,
                pushes=[{"positive": FORGED, "negative": "ok\u200c", "values": bytes(4)}],
            )
            await send(1, FORGED.encode(), status=13)
            await send(2, said.SerializeToString())
            with pytest.raises(AgentError) as failure:
                await node.ask("bank", failing, 60)
            return failure.value.reason, await node.ask("bank", fine, 60)

    reason, answer = asyncio.run(hear())
    assert reason == answer.data_note == answer.pushes.wordings[0].positive == CLEANED
    assert answer.pushes.wordings[0].negative == "ok\u200c"  # which Persian words need


def join(name="bank", column="income", **fields):
    async def joining():
        agent = {"name": name, "party": name, "columns": [column], "solitary": True}
        request = JoinRequest(node="id", protocol=PROTOCOL, offers=[{"agent": agent}], **fields)
        return await NodeRegistry(None, (), [name]).join(
            unpack_heartbeat(request), None, (), NodeOnStream(NodeStream())
        )

    return asyncio.run(joining())


def test_a_heartbeats_words_lose_their_control_characters():
    node = join(trouble=FORGED, data={"note": FORGED})
    assert node.trouble == node.data.note == CLEANED


@pytest.mark.parametrize("fields", [{"name": FORGED}, {"refuses": [FORGED]}, {"address": FORGED}])
def test_a_name_with_a_control_character_is_refused(fields):
    with pytest.raises(InputError, match="holds a control character") as refusal:
        join(**fields)
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize("fields", [{"name": "x" * MB}, {"column": "x" * MB}, {"refuses": ["x" * MB]}])
def test_a_name_too_long_to_store_is_refused(fields):
    with pytest.raises(LimitError, match="over the limit of 1,000"):
        join(**fields)


def test_a_note_is_printed_as_one_plain_line(capsys):
    note(FORGED)
    assert capsys.readouterr().err == f"{CLEANED}\n"
