"""How big a crowd, and what is asked of it, may be."""

from typing import Literal

from wocbots.errors import LimitError, NotFoundError

ROWS_A_REQUEST = 100_000  # of predictions or outcomes; a stream may hold any number of requests
PAGE = 10_000  # decisions or releases in one answer
TRAINING_ROWS = 1_000_000
QUESTIONS = 32
AGENTS = 1000
AGENTS_A_PARTY = 100
NODES_AN_AGENT = 32
REASONS = 20  # for one verdict
LONGEST_REASON = 200  # in characters
LONGEST_REQUEST_ID = 200


def require_within(count: int, limit: int, what: str, fix: str, error: type[LimitError] = LimitError) -> None:
    if count > limit:
        raise error(f"{count:,} {what} is past the limit of {limit:,}. {fix}")


def require_few_enough_to_train(rows: int) -> None:
    require_within(rows, TRAINING_ROWS, "training rows", "Train on a sample.")


def checked_number(number: int, noun: Literal["decision", "release"]) -> int:
    if not 1 <= number < 2 ** (32 if noun == "release" else 63):
        raise NotFoundError(f"There is no {noun} {number}. `wocbots {noun}s` lists those that there are.")
    return int(number)
