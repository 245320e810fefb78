"""The details of a sheet in xlsx, and in its binary twin xlsb."""

import html
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import xlrd

from builder.model.reading import CELL_RANGE
from builder.readers import limits
from builder.readers.files import holds
from builder.readers.formats.workbooks.details import (
    BUILT_IN_FORMATS,
    Details,
    NamedRange,
    Place,
    column_number,
    currency_of,
)


class Package:
    """Parts are found through the package's relationships, since programs put them in different places."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.replace("\\", "/").lower(): member for member in archive.namelist()}
        self.main = next(self._linked("", "officeDocument"), "xl/workbook.xml")
        self.workbook = self._read(self.main)

    def part(self, id_or_kind: str) -> bytes:
        """A part that the workbook refers to, such as `rId1` or `styles`; empty if there is none."""
        return self._read(next(self._linked(self.main, id_or_kind), ""))

    def parts_of(self, id: str, kind: str) -> list[bytes]:
        """The parts that one of the workbook's refers to, such as the `table`s of the sheet `rId1`."""
        return [self._read(path) for part in self._linked(self.main, id) for path in self._linked(part, kind)]

    def _read(self, name: str) -> bytes:
        return self._archive.read(self._members[name]) if name in self._members else b""

    def _linked(self, part: str, id_or_kind: str) -> Iterator[str]:
        folder, name = posixpath.split(part)
        xml = self._read(posixpath.join(folder, "_rels", f"{name}.rels"))
        for link in ElementTree.fromstring(xml) if xml else ():
            if id_or_kind in (link.get("Id"), posixpath.basename(link.get("Type", ""))):
                target = posixpath.join(folder, link.get("Target", "").replace("\\", "/"))
                yield posixpath.normpath(target).lstrip("/").lower()


_FIRST_ROWS_BYTES = 2**17
_CELL = rb"<(?:\w+:)?c "
_PLACE = rb'[^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>'
_VALUE = rb"(?:[^<]|<(?!/(?:\w+:)?c>))*?<(?:\w+:)?v>([^<]*)<"
_FILLED = re.compile(_CELL + _PLACE + rb"\s*<(?!/)")
_ERROR = re.compile(_CELL + rb'(?=[^>]*\bt="e")' + _PLACE + _VALUE)
_UNCOMPUTED = re.compile(rb'<c (?![^>]*\bt="str")' + _PLACE + rb"<f[^>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>")
_SHARED_TEXT = re.compile(rb'\bt="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')


def xlsx_details(package: Package, sheet: str, found: Details) -> Details:
    listed = (workbook := ElementTree.fromstring(package.workbook)).iterfind(".//{*}sheet")
    ids = {s.get("name"): value for s in listed for key, value in s.items() if key.endswith("}id")}
    xml = package.part(ids[sheet])
    _check_size(xml, package.part("sharedStrings"), sheet)
    found.ranges = _named_ranges(workbook, package.parts_of(ids[sheet], "table"), sheet)
    if b't="e"' in xml:
        found.corrected = {_place(*place): text.decode() for *place, text in _ERROR.findall(xml)}
    if b"</f>" in xml:
        for *place, formula in _UNCOMPUTED.findall(xml):
            found.uncomputed[_place(*place)] = f"={html.unescape(formula.decode())}"
    if b' hidden="' in xml:
        found.hidden_rows = [int(row) - 1 for row in _HIDDEN_ROW.findall(xml)]
    formats = found.telling_formats(_xlsx_cell_formats(package.part("styles")))
    amounts = {i: currency for i, each in formats.items() if (currency := currency_of(each))}
    # Where there is just one currency, the first rows show which columns have it.
    in_first_rows = amounts.keys() if len(set(amounts.values())) == 1 else set()
    for wanted, part in (formats.keys() - in_first_rows, xml), (in_first_rows, xml[:_FIRST_ROWS_BYTES]):
        styles = "|".join(map(str, wanted)).encode()
        styled = _CELL + rb'(?![^>]*\bt="[^n])(?=[^>]*\bs="(' + styles + rb')")' + _PLACE + _VALUE
        for style, letters, row, value in re.findall(styled, part) if wanted else ():
            found.add_number(_place(letters, row), float(value or 0), formats[int(style)])
    return found


def _check_size(xml: bytes, shared_strings: bytes, sheet: str) -> None:
    """calamine allocates the whole rectangle of cells, and a copy of a shared text for each use of it."""
    if not _is_surely_small(xml):
        columns, rows, filled = {b"A"}, 0, 0
        for match in _FILLED.finditer(xml):
            columns.add(match[1])
            rows, filled = max(rows, int(match[2])), filled + 1
        limits.check_sheet(sheet, rows, max(map(column_number, columns)), filled)
    lengths = [len(text) for text in re.split(rb"<(?:\w+:)?si\b", shared_strings)[1:]]
    if max(lengths, default=0) * (len(xml) // len('<c t="s"><v>0</v></c>')) > limits.PACKED_FREE_BYTES:
        used = (int(match[1]) for match in _SHARED_TEXT.finditer(xml))
        limits.check_sheet_text(sheet, sum(lengths[i] for i in used if i < len(lengths)), len(xml))


def _is_surely_small(xml: bytes) -> bool:
    """Whether no cell lies outside a rectangle within the limit, a little wider than the first rows."""
    last = max((column_number(match[1]) for match in _FILLED.finditer(xml[:_FIRST_ROWS_BYTES])), default=1)
    alphabets = min((last - 1) // 26 + 1, 26)
    rows = str(limits.SPARSE_SHEET_CELLS // (26 * alphabets))
    further_right = rf"[A-Z]{{3}}|[{chr(ord('A') + alphabets - 1)}-Z][A-Z]"
    further_down = rf"[A-Z]+(?:\d{{{len(rows) + 1}}}|[{rows[0]}-9]\d{{{len(rows) - 1}}})"
    return not holds(xml, f'r="(?:{further_right}|{further_down})')


def _xlsx_cell_formats(styles: bytes) -> list[str]:
    root = ElementTree.fromstring(styles or b"<none/>")
    own = root.iterfind("{*}numFmts/{*}numFmt")
    codes = BUILT_IN_FORMATS | {int(f.get("numFmtId", 0)): f.get("formatCode", "") for f in own}
    return [codes.get(int(style.get("numFmtId", 0)), "") for style in root.iterfind("{*}cellXfs/{*}xf")]


def _place(letters: bytes, row: bytes) -> Place:
    return int(row) - 1, column_number(letters) - 1


_LAST_ROW = 2**20
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
"""As for a line break in a name."""
_AREA = re.compile(r"(?:'((?:[^']|'')+)'|([^'!]+))!\$?([A-Z]+)\$?(\d*):\$?([A-Z]+)\$?(\d*)")


def _named_ranges(workbook: ElementTree.Element, tables: list[bytes], sheet: str) -> dict[str, NamedRange]:
    """A name for a formula or for several areas is left out, and so is one that only another sheet sees."""
    found = {}
    own = str([each.get("name") for each in workbook.iterfind(".//{*}sheet")].index(sheet))
    for name in workbook.iterfind(".//{*}definedName"):
        if name.get("localSheetId", own) == own and (area := _AREA.fullmatch(name.text or "")):
            quoted, plain, left, top, right, bottom = area.groups()
            if (plain or quoted.replace("''", "'")) == sheet:
                found[name.get("name", "")] = NamedRange(f"{left}{top or 1}:{right}{bottom or _LAST_ROW}")
    for table in map(ElementTree.fromstring, tables):
        if corners := CELL_RANGE.fullmatch(table.get("ref", "")):
            left, top, right, bottom = corners.groups()
            totals = int(table.get("totalsRowCount", 0))
            cells = f"{left}{top}:{right}{int(bottom) - totals}"
            found[table.get("displayName", "")] = NamedRange(cells, totals, _names_in_no_row(table))
    return {name: cells for name, cells in found.items() if not name.startswith("_xlnm.")}  # Excel's own.


def _names_in_no_row(table: ElementTree.Element) -> tuple[str, ...]:
    if table.get("headerRowCount") != "0":
        return ()
    saved = (column.get("name", "") for column in table.iterfind(".//{*}tableColumn"))
    return tuple(" ".join(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), name).split()) for name in saved)


_ROW, _SHORT_NUMBER, _MERGE = 0, 2, 176
_CELLS, _ERRORS, _NUMBERS = range(2, 12), (3, 11), (5, 9)
_SHEET, _FORMAT, _STYLE, _CELL_STYLES_BEGIN = 156, 44, 47, 617


def xlsb_details(package: Package, sheet: str, found: Details) -> Details:
    formats = found.telling_formats(_xlsb_cell_formats(package.part("styles")))
    row, last_row, last_column, filled = 0, 0, 0, 0
    for kind, data in _records(package.part(_sheet_ids(package.workbook)[sheet])):
        if kind == _ROW:
            row, flags = struct.unpack_from("<I7xB", data)
            found.hidden_rows += [row] if flags & 0x10 else []
        elif kind == _MERGE:
            first, last, column = struct.unpack_from("<3I", data)
            found.merges[first, column] = last
        elif kind in _CELLS:
            column, style = struct.unpack_from("<IH", data)
            last_row, last_column, filled = row, max(last_column, column), filled + 1
            if kind in _ERRORS:
                found.corrected[row, column] = xlrd.error_text_from_code.get(data[8], "#VALUE!")
            elif style in formats and kind in (_SHORT_NUMBER, *_NUMBERS):
                found.add_number((row, column), _number(kind, data[8:]), formats[style])
    limits.check_sheet(sheet, last_row + 1, last_column + 1, filled)
    return found


def _number(kind: int, data: bytes) -> float:
    if kind != _SHORT_NUMBER:
        return float(struct.unpack_from("<d", data)[0])
    (packed,) = struct.unpack_from("<i", data)
    is_hundredths, is_whole = packed & 1, packed & 2
    value = packed >> 2 if is_whole else struct.unpack("<d", struct.pack("<4xi", packed & ~3))[0]
    return float(value / 100 if is_hundredths else value)


def _sheet_ids(book: bytes) -> dict[str, str]:
    ids = {}
    for kind, data in _records(book):
        if kind == _SHEET:
            end = 12 + 2 * struct.unpack_from("<I", data, 8)[0]
            ids[data[end + 4 :].decode("utf-16-le")] = data[12:end].decode("utf-16-le")
    return ids


def _xlsb_cell_formats(styles: bytes) -> list[str]:
    codes, formats = dict(BUILT_IN_FORMATS), []
    for kind, data in _records(styles):
        if kind == _FORMAT:
            codes[struct.unpack_from("<H", data)[0]] = data[6:].decode("utf-16-le")
        elif kind == _STYLE:
            formats.append(codes.get(struct.unpack_from("<2xH", data)[0], ""))
        elif kind == _CELL_STYLES_BEGIN:
            formats.clear()  # Those before it are named styles, to which cells do not point.
    return formats


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(part):
        kind, at = _varint(part, at)
        size, at = _varint(part, at)
        yield kind, part[at : at + size]
        at += size


def _varint(part: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in (0, 7, 14, 21):
        number |= (part[at] & 127) << shift
        at += 1
        if part[at - 1] < 128:
            break
    return number, at
