"""How often one-row requests raise a false alarm of drift, how soon a change of units is caught, and at what cost.

    WOCBOTS_DATA=... python -m benchmarks.checks.request_drift [--weeks 200] [--requests 2000]

Each week takes its own training rows from a real table, and its requests from that table's other rows.
"""

import argparse
from collections.abc import Iterator
from time import process_time

import numpy as np

from benchmarks.harness.tables import read
from wocbots.data.cells import Table, take
from wocbots.data.checks.drift import Profile, profiles_of
from wocbots.data.checks.recent_rows import RecentRows
from wocbots.data.columns.inference import choose_columns
from wocbots.data.columns.parsing import parse

TABLES = ("adult", "bank", "credit", "german")
TRAINING_ROWS = (300, 3000)
UNITS = {  # a table's column, and the factor by which a caller gets it wrong
    "age in months": ("adult", "age", 12),
    "hours a day for hours a week": ("adult", "hours", 1 / 5),
    "seconds in minutes": ("bank", "duration", 1 / 60),
    "a balance in cents": ("bank", "balance", 100),
    "a limit in thousands": ("credit", "limit", 1 / 1000),
    "an age times 2.2, as pounds for kilograms": ("credit", "age", 2.2),
    "a sparse gain in cents": ("adult", "gain", 100),
}
LONGEST = 1000  # requests, after which a change counts as missed


class Caller:
    """A table's parsed rows, from which to draw training rows and requests."""

    def __init__(self, table: str) -> None:
        frame, _ = read(table)
        self.rows, self.columns = len(frame), choose_columns(frame, list(frame))[0]
        self.table = parse(frame, self.columns)

    def week(self, seed: int, learned: int, requests: int) -> tuple[dict[str, Profile], Table]:
        random = np.random.default_rng(seed)
        training, rest = np.split(random.permutation(self.rows), [min(learned, self.rows // 2)])
        profiles = profiles_of(take(self.table, training), self.columns)
        return profiles, take(self.table, random.choice(rest, requests))


def one_by_one(table: Table, rows: int) -> Iterator[Table]:
    return (take(table, slice(row, row + 1)) for row in range(rows))


def false_alarms(callers: dict[str, Caller], weeks: int, requests: int) -> None:
    alarms = cells = seconds = 0.0
    for week in range(weeks):
        learned = TRAINING_ROWS[week // len(TABLES) % len(TRAINING_ROWS)]
        profiles, asked = callers[TABLES[week % len(TABLES)]].week(week, learned, requests)
        recent, rows, alarmed = RecentRows(profiles), list(one_by_one(asked, requests)), False
        start = process_time()
        for number, row in enumerate(rows):
            recent.add(row, [str(number)], 1)
            alarmed |= bool(recent.drifted)
        alarms, cells, seconds = (
            alarms + alarmed,
            cells + requests * len(asked),
            seconds + process_time() - start,
        )
    print(f"Weeks with a false alarm: {alarms:.0f} of {weeks}, at {requests:,} one-row requests a week.")
    print(f"The check took {1e6 * seconds / cells:.1f} microseconds for each column of a request.")


def requests_to_catch(caller: Caller, word: str, factor: float, seed: int) -> int:
    """Return how many requests pass between the change and the note. The change follows some honest requests."""
    honest = 100 + 7 * seed
    profiles, asked = caller.week(seed, max(TRAINING_ROWS), honest + LONGEST)
    name = next(each for each in asked if word in each.lower())
    recent, cells = RecentRows(profiles), np.array(asked[name])
    cells[honest:] *= factor
    for number, row in enumerate(one_by_one({name: cells}, len(cells)), 1):
        recent.add(row, (), 1)
        if recent.drifted:
            return number - honest
    return LONGEST


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=200)
    parser.add_argument("--requests", type=int, default=2000)
    chosen, callers = parser.parse_args(), {table: Caller(table) for table in TABLES}
    for what, (table, word, factor) in UNITS.items():
        counts = [requests_to_catch(callers[table], word, factor, seed) for seed in range(20)]
        caught = sum(each < LONGEST for each in counts)
        print(
            f"{what}: caught {caught} of 20 times, after {np.median(counts):.0f} requests, at most {max(counts)}"
        )
    false_alarms(callers, chosen.weeks, chosen.requests)


if __name__ == "__main__":
    main()
