"""Protected columns, what later trainings keep, and the constraints that are refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.consortium import Consortium
from tests.samples import features, loans
from wocbots import CrowdClassifier
from wocbots.aggregator.train.plan import TrainingPlan
from wocbots.calls.training import TrainingRows
from wocbots.casting import CrowdSpec
from wocbots.crowd.agent import columns_of
from wocbots.crowd.crowd import Settings
from wocbots.data.columns.column import Labels
from wocbots.errors import InputError, WocbotsError
from wocbots.rpc.messages.train_requests import pack_plan, unpack_plan
from wocbots.rpc.nodes.heartbeats import pack_heartbeat, unpack_heartbeat
from wocbots.rpc.nodes.training import _pack_rows, unpack_rows
from wocbots.store.for_nodes import live_crowds
from wocbots.v1 import agent_pb2

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(300).assign(grade=lambda rows: np.array(["a", "b", "c"])[rows["age"] % 3])
LABELS = {"target": "default", "id_column": "id"}


@pytest.fixture
def fit(wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("loans.csv", index=False)
    given = "fit", "loans.csv", "--target=default", "--id=id", "--out=a.crowd", "--epochs=1"
    return lambda *flags: wocbots(*given, *flags)


def live():
    (crowd,) = live_crowds(Path("a.crowd"))
    return crowd


def test_fit_and_add_keep_the_constraints_until_one_is_dropped(fit, wocbots):
    first = fit("--agents=2", "--protected=AGE", "--monotonic=score=increasing")
    assert "left out: it is protected" in first.notes and "number, increasing" in first.notes
    assert fit("--agents=2", "--protected=job").ok
    assert live().schema.constraints == {"age": "protected", "job": "protected", "score": "increasing"}
    assert not {"age", "job"} & set(columns_of(live().agents))
    assert "protected" in wocbots("add", "a.crowd", "loans.csv", "--agent=age").error
    refused = wocbots("add", "a.crowd", "loans.csv", "--agent=spend", "--monotonic=spend=increasing")
    assert "takes training everyone again" in refused.error
    assert wocbots("add", "a.crowd", "loans.csv", "--agent=score,spend").ok
    assert live().agents[-1].directions == {"score": 1}
    assert (
        '"age" is protected in the live release, and not in this one'
        in fit("--agents=2", "--unconstrained=age").notes
    )
    assert "age" in columns_of(live().agents)
    assert '"score" is increasing in the live release' in fit("--agents=2", "--positive=no").notes
    assert live().schema.constraints == {"job": "protected"}


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--monotonic=job=increasing"], '"job" is a category'),
        (["--monotonic=scor=increasing"], 'has no column "scor". Did you mean "score"?'),
        (["--protected=agee"], 'has no column "agee"'),
        (["--monotonic=score"], "takes a column and its direction"),
        (["--monotonic=score=up"], 'increasing or decreasing, but not "up"'),
        (["--monotonic=score=increasing", "--monotonic=Score=decreasing"], "can't be both"),
        (["--monotonic=score=increasing", "--protected=score"], "can't be both"),
        (
            ["--monotonic=id=increasing"],
            'No agent reads "id"',
        ),
        (["--monotonic=default=increasing"], 'No agent reads "default"'),
        (["--protected=age", "--agent=age,score"], 'No agent may read "age"'),
        (["--monotonic=score=increasing", "--rules=paper"], "under paper rules"),
        (["--monotonic=score=increasing", "--target=grade", "--task=multiclass"], "classes have no order"),
        (["--monotonic=score=increasing", "--trait=truth=deceiving"], "truth policy"),
        (["--monotonic=score=increasing", "--trait=activation=silu"], '"silu"'),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused_and_nothing_is_written(fit, tmp_path, flags, error):
    assert error in fit(*flags).error
    assert not (tmp_path / "a.crowd").exists()


def test_an_estimator_ignores_a_protected_column_and_loads_with_its_constraints(fit):
    table = features(ROWS)[["age", "score", "spend"]]
    crowd = CrowdClassifier(2, "paper", 0, epochs=1, protected=[0]).fit(table, ROWS["default"])
    assert (crowd.predict_proba(table) == crowd.predict_proba(table.assign(age=0))).all()
    assert fit("--agents=2", "--protected=age", "--monotonic=score=decreasing", "--positive=no").ok
    loaded = CrowdClassifier.load("a.crowd")  # whose positive label is "yes"
    assert (loaded.monotonic, loaded.protected) == ({"score": "increasing"}, ["age"])


@pytest.fixture
def consortium(tmp_path):
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator(max_epsilon=50)
        ROWS[["id", "age", "job", "score", "spend"]].to_csv(consortium.file_of("bureau"), index=False)
        yield consortium


def serve(consortium, constraints, **options):
    consortium.kill("bureau")
    return consortium.serve_party("bureau", CrowdSpec(constraints=constraints), **options)


def test_a_column_that_either_side_protected_stays_out_of_later_trainings(consortium):
    def train(**options):
        report = consortium.client().train(
            ROWS[["id", "default", "grade"]], everyone=True, **LABELS, **options
        )
        return list(list(consortium.nodes["bureau"].models.values())[-1].encoders), " ".join(report.notes)

    serve(consortium, {"age": "protected"})
    assert train(protected=["job", "grade"])[0] == ["score", "spend"]
    serve(consortium, {})
    assert train()[0] == ["score", "spend"]
    with pytest.raises(InputError, match='"grade" is protected'):
        train(own=["grade"])
    serve(consortium, {"age": "unconstrained", "job": "unconstrained"})
    read, notes = train()
    assert (
        read == ["age", "score", "spend"] and "bureau keeps a column protected in the live release" in notes
    )
    assert '"job" is protected, "grade" is protected.' in notes
    serve(consortium, {"age": "protected"})
    assert train(unconstrained=["job", "age"], protected=["spend"])[0] == ["job", "score"]


def test_a_node_that_protects_a_column_keeps_no_values_of_it_for_the_live_model(consortium):
    serve(consortium, {})
    consortium.client().train(ROWS, **LABELS)
    consortium.kill("bureau")
    retired = consortium.serve_party("bureau", CrowdSpec(ignore=["age"])).file.snapshot.retired
    assert [each.name for each in retired] == ["age"]
    node = serve(consortium, {"Age": "protected"})
    assert not node.models and not node.file.snapshot.retired
    assert consortium.client().predict(ROWS[:2])["probability"].isna().all()


def test_a_new_question_keeps_what_the_others_protect(consortium, fit):
    def read(question, **options):
        rows = ROWS.assign(**{question: ROWS["default"]})
        consortium.client(question=question).train(rows, target=question, id_column="id", **options)
        return list(list(consortium.nodes["bureau"].models.values())[-1].encoders)

    serve(consortium, {"age": "protected"})
    consortium.client().train(ROWS, **LABELS, protected=["job"], monotonic={"score": "increasing"})
    serve(consortium, {})
    assert read("late") == ["score", "spend"]
    assert consortium.aggregator.store.about("late").live.schema.constraints == {"job": "protected"}
    assert read("lost", unconstrained=["job"]) == ["job", "score", "spend"]
    assert fit("--agents=2", "--protected=age").ok
    assert (
        "left out: it is protected"
        in fit("--agents=2", "--question=spend", "--target=spend", "--task=regression").notes
    )


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"monotonic": {"scor": "increasing"}}, '"scor" is neither an --own column'),
        ({"monotonic": {"income": "increasing"}}, '"income" is neither an --own column'),
        ({"protected": ["sex"]}, '"sex" is neither an --own column'),
        ({"monotonic": {"score": "decreasing"}}, "the node of bureau keeps it increasing"),
        ({"monotonic": {"job": "increasing"}}, '"job" is a category'),
        ({"monotonic": {"grade": "increasing"}, "own": ["grade"]}, '"grade" is a category'),
        ({"protected": ["age", "job", "score", "spend"]}, "all of its columns are protected"),
        ({"settings": Settings(rules="paper")}, "paper rules"),
    ],
)
def test_the_aggregator_refuses_a_constraint_that_cannot_hold(consortium, options, error):
    serve(consortium, {"score": "increasing"})
    with pytest.raises(WocbotsError, match=error):
        consortium.client().train(ROWS, **LABELS, **options)
    assert consortium.aggregator.store.live is None and not consortium.sent("bureau", "sum_labels")


def test_a_node_refuses_its_own_bad_constraints_before_it_joins(consortium):
    with pytest.raises(InputError, match='"job" is a category'):
        serve(consortium, {"job": "increasing"})
    with pytest.raises(InputError, match='no column "sex"'):
        serve(consortium, {"sex": "protected"})
    with pytest.raises(InputError, match="no --model"):
        serve(consortium, {"score": "increasing"}, model="sklearn.linear_model:LogisticRegression")


def test_constraints_cross_the_wire(consortium):
    constraints = {"score": "increasing", "age": "protected"}
    heartbeat = replace(serve(consortium, constraints).heartbeat(), address="")
    assert unpack_heartbeat(pack_heartbeat(heartbeat)).agents["bureau"].constraints == constraints
    for message in (agent_pb2.LearnRequest(), agent_pb2.SumLabelsRequest()):
        _pack_rows(TrainingRows(["a"], constraints=constraints), message)
        assert unpack_rows(message).constraints == constraints
    asked = ["a"], np.array([True]), Labels("y", "no", "yes"), "id"
    plan = unpack_plan(pack_plan(TrainingPlan(*asked, constraints=constraints, unread_columns=["age"])))
    assert (plan.constraints, plan.unread_columns) == (constraints, ["age"])
