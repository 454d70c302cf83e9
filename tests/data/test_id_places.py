"""Ids are found in the same places, whether one by one or by their hashes."""

import numpy as np
import pytest

from wocbots.data.ids.places import MANY, IdPlaces


@pytest.mark.parametrize("seed", range(3))
def test_places_are_those_of_a_dict_as_it_grows(seed):
    random, places, expected = np.random.default_rng(seed), IdPlaces(), {}
    for step in range(1, 40):
        ids = [f"c{each}" for each in random.integers(300 * step, size=random.choice([0, 1, MANY, 3 * MANY]))]
        assert places.find(ids).tolist() == [expected.get(each, -1) for each in ids]
        if random.random() < 0.5:
            assert places.find_or_add(ids).tolist() == [
                expected.setdefault(each, len(expected)) for each in ids
            ]


def test_ids_that_are_often_asked_for_are_found_without_the_dict():
    places = IdPlaces(ids := [f"c{each}" for each in range(2 * MANY)])
    for _ in range(2):
        places.find(ids)
    places.by_id = dict.fromkeys(ids, 0)
    assert places.find([*ids, "stranger"]).tolist() == [*range(len(ids)), -1]


def test_two_ids_with_one_hash_keep_their_own_places():
    class Colliding(str):
        def __hash__(self):
            return 7

    places = IdPlaces(ids := [Colliding("a"), Colliding("b"), *map(str, range(MANY))])
    for _ in range(3):
        assert places.find(ids).tolist() == list(range(len(ids)))


@pytest.mark.parametrize("others", [[], ["é1", "名前"]])
def test_an_id_is_not_taken_for_another_that_has_the_same_bytes_in_memory(others):
    places = IdPlaces(ids := [*(f"{each:06}" for each in range(MANY)), *others])
    twins = [ids[7].encode().decode("utf-16-le"), "é1".encode("latin-1").decode("utf-16-le")]
    assert hash(twins[0]) == hash(ids[7])
    for _ in range(3):
        assert places.find([*twins, *ids]).tolist() == [-1, -1, *range(len(ids))]
        assert places.find(ids[:MANY]).tolist() == list(range(MANY))
