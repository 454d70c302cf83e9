import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.games.reports.studies import own_questions, simulated, words
from wocbots.errors import InputError
from wocbots.games.analysis.teams import FEW_BOT_ANSWERS, FEW_ROUNDS
from wocbots.games.reports.findings import study_findings
from wocbots.games.reports.study import game_report
from wocbots.games.reports.study_json import findings_json

WEATHER_ONLY = r"(?i)z.(score|range|size)|\|z\||vae|indicator|difficulty|minority|majority"


def report(records, control=None):
    return game_report(study_findings(records, control))


def printed(findings, team=None):
    return json.loads(json.dumps(findings_json(findings, team), allow_nan=False))


@pytest.fixture(scope="module")
def game():
    return simulated(teams=1, treatments=("vae",), training_rounds=12, interaction_rounds=4)


@pytest.fixture(scope="module")
def study():
    return simulated(
        teams=8, treatments=("random", "none"), training_rounds=20, interaction_rounds=8, missing=0.1
    )


@pytest.fixture(scope="module")
def asked(study):
    """The report and the JSON of a study with its own questions, in which one team has a treatment to itself."""
    questions = "Will " + study["round"].astype(str) + " happen?"
    records = study.assign(question=questions, indicator=study["question"], z_score=np.nan)
    records.loc[study["team"] == teams_under(study, "random")[-1], "treatment"] = "sources"
    findings = study_findings(records)
    return words(game_report(findings)), printed(findings)


@pytest.fixture
def without_models(monkeypatch):
    """The mixed models take seconds, and the conclusion does not rest on them."""
    monkeypatch.setattr("wocbots.games.reports.findings.fit_model", lambda *_: "Skipped.")


def teams_under(study, treatment):
    return study.loc[study["treatment"] == treatment, "team"].unique().tolist()


def test_study_report_finds_a_planted_effect(study):
    stubborn = study.assign(final=study["final"].where(study["treatment"] == "none", study["first"]))
    findings = study_findings(stubborn.replace({"treatment": {"random": "<b>$x$"}}))
    page, found = game_report(findings), printed(findings)
    effect, p = re.search(r"Robust p Change in spread higher (\S+) (\S+)", words(page)).groups()
    assert float(effect) > 1
    assert p == "<0.001"
    assert (page.count("<h4>"), page.count("<svg")) == (21, 8)
    assert "Wilcoxon p" in page
    assert "<b>" not in page
    (_, term, *_) = found["comparison"]["polarisation"]["models"][0]["terms"]
    assert (term["term"], f"{term['estimate']:.2f}") == ("treatment: <b>$x$", effect)
    assert (found["teams"], len(found["scores"]), len(found["comparison"]["tests"])) == (8, 84, 4)
    assert found["questions"] == []


@pytest.mark.parametrize(
    ("toward_the_outcome", "headline"),
    [
        (0.8, "The “random” bot helped, compared with no bot."),
        (-0.8, "The “random” bot did harm, compared with no bot."),
        (0, "The “random” bot made no clear difference, compared with no bot."),
    ],
)
def test_conclusion_says_whether_the_bot_helped(study, without_models, toward_the_outcome, headline):
    goal = study["outcome"] if toward_the_outcome > 0 else 1 - study["outcome"]
    step = (goal - study["final"]) * abs(toward_the_outcome) * (study["treatment"] == "random")
    found = printed(study_findings(study.assign(final=study["final"] + step)))
    (sentences,), (effect,) = found["conclusion"], found["effects"]
    gains = pd.DataFrame(found["team_results"]).groupby("treatment")["gain"].mean()
    assert sentences.startswith(headline)
    assert effect["difference"] == pytest.approx(gains["random"] - gains["none"])
    assert f"{effect['difference']:+.4f} \N{PLUS-MINUS SIGN} {effect['margin']:.4f}" in sentences


def test_each_bot_is_compared_with_no_bot_and_with_the_control(without_models):
    effects = study_findings(own_questions(["vae", "random", "none"] * 2)).effects
    assert [(each.treatment, each.reference) for each in effects] == [
        ("vae", "none"),
        ("random", "none"),
        ("vae", "random"),
    ]


def test_study_in_which_every_team_had_the_bot_cannot_tell_whether_it_helped():
    opening = "This study cannot tell whether the bot helped. No team had another treatment."
    assert printed(study_findings(own_questions(["vae", "vae"])))["conclusion"][0] == opening


def test_team_whose_bot_never_came_is_no_team_without_a_bot(study, without_models):
    unlucky = teams_under(study, "random")[0]
    exported = study.copy()
    exported.loc[study["team"] == unlucky, "treatment"] = "none"
    exported.loc[(study["team"] == unlucky) & (study["kind"] == "bot"), ["first", "final"]] = np.nan
    found, without = (printed(study_findings(each)) for each in (exported, study[study["team"] != unlucky]))
    assert (found["effects"], found["comparison"]) == (without["effects"], without["comparison"])
    assert found["warnings"][1:] == [
        f'The means and tests leave out "{unlucky}", because {FEW_BOT_ANSWERS}.',
        f"The bot of {unlucky} never answered.",
    ]
    assert [each["treatment"] for each in found["team_results"] if each["left_out"]] == ["random"]


@pytest.mark.parametrize(("last_round", "is_left_out"), [(3, True), (21, True), (24, True), (25, False)])
def test_team_that_was_ended_early_is_named_and_counts_only_past_half_way(
    study, without_models, last_round, is_left_out
):
    found = printed(study_findings(study.query("team != 'team-02' or round <= @last_round")))
    assert ("team-02" not in [each["team"] for each in found["comparison"]["teams"]]) == is_left_out
    assert found["warnings"][1:] == [
        f'The means and tests leave out "team-02", because {FEW_ROUNDS}.'
        if is_left_out
        else 'The means and tests include the incomplete games of "team-02".',
        f"The game of team-02 has only {last_round} of the 28 rounds.",
    ]


def test_team_whose_players_all_left_is_left_out(study, without_models):
    gone = (study["team"] == "team-03") & (study["round"] > 21) & (study["kind"] != "bot")
    findings = study_findings(study.assign(first=study["first"].mask(gone), final=study["final"].mask(gone)))
    assert findings.teams["left_out"].dropna().to_dict() == {"team-03": FEW_ROUNDS}


def test_games_that_were_all_ended_early_fall_short_of_the_plan(game):
    findings = study_findings(game, planned_rounds=160)
    assert "The game of team-01 has only 16 of the 160 rounds." in words(game_report(findings))


def test_treatment_with_one_team_gets_no_p_value_anywhere(asked):
    text, found = asked
    sections = [found["comparison"][name] for name in ("polarisation", "accuracy", "performance")]
    terms = pd.DataFrame(
        term for each in sections for model in each["models"] for term in model.get("terms", [])
    )
    has_p = terms.set_index("term")[["p", "robust_p"]].notna()
    assert has_p.loc["treatment: none"].all(axis=None) and not has_p.loc["treatment: sources"].any(axis=None)
    assert {each["treatment"] for each in found["comparison"]["tests"]} == {"none"}
    assert 'A treatment with one team gets no p values: "sources".' in text
    assert "whether the “sources” bot helped, compared with no bot. It has 1 team against 4." in text


def test_own_questions_are_listed_with_each_teams_forecasts_and_their_outcomes():
    findings = study_findings(own_questions(["none", "none"]))
    text, found = words(game_report(findings)), printed(findings)
    teams = "Team Answers First Final team-01 3 31% 41% team-02 3 32% 42%"
    medians = "Median of the teams: first 31.5%, final 41.5%."
    for title in (
        "1. Will it ship? Outcome: yes.",
        "2. Will they renew? Outcome: no.",
        "fall? Outcome: open.",
    ):
        assert f"{title} {medians} {teams}" in text
    assert [(each["round"], each["question"], each["outcome"]) for each in found["questions"]] == [
        (1, "Will it ship?", 1),
        (2, "Will they renew?", 0),
        (3, "Will tickets fall?", None),
    ]
    assert printed(findings, "team-02")["questions"][2]["teams"] == [
        {"team": "team-02", "treatment": "none", "answers": 3, "first": 0.32, "final": 0.42, "bot": None}
    ]


def test_teams_forecast_leaves_out_the_bot_and_keeps_a_first_forecast_that_was_not_revised():
    records = own_questions(["random"])
    records.loc[records["seat"] == 3, "kind"] = "bot"
    records.loc[records["seat"] == 1, "final"] = np.nan
    (team,) = printed(study_findings(records))["questions"][0]["teams"]
    assert (team["answers"], team["first"], team["final"], team["bot"]) == pytest.approx(
        (2, 0.26, 0.31, 0.71)
    )


def test_one_team_with_its_own_questions_gets_its_scores_and_a_row_for_each():
    text = words(report(own_questions(["none"])))
    first, final = (0.69**2 + 0.31**2) / 2, (0.59**2 + 0.41**2) / 2
    assert f"scored better than the first ones. The Brier score was {first:.3f} before" in text
    assert f"and {final:.3f} after" in text
    assert (
        "1. Will it ship? 31% 41% yes 2. Will they renew? 31% 41% no 3. Will tickets fall? 31% 41% open"
        in text
    )
    assert not re.search(r"\bbot\b|comparison", text)


def test_own_questions_get_no_word_of_the_weather_or_of_a_vae(asked):
    text, found = asked
    assert "Robust p Improvement " in text
    assert text.index("21. Will 21 happen? Outcome") < text.index("1. Will 1 happen? (training)")
    assert not re.search(WEATHER_ONLY, text)
    assert not re.search(WEATHER_ONLY, json.dumps(found | {"scores": None}))


def test_own_questions_keep_the_vae_of_a_team_that_had_one(game):
    assert "the VAE groups the seats" in report(game.assign(question="Will it?", indicator=game["question"]))


def test_study_without_outcomes_says_that_it_is_too_early(study, without_models):
    text = words(report(study.assign(outcome=np.nan).query("phase == 'interaction'")))
    assert text.startswith("Game report Game report This study cannot tell whether a bot helped. No team")
    assert "not yet known for 64 of 64 rounds" in text
    assert "Change in spread" in text and "Median error" not in text


def test_one_short_game_gets_scores_and_charts_and_a_reason_for_no_models(game):
    page = report(game)
    bot = game.query("kind == 'bot'")
    assert f"11. vae (bot) \N{EN DASH} {((bot['first'] - bot['outcome']) ** 2).mean():.3f}" in words(page)
    assert "A comparison needs at least 2 teams" in page
    assert "All the players were programs" in page
    assert (page.count("<details"), page.count("<svg")) == (0, 3)
    assert not re.search(r"\bnan\b|<script|src=", page)


def test_names_stay_text_and_people_get_no_warning(game):
    hostile = "<script>alert(1)</script>"
    people = game.replace({"kind": {"simulated": "person"}, "indicator": {"wind": hostile}})
    page = report(people.assign(team=hostile, player=hostile, question=hostile))
    assert "<script" not in page
    assert "1. &lt;script&gt;alert(1)" in page
    assert "were programs" not in page


def test_game_ended_in_training_says_so(game):
    text = words(report(game.query("round <= 2")))
    assert "They need a team that has played in the interaction phase" in text
    assert "nothing to learn from" in text


def test_game_that_no_one_answered_is_still_reported(game):
    assert "Answers missed 100%" in words(report(game.assign(first=np.nan, final=np.nan)))


def test_no_rows_is_nothing_to_report(game):
    assert "nothing to report" in report(game.iloc[:0])
    assert printed(study_findings(game.iloc[:0]))["scores"] == []


def test_unknown_control_is_refused(game):
    with pytest.raises(InputError, match=r'no treatment "vea"\. Did you mean "vae"'):
        report(game, control="vea")
