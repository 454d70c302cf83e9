"""Reasons name the columns that pushed a verdict, and agree with the agents' shares."""

import json
import tomllib
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from tests.samples import COLUMN_SETS, features, loans, runner_of, trained
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.crowd.agent import Reading
from wocbots.crowd.answers import Batch
from wocbots.crowd.explain.reasons import NO_REASON, fitted_to, parts_of_share, reasons_for, reasons_of
from wocbots.crowd.pushes import Pushes, Wording
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import round_context, transcript_of
from wocbots.data.columns.parsing import parse

pytestmark = pytest.mark.filterwarnings("ignore::wocbots.errors.VerdictWarning")

NEW = loans(400, seed=1)
WORDS = """
score = "=Credit score"
AGE = {positive = "Short history", negative = "Long history"}
income = "Spending beside income"
spend = "Spending beside income"
"""


@pytest.fixture(scope="module")
def worded(tmp_path_factory):
    crowd = CrowdClassifier(COLUMN_SETS, random_state=0, costs=(3, 1), reasons=tomllib.loads(WORDS))
    crowd.fit(features(loans()), loans()["default"]).save(
        path := tmp_path_factory.mktemp("reasons") / "a.crowd"
    )
    NEW.to_csv(path.with_name("new.csv"), index=False)
    return path


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_the_one_unusual_cell_of_a_row_is_its_first_reason(rules):
    rows = loans(600)
    crowd = CrowdClassifier([["score", "age", "noise"]], rules, 0, epochs=20).fit(
        features(rows), rows["default"]
    )
    unusual = {"score": 3.0}, {"score": -3.0}, {"age": 79, "score": -0.1}
    asked = pd.DataFrame([{"score": 0, "age": 48, "noise": 0.5} | each for each in unusual])
    assert crowd.predict(asked).tolist() == ["yes", "no", "no"]
    assert crowd.predict_reasons(asked, 2)[:, 0].tolist() == ["score", "score", "age"]


def test_the_first_reason_is_a_column_whose_swap_most_changes_the_verdict():
    """The rival measure asks the whole crowd again, with each column's cells drawn from other rows."""
    crowd, rows = trained(), features(NEW)
    chance, random = crowd.predict_proba(rows)[:, 1], np.random.default_rng(0)
    copies = pd.concat([rows] * 12, ignore_index=True)

    def push(name):
        swapped = crowd.predict_proba(copies.assign(**{name: random.permutation(copies[name])}))[:, 1]
        return np.log(chance / (1 - chance)) - np.log(swapped / (1 - swapped)).reshape(12, -1).mean(axis=0)

    toward = pd.DataFrame({name: push(name) for name in rows}).mul(np.sign(chance - 0.5), axis=0)
    first = crowd.predict_reasons(rows, 1)[:, 0]
    places = toward.rank(axis=1, ascending=False).to_numpy()[
        np.arange(len(rows)), toward.columns.get_indexer(first)
    ]
    assert (places <= 2).mean() > 0.85  # income and spend act as a product, so they tie for first place
    assert np.isin(first, ["noise", "joined", "visits"]).mean() < 0.03


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_the_parts_of_each_agent_add_up_to_its_share(rules):
    runner = runner_of(trained(rules))
    said = runner.hold_round(Batch(len(NEW), (), parse(NEW, runner.crowd.schema.columns), reasons=1))
    for name, share in zip(said.context.roster, tally(runner.crowd, said).shares, strict=True):
        parts = list(parts_of_share(runner.crowd, said, name, share))
        assert sum(part for _, part in parts) == approx(share, abs=1e-4)
        named = sum(part for wording, part in parts if wording.positive in runner.crowd.agent(name).columns)
        assert np.isclose(named, share, atol=1e-4).mean() > 0.5


def test_no_reason_comes_from_an_agent_whose_share_is_against_the_verdict(tmp_path):
    trained().save(tmp_path / "loans.crowd")
    crowd = LocalCrowd(tmp_path / "loans.crowd")
    for row in range(40):
        story = crowd.explain(NEW[row : row + 1], reasons=8, threshold=0.3)
        side = 1 if story.prediction == "yes" else -1
        backed = {column for agent in story.agents if agent.share * side > 0 for column in agent.columns}
        assert story.reasons
        assert set(story.reasons) <= backed or story.reasons == (NO_REASON,)


@given(arrays(float, (4, 3), elements=st.integers(-40, 40).map(lambda each: each / 8)))
def test_fitting_pushes_to_a_share_turns_none_and_keeps_their_order(values):
    share, pushes = values[0], values[1:]
    fitted = fitted_to(share, pushes)
    assert (fitted * pushes >= -1e-9).all()
    possible = (pushes * share > 0).any(axis=0)
    assert fitted.sum(axis=0)[possible] == approx(share[possible])
    assert (np.diff(np.take_along_axis(fitted, pushes.argsort(axis=0), axis=0), axis=0) >= -1e-9).all()


def test_reasons_change_no_verdict_depend_on_no_other_row_and_cost_nothing_unasked(worded, monkeypatch):
    crowd = LocalCrowd(worded)
    together = crowd.predict(NEW, reasons=3)
    pd.testing.assert_frame_equal(crowd.predict(NEW[7:9], reasons=3).iloc[:, 1:], together.iloc[7:9, 1:])
    monkeypatch.delattr(Reading, "pushes")
    pd.testing.assert_frame_equal(crowd.predict(NEW), together.iloc[:, :-3])


def test_the_owners_words_come_on_every_path(worded, wocbots):
    table = worded.with_name("new.csv")
    printed = pd.read_csv(StringIO(wocbots("predict", worded, table, "--reasons", 2).out)).fillna("")
    assert printed.columns[-3:].tolist() == ["absent", "reason_1", "reason_2"]
    said = printed.groupby("prediction")["reason_1"].agg(set)
    assert {"'=Credit score", "Short history", "Spending beside income", "job"} <= said["yes"]
    assert "Long history" in said["no"] - said["yes"]
    assert "Short history" not in said["no"]
    assert (printed["reason_1"] != printed["reason_2"]).all()
    reasons = CrowdClassifier.load(worded).predict_reasons(NEW, 2)
    assert (
        reasons.tolist()
        == printed[["reason_1", "reason_2"]].replace("'=Credit score", "=Credit score").values.tolist()
    )
    story = json.loads(wocbots("explain", worded, table, "--reasons", 2, "--json").out)
    assert story["reasons"] == list(filter(None, reasons[0]))
    assert f"1. {reasons[0, 0]}" in wocbots("explain", worded, table, "--reasons", 2).out


def test_a_row_with_no_verdict_has_no_reason_and_every_other_has_one(worded):
    rows = pd.concat([NEW, NEW[:1][["id"]].assign(id="blank")])
    for threshold in (0.001, 0.999):
        first = LocalCrowd(worded).predict(rows, reasons=1, threshold=threshold)["reason_1"].tolist()
        assert all(first[:-1])
        assert (first[-1], NO_REASON in first) == ("", True)


def test_a_model_of_an_earlier_format_gives_much_the_same_reasons():
    crowd = CrowdClassifier()
    vars(crowd).update(vars(trained()))
    models = {name: replace(model, typical=0 * model.typical) for name, model in crowd._runner.models.items()}
    crowd._runner = replace(crowd._runner, models=models)
    assert (crowd.predict_reasons(NEW, 1) == trained().predict_reasons(NEW, 1)).mean() > 0.7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('scoer = "Score"', 'names "scoer", but there is no such column to read. Did you mean "score"?'),
        ("score = 3", "needs a text of 1 to 200 characters"),
        ('score = " "', "needs a text"),
        ('score.high = "High"', "`positive` and `negative`"),
        ("score,Credit score", "is not TOML"),
        ("", "gives no words"),
    ],
)
def test_a_bad_reasons_file_stops_fit_before_anything_is_written(worded, wocbots, tmp_path, text, message):
    (tmp_path / "words.toml").write_text(text)
    flags = (
        "--target=default",
        "--id=id",
        "--reasons",
        tmp_path / "words.toml",
        "--out",
        tmp_path / "new.crowd",
    )
    assert message in wocbots("fit", worded.with_name("new.csv"), *flags).error
    assert not (tmp_path / "new.crowd").exists()


@pytest.mark.parametrize("count", [-1, 21])
def test_the_number_of_reasons_has_limits(worded, wocbots, count):
    assert "up to 20" in wocbots("predict", worded, worded.with_name("new.csv"), "--reasons", count).error


def with_parties(*shares, words="own"):
    """Reasons as a caller's own agent pushes ever harder, beside parties whose shares are these."""
    runner, own = runner_of(trained()), np.linspace(0.001, 3, 300)
    first, *others = runner.crowd.agents
    pool = runner.crowd.trust.pool
    plain = {"weights": np.eye(3)[0].repeat(4), "neutral": np.zeros(12), "missingness": np.zeros((2, 4))}
    pool = replace(pool, **plain, low=np.full(12, -9.0), high=np.full(12, 9.0))
    agents = first, *(replace(each, party=party) for each, party in zip(others, "abc", strict=True))
    crowd = replace(runner.crowd, agents=agents, trust=replace(runner.crowd.trust, pool=pool))
    opinions = np.zeros((3, 4, len(own)), np.float32)
    opinions[0, 0], opinions[0, 1:] = own, np.array(shares)[:, None]
    pushes = Pushes(first.name, 0, (Wording(words, words),), np.zeros((1, len(own))))
    said = replace(transcript_of(round_context(crowd, {}), opinions), pushes=(pushes,))

    def ask(may_explain):
        reasons = reasons_for(crowd, said, 1e-6, 4, may_explain)
        return [reasons_of(reasons, row) for row in range(len(own))]

    return ask


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ((1.0, 0.7, 0.3), (1.6, 0.25, 0.15)),
        ((0.5, 1.5, -1.0), (0.2, 0.9, -0.1)),
        ((0.3, -0.4, -0.9), (2, -1, -2)),
    ],
)
def test_varying_its_own_cells_tells_a_plain_client_only_the_parties_sides_order_and_sum(one, other):
    one, other = with_parties(*one), with_parties(*other)
    assert one(may_explain=False) == other(may_explain=False)
    assert one(may_explain=True) != other(may_explain=True)


def test_a_plain_client_gets_the_parties_reasons_in_their_true_order_with_its_own_among_them():
    orders = dict.fromkeys(with_parties(0.5, 1.5, -1.0)(may_explain=False))
    assert list(orders) == [("b", "a"), ("b", "a", "own"), ("b", "own", "a"), ("own", "b", "a")]


@pytest.mark.parametrize("share", [0.05, 1.0, -1.0])
def test_a_lone_partys_push_needs_no_estimate(share):
    ask = with_parties(share, 0, 0)
    assert ask(may_explain=False) == ask(may_explain=True)


@pytest.mark.parametrize(
    ("shares", "words", "reasons"),
    [
        ((1.0, -1.5, 0), "own", ("a", "own")),
        ((0.002, -0.13, 0), "own", ("own",)),
        ((1.0, 0.01, 0), "own", ("a", "own")),
        ((1.0, -0.2, 0), "b", ("a", "b")),
    ],
    ids=["outvoted", "slight", "slight beside another", "under words that a party pushes against"],
)
def test_a_plain_client_is_given_each_push_toward_the_verdict_that_is_not_slight(shares, words, reasons):
    assert with_parties(*shares, words=words)(may_explain=False)[14] == reasons  # its own push is 0.14


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_a_plain_client_gets_true_reasons_and_nearly_always_the_strongest(rules):
    runner = runner_of(trained(rules))
    said = runner.hold_round(Batch(len(NEW), (), parse(NEW, runner.crowd.schema.columns), reasons=1))
    *others, own = runner.crowd.agents
    crowd = replace(runner.crowd, agents=(*(replace(each, party=each.name) for each in others), own))
    true, given = reasons_for(crowd, said, 0.5, 1), reasons_for(crowd, said, 0.5, 3, may_explain=False)
    assert np.mean([reasons_of(true, row)[0] in reasons_of(given, row) for row in range(len(NEW))]) > 0.99
    tallied = tally(crowd, said)
    toward = tallied.shares * np.where(tallied.verdicts.probability >= 0.5, 1, -1)
    readers = {column: place for place, each in enumerate(crowd.agents) for column in each.columns}
    for row in range(len(NEW)):
        assert all(toward[readers[each], row] > 0 for each in reasons_of(given, row) if each in readers)
