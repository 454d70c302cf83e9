"""`fit`, `add` and `predict` with classes and numbers."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.made_up.policies import policies
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Batch
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.tally import tally
from wocbots.data.columns.parsing import parse
from wocbots.store.store import Store

KNOWN, NEW = policies(600), policies(200, seed=1)
NEW.loc[0, ["age", "power"]], NEW.loc[1, "age"] = np.nan, np.nan


@pytest.fixture
def fit(wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KNOWN.to_csv("known.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    return lambda *more: wocbots("fit", "known.csv", "--agent=age", "--agent=power", "--out=a.crowd", *more)


@pytest.mark.parametrize(
    ("flags", "columns"),
    [
        (
            "--target=queue --task=multiclass",
            "probability probability_fast probability_manual probability_slow confidence",
        ),
        ("--target=cost --task=tweedie --exposure=years --weight=premium", "lower upper"),
    ],
)
def test_a_crowd_is_fitted_added_to_and_asked(fit, wocbots, flags, columns):
    assert "deviance explained (D²)" in fit(*flags.split()).out
    verdicts = pd.read_csv(StringIO(wocbots("predict", "a.crowd", "new.csv").out))
    assert list(verdicts) == ["row", "prediction", *columns.split(), "absent"]
    assert (
        verdicts["prediction"].isna().tolist()
        == verdicts.iloc[:, 2].isna().tolist()
        == [True] + [False] * 199
    )
    report = json.loads(wocbots("add", "a.crowd", "known.csv", "--agent=area", "--json").out)
    assert report["trained"] == ["agent-03"] and report["measures"]["crowd"]["d2"] > 0.3
    assert wocbots("evaluate", "a.crowd", "new.csv", "--by=area").out.startswith("The crowd is worth using")


@pytest.mark.parametrize("flags", ["--target=queue --task=multiclass", "--target=claims --task=poisson"])
@pytest.mark.parametrize("without", [(), ("power",)])
def test_shares_add_up_to_the_verdict(fit, flags, without):
    assert fit(*flags.split(), "--epochs=10").ok
    crowd = (store := Store.at_rest(Path("a.crowd"))).crowd
    batch = Batch(198, (), parse(NEW[2:], crowd.schema.columns), without)
    tallied = tally(crowd, LocalRunner(crowd, run_now(store.models(crowd))).hold_round(batch))
    figure, _ = crowd.target.figures(crowd.target.mean(tallied.base + tallied.shares.sum(axis=0)))
    given = LocalCrowd(Path("a.crowd")).predict(NEW[2:], without=without)
    assert given.get("probability", given["prediction"]).to_numpy() == approx(figure)


def test_a_range_keeps_a_wild_label_from_the_agents(fit):
    KNOWN.assign(claims=KNOWN["claims"].mask(KNOWN.index < 6, 500)).to_csv("known.csv", index=False)

    def correlation(*flags):
        assert fit("--target=claims", "--task=poisson", *flags).ok
        return LocalCrowd(Path("a.crowd")).predict(NEW[2:])["prediction"].corr(NEW["claims"])

    assert correlation("--range=0:20") > correlation() + 0.1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target=queue", "give --task multiclass"),
        ("--target=premium --task=poisson", 'row 1 of column "premium" holds'),
        ("--target=claims --task=poisson --costs=5:1", "--costs works only for the task binary"),
        ("--target=queue --task=multiclass --rules=paper", "--rules paper works only for the task binary"),
        ("--target=claims --task=poisson --range=5", "--range takes two numbers"),
        ("--target=claims --task=poisson --exposure=years --agent=years", 'No agent may read "years"'),
    ],
)
def test_flags_that_dont_suit_the_labels_are_refused(fit, flags, message):
    assert message in fit(*flags.split()).error
    assert not Path("a.crowd").exists()
