"""Which new copies of a party's table are refused."""

import numpy as np
import pandas as pd
import pytest

from wocbots.data.columns.column import Column
from wocbots.party.data.refresh_checks import drift, faults, reference_of
from wocbots.party.data.row_index import Dating
from wocbots.party.data.sizes import Sizes
from wocbots.party.data.snapshot import Snapshot

COLUMNS = [
    *(Column(name, "number") for name in ("income", "change", "arrears", "sex", "tenure", "bonus")),
    *(Column(name, "category") for name in ("tier", "region")),
    Column("seen", "date"),
]


def customers(rows, seed=0, first=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"{number:07}" for number in range(first, first + rows)],
            "income": random.lognormal(10, 0.6, rows).round(),
            "change": random.normal(size=rows),
            "arrears": random.lognormal(5, 1, rows) * (random.random(rows) < 0.08),
            "sex": random.integers(1, 3, rows),
            "tenure": random.integers(0, 120, rows),
            "bonus": np.where(random.random(rows) < 0.15, random.lognormal(6, 1, rows), np.nan),
            "tier": random.choice(["gold", "basic"], rows),
            "region": random.choice(["north", "south", "east"], rows),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 30, rows), "D"),
        }
    )


def copy_of(frame):
    snapshot = Snapshot(frame, "id", Dating("month") if "month" in frame else None)
    snapshot.read_as(COLUMNS)
    return snapshot


def found(old, new, trained=None):
    reference = reference_of(copy_of(old if trained is None else trained), COLUMNS)
    return " ".join(faults(reference, Sizes(), copy_of(old), copy_of(new)))


def a_month_later(old, seed):
    """Some leave, some join with no history, some rows change altogether, and all that counts time moves on."""
    random, rows = np.random.default_rng(seed), len(old)
    new = old.assign(
        income=old.income * random.lognormal(0.01, 0.05, rows),
        change=random.normal(size=rows),
        tenure=old.tenure + 1,
        seen=old.seen + pd.Timedelta(days=30),
    )
    redrawn = random.random(rows) < random.random()
    new = pd.concat([new[~redrawn], customers(rows, seed + 1000)[redrawn]]).sample(
        frac=0.9, random_state=seed
    )
    joined = customers(int(rows * random.random()) + 1, seed + 2000, first=rows)
    return pd.concat(
        [new, joined.assign(tenure=random.integers(0, 3, len(joined)), bonus=np.nan, tier="basic")]
    )


def test_honest_refreshes_are_taken():
    olds = [customers((40, 300, 3000)[seed % 3], seed) for seed in range(45)]
    assert not any(found(old, a_month_later(old, seed)) for seed, old in enumerate(olds))


def test_wholly_other_ids_of_the_same_kind_are_taken():
    assert not found(customers(500), customers(450, seed=1, first=500))


def some(frame, share):
    return np.arange(len(frame)) < share * len(frame)


BAD = {
    '"income" is about 1,000 times smaller': lambda old: old.assign(income=old.income / 1000),
    '"income" is about 2.2 times larger': lambda old: old.assign(income=(old.income * 2.2).round(-3)),
    '"arrears" is about 1,000 times smaller': lambda old: old.assign(arrears=old.arrears / 1000),
    '"change" is about 1,000 times smaller': lambda old: old.assign(change=old.change / 1000),
    "100 times larger in 10% of its cells": lambda old: old.assign(
        income=old.income.mask(some(old, 0.1), old.income * 100)
    ),
    "times smaller for the new ids": lambda old: pd.concat(
        [old, customers(60, 1, len(old)).eval("income = income / 1000")]
    ),
    '" swapped.': lambda old: old.assign(tier=old.tier.map({"gold": "basic", "basic": "gold"})),
    '"sex" has "': lambda old: old.assign(sex=3 - old.sex),
    "swapped, with others": lambda old: old.assign(
        region=old.region.map({"north": "south", "south": "east", "east": "north"})
    ),
    'such as "tier one" for "gold"': lambda old: old.assign(tier=old.tier.replace("gold", "tier one")),
    '"tier" has another mix': lambda old: old.assign(tier="basic"),
    '"income" is 100% blank, and was 0%': lambda old: old.assign(income=np.nan),
    '"tier" is 40% blank': lambda old: old.assign(tier=old.tier.mask(some(old, 0.4))),
    '"bonus" is 100% blank': lambda old: old.assign(bonus=np.nan),
    '"bonus" is 0% blank': lambda old: old.assign(bonus=old.bonus.fillna(0)),
    '"arrears" is zero in 100%': lambda old: old.assign(arrears=0),
    '"change" runs the other way': lambda old: old.assign(change=-old.change),
    '"change" is markedly higher': lambda old: old.assign(change=old.change + 1),
    '"income" holds the same values at other ids': lambda old: old.assign(income=np.sort(old.income)),
    '"seen" has moved by 4 years': lambda old: old.assign(seen=old.seen - pd.Timedelta(days=1462)),
    "It has 200 ids, and had 800.": lambda old: old[:200],
    "100% of its ids are spelled another way": lambda old: old.assign(id=old.id.astype(int)),
    '"income" is about 1,000 times larger.': lambda old: customers(800, 0, 800).eval(
        "income = income * 1000"
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_refresh_is_named(message):
    old = customers(800)
    assert message in found(old, BAD[message](old))


def test_a_swap_shows_among_ordinary_updates():
    old = customers(800)
    updated = old.assign(tier=old.tier.mask(some(old, 0.2), customers(800, 1).tier))
    assert "swapped" in found(old, BAD['" swapped.'](updated))


def test_slow_drift_is_reported_and_then_refused_at_ten_times():
    first = customers(800)
    copies = [first.assign(income=first.income * 1.3**step) for step in range(11)]
    reference = reference_of(copy_of(first), COLUMNS)
    assert not drift(reference, copy_of(customers(800, seed=1)))
    assert drift(reference, copy_of(copies[2])) == {"income": "is about 1.7 times larger"}
    refused = [step for step in range(1, 11) if found(copies[step - 1], copies[step], trained=first)]
    assert refused == [9]  # 1.3 ** 9 is the first past 10, and the next follows only if the owner accepts it


def history(*months):
    return pd.concat(rows.assign(month=month) for month, rows in months)


def test_dated_rows_are_compared_by_each_ids_latest_and_by_date():
    rows = customers(500)
    january, february = ("2024-01-31", rows), ("2024-02-29", a_month_later(rows, 0))
    spoilt = rows.assign(income=rows.income / 1000)
    assert not found(history(january), history(january, february))
    assert "1,000 times smaller" in found(history(january), history(january, ("2024-02-29", spoilt)))
    both = history(january, ("2024-02-29", rows))
    assert "1,000 times smaller" in found(both, history(("2024-01-31", spoilt), ("2024-02-29", rows)))
    assert "It has 500 rows, and had 1,000" in found(both, history(("2024-02-29", rows)))


def test_rows_dated_in_the_future_are_neither_judged_nor_part_of_the_reference():
    rows = customers(500)
    wild = customers(5000, 1).assign(income=1, tier="x")
    past, planted = history(("2024-01-31", rows)), history(("2024-01-31", rows), ("2200-01-01", wild))
    assert not found(past, planted) and not found(planted, past)
    later = copy_of(history(("2024-01-31", rows), ("2024-06-30", wild)))
    assert reference_of(later, COLUMNS, until=19_800) == reference_of(copy_of(past), COLUMNS)


def test_a_history_may_drop_its_first_month_but_not_its_last():
    months = [(f"2024-{month:02}-01", customers(100)) for month in range(1, 11)]
    assert not found(history(*months), history(*months[1:]))
    assert "stopped early" in found(history(*months), history(*months[:-1]))
