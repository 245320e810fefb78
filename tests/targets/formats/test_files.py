"""CSV, Excel and Parquet outputs, read back as their users would."""

import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder import BuilderError, Datasource, Field, Source
from builder.model.display import FORMULA
from builder.model.errors import DefinitionError, TargetError
from builder.model.types.casting import as_text
from builder.store.containers import parts
from builder.targets.formats import parquet_files, workbooks
from builder.targets.formats.csv_files import Csv
from builder.targets.formats.csv_lines import Lines
from builder.targets.formats.parquet_joining import join
from tests.outputs import FILES, plain, read_file
from tests.pipeline.star import ROWS, edit, frame, star
from tests.support import media

TEXTS = ["007", "=1+1", 'a,"b"\nc;é<&>', " _x0041_\t", None]
AWKWARD = pa.table(
    {
        "Text.1": TEXTS,
        "=Whole": [1, -2, 1234567890123456789, 0, None],
        "Float": [1.5, -0.1, 1e300, 2.0, None],
        "Money": pa.array(
            [Decimal("1.10"), Decimal("1234567890123456.78"), 0, -5, None], pa.decimal128(18, 2)
        ),
        "Day": [date(2025, 1, 31), date(1900, 3, 1), date(1900, 2, 28), date(9999, 12, 31), None],
        "Moment": [datetime(2025, 1, 31, 23, 59, 58)] * 4 + [None],
        "Flag": [True, False, True, False, None],
        "Row": [1, 2, 3, 4, 5],
    }
)


def built(ws, table=AWKWARD, **fields):
    ws.containers.put("rows", table)
    source = Source(container="rows", dimensions=table.column_names[:1], metrics=table.column_names[1:])
    ws.datasources.save(Datasource(name="Rows", sources=[source], **fields))
    run = ws.build("Rows")
    assert (run.status, run.reconciled) == ("published", True), run
    return run


def test_parquet_keeps_exact_types(ws):
    assert pq.ParquetFile(built(ws, format="parquet").path).read().equals(AWKWARD)


def test_a_workbook_has_real_dates_and_numbers_and_loses_no_digit(ws):
    run = built(ws, format="xlsx", fields={"Float": Field(format="n#,##0.00")})
    header, rows = read_file(run.path)
    columns = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    assert header == AWKWARD.column_names
    assert columns["Text.1"][:3] == TEXTS[:3]
    assert columns["=Whole"] == [1, -2, "1234567890123456789", 0, None]
    assert columns["Money"] == [1.1, "1234567890123456.78", 0, -5, None]
    assert columns["Day"][:3] == [datetime(2025, 1, 31), datetime(1900, 3, 1), "1900-02-28"]
    assert (columns["Moment"][0], columns["Flag"][:2]) == (datetime(2025, 1, 31, 23, 59, 58), [True, False])
    sheet = openpyxl.load_workbook(run.path)["Rows"]
    assert (sheet.freeze_panes, sheet["C2"].number_format) == ("A2", "#,##0.00")
    assert (sheet["A3"].data_type, sheet["B1"].data_type) == ("s", "s")
    assert sheet.column_dimensions["F"].width > len("2025-01-31 23:59:58")


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"separator": "tab"}, {"format": "xlsx"}])
def test_our_reader_gets_the_same_rows_back(ws, options):
    table = AWKWARD.select(["Text.1", "Float", "Moment", "Flag", "Row"]).take([0, 2, 4])
    table = table.set_column(1, "Float", [[1.5, -0.25, None]])
    ws.containers.put("again", built(ws, table, **{"format": "csv"} | options).path)
    pd.testing.assert_frame_equal(ws.containers.read("again"), ws.containers.read("rows"))


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_our_reader_takes_the_guard_against_formulas_off(ws, options):
    columns = {
        "=Note": ["-", "+49 30 1234", "=A1", "'=A1", "'tis", "@home"],
        "Phone": [f"+49301234{n}" for n in range(6)],
        "Signed": [f"-{n}" for n in range(1, 7)],
        "Dashes": ["-"] * 6,
        "Codes": ["1", "2", "3", "4", "5", "-"],
        "-Amount": [-1.5, 2, 3, 4, 5, 7],
    }
    file = built(ws, pa.table(columns), format="csv", **options).path
    ws.containers.put("again", file, accept="numbers-as-text")
    assert ws.containers.read("again").to_dict("list") == columns


def test_an_apostrophe_stays_in_a_file_that_was_not_written_for_spreadsheets(ws, tmp_path):
    (file := tmp_path / "plain.csv").write_text("Note,Amount\n'=A1,1\n", "utf-8")
    ws.containers.put("plain", file)
    assert list(ws.containers.read("plain")["Note"]) == ["'=A1"]


def test_csv_has_a_byte_order_mark_and_no_formula(ws):
    run = built(ws, format="csv", decimal=",")
    header, rows = read_file(run.path, delimiter=";")
    assert run.path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert (header[1], rows[1][:4]) == ("'=Whole", ("'=1+1", "-2", "-0,1", "1234567890123456,78"))


def test_a_csv_of_many_blocks_is_reconciled(ws):
    texts = ["\ufeff"] + ["two\nlines", None] * 250_000
    assert built(ws, pa.table({"Text": texts}), format="csv").rows == len(texts)


@pytest.mark.parametrize("decimal", [".", ","])
@given(
    amounts=st.lists(st.none() | st.integers(-(10**15), 10**15) | st.integers(-20_000, 20_000), min_size=1),
    places=st.integers(0, 5),
    copies=st.sampled_from([1, 30]),
)
def test_csv_spells_each_value_as_it_is_written_everywhere(decimal, amounts, places, copies):
    """Amounts and values that repeat take quicker ways."""
    whole = pa.array(amounts * copies, pa.int64())
    floats = pc.divide(whole.cast(pa.float64()), 10.0**places)
    days = pc.bit_wise_and(whole, 7).cast(pa.int32()).view(pa.date32())
    moments = pc.multiply(pc.divide(whole, 10**5 if places else 1), 10**6 if places else 1)
    money = pa.array([n and Decimal(n).scaleb(-places) for n in amounts * copies], pa.decimal128(18, places))
    columns = [whole, pc.negate(floats), days, days.cast(pa.string()).dictionary_encode(), money, floats]
    columns += [moments.view(pa.timestamp("us")), pc.less(whole, 0), whole[::-1], days]
    for some in columns, *([each] for each in columns):
        texts = zip(*(as_text(cells).to_pylist() for cells in some), strict=True)
        lines = [";".join(text or "" for text in row) or '""' for row in texts]
        assert bytes(Lines(";", decimal, "\n").of(some)).decode().replace(decimal, ".").splitlines() == lines


@given(texts=st.lists(st.none() | st.text("a,;\"\n\r'=-é", max_size=3), min_size=2), encoded=st.booleans())
def test_csv_quotes_and_guards_the_texts_that_need_it(texts, encoded):
    def cell(text):
        text = "'" + text if FORMULA.match(text) else text
        return '"' + text.replace('"', '""') + '"' if not text or set(text) & set(',"\r\n') else text

    cells = pa.array(texts, pa.string())
    cells = (cells.dictionary_encode() if encoded else cells)[1:]
    lines = "".join(",\n" if text is None else f"{cell(text)},{cell(text)}\n" for text in texts[1:])
    assert bytes(Lines(",", ".", "\n").of([cells, cells])).decode() == lines


def test_csv_quotes_a_decimal_comma_between_commas():
    assert bytes(Lines(",", ",", "\n").of([pa.array([1.5, 2.0]), pa.array([1, 2])])) == b'"1,5",1\n2,2\n'


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet"])
def test_text_may_repeat_in_some_parts_and_not_in_others(ws, monkeypatch, format):
    monkeypatch.setattr(parts, "PART_ROWS", 10)
    monkeypatch.setattr("builder.targets.rows._CELLS_PER_CHUNK", 50)
    monkeypatch.setattr(parquet_files, "_CELLS_PER_ROW_GROUP", 50)
    texts = ["a,b", None] * 10 + ["c"] * 10 + [f"text {n}" for n in range(20)] + [None] * 30 + ["d", ""] * 7
    file = built(ws, pa.table({"Text": texts, "Row": range(len(texts))}), format=format).path
    assert [row[0] or None for row in read_file(file)[1]] == [text or None for text in texts]


@pytest.mark.parametrize("copies", [1, 4])
def test_row_groups_that_were_encoded_apart_make_the_file_that_one_writer_would(copies, tmp_path):
    table = pa.table({f"{name} {n}": AWKWARD[name] for n in range(copies) for name in AWKWARD.column_names})
    groups, options = [table[n % 5 :] for n in range(20)], {"use_dictionary": table.column_names[::2]}
    with pq.ParquetWriter(whole := tmp_path / "whole", table.schema, **options) as writer:
        for number, group in enumerate(groups):
            writer.write_table(group)
            pq.write_table(group, tmp_path / str(number), **options)
    join((pa.py_buffer((tmp_path / str(n)).read_bytes()) for n in range(len(groups))), sink := io.BytesIO())
    assert sink.getvalue() == whole.read_bytes()


def test_a_parquet_file_has_plain_text_and_no_trace_of_rows_that_were_left_out(ws):
    ws.containers.put("rows", pa.table({"Brand": ["Kept"] * 9 + ["Left out"], "Jan": [1] * 9 + [None]}))
    source = Source(container="rows", dimensions=["Brand"], metrics=["Jan"])
    options = {"unpivot": True, "drop_empty": True, "format": "parquet"}
    ws.datasources.save(Datasource(name="Rows", sources=[source], **options))
    file = ws.build("Rows").path
    assert pq.read_schema(file).field("Brand").type == pa.string()
    assert pq.read_table(file, read_dictionary=["Brand"])["Brand"].chunk(0).dictionary.to_pylist() == ["Kept"]


def test_another_separator_rewrites_groups_whose_rows_are_the_same(ws):
    datasource = media(ws, format="csv", split_by="Brand")
    ws.build("Media")
    ws.datasources.save(datasource.replace(separator="|"))
    headers = [read_file(output.path, delimiter="|")[0] for output in ws.build("Media").outputs]
    assert headers == [["Brand", "variable", "values", "container_id"]] * 2


def test_too_many_rows_for_a_sheet_are_refused_before_anything_is_written(ws, home, monkeypatch):
    monkeypatch.setattr(workbooks, "MOST_ROWS", 5)
    media(ws, also=FILES)
    with pytest.raises(TargetError, match="6 rows"):
        ws.build("Media")
    assert not (home / "published").exists()


def test_a_file_that_lacks_a_row_is_not_published(ws, monkeypatch):
    blocks = Csv.blocks
    monkeypatch.setattr(Csv, "blocks", lambda *given: [*blocks(*given), b"Core,Jan,1,tv\r\n"])
    media(ws, format="csv")
    with pytest.raises(BuilderError, match="7 rows instead of 6"):
        ws.build("Media")


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet"])
def test_an_empty_datasource_has_its_header(ws, format):
    assert read_file(built(ws, AWKWARD[:0].select([0, 2]), format=format).path) == (["Text.1", "Float"], [])


@pytest.mark.parametrize("foreign", ["Sales.csv", "Sales.Shops.csv"])
def test_a_file_that_we_did_not_write_needs_overwrite(ws, home, foreign):
    (file := home / "published" / foreign).parent.mkdir()
    file.write_text("mine")
    star(ws, format="csv", entitlements=None)
    with pytest.raises(TargetError, match="overwrite"):
        ws.build("Sales")
    assert ([*file.parent.iterdir()], file.read_text()) == ([file], "mine")
    edit(ws, overwrite=True)
    assert ws.build("Sales").status == "published" and "Shop" in str(
        read_file(file.with_name("Sales.Shops.csv"))
    )


def test_related_tables_are_further_sheets_or_files(ws, home):
    datasource, folder = star(ws, also=FILES, entitlements=None), home / "published"
    ws.build("Sales")
    ws.containers.append("shops", frame("shops", ("Hull", "North", 8)))
    ws.build("Sales")
    for file, sheet in ("Sales.xlsx", "Shops"), ("Sales.Shops.csv", None), ("Sales.Shops.parquet", None):
        assert plain(read_file(folder / file, sheet)[1]) == plain([*ROWS["shops"], ("Hull", "North", 8)])
    (folder / "Sales.Orders.csv").unlink()
    assert [output.path.name for output in ws.build("Sales").outputs if output.republished] == ["Sales.csv"]
    edit(ws, related=datasource.related[:1])
    ws.build("Sales")
    assert sorted(file.name for file in folder.glob("*.csv")) == ["Sales.Orders.csv", "Sales.csv"]
    ws.datasources.unpublish("Sales")
    assert not list(folder.iterdir())


@pytest.mark.parametrize("security", [{}, {"entitlements": None, "row_filter": "[Month] = USERNAME()"}])
def test_row_security_refuses_a_file_that_cannot_enforce_it(ws, security):
    with pytest.raises(DefinitionError, match="unsecured-destination"):
        star(ws, also=FILES[:1], **security)
    star(ws, also=FILES[:1], accept=["unsecured-destination"], **security)
    assert len(read_file(ws.build("Sales").outputs[1].path)[1]) == 4


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"separator": ";"}, "csv"),
        ({"format": "csv", "separator": "ab"}, "comma"),
        ({"format": "csv", "also": FILES}, "same place"),
        ({"also": [{"target": "nowhere"}]}, "nowhere"),
    ],
)
def test_a_wrong_destination_is_refused(ws, fields, cause):
    with pytest.raises(DefinitionError, match=cause):
        media(ws, **fields)
