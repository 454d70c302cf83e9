import socket
import ssl
import stat
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from fastapi import Request

from wocbots.access import Identity
from wocbots.errors import InputError, StateError
from wocbots.launch.certificates import issue, make_authority
from wocbots.rpc.address import Address
from wocbots.web.login import add_login
from wocbots.web.pages import new_app
from wocbots.web.passwords import find_password
from wocbots.web.site import Site, serving_pages

LOOPBACK = Address("127.0.0.1", 0)
PASSWORD = "correct horse battery"


def app_at(site, password=PASSWORD):
    app = new_app(site)
    signed_in = add_login(app, site, password, service="test", home="/private")
    app.get("/private", dependencies=[signed_in])(lambda: "secret")
    app.api_route("/private/{page}", methods=["GET", "POST"], dependencies=[signed_in])(lambda page: page)
    app.api_route("/public", methods=["GET", "POST"])(lambda: "hello")

    @app.get("/link")
    def link(request: Request):
        return str(request.base_url)

    @app.get("/broken")
    def broken():
        raise StateError("<b>Not now.</b>")

    return app


@contextmanager
def visiting(site, password=PASSWORD, **options):
    server = serving_pages(app_at(site, password), site)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(server) as url,
        httpx.Client(base_url=url, trust_env=False, **{"follow_redirects": True, **options}) as client,
    ):
        yield client


@pytest.fixture
def client():
    with visiting(Site(LOOPBACK)) as client:
        yield client


def test_a_private_page_needs_the_password(client):
    assert client.get("/private").url.path == "/login"
    assert client.post("/login", data={"password": "wröng"}).status_code == 403
    assert client.post("/login", data={"password": PASSWORD}).json() == "secret"


def test_signing_out_ends_the_session_on_the_server(client):
    client.post("/login", data={"password": PASSWORD})
    ((name, session),) = client.cookies.items()
    client.post("/logout")
    assert client.get("/private", headers={"Cookie": f"{name}={session}"}).url.path == "/login"


def test_signing_in_leads_to_the_page_that_was_asked_for_even_after_a_wrong_password(client):
    wanted = "/private/a%3Fb?id=C%26D+%C3%A9&before=3"
    form = client.post(client.get(wanted).url, data={"password": "wrong"}).url
    page = client.post(form, data={"password": PASSWORD})
    assert (page.url.raw_path.decode(), page.json()) == (wanted, "a?b")


@pytest.mark.parametrize(
    "address",
    [
        "//a.example",
        "/\\a.example",
        "/\t/a.example",
        "https://a.example/",
        "a.example",
        "/x\r\nA: b",
        "/logout",
    ],
)
def test_signing_in_leads_only_to_a_page_of_this_site(address):
    with visiting(Site(LOOPBACK), follow_redirects=False) as client:
        signed_in = client.post("/login", params={"next": address}, data={"password": PASSWORD})
        again = client.get("/login", params={"next": address})
    assert signed_in.headers["location"] == again.headers["location"] == "/private"


def test_a_form_sent_after_its_session_ended_leads_back_to_its_page(client):
    form = client.post("/private/act", headers={"Referer": str(client.base_url.join("/private/list?page=2"))})
    assert client.post(form.url, data={"password": PASSWORD}).url.raw_path == b"/private/list?page=2"


def test_a_doubled_sign_in_or_sign_out_shows_the_present_state(client):
    sessions = set()
    for _ in range(2):
        assert client.post("/login", data={"password": PASSWORD}).json() == "secret"
        sessions |= set(client.cookies.values())
    assert len(sessions) == 1
    assert "Nothing was changed" in client.get("/logout", headers={"Accept": "text/html"}).text
    assert client.get("/login?signed_out=true").json() == "secret"
    for _ in range(2):
        assert "You are signed out." in client.post("/logout").text


def test_two_services_on_one_host_keep_their_own_sessions(client):
    with visiting(Site(LOOPBACK)) as other:
        first, second = client.base_url, other.base_url
        for url in (first, second):
            client.post(url.join("/login"), data={"password": PASSWORD})
        assert [client.get(url.join("/private")).url.path for url in (first, second)] == ["/private"] * 2
        client.post(second.join("/logout"))
        assert [client.get(url.join("/private")).url.path for url in (first, second)] == [
            "/private",
            "/login",
        ]


def test_guessing_is_cut_off(client):
    statuses = [
        client.post("/login", data={"password": each}).status_code for each in ["no"] * 10 + [PASSWORD]
    ]
    assert statuses == [403] * 10 + [429]


def test_behind_a_proxy_any_host_is_served_and_the_cookie_is_secure():
    with visiting(Site(LOOPBACK, behind_proxy=True), follow_redirects=False) as client:
        response = client.post("/login", data={"password": PASSWORD}, headers={"Host": "games.example"})
    cookie = response.headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=strict"} <= set(cookie.split("; ")) and "Max-Age" not in cookie


@pytest.mark.parametrize(
    ("headers", "scheme"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, "http"),  # as under compose
        ({"Host": "[::1]:8000"}, "http"),
        ({"Host": "127.0.0.1:8000", "Origin": "https://games.example"}, "https"),  # as nginx sends by default
        ({"Host": "localhost", "X-Forwarded-Proto": "https"}, "https"),
        ({"Host": "games.example", "Origin": "http://games.example"}, "https"),
    ],
)
def test_behind_a_proxy_only_plain_localhost_gets_plain_links_and_a_cookie_that_safari_keeps(headers, scheme):
    headers = headers | {"Sec-Fetch-Site": "same-origin"}
    with visiting(Site(LOOPBACK, behind_proxy=True), follow_redirects=False, headers=headers) as client:
        cookie = client.post("/login", data={"password": PASSWORD}).headers["set-cookie"]
        assert client.get("/link").json() == f"{scheme}://{headers['Host']}/"
    assert ("Secure" in cookie.split("; ")) == (scheme == "https")


@pytest.mark.parametrize("host", ["games.example", "127.0.0.1:8000"])
def test_behind_a_proxy_a_trailing_slash_keeps_the_browsers_scheme_and_host(host):
    with visiting(Site(LOOPBACK, behind_proxy=True), follow_redirects=False) as client:
        assert client.get("/private/?page=2", headers={"Host": host}).headers["location"] == "/private?page=2"


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"Sec-Fetch-Site": "same-origin"}, 200),
        ("POST", {"Origin": "http://localhost:8000", "Host": "localhost:8000"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("POST", {"Origin": "http://localhost:9000", "Host": "localhost:8000"}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("GET", {"Host": "rebound.example:8000"}, 403),
    ],
)
def test_another_site_may_only_link_to_a_page(client, method, headers, status):
    assert client.request(method, "/public", headers=headers).status_code == status


def test_a_huge_request_is_refused(client):
    assert client.post("/public", content=b"x" * 70_000).status_code == 413


def test_an_error_is_json_for_a_script_and_escaped_text_for_a_browser(client):
    assert client.get("/broken").json() == {"error": "<b>Not now.</b>"}
    page = client.get("/broken", headers={"Accept": "text/html"})
    assert (page.status_code, "&lt;b&gt;Not now." in page.text) == (409, True)
    assert page.headers["content-security-policy"].startswith("default-src 'self'")


def test_plain_http_and_no_login_are_only_for_loopback():
    with pytest.raises(InputError, match="--behind-proxy"):
        Site(Address("0.0.0.0", 0))
    with pytest.raises(InputError, match="--no-login"):
        app_at(Site(LOOPBACK, behind_proxy=True), password=None)
    with visiting(Site(LOOPBACK), password=None) as client:
        assert client.get("/private").json() == "secret"


def test_a_password_is_made_once_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("WOCBOTS_PASSWORD", raising=False)
    file = tmp_path / "password"
    assert find_password(file) == find_password(file) != find_password(tmp_path / "other")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("WOCBOTS_PASSWORD", "short")
    with pytest.raises(InputError, match="WOCBOTS_PASSWORD is too short"):
        find_password(file)


def test_pages_are_served_by_https(tmp_path):
    make_authority(tmp_path)
    issue(tmp_path, Identity("pages", "service"), tmp_path / "pages", datetime.now(UTC) + timedelta(1))
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    trust.check_hostname = False  # the certificate bears a crowd's name, not an address
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    site = Site(LOOPBACK, https=(tmp_path / "pages/cert.pem", tmp_path / "pages/key.pem"))
    with visiting(site, verify=trust) as client:
        response = client.get("/public")
    assert (response.url.scheme, response.json()) == ("https", "hello")


def test_a_busy_port_or_a_bad_certificate_is_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for site, message in [
            (Site(Address(*busy.getsockname())), "port is in use"),
            (Site(LOOPBACK, https=(tmp_path / "no.pem", tmp_path / "no.key")), "not a readable certificate"),
        ]:
            with pytest.raises(InputError, match=message), visiting(site):
                pass


def test_a_mistyped_address_gets_a_page(client):
    response = client.get("/privat", headers={"Accept": "text/html"})
    assert (response.status_code, "<p>There is no page" in response.text) == (404, True)
