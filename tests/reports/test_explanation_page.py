import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.games.pages import look
from tests.page_checks import alike, check_layout, is_on_first_screen
from tests.samples import COLUMN_SETS, loans, round_of, trained
from wocbots.crowd.explain.explanation import explain, explain_rows
from wocbots.crowd.local_runner import LocalRunner
from wocbots.reports.explanation.page import explanation_page, moments_of
from wocbots.reports.explanation.phrasing import phrasing_of
from wocbots.reports.explanation.text import explanation_text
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

# Where each agent's dot lies along its track, from 0 to 1.
CHARTED = """() => [...document.querySelectorAll('.roster .track')].map(
  track => parseFloat(getComputedStyle(track, '::after').left) / track.clientWidth)"""

LINE = "bar => bar.getBoundingClientRect().x + parseFloat(getComputedStyle(bar, '::after').left)"


def runner_in(plan, rules="deliberate", agents=None):
    classifier = trained(rules, agents)
    crowd = replace(classifier.crowd_, settings=replace(classifier.crowd_.settings, plan=plan))
    return LocalRunner(crowd, classifier._runner.models)


def liveliest(runner, frame=None, without=(), threshold=0.5):
    """The story in which agents change sides most often."""
    frame = loans(20, seed=1) if frame is None else frame
    stories = explain_rows(runner.crowd, round_of(runner, frame, without)[0], frame["id"].tolist(), threshold)
    return max(stories, key=lambda story: sum(change.changed_sides for change in story.changes))


def renamed(story, rename):
    def new(name):
        return name and rename(name)

    agents = [replace(each, name=new(each.name), hears=tuple(map(new, each.hears))) for each in story.agents]
    changes = [replace(each, agent=new(each.agent), partner=new(each.partner)) for each in story.changes]
    return replace(story, agents=tuple(agents), changes=tuple(changes))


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
    runner, frame = runner_in(None, rules), loans(3, seed=1)
    frame.loc[1, COLUMN_SETS[3]] = np.nan
    transcript, _ = round_of(runner, frame)
    for row, story in enumerate(explain_rows(runner.crowd, transcript, "abc", 0.5)):
        alone = explain(runner.crowd, transcript, row, story.id)
        assert story.total == pytest.approx(alone.total)
        assert [each.reason for each in story.changes] == [each.reason for each in alone.changes]
        assert [each.after for each in story.changes] == pytest.approx([each.after for each in alone.changes])


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_the_replay_holds_every_change_in_order_with_partners_in_one_cell(rules):
    story = liveliest(runner_in(None, rules))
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
    assert figures(page, "tr:not(.sum) .share") == pytest.approx(
        shares, abs=0.05 if rules == "paper" else 0.0005
    )
    widths = np.array([bar.bounding_box()["width"] for bar in page.locator("tr:not(.sum) .bar span").all()])
    assert widths / widths[0] == pytest.approx(np.abs(shares) / abs(shares[0]), abs=0.02)
    look(f"explain-{rules}", page)


def test_shares_start_from_the_base_rate_and_end_in_the_verdict(page_of):
    story = liveliest(runner_in(None))
    page, rate = page_of(story), percent((loans()["default"] == "yes").mean())
    first, *_, last = page.locator("#biggest tbody th").all_text_contents()
    assert (first, last) == (f"Start: base rate, {rate}", f"Verdict, {percent(story.probability)}")
    *parts, verdict = figures(page, "#biggest .share")
    assert sum(parts) == pytest.approx(verdict, abs=0.003)
    note, _, start, *_ = explanation_text(story).splitlines()[3:]
    assert "start from the base rate" in note and start.split()[:3] == ["base", "rate", rate]


def test_sides_divide_at_the_threshold_unless_it_cuts_votes():
    for rules, sides_at in [("deliberate", 0.15), ("paper", 0.5)]:
        story = liveliest(runner_in(None, rules), threshold=0.15)
        crossed = [
            min(each.before, each.after) < sides_at <= max(each.before, each.after) for each in story.changes
        ]
        assert any(crossed) and [each.changed_sides for each in story.changes] == crossed
        assert (story.total >= phrasing_of(story).threshold_as_share) == (story.prediction == "yes")


def test_a_refusal_below_one_half_is_drawn_on_the_side_of_refusals(page_of):
    runner, frame = runner_in(None), loans(20, seed=1)
    stories = explain_rows(runner.crowd, round_of(runner, frame)[0], frame["id"].tolist(), 1 / 6)
    story = next(each for each in stories if 0.2 < each.probability < 0.45)
    page = page_of(story)
    assert "which reaches the threshold of 16.7%" in page.text_content("#answer")
    *steps, verdict = (each.bounding_box() for each in page.locator("#biggest .bar span").all())
    line = page.locator("#biggest .bar").last.evaluate(LINE)
    assert (
        verdict["x"] == pytest.approx(line, abs=2) and not page.locator(".sum").last.locator(".below").count()
    )
    ends = steps[-1]["x"], steps[-1]["x"] + steps[-1]["width"]
    assert any(end == pytest.approx(verdict["x"] + verdict["width"], abs=1) for end in ends)
    page.click("#last")
    sides = page.locator(".roster button").evaluate_all("all => all.map(each => each.dataset.side)")
    assert sides == ["yes" if each.last_opinion >= 1 / 6 else "no" for each in story.agents]
    assert any(1 / 6 < each.last_opinion < 0.5 for each in story.agents)
    track, mark = (page.locator(each).first.bounding_box() for each in (".track", ".track .threshold"))
    assert (mark["x"] - track["x"]) / track["width"] == pytest.approx(1 / 6, abs=0.01)
    assert ["threshold", "16.7%", "-1.609"] in [each.split() for each in explanation_text(story).splitlines()]
    look("explain-threshold", page)


@pytest.mark.parametrize("walked", [True, False])
def test_second_thoughts_are_three_moments_that_chart_what_each_agent_said(page_of, walked):
    story = liveliest(runner_in(None))
    if not walked:
        story = replace(story, agents=tuple(replace(each, path=()) for each in story.agents))
    page = page_of(story)
    said = {"First opinions": [agent.first_opinion for agent in story.agents]}
    for stage, title in enumerate(["Second thoughts", "Second thoughts again"], start=1):
        said[title] = [change.after for change in story.changes if change.stage == stage]
    assert [moment.title for moment in moments_of(story)] == list(said)
    for title, opinions in said.items():
        assert page.text_content("#moment") == title
        assert page.locator("#events li").count() == 4
        assert page.locator(".opinion").all_text_contents() == list(map(percent, opinions))
        assert page.evaluate(CHARTED) == pytest.approx(opinions, abs=0.01)
        page.keyboard.press("ArrowRight")
    assert page.locator("#walk .token").count() == 4 * walked
    look(f"explain-thoughts-{walked}", page)


def test_an_agent_that_was_sent_no_second_thoughts_is_not_shown_hearing_them(page_of):
    runner, frame = runner_in(BUILDING), loans(20, seed=1).dropna()[:1]
    transcript, _ = round_of(runner, frame)
    transcript = replace(transcript, context=replace(transcript.context, early=("agent-02",)))
    (story,) = explain_rows(runner.crowd, transcript, frame["id"].tolist(), 0.5)
    page = page_of(story, "phone")
    page.click(".roster button >> nth=1")
    page.click("#next")
    assert page.locator(".heard").count() and "then at" in page.text_content("#events")
    page.click("#last")
    assert "heard nothing new" in page.text_content("#events")
    assert page.locator(".heard").count() == 0 and "then at" not in page.text_content("#events")


def test_a_chosen_agent_shows_whom_it_heard_and_its_walk(page_of):
    story = liveliest(runner_in(BUILDING))
    chosen = replace(story.agents[1], hears=("agent-01", "agent-04"))
    page = page_of(replace(story, agents=(story.agents[0], chosen, *story.agents[2:])), "phone")
    page.click(".roster button >> nth=1")
    assert page.locator(".heard").count() == 0
    page.click("#next")
    assert page.locator(".heard > span:not(.opinion)").all_text_contents() == list(chosen.hears)
    assert f"agent-04, then at {percent(story.agents[3].first_opinion)}" in page.text_content("#events")
    page.click("#walk summary")
    ends = {name: token["cell"] for name, token in page.evaluate(DRAWN).items()}
    assert ends == {agent.name: list(agent.path[-1]) for agent in story.agents}
    page.click(".story summary >> nth=2")
    page.click(".story[open] a >> nth=-1")
    assert page.text_content("#moment") == "Second thoughts again"
    assert page.locator("#events b").all_text_contents() == ["agent-03"]
    look("explain-chosen", page)


def test_rules_with_no_changes_and_no_walk_show_first_opinions(page_of):
    story = liveliest(runner_in(None))
    story = replace(story, changes=(), agents=tuple(replace(each, path=()) for each in story.agents))
    page = page_of(story)
    assert page.evaluate(CHARTED) == pytest.approx([each.first_opinion for each in story.agents], abs=0.01)
    assert not page.is_visible(".controls")
    assert "heard" not in explanation_text(story)


def test_agents_are_drawn_on_their_floors_in_the_colour_of_that_moment(page_of):
    story = liveliest(runner_in(BUILDING, "paper", 26))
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


def test_buttons_keys_and_stories_step_from_meeting_to_meeting(page_of):
    story = liveliest(runner_in(None, "paper"))
    page, moments = page_of(story), moments_of(story)
    last, stops = len(moments) - 1, [place for place, each in enumerate(moments) if each.changes]
    turn = next(place for place, each in enumerate(moments) if any(c.changed_sides for c in each.changes))
    before_last = max(place for place in stops if place < last)
    assert len(stops) < last
    buttons = [*(("#next", place) for place in stops), ("#first", 0), ("#last", last), ("#back", before_last)]
    for button, place in [*buttons, ("#first", 0), ("#turn", turn)]:
        page.click(button)
        assert page.text_content("#moment") == moments[place].title
    assert all(change.reason in page.text_content("#events") for change in moments[turn].changes)
    page.focus("#slider")
    keys = [("End", last), ("ArrowRight", last), ("ArrowLeft", before_last), ("Home", 0), ("ArrowLeft", 0)]
    for key, place in [*keys, ("ArrowRight", stops[0])]:
        page.keyboard.press(key)
        assert page.input_value("#slider") == str(place)
    page.click(".story summary >> nth=1")
    page.click(".story[open] a >> nth=-1")
    step = max(change.step for change in story.changes if change.agent == story.agents[1].name)
    assert page.text_content("#moment") == f"Step {step}"
    assert page.locator("#events b").all_text_contents() == [story.agents[1].name]


def test_play_runs_to_the_end_and_stops(page_of):
    story = liveliest(runner_in(None, "paper"))
    page = page_of(story)
    page.clock.install()
    page.click("#play")
    assert page.text_content("#play") == "Pause"
    page.clock.run_for(60_000)
    assert (page.text_content("#moment"), page.text_content("#play")) == ("Step 10", "Play")


def test_a_big_crowd_sums_its_small_shares_and_fits_a_phone(page_of):
    story = liveliest(runner_in(None, "paper", 26))
    page = page_of(story, "phone")
    *parts, verdict = figures(page, "#biggest .share")
    assert len(parts) == 9
    assert sum(parts) == pytest.approx(story.total, abs=0.5)
    assert verdict == pytest.approx(story.total, abs=0.05)
    assert page.locator(".shares tbody tr:not(.sum)").count() == page.locator(".roster button").count() == 26
    look("explain-26", page)


def test_absent_agents_are_named_and_one_with_blank_cells_still_walks(page_of):
    frame = loans(1, seed=1).assign(score=np.nan, noise=np.nan)
    page = page_of(liveliest(runner_in(None, "paper"), frame, without=["age"]))
    assert page.locator(".warning").all_text_contents() == [
        "Sat out (blank cells): agent-04.",
        "Sat out (left out on request): agent-01.",
    ]
    page.click("#last")
    coloured = {name: bool(token["side"]) for name, token in page.evaluate(DRAWN).items()}
    assert coloured == {"agent-02": True, "agent-03": True, "agent-04": False}


def test_an_absent_agent_neither_hears_nor_is_heard(page_of):
    frame = loans(1, seed=1).assign(score=np.nan, noise=np.nan)
    story = liveliest(runner_in(None), frame, without=["age"])
    page = page_of(story)
    page.click("#last")
    page.click(".roster button >> nth=1")
    assert page.locator(".heard b").all_text_contents() == ["3"]
    assert page.locator(".silent .opinion").all_text_contents() == ["absent"] * 2
    heard = explanation_text(story).partition("Who heard whom:")[2]
    assert heard.split()[2:] == ["agent-02", "agent-03", "agent-03", "agent-02"]


@pytest.mark.parametrize("left", [0, 1])
@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_a_row_with_no_verdict_says_so(page_of, rules, left):
    frame, without = (
        loans(1, seed=1).assign(score=np.nan, noise=np.nan),
        [columns[0] for columns in COLUMN_SETS[: 4 - left]],
    )
    page = page_of(liveliest(runner_in(None, rules), frame, without))
    assert page.text_content("h1") == "Row c1-000000 has no verdict"
    assert page.locator(".token").count() == (left if rules == "paper" else 4)
    assert page.locator(".opinion").all_text_contents() == ["absent"] * 4
    assert page.locator(".sum, .verdict").count() == 0


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_long_ids_labels_and_names_fit_a_narrow_phone_and_a_terminal(page_of, rules):
    story = renamed(liveliest(runner_in(None, rules), without=["age"]), alike)
    labels = replace(story.labels, target="T" * 200, negative=alike("repaid"), positive=alike("lost"))
    prediction = labels.positive if story.prediction == "yes" else labels.negative
    story = replace(story, id="I" * 200, labels=labels, prediction=prediction, outcome=labels.negative)
    page = page_of(story)
    assert ("lost" if prediction == labels.positive else "repaid") in page.text_content("h1")
    assert is_on_first_screen(page, "#answer")
    page.click("#next")
    page.click(".story summary >> nth=1")
    check_layout(f"explain-long-{rules}", page)
    assert story.id in page.inner_text("main") and story.agents[1].name in page.inner_text("main")
    shares = explanation_text(story).split("\n\n")[1]
    assert max(map(len, shares.splitlines())) < 120 and "agent-02" in shares


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_a_users_text_stays_text(page_of, rules):
    story = renamed(liveliest(runner_in(None, rules)), lambda name: HOSTILE + name)
    story = replace(
        story,
        id=HOSTILE,
        prediction=HOSTILE,
        labels=replace(story.labels, target=HOSTILE, positive=HOSTILE),
        plan=replace(BUILDING, rooms=tuple(replace(room, name="<script>") for room in BUILDING.rooms)),
        agents=tuple(replace(each, columns=("<script>",)) for each in story.agents),
        changes=tuple(replace(each, reason=HOSTILE) for each in story.changes),
    )
    page = page_of(story, "phone")
    page.click("#next")
    assert page.locator("script").count() == 2
    assert page.locator(".shares small").all_text_contents() == ["<script>"] * 4
    assert page.locator("#events small").all_text_contents() == [HOSTILE] * (2 if rules == "paper" else 4)
    assert page.title().startswith(f"Row {HOSTILE}: {HOSTILE} is")
    look(f"explain-markup-{rules}", page)


def test_the_page_may_not_replace_an_input_or_go_in_a_missing_folder(wocbots, saved, tmp_path):
    crowd, table = saved()
    assert "one of this command's inputs" in wocbots("explain", crowd, table, "--html", table).error
    assert "there is no folder" in wocbots("explain", crowd, table, "--html", tmp_path / "no/why.html").error
