"""Checking and cleaning all the text in a message that another organisation wrote."""

from collections.abc import Iterator, Mapping

from google.protobuf.message import Message

from wocbots.data.escaping import printable
from wocbots.data.limits import LONGEST_NAME, check_lengths


def make_printable(message: Message) -> None:
    """Replace the control characters in a message's notes and words. Its lists of names must stay exact."""
    for field, value in message.ListFields():
        if isinstance(value, str):
            setattr(message, field.name, printable(value))
        elif field.message_type and not isinstance(value, Mapping):
            for each in [value] if isinstance(value, Message) else value:
                make_printable(each)


def require_short_texts(message: Message) -> None:
    """Refuse a message that holds any text which is too long to store as a name."""
    for name, texts in _texts_in(message):
        check_lengths(texts, LONGEST_NAME, f'text in "{name}"', "Shorten it.")


def _texts_in(message: Message) -> Iterator[tuple[str, list[str]]]:
    for field, value in message.ListFields():
        if field.type not in (field.TYPE_STRING, field.TYPE_MESSAGE):
            continue
        if isinstance(value, Mapping):
            yield field.name, [key for key in value if isinstance(key, str)]
            value = value.values()
        values = [value] if isinstance(value, str | Message) else list(value)
        yield field.name, [each for each in values if isinstance(each, str)]
        for each in values:
            if isinstance(each, Message):
                yield from _texts_in(each)
