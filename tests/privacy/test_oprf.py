"""Blind matching's cryptography, held against OpenSSL's arithmetic on the same curve and the vectors of BIP 324."""

from hashlib import sha256
from unittest.mock import Mock

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import given, settings
from hypothesis import strategies as st

from wocbots.errors import InputError
from wocbots.privacy import curve
from wocbots.privacy.curve import UNCOMPRESSED_BYTES as POINT
from wocbots.privacy.oprf import CONFIRMATION_BYTES, IDS_A_GROUP, Blinded, Key, count_ids, inputs_of

KEY, OTHER_KEY = Key(b"1" * 32), Key(b"2" * 32)
IDENTITY, OFF_THE_CURVE = bytes(POINT), b"\4" + b"\1" * (POINT - 1)


def blind_tags(key, inputs):
    blinded = Blinded(inputs)
    return blinded.tags(key.evaluate(blinded.points), key.public)


def by_openssl(number):
    point = ec.derive_private_key(number, ec.SECP256K1()).public_key()
    return point.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def test_each_way_to_multiply_agrees_with_openssl():
    one, other = 2**100 + 7, 3**90
    point = curve.times_generator(one)
    assert curve.uncompressed([point]) == by_openssl(one)
    assert curve.uncompressed([curve.times(point, other)]) == by_openssl(one * other)
    assert curve.times_secret(point, other) == by_openssl(one * other)


def test_a_digest_is_decoded_as_bip_324_says(monkeypatch):
    monkeypatch.setattr(curve, "sha512", lambda message: Mock(digest=lambda: bytes(64)))
    x = "edd1fd3e327ce90cc7a3542614289aee9682003e9cf7dcc9cf2ca9743be5aa0c"
    assert curve.hash_to_point(b"").format()[1:].hex() == x


def test_a_tag_is_what_the_protos_describe():
    """Tags are stored, and a node in another language must give the same."""
    secret = int.from_bytes(sha256(b"wocbots key" + b"1" * 32).digest())
    product = curve.uncompressed([curve.times(curve.hash_to_point("wocbots idé7".encode()), secret)])
    tag = sha256(b"wocbots tag" + product + "é7".encode()).digest()[:8]
    assert KEY.tags(inputs_of(["é7"])).tobytes() == tag == bytes.fromhex("c7289d31f0df843d")


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=8), min_size=1, max_size=20, unique=True))
def test_a_look_up_finds_the_tag_that_the_party_published_and_no_other(ids):
    tags = blind_tags(KEY, inputs_of(ids))
    assert tags.tolist() == KEY.tags(inputs_of(ids)).tolist() and len(set(tags)) == len(ids)
    assert not np.isin(tags, OTHER_KEY.tags(inputs_of(ids))).any()


@pytest.mark.parametrize("count", [1, IDS_A_GROUP, IDS_A_GROUP + 1, 2 * IDS_A_GROUP + 5])
def test_ids_are_counted_and_tagged_across_groups(count):
    blinded = Blinded(inputs := inputs_of(map(str, range(count))))
    assert count_ids(blinded.points) == count
    assert blinded.tags(KEY.evaluate(blinded.points), KEY.public).tolist() == KEY.tags(inputs).tolist()


def test_an_id_never_looks_the_same_twice():
    points = Blinded(inputs_of(["7"] * 20)).points
    assert len(set(curve.unpack(points, POINT))) == 21


def test_a_challenge_is_no_look_up_that_a_cap_would_miss():
    point = curve.uncompressed([curve.hash_to_point(b"wocbots id7")])
    (alone,), (with_an_id,) = KEY.evaluate(point), KEY.evaluate(point + point)
    assert count_ids(point) == 0 and len(alone) == CONFIRMATION_BYTES
    assert alone not in with_an_id[CONFIRMATION_BYTES:] and KEY.tags([b"7"]).tobytes() not in alone


@pytest.mark.parametrize("point", [IDENTITY, OFF_THE_CURVE, b"short"])
def test_a_party_refuses_what_is_no_point(point):
    with pytest.raises(InputError, match="not a point of the group"):
        KEY.evaluate(Blinded([b"1"]).points + point)


def with_errors_that_cancel(points):
    (answer,) = KEY.evaluate(points)
    evaluated = zip(curve.unpack(answer[CONFIRMATION_BYTES:], POINT), (1, -1), strict=True)
    moved = (curve.add([point, curve.times_generator(error)]) for point, error in evaluated)
    return [answer[:CONFIRMATION_BYTES] + curve.uncompressed(moved)]


WRONG = {
    "another key": OTHER_KEY.evaluate,
    "another key for one id": lambda points: [
        KEY.evaluate(points)[0][:-POINT] + OTHER_KEY.evaluate(points)[0][-POINT:]
    ],
    "errors that cancel": with_errors_that_cancel,
    "another order": lambda points: KEY.evaluate(points[:POINT] + points[-POINT:] + points[POINT:-POINT]),
    "too few": lambda points: KEY.evaluate(points[:-POINT]),
    "too many": lambda points: KEY.evaluate(points) * 2,
    "the identity": lambda points: [KEY.evaluate(points)[0][:-POINT] + IDENTITY],
    "off the curve": lambda points: [KEY.evaluate(points)[0][:-POINT] + OFF_THE_CURVE],
}


@pytest.mark.parametrize("fault", WRONG)
def test_the_aggregator_refuses_an_evaluation_that_the_published_key_did_not_give(fault):
    blinded = Blinded(inputs_of(["1", "2"]))
    with pytest.raises(InputError, match="not one that its key gives"):
        blinded.tags(WRONG[fault](blinded.points), KEY.public)
