from wocbots.aggregator.nodes.paper.failed_pairs import FailedPairs
from wocbots.crowd.arena.walk import Meeting


def test_only_the_first_failure_of_a_chain_is_a_broken_link():
    pairs = FailedPairs()
    pairs.note([Meeting(1, "a", "b"), Meeting(1, "d", "e"), Meeting(2, "b", "c"), Meeting(3, "c", "f")])
    assert pairs.broken() == [("a", "b"), ("d", "e")]


def test_a_caller_that_fails_with_a_second_guest_abstains_in_place_of_both():
    pairs = FailedPairs()
    pairs.note([Meeting(1, "a", "b")])
    assert pairs.to_drop("abc") == {"b": "could not meet a"}
    pairs.note([Meeting(1, "a", "c")])
    assert pairs.to_drop("abc") == {"a": "could not meet b, c"}
    assert pairs.to_drop("bc") == {}
