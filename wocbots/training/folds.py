"""Checking the training rows, and splitting them into folds.

With under PLENTY_OF_ROWS, a holdout run is trained without a fifth of the rows, scored on those, and thrown away. With
more, the real crowd is scored on a tenth that it never learns, unless the split is by time or labels are hidden.
"""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import compress

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.columns.column import Column, Labels
from wocbots.data.labels.sampling import UNSTATED, Sampling, numbered, time_text
from wocbots.errors import InputError
from wocbots.learners.learner import HELD_BACK
from wocbots.targets.registry import target_for
from wocbots.targets.target import Values

FEWEST_OF_A_LABEL = 3
FEWEST_GROUPS = 5
PLENTY_OF_A_LABEL = 100  # groups with each, from which a holdout needn't be stratified
PLENTY_OF_ROWS = 15_000  # a tenth of these is hardly missed, so the crowd is trained once, without them


def assign_folds(
    crowd: Crowd,
    ids: Sequence[str],
    fingerprints: Ints,
    labels: Values,
    sampling: Sampling = UNSTATED,
    label_weights: Sequence[float] = (),
    hides_labels: bool = False,
    held_before: Ints | None = None,
) -> OutOfFold:
    """Return the training rows split into folds, with no opinions on them yet. A group's rows share a fold.

    A stratified holdout would tell of the labels, so it is drawn by id if it `hides_labels` or a party may yet join.
    `held_before` is 1 for a row that an earlier training held back, 0 for one that it learned, and -1 for a new one.
    Unless the split is by time, only new groups are drawn, so that no row is scored after parties have learned it.
    """
    random, recipe = np.random.default_rng(crowd.settings.seed), rules_of(crowd).recipe
    groups = _groups_of(ids, sampling, len(labels))
    plenty = groups.max() + 1 >= PLENTY_OF_ROWS
    classes, one_in = crowd.target.classes(labels), 10 if plenty else 5
    rarer = min(len(np.unique(groups[classes == each])) for each in np.unique(classes))
    by_id = bool(ids) and (hides_labels or rarer >= PLENTY_OF_A_LABEL)

    def draw(rows: Bools) -> Bools:
        if by_id:
            drawn, known = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
            if held_before is not None and sampling.times is None:
                learned, held = (np.isin(groups, groups[held_before == status]) for status in (0, 1))
                # The earlier split is kept, unless it leaves too few rows to score on.
                if (held & ~learned).any() or 2 * learned.sum() < len(rows):
                    drawn, known = held & ~learned, held | learned
            if (new := rows & ~known).any():
                drawn[new] = _drawn_by_id(list(compress(ids, new)), groups[new], one_in, crowd.settings.seed)
            return drawn[rows]
        return _stratified(classes[rows], groups[rows], one_in, random) == 0

    held_back, scored = _hold_back(crowd.target.sides(labels), groups, sampling, one_in, draw)
    holdout = np.full(len(labels), HELD_BACK, np.int8)
    holdout[~held_back] = _stratified(classes[~held_back], groups[~held_back], recipe.folds, random)
    # The latest rows would be missed, however many the others are, and so would any row where there is noise.
    once = plenty and sampling.times is None and not hides_labels
    final = holdout if once else _stratified(classes, groups, recipe.folds, random)
    nobody = np.zeros((recipe.stages * crowd.target.outputs, 0, len(labels)), np.float32)
    given = np.ones(len(labels)) if sampling.weights is None else sampling.weights
    weights = given * np.take(label_weights, classes) if len(label_weights) else given
    if sampling.exposures is not None:
        labels, weights = labels / sampling.exposures, weights * sampling.exposures
    encoded, learned = crowd.target.fitted(labels, weights).encode(labels), ~held_back
    return OutOfFold(
        tuple(ids),
        fingerprints,
        labels,
        weights / weights.mean() / _design_effect(encoded[..., learned], groups[learned], weights[learned]),
        Run(holdout, nobody),
        Run(final, nobody),
        times=sampling.times,
        groups=groups if sampling.group_column or groups.max() + 1 < len(labels) else None,
        score_weights=given / given.mean() if np.ptp(given) else None,
        set_aside=held_back & ~scored if (held_back & ~scored).any() else None,
        ignores_labels=by_id,
        exposures=sampling.exposures,
        persons=sampling.persons,
    )


def _groups_of(ids: Sequence[str], sampling: Sampling, rows: int) -> Ints:
    """Return each row's group, numbered from 0. Unless there are others, the rows of an id are a group."""
    if sampling.groups is not None:
        return np.unique(sampling.groups, return_inverse=True)[1]
    return numbered(ids) if ids and sampling.times is not None else np.arange(rows)


def _rows_by_class(labels: Labels, values: Values) -> list[tuple[str, Bools]]:
    """Return the words for each class, with its rows. The positive label comes first."""
    target = target_for(labels)
    classes = target.classes(values) if len(values) else values
    return [(name, classes == place) for place, name in enumerate(target.class_names(labels))][::-1]


def require_every_class(labels: Labels, values: Values) -> None:
    """Refuse labels that leave agents nothing to learn, as they are given or once they are clipped to their range."""
    for name, rows in _rows_by_class(labels, values):
        if (count := rows.sum()) < FEWEST_OF_A_LABEL:
            raise InputError(
                f'Too few rows of one class: {count} with {name} in "{labels.target}". '
                f"Training needs at least {FEWEST_OF_A_LABEL} of each label."
                if labels.names
                else f"The labels hardly vary. Training needs at least {FEWEST_OF_A_LABEL} rows whose "
                f'"{labels.target}" is greater than that of {FEWEST_OF_A_LABEL} others.'
            )
    if labels.range and not np.ptp(values.clip(min(labels.range), max(labels.range))):
        raise InputError(
            f'"{labels.target}" runs from {values.min():.6g} to {values.max():.6g}, so --range '
            f"{min(labels.range):g}:{max(labels.range):g} makes every label the same. "
            "Give a range that holds most of them."
        )


def require_enough_groups(labels: Labels, values: Values, sampling: Sampling) -> None:
    if (groups := sampling.groups) is None:
        return
    name, fix = sampling.group_column, "Name a column with more groups, such as the customer, or add rows."
    if (count := len(np.unique(groups))) < FEWEST_GROUPS:
        has = "the same value in every row" if count == 1 else f"only {count} groups"
        raise InputError(f'"{name}" has {has}, and a split by group needs at least {FEWEST_GROUPS}. {fix}')
    for label, side in _rows_by_class(labels, values):
        if (count := len(np.unique(groups[side]))) < FEWEST_OF_A_LABEL:
            raise InputError(
                f'{label} is in only {count} of the groups of "{name}", and a split by group needs '
                f"each label in at least {FEWEST_OF_A_LABEL}. {fix}"
            )


def require_overlap(
    holder: str, held: Bools, out_of_fold: OutOfFold, near_misses: int, out_of_time: int = 0
) -> None:
    """Refuse a newcomer that holds too few of the training ids to learn from."""
    _, counts = np.unique(out_of_fold.labels[held], return_counts=True)
    if held.sum() - counts.max(initial=0) >= FEWEST_OF_A_LABEL:  # so many lack its commonest label
        return
    if out_of_time > near_misses:
        raise InputError(
            f"{holder} knows the ids of {out_of_time:,} training rows, but has no row for them as of the "
            "labels' times. Its rows are later, or older than its --max-age. "
            "Give it rows from those times, or check --time on both sides."
        )
    few = f"holds only {held.sum():,} of the training ids, and needs {FEWEST_OF_A_LABEL} of each label"
    problem = few if held.any() else "has no ids in common with the training rows"
    fix = near_miss_hint(near_misses) or "Check that both sides name the right id column."
    raise InputError(f"{holder} {problem}. {fix}")


def near_miss_hint(count: int) -> str:
    causes = (
        "leading zeros (007 and 7), letter case, thousands marks, "
        "a phone number's plus sign, spaces or dashes, or last digits that a float has lost"
    )
    hint = f"differ only in {causes}. Ids are matched as text"
    return f"{count:,} ids {hint}, so write them the same way on both sides." if count else ""


def _design_effect(encoded: Floats, groups: Ints, weights: Floats) -> float:
    """Return how many rows tell as much as one of another group would, since a group's labels go together."""
    if np.bincount(groups).max() == 1:
        return 1
    surprises = np.atleast_2d(
        weights * (encoded - np.average(encoded, axis=-1, weights=weights, keepdims=True))
    )
    by_group = [np.bincount(groups, each) for each in surprises]
    return max(float(np.square(by_group).sum() / (np.square(surprises).sum() or 1)), 1)


def _hold_back(
    labels: Bools, groups: Ints, sampling: Sampling, one_in: int, draw: Callable[[Bools], Bools]
) -> tuple[Bools, Bools]:
    """Return the rows that the holdout run doesn't learn, and those of them that it is scored on."""
    if sampling.times is None or sampling.time_column is None:
        drawn = draw(np.ones(len(labels), bool))
        return drawn, drawn
    late = sampling.times >= _first_late_time(labels, sampling.times, sampling.time_column, 1 / one_in)
    if not sampling.group_column:
        return late, late
    # A score on new groups at a later time: those that first come late, and a share of those that come again.
    scored, again = late.copy(), late & np.isin(groups, groups[~late])
    scored[again] = draw(again)
    held_back = late | np.isin(groups, groups[scored])
    if any(len(np.unique(labels[rows])) < 2 for rows in (scored, ~held_back)):
        raise InputError(
            f'There are too few groups in "{sampling.group_column}" to learn from earlier rows and score '
            "on later rows of other groups, with both labels in each. Add rows, or split by one of the two."
        )
    return held_back, scored


def _first_late_time(labels: Bools, times: Floats, column: Column, share: float) -> float:
    """Return the time from which the rows are nearest to this share of all, with each label before it and since."""
    moments, places = np.unique(times, return_inverse=True)
    if len(moments) == 1:
        raise InputError(
            f'"{column.name}" is {time_text(moments[0], column)} in every row, so there are no latest rows '
            "to score on. Name a column with several times, or leave it out."
        )
    before = np.array([np.bincount(places, side).cumsum() for side in (labels, ~labels)])
    before, since = before[:, :-1], before[:, -1:] - before[:, :-1]
    possible = np.minimum(before, since).min(axis=0) >= FEWEST_OF_A_LABEL
    if not possible.any():
        raise InputError(
            f'No time in "{column.name}" has {FEWEST_OF_A_LABEL} rows of each label both before it and since, '
            "so later rows can't be scored on what earlier ones teach. Check the column, or add rows."
        )
    misses = np.where(possible, np.abs(since.sum(axis=0) / len(labels) - share), np.inf)
    return float(moments[misses.argmin() + 1])


def _drawn_by_id(ids: Sequence[str], groups: Ints, one_in: int, seed: int) -> Bools:
    """Return the rows of one group in so many. It depends on neither their labels nor their order."""
    hashes = b"".join(blake2b(f"{seed}/{each}".encode(), digest_size=8).digest() for each in ids)
    _, firsts, groups = np.unique(groups[by_id := np.argsort(ids)], return_index=True, return_inverse=True)
    ranks = np.frombuffer(hashes, "<u8")[by_id[firsts]].argsort().argsort()
    return (ranks % one_in == 0)[groups][by_id.argsort()]


def _stratified(classes: Ints, groups: Ints, folds: int, random: np.random.Generator) -> Ints:
    """Return a fold for each row, from fold 0. The groups that are richest in each class are spread evenly."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shares = [np.bincount(groups, classes == each) / np.sum(classes == each) for each in np.unique(classes)]
    richest = np.argmax(shares, axis=0) if shares else sizes
    fold_of = np.zeros(len(sizes), np.int8)
    for side in (richest == place for place in reversed(range(len(shares)))):
        fold_of[side] = random.permutation(int(side.sum())) % folds
    return fold_of[groups]
