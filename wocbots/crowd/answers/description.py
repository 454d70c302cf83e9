"""What a release needs in order to predict, and to be trained again.

A `Description` is a DescribeResponse, which is described in protos/wocbots/v1/aggregator.proto.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.limits import ROWS_A_REQUEST
from wocbots.crowd.rules.registry import rules_of
from wocbots.data.columns.column import Column, Labels


@dataclass(frozen=True)
class Description:
    """What a prediction needs and gives."""

    labels: Labels
    id_column: str
    needs_ids: bool
    columns: tuple[Column, ...]
    base_rate: float
    most_rows: int
    fingerprinted: tuple[Column, ...]
    agents_digest: str
    time_column: Column | None = None
    threshold: float | None = None
    group_column: str = ""
    question: str = ""


def describe(crowd: Crowd, without: Iterable[str] = ()) -> Description:
    absent = rules_of(crowd).excluded(crowd, without)
    roster = [agent for agent in crowd.agents if agent.name not in absent]
    return Description(
        crowd.labels,
        crowd.schema.id_column,
        any(agent.party for agent in roster),
        tuple(crowd.columns_for(roster)),
        crowd.base_rate,
        ROWS_A_REQUEST,
        crowd.schema.fingerprinted,
        crowd.agents_digest,
        time_column=crowd.schema.date_column if any(agent.party for agent in roster) else None,
        threshold=crowd.target.stated_threshold(crowd.threshold),
        group_column=crowd.schema.group_column,
        question=crowd.question,
    )


@dataclass(frozen=True)
class TrainingColumns:
    """The columns that a release was trained with, beside its ids and labels. Later trainings reuse them."""

    group: str = ""
    time: str = ""
    weight: str = ""
    own: tuple[str, ...] = ()  # those that come with each request
    labels: Labels | None = None  # for their task, exposure and range


def training_columns(crowd: Crowd) -> TrainingColumns:
    schema = crowd.schema
    time = schema.date_column.name if schema.date_column else ""
    own = tuple(column.name for column in crowd.columns_for(crowd.agents))
    return TrainingColumns(schema.group_column, time, schema.weight_column, own, crowd.labels)
