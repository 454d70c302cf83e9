"""The game report and the panel page in Chromium, with names of 200 characters."""

import pytest

from tests.games.reports.studies import own_questions, panel_history, simulated
from tests.page_checks import alike, check_layout
from wocbots.games.panels.panel import study_panels
from wocbots.games.reports.findings import study_findings
from wocbots.games.reports.panel_page import panels_page
from wocbots.games.reports.study import game_report

PHONE = {"width": 320, "height": 568}


def with_long_names(table, *columns):
    return table.assign(**{column: table[column].map(alike, na_action="ignore") for column in columns})


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


@pytest.fixture(scope="module")
def weather():
    """Three treatments, of which one has a single team, and a team that was ended early."""
    records = simulated(teams=8, treatments=("random", "none"), training_rounds=12, interaction_rounds=4)
    records.loc[records["team"] == "team-08", "treatment"] = "sources"
    records = records.query("team != 'team-07' or round <= 13")
    return study_findings(with_long_names(records, "team", "treatment", "player", "indicator"))


def show(page, html):
    page.set_viewport_size(PHONE)
    page.set_content(html)
    for link in page.locator("a[href^='#']").all():
        assert page.locator(link.get_attribute("href")).count() == 1


def is_on_first_screen(element):
    box = element.first.bounding_box()
    return box["y"] + box["height"] <= PHONE["height"]


def check_unfolded(name, page, **widths):
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    check_layout(name, page, **widths)


def test_study_opens_on_whether_the_bot_helped(page, weather):
    show(page, game_report(weather))
    assert is_on_first_screen(page.locator(".answer", has_text="compared with"))
    check_layout("study-report", page, widths=[390, 1280])
    check_unfolded("study-report", page, widths=[320])  # axe-core takes seconds over the models' terms


def test_teams_report_opens_on_that_team(page, weather):
    show(page, game_report(weather, team=alike("team-07")))
    assert "team-07" in page.locator("h2").first.inner_text()
    assert is_on_first_screen(page.locator(".answer", has_text="The team's final forecasts"))
    check_layout("team-report", page, widths=[320])  # it has the parts of the page above, in another order


@pytest.mark.parametrize("teams", [1, 3])
def test_own_questions_come_first(page, teams):
    records = own_questions(["none"] * teams)
    show(page, game_report(study_findings(records)))
    assert is_on_first_screen(page.get_by_role("row", name="31% 41%"))
    show(page, game_report(study_findings(with_long_names(records, "team", "question", "player"))))
    check_unfolded(f"questions-of-{teams}", page)


def test_report_before_the_first_answer(page):
    show(page, game_report(study_findings(own_questions([])), team=alike("team-01")))
    check_layout("empty-report", page)


def test_panel_opens_on_its_verdict_its_legend_and_its_forecasts(page):
    history = panel_history(1, people=5, resolved=14, still_open=4)
    show(page, panels_page(study_panels(history), top=3))
    for element in (".answer", "text=lower is better, and always", "tbody tr"):
        assert is_on_first_screen(page.locator(element))
    assert page.locator("tbody tr:visible").count() == 3 + 3
    show(page, panels_page(study_panels(with_long_names(history, "question", "forecaster")), top=3))
    check_unfolded("panel", page)
    assert page.locator("tbody tr:visible").count() == 4 + 5 + 5


def test_several_panels_are_linked_and_each_takes_under_a_screen(page):
    history = panel_history(3, people=8, resolved=14, still_open=0)
    show(page, panels_page(study_panels(history), top=12))
    assert "better than the plain mean in 3 of 3 panels, and worse in none" in page.inner_text(".answer")
    assert is_on_first_screen(page.get_by_role("link", name="Panel 3"))
    assert page.locator("#panel-2").bounding_box()["height"] < PHONE["height"]
    page.get_by_role("link", name="Panel 2").click()
    assert page.locator("#panel-2").bounding_box()["y"] == pytest.approx(0, abs=1)
    show(page, panels_page(study_panels(with_long_names(history, "question", "forecaster")), top=12))
    check_unfolded("panels", page)
