"""The researcher's forms in Chromium, with double clicks, slow links and pages that are out of date."""

import pytest
from playwright.sync_api import expect

from tests.cluster import eventually

TWO_TEAMS = """
team.groups = [2]
bots.treatments = ["none"]
recruiting = { start = "by_hand", teams = 2 }
"""


@pytest.fixture
def room(served_room_with):
    """One game is running, and three players wait."""
    room = served_room_with(TWO_TEAMS)
    for name in "abcde":
        room.do(room.enter, prolific_pid=name)
    room.do(room.controller.start_game)
    return room


def test_a_second_click_on_pause_over_a_slow_link_shows_the_paused_game(room, visit):
    desk = visit(f"{room.url}/admin")

    def first_click_arrived(route):
        assert route.fetch(max_redirects=0).status == 303
        route.continue_()

    desk.route("**/paused", first_click_arrived)
    desk.click("text=Pause")
    notice = desk.locator("#notice")
    expect(notice).to_have_text("The game of team-01 is paused. Your form was sent twice, and counted once.")
    expect(notice).to_be_focused()
    expect(desk.locator("text=Resume")).to_be_visible()
    desk.reload()
    assert not notice.count()


def test_a_double_click_on_pause_over_a_fast_link_does_not_resume(room, visit):
    desk = visit(f"{room.url}/admin/games/1")
    desk.click("text=Pause")
    desk.hover("text=Resume")
    desk.wait_for_load_state()
    desk.mouse.down(click_count=2)
    desk.mouse.up(click_count=2)
    desk.click("button:text('End')")
    eventually(lambda: room.game.is_over)
    assert desk.locator("#notice").count() == 0  # had the game been resumed, End would have been stale


def test_starting_the_last_team_asks_before_it_releases_the_lobby(room, visit):
    desk = visit(f"{room.url}/admin")
    desk.click("text=Start a game now")
    expect(desk.locator("form.card")).to_contain_text(
        "This is the last team, and it leaves 1 player waiting."
    )
    assert len(room.controller.study.games) == 1
    desk.click("text=Start, and release them")
    expect(desk.locator("#summary")).to_contain_text("2 of 2")
    room.do(room.controller.tick)
    assert room.payments()["ending"].to_dict() == {"e": "full"}


def test_closing_the_lobby_never_counts_fewer_teams_than_have_begun(room, visit):
    desk = visit(f"{room.url}/admin")
    desk.fill("#teams", "0")
    desk.click("#set-teams")
    desk.click("text=Release them")
    expect(desk.locator("#summary div:has-text('Teams begun') dd")).to_have_text("1 of 1")


def test_a_teams_report_opens_before_the_first_answer(room, visit):
    desk = visit(f"{room.url}/admin")
    with desk.expect_response("**/report?*", timeout=120_000) as report:
        desk.click("#report-team-01", no_wait_after=True)
    assert report.value.status == 200
    expect(desk.locator("main")).to_contain_text("team-01")


def test_entering_an_outcome_keeps_the_desk_where_it_was(served_room_with, visit):
    room = served_room_with('bots.treatments = ["none"]\n' + '[[questions]]\ntext = "Rain?"\n' * 60)
    desk = visit(f"{room.url}/admin")
    (button := desk.locator('[id="do-questions/40/yes"]')).scroll_into_view_if_needed()
    before = button.bounding_box()
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")
    expect(button).to_be_focused()
    assert button.bounding_box() == before and desk.evaluate("scrollY") > 1000
