"""Publishing despite a failed check is shown and recorded as that."""

import json

import pytest

from builder import BuilderError, Checks
from tests.support import cli, media


@pytest.fixture
def run(ws):
    media(ws, checks=Checks(unique=["Brand"]), approval=True)
    return ws.build("Media")


@pytest.mark.parametrize("how", ["python", "approved", "waived"])
def test_the_audit_trail_names_the_check(ws, run, how):
    ws.runs.approve(run.id) if how == "python" else ws.runs.requeue(run.id, how)
    entry = ws.audit.list("Media")[0]
    assert entry.action == ("waived the checks of" if how == "waived" else "approved")
    assert f"Run {run.id}. This overrides a failed check. {run.failed_checks[0].message}" in entry.detail
    assert ("no review" in entry.detail) == (how != "waived")


def test_it_does_so_too_when_the_run_then_fails(ws, run, home):
    (home / "published").touch()
    with pytest.raises(BuilderError):
        ws.runs.approve(run.id)
    assert "overrides" in ws.audit.list("Media")[0].detail


def test_a_rejection_and_a_plain_approval_override_nothing(ws, run):
    ws.runs.reject(run.id)
    media(ws, approval=True)
    approved = cli("approve", ws.build("Media").id)
    assert "check" not in approved.stderr + "".join(entry.detail for entry in ws.audit.list("Media"))


def test_the_command_shows_what_it_passes_and_still_publishes_in_one_step(ws, run):
    approved = cli("approve", run.id, "--json")
    assert json.loads(approved.stdout)["status"] == "published"
    failure = run.failed_checks[0]
    shown, _, _ = approved.stderr.partition("no review")
    assert f"overrides a failed check. {failure.message}" in shown
    assert failure.rows[0][0] in shown and "Before" in shown and shown != approved.stderr
