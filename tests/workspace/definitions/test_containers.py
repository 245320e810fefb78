"""Links, read options and remembered answers are exported, and applied to another workspace."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import builder
from builder.model.access.roles import Caller
from builder.model.errors import AccessError, DefinitionError
from builder.runtime.context import acting
from tests.support import cli

pytestmark = pytest.mark.filterwarnings("ignore::builder.QuestionWarning")

SETTINGS = '[connections.shop]\nurl_env = "SHOP_URL"\n'
ORDERS = 'name = "orders"\n[link]\nconnection = "shop"\nsql = "SELECT * FROM orders"\n'


@pytest.fixture
def ws(connect, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript(
            "CREATE TABLE orders (id INTEGER, amount INTEGER); INSERT INTO orders VALUES (1, 10), (2, 20)"
        )
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path / 'shop.db'}")
    return connect(SETTINGS)


@pytest.fixture
def production(ws, tmp_path, server_uri, shared_store):
    (home := tmp_path / "production").mkdir()
    (home / "settings.toml").write_text(SETTINGS)
    with builder.connect(home=home, uri=server_uri.replace("/?", "/test_production?")) as other:
        yield other
    shared_store.client.drop_database("test_production")


def written(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(text)
    return folder


def test_an_upload_brings_its_options_and_answers_and_waits_for_its_rows(ws, production, tmp_path):
    (file := tmp_path / "targets.csv").write_text("Shop;Target\n007;1,500\n")
    ws.containers.put("targets", file, decimal=",", text_columns=["Shop"], accept=["hidden-rows"])
    source = builder.Source(container="targets", dimensions=["Shop"], metrics=["Target"])
    ws.datasources.save(builder.Datasource(name="Targets", sources=[source]))
    ws.definitions.export(tmp_path / "git")

    production.definitions.apply(tmp_path / "git")
    assert [q.code for q in production.containers.get("targets").questions] == ["awaits-upload"]
    assert production.build("Targets").gate == "question"
    assert production.containers.put("targets", file).accept == ["hidden-rows"]
    assert production.containers.read("targets").equals(ws.containers.read("targets"))
    assert production.build("Targets").status == "published"
    assert {change.action for change in production.definitions.apply(tmp_path / "git")} == {"unchanged"}


def test_changed_read_options_leave_the_rows_and_count_for_the_next_upload(ws, tmp_path):
    (file := tmp_path / "targets.csv").write_text("Shop,Target\n7,1\n")
    ws.containers.put("targets", file)
    options = 'name = "targets"\n[read_options]\ntext_columns = ["Shop"]\n'
    ws.definitions.apply(written(tmp_path / "git", targets=options))
    assert ws.containers.read("targets")["Shop"].tolist() == [7]
    assert ws.containers.put("targets", file).columns[0].type == "string"


def test_a_changed_query_is_read_and_a_check_stores_nothing(ws, tmp_path):
    ws.definitions.apply(folder := written(tmp_path / "git", orders=ORDERS))
    written(folder, orders=ORDERS.replace("FROM orders", "FROM orders WHERE id = 2"))
    [change] = ws.definitions.apply(folder, check=True)
    assert (change.kind, change.action, ws.containers.get("orders").rows) == ("link", "updated", 2)
    ws.definitions.apply(folder)
    assert ws.containers.read("orders")["id"].tolist() == [2]
    assert [version.version for version in ws.containers.history("orders")] == [2, 1]


def test_a_link_that_cannot_be_read_is_named_and_nothing_is_saved(ws, tmp_path):
    broken = ORDERS.replace("orders", "missing")
    with pytest.raises(DefinitionError, match=r"broken\.toml.*missing"):
        ws.definitions.apply(written(tmp_path / "git", orders=ORDERS, broken=broken))
    assert ws.containers.list() == []


def test_a_link_replaces_uploaded_rows_only_on_request(ws, tmp_path):
    (file := tmp_path / "orders.csv").write_text("id,amount\n9,9\n")
    ws.containers.put("orders", file)
    with pytest.raises(DefinitionError, match="replaces-container"):
        ws.definitions.apply(folder := written(tmp_path / "git", orders=ORDERS))
    ws.definitions.apply(folder, accept="replaces-container")
    assert ws.containers.get("orders").query


def test_an_editor_may_apply_a_folder_only_while_its_links_are_unchanged(ws, tmp_path):
    folder, editor = written(tmp_path / "git", orders=ORDERS), Caller(name="editor", role="editor")
    with acting(actor=editor), pytest.raises(AccessError):
        ws.definitions.apply(folder, check=True)
    ws.definitions.apply(folder)
    with acting(actor=editor):
        assert [change.action for change in ws.definitions.apply(folder)] == ["unchanged"]


def test_the_command_exits_3_for_as_long_as_a_question_is_open(ws, tmp_path):
    folder = written(tmp_path / "git", targets='name = "targets"\n[columns]\nShop = "string"\n')
    for _ in range(2):  # A job that is tried again must not turn green.
        applied = cli("apply", folder, check=False)
        assert applied.returncode == 3 and "first upload" in applied.stderr
    cli("apply", folder, "--check")
    ws.containers.put("targets", pd.DataFrame({"Shop": ["Leeds"]}))
    cli("apply", folder)
