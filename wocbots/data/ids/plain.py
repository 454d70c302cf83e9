"""Plain ids, which are only ASCII letters and digits. Most are, and one test of them all spares work on each."""

from collections.abc import Sequence


def are_plain(ids: Sequence[str]) -> bool:
    return (whole := "".join(ids)).isascii() and whole.encode().isalnum()
