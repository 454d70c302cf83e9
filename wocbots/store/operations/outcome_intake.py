"""Taking outcomes: finding the decision that each belongs to, and whether it is new, a repeat or a correction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from typing import TypeVar

import numpy as np

from wocbots.crowd.answers import Outcome, OutcomeReport, Receipt, agreed_outcomes
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.rules.outcomes import Reported
from wocbots.errors import InputError, NotFoundError
from wocbots.store.access.interface import Work, in_parts
from wocbots.store.crowd.decisions import StoredRound
from wocbots.store.crowd.file import CrowdFile

Group = TypeVar("Group", StoredRound, Reported)
Row = tuple[Group, int]

SAME_OPINION = 1e-3  # on the scale of the scores


@dataclass
class Intake:
    """What a report comes to. Working that out only reads, so it need not hold up the writer."""

    new: dict[int, tuple[StoredRound, int, Outcome]] = field(default_factory=dict)  # by decision
    # By an outcome's number: what is stored, and what is reported.
    known: dict[int, tuple[Outcome, Outcome]] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    several: int = 0

    @cached_property
    def _corrections(self) -> list[tuple[int, Outcome]]:
        return [(number, reported) for number, (stored, reported) in self.known.items() if stored != reported]

    @property
    def receipt(self) -> Receipt:
        wrong = len(self._corrections)
        return Receipt(
            len(self.new), len(self.known) - wrong, wrong, tuple(self.unknown), several=self.several
        )

    def writes(self, by: str) -> Iterator[Work[None]]:
        """Yield the transactions that store the report. New outcomes go in the order of their decisions."""

        def correct(part: Sequence[tuple[int, Outcome]], file: CrowdFile) -> None:
            file.outcomes.correct(dict(part), by, len(file.crowd().labels.names) == 2)

        def add(decisions: Sequence[int], file: CrowdFile) -> None:
            file.outcomes.add([self.new[each] for each in decisions], by)

        yield from (partial(correct, part) for part in in_parts(self._corrections))
        yield from (partial(add, part) for part in in_parts(sorted(self.new)))

    def take(
        self, name: str, label: Outcome, verdict: Row[StoredRound] | None, earlier: Row[Reported] | None
    ) -> None:
        taken = label
        if earlier:
            old, row = earlier
            _, taken = self.known.setdefault(int(old.numbers[row]), (_outcome(*earlier), label))
        elif verdict:
            stored, row = verdict
            *_, taken = self.new.setdefault(int(stored.decisions[row]), (stored, row, label))
        else:
            self.unknown.append(name)
        if taken != label:
            raise InputError(
                f'"{name}" is given with two outcomes, by its id and by its decision. Keep the right one.'
            )


def plan_intake(file: CrowdFile, report: OutcomeReport) -> Intake:
    labels = np.array([outcome.label for _, outcome, *_ in report.listed()])
    for rule, broken in file.crowd().target.faults(labels).items():  # another release may have gone live
        if broken.any():
            raise InputError(f"An outcome is {labels[broken][0]:.15g}, but {rule}. No outcome was kept.")
    report, unmatched = _with_dates_matched(file, report)
    intake = Intake(unknown=unmatched)
    _take_by_id(intake, file, report.by_id, report.recurring)
    _take_by_decision(intake, file, report.by_decision)
    return intake


def move_to_end(numbers: Sequence[int], file: CrowdFile) -> None:
    file.outcomes.move_to_end(numbers)


def answered_ids(file: CrowdFile, report: OutcomeReport) -> set[str]:
    """Return the reported ids that have a stored verdict, of the live training, which the outcome can go to."""
    report, unmatched = _with_dates_matched(file, report)
    labels, training = report.by_id, file.crowd().training
    current = (stored for stored in file.decisions.latest_for(labels) if stored.crowd.training == training)
    answered = {each for stored in current for each in stored.ids}
    for earlier in file.outcomes.latest_for(answered):  # a verdict that has its outcome serves only a repeat
        rows = enumerate(earlier.ids)
        answered -= {each for row, each in rows if report.recurring or _outcome(earlier, row) != labels[each]}
    return (answered | {each for each, _ in report.by_decision.values()}) - set(unmatched)


def _with_dates_matched(file: CrowdFile, report: OutcomeReport) -> tuple[OutcomeReport, list[str]]:
    """Return the report with a decision in place of each date, and the id of each dated outcome that has none.

    If an id's latest verdict was asked with no date, an outcome whose date matches no verdict goes by its id alone.
    """
    if not report.by_date:
        return report, []
    asked, latest = _verdicts_by_date(file, {each for each, _ in report.by_date})
    reported = file.outcomes.labels_of(chain.from_iterable(asked.get(key, ()) for key in report.by_date))
    matched, unmatched = [], []
    for each, label, number, date in report.listed():
        if date and (each, date) in asked:  # a case that was decided twice has its outcome counted once
            number = max(asked[each, date], key=lambda found: (found in reported, found))
        if date and not number and latest.get(each) != "":
            unmatched.append(each)
        else:
            matched.append((each, label, number))
    ids, labels, numbers = zip(*matched, strict=True) if matched else ((), (), ())
    return agreed_outcomes(ids, labels, numbers, report.recurring), unmatched


def _verdicts_by_date(
    file: CrowdFile, ids: Collection[str]
) -> tuple[dict[tuple[str, str], list[int]], dict[str, str]]:
    """Return the numbers of these ids' verdicts by id and as-of date, and the as-of date of each id's latest."""
    crowd, found = file.crowd(), file.decisions.index.decisions_on(ids, with_verdict=True)
    asked, latest = defaultdict(list), dict[str, str]()
    for stored in file.decisions.numbered(chain.from_iterable(found.values())):
        for row in reversed(range(len(stored.ids))) if _has_same_labels(stored.crowd, crowd) else ():
            each, date = stored.ids[row], stored.as_of(row)
            asked[each, date].append(int(stored.decisions[row]))
            latest.setdefault(each, date)
    return asked, latest


def _take_by_id(
    intake: Intake, file: CrowdFile, labels: Mapping[str, Outcome], recurring: bool | None
) -> None:
    """Give each label to the latest verdict on its id.

    An id may have an outcome already, and have been decided since with other cells. `recurring` says
    whether that is a new case. If it is None, the same label is a repeat and another is refused.
    """
    crowd, found = file.crowd(), file.decisions.index.decisions_on(labels, 2, with_verdict=True)
    rounds = file.decisions.numbered(numbers[0] for numbers in found.values())
    verdicts = _by_id(each for each in rounds if _has_same_labels(each.crowd, crowd))
    outcomes = _earlier_outcomes(file, labels, verdicts)
    for each, label in labels.items():
        verdict, earlier = verdicts.get(each), outcomes.get(each)
        if verdict and earlier and not _is_same_case(earlier, verdict, label, recurring):
            earlier = None
        intake.take(each, label, verdict, earlier)
    intake.several = sum(len(found[each]) > 1 for each in verdicts)


def _earlier_outcomes(
    file: CrowdFile, ids: Collection[str], verdicts: Mapping[str, Row[StoredRound]]
) -> dict[str, Row[Reported]]:
    """Return each id's latest outcome within its verdict's training. Another may have been live in between."""
    live, crowd_of = file.crowd(), cache(file.releases.get)

    def counts(row_id: str, release: int) -> bool:
        then, verdict = crowd_of(release), verdicts.get(row_id)
        return _has_same_labels(then, live) and (not verdict or then.training == verdict[0].crowd.training)

    return _by_id(file.outcomes.latest_for(ids, counts))


def _take_by_decision(intake: Intake, file: CrowdFile, named: Mapping[int, tuple[str, Outcome]]) -> None:
    verdicts = _by_decision(file.decisions.numbered(named))
    outcomes = _by_decision(file.outcomes.of_decisions(named))
    for number, (row_id, label) in named.items():
        verdict, earlier = verdicts.get(number), outcomes.get(number)
        if verdict:
            stored, row = verdict
            its_id, then, decided = stored.ids[row], stored.crowd, not np.isnan(stored.probability[row])
        elif earlier:  # it has outlived its decision, and can still be corrected
            old, row = earlier
            its_id, then, decided = old.ids[row], file.releases.get(old.release), True
        else:
            raise NotFoundError(
                f"There is no decision {number}, so no outcome was kept. `wocbots decisions` lists them."
            )
        if row_id not in ("", its_id):
            raise InputError(f'Decision {number} was not about the id "{row_id}", so no outcome was kept.')
        file.releases.require_own(then, f"No outcome was kept. Decision {number}")
        usable = decided and _has_same_labels(then, file.crowd())
        intake.take(row_id or str(number), label, *((verdict, earlier) if usable else (None, None)))


def _by_id(groups: Iterable[Group]) -> dict[str, Row[Group]]:
    return {each: (group, row) for group in groups for row, each in enumerate(group.ids)}


def _by_decision(groups: Iterable[Group]) -> dict[int, Row[Group]]:
    return {each: (group, row) for group in groups for row, each in enumerate(group.decisions.tolist())}


def _outcome(reported: Reported, row: int) -> Outcome:
    exposure = reported.exposures[row] if isinstance(reported.exposures, np.ndarray) else reported.exposures
    return Outcome(float(reported.labels[row]), float(exposure))


def _has_same_labels(then: Crowd, now: Crowd) -> bool:
    return then.labels == now.labels


def _is_same_case(
    earlier: Row[Reported], verdict: Row[StoredRound], label: Outcome, recurring: bool | None
) -> bool:
    old, row = earlier
    if recurring is False or (recurring is None and _outcome(*earlier) == label):
        return True
    then, now = _first_opinions(*earlier), _first_opinions(*verdict)
    if not any(abs(then[model] - now[model]) > SAME_OPINION for model in then.keys() & now.keys()):
        return True
    if recurring is None:
        raise InputError(
            f'The id "{old.ids[row]}" had another outcome, and has been decided since with other cells. '
            "Give --recurring if such ids are new cases, or --correcting if these labels replace the old."
        )
    return False


def _first_opinions(group: StoredRound | Reported, row: int) -> dict[tuple[str, str], float]:
    """Return a row's first opinions, by agent and model version."""
    transcript = group.transcript
    return dict(zip(transcript.context.roster.items(), transcript.opinions[0, :, row].tolist(), strict=True))
