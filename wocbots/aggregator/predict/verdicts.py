"""Verdicts spelled out row by row, for callers who send their rows as JSON.

The fields of a `Verdict` are described in protos/wocbots/v1/aggregator.proto.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from wocbots.aggregator.predict.request_batch import Decided
from wocbots.crowd.explain.reasons import reasons_of
from wocbots.crowd.tally import CONFIDENCE, absent_from
from wocbots.targets.target import Prediction


@dataclass(frozen=True, kw_only=True)
class Verdict(Prediction):
    """The answer for one row."""

    id: str
    confidence: str
    absent: Mapping[str, str]
    decision: int
    release: int
    reasons: tuple[str, ...]


def verdicts_in(rounds: Sequence[Decided], threshold: float | None) -> Iterator[Verdict]:
    """Yield each row's verdict, at this threshold or else the release's."""
    for decided in rounds:
        crowd, verdicts = decided.crowd, decided.verdicts
        for row, (row_id, figure) in enumerate(zip(decided.ids, verdicts.probability.tolist(), strict=True)):
            yield Verdict(
                **vars(crowd.spelled_out(figure, (each[row] for each in verdicts.details), threshold)),
                id=row_id,
                confidence=CONFIDENCE[verdicts.level[row]],
                absent=absent_from(crowd, decided.transcript, row) if verdicts.absent.codes[row] >= 0 else {},
                decision=decided.first_decision and decided.first_decision + row,
                release=crowd.version,
                reasons=reasons_of(verdicts.reasons, row),
            )


def notes_in(rounds: Sequence[Decided]) -> dict[str, str]:
    """Return a sentence on each party or column whose data may mislead."""
    return {subject: note for decided in rounds for subject, note in decided.verdicts.notes.items()}
