"""Shortening users' long names, so that they fit and can still be told apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

CUT = "..."


def shortened(name: str, most: int = 40) -> str:
    """Shorten a name that stands alone, and keep both its ends. For names that stand together, use `short_names`."""
    return name if len(name) <= most else CUT.join(_ends(name, most))


def short_names(names: Iterable[str], most: int = 40) -> dict[str, str]:
    """Return a short form of each name, with no two alike.

    Names that have the same ends show the stretch in which they differ, and their ends too if that is not enough.
    """
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[shortened(name, most)].append(name)
    plain = {group[0]: text for text, group in alike.items() if len(group) == 1}
    middles = {
        name: text for group in alike.values() if group[1:] for name, text in _middles(group, most).items()
    }
    short = plain | middles
    if len(set(short.values())) == len(short):
        return short
    return plain | {name: middle.join(_ends(name, most)) for name, middle in middles.items()}


def _ends(name: str, most: int) -> tuple[str, str]:
    return name[: most // 2 - 2], name[1 - most // 2 :]


def _middles(names: Sequence[str], most: int) -> dict[str, str]:
    """Return the stretch in which each name differs from the others, with a little of what they share around it."""
    before = _shared_start(names)
    after = _shared_start([name[len(before) :][::-1] for name in names])
    start, end = (len(shared) - _context(shared, most // 4) for shared in (before, after))
    middles = {name: name[start : len(name) - end] for name in names}
    short = short_names(middles.values(), most)
    return {name: f"{CUT}{short[middle]}{CUT}" for name, middle in middles.items()}


def _shared_start(names: Sequence[str]) -> str:
    first, last = min(names), max(names)
    differ = (place for place, letter in enumerate(first) if letter != last[place])
    return first[: next(differ, len(first))]


def _context(shared: str, most: int) -> int:
    """Return how many of these last characters to show beside a difference: up to `most`, in whole words if any fit."""
    last = shared[-most:]
    return len(last.partition(" ")[2] if " " in last else last)
