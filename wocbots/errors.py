"""Every error raised on purpose. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class WocbotsError(Exception):
    """The base of all our errors. Its message is fit to show to a user."""


class InputError(WocbotsError, ValueError):
    """A table, file, option or request is wrong."""


class NotFoundError(WocbotsError):
    """A request names something that does not exist, such as a round that is not open."""


class StateError(WocbotsError):
    """The request is fine, but not now: the crowd is untrained, say, or a name is taken."""


class RemovedError(StateError):
    """A node's agents were taken out of the crowd on purpose, so the node has nothing more to do."""


class StorageError(StateError):
    """A file can't be read or written: the disk is full, say."""


class UnavailableError(StateError):
    """An aggregator can't take the call just now. The same call may be sent again, to it or to another."""


class LimitError(WocbotsError):
    """A stated limit was passed."""


class BusyError(LimitError):
    """Too much is under way. The same request may pass later."""


class DeniedError(WocbotsError):
    """The caller may not do this."""


class TokenError(DeniedError):
    """The caller's token is missing, damaged, expired or revoked."""


class UnreachableError(WocbotsError):
    """A service did not answer in time."""


class VerdictWarning(UserWarning):
    """The verdicts are given, but something about their data or their roster bears on them."""


class AgentError(WocbotsError):
    """An agent can't go on with a round. The round is run again without it."""

    def __init__(self, agent: str, reason: str) -> None:
        super().__init__(f"{agent} sits out: {reason}")
        self.agent = agent
        self.reason = reason


def not_installed(module: str, needed_by: str = "This") -> StateError:
    return StateError(
        f"{needed_by} needs the Python module {module}, which is not installed. If this is the small install for "
        "parties, add the rest with `pip install .` in the source of WoC-Bots, or use the full image."
    )


def require_installed(*modules: str, needed_by: str) -> None:
    """Raise unless these modules are installed, without loading them."""
    for module in modules:
        if not find_spec(module):
            raise not_installed(module, needed_by)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest known name, or else the first few."""
    known = list(known)
    if nearest := get_close_matches(name, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    listed = ", ".join(f'"{each}"' for each in known[:12])
    return f"Choose from {listed}{', ...' if len(known) > 12 else '.'}" if known else "There are none."


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
