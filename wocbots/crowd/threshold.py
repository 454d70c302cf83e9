"""The least probability that gives the positive label: given outright, or worked out from what mistakes cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pushes import Wording
from wocbots.crowd.rules.registry import rules_named, rules_of, unit_named
from wocbots.errors import InputError
from wocbots.targets.binary import YES_OR_NO
from wocbots.targets.target import Target


def require_threshold(threshold: float | None) -> None:
    """Raise unless the threshold is between 0 and 1, or is None, which stands for the release's own."""
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"The threshold is a probability between 0 and 1, not {threshold}.")


def chosen_threshold(
    threshold: float | None, costs: Sequence[float] | None, rules: str, target: Target = YES_OR_NO
) -> float | None:
    """Return the threshold given, or the one implied by the `costs` of a miss and a false alarm, or else None."""
    if costs is not None or threshold is not None:
        target.require_yes_or_no("--threshold" if costs is None else "--costs")
    if costs is not None:
        if threshold is not None:
            raise InputError("Costs choose the threshold, so give one or the other, but not both.")
        threshold = _break_even(costs)
        if not (unit := unit_named(rules_named(rules).unit)).is_probability:
            raise InputError(
                f"Under {rules} rules a verdict is a {unit.quantity} and not a probability, "
                "so costs can't choose its threshold. Give the threshold itself."
            )
    require_threshold(threshold)
    return threshold


def following(
    live: Crowd | None, crowd: Crowd, threshold: float | None, wordings: Mapping[str, Wording]
) -> Crowd:
    """Return the crowd with this threshold and wording. Any not given are the live crowd's, if they mean the same."""
    earlier = live if live and _mean_the_same(live, crowd) else crowd
    crowd = crowd.with_schema(wordings={**earlier.schema.wordings, **wordings})
    return replace(crowd, threshold=threshold or earlier.threshold)


def not_kept(live: Crowd | None, crowd: Crowd) -> list[str]:
    """Return a note on each setting of the live release that `following` could not carry over to the crowd."""
    if live is None or _mean_the_same(live, crowd):
        return []
    lost = {
        f"threshold of {live.threshold:.3g}": crowd.threshold == 0.5 != live.threshold,
        "wording of reasons": live.schema.wordings and not crowd.schema.wordings,
    }
    return [
        f"The live release's {what} is not kept, since the labels or the rules have changed. Choose it anew."
        for what, is_lost in lost.items()
        if is_lost
    ]


def _mean_the_same(live: Crowd, crowd: Crowd) -> bool:
    return (live.labels, rules_of(live).unit) == (crowd.labels, rules_of(crowd).unit)


def comparable(then: Crowd, now: Crowd) -> bool:
    """Return whether two releases' verdicts can be scored together. A range only clips what agents learn from."""
    ours, theirs = ((replace(each.labels, range=()), rules_of(each).unit) for each in (then, now))
    return ours == theirs


def _break_even(costs: Sequence[float]) -> float:
    """Return the probability at which either verdict is expected to cost the same."""
    if len(costs) != 2 or not all(0 < each < inf for each in costs):
        given = ":".join(f"{each:g}" for each in costs)
        raise InputError(
            f"Costs are two positive numbers, for a miss and then a false alarm, such as 5:1. Got {given}."
        )
    miss, false_alarm = costs
    return false_alarm / (miss + false_alarm)
