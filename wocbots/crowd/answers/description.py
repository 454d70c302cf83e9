"""What a release needs in order to predict, and to be trained again."""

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
    needs_ids: bool  # whether parties look the rows up by id
    columns: tuple[Column, ...]  # that each request must bring
    base_rate: float  # the share of positive labels in training, or the mean label
    most_rows: int  # that one request should have
    fingerprinted: tuple[Column, ...]  # the columns by which a training row is recognised
    agents_digest: str  # changes whenever the agents do
    time_column: Column | None = None  # which a request may hold, to have parties answer as of its dates
    threshold: float = 0.5  # the release's own
    group_column: str = ""  # the column of groups that training was given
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
        threshold=crowd.threshold,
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
