"""How often a node refuses an honest refresh of its table, and how often it takes a bad one.

WOCBOTS_DATA=... python -m benchmarks.checks.refreshes [SEEDS [FIRST_SEED]]

Each of the seven tables is one party with all of its columns, whole and cut to 300 rows.
"""

import os
import sys
from collections import Counter
from io import StringIO
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from wocbots.data.checks.drift import drift_notes, profiles_of
from wocbots.data.columns.parsing import parse
from wocbots.party.data.refresh_checks import faults, reference_of
from wocbots.party.data.row_index import Dating
from wocbots.party.data.sizes import Sizes
from wocbots.party.data.snapshot import Snapshot

TABLES = ("movies", "airline", "adult", "bank", "credit", "german", "cancer")
SMALL, MEDIUM = 300, 3000


def read(table):
    return pd.read_csv(Path(os.environ["WOCBOTS_DATA"], "tables", f"{table}.csv")).drop(columns="outcome")


def copy_of(frame, dating=None):
    snapshot = Snapshot(frame, "id", dating)
    names = list(frame.columns.drop(snapshot.key_columns))
    columns = Snapshot(frame.iloc[:5000].assign(id=range(min(len(frame), 5000))), "id")
    columns.prepare(names, [])
    snapshot.read_as(columns.columns.values())
    return snapshot, list(columns.columns.values())


def judge(old, dating=None):
    """A function that gives the faults of a copy that follows `old`."""
    last, columns = copy_of(old, dating)
    reference = reference_of(last, columns)

    def faults_of(frame):
        (new := Snapshot(frame, "id", dating)).read_as(columns)
        return faults(reference, Sizes().based_on(last.index), last, new)

    return faults_of


def amounts(frame):
    numbers = frame.select_dtypes("number").drop(columns=["id", "release_year"], errors="ignore")
    return [name for name in numbers if frame[name].nunique() > 50]


def honest(old, spare, random):
    """`spare` has as many rows again, of other ids."""
    rows, measured = len(old), amounts(old)
    yield "growth of 1% to 100%", pd.concat([old, spare[: int(rows * random.uniform(0.01, 1))]])
    extreme = spare.sort_values(random.choice(measured))[: rows // 3]
    yield "growth by a third, all low in one column", pd.concat([old, extreme])
    gone = int(rows * random.uniform(0.01, 0.3))
    yield "up to 30% of ids replaced", pd.concat([old[gone:], spare[:gone]]).sample(frac=1, random_state=0)
    yield "up to 25% of ids removed", old[int(rows * random.uniform(0, 0.25)) :]
    yield "all ids replaced", spare
    updated = int(rows * random.uniform(0.01, 1))
    changed = spare[:updated].assign(id=old["id"].to_numpy()[:updated])
    yield "1% to 100% of rows updated", pd.concat([changed, old[updated:]])
    rise = random.uniform(1, 1.05) * random.lognormal(0, 0.03, (rows, len(measured)))
    yield "amounts up by 0 to 5%, with noise", old.assign(**old[measured] * rise)
    blanked = old.drop(columns="id").mask(random.random((rows, old.shape[1] - 1)) < random.uniform(0, 0.05))
    yield "up to 5% of cells blanked", old.assign(**blanked)


def bad(old, random):
    amount = random.choice(amounts(old))
    yield "units divided by 1,000", old.assign(**{amount: old[amount] / 1000})
    yield "pounds for kilograms", old.assign(**{amount: old[amount] * 2.2046})
    yield "a column sorted on its own", old.assign(**{amount: np.sort(old[amount])})
    yield "a column gone blank", old.assign(**{random.choice(old.columns.drop("id")): np.nan})
    yield "cut to a quarter", old[: len(old) // 4]
    yield "cut at 50% to 94%", old[: int(len(old) * random.uniform(0.5, 0.94))]
    yield "cut at 70%, and in a new order", old.sample(frac=0.7, random_state=0)
    if coded := [name for name in old if 1 < old[name].nunique() <= 50]:
        one, other = old[name := random.choice(coded)].value_counts().index[:2]
        yield (
            "the two commonest codes swapped",
            old.assign(**{name: old[name].replace({one: other, other: one})}),
        )


def months(credit):
    """Six real months of each cardholder's bill, payment and arrears, April to September 2005."""
    for back, arrears in zip(range(6, 0, -1), (6, 5, 4, 3, 2, 0), strict=True):
        names = {f"BILL_AMT{back}": "bill", f"PAY_AMT{back}": "paid", f"PAY_{arrears}": "arrears"}
        yield credit[["id", *names]].rename(columns=names).assign(month=f"2005-{10 - back:02}-28")


def real_months(credit):
    monthly = list(months(credit))
    for count in range(1, len(monthly)):
        last, new = (each.drop(columns="month") for each in monthly[count - 1 : count + 1])
        yield "a real month in place of the last", judge(last)(new)
        history = judge(pd.concat(monthly[:count]), Dating("month"))
        yield "a real month added to dated rows", history(pd.concat(monthly[: count + 1]))


def life(frame, random):
    """Yield a party's first copy and 18 more, with turnover at its own rate, and now and then erasures."""
    rows = len(frame)
    turnover, growth = random.uniform(0, 0.15), random.uniform(-0.01, 0.02)
    order = random.choice(["oldest first", "newest first", "any"])
    held, joined = np.arange(rows), rows
    for _ in range(19):
        listed = {"oldest first": held, "newest first": held[::-1], "any": random.permutation(held)}[order]
        yield frame.iloc[listed % rows].assign(id=listed)
        erased = random.uniform(0, 0.05) if random.random() < 0.2 else 0
        leaving = turnover * random.lognormal(0, 0.2) + erased
        joining = random.poisson(max(turnover + growth, 0) * rows * random.lognormal(0, 0.2))
        held = np.concatenate([held[random.random(len(held)) >= leaving], joined + np.arange(joining)])
        joined += joining


def lives(frame, random):
    """Judge each refresh of a life as a node does, whose owner accepts any that is refused. Then cut the last one."""
    first, *later = life(frame, random)
    last, columns = copy_of(first)
    reference, sizes = reference_of(last, columns), Sizes().based_on(last.index)

    def faults_of(copy):
        copy.read_as(columns)
        return faults(reference, sizes, last, copy)

    for rows in later:
        found = faults_of(new := Snapshot(rows, "id"))
        yield "honest", "18 in a row, with turnover and erasures", found
        last, sizes = new, sizes.then(new.index)
        sizes = sizes.based_on(new.index) if found else sizes
    yield "bad", "cut at 70% after those 18", faults_of(Snapshot(rows[: len(rows) * 7 // 10], "id"))


def batch_notes(old, spare):
    _, columns = copy_of(old)
    profiles = profiles_of(parse(old, columns), columns)
    for rows in (30, 100, len(spare)):
        yield drift_notes(profiles, parse(spare[:rows], columns), rows)


def million_rows():
    frame = read("adult").sample(1_000_000, replace=True, random_state=0).assign(id=range(1_000_000))
    frame.astype({"id": str}).to_csv(text := StringIO(), index=False)
    text.seek(0)
    started = process_time()
    last, columns = copy_of(frame := pd.read_csv(text, dtype=str))
    reading, reference = process_time() - started, reference_of(last, columns)
    new, _ = copy_of(frame.assign(age=(frame["age"].astype(int) + 1).astype(str)))
    started = process_time()
    assert not faults(reference, Sizes(), last, new)
    checking = process_time() - started
    print(
        f"1,000,000 rows of {len(columns)} columns, in CPU time: reading {reading:.1f} s, checking {checking:.1f} s"
    )


def main(seeds=5, first=0):
    tried, refused = Counter(), Counter()

    def count(group, kind, found, where):
        tried[group, kind] += 1
        refused[group, kind] += bool(found)
        if bool(found) != (group == "bad"):
            print(f"wrong on {where}, {kind}: {found}", file=sys.stderr)

    for table, most, seed in product(TABLES, (SMALL, None), range(first, first + seeds)):
        random, frame = np.random.default_rng(seed), read(table).sample(frac=1, random_state=seed)
        rows = min(most or len(frame), len(frame) // 2)
        faults_of, where = judge(old := frame[:rows]), f"{rows:,} rows of {table}"
        for kind, new in honest(old, spare := frame[rows : 2 * rows], random):
            count("honest", kind, faults_of(new), where)
        for kind, new in bad(old, random):
            count("bad", kind, faults_of(new), where)
        for group, kind, found in lives(old[:MEDIUM], random):
            count(group, kind, found, where)
        for notes in batch_notes(old, spare):
            count("batch", "honest, of 30 rows or more", notes, where)
        for kind, found in real_months(frame[:most]) if table == "credit" and (most or seed == first) else ():
            count("honest", kind, found, where)
    for group, kind in sorted(tried, key=lambda key: key[0]):
        print(f"{group:7}{kind:45}{refused[group, kind]:5} of {tried[group, kind]}")
    million_rows()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
