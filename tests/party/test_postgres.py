"""A party's table from a real PostgreSQL server."""

import numpy as np
import pandas as pd
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.cluster import eventually
from tests.consortium import Consortium, trainer
from tests.postgres import PASSWORD, running_postgres
from tests.samples import loans
from wocbots.data.read.options import ReadOptions
from wocbots.errors import InputError, LimitError, WocbotsError
from wocbots.party.data import postgres
from wocbots.party.data.file import PartyFile
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.refresh_checks import reference_of
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import PartyData, source_at
from wocbots.party.setup.start import ExternalSource, set_up_party
from wocbots.party.terms import Terms


@pytest.fixture(scope="module")
def running():
    with running_postgres() as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    running.execute(
        "DROP TABLE IF EXISTS people; CREATE TABLE people AS "
        "SELECT n AS id, (n * 37 % 1000 + 0.5)::numeric AS income FROM generate_series(1, 200) n"
    )
    return running


def read(server, query, **options):
    return source_at(server.url(), ReadOptions(**options), query, None).read()[0]


def test_each_type_is_read_as_what_it_is(server):
    server.execute(
        "ALTER ROLE owner SET DateStyle = 'SQL, DMY'; ALTER ROLE owner SET TimeZone = 'Asia/Tokyo'"
    )
    frame = read(
        server,
        """SELECT 9007199254740993 AS id, 1.500::numeric(9, 3) AS exact, 2.5::real AS rough, 7 AS whole,
            '2024-02-01'::date AS day, '1970-01-02 06:00+00'::timestamptz AS moment, '36 hours'::interval AS span,
            'Zoë 100%'::varchar AS name, '{"a": 1}'::jsonb AS blob, ARRAY[1, 2] AS list, '3,5' AS written, true AS flag
        UNION ALL SELECT 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL;""",
        decimal=",",
    )
    snapshot = Snapshot(frame, "id")
    snapshot.prepare(list(frame.columns[1:]), [])
    table, held = snapshot.look_up(["9007199254740993", "2"], list(snapshot.columns.values()))
    numbers = {
        "exact": 1.5,
        "rough": 2.5,
        "whole": 7,
        "day": 19_754,
        "moment": 1.25,
        "span": 1.5,
        "written": 3.5,
    }
    for name, number in numbers.items():
        np.testing.assert_array_equal(table[name], [number, np.nan])
    assert held.all() and frame.loc[0, ["name", "blob", "list", "flag"]].tolist() == [
        "Zoë 100%",
        '{"a": 1}',
        "{1,2}",
        True,
    ]
    assert frame.iloc[1, 1:].isna().all()


def test_a_party_gives_the_same_verdicts_from_a_database_as_from_a_file(server, tmp_path):
    def verdicts(folder, data, query=None):
        folder.mkdir()
        table = PartyData(source_at(data, ReadOptions(), query, None), "id")
        with Consortium(folder) as consortium:
            consortium.serve_aggregator()
            consortium.serve(
                "bureau",
                lambda: set_up_party("bureau", table, None, ExternalSource(), folder, trainer, Terms()),
                "party",
            )
            consortium.client().train(rows[["id", "default"]][:400], target="default", id_column="id")
            return consortium.client().predict(rows[["id"]][400:])["probability"]

    rows = loans(600).dropna()
    bureau = rows[["id", "score", "age", "job"]]
    bureau.to_csv(file := tmp_path / "bureau.csv", index=False)
    values = ", ".join(map(str, bureau.itertuples(index=False, name=None)))
    server.execute(
        f"CREATE TABLE scores (id text, score real, age int, job text); INSERT INTO scores VALUES {values}"
    )
    from_file = verdicts(tmp_path / "file", str(file))
    np.testing.assert_allclose(
        verdicts(tmp_path / "database", server.url(), "TABLE scores"), from_file, atol=1e-6
    )
    assert from_file.nunique() > 10


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM people RETURNING *",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone",
        "SELECT 1 AS id; COMMIT; DELETE FROM people",
        "SELECT erase() AS id",
    ],
)
def test_no_query_can_write(server, query):
    server.execute(
        "CREATE OR REPLACE FUNCTION erase() RETURNS int AS 'DELETE FROM people; SELECT 1' LANGUAGE sql"
    )
    with pytest.raises(InputError, match="failed"):
        read(server, query)
    assert server.execute("SELECT count(*) FROM people") == [(200,)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM peple", 'relation "peple" does not exist'),
        ("SELECT * FROM people WHERE id < 0", "gave no rows"),
        ("SELECT * FROM people a, people b", 'two columns called "id"'),
        ("SELECT id / 2 AS id, income FROM people", "the database postgres repeats 99 ids"),
        ("SELECT nullif(id, 3) AS id, income FROM people", "1 blank id, in row 3"),
    ],
)
def test_a_bad_query_is_explained(server, query, message):
    with pytest.raises(InputError, match=message):
        Snapshot(read(server, query), "id")


def test_too_many_rows_stop_the_query_early(server, monkeypatch):
    monkeypatch.setattr(postgres, "MAX_ROWS", 15_000)
    with pytest.raises(LimitError, match="over 15,000 rows"):
        read(server, "SELECT generate_series(1, 10000000000) AS id")


def test_the_password_comes_from_postgresqls_own_file_and_is_in_no_error(server, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSWORD", "a-wrong-secret")
    with pytest.raises(InputError, match="password authentication failed") as refused:
        read(server, "TABLE people")
    assert "secret" not in str(refused.value)
    monkeypatch.delenv("PGPASSWORD")
    monkeypatch.setenv("PGPASSFILE", str(passwords := tmp_path / "pgpass"))
    passwords.touch(0o600)
    passwords.write_text(f"*:*:*:owner:{PASSWORD}\n")
    assert len(read(server, "TABLE people")) == 200


@pytest.mark.parametrize(
    ("data", "query", "refresh", "message"),
    [
        ("postgresql://me:secret@127.0.0.1/bank", "TABLE t", None, "PGPASSWORD"),
        ("postgresql://me:secret/x@127.0.0.1/bank", "TABLE t", None, "PGPASSWORD"),
        ("postgresql://me:secret%zz@127.0.0.1/bank", "TABLE t", None, "PGPASSWORD"),
        ("postgres://127.0.0.1/bank?password=secret", "TABLE t", None, "PGPASSWORD"),
        ("postgresql+psycopg://me:secret@127.0.0.1/bank", "TABLE t", None, "starts with postgresql://"),
        ("host=127.0.0.1 password=secret dbname=bank", None, None, "starts with postgresql://"),
        ("postgresql://127.0.0.1/bank", None, None, "needs a query"),
        ("postgresql://127.0.0.1/bank", "TABLE t", 0, "above zero"),
        ("bank.csv", "TABLE t", None, "are for --data postgresql"),
    ],
)
def test_bad_flags_are_explained_before_any_connection(data, query, refresh, message):
    with pytest.raises(WocbotsError, match=message) as refused:
        source_at(data, ReadOptions(), query, refresh)
    assert "secret" not in str(refused.value)


def test_postgresqls_own_variables_can_give_the_whole_connection(server, monkeypatch):
    for key, value in conninfo_to_dict(server.url()).items():
        monkeypatch.setenv("PGDATABASE" if key == "dbname" else f"PG{key.upper()}", value)
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "45")
    assert postgres.connection_parameters("postgresql://")["connect_timeout"] == "45"
    assert len(source_at("postgresql://", ReadOptions(), "TABLE people", None).read()[0]) == 200


def test_a_server_elsewhere_must_prove_its_name_unless_the_owner_chooses_otherwise():
    def mode(url):
        return postgres.connection_parameters(url).get("sslmode")

    assert (
        mode("postgresql://db.example/bank")
        == mode("postgresql://localhost,db.example/bank")
        == "verify-full"
    )
    assert mode("postgresql://db.example/bank?sslmode=require") == "require"
    assert mode("postgresql://127.0.0.1/bank") is mode("postgresql:///bank") is None


def test_the_last_good_copy_serves_while_the_server_is_down_or_the_query_fails(server, tmp_path, caplog):
    def start():
        data = PartyData(source_at(server.url(), ReadOptions(), "TABLE people", 0.05), "id")
        file = PartyFile(data, LastGoodCopy(tmp_path / "bank.last-good"), lambda header: True)
        file.snapshot.prepare(["income"], [])
        file.guard.note_training(reference_of(file.snapshot, list(file.snapshot.columns.values())), "v1")
        return file

    def income():
        snapshot = file.newest()
        return snapshot.look_up(["1"], list(snapshot.columns.values()))[0]["income"][0]

    file = start()
    server.execute("UPDATE people SET income = 40.25 WHERE id = 1")
    eventually(lambda: income() == 40.25)
    server.stop()
    try:
        eventually(lambda: income() == 40.25 and "database is down" in file.trouble)
        file = start()
        assert income() == 40.25 and "database is down" in file.trouble
    finally:
        server.start()
    server.execute("UPDATE people SET income = 41 WHERE id = 1")
    eventually(lambda: income() == 41 and not file.trouble)
    server.execute("INSERT INTO people VALUES (1, 5)")
    eventually(lambda: income() == 41 and "query fails" in file.trouble)
    reasons = pd.Series([getattr(record, "reason", "") for record in caplog.records])
    assert reasons.str.contains("repeats 1 id").sum() == 1 and not reasons.str.contains(PASSWORD).any()
