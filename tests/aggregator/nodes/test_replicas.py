"""Several nodes serve one party."""

import asyncio
import os
import shutil

import pytest

from tests.cluster import eventually
from tests.consortium import Consortium, Line
from tests.samples import loans, trained
from wocbots.access import Identity
from wocbots.errors import StateError, StorageError
from wocbots.party.terms import Terms
from wocbots.reports.status import status_text

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(500).dropna()
TRAINED, ASKED = ROWS[:300], ROWS[["id"]][300:320]
TRAIN = {"target": "default", "id_column": "id"}
BANK = "bank", "bank#2"


def serve_all(consortium):
    consortium.serve_aggregator(patience=0.5)
    for name in (*BANK, "shop"):
        consortium.serve_party(name)
    eventually(lambda: consortium.beat() or not any(each.unready for each in consortium.replies.values()))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with Consortium(tmp_path_factory.mktemp("replicas")) as first:
        for party, column in (("bank", "score"), ("shop", "spend")):
            ROWS[["id", column]].to_csv(first.file_of(party), index=False)
        serve_all(first)
        first.client().train(TRAINED, **TRAIN)
        first.whole = first.client().predict(ASKED)
    return first


@pytest.fixture
def consortium(first, tmp_path):
    with first.copy_to(tmp_path) as consortium:
        serve_all(consortium)
        consortium.whole = first.whole
        yield consortium


def answers_in_full(consortium, times=2):
    """Say whether the verdicts are as they were with everyone there, whichever node's turn it is."""
    columns = ["probability", "absent"]
    verdicts = [consortium.client().predict(ASKED) for _ in range(times)]
    return all(each[columns].equals(consortium.whole[columns]) for each in verdicts)


def test_one_node_is_trained_and_the_other_loads_its_models(first):
    assert sorted(bool(first.sent(name, "match_ids", "sum_labels")) for name in BANK) == [False, True]
    assert sorted(len(first.sent(name, "load_models")) for name in BANK) == [0, 1]
    assert not first.whole["absent"].any()


def test_rounds_take_turns_among_the_nodes_and_no_id_is_looked_up_again(consortium):
    assert answers_in_full(consortium, times=6)
    assert [len(consortium.sent(name, "truth")) for name in BANK] == [3, 3]
    assert not any(consortium.sent(name, "look_up") for name in BANK)


@pytest.mark.parametrize("step", ["list_tags", "truth", "update_prediction"])
@pytest.mark.parametrize("fault", [ConnectionError, StorageError, None], ids=["dies", "fails", "hangs"])
def test_a_node_is_replaced_within_the_round(consortium, step, fault):
    async def strike(call, answer):
        if fault:
            raise fault("broken")
        await asyncio.Event().wait()

    consortium.calls["bank"].clear()
    consortium.scripts["bank"][step] = strike
    assert answers_in_full(consortium)
    assert consortium.sent("bank", step)


def test_a_party_is_absent_only_when_each_of_its_nodes_has_failed_once(consortium):
    def fail(call, answer):
        raise StorageError("broken")

    for name in BANK:
        consortium.scripts[name]["truth"] = fail
    assert set(consortium.client().predict(ASKED)["absent"]) == {"bank (broken)"}
    assert [len(consortium.sent(name, "truth")) for name in BANK] == [1, 1]


def test_a_stopping_node_is_given_no_more_rounds(consortium):
    consortium.nodes["bank"].is_stopping = True
    assert answers_in_full(consortium) and not consortium.sent("bank", "truth")
    nodes = consortium.states()["bank"].nodes
    assert [(each.state, each.note) for each in nodes] == [("away", "stopping"), ("serving", "")]


def test_a_dead_node_leaves_the_status_and_the_last_one_says_why_its_party_is_absent(consortium):
    consortium.kill("bank")
    assert [each.state for each in consortium.states()["bank"].nodes] == ["serving"]
    consortium.kill("bank#2")
    assert consortium.states()["bank"].notes == ("connection lost",)


def test_a_new_release_is_served_though_the_node_that_trained_it_dies_at_once(consortium):
    client = consortium.client()
    client.train(TRAINED, **TRAIN, everyone=True)
    consortium.silent.update(BANK)
    consortium.kill(next(name for name in BANK if consortium.sent(name, "match_ids")))
    assert not client.predict(ASKED)["absent"].any()


def test_an_aggregator_that_has_not_heard_of_a_model_asks_for_it(consortium):
    consortium.silent.update(BANK)
    for node in consortium.aggregator.nodes.registry.nodes_of("bank"):
        node.versions.clear()
    assert answers_in_full(consortium)


def test_a_training_names_a_node_that_could_not_load_the_models(consortium):
    def fail(call, answer):
        raise StorageError("broken")

    for name in BANK:
        consortium.scripts[name]["load_models"] = fail
    report = consortium.client().train(TRAINED, **TRAIN, everyone=True)
    assert report.live and sum("of bank has not loaded the new models" in each for each in report.notes) == 1


def test_nodes_with_different_data_are_named_and_only_the_newest_answers(consortium, tmp_path):
    def serve_copy(rows):
        rows[["score", "id"]].to_csv(older := tmp_path / "older.csv", index=False)
        os.utime(older, (0, 0))
        consortium.kill("bank#2")
        consortium.serve_party("bank#2", file=older)
        eventually(lambda: all(consortium.nodes[name].heartbeat().data.digest for name in BANK))
        eventually(lambda: consortium.beat() or not consortium.replies["bank#2"].unready)
        return consortium.states()["bank"]

    assert serve_copy(ROWS[::-1]).notes == ()
    bank = serve_copy(ROWS.assign(score=ROWS.score.where(ROWS.id != ASKED.id.iloc[0], 2.5)))
    serving, standby = bank.nodes
    assert bank.notes == (f"its nodes have different data, so only the newest answers, from {serving.name}",)
    assert f"bank {standby.name} standby" in " ".join(status_text(consortium.client().status(), "").split())
    assert answers_in_full(consortium)
    consortium.kill("bank")
    assert not consortium.client().predict(ASKED)["absent"].any()


def test_a_node_without_the_shared_state_is_refused(consortium, tmp_path):
    consortium.serve_party("bank#3", state=tmp_path / "elsewhere")
    with pytest.raises(
        StateError, match=r"does not share its state. Give all nodes of a party the same --state"
    ):
        raise consortium.refusals["bank#3"]
    assert answers_in_full(consortium)


def test_a_node_that_lacks_the_live_model_is_not_ready_and_is_not_asked(consortium, tmp_path):
    (state := tmp_path / "only-the-key").mkdir()
    shutil.copy(tmp_path / "bank/bank.seal", state)
    consortium.serve_party("bank#3", state=state)
    assert "lacks the model" in consortium.replies["bank#3"].unready
    assert answers_in_full(consortium, times=3) and not consortium.sent("bank#3", "truth")


def test_a_party_that_has_lost_its_model_is_ready_so_that_it_can_be_trained_again(consortium, tmp_path):
    consortium.kill("shop")
    consortium.serve_party("shop", state=tmp_path / "empty")
    eventually(lambda: consortium.beat() or not consortium.replies["shop"].unready, seconds=20)
    (shop,) = (each for each in consortium.client().status().members if each.name == "shop")
    assert shop.state == "awaited" and "lacks the model" in str(shop.notes)


def test_what_one_node_refuses_holds_for_all(consortium):
    def heard_by_shop():
        consortium.client().predict(ASKED[:1])
        return consortium.sent("shop", "update_prediction")[-1].heard.tobytes()

    before = heard_by_shop()
    consortium.serve_party("bank#3", terms=Terms(refuses=("shop",)))
    (after,) = {heard_by_shop() for _ in range(3)}
    assert after != before


def test_a_node_that_reaches_one_aggregator_at_two_addresses_keeps_its_first_connection(consortium):
    node, nodes = consortium.nodes["shop"], consortium.aggregator.nodes
    spare = Line(node, calls := [], {})
    consortium.silent.add("shop")
    consortium.run(nodes.join(node.heartbeat(), Identity("shop", "party"), spare))
    assert answers_in_full(consortium) and not calls
    nodes.registry.nodes["shop"].calls.end("connection lost")
    consortium.run(nodes.join(node.heartbeat(), Identity("shop", "party"), spare))
    assert answers_in_full(consortium) and calls


@pytest.mark.parametrize("step", ["propose_move", "open_round", "show_stance", "deliberate"])
def test_a_node_is_replaced_under_paper_rules(tmp_path, step):
    with Consortium(tmp_path) as consortium:
        (crowd := trained("paper")).save(consortium.crowd)
        consortium.serve_aggregator(patience=3)  # for which a guest waits for a caller that has died
        names = [agent.name for agent in crowd.crowd_.agents]
        for name in names:
            consortium.serve_agent(name)
            consortium.serve_agent(f"{name}#2", name)

        def die(name, call, answer):
            consortium.aggregator.nodes.registry.leave(consortium.nodes[name].id, Identity(name, "service"))
            consortium.silent.add(name)

        for name in names:
            consortium.scripts[name][step] = lambda *given, name=name: die(name, *given)
        verdicts = [consortium.client().predict(ROWS[:5]) for _ in range(2)]
        assert consortium.silent and not any(each["absent"].any() for each in verdicts)
        assert verdicts[0]["probability"].tolist() == pytest.approx(
            crowd.predict_proba(ROWS[:5])[:, 1], abs=1e-6
        )
