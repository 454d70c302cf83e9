"""Reading the flags whose value has two parts. `usage` is the message for a value that has not."""

from wocbots.errors import InputError


def read_two_numbers(text: str | None, usage: str) -> tuple[float, float] | None:
    """Read a value such as 5:1."""
    if text is None:
        return None
    try:
        first, second = map(float, text.split(":"))
    except ValueError:
        raise InputError(f'{usage} Got "{text}".') from None
    return first, second


def read_by_column(stated: list[str] | None, usage: str) -> list[tuple[str, str]]:
    """Read values such as zip=category."""
    parts = [each.rpartition("=") for each in stated or ()]
    if not all(name for name, _, _ in parts):
        raise InputError(usage)
    return [(name, word.strip().lower()) for name, _, word in parts]
