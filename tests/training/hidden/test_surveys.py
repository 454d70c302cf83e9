"""Agents with hidden labels and more columns or categories than their bits would cover."""

import numpy as np
import pytest

from benchmarks.privacy import wide_tables
from benchmarks.privacy.hidden_labels import CLEAR, HiddenCrowd
from benchmarks.privacy.wide_tables import STRONG, many_categories, many_columns
from wocbots.crowd.models.additive import FEW, Axis, Effects
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column
from wocbots.learners.additive.bins import fit_bins
from wocbots.learners.additive.learner import SumsLearner
from wocbots.learners.additive.limits import NAMES_STEP, count_names
from wocbots.learners.additive.messages import Briefing, Offer
from wocbots.privacy.budget import rho_of
from wocbots.privacy.encrypted_sums import LONGEST, longest_row, plain_sums
from wocbots.privacy.ledger import Ledger


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    random = np.random.default_rng(0)
    monkeypatch.setattr(
        "benchmarks.privacy.hidden_labels.with_noise",
        lambda sums, size: sums + random.normal(0, size, len(sums)).round().astype(int),
    )


def budget_for_codes(split):
    """The part of the first question's squared length that goes to the codes, beside a column of noise."""
    crowd = HiddenCrowd(split, 4, [["code", "a"]])
    question = next(CLEAR.open(each.asked) for each in crowd.entries if each.agent and each.stage == 0)
    squares = {
        question.cuts[table.cuts[0]].input: np.square(table.values).sum(axis=2).mean()
        for table in question.tables
    }
    return squares.get("code", 0) / sum(squares.values())


def test_three_strong_columns_are_found_among_many():
    split = many_columns(150, 2000, seed=0)
    everything = wide_tables.auc(split, [list(split.train)])
    assert everything > wide_tables.auc(split, [STRONG]) - 0.03


def test_each_of_many_categories_gets_its_own_effect():
    split = many_categories(150, 4000, seed=0)
    assert wide_tables.auc(split, [["code"]]) > wide_tables.own_rates_auc(split) - 0.04


def test_categories_get_most_of_the_budget_only_if_the_survey_finds_that_they_matter():
    split = many_categories(120, 3000, seed=0)
    assert budget_for_codes(split) > 0.7
    split.train["code"] = np.random.default_rng(1).permutation(split.train["code"])
    assert budget_for_codes(split) < 0.5


def test_a_step_that_is_new_to_the_plan_costs_old_rows_nothing():
    """Only the second training has rows enough for over 96 categories."""
    split = many_categories(120, 2400, seed=0)
    early = type(split)("", 0, split.train[:1200], split.test, split.train_labels[:1200], split.test_labels)
    first = HiddenCrowd(early, 4, [["code", "a"]])
    second = HiddenCrowd(split, 4, [["code", "a"]], first.entries, month=1)
    assert NAMES_STEP in {each.stage for each in second.entries} - {each.stage for each in first.entries}
    assert Ledger(second.entries).worst(second.entries) == pytest.approx(rho_of(4))


@pytest.mark.parametrize("step", [-3, -2, NAMES_STEP])
@pytest.mark.parametrize("bits", [0, 60, 5000])
def test_no_label_moves_a_survey_by_more_than_the_noise_allows_for(step, bits):
    random, rows = np.random.default_rng(0), np.arange(3000)
    table = {f"x{number}": random.standard_t(2, 3000) for number in range(20)}
    table |= {"flag": 1.0 * (rows < 30), "blank": rows * np.nan, "same": np.ones(3000)}
    table["code"] = Categories(tuple(map(str, range(150))), random.integers(-1, 150, 3000))
    table["unique"] = Categories(tuple(map(str, rows)), rows)
    columns = [Column(name, "category" if name in ("code", "unique") else "number") for name in table]
    learner, offer = SumsLearner(columns, table, 3000), Offer(rows, np.ones(3000, int), b"", 300, bits)
    question, expected = learner.ask_survey(step, Briefing(0.3, 0.1), offer)
    asked = question.weightings(learner.named, rows)
    assert len(plain_sums(asked, offer.weights)) == len(expected) <= max(bits // 2, 1)
    assert 0.9 * LONGEST < longest_row(asked) <= LONGEST


def test_a_name_that_fewer_than_five_ids_have_is_not_kept():
    names = ("one id, twelve rows", "four ids", "five ids", "only in other rows")
    cells = Categories(names, np.repeat([0, 1, 2], [12, 4, 5]))
    ids = np.r_[np.zeros(12, int), 1:10]
    encoder = fit_bins(cells, "category", ids)
    assert (encoder.common, encoder.rare) == (("five ids",), ())
    assert count_names(cells, ids) == (1, 2)


def test_a_few_rare_names_are_not_reported():
    cells = Categories(("usual", "rare"), np.repeat([0, 1], [200, 2]))
    assert count_names(cells, np.arange(202)) == (1, 0)


@pytest.mark.parametrize("rows", [1, FEW + 200])
def test_a_table_of_many_bins_is_looked_up_in_any_batch(rows):
    axes = Axis(0, np.arange(499, dtype=np.float32)), Axis(1, np.array([0.5], np.float32))
    effects = Effects(2, axes, np.array([[0, 1]]), np.arange(1000, dtype=np.float32))
    inputs = np.c_[499 - np.arange(rows), np.arange(rows) % 2].astype(np.float32)
    assert effects.log_odds(inputs).tolist() == (inputs @ [2, 1]).tolist()
