"""One pipeline trains any mix of learners, including one that the product has never heard of."""

import numpy as np
import pytest

from benchmarks.privacy.hidden_labels import CLEAR
from tests.consortium import seeded_noise
from wocbots.crowd.agent import Agent
from wocbots.crowd.crowd import Settings
from wocbots.data.arrays import logit, sigmoid
from wocbots.data.columns.column import Column, Labels
from wocbots.learners.additive.party_side import HiddenTraining
from wocbots.learners.learner import HeldBackRows
from wocbots.learners.networks.learner import NetworkLearner
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.privacy.budget import rho_of
from wocbots.training.folds import assign_folds
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.spending import Member, Spending, Terms
from wocbots.training.pipeline import Pipeline, empty_crowd
from wocbots.training.scores import training_report
from wocbots.training.stages import NoAgentLeftError

RANDOM = np.random.default_rng(0)
TABLE = {name: RANDOM.normal(size=1000) for name in ("sign", "network", "tables")}
LABELS = RANDOM.random(1000) < sigmoid(
    2 * np.sign(TABLE["sign"]) + 2 * TABLE["network"] + 2 * TABLE["tables"]
)
CROWD = empty_crowd(Settings(), Labels("y", "0", "1"), "id")
ROWS = assign_folds(CROWD, [f"c{row}" for row in range(1000)], np.zeros(1000, int), LABELS, hides_labels=True)


class SignLearner:
    """The toy: it learns the rate of the label on each side of zero, and has no second thoughts."""

    sees_labels = True

    def __init__(self):
        self.agents = [Agent("sign", ("sign",))]

    def learn(self, request):
        if request.stage:
            return {"sign": np.zeros(1000)}
        above = TABLE["sign"] > 0
        low, high = (np.nanmean(request.labels.values[side]) for side in (~above, above))
        return {"sign": logit(np.where(above, high, low))}

    def rethink(self, stage, heard):
        return {"sign": np.zeros(heard["sign"].shape[1])}


class TablesLearner:
    """Both ends of the real protocol for hidden labels, in this process and with no encryption."""

    sees_labels = False

    def __init__(self):
        self.agents, self.requests = [Agent("tables", ("tables",))], []
        member = Member("tables", "", self.agents, np.arange(1000), rho_of(8))
        spending = Spending([], ROWS, [member], Terms("y", 8, 8, 0))
        self._holder = LabelHolder(spending, CLEAR, seeded_noise, lambda entries: None)

    def learn(self, request):
        self.requests.append(request)
        if not request.stage:
            self._holder.begin_run("tables", is_last_pass=not request.held_back.any())
            self._party = HiddenTraining(
                self.agents, [Column("tables", "number")], TABLE, 800, CLEAR.add_up, CLEAR
            )
        sums = self._party.sums("tables", self._holder.briefings("tables", request)["tables"], request.heard)
        return self._party.learn(self._holder.answers("tables", request.stage, {"tables": sums}))

    def rethink(self, stage, heard):
        reading = HeldBackRows(self._party.models, TABLE, ROWS.holdout.folds < 0).reading("tables")
        return {"tables": reading.second_thought(stage, heard["tables"])}


class Quitter(SignLearner):
    """It leaves its agent out at one stage, as happens to a party whose sums are refused."""

    def __init__(self, sees_labels, stage):
        self.agents, self.sees_labels, self._stage = [Agent("quitter", ("sign",))], sees_labels, stage

    def learn(self, request):
        if request.stage < self._stage:
            return {"quitter": TABLE["sign"]}
        self.agents = []
        return {}


@pytest.fixture(scope="module")
def mixed():
    networks = NetworkLearner(
        [Agent("network", ("network",))], [Column("network", "number")], TABLE, local_trainer("cpu")
    )
    tables = TablesLearner()
    return Pipeline([SignLearner(), networks, tables], measures_parties=True).train(CROWD, ROWS), tables


def test_a_toy_learner_trains_beside_the_real_ones_and_each_adds_to_the_score(mixed):
    report = training_report(mixed[0], ())
    assert report.scores.roc_auc > 0.88
    assert [each.party for each in report.parties if each.adds > 0.03] == ["tables", "sign", "network"]


def test_a_learner_that_sees_no_labels_is_given_none_and_hears_no_agent_that_saw_them(mixed):
    trained, tables = mixed
    assert [(each.stage, each.labels) for each in tables.requests] == [(0, None), (1, None), (2, None)] * 2
    assert trained.crowd.saw_labels == {"sign", "network"}
    assert trained.crowd.hearing_of["tables"].stages[1].pool.agents == ("tables",)
    assert trained.crowd.hearing_of["sign"].stages[1].pool.agents == ("tables", "sign", "network")


def test_a_newcomer_that_sees_no_labels_hears_no_earlier_agent_that_saw_them():
    first = Pipeline([SignLearner()]).train(CROWD, ROWS)
    crowd = Pipeline([TablesLearner()]).train(first.crowd, first.out_of_fold).crowd
    assert [agent.name for agent in crowd.agents] == ["sign", "tables"]
    assert crowd.hearing_of["tables"].stages[0].pool.agents == ("tables",)


@pytest.mark.parametrize("sees_labels", [False, True])
@pytest.mark.parametrize("stage", [0, 1, 2])
def test_the_others_are_trained_without_an_agent_that_its_learner_leaves_out(sees_labels, stage):
    trained = Pipeline([Quitter(sees_labels, stage), SignLearner()], measures_parties=True).train(CROWD, ROWS)
    assert [agent.name for agent in trained.crowd.agents] == list(trained.without) == ["sign"]
    assert trained.out_of_fold.final.opinions.shape == (3, 1, 1000)


def test_a_training_stops_if_every_agent_is_left_out():
    with pytest.raises(NoAgentLeftError, match="the crowd is as it was"):
        Pipeline([Quitter(False, 1)]).train(CROWD, ROWS)
