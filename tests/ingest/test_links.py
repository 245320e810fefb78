"""Containers that follow ordinary collections."""

import json
import re
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pandas as pd
import pytest
from bson import Binary, Code, DatetimeMS, Decimal128, Int64, ObjectId, Regex, Timestamp

import builder
from builder import BuilderError
from tests.support import cli, codes, column_of


def cells(ws, name="orders"):
    frame = ws.containers.read(name).astype(object)
    return frame.where(frame.notna(), None).to_dict("list")


def test_nested_late_and_varying_fields_are_all_kept(ws, orders):
    orders.insert_many(
        [
            {"_id": 1, "who": {"name": "Ada", "at": {"city": "Bern"}}, "tags": ["a", 1], "size": 1},
            {"_id": 2, "who": None, "size": "large"},
            {"_id": 3, "size": 2.5, "late": True},
        ]
    )
    container = ws.containers.link("orders", orders.full_name)
    assert cells(ws) == {
        "_id": [1, 2, 3],
        "who.name": ["Ada", None, None],
        "who.at.city": ["Bern", None, None],
        "tags": ['["a", 1]', None, None],
        "size": ["1", "large", "2.5"],
        "late": [None, None, True],
    }
    assert "2 numbers and 1 text cell" in container.warnings[0]


def test_bson_types_follow_the_type_table(ws, orders):
    id, key, moment = ObjectId(), uuid.uuid4(), datetime(2025, 3, 1, 12, tzinfo=UTC)
    orders.insert_one(
        {"_id": id, "key": key, "at": moment, "price": Decimal128("19.90"), "big": Int64(2**60 + 1)}
        | {"raw": Binary(b"\x01\xff"), "nan": float("nan"), "like": Regex("^a", "i"), "op": Timestamp(60, 1)}
    )
    container = ws.containers.link("orders", orders.full_name)
    assert {name: column[0] for name, column in cells(ws).items()} == {
        "_id": str(id),
        "key": str(key),
        "at": moment,
        "price": Decimal("19.90"),
        "big": 2**60 + 1,
        "raw": "01ff",
        "nan": None,
        "like": '{"$regularExpression": {"pattern": "^a", "options": "i"}}',
        "op": '{"$timestamp": {"t": 60, "i": 1}}',
    }
    assert [c.type for c in container.columns[2:5]] == ["datetime", "decimal", "integer"]


def test_a_date_beyond_the_year_9999_becomes_null_with_a_note(ws, orders):
    orders.insert_one({"_id": 1, "until": datetime(2026, 1, 1)})
    ws.containers.link("orders", orders.full_name)
    orders.insert_one({"_id": 2, "until": DatetimeMS(2**60)})
    ws.containers.refresh("orders")
    container = ws.containers.get("orders")
    assert (container.columns[1].type, container.columns[1].filled, container.rows) == ("datetime", 1, 2)
    assert "years 1 to 9999" in container.warnings[0]


@pytest.mark.parametrize(
    "filter",
    [
        {"at": {"$gte": datetime(2025, 1, 2)}},
        '{"at": {"$gte": {"$date": "2025-01-02T00:00:00Z"}}}',
        {"note": re.compile("^P", re.IGNORECASE)},
        '{"note": {"$regex": "^p", "$ne": "pending"}}',
    ],
)
def test_a_filter_picks_documents(ws, orders, filter):
    orders.insert_many(
        [
            {"_id": 1, "at": datetime(2025, 1, 1), "note": "open"},
            {"_id": 2, "at": datetime(2025, 1, 2), "note": "paid"},
        ]
    )
    ws.containers.link("orders", orders.full_name, filter)
    assert cells(ws)["_id"] == [2]


@pytest.mark.parametrize(
    ("filter", "cause"),
    [
        ({"$where": "true"}, "JavaScript"),
        ({"$or": [{"$expr": {"$function": {"body": "f", "args": [], "lang": "js"}}}]}, "JavaScript"),
        ({"a": Code("1")}, "JavaScript"),
        ("{status: paid}", "not valid Extended JSON"),
        ("[1]", "not a document"),
        ({"a": {"$gtt": 1}}, "MongoDB refused the filter"),
        ({"a": object()}, "cannot compare"),
    ],
)
def test_a_wrong_filter_is_refused(ws, orders, filter, cause):
    with pytest.raises(BuilderError, match=cause):
        ws.containers.link("orders", orders.full_name, filter)
    assert ws.containers.list() == []


def test_a_wrong_collection_is_refused(ws, orders):
    own = ws.runtime.store.database.name
    for collection, cause in [
        (f"{orders.database.name}.order", f"Did you mean `{orders.full_name}`"),
        ("orders", "such as shop.orders"),
        ("admin.system.users", "belongs to MongoDB"),
        *((f"{own}.{name}", "belongs to Hyper Builder") for name in ("work_leases", "parts.chunks", "runs")),
    ]:
        with pytest.raises(BuilderError, match=cause):
            ws.containers.link("orders", collection)


def test_a_users_collection_may_share_the_products_database(ws):
    sales = ws.runtime.store.database["sales"]
    sales.insert_one({"n": 1})
    assert ws.containers.link("sales", sales.full_name).rows == 1


def test_another_server_is_named_in_the_settings(connect, orders, server_uri, monkeypatch):
    orders.insert_one({"n": 1})
    ws = connect('[connections.shop]\nuri_env = "SHOP_URI"')
    with pytest.raises(BuilderError, match="SHOP_URI is not set"):
        ws.containers.link("orders", orders.full_name, connection="shop")
    monkeypatch.setenv("SHOP_URI", server_uri)
    with pytest.raises(BuilderError, match="Did you mean `shop`"):
        ws.containers.link("orders", orders.full_name, connection="shops")
    assert ws.containers.link("orders", orders.full_name, connection="shop").rows == 1


def test_linking_again_or_building_refreshes(ws, orders):
    orders.insert_one({"brand": "Acme", "n": 1})
    ws.containers.link("orders", orders.full_name)
    assert ws.containers.link("orders", orders.full_name).version == 1
    source = builder.Source(container="orders", dimensions=["brand"], metrics=["n"])
    ws.datasources.save(builder.Datasource(name="Orders", sources=[source]))
    ws.build("Orders")
    orders.insert_one({"brand": "Bolt", "n": 2})
    assert sorted(column_of(ws.build("Orders").path, "n")) == [1, 2]
    assert ws.containers.get("orders").change == "refresh"


@pytest.mark.filterwarnings("ignore::builder.QuestionWarning")
def test_an_emptied_collection_keeps_its_columns_and_a_dropped_one_its_rows(ws, orders):
    orders.insert_one({"n": 1})
    columns = [(c.name, c.type) for c in ws.containers.link("orders", orders.full_name).columns]
    orders.delete_many({})
    emptied = ws.containers.link("orders", orders.full_name)
    assert (emptied.rows, [(c.name, c.type) for c in emptied.columns]) == (0, columns)
    orders.insert_one({"n": 1})
    ws.containers.refresh("orders")
    orders.drop()
    with pytest.raises(BuilderError, match="There is no collection"):
        ws.containers.refresh("orders")
    kept = ws.containers.get("orders")
    assert kept.rows == 1 and "There is no collection" in ws.containers.link_error(kept)


def test_a_forgotten_connection_is_named_as_the_likely_cause(ws):
    with pytest.raises(BuilderError, match=r"own MongoDB.*connection"):
        ws.containers.link("orders", "elsewhere.orders")


def test_a_link_is_ended_only_on_purpose(ws, orders):
    orders.insert_one({"n": 1})
    ws.containers.link("orders", orders.full_name)
    frame = ws.containers.read("orders")
    with pytest.raises(BuilderError, match="Add the rows to that collection"):
        ws.containers.append("orders", frame)
    for ending in partial(ws.containers.put, "orders", frame), partial(ws.containers.restore, "orders", 1):
        with pytest.raises(BuilderError, match="ends-link"):
            ending()
    assert ws.containers.get("orders").link
    assert ws.containers.put("orders", frame, accept=["ends-link"]).link is None


@pytest.mark.filterwarnings("ignore::builder.QuestionWarning")
def test_a_link_that_empties_is_a_question_until_its_rows_are_back(ws, orders):
    orders.insert_one({"n": 1})
    ws.containers.link("orders", orders.full_name)
    ws.containers.link("queue", orders.full_name, accept=["emptied"])
    for _ in range(2):
        orders.delete_many({})
        assert [codes(ws.containers.refresh("orders")) for _ in range(2)] == [["emptied"]] * 2
        assert not ws.containers.refresh("queue").questions
        orders.insert_one({"n": 2})
        assert not ws.containers.refresh("orders").questions + ws.containers.refresh("queue").questions
    orders.delete_many({})
    ws.containers.refresh("orders")
    ws.containers.accept("orders")
    assert not ws.containers.refresh("orders").questions


def test_link_on_the_command_line(home, orders):
    orders.insert_many([{"n": 1}, {"n": 2}])
    done = cli("link", "orders", orders.full_name, "--filter", '{"n": 2}', "--json")
    assert json.loads(done.stdout)["rows"] == 1


def test_a_link_replaces_uploaded_rows_only_on_purpose(ws, tmp_path):
    (file := tmp_path / "new.csv").write_text("Id\n7\n")
    ws.containers.put("sales", pd.DataFrame({"Id": [1, 2]}))
    refused = cli("link-files", "sales", file, check=False)
    assert refused.returncode == 1 and "replaces-container" in refused.stderr
    with pytest.raises(BuilderError, match="uploaded rows"):
        ws.containers.link("sales", "shop.orders")
    assert ws.containers.get("sales").version == 1
    linked = ws.containers.link_files("sales", file, accept="replaces-container")
    assert (linked.rows, linked.accept) == (1, [])
    assert ws.containers.link_files("sales", file).rows == 1
