"""Under a limit on open files as low as a login shell's, which Hyper and mongod inherit."""

import subprocess

import psutil
import pytest

from builder import Checks, Datasource, Source
from tests.support import COMMAND, rows_of, spend

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="Reads another process's limits.")
LIMIT, PARTS = 160, 170


def limited(flag, *arguments):
    """The real command, under the soft limit alone (-Sn) or under both (-n)."""
    shell = ["sh", "-c", f'ulimit {flag} {LIMIT}; exec "$@"', "sh"]
    return subprocess.run([*shell, *COMMAND, *arguments], capture_output=True, text=True, timeout=180)


def test_the_embedded_server_gets_the_hard_limit(own_server):
    assert limited("-Sn", "status").returncode == 0
    soft, hard = own_server.process().rlimit(psutil.RLIMIT_NOFILE)
    assert soft == hard > LIMIT


def test_more_parts_than_the_limit_are_built_and_checked(ws, home):
    for n in range(PARTS):
        ws.containers.put(f"tv {n}", spend(("Acme", 0, 0)))
    sources = [Source(container=f"tv {n}", dimensions=["Brand", "Jan", "Feb"]) for n in range(PARTS)]
    ws.datasources.save(Datasource(name="Plain", sources=sources))
    checks = Checks(unique=["Brand"], not_null=["Jan"])
    ws.datasources.save(
        Datasource(name="Checked", sources=sources, checks=checks, split_by="Jan", complete_by="Feb")
    )

    assert limited("-n", "build", "Plain").returncode == 0
    assert len(rows_of(home / "published" / "Plain.hyper")) == PARTS
    checked = limited("-n", "build", "Checked")
    assert "Check unique failed" in checked.stdout, checked.stderr
