"""The aggregator's live view, in a real browser."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from aggregator_service.live_view.app import live_view
from tests.cluster import Cluster
from tests.page_checks import alike, check_layout
from tests.samples import features, loans, round_of, runner_of, trained
from wocbots import CrowdClassifier
from wocbots.aggregator.aggregator import Aggregator
from wocbots.casting import Role
from wocbots.client.local import LocalCrowd
from wocbots.errors import StorageError
from wocbots.rpc.address import Address
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin
from wocbots.store.store import Store
from wocbots.web.site import Site, serving_pages

LOANS = loans(400)
HOSTILE = '"><script>alert(1)</script>'
ID, CALLER, AGENT, TARGET, NOTE = ((f"{start}{HOSTILE}").ljust(200, "W") for start in "icatw")
YES, NO = (HOSTILE + alike(word)[len(HOSTILE) :] for word in ("written off", "repaid"))
DAYS = ["2030-01-01 23:59:59", "2030-01-02 00:00:00", "2029-06-01 12:00:00", "2030-01-02 23:59:59"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """An aggregator and two parties, not yet trained."""
    with Cluster(tmp_path_factory.mktemp("view")) as cluster:
        cluster.serve_aggregator("--web=127.0.0.1:0")
        for party, columns in {"bank": ["age", HOSTILE], "shop": ["spend"]}.items():
            table = LOANS.rename(columns={"score": HOSTILE})[["id", *columns]]
            table.to_csv(cluster.file_of(party), index=False)
            cluster.serve_party(party)
        yield cluster


@pytest.fixture(scope="module")
def old_crowd(cluster):
    """The address of another view, on a file with years behind it, in which every name is long and hostile."""
    path, site = cluster.folder / "old.crowd", Site(Address("127.0.0.1", 0))
    labels = LOANS["default"].map({"yes": YES, "no": NO}).rename(TARGET)
    classifier = CrowdClassifier([Role(["age"], AGENT), ["score"]], random_state=0)
    classifier.fit(features(LOANS), labels).save(path)
    with at_rest.writing(path) as file, file.transaction():
        add_decisions(file, runner_of(classifier))
        add_releases(file)
    with ExitStack() as stack:
        aggregator = NotingAggregator(stack.enter_context(Store.open(path)))
        pages = serving_pages(live_view(aggregator, site, cluster.folder / "old.password"), site)
        portal = stack.enter_context(start_blocking_portal())
        yield stack.enter_context(portal.wrap_async_context_manager(pages))


class NotingAggregator(Aggregator):
    async def status(self):
        status = await super().status()
        members = tuple(replace(each, state="awaited", notes=(NOTE,)) for each in status.members)
        return replace(status, members=members, notes=(NOTE,))


def add_decisions(file, runner):
    """Twenty on each of DAYS, every other one on the same id. Then 81 lacks an agent, and 82 has no verdict.

    Each is asked as of a later day than the one before it in its round.
    """
    rounds = [(20, {}, day) for day in DAYS]
    rounds += [(1, {"without": [AGENT], "quorum": quorum}, "2031-01-01 00:00:00") for quorum in (1, 2)]
    for rows, options, day in rounds:
        transcript, tallied = round_of(runner, LOANS[:rows], **options)
        ids = [f"row {row}" if row % 2 else ID for row in range(rows)]
        said, times = (transcript, tallied.verdicts.probability), 21_000.5 + np.arange(rows)
        first = file.decisions.add(1, ids, *said, Origin(CALLER, 0.25), times=times)
        file.sql.connection.execute("UPDATE rounds SET held_at = ? WHERE first_decision = ?", [day, first])


def add_releases(file):
    """2 to 2,001 are reweightings, and all but the last two went live. 2,002 is a candidate. 700 is gone back to."""
    crowd = file.crowd()
    for number in range(2, 2002):
        file.releases.add_reweighted(crowd, "reweighted by 1 outcome", "web")
        if number < 2000:
            file.releases.promote(number, "web")
    file.releases.add(crowd, f"removed {AGENT}", CALLER)
    file.releases.promote(700, CALLER)


@pytest.fixture(scope="module")
def tab(browser, cluster, old_crowd):
    """Signed in to both crowds."""
    with browser.new_context() as context, context.new_page() as page:
        for url, password in [(old_crowd, "old.password"), (url_of(cluster), "served.crowd.password")]:
            page.goto(f"{url}/login")
            page.fill("#password", (cluster.folder / password).read_text().strip())
            page.keyboard.press("Enter")
            expect(page).to_have_title("Crowd")
        yield page


@pytest.fixture
def page(tab):
    """No script of ours may fail, and none of a user's may be tried."""
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    tab.set_viewport_size({"width": 1280, "height": 720})
    yield tab
    assert not faults


def url_of(cluster):
    return cluster.running["aggregator"].wait_for("serving pages")["url"]


def numbers(page):
    return [int(text) for text in page.locator(".records td:first-child b").all_inner_texts()]


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).press("Enter")
    return numbers(page)


def search(page, **fields):
    fill = "(inputs, fields) => inputs.forEach(each => each.value = fields[each.name] ?? '')"
    page.locator("input:visible").evaluate_all(fill, fields)
    with page.expect_navigation() as navigation:
        page.press("[name=id]", "Enter")
    return navigation.value.status


def down(first, last, step=1):
    return list(range(first, last - 1, -step))


def test_every_page_is_behind_the_login(old_crowd):
    paths = "/", "/decisions", "/decisions/1", "/releases", "/monitor"
    assert {urlopen(old_crowd + path).url.partition("?")[0] for path in paths} == {f"{old_crowd}/login"}


def test_signing_in_keeps_the_address_and_signing_out_twice_does_no_harm(browser, cluster, old_crowd):
    wanted = f"{old_crowd}/releases?all=true&before=701#release-700"
    with browser.new_context() as context, context.new_page() as page, context.new_page() as stale:
        page.goto(wanted)
        for password in ("wrong", (cluster.folder / "old.password").read_text().strip()):
            page.fill("#password", password)
            with page.expect_navigation():
                page.keyboard.press("Enter")
        assert page.url == wanted
        stale.goto(old_crowd)
        page.click("text=Sign out")
        expect(page.get_by_role("status")).to_have_text("You are signed out.")
        expect(stale).to_have_title("Sign in")
        check_layout("view-sign-in", page)


def test_two_crowds_on_one_host_do_not_sign_each_other_out(page, cluster, old_crowd):
    for url in (url_of(cluster), old_crowd):
        assert page.goto(url).url == f"{url}/"


def test_the_view_follows_a_crowd_from_before_its_training(page, cluster):
    with cluster.client("ada") as client:
        cluster.wait_for("bank", "shop")
        page.goto(url_of(cluster))
        expect(page.locator("h1")).to_have_text("The crowd is not trained yet")
        expect(page.locator("#roster")).to_contain_text(HOSTILE)
        train_a_candidate(page, cluster, client)
        follow(page, "Releases")
        expect(page.locator("h1")).to_have_text("No release is live yet")
        expect(page.locator("#release-1")).to_contain_text(
            "1 waiting trained bank, shop on 400 rows default 50% ada"
        )

        client.promote(1)
        follow(page, "Crowd")
        expect(page.locator("#worths")).to_contain_text("80 held-out rows")
        check_layout("view-worths", page, widths=(390, 1280))
        verdicts = client.predict(LOANS[:30], threshold=0.3)
        assert follow(page, "Decisions") == down(30, 6)
        with page.context.new_page() as paused:
            paused.goto(page.url)
            follow(paused, "Pause")
            page.type("[name=id]", "half typ")
            client.predict(LOANS[30:33])
            client.report_outcomes(LOANS[29:30])
            expect(page.locator("#decision-33")).to_be_visible()
            page.keyboard.type("ed")
            expect(page.locator("[name=id]")).to_have_value("half typed")

            cells, verdict = paused.locator("#decisions tbody").first.locator("td"), verdicts.iloc[-1]
            expect(cells.last).to_have_text(LOANS["default"][29])
            said = f"{verdict.prediction} ({verdict.confidence})", f"{verdict.probability:.1%}"
            decided_at = client.decisions(verdict["id"])["decided_at"][0]
            assert cells.all_inner_texts()[:-1] == ["30", verdict["id"], decided_at, "ada", "1", *said, "30%"]
            assert (numbers(paused), follow(paused, "Older")) == (down(30, 6), down(5, 1))
            assert (follow(paused, "Newer"), follow(paused, "Newer")) == (down(30, 6), down(33, 9))
    follow(page, "30")
    expect(page.locator("body")).to_contain_text(f"{verdict.probability:.1%}")
    expect(page.locator("body")).to_contain_text("start from the base rate")
    expect(page.locator("#outcome")).to_contain_text(f"The outcome was “{LOANS['default'][29]}”")
    assert follow(page, "All decisions on this id") == [30]
    search(page, number="30")
    with cluster.client("ada") as client:
        client.forget(verdict["id"])
    expect(page.locator("#found")).to_contain_text("There is no decision 30.")
    assert verdict["id"] not in page.content() and not page.is_visible("#offline")


def train_a_candidate(page, cluster, client):
    """A party is paused, so that the training lasts until the page has shown it."""
    party = cluster.running["shop"].process
    with ThreadPoolExecutor() as pool:
        party.send_signal(signal.SIGSTOP)
        try:
            training = pool.submit(client.train, LOANS, target="default", id_column="id", candidate=True)
            expect(page.locator("#state")).to_contain_text("A training is under way: ")
        finally:
            party.send_signal(signal.SIGCONT)
        training.result()


def test_a_search_finds_by_id_number_and_dates_and_keeps_to_them_on_every_page(page, old_crowd):
    page.goto(f"{old_crowd}/decisions")
    search(page, id=f" {ID} ", until="2030-12-31")
    assert (numbers(page), follow(page, "Older")) == (down(79, 31, 2), down(29, 1, 2))
    expect(page.locator("#older")).to_have_count(0)
    assert follow(page, "Newer") == down(79, 31, 2)
    expect(page.locator("#newer")).to_have_count(0)
    expect(page.locator("[name=id]")).to_have_value(ID)

    search(page, since="2030-01-02", until="2030-01-02")  # the clock was wrong for 41 to 60
    assert numbers(page) + follow(page, "Older") == down(80, 61) + down(40, 21)
    for fields, found in [({"number": "44"}, [44]), ({"number": "44", "id": ID}, []), ({"id": "row"}, [])]:
        assert (search(page, **fields), numbers(page)) == (200, found)
    expect(page.locator("#found")).to_contain_text("No decision fits this search.")


@pytest.mark.parametrize(
    ("query", "status", "message"),
    [
        ("?since=31/01/2030", 400, '"31/01/2030" is not a time'),
        ("?until=0001-01-01T00:00%2B01:00", 400, "is not a time"),
        ("?since=2030-02-01&until=2030-01-01", 400, "Swap the two"),
        (f"?number={HOSTILE}", 400, f'"{HOSTILE}" is not the number of a decision'),
        ("?number=83", 404, "There is no decision 83"),
        (f"?before={10**30}", 400, "'before'"),
        ("/83", 404, "There is no decision 83"),
        (f"/{10**30}", 404, "There is no decision"),
        ("/first", 400, "'decision'"),
    ],
)
def test_a_mistake_gets_a_page_that_names_it(page, old_crowd, query, status, message):
    assert page.goto(f"{old_crowd}/decisions{query}").status == status
    expect(page.locator("main")).to_contain_text(message)


def test_a_refresh_that_fails_gives_the_cause(page, old_crowd, monkeypatch):
    def fail(store, search):
        raise StorageError(NOTE)

    page.goto(old_crowd)
    monkeypatch.setattr(Store, "find_decisions", fail)
    expect(page.get_by_role("alert")).to_have_text(NOTE)


def test_one_ids_decisions_show_their_dates_and_labels_that_can_be_told_apart(page, old_crowd):
    page.goto(f"{old_crowd}/decisions?{urlencode({'id': ID, 'before': 6})}")
    dates = page.locator("[data-label='As of']").all_inner_texts()
    assert [each.split() for each in dates] == [[f"2027-07-0{day}", "12:00:00"] for day in (5, 3, 1)]
    for label in page.locator("[data-label=Prediction] span[title]").all():
        assert ("written off" if label.get_attribute("title") == YES else "repaid") in label.inner_text()


def test_a_row_with_no_verdict_is_listed_and_explained(page, old_crowd):
    page.goto(old_crowd)
    expect(page.locator("#decisions tbody").first).to_contain_text("no verdict")
    follow(page, "82")
    expect(page.locator("h1")).to_contain_text("has no verdict")


def test_the_main_releases_stand_out_from_thousands_of_reweightings(page, old_crowd):
    page.goto(f"{old_crowd}/releases")
    assert numbers(page) == [2002, 2001, 700, 1]
    assert page.locator("#releases td:has(.tag)").all_inner_texts() == [
        "2002 waiting",
        "2001 waiting",
        "700 live",
    ]
    expect(page.locator("#release-700 td").last).to_contain_text("by web")
    expect(page.locator("#live span[title]")).to_have_attribute("title", CALLER)
    assert (follow(page, "All 2,002"), follow(page, "Older")) == (down(2002, 1978), down(1977, 1953))
    assert (follow(page, "Newer"), follow(page, "700")) == (down(2002, 1978), down(700, 676))


@pytest.mark.parametrize(
    "path",
    ["", "decisions", "releases", "monitor", "decisions/81", "decisions/82", "decisions/83", "nowhere"],
)
def test_long_names_stay_text_and_in_view_on_every_page(page, old_crowd, path):
    page.goto(f"{old_crowd}/{path}")
    text = {"decisions/81": ID, "decisions/82": ID, "nowhere": "There is no page"}.get(path, NOTE)
    expect(page.locator("main")).to_contain_text(text)
    check_layout(f"view-{path.replace('/', '-')}", page, widths=(320, 390, 1200, 1280))


@contextmanager
def signed_in_to(path, page):
    """Serve another view, on a file beside the old crowd, and yield its address."""
    site = Site(Address("127.0.0.1", 0))
    with ExitStack() as stack:
        aggregator = Aggregator(stack.enter_context(Store.open(path)))
        pages = serving_pages(live_view(aggregator, site, path.parent / "old.password"), site)
        portal = stack.enter_context(start_blocking_portal())
        url = stack.enter_context(portal.wrap_async_context_manager(pages))
        page.goto(url)
        page.fill("#password", (path.parent / "old.password").read_text().strip())
        with page.expect_navigation():
            page.keyboard.press("Enter")
        yield url


def test_the_months_are_drawn_and_an_incomplete_one_is_marked(page, cluster, old_crowd):
    """Defaults double in the fourth month. Of the fifth, only the defaults are known."""
    path, classifier, rows = cluster.folder / "year.crowd", trained(), loans(1500, seed=2)
    rows["day"] = np.repeat([f"2030-0{month}-15" for month in range(1, 6)], 300)
    rows.loc[900:1050, "default"] = "yes"
    classifier.save(path)
    with at_rest.writing(path) as file, file.transaction():
        transcript, tallied = round_of(runner_of(classifier), rows)
        days = rows["day"].to_numpy("datetime64[D]").astype(float)
        file.decisions.add(1, rows["id"], transcript, tallied.verdicts.probability, Origin("web"), times=days)
    known = rows[(rows.index < 1200) | (rows["default"] == "yes")]
    LocalCrowd(path).report_outcomes(known[["id", "default"]], id_column="id")
    with signed_in_to(path, page):
        follow(page, "Monitor")
        assert page.locator("#outcomes .tag").all_inner_texts() == ["provisional", *["complete"] * 4]
        assert "2030-04: The predictions run too low" in page.inner_text("#findings")
        expect(page.locator("#findings .note").first).to_contain_text("2030-05: Outcomes have come for only")
        assert page.locator("figure svg").count() == 5
        check_layout("view-months", page)


def test_every_link_stays_with_the_question_that_was_chosen(page, cluster):
    """The two questions' decisions alternate in runs of fifteen."""
    path = cluster.folder / "two.crowd"
    classifier = CrowdClassifier([["age"], ["score"]], random_state=0)
    classifier.fit(features(LOANS), LOANS["default"]).save(path)
    classifier.fit(features(LOANS), LOANS["default"].rename("fraud")).save(path, question := TARGET[:100])
    transcript, tallied = round_of(runner_of(classifier), LOANS[:15])
    with at_rest.writing(path) as file, file.transaction():
        for release in (1, 2, 1, 2):
            file.decisions.add(
                release, LOANS["id"][:15], transcript, tallied.verdicts.probability, Origin("web")
            )
    with signed_in_to(path, page) as url:
        assert numbers(page) == down(45, 36)
        with page.expect_navigation():
            page.get_by_title(question).click()
        expect(page.locator("h1")).to_contain_text("fraud")
        check_layout("view-questions", page)

        assert follow(page, "Search them all") == down(60, 46) + down(30, 21)
        assert follow(page, "Older") == down(20, 16) and not page.locator("#older").count()
        assert search(page, id=LOANS["id"][0]) == 200 and numbers(page) == [46, 16]
        assert search(page, number="1") == 404
        expect(page.get_by_role("alert")).to_contain_text('Decision 1 belongs to the question "default"')
        page.goto(f"{url}/decisions/16")
        assert follow(page, "Releases") == [2]
        expect(page.locator("#all")).to_have_text("All 1")
        assert follow(page, "default") == [1]
        assert page.goto(f"{url}/?question=defualt").status == 404
        expect(page.locator("main")).to_contain_text('Did you mean "default"?')
