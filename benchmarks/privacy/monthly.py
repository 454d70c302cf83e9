"""A year of monthly trainings, by four parties with hidden labels.

python -m benchmarks.privacy.monthly [--table T] [--seed N]
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.harness import report
from benchmarks.harness.tables import LARGE, Split, split
from benchmarks.harness.targets import Target
from benchmarks.privacy.hidden_labels import HiddenCrowd, roc_auc
from wocbots.data.columns.column import Column
from wocbots.data.labels.sampling import UNSTATED, Sampling
from wocbots.privacy.budget import EPSILON, MAX_EPSILON, epsilon_of
from wocbots.privacy.ledger import Ledger

MONTHS = range(1, 13)
LAUNCH = 11  # the month in which a new product takes half of the sales
WORSE = 0.4  # the share of its negative labels that turn positive


def retrained(
    whole: Split, months: Iterable[int] = MONTHS, dated: bool = False, parties: Sequence[list[str]] = ()
) -> Iterator[HiddenCrowd]:
    """Yield the crowd of each month. A twelfth of the rows come in each, and are `dated` in their order."""
    entries = []
    for month in months:
        count = len(whole.train) * month // len(MONTHS)
        so_far = replace(whole, train=whole.train[:count], train_labels=whole.train_labels[:count])
        sampling = Sampling(time_column=Column("day", "number"), times=np.arange(count, dtype=float))
        crowd = HiddenCrowd(so_far, EPSILON, parties, entries, month, sampling if dated else UNSTATED)
        entries = crowd.entries
        yield crowd


def with_the_same_people(whole: Split) -> Split:
    """Deal the rows out to people who come every month, and launch a product that is riskier than the others."""
    random, people = np.random.default_rng(0), len(whole.train) // len(MONTHS)
    rows = np.arange(people * len(MONTHS))
    launched = (rows // people + 1 >= LAUNCH) & (random.random(len(rows)) < 0.5)
    products = np.where(launched, "new", random.choice(["a", "b", "c"], len(rows)))
    return replace(
        whole,
        train=whole.train[: len(rows)].assign(product=products).set_axis(rows % people),
        train_labels=whole.train_labels[rows] | (launched & (random.random(len(rows)) < WORSE)),
        test=whole.test.assign(product="new"),
        test_labels=whole.test_labels | (random.random(len(whole.test)) < WORSE),
    )


def losses(crowd: HiddenCrowd) -> tuple[float, float]:
    """Return the least and the greatest ε that anyone has lost."""
    totals = Ledger(crowd.entries).totals(crowd.entries)
    return epsilon_of(totals.min()), epsilon_of(totals.max())


def one_row_each(whole: Split) -> Iterator[Target]:
    aucs, rows = {}, []
    for name, months, dated in (
        ("once", [12], False),
        ("monthly", MONTHS, False),
        ("monthly, --time", MONTHS, True),
    ):
        *_, last = retrained(whole, months, dated)
        aucs[name] = roc_auc(whole.test_labels == 1, last.probability())
        rows.append([name, f"{aucs[name]:.3f}", *(f"{each:.2f}" for each in losses(last))])
        yield Target(f"The greatest ε, trained {name}", round(losses(last)[1], 6), at_most=EPSILON)
        if name != "once":
            yield Target(f"ROC AUC lost, trained {name}", aucs["once"] - aucs[name], at_most=0.01)
    print(report.markdown(["Trained", "ROC AUC", "least ε", "greatest ε"], rows))


def same_people(whole: Split) -> Iterator[Target]:
    whole, rows = with_the_same_people(whole), []
    for month, crowd in zip(MONTHS, retrained(whole, dated=True), strict=True):
        said, true = crowd.probability().mean(), whole.test_labels.mean()
        if month == 1 or month >= LAUNCH - 1:
            rows.append(
                [str(month), f"{losses(crowd)[1]:.2f}", f"{crowd.spending.left_out:,}", f"{said:.2f}"]
            )
    print(report.markdown(["Month", "greatest ε", "left out", f"new product (truly {true:.2f})"], rows))
    yield Target("The greatest ε of people who come every month", losses(crowd)[1], at_most=MAX_EPSILON)
    yield Target("Error in the new product's rate", abs(said - true), at_most=0.15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--table", choices=LARGE, default="credit")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    whole = split(options.table, options.seed)
    targets = [*one_row_each(whole), *same_people(whole)]
    print(report.markdown(["", "Target", "Measured", ""], (each.cells for each in targets)))


if __name__ == "__main__":
    main()
