"""What calamine does not tell about a sheet, and how xls and ods hold it. Rows and columns count from 0."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import product
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

import xlrd

from builder.model.reading import ERROR_CELLS
from builder.model.types.numbers import CURRENCY_CODES, CURRENCY_SIGN
from builder.readers import limits

Place = tuple[int, int]

REGIONAL_DATE = "[$-F800]yyyy-mm-dd"
BUILT_IN_FORMATS = {14: REGIONAL_DATE, 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM"}
BUILT_IN_FORMATS |= {19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: f"{REGIONAL_DATE} hh:mm:ss"}
BUILT_IN_FORMATS |= {45: "mm:ss", 47: "mm:ss"} | dict.fromkeys((5, 6, 7, 8, 42, 44), "¤")
"""Excel's formats by id. `¤` and `REGIONAL_DATE` depend on the region of whoever opens the workbook."""

_CURRENCIES = {"EUR": "€", "GBP": "£", "$-1009": "CAD", "$-C0C": "CAD", "$-C09": "AUD"}
"""Other names of one currency, and the locales in which a dollar is another one."""
_LONGEST_DURATION_DAYS = 3000
"""A larger number that is shown as a time of day is a date with its time."""
_ZEROS = re.compile("0{3,20}")
_LITERAL = r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]'


class NamedRange(NamedTuple):
    cells: str
    """Such as `C22:G26`."""
    total_rows: int = 0
    """How many rows below them hold a table's totals."""
    names: tuple[str, ...] = ()
    """The columns of a table whose header row is turned off."""


@dataclass
class Details:
    corrected: dict[Place, object] = field(default_factory=dict)
    """Errors such as `#N/A`, which calamine gives as empty, and plain numbers that it takes for dates."""
    uncomputed: dict[Place, str] = field(default_factory=dict)
    """Formulas with no saved result."""
    durations: dict[Place, float] = field(default_factory=dict)
    """In days: what is shown as a time of day, but is negative or longer than a day."""
    currencies: dict[Place, str] = field(default_factory=dict)
    """If the workbook's formats show just one, perhaps only those of the first rows."""
    padded: dict[Place, str] = field(default_factory=dict)
    """Codes that a format gives their leading zeros, as in `02494`."""
    date_formats: dict[Place, str] | None = None
    """Of each date and time, where that was asked for."""
    hidden_rows: list[int] = field(default_factory=list)
    merges: dict[Place, int] = field(default_factory=dict)
    """The last row of each."""
    ranges: dict[str, NamedRange] = field(default_factory=dict)
    """With the tables."""

    def range_named(self, wanted: str) -> NamedRange | None:
        return next((cells for name, cells in self.ranges.items() if name.lower() == wanted.lower()), None)

    def add_number(self, place: Place, value: float, number_format: str) -> None:
        if currency := currency_of(number_format):
            self.currencies[place] = currency
        elif _ZEROS.fullmatch(number_format) and float(value).is_integer() and value >= 0:
            self.padded[place] = str(int(value)).zfill(len(number_format))
        elif _is_time_of_day(number_format) and (value < 0 or 1 <= value < _LONGEST_DURATION_DAYS):
            self.durations[place] = value
        elif self.date_formats is not None:
            self.date_formats[place] = number_format

    def telling_formats(self, formats: list[str]) -> dict[int, str]:
        """Those of a workbook's cell formats, by position, whose cells `add_number` has to see."""
        tests: list[Callable[[str], object]] = [_is_time_of_day, currency_of, _ZEROS.fullmatch]
        tests += [] if self.date_formats is None else [_is_date]
        return {i: each for i, each in enumerate(formats) if any(test(each) for test in tests)}


def column_number(letters: bytes) -> int:
    """1 for A."""
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)


@cache
def currency_of(number_format: str) -> str:
    """The sign or code in a format such as `[$€-407]0.00` or `0 "CHF"`; empty if there is none."""
    if tagged := re.search(r"\[\$([^\]-]+)(-[^\]]*)?", number_format):
        return _CURRENCIES.get(tagged[0][2:].upper(), tagged[1].strip())
    shown = re.sub(r'\[[^\]]*\]|[_*].|["\\]', "", number_format)
    found = re.search(rf"{CURRENCY_SIGN}|¤|(?<![A-Za-z])(?:{CURRENCY_CODES})(?![A-Za-z])", shown)
    return found[0] if found else ""


@cache
def _is_time_of_day(number_format: str) -> bool:
    codes = re.sub(_LITERAL, "", number_format.lower())
    return bool(re.search("[hs]", codes)) and not re.search(r"[dy\[]|general|standard", codes)


def _is_date(number_format: str) -> bool:
    return bool(re.search("[dy]|mmm", re.sub(_LITERAL, "", number_format.lower()).replace("standard", "")))


def xls_details(path: Path, name: str, found: Details) -> Details:
    options = {"on_demand": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    with xlrd.open_workbook(path, logfile=io.StringIO(), formatting_info=True, **options) as book:
        sheet = book.sheet_by_name(name)
        codes = BUILT_IN_FORMATS | {key: f.format_str for key, f in book.format_map.items() if f.format_str}
        formats = found.telling_formats([codes.get(style.format_key, "") for style in book.xf_list])
        is_excel_95 = book.biff_version < 80
        found.hidden_rows = sorted(row for row, info in sheet.rowinfo_map.items() if info.hidden)
        for row, cells in enumerate(sheet.get_rows()):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    found.corrected[row, column] = xlrd.error_text_from_code.get(cell.value, "#VALUE!")
                elif cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE) and cell.xf_index in formats:
                    found.add_number((row, column), cell.value, formats[cell.xf_index])
                elif cell.ctype == xlrd.XL_CELL_NUMBER and is_excel_95:
                    found.corrected[row, column] = cell.value
        return found


_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def ods_details(content: IO[bytes], content_bytes: int) -> dict[str, Details]:
    """Of all sheets, since calamine unpacks all their repeated rows as it opens the workbook."""
    sheets: dict[str, Details] = {}
    name, row, filled, text_bytes = "", 0, 0, 0
    for event, element in ElementTree.iterparse(content, ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            name, row, filled = element.get(f"{_TABLE}name", ""), 0, 0
            sheets[name] = Details()
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            rows = range(row, row := row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            column, is_filled = 0, False
            for cell in element:
                repeats = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                columns = range(column, column := column + repeats)
                if cell.get(f"{_OFFICE}value-type"):
                    is_filled, filled = True, filled + (cells := len(rows) * repeats)
                    text_bytes += cells * (limits.CELL_OVERHEAD + sum(map(len, cell.itertext())))
                    limits.check_sheet(name, row, column, filled)
                    limits.check_sheet_text(name, text_bytes, content_bytes)
                    _add_ods_cell(cell, rows, columns, sheets[name])
            if is_filled and element.get(f"{_TABLE}visibility", "visible") != "visible":
                sheets[name].hidden_rows += rows
            element.clear()
    return sheets


def _add_ods_cell(cell: ElementTree.Element, rows: range, columns: range, found: Details) -> None:
    if (spanned := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
        found.merges[rows.start, columns.start] = rows.start + spanned - 1
    if cell.get(_CALC_TYPE) == "error":
        # LibreOffice's own errors, such as `Err:502`, would otherwise count as text.
        text = cell.findtext("{*}p", "")
        found.corrected |= dict.fromkeys(product(rows, columns), text if text in ERROR_CELLS else "#VALUE!")
    elif currency := cell.get(f"{_OFFICE}currency"):
        found.currencies |= dict.fromkeys(product(rows, columns), currency)
    elif duration := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        minus, *parts = duration.groups()
        days, hours, minutes, seconds = (float(part or 0) for part in parts)
        days += (hours + minutes / 60 + seconds / 3600) / 24
        if minus or days >= 1:
            found.durations |= dict.fromkeys(product(rows, columns), -days if minus else days)
