from hypothesis import given
from hypothesis import strategies as st

from wocbots.crowd.answers import Decision
from wocbots.data.columns.column import Labels
from wocbots.reports.records import decisions_text
from wocbots.reports.short_names import short_names, shortened

LABEL = "The customer's loan application was {} by the credit committee of the bank"
YES, NO = LABEL.format("approved"), LABEL.format("declined")
PIECES = st.sampled_from(["W" * 30, "W", "a", "b", " ", "..."])


def test_names_with_the_same_ends_show_where_they_differ():
    assert short_names([YES, NO, "brief"]) == {
        YES: "...was approved by the...",
        NO: "...was declined by the...",
        "brief": "brief",
    }
    both = short_names([YES, NO, f"{YES}s", f"{NO}s"])
    assert both[YES] == "The customer's loa...was approved by the...mmittee of the bank"


@given(st.lists(st.lists(PIECES, max_size=6).map("".join), max_size=12), st.sampled_from([18, 40]))
def test_no_two_names_are_shortened_alike(middles, most):
    names = (
        {f"{'W' * 25}{middle}{'W' * 25}" for middle in middles}
        | {f"{'W' * 25}{middle}{'V' * 25}" for middle in middles[:3]}
        | set(middles)
    )
    names |= {shortened(name, most) for name in names}
    short = short_names(sorted(names), most)
    assert short.keys() == names and len(set(short.values())) == len(names)


def decision(number, **fields):
    return Decision(
        number, "C1", "2030-07-01 09:00:00", "", 1, YES, "high", "", "", "", 0.75, threshold=0.5, **fields
    )


def test_a_list_of_decisions_shows_their_dates_and_tells_a_label_from_one_that_is_not_in_it():
    text = decisions_text([decision(1, as_of="2030-04-01")], 0, False, Labels("loan", NO, YES))
    assert "as of" in text and "2030-04-01" in text and "approved" in text


def test_a_list_of_decisions_under_both_kinds_of_rules_says_what_each_figure_is():
    text = decisions_text([decision(2, quantity="share of the votes"), decision(1)], 0, False)
    _, votes, probability = text.splitlines()
    assert votes.endswith("share of the votes 75.0%") and probability.endswith("probability 75.0%")
