"""Explaining why ids that should match don't, in cases that no canonical form could safely repair."""

import re
from collections.abc import Collection, Iterable
from zlib import crc32

from wocbots.data.ids.canonical import EXACT_INTEGERS
from wocbots.data.spelling import fold

_NOISE = re.compile(r"^0+(?=.)|(?<=\d)\.(?=\d{3}\b)")
_PHONE_NUMBER = re.compile(r"[+(]*(?:\d[\s()\u2010-\u2015-]*){7,17}")
_LONG_NUMBER = re.compile(r"[1-9]\d{15,39}", re.ASCII)
_ENOUGH_IDS = 20  # each looks like a float by chance at most half of the time


def near_misses(held: Collection[str], wanted: Iterable[str]) -> int:
    """Count the wanted ids that are not held, but would be if all ids were read `loosely`."""
    exact = set(held)
    missed = [each for each in wanted if each and each not in exact]
    loose = {loosely(each) for each in exact} if missed else set()
    return sum(loosely(each) in loose for each in missed)


def loosely(row_id: str) -> str:
    """Drop an id's leading zeros, thousands points, letter case, phone punctuation and the digits a float loses."""
    if _PHONE_NUMBER.fullmatch(row_id):
        row_id = "".join(filter(str.isdigit, row_id))
    bare = fold(_NOISE.sub("", row_id))
    return repr(float(bare)) if _LONG_NUMBER.fullmatch(bare) else bare


def is_sampled(loose_id: str, one_in: int) -> bool:
    """Return whether the id is in a sample that two sides can agree on without seeing each other's ids."""
    return crc32(loose_id.encode()) % one_in == 0


def matching_step(left: int, total: int) -> str:
    """Return a progress message. The command draws a bar for any step that ends in such a count."""
    return f"Matching ids: {total - left:,} of {total:,}"


def rounding_note(ids: Iterable[str], source: str) -> str:
    """Return a note if the long ids seem to have been floats once. It is no error, as some real ids look the same."""
    long = {int(each) for each in ids if len(each) > 15 and _LONG_NUMBER.fullmatch(each)}
    long = {each for each in long if each >= EXACT_INTEGERS}
    if len(long) < _ENOUGH_IDS or not all(map(_could_be_a_float, long)):
        return ""
    return (
        f"The long ids of {source} seem to have lost their last digits in a "
        "floating-point number or a spreadsheet. If so, few will match: export them again as text."
    )


def _could_be_a_float(number: int) -> bool:
    """Return whether the number is a float written in full, in its shortest form, or in a spreadsheet's 15 digits."""
    digits = str(number).rstrip("0")
    shortest = repr(float(number)).partition("e")[0].replace(".", "").rstrip("0")
    return float(number) == number or digits == shortest or len(digits) <= 15
