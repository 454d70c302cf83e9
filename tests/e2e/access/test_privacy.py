"""A party's values stay with it."""

import json
from base64 import b64encode

import numpy as np
import pytest

from tests.cluster import Cluster, eventually
from tests.processes.wiretap import Wiretap
from tests.samples import loans
from wocbots.errors import UnreachableError
from wocbots.store import models
from wocbots.store.location import database_at
from wocbots.store.schema import MODEL_FILE
from wocbots.v1 import agent_pb2

WORD, NUMBER = "zq7marker", 7345.90625
FRAME = loans(400)
TRAIN = {"target": "default", "id_column": "id"}


@pytest.fixture(scope="module")
def tapped(tmp_path_factory):
    """All that the clinic sends or receives passes a wiretap: in training, in rounds, and when things go wrong."""
    secret = FRAME[["id"]].assign(
        diagnosis=WORD + FRAME["job"], dose=np.where(FRAME.index % 3, FRAME["score"], NUMBER)
    )[:300]
    with Cluster(tmp_path_factory.mktemp("privacy"), tls=False) as cluster, cluster.client() as client:
        secret.to_csv(cluster.file_of("clinic"), index=False)
        FRAME[["id", "income", "age"]].to_csv(cluster.file_of("bank"), index=False)
        cluster.serve_aggregator("--in-house=clinic")
        taps = [Wiretap(cluster.address), Wiretap(cluster.address)]
        cluster.serve_party("bank", f"--join={taps[0].address}")
        cluster.serve_party("clinic", f"--join={taps[1].address}", "--model=leaky_model:Leaky")
        cluster.wait_for("bank", "clinic")
        with pytest.raises(UnreachableError, match="clinic failed") as failure:
            client.train(FRAME, **TRAIN)
        said = [
            failure.value,
            client.train(FRAME, **TRAIN),
            client.predict(FRAME).to_csv(),
            client.explain(FRAME[:1]),
        ]
        for damage in (f"new,{WORD}unseen,1\n", f"newer,{WORD},{WORD}\n"):
            with cluster.file_of("clinic").open("a") as file:
                file.write(damage)
            verdicts = client.predict(FRAME[:1].assign(id="new"))
            said += [verdicts.to_csv(), verdicts.attrs]
        eventually(lambda: cluster.states()["clinic"].notes)
        client.report_outcomes(FRAME)
        said += [client.status(), cluster.logs["aggregator"], cluster.logs["bank"]]
    stores = [cluster.crowd.read_bytes(), cluster.file_of("bank").with_suffix(".models").read_bytes()]
    cluster.outside = b"\n".join(
        [*(each for tap in taps for each in tap.streams), *stores, repr(said).encode()]
    )
    cluster.received = b"".join(taps[1].streams)
    return cluster


def test_no_cell_or_category_name_leaves_its_party_errors_included(tapped):
    own_log = json.dumps(tapped.logs["clinic"])
    assert own_log.count(WORD) >= 2 and b"diagnosis" in tapped.received
    for marker in (WORD.encode(), b"7345.9", np.float64(NUMBER).tobytes(), np.float32(NUMBER).tobytes()):
        assert marker not in tapped.outside


def test_no_weight_leaves_its_party(tapped):
    path = tapped.file_of("clinic").with_suffix(".models")
    (model,) = models.read_models(database_at(path).open_to_read(MODEL_FILE), ["clinic"]).values()
    weights = model.thoughts[0].layers[0].weights.tobytes()[:24]
    assert b64encode(weights) in path.read_bytes()
    assert weights not in tapped.outside and b64encode(weights) not in tapped.outside


def test_only_an_in_house_party_is_sent_labels_and_only_for_the_ids_that_it_holds(tapped):
    def field(rows):
        return agent_pb2.LearnRequest(
            labels=(FRAME["default"][:rows] == "yes").to_numpy("<f4").tobytes()
        ).SerializeToString()

    assert field(300) in tapped.received  # by the clinic, which is in-house
    assert field(400) not in tapped.outside  # by the bank, which holds them all and is not
