from aggregator_service.failed_pairs import FailedPairs
from wocbots.crowd.walk import Meeting


def test_only_the_first_failure_of_a_chain_is_a_broken_link():
    links = FailedPairs()
    links.note([Meeting(1, "a", "b"), Meeting(1, "d", "e"), Meeting(2, "b", "c"), Meeting(3, "c", "f")])
    assert links.broken() == [("a", "b"), ("d", "e")]
    assert links.to_skip([Meeting(1, "b", "c"), Meeting(5, "a", "b")]) == {1}


def test_a_caller_that_fails_with_a_second_guest_sits_out_in_place_of_both():
    links = FailedPairs()
    links.note([Meeting(1, "a", "b")])
    assert links.to_drop("abc") == {"b": "could not meet a"}
    links.note([Meeting(1, "a", "c")])
    assert links.to_drop("abc") == {"a": "could not meet b, c"}
    assert links.to_drop("bc") == {}
