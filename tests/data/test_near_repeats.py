"""Rows that are one case again and again are noticed, and rows that are merely alike are not."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.checks.repeat_tables import DERIVED, in_months, made_up_customers, tenure
from wocbots.data.checks.repeats import near_repeats
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse
from wocbots.training.repeats import groups_noticed


def cells_of(frame):
    return parse(frame, choose_columns(frame, list(frame))[0])


def customers(count, months, steady, changing=0, noise=0.0):
    random, owners = np.random.default_rng(0), np.arange(count).repeat(months)
    own = random.normal(size=(count, steady))[owners] + random.normal(0, noise, (len(owners), steady))
    return pd.DataFrame(np.c_[own, random.normal(size=(len(owners), changing))]).add_prefix("x"), owners


def as_a_lender_keeps_them():
    random, owners = np.random.default_rng(0), np.arange(500).repeat(np.arange(500) % 12 + 1)
    steady = {
        "age": random.integers(20, 75, 500),
        "income": random.lognormal(10.5, 0.5, 500).round(-2),
        "region": random.choice(list("abcdefg"), 500),
        "limit": random.choice([1000, 2000, 5000, 10_000], 500),
    }
    frame = pd.DataFrame(steady).iloc[owners]
    return frame.assign(
        balance=random.exponential(900, len(owners)), late=random.poisson(0.4, len(owners))
    ), owners


@pytest.mark.parametrize(
    ("frame", "owners"),
    [
        customers(400, 10, steady=8, noise=0.05),
        customers(400, 10, steady=8, noise=0.2),
        customers(400, 10, steady=3, changing=7),
        customers(400, 10, steady=2, changing=3),
        customers(400, 10, steady=4, changing=4, noise=0.05),
        customers(2000, 2, steady=8, noise=0.05),
        customers(40, 100, steady=8, noise=0.05),
        as_a_lender_keeps_them(),
    ],
    ids=[
        "jittered",
        "blurred",
        "few steady columns",
        "two steady columns",
        "half and half",
        "pairs",
        "long series",
        "lender",
    ],
)
def test_a_customers_rows_are_put_together(frame, owners):
    cases = near_repeats(cells_of(frame))
    together = (cases[1:] == cases[:-1])[owners[1:] == owners[:-1]]
    assert together.mean() > 0.95 and cases.max() > 0.6 * owners.max()


@pytest.mark.parametrize("columns", [2, 3, 8, 40])
def test_independent_rows_are_not_even_if_their_columns_go_together_or_have_few_values(columns):
    values = np.random.default_rng(0).normal(size=(3000, columns))
    for each in (values, values + 5 * values[:, :1], values.round(), values.round(1), values.clip(0)):
        assert near_repeats(cells_of(pd.DataFrame(each).add_prefix("x"))) is None


@pytest.mark.parametrize("name", ["movies", "airline", "adult", "bank", "credit", "german", "cancer"])
def test_no_benchmark_table_has_near_repeats_nor_any_partys_share_of_it(data, name):
    table = cells_of(pd.read_csv(data / f"tables/{name}.csv").drop(columns=["id", "outcome"]))
    for columns in (list(table), *(list(table)[first::4] for first in range(4))):
        assert near_repeats({each: table[each] for each in columns}) is None


@pytest.mark.parametrize("derive", DERIVED)
@pytest.mark.parametrize("other_columns", [0, 2])
def test_columns_that_follow_from_others_make_no_repeats(derive, other_columns):
    random = np.random.default_rng(0)
    frame = made_up_customers(1500, random).iloc[:, :other_columns].join(derive(1500, random))
    assert near_repeats(cells_of(frame)) is None


@pytest.mark.parametrize("derive", DERIVED)
def test_a_customers_months_are_put_together_though_columns_follow_from_others(derive):
    random = np.random.default_rng(0)
    frame = in_months(made_up_customers(300, random).join(derive(300, random)), random)
    cases, owners = near_repeats(cells_of(frame.reset_index(drop=True))), frame.index.to_numpy()
    assert (cases[1:] == cases[:-1])[owners[1:] == owners[:-1]].mean() > 0.95
    assert cases.max() > 0.9 * owners.max()


def test_a_customers_months_are_found_though_all_else_follows_from_the_customers_name():
    frame, owners = as_a_lender_keeps_them()
    cases = near_repeats(cells_of(frame.assign(customer=[f"c{each}" for each in owners])))
    assert cases.max() == pytest.approx(owners.max(), rel=0.05)


def test_fit_gives_each_customer_with_a_date_and_its_tenure_a_group_and_no_note():
    random = np.random.default_rng(0)
    frame = made_up_customers(1500, random)[["age", "income"]].join(tenure(1500, random))
    groups, notes = groups_noticed(cells_of(frame), random.random(1500) < 0.3)
    assert len(set(groups)) == 1500 and not notes
