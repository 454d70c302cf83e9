"""A paid study of two teams, through an HTTPS proxy and a stand-in for Prolific, in two browsers.

It meets a reload, a second tab, a slow link, a pause, a crash, a game that is ended and a corrected outcome.
With the outcomes yes and no, the amounts are worked by hand:

    ann  final 90%, 20%   (0.01 + 0.04) / 2 = 0.025   first    8 + 10
    bob  final 60%, 70%   (0.16 + 0.49) / 2 = 0.325   second   8 + 5
    cat  final 70%        0.09, and then the game is ended; a tie shares 10 + 5, so 8 + 7.50
    dan  final 70%        the same
    eve  is released from the lobby, with 1.50 for waiting
    fay  declines

While the second outcome stands as yes, ann has (0.01 + 0.64) / 2 = 0.325, and bob wins with 0.125.
"""

import io
import json
from contextlib import ExitStack, closing
from decimal import Decimal

import pandas as pd
import pytest

from tests.e2e.games.https_proxy import HttpsProxy
from tests.e2e.games.prolific import Prolific
from tests.e2e.games.tabs import chromium_tabs, firefox_tabs
from tests.services.game_service.running import PASSWORD, Services
from wocbots.launch.processes import Processes

SETTINGS = """
team.groups = [2]
timers = { briefing = 0.01, first = 600, revise = 600, feedback = 0.01, wait_for_absent = true }
bots = { treatments = ["none"], blind = true }
recruiting = { prolific = true, teams = 3, start = "by_hand" }
payments.show = true
codes = { completed = "DONE", stopped = "STOPPED", full = "FULL", no_consent = "DECLINED" }
questions = [{ text = "Rain?", outcome = true }, { text = "Snow?" }]
"""
OWED = {  # code, score, rank, base, bonus
    "ann": ("DONE", "0.025", "1", "8.00", "10.00"),
    "bob": ("DONE", "0.325", "2", "8.00", "5.00"),
    "cat": ("STOPPED", "0.090", "1", "8.00", "7.50"),
    "dan": ("STOPPED", "0.090", "1", "8.00", "7.50"),
    "eve": ("FULL", "", "", "1.50", "0.00"),
}
TOTALS = {"ann": "18.00", "bob": "13.00", "cat": "15.50", "dan": "15.50", "eve": "1.50"}
DASH = "\N{EN DASH}"


class Study:
    def __init__(self, stack, folder, new_tab, wocbots):
        self.new_tab, self._wocbots, self.tabs = new_tab, wocbots, {}
        self.services = Services(stack.enter_context(Processes()), folder, SETTINGS)
        self.services.start_game("--behind-proxy")
        self.proxy = stack.enter_context(closing(HttpsProxy(folder, self.services.web)))
        self.prolific = stack.enter_context(closing(Prolific(reward=8)))
        self.desk, self.url = new_tab(), self.proxy.open_link()
        self.desk.go(f"{self.url}/admin")
        self.sign_in()
        self.link = self.desk.text("#recruiting-link")

    def sign_in(self):
        self.desk.fill("#password", PASSWORD)
        self.desk.submit("button")

    def game(self, command, *words):
        result = self._wocbots("game", command, self.services.store, *words)
        assert result.ok, result.error
        return result.out

    def arrive(self, pid, delay=0):
        assert self.link.startswith(f"{self.url}/?")
        tab = self.tabs[pid] = self.new_tab()
        tab.go(self.prolific.invite(pid, self.link.replace(self.url, self.proxy.open_link(delay))))
        tab.submit("#study")
        return tab

    def return_to_prolific(self, pid):
        tab = self.tabs[pid]
        tab.go(self.prolific.in_place_of(tab.find("#prolific")["href"], pid))

    def crash(self):
        self.services.game.process.kill()
        self.services.game.process.wait()


@pytest.fixture(params=["chromium", "firefox"])
def study(request, tmp_path, wocbots):
    tabs = firefox_tabs() if request.param == "firefox" else chromium_tabs(request.getfixturevalue("browser"))
    with ExitStack() as stack:
        yield Study(stack, tmp_path, stack.enter_context(tabs), wocbots)


def join(tab):
    tab.click("#agree")
    tab.click("#enter button")
    tab.find("#lobby")


def slide(tab, round_number, stage, tenths):
    tab.find(f'#turn[data-round="{round_number}"][data-stage="{stage}"] button:enabled')
    tab.press("Home", *["PageUp"] * tenths)


def answer(tab, *arguments):
    slide(tab, *arguments)
    tab.press("Enter")


def recruit(study):
    ann, bob = study.arrive("ann"), study.arrive("bob", delay=0.4)
    (second_tab := study.new_tab()).go(study.prolific.links["ann"])
    second_tab.find("#agree")
    join(ann)
    join(second_tab)
    ann.reload()
    join(bob)
    study.game("start")
    for pid in ("cat", "dan"):
        join(study.arrive(pid))
    study.game("start")
    join(study.arrive("eve"))
    study.arrive("fay").click("#decline")
    study.return_to_prolific("fay")
    study.desk.go(f"{study.url}/admin/players/eve")
    return second_tab


def play(study, second_tab):
    ann, bob, cat, dan = (study.tabs[pid] for pid in ("ann", "bob", "cat", "dan"))
    for tab, tenths in ((second_tab, 8), (bob, 5), (cat, 1)):
        answer(tab, 1, "first", tenths)
    cat.shows("#status", "Saved: 10%")
    slide(dan, 1, "first", 3)
    study.game("pause", "team-02")
    dan.shows("#briefing", "paused")
    slide(ann, 1, "revise", 9)
    slide(bob, 1, "revise", 6)

    study.crash()
    bob.press("Enter")
    bob.find("#offline")
    study.services.start_game("--behind-proxy")
    bob.shows("#status", "Saved: 60%")
    ann.press("Enter")
    study.game("resume", "--all")
    dan.find("#answer button:enabled")
    dan.press("Enter")

    for tab, *said in ((cat, 1, "revise", 7), (dan, 1, "revise", 7), (cat, 2, "first", 4)):
        answer(tab, *said)
    cat.shows("#status", "Saved: 40%")
    study.game("end", "team-02")
    for tab, *said in (
        (ann, 2, "first", 5),
        (bob, 2, "first", 5),
        (ann, 2, "revise", 2),
        (bob, 2, "revise", 7),
    ):
        answer(tab, *said)
    ann.shows("#awaited", "still to come: 1")


def settle(study):
    desk, ann = study.desk, study.tabs["ann"]
    desk.submit("section button")  # the crash has signed the researcher out
    study.sign_in()
    desk.shows("#unsent", "changed nothing")
    assert desk.evaluate("() => location.pathname", None) == "/admin/players/eve"
    desk.go(f"{study.url}/admin")
    desk.fill("#teams", "2")
    desk.submit("#set-teams")
    desk.submit("button.primary")
    study.game("outcomes", "--yes=2")
    ann.shows("#earnings", "Your bonus is 5.00 GBP")
    desk.find('[id="do-questions/2/yes"][aria-pressed="true"]')
    desk.submit('[id="do-questions/2/no"]')


def check_players_pages(study):
    for pid, (code, score, rank, base, bonus) in OWED.items():
        tab = study.tabs[pid]
        tab.shows("#earnings", f"Your fee is {base} GBP. Your bonus is {bonus} GBP.")
        assert tab.text("#code") == code
        assert not score or [rank, "You", score] in tab.rows("#ranking")
        study.return_to_prolific(pid)


def check_files(study):
    payments = pd.read_csv(io.StringIO(study.game("payments")), dtype=str, index_col="player").fillna("")
    scores = {pid: float(score) for pid, (_, score, *_) in OWED.items() if score}
    assert payments["total"].to_dict() == TOTALS and len(payments) == 5
    assert {pid: float(payments.loc[pid, "score"]) for pid in scores} == scores
    assert {
        each["player"]: each["final"] for each in json.loads(study.game("report", "--json"))["scores"]
    } == scores

    records = pd.read_csv(io.StringIO(study.game("export")), dtype=str).fillna("")
    joined = records.drop(columns="player").merge(
        payments[["team", "seat"]].reset_index(), on=["team", "seat"]
    )
    assert sorted(joined[["player", "round", "first", "final", "outcome", "note"]].to_numpy().tolist()) == [
        ["ann", "1", "0.8", "0.9", "1", ""],
        ["ann", "2", "0.5", "0.2", "0", ""],
        ["bob", "1", "0.5", "0.6", "1", ""],
        ["bob", "2", "0.5", "0.7", "0", ""],
        ["cat", "1", "0.1", "0.7", "1", ""],
        ["cat", "2", "0.4", "", "", "cut short"],
        ["dan", "1", "0.3", "0.7", "1", ""],
        ["dan", "2", "", "", "", "cut short"],
    ]


def check_desk_and_pay(study):
    desk = study.desk
    desk.submit("#report-team-02")
    desk.shows("main", "One team: team-02")
    assert [(row[0], row[3]) for row in desk.rows("#scores")] == [
        ("1. cat (person)", "0.090"),
        ("2. dan (person)", "0.090"),
    ]
    desk.go(f"{study.url}/admin/payments")
    assert {row[0]: row[3:] for row in desk.rows("#payments")} == {
        pid: [*(each or DASH for each in owed[1:]), TOTALS[pid]] for pid, owed in OWED.items()
    }
    assert desk.text("textarea") == study.game("payments", "--bonuses")
    assert study.prolific.codes == {pid: owed[0] for pid, owed in OWED.items()} | {"fay": "DECLINED"}
    study.prolific.approve("DONE", "STOPPED")
    study.prolific.pay_bulk_bonuses(desk.text("textarea"))
    assert study.prolific.paid == {pid: Decimal(total) for pid, total in TOTALS.items()}


def test_pages_report_files_and_payments_agree_with_amounts_worked_by_hand(study):
    play(study, recruit(study))
    settle(study)
    check_players_pages(study)
    check_files(study)
    check_desk_and_pay(study)
