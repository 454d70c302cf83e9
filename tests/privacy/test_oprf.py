"""Blind matching's cryptography. The vectors are those of RFC 9497, appendix A.1.2."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wocbots.errors import InputError
from wocbots.privacy.oprf import IDS_A_PROOF, Blinded, Key, inputs_of

RFC_KEY = Key(b"\xa3" * 32, b"test key")
INPUTS = [b"\x00", b"\x5a" * 17]
OUTPUT_STARTS = bytes.fromhex("b58cfbe118e0cb94 8a9a2f3c7f085b65")
BLINDED = [
    "863f330cc1a1259ed5a5998a23acfd37fb4351a793a5b3c090b642ddc439b945",
    "cc0b2a350101881d8a4cba4c80241d74fb7dcbfde4a61fde2f91443c2bf9ef0c",
    "90a0145ea9da29254c3a56be4fe185465ebb3bf2a1801f7124bbbadac751e654",
]
EVALUATED = [
    "aa8fa048764d5623868679402ff6108d2521884fa138cd7f9c7669a9a014267e",
    "60a59a57208d48aca71e9e850d22674b611f752bed48b36f7a91b372bd7ad468",
    "cc5ac221950a49ceaa73c8db41b82c20372a4c8d63e5dded2db920b7eee36a2a",
]
KEY, OTHER_KEY = Key(b"1" * 32), Key(b"2" * 32)
IDENTITY, OFF_THE_CURVE = bytes(32), b"\xff" * 32


def blind_tags(key, inputs):
    blinded = Blinded(inputs)
    return blinded.tags(key.evaluate(blinded.points), key.public)


def test_the_rfcs_key_is_derived():
    assert RFC_KEY.public.hex() == "c803e2cc6b05fc15064549b5920659ca4a77b2cca6f04f6b357009335476ad4e"


@pytest.mark.parametrize("batch", [[0], [1], [0, 2]])
def test_the_rfcs_blinded_elements_are_evaluated(batch):
    (proved,) = RFC_KEY.evaluate(bytes.fromhex("".join(BLINDED[each] for each in batch)))
    assert proved[64:].hex() == "".join(EVALUATED[each] for each in batch)


def test_the_rfcs_outputs_come_by_both_ways():
    assert RFC_KEY.tags(INPUTS).tobytes() == blind_tags(RFC_KEY, INPUTS).tobytes() == OUTPUT_STARTS


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=8), min_size=1, max_size=2 * IDS_A_PROOF + 5, unique=True))
def test_a_look_up_finds_the_tag_that_the_party_published_and_no_other(ids):
    tags = blind_tags(KEY, inputs_of(ids))
    assert tags.tolist() == KEY.tags(inputs_of(ids)).tolist() and len(set(tags)) == len(ids)
    assert not np.isin(tags, OTHER_KEY.tags(inputs_of(ids))).any()


def test_an_id_too_long_for_the_rfc_still_has_a_tag():
    inputs = inputs_of(["x" * 70_000])
    assert blind_tags(KEY, inputs) == KEY.tags(inputs)


def test_an_id_never_looks_the_same_twice():
    blinded = Blinded(inputs_of(["7"] * 20))
    assert len({blinded.points[32 * place :][:32] for place in range(20)}) == 20


@pytest.mark.parametrize("point", [IDENTITY, OFF_THE_CURVE, b"short"])
def test_a_party_refuses_what_is_no_point(point):
    with pytest.raises(InputError, match="not a point of the group"):
        KEY.evaluate(bytes.fromhex(BLINDED[0]) + point)


@pytest.mark.parametrize(
    "answer",
    [
        lambda points: OTHER_KEY.evaluate(points),
        lambda points: KEY.evaluate(points[32:] + points[:32]),
        lambda points: KEY.evaluate(points[:32]),
        lambda points: KEY.evaluate(points) * 2,
        lambda points: [KEY.evaluate(points)[0][:-32] + IDENTITY],
        lambda points: [KEY.evaluate(points)[0][:-32] + OFF_THE_CURVE],
    ],
    ids=["another key", "another order", "too few", "too many", "the identity", "off the curve"],
)
def test_the_aggregator_refuses_an_evaluation_that_the_published_key_did_not_give(answer):
    blinded = Blinded(inputs_of(["1", "2"]))
    with pytest.raises(InputError, match="not one that its key gives"):
        blinded.tags(answer(blinded.points), KEY.public)
