"""Explanations, reasons, history and the live view for classes, numbers and counts, in one process."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from pytest import approx

from aggregator_service.live_view.app import live_view
from tests.consortium import Consortium
from tests.made_up.policies import QUESTIONS, policies
from tests.page_checks import check_layout
from wocbots.crowd.crowd import Settings
from wocbots.crowd.explain.explanation import Explanation
from wocbots.reports.explanation.page import explanation_page
from wocbots.reports.explanation.text import explanation_text, provenance
from wocbots.reports.records import decisions_text, releases_text
from wocbots.reports.status import status_text
from wocbots.rpc.address import Address
from wocbots.rpc.messages.fields import from_message, to_message
from wocbots.store.operations.history_export import export_history
from wocbots.v1 import explanation_pb2
from wocbots.web.site import Site, serving_pages

pytestmark = pytest.mark.usefixtures("quick_matching")

KNOWN, NEW = policies(800), policies(200, seed=1)
ASKED = NEW[["id", "area", "years"]]
NUMBERS = ("regression", "poisson", "tweedie")
WORDS = 'age = {positive = "Older driver", negative = "Younger driver"}\npower = "Engine"\n'


@pytest.fixture(scope="module")
def insurer(tmp_path_factory):
    """The garage has words for both its columns, and no record of the last row. Requests bring the area."""
    with Consortium(tmp_path_factory.mktemp("explained")) as consortium:
        pd.concat([KNOWN, NEW[:-1]])[["id", "age", "power"]].to_csv(consortium.file_of("garage"), index=False)
        (words := consortium.folder / "words.toml").write_text(WORDS)
        consortium.serve_aggregator(in_house=["garage"])
        consortium.serve_party("garage", reasons=words)
        consortium.verdicts = {}
        for task, question in QUESTIONS.items():
            client = consortium.client(question=task)
            client.train(
                KNOWN, id_column="id", task=task, own=["area"], settings=Settings(epochs=10), **question
            )
            consortium.verdicts[task] = client.predict(ASKED, reasons=2)
        yield consortium


def stories(insurer, task, rows=(0, 1, 199)):
    client, verdicts = insurer.client(question=task), insurer.verdicts[task]
    return [(client.explain(ASKED[row : row + 1], reasons=2), verdicts.iloc[row]) for row in rows]


def column(text, name):
    """The cells of one column of the terminal's table of shares, which are set to the right."""
    _, header, *rows = next(part for part in text.split("\n\n") if part.startswith("Shares")).splitlines()
    end = header.index(name) + len(name)
    return [row[:end].split()[-1].replace(",", "") for row in rows]


def test_shares_add_up_to_the_log_odds_of_the_class_against_the_runner_up(insurer):
    for story, verdict in stories(insurer, "multiclass"):
        chances = (
            verdict.filter(like="probability_").rename(lambda name: name.partition("_")[2]).astype(float)
        )
        first, second = chances.nlargest(2).index
        assert (story.prediction, story.compared) == (verdict["prediction"], (first, second))
        assert story.probabilities == approx(chances.to_dict(), abs=1e-5)
        assert story.total == approx(np.log(chances[first] / chances[second]), abs=1e-4)
        assert story.base == approx(
            np.log(KNOWN["queue"].eq(first).sum() / KNOWN["queue"].eq(second).sum()), abs=0.05
        )
        assert f'that of the runner-up, "{second}", is {chances[second]:.1%}' in explanation_text(story)


def test_printed_amounts_add_up_from_the_average_to_the_prediction(insurer):
    for story, verdict in stories(insurer, "regression"):
        *parts, total = map(float, column(explanation_text(story), "adds"))
        assert parts[0] == approx(KNOWN["premium"].mean(), abs=1)
        assert sum(parts) == approx(total, abs=0.2) and total == approx(verdict["prediction"], abs=0.06)


@pytest.mark.parametrize("task", ["poisson", "tweedie"])
def test_printed_factors_multiply_the_average_for_the_rows_exposure(insurer, task):
    rate = KNOWN[QUESTIONS[task]["target"]].sum() / KNOWN["years"].sum()
    for story, verdict in stories(insurer, task):
        years, text = ASKED["years"][verdict.name], explanation_text(story)
        *parts, total = (float(each.lstrip("\N{MULTIPLICATION SIGN}")) for each in column(text, "factor"))
        assert f"for an exposure of {years:g}," in text and "threshold" not in text
        assert parts[0] == approx(rate * years, rel=0.02)
        assert np.prod(parts) == approx(total, rel=0.02) and total == approx(verdict["prediction"], rel=0.01)
        assert np.exp(story.total) == approx(verdict["prediction"], rel=1e-5)


@pytest.mark.parametrize("task", NUMBERS)
def test_opinions_are_predictions_in_the_labels_unit(insurer, task):
    for story, verdict in stories(insurer, task, [0, 1]):
        assert all(verdict["lower"] <= each.last_opinion <= verdict["upper"] for each in story.agents)
        assert story.changes and story.changes[0].before == story.agents[0].first_opinion


@pytest.mark.parametrize("task", QUESTIONS)
def test_a_replay_tells_the_story_of_the_what_if_and_its_message_keeps_it(insurer, task):
    for asked, verdict in stories(insurer, task):
        story = insurer.client(question=task).explain(decision=verdict["decision"])
        assert story.prediction == str(verdict["prediction"]) and story.reasons[0] == verdict["reason_1"]
        assert (story.lower, story.upper) == (verdict.get("lower"), verdict.get("upper"))
        replayed, what_if = (explanation_text(each).replace(provenance(each), "") for each in (story, asked))
        assert replayed == what_if
        assert from_message(to_message(story, explanation_pb2.Explanation), Explanation) == story


@pytest.mark.parametrize("task", NUMBERS)
def test_a_number_takes_the_positive_words_if_it_is_above_the_average(insurer, task):
    first = insurer.verdicts[task]["reason_1"]
    older, younger = NEW["age"][first == "Older driver"], NEW["age"][first == "Younger driver"]
    assert min(len(older), len(younger)) > 20 and (older > 0).mean() > 0.9 and (younger < 0).mean() > 0.9


def test_a_class_is_put_down_to_the_column_behind_it_and_takes_no_words_that_need_a_side(insurer):
    verdicts = insurer.verdicts["multiclass"]
    assert {"Older driver", "Younger driver"}.isdisjoint([*verdicts["reason_1"], *verdicts["reason_2"]])
    is_plain = (NEW["age"] - NEW["power"]).abs() > 1
    for queue, cells, words in (("fast", NEW["age"], "garage"), ("manual", NEW["power"], "Engine")):
        given = verdicts["reason_1"][(verdicts["prediction"] == queue) & (cells > 1) & is_plain]
        assert len(given) > 5 and (given == words).mean() > 0.8


@pytest.mark.parametrize("task", QUESTIONS)
def test_a_client_without_the_grant_has_its_reasons_ranked_against_estimates(insurer, task):
    def ranked(client):
        return client.predict(ASKED, reasons=3, what_if=True).filter(like="reason_").to_numpy().tolist()

    true, given = (
        ranked(insurer.client(question=task)),
        ranked(insurer.client("app", "client", question=task)),
    )
    assert true != given
    for rows in zip(true, given, strict=True):
        one, other = ([text for text in row if text and text != "area"] for row in rows)
        assert one[: len(other)] == other[: len(one)]  # the garage's keep their order


def test_a_party_that_sends_pushes_for_too_few_classes_sits_out(insurer, monkeypatch):
    def with_one_class_less(call, answer):
        return replace(answer, pushes=replace(answer.pushes, values=answer.pushes.values[:, 1:]))

    monkeypatch.setitem(insurer.scripts["garage"], "truth", with_one_class_less)
    verdicts = insurer.client(question="multiclass").predict(ASKED[:2], reasons=1, what_if=True)
    assert verdicts["absent"].str.contains("wrong number of pushes").all()


@pytest.mark.parametrize("task", QUESTIONS)
def test_a_row_with_no_verdict_is_still_told(insurer, task):
    story = insurer.client(question=task).explain(ASKED[-1:].assign(area=None))
    assert not story.has_verdict and "has no verdict" in explanation_text(story)
    assert "Too few agents had an opinion" in explanation_page(story)


def test_history_holds_each_number_with_its_exposure_and_each_class(insurer, tmp_path):
    def table(task, query):
        export_history(insurer.crowd, tmp_path / task, (), len(NEW), question=task)
        with closing(sqlite3.connect(tmp_path / task)) as connection:
            return pd.read_sql(query, connection)

    query = """SELECT value, lower, upper, exposure, base + sum(share) AS total
        FROM verdicts JOIN numbers USING (verdict) JOIN opinions USING (verdict) GROUP BY verdict"""
    found, given = table("poisson", query), insurer.verdicts["poisson"]
    assert found.iloc[:, :3].to_numpy() == approx(
        given[["prediction", "lower", "upper"]].to_numpy(), rel=1e-5
    )
    assert found["exposure"].to_numpy() == approx(NEW["years"], rel=1e-5)
    assert np.exp(found["total"]).to_numpy() == approx(given["prediction"], rel=1e-5)
    found, given = table("multiclass", "SELECT * FROM classes WHERE rank = 1"), insurer.verdicts["multiclass"]
    assert found["class"].tolist() == given["prediction"].tolist()
    assert found["probability"].to_numpy() == approx(given["probability"], abs=1e-5)


def test_status_releases_and_decisions_say_what_suits_the_task(insurer):
    client = insurer.client(question="poisson")
    text = status_text(client.status(), "there")
    assert 'It predicts "claims" (poisson).' in text
    assert "threshold" not in releases_text(client.releases(), "there")
    last = insurer.verdicts["poisson"].iloc[-1]
    header, row = decisions_text([next(client.find_decisions())], 0, False).splitlines()
    assert "90% interval" in header and "threshold" not in header
    prediction, lower, upper = map(float, re.search(r"claims +(\S+) +(\S+) to (\S+)", row).groups())
    assert [prediction, lower, upper] == approx(last[["prediction", "lower", "upper"]].tolist(), abs=0.05)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_the_page_fits_every_screen_and_charts_each_opinion(insurer, task, open_page, tmp_path):
    story = insurer.client(question=task).explain(ASKED[1:2], reasons=2)
    story = replace(story, outcome=story.compared[1] if story.compared else "10000000")
    (tmp_path / "why.html").write_text(explanation_page(story), encoding="utf-8")
    page = open_page(tmp_path / "why.html")
    assert page.locator("#outcome b").inner_text() == ("wrong" if story.compared else "outside the interval")
    assert "hreshold" not in page.locator("main").inner_text()
    places = page.evaluate(
        "[...document.querySelectorAll('.roster button')].map(b => +b.style.getPropertyValue('--now'))"
    )
    assert 0 < min(places) < max(places) < 1
    assert np.argmax(places) == np.argmax([each.first_opinion for each in story.agents])
    page.click("#last")
    check_layout(f"explanation-{task}", page, widths=(320, 1280))


@pytest.fixture
def view(insurer, browser, tmp_path):
    """A page that is signed in to the live view, which runs beside the aggregator."""
    site, password = Site(Address("127.0.0.1", 0)), tmp_path / "password"
    pages = serving_pages(live_view(insurer.aggregator, site, password), site)
    url = insurer.run(pages.__aenter__())
    with browser.new_context(base_url=url) as context, context.new_page() as page:
        page.goto("/login")
        page.fill("#password", password.read_text().strip())
        with page.expect_navigation():
            page.keyboard.press("Enter")
        yield page
    insurer.run(pages.__aexit__(None, None, None))


def test_the_live_view_lists_classes_and_numbers_and_leads_to_their_stories(insurer, view):
    for task, shown in (("multiclass", "that of the predicted class"), ("tweedie", "90% interval")):
        view.goto(f"/releases?question={task}")
        assert "hreshold" not in view.locator("#releases").text_content()
        view.goto(f"/?question={task}")
        text = view.locator("main").text_content()
        assert shown in text and "hreshold" not in text and "no verdict" not in text
    check_layout("view-tweedie", view, widths=(320, 1280))
    last = insurer.verdicts["tweedie"].iloc[-1]
    view.click(f"#decision-{last['decision']}")
    expect(view.locator("h1")).to_contain_text(f"cost is expected to be {last['prediction']:,.0f}")
