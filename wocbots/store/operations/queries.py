"""What a crowd file is asked about its decisions and its agents. The caller holds the transaction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from wocbots.crowd.answers import Decision, DecisionSearch, QuestionStatus, Status
from wocbots.crowd.explain.explanation import Explanation, explain
from wocbots.crowd.explain.reasons import reasons_of
from wocbots.crowd.rules.registry import rules_of, unit_named
from wocbots.crowd.tally import CONFIDENCE, tally
from wocbots.data.arrays import Floats, Ints
from wocbots.errors import NotFoundError
from wocbots.store.crowd.decisions import StoredRound
from wocbots.store.crowd.file import CrowdFile
from wocbots.store.sql import ALL

ROWS_CORRELATED = 20_000
FEWEST_ROWS_SHARED = 10


def replay(file: CrowdFile, number: int) -> Explanation:
    for stored in file.decisions.numbered([number]):
        (row_id,), origin = stored.ids, stored.origin
        on_its_id = file.about(stored.crowd.question).decisions.index.decisions_on([row_id])
        story = explain(stored.crowd, stored.transcript, 0, row_id, origin.threshold, table=stored.table)
        figure, *details = (float(each[0]) for each in (stored.probability, *stored.details))
        return replace(
            story,
            **vars(stored.crowd.spelled_out(figure, details, origin.threshold)),
            decision=number,
            decided_at=stored.held_at,
            as_of=stored.as_of(0),
            caller=origin.caller,
            other_decisions=len(on_its_id.get(row_id, ())) - bool(row_id),
            reasons=reasons_of(stored.reasons, 0),
            outcome=stored.crowd.labels.spelled(file.outcomes.labels_of([number]).get(number)),
        )
    raise NotFoundError(f"There is no decision {number}. `wocbots decisions` lists those that there are.")


def replay_latest(file: CrowdFile, row_id: str) -> Explanation:
    for (number,) in file.decisions.index.decisions_on([row_id], 1, with_verdict=True).values():
        return replay(file, number)
    for (number,) in file.decisions.index.decisions_on([row_id], 1).values():
        raise NotFoundError(
            f'The id "{row_id}" was asked about, but got no verdict. To see why, explain decision {number}.'
        )
    raise NotFoundError(
        f'No verdict on the id "{row_id}" is stored. An aggregator stores those that it gives.'
    )


def find_decisions(file: CrowdFile, search: DecisionSearch) -> list[Decision]:
    """Return a page of the decisions that a search finds, newest first."""
    before, until = search.before or ALL, search.until or "9"
    if search.row:
        numbers = [number for number in numbers_searched(file, search) if number < before]
        rounds = (each for each in file.decisions.numbered(numbers) if search.since <= each.held_at < until)
    else:
        rounds = (each for each in file.decisions.newest(search.most, before, search.since, until))
    return list(
        islice((each for stored in rounds for each in reversed(_decisions_in(file, stored))), search.most)
    )


def count_decisions(file: CrowdFile, search: DecisionSearch) -> int:
    """Count all that the search finds, on however many pages."""
    if search.row and (search.since or search.until):
        return len(find_decisions(file, replace(search, most=ALL)))
    if search.row:
        return len(file.decisions.index.decisions_on([search.row]).get(search.row, []))
    return file.decisions.count(search.since, search.until)


def decision(file: CrowdFile, number: int) -> Decision:
    stored = _numbered(file, number)
    return _decisions_in(file.about(stored.crowd.question), stored)[0]


def find_decision(file: CrowdFile, search: DecisionSearch, number: int) -> list[Decision]:
    """Return that decision, if it fits the rest of the search."""
    file.releases.require_own(_numbered(file, number).crowd, f"Decision {number}")
    found = find_decisions(file, replace(search, most=1, before=number + 1))
    return [each for each in found if each.decision == number]


def find_page(file: CrowdFile, search: DecisionSearch) -> tuple[list[Decision], Sequence[int]]:
    """Return a page of decisions, with the rising numbers that lead to the pages on either side."""
    numbers = numbers_searched(file, search)
    if not search.row:  # then they are a span, which may have gaps
        newer = file.decisions.numbers_from(max([search.before, *numbers[:1]]), search.most)
        numbers = sorted({*numbers[:1], *(each for each in newer if each in numbers)})
    return find_decisions(file, search), numbers


def numbers_searched(file: CrowdFile, search: DecisionSearch) -> Sequence[int]:
    """Return the numbers, rising, among which all the pages of a search lie."""
    span = file.decisions.span(search.since, search.until or "9")
    if not search.row:
        return span
    numbers = file.decisions.index.decisions_on([search.row], before=span.stop).get(search.row, [])
    return [number for number in reversed(numbers) if number in span]


def _numbered(file: CrowdFile, number: int) -> StoredRound:
    if (stored := next(file.decisions.numbered([number]), None)) is None:
        raise NotFoundError(f"There is no decision {number}. Check the number, or search by id.")
    return stored


def _decisions_in(file: CrowdFile, stored: StoredRound) -> list[Decision]:
    crowd, origin, numbers = stored.crowd, stored.origin, stored.decisions.tolist()
    verdicts = tally(crowd, stored.transcript, threshold=origin.threshold).verdicts
    outcomes, absences = file.outcomes.labels_of(numbers), [*verdicts.absent.names, ""]
    said = [
        crowd.spelled_out(figure, details, origin.threshold)
        for figure, *details in np.column_stack([stored.probability, *stored.details]).tolist()
    ]
    return [
        Decision(
            *(number, stored.ids[row], stored.held_at, origin.caller, crowd.version),
            each.prediction,
            CONFIDENCE[verdicts.level[row]],
            absences[verdicts.absent.codes[row]],
            crowd.labels.spelled(outcomes.get(number)),
            stored.log_id,
            each.probability,
            reasons_of(stored.reasons, row),
            stored.as_of(row),
            crowd.labels.target,
            unit_named(rules_of(crowd).unit).quantity if crowd.target.has_classes else "prediction",
            *(each.probabilities, each.value, each.lower, each.upper),
            crowd.labels.task,
            threshold=crowd.target.stated_threshold(origin.threshold),
        )
        for row, (number, each) in enumerate(zip(numbers, said, strict=True))
    ]


def count_trained(file: CrowdFile, prints: Ints, release: int = 0) -> int:
    rows = file.training_rows.read(file.runnable(release), with_ids=False)
    return int(np.isin(prints, rows.fingerprints).sum())


def correlate(file: CrowdFile, release: int = 0) -> tuple[list[str], Floats]:
    """Return the agents, and the correlation (agents, agents) of their first opinions in training."""
    crowd = file.runnable(release)
    first = file.training_rows.read(crowd, with_ids=False).final.opinions[: crowd.target.outputs]
    sample = np.random.default_rng(0).permutation(first.shape[-1])[:ROWS_CORRELATED]
    centred = [each - each.mean() for each in (pd.DataFrame(output[:, sample].T) for output in first)]
    correlations = pd.concat(centred).corr(min_periods=FEWEST_ROWS_SHARED)
    return [agent.name for agent in crowd.agents], correlations.to_numpy(np.float32)


def status(file: CrowdFile, release: int = 0) -> Status:
    """Return the part of a release's status that is stored. It lists no members."""
    if crowd := file.releases.get(release) if release else file.releases.live():
        file = file.about(crowd.question)
    questions = {name: _question_status(file.about(name), name) for name in file.questions.names()}
    newest = file.releases.newest_number()
    whole = Status(
        *((), "", 0, 0, 0),
        newest_release=newest,
        notes=file.continuity.loss_notes(),
        question=file.releases.get(newest).question if newest else "",
        questions=tuple(questions.values()),
    )
    if crowd is None:
        return whole
    return replace(
        whole,
        rules=crowd.settings.rules,
        trust_version=crowd.version,
        verdicts=questions[crowd.question].decisions,
        outcomes=questions[crowd.question].outcomes,
        target=crowd.labels.target,
        task=crowd.labels.task,
    )


def _question_status(file: CrowdFile, name: str) -> QuestionStatus:
    live = file.releases.live()
    target = (live or file.releases.get(file.releases.newest_number())).labels.target
    return QuestionStatus(
        name, target, live.version if live else 0, file.decisions.count(), file.outcomes.count()
    )
