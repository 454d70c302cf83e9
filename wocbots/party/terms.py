"""What a party's owner allows."""

from dataclasses import dataclass

TRAININGS_A_MONTH = 20  # for several questions and their retries
PROBED_IDS_A_MONTH = 100_000  # more than the rows of an evaluation that leaves out each party in turn


@dataclass(frozen=True)
class Terms:
    refuses: tuple[str, ...] = ()  # the parties that may not hear its opinions
    look_ups_a_day: int | None = None
    keep_days: float | None = None  # of its log of what it was asked
    trust_clock: bool = False  # whether `keep_days` believes the machine's clock at this start
    trainings_a_month: int = TRAININGS_A_MONTH  # in any 30 days
    # By default there is no limit on a model that was sent the labels, since it hears each request's own columns.
    probed_ids_a_month: int | None = None
