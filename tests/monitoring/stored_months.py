"""Made-up months of decisions, as monitoring is given them by the store."""

from dataclasses import replace

import numpy as np

from tests.samples import trained
from wocbots.data.arrays import sigmoid
from wocbots.monitoring.decision_log import Decided, DecisionLog, Month
from wocbots.monitoring.months import monitor_report


def month(seed, rows=2000, shift=0.0, extra_risk=0.0, signal=1.0):
    """Calibrated probabilities of a rare outcome, unless `extra_risk` or `signal` changes what happens."""
    random = np.random.default_rng(seed)
    risk = random.normal(shift, 1.3, rows)
    labels = random.random(rows) < sigmoid(signal * risk - 2.6 + extra_risk)
    ones = np.ones(rows)
    return Decided(
        ones.astype(int), np.arange(rows), sigmoid(risk - 2.6)[None], ones / 9, ones, 1.0 * labels, ones
    )


def known_only(decided, rows):
    return replace(decided, labels=np.where(rows, decided.labels, np.nan))


def report_on(*months):
    names = (np.datetime64("2030-01") + np.arange(len(months))).astype(str).tolist()
    log = DecisionLog([Month(name, each, 0, {}, {}) for name, each in zip(names, months, strict=True)], 0)
    return monitor_report(trained().crowd_, log)
