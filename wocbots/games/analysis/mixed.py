"""Linear and logistic mixed models with random intercepts for teams, and for the dates they played on.

Players who share an indicator err together, which a team's intercept does not capture. So the robust standard error is
the model's own or a jackknife over teams, whichever is larger.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM
from statsmodels.regression.mixed_linear_model import MixedLM

from wocbots.data.arrays import Floats, Ints, sigmoid

LOGISTIC_PRIOR_SD = 2.0
FLAT_PRIOR_SD = 1e3
SMALLEST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Sample:
    outcome: Floats  # (rows,)
    design: Floats  # (rows, terms)
    teams: Ints  # (rows,) codes from 0
    dates: Ints  # (rows,) codes from 0

    @property
    def nested(self) -> bool:
        """Say whether dates get an effect. One date would duplicate the intercept, and a date per team the teams."""
        return bool(0 < self.dates.max() < self.teams.max())

    @property
    def groupings(self) -> list[Ints]:
        return [self.teams, self.dates] if self.nested else [self.teams]

    @property
    def levels(self) -> Ints:
        """Return the grouping that each random effect belongs to, with the shape (random effects,)."""
        return np.concatenate([np.full(codes.max() + 1, level) for level, codes in enumerate(self.groupings)])

    @property
    def all_effects(self) -> sparse.csr_array:
        """Return the design with a dummy column for each random effect: (rows, terms + random effects)."""
        dummies = [sparse.eye_array(codes.max() + 1, format="csr")[codes] for codes in self.groupings]
        return sparse.hstack([sparse.csr_array(self.design), *dummies], format="csr")


@dataclass(frozen=True)
class Estimates:
    """A model's coefficients and their standard errors. Each array has the shape (terms,)."""

    values: Floats
    errors: Floats  # standard errors if the model is right: if a team's rows share nothing but its intercept
    robust_errors: Floats
    """Errors from leaving out each team in turn, which assumes only independent teams. Never below `errors`."""
    converged: bool


def fit_linear(sample: Sample) -> Estimates:
    """Fit a linear mixed model, estimating the variances by restricted maximum likelihood."""
    names = [f"x{column}" for column in range(sample.design.shape[1])]
    data = pd.DataFrame(sample.design, columns=names).assign(y=sample.outcome, team=sample.teams)
    model = MixedLM.from_formula(
        f"y ~ 0 + {' + '.join(names)}",
        data,
        groups=sample.groupings[-1],
        re_formula="1",
        vc_formula={"team": "0 + C(team)"} if sample.nested else None,
    )
    with warnings.catch_warnings(action="ignore"):  # it warns of any variance near zero, which is harmless
        result = model.fit(method=["bfgs", "powell"])
    variances = np.maximum([*result.vcomp, result.cov_re.iloc[0, 0]], SMALLEST_VARIANCE)
    prior_sd = np.append(np.full(len(names), FLAT_PRIOR_SD), np.sqrt(variances)[sample.levels])
    weights = np.full(len(data), 1 / max(result.scale, SMALLEST_VARIANCE))
    errors = _standard_errors(sample, sample.outcome, weights, prior_sd)
    return Estimates(result.fe_params.to_numpy(), *errors, converged=bool(result.converged))


def fit_logistic(sample: Sample) -> Estimates:
    """Fit a logistic mixed model by variational Bayes."""
    # That method's standard deviations are not used, as they ignore that team and treatment effects trade off.
    terms, effects, levels = sample.design.shape[1], sample.all_effects, sample.levels
    model = BinomialBayesMixedGLM(
        sample.outcome, sample.design, effects[:, terms:], levels, fe_p=LOGISTIC_PRIOR_SD
    )
    size = effects.shape[1] + len(sample.groupings)
    with warnings.catch_warnings(action="ignore"):  # the result reports convergence instead
        result = model.fit_vb(mean=np.zeros(size), sd=np.full(size, 0.3))
    log_odds = effects @ np.append(result.fe_mean, result.vc_mean)
    chance = sigmoid(log_odds)
    weights = chance * (1 - chance)
    prior_sd = np.append(np.full(terms, LOGISTIC_PRIOR_SD), np.exp(result.vcp_mean)[levels])
    errors = _standard_errors(sample, log_odds + (sample.outcome - chance) / weights, weights, prior_sd)
    return Estimates(result.fe_mean, *errors, converged=bool(result.optim_retvals.success))


def _standard_errors(
    sample: Sample, response: Floats, weights: Floats, prior_sd: Floats
) -> tuple[Floats, Floats]:
    """Return the model's standard errors and the robust ones."""
    # With its variances held fixed, a mixed model is a weighted ridge regression (Henderson's equations).
    effects, terms = sample.all_effects, sample.design.shape[1]

    def sums(rows: Ints) -> tuple[Floats, Floats]:
        weighted = effects[rows].T.multiply(weights[rows])
        return (weighted @ effects[rows]).toarray(), weighted @ response[rows]

    curvature, score = sums(np.arange(len(response)))
    curvature = curvature + np.diag(prior_sd**-2)
    by_team = (sums(np.flatnonzero(sample.teams == team)) for team in np.unique(sample.teams))
    without = [np.linalg.solve(curvature - own, score - own_score)[:terms] for own, own_score in by_team]
    jackknife = np.sqrt((len(without) - 1) * np.var(without, axis=0))
    errors = np.sqrt(np.linalg.inv(curvature).diagonal()[:terms])
    # A term that rests on two or three teams can get a tiny jackknife error by luck.
    return errors, np.maximum(errors, jackknife)
