"""The HTTP API answers as gRPC does, and refuses a bad request in one form."""

import socket
from urllib.parse import urlsplit

import grpc
import pytest
from google.protobuf.json_format import ParseDict
from pytest import approx

from aggregator_service.http.guard import BODY_BYTES
from tests.http_api.fronts import error_in
from wocbots.access import Identity
from wocbots.aggregator.aggregator import Aggregator
from wocbots.aggregator.predict.verdicts import Verdict
from wocbots.data.arrays import logit
from wocbots.rpc.messages.fields import from_message
from wocbots.rpc.messages.plain import to_plain
from wocbots.v1 import aggregator_pb2 as pb

ROW = {"customer": "000042"}
ROWS = [ROW, {"customer": "000295"}, {"customer": "nobody"}]  # held by both parties, by one and by none
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def stub(fronts):
    with fronts.stub(fronts.bundle(Identity("operator", "operator"))[0]) as stub:
        yield stub


def decide(fronts, rows=(ROW,), **terms):
    return fronts.call("/v1/predict", {"rows": list(rows), **terms}).raise_for_status().json()["verdicts"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"rows": ROWS}, "probability"),
        ({"rows": ROWS, "threshold": 0.05, "reasons": 2.0}, "probability"),
        ({"rows": ROWS, "without": ["bank"], "release": 1}, "absent"),
        ({"rows": ROWS, "question": "queue"}, "probabilities"),
        (
            {"rows": [ROW | {"area": each} for each in ("city", None, 3, True)], "question": "premium"},
            "upper",
        ),
    ],
)
def test_both_fronts_give_the_same_verdicts(fronts, stub, body, field):
    body = body | {"what_if": True}
    answer, message = (
        fronts.call("/v1/predict", body).json(),
        stub.Predict(ParseDict(body, pb.PredictRequest())),
    )
    assert answer["verdicts"] == [to_plain(from_message(each, Verdict)) for each in message.verdicts]
    assert len(answer["verdicts"]) == len(body["rows"]) and answer["verdicts"][0][field]


def test_both_fronts_have_the_same_fields(fronts):
    schemas = fronts.call("/openapi.json", token="").json()["components"]["schemas"]
    for message in (pb.PredictRequest, pb.PredictResponse, pb.Verdict):
        assert set(schemas[message.__name__]["properties"]) == set(message.DESCRIPTOR.fields_by_name)


def test_both_fronts_give_the_same_notes(fronts, stub):
    rows = [{"customer": f"{row:06}", "area": "city"} for row in range(300)] * 4
    body = {"rows": rows, "question": "premium", "what_if": True}
    notes = list(stub.Predict(ParseDict(body, pb.PredictRequest())).notes.values())
    assert fronts.call("/v1/predict", body).json()["notes"] == notes and "area" in notes[0]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"rows": [{"costumer": "000042"}]}, 422),
        ({"rows": [ROW, ROW | {"more": 1}]}, 422),
        ({"rows": [{"customer": 2**53 + 2}]}, 422),
        ({"rows": [{"customer": "x" * 257}]}, 422),
        ({"rows": [ROW], "question": "queue", "threshold": 0.3}, 422),
        ({"rows": [ROW], "question": "qeue"}, 404),
        ({"rows": [ROW], "release": 99}, 404),
    ],
)
def test_both_fronts_refuse_rows_that_do_not_fit_the_crowd_in_the_same_words(fronts, stub, body, status):
    response = fronts.call("/v1/predict", body)
    with pytest.raises(grpc.RpcError) as refusal:
        stub.Predict(ParseDict(body, pb.PredictRequest()))
    assert error_in(response) == (status, refusal.value.details())
    assert response.json()["error"]["code"] == refusal.value.code().name


def test_a_request_with_an_idempotency_key_is_decided_once_on_either_front(fronts, stub):
    def send(body, **options):
        return fronts.call("/v1/predict", body, headers={"Idempotency-Key": "loan-17"}, **options)

    before, first = fronts.decisions(), send({"rows": ROWS}).json()
    assert (
        send({"rows": ROWS}).json() == first
        and decide(fronts, ROWS, request_id="loan-17") == first["verdicts"]
    )
    over_grpc = stub.Predict(pb.PredictRequest(rows=ROWS, request_id="loan-17")).verdicts
    assert over_grpc[0].decision == first["verdicts"][0]["decision"] > 0
    assert "given before, with other rows" in error_in(send({"rows": [ROW]}))[1]
    assert "differ" in error_in(send({"rows": ROWS, "request_id": "loan-18"}))[1]
    assert fronts.decisions() == before + len(ROWS)
    send({"rows": ROWS}, token=fronts.token("another", "client"))
    assert fronts.decisions() == before + 2 * len(ROWS)


def test_outcomes_reach_their_decisions_and_count_once(fronts):
    numbers = [each["decision"] for each in decide(fronts, [{"customer": "000100"}, {"customer": "000101"}])]
    outcomes = [
        {"id": "000100", "outcome": "yes"},
        {"decision": numbers[1], "outcome": False},
        {"id": "stranger", "outcome": "no"},
    ]
    first, again = (fronts.call("/v1/outcomes", {"outcomes": outcomes}).json() for _ in range(2))
    assert (first["new"], first["unknown"], again["new"], again["repeated"]) == (2, ["stranger"], 0, 2)
    assert [fronts.call(f"/v1/decisions/{each}").json()["outcome"] for each in numbers] == ["yes", "no"]


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ({"id": "000103", "outcome": "maybe"}, 'the labels are "no" and "yes"'),
        ({"id": "000103", "outcome": ""}, "outcomes[1].outcome is blank"),
        ({"outcome": "no"}, "blank id"),
        ({"id": "000102", "outcome": "no"}, "two outcomes"),
        ({"id": "000103", "outcome": "no", "as_of": "soon"}, "is not a time"),
    ],
)
def test_one_bad_outcome_stores_none(fronts, outcome, message):
    (verdict,) = decide(fronts, [{"customer": "000102"}])
    response = fronts.call("/v1/outcomes", {"outcomes": [{"id": "000102", "outcome": "yes"}, outcome]})
    assert response.status_code == 422 and message in error_in(response)[1]
    assert fronts.call(f"/v1/decisions/{verdict['decision']}").json()["outcome"] == ""


def test_a_decision_of_any_question_is_found_by_its_number(fronts):
    (verdict,) = decide(fronts, question="queue")
    decision = fronts.call(f"/v1/decisions/{verdict['decision']}").json()
    assert (decision["id"], decision["target"], decision["caller"]) == ("000042", "queue", "operator")
    assert decision["prediction"] == verdict["prediction"]
    assert error_in(fronts.call("/v1/decisions/999999"))[0] == 404


def test_a_client_gets_the_explanation_of_its_own_decision_only(fronts):
    own, other = (fronts.token(name, "client", ["explain"]) for name in ("analyst", "rival"))
    (verdict,) = fronts.call("/v1/predict", {"rows": [ROW]}, own).json()["verdicts"]
    story = fronts.call(path := f"/v1/decisions/{verdict['decision']}/explanation", token=own).json()
    assert story["base"] + sum(each["share"] for each in story["agents"]) == approx(
        logit(verdict["probability"])
    )
    assert error_in(fronts.call(path, token=other))[0] == 403


def test_the_status_is_of_the_question_named_and_hides_what_grpc_hides(fronts):
    tokens = fronts.token(), fronts.token("web", "client")
    whole, plain = (fronts.call("/v1/status?question=queue", token=each).json() for each in tokens)
    assert (plain["question"], len(plain["questions"])) == ("queue", 3)
    assert [each["columns"] for each in whole["members"]] == [["age"], ["power"]]
    assert [(each["columns"], each["record"]) for each in plain["members"]] == [([], None)] * 2


def test_health_needs_no_token_and_names_a_failures_cause_only_with_one(fronts, monkeypatch):
    assert fronts.call("/v1/health", token="").json() == {"status": "serving"}
    trouble = property(lambda upkeep: "/srv/loans.crowd is gone.", lambda upkeep, value: None)
    monkeypatch.setattr(type(fronts.consortium.aggregator.upkeep), "trouble", trouble, raising=False)
    assert error_in(fronts.call("/v1/health")) == (
        503,
        "No decision can be stored. /srv/loans.crowd is gone.",
    )
    status, message = error_in(fronts.call("/v1/health", token=""))
    assert status == 503 and "loans.crowd" not in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "The body is not JSON"),
        (b'{"rows": [{"customer": NaN}]}', "The body is not JSON"),
        (b'{"rows": [{"customer": "\\ud800"}]}', "The body is not JSON"),
        (b'{"rows": [{"customer": "\xe9"}]}', "The body is not JSON"),
        (b"[" * 10_000, "The body is not JSON"),
        (b'[{"customer": "000042"}]', "The body: Input should be a JSON object."),
        (b'{"row": [{"customer": "000042"}]}', "row: There is no such field."),
        (b'{"rows": []}', "rows: List should have at least 1 item"),
        (b'{"rows": [%s{}]}' % (b"{}," * 100_000), "rows: List should have at most 100000 items"),
        (b'{"rows": [{}, {"age": [1]}]}', "rows[1].age: Input should be a number, text or a boolean."),
        (b'{"rows": [{"age": 1e999}]}', "rows[0].age: Input should be a number"),
        (b'{"rows": [{}], "what_if": "no"}', "what_if: Input should be a valid boolean."),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_a_malformed_body_is_refused_with_its_place(fronts, content, message):
    status, said = error_in(fronts.call("/v1/predict", content=content, headers=JSON))
    assert (status, said[: len(message)]) == (400, message)


def test_a_wrong_path_method_or_parameter_gets_the_same_form_of_error(fronts):
    assert error_in(fronts.call("/predict"))[0] == 404
    assert error_in(fronts.call("/v1/predict")) == (405, "This path takes POST, and not GET.")
    assert error_in(fronts.call("/v1/decisions/first"))[0] == 400
    misplaced = fronts.call("/v1/predict?question=queue", {"rows": [ROW]})
    assert error_in(misplaced) == (400, 'This path takes no parameter "question". Put it in the body.')


def test_a_body_past_the_limit_is_refused_before_any_of_it_is_sent(fronts):
    head = (
        f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {fronts.token()}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {BODY_BYTES + 1}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", urlsplit(fronts.url).port), timeout=60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 413 ")


def test_a_body_that_states_no_length_has_the_same_limit(fronts):
    def send(spaces):
        content = iter([b" " * spaces, b'{"rows": [{"customer": "000042"}]}'])
        return fronts.call("/v1/predict", content=content, headers=JSON)

    assert send(1000).status_code == 200
    assert error_in(send(BODY_BYTES)) == (413, "The body is past the limit of 32 MB. Send its rows in parts.")


def test_a_busy_aggregator_says_when_to_try_again(fronts, monkeypatch):
    aggregator = fronts.consortium.aggregator
    monkeypatch.setattr(aggregator.requests, "most", 0)
    response = fronts.call("/v1/predict", {"rows": [ROW]})
    assert (error_in(response)[0], response.headers["Retry-After"]) == (429, "1")


def test_a_faults_text_stays_in_the_log(fronts, monkeypatch, caplog):
    async def fail(*arguments):
        raise KeyError("a secret cell")

    monkeypatch.setattr(Aggregator, "status", fail)
    assert error_in(fronts.call("/v1/status")) == (500, "an internal error; see that service's log")
    assert "a secret cell" in caplog.text
