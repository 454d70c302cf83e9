"""A party learns no id that it doesn't hold, and no opinion that is not meant for it."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.cluster import NO_NOISE, Cluster, eventually
from tests.samples import loans
from tests.scripted_node import ScriptedNode
from tests.wiretap import Wiretap
from wocbots.crowd.crowd import Settings
from wocbots.data.ids.fingerprints import hashed_order
from wocbots.errors import InputError, NotFoundError, StateError
from wocbots.privacy.oprf import Key, inputs_of
from wocbots.store.party.store import PartyStore

EVERYONE = loans(900).assign(score=lambda rows: rows["score"].fillna(0))
TRAINING_ROWS, NEW = EVERYONE[:600], EVERYONE[600:]
TRAIN = {"target": "default", "id_column": "id", "epsilon": NO_NOISE}
FILES = {
    "bureau": EVERYONE[["id", "score"]].rename(columns={"score": "arrears_score"}),
    "retailer": EVERYONE[["id", "spend"]][EVERYONE.index % 2 == 0],
    "bank": EVERYONE[["id", "income", "age"]][EVERYONE.index % 3 > 0],
}
TAPPED = "retailer", "bank"
HASHES = "md5", "sha1", "sha256", "sha512", "blake2b"


def strangers(count, prefix):
    return pd.DataFrame({"id": [f"{prefix}-{number:06}" for number in range(count)]})


def models_of(cluster, party):
    return cluster.file_of(party).with_suffix(".models")


def key_of(cluster, party):
    with closing(PartyStore(models_of(cluster, party), read_only=True)) as store:
        return Key(store.newest_key()[1])


def sent_during(cluster, party, action):
    """The calls that reach a party while the action runs."""
    before = len(cluster.taps[party].calls())
    action()
    return cluster.taps[party].calls()[before:]


def without_rounds(calls):
    for _, request in calls:
        request.ClearField("round")
    return calls


def look_ups_in(calls):
    return sum(len(request.blinded) // 32 for method, request in calls if method == "LookUp")


def logged(cluster, party):
    """The purposes in a party's log, as far as it has written them."""
    with closing(PartyStore(models_of(cluster, party), read_only=True)) as store:
        return [each.purpose for each in store.askings()]


def rejoin(cluster, party, *flags):
    cluster.running[party].process.terminate()
    cluster.running[party].process.wait()
    tap = [f"--join={cluster.taps[party].address}"] if party in TAPPED else []
    cluster.serve_party(party, *tap, "--log-level=debug", *flags).wait_for("joined")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With no flag: training, decisions, what-ifs, outcomes, errors and restarts. The tests go on in order."""
    with Cluster(tmp_path_factory.mktemp("private"), tls=False) as cluster, cluster.client() as client:
        cluster.serve_aggregator()
        cluster.asker, cluster.taps = client, {party: Wiretap(cluster.address) for party in TAPPED}
        for party, table in FILES.items():
            table.to_csv(cluster.file_of(party), index=False)
            tap = [f"--join={cluster.taps[party].address}"] if party in TAPPED else []
            cluster.serve_party(party, *tap, "--log-level=debug")
        cluster.wait_for(*FILES)
        cluster.training = sent_during(cluster, "retailer", lambda: client.train(TRAINING_ROWS, **TRAIN))
        cluster.first = client.predict(NEW)
        client.explain(NEW[1:2]), client.explain(NEW["id"].iloc[1]), client.predict(NEW, without="bank")
        client.report_outcomes(NEW)
        with pytest.raises(NotFoundError):
            client.explain("nobody-000001")
        with pytest.raises(InputError, match="no ids in common"):
            client.train(TRAINING_ROWS.assign(id=strangers(600, "nobody")["id"]), **TRAIN, everyone=True)
        eventually(lambda: "what-if" in logged(cluster, "retailer"))  # a kill loses the log's last second
        cluster.restart("aggregator"), cluster.restart("retailer")
        cluster.wait_for(*FILES)
        cluster.after_restart = sent_during(cluster, "retailer", lambda: client.predict(EVERYONE))
        yield cluster


def leaked_ids(cluster, party):
    """The ids that it doesn't hold, and that it could find in what it was sent, stored or logged."""
    calls = [request.SerializeToString() for _, request in cluster.taps[party].calls()]
    files = [path.read_bytes() for path in cluster.file_of(party).parent.iterdir()]
    seen = b"".join([*calls, *cluster.taps[party].streams, *files, json.dumps(cluster.logs[party]).encode()])
    foreign = sorted({*EVERYONE["id"], *strangers(600, "nobody")["id"]} - {*FILES[party]["id"]})
    words = {seen[start : start + 8] for start in range(len(seen))}
    words -= {each.encode()[-8:] for each in FILES[party]["id"]}
    leaked, begun = set(), set()
    for row_id, tag in zip(foreign, key_of(cluster, party).tags(inputs_of(foreign)), strict=True):
        digests = [hashlib.new(name, row_id.encode()).digest() for name in HASHES]
        in_hex = [text for each in digests if (text := each.hex().encode())[:8] in words]
        forms = row_id.encode()[-8:], tag.tobytes(), tag.byteswap().tobytes(), *(each[:8] for each in digests)
        if words & {*forms} or any(each[:12] in seen for each in in_hex):
            leaked.add(row_id)
        if in_hex:
            begun.add(row_id)
    # One id's first eight hex digits turn up by chance, in a round's id or a logged time, once in some 200 runs.
    return sorted(leaked | begun if len(begun) > 1 else leaked)


@pytest.mark.parametrize("party", TAPPED)
def test_no_foreign_id_reaches_a_party_plain_or_hashed(cluster, party):
    assert leaked_ids(cluster, party) == []


@pytest.mark.parametrize("party", TAPPED)
def test_every_array_that_a_party_is_sent_is_of_its_own_rows(cluster, party):
    held, rows, held_back, checked = set(FILES[party]["id"]), 0, 0, set()
    for method, request in cluster.taps[party].calls():
        if ids := getattr(request, "ids", ()):
            assert held.issuperset(ids)
            rows = len(ids)
        if flags := getattr(request, "held_back", b""):
            assert len(flags) == rows
            held_back = sum(flags)
        if heard := getattr(request, "heard", b""):
            shown = held_back if method == "Rethink" else rows
            assert len(heard) == 4 * shown * (1 + request.stage * len(FILES))
            checked.add(method)
    assert checked >= {"UpdatePrediction", "Rethink"} and len(checked) > 2


def test_no_party_is_told_anothers_column(cluster):
    calls = cluster.taps["retailer"].calls()
    sent = b"".join(request.SerializeToString() for _, request in calls)
    assert "ProposeMove" in dict(calls) and b"spend" in sent
    assert not any(name in sent for name in (b"arrears", b"income", b"default"))


def test_what_a_party_is_sent_does_not_depend_on_the_other_rows_or_their_places(cluster):
    own, others = NEW[NEW.index % 2 == 0][:20], NEW[NEW.index % 2 == 1]
    batches = own, pd.concat([others[:7], own[5:], others[50:90], own[:5]])
    alone, mixed = (
        without_rounds(sent_during(cluster, "retailer", lambda rows=rows: cluster.asker.predict(rows)))
        for rows in batches
    )
    assert [method for method, _ in alone] == ["Truth", "UpdatePrediction", "UpdatePrediction"]
    assert alone[0] == mixed[0]
    for (_, one), (_, other) in zip(alone[1:], mixed[1:], strict=True):
        assert np.frombuffer(one.heard, "<f4") == pytest.approx(np.frombuffer(other.heard, "<f4"), abs=1e-5)


def test_a_party_is_not_called_about_strangers_alone(cluster):
    assert sent_during(cluster, "retailer", lambda: cluster.asker.predict(NEW[1:2])) == []
    assert "retailer (no such id)" in cluster.asker.predict(NEW[1:2])["absent"].iloc[0]


def test_neither_side_works_an_id_out_again_after_a_restart(cluster):
    assert "Truth" in dict(cluster.after_restart) and look_ups_in(cluster.after_restart) == 0
    assert [each["new"] for each in cluster.entries("retailer", "ids tagged")] == [450, 0]


def test_status_says_how_many_ids_each_party_lists(cluster, wocbots):
    assert (
        "blind matching: bank 600, bureau 900, retailer 450."
        in wocbots("status", f"grpc://{cluster.address}").out
    )


def test_a_new_id_adds_one_exchange_and_is_found_as_soon_as_the_file_has_it(cluster):
    with cluster.file_of("retailer").open("a") as file:
        file.write("fresh-1,0.5\n")
    asked = pd.DataFrame({"id": ["fresh-1"]})
    calls = sent_during(cluster, "retailer", lambda: cluster.asker.predict(asked))
    assert [method for method, _ in calls if method != "ListTags"] == [
        "LookUp",
        "Truth",
        *["UpdatePrediction"] * 2,
    ]
    eventually(lambda: cluster.entries("retailer", "ids tagged")[-1]["new"] == 1)
    calls = sent_during(cluster, "retailer", lambda: cluster.asker.predict(strangers(1, "one")))
    assert [method for method, _ in calls] == ["LookUp"]


def test_an_id_that_leaves_the_file_is_no_longer_sent(cluster):
    FILES["retailer"].to_csv(cluster.file_of("retailer"), index=False)
    asked = pd.DataFrame({"id": ["fresh-1"]})
    eventually(lambda: not sent_during(cluster, "retailer", lambda: cluster.asker.predict(asked)))


def test_a_key_can_be_rotated_under_traffic(cluster, wocbots):
    before, old = cluster.asker.predict(NEW), key_of(cluster, "bank").public

    def ask(number):
        verdicts = cluster.asker.predict(pd.concat([NEW[:30], strangers(1, f"busy{number}")]), what_if=True)
        assert verdicts["probability"][:30].to_numpy() == pytest.approx(before["probability"][:30], abs=1e-6)
        return any(
            getattr(request, "public_key", old) != old for _, request in cluster.taps["bank"].calls()[-20:]
        )

    numbers = iter(range(10**6))
    assert wocbots("rotate-key", models_of(cluster, "bank")).ok
    with ThreadPoolExecutor(3) as pool:
        eventually(lambda: any(list(pool.map(ask, [next(numbers) for _ in range(3)]))))
    points = b"".join(
        request.blinded for method, request in cluster.taps["bank"].calls() if method == "LookUp"
    )
    assert len({points[start : start + 32] for start in range(0, len(points), 32)}) == len(points) // 32


def test_thousands_of_new_ids_show_their_progress(cluster, wocbots, tmp_path):
    strangers(4500, "many").to_csv(path := tmp_path / "many.csv", index=False)
    run = wocbots("predict", f"grpc://{cluster.address}", path, "--what-if")
    steps = [line for line in run.notes.splitlines() if line.startswith("Matching ids")]
    assert run.ok and steps == [f"Matching ids: {done:,} of 4,500..." for done in (2000, 4000, 4500)]
    assert run.out.count("bureau (no such id)") == 4500


def test_a_partys_log_says_what_it_was_asked_and_why(cluster, wocbots, tmp_path):
    rejoin(cluster, "retailer")
    models, (trained, decided) = models_of(cluster, "retailer"), EVERYONE["id"][[0, 898]]

    def purposes(row_id):
        found = json.loads(wocbots("asked", models, "--row", row_id, "--json").out)["asked"]
        return [each["purpose"] for each in reversed(found)]

    assert purposes(trained) == ["training", "decision"]
    assert purposes(decided)[:3] == ["decision", "what-if", "decision"]
    served = sum(json.loads(wocbots("asked", models, "--json").out)["look_ups"].values())
    assert 4500 < served <= look_ups_in(cluster.taps["retailer"].calls())
    assert f"It served {served:,} look-ups" in wocbots("asked", models).out
    assert wocbots("asked", models, "--out", tmp_path / "asked.csv").ok
    assert set(pd.read_csv(tmp_path / "asked.csv")["id"]) == {*FILES["retailer"]["id"], "fresh-1"}
    assert "No row was asked about" in wocbots("asked", models, "--until=2001-01-01").out
    assert "is not a party's model file" in wocbots("asked", cluster.crowd).error


def test_forgetting_clears_an_id_on_either_side(cluster, wocbots):
    assert cluster.asker.forget("many-000007").unknown == ()
    assert not any(b"many-000007" in path.read_bytes() for path in cluster.folder.glob("served.crowd*"))
    assert (
        look_ups_in(sent_during(cluster, "retailer", lambda: cluster.asker.predict(strangers(9, "many"))))
        == 1
    )
    assert b"fresh-1" in models_of(cluster, "retailer").read_bytes()
    assert wocbots("forget", models_of(cluster, "retailer"), "fresh-1").ok
    assert b"fresh-1" not in models_of(cluster, "retailer").read_bytes()


def test_at_its_cap_a_party_is_absent_for_new_ids_and_says_why(cluster, wocbots):
    served = json.loads(wocbots("asked", models_of(cluster, "bank"), "--json").out)["look_ups"]
    rejoin(cluster, "bank", f"--look-ups-a-day={max(served.values()) // 2}")
    absent = cluster.asker.predict(strangers(1, "capped"))["absent"].iloc[0]
    assert "bank (new ids would pass its cap of" in absent and "retailer (no such id)" in absent
    assert cluster.asker.predict(NEW[2:3])["absent"].iloc[0] == ""
    rejoin(cluster, "bank")


def heard_by(cluster, party, **options):
    calls = sent_during(cluster, party, lambda: cluster.asker.predict(NEW, what_if=True, **options))
    return [request.heard for method, request in calls if method == "UpdatePrediction"]


def test_a_refusal_holds_at_once_and_nothing_of_the_refuser_gets_through(cluster):
    """With the bureau left out or not, the retailer hears just the same. The bank doesn't."""
    assert heard_by(cluster, "retailer") != heard_by(cluster, "retailer", without="bureau")
    rejoin(cluster, "bureau", "--refuse=retailer", "--refuse=retialer")
    assert heard_by(cluster, "retailer") == heard_by(cluster, "retailer", without="bureau") != []
    assert heard_by(cluster, "bank") != heard_by(cluster, "bank", without="bureau")
    warning = cluster.running["bureau"].wait_for("--refuse names no party that has joined")
    assert warning["names"] == ["retialer"]


def test_a_newcomer_learns_nothing_from_a_refuser_that_is_away(cluster):
    def told_of_the_bureau(calls):
        """The share of its column's variance that a party could work out from what it heard in training."""
        ids = next(request.ids for _, request in calls if getattr(request, "ids", ()))
        heard = [
            np.frombuffer(each.heard, "<f4").reshape(-1, len(ids))
            for method, each in calls
            if method != "Rethink" and getattr(each, "heard", b"")
        ]
        inputs, column = (
            np.vstack([np.ones(len(ids)), *heard[:2]]).T,
            EVERYONE.set_index("id")["score"][ids[:]],
        )
        return 1 - np.var(column - inputs @ np.linalg.lstsq(inputs, column)[0]) / np.var(column)

    assert told_of_the_bureau(cluster.training) > 0.7
    cluster.asker.remove("retailer")
    cluster.kill("bureau"), cluster.restart("aggregator"), cluster.restart("retailer")
    cluster.wait_for("retailer", "bank")
    calls = sent_during(cluster, "retailer", lambda: cluster.asker.train(TRAINING_ROWS, **TRAIN))
    assert told_of_the_bureau(calls) < 0.25
    cluster.serve_party("bureau").wait_for("joined")
    assert heard_by(cluster, "retailer") == heard_by(cluster, "retailer", without="bureau")


def test_paper_rules_and_a_node_that_cannot_match_blind_need_in_house(cluster):
    with pytest.raises(StateError, match="so they need --in-house bank on the aggregator"):
        cluster.asker.train(TRAINING_ROWS, **TRAIN, everyone=True, settings=Settings("paper"))
    with closing(ScriptedNode(cluster.address, "plain", {})) as node:
        assert "start the aggregator with --in-house plain" in eventually(lambda: node.refusal)
    assert node.calls == []


def test_in_house_parties_give_the_same_probabilities_and_the_wiretap_then_finds_ids(cluster):
    cluster.kill("aggregator")
    cluster.serve_aggregator(*(f"--in-house={party}" for party in FILES))
    cluster.wait_for(*FILES)
    verdicts = cluster.asker.predict(NEW, release=1)
    assert verdicts["absent"].equals(cluster.first["absent"])
    assert verdicts["probability"].to_numpy() == pytest.approx(cluster.first["probability"], abs=1e-6)
    assert len(leaked_ids(cluster, "retailer")) >= 150
    heard = np.frombuffer(heard_by(cluster, "bank")[0], "<f4").reshape(-1, len(NEW))
    heard = heard[:, hashed_order(NEW["id"].tolist()).argsort()]
    assert not heard[:, NEW.index % 3 == 0].any() and heard[0, NEW.index % 3 > 0].all()
