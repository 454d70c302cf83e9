"""Tokens admit whom certificates do, and no web page gets in."""

import json
import ssl
from datetime import datetime

import grpc
import httpx
import jwt
import pytest

from tests.cluster import Cluster
from tests.http_api.fronts import after, error_in
from wocbots.access import AGGREGATOR, Identity
from wocbots.launch.certificates import issue_token, make_authority
from wocbots.v1 import aggregator_pb2 as pb
from wocbots.v1 import records_pb2

BODY = {"rows": [{"customer": "000042"}]}
WEB = Identity("web", "client")


def allowed_over_http(fronts, token):
    responses = {
        "predict": (first := fronts.call("/v1/predict", BODY, token)),
        "without": fronts.call("/v1/predict", BODY | {"without": ["bank"]}, token),
        "outcomes": fronts.call("/v1/outcomes", {"outcomes": [{"id": "stranger", "outcome": "no"}]}, token),
        "status": fronts.call("/v1/status", token=token),
    }
    number = first.json()["verdicts"][0]["decision"] if first.is_success else 1
    responses["decision"] = fronts.call(f"/v1/decisions/{number}", token=token)
    responses["explain"] = fronts.call(f"/v1/decisions/{number}/explanation", token=token)
    assert {each.status_code for each in responses.values()} <= {200, 401, 403}
    return {name for name, each in responses.items() if each.is_success}


def allowed_over_grpc(fronts, bundle):
    answers = {}

    def attempt(name, method, request):
        try:
            answers[name] = method(request, timeout=60)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.PERMISSION_DENIED

    with fronts.stub(bundle) as stub:
        attempt("predict", stub.Predict, pb.PredictRequest(**BODY))
        attempt("without", stub.Predict, pb.PredictRequest(**BODY, without=["bank"]))
        attempt("outcomes", stub.ReportOutcomes, pb.ReportOutcomesRequest(ids=["stranger"], positive=[False]))
        attempt("status", stub.Status, pb.StatusRequest())
        number = answers["predict"].verdicts[0].decision if "predict" in answers else 1
        attempt("decision", stub.ListDecisions, records_pb2.ListDecisionsRequest(most=1))
        attempt("explain", stub.Explain, pb.ExplainRequest(decision=number))
    return set(answers)


@pytest.mark.parametrize(
    ("role", "grants", "allowed"),
    [
        ("operator", "", "predict status without explain outcomes decision"),
        ("client", "", "predict status"),
        ("client", "train", "predict status"),
        ("client", "outcomes", "predict status outcomes"),
        ("client", "explain", "predict status without explain"),
        ("party", "", ""),
        ("service", "", ""),
    ],
)
def test_both_fronts_allow_a_role_and_its_grants_the_same_calls(fronts, role, grants, allowed):
    token = fronts.token("caller", role, grants.split())
    bundle, _ = fronts.bundle(Identity("caller", role, frozenset(grants.split())))
    assert allowed_over_http(fronts, token) == allowed_over_grpc(fronts, bundle) == set(allowed.split())


def test_shutting_a_name_out_holds_on_both_fronts_until_it_is_lifted(fronts):
    token, (bundle, _) = fronts.token("thief"), fronts.bundle(Identity("thief", "operator"))
    fronts.consortium.client().shut_out("thief")
    assert allowed_over_http(fronts, token) == allowed_over_grpc(fronts, bundle) == set()
    assert error_in(fronts.call("/v1/status", token=token)) == (
        403,
        'The name "thief" is shut out of this crowd.',
    )
    fronts.consortium.client().shut_out("thief", lift=True)
    assert fronts.call("/v1/status", token=token).is_success


def test_a_token_is_listed_and_revoked_by_its_serial_number_and_others_of_its_name_go_on(fronts, wocbots):
    authority = f"--dir={fronts.authority}"
    made, other = (
        wocbots("certs", "token", "shop", "--role=client", authority),
        fronts.token("shop", "client"),
    )
    listed = json.loads(wocbots("certs", "list", "--json", authority).out)
    (entry,) = (each for each in listed if each["serial"] in made.notes)
    assert (entry["name"], entry["kind"], round(entry["days_left"])) == ("shop", "token", 365)
    assert entry["serial"] in wocbots("certs", "list", authority).out
    token = made.out.strip()
    assert not any(token[-40:] in path.read_text() for path in fronts.authority.iterdir())

    assert fronts.call("/v1/status", token=token).is_success
    fronts.consortium.client().revoke(entry["serial"])
    assert error_in(fronts.call("/v1/status", token=token)) == (
        401,
        f'The token {entry["serial"]} of "shop" is revoked. Get another with `wocbots certs token`.',
    )
    assert fronts.call("/v1/status", token=other).is_success


def test_a_token_that_was_accepted_is_refused_once_it_expires(fronts, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return after(2)

    token = fronts.token("web", "client", days=1)
    assert fronts.call("/v1/status", token=token).is_success
    monkeypatch.setattr("wocbots.access.datetime", Later)
    status, message = error_in(fronts.call("/v1/status", token=token))
    assert status == 401 and message.startswith('The token of "web" expired on')


def test_only_a_whole_token_from_the_authority_is_accepted(fronts, tmp_path):
    make_authority(tmp_path)
    own, operators = fronts.token("web", "client").split("."), fronts.token().split(".")
    claims = jwt.decode(".".join(operators), options={"verify_signature": False})
    for token in (
        issue_token(tmp_path, WEB, after(1))[0],
        ".".join([own[0], operators[1], own[2]]),
        ".".join(own)[:-4],
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, "a secret of its own, long enough to sign with", "HS256"),
        "password",
    ):
        status, message = error_in(fronts.call("/v1/status", token=token))
        assert status == 401 and message.startswith("The token is damaged, or is not from")


def test_a_caller_with_no_token_is_told_so_before_its_body_is_read(fronts):
    response = fronts.call("/v1/predict", token="", content=b"not JSON")
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert error_in(response)[1].startswith("The request has no token.")


def test_a_token_is_held_to_a_certificates_rules(fronts, wocbots):
    for terms in (["Web", "--role=client"], ["web", "--role=client", "--grant=all"]):
        made, issued = (
            wocbots("certs", verb, *terms, f"--dir={fronts.authority}") for verb in ("token", "issue")
        )
        assert (made.out, made.error) == ("", issued.error) and made.error


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:8080", "Sec-Fetch-Mode": "cors"}, 200),  # as Node.js sends
        ({"Origin": "https://news.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example:8080"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),  # a form, in a browser too old to say where it is from
    ],
)
def test_without_certs_a_program_on_this_machine_may_call_and_no_web_page_may(fronts, headers, status):
    before = fronts.decisions()
    response = fronts.call(f"{fronts.plain_url}/v1/predict", BODY, "", headers)
    assert (response.status_code, fronts.decisions() - before) == (status, status == 200)
    assert fronts.call(f"{fronts.plain_url}/v1/status", None, "", headers).is_success == (status != 403)


def test_a_page_in_a_real_browser_makes_no_decision_though_its_user_can_read_the_description(fronts, browser):
    before, page = fronts.decisions(), browser.new_page()
    assert page.goto(f"{fronts.url}/openapi.json").status == 200
    target = f"{fronts.plain_url}/v1/predict"  # at another port, so of another origin
    with page.expect_response(target) as answer:
        page.evaluate(
            "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})",
            [target, json.dumps(BODY)],
        )
    assert (answer.value.status, fronts.decisions()) == (403, before)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--http=0.0.0.0:0"], "The HTTP API at 0.0.0.0:0 would cross the network in plain text."),
        (["--http=0.0.0.0:0", "--https-cert=a.pem", "--https-key=a.key"], "needs --certs"),
        (["--http=127.0.0.1:0", "--behind-proxy"], "needs --certs"),
    ],
)
def test_the_api_is_not_served_to_a_network_without_https_and_tokens(wocbots, tmp_path, flags, message):
    ending = wocbots("serve", "aggregator", f"--crowd={tmp_path / 'a.crowd'}", "--listen=127.0.0.1:0", *flags)
    assert message in ending.error and not list(tmp_path.iterdir())


def test_the_command_serves_https_and_needs_only_the_authoritys_certificate(tmp_path):
    with Cluster(tmp_path) as cluster:
        own, (token, _) = (
            cluster.bundle("aggregator", "service"),
            issue_token(tmp_path / "certs", WEB, after(1)),
        )
        (tmp_path / "certs/ca.key").unlink()
        https = f"--https-cert={own / 'cert.pem'}", f"--https-key={own / 'key.pem'}"
        url = cluster.serve_aggregator("--http=127.0.0.1:0", *https).wait_for("serving HTTP API")["url"]
        trusted = ssl.create_default_context(cafile=own / "ca.pem")
        with httpx.Client(base_url=url, verify=trusted, timeout=60, trust_env=False) as client:
            named, bearer = {"sni_hostname": AGGREGATOR.host}, {"Authorization": f"Bearer {token}"}
            assert client.get("/v1/status", extensions=named).status_code == 401
            status, message = error_in(
                client.post("/v1/predict", json=BODY, headers=bearer, extensions=named)
            )
    assert url.startswith("https://") and status == 409 and "wocbots train" in message
