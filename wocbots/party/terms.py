"""What a party's owner allows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Terms:
    refuses: tuple[str, ...] = ()  # the parties that may not hear its opinions
    look_ups_a_day: int | None = None
    keep_days: float | None = None  # of its log of what it was asked
    trust_clock: bool = False  # whether `keep_days` believes the machine's clock at this start
