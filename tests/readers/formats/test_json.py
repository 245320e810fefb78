import json
from datetime import UTC, date, datetime

import pytest

from builder import BuilderError
from builder.readers.inference import documents

DOCUMENTS = [
    {"who": {"name": "Zoë"}, "zip": "02494", "day": "2025-01-02", "n": 1, "country": "NA"},
    {"tags": [1], "day": "n/a", "n": "n/a", "country": "DE"},
    {"n": 2.5, "late": True},
]


def lines(documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize("text", [lines(DOCUMENTS), json.dumps(DOCUMENTS, indent=2)], ids=["lines", "array"])
def test_documents_become_columns(read, monkeypatch, text, chunk_rows):
    monkeypatch.setattr(documents, "_CHUNK_ROWS", chunk_rows)
    result = read(text, name="export.txt")
    assert result.cells == {
        "who.name": ["Zoë", None, None],
        "zip": ["02494", None, None],
        "day": [date(2025, 1, 2), None, None],
        "n": [1, None, 2.5],
        "country": ["NA", "DE", None],
        "tags": [None, "[1]", None],
        "late": [None, None, True],
    }
    assert "2 cells with a marker" in result.warnings


def test_what_mongoexport_writes(read):
    text = lines([{"_id": {"$oid": "0" * 24}, "at": {"$date": "2025-01-02T00:00:00Z"}}])
    assert read(text).cells == {"_id": ["0" * 24], "at": [datetime(2025, 1, 2, tzinfo=UTC)]}


def test_a_dotted_key_and_a_nested_one_stay_apart(read):
    assert read(lines([{"a.b": 1, "a": {"b": 2}}])).cells == {"a.b": [1], "a.b 2": [2]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1}\n\n{"a": \n', "Line 3 is not valid JSON"),
        ('[\n{"a": 1},\n{"a": x}]', "Line 3 is not valid JSON"),
        ('{"a": 1}\n5\n', "Line 2 is not a JSON object"),
        ('{"a": 1, "a": 1}\n{"a": 1, "a": 2}\n', "Line 2 has the key `a` twice"),
        ('[\n{"a": {"$numberLong": "1"}, "a": 2}]', "An object has the key `a` twice"),
        ("[1]", "Item 1"),
        ("[]", "no document"),
        ('{"a":' * 150 + "1" + "}" * 150, "nested more than 100"),
    ],
    ids=range(8),
)
def test_faults_name_their_place(read, text, cause):
    with pytest.raises(BuilderError, match=cause):
        read(text, name="data.json")


@pytest.mark.parametrize("number", ["12345678901234567.89", "0.12345678901234567890123", "1E+400"])
@pytest.mark.parametrize("other", ['"x"', '{"$numberLong": "1"}'])
def test_a_number_that_a_float_would_change_is_kept(read, number, other):
    result = read(f'{{"v": {number}, "noise": 0.30000000000000004, "other": {other}}}\n')
    assert (result.cells["v"], result.types["noise"]) == ([number], "float")


def test_text_columns_are_matched_as_in_other_files(read):
    assert read('{"Day": "2025-01-02"}', text_columns=["day"]).types == {"Day": "string"}
    with pytest.raises(BuilderError, match="Did you mean `Day`"):
        read('{"Day": "2025-01-02"}', text_columns=["Days"])


def test_a_broken_character_is_explained(read):
    with pytest.raises(BuilderError, match="a broken character"):
        read('{"a": "\\ud800"}')


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_that_an_object_wraps_gives_the_rows(read, indent):
    result = read(json.dumps({"page": 1, "data": [{"a": 1}, {"a": 2}]}, indent=indent), name="answer.json")
    assert result.cells == {"a": [1, 2]}
    assert "Left out beside it: `page`" in result.warnings
    assert read(json.dumps({"a": 1}, indent=indent)).cells == {"a": [1]}


def test_one_line_of_json_lines_stays_one_row(read):
    assert read(lines([{"order": 1, "items": [{"a": 1}]}]), name="orders.jsonl").cells["order"] == [1]


def test_strings_that_hold_numbers_are_announced(read):
    assert "JSON strings hold numbers" in read(lines([{"x": "12.5"}] * 2)).warnings
    assert not read(lines([{"x": "12.5"}] * 2), text_columns=["x"]).warnings
    assert not read(lines([{"x": "12.5"}, {"x": "other"}, {"zip": "02494"}])).warnings


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize(
    "cells",
    [
        ["25/03/2025", "01/02/2025", "n/a", ""],
        ["3/25/2025 1:05 PM", "2025-01-02"],
        ["5 Jan 2025", "March 7th, 2025"],
        ["2025-01-02T10:00:00+0100", "2025-01-02T10:00:00Z"],
        ["2025-01-02T10:00:00", "2025-01-02T10:00:00Z"],
        ["01/02/2025", "03/04/2025"],
        ["1.2.25", "1.2.26"],
    ],
    ids=lambda cells: cells[0],
)
def test_dates_in_strings_are_read_as_in_csv(read, monkeypatch, cells, chunk_rows):
    monkeypatch.setattr(documents, "_CHUNK_ROWS", chunk_rows)
    got = read(lines({"k": "a", "x": cell} for cell in cells))
    wanted = read("k;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert (got.cells, got.types, got.asks) == (wanted.cells, wanted.types, wanted.asks)


def test_dates_in_strings_that_are_in_doubt_are_a_question(read):
    text = lines([{"x": "01/02/2025"}] * 2)
    assert read(text, **read(text).question.fixes[1]).cells["x"] == [date(2025, 1, 2)] * 2
    assert read(lines([{"opened": "9/24/08", "year": 1908}] * 2)).asks == ["two-digit-years"]


def test_a_marker_may_be_a_number(read):
    text = lines([{"n": 1.5}, {"n": -999}, {"n": "-999"}])
    assert read(text, missing=["-999"]).cells["n"] == [1.5, None, None]
