"""Taking outcomes: which are new, which repeat or correct an earlier one, and what they do to trust."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from wocbots.crowd.answers import Receipt
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.outcomes import OutcomeLog, Reported
from wocbots.crowd.rule_sets import rules_of
from wocbots.errors import InputError
from wocbots.store.crowd_file import CrowdFile
from wocbots.store.history import KEEP, StoredRound

Stored = TypeVar("Stored", StoredRound, Reported)

SAME_OPINION = 1e-3  # in log-odds


def take_outcomes(
    file: CrowdFile, labels: Mapping[str, bool], recurring: bool | None = None, keep: int = KEEP
) -> Receipt:
    """Attach each outcome to the latest verdict on its id, and update the trust, in one transaction.

    An id may have an outcome already, and have been decided since with other cells. `recurring` says
    whether that is a new case. If it is None, the same label is a repeat and the other is refused.
    """
    with file.transaction():
        crowd = file.crowd()
        verdicts = _by_id(crowd, file.history.latest_for(labels))
        known = {
            each: earlier
            for each, earlier in _by_id(crowd, file.outcomes.latest_for(labels)).items()
            if each not in verdicts or _is_same_case(earlier, verdicts[each], labels[each], recurring)
        }
        wrong = [
            int(old.numbers[row]) for each, (old, row) in known.items() if old.labels[row] != labels[each]
        ]
        new = [(*verdicts[each], labels[each]) for each in labels if each in verdicts and each not in known]
        corrected, added = file.outcomes.reverse(wrong), file.outcomes.add(new, keep)
        if corrected or added:
            log = OutcomeLog(file.outcomes.newest, partial(file.out_of_fold, crowd), added, corrected)
            crowd = file.save_trust(replace(crowd, trust=rules_of(crowd).revised_trust(crowd, crowd, log)))
    unknown = tuple(each for each in labels if each not in verdicts and each not in known)
    return Receipt(len(new), len(known) - len(wrong), len(wrong), unknown, crowd.trust.suspended)


def _by_id(crowd: Crowd, groups: Iterable[Stored]) -> dict[str, tuple[Stored, int]]:
    """Each id's group and row. What was stored under other labels answered another question."""
    return {
        each: (group, row)
        for group in groups
        if group.crowd.labels == crowd.labels
        for row, each in enumerate(group.ids)
    }


def _is_same_case(
    earlier: tuple[Reported, int], verdict: tuple[StoredRound, int], label: bool, recurring: bool | None
) -> bool:
    old, row = earlier
    if old.crowd.training != verdict[0].crowd.training:
        return False
    if recurring is False or (recurring is None and old.labels[row] == label):
        return True
    then, now = _first_opinions(*earlier), _first_opinions(*verdict)
    if not any(abs(then[model] - now[model]) > SAME_OPINION for model in then.keys() & now.keys()):
        return True
    if recurring is None:
        raise InputError(
            f'The id "{old.ids[row]}" had the other outcome, and has been decided since with other cells. '
            "Give --recurring if such ids are new cases, or --correcting if these labels replace the old."
        )
    return False


def _first_opinions(group: StoredRound | Reported, row: int) -> dict[tuple[str, str], float]:
    """By agent and model version."""
    transcript = group.transcript
    return dict(zip(transcript.context.roster.items(), transcript.opinions[0, :, row].tolist(), strict=True))
