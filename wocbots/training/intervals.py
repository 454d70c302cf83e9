"""Giving a crowd that predicts numbers its intervals, and finding how far each party's absence must widen them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Floats
from wocbots.targets.intervals import Forecasts, fit_intervals
from wocbots.training.holdout import HoldoutRun, holdout_run

MOST_ROWS = 20_000  # from which the intervals take their shape


def with_intervals(crowd: Crowd, rows: OutOfFold, holdout: HoldoutRun) -> Crowd:
    """Return the crowd with intervals that are fitted afresh, if it predicts numbers. It keeps its corrections."""
    if crowd.target.has_classes:
        return crowd
    sample = np.random.default_rng(0).permutation(len(rows.labels)) < MOST_ROWS
    every_row, held_back = _forecasts(holdout_run(holdout.crowd, rows, sample)), _forecasts(holdout)
    fitted = fit_intervals(crowd.target, every_row, held_back if len(held_back.values) else every_row)
    return replace(
        crowd,
        intervals=replace(fitted, corrections=crowd.intervals.corrections) if crowd.intervals else fitted,
    )


def with_absences(crowd: Crowd, holdout: HoldoutRun, without: Mapping[str, Floats]) -> Crowd:
    """Return the crowd with a correction for each party, from the holdout's opinions had no agent heard that party.

    The pool can work out what is lost with a party's first opinions, but not what second thoughts made of them.
    """
    if not (intervals := crowd.intervals):
        return crowd
    corrections = dict(intervals.corrections)
    for party in filter(crowd.agents_of, without):
        if len((tried := _forecasts(replace(holdout, opinions=without[party]), [party])).values):
            corrections[party] = intervals.correction_for(crowd.target, tried)
    return replace(crowd, intervals=replace(intervals, corrections=corrections))


def with_removal(
    crowd: Crowd, earlier: Crowd, rows: OutOfFold, names: Sequence[str], holdout: HoldoutRun
) -> Crowd:
    """Return the crowd with intervals as wide as the `earlier` one's were without these agents. `rows` are its rows.

    The stored second thoughts of those who stay still echo the agents, so their errors are too small to go by.
    """
    if not (crowd.intervals and earlier.intervals):
        return crowd
    present = {each for agent in crowd.agents for each in (agent.name, agent.party)}
    plain = replace(
        crowd.intervals,
        corrections={name: each for name, each in crowd.intervals.corrections.items() if name in present},
    )
    before = holdout_run(earlier, rows, rows.scored).tallied(names).verdicts
    now = replace(holdout, crowd=replace(holdout.crowd, intervals=plain)).tallied().verdicts
    wide, narrow = (np.nansum(upper - lower) for lower, upper in (before.details, now.details))
    party = earlier.agent(names[0]).party
    echo = {party if party and party not in present else names[0]: max(float(wide / (narrow or np.inf)), 1.0)}
    return replace(crowd, intervals=replace(plain, corrections={**plain.corrections, **echo}))


def _forecasts(run: HoldoutRun, without: Collection[str] = ()) -> Forecasts:
    """Return the run's predictions, on the rows that got one."""
    tallied = run.tallied(without)
    figure = tallied.verdicts.probability
    return Forecasts(
        *(each[~np.isnan(figure)] for each in (figure, tallied.stretch, run.labels, run.weights))
    )
