"""Looking at stored files without the code that wrote them."""

import sqlite3
import subprocess
import sys
from contextlib import closing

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


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
