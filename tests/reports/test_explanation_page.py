import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.test_game_browser import look
from tests.samples import HANDS, loans, round_of, trained
from wocbots.crowd.explanation import explain, explain_rows
from wocbots.crowd.local_runner import LocalRunner
from wocbots.reports.explanation_page import explanation_page, moments_of
from wocbots.reports.terminal import percent
from wocbots.toml_files import read_floor_plan

BUILDING = read_floor_plan(Path(__file__).parents[2] / "examples/arena/building.toml")
HOSTILE = "</script><script>alert(1)</script><!--"

# Where each agent is drawn, in the arena's own cells, and the side that its colour shows.
DRAWN = """() => Object.fromEntries([...document.querySelectorAll('.token')].map(token => {
  const drawing = token.ownerSVGElement, box = token.querySelector('circle').getBoundingClientRect();
  const middle = new DOMPoint(box.x + box.width / 2, box.y + box.height / 2);
  const at = middle.matrixTransform(drawing.getScreenCTM().inverse());
  const [red, , blue] = getComputedStyle(token.querySelector('circle')).fill.match(/[\\d.]+/g).map(Number);
  return [token.querySelector('title').textContent, {
    cell: [Math.floor(at.x), Math.floor(at.y), Number(drawing.dataset.floor)], side: Math.sign(red - blue),
  }];
}))"""


def gathering_in(plan, rules="deliberate", agents=None):
    classifier = trained(rules, agents)
    crowd = replace(classifier.crowd_, settings=replace(classifier.crowd_.settings, plan=plan))
    return LocalRunner(crowd, classifier._runner.models)


def liveliest(runner, frame=None, without=()):
    """The story in which agents change sides most often."""
    frame = loans(20, seed=1) if frame is None else frame
    stories = explain_rows(runner.crowd, round_of(runner, frame, without)[0], frame["id"].tolist())
    return max(stories, key=lambda story: sum(change.changed_sides for change in story.changes))


@pytest.fixture
def page_of(open_page, tmp_path):
    def show(story, screen="desktop"):
        (tmp_path / "why.html").write_text(explanation_page(story), encoding="utf-8")
        return open_page(tmp_path / "why.html", screen)

    return show


def figures(page, selector):
    return [float(text.replace(",", "")) for text in page.locator(selector).all_text_contents()]


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_rows_explained_together_get_the_stories_they_get_alone(rules):
    runner, frame = gathering_in(None, rules), loans(3, seed=1)
    frame.loc[1, HANDS[3]] = np.nan
    transcript, _ = round_of(runner, frame)
    for row, story in enumerate(explain_rows(runner.crowd, transcript, "abc")):
        alone = explain(runner.crowd, transcript, row, story.id)
        assert story.total == pytest.approx(alone.total)
        assert [each.reason for each in story.changes] == [each.reason for each in alone.changes]
        assert [each.after for each in story.changes] == pytest.approx([each.after for each in alone.changes])


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_the_replay_holds_every_change_in_order_with_partners_in_one_cell(rules):
    story = liveliest(gathering_in(None, rules))
    moments, paths = moments_of(story), {agent.name: agent.path for agent in story.agents}
    assert story.changes
    assert tuple(change for moment in moments for change in moment.changes) == story.changes
    for moment in moments:
        for change in (each for each in moment.changes if each.partner):
            assert paths[change.agent][moment.step] == paths[change.partner][moment.step]


@pytest.mark.parametrize(("rules", "screen"), [("deliberate", "desktop"), ("paper", "phone")])
def test_the_command_writes_the_verdict_and_shares_that_it_prints(
    wocbots, saved, open_page, tmp_path, rules, screen
):
    result = wocbots("explain", *saved(rules), "--row", 3, "--json", "--html", tmp_path / "why.html")
    story, page = json.loads(result.out), open_page(tmp_path / "why.html", screen)
    assert page.text_content("h1") == f"Row 3: default is “{story['prediction']}”"
    assert page.locator(".headlines dd").first.text_content() == percent(story["probability"])
    shares = sorted(
        (agent["share"] for agent in story["agents"] if not agent["absent"]), key=abs, reverse=True
    )
    assert figures(page, "tbody .share") == pytest.approx(shares, abs=0.05 if rules == "paper" else 0.0005)
    widths = np.array([bar.bounding_box()["width"] for bar in page.locator("tbody .bar span").all()])
    assert widths / widths[0] == pytest.approx(np.abs(shares) / abs(shares[0]), abs=0.02)
    look(f"explain-{rules}", page)


def test_agents_are_drawn_on_their_floors_in_the_colour_of_that_moment(page_of):
    story = liveliest(gathering_in(BUILDING))
    page, moments = page_of(story), moments_of(story)
    assert [page.locator(each).count() for each in ("[data-floor]", ".room", "path.door", ".stairs")] == [
        2,
        4,
        2,
        2,
    ]
    assert {cell[2] for agent in story.agents for cell in agent.path} == {0, 1}
    assert any(change.changed_sides for change in story.changes)
    opinions = {agent.name: agent.first_opinion for agent in story.agents}
    for place, moment in enumerate(moments):
        opinions |= {change.agent: change.after for change in moment.changes}
        if moment.changes or not place:
            page.fill("#slider", str(place))
            assert page.evaluate(DRAWN) == {
                agent.name: {
                    "cell": list(agent.path[moment.step]),
                    "side": np.sign(opinions[agent.name] - 0.5),
                }
                for agent in story.agents
            }
    assert page.locator(".opinion").all_text_contents() == [
        percent(each.last_opinion) for each in story.agents
    ]
    look("explain-building", page)


def test_buttons_keys_and_stories_step_through_the_replay(page_of):
    story = liveliest(gathering_in(None))
    page, moments = page_of(story), moments_of(story)
    last = len(moments) - 1
    meeting = next(place for place, each in enumerate(moments) if each.changes)
    turn = next(place for place, each in enumerate(moments) if any(c.changed_sides for c in each.changes))
    buttons = [("#next", 1), ("#last", last), ("#back", last - 1), ("#first", 0), ("#meeting", meeting)]
    for button, place in [*buttons, ("#first", 0), ("#turn", turn)]:
        page.click(button)
        assert page.text_content("#moment") == moments[place].title
    assert all(change.reason in page.text_content("#events") for change in moments[turn].changes)
    page.focus("#slider")
    for key, place in [
        ("End", last),
        ("ArrowRight", last),
        ("ArrowLeft", last - 1),
        ("Home", 0),
        ("ArrowRight", 1),
    ]:
        page.keyboard.press(key)
        assert page.input_value("#slider") == str(place)
    page.click(".story summary >> nth=1")
    page.click(".story[open] a >> nth=-1")
    assert page.text_content("#moment") == "Pass 2, second thoughts"
    assert page.locator("#events b").all_text_contents() == [story.agents[1].name]


def test_play_runs_to_the_end_and_stops(page_of):
    story = liveliest(gathering_in(None, "paper"))
    page = page_of(story)
    page.clock.install()
    page.click("#play")
    assert page.text_content("#play") == "Pause"
    page.clock.run_for(60_000)
    assert (page.text_content("#moment"), page.text_content("#play")) == ("Step 10", "Play")


def test_a_big_crowd_sums_its_small_shares_and_fits_a_phone(page_of):
    story = liveliest(gathering_in(None, "paper", 26))
    page = page_of(story, "phone")
    *parts, verdict = figures(page, "#biggest .share")
    assert len(parts) == 9
    assert sum(parts) == pytest.approx(story.total, abs=0.5)
    assert verdict == pytest.approx(story.total, abs=0.05)
    assert page.locator(".shares tbody tr").count() == page.locator(".roster button").count() == 26
    look("explain-26", page)


def test_absent_agents_are_named_and_one_with_blank_cells_still_walks(page_of):
    frame = loans(1, seed=1).assign(score=np.nan, noise=np.nan)
    page = page_of(liveliest(gathering_in(None), frame, without=["age"]))
    assert page.locator(".warning").all_text_contents() == [
        "Sat out (blank cells): agent-04.",
        "Sat out (left out on request): agent-01.",
    ]
    page.click("#last")
    coloured = {name: bool(token["side"]) for name, token in page.evaluate(DRAWN).items()}
    assert coloured == {"agent-02": True, "agent-03": True, "agent-04": False}


@pytest.mark.parametrize("left", [0, 1])
def test_a_row_with_no_verdict_says_so(page_of, left):
    frame = loans(1, seed=1).assign(score=np.nan, noise=np.nan)
    page = page_of(liveliest(gathering_in(None), frame, without=[hand[0] for hand in HANDS[: 4 - left]]))
    assert page.text_content("h1") == "Row c1-000000 has no verdict"
    assert page.locator(".token").count() == left


def test_a_users_text_stays_text(page_of):
    story = liveliest(gathering_in(BUILDING))
    renamed = {agent.name: HOSTILE + agent.name for agent in story.agents} | {"": ""}
    story = replace(
        story,
        id=HOSTILE,
        labels=replace(story.labels, target=HOSTILE, positive=HOSTILE),
        plan=replace(BUILDING, rooms=tuple(replace(room, name="<script>") for room in BUILDING.rooms)),
        agents=tuple(replace(each, name=renamed[each.name], columns=("<script>",)) for each in story.agents),
        changes=tuple(
            replace(each, agent=renamed[each.agent], partner=renamed[each.partner], reason=HOSTILE)
            for each in story.changes
        ),
    )
    page = page_of(story, "phone")
    page.click("#meeting")
    assert page.locator("script").count() == 2
    assert page.locator(".shares small").all_text_contents() == ["<script>"] * 4
    assert page.locator("#events small").all_text_contents() == [HOSTILE] * 2
    assert page.title().startswith(f"Row {HOSTILE}: {HOSTILE} is")
    look("explain-markup", page)


def test_the_page_may_not_replace_an_input_or_go_in_a_missing_folder(wocbots, saved, tmp_path):
    crowd, table = saved()
    assert "one of this command's inputs" in wocbots("explain", crowd, table, "--html", table).error
    assert "there is no folder" in wocbots("explain", crowd, table, "--html", tmp_path / "no/why.html").error
