"""A flow's database outputs write their tables, and only through the targets of the settings."""

import pytest
import sqlalchemy as sa

import builder
from builder.model.errors import DefinitionError
from tests.databases import execute
from tests.flows.drawing import Drawing, fields
from tests.outputs import WAREHOUSE, read_table
from tests.support import cli

ELSEWHERE = {"class": "sqlserver", "server": "db.invalid", "dbname": "DW", "username": "prep"}
ROWS = [(2, "North")]


def flow_to(folder, *tables, **options):
    flow = Drawing()
    orders = flow.csv("Orders", "Units,Shop\n2,North\n", fields(Units="integer", Shop="string"))
    for table in tables:
        flow.table_output(orders, table, **options)
    return flow.save(folder)


def as_in_prep(url, kind):
    url = sa.make_url(url)
    return {"class": kind, "server": url.host, "port": url.port, "dbname": url.database}


@pytest.fixture
def ws(connect, sqlite_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", sqlite_url)
    return connect(WAREHOUSE)


def test_the_target_with_the_same_database_and_schema_is_found(connect, postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", postgres_url)
    execute(postgres_url, "CREATE SCHEMA mart")
    ws = connect(WAREHOUSE + '[targets.mart]\nkind = "sql"\nconnection = "warehouse"\nschema = "mart"')
    same = as_in_prep(postgres_url, "postgres")
    path = flow_to(tmp_path, "[mart].[a.b]]; --]", "[public].[facts]", **same)
    ws.containers.import_flow(path, prefix="Prep ", datasources=True)
    for datasource in ws.datasources.list():
        ws.build(datasource.name)
    assert execute(postgres_url, 'SELECT * FROM mart."a.b]; --"') == read_table(postgres_url, "facts") == ROWS

    others = [{"server": "db.invalid"}, {"port": ""}, {"dbname": "postgres"}, {"class": "sqlserver"}]
    for table, other in [("[hr].[facts]", {}), *(("[public].[facts]", other) for other in others)]:
        report = ws.containers.check_flow(flow_to(tmp_path, table, **same | other), datasources=True)
        assert "no target leads" in report.problems[0]


def test_a_mysql_database_is_found(connect, mariadb_url, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", mariadb_url)
    path = flow_to(tmp_path, "[facts]", **as_in_prep(mariadb_url, "mysql"))
    report = connect(WAREHOUSE).containers.check_flow(path, datasources=True)
    assert report.destinations == {"Output": builder.Destination(target="warehouse", table="facts")}


def test_without_a_target_only_containers_can_be_imported(ws, tmp_path):
    path = flow_to(tmp_path, "[dbo].[Facts]", **ELSEWHERE)
    with pytest.raises(DefinitionError, match=r'DW.dbo.Facts.*db.invalid.*kind = "sql"'):
        ws.containers.import_flow(path, datasources=True)
    assert not ws.containers.list()
    assert list(ws.containers.import_flow(path)) == ["Output"]


def test_a_named_target_takes_over_the_table_only_with_overwrite(ws, sqlite_url, tmp_path):
    execute(sqlite_url, "CREATE TABLE Facts (Units BIGINT)", "INSERT INTO Facts VALUES (7)")
    path = flow_to(tmp_path, "[dbo].[Facts]", **ELSEWHERE)
    cli("import-flow", path, "--datasources", "--target", "Output=warehouse")
    with pytest.raises(builder.BuilderError, match="overwrite"):
        ws.build("Output")
    assert read_table(sqlite_url, "Facts") == [(7,)]
    ws.datasources.save(ws.datasources.get("Output").replace(overwrite=True))
    ws.build("Output")
    assert read_table(sqlite_url, "Facts") == ROWS


def test_a_table_that_is_given_another_name_is_written_anew(ws, sqlite_url, tmp_path):
    ws.containers.import_flow(flow_to(tmp_path, "[Old]"), datasources=True, targets={"Output": "warehouse"})
    ws.build("Output")
    ws.datasources.save(ws.datasources.get("Output").replace(table="New"))
    ws.build("Output")
    assert read_table(sqlite_url, "Old") == read_table(sqlite_url, "New") == ROWS
    assert sorted(ws.datasources.unpublish("Output", "warehouse")) == ["New (warehouse)", "Old (warehouse)"]
    with pytest.raises(DefinitionError, match="not a database"):
        ws.datasources.save(ws.datasources.get("Output").replace(target="local"))


@pytest.mark.parametrize(
    ("operation", "before", "asked"),
    [
        ("Truncate", [], None),
        ("Append", [], "appends"),
        ("Append", ["truncate table DW.dbo.Facts;"], None),
        ("Append", ["TRUNCATE TABLE [hr].[Facts]"], "appends"),
        ("Append", ["DELETE FROM Facts WHERE Year = 2020"], "appends"),
        ("Create", ["DROP TABLE other"], "custom SQL"),
    ],
)
def test_a_way_of_writing_that_is_not_replacing_is_a_question(ws, tmp_path, operation, before, asked):
    path = flow_to(tmp_path, "[dbo].[Facts]", operation=operation, before=before, **ELSEWHERE)
    questions = ws.containers.check_flow(path).questions
    assert asked in questions[0].text if asked else not questions


@pytest.mark.parametrize(
    ("tables", "targets", "problem"),
    [
        (["[T]"], {"Output": "werehouse"}, "`warehouse`"),
        (["[T]"], {"Ouput": "warehouse"}, "`Output`"),
        (["[T]", "[T]"], {"Output": "warehouse", "Output 2": "warehouse"}, "same table"),
        (["[T <Parameters.1>]"], {}, "no fixed name"),
        ([f"[{'T' * 64}]"], {"Output": "warehouse"}, "63 bytes"),
    ],
)
def test_problems_name_their_cause(ws, tmp_path, tables, targets, problem):
    report = ws.containers.check_flow(flow_to(tmp_path, *tables), datasources=True, targets=targets)
    assert problem in report.problems[0]
