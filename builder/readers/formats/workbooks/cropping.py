"""The part of a sheet that the option `cells` names. Rows and columns count from 0, in the whole sheet."""

from dataclasses import replace

from builder.model.errors import ReadError
from builder.model.reading import CELL_RANGE
from builder.readers import limits
from builder.readers.findings import Findings
from builder.readers.formats.workbooks.details import Details, NamedRange, column_number
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.grid import Header


def cropped(sheet: Sheet, findings: Findings) -> Sheet:
    name = findings.options.range_name
    cells, total_rows, names = _named(sheet, name) if name else NamedRange(findings.options.cells or "")
    if not (corners := CELL_RANGE.fullmatch(cells)):
        return sheet
    left, top, right, bottom = corners.groups()
    rows = range(int(top) - 1, int(bottom))
    columns = range(column_number(left.encode()) - 1, column_number(right.encode()))
    below = sheet.rows[rows.stop + total_rows :][:1]
    if not findings.given.cells and any(any(_blanked(row, sheet.left, columns)) for row in below):
        findings.warn(
            f"Only {cells} was read, as in an earlier upload, but the table goes on below it. "
            + (f"Extend `{name}` in the workbook." if name else "Set `cells` again.")
        )
    kept = [
        _blanked(row, sheet.left, columns) if number in rows else []
        for number, row in enumerate(sheet.rows[: rows.stop])
    ]
    sheet = replace(sheet, rows=kept, details=sheet.details and sheet.details.within(rows, columns))
    return _with_names(sheet, names, rows.start, columns.start) if names else sheet


def _named(sheet: Sheet, name: str) -> NamedRange:
    if (named := (sheet.details or Details()).range_named(name)) is None:
        raise ReadError(f"Sheet `{sheet.name}` has no table or named range `{name}`.")
    return named


def _blanked(row: list[str], left: int, columns: range) -> list[str]:
    """With the cells outside the columns empty, so that the others keep their places."""
    return [text if column in columns else "" for column, text in enumerate(row, left)]


def _with_names(sheet: Sheet, names: tuple[str, ...], top: int, left: int) -> Sheet:
    """A table whose header row is turned off has a column for each name, even where no cell is in use."""
    limits.check_sheet(sheet.name, len(sheet.rows), len(names))
    places = range(left - sheet.left, left - sheet.left + len(names))
    rows = [[sheet.cell(number, place) for place in places] for number in range(len(sheet.rows))]
    return replace(sheet, rows=rows, left=left, header=Header(top, 0, list(names)))
