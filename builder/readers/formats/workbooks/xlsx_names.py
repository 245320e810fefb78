"""The tables and named ranges of an xlsx sheet."""

import re
from xml.etree import ElementTree

from builder.model.reading import CELL_RANGE
from builder.readers.formats.workbooks.details import NamedRange
from builder.readers.formats.workbooks.package import Package

_LAST_ROW = 2**20
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
"""As for a line break in a name."""
_AREA = re.compile(r"(?:'((?:[^']|'')+)'|([^'!]+))!\$?([A-Z]+)\$?(\d*):\$?([A-Z]+)\$?(\d*)")


def named_ranges(package: Package, sheet: str, part: str) -> dict[str, NamedRange]:
    """A name for a formula or for several areas is left out, and so is one that only another sheet sees."""
    found, workbook = {}, ElementTree.fromstring(package.workbook())
    own = str([each.get("name") for each in workbook.iterfind(".//{*}sheet")].index(sheet))
    for name in workbook.iterfind(".//{*}definedName"):
        if name.get("localSheetId", own) == own and (area := _AREA.fullmatch(name.text or "")):
            quoted, plain, left, top, right, bottom = area.groups()
            if (plain or quoted.replace("''", "'")) == sheet:
                found[name.get("name", "")] = NamedRange(f"{left}{top or 1}:{right}{bottom or _LAST_ROW}")
    for table in map(ElementTree.fromstring, package.parts_of(part, "table")):
        if corners := CELL_RANGE.fullmatch(table.get("ref", "")):
            left, top, right, bottom = corners.groups()
            totals = int(table.get("totalsRowCount", 0))
            found[table.get("displayName", "")] = NamedRange(
                f"{left}{top}:{right}{int(bottom) - totals}", totals, _names_in_no_row(table)
            )
    return {name: cells for name, cells in found.items() if not name.startswith("_xlnm.")}  # Excel's own.


def _names_in_no_row(table: ElementTree.Element) -> tuple[str, ...]:
    if table.get("headerRowCount") != "0":
        return ()
    saved = (column.get("name", "") for column in table.iterfind(".//{*}tableColumn"))
    return tuple(" ".join(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), name).split()) for name in saved)
