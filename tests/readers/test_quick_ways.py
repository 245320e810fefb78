"""Whole columns are read in Arrow where that is safe. The result must be that of reading cell by cell."""

import json
import random
from datetime import date, datetime, time, timedelta

import pytest

from builder.model.errors import ReadError
from builder.model.types.values import ValueColumn
from builder.readers.formats import jsonlines
from builder.readers.formats.workbooks.cells import text_of, texts_of
from builder.readers.inference.cells import survey

ODD_NUMBERS = [
    *(
        "",
        "n/a",
        "#N/A",
        "7",
        "007",
        "0,5",
        "01,5",
        "+3,5",
        "5,",
        ",5",
        "-,5",
        "1.234",
        "1,234",
        "1.5",
        "1,5",
    ),
    *("1.234,56", "1,234.56", "12.34,5", "1,2,3", "1,5e3", "1,5 b", "5-", "1 234,5", "1,10", "1.10", "-"),
    *("123456789012,123456", "1,234,567,890,123.4567", "0," + "0" * 400 + "1"),
]


@pytest.mark.parametrize("usual", ["12,25", "1.012,25", "1,012.25"])
@pytest.mark.parametrize("options", [{}, {"decimal": "."}])
def test_numbers_with_commas_are_read_as_the_patterns_read_them(read, monkeypatch, usual, options):
    columns = [[usual] * 30 + [odd] for odd in ODD_NUMBERS]
    rows = [["row", *(f"c{n}" for n in range(len(columns)))], *zip(range(31), *columns, strict=True)]
    text = "\n".join(";".join(map(str, row)) for row in rows)
    quick = read(text, **options)
    monkeypatch.setattr(survey, "_plain_way", lambda probe: None)
    slow = read(text, **options)
    assert (quick.cells, quick.types, quick.asks) == (slow.cells, slow.types, slow.asks)


def test_a_column_of_a_sheet_is_written_as_its_cells_are():
    chance = random.Random(0)
    numbers = [round(chance.uniform(-1, 1) * 10.0 ** chance.randint(-9, 22), n % 20) for n in range(3000)]
    others = ["", "1.5", True, 3, 0.0, -0.0, date(2025, 1, 2), datetime(2025, 1, 2, 3), time(4), timedelta(1)]
    for values in numbers, [*numbers, *others], others[:4], others[:2]:
        assert texts_of(values).to_pylist() == [text_of(value) or None for value in values]


def outcome(read, text):
    try:
        return read(text, "data.jsonl")
    except ReadError as error:
        return str(error)


@pytest.mark.parametrize(
    "line",
    [
        *('{"n": 1.5}', '{"n": 9223372036854775808}', '{"n": "n/a"}', '{"n": true}', '{"n": 1, "n": 2}'),
        *('{"x": 3}', '{"x": 9007199254740993}', '{"x": NaN}', '{"x": 1e999}', '{"x": 1e-999}'),
        *('{"x": 0.1234567890123456789}', '{"x": 1234.56789012345678}', '{"x": 123456789012.12345}'),
        *('{"t": "n/a"}', '{"t": "\\ud800"}', '{"t": "\\u00e9"}', '{"t": [1]}', '{"day": "2025-13-01"}'),
        *('{"in": null}', '{"in": {}}', '{"in": 4}', '{"in": {"new": 1}}', '{"never": 1}', '{"new": null}'),
        *("{}", "", "null", '{"n": 1}{"n": 2}', '{"n":\n1}', '{"n": 1}\r{"n": 2}', '{"n": 1,}'),
    ],
)
def test_json_lines_are_read_in_arrow_as_they_are_one_by_one(read, monkeypatch, line):
    usual = {"n": 1, "x": 0.5, "t": "a", "day": "2025-01-02", "in": {"a": True, "b": "-"}, "never": None}
    text = "\n".join([json.dumps(usual)] * 5 + [line, json.dumps(usual)])
    monkeypatch.setattr(jsonlines, "_FIRST_BLOCK_BYTES", 200)
    quick = outcome(read, text)
    monkeypatch.setattr(jsonlines, "_as_table", lambda *arguments: None)
    assert quick == outcome(read, text)


def test_json_lines_of_known_fields_are_not_parsed_in_python(read, monkeypatch):
    taken, add_typed = [], ValueColumn.add_typed
    monkeypatch.setattr(ValueColumn, "add_typed", lambda *given: taken.append(given[1]) or add_typed(*given))
    lines = [json.dumps({"name": f"shop {n}", "in": {"amount": n + 0.5}}) for n in range(9000)]
    total = json.dumps({"name": "Total", "in": {"amount": 9000**2 / 2}})
    result = read("\r\n".join([*lines, total]), "data.jsonl")
    assert len(result.cells["in.amount"]) == 9001
    assert sum(map(len, taken)) > 9001
    assert result.asks == ["total-row"]
