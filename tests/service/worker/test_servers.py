"""Workers on a MongoDB that crashes, has lost its history or has no change stream, and on Dask."""

import os
import sys
from pathlib import Path
from threading import Event

import dns.resolver
import pytest
from pymongo import MongoClient

import builder
from builder.model.errors import TransientError
from builder.settings import load_settings
from builder.store.client import NoStreamError, hints
from builder.store.embedded import mongod
from tests.processes import events
from tests.support import cli, column_of, eventually, free_port, media, spend


def test_a_worker_outlives_a_crash_of_mongod(own_server, processes):
    with builder.connect() as ws:
        media(ws)
        path, worker = ws.build("Media").path, processes.worker()
        own_server.process().kill()
        eventually(own_server.process)
    with builder.connect() as ws:
        ws.containers.append("tv", spend(("Core", 1, 0)))
        eventually(lambda: sum(column_of(path, "values")) == 41)
    assert worker.poll() is None


def test_what_changed_while_no_stream_was_open_is_found_by_comparing(ws, total, processes):
    ws.containers.append("tv", spend(("Core", 1, 0)))
    processes.worker()
    eventually(lambda: total() == 41)
    ws.runtime.store.database["mappings"].insert_one({"_id": "x"})
    ws.runtime.store.database["mappings"].drop()
    ws.containers.append("tv", spend(("Dash", 1, 0)))
    assert eventually(lambda: total() == 42)


def start_standalone(tmp_path, processes, monkeypatch, *options):
    port = free_port()
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=1")
    processes.start(
        "--dbpath",
        tmp_path / "data",
        "--port",
        port,
        "--nounixsocket",
        *options,
        command=[mongod(load_settings())],
    )
    return port


def test_a_standalone_server_is_polled_and_says_so(home, tmp_path, processes, monkeypatch):
    port = start_standalone(tmp_path, processes, monkeypatch)
    monkeypatch.setenv(
        "HYPER_BUILDER_MONGO_URI", f"mongodb://127.0.0.1:{port}/?serverSelectionTimeoutMS=90000"
    )
    with builder.connect() as ws, MongoClient(os.environ["HYPER_BUILDER_MONGO_URI"]) as client:
        media(ws)
        client.shop.radio.insert_one({"_id": 1, "Brand": "Acme", "Jan": 29})
        ws.containers.link("radio", "shop.radio", accept="replaces-container")
        path, worker = ws.build("Media").path, processes.worker()
        eventually(lambda: "listener.polling" in events(worker))
        ws.containers.append("tv", spend(("Core", 1, 0)))
        eventually(lambda: sum(column_of(path, "values")) == 41)
        client.shop.radio.update_one({}, {"$inc": {"Jan": 1}})
        eventually(lambda: sum(column_of(path, "values")) == 42)
    eventually(lambda: "standalone server, so it is polled" in cli("status").stdout)


def test_runs_execute_on_a_dask_cluster(ws, total, processes):
    ws.datasources.save(ws.datasources.get("Media").replace(name="Twin"))
    ws.build("Twin")
    port, dask = free_port(), [Path(sys.executable).with_name("dask")]
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    scheduler = processes.start("scheduler", "--port", port, *local, command=dask)
    options = ["--nthreads", 1, "--no-nanny", *local]
    members = [processes.start("worker", address, *options, command=dask) for _ in range(2)]
    eventually(lambda: scheduler.log.read_text().count("Register worker") >= 2)
    processes.freeze_at("write")
    processes.worker("--dask", address)
    ws.containers.append("tv", spend(("Core", 1, 0)))
    frozen = processes.frozen()
    assert frozen.pid in [member.pid for member in members]
    frozen.kill()
    assert eventually(lambda: total() == total("Twin") == 41)
    ws.containers.derive("copy", "radio")
    ws.containers.append("radio", spend(("Core", 1, 0)))
    assert eventually(lambda: ws.containers.get("copy").rows == 2)


def test_any_refusal_of_a_stream_leads_to_polling(tmp_path, processes, monkeypatch):
    """DocumentDB answers 136 until its streams are switched on, and a shared Atlas cluster 8000."""
    port = start_standalone(tmp_path, processes, monkeypatch, "--setParameter", "enableTestCommands=1")
    with MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=90_000) as client:
        for code in 136, 8000:
            refusal = {"failCommands": ["aggregate"], "errorCode": code}
            client.admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=refusal)
            with pytest.raises(NoStreamError, match=f"error {code}"):
                next(hints(client.shop.radio, Event()))


def test_a_fault_of_dns_is_transient_and_not_blamed_on_the_uri(tmp_path, monkeypatch):
    def time_out(*arguments, **options):
        raise dns.exception.Timeout

    monkeypatch.setattr(dns.resolver, "resolve", time_out)
    with pytest.raises(TransientError, match="DNS") as failure:
        builder.connect(home=tmp_path, uri="mongodb+srv://bi:s3cret@cluster.db.example/hyper_builder")
    assert "s3cret" not in str(failure.value)
