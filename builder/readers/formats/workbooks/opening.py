"""Opens a workbook of any of the four formats, and loads its sheets."""

import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import xlrd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.readers import limits
from builder.readers.files import damaged, head_of, scratch_file
from builder.readers.formats.workbooks.details import Details, ods_details, xls_details
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.formats.workbooks.xlsx import Package, xlsb_details, xlsx_details
from builder.readers.reading import Reading, short

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_LOCKED = "It is protected by a password. Save a copy without one."
_NO_WORKBOOK = "It is a Word or PowerPoint document. Copy its table into a workbook."
_ODD = (ElementTree.ParseError, LookupError, ValueError, struct.error, AssertionError)
_ODD_XLS = (xlrd.XLRDError, xlrd.compdoc.CompDocError)
_Parts = tuple[CalamineWorkbook, Callable[[str, Details], Details]]
"""Its values, and the way to fill in a sheet's details."""


class Workbook:
    def __init__(self, parts: _Parts, reading: Reading) -> None:
        self.values, self._find_details = parts
        self._with_date_formats = reading.options.verbatim and reading.options.text_columns
        sheets = [sheet for sheet in self.values.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        reading.sheets = self.names = [sheet.name for sheet in sheets]
        if not sheets:
            raise ReadError("It has no sheet with cells.")
        self.visible = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible] or self.names

    def details(self, sheet: str) -> Details | None:
        """None for a sheet that is too irregular to search. calamine may still read its values."""
        with suppress(*_ODD, *_ODD_XLS):
            return self._find_details(sheet, Details(date_formats={} if self._with_date_formats else None))
        return None


@contextmanager
def opened(path: Path, source: str, reading: Reading) -> Iterator[Workbook]:
    reading.progress(f"Reading {source}", None)
    try:
        with ExitStack() as stack:
            is_compound = head_of(path).startswith(COMPOUND_FILE)
            yield Workbook((_compound_file if is_compound else _zip)(path, stack), reading)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError):
        raise damaged("workbook") from None


def _values(path: Path, stack: ExitStack) -> CalamineWorkbook:
    # Given a path, calamine would go by its extension, which may be wrong or absent.
    with path.open("rb") as file:
        return stack.enter_context(CalamineWorkbook.from_filelike(file))


def _compound_file(path: Path, stack: ExitStack) -> _Parts:
    limits.check_workbook(path.stat().st_size, path.stat().st_size)
    try:
        return _values(path, stack), partial(xls_details, path)
    except CalamineError:
        import msoffcrypto  # Slow to import, and needed only to explain a failure.

        is_locked, kind = False, ""
        with suppress(Exception), path.open("rb") as file:  # A damaged file can make it raise anything.
            document = msoffcrypto.OfficeFile(file)
            is_locked, kind = document.is_encrypted(), document.format
        if is_locked:
            raise ReadError(_LOCKED) from None
        if kind in ("doc97", "ppt97"):
            raise ReadError(_NO_WORKBOOK) from None
        raise


def _zip(path: Path, stack: ExitStack) -> _Parts:
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = archive.namelist()
    limits.check_workbook(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
    find_details: Callable[[str, Details], Details]
    if "mimetype" in members:
        if b"spreadsheet" not in archive.read("mimetype"):
            raise ReadError("It is a document, but not a spreadsheet. Copy its table into a workbook.")
        if "META-INF/manifest.xml" in members and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise ReadError(_LOCKED)
        if "content.xml" not in members:
            raise zipfile.BadZipFile
        with archive.open("content.xml") as content:
            sheets = ods_details(content, archive.getinfo("content.xml").file_size)
        find_details = lambda name, _: sheets[name]  # noqa: E731
    else:
        package = Package(archive)
        if package.main.startswith(("word/", "ppt/")):
            raise ReadError(_NO_WORKBOOK)
        find_details = partial(xlsb_details if package.main.endswith(".bin") else xlsx_details, package)
    try:
        return _values(path, stack), find_details
    except CalamineError:
        return _values(_repacked(archive, stack), stack), find_details


def _repacked(archive: zipfile.ZipFile, stack: ExitStack) -> Path:
    """calamine refuses zips that spreadsheet programs accept, such as those whose timestamps disagree."""
    path = scratch_file(stack)
    with zipfile.ZipFile(path, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as member, copy.open(name.replace("\\", "/").lstrip("/"), "w") as to:
                shutil.copyfileobj(member, to)
    return path


def load(workbook: Workbook, name: str) -> Sheet:
    details = workbook.details(name)  # First, since it refuses what would exhaust memory.
    sheet = workbook.values.get_sheet_by_name(name)
    if sheet.start is None:
        return Sheet(name, [])
    top, left = sheet.start
    limits.check_sheet(name, top + sheet.height, sheet.width)
    known = details or Details()
    try:
        rows: list[list[Any]] = [[""] * sheet.width] * top + sheet.to_python()
    except BaseException as error:  # A huge negative time makes calamine panic, which is no Exception.
        if not isinstance(error, OverflowError) and "TimeDelta" not in str(error):
            raise
        raise ReadError(
            f"Sheet `{short(name)}` has a number that is too large for its date or time format, such as "
            "[h]:mm. Correct it, or format it as a number."
        ) from None
    for column in {column - left for _, column in known.durations} & set(range(sheet.width)):
        for cells in rows[top:]:
            if isinstance(clock := cells[column], time):
                cells[column] = datetime.combine(datetime.min, clock) - datetime.min
    seconds = {place: round(days * 86_400, 3) for place, days in known.durations.items()}
    for (row, column), value in (known.corrected | seconds).items():
        if row >= top and 0 <= column - left < sheet.width:
            # In xlsb, calamine ends a sheet before last rows that hold only errors.
            rows += [[""] * sheet.width for _ in range(len(rows), row + 1)]
            rows[row][column - left] = value
    known.merges |= {first: last for first, (last, _) in sheet.merged_cell_ranges or ()}
    return Sheet(name, rows, details, left)
