import numpy as np
import pandas as pd
import pytest

from wocbots.data.columns.column import Labels
from wocbots.data.labels.values import find_labels, parse_labels
from wocbots.errors import InputError


def table(*cells):
    return pd.DataFrame({"Churn": cells})


@pytest.mark.parametrize(
    ("cells", "negative", "positive"),
    [
        ([1, 0], "0", "1"),
        ([1.0, np.nan, -1.0], "-1", "1"),
        (["10", "9"], "9", "10"),
        ([True, False], "False", "True"),
        (["Ja", "Nein"], "Nein", "Ja"),
        (["+ve", "-ve"], "-ve", "+ve"),
        (["'+ve", "'-ve", "-ve"], "-ve", "+ve"),
        (["no", "default"], "no", "default"),
        (["malignant", "benign"], "benign", "malignant"),
        (["YES ", "No", "Yes", "Yes", "?"], "No", "Yes"),
    ],
)
def test_the_positive_label_is_the_affirmative_or_else_the_later(cells, negative, positive):
    assert find_labels(table(*cells), "churn") == Labels("Churn", negative, positive)


def test_the_positive_label_can_be_named():
    assert find_labels(table("Good", "Bad"), "Churn", "bad") == Labels("Churn", "Good", "Bad")
    with pytest.raises(InputError, match=r'has no label "Bda"\. '):
        find_labels(table("Good", "Bad"), "Churn", "Bda")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["", "NA"], "is all blank"),
        (["T", "F", "N"], "has 3 labels"),
        (["yes", "Yes"], r'only one label: "yes" \(2\)'),
        (["no", "no", "yes", "maybe"], r'has 3 labels: "no" \(2\), "yes" \(1\), "maybe" \(1\)'),
    ],
)
def test_anything_but_two_labels_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        find_labels(table(*cells), "Churn")


def test_labels_parse_to_one_zero_or_blank():
    outcomes = parse_labels(table(" YES", "no", "", None), Labels("churn", "No", "Yes"))
    np.testing.assert_array_equal(outcomes, [1, 0, np.nan, np.nan])


def test_an_unknown_label_is_refused():
    with pytest.raises(InputError, match=r'row 2 .* holds "maybe", but the labels are "No" and "Yes"'):
        parse_labels(table("yes", "maybe"), Labels("Churn", "No", "Yes"))


def test_labels_that_we_wrote_are_read_back():
    assert parse_labels(table("'+ve", "'-ve"), Labels("Churn", "-ve", "+ve")).tolist() == [1, 0]


@pytest.mark.parametrize("pair", [("False", "True"), ("0", "1"), ("No", "Yes")])
def test_a_yes_or_a_no_is_taken_in_any_spelling(pair):
    cells = table(1, "0.0", True, "FALSE", "y", "\uff10")
    assert parse_labels(cells, Labels("Churn", *pair)).tolist() == [1, 0, 1, 0, 1, 0]
    assert parse_labels(cells, Labels("Churn", *pair[::-1])).tolist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("pair", [("1", "2"), ("-1", "1"), ("bad", "good")])
def test_other_labels_take_no_true(pair):
    with pytest.raises(InputError, match='holds "True"'):
        parse_labels(table(True), Labels("Churn", *pair))


def test_files_that_were_joined_may_spell_their_labels_both_ways():
    assert find_labels(table("True", "True", "1", "0", "False", "False"), "Churn") == Labels(
        "Churn", "False", "True"
    )
    assert find_labels(table(True, False), "Churn", "0") == Labels("Churn", "True", "False")


def test_a_declared_category_na_can_be_a_label():
    frame = pd.DataFrame({"Churn": pd.Categorical(["NA", "EU", None])})
    np.testing.assert_array_equal(parse_labels(frame, find_labels(frame, "Churn")), [1, 0, np.nan])
