"""Two aggregators on PostgreSQL: deploy/compose.postgresql.yaml. The crowd is moved there from its file."""

from functools import partial

import pytest
from pandas.testing import assert_frame_equal

from tests.deploy.asking import over_http, wait_for_states
from tests.deploy.hosts import DEPLOY, PARTIES, PROJECT, eventually
from tests.deploy.postgres_image import POSTGRES_IMAGE, make_postgres_image
from wocbots import Client

PORTS = (8080, 8081)


@pytest.fixture
def doubled(compose):
    """The compose command with the overlay."""
    make_postgres_image(compose.host)
    compose.env["WOCBOTS_POSTGRES_IMAGE"] = POSTGRES_IMAGE
    doubled = partial(compose, also=[DEPLOY / "compose.postgresql.yaml"])
    volumes = "volume", "rm", "--force", f"{PROJECT}_database", f"{PROJECT}_database-socket"
    compose.host.docker(*volumes)  # which an interrupted run may have left
    yield doubled
    doubled("rm", "--stop", "--force", "aggregator", "database", *PARTIES)
    compose.host.docker(*volumes)


def test_a_moved_crowd_gives_the_same_verdicts_from_both_and_outlasts_the_loss_of_either(
    compose, doubled, outcomes
):
    def ask(port):
        return over_http(port, token, outcomes[:20]).drop(columns="decision")

    token, certs = compose.token(), compose.folder / "operator"
    with Client("127.0.0.1:50051", certs=certs) as client:
        wait_for_states(client, dict.fromkeys(PARTIES, "present"))
    before = ask(8080)

    compose("stop", "aggregator")
    compose("run", "--rm", "aggregator", "backup", "/state/main.crowd", "--out=/state/moved.crowd")
    doubled(
        "run", "--rm", "aggregator", "restore", "/state/moved.crowd", "--to=postgresql://postgres@/postgres"
    )
    doubled("up", "--detach", "aggregator")
    for port in PORTS:
        eventually(lambda port=port: assert_frame_equal(ask(port), before))

    with Client(["127.0.0.1:50051", "127.0.0.1:50052"], certs=certs) as client:
        decisions = client.status().verdicts
        compose.host.docker("kill", doubled("ps", "--quiet", "aggregator").split()[0])
        assert client.predict(outcomes[:20][["customer"]])["probability"].tolist() == pytest.approx(
            before["probability"].tolist()
        )
        assert client.status().verdicts == decisions + 20
