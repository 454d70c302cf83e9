"""The tables by which a party shares its keys, limits its trainings, prunes its models and remembers erasures."""

from sqlalchemy import Table

from wocbots.store.tables import BLOB, INT, TEXT, _columns, _key
from wocbots.store.tables import PARTY as PARTY

Table("constants", PARTY, _key("name", TEXT), *_columns(value=BLOB))  # on which all its nodes must agree
Table("trainings", PARTY, _key("number"), *_columns(begun_at=TEXT, rows=INT, what=TEXT, refused=INT))
Table("live_versions", PARTY, _key("version", TEXT))
Table("forgotten", PARTY, _key("digest"))  # of the forgotten ids that the owner's table still has
