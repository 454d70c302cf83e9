"""Who may call what, under mutual TLS."""

from functools import partial

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.cluster import Cluster
from tests.samples import loans
from wocbots.calls.node import PROTOCOL
from wocbots.errors import DeniedError, InputError, StateError
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.v1 import agent_pb2, agent_pb2_grpc, aggregator_pb2, aggregator_pb2_grpc, arena_pb2

HOSTS = {
    "aggregator": "aggregator.service.wocbots",
    "arena": "arena.service.wocbots",
    "bank": "bank.party.wocbots",
}
CALLERS = {
    "operator": ("operator", "operator"),
    "client": ("web", "client"),
    "reporter": ("reporter", "client", ["outcomes"]),
    "trainer": ("trainer", "client", ["train"]),
    "analyst": ("analyst", "client", ["explain"]),
    "party": ("shop", "party"),
    "impostor": ("aggregator", "party"),
    "service": ("arena", "service"),
    "aggregator": ("aggregator", "service"),
}
ASKERS = {"operator", "client", "reporter", "trainer", "analyst"}
NODES = {"party", "impostor", "service", "aggregator"}
ALLOWED = {
    **dict.fromkeys(["Describe", "Predict", "PredictBatch", "PredictStream", "Status"], ASKERS),
    **dict.fromkeys(["Explain", "Correlate", "ShowEffects"], frozenset({"operator", "analyst"})),
    "ReportOutcomes": {"operator", "reporter"},
    **dict.fromkeys(
        ["DescribeTraining", "Train", "WatchTraining", "CancelTraining", "ListReleases", "CountTrained"],
        frozenset({"operator", "trainer"}),
    ),
    **dict.fromkeys(
        ["Remove", "ShutOut", "Promote", "ListDecisions", "CountDecisions"], frozenset({"operator"})
    ),
    **dict.fromkeys(["Forget", "ListErasures", "Prune", "Backup", "Monitor"], frozenset({"operator"})),
    **dict.fromkeys(["Standing", "Resign"], frozenset({"party", "impostor"})),
    **dict.fromkeys(["Attach", "Join", "Leave"], NODES),
    **dict.fromkeys(["Invite", "ShowStance", "HearStance", "TradeTrust"], NODES),
}
FRAME = loans(300)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("access")) as cluster:
        FRAME[["id", "noise"]].dropna().to_csv(cluster.file_of("bank"), index=False)
        cluster.serve_party("bank", "--probability=noise", "--listen=127.0.0.1:0")
        cluster.serve_arena()
        cluster.serve_aggregator()
        cluster.wait_for("bank")
        yield cluster


def channel(cluster, target, *caller):
    return open_channel(
        Address.parse(cluster.running[target].address), load_bundle(cluster.bundle(*caller)), HOSTS[target]
    )


def code_of(call):
    try:
        list(call())
    except grpc.RpcError as failure:
        return failure.code().name
    except TypeError:
        pass
    return "OK"


@pytest.mark.parametrize(
    ("target", "module"), [("aggregator", aggregator_pb2), ("arena", arena_pb2), ("bank", agent_pb2)]
)
def test_every_method_is_denied_to_all_but_its_roles(cluster, target, module):
    (service,) = module.DESCRIPTOR.services_by_name.values()
    channels = {name: channel(cluster, target, *caller) for name, caller in CALLERS.items()}
    for method in service.methods:
        path = f"/{service.full_name}/{method.name}"
        codes = {
            name: code_of(lambda each=each, path=path: each.stream_stream(path)(iter([b""]), timeout=30))
            for name, each in channels.items()
        }
        assert {name for name, code in codes.items() if code != "PERMISSION_DENIED"} == ALLOWED.get(
            method.name, {"aggregator"}
        ), path
        assert not {"UNAVAILABLE", "INTERNAL"} & set(codes.values()), path


@pytest.mark.parametrize("target", HOSTS)
def test_no_certificate_a_foreign_one_and_an_expired_one_are_refused(cluster, target, tmp_path):
    def check(folder, trusting=cluster.folder / "certs/ca.pem"):
        own = [(folder / name).read_bytes() for name in ("key.pem", "cert.pem")] if folder else []
        credentials = grpc.ssl_channel_credentials(trusting.read_bytes(), *own)
        with grpc.secure_channel(
            address, credentials, [("grpc.ssl_target_name_override", HOSTS[target])]
        ) as connection:
            return code_of(
                lambda: health_pb2_grpc.HealthStub(connection).Check(
                    health_pb2.HealthCheckRequest(), timeout=10
                )
            )

    address = cluster.running[target].address
    assert check(cluster.bundle("operator", "operator")) == "OK"
    refused = (
        None,
        Cluster(tmp_path).bundle("operator", "operator"),
        cluster.bundle("late", "operator", days=-1),
    )
    assert [check(folder) for folder in refused] == ["UNAVAILABLE"] * 3
    plain = health_pb2_grpc.HealthStub(grpc.insecure_channel(address))
    assert code_of(lambda: plain.Check(health_pb2.HealthCheckRequest(), timeout=10)) == "UNAVAILABLE"


def test_a_party_cannot_pass_for_the_aggregator(cluster):
    posing = open_channel(
        Address.parse(cluster.running["bank"].address),
        load_bundle(cluster.bundle("web", "client")),
        HOSTS["aggregator"],
    )
    assert (
        code_of(lambda: health_pb2_grpc.HealthStub(posing).Check(health_pb2.HealthCheckRequest(), timeout=10))
        == "UNAVAILABLE"
    )


@pytest.mark.parametrize(
    "agent", [{"name": "bank", "party": "bank"}, {"name": "bank", "party": "shop"}, {"name": "bank"}]
)
def test_a_party_cannot_join_as_another(cluster, agent):
    stub = aggregator_pb2_grpc.AggregatorServiceStub(channel(cluster, "aggregator", "shop", "party"))
    request = aggregator_pb2.JoinRequest(
        node="n", protocol=PROTOCOL, address=cluster.running["bank"].address, offers=[{"agent": agent}]
    )
    assert code_of(lambda: stub.Join(request)) in ("PERMISSION_DENIED", "INVALID_ARGUMENT")
    assert cluster.states()["bank"].notes == ()


def test_only_the_partner_in_an_open_round_may_question_an_agent(cluster):
    client = cluster.client()
    client.train(FRAME, target="default", id_column="id", everyone=True)
    client.predict(FRAME)
    status = client.status()
    aggregator, shop, other = (
        agent_pb2_grpc.AgentServiceStub(channel(cluster, "bank", *each))
        for each in (("aggregator", "service"), ("shop", "party"), ("bureau", "party"))
    )
    question = agent_pb2.ShowStanceRequest(appointment={"round": "r", "guest": "bank"})
    assert code_of(lambda: shop.ShowStance(question)) == "NOT_FOUND"
    standing = {"records": {"bank": {}, "shop": {}}, "confidence_weights": {"recall": 1}}
    rows = {"round": "r", "agent": "bank", "version": status.members[0].version, "rows": 1, "ids": ["x"]}
    for method, fields in (
        ("ShouldInteract", {"agent": "bank"}),
        ("Truth", rows),
        ("UpdatePrediction", {"round": "r", "agent": "bank", "stage": 2, "heard": bytes(12)}),
        ("UpdateTrust", {"agent": "bank", "standing": standing}),
    ):
        request = getattr(agent_pb2, f"{method}Request")(**fields)
        codes = [code_of(partial(getattr(stub, method), request)) for stub in (shop, aggregator)]
        assert codes == ["PERMISSION_DENIED", "OK"], method
    engagements = [{"partner": "shop", "identity": "shop.party.wocbots"}]
    aggregator.OpenRound(agent_pb2.OpenRoundRequest(**rows, standing=standing, engagements=engagements))
    deliberation = agent_pb2.DeliberateRequest(round="r", agent="bank", patience=30)
    aggregator.Deliberate.future(deliberation).add_done_callback(id)
    invitation = agent_pb2.InviteRequest(appointment=question.appointment)
    assert (
        code_of(lambda: other.Invite(invitation))
        == code_of(lambda: other.ShowStance(question))
        == "PERMISSION_DENIED"
    )
    assert shop.Invite(invitation, timeout=20).accepted and shop.ShowStance(question).stance.belief


def test_a_name_that_is_shut_out_stays_out_after_a_restart(cluster):
    visitor = cluster.client("visitor", "client")
    assert visitor.status().members
    cluster.client().shut_out("visitor")
    cluster.restart("aggregator")
    with pytest.raises(DeniedError, match="shut out"):
        visitor.status()
    cluster.wait_for("bank")


def test_an_expired_bundle_or_one_of_the_wrong_role_is_refused_at_start_up(cluster, wocbots):
    with pytest.raises(InputError, match="expired on"):
        load_bundle(cluster.bundle("late", "operator", days=-1))
    with pytest.raises(StateError, match=r"needs a certificate for arena\.service\.wocbots"):
        cluster.start(
            "wrong", "serve", "arena", "--listen=127.0.0.1:0", *cluster.certs("web", "client")
        ).wait_for("listening")
