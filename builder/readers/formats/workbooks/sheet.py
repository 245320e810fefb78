"""A sheet's cells as text, with what its formats and merged cells mean, and the part that `cells` names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlrd

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.reading import CELL_RANGE
from builder.model.types.numbers import CURRENCY_CODES, CURRENCY_SIGNS, STORED
from builder.model.wording import count
from builder.readers import limits
from builder.readers.contents import (
    AMOUNT_NAME,
    CODE_NAME,
    Header,
    RowCount,
    Rows,
    chunk_of,
    is_value,
    trimmed,
)
from builder.readers.formats.workbooks.cells import text_of, texts_of
from builder.readers.formats.workbooks.details import REGIONAL_DATE, Details, NamedRange, Place, column_number
from builder.readers.formats.workbooks.shown_dates import shown
from builder.readers.reading import Reading, about, short

_Texts = dict[int, str]
"""For some cells of a column, by row."""
_CHUNK_CELLS = 500_000
_CURRENCY = re.compile(rf"[{CURRENCY_SIGNS}]|{CURRENCY_CODES}")
_PERIOD_NAME = re.compile(r"(?i)\b(?:year|quarter|month|week|period|jahr|monat|année|año)\b")


@dataclass
class Sheet:
    name: str
    rows: list[list[object]]
    """The values from the sheet's first row, and from its first used column. All are equally long."""
    details: Details | None = field(default_factory=Details)
    left: int = 0
    """Unused columns before the first used one."""
    separator: str | None = None
    has_guards: bool = False
    header: Header | None = None

    def first_rows(self, rows: int) -> Rows:
        return [list(map(text_of, row)) for row in self.rows[:rows]]

    def row(self, number: int) -> list[str]:
        return list(map(text_of, self.rows[number])) if number < len(self.rows) else []

    def chunks_below(self, header: Header, reading: Reading) -> Iterator[pa.RecordBatch]:
        if (details := self.details) is None:
            said = "The sheet's formats cannot be read, so error cells such as #N/A are not listed."
            reading.add(codes.LAYOUT.note(said))
            details = Details()
        self._report(details, header, reading)
        changes: list[Any] = [(details.currencies, self._with_currencies)]
        if reading.options.verbatim:
            changes += [(details.date_formats or {}, self._dates_as_shown)]
        else:
            changes += [(details.padded, self._with_zeros), (details.merges, self._unmerged)]
        changed: dict[int, dict[int, str]] = defaultdict(dict)
        for places, change in changes:
            for column, cells in self._by_column(places, header).items():
                changed[column] |= change(column, header.label(column), cells, reading)
        step = max(1, _CHUNK_CELLS // len(header.names))
        for start in range(header.end, len(self.rows), step):
            rows, columns = self.rows[start : start + step], []
            for column, values in enumerate(zip(*rows, strict=True)):
                if texts := changed[column]:
                    values = tuple(texts.get(row, value) for row, value in enumerate(values, start))
                columns.append(texts_of(values))
            chunk = chunk_of(columns, pa.arange(start + 1, start + 1 + len(rows)), list(map(len, rows)))
            yield trimmed(chunk, pc.utf8_rtrim_whitespace) if reading.options.verbatim else chunk

    def _by_column(self, places: Mapping[Place, Any], header: Header) -> dict[int, dict[int, Any]]:
        """A detail of the filled cells below the header, by column and then by row."""
        columns: dict[int, dict[int, Any]] = defaultdict(dict)
        for (row, column), detail in places.items():
            if row >= header.end and self.cell(row, column - self.left):
                columns[column - self.left][row] = detail
        return columns

    def cell(self, row: int, column: int) -> str:
        is_inside = row < len(self.rows) and 0 <= column < len(self.rows[row])
        return text_of(self.rows[row][column]) if is_inside else ""

    def _report(self, details: Details, header: Header, reading: Reading) -> None:
        for (row, column), formula in details.uncomputed.items():
            reason = "A formula with no result; it became NULL"
            reading.bad_cells(xlrd.colname(column), 1, [(row + 1, formula)], reason)
        places = [(row, column - self.left) for row, column in details.uncomputed if row >= header.end]
        if places:
            text = (
                f"{count(len(places), 'formula')} had no saved result and became NULL, so they are missing "
                "from sums. Open the workbook in a spreadsheet program and save it."
            )
            names = [header.label(column) for _, column in places]
            reading.add(about(codes.ERROR_CELLS.question(text, rows=len({row for row, _ in places})), names))
        hidden = [i + 1 for i in details.hidden_rows if i >= header.end and any(self.row(i))]
        if hidden:
            rows = RowCount(hidden)
            text = (
                "Rows that are hidden in the workbook, by a filter or by hand, were read and count in sums: "
                f"{rows}."
            )
            reading.add(codes.HIDDEN_ROWS.question(text, rows=rows.total, span=rows.ends))
        for column in sorted(self._by_column(details.durations, header)):
            text = "some times are negative or past 24 hours, so all are read as durations, in seconds."
            reading.in_column(header.label(column), codes.CELLS_CHANGED.note(text))

    def _with_currencies(self, column: int, name: str, cells: _Texts, reading: Reading) -> _Texts:
        """Amounts in several currencies get their signs back, unless another column tells them apart."""
        if all(any(map(_CURRENCY.fullmatch, self.row(row))) for row in cells):
            return {}
        if len(signs := set(cells.values())) == 1 or signs == {"$", "¤"}:  # Excel's built-in dollar formats.
            reading.dropped_unit(name, min(signs))
            return {}
        text = (
            "the cells' formats show different currencies, so each amount is text with its currency. "
            "To sum them, name the currency, such as USD, in a column of its own."
        )
        reading.in_column(name, codes.KEPT_AS_TEXT.note(text))
        return {row: f"{self.cell(row, column).lstrip(STORED)} {sign}" for row, sign in cells.items()}

    def _dates_as_shown(self, column: int, name: str, formats: _Texts, reading: Reading) -> _Texts:
        if not reading.lists("text_columns", name):
            return {}
        if any(REGIONAL_DATE in each for each in formats.values()):
            text = (
                "Excel shows these dates in each computer's regional format. Here they are text such as "
                "2025-01-19, so steps that expect another format may fail."
            )
            reading.in_column(name, codes.FLOW_ASSUMPTION.question(text))
        return {row: shown(self.cell(row, column), each) for row, each in formats.items()}

    def _with_zeros(self, _column: int, name: str, padded: _Texts, reading: Reading) -> _Texts:
        """Codes as the sheet shows them, unless they are added to a column of numbers."""
        return padded if reading.joins.get(name, "string") == "string" else {}

    def _unmerged(self, column: int, name: str, last_rows: dict[int, int], reading: Reading) -> _Texts:
        """A label merged over several rows belongs to each. An amount does not: it would be summed twice."""
        numbers = {first: text for first in last_rows if _is_number(text := self.cell(first, column))}
        if _are_labels(list(numbers.values()), name, column):
            numbers = {}
        elif any(last_rows[first] > first for first in numbers) and not reading.lists("fill_down", name):
            _report_merged_numbers(name, list(numbers.values()), reading)
        changed = {
            row: "" if first in numbers else self.cell(first, column)
            for first, last in last_rows.items()
            for row in range(first + 1, min(last + 1, len(self.rows)))
            if any(self.row(row))
        }
        if any(changed.values()):
            reading.in_column(
                name, codes.MERGED_CELLS.note("labels that span several rows were repeated in each.")
            )
        return changed


def _report_merged_numbers(name: str, numbers: list[str], reading: Reading) -> None:
    text = "a number that is merged over several rows stays in the first row, so that sums count it once."
    fixes = [reading.with_columns("fill_down", name)]
    if AMOUNT_NAME.search(name) or not all(map(str.isdecimal, numbers)) or reading.options.fill_down == []:
        reading.in_column(name, codes.MERGED_CELLS.note(text, fixes=fixes))
    else:
        text += " If it is a label and not an amount, it is missing from the other rows."
        reading.in_column(name, codes.MERGED_CELLS.question(text, fixes=fixes))


def _is_number(text: str) -> bool:
    return is_value(text) and not re.search(r"\d[-/.]\d\d?[-/.]\d|\d[-/:]\d|^0\d|[a-z]{3}.*\d", text.lower())


def _are_labels(numbers: list[str], name: str, column: int) -> bool:
    """Whether merged numbers are years, ids or a numbering, rather than amounts."""
    if not all(map(str.isdecimal, numbers)) or AMOUNT_NAME.search(name):
        return False
    whole = [int(number) for number in numbers]
    is_numbering = column == 0 and len(whole) > 1 and whole == sorted(set(whole))
    is_named = CODE_NAME.search(name) or _PERIOD_NAME.search(name)
    return bool(is_named) or is_numbering or all(1900 <= number <= 2100 for number in whole)


def cropped(sheet: Sheet, reading: Reading) -> Sheet:
    """The sheet as it is to be read. Rows and columns count from 0, in the whole sheet."""
    reading.sheet, name = short(sheet.name), reading.options.range_name
    details = sheet.details or Details()
    named = details.range_named(name) if name else NamedRange(reading.options.cells or "")
    if named is None:
        raise ReadError(f"Sheet `{sheet.name}` has no table or named range `{name}`.")
    cells, total_rows, names = named
    if not (corners := CELL_RANGE.fullmatch(cells)):
        return sheet
    left, top, right, bottom = corners.groups()
    rows = range(int(top) - 1, int(bottom))
    columns = range(column_number(left.encode()) - 1, column_number(right.encode()))

    def is_filled(number: int) -> bool:
        return any(cell for column, cell in enumerate(sheet.row(number), sheet.left) if column in columns)

    if not reading.given.cells and is_filled(rows.stop + total_rows):
        text = (
            f"Only {cells} was read, as in an earlier upload, but the table continues below that range, so "
            "rows may be missing." + (f" Extend `{name}` in the workbook." if name else "")
        )
        end = rows.stop + len(list(takewhile(is_filled, range(rows.stop, len(sheet.rows)))))
        fixes = [] if name else [{"cells": f"{left}{top}:{right}{end}"}]
        reading.add(codes.ROWS_LEFT_OUT.question(text, fixes=fixes))
    # Cells outside the range are emptied, so that the others keep their places. A table whose header row
    # is turned off has a column for each name, even where no cell is in use.
    used = range(sheet.left, sheet.left + len(sheet.row(0)))
    places, both = range(columns.start, columns.start + len(names)) or used, set(used) & set(columns)
    limits.check_sheet(sheet.name, len(sheet.rows), len(places))
    kept = [
        [row[column - sheet.left] if column in both and number in rows else "" for column in places]
        for number, row in enumerate(sheet.rows[: rows.stop])
    ]
    uncomputed = {at: each for at, each in details.uncomputed.items() if at[0] in rows and at[1] in columns}
    header = Header(rows.start, 0, list(names)) if names else None
    inside = sheet.details and replace(details, uncomputed=uncomputed)
    return Sheet(sheet.name, kept, inside, places.start, header=header)
