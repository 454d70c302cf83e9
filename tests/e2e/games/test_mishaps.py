"""What can go wrong for a player or a researcher, in Chromium, on a clock that the test winds."""

import pytest
from playwright.sync_api import expect

from tests.cluster import eventually
from tests.e2e.games.pages import at, by_keyboard, join, look, ready, seat_link, slide, stop_clock

PAIR = """
team.groups = [2]
timers = { briefing = 1, first = 1, revise = 1, feedback = 1, wait_for_absent = true }
bots.treatments = ["none"]
payments.show = true
questions = [{ text = "Warm?", outcome = true, training = true }, { text = "Rain?", outcome = true }]
"""
LONG_STAGES = """
rounds = { training = 0, interaction = 1 }
timers = { briefing = 1, first = 90, revise = 90 }
bots.treatments = ["none"]
"""
MOVE_AND_SUBMIT = """(percent) => {
    const slider = Object.assign(document.querySelector("#slider"), { value: percent });
    slider.dispatchEvent(new Event("input"));
    document.querySelector("#answer button").click();
}"""
NOTE_CALLS_AND_MOVES = """() => {
    const send = fetch;
    window.sent = [];
    window.fetch = (path, options) => (sent.push(path), send(path, options));
    addEventListener("input", ({ target }) => (window.reached = Number(target.value)), true);
}"""


@pytest.fixture
def room(served_room_with):
    return served_room_with(PAIR)


@pytest.fixture
def page(room, visit):
    """A player in the first round, whose team-mate never answers."""
    room.do(room.enter, name="Bob")
    join(page := visit(room.url), "Ann")
    at(page, 1, "briefing")
    room.do(room.reach, 1, "first")
    at(page, 1, "first")
    return page


def answers(room):
    return room.do(lambda: list(room.game.answers.values()))


def drag(page, percent):
    box, thumb = page.locator("#slider").bounding_box(), 32
    page.mouse.move(box["x"] + thumb / 2 + percent / 100 * (box["width"] - thumb), box["y"] + 20, steps=2)


def grab(page, percent):
    drag(page, percent)
    page.mouse.down()


def service_knows(room, forecast):
    def drafts():
        return [each.forecast for each in room.controller.runners[1].drafts.values()]

    eventually(lambda: room.do(drafts) == [forecast])


def first_stage(served_room_with, visit, screen="desktop", team="[2]"):
    """Return a room and a player in a first stage of 90 seconds. The rest of the team has answered."""
    room = served_room_with(LONG_STAGES + f"team.groups = {team}")
    mates = [room.do(room.enter) for _ in range(room.controller.study.settings.team.size - 1)]
    join(page := visit(room.url, screen))
    at(page, 1, "briefing")
    room.do(room.reach, 1, "first")
    for mate in mates:
        room.do(room.answer, mate, 0.5)
    ready(page)
    return room, page


def own_answers(room):
    seat = room.controller.study.settings.team.size
    return room.do(lambda: {at.stage: said for at, said in room.game.answers.items() if at.seat == seat})


def test_a_drag_through_a_dropped_link_is_scored_where_it_was_submitted(served_room_with, visit):
    room, page = first_stage(served_room_with, visit)
    grab(page, 10)
    drag(page, 40)
    page.context.set_offline(True)
    drag(page, 90)
    page.mouse.up()
    page.click("#answer button")
    room.do(room.wait, 7)
    assert (room.game.step.stage, own_answers(room)) == ("first", {})
    page.context.set_offline(False)
    at(page, 1, "revise")
    assert own_answers(room) == {"first": 0.9}


def test_a_player_who_goes_back_and_returns_still_has_the_stage(served_room_with, visit):
    room, page = first_stage(served_room_with, visit)
    grab(page, 40)
    page.mouse.up()
    page.goto("about:blank")
    service_knows(room, 0.4)
    room.do(room.wait, 30)
    page.goto(room.url)
    expect(page.locator("#value")).to_have_text("40%")
    by_keyboard(page, 9)
    at(page, 1, "revise")
    assert own_answers(room) == {"first": 0.9}


def test_a_second_press_of_enter_does_not_give_the_final_forecast(served_room_with, visit):
    room, page = first_stage(served_room_with, visit)
    stop_clock(page)
    by_keyboard(page, 7)
    at(page, 1, "revise")
    page.clock.fast_forward(300)
    page.keyboard.press("Enter")
    by_keyboard(page, 2)
    expect(page.locator("#status")).to_contain_text("Saved")
    assert own_answers(room) == {"first": 0.7, "revise": 0.2}


@pytest.mark.parametrize("hand", ["mouse", "finger", "key"])
def test_a_gesture_that_outlasts_its_stage_answers_neither(served_room_with, visit, hand):
    room, page = first_stage(served_room_with, visit, "phone" if hand == "finger" else "desktop")
    box, browser = page.locator("#slider").bounding_box(), page.context.new_cdp_session(page)

    def touch(kind, *shares):
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 20} for share in shares]
        browser.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    def hold_key(percent=None):
        page.keyboard.down("ArrowRight")

    press, move, release = {
        "mouse": (lambda: grab(page, 50), lambda percent: drag(page, percent), page.mouse.up),
        "finger": (
            lambda: touch("Start", 0.5),
            lambda percent: touch("Move", percent / 100),
            lambda: touch("End"),
        ),
        "key": (hold_key, hold_key, lambda: page.keyboard.up("ArrowRight")),
    }[hand]
    press()
    move(70)
    release()
    expect(page.locator("#value")).not_to_have_text("50%")
    service_knows(room, chosen := int(page.input_value("#slider")) / 100)
    press()
    move(20)
    expect(page.locator("#value")).not_to_have_text(f"{chosen:.0%}")
    room.do(room.reach, 1, "revise")
    at(page, 1, "revise")
    expect(page.locator("#unsaved")).to_contain_text("The time was up before you let go")
    ready(page)
    move(90)
    release()
    expect(page.locator("#value")).to_have_text(f"{chosen:.0%}")
    room.do(room.reach, 1, "feedback")
    assert own_answers(room) == {"first": chosen}


@pytest.mark.parametrize("mishap", ["a thumb rests on the screen", "the window loses focus"])
def test_a_disturbed_drag_is_not_scored_on_a_value_that_it_passed_over(served_room_with, visit, mishap):
    room, page = first_stage(served_room_with, visit, "phone")
    box, browser = page.locator("#slider").bounding_box(), page.context.new_cdp_session(page)
    resting = [{"id": 0, "x": 3, "y": 3}] if "thumb" in mishap else []

    def touch(kind, *shares):
        finger = [{"id": 1, "x": box["x"] + share * box["width"], "y": box["y"] + 20} for share in shares]
        browser.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": resting + finger})

    page.evaluate(NOTE_CALLS_AND_MOVES)
    if resting:
        touch("Start")
    touch("Start", 0.1)
    if not resting:
        page.evaluate("dispatchEvent(new Event('blur'))")
    for share in (0.4, 0.9):
        touch("Move", share)
    page.wait_for_function("() => window.reached > 80")
    assert "/api/draft" not in page.evaluate("sent")
    browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    if resting:
        service_knows(room, page.evaluate("reached") / 100)
    else:
        expect(page.locator("#value")).to_have_text("50%")


@pytest.mark.parametrize("zoom", [2, 4])
def test_when_zoomed_the_slider_stays_in_view_and_page_down_scrolls(served_room_with, visit, zoom):
    room, page = first_stage(served_room_with, visit, team="[5, 3, 2]")
    by_keyboard(page, 7)
    page.set_viewport_size({"width": 1280 // zoom, "height": 720 // zoom})
    at(page, 1, "revise")
    ready(page)
    look(f"zoom-{zoom}", page)
    for key in ("PageDown", "End", "ArrowRight", "PageUp", "Home"):
        top = page.evaluate("scrollY")
        page.keyboard.press(key)
        assert key != "PageDown" or page.evaluate("scrollY") > top
        for part in ("#slider", "#value", "#answer button"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("Saved")
    assert own_answers(room) == {"first": 0.7, "revise": 0.71}


def test_the_tabs_title_says_when_to_play_and_an_unseen_name_is_refused(room, visit):
    join(page := visit(room.url), "\u200b")
    expect(page.locator("#problem")).to_contain_text("could not see this name")
    page.fill("#name", "")
    page.click("#enter button")
    expect(page).to_have_title("Waiting · Forecast together")
    room.do(room.enter)
    expect(page).to_have_title("▶ Get ready to play · Forecast together")
    room.do(room.reach, 1, "first")
    expect(page).to_have_title("▶ Your turn · Forecast together")
    by_keyboard(page, 1)
    expect(page).to_have_title("Playing · Forecast together")
    room.do(room.finish)
    expect(page).to_have_title("The game is over · Forecast together")


def test_after_a_long_restart_a_drag_is_not_locked_at_its_first_touch(room, page):
    slide(page, 2)
    room.go_down()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator("#turn [role=timer]")).to_have_text("0 s")
    room.come_up()
    service_knows(room, 0.2)
    grab(page, 36)
    drag(page, 90)
    page.mouse.up()
    assert answers(room) == []
    page.click("#answer button")
    expect(page.locator("#status")).to_contain_text("Saved: 90%")
    assert answers(room) == [0.9]


def test_the_slider_outlasts_a_pause_a_reload_and_a_restart_and_counts_when_time_is_up(room, page):
    slide(page, 8)
    for status, stage in (("paused", "paused"), ("running", "first")):
        room.do(room.controller.runners[1].set_status, status)
        at(page, 1, stage)
    expect(page.locator("#slider")).to_have_value("80")
    service_knows(room, 0.8)
    page.reload()
    expect(page.locator("#value")).to_have_text("80%")
    room.go_down()
    room.come_up()
    service_knows(room, 0.8)
    room.do(room.wait, 1)
    expect(page.locator("#feedback")).to_contain_text("You said 80%")


def test_when_a_pause_refuses_a_submit_the_slider_counts_where_it_stands(room, page):
    slide(page, 3)
    service_knows(room, 0.3)

    def pause_first(route):
        room.do(room.controller.runners[1].set_status, "paused")
        route.continue_()

    page.route("**/api/answer", pause_first)
    page.route(
        "**/api/draft", lambda route: route.abort(), times=1
    )  # the move's own, which the Submit replaces
    page.evaluate(MOVE_AND_SUBMIT, 90)
    at(page, 1, "paused")
    expect(page.locator("#unsaved")).to_contain_text("The game is paused")
    service_knows(room, 0.9)


def test_a_submit_that_just_missed_the_first_forecast_does_not_give_the_final_one(served_room_with, visit):
    """Between the two stages comes the bots', which a bot that answers at once makes too short to notice."""
    room = served_room_with(
        'team.groups = [1]\nrounds = { training = 0, interaction = 1 }\nbots.treatments = ["random"]'
    )
    join(page := visit(room.url))
    at(page, 1, "briefing")
    stop_clock(page)
    for stage in ("first", "collecting", "revise"):
        room.do(room.reach, 1, stage)
        at(page, 1, stage)
    page.keyboard.press("Enter")
    assert page.is_disabled("#answer button") and page.is_enabled("#slider")
    page.clock.resume()
    by_keyboard(page, 7)
    at(page, 1, "feedback")
    assert answers(room) == [0.7]


def test_an_answer_that_arrives_late_is_reported_by_its_round_until_the_next_is_saved(room, page):
    room.do(room.reach, 2, "first")
    at(page, 2, "first")
    held = []
    page.route("**/api/{answer,draft}", lambda route: held.append(route))
    by_keyboard(page, 9)
    expect(page.locator("#status")).to_have_text("Sending…")
    room.do(room.reach, 2, "revise")
    at(page, 2, "revise")
    for route in held:
        route.continue_()
    page.unroute("**/api/{answer,draft}")
    notice = page.locator("#unsaved")
    expect(notice).to_contain_text("Not saved: your first forecast of 90% in round 1.")
    expect(page.locator("#round")).to_have_text("Round 1 of 1")
    for status, stage in (("paused", "paused"), ("running", "revise")):
        room.do(room.controller.runners[1].set_status, status)
        at(page, 2, stage)
    assert notice.is_visible()
    look("unsaved", page)
    by_keyboard(page, 7)
    expect(notice).to_be_hidden()


def test_on_a_slow_link_the_countdown_ends_early_by_the_round_trip(served_room_with, visit):
    room = served_room_with("timers.lobby = 10")
    page = visit(room.url)
    slow = {"offline": False, "latency": 800, "downloadThroughput": -1, "uploadThroughput": -1}
    expect(page.locator("#agree")).to_be_visible()
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    join(page)
    first_shown = eventually(page.locator("#lobby [role=timer]").text_content)
    assert int(first_shown.removesuffix(" s")) < 10


def test_every_tab_of_a_browser_has_the_same_seat_and_leaving_it_gets_a_warning(room, visit):
    first = visit(room.url)
    second, third = (visit(room.url, beside=first) for _ in range(2))
    second.click("#agree")
    expect(third.locator("#decline")).to_be_visible()
    join(first, "Ann")
    expect(first.locator("#lobby")).to_be_visible()
    second.click("#enter button")
    third.click("#decline")
    with first.expect_event("dialog") as warning:
        first.evaluate("setTimeout(() => history.back())")
    assert warning.value.type == "beforeunload"
    first.wait_for_url("about:blank")
    first.goto(room.url)
    for tab in (first, second, third):
        expect(tab.locator("#needed")).to_have_text("1 more player is needed.")
    assert [player.name for player in room.controller.study.players.values()] == ["Ann"]


def test_a_prolific_id_that_joined_elsewhere_is_not_told_that_nothing_was_stored(room, visit):
    page = visit(f"{room.url}/?PROLIFIC_PID=abc")
    expect(page.locator("#decline")).to_be_visible()
    room.do(room.enter, prolific_pid="abc")
    page.click("#decline")
    expect(page.locator("#farewell")).to_contain_text("its answers are stored")
    expect(page.locator("#completion")).to_be_hidden()


def test_a_guest_who_is_given_a_seat_is_paid_once_and_an_old_link_costs_no_seat(room, page, visit):
    join(guest := visit(room.url), "Gus")
    expect(guest.locator("#lobby")).to_be_visible()
    desk = visit(f"{room.url}/admin", beside=page)
    desk.click("#lobby >> text=New link")
    lobby_link = seat_link(desk)
    desk.reload()
    assert seat_link(desk) == lobby_link
    expect(guest.locator("#closing h1")).to_have_text("Your seat has moved")
    guest.goto(lobby_link)
    expect(guest.locator("#lobby")).to_be_visible()

    desk.goto(f"{room.url}/admin/games/1")
    desk.click("tr:has-text('Ann') >> text=New link")
    guest.goto(seat_link(desk))
    at(guest, 1, "first")
    expect(page.locator("#closing h1")).to_have_text("Your seat has moved")
    guest.goto(lobby_link)
    guest.click("text=Go on without it")
    at(guest, 1, "first")
    by_keyboard(guest, 9)
    expect(guest.locator("#status")).to_contain_text("Saved")
    room.do(room.finish)
    room.do(room.wait, 600)
    assert room.payments()[["name", "total"]].to_numpy().tolist() == [["Bob", "0.00"], ["Ann", "18.00"]]
