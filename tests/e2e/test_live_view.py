"""The aggregator's live view, in a real browser."""

from urllib.request import urlopen

from playwright.sync_api import expect

from tests.cluster import Cluster
from tests.samples import features, loans
from wocbots import CrowdClassifier

HOSTILE = "<script>alert(1)</script>"
SCROLLED = "document.querySelector('.table').scrollLeft"


def test_the_live_view_is_behind_a_login_follows_the_crowd_and_explains_a_verdict(browser, tmp_path):
    frame = loans(400).rename(columns={"age": HOSTILE})
    with Cluster(tmp_path, tls=False) as cluster, cluster.client() as client, browser.new_page() as page:
        CrowdClassifier([[HOSTILE, "job"], ["score"], ["spend"]], random_state=0).fit(
            features(frame), frame["default"]
        ).save(cluster.crowd)
        url = cluster.serve_aggregator("--web=127.0.0.1:0").wait_for("serving pages")["url"]
        for name in ("agent-01", "agent-02", "agent-03"):
            cluster.serve(
                name, "agent", f"--crowd={cluster.crowd}", f"--name={name}", f"--join={cluster.address}"
            )
        cluster.wait_for("agent-01", "agent-02", "agent-03")
        client.predict(frame[:30], id_column="id")
        assert [urlopen(url + path).url for path in ("/", "/decisions/1")] == [f"{url}/login"] * 2

        faults = []
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("dialog", faults.append)
        page.goto(url)
        page.fill("#password", (tmp_path / "served.crowd.password").read_text().strip())
        page.keyboard.press("Enter")
        expect(page.locator("#roster")).to_contain_text(HOSTILE, timeout=60_000)

        page.set_viewport_size({"width": 375, "height": 667})
        page.evaluate(f"{SCROLLED} = 40")
        cluster.kill("agent-03")
        verdict = client.predict(frame[30:31].assign(id="<b>latest</b>"), id_column="id").iloc[0]
        newest = page.locator("#verdicts tbody tr").first
        expect(newest).to_contain_text("<b>latest</b>", timeout=60_000)
        expect(newest).to_contain_text(verdict["absent"])
        expect(page.locator("#roster tr", has_text="agent-03")).to_contain_text("awaited")
        assert page.evaluate(SCROLLED) == 40, "a refresh keeps a table where it was scrolled to"
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.screenshot(path=tmp_path / "live-phone.png", full_page=True)
        page.set_viewport_size({"width": 1280, "height": 720})
        page.screenshot(path=tmp_path / "live.png", full_page=True)
        newest.get_by_role("link").click()
        expect(page.locator("body")).to_contain_text(f"{verdict['probability']:.1%}", timeout=60_000)
        page.wait_for_load_state()
        assert not faults and page.goto(f"{url}/rounds/1/30").status == 404
