"""Outputs in real databases."""

import math
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal

import psycopg
import pyarrow as pa
import pytest
import sqlalchemy as sa

from builder import BuilderError, Datasource, Destination, Source
from builder.model.errors import DefinitionError, TargetError
from builder.targets.sql import target
from builder.targets.sql.postgresql import Postgresql
from builder.targets.sql.session import Session
from builder.targets.sql.twins import Twin
from tests import databases
from tests.databases import execute
from tests.outputs import WAREHOUSE, plain, quoted, read_table
from tests.pipeline.star import ROWS, edit, frame, star
from tests.support import media, rows_of, spend

NAME = """a'b"c`d %s :e ?; --"""


def only(*kinds):
    return pytest.mark.parametrize("url", kinds, indirect=True)


def tables(url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    return set(sa.inspect(engine).get_table_names()) - {"hyper_builder_deliveries"}


def total(url):
    return execute(url, f"SELECT sum({quoted(url, 'values')}) FROM {quoted(url, 'Media')}")[0][0]


def publish(ws, columns, name="Rows", **fields):
    table = pa.table(columns)
    ws.containers.put("rows", table)
    source = Source(container="rows", dimensions=table.column_names[:1], metrics=table.column_names[1:])
    fields = {"target": "warehouse", "accept": ["column-changed"]} | fields
    ws.datasources.save(Datasource(name=name, sources=[source], **fields))
    run = ws.build(name)
    assert run.status == "published" and "whole file" not in str(run.log), run.log
    return run


def test_names_and_values_stay_text_and_types_are_kept(ws, url):
    texts = [NAME, "back\\slash\\", 'two\nlines, "é" 😀', "\\.", "NULL", "a", "A", "a ", None]
    cells = {
        "Whole": [2**63 - 1, 2**63 - 2, -5],
        "Float": [0.1, -1e-300, 1e300],
        "Money": pa.array([Decimal("1.10"), Decimal("-1234567890123.45"), 0], pa.decimal128(18, 2)),
        "Day": [date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)],
        "Moment": [datetime(2025, 1, 31, 23, 59, 58, 5)] * 3,
        "Flag": [True, False, True],
    }
    columns = {NAME: texts} | {
        name: [*pa.array(some).to_pylist(), *[None] * 6] for name, some in cells.items()
    }
    run = publish(ws, columns, NAME)
    rows = list(zip(*columns.values(), strict=True))
    assert (run.reconciled, run.outputs[0].place) == (True, f"{NAME} (warehouse)")
    assert plain(found := read_table(url, NAME)) == plain(rows) and found[0][:2] == rows[0][:2]
    ws.containers.remove("rows", pa.table({NAME: ["a"]}))
    assert "whole file" not in str(ws.build(NAME).log)
    assert plain(read_table(url, NAME)) == plain(rows[:5] + rows[6:])


@only("postgres", "mariadb")
def test_decimals_of_every_scale_arrive_exactly(ws, url):
    units = [None, 0, 1, -1, 10**18 - 1, -123456789012345678]
    columns = {
        f"scale {scale}": pa.array([n and Decimal(n).scaleb(-scale) for n in units], pa.decimal128(18, scale))
        for scale in (0, 1, 4, 5, 11, 17)
    }
    publish(ws, columns)
    assert read_table(url, "Rows") == list(zip(*(each.to_pylist() for each in columns.values()), strict=True))


@only("postgres")
def test_a_small_change_touches_only_its_rows(ws, url):
    publish(ws, {"Id": range(100), "Amount": range(100)})
    ws.containers.merge("rows", pa.table({"Id": [7], "Amount": [700]}), by=["Id"])
    assert ws.build("Rows").routes == {"rows": "rows"}
    assert execute(url, 'SELECT count(*) FROM "Rows" GROUP BY xmin::text ORDER BY 1') == [(1,), (99,)]


@pytest.mark.parametrize(
    "gone", [[0], [0, 1], [0, 1, 2, 3], [4, 6, 8], [5, 7, 9], [10, 12, 14], [11, 13, 15], [0, 8]]
)
def test_exactly_the_rows_that_went_are_deleted(ws, url, gone):
    """Of equal rows only as many, and none that is nearly equal."""
    tiny = -1.2345678901234567e-100
    rows = [(None, None)] * 3 + [("", None), ("a", 0.1), ("a ", 0.1), ("A", 0.1), ("a", 0.1 + 2**-56)]
    rows += [(NAME, 1.0), (NAME, 1.0), ("b", tiny), ("b", math.nextafter(tiny, 0)), ("c", 0.0), ("c", None)]
    rows += [("x" * 5000 + end, 1.0) for end in "yz"] + [(f"other {n}", 9.0) for n in range(10)]

    def published(rows):
        texts, amounts = zip(*rows, strict=True)
        run = publish(ws, {NAME: texts, "listed": amounts}, also=[Destination(target="local")])
        (file,) = (output.path for output in run.outputs if output.path)
        assert (
            Counter(read_table(url, "Rows"))
            == Counter(r[:2] for r in rows_of(file).elements())
            == Counter(rows)
        )
        return run

    published(rows)
    run = published([row for n, row in enumerate(rows) if n not in gone])
    assert run.routes == {"rows": "rows"} and "afresh" not in str(run.log)


def test_a_repeated_row_is_not_taken_for_one_that_somebody_has_edited(ws, url):
    staying = ["b", *(f"other {n}" for n in range(10))]
    publish(ws, {"name": ["a", "b", *staying]}, "sales")
    execute(url, "UPDATE sales SET name = 'edited' WHERE name = 'a'")
    ws.containers.put("rows", pa.table({"name": staying}))
    assert "changed outside" in str(ws.build("sales").log)
    assert sorted(read_table(url, "sales")) == [(name,) for name in staying]


@only("postgres")
def test_a_row_of_one_partition_is_not_taken_for_that_in_its_place_in_another(ws, url):
    execute(
        url,
        'CREATE TABLE "Rows" ("Id" bigint, "Amount" bigint) PARTITION BY HASH ("Id")',
        *(
            f'CREATE TABLE p{n} PARTITION OF "Rows" FOR VALUES WITH (MODULUS 2, REMAINDER {n})'
            for n in (0, 1)
        ),
    )
    for ids in range(20), range(3, 20):
        run = publish(ws, {"Id": ids, "Amount": ids}, overwrite=True)
    assert run.routes == {"rows": "rows"} and sorted(read_table(url, "Rows")) == [(n, n) for n in ids]


@pytest.fixture
def large(ws, url, monkeypatch):
    """The table `Rows` counts as large. Gives what changes the amount of some ids, and builds."""
    monkeypatch.setattr(target, "_LARGE_TABLE", 100)
    columns = {
        "Id": range(200),
        NAME: [None, *(f"{n}" * 3000 for n in range(1, 200))],
        "Day": [date(2025, 1, 1)] * 200,
        "Flag": [True] * 200,
        "Money": [Decimal("1.10")] * 200,
        "Amount": [0.1] * 200,
    }
    publish(ws, columns)

    def change(id, amount):
        columns["Amount"][id] = amount
        ws.containers.put("rows", pa.table(columns))
        run = ws.build("Rows")
        assert run.routes == {"rows": "rows"}
        afresh = "whole file" in str(run.log)
        return afresh, plain(read_table(url, "Rows")) == plain(zip(*columns.values(), strict=True))

    return change


def indexes(url):
    return execute(url, "SELECT count(*) FROM pg_indexes WHERE tablename = 'Rows'")[0][0]


@only("postgres")
def test_a_large_table_has_an_index_from_its_first_small_change_until_it_is_rewritten(ws, url, large):
    assert indexes(url) == 0
    assert (large(7, 2.5), large(8, None), indexes(url)) == ((False, True), (False, True), 1)
    assert (large(0, 1e305), indexes(url)) == ((False, True), 1)
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as reader:
        reader.exec_driver_sql('SELECT * FROM "Rows"')
        assert (ws.build("Rows", full=True).status, indexes(url)) == ("published", 1)
    assert (ws.build("Rows", full=True).status, indexes(url)) == ("published", 0)


@only("postgres")
def test_an_index_that_a_reader_has_kept_does_not_stop_a_change_of_type(ws, url, large, monkeypatch):
    large(7, 2.5)
    monkeypatch.setattr(Postgresql, "drop_indexes", lambda *_: None)
    publish(ws, {"Id": ["one"] * 200, "Amount": range(200)}, types={"Id": "string"})
    assert (min(read_table(url, "Rows")), indexes(url)) == (("one", 0), 0)


@only("postgres")
def test_a_large_table_is_reconciled_by_its_changes_and_from_time_to_time_in_full(url, large, monkeypatch):
    execute(url, 'UPDATE "Rows" SET "Amount" = 9 WHERE "Id" = 7')
    assert large(7, 2.5) == (True, True)
    execute(url, 'DELETE FROM "Rows" WHERE "Id" = 100')
    assert large(7, 3.5) == (False, False)
    monkeypatch.setattr(target, "_RECONCILE_EVERY", timedelta())
    assert (large(7, 4.5), large(7, 5.5)) == ((True, True), (False, True))


@pytest.fixture
def rewrite(ws, url, monkeypatch):
    """The table `sales` counts as large. Gives what rewrites it, and tells if it is then another table."""
    monkeypatch.setattr(target, "_LARGE_TABLE", 2)
    publish(ws, {"id": [1, 2], NAME: ["a", "b"]}, "sales")

    def rewritten():
        [(earlier, most)] = execute(url, "SELECT 'sales'::regclass::oid, max(id) FROM sales")
        publish(ws, {"id": [most + 1, most + 2], NAME: ["c", None]}, "sales")
        assert read_table(url, "sales") == [(most + 1, "c"), (most + 2, None)]
        assert not [name for name in tables(url) if name.startswith("hyper_builder")]
        return execute(url, "SELECT 'sales'::regclass::oid") != [(earlier,)]

    return rewritten


@only("postgres")
def test_a_large_table_is_replaced_by_a_twin_with_the_same_grants(url, rewrite):
    role = f'"A ""reader"" %s :e {url[-12:]}"'
    execute(url, f"CREATE USER {role}", f"GRANT SELECT ON sales TO {role} WITH GRANT OPTION")
    execute(url, "GRANT SELECT, INSERT ON sales TO PUBLIC", "VACUUM ANALYZE sales")
    grants = "SELECT unnest(relacl)::text FROM pg_class WHERE relname = 'sales' ORDER BY 1"
    earlier = execute(url, grants)
    assert (rewrite(), rewrite(), execute(url, grants)) == (True, True, earlier)


@only("postgres")
@pytest.mark.parametrize(
    "statement",
    [
        "CREATE VIEW report AS SELECT id FROM sales",
        "CREATE INDEX ON sales (id)",
        "COMMENT ON COLUMN sales.id IS 'Mine'",
        "GRANT SELECT (id) ON sales TO PUBLIC",
        "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
        "ALTER TABLE sales OWNER TO pg_monitor",
        "ALTER TABLE sales ENABLE ROW LEVEL SECURITY",
        "ALTER TABLE sales SET (toast.autovacuum_enabled = false)",
        "COMMENT ON TYPE sales IS 'Mine'",
        "REVOKE USAGE ON TYPE sales FROM PUBLIC",
        "CREATE POLICY mine ON sales USING (true)",
        "CREATE TRIGGER mine BEFORE UPDATE ON sales EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        "CREATE PUBLICATION mine FOR TABLE sales WITH (publish = 'insert')",
        "CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';"
        "CREATE EVENT TRIGGER noting ON sql_drop EXECUTE FUNCTION note()",
        "CREATE TABLE parent (id bigint); ALTER TABLE sales INHERIT parent",
    ],
)
def test_a_large_table_stays_if_a_twin_would_differ(url, rewrite, statement):
    execute(url, statement)
    assert not rewrite()


@only("postgres")
def test_a_large_table_stays_while_a_replica_is_connected(url, rewrite):
    with psycopg.connect(url.replace("+psycopg", ""), replication="true"):
        assert not rewrite()


class TestWithLogicalDecoding:
    @pytest.fixture
    def url(self, monkeypatch):
        with databases.postgres("-c wal_level=logical") as url:
            monkeypatch.setenv("WAREHOUSE_URL", url)
            yield url

    def test_a_consumer_learns_that_the_rows_of_a_large_table_went(self, url, rewrite):
        execute(url, "SELECT pg_create_logical_replication_slot('consumer', 'test_decoding')")
        assert not rewrite()
        changes = execute(url, "SELECT data FROM pg_logical_slot_get_changes('consumer', NULL, NULL)")
        assert str(changes).count("sales: DELETE") == 2


@only("postgres")
@pytest.mark.parametrize(
    ("moment", "first", "sees"),
    [
        ("create", "SELECT 1", 1),
        ("fill", "SELECT 1", 1),
        ("fill", "SELECT * FROM sales", 1),
        ("take_place", "SELECT 1", 3),
    ],
)
def test_a_reader_never_finds_a_large_table_empty(url, rewrite, monkeypatch, moment, first, sees):
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="REPEATABLE READ")
    step = getattr(Twin, moment)

    def with_a_reader(*given):
        if moment != "take_place":
            reader.exec_driver_sql(first)
        result = step(*given)
        reader.exec_driver_sql(first)
        return result

    monkeypatch.setattr(Twin, moment, with_a_reader)
    with engine.connect() as reader:
        assert rewrite() == (moment == "take_place")
        assert reader.exec_driver_sql("SELECT min(id), count(*) FROM sales").one() == (sees, 2)


@pytest.fixture
def strict(url):
    """By default, a transaction sees the database as it was at its start."""
    name = url.rpartition("/")[2]
    execute(url, f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")


@only("postgres")
def test_a_grant_that_is_revoked_while_a_twin_is_filled_stays_revoked(url, strict, rewrite, monkeypatch):
    execute(url, "GRANT SELECT ON sales TO PUBLIC")
    fill = Twin.fill
    monkeypatch.setattr(
        Twin, "fill", lambda *given: (fill(*given), execute(url, "REVOKE ALL ON sales FROM PUBLIC"))
    )
    assert not rewrite()


@only("postgres", "mariadb")
def test_a_reader_keeps_seeing_the_earlier_rows(ws, url):
    publish(ws, {"Id": [1, 2]})
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="REPEATABLE READ")
    with engine.connect() as reader:
        reader.exec_driver_sql("SELECT * FROM hyper_builder_deliveries")
        ws.build("Rows", full=True)
        assert len(reader.exec_driver_sql(f"SELECT * FROM {quoted(url, 'Rows')}").all()) == 2


def test_views_and_indexes_survive_or_the_run_names_the_view(ws, url):
    publish(ws, {"id": [1], "amount": [2], "spare": [3]}, "sales")
    execute(url, "CREATE VIEW report AS SELECT s.amount FROM sales s", "CREATE INDEX by_id ON sales (id)")
    publish(ws, {"id": [1], "amount": [5], "note": ["new"]}, "sales")
    assert execute(url, "SELECT * FROM report") == [(5,)]
    assert sa.inspect(sa.create_engine(url, poolclass=sa.NullPool)).has_index("sales", "by_id")
    with pytest.raises(TargetError, match=r"`amount`.*`report`"):
        publish(ws, {"id": [1]}, "sales")
    with pytest.raises(TargetError, match="`report`"):
        ws.datasources.unpublish("sales")
    assert (execute(url, "SELECT * FROM report"), tables(url)) == ([(5,)], {"sales"})
    execute(url, "DROP VIEW report", *["DROP INDEX by_id"] * url.startswith("sqlite"))
    publish(ws, {"id": [1.5]}, "sales")
    assert read_table(url, "sales") == [(1.5,)]
    assert (ws.datasources.unpublish("sales"), tables(url)) == (["sales (warehouse)"], set())


@only("postgres", "mariadb")
def test_grants_survive_other_columns(ws, url):
    publish(ws, {"id": [1]}, "sales")
    reader = "reader_" + url[-12:]
    execute(url, f"CREATE USER {reader}", f"GRANT SELECT ON sales TO {reader}")
    publish(ws, {"id": [1], "amount": [2]}, "sales")
    granted = f"SELECT table_name FROM information_schema.table_privileges WHERE grantee LIKE '%{reader}%'"
    assert execute(url, granted) == [("sales",)]


@only("mariadb")
def test_a_trigger_that_a_swap_would_lose_is_named(ws, url):
    publish(ws, {"id": [1]}, "sales")
    execute(url, "CREATE TRIGGER noting BEFORE INSERT ON sales FOR EACH ROW SET @seen = 1")
    with pytest.raises(TargetError, match="`noting`"):
        publish(ws, {"id": [1], "amount": [2]}, "sales")


def refer(url, rule=""):
    """The table `notes` gets a row that refers to the first of `sales`."""
    key = f"CONSTRAINT about FOREIGN KEY (id) REFERENCES sales (id) {rule}"
    execute(url, "ALTER TABLE sales ADD UNIQUE (id)", f"CREATE TABLE notes (id bigint, {key})")
    execute(url, "INSERT INTO notes VALUES (0)")


@only("postgres", "mariadb")
@pytest.mark.parametrize("rule", ["CASCADE", "SET NULL"])
def test_no_row_of_another_table_goes_or_changes_with_ours(ws, url, rule):
    publish(ws, {"id": range(9), "amount": range(9)}, "sales")
    refer(url, f"ON DELETE {rule}")
    ws.containers.merge("rows", pa.table({"id": [0], "amount": [5]}), by=["id"])
    for full in False, True:
        with pytest.raises(TargetError, match=r"`about`.*`notes`"):
            ws.build("sales", full=full)
    with pytest.raises(TargetError, match="`about`"):
        ws.datasources.unpublish("sales")
    assert read_table(url, "notes") == [(0,)]


@only("postgres", "mariadb")
def test_a_plain_foreign_key_lets_other_rows_change(ws, url):
    publish(ws, {"id": range(9)}, "sales")
    refer(url)
    assert publish(ws, {"id": range(8)}, "sales").rows == 8


@only("mariadb")
@pytest.mark.parametrize("own", [False, True])
def test_a_foreign_key_that_a_swap_would_lose_is_named(ws, url, own):
    publish(ws, {"id": [0]}, "sales")
    if own:
        execute(url, "CREATE TABLE notes (id bigint PRIMARY KEY) SELECT 0 AS id")
        execute(url, "ALTER TABLE sales ADD CONSTRAINT about FOREIGN KEY (id) REFERENCES notes (id)")
    else:
        refer(url)
    with pytest.raises(TargetError, match="`about`"):
        publish(ws, {"id": [0], "amount": [2]}, "sales")
    assert (read_table(url, "sales"), tables(url)) == ([(0,)], {"sales", "notes"})


def test_a_table_that_we_did_not_write_needs_overwrite(ws, url):
    execute(url, "CREATE TABLE sales (mine int)", "INSERT INTO sales VALUES (9)")
    with pytest.raises(TargetError, match="overwrite"):
        publish(ws, {"id": [1]}, "sales")
    assert read_table(url, "sales") == [(9,)]
    publish(ws, {"id": [1]}, "sales", overwrite=True)
    ws.datasources.delete("sales")
    publish(ws, {"id": [2]}, "sales")
    assert read_table(url, "sales") == [(2,)]


@only("sqlite")
@pytest.mark.parametrize("table", [None, "facts"])
def test_two_datasources_never_take_turns_at_one_table(ws, url, table):
    ws.publish(pa.table({"id": [1]}), "first", "warehouse", table=table)
    with pytest.raises(TargetError, match="datasource `first`"):
        ws.publish(pa.table({"id": [2]}), "second", "warehouse", table=table or "first", overwrite=True)
    assert read_table(url, table or "first") == [(1,)]
    ws.datasources.delete("first")
    assert ws.build("second").status == "published"


@pytest.mark.parametrize("meddling", ["DELETE FROM {} WHERE container_id = 'radio'", "DROP TABLE {}"])
def test_a_table_that_was_changed_by_other_means_is_written_afresh(ws, url, meddling):
    media(ws, target="warehouse")
    ws.build("Media")
    execute(url, meddling.format(quoted(url, "Media")))
    ws.containers.append("tv", spend(("Core", 5, 6)))
    ws.build("Media")
    assert total(url) == 51


def test_rows_that_do_not_add_up_are_not_committed(ws, url, monkeypatch):
    media(ws, target="warehouse")
    ws.build("Media")
    monkeypatch.setattr(Session, "empty", lambda session, table: None)
    with pytest.raises(BuilderError, match="12 rows instead of 6"):
        ws.build("Media", full=True)
    assert total(url) == 40


def test_groups_and_related_tables_are_tables_of_their_own(ws, url):
    with pytest.raises(DefinitionError, match="unsecured-destination"):
        star(ws, target="warehouse")
    datasource = star(ws, target="warehouse", entitlements=None)
    ws.build("Sales")
    ws.containers.merge("shops", frame("shops", ("Bath", "West", 9)), by=["Shop"])
    assert "whole file" not in str(ws.build("Sales").log)
    assert plain(read_table(url, "Sales_Shops")) == plain([*ROWS["shops"][:2], ("Bath", "West", 9)])
    edit(ws, related=datasource.related[:1], split_by="Month")
    ws.build("Sales")
    assert tables(url) == {
        f"Sales{group}{table}" for group in ("", "_Jan", "_Feb") for table in ("", "_Orders")
    }
    assert (read_table(url, "Sales"), read_table(url, "Sales_Jan_Orders")) == ([], [(1, "Leeds")])


@pytest.mark.parametrize(
    ("url", "columns", "cause"),
    [
        ("postgres", {"x" * 64: [1]}, "too long"),
        ("postgres", {"Text": ["a\0b"]}, "0x00"),
        ("mariadb", {"Id": [1], "Float": [float("inf")]}, "infinite"),
        ("sqlite", {"Money": [Decimal("1234567890123456.78")]}, "15 digits"),
    ],
    indirect=["url"],
)
def test_what_a_database_cannot_hold_is_refused(ws, url, columns, cause):
    with pytest.raises(TargetError, match=cause):
        publish(ws, columns)
    assert not tables(url)


@only("postgres")
def test_a_schema_is_used_and_checked(connect, url):
    ws = connect(WAREHOUSE + 'schema = "B I"')
    assert [each.ok for each in ws.check_target("warehouse")] == [False]
    execute(url, 'CREATE SCHEMA "B I"')
    assert [each.ok for each in ws.check_target("warehouse")] == [True]
    publish(ws, {"Id": [1]})
    assert execute(url, 'SELECT * FROM "B I"."Rows"') == [(1,)]


@only("postgres")
def test_a_lost_connection_is_worth_a_retry(ws, url, monkeypatch):
    def empty(session, table):
        execute(url, f"SELECT pg_terminate_backend({session.run('SELECT pg_backend_pid()').scalar()}, 5000)")

    publish(ws, {"Id": [1]})
    monkeypatch.setattr(Session, "empty", empty)
    with pytest.raises(BuilderError) as failure:
        ws.build("Rows", full=True)
    assert failure.value.retryable and read_table(url, "Rows") == [(1,)]
