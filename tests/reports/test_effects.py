"""`effects`: curves that match known ones, who may see which columns, and how they are shown."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.consortium import Consortium
from tests.made_up.known_effects import COLUMNS, TASKS, correlations, made_up
from tests.page_checks import alike, check_layout
from wocbots import CrowdClassifier, CrowdRegressor
from wocbots.casting import CrowdSpec
from wocbots.crowd.explain.effects import EffectsReport
from wocbots.data.arrays import logit
from wocbots.errors import DeniedError, StateError
from wocbots.party.effects import stored_effects
from wocbots.rpc.messages.fields import from_message, to_message
from wocbots.store.party.store import PartyStore
from wocbots.v1 import aggregator_pb2

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = made_up(4000)


@cache
def fitted(task):
    kind = CrowdClassifier() if task in TASKS[:2] else CrowdRegressor(task=task)
    return kind.set_params(agents=3, random_state=0).fit(ROWS[COLUMNS], ROWS[task])


@pytest.mark.parametrize(
    ("task", "unit", "slope"),
    [
        ("binary", "log-odds", 0.9),
        ("multiclass", "log-odds", 0.6),  # two classes of three have the slope
        ("regression", "amounts", 90),
        ("poisson", "log-factors", 0.3),
        ("tweedie", "log-factors", 0.3),
    ],
)
def test_a_crowds_curves_match_the_known_effects(task, unit, slope):
    report = fitted(task).effects()
    assert len(found := correlations(report)) == 5 and min(found.values()) >= 0.95, found
    assert [report.columns[place].column for place in (0, -1)] == ["line", "noise"]
    assert (report.unit, report["line"].importance) == (unit, approx(slope, rel=0.2))  # the mean of |x| is 1
    assert sum(each.share * each.effects[0] for each in report["bowl"].points) == approx(0, abs=1e-6)
    assert from_message(to_message(report, aggregator_pb2.ShowEffectsResponse), EffectsReport) == report


def test_a_rare_flag_has_a_large_effect_and_little_importance():
    rows = ROWS[:1500].assign(
        flag=np.arange(1500) % 50 == 0, line=lambda rows: rows["line"].mask(rows.index < 90)
    )
    crowd = CrowdRegressor(1, random_state=0).fit(
        rows[["flag", "line"]], 5 * rows["flag"] + ROWS["line"][:1500]
    )
    flag, line = (report := crowd.effects())["FLAG"], report["line"]
    assert [each.share for each in flag.points] == approx([0.98, 0.02])
    assert flag.points[1].effects[0] > line.points[-2].effects[0] and flag.importance < line.importance / 3
    assert (line.points[-1].label, line.points[-1].share) == ("(blank)", approx(0.06))


@pytest.fixture(scope="module")
def consortium(tmp_path_factory):
    """A party that never sees a label, beside two of the aggregator's own columns."""
    with Consortium(tmp_path_factory.mktemp("effects")) as consortium:
        consortium.serve_aggregator()
        ROWS[["id", "bowl", "wave", "plan", "noise"]].to_csv(consortium.file_of("bureau"), index=False)
        consortium.serve_party("bureau", CrowdSpec(constraints={"noise": "protected"}))
        own = {"own": ["line", "step"], "monotonic": {"step": "increasing"}}
        consortium.client().train(ROWS, target="binary", id_column="id", **own)
        yield consortium


def test_a_party_sees_its_own_columns_and_nobody_else_does(consortium, wocbots):
    theirs = stored_effects(consortium.file_of("bureau").with_suffix(".models"))
    ours = consortium.client().effects()
    assert {each.column for each in theirs.columns} == {"bowl", "wave", "plan"} and theirs.protected == (
        "noise",
    )
    assert {each.column for each in ours.columns} == {"line", "step"}
    assert min((found := correlations(theirs) | correlations(ours)).values()) >= 0.95, found
    printed = wocbots("effects", consortium.crowd).out + wocbots("effects", consortium.crowd, "--json").out
    assert "only rises (monotonic)" in printed and 'in training of "bureau"' in printed
    assert not any(word in printed for word in ("bowl", "wave", "plan", "gold", "noise"))
    with pytest.raises(DeniedError):
        consortium.client("web", "client").effects()
    assert consortium.client("web", "client", ["explain"]).effects() == ours


def test_an_own_columns_curve_is_that_of_served_verdicts_with_the_parties_present(consortium):
    client = consortium.client()
    points = client.effects()["line"].points
    ends = (client.predict(ROWS[:500].assign(line=points[end].value), what_if=True) for end in (0, -1))
    low, high = (logit(each["probability"].to_numpy()).mean() for each in ends)
    assert points[-1].effects[0] - points[0].effects[0] == approx(high - low, rel=0.04)


def test_a_partys_models_are_read_from_either_kind_of_state(consortium, wocbots, new_location):
    original, state = consortium.file_of("bureau").with_suffix(".models"), new_location("bureau.models")
    with closing(PartyStore(original, read_only=True)) as theirs, closing(PartyStore(state)) as copy:
        copy.add_models(models := theirs.models(["bureau"]))
        (((_, first), model),) = models.items()
        copy.add_models({("bureau", "later"): replace(model, task="poisson")})
    assert json.loads(wocbots("effects", state, "--json").out)["unit"] == "log-factors"
    printed = json.loads(wocbots("effects", state, "--version", first, "--json").out)
    assert printed["columns"] == json.loads(wocbots("effects", original, "--json").out)["columns"]


def test_a_partys_page_needs_no_large_library(consortium, tmp_path):
    absent = "torch", "sklearn", "matplotlib", "opendp", "fastapi"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); from wocbots_cli.main import run; run()"
    )
    models = consortium.file_of("bureau").with_suffix(".models")
    done = subprocess.run(
        [sys.executable, "-c", program, "effects", models, "--report", tmp_path / "e.html"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.startswith("Effects on the first opinion of bureau"), done.stderr
    assert (tmp_path / "e.html").read_text().count("<polyline") == 2


def test_bad_requests_are_refused(consortium, wocbots, tmp_path):
    models = consortium.file_of("bureau").with_suffix(".models")
    for arguments, error in [
        ((models, "--column=line"), 'read no column "line"'),
        ((models, "--release=1"), "with --version"),
        ((models, "--version=1"), 'has no model "1"'),
        ((models, "--report", models), "would be lost"),
        ((consortium.crowd, "--version=1"), "with --release"),
        ((consortium.crowd, "--release=9"), "9"),
        ((tmp_path / "none.crowd",), "none.crowd"),
    ]:
        assert error in wocbots("effects", *arguments).error
    with Consortium(tmp_path) as bare:
        bare.serve_aggregator(in_house=["shop"])
        ROWS[:300][["id", "line"]].to_csv(bare.file_of("shop"), index=False)
        bare.serve_party("shop", model="sklearn.linear_model:LogisticRegression")
        models = tmp_path / "shop" / "shop.models"
        assert "no model yet" in wocbots("effects", models).error
        bare.client().train(ROWS[:300], target="binary", id_column="id")
        with pytest.raises(StateError, match="only they see those"):
            bare.client().effects()
        assert correlations(stored_effects(models))["line"] > 0.9  # through the party's own model


def test_models_of_an_earlier_release_have_effects_too(wocbots):
    served = Path(__file__).parents[1] / "released/23750db/served"
    for path, column in (("served.crowd", "age"), ("branch/branch.models", "visits")):
        printed = json.loads(wocbots("effects", served / path, "--json").out)
        assert printed["columns"][0]["column"] == column and "all count alike" in " ".join(printed["notes"])


def test_a_column_is_shown_in_full_as_a_table_or_as_json(wocbots, tmp_path):
    fitted("poisson").save(path := tmp_path / "a.crowd")
    (column,) = json.loads(wocbots("effects", path, "--column=PLAN", "--json").out)["columns"]
    gold = next(each for each in column["points"] if each["label"] == "gold")
    lines = [each.split() for each in wocbots("effects", path, "--column=plan").out.splitlines()]
    assert [
        "gold",
        f"{gold['share']:.1%}",
        f"\N{MULTIPLICATION SIGN}{np.exp(gold['effects'][0]):.2f}",
    ] in lines


def test_the_page_reads_on_a_phone_and_keeps_names_as_text(wocbots, open_page, tmp_path):
    rows = ROWS[:600].assign(
        plan=lambda rows: rows["plan"].map({"basic": "<script>alert(1)</script>", "family": alike("a")}),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600), "D"),
        skewed=np.exp(5 * ROWS["step"][:600]),
    )
    table = rows[["plan", "joined", "skewed", "line"]].rename(columns={"line": f'"<b>{alike("b")}'})
    crowd = CrowdClassifier(1, random_state=0, epochs=20).fit(table, rows["multiclass"])
    for name, each in (("classes", crowd), ("amounts", fitted("regression"))):
        each.save(path := tmp_path / f"{name}.crowd")
        assert wocbots("effects", path, "--report", tmp_path / f"{name}.html").ok
        page = open_page(tmp_path / f"{name}.html")
        assert page.locator("section").count() == each.n_features_in_ and not page.locator("main b").count()
        page.locator("summary").first.click()
        check_layout(f"effects-{name}", page, widths=(390, 1280))
