"""Receipts, the log of trainings and the deletion of models, in a file and in PostgreSQL."""

from contextlib import closing

from tests.samples import trained
from wocbots.crowd.link import run_now
from wocbots.data.ids.digests import salted_digest
from wocbots.store.party.store import PartyStore, delete_old_models
from wocbots.store.party.trainings import LoggedTraining
from wocbots.store.store import Store


def test_a_receipt_awaits_each_party_until_it_confirms(location):
    trained().save(location)
    store = Store.at_rest(location)
    receipt = run_now(
        store.erasures.forget(["a", "b"], "operator", ["bank", "shop"], {"job": ["Teacher"]})
    ).receipt
    assert (receipt.ids, receipt.awaited) == (2, ["bank", "shop"])
    (pending,) = run_now(store.erasures.pending("bank"))
    assert pending.digests == sorted(salted_digest(pending.salt, each) for each in "ab")
    run_now(store.erasures.confirm("bank", [pending.number]))
    assert run_now(store.erasures.awaited()) == {"shop": 1}
    assert [len(run_now(store.erasures.receipts(each))) for each in ("a", "c")] == [1, 0]
    assert run_now(store.erasures.not_forgotten(["a", "c"]))[0].tolist() == [False, True]
    assert run_now(store.erasures.delete_old_models(0)) == 0


def test_a_partys_nodes_share_its_count_of_trainings_and_its_list_of_live_models(location):
    training, month = LoggedTraining("2030-01-15 00:00:00", 10, "labels sent", False), ("2030-01", "2030-02")
    model = next(iter(trained()._runner.models.values()))
    with closing(PartyStore(location)) as one, closing(PartyStore(location)) as other:
        assert [each.add_training_within(training, 2, *month) for each in (one, other, one)] == [1, 2, 0]
        assert other.trainings() == [training] * 2
        for version in ("oldest", "live", "old", "live too", "candidate"):
            one.add_models({("bank", version): model})
        one.set_live({"live", "live too"})
        one.forget(["a"], lambda column, name: False, [-(2**62)])
        assert (other.forgotten(), other.ids_kept()) == ([-(2**62)], set())
        assert delete_old_models(location, keep=1) == 1
        assert other.versions() == ["live", "old", "live too", "candidate"]
