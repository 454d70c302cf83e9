"""Telling a batch that is unlike the training rows."""

import numpy as np
import pytest

from wocbots.data.cells import Categories
from wocbots.data.checks.drift import drift_notes, profile_of, profiles_of
from wocbots.data.columns.column import Column

COLUMNS = [Column("amount", "number"), Column("town", "category"), Column("day", "date")]


def table(rows, seed, towns=300):
    random = np.random.default_rng(seed)
    return {
        "amount": np.where(random.random(rows) < 0.1, np.nan, random.standard_cauchy(rows)),
        "town": Categories(tuple(map(str, range(towns))), random.zipf(1.3, rows) % towns),
        "day": random.random(rows) + seed,
    }


@pytest.mark.parametrize("trained", [40, 5000])
def test_chance_alone_gets_no_note(trained):
    profiles = profiles_of(table(trained, 0), COLUMNS)
    batches = [(table(rows, seed), rows) for seed in range(1, 40) for rows in (1, 30, 3000)]
    assert not any(drift_notes(profiles, *each) for each in batches)


def test_each_column_that_differs_is_named():
    profiles, batch = profiles_of(table(2000, 0), COLUMNS), table(300, 1)
    batch = {"amount": batch["amount"] * 1e6, "town": table(300, 1, 2)["town"], "day": np.full(300, np.nan)}
    notes = drift_notes(profiles, batch, 300)
    assert "times larger" in notes["amount"] and "mix" in notes["town"] and "100% blank" in notes["day"]


def test_counts_weigh_like_repeated_rows():
    numbers, counts = np.array([np.nan, 0, 1, 2, 30]), np.array([3, 1, 0, 7, 2])
    weighted, repeated = (
        profile_of(numbers, COLUMNS[0], counts),
        profile_of(numbers.repeat(counts), COLUMNS[0]),
    )
    assert weighted.quantiles == repeated.quantiles and weighted.filled == pytest.approx(10 / 13)


def test_the_largest_numbers_overflow_nothing():
    numbers = np.tile([-1.7e308, 1.7e308, 1.0], 50)
    with np.errstate(all="raise"):
        assert not drift_notes({"amount": profile_of(numbers, COLUMNS[0])}, {"amount": numbers}, 150)
