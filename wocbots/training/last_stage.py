"""Giving a trained crowd the aggregator's last stage."""

from dataclasses import replace

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.last_stage_fitting import fit_last_stage
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.crowd.pooling.trust import Trust
from wocbots.training.stages import unseen_rows


def with_last_stage(trust: Trust, crowd: Crowd, rows: OutOfFold, run: Run) -> Trust:
    """Return the trust with a last stage that is fitted to the run's opinions, if some agent never saw a label.

    Second thoughts that learn from exact labels leave it nothing to find.
    """
    if trust.pool is None or len(crowd.saw_labels) == len(crowd.agents):
        return trust
    used = unseen_rows(crowd, run)
    known = run.opinions[..., used], rows.labels[used], rows.weights[used], run.folds[used]
    return replace(trust, last_stage=fit_last_stage(trust.pool, *known))
