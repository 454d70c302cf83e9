"""Turkish has two letters i, and pairs them with other capitals than English does."""

# ruff: noqa: RUF001

import pandas as pd

from wocbots.data.columns.categories import category_column, parse_categories
from wocbots.data.columns.column import Column
from wocbots.data.headers import find_column
from wocbots.data.labels.values import find_labels, parse_labels
from wocbots.store.stored_names import from_stored, to_stored


def names(column, *cells):
    parsed = parse_categories(pd.Series(cells), column)
    return [parsed.names[code] for code in parsed.codes]


def test_categories_match_in_either_case_whatever_training_held():
    column = from_stored(to_stored(category_column("x", pd.Series(["KADIN", "ERKEK"]))), Column)
    capitals = names(column, "KADIN", "İZMİR", "IĞDIR", "INDIA")
    assert capitals == names(column, "kadın", "izmir", "Iğdır", "india")
    assert len(set(capitals)) == 4


def test_labels_and_column_names_match_in_either_case():
    frame = pd.DataFrame({"GECİKTİ": ["HAYIR", "Hayır", "EVET", "evet"]})
    assert find_column(frame, "gecikti") == "GECİKTİ"
    assert parse_labels(frame, find_labels(frame, "gecikti", "evet")).tolist() == [0, 0, 1, 1]


def test_a_column_that_a_release_stored_keeps_the_names_that_its_model_knows():
    stored = {"name": "x", "kind": "category", "decimal": ".", "matching": "text", "not_blank": []}
    cells = "Kadın", "KADIN", "İzmir", "izmir"
    assert names(from_stored(stored, Column), *cells) == ["kadın", "kadin", "i\u0307zmir", "izmir"]
