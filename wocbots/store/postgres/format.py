"""The tables by which a schema states its format, and by which its writers keep track of each other."""

from wocbots.errors import InputError, StorageError
from wocbots.store.postgres.session import Session
from wocbots.store.postgres.url import PostgresUrl
from wocbots.store.sql import OutageError
from wocbots.store.sqlite.format import Format

# `generation` counts the changes that aggregators must apply. `home` is `HOME` as it was at the last write.
OWN_TABLES = {
    "store_format": "kind bigint, version integer, generation integer, home text",
    "store_writers": "writer text PRIMARY KEY, serial bigint, written_at timestamptz",
    "store_locks": "name text PRIMARY KEY, token text",
}
# It changes when the tables come from a dump or a base backup, and when a standby is promoted.
HOME = """concat_ws(' ', (SELECT system_identifier FROM pg_control_system()),
    left(pg_walfile_name(pg_current_wal_lsn()), 8), 'store_format'::regclass::oid)"""


def channel_of(url: PostgresUrl) -> str:
    return f'"wocbots {url.schema}"'


def stored_version(session: Session, kind: Format) -> int:
    """Return the format's version. It raises an InputError if the schema holds nothing of this kind."""
    noun = kind.stored_as
    if not has_tables(session):
        raise InputError(
            f'{session.url} holds no {noun} in its schema "{session.url.schema}". Check the URL.'
        )
    found, version = session.row("SELECT kind, version FROM store_format")
    if found != kind.application_id:
        raise InputError(
            f"{session.url} holds other records of wocbots, and no {noun}. Add ?schema=NAME to the URL to keep both."
        )
    return version


def require_version(url: PostgresUrl, kind: Format, version: int) -> None:
    if version > kind.version:
        raise OutageError(
            f"{url} has format {version}, and this wocbots reads up to {kind.version}. Upgrade wocbots."
        )
    if version < kind.version:
        raise StorageError(f"{url} has format {version}. Serve it once, which upgrades it to {kind.version}.")


def has_tables(session: Session) -> bool:
    query = "SELECT 1 FROM pg_tables WHERE schemaname = %s AND tablename = 'store_format'"
    return bool(session.row(query, [session.url.schema]))
