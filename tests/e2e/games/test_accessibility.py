"""At three widths and with the longest names, every page has its figures in view and passes axe-core.

A round can also be played by ear and keyboard.
"""

from playwright.sync_api import expect

from tests.e2e.games.pages import at, by_keyboard, join
from tests.page_checks import check_layout, is_on_first_screen
from wocbots.web.pages import SHARED_TEMPLATES

LONG_NAME = "W" * 40  # the longest that a player may choose
LONG_ID = "w" * 64
LONG_TEXT = "W" * 200
WEATHER = f"""
title = "{LONG_TEXT}"
team = {{ groups = [2, 2], simulated = 2 }}
rounds = {{ training = 1, interaction = 1 }}
timers.wait_for_absent = true
bots = {{ treatments = ["random"], extra_seats = true }}
payments.show = true
seed = 1
"""
QUESTIONS = f"""
title = "{LONG_TEXT}"
team.groups = [1]
bots.treatments = ["none"]
recruiting.start = "by_hand"
payments.show = true
questions = [{{ text = "{LONG_TEXT}" }}]
"""


def test_the_players_pages(served_room_with, visit):
    room = served_room_with(WEATHER)
    page = visit(room.url, "narrow")
    expect(page.locator("#consent h1")).to_be_focused()
    check_layout("consent", page)
    join(page, "You")
    expect(page.locator("#problem")).to_contain_text("Choose another name")
    check_layout("instructions", page)
    page.fill("#name", "Ann")
    page.keyboard.press("Enter")
    expect(page.locator("#lobby h1")).to_be_focused()
    check_layout("lobby", page)
    mate = room.do(room.enter, name=LONG_NAME)
    expect(page.locator("#briefing h2")).to_be_focused()
    check_layout("briefing", page)

    room.do(room.reach, 1, "first")
    turn = room.do(room.turn, page.evaluate("localStorage['wocbots-seat:']"))
    expect(page.locator("#slider")).to_be_focused()
    said = f"Round 1 of 1 {turn.indicator} {turn.reading:.0%}"
    expect(page.locator("#slider")).to_have_accessible_description(said, ignore_case=True)
    check_layout("first", page)
    by_keyboard(page, 7)
    expect(page.locator("#status")).to_contain_text("Saved: 70%")
    expect(page.locator("#status")).to_be_focused()
    check_layout("saved", page)
    room.do(room.answer, mate, 0.5)
    expect(page.locator("#feedback h2")).to_be_focused()
    check_layout("feedback", page)
    room.do(room.reach, 2, "revise")
    at(page, 2, "revise")
    check_layout("revise", page)
    room.do(room.controller.runners[1].set_status, "paused")
    expect(page.locator("#briefing h2")).to_have_text("The game is paused")
    check_layout("paused", page)
    check_layout("team", visit(f"{room.url}/admin/games/1"))
    room.do(room.controller.runners[1].set_status, "running")
    at(page, 2, "revise")

    room.go_down()
    expect(page.locator("#offline")).to_be_visible()
    banner, heading = (page.locator(each).bounding_box() for each in ("#offline", "#round"))
    assert banner["y"] + banner["height"] <= heading["y"]
    check_layout("offline", page)
    room.come_up()
    room.do(room.finish)
    expect(page.locator("#ranking tbody tr")).to_have_count(5)
    check_layout("closing", page)
    page.goto(f"{room.url}/#seat={LONG_ID}")
    expect(page.locator("#link-refused h1")).to_be_focused()
    check_layout("link-refused", page)


def test_the_researchers_pages_and_the_rest(served_room_with, visit):
    room = served_room_with(QUESTIONS)
    join(page := visit(f"{room.url}/?PROLIFIC_PID={LONG_ID}&STUDY_ID={LONG_ID}", "narrow"))
    expect(page.locator("#lobby")).to_be_visible()
    room.do(room.controller.start_game)
    room.do(room.enter, name=LONG_NAME)
    room.do(room.reach, 1, "first")
    expect(page.locator("#slider")).to_have_accessible_description(f"Round 1 of 1 {LONG_TEXT}")
    check_layout("question", page)
    page.keyboard.press("Enter")
    at(page, 1, "revise")

    desk = visit(f"{room.url}/admin", "narrow")
    desk.click("#questions >> text=Unknown")
    expect(desk.locator("#notice")).to_have_text(
        "Your form changed nothing. Question 1 has that outcome already."
    )
    check_layout("overview", desk)
    assert is_on_first_screen(desk, ".headlines")
    desk.fill("#teams", "0")
    desk.click("#set-teams")
    expect(desk.locator("h1")).to_have_text("Close the lobby?")
    check_layout("release", desk)
    desk.click("text=Release them")
    desk.click("#team-01")
    expect(desk.locator("h1")).to_have_text("team-01")
    check_layout("game", desk)
    room.do(room.finish)
    room.do(room.controller.enter_outcome, 1, True)
    expect(page.locator("#earnings")).to_contain_text("Your bonus is 10.00 GBP")
    check_layout("code", page)
    desk.click("text=New link")
    expect(desk.locator("#link")).to_be_visible()
    check_layout("link", desk)
    for name, path in (("payments", "admin/payments"), ("refused", "?STUDY_ID=*")):
        desk.goto(f"{room.url}/{path}")
        check_layout(name, desk)
    desk.route("**/login", lambda route: route.fulfill(body=login_page(), content_type="text/html"))
    desk.goto(f"{room.url}/login")
    check_layout("login", desk)


def login_page():
    return SHARED_TEMPLATES.page("login.html", "Sign in", problem="That is not the password.", note="").body
