"""On the wire, a party is sent no id that it doesn't hold, and no opinion that is not meant for it."""

import hashlib
import json
from contextlib import closing

import pandas as pd
import pytest

from tests.cluster import NO_NOISE, Cluster, eventually
from tests.processes.scripted_node import ScriptedNode
from tests.processes.wiretap import Wiretap
from tests.samples import loans
from wocbots.errors import InputError, NotFoundError
from wocbots.privacy.oprf import Key, count_ids, inputs_of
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


def look_ups_in(calls):
    return sum(count_ids(request.blinded) for method, request in calls if method == "LookUp")


def logged(cluster, party):
    """The purposes in a party's log, as far as it has written them."""
    with closing(PartyStore(models_of(cluster, party), read_only=True)) as store:
        return [each.purpose for each in store.askings()]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With no flag: training, decisions, what-ifs, outcomes, errors and restarts. The tests only read what it left."""
    with Cluster(tmp_path_factory.mktemp("private"), tls=False) as cluster, cluster.client() as client:
        cluster.serve_aggregator()
        cluster.taps = {party: Wiretap(cluster.address) for party in TAPPED}
        for party, table in FILES.items():
            table.to_csv(cluster.file_of(party), index=False)
            tap = [f"--join={cluster.taps[party].address}"] if party in TAPPED else []
            cluster.serve_party(party, *tap, "--log-level=debug")
        cluster.wait_for(*FILES)
        client.train(TRAINING_ROWS, **TRAIN)
        client.predict(NEW)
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
    return cluster


@pytest.fixture(scope="module")
def flagged(cluster, tmp_path_factory):
    """A copy in which the retailer is in-house, the bureau refuses it, and the bank is past its cap."""
    with cluster.copy_to(tmp_path_factory.mktemp("flagged")) as copy, copy.client() as copy.asker:
        copy.serve_aggregator("--in-house=retailer")
        copy.taps = {"retailer": Wiretap(copy.address)}
        copy.serve_party("retailer", f"--join={copy.taps['retailer'].address}", "--log-level=debug")
        copy.serve_party("bureau", "--refuse=retailer", "--refuse=retialer")
        copy.serve_party("bank", "--look-ups-a-day=1")
        copy.wait_for(*FILES)
        yield copy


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
        if next_heard := getattr(request, "next_heard", b""):
            assert len(next_heard) == 4 * rows * len(FILES)
    assert checked >= {"UpdatePrediction", "Rethink"} and len(checked) > 2


def test_no_party_is_told_anothers_column(cluster):
    calls = cluster.taps["retailer"].calls()
    sent = b"".join(request.SerializeToString() for _, request in calls)
    assert "ProposeMove" in dict(calls) and b"spend" in sent
    assert not any(name in sent for name in (b"arrears", b"income", b"default"))


def test_neither_side_works_an_id_out_again_after_a_restart(cluster):
    assert "Truth" in dict(cluster.after_restart) and look_ups_in(cluster.after_restart) == 0
    assert [each["new"] for each in cluster.entries("retailer", "ids tagged")] == [450, 0]


def test_the_wiretap_finds_foreign_ids_once_a_party_is_in_house(flagged):
    flagged.asker.predict(NEW)
    assert len(leaked_ids(flagged, "retailer")) >= 150


def test_thousands_of_new_ids_show_their_progress(flagged, wocbots, tmp_path):
    strangers(4500, "many").to_csv(path := tmp_path / "many.csv", index=False)
    run = wocbots("predict", f"grpc://{flagged.address}", path, "--what-if", "--without=bank")
    steps = [line for line in run.notes.splitlines() if line.startswith("Matching ids")]
    assert run.ok and steps == [f"Matching ids: {done:,} of 4,500..." for done in (2000, 4000, 4500)]
    assert run.out.count("bureau (no such id)") == 4500


def test_a_party_at_its_cap_says_so(flagged):
    absent = flagged.asker.predict(strangers(5, "few"), what_if=True)["absent"]
    assert absent.str.contains("bank (new ids would pass its cap of", regex=False).all()


def test_a_refusal_reaches_the_aggregator_and_a_misspelt_one_comes_back(flagged):
    def heard(**options):
        calls = sent_during(flagged, "retailer", lambda: flagged.asker.predict(NEW, what_if=True, **options))
        return [
            request.heard + request.next_heard for method, request in calls if method == "UpdatePrediction"
        ]

    assert heard(without="bank") != heard() == heard(without="bureau") != []
    warning = flagged.running["bureau"].wait_for("--refuse names no party that has joined")
    assert warning["names"] == ["retialer"]


def test_a_node_that_cannot_match_blind_needs_in_house(flagged):
    with closing(ScriptedNode(flagged.address, "plain", {})) as node:
        assert "start the aggregator with --in-house plain" in eventually(lambda: node.refusal)
    assert node.calls == []
