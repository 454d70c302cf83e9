"""What a crowd of format 5 had spent enters the ledger at each person's true value."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from wocbots.client.local import LocalCrowd
from wocbots.data.ids.digests import digests
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.privacy.ledger import DAY, Cohort, Ledger
from wocbots.store.at_rest import reading

RELEASED = Path(__file__).parents[1] / "released/23750db/served/served.crowd"
SPENT = rho_of(8) + rho_of(3)  # by its two trainings, of the same 220 rows
ROWS = np.arange(220)
# Customer 0 has twelve rows, and 1 has twenty that were held back. All the others have one.
CUSTOMERS, IS_LEARNED = np.select([ROWS < 12, ROWS >= 200], [0, 1], ROWS), ROWS < 200
LOANS = [f"loan {row}" for row in ROWS]


@pytest.fixture
def path(tmp_path):
    """The released file, as if it had been trained with --group, and 400 days ago."""
    with closing(sqlite3.connect(path := Path(shutil.copy(RELEASED, tmp_path)))) as file, file:
        for training, packed in file.execute("SELECT training, arrays FROM training_rows").fetchall():
            arrays = {
                **np.load(BytesIO(packed)),
                "groups": CUSTOMERS,
                "rehearsal": IS_LEARNED.astype(np.int8) - 1,
            }
            np.savez(packed := BytesIO(), **arrays)
            row = json.dumps(LOANS), packed.getvalue(), training
            file.execute("UPDATE training_rows SET ids = ?, arrays = ? WHERE training = ?", row)
        file.execute("UPDATE crowds SET crowd = json_set(crowd, '$.group_column', 'Customer')")
        file.execute("UPDATE trusts SET saved_at = datetime(?, 'unixepoch')", [time.time() - 400 * DAY])
    return path


def totals(path):
    """Return the totals of a customer with twelve rows, of one with a single row, and of the one held back."""
    with reading(path) as file:
        ledger = Ledger(file.label_answers.entries())
    return ledger.totals(ledger.entries)[ledger.person_of(digests([LOANS[0], LOANS[100], LOANS[-1]]))]


def test_twelve_rows_cost_144_times_as_much_as_one(path):
    assert totals(path) == approx([144 * SPENT, SPENT, 0])
    budget = LocalCrowd(path).status().label_budget
    assert (budget.epsilon, budget.year_epsilon, budget.people) == (approx(epsilon_of(144 * SPENT)), 0, 189)


def test_a_failed_training_is_charged_to_every_row_and_counts_for_this_year(path):
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("INSERT INTO label_answers VALUES (X'00', 'bank', 0.01, ?)", [bytes(16)])
    assert totals(path) == approx([144 * (SPENT + 0.01), SPENT + 0.01, 400 * 0.01])
    assert LocalCrowd(path).status().label_budget.year_epsilon == approx(epsilon_of(400 * 0.01))


def test_a_repeated_training_that_was_given_the_same_answers_is_not_charged_again(path):
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("UPDATE crowds SET crowd = json_set(crowd, '$.epsilon', 8.0)")
        file.execute("DELETE FROM label_answers WHERE rowid > 6")
    assert totals(path) == approx([144 * rho_of(8), rho_of(8), 0])


def test_a_customer_keeps_the_whole_total_when_a_later_file_has_only_some_of_the_rows(path):
    ids, zeros = digests([LOANS[11], "a new loan"]), np.zeros(2, int)
    coming = Cohort("", ids, digests(["0", "0"]), zeros, zeros, zeros > 0, group_column="customer")
    with reading(path) as file:
        ledger = Ledger(file.label_answers.entries(), coming)
    assert ledger.totals(ledger.entries)[ledger.person_of(ids)] == approx([144 * SPENT] * 2)
