import asyncio
import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from benchmarks.peers.plain_torch import one_at_a_time
from tests.samples import COLUMN_SETS, features, labels, loans, trained
from tests.training.scripted_learner import ScriptedLearner
from wocbots import CrowdClassifier
from wocbots.casting import choose_subsets
from wocbots.client.local import LocalCrowd
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Settings
from wocbots.crowd.rules.registry import rules_of
from wocbots.crowd.tally import LEVELS
from wocbots.data.cells import Categories
from wocbots.data.columns.column import Labels
from wocbots.errors import InputError, StateError
from wocbots.learners.cancellation import on_cancellable_thread
from wocbots.learners.encoders import encode_for_training, fit_encoder
from wocbots.learners.networks import batched
from wocbots.learners.networks.job import Job, NetworkSpec, Schedule
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.training.folds import assign_folds
from wocbots.training.pipeline import Pipeline, empty_crowd

random = np.random.default_rng(0)
INPUTS = random.normal(size=(600, 5)).astype(np.float32)
SIDES = (INPUTS[:, 0] * INPUTS[:, 1] > 0).astype(np.float32)
FOLDS = np.arange(600) % 3


def job(specs, activation="relu", optimiser="adamw", sides=SIDES):
    schedule = Schedule(activation, optimiser, 150, 128, 0.2 if optimiser == "sgd" else 0.03, 0.01, 0)
    return Job(tuple(specs), schedule, INPUTS, sides, np.zeros(600), np.ones((len(specs), 600)), FOLDS, 3)


@pytest.mark.parametrize(
    ("activation", "optimiser", "hidden"),
    [("relu", "adamw", (8,)), ("tanh", "adam", (8, 4)), ("silu", "sgd", (8,))],
)
def test_a_network_trained_in_torch_serves_in_numpy(activation, optimiser, hidden):
    (network,) = batched.train(job([NetworkSpec(np.array([0, 1]), hidden, 1)], activation, optimiser))
    assert [layer.weights.shape[2] for layer in network.layers] == [*hidden, 1]
    assert ((network.log_odds(INPUTS[:, :2]) > 0) == SIDES).mean() > 0.9


def test_an_agent_learns_the_same_alone_as_batched_with_bigger_ones():
    small, big = NetworkSpec(np.array([1, 0]), (4,), 1), NetworkSpec(np.arange(5), (16,), 2)
    alone, together = batched.train(job([small]))[0], batched.train(job([big] * 40 + [small]))[40]
    assert together.by_fold(INPUTS[:, [1, 0]]) == approx(alone.by_fold(INPUTS[:, [1, 0]]), abs=0.01)


@pytest.mark.parametrize(("activation", "optimiser"), [("relu", "adamw"), ("tanh", "adam"), ("silu", "sgd")])
def test_the_gradients_and_steps_written_by_hand_are_those_of_autograd_and_torch_optim(activation, optimiser):
    work = job([NetworkSpec(np.arange(5), (6, 3), 1)], activation, optimiser)
    work = replace(work, schedule=replace(work.schedule, steps=30))
    (batched_network,), (plain_network,) = batched.train(work), one_at_a_time(work)
    assert batched_network.by_fold(INPUTS) == approx(plain_network(INPUTS), abs=1e-3)


def test_a_big_table_is_trained_once_and_scored_on_a_tenth_that_was_held_back():
    crowd, sides, given = empty_crowd(Settings(), Labels("y", "0", "1"), ""), np.arange(20_000) % 2 == 0, []
    out_of_fold = assign_folds(crowd, (), np.zeros(20_000, np.uint64), sides)
    learner = ScriptedLearner(
        [Agent("a", ("x",))], lambda request: given.append(request) or {"a": sides - 0.5}
    )
    done = Pipeline([learner]).train(crowd, out_of_fold)
    assert [np.isnan(request.labels.values).sum() for request in given] == [2000] * 3 and len(
        done.holdout.labels
    ) == 2000


def test_a_folds_copy_learns_nothing_from_that_folds_labels():
    specs = [NetworkSpec(np.arange(5), (8,), 1)]
    true, flipped = (
        batched.train(job(specs, sides=sides))[0].by_fold(INPUTS)
        for sides in (SIDES, np.where(FOLDS == 0, 1 - SIDES, SIDES))
    )
    assert np.array_equal(true[0], flipped[0]) and not np.allclose(true[1], flipped[1], atol=0.1)


def test_no_stage_of_the_holdout_run_depends_on_a_held_back_label():
    crowd, sides = empty_crowd(Settings(), Labels("y", "0", "1"), ""), SIDES == 1
    out_of_fold = assign_folds(crowd, (), np.zeros(600, np.uint64), sides)
    flipped = replace(out_of_fold, labels=sides ^ (out_of_fold.holdout.folds < 0))

    def requests(out_of_fold):
        given = []
        learner = ScriptedLearner(
            [Agent("a", ("x",))],
            lambda request: given.append(request) or {"a": sides + INPUTS[:, request.stage]},
        )
        Pipeline([learner]).train(crowd, out_of_fold)
        return given[:3]

    for one, other in zip(requests(out_of_fold), requests(flipped), strict=True):
        assert np.isnan(one.labels.values).sum() in (120, 121) and np.array_equal(
            one.labels.values, other.labels.values, equal_nan=True
        )
        assert not one.stage or np.array_equal(one.heard.inputs, other.heard.inputs)


def test_a_bin_edge_is_put_where_the_label_changes_and_none_in_noise():
    values = np.arange(3000.0)
    assert fit_encoder(values, values >= 1234, with_labels=True).edges[0] == approx(1234, abs=3)
    assert not len(fit_encoder(values, np.random.default_rng(0).random(3000) < 0.5, with_labels=True).edges)


def test_a_category_of_many_names_is_learned_and_is_kept_in_the_crowd_file(tmp_path):
    random = np.random.default_rng(0)
    places, effects = random.integers(600, size=9000), random.normal(0, 1.5, 600)
    frame = pd.DataFrame({"postcode": [f"p{place}" for place in places]})
    outcomes = random.logistic(size=9000) < effects[places]
    CrowdClassifier(random_state=0).fit(frame[:6000], outcomes[:6000]).save(tmp_path / "many.crowd")
    told = LocalCrowd(tmp_path / "many.crowd").predict(frame[6000:])["probability"]
    ideal = roc_auc_score(outcomes[6000:], effects[places[6000:]])
    assert roc_auc_score(outcomes[6000:], told) > ideal - 0.07


def test_no_rows_target_encoding_gives_away_its_own_label():
    random = np.random.default_rng(0)
    cells = Categories(tuple(map(str, range(1, 2001))), random.integers(-1, 2000, 6000))
    noise = random.random(6000) < 0.5
    encoder = fit_encoder(cells, noise, with_labels=True)
    assert roc_auc_score(noise, encoder.encode(cells)[-1]) > 0.75
    in_training = encode_for_training(encoder, cells, noise, np.arange(6000) % 3)
    assert roc_auc_score(noise, in_training[-1]) == approx(0.5, abs=0.03)
    assert not encoder.encode(Categories(("new",), np.zeros(1, int))).any()


def test_the_papers_classifier_has_twice_as_many_hidden_units_as_inputs():
    assert trained("paper")._runner.models["agent-03"].first.layers[0].weights.shape == (1, 2, 4)


def test_paper_rules_drop_an_agent_under_half_accuracy():
    crowd = empty_crowd(Settings("paper"), Labels("y", "0", "1"), "")
    out_of_fold = assign_folds(crowd, (), np.zeros(600, np.uint64), SIDES == 1)
    agents = [Agent("right", ("x",)), Agent("wrong", ("x",))]
    learner = ScriptedLearner(agents, lambda request: {"right": SIDES - 0.5, "wrong": 0.5 - SIDES})
    crowd = Pipeline([learner]).train(crowd, out_of_fold).crowd
    assert rules_of(crowd).excluded(crowd) == {"wrong": "dropped for an accuracy under 50%"}


@pytest.mark.parametrize(
    ("columns", "agents"),
    [
        (1, None),
        (2, None),
        (5, 3),
        (12, None),
        (30, 26),
        (300, None),
        (8, 40),
        (70, 200),
        (10_000, 1),
        (2000, 3),
    ],
)
def test_every_column_is_used_about_equally_often(columns, agents):
    subsets = choose_subsets([f"c{number}" for number in range(columns)], agents, seed=0)
    uses = Counter(name for subset in subsets for name in subset)
    assert len(uses) == columns and max(uses.values()) - min(uses.values()) <= 1
    assert len(subsets) == agents if agents else len(subsets) <= 26


def test_each_confidence_level_is_about_as_accurate_on_new_rows_as_it_promises(tmp_path):
    from wocbots.client.local import LocalCrowd

    trained(rows=5000).save(tmp_path / "loans.crowd")
    new = loans(8000, 1)
    verdicts = LocalCrowd(tmp_path / "loans.crowd").predict(new)
    accuracy = (verdicts["prediction"] == new["default"]).groupby(verdicts["confidence"]).mean()
    assert (accuracy[list(LEVELS[:3])] > [0.93, 0.83, 0.68]).all() and accuracy["low"] < accuracy["medium"]


def test_skewed_classes_give_calibrated_probabilities():
    frame = loans(12_000, 2)
    frame = frame[~labels(frame) | (np.arange(12_000) % 12 == 0)]
    crowd = CrowdClassifier(COLUMN_SETS, random_state=0).fit(features(frame[:4000]), labels(frame[:4000]))
    probability, truth = crowd.predict_proba(features(frame[4000:]))[:, 1], labels(frame[4000:])
    assert truth.mean() < 0.06 and probability.mean() == approx(truth.mean(), abs=0.012)
    assert probability[truth].mean() > 3 * probability[~truth].mean()


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="cuda:99"):
        batched.find_device("cuda:99")


def test_a_training_on_a_thread_stops_when_its_task_is_cancelled():
    work, trainer, ended = job([NetworkSpec(np.arange(5), (4,), 1)]), local_trainer("cpu"), []

    def train_until_stopped():
        started.set()
        try:
            for _ in range(1000):
                trainer(work)
        except StateError as error:
            ended.append(str(error))

    async def cancel_it():
        task = asyncio.create_task(on_cancellable_thread(train_until_stopped))
        await asyncio.to_thread(started.wait)
        task.cancel()

    started = threading.Event()
    asyncio.run(cancel_it())  # which waits for the thread
    assert ended == ["The training was cancelled."] and trainer(work)
