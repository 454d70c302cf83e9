"""A real PostgreSQL server on loopback, which a test can stop and start."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from tests.cluster import free_address

PASSWORD = "correct-horse-battery"


class Postgres:
    def __init__(self, programs, folder, syncs):
        self._syncs = syncs
        self._programs, self._folder = programs, folder
        self.address = free_address()
        self._schemas = count(1)
        self._user = "postgres" if os.geteuid() == 0 else None  # the server won't run as root
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        self._run(
            "initdb", "--username=owner", "--auth=scram-sha-256", "--pwfile=password", "--no-sync", "-EUTF8"
        )

    def url(self, database="postgres", user="owner"):
        return f"postgresql://{user}@{self.address}/{database}"

    @property
    def pid(self):
        return int((self._folder / "data/postmaster.pid").read_text().split()[0])

    def new_schema(self):
        """Return the URL of a schema that nothing has used, for a role with no more rights than a store needs."""
        return f"{self.url(user='wocbots')}?schema=test_{next(self._schemas)}"

    def start(self):
        options = (
            f"-h 127.0.0.1 -p {self.address.partition(':')[2]} -k '' -N 300 {'' if self._syncs else '-F'}"
        )
        self._run("pg_ctl", "start", "--wait", "--timeout=200", "--log=log", "--options", options)

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        if (self._folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--timeout=200", f"--mode={mode}")

    def execute(self, statements):
        with psycopg.connect(self.url(), password=PASSWORD, autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def dump(self, schema):
        return subprocess.check_output([self._programs / "pg_dump", f"--schema={schema}", self.url()])

    def load(self, dump):
        command = [self._programs / "psql", "--quiet", "--set=ON_ERROR_STOP=1", self.url()]
        subprocess.run(command, input=dump, check=True, stdout=subprocess.DEVNULL)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        if self._user:  # subprocess's own `user` forks, and gRPC aborts a fork that is made during a call
            command = [
                "setpriv",
                f"--reuid={self._user}",
                f"--regid={self._user}",
                "--clear-groups",
                *command,
            ]
        subprocess.run(command, check=True, cwd=self._folder, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres(syncs=False):
    """Debian keeps the server's programs off the PATH."""
    found = [*filter(None, [shutil.which("pg_ctl")]), *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
    if not found:
        pytest.skip("needs a PostgreSQL server, such as Debian's package postgresql")
    with TemporaryDirectory() as folder:
        server = Postgres(Path(found[0]).resolve().parent, Path(folder), syncs)
        try:
            server.start()
            server.execute(
                f"CREATE USER wocbots PASSWORD '{PASSWORD}'; GRANT CREATE ON DATABASE postgres TO wocbots"
            )
            yield server
        finally:
            server.stop()
