import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from wocbots.data.arrays import sigmoid
from wocbots.games.analysis.comparison import (
    BY,
    Regression,
    UnfittableError,
    compare_teams,
    default_control,
    fit_model,
)

MODEL = Regression("A measure", "y", ("x",))
EFFECT = "treatment: vae"


@pytest.fixture(scope="module")
def rows():
    """Twenty-four teams on six dates, with a treatment effect of 1 and a slope of 0.5."""
    rng, team = np.random.default_rng(0), np.repeat(np.arange(24), 40)
    x, treated = rng.normal(size=len(team)), team % 2
    signal = treated + 0.5 * x + rng.normal(0, 0.6, 24)[team] + rng.normal(0, 0.8, 6)[team // 4]
    return pd.DataFrame(
        {
            "team": team.astype(str),
            "date": (team // 4).astype(str),
            "treatment": np.where(treated, "vae", "random"),
            "x": x,
            "y": signal + rng.normal(size=len(team)),
            "better": (rng.uniform(size=len(team)) < sigmoid(signal)).astype(float),
            "group": np.tile(["a", "b"], len(team) // 2),
        }
    )


def test_linear_model_is_statsmodels_own_with_teams_nested_in_dates(rows):
    scaled = rows.assign(x=stats.zscore(rows["x"]), y=stats.zscore(rows["y"]))
    nested = {"groups": "date", "re_formula": "1", "vc_formula": {"team": "0 + C(team)"}}
    reference = smf.mixedlm("y ~ treatment + x", scaled, **nested).fit()
    fit = fit_model(MODEL, rows, "random")
    assert fit.terms["estimate"].tolist() == pytest.approx(reference.fe_params.tolist(), abs=1e-4)
    assert fit.terms["standard_error"].tolist() == pytest.approx(reference.bse_fe.tolist(), rel=0.01)
    assert (fit.nested, fit.converged, fit.rows, fit.teams) == (True, True, 960, 24)


def test_logistic_model_is_as_unsure_as_a_clustered_regression(rows):
    one_day = rows.assign(date="1")
    fit = fit_model(Regression("Better", "better", ("x",), logistic=True), one_day, "random")
    reference = smf.gee("better ~ treatment + x", "team", one_day, family=sm.families.Binomial()).fit()
    estimate, error = fit.terms.loc[EFFECT, ["estimate", "standard_error"]]
    assert estimate / error == pytest.approx(reference.tvalues.iloc[1], rel=0.2)
    assert fit.terms.loc["x", "estimate"] == pytest.approx(0.5, abs=0.15)
    assert not fit.nested


def test_robust_p_is_not_fooled_by_groups_that_err_together(rows):
    model, alarms = Regression("Noise", "y", moderator="group"), []
    cells = rows.groupby(["team", "group"]).ngroup()
    for seed in range(20):
        rng = np.random.default_rng(seed)
        noise = rows.assign(date="1", y=rng.normal(size=48)[cells] + rng.normal(size=len(rows)))
        alarms.append(fit_model(model, noise, "random").terms.iloc[-1][["p", "robust_p"]] < 0.05)
    naive, robust = np.sum(alarms, axis=0)
    assert naive >= 7
    assert robust <= 3


def test_moderator_gets_an_interaction_and_a_baseline(rows):
    only_in_b = rows.assign(y=rows["x"] + 3 * ((rows["treatment"] == "vae") & (rows["group"] == "b")))
    fit = fit_model(Regression("A measure", "y", moderator="group"), only_in_b, "random")
    assert fit.baseline == "a"
    assert fit.effects["estimate"].to_dict() == pytest.approx({"vae": 0}, abs=0.15)
    assert fit.terms["estimate"].iloc[-1] * only_in_b["y"].std() == pytest.approx(3, abs=0.3)


def test_treatment_with_one_team_gets_an_estimate_and_no_p(rows):
    fit = fit_model(
        MODEL, rows.assign(treatment=rows["treatment"].mask(rows["team"] == "1", "lone")), "random"
    )
    assert fit.terms["estimate"].notna().all()
    for column in ("standard_error", "p", "robust_p"):
        assert fit.terms.index[fit.terms[column].isna()].tolist() == ["treatment: lone"]


def test_interaction_that_rests_on_one_team_gets_no_p(rows):
    sites = rows.assign(site=np.where(rows["team"].isin(["0", "1", "2"]), "small", "large"))
    terms = fit_model(Regression("A measure", "y", moderator="site"), sites, "random").terms
    assert terms.index[terms["p"].isna()].tolist() == [f"{EFFECT}{BY}site: small"]


def test_predictor_that_repeats_another_is_named_and_one_that_no_row_has_is_not(rows):
    fit = fit_model(
        Regression("A measure", "y", ("x", "twin", "blank")),
        rows.assign(twin=-rows["x"], blank=np.nan),
        "random",
    )
    assert (fit.left_out, fit.rows) == (["twin"], 960)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows[rows["team"].isin(["0", "1", "2"])], '2 under "random", 1 under "vae"'),
        (lambda rows: rows.assign(y=np.nan), "data for it: none"),
        (lambda rows: rows.assign(y=0.5), "does not vary"),
        (lambda rows: rows.drop_duplicates("team"), "too few"),
    ],
)
def test_unfittable_model_says_why(rows, change, reason):
    with pytest.raises(UnfittableError, match=reason):
        fit_model(MODEL, change(rows), "random")


def test_team_tests_take_one_value_for_each_team():
    teams = pd.DataFrame(
        {"team": list("abcdef"), "treatment": ["random"] * 3 + ["vae"] * 3, "y": [1, 2, 3, 4, 5, 6]}
    )
    test = compare_teams(teams, "y", "vae", "random")
    assert (test.difference, test.t_test_p, test.wilcoxon_p) == pytest.approx((3, 0.0213, 2 / 20), abs=1e-4)
    assert test.margin == pytest.approx(stats.t.isf(0.025, 4) * np.sqrt(2 / 3))


@pytest.mark.parametrize(
    ("treatments", "control"),
    [
        (["vae", "none", "random"], "random"),
        (["a", "none"], "none"),
        (["b", "a"], "a"),
        (["random", "none", "none"], "none"),
    ],
)
def test_control_is_the_random_bot_or_else_no_bot(treatments, control):
    assert default_control(pd.Series(treatments)) == control
