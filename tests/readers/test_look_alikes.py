"""Files that resemble a kind that is treated specially, and files that hide being of one."""

import io
from datetime import date

import openpyxl
import pytest


def formatted(*formats):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ["Who", "Paid"], ["a", 10], ["b", 25]:
        book.active.append(row)
    book.active["B2"].number_format, book.active["B3"].number_format = formats
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "column", "cells"),
    [
        ("ID;Produkt;Preis\nA;Tee;3\nB;Kaffee;7\n", "Preis", [3, 7]),
        (
            "Task,Hours\nRoof,in progress\nWall,12\nDoor,7\nSink,31\n",
            "Task",
            ["Roof", "Wall", "Door", "Sink"],
        ),
        ("Shop,Town,Sales\na,x,12\nb,x,47\n\nc,y,pending\nd,y,31\ne,y,8\n", "Shop", list("abcde")),
        ("# key: value\n" * 300 + "a,b,c\n1,5,x\n7,2,y\n", "a", [1, 7]),
        (
            "Release,Code freeze\na,25/03/25\nb,14/07/25\n",
            "Code freeze",
            [date(2025, 3, 25), date(2025, 7, 14)],
        ),
    ],
    ids=["no SYLK", "no units", "no second table", "long comment", "no sort code"],
)
def test_every_row_is_read(read, text, column, cells):
    assert read(text).cells[column] == cells


@pytest.mark.parametrize(
    ("name", "data", "warning"),
    [
        (
            "a.csv",
            "A,B,C,D,Sales\nx,y,z,a,12\nx,y,z,b,7\nx,y,z,Total,19\nx,y,w,a,5\nx,y,w,b,9\nx,y,w,Total,14\n",
            "totals",
        ),
        ("a.csv", "Item,Precio\na,$12.990\nb,$1.500\nb,$1.500\nc,$149.000\n", "marks thousands"),
        ("a.json", '{"data": {"items": [{"a": 1}], "refunds": [{"a": -1}]}}', "refunds"),
        ("a.json", '{"a": {"0": 1, "1": 3}}', "one row"),
        ("a.xlsx", formatted("[$$-409]#,##0.00", "[$$-1009]#,##0.00"), "currenc"),
    ],
    ids=["total far right", "pesos", "second array", "columns as objects", "two dollars"],
)
def test_what_could_be_misread_is_told(read, name, data, warning):
    assert warning in read(data, name).warnings


def test_one_currency_in_two_formats_stays_a_number(read):
    assert read(formatted("0.00 [$€-407]", "0.00 [$EUR]"), "a.xlsx").cells["Paid"] == [10, 25]


def test_a_rate_per_day_is_no_lost_date(read):
    assert not read("Site,Visitors per day\na,25000\nb,41200\n").warnings
