"""An image of PostgreSQL, made from the server that is installed here, since no registry may be in reach.

Its user, folders and variables are those of the official image.
"""

import re
import tarfile
from io import BytesIO
from pathlib import Path

import pytest

from tests.deploy.hosts import run

POSTGRES_IMAGE = "wocbots-test-postgres:1"
USER = 999
DATA = "/var/lib/postgresql/data"


def make_postgres_image(host):
    if not (servers := list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))):
        pytest.skip("needs Debian's package postgresql")
    programs = servers[0].parent
    modules = [programs.parent / "lib" / name for name in ("dict_snowball.so", "plpgsql.so")]
    binaries = ["/bin/sh", *(programs / name for name in ("initdb", "pg_isready", "postgres")), *modules]
    libraries = set(re.findall(r"(/\S+) \(0x", run("ldd", *binaries)))
    with tarfile.open(fileobj=(archive := BytesIO()), mode="w", dereference=True) as tar:
        for path in (*binaries, *libraries, f"/usr/share/postgresql/{programs.parent.name}"):
            tar.add(path)
        tar.add("/usr/share/zoneinfo/UTC")
        for folder in (DATA, "/run/postgresql"):
            entry = tarfile.TarInfo(folder[1:])
            entry.type, entry.mode, entry.uid, entry.gid = tarfile.DIRTYPE, 0o755, USER, USER
            tar.addfile(entry)
        entry = tarfile.TarInfo("var/run")
        entry.type, entry.linkname = tarfile.SYMTYPE, "/run"
        tar.addfile(entry)
        entry = tarfile.TarInfo("etc/passwd")
        entry.size = len(line := f"postgres:x:{USER}:{USER}::/:/bin/sh\n".encode())
        tar.addfile(entry, BytesIO(line))
    variables = f"--change=ENV PATH={programs}:/bin PGDATA={DATA}"
    host.docker("import", variables, "-", POSTGRES_IMAGE, input=archive.getvalue())
