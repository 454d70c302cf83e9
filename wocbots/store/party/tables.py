"""The table by which a party's nodes share their keys."""

from sqlalchemy import Table

from wocbots.store.tables import BLOB, TEXT, _columns, _key
from wocbots.store.tables import PARTY as PARTY

# `keep_existing` lets this definition give way to one in tables.py.
Table("constants", PARTY, _key("name", TEXT), *_columns(value=BLOB), keep_existing=True)
