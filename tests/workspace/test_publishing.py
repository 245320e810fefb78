"""One call from a frame or a file to a live output, and containers as files."""

import pandas as pd
import pytest

from builder import BuilderError, QuestionWarning
from tests.flows.drawing import node, sales_flow
from tests.outputs import WAREHOUSE, plain, read_file, read_table
from tests.support import cli, media, rows_of, spend

FRAME = pd.DataFrame({"Id": [1, 2], "Amount": [20, 35], "Shop": ["Leeds", "Bath"]})


def test_publishing_again_patches_and_takes_new_columns(ws):
    assert rows_of(ws.publish(FRAME, "Sales").path).total() == 2
    run = ws.publish(FRAME.assign(Amount=[20, 40]), "Sales")
    assert (run.kind, run.routes) == ("patch", {"Sales": "rows"})
    assert "Note" in read_file(ws.publish(FRAME.assign(Note="new"), "Sales").path)[0]


def test_fields_are_remembered_and_a_file_keeps_the_order_of_columns(connect, tmp_path):
    ws = connect(f"[targets.share]\nkind = 'folder'\npath = '{tmp_path}'")
    ws.publish(FRAME, "Sales", "share", format="csv", split_by="Shop")
    ws.publish(FRAME.assign(Amount=[1, 2]), "Sales", separator=";")
    assert read_file(tmp_path / "Sales" / "Bath.csv", delimiter=";") == (list(FRAME), [("2", "2", "Bath")])


def test_options_are_forgotten_where_another_target_or_format_does_not_take_them(
    connect, sqlite_url, monkeypatch
):
    monkeypatch.setenv("WAREHOUSE_URL", sqlite_url)
    ws = connect(WAREHOUSE)
    file = ws.publish(FRAME, "Sales", format="csv", decimal=",").path
    assert ws.publish(FRAME, "Sales", format="xlsx").path.name == "Sales.xlsx"
    cli("publish", file, "Sales", "--target", "warehouse", "--as-table", "fact")
    assert len(read_table(sqlite_url, "fact")) == 2
    assert ws.publish(FRAME, "Sales", "local").path.name == "Sales.hyper"


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("Media", {}, "would not reach"),
        ("tv", {}, "used by `Media`"),
        ("Sales", {"target": "nowhere"}, "nowhere"),
        ("Sales", {"fromat": "csv"}, "fromat"),
        ("Sales", {"format": "pdf"}, "format"),
        (FRAME, {}, "name second"),
    ],
)
def test_a_wrong_call_stores_nothing(ws, name, fields, cause):
    media(ws)
    with pytest.raises(BuilderError, match=cause):
        ws.publish(FRAME, name, **fields)
    assert [container.version for container in ws.containers.list()] == [1, 1]


def test_a_question_holds_it(ws, tmp_path):
    (file := tmp_path / "days.csv").write_text("Day,Units\n03/04/2025,10\n05/06/2025,20\n")
    with pytest.warns(QuestionWarning):
        assert ws.publish(file, "Days").gate == "question"
    path = cli("publish", file, "Days", "--date-order", "dmy", "--as", "csv").stdout.splitlines()[-1]
    assert read_file(path)[1][0] == ("2025-04-03", "10")


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet"])
def test_a_container_is_downloaded_with_its_present_rows(ws, tmp_path, format):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.derive("copy", "tv")
    ws.containers.append("tv", spend(("Bolt", 3, 4)))
    cli("download", "copy", file := tmp_path / f"copy.{format}")
    assert plain(read_file(file)[1]) == plain([("Acme", 1, 2), ("Bolt", 3, 4)])
    assert len(read_file(ws.containers.download("copy", file, version=1))[1]) == 1
    for wrong, cause in ("copy.txt", "must end in"), (f"none/copy.{format}", "No such file"):
        with pytest.raises(BuilderError, match=cause):
            ws.containers.download("copy", tmp_path / wrong)


def test_a_failing_recipes_stale_rows_are_not_printed(ws):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.derive("large", "tv", [{"filter": "[Jan] > 0"}])
    ws.containers.put("tv", spend(("Acme", 1, 2)).drop(columns="Jan"))
    done = cli("show", "large", "--csv", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "Jan" in done.stderr
    assert cli("show", "large", "--csv", "--version", 1).stdout == "Brand,Jan,Feb\nAcme,1,2\n"


@pytest.mark.parametrize(("kind", "suffix"), [("WriteToCsv", ".csv"), ("WriteToExcel", ".xlsx")])
def test_an_imported_flow_keeps_its_output_format(ws, tmp_path, kind, suffix):
    flow = sales_flow()
    for each in flow.nodes.values():
        if each["nodeType"].endswith("WriteToHyper"):
            each |= {"nodeType": node(kind, "")["nodeType"], "separator": ";"}
    imported = ws.containers.import_flow(flow.save(tmp_path), datasources=True)
    container = next(iter(imported.values()))
    path = ws.build(container.name).path
    assert path.suffix == suffix
    assert read_file(path, delimiter=";")[0] == [c.name for c in container.columns]
