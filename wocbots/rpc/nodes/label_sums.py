"""The messages by which a party is told about labels that stay hidden."""

from collections.abc import Iterable, Iterator

import numpy as np

from wocbots.data.arrays import Ints
from wocbots.errors import InputError
from wocbots.learners.additive.messages import Answer, Briefing, Offer
from wocbots.privacy.encrypted_sums import CIPHERTEXT_BYTES
from wocbots.rpc.messages.fields import pack, unpack
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.fractions import fractions_of
from wocbots.targets.registry import from_fields, to_fields
from wocbots.targets.target import Target
from wocbots.v1 import agent_pb2 as pb
from wocbots.v1 import crowd_pb2


def pack_briefings(briefings: Iterable[Briefing], message: pb.SumLabelsRequest) -> None:
    """Add the briefings to the message. A list of encrypted labels goes once, however many agents sum it."""
    numbers = {b"": 0}
    for each in briefings:
        rates = np.ravel(each.base_rate).tolist()
        packed = message.briefings.add(base_rates=rates, rho=each.rho, voices=each.voices)
        message.objective.CopyFrom(crowd_pb2.Objective(**to_fields(each.fractions.target)))
        for answer in each.earlier:
            packed.earlier.append(pack_answer(answer, numbers.setdefault(answer.changes, len(numbers))))
        if offer := each.offer:
            packed.offer.rows, packed.offer.weights = pack(offer.rows, "<u4"), pack(offer.weights, "u1")
            packed.offer.labels = numbers.setdefault(offer.labels, len(numbers))
            packed.offer.deviation = offer.deviation
            packed.offer.bits, packed.offer.bits_left = offer.bits, offer.bits_left
    message.encrypted.extend(list(numbers)[1:])


def unpack_target(message: pb.LearnRequest | pb.SumLabelsRequest) -> Target:
    if not message.HasField("objective"):
        return YES_OR_NO
    return from_fields(
        {each.name: getattr(message.objective, each.name) for each in message.objective.DESCRIPTOR.fields}
    )


def unpack_briefings(message: pb.SumLabelsRequest, rows: int) -> Iterator[Briefing]:
    lists, target = [b"", *message.encrypted], unpack_target(message)

    def encrypted(number: int, places: Ints) -> bytes:
        if (
            number >= len(lists)
            or len(lists[number]) != target.outputs * len(places) * CIPHERTEXT_BYTES
            or places.max() >= rows
        ):
            raise InputError("Each row to be summed needs a place among the ids, and an encrypted label.")
        return lists[number]

    for each in message.briefings:
        rates = np.array(each.base_rates)
        if not (
            len(rates) == target.outputs and all(0 < rate < 1 for rate in rates) and 0 < each.rho < np.inf
        ):
            raise InputError(
                "A briefing needs a base rate between 0 and 1 for each output, and a rho above 0."
            )
        earlier = [
            unpack_answer(one, encrypted(one.changes, _summed_rows(one)[0]) if one.changes else b"")
            for one in each.earlier
        ]
        offer = None
        if each.HasField("offer"):
            places, weights = _summed_rows(asked := each.offer)
            labels = encrypted(asked.labels, places)
            offer = Offer(places, weights, labels, asked.deviation, asked.bits, asked.bits_left)
        base_rate = rates[:, None] if target.shape else float(rates[0])
        yield Briefing(base_rate, each.rho, earlier, offer, each.voices[:], fractions_of(target))


def pack_answer(answer: Answer, changes: int = 0) -> pb.NoisyAnswer:
    return pb.NoisyAnswer(
        question=answer.question,
        rows=pack(answer.rows, "<u4"),
        weights=pack(answer.weights, "u1"),
        values=answer.values.tolist(),
        deviation=answer.deviation,
        draws=answer.draws,
        changes=changes,
    )


def unpack_answer(message: pb.NoisyAnswer, changes: bytes = b"") -> Answer:
    values, draws = np.array(message.values, np.int64), max(message.draws, 1)
    return Answer(message.question, *_summed_rows(message), values, message.deviation, draws, changes)


def _summed_rows(message: pb.NoisyAnswer | pb.OfferedRows) -> tuple[Ints, Ints]:
    rows = unpack(message.rows, "The rows", dtype="<u4")
    weights = unpack(message.weights, "The weights", len(rows), dtype="u1")
    if not (weights.any() and 0 < message.deviation < np.inf):
        raise InputError("Sums need a row with some weight, and a deviation above 0.")
    return rows.astype(np.int64), weights.astype(np.int64)
