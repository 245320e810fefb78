"""What banks, survey tools, statistics offices and SQL shells write."""

import json
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder import BuilderError


def column(name, *cells):
    return f"id\t{name}\n" + "".join(f"r{row}\t{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["- $220.00", "+ $1,500.50", "− $3.00"], [-220, 1500.5, -3]),
        (["$+1500", "$- 20", "$7-"], [1500, -20, -7]),
        (["₦500", "₦25,000.50"], [500, 25000.5]),
        (["1 200 Ft", "-300 Ft"], [1200, -300]),
        (["12 lei", "13 lei"], [12, 13]),
        (["5 IDR", "7 IDR"], [5, 7]),
        (["Rp1.250.000", "Rp15.000"], [1_250_000, 15_000]),
        (["Rs. 1,200.50", "Rs.30.00"], [1200.5, 30]),
        (["HK$5", "-HK$6"], [5, -6]),
        (["5,25- €", "1,00 €"], [-5.25, 1]),
        (["CHF 12.-", "CHF 1'200.–", "CHF 3.50"], [12, 1200, 3.5]),
        (["1.200,- Kč", "-30,-- Kč"], [1200, -30]),
        (["￥1,200,000", "￥300"], [1_200_000, 300]),
        (["CHF 1'234.50", "CHF-20.00"], [1234.5, -20]),
        (["kr 1 234,50", "kr −20,00"], [1234.5, -20]),
        (["1 234,50 руб.", "20,00 руб."], [1234.5, 20]),
        (["\u200f1,234.50\u00a0\u200f₪", "\u200f\u200e-20.00\u00a0\u200f₪"], [1234.5, -20]),
        (["%12,5", "%3"], [0.125, 0.03]),
        (["0.62", "**", "0.41", "*"], [0.62, None, 0.41, None]),
        (["***", "*", "**"], ["***", "*", "**"]),
        (["1,3", "2", "4,10"], ["1,3", "2", "4,10"]),
        (["1,3", "10,12", "4,10"], ["1,3", "10,12", "4,10"]),
        (["1,3", "7,25"], [1.3, 7.25]),
    ],
)
def test_amounts_markers_and_lists(read, cells, values):
    result = read(column("Amount", *cells))
    assert (result.cells["Amount"], result.asks) == (values, [])


def test_an_unknown_currency_is_a_question_and_a_code_is_not(read):
    cells = ("RM12.50", "RM3.00")
    assert read(column("Price", *cells)).asks == ["numbers-as-text"]
    assert read(column("Price", *cells), text_columns=["Price"]).asks == []
    assert read(column("Revenue", "$1.2K", "$3M")).asks == ["numbers-as-text"]
    assert read(column("Importe", "S/ 1,234.50", "S/ 20.00")).asks == ["numbers-as-text"]
    unnamed = read(column("March", *cells))
    assert ("`RM12.50`" in unnamed.warnings, unnamed.asks) == (True, [])
    assert read(column("Diagnosis", "R10.13", "E11.65")).warnings == ""
    assert read(column("Runtime", "PHP 8.1", "PHP 7.4")).cells["Runtime"] == ["PHP 8.1", "PHP 7.4"]


def test_other_columns_tell_lists_from_decimal_commas(read):
    lists = read('Score,Used\n7.5,"1,3"\n8.25,2\n')
    assert (lists.cells["Used"], lists.asks) == (["1,3", "2"], [])
    assert read('Score,Used\n"7,25","1,3"\n"8,5",2\n').cells["Used"] == [1.3, 2]
    assert read("Item;Kilo\na;1,5\nb;2\nc;2,5\n").cells["Kilo"] == [1.5, 2, 2.5]


def test_the_columns_of_a_file_share_their_mark_for_thousands(read):
    result = read("Ward,a,b\nA,379,12.913\nB,12.400,14.221\n")
    assert (result.cells["a"], result.cells["b"]) == ([379, 12_400], [12_913, 14_221])
    assert result.question.columns == ["a", "b"]


PARKS = "Opened,Year\n9/24/08,1908\n6/18/48,1948\n1/22/15,2015\n"


def test_a_column_of_years_gives_dates_their_century(read):
    result = read(PARKS)
    assert (result.cells["Opened"], result.asks) == (
        [date(1908, 9, 24), date(1948, 6, 18), date(2015, 1, 22)],
        [],
    )
    assert read(PARKS + "pending,1950\n").cells["Opened"][0] == "9/24/1908"
    assert read(PARKS, text_columns=["Opened"]).cells["Opened"][0] == "9/24/08"
    assert read("Sold,Built\n9/24/08,1908\n6/18/12,1950\n").cells["Sold"][0] == date(2008, 9, 24)


@pytest.mark.parametrize(
    "rows",
    [
        "25/10/12,1912-13\n26/01/13,1912-13\n",
        "25/10/12,1913\n26/01/13,1913\n",
        "25OCT12,1912.0\n26JAN13,1913.0\n",
        "25-Oct-12,1912-11-02\n26-Jan-13,1913-02-01\n",
        "25/10/12,2/11/1912\n26/01/13,14/2/1913\n",
        "25/10/12,Autumn 1912\n26/01/13,FY1913\n",
        "25-oct.-12,1912\n26-Jän-13,1913\n",
    ],
    ids=[
        "season",
        "fiscal year",
        "as SAS writes",
        "another date",
        "year last",
        "in a label",
        "other languages",
    ],
)
def test_so_does_a_column_whose_years_are_close(read, rows):
    assert read("Played,When\n" + rows).cells["Played"] == [date(1912, 10, 25), date(1913, 1, 26)]


def test_so_it_does_below_rows_that_have_a_word_for_a_date(read):
    text = PARKS.replace("\n", "\nunknown,1890\nlost,1891\npending,1892\n", 1)
    assert read(text).cells["Opened"][3] == "9/24/1908"


@pytest.mark.parametrize("cells", [("9/24/08", "3/15/1919"), ("9/24/65", "pending", "6/18/66")])
def test_a_century_in_doubt_is_a_question(read, cells):
    assert read(column("Opened", *cells)).asks == ["two-digit-years"]


@pytest.mark.parametrize(
    "header",
    [
        "Id,Travel,Age\n,Response,Response\n",
        "Id,Travel,Age\n,-,-\n",
        "ResponseId,Q1,Q2\nResponse ID,How do you travel?,How old are you?\n",
        'ResponseId,Q1,Q2\nResponse ID,How?,Age?\n"{""ImportId"":""a""}","{""ImportId"":""b""}",\n',
    ],
)
def test_a_surveys_further_header_rows_are_no_respondents(read, header):
    result = read(header + "R1,Bus,31\nR2,Car,45\n")
    assert (list(result.cells.values()), result.asks) == ([["R1", "R2"], ["Bus", "Car"], [31, 45]], [])
    assert "ImportId" not in "".join(result.cells)


ANSWERS = "Ann,Bus,Agree\nBo,Car,Agree\nCy,Bus,Disagree\nDi,Car,Agree\n"


@pytest.mark.parametrize(
    "header",
    [
        "Name,Travel,Service\nResponse,Response,Response\n",
        "Name,Travel,Service\nOpen-Ended Response,Bus,Response\n",
        'Name,Q1,Q2\nYour name,Travel,Staff\n"{""ImportId"":""a""}",,\n',
    ],
)
def test_so_it_is_where_all_answers_are_text(read, header):
    result = read(header + ANSWERS)
    assert (next(iter(result.cells.values())), result.asks) == (["Ann", "Bo", "Cy", "Di"], [])


@pytest.mark.parametrize(
    "header",
    [
        "Name,Travel,Service\nYour name,Your way to work,The staff are friendly\n",
        "Name,Q1,Q2\nYour name,Travel,Friendly?\n",
        "Name,Q1,Q2\nName,Travel mode,Staff rating\n",
        "Name,Q1,Q2\nYour name,Tell us how you travel,Staff\n",
        "Name,Travel,Service\nName,Response,Rating\n",
        "Name,Travel,Service\nYour name,How do you travel?,Are we friendly? - Selected Choice\n",
    ],
)
def test_a_row_that_may_be_a_surveys_wording_is_a_question(read, header):
    question = read(header + ANSWERS).question
    merged, kept = (read(header + ANSWERS, **fix) for fix in question.fixes)
    assert [len(next(iter(each.cells.values()))) for each in (merged, kept)] == [4, 5]
    assert (question.code, merged.asks, kept.asks) == ("header-row", [], [])


@pytest.mark.parametrize(
    "text",
    [
        "Id,Q1,Q2\n1,I liked the friendly staff,5\n2,Good,4\n3,Too dear,2\n",
        "Day,Asked,Wish\n2025-03-14,When is lunch?,Why so early?\n2025-03-15,No,Tea\n2025-03-16,Nil,Air\n",
        "Question,Answer\nWhy?,Because\nHow?,Like this\n",
        "Film,Genre\nWho Framed the Cat?,Comedy\nJaws,Horror\nAlien,Horror\n",
        "Id,Kind\na,Response\nb,Request\nc,Response\n",
        "Name,Q1,Q2\nEd,On foot or by bike?,Agree\n" + ANSWERS,
        "Name,Travel,Service\nAnna Maria de Souza,On a bike,None\n" + ANSWERS,
    ],
)
def test_an_ordinary_table_of_text_keeps_its_first_row(read, text):
    result = read(text)
    assert (len(next(iter(result.cells.values()))), result.warnings) == (text.count("\n") - 1, "")


def test_a_respondent_without_an_id_is_one(read):
    assert read("Id,Out,Back\n,Bus,Bus\n7,Bus,Car\n8,Car,Bus\n").cells["Id"] == [None, 7, 8]


PRINTED = {
    "sap": "14.03.2026   List   1\n{0}\n|id |name      |  sum|\n{0}\n|1  |Bolt, Nut |12,50|\n"
    "|2  |Core      | 3,25|\n{0}\n".format("-" * 22),
    "sap on two pages": "".join(
        "14.03.2026   List   {1}\n{0}\n|id |name      |  sum|\n{0}\n{2}\n{0}\n".format("-" * 22, *page)
        for page in enumerate(["|1  |Bolt, Nut |12,50|", "|2  |Core      | 3,25|"], 1)
    ),
    "mysql": "{0}\n| id | name      | sum   |\n{0}\n|  1 | Bolt, Nut | 12.50 |\n|  2 | Core      |  3.25 |\n"
    "{0}\n2 rows in set (0.00 sec)\n".format("+----+-----------+-------+"),
    "psql": " id |   name    |  sum\n----+-----------+------\n  1 | Bolt, Nut | 12.50\n"
    "  2 | Core      | 3.25\n(2 rows)\n",
    "psql in French": " id | name      | sum\n----+-----------+------\n  1 | Bolt, Nut | 12.50\n"
    "  2 | Core      | 3.25\n(2 lignes)\n",
    "sqlcmd with a separator": "id;name       ;sum  \n--;-----------;-----\n 1;Bolt, Nut  ;12,50\n"
    " 2;Core       ; 3,25\n",
    "sap with tabs": "".join(
        "14.03.2026\t\tList\t\t{}\n\n\tid\tname\tsum\n\n\t{}\n".format(*page)
        for page in enumerate(["1\tBolt, Nut\t  12,50", "2\tCore\t   3,25"], 1)
    ),
    "rules among the rows": "id;name;sum\n1;Bolt, Nut;12,50\n---;;-----\n2;Core;3,25\n===;====;=====\n",
    "markdown": "| id | name | sum |\n|---|:---|--:|\n| 1 | Bolt, Nut | 12.50 |\n| 2 | Core | 3.25 |\n",
    "sqlite": "┌────┬───┬───┐\n│ id │ name │ sum │\n├────┼───┼───┤\n│ 1 │ Bolt, Nut │ 12.5 │\n"
    "│ 2 │ Core │ 3.25 │\n└────┴───┴───┘\n",
    "sqlcmd": "id name      sum\n-- --------- -----\n 1 Bolt, Nut 12.50\n 2 Core       3.25\n"
    "\n(2 rows affected)\n",
}


@pytest.mark.parametrize("program", PRINTED)
def test_a_printed_table_loses_its_rules(read, program):
    first = read(PRINTED[program])
    for result in first, read(PRINTED[program], after=first, appending=True):
        assert result.cells == {"id": [1, 2], "name": ["Bolt, Nut", "Core"], "sum": [12.5, 3.25]}
        assert result.asks == []


@pytest.mark.parametrize("first", ["Region,Sales\nNorth,120\n", "Region,Owner,Team\nNorth,Ann,Red\n"])
def test_a_short_first_table_is_not_dropped_as_a_title(read, first):
    text = first + "\nItem,a,b,c,d,e,f\nTea,1,2,3,4,5,7\nMilk,2,1,4,4,9,3\n"
    question = read(text).question
    assert question.code == "rows-left-out"
    assert read(text, **question.fixes[1]).cells["Region"][0] == "North"


def test_totals_in_many_files_are_counted_and_their_files_named(read, tmp_path):
    for month in range(1, 6):
        (tmp_path / f"{month}.csv").write_text("Shop,Sales\nOslo,1207\nRome,830\nTotal,2037\n")
    (note,) = read(tmp_path / "*.csv").report.findings
    assert (note.rows, "`1.csv`" in note.text, "5 rows in all" in note.text) == (5, True, True)


def test_shapes_become_text_with_a_note(read, tmp_path):
    point = {"type": "Feature", "properties": {"n": 1}, "geometry": {"type": "Point", "coordinates": [1, 2]}}
    geojson = json.dumps({"type": "FeatureCollection", "features": [point]})
    assert "`geometry.coordinates`, spatial" in read(geojson, "shops.geojson").warnings
    table = pa.table({"area": [b"\x01\x01\0\0\0"]}, metadata={"geo": json.dumps({"columns": {"area": {}}})})
    pq.write_table(table, tmp_path / "shops.parquet")
    assert "`area`, spatial" in read(tmp_path / "shops.parquet").warnings


def test_an_old_extract_is_refused_by_name(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "sales.tdsx", "w") as package:
        package.writestr("sales.tds", "<datasource/>")
        package.writestr("Data/sales.tde", b"\x20\x02\x01\0" * 9)
    for data in b"\x20\x02\x01\0" * 9, tmp_path / "sales.tdsx":
        with pytest.raises(BuilderError, match=r"old kind \(\.tde\)"):
            read(data, "sales.tde")


@pytest.mark.parametrize("marker", ["k.A.", "n.d.", "n/d", "N.A.", "<NA>", "(NULL)"])
def test_an_unknown_marker_among_numbers_is_a_question(read, marker):
    text = column("Wert", "120", marker, "455")
    assert read(text, **read(text).question.fixes[0]).cells["Wert"] == [120, None, 455]


@pytest.mark.parametrize("time", ["1:15:22 PM GMT+1", "7:15:22 a. m. GMT-5", "5:45:22 p.m. GMT+5:30"])
def test_the_timestamps_of_google_forms(read, time):
    result = read(column("Timestamp", f"2025/03/14 {time}"))
    assert result.cells["Timestamp"] == [datetime(2025, 3, 14, 12, 15, 22, tzinfo=UTC)]


@pytest.mark.parametrize("cell", ["3,1", "4,99", "0,3", "1,23"])
def test_a_numbered_question_may_have_any_choices(read, cell):
    result = read(f'Id,Q1\na,"{cell}"\nb,2\nc,"2,4"\n')
    assert (result.cells["Q1"], result.asks) == ([cell, "2", "2,4"], ["decimal-mark"])
    assert read('Shop,Q1\na,"12,5"\nb,"3,1"\n').cells["Q1"] == [12.5, 3.1]
    assert read(f"Id;Q1\na;{cell}\nb;7,25\n").types["Q1"] == "float"


def test_psql_may_print_one_column_or_a_bar_in_a_cell(read):
    assert read(" name \n------\n Ann\n Bo\n(2 rows)\n\n").cells == {"name": ["Ann", "Bo"]}
    assert read(" id | name \n----+------\n  1 | a|b\n  2 |\n").cells["name"] == ["a|b", None]


@pytest.mark.parametrize("note", ["Bron: CBS", "Fonte: IBGE", "Fuente: INE", "Źródło: GUS"])
def test_the_source_below_a_table_is_no_row(read, note):
    assert read(f"Regio;n\nNoord;120\nZuid;34\n{note}\n").cells["n"] == [120, 34]


@pytest.mark.parametrize(("second", "names"), [("Shops", ["Shop", "Town"]), (104.2, ["Table", "Title"])])
def test_an_index_without_figures_is_a_table_of_contents(read, tmp_path, second, names):
    book = openpyxl.Workbook()
    for name, rows in {
        "Índice": [["Table", "Title"], ["Table 1", second], ["Table 2", second]],
        "T1": [["Shop", "Town"], ["a", "Oslo"], ["b", "Rome"]],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "shops.xlsx")
    assert list(read(tmp_path / "shops.xlsx").cells) == names


def test_one_word_above_numbers_may_be_a_surveys_wording(read):
    rows = "Teilnehmer,Farbe\n1,Rot\n2,Blau\n3,Blau\n"
    assert read(f"ID,Q1\n{rows}").asks == ["header-row"]
    assert read(f"ID,Color\n{rows}").asks == []


def test_a_shells_second_result_is_a_second_table(read):
    text = "id name\n-- ----\n 1 Ann\n 2 Bo\n\n(2 rows affected)\nid town\n-- ----\n 1 Ulm\n"
    result = read(text)
    assert (result.cells["name"], result.asks) == (["Ann", "Bo"], ["second-table"])


def test_a_version_is_no_date(read):
    result = read('{"version": "10.11.12"}\n{"version": "10.12.13"}\n', "apps.jsonl")
    assert (result.cells["version"], result.asks) == (["10.11.12", "10.12.13"], [])
