"""Comparing treatments: regressions on the measures, and two-sample tests on the teams' means."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, stats
from statsmodels.stats.weightstats import CompareMeans

from wocbots.data.arrays import Bools, Floats
from wocbots.errors import StateError
from wocbots.games.analysis.mixed import Sample, fit_linear, fit_logistic
from wocbots.games.records import NO_BOT

FEWEST_TEAMS = 2
SMALLEST_SPREAD = 1e-9
TREATMENT, BY = "treatment: ", " \N{MULTIPLICATION SIGN} "


class UnfittableError(StateError):
    """The data cannot support a model or a test. The message says why."""


@dataclass(frozen=True)
class Regression:
    """A model to fit, naming columns of the measures. Text becomes dummy variables, and numbers are standardised."""

    title: str
    outcome: str
    controls: tuple[str, ...] = ()
    moderator: str | None = None  # a further control, which also interacts with the treatment
    logistic: bool = False

    @property
    def predictors(self) -> tuple[str, ...]:
        return (*self.controls, self.moderator) if self.moderator else self.controls

    def within(self, rows: pd.DataFrame) -> "Regression":
        """Return the model without the predictors that no row has, such as difficulty for own questions."""
        known = [name for name in self.predictors if rows[name].notna().any()]
        controls = tuple(name for name in self.controls if name in known)
        return replace(self, controls=controls, moderator=self.moderator if self.moderator in known else None)


@dataclass(frozen=True)
class Fit:
    terms: pd.DataFrame
    """By term: `estimate`, `standard_error` and `p`; and `robust_p`, from the jackknife over teams.

    A term that rests on one team has only its estimate, since nothing tells it from that team's own luck.
    """
    baseline: str | None  # the moderator's level, if it has levels, at which a treatment's own term holds
    rows: int
    teams: int
    nested: bool
    converged: bool
    left_out: list[str]  # terms that these data lack, or cannot tell apart from the rest

    @property
    def effects(self) -> pd.DataFrame:
        """Return the treatments' own terms, indexed by treatment."""
        own = self.terms.filter(regex=f"^{TREATMENT}[^{BY.strip()}]*$", axis=0)
        return own.rename(index=lambda term: term.removeprefix(TREATMENT))


@dataclass(frozen=True)
class TeamTest:
    difference: float  # the treatment's mean less the control's
    margin: float  # half the width of its 95% interval
    t_test_p: float
    wilcoxon_p: float


def default_control(treatments: "pd.Series[str]") -> str:
    """Return the control: the random bot as in the paper, or else no bot, or else the first treatment by name.

    `treatments` holds each team's. One with too few teams to compare is passed over, unless all have too few.
    """
    teams = treatments.value_counts()
    present = sorted(teams.index[teams >= min(FEWEST_TEAMS, teams.max())])
    return next((name for name in ("random", NO_BOT) if name in present), present[0])


def require_comparison(rows: pd.DataFrame, control: str) -> None:
    teams = rows.groupby("treatment")["team"].nunique()
    ready = teams[teams >= FEWEST_TEAMS]
    if control not in ready or len(ready) < 2:
        counts = ", ".join(f'{count} under "{name}"' for name, count in teams.items()) or "none"
        raise UnfittableError(
            f"A comparison needs at least {FEWEST_TEAMS} teams in the control and {FEWEST_TEAMS} in another "
            f"treatment. Teams with the data for it: {counts}."
        )


def compare_teams(teams: pd.DataFrame, measure: str, treatment: str, control: str) -> TeamTest:
    """Run Welch's t-test and Wilcoxon's rank-sum test, both two-sided, on one value for each team."""
    rows = teams[teams["treatment"].isin([treatment, control])].dropna(subset=[measure])
    require_comparison(rows, control)
    treated, others = (rows.loc[rows["treatment"] == name, measure] for name in (treatment, control))
    _require_spread(max(treated.std(), others.std()))
    means = CompareMeans.from_data(treated, others)
    low, high = means.tconfint_diff(usevar="unequal")
    return TeamTest(
        difference=treated.mean() - others.mean(),
        margin=(high - low) / 2,
        t_test_p=means.ttest_ind(usevar="unequal")[1],
        wilcoxon_p=stats.mannwhitneyu(treated, others).pvalue,
    )


def fit_model(model: Regression, measures: pd.DataFrame, control: str) -> Fit:
    """Fit a mixed model that compares each other treatment with the treatment `control`."""
    model = model.within(measures)
    rows = measures.dropna(subset=[model.outcome, *model.predictors])
    require_comparison(rows, control)
    _require_spread(rows[model.outcome].std())
    wanted = _design(model, rows, control)
    design = _independent_columns(wanted)
    degrees, robust_degrees = _degrees_of_freedom(design, rows["team"])
    outcome = rows[model.outcome].to_numpy()
    teams, dates = (pd.factorize(rows[key])[0] for key in ("team", "date"))
    sample = Sample(outcome if model.logistic else stats.zscore(outcome), design.to_numpy(), teams, dates)
    try:
        estimates = fit_logistic(sample) if model.logistic else fit_linear(sample)
    except np.linalg.LinAlgError as error:
        raise UnfittableError("The data vary too little to estimate this model.") from error
    terms = pd.DataFrame({"estimate": estimates.values, "standard_error": estimates.errors}, design.columns)
    terms["p"] = 2 * stats.t.sf(np.abs(estimates.values) / estimates.errors, degrees)
    terms["robust_p"] = 2 * stats.t.sf(np.abs(estimates.values) / estimates.robust_errors, robust_degrees)
    terms.loc[_rest_on_one_team(sample), ["standard_error", "p", "robust_p"]] = np.nan
    return Fit(
        terms=terms,
        baseline=_baseline(rows[model.moderator]) if model.moderator else None,
        rows=len(rows),
        teams=rows["team"].nunique(),
        nested=sample.nested,
        converged=estimates.converged,
        left_out=[name for name in wanted.columns if name not in design],
    )


def _require_spread(deviation: float) -> None:
    if deviation < SMALLEST_SPREAD:
        raise UnfittableError("The measure does not vary.")


def _design(model: Regression, rows: pd.DataFrame, control: str) -> pd.DataFrame:
    others = sorted(set(rows["treatment"]) - {control})
    treatments = {f"{TREATMENT}{name}": (rows["treatment"] == name).to_numpy(float) for name in others}
    columns: dict[str, Floats] = {"intercept": np.ones(len(rows)), **treatments}
    for name in model.predictors:
        columns |= _encode(rows, name)
    for name, values in (_encode(rows, model.moderator) if model.moderator else {}).items():
        columns |= {f"{term}{BY}{name}": on * values for term, on in treatments.items()}
    return pd.DataFrame(columns)


def _encode(rows: pd.DataFrame, column: str) -> dict[str, Floats]:
    name, values = column.replace("_", " "), rows[column]
    if values.nunique() < 2:
        return {name: np.zeros(len(rows))}
    if pd.api.types.is_numeric_dtype(values):
        return {name: stats.zscore(values.to_numpy())}
    return {f"{name}: {level}": (values == level).to_numpy(float) for level in sorted(set(values))[1:]}


def _baseline(values: "pd.Series[str]") -> str | None:
    return None if pd.api.types.is_numeric_dtype(values) or values.nunique() < 2 else str(values.min())


def _independent_columns(design: pd.DataFrame) -> pd.DataFrame:
    kept: list[str] = []
    for name in design.columns:
        if np.linalg.matrix_rank(design[[*kept, name]].to_numpy()) > len(kept):
            kept.append(name)
    return design[kept]


def _rest_on_one_team(sample: Sample) -> Bools:
    """Say for each term whether there is a team without which it could not be estimated."""
    others = (sample.design[sample.teams != team] for team in np.unique(sample.teams))
    undetermined = np.hstack([linalg.null_space(rows.T @ rows, rcond=1e-10) for rows in others])
    return np.asarray((np.abs(undetermined) > 1e-6).any(axis=1))


def _degrees_of_freedom(design: pd.DataFrame, teams: "pd.Series[str]") -> tuple[Floats, int]:
    """Return each term's degrees of freedom under the model, and those of every term under the jackknife.

    A term that is constant in every team has only as many observations as there are teams.
    """
    between = (design.groupby(teams.to_numpy()).nunique() == 1).all().to_numpy()
    count = teams.nunique()
    among, within = count - between.sum(), len(design) - count - (~between).sum()
    if min(among, within) < 1:
        raise UnfittableError(f"{count} teams and {len(design)} rows are too few for {len(between)} terms.")
    return np.where(between, among, within), among
