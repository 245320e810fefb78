"""Renames, `apply` and `import_flow` are all or nothing under kill -9, with and without transactions."""

import os
import signal
import uuid
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

import builder
from builder.settings import load_settings
from builder.store import commits
from builder.store.embedded import mongod
from tests.flows.drawing import sales_flow
from tests.forking import Forked
from tests.processes import Processes
from tests.support import cli, column_of, free_port, media, spend


@pytest.fixture(scope="module")
def standalone_port(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("standalone"), free_port()
    with closing(Processes(folder)) as processes:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=1")
            command = [mongod(load_settings(folder))]
            processes.start("--dbpath", folder, "--port", port, "--nounixsocket", command=command)
        yield port


@pytest.fixture(params=["replica set", "standalone"])
def ws(request, connect, monkeypatch):
    if request.param == "standalone":
        address = f"127.0.0.1:{request.getfixturevalue('standalone_port')}/test_{uuid.uuid4().hex[:12]}"
        monkeypatch.setenv("HYPER_BUILDER_MONGO_URI", f"mongodb://{address}?serverSelectionTimeoutMS=90000")
        monkeypatch.setattr(commits, "_ABANDONED_AFTER", timedelta(0))
    return connect()


def killed(write, *arguments):
    env, prelude = os.environ | {"DIE_AT": write}, Path(__file__).with_name("dying.py")
    with Path(os.devnull).open("r+") as nothing:
        assert (
            Forked(arguments, nothing, nothing, nothing, env=env, prelude=prelude).wait(180)
            == -signal.SIGKILL
        )


def names(part):
    return [each.name for each in part.list()]


def test_a_containers_rename_that_is_killed_leaves_one_name(ws):
    media(ws)
    ws.containers.derive("copy", "tv")
    ws.build("Media")
    name = "tv"
    for number, write in enumerate(["update rename_records", "update audit_trail_entries"]):
        killed(write, "rename", name, f"tv{number}")
        name = f"tv{number}" if ws.runtime.store.standalone else name
        assert names(ws.containers) == ["copy", "radio", name]
        assert ws.datasources.get("Media").sources[0].container == ws.recipes.get("copy").input == name
        assert ws.plan("Media").kind == "unchanged"
    ws.containers.rename(name, "television")
    ws.containers.append("television", spend(("Core", 5, 6)))
    assert column_of(ws.build("Media").path, "container_id").count("tv") == 6


def test_a_datasources_rename_that_is_killed_leaves_one_name(ws):
    first, name = ws.build(media(ws).name), "Media"
    ws.triggers.save(builder.Trigger(id="nightly", actions=[{"build": name}]))
    for number, write in enumerate(["update rename_records", "update datasources"]):
        killed(write, "rename-datasource", name, f"Spend{number}")
        name = f"Spend{number}" if ws.runtime.store.standalone else name
        assert names(ws.datasources) == [ws.triggers.get("nightly").actions[0].build] == [name]
        assert ws.runs.list(name)[-1].id == first.id and ws.build(name).kind == "unchanged"


def test_an_apply_that_is_killed_saves_all_or_nothing(ws, tmp_path):
    media(ws)
    (folder := tmp_path / "git").mkdir()
    (folder / "m.toml").write_text('name = "m"\n[entries]\na = "b"\n')
    (folder / "r.toml").write_text('name = "r"\ninput = "tv"\n')
    (folder / "d.toml").write_text('name = "d"\n[[sources]]\ncontainer = "r"\ndimensions = ["Brand"]\n')
    (folder / "t.toml").write_text('id = "t"\n[[actions]]\nbuild = "d"\n')
    killed("update triggers", "apply", folder)
    actions = {change.action for change in ws.definitions.apply(folder, check=True)}
    assert actions == {"unchanged" if ws.runtime.store.standalone else "created"}
    cli("apply", folder)
    assert ws.build("d").rows == 2
    assert [(entry.action, entry.revision) for entry in ws.audit.list(name="d")] == [("created", 1)]


def test_an_import_that_is_killed_stores_all_or_nothing(ws, tmp_path):
    flow = sales_flow().save(tmp_path)
    killed("update datasources", "import-flow", flow, "--datasources")
    if not ws.runtime.store.standalone:
        assert names(ws.containers) == names(ws.datasources) == []
        cli("import-flow", flow, "--datasources")
    assert (names(ws.containers), names(ws.datasources)) == (["Orders", "Totals"], ["Totals"])
    assert ws.build("Totals").status == "published"


def test_a_commit_that_is_finished_by_another_keeps_drafts_and_is_recorded_once(ws):
    drafts, name = ws.drafts("somebody"), media(ws).name
    drafts.edit(drafts.open(name), lambda old: old.replace(description="Mine"))
    for number, write in enumerate(["update audit_trail_entries", "delete commits_under_way"]):
        if ws.runtime.store.standalone or "audit" in write:
            killed(write, "rename-datasource", name, f"Spend{number}")
        [name] = names(ws.datasources)
        assert (drafts.names(), drafts.open(name).present.description) == ([name], "Mine")
    renames = [entry for entry in ws.audit.list(name) if entry.action == "renamed"]
    assert len(renames) == (2 if ws.runtime.store.standalone else 0)
