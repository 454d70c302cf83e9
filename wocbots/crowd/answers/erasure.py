"""What `forget` removed, and which parties have confirmed it."""

from dataclasses import dataclass, field

from wocbots.errors import counted


@dataclass(frozen=True)
class Confirmation:
    """Where one party stands in one erasure."""

    party: str
    confirmed_at: str  # in UTC; empty until the party has confirmed
    note: str = ""  # why it has not


@dataclass(frozen=True)
class ErasureReceipt:
    """The record of one `forget`. It holds no id."""

    number: int
    made_at: str  # in UTC
    made_by: str
    ids: int  # how many were named
    removed: str  # from the crowd, in words; empty if the erasure was cut short
    parties: tuple[Confirmation, ...] = ()

    @property
    def awaited(self) -> list[str]:
        return [each.party for each in self.parties if not each.confirmed_at]


@dataclass(frozen=True)
class Forgotten:
    """What `forget` removed."""

    decisions: int
    outcomes: int
    trainings: int  # that had one of the ids among their rows
    unknown: tuple[str, ...]  # the ids that nothing held
    receipt: ErasureReceipt | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        records = f"{counted(self.decisions, 'decision')}, {counted(self.outcomes, 'outcome')}"
        return f"{records} and the ids' entries in {counted(self.trainings, 'training')}"
