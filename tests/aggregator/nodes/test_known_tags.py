"""The tags that the aggregator keeps, in memory and in its crowd file."""

import numpy as np

from wocbots.aggregator.nodes.known_tags import HELD, UNKNOWN, KnownTags, Published
from wocbots.store.at_rest import writing


def test_no_tag_outlives_its_key():
    known, tags = KnownTags(), np.array([7, 8])
    places = known.places_of(["a", "b"])
    (before := known.of("bank", Published(1, b"old", tags))).put(places, tags)
    after = known.of("bank", Published(2, b"new", tags))
    assert after.tags(places).tolist() == [0, 0]
    assert (before.states(places).tolist(), after.states(places).tolist()) == ([HELD] * 2, [UNKNOWN] * 2)


def test_an_id_with_a_nul_is_not_taken_for_its_start(tmp_path):
    with writing(tmp_path / "crowd") as file, file.transaction():
        stored = file.looked_up
        stored.add("bank", b"key", [("10", 1), ("10\0x", 2)])
        assert stored.find("bank", b"key", ["10\0y", "10", "10\1\1x", "10\0x"]) == [(1, 1), (3, 2)]
        assert stored.erase(["10\0x", "11"]) == {"10\0x"}
        assert file.sql.column("SELECT id FROM looked_up") == ["10"]
