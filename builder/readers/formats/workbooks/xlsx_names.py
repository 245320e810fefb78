"""The tables and named ranges of an xlsx sheet."""

import re
from xml.etree import ElementTree

from builder.model.reading import CELL_RANGE
from builder.readers.formats.workbooks.package import Package

_LAST_ROW = 2**20
_AREA = re.compile(r"(?:'((?:[^']|'')+)'|([^'!]+))!\$?([A-Z]+)\$?(\d*):\$?([A-Z]+)\$?(\d*)")


def named_ranges(package: Package, sheet: str, part: str) -> dict[str, str]:
    """Each name's cells, such as `C22:G26`. A name for a formula or for several areas is left out."""
    found = {}
    for name in ElementTree.fromstring(package.workbook()).iterfind(".//{*}definedName"):
        if area := _AREA.fullmatch(name.text or ""):
            quoted, plain, left, top, right, bottom = area.groups()
            if (plain or quoted.replace("''", "'")) == sheet:
                found[name.get("name", "")] = f"{left}{top or 1}:{right}{bottom or _LAST_ROW}"
    for table in map(ElementTree.fromstring, package.parts_of(part, "table")):
        if corners := CELL_RANGE.fullmatch(table.get("ref", "")):
            left, top, right, bottom = corners.groups()
            last = int(bottom) - int(table.get("totalsRowCount", 0))
            found[table.get("displayName", "")] = f"{left}{top}:{right}{last}"
    return {name: cells for name, cells in found.items() if not name.startswith("_xlnm.")}  # Excel's own.
