"""A sheet's cells as text, with what its formats and merged cells mean, and the part that `cells` names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile, zip_longest

import pyarrow as pa
import pyarrow.compute as pc
import xlrd

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.reading import CELL_RANGE
from builder.model.types.numbers import CURRENCY_CODES, CURRENCY_SIGNS, STORED
from builder.model.wording import count, listing
from builder.readers import limits
from builder.readers.contents import (
    AMOUNT_NAME,
    CODE_NAME,
    Header,
    RowCount,
    Rows,
    chunk_of,
    is_value,
    overlong_text,
    trimmed,
)
from builder.readers.formats.workbooks.cells import text_of, texts_of
from builder.readers.formats.workbooks.details import REGIONAL_DATE, Details, NamedRange, Place, column_number
from builder.readers.formats.workbooks.shown_dates import shown
from builder.readers.inference.names import folded
from builder.readers.reading import Reading, about, short

_CHUNK_CELLS = 500_000
_CURRENCY = re.compile(rf"[{CURRENCY_SIGNS}]|{CURRENCY_CODES}")
_PERIOD_NAME = re.compile(r"(?i)\b(?:year|quarter|month|week|period|jahr|monat|année|año)\b")


@dataclass
class Sheet:
    name: str
    rows: list[list[object]]
    """The values from the sheet's first row, and from its first used column."""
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
        changed: dict[Place, str] = {}
        if self.details is None:
            said = "The sheet's formats cannot be read, so error cells such as #N/A are not listed."
            reading.add(codes.LAYOUT.note(said))
        else:
            self._report(self.details, header, reading)
            changed = self._with_currencies(self.details, header, reading)
            if reading.options.verbatim:
                changed |= self._dates_as_shown(self.details, header, reading)
            else:
                changed |= self._with_zeros(self.details, header, reading)
                changed |= self._unmerged(self.details, header, reading)
        by_row: dict[int, dict[int, str]] = defaultdict(dict)
        for (row, column), text in changed.items():
            by_row[row][column] = text
        step = max(1, _CHUNK_CELLS // len(header.names))
        for start in range(header.end, len(self.rows), step):
            rows = [
                [by_row[i].get(column, value) for column, value in enumerate(row)] if i in by_row else row
                for i, row in enumerate(self.rows[start : start + step], start)
            ]
            chunk = _chunk(rows, start + 1, len(header.names))
            yield trimmed(chunk, pc.utf8_rtrim_whitespace) if reading.options.verbatim else chunk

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
            reading.add(codes.HIDDEN_ROWS.question(text, rows=rows.total), rows.ends)
        for column in sorted({column - self.left for _, column in details.durations}):
            text = "some times are negative or past 24 hours, so all are read as durations, in seconds."
            reading.in_column(header.label(column), codes.CELLS_CHANGED.note(text))

    def _with_currencies(self, details: Details, header: Header, reading: Reading) -> dict[Place, str]:
        """Amounts in several currencies get their signs back, unless another column tells them apart."""
        columns: dict[int, dict[int, str]] = defaultdict(dict)
        for (row, column), currency in details.currencies.items():
            if row >= header.end and self.cell(row, column - self.left):
                columns[column - self.left][row] = currency
        changed = {}
        for column, currencies in columns.items():
            if all(any(map(_CURRENCY.fullmatch, self.row(row))) for row in currencies):
                continue
            signs = set(currencies.values())
            if signs == {"$", "¤"}:  # Excel's built-in dollar formats.
                signs = {"$"}
            if len(signs) == 1:
                reading.dropped_unit(header.label(column), signs.pop())
                continue
            for row, currency in currencies.items():
                changed[row, column] = f"{self.cell(row, column).lstrip(STORED)} {currency}"
            text = (
                "the cells' formats show different currencies, so each amount is text with its currency. "
                "To sum them, name the currency, such as USD, in a column of its own."
            )
            reading.in_column(header.label(column), codes.KEPT_AS_TEXT.note(text))
        return changed

    def _dates_as_shown(self, details: Details, header: Header, reading: Reading) -> dict[Place, str]:
        """In the columns that are kept as text."""
        wanted = set(map(folded, reading.options.text_columns or ()))
        texts = {column for column in range(len(header.names)) if folded(header.label(column)) in wanted}
        formats = {
            (row, column - self.left): number_format
            for (row, column), number_format in (details.date_formats or {}).items()
            if row >= header.end and column - self.left in texts and self.cell(row, column - self.left)
        }
        for column in sorted({column for (_, column), each in formats.items() if REGIONAL_DATE in each}):
            text = (
                "Excel shows these dates in each computer's regional format. Here they are text such as "
                "2025-01-19, so steps that expect another format may fail."
            )
            reading.in_column(header.label(column), codes.FLOW_ASSUMPTION.question(text))
        return {place: shown(self.cell(*place), number_format) for place, number_format in formats.items()}

    def _with_zeros(self, details: Details, header: Header, reading: Reading) -> dict[Place, str]:
        """Codes as the sheet shows them, unless they are added to a column of numbers."""
        return {
            (row, column - self.left): code
            for (row, column), code in details.padded.items()
            if self.cell(row, column - self.left)
            and reading.joins.get(header.label(column - self.left), "string") == "string"
        }

    def _unmerged(self, details: Details, header: Header, reading: Reading) -> dict[Place, str]:
        """A label merged over several rows belongs to each. An amount does not: it would be summed twice."""
        columns: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for first, last, column in details.merges:
            if first >= header.end and self.cell(first, column - self.left):
                columns[column - self.left].append((first, last))
        changed, repeated = {}, Counter[str]()
        for column, merges in columns.items():
            name = header.label(column)
            numbers = [text for first, _ in merges if _is_number(text := self.cell(first, column))]
            are_labels = _are_labels(numbers, name, column)
            for first, last in merges:
                text = self.cell(first, column)
                is_label = are_labels or not _is_number(text)
                for row in range(first + 1, min(last + 1, len(self.rows))):
                    if any(self.row(row)):
                        changed[row, column] = text if is_label else ""
                        repeated[name] += is_label
            spanning = (self.cell(first, column) for first, last in merges if last > first)
            if not are_labels and any(map(_is_number, spanning)):
                _report_merged_numbers(name, numbers, reading)
        if repeated := +repeated:
            text = (
                "Labels that are merged over several rows were repeated in "
                f"{count(repeated.total(), 'cell')} of {listing(list(repeated))}."
            )
            reading.add(codes.MERGED_CELLS.note(text))
        return changed


def _chunk(rows: list[list[object]], first_number: int, width: int) -> pa.RecordBatch:
    columns = [texts_of(values) for values in islice(zip_longest(*rows, fillvalue=""), width)]
    columns += [pa.nulls(len(rows), pa.string())] * (width - len(columns))
    overlong = [overlong_text(list(map(text_of, row)), width) if len(row) > width else None for row in rows]
    numbers = pa.arange(first_number, first_number + len(rows))
    return chunk_of(columns, numbers, list(map(len, rows)), pa.array(overlong, pa.string()))


def _report_merged_numbers(name: str, numbers: list[str], reading: Reading) -> None:
    if folded(name) in map(folded, reading.options.fill_down or ()):
        return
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
    named = (
        (sheet.details or Details()).range_named(name) if name else NamedRange(reading.options.cells or "")
    )
    if named is None:
        raise ReadError(f"Sheet `{sheet.name}` has no table or named range `{name}`.")
    cells, total_rows, names = named
    if not (corners := CELL_RANGE.fullmatch(cells)):
        return sheet
    left, top, right, bottom = corners.groups()
    rows = range(int(top) - 1, int(bottom))
    columns = range(column_number(left.encode()) - 1, column_number(right.encode()))

    def is_filled(number: int) -> bool:
        return any(_blanked(sheet.row(number), sheet.left, columns))

    if not reading.given.cells and is_filled(rows.stop + total_rows):
        text = (
            f"Only {cells} was read, as in an earlier upload, but the table continues below that range, so "
            "rows may be missing." + (f" Extend `{name}` in the workbook." if name else "")
        )
        end = rows.stop + len(list(takewhile(is_filled, range(rows.stop, len(sheet.rows)))))
        fixes = [] if name else [{"cells": f"{left}{top}:{right}{end}"}]
        reading.add(codes.ROWS_LEFT_OUT.question(text, fixes=fixes))
    kept = [
        _blanked(row, sheet.left, columns) if number in rows else []
        for number, row in enumerate(sheet.rows[: rows.stop])
    ]
    sheet = replace(sheet, rows=kept, details=sheet.details and sheet.details.within(rows, columns))
    return _with_names(sheet, names, rows.start, columns.start) if names else sheet


def _blanked(row: Sequence[object], left: int, columns: range) -> list[object]:
    """With the cells outside the columns empty, so that the others keep their places."""
    return [value if column in columns else "" for column, value in enumerate(row, left)]


def _with_names(sheet: Sheet, names: tuple[str, ...], top: int, left: int) -> Sheet:
    """A table whose header row is turned off has a column for each name, even where no cell is in use."""
    limits.check_sheet(sheet.name, len(sheet.rows), len(names))
    places = range(left - sheet.left, left - sheet.left + len(names))
    rows: list[list[object]] = [
        [sheet.cell(number, place) for place in places] for number in range(len(sheet.rows))
    ]
    return replace(sheet, rows=rows, left=left, header=Header(top, 0, list(names)))
