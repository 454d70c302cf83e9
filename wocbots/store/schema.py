"""The formats of a crowd and of a party's state. Their tables are in tables.py."""

from typing import TYPE_CHECKING

from wocbots.store.migrations import crowd_2, crowd_3, crowd_4, crowd_6, models
from wocbots.store.sqlite.format import Format

if TYPE_CHECKING:
    from sqlalchemy import MetaData


def _crowd_tables() -> "MetaData":
    from wocbots.store.tables import CROWD  # which loads SQLAlchemy, as reading a file doesn't

    return CROWD


def _party_tables() -> "MetaData":
    from wocbots.store.tables import PARTY

    return PARTY


CROWD_FILE = Format(
    "crowd file",
    "wocbots fit",
    int.from_bytes(b"WoCc"),
    _crowd_tables,
    (
        crowd_2.hear_from_the_aggregator,
        crowd_3.number_decisions_and_releases,
        crowd_4.crowd_3_to_4,
        crowd_4.keep_times_asked,
        crowd_6.crowd_5_to_6,
    ),
    stored_as="crowd",
)
MODEL_FILE = Format(
    "party's model file",
    "wocbots serve agent",
    int.from_bytes(b"WoCm"),
    _party_tables,
    (models.mark_as_newer, models.models_2_to_3, models.models_3_to_4),
    stored_as="party's state",
)
