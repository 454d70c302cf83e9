"""The learner and the protocol in one process, and an attack on all that a party is sent."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cryptography.fernet import Fernet
from sklearn.metrics import roc_auc_score

from benchmarks.harness.tables import Split, folds
from benchmarks.privacy.hidden_labels import CLEAR, NO_NOISE, HiddenCrowd
from tests import consortium
from tests.training.scripted_learner import ScriptedLearner
from wocbots.crowd.agent import Agent, Reading
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import sigmoid
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Column, Labels
from wocbots.errors import InputError
from wocbots.learners.additive.learner import SumsLearner
from wocbots.learners.additive.messages import MOST_SUMS, Answer, Briefing, Offer, Sums
from wocbots.learners.additive.party_side import HiddenTraining
from wocbots.learners.additive.small_tables import ROWS_A_SUM
from wocbots.learners.external.models import ProbabilityColumn
from wocbots.learners.learner import StageRequest
from wocbots.party.seal import QuestionSeal
from wocbots.privacy.budget import rho_of
from wocbots.privacy.encrypted_sums import LONGEST, LabelAdder, LabelKey, longest_row, plain_sums
from wocbots.privacy.noise import with_noise
from wocbots.store.stored_names import from_stored, to_stored
from wocbots.training.folds import assign_folds
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.spending import Member, Spending, Terms
from wocbots.training.pipeline import Pipeline, empty_crowd

COLUMNS = [
    Column("amount", "number"),
    Column("job", "category"),
    Column("day", "date"),
    Column("same", "number"),
]


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    """Seed the noise of every `HiddenCrowd`, and return the generator."""
    random = np.random.default_rng(0)
    monkeypatch.setattr(
        "benchmarks.privacy.hidden_labels.with_noise",
        lambda sums, size: sums + random.normal(0, size, len(sums)).round().astype(int),
    )
    return random


def holder_of(labels, agent, epsilon=4, key=CLEAR, noise=lambda sums, size: sums):
    """Return the holder of these labels, with one party's run begun, and a request for its first stage."""
    ids, crowd = (
        [f"c{row}" for row in range(len(labels))],
        empty_crowd(Settings(), Labels("y", "0", "1"), "id"),
    )
    rows = assign_folds(crowd, ids, np.zeros(len(ids), int), labels, hides_labels=True)
    member = Member("a", "", [agent], np.arange(len(ids)), rho_of(epsilon))
    holder = LabelHolder(
        Spending([], rows, [member], Terms("y", epsilon, 8, 0)), key, noise, lambda entries: None
    )
    holder.begin_run("a", is_last_pass=False)
    return holder, StageRequest(["a"], "", 0, "deliberate", 0, 0, rows.scored, None)


def learn_stage(party, holder, request):
    sums = party.sums("a", holder.briefings("a", request)["a"], request.heard)
    return party.learn(holder.answers("a", request.stage, {"a": sums}))["a"]


def awkward(rows):
    """Blanks, a wild value, rare names and a constant. The risk is in the amount, one job and the weekend."""
    random = np.random.default_rng(0)
    amount, jobs, day = random.normal(size=rows), random.zipf(1.5, rows) % 300, random.integers(0, 900, rows)
    truth = amount + 1.5 * (jobs == 2) + 2.0 * ((day + 3) % 7 >= 5) - 1
    amount[::17], amount[1] = np.nan, 1e300
    names = Categories(tuple(map(str, range(300))), jobs)
    table = {"amount": amount, "job": names, "day": day.astype(float), "same": np.ones(rows)}
    return table, random.random(rows) < sigmoid(truth), truth


def split_of(rows, new_rows):
    """Sixteen columns, of which two parties' first matter most together."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(rows + new_rows, 16))).add_prefix("x")
    risk = (
        1.5 * frame["x0"] * frame["x1"]
        + frame["x0"]
        + frame["x1"]
        - frame["x3"]
        + random.logistic(size=len(frame))
    )
    labels = (risk > 0).to_numpy(int)
    return Split("made up", 0, frame[:rows], frame[rows:], labels[:rows], labels[rows:])


@pytest.mark.parametrize("rows", [8, 300, 700, 3000])
@pytest.mark.parametrize("deviation", [0.1, 300, 1e6])
def test_no_label_moves_the_sums_by_more_than_the_noise_allows_for(rows, deviation):
    """And by less on a small table, unless the noise is heavy."""
    table, labels, truth = awkward(rows)
    longest = LONGEST * (1 if deviation == 1e6 else {8: 0.5, 300: 0.5, 700: 0.5, 3000: 1}[rows]) ** 0.5
    learner, everyone = SumsLearner(COLUMNS, table, rows), np.arange(rows)
    offer = Offer(everyone, np.ones(rows, int), b"", deviation, 5000)
    briefing = Briefing(0.4, (LONGEST / deviation) ** 2 / 2, voices=["a", "b"])
    for heard in ((), (truth, np.array([truth, truth, 0 * truth], np.float32))):
        question, expected = learner.ask(stage := learner.begin(briefing, *heard), [], offer)
        asked = question.weightings(stage.named, everyone)
        assert 0.8 * longest < longest_row(asked) <= longest
        sums = plain_sums(asked, labels)
        flipped = (plain_sums(asked, labels ^ (everyone == row)) for row in range(8))
        assert max(np.linalg.norm(each - sums) for each in flipped) <= longest
        assert 1 <= len(sums) <= MOST_SUMS
        values = np.rint((sums - expected) / question.step)[question.order]
        answer = Answer(b"", everyone, offer.weights, values, deviation)
        assert np.isfinite(learner.learn(stage, [question.evidence(asked, answer)])).all()


@pytest.mark.parametrize("most_rows_scaled", [3000, 0], ids=["scaled by row", "scaled by table"])
def test_a_question_keeps_its_bound_on_cells_that_have_changed_since(most_rows_scaled, monkeypatch):
    monkeypatch.setattr("wocbots.learners.additive.learner.MOST_ROWS_SCALED", most_rows_scaled)
    table, _, _ = awkward(3000)
    learner, everyone = SumsLearner(COLUMNS, table, 3000), np.arange(3000)
    offer = Offer(everyone, np.ones(3000, int), b"", 300, 5000)
    question, _ = learner.ask(stage := learner.begin(Briefing(0.4, 0.1)), [], offer)
    inflated = tuple(replace(each, values=each.values + (each.values > 0)) for each in question.tables)
    assert longest_row(replace(question, tables=inflated).weightings(stage.named, everyone)) <= LONGEST


def first_question(table, columns):
    """Return an agent's first question about all of its rows, and the inputs that it reads."""
    rows = np.arange(len(table[columns[0].name]))
    learner, offer = SumsLearner(columns, table, len(rows)), Offer(rows, np.ones_like(rows), b"", 300, 5000)
    return learner.ask(stage := learner.begin(Briefing(0.4, 0.1)), [], offer)[0], stage.named


def by_row(question, inputs):
    """Return the coefficients (rows, sums)."""
    rows = np.arange(len(next(iter(inputs.values()))))
    return np.hstack([each.coefficients[each.cells] for each in question.weightings(inputs, rows)])


def normal_columns(rows, count):
    table = dict(zip("abcdefgh", np.random.default_rng(0).normal(size=(count, rows)), strict=False))
    return table, [Column(name, "number") for name in table]


def test_a_row_with_a_rare_name_spends_most_of_its_budget_on_that_name():
    (table, columns), is_rare = normal_columns(3000, 3), np.arange(3000) % 20 == 0
    table["job"] = Categories(("clerk", "pilot"), is_rare.astype(int))
    squares = by_row(*first_question(table, [*columns, Column("job", "category")])) ** 2
    assert squares.sum(axis=1).min() > 0.9 * LONGEST**2
    assert squares[is_rare, -1].mean() > 0.5 * LONGEST**2 > 10 * squares[~is_rare, -1].mean()


def names_with(shares, random):
    names = tuple(f"name {number}" for number in range(len(shares)))
    return Categories(names, random.choice(len(shares), 3000, p=np.divide(shares, sum(shares))))


GONE = {
    "normal": lambda random: random.normal(size=3000),
    "mostly zeros": lambda random: random.lognormal(size=3000) * (random.random(3000) < 0.1),
    "mostly one name": lambda random: names_with([80, *[1] * 20], random),
    "ever rarer names": lambda random: names_with(np.arange(1, 60) ** -1.5, random),
}


@pytest.mark.parametrize("gone", GONE)
def test_an_earlier_question_keeps_the_scale_of_its_other_sums_when_a_column_is_gone(gone):
    table = {"a": (random := np.random.default_rng(0)).normal(size=3000), "b": GONE[gone](random)}
    columns = [Column("a", "number"), Column("b", "category" if "name" in gone else "number")]
    question, inputs = first_question(table, columns)
    seal = QuestionSeal(Fernet.generate_key())
    before, after = by_row(question, inputs), by_row(seal.open(seal.close(question)), {"a": inputs["a"]})
    assert not after.any(axis=0).all()
    assert (before * after).sum() / np.square(after).sum() == pytest.approx(1, abs=0.1)


def test_a_small_table_is_asked_few_sums_however_many_bits_it_has():
    few, many = (len(first_question(*normal_columns(rows, 6))[0].order) for rows in (700, 1500))
    assert 6 < few <= 700 // ROWS_A_SUM < many


def test_a_party_learns_through_encryption_and_its_stored_model_says_the_same(tmp_path):
    table, labels, truth = awkward(3000)
    agent, key = Agent("a", tuple(table)), LabelKey(3000)
    holder, request = holder_of(labels, agent, key=key, noise=consortium.seeded_noise)
    add_up, seal = LabelAdder(key.public), QuestionSeal(Fernet.generate_key())
    party, new = HiddenTraining([agent], COLUMNS, table, 2400, add_up, seal), request.held_back
    said = learn_stage(party, holder, request)
    assert roc_auc_score(labels[new], said[new]) > roc_auc_score(labels[new], truth[new]) - 0.04
    reading = Reading(from_stored(to_stored(model := party.models["a"]), type(model)), table, {}, "")
    assert reading.first_opinion() == pytest.approx(said, abs=1e-6)
    pushes = np.abs(reading.pushes(0)).mean(axis=1)
    assert pushes[3] == 0 < pushes[:3].min()


def test_answers_carry_the_noise_that_is_paid_for():
    """The sampler is the real one, so each bound is more than six standard errors away."""
    labels, noise = np.arange(60_000) % 2 == 0, []
    holder, request = holder_of(labels, Agent("a", ("x",)), noise=with_noise)
    for stage in range(3):
        deviation = holder.briefings("a", replace(request, stage=stage))["a"].offer.deviation
        zeros = Sums(b"".join(CLEAR.encrypt(np.zeros(200, int))), step=(step := int(deviation / 2)))
        ((answer,),) = holder.answers("a", stage, {"a": [zeros]}).values()
        noise += (answer.values * step / deviation).tolist()
    assert len(noise) == 600 and np.std(noise) == pytest.approx(1, abs=0.19)


def test_only_the_party_can_read_its_question(tmp_path):
    table, labels, _ = awkward(300)
    agent, seal = Agent("a", tuple(table)), QuestionSeal(Fernet.generate_key())
    holder, request = holder_of(labels, agent)
    party = HiddenTraining([agent], COLUMNS, table, 240, CLEAR.add_up, seal)
    (sums,) = party.sums("a", holder.briefings("a", request)["a"], None)
    assert "job" in [each.input for each in seal.open(sums.question).cuts]
    with pytest.raises(InputError, match="not this party's"):
        QuestionSeal(Fernet.generate_key()).open(sums.question)


def test_what_agents_hear_depends_on_neither_the_labels_nor_the_order_of_the_rows():
    """One agent has few distinct opinions and the other counts for nothing, so many rows tie in the pool."""
    random, ids = np.random.default_rng(0), np.array([f"c{number}" for number in range(600)])
    level = random.choice([-1.0, 0.0, 1.0], 600)
    said = {"a": level, "b": random.normal(size=600) * 0.1 + level * 0.3}
    crowd, agents = (
        empty_crowd(Settings(), Labels("y", "0", "1"), "id"),
        [Agent(name, (name,)) for name in said],
    )

    def heard(order):
        inputs, labels = [], random.random(600) < 0.3

        def learn(request):
            if request.heard:
                inputs.append(request.heard.inputs[:, np.argsort(order)])
            return {name: said[name][order] / (1 + 9 * request.stage) for name in request.agents}

        rows = assign_folds(crowd, ids[order].tolist(), np.zeros(600, int), labels, hides_labels=True)
        Pipeline([ScriptedLearner(agents, learn, sees_labels=False)]).train(crowd, rows)
        return np.vstack(inputs)

    assert heard(random.permutation(600)) == pytest.approx(heard(np.arange(600)), abs=1e-6)


def test_a_column_of_probabilities_gives_the_first_opinion():
    _, labels, truth = awkward(300)
    agent, table = Agent("a", ("risk",)), {"risk": sigmoid(truth)}
    party = HiddenTraining(
        [agent], [Column("risk", "number")], table, 240, CLEAR.add_up, CLEAR, ProbabilityColumn()
    )
    said = learn_stage(party, *holder_of(labels, agent))
    assert said == pytest.approx(truth, abs=1e-4)
    assert party.models["a"].first is None


def test_the_rows_held_back_depend_on_neither_labels_nor_order():
    ids, crowd = (
        np.array([f"c{number}" for number in range(500)]),
        empty_crowd(Settings(), Labels("y", "0", "1"), "id"),
    )
    held_back = []
    for seed in (0, 1):
        random = np.random.default_rng(seed)
        order = random.permutation(ids)
        rows = assign_folds(
            crowd, order.tolist(), np.zeros(500, int), random.random(500) < 0.05, hides_labels=True
        )
        held_back.append(set(order[rows.scored]))
    assert held_back[0] == held_back[1]
    assert len(held_back[0]) == 100


def test_second_thoughts_find_what_two_parties_know_only_together():
    split = split_of(4000, 2000)
    alone = roc_auc_score(split.test_labels, split.test["x0"] + split.test["x1"] - split.test["x3"])
    assert roc_auc_score(split.test_labels, HiddenCrowd(split, 4).probability()) > alone + 0.02


def test_a_column_whose_effect_jumps_from_one_value_to_the_next_is_learned(seeded_noise):
    random, rows = seeded_noise, 6000
    frame = pd.DataFrame(random.normal(size=(2 * rows, 4))).add_prefix("x")
    frame["amount"] = random.integers(1, 41, 2 * rows) * (random.random(2 * rows) < 0.3)
    truth = np.r_[0, random.choice([-2.5, 2.5], 40)][frame["amount"]]
    labels = (truth + frame["x0"] + random.logistic(size=2 * rows) > 0).to_numpy(int)
    split = Split("made up", 0, frame[:rows], frame[rows:], labels[:rows], labels[rows:])
    said = HiddenCrowd(split, 2, [list(frame)]).probability()
    best = roc_auc_score(split.test_labels, (truth + frame["x0"])[rows:])
    assert roc_auc_score(split.test_labels, said) > best - 0.04


@pytest.mark.parametrize(
    ("rows", "columns", "names", "epsilon"),
    [(100, 16, 0, 4), (750, 48, 0, 1), (750, 160, 0, 4), (750, 16, 12, 4)],
)
def test_a_small_table_is_learned_from_however_wide_or_wordy(rows, columns, names, epsilon, seeded_noise):
    random = seeded_noise
    frame = pd.DataFrame(random.normal(size=(rows + 1000, columns))).add_prefix("x")
    for name in frame.columns[:4] if names else ():
        frame[name] = random.choice(random.normal(size=names), len(frame))
    labels = (1.2 * frame.iloc[:, :4].sum(axis=1) + random.logistic(size=len(frame)) > 0).to_numpy(int)
    for name in frame.columns[:4] if names else ():
        frame[name] = pd.Categorical([f"name {code}" for code in pd.factorize(frame[name])[0]])
    split = Split("made up", 0, frame[:rows], frame[rows:], labels[:rows], labels[rows:])
    assert roc_auc_score(split.test_labels, HiddenCrowd(split, epsilon).probability()) > 0.65


@pytest.mark.slow
def test_an_attack_gains_little_on_training_rows_and_much_without_noise_or_a_limit_in_bits(monkeypatch):
    split = split_of(5000, 10_000)
    assert np.mean([HiddenCrowd(split, 4).gains() for _ in range(2)], axis=(0, 1)).max() <= 0.03
    monkeypatch.setattr("wocbots.training.hidden_labels.holder_side.MOST_BITS", 10**9)
    monkeypatch.setattr("wocbots.privacy.bits.SHARE_OF_INFORMATION", 1000)
    monkeypatch.setattr("wocbots.learners.additive.learner.STEP", 0.001)
    monkeypatch.setattr("wocbots.learners.additive.learner.COARSE_STEP", 0.001)
    monkeypatch.setattr("wocbots.learners.additive.small_tables.ROWS_A_SUM", 1)
    assert np.subtract(*HiddenCrowd(split, NO_NOISE).attack("agent-01")).max() > 0.05
    assert HiddenCrowd(split_of(600, 100), NO_NOISE).attack("agent-01")[0].max() > 0.95


@pytest.mark.slow
def test_an_attack_gains_little_even_on_a_table_of_600_rows(data):
    gains = [HiddenCrowd(each, 4).gains() for each in folds("german", 12)]
    assert np.mean(gains, axis=0).max() <= 0.03


def test_the_audit_finds_a_liar_and_blames_nobody_for_an_absence():
    crowd = HiddenCrowd(split_of(4000, 500), 4)
    assert [crowd.suspended(), *(crowd.suspended(agent.name) for agent in crowd.crowd.agents)] == [set()] * 5
    assert crowd.suspended(liar="agent-01") == crowd.suspended("agent-02", liar="agent-01") == {"agent-01"}
