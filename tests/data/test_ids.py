import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wocbots.data.few_rows import read_few_ids
from wocbots.data.ids.canonical import read_id, read_ids, read_named_ids, require_unique
from wocbots.data.ids.fingerprints import hashed_order
from wocbots.data.ids.near_misses import near_misses, rounding_note
from wocbots.data.read.reading import read_table
from wocbots.data.writing import write_csv
from wocbots.errors import InputError
from wocbots.store.id_lists import as_json

GUID = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
LONG = np.random.default_rng(0).integers(10**17, 10**18, 200)


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        ([" 007 ", "NA", "aB", "1.0", " ", None], ["007", "NA", "aB", "1", "", ""]),
        ([7.0, None, 1.5], ["7", "", "1.5"]),
        ([1234567890123456789, -5], ["1234567890123456789", "-5"]),
    ],
)
def test_ids_are_read_from_text_and_from_numbers(cells, ids):
    assert read_ids(pd.DataFrame({"ID": cells}), "id") == ids


def test_repeated_ids_are_counted_and_a_few_shown():
    require_unique(["7", "007", "a", "A"], "loans.csv")
    with pytest.raises(InputError, match=r'loans\.csv repeats 4 ids: "a", "b", "c" and more\.'):
        require_unique(list("abcdeabcd"), "loans.csv")


def test_a_blank_id_is_refused():
    with pytest.raises(InputError, match=r"has 1 blank id, in row 2\."):
        require_unique(["a", ""], "loans.csv")


def test_ids_that_we_wrote_are_read_back(tmp_path):
    ids = ["-Nx3a", "@bob", "+44 20 7946", "=1", "a;=1", "-5", "'-5", "'t Hooft", "O'Neil"]
    write_csv([pd.DataFrame({"id": ids, "p": 0.5})], tmp_path / "out.csv")
    assert read_ids(read_table(tmp_path / "out.csv"), "id") == ids


@pytest.mark.parametrize(
    ("canonical", "spellings"),
    [
        (
            "1001",
            [1001, 1001.0, "1001.0", "1001,00", "1001.000", "1.001000e+03", Decimal("1001.00"), b"1001"],
        ),
        ("1001", ["\uff11\uff10\uff10\uff11", "\u200e1001\u00a0", "\ufeff1001", np.float32(1001)]),
        ("100000", ["1e+05", "100,000", "100\u00a0000"]),
        ("12345600", ["1.23456E7"]),
        ("7", [Decimal("7.000")]),
        ("0", [Decimal("0E-10")]),
        ("123456789012345678", [Decimal("123456789012345678.0000000000")]),
        ("007", ['="007"']),
        ("Zo\u00eb", ["Zoe\u0308"]),
        (GUID, [GUID.upper(), f"{{{GUID}}}", UUID(GUID), UUID(GUID).bytes]),
        ("00ff10", [b"\x00\xff\x10"]),
    ],
)
def test_ids_that_are_the_same_to_a_person_have_one_form(canonical, spellings):
    assert set(read_ids(pd.DataFrame({"id": spellings}, dtype=object), "id")) == {canonical}
    assert read_named_ids(spellings) == [canonical]


@pytest.mark.parametrize(
    "text", ["007", "007.0", "1.10", "1.000", "1.001", "1E5", "1.55e1", "aB", "x²", "1.0.0"]
)
def test_an_id_that_may_be_another_stays_as_it_is(text):
    assert read_id(text) == text


@given(st.text("019.,eE+-=\"' {\u200b\uff11\u0308", max_size=9))
def test_the_canonical_form_of_a_canonical_id_is_itself(text):
    assert read_id(read_id(text)) == read_id(text)


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([5, float(LONG[0])]),
        pd.Series(["a", float(LONG[0])], dtype=object),
        pd.Series([5, 123456789], dtype="float32"),
        pd.Series([5, 123456789], dtype="Float32"),
        *(pd.Series(["5", text]) for text in ["1.2345678901234568e+17", "1,23457E+11", "1.23457e+06"]),
        *(pd.Series(["5", text]) for text in ["123456789012345680.0", "1.234567e+08", "1.23E+08"]),
    ],
)
def test_an_id_that_a_float_has_rounded_is_refused_with_the_cause(cells):
    with pytest.raises(InputError, match=r'row 2 of column "id" .* lost its last digits'):
        read_ids(pd.DataFrame({"id": cells}), "id")
    with pytest.raises(InputError):
        read_few_ids(list(cells.to_numpy()))


@pytest.mark.parametrize(
    "rounded", [lambda n: int(float(n)), lambda n: int(Decimal(repr(float(n)))), lambda n: n // 1000 * 1000]
)
def test_ids_that_came_back_from_a_float_as_integers_get_a_note(rounded):
    assert "lost their last digits" in rounding_note([str(rounded(each)) for each in LONG.tolist()], "a.csv")
    assert not rounding_note(map(str, LONG), "a.csv")


@pytest.mark.parametrize(
    "written",
    ["+905321234567", "+90 532 123 45 67", "90-532-123-4567", "+90 (532) 123-4567", "0090 532 1234567"],
)
def test_phone_numbers_that_differ_only_in_punctuation_are_near_misses(written):
    assert near_misses(["905321234567"], [written]) == near_misses([written], ["905321234567"]) == 1
    assert near_misses(["905321234568"], [written]) == 0


def test_short_ids_that_differ_in_a_dash_are_no_near_misses():
    assert near_misses(["1-23", "5"], ["12-3", "-5"]) == 0


def test_near_misses_count_what_a_float_or_a_format_changed():
    whole, rounded = [str(each) for each in LONG], [str(int(float(each))) for each in LONG]
    assert near_misses(rounded, whole) == len(set(whole) - set(rounded)) > 150
    assert near_misses(["7", "ab", "1001", "9"], ["007", "AB", "1.001", "9", "8"]) == 3


SOME_IDS = st.lists(st.text("a1", max_size=20) | st.text('a"\\\0é, ', max_size=20), max_size=12)


@given(SOME_IDS, SOME_IDS)
def test_the_hashed_order_of_two_ids_depends_on_no_other(ids, others):
    def ordered(given):
        return [given[row] for row in hashed_order(given)]

    assert sorted(alone := ordered(ids)) == sorted(ids)
    assert [each for each in ordered([*set(others) - set(ids), *ids[::-1]]) if each in ids] == alone


@pytest.mark.parametrize("form", ["{}", "{:030}", "{}-of-one-long-family"])
def test_the_hashed_order_does_not_follow_the_ids(form):
    order = hashed_order([form.format(number) for number in range(10_000)])
    assert abs(np.corrcoef(order, np.arange(10_000))[0, 1]) < 0.04
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.04


@given(SOME_IDS)
def test_a_list_of_ids_is_stored_as_json_would_write_it(ids):
    assert as_json(ids) == json.dumps(ids)
    assert as_json(ids, ensure_ascii=False) == json.dumps(ids, ensure_ascii=False)
