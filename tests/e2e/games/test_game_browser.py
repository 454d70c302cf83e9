"""Whole games in Chromium, with the service and the bot as processes."""

import io
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.e2e.games.pages import SCREENS, at, by_keyboard, join, look, ready, seat_link
from tests.services.game_service.running import PASSWORD, Services
from wocbots.launch.processes import Processes

MARKUP = "<img src=x onerror=alert(1)>"
SHORT_GAME = """
team = { simulated = 7, agents = 1 }
rounds = { training = 6, interaction = 2 }
timers = { briefing = 0.7, first = 60, revise = 60, feedback = 0.05, bots = 60, wait_for_absent = true }
bots = { treatments = ["vae"] }
recruiting = { teams = 1 }
payments = { show = true }
codes = { completed = "DONE", no_consent = "DECLINED", full = "FULL" }
seed = 1
"""


def by_touch(page, share):
    ready(page)
    box = page.locator("#slider").bounding_box()
    page.touchscreen.tap(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
    said = int(page.input_value("#slider")) / 100
    page.tap("#answer button")
    return said


def sign_in(page):
    page.fill("#password", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("**/admin")


def test_two_people_play_a_whole_game_with_the_bot_and_a_reload(visit, tmp_path):
    with Processes() as processes:
        services = Services(processes, tmp_path, SHORT_GAME)
        services.start_bot()
        services.start_game()
        desktop = visit(services.url, "desktop")
        phone = visit(f"{services.url}/?PROLIFIC_PID=5f3a9c&STUDY_ID=s1&SESSION_ID=v1", "phone")
        look("consent", desktop, phone)
        phone.click("#decline")
        expect(phone.locator("#code")).to_have_text("DECLINED")
        look("declined", phone)
        phone.clock.install()
        phone.reload()
        join(desktop, MARKUP)
        expect(desktop.locator("#needed")).to_have_text("1 more player is needed.")
        expect(desktop.locator("#lobby [role=timer]")).to_contain_text(":")
        phone.click("#agree")
        look("lobby", desktop)
        look("instructions", phone)
        phone.click("#enter button")

        touched = []
        for number in range(1, 9):
            at(desktop, number, "first")
            at(phone, number, "first")
            by_keyboard(desktop, number)
            if number == 4:
                expect(desktop.locator("#status")).to_contain_text("Saved: 40%")
                reading = desktop.inner_text("#reading")
                desktop.reload()
                expect(desktop.locator("#reading")).to_have_text(reading)
                expect(desktop.locator("#slider")).to_be_disabled()
                expect(desktop.locator("#slider")).to_have_value("40")
                look("training", desktop, phone)
            phone.context.set_offline(number == 5)
            touched.append(by_touch(phone, 1 - number / 10))
            if number == 5:
                expect(phone.locator("#offline")).to_be_visible()
                look("offline", phone)
                phone.context.set_offline(False)
            if number > 6:
                at(desktop, number, "revise")
                at(phone, number, "revise")
                expect(phone.locator("#others li", has_text=MARKUP)).to_contain_text(f"{number}0%")
                expect(phone.locator("#others li:has(.tag.bot) .number")).to_contain_text("%")
                expect(phone.locator("#answer button")).to_be_in_viewport(ratio=1)
                look("revise", desktop, phone)
                by_keyboard(desktop, 9)
                by_touch(phone, 0.5)

        expect(phone.locator("#code")).to_have_text("DONE")
        expect(desktop.locator("#ranking tbody tr")).to_have_count(11)
        expect(desktop.locator("#disclosure")).to_contain_text("9 of your team were computer programs")
        assert "5f3a9c" not in desktop.content()
        look("closing", desktop, phone)
        expect(visit(f"{services.url}/?PROLIFIC_PID=late", "phone").locator("#code")).to_have_text("FULL")
        elsewhere = visit(f"{services.url}/?PROLIFIC_PID=5f3a9c", "phone")
        expect(elsewhere.locator("#closing h1")).to_have_text("You have joined already")
        records = pd.read_csv(io.StringIO(services.researcher().get("/admin/records.csv").text))

    own = records[records["player"] == MARKUP]
    assert own["first"].tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
    assert own["final"].dropna().tolist() == [0.9, 0.9]
    assert records.loc[records["player"] == "5f3a9c", "first"].tolist() == touched
    assert touched == pytest.approx([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2], abs=0.06)
    assert records.loc[records["kind"] == "bot", "first"].count() == 2
    assert f"{((own['final'] - own['outcome']) ** 2).mean():.3f}" in desktop.inner_text("tr.you")


def test_a_researcher_runs_a_team_on_its_own_questions(visit, tmp_path):
    toml = f"""
    timers = {{ briefing = 0.1, first = 60, revise = 600, feedback = 0.8 }}
    bots = {{ treatments = ["none"] }}
    recruiting = {{ start = "by_hand" }}
    questions = [{{ text = "Will {MARKUP} ship?" }}]
    """
    with Processes() as processes:
        services = Services(processes, tmp_path, toml)
        services.start_game()
        player, researcher = visit(services.url, "phone"), visit(f"{services.url}/admin", "desktop")
        look("login", researcher)
        sign_in(researcher)
        join(player, MARKUP)
        expect(player.locator("#lobby")).to_be_visible()
        researcher.click("text=Start a game now")
        expect(player.locator("#question")).to_have_text(f"Will {MARKUP} ship?")
        look("question", player)
        look("overview", researcher)
        researcher.click("text=Pause")
        at(player, 1, "paused")
        look("paused", player)
        look("game", researcher)

        researcher.click("text=New link")
        moved = visit(seat_link(researcher), "phone")
        at(moved, 1, "paused")
        researcher.click("text=All games")
        researcher.click("text=Resume")
        at(moved, 1, "first")
        by_keyboard(moved, 6)
        at(moved, 1, "revise")
        expect(moved.locator("#turn [role=timer]")).to_have_text(re.compile(r"^9:\d\d$"))
        by_keyboard(moved, 7)
        expect(moved.locator("#feedback")).to_contain_text("not known yet")
        expect(moved.locator("#awaited")).to_contain_text("still to come: 1")
        expect(player.locator("#closing h1")).to_have_text("Your seat has moved")

        researcher.set_viewport_size(SCREENS["phone"]["viewport"])
        look("game", researcher)
        researcher.click("text=All games")
        researcher.click("#questions button:text('Yes')")
        look("overview", researcher)
        expect(moved.locator("tr.you")).to_contain_text("0.090")


def test_the_demo_ends_on_a_report(visit, tmp_path):
    shipped = Path(__file__).parents[3] / "wocbots_cli" / "games" / "demo.toml"
    hurried = shipped.read_text().replace("briefing = 6", "briefing = 0.1").replace("= 1.5", "= 0.01")
    (tmp_path / "demo.toml").write_text(hurried.replace("training = 20", "training = 8"))
    command = [sys.executable, "-m", "wocbots_cli", "game", "demo", "--no-browser", "--settings", "demo.toml"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            page = visit(demo.stdout.readline().removeprefix("Play at ").strip(), "desktop")
            join(page)
            for number in range(1, 14):
                for stage in ("first", "revise")[: 1 + (number > 8)]:
                    at(page, number, stage)
                    by_keyboard(page, number % 3)
            page.click("text=See the report", timeout=120_000)
            expect(page.locator("main")).to_contain_text("From 8 training rounds, the VAE groups the seats")
            assert any("The report is in" in line for line in demo.stderr)
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert "the VAE groups the seats" in (tmp_path / "demo-report.html").read_text()
