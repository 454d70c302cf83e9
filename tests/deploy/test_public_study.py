"""A study over HTTPS: deploy/compose.https.yaml."""

import shutil
import ssl

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.deploy.hosts import DEPLOY, eventually
from tests.deploy.openssl import self_signed

STUDY = """
title = "A public study"
team = { simulated = 8, agents = 1 }
"""


@pytest.fixture
def study(compose, tmp_path):
    """Its URL, once it answers to a client that checks its certificate."""
    self_signed(
        tmp_path / "fullchain.pem", tmp_path / "privkey.pem", f"IP:{compose.host.address or '127.0.0.1'}"
    )
    (tmp_path / "study.toml").write_text(STUDY)
    for path in (tmp_path, *tmp_path.iterdir()):
        path.chmod(0o755)
    compose.env |= {"WOCBOTS_STUDY": str(tmp_path), "WOCBOTS_HTTPS_PORT": "8443"}
    compose("rm", "--stop", "--force", "game")
    compose("up", "--detach", "game", also=[DEPLOY / "compose.https.yaml"])
    url = f"https://{compose.host.address or '127.0.0.1'}:8443"
    trusted = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    eventually(lambda: httpx.get(url, verify=trusted, trust_env=False).raise_for_status())
    yield url
    compose("rm", "--stop", "--force", "game")


def test_a_browser_with_no_client_certificate_joins_a_game_and_signs_in(compose, study):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(ignore_https_errors=True)
        page.set_default_timeout(90_000)
        page.goto(study)
        assert "A public study" in page.title()
        page.click("#agree")
        page.click("#enter button")
        page.wait_for_selector("#turn[data-round='1']")

        page.goto(f"{study}/admin")
        page.fill("#password", compose("exec", "game", "cat", "/state/study.db.password"))
        page.keyboard.press("Enter")
        page.wait_for_url("**/admin")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    with pytest.raises(httpx.TransportError):
        httpx.get(study.replace("https:", "http:"), trust_env=False)
