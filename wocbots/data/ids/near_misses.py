"""Why ids that are meant to match don't, where no canonical form could safely make them."""

import re
from collections.abc import Collection, Iterable
from zlib import crc32

from wocbots.data.ids.canonical import EXACT_INTEGERS
from wocbots.data.spelling import fold

_NOISE = re.compile(r"^0+(?=.)|(?<=\d)\.(?=\d{3}\b)")
_PHONE_NUMBER = re.compile(r"[+(]*(?:\d[\s()\u2010-\u2015-]*){7,17}")
_LONG_NUMBER = re.compile(r"[1-9]\d{15,39}", re.ASCII)
_ENOUGH_IDS = 20  # of which each would be a float by a chance of a half at most


def near_misses(held: Collection[str], wanted: Iterable[str]) -> int:
    """How many wanted ids are not held, but would be if they were read `loosely`."""
    exact = set(held)
    missed = [each for each in wanted if each and each not in exact]
    loose = {loosely(each) for each in exact} if missed else set()
    return sum(loosely(each) in loose for each in missed)


def loosely(row_id: str) -> str:
    """An id without leading zeros, thousands points, letter case, a phone number's marks, or digits a float loses."""
    if _PHONE_NUMBER.fullmatch(row_id):
        row_id = "".join(filter(str.isdigit, row_id))
    bare = fold(_NOISE.sub("", row_id))
    return repr(float(bare)) if _LONG_NUMBER.fullmatch(bare) else bare


def is_sampled(loose_id: str, one_in: int) -> bool:
    """A sample that two sides can agree on without seeing each other's ids."""
    return crc32(loose_id.encode()) % one_in == 0


def matching_step(left: int, total: int) -> str:
    """As progress is told. The command draws a bar for a step that ends in such a count."""
    return f"Matching ids: {total - left:,} of {total:,}"


def rounding_note(ids: Iterable[str], source: str) -> str:
    """What one side can tell alone: its long ids were floats once. Some real ids look so too, hence no error."""
    long = {int(each) for each in ids if len(each) > 15 and _LONG_NUMBER.fullmatch(each)}
    long = {each for each in long if each >= EXACT_INTEGERS}
    if len(long) < _ENOUGH_IDS or not all(map(_could_be_a_float, long)):
        return ""
    return (
        f"The long ids of {source} seem to have lost their last digits in a "
        "floating-point number or a spreadsheet. If so, few will match: export them again as text."
    )


def _could_be_a_float(number: int) -> bool:
    """Written in full, in the fewest digits that tell it from the next, or in a spreadsheet's 15."""
    digits = str(number).rstrip("0")
    shortest = repr(float(number)).partition("e")[0].replace(".", "").rstrip("0")
    return float(number) == number or digits == shortest or len(digits) <= 15
