"""What each page of the live view holds. tests/e2e/test_live_view.py uses the pages in a browser."""

import re

import httpx
import pytest

from aggregator_service.live_view.app import live_view
from tests.consortium import Consortium
from tests.samples import loans
from tests.store.on_disk import query
from wocbots.crowd.crowd import Settings
from wocbots.rpc.address import Address
from wocbots.web.site import Site, serving_pages

ROWS = loans(600)[["id", "score", "default"]].dropna()
KNOWN, LONG_AGO, LATELY = ROWS[:200], ROWS[200:500], ROWS[500:530]


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    """A visitor who is signed in. There are 300 old decisions with their outcomes, and 30 new ones with none."""
    with Consortium(folder := tmp_path_factory.mktemp("view")) as consortium:
        consortium.serve_aggregator()
        client = consortium.client()
        client.train(KNOWN, target="default", id_column="id", own=["score"], settings=Settings(epochs=20))
        client.predict(LONG_AGO)
        query(consortium.crowd, "UPDATE rounds SET held_at = '2020-05-31 12:00:00'")
        client.report_outcomes(LONG_AGO)
        client.predict(LATELY)
        site, password = Site(Address("127.0.0.1", 0)), folder / "password"
        pages = serving_pages(live_view(consortium.aggregator, site, password), site)
        url = consortium.run(pages.__aenter__())
        with httpx.Client(base_url=url, trust_env=False, timeout=60, headers={"Origin": url}) as visitor:
            visitor.post("/login", data={"password": password.read_text().strip()})
            yield visitor
        consortium.run(pages.__aexit__(None, None, None))


def listed(page):
    return [int(each) for each in re.findall(r'id="decision-(\d+)"', page.text)]


@pytest.mark.parametrize("path", ["/", "/decisions", "/decisions/1", "/releases", "/monitor"])
def test_a_page_is_only_for_those_who_have_signed_in(view, path):
    stranger = httpx.get(view.base_url.join(path), trust_env=False, timeout=60)
    assert stranger.status_code == 303 and stranger.headers["location"].startswith("/login")


def test_the_first_page_lists_the_latest_ten_decisions(view):
    assert listed(view.get("/")) == list(range(330, 320, -1))


def test_decisions_are_found_by_id_by_number_and_by_date(view):
    assert listed(view.get("/decisions", params={"id": LATELY["id"].iloc[0]})) == [301]
    assert listed(view.get("/decisions", params={"number": 7})) == [7]
    assert listed(view.get("/decisions", params={"until": "2020-05-31"}))[:2] == [300, 299]


def test_a_mistake_in_a_search_is_shown_as_text(view):
    page = view.get("/decisions", params={"since": "<b>soon"})
    assert page.status_code == 400 and "&lt;b&gt;soon" in page.text and "<b>soon" not in page.text


def test_a_decision_has_a_page_whose_script_is_allowed_and_an_unknown_one_leads_to_the_search(view):
    page = view.get("/decisions/301")
    assert (
        LATELY["id"].iloc[0] in page.text and "script-src 'sha256-" in page.headers["content-security-policy"]
    )
    assert view.get("/decisions/999").headers["location"] == "/decisions?number=999"


def test_all_releases_include_the_reweighting_that_is_live(view):
    page = view.get("/releases", params={"all": "true"}).text
    assert re.findall(r'<tbody id="release-(\d+)"', page) == ["2", "1"]


def test_the_monitor_charts_a_complete_month_and_a_provisional_one(view):
    page = view.get("/monitor").text
    assert page.count("<figure><svg") == 5 and "2020-05" in page
    assert re.findall(r'<span class="tag \w+">(\w+)<', page.partition('id="outcomes"')[2])[-1] == "complete"
