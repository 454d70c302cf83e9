"""The JSON that callers send and get. Answers that are not here are the library's own dataclasses."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema

from wocbots.aggregator.predict.requests import Request
from wocbots.aggregator.predict.verdicts import Verdict
from wocbots.client.records import read_as_of, read_outcomes
from wocbots.crowd.answers import Batch, OutcomeReport, agreed_outcomes
from wocbots.crowd.limits import LONGEST_REQUEST_ID, REASONS, ROWS_A_REQUEST
from wocbots.data.columns.column import Labels
from wocbots.data.ids.canonical import EXACT_INTEGERS, read_id
from wocbots.errors import InputError

LAST_RELEASE, LAST_DECISION = 2**32 - 1, EXACT_INTEGERS - 1
QUESTION = "The name of the question that the request is about. The default is the crowd's first question."

_ONE_ERROR = {
    "custom_error_type": "cell",
    "custom_error_message": "Input should be a number, text or a boolean",
}
# Every number becomes a float, as it does over gRPC, so that both read a cell alike.
Cell = Annotated[str | float | bool, GetPydanticSchema(lambda kind, build: build(kind) | _ONE_ERROR)]
# JSON Schema counts 2.0 as an integer, and pydantic's strict mode doesn't.
_WHOLE = BeforeValidator(
    lambda value: int(value) if isinstance(value, float) and value.is_integer() else value
)
_ROWS = Field(min_length=1, max_length=ROWS_A_REQUEST, fail_fast=True)
# Pydantic holds the interpreter's lock until it calls Python, so this lets other requests in between two rows.
_GIVE_WAY = AfterValidator(lambda row: row)
Row = Annotated[dict[str, Cell | None], _GIVE_WAY]


class _Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class PredictRequest(_Body):
    """Rows to decide."""

    rows: Annotated[list[Row], _ROWS] = Field(examples=[[{"customer": "000042"}]])
    """The rows to decide. Each maps the same column names, including the id column, to its cells.

    Null is a blank. Write ids as strings.
    """
    question: str = Field("", description=QUESTION)
    request_id: str = Field("", max_length=LONGEST_REQUEST_ID)
    """A unique id for the request, which may be given here in place of the header Idempotency-Key."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """The least probability that gives the positive label. The default is the release's threshold."""
    reasons: Annotated[int, Field(ge=0, le=REASONS), _WHOLE] = 0
    """The most reasons to give for each verdict."""
    what_if: bool = False
    """Whether the request is a what-if, which stores no decisions."""
    without: list[str] = Field([], fail_fast=True)
    """The names of agents, parties or columns to leave out. Naming any makes the request a what-if."""
    release: Annotated[int, Field(ge=0, le=LAST_RELEASE), _WHOLE] = 0
    """The number of a release to use in place of the live one. Naming one makes the request a what-if."""

    def request(self, idempotency_key: str) -> Request:
        if idempotency_key and self.request_id not in ("", idempotency_key):
            raise InputError("The Idempotency-Key and the request_id differ. Give just one.")
        batch = Batch(
            len(self.rows),
            without=self.without,
            release=self.release,
            what_if=self.what_if,
            threshold=self.threshold,
            request_id=idempotency_key or self.request_id,
            reasons=self.reasons,
        )
        return Request(batch, self.rows)


class PredictResponse(BaseModel):
    """A verdict for each row, in order, and a sentence on each party or column whose data may mislead."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    verdicts: Iterable[Verdict]  # each is made as it is written, which also lets other requests in
    notes: list[str]


class Outcome(_Body):
    """What really happened in one case. Give its id, its decision or both."""

    outcome: Cell
    """The true label, written as it was in training."""
    id: str = ""
    """The id of the row. With no decision and no date, the outcome goes to the latest decision on this id."""
    decision: Annotated[int, Field(ge=0, le=LAST_DECISION), _WHOLE] = 0
    """The number of the decision that the outcome belongs to."""
    as_of: str = ""
    """The date that the id was asked as of, such as 2030-01-31."""
    exposure: float | None = None
    """The time at risk in which a count or an amount arose. It is needed if the crowd was trained with one."""


class OutcomesRequest(_Body):
    """What really happened."""

    outcomes: Annotated[list[Annotated[Outcome, _GIVE_WAY]], _ROWS] = Field(
        examples=[[{"id": "000042", "outcome": "no"}]]
    )
    """The outcomes to store."""
    question: str = Field("", description=QUESTION)
    recurring: bool | None = None
    """Whether ids that have an outcome already, and were decided again with other cells, are new cases."""

    def report(self, labels: Labels) -> OutcomeReport:
        """Return the outcomes, with their labels read as those of a table are."""
        cells, exposures = [each.outcome for each in self.outcomes], [each.exposure for each in self.outcomes]
        return agreed_outcomes(
            [read_id(each.id) for each in self.outcomes],
            read_outcomes(labels, cells, exposures, "outcomes[{}].outcome"),
            [each.decision for each in self.outcomes],
            self.recurring,
            [read_as_of(each.as_of) for each in self.outcomes],
        )


class Health(BaseModel):
    status: Literal["serving"] = Field(description='Always "serving". An unhealthy aggregator answers 503.')
