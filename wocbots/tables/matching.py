"""Matching rows by id, which is always done as text."""

import re
from collections.abc import Collection, Iterable

_NOISE = re.compile(r"^0+(?=.)|\.0+$")


def near_misses(held: Collection[str], wanted: Iterable[str]) -> int:
    """How many wanted ids are not held, but would be if leading zeros, letter case and a final ".0" didn't count."""
    exact = set(held)
    missed = [each for each in wanted if each and each not in exact]
    loose = {_loosely(each) for each in exact} if missed else set()
    return sum(_loosely(each) in loose for each in missed)


def _loosely(row_id: str) -> str:
    return _NOISE.sub("", row_id).casefold()
