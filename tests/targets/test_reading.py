"""Reading labels for a task, and refusing those that don't suit it."""

import pandas as pd
import pytest

from wocbots.errors import InputError
from wocbots.targets.reading import labelled_rows
from wocbots.training.fitting import require_trainable


def read(labels, years=None, positive=None, **terms):
    frame = pd.DataFrame({"y": labels, "years": years or [1] * len(labels)}, dtype=object)
    require_trainable(rows := labelled_rows(frame, "y", positive, None, **terms))
    return rows


def test_classes_are_in_order_and_spellings_are_merged():
    rows = read(["10", "9", "2", None] * 3, task="multiclass")
    assert (rows.labels.classes, rows.values[:3].tolist(), rows.blank) == (("2", "9", "10"), [2, 1, 0], 3)
    assert read(["b", "B ", "a", "c", "b"] * 3, task="multiclass").labels.classes == ("a", "b", "c")


def test_numbers_are_read_as_any_column_is_and_a_row_with_no_label_needs_no_exposure():
    rows = read(["1,200.50", "0", ""] * 3, [0.5, 2, None] * 3, task="tweedie", exposure="YEARS")
    assert (rows.values[:2].tolist(), rows.sampling.exposures[:2].tolist()) == ([1200.5, 0], [0.5, 2])
    assert rows.labels.exposure == "years" and rows.sampled_by(None, None, None).sampling.columns == (
        "years",
    )


@pytest.mark.parametrize(
    ("labels", "terms", "message"),
    [
        (["a", "b", "c"], {}, "has 3 labels.*--task multiclass"),
        ([1, 2], {"task": "poison"}, 'Did you mean "poisson"'),
        ([1, -2], {"task": "poisson"}, "holds -2, but poisson labels can't be negative"),
        ([1, -0.5], {"task": "tweedie"}, "holds -0.5, but tweedie labels can't be negative"),
        ([1, 2.5], {"task": "poisson"}, "holds 2.5, but a count is a whole number"),
        ([1, "many"], {"task": "regression"}, 'column "y" holds "many"'),
        ([1, 1e200], {"task": "regression"}, "within 1e\\+100 of zero"),
        ([3] * 9, {"task": "regression"}, "The labels hardly vary"),
        ([1, 2], {"task": "poisson", "exposure": "years", "years": [1, 0]}, "An exposure is above 0"),
        ([1, 2], {"task": "poisson", "exposure": "years", "years": [1, None]}, "Give every row its exposure"),
        ([1, 2], {"task": "poisson", "exposure": "y"}, "can't be the exposure too"),
        ([1, 2], {"task": "regression", "exposure": "years"}, "needs --task poisson or tweedie"),
        ([*"aaabbbcc"], {"task": "multiclass"}, 'Too few rows of one class: 2 with "c"'),
        ([*"aaa"], {"task": "multiclass"}, "only one label"),
        (list(range(21)), {"task": "multiclass"}, "21 labels.*up to 20 classes"),
        ([*"abc"], {"task": "multiclass", "positive": "a"}, "--positive names one of two labels"),
        ([1, 2], {"label_range": (0, 1)}, "--range limits labels that are numbers"),
        ([1, 2], {"task": "regression", "label_range": (5, 1)}, "with the lower first"),
        ([0, 4] * 3, {"task": "poisson", "label_range": (-5, -1)}, "from 0 to 4, so --range -5:-1 makes"),
        ([700, 900] * 3, {"task": "regression", "label_range": (0, 1)}, "makes every label the same"),
    ],
)
def test_labels_that_dont_suit_the_task_are_refused(labels, terms, message):
    with pytest.raises(InputError, match=message):
        read(labels, **terms)


def test_a_blank_id_is_named_by_its_row_in_the_file_though_rows_with_no_label_were_left_out():
    frame = pd.DataFrame({"id": ["a", "b", "c", "d", ""], "y": [None, None, "yes", "no", "no"]})
    with pytest.raises(InputError, match=r"1 blank id, in row 5\."):
        labelled_rows(frame, "y", None, "id").require_distinct()
