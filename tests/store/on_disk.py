"""Looking at stored files and databases without the code that wrote them."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

SEARCH = """
import pathlib, sys
text = sys.stdin.buffer.read()
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    if path.is_file() and text in path.read_bytes():
        print(path.name)
"""


def files_holding(folder, text):
    """In a process of its own, since closing a file here would drop the locks of this one's connections."""
    text = text if isinstance(text, bytes) else text.encode()
    return subprocess.check_output([sys.executable, "-IS", "-c", SEARCH, folder], input=text).decode().split()


def holders_of(location, text):
    """The files beside a crowd file, or the tables of a database, that hold a text."""
    if isinstance(location, Path):
        return files_holding(location.parent, text)
    wanted = text.hex() if isinstance(text, bytes) else text
    tables = query(location, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    return [name for (name,) in tables if wanted in str(query(location, f"SELECT t::text FROM {name} AS t"))]


def query(path, sql):
    if not isinstance(path, Path | str):
        with psycopg.connect(**path.parameters, options=f"-c search_path={path.schema}") as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
