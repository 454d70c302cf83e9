"""A prediction never moves against a monotonic column, for any task, learner and absence."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from wocbots import CrowdClassifier, CrowdRegressor
from wocbots.casting import CrowdSpec
from wocbots.crowd.answers import Batch
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.pooling.last_stage_fitting import fit_last_stage
from wocbots.crowd.pooling.weighing import fit_pool
from wocbots.crowd.tally import tally
from wocbots.data.columns.parsing import parse
from wocbots.errors import StateError

pytestmark = pytest.mark.usefixtures("quick_cryptography")

TASKS = "binary", "regression", "poisson", "tweedie"
MONOTONIC = {"price": "increasing", "since": "decreasing"}
STEPS = 9


def members(rows, seed):
    """Tempts a model: the risk waves along both columns, falls with the price for some, and has a proxy of it."""
    random = np.random.default_rng(seed)
    price, age, usage, time = random.normal(size=(4, rows))
    frame = pd.DataFrame(
        {
            "id": [f"m{seed}-{row}" for row in range(rows)],
            "price": price,
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * time).round(), "D"),
            "age": age,
            "list_price": price + 0.5 * age + random.normal(0, 0.3, rows),
            "usage": usage,
            "plan": random.choice(["a", "b", "c"], rows),
        }
    )
    risk = 0.4 * price + 0.7 * np.sin(3 * price) + 0.6 * price * np.tanh(2 * usage) + 0.5 * age
    risk += -0.5 * time + 0.4 * np.sin(3 * time) + 0.5 * (frame["since"].dt.day_of_week > 4)
    claims = random.poisson(np.exp(risk / 2))
    for column in ("price", "age", "usage", "list_price"):
        frame.loc[random.random(rows) < 0.1, column] = np.nan
    return frame.assign(
        binary=2 * risk + random.logistic(size=rows) > 0,
        regression=100 + 10 * (risk + random.normal(0, 0.3, rows)),
        poisson=claims,
        tweedie=random.gamma(2 * claims, 50),
    )


KNOWN, NEW = members(700, seed=0), members(20, seed=1)
COLUMNS = list(KNOWN.columns[1:7])


def swept(column):
    """Each new member at rising values of one column, from below all of training's to above them."""
    steps = np.r_[-9, np.linspace(-2, 2, STEPS - 2), 9]
    if column == "since":
        steps = pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * steps).round(), "D")
    rows = NEW.loc[NEW.index.repeat(STEPS)].assign(**{column: np.tile(steps, len(NEW))})
    return rows.assign(id=[f"{column}-{row}" for row in range(len(rows))])


def moves(figures, column):
    """Each step's move in the column's direction, as a share of the usual figure. Rounding is under 1e-6."""
    figures = np.reshape(figures, (len(NEW), STEPS))
    steps = np.diff(figures) / np.nanmean(figures) * (1 if MONOTONIC[column] == "increasing" else -1)
    return steps[~np.isnan(steps)]


def absences(names, most=2):
    return [each for count in range(most + 1) for each in combinations(names, count)]


def fitted(task, monotonic=MONOTONIC, **options):
    agents = [["price", "age"], ["price", "usage", "since"], ["list_price"], ["usage", "plan"], ["age"]]
    kind = CrowdClassifier() if task == "binary" else CrowdRegressor(task=task)
    kind.set_params(agents=agents, random_state=0, epochs=25, monotonic=monotonic, **options)
    return kind.fit(KNOWN[COLUMNS], KNOWN[task])


def figures_of(runner, rows, without=()):
    batch = Batch(len(rows), (), parse(rows, runner.crowd.schema.columns), without)
    return tally(runner.crowd, runner.hold_round(batch)).verdicts.probability


def test_without_a_constraint_these_rows_move_both_ways():
    runner = fitted("binary", monotonic=None)._runner
    assert moves(figures_of(runner, swept("price")), "price").min() < -0.1


@pytest.mark.parametrize(
    ("task", "traits"),
    [*((task, None) for task in TASKS), ("binary", {"hidden": [5, 3], "activation": "tanh"})],
)
def test_networks_keep_the_direction_whoever_is_absent(task, traits):
    runner = fitted(task, traits=traits)._runner
    for column in MONOTONIC:
        rows = swept(column)
        for without in absences([agent.name for agent in runner.crowd.agents]):
            assert moves(figures_of(runner, rows, without), column).min() > -1e-6, (column, without)
    assert moves(figures_of(runner, swept("price")), "price").max() > 0.005


def test_the_direction_holds_for_any_weights_and_any_likeness_of_agents():
    """Outcomes refit the weights, and an agent with no opinion on a row passes its weight to those like it."""
    runner, random, rows = fitted("binary")._runner, np.random.default_rng(0), swept("price")
    pool = runner.crowd.trust.pool
    for _ in range(20):
        roots = random.normal(size=pool.covariance.shape)
        other = replace(pool, weights=random.random(pool.weights.shape) ** 3, covariance=roots @ roots.mT)
        crowd = replace(runner.crowd, trust=replace(runner.crowd.trust, pool=other))
        assert moves(figures_of(LocalRunner(crowd, runner.models), rows), "price").min() > -1e-6


def test_the_last_stage_does_not_bend_a_monotonic_opinion():
    random = np.random.default_rng(0)
    opinions = random.normal(size=(1, 2, 2000))
    labels = opinions[0, 0] + (opinions[0] ** 2).sum(axis=0) + random.logistic(size=2000) > 2
    known = opinions, labels, np.ones(2000)
    for monotonic, bent in [((), [0, 1]), (("a",), [1])]:
        pool = fit_pool(("a", "b"), *known, monotonic=monotonic)
        assert fit_last_stage(pool, *known, folds=np.arange(2000) % 3).voices.tolist() == bent


def test_a_trainer_that_ignores_the_directions_is_found_out(monkeypatch):
    monkeypatch.setattr("wocbots.learners.networks.stack.Stack.keep_signs", lambda stack: None)
    with pytest.raises(StateError, match="The trainer did not keep"):
        fitted("binary")


PARTIES = {"billing": ["price", "age"], "crm": ["since"], "shop": ["list_price", "usage", "plan"]}


def serve(consortium, party, columns, constraints=None):
    everyone = pd.concat([KNOWN, NEW, *map(swept, MONOTONIC)])
    everyone[["id", *columns]].dropna(thresh=2).to_csv(consortium.file_of(party), index=False)
    consortium.serve_party(party, CrowdSpec(constraints=constraints or {}))


def require_kept(client, column, rosters, sent=("id",)):
    found = []
    for without in rosters:
        verdicts = client.predict(swept(column)[list(sent)], without=without, what_if=True)
        found.append(moves(verdicts.get("probability", verdicts["prediction"]).to_numpy(float), column))
        assert found[-1].min() > -1e-6, (column, without)
    assert found[0].max() > 0.001


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    """Parties that never see a label. One constrains its own column."""
    with Consortium(tmp_path_factory.mktemp("hidden")) as consortium:
        consortium.serve_aggregator(max_epsilon=50)
        for party, columns in PARTIES.items():
            serve(consortium, party, columns, {"price": "increasing"} if party == "billing" else None)
        yield consortium


@pytest.mark.parametrize("task", TASKS)
def test_tables_learned_from_noisy_sums_keep_the_direction_whoever_is_absent(hidden, task):
    client, monotonic = hidden.client(question=task), {"SINCE": "decreasing"}
    client.train(KNOWN[:400], target=task, id_column="id", task=task, epsilon=12, monotonic=monotonic)
    for column in MONOTONIC:
        require_kept(client, column, absences(PARTIES, most=2 if task == "binary" else 1))


def test_the_direction_outlasts_newcomers_outcomes_reused_names_and_later_trainings(tmp_path):
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator(in_house=["billing", "meter", "shop"])
        client, labels = consortium.client(), {"target": "binary", "id_column": "id"}
        serve(consortium, "billing", ["age"])
        serve(consortium, "meter", ["usage"])
        client.train(KNOWN[:500], own=["since"], monotonic={"since": "decreasing"}, **labels)
        sent, rosters = ["id", "since"], absences(["meter"])
        client.remove("billing")  # whom the meter still listens for
        consortium.kill("billing")
        for party in ("billing", "shop"):
            serve(consortium, party, PARTIES[party], {"price": "increasing"} if party == "billing" else None)
            client.train(KNOWN[:500], **labels)
        before = consortium.aggregator.store.crowd.trust.pool.weights
        client.predict(KNOWN[500:][sent])
        client.report_outcomes(KNOWN[500:][["id", "binary"]])
        assert (consortium.aggregator.store.crowd.trust.pool.weights != before).any()
        for column in MONOTONIC:
            require_kept(client, column, rosters, sent)
        client.predict(swept("price")[sent], what_if=True)
        heard = [call for call in consortium.sent("meter", "update_prediction") if call.stage == 1][-1].heard
        assert len(np.unique(heard)) <= 2 * heard.size / STEPS  # what it hears of a member ignores the price
        consortium.kill("billing")
        serve(consortium, "billing", PARTIES["billing"])  # with its flag forgotten
        client.train(KNOWN, everyone=True, **labels)
        for column in MONOTONIC:
            require_kept(client, column, rosters, sent)
