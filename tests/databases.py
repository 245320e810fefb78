"""Real PostgreSQL and MariaDB servers in temporary folders. Each gives its SQLAlchemy URL."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support import eventually, free_port

_USER = "nobody" if os.geteuid() == 0 else None  # They refuse to run as root.


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed.")
    return Path(found)


@contextmanager
def server_folder():
    with tempfile.TemporaryDirectory(prefix="database-") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        yield folder


@contextmanager
def postgres(options=""):
    initdb = program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)).resolve()
    with server_folder() as folder:

        def run(name, *arguments):
            command = [initdb.with_name(name), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=_USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "--username=etl", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        run(
            "pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder} {options}"
        )
        try:
            yield f"postgresql+psycopg://etl@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def mariadb():
    install, server = program("mariadb-install-db"), program("mariadbd", "/usr/sbin")
    with server_folder() as folder:
        quiet = {"user": _USER, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4"]
        options += [f"--tmpdir={folder}"]  # A server that starts deletes the temporary tables that it finds.
        subprocess.run([install, *options, "--auth-root-authentication-method=normal"], check=True, **quiet)
        port = free_port()
        address = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        url = f"mysql+pymysql://root@127.0.0.1:{port}/test"
        with subprocess.Popen([server, *options, *address], **quiet) as process:
            try:
                eventually(lambda: process.poll() is not None or _answers(url))
                assert process.poll() is None, "MariaDB did not start."
                yield url
            finally:
                process.kill()


def _answers(url):
    with suppress(sa.exc.OperationalError):
        execute(url, "SELECT 1")
        return True


def execute(url, *statements):
    """Commits each statement as it is written, and gives the rows of the last."""
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect().execution_options(no_parameters=True) as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


def new_database(server):
    """The URL of an empty database on that server."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    execute(server, f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"
