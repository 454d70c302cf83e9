import json

import numpy as np
import pandas as pd
import pytest

from tests.cluster import NO_NOISE, Cluster
from tests.e2e.games.pages import look
from tests.page_checks import alike, check_layout, is_on_first_screen
from tests.samples import COLUMN_SETS, loans
from wocbots import CrowdClassifier
from wocbots.casting import Role
from wocbots.client.local import LocalCrowd
from wocbots.reports.evaluation.ablation import alike_groups, clustered
from wocbots.reports.evaluation.charts import calibration_groups

# Agents a, c and e know one thing; b and d another; nothing can be told of f.
LIKENESS = pd.DataFrame(
    [[0.95 if (one - other) % 2 == 0 else 0.2 for one in range(5)] for other in range(5)],
    [*"abcde"],
    [*"abcde"],
).reindex(index=[*"abcdef"], columns=[*"abcdef"])


def worth_rows(page, table=-1):
    """Each agent's cells that hold text, by its name."""
    rows = page.locator(".worth").nth(table).locator("tbody tr")
    cells = "row => [...row.cells].map(cell => cell.firstChild?.nodeValue?.trim()).filter(Boolean)"
    return {name: rest for name, *rest in rows.evaluate_all(f"rows => rows.map({cells})")}


@pytest.fixture
def report(wocbots, open_page, tmp_path):
    def run(*arguments, screen="desktop"):
        result = wocbots("evaluate", *arguments, "--json", "--report", tmp_path / "report.html")
        assert result.ok, result.error
        return json.loads(result.out), open_page(tmp_path / "report.html", screen)

    return run


def test_worth_is_what_evaluate_gives_with_the_agent_left_out(wocbots, saved, report):
    files = saved()
    printed, page = report(*files)
    rows, trust = worth_rows(page), LocalCrowd(files[0]).roster().set_index("name")["trust"]
    assert sorted(rows) == sorted(trust.index)
    for name, cells in rows.items():
        without = json.loads(wocbots("evaluate", *files, "--without", name, "--json").out)
        rest, worth = without["scores"], without["left_out"]
        assert worth["adds"] == pytest.approx(printed["scores"]["roc_auc"] - rest["roc_auc"])
        interval = f"{worth['adds_low']:+z.3f} to {worth['adds_high']:+z.3f}"
        scores = [f"{rest[each]:.3f}" for each in ("roc_auc", "accuracy", "log_loss")]
        assert worth["adds_low"] < worth["adds"] < worth["adds_high"]
        assert cells == [f"{trust[name]:.2f}", f"{worth['adds']:+z.3f}", interval, *scores]
    assert f"ROC AUC {printed['scores']['roc_auc']:.3f}" in page.text_content("[aria-label='The ROC curve']")
    levels = [f"{level[each]:.1%}" for level in printed["levels"] for each in ("share", "accuracy")]
    assert page.locator(".levels td.number").all_text_contents() == levels
    look("evaluate", page)


def test_an_agent_already_left_out_has_no_worth_to_show(saved, report):
    _, page = report(*saved("paper"), "--without", "income", screen="phone")
    assert worth_rows(page)["agent-02"][1:] == ["left out on request"]
    assert "share of the votes" in page.text_content(".note")
    look("evaluate-paper", page)


def test_rows_of_one_label_get_no_roc_curve_and_training_rows_a_warning(saved, report):
    _, page = report(*saved(frame=loans().query("default == 'no'")[:30]))
    assert page.locator("[aria-label='The ROC curve']").count() == 0
    assert "trained on 30 of these rows" in page.locator(".warning").last.text_content()


def test_twins_are_mapped_together_and_markup_stays_text(report, tmp_path):
    frame = loans(400).rename(columns={"score": "<script>"})
    frame.to_csv(tmp_path / "loans.csv", index=False)
    crowd = CrowdClassifier([["<script>"], ["age"], ["<script>"]], "paper", 0, epochs=20)
    crowd.fit(frame[["<script>", "age"]], frame["default"]).save(tmp_path / "twins.crowd")
    correlations = LocalCrowd(tmp_path / "twins.crowd").correlations()
    assert (
        correlations.loc["agent-01", "agent-03"] > 0.9 > 0.2 > abs(correlations.loc["agent-01", "agent-02"])
    )
    _, page = report(tmp_path / "twins.crowd", tmp_path / "loans.csv")
    assert page.locator("main > ul li").all_text_contents() == ["agent-01, agent-03"]
    assert page.locator("small").all_text_contents().count("<script>") == 2
    assert page.locator("script").count() == 0


def test_a_worse_release_opens_with_a_warning_and_long_names_stay_apart_and_in_view(
    wocbots, report, tmp_path
):
    def named(frame):
        labels = frame["default"].map({"yes": alike("lost"), "no": alike("repaid")})
        return frame.assign(**{"T" * 200: labels, "B" * 200: frame["job"].map(alike)})

    crowd, training, table = tmp_path / "long.crowd", named(loans(600)), tmp_path / "new.csv"
    roles = [Role(["score"], alike("bureau")), Role(["age"], alike("bank"))]
    classifier = CrowdClassifier(roles, random_state=0, epochs=20)
    classifier.fit(training[["score", "age"]], training["T" * 200]).save(crowd)
    named(loans(900, seed=1)).to_csv(table, index=False)
    assert wocbots("remove", crowd, alike("bureau")).ok
    better = wocbots("evaluate", crowd, table, "--release=1", "--by", "B" * 200).out
    assert better.startswith("Release 1 is worth using") and "- Release 1 is better than release 2" in better
    assert wocbots("promote", crowd, 1).ok
    printed, page = report(crowd, table, "--release=2", "--by", "B" * 200)
    assert printed["conclusion"]["is_warning"]
    assert page.text_content("#conclusion.doubtful p").startswith("Don't promote release 2")
    assert is_on_first_screen(page, "#conclusion p")
    for words, rows in [
        (["repaid", "lost"], "#confusion"),
        (sorted(set(training["job"])), ".breakdown.scores"),
    ]:
        names = page.locator(f"{rows} tbody td:first-child").all_text_contents()
        assert [word in name for word, name in zip(words, names, strict=True)] == [True] * len(words)
        assert all(f"  {name}  " in better for name in names)
    starred = page.locator(".breakdown.scores tr:has-text('*') td:first-child").first.text_content()
    assert f"the probabilities are off in {starred}" in page.text_content("#conclusion")
    check_layout("evaluate-long-worse", page)
    _, page = report(crowd, table)
    assert len(worth_rows(page)) == 2
    check_layout("evaluate-long", page)


def test_a_lone_agent_is_worth_the_distance_from_guessing(report, tmp_path):
    frame = loans(400)
    frame.to_csv(tmp_path / "loans.csv", index=False)
    CrowdClassifier(1, "paper", 0, epochs=5).fit(frame[["score"]], frame["default"]).save(
        tmp_path / "one.crowd"
    )
    _, page = report(tmp_path / "one.crowd", tmp_path / "loans.csv")
    assert worth_rows(page)["agent-01"][3] == "0.500"
    assert "only one agent" in page.text_content("main")


def test_parties_are_scored_over_grpc(report, tmp_path):
    training, asked = loans(400), loans(200, seed=1)
    asked[["id", "default"]].to_csv(tmp_path / "asked.csv", index=False)
    with Cluster(tmp_path, tls=False) as cluster:
        pd.concat([training, asked])[["id", *COLUMN_SETS[0], *COLUMN_SETS[3]]].to_csv(
            cluster.file_of("bank"), index=False
        )
        cluster.serve_aggregator().wait_for("listening")
        cluster.serve_party("bank", "--agent=age,job", "--agent=score,noise")
        names = ["bank/agent-01", "bank/agent-02"]
        cluster.wait_for(*names)
        with cluster.client() as client:
            client.train(training, target="default", id_column="id", epsilon=NO_NOISE)
            correlations = client.correlations()
        _, page = report(f"grpc://{cluster.address}", tmp_path / "asked.csv")
    pd.testing.assert_frame_equal(correlations, LocalCrowd(cluster.crowd).correlations())
    assert sorted(worth_rows(page)) == sorted(names)
    assert all(float(cells[1]) > 0 for cells in worth_rows(page).values())
    trust, _, _, roc_auc, *_ = worth_rows(page, 0)["bank"]
    assert (trust, roc_auc) == ("1.00", "0.500")
    look("evaluate-parties", page)


def test_like_agents_are_grouped_and_set_side_by_side():
    assert alike_groups(LIKENESS) == [["a", "c", "e"], ["b", "d"]]
    order = clustered(LIKENESS).index
    assert np.ptp(order.get_indexer([*"ace"])) == 2
    assert np.ptp(order.get_indexer([*"bd"])) == 1


def test_calibration_groups_show_overconfidence():
    labels = np.repeat([False, True] * 2, [80, 20, 30, 70])
    groups = calibration_groups(np.repeat([0.01, 0.99], 100), labels, np.arange(200), np.ones(200))
    assert groups[["said", "seen"]].to_numpy() == pytest.approx(np.array([[0.01, 0.2], [0.99, 0.7]]))
    assert groups[["low", "high"]].iloc[0].tolist() == pytest.approx([0.1334, 0.2888], abs=1e-4)


def test_the_report_may_not_replace_the_crowd(wocbots, saved):
    crowd, table = saved()
    assert "one of this command's inputs" in wocbots("evaluate", crowd, table, "--report", crowd).error
