"""What `forget` removed, and which parties have confirmed it.

The fields of these records are described in protos/wocbots/v1/records.proto.
"""

from dataclasses import dataclass, field

from wocbots.errors import counted


@dataclass(frozen=True)
class Confirmation:
    """Where one party stands in one erasure."""

    party: str
    confirmed_at: str
    note: str = ""


@dataclass(frozen=True)
class ErasureReceipt:
    """The record of one `forget`. It holds no id."""

    number: int
    made_at: str
    made_by: str
    ids: int
    removed: str
    parties: tuple[Confirmation, ...] = ()

    @property
    def awaited(self) -> list[str]:
        return [each.party for each in self.parties if not each.confirmed_at]


@dataclass(frozen=True)
class Forgotten:
    """What `forget` removed."""

    decisions: int
    outcomes: int
    trainings: int
    unknown: tuple[str, ...]
    receipt: ErasureReceipt | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        records = f"{counted(self.decisions, 'decision')}, {counted(self.outcomes, 'outcome')}"
        return f"{records} and the ids' entries in {counted(self.trainings, 'training')}"
