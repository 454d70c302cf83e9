from dataclasses import replace

import numpy as np
import pytest

from tests.samples import labels, loans, round_of, runner_of, trained
from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.rules.deliberate.revision import Baseline, labelled_opinions, reweighed
from wocbots.crowd.rules.outcomes import Reported


def after(*reports):
    """The trust once each (runner, rows) has been decided and its outcomes reported, in turn."""
    crowd = reports[0][0].crowd
    given = []
    for place, (runner, frame) in enumerate(reports):
        numbers = 10_000 * place + np.arange(len(frame))
        given.append(Reported(crowd.version, round_of(runner, frame)[0], [], numbers, numbers, labels(frame)))
    known = labelled_opinions(crowd, given)
    return reweighed(crowd, Baseline(crowd.trust.pool, trained(rows=5000)._out_of_fold), known)


@pytest.fixture
def honest():
    return runner_of(trained(rows=5000))


@pytest.fixture
def lying():
    return runner_of(trained(rows=5000), at_3=Policies(truth="deceiving"))


@pytest.mark.parametrize("seed", range(1, 9))
def test_honest_agents_are_not_suspended(honest, seed):
    assert not after((honest, loans(500, seed))).suspended


@pytest.mark.parametrize("positives", [50, 450])
def test_a_shift_in_the_base_rate_suspends_no_one_and_moves_the_base_rate(honest, positives):
    frame = loans(3000, 1)
    shifted = frame.iloc[
        np.r_[np.flatnonzero(labels(frame))[:positives], np.flatnonzero(~labels(frame))[: 500 - positives]]
    ]
    trust = after((honest, shifted))
    assert not trust.suspended
    assert trust.pool.base_rate == pytest.approx((5000 * honest.crowd.base_rate + positives) / 5500)


def test_a_drift_in_the_rows_suspends_no_one(honest):
    assert not after((honest, loans(5000, 1).nlargest(500, "age"))).suspended


def test_only_the_liar_is_suspended_and_its_lies_leave_the_weights_alone(honest, lying):
    trust = after((lying, loans(500, 1)))
    assert list(trust.suspended) == ["agent-04"]
    assert trust.pool.weights == pytest.approx(honest.crowd.trust.pool.weights, abs=0.02)


def test_a_liar_that_mends_its_ways_counts_again_but_not_one_that_merely_stays_away(honest, lying):
    honest = replace(honest, crowd=replace(honest.crowd, trust=after((lying, loans(500, 1)))))
    assert not after((lying, loans(500, 1)), (honest, loans(500, 2))).suspended
    away = loans(500, 2).assign(score=np.nan, noise=np.nan)
    assert list(after((lying, loans(500, 1)), (honest, away)).suspended) == ["agent-04"]


def test_a_liar_that_holds_few_of_the_ids_can_still_clear_its_name(honest, lying):
    sparse = loans(1000, 2)
    sparse.loc[sparse.index % 10 >= 3, ["score", "noise"]] = np.nan
    assert list(after((lying, loans(500, 1)), (honest, sparse[:500])).suspended) == ["agent-04"]
    assert not after((lying, loans(500, 1)), (honest, sparse)).suspended


CONTEXTS = {
    "suspended": {"suspended": ("agent-04",)},
    "refuses": {"refused_by": {"agent-02": ("agent-04",)}},
    "refuses another": {"refused_by": {"agent-01": ("agent-04",)}},
}


def suspended_for(thoughts, runner, other):
    """When agent-02's second thoughts are changed, and this is so of the `other`, agent-04."""
    frame, numbers = loans(500, 1), np.arange(500)
    if other == "has no records":
        frame = frame.assign(score=np.nan, noise=np.nan)
    transcript = round_of(runner, frame, without=["agent-04"] * (other == "away"))[0]
    for said in transcript.opinions[1:, 1]:
        said[:] = thoughts(said, labels(frame))
    context = replace(transcript.context, **CONTEXTS.get(other, {}))
    if other == "retrained since":
        context = replace(context, roster={**context.roster, "agent-04": "earlier"})
    report = Reported(
        runner.crowd.version, replace(transcript, context=context), [], numbers, numbers, labels(frame)
    )
    known = labelled_opinions(runner.crowd, [report])
    return list(
        reweighed(
            runner.crowd, Baseline(runner.crowd.trust.pool, trained(rows=5000)._out_of_fold), known
        ).suspended
    )


def useless(said, _):
    return np.random.default_rng(0).permutation(said)


@pytest.mark.parametrize("other", ["away", "suspended", "refuses", "has no records"])
def test_useless_second_thoughts_are_excused_in_one_that_missed_another(honest, other):
    assert suspended_for(useless, honest, other) == []


@pytest.mark.parametrize("other", ["present", "refuses another", "retrained since"])
def test_useless_second_thoughts_are_not_excused_in_one_that_heard_everyone(honest, other):
    assert suspended_for(useless, honest, other) == ["agent-02"]


@pytest.mark.parametrize("other", ["present", "away", "suspended", "refuses", "has no records"])
@pytest.mark.parametrize(
    "lie",
    [lambda said, yes: np.where(yes, said.min(), said.max()), lambda said, _: said.max()],
    ids=["wrong", "yes"],
)
def test_harmful_second_thoughts_are_never_excused(honest, other, lie):
    assert suspended_for(lie, honest, other) == ["agent-02"]
