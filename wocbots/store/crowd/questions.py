"""The questions that a crowd answers. Each release, and so each decision and outcome, belongs to one."""

from collections.abc import Collection

from wocbots.crowd import limits
from wocbots.data.escaping import printable
from wocbots.data.spelling import fold
from wocbots.errors import InputError, NotFoundError, did_you_mean
from wocbots.store.crowd.table import Table
from wocbots.store.sql import Sql

LONGEST_NAME = 100


class QuestionTable(Table):
    """Tables whose queries are about one question, which for "" is the crowd's first."""

    def __init__(self, sql: Sql, question: str = "") -> None:
        super().__init__(sql)
        self._name = question

    @property
    def _question(self) -> int:
        """Return the question's number, which no row has until the question has a release."""
        if not self._name:
            return 1
        return Questions(self._sql).number_of(self._name)


class Questions(Table):
    def names(self) -> list[str]:
        """Return the names, in the order in which the questions were started."""
        return self._sql.column("SELECT name FROM questions ORDER BY number")

    def number_of(self, name: str) -> int:
        return self._sql.value("SELECT number FROM questions WHERE name = :name", name=name) or 0

    def start(self, name: str) -> int:
        """Add the question if it is new, and return its number."""
        return self.number_of(name) or self._sql.insert_numbered(
            "questions", name=name, decisions=0, weighed=0
        )


def find_question(name: str, known: Collection[str], may_be_new: bool = False) -> str:
    """Return the known spelling of a name, whatever its case. For "" it is the first question, if there is one."""
    if not name:
        return next(iter(known), "")
    if found := next((each for each in known if fold(each) == fold(name)), ""):
        return found
    if not may_be_new:
        raise NotFoundError(f'The crowd has no question "{name[:LONGEST_NAME]}". {_choices(name, known)}')
    if len(name) > LONGEST_NAME or name != printable(name).strip():
        raise InputError(
            f"A question's name is one line of up to {LONGEST_NAME} characters, with no space at either end."
        )
    limits.require_within(len(known) + 1, limits.QUESTIONS, "questions", "Serve the rest as another crowd.")
    return name


def notes_on_start(question: str, before: Collection[str]) -> list[str]:
    """Return a note if a training has started a question beside those that there were `before`."""
    if not before or question in before:
        return []
    return [f'This training started the question "{question}", beside {_quoted(before)}.']


def _quoted(names: Collection[str]) -> str:
    return ", ".join(f'"{each}"' for each in names)


def _choices(name: str, known: Collection[str]) -> str:
    if not known:
        return "It is not trained yet."
    hint, listed = did_you_mean(name, known), _quoted(known)
    return f"{hint} It has {listed}." if hint.endswith("?") else f"It has {listed}."
