"""What a party's owner allows."""

from dataclasses import dataclass

TRAININGS_A_MONTH = 20  # for several questions and their retries. One attack on eight columns took 89.


@dataclass(frozen=True)
class Terms:
    refuses: tuple[str, ...] = ()  # the parties that may not hear its opinions
    look_ups_a_day: int | None = None
    keep_days: float | None = None  # of its log of what it was asked
    trust_clock: bool = False  # whether `keep_days` believes the machine's clock at this start
    trainings_a_month: int = TRAININGS_A_MONTH  # in any 30 days
