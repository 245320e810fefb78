"""Opens a workbook of any of the four formats, and chooses the sheets to read."""

import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, time
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import xlrd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from builder.model import codes as codes
from builder.model.errors import ReadError, suggestion
from builder.model.findings import Fix
from builder.model.wording import listing
from builder.readers import limits
from builder.readers.contents import is_value
from builder.readers.files import head_of, scratch_file
from builder.readers.formats.workbooks.details import Details, ods_details, xls_details
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.formats.workbooks.xlsx import Package, xlsb_details, xlsx_details
from builder.readers.reading import Reading, short

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_LOCKED = "It is protected by a password. Save a copy without one."
_NO_WORKBOOK = "It is a Word or PowerPoint document. Copy its table into a workbook."
_ODD = (ElementTree.ParseError, LookupError, ValueError, struct.error, AssertionError)
_ODD_XLS = (xlrd.XLRDError, xlrd.compdoc.CompDocError)
_NOTHING, _NOTES, _MAYBE_A_TABLE, _A_TABLE = range(4)
_CONTENTS = re.compile(
    r"(?i)(?:(?:table|list) of )?(?:contents|tables)|toc|inhalt(?:sverzeichnis)?|sommaire|read ?me|"
    r"cover(?:[ _]?(?:sheet|page))?"
)
_COMPARED_BYTES = 2**20
"""In a larger workbook, reading all other sheets only to offer them would take too long."""


_Parts = tuple[CalamineWorkbook, Callable[[str, Details], Details]]
"""Its values, and the way to fill in a sheet's details."""


class Workbook:
    def __init__(self, parts: _Parts, reading: Reading) -> None:
        self.values, self._find_details = parts
        self._with_date_formats = reading.options.verbatim and reading.options.text_columns
        sheets = [sheet for sheet in self.values.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        reading.sheets = self.names = [sheet.name for sheet in sheets]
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
        raise ReadError(
            "It is a damaged workbook, or one that is cut short. Download or save it again."
        ) from None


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


def open_workbook(path: Path, reading: Reading) -> Sheet:
    with opened(path, reading.source, reading) as workbook:
        if (wanted := reading.given.sheet) is None and reading.options.range_name:
            return load(workbook, _sheet_with_range(workbook, reading.options.range_name, reading))
        if wanted is None:
            return _choose(workbook, reading, path.stat().st_size <= _COMPARED_BYTES)
        if (name := _named(wanted, names := workbook.names)) is None:
            raise ReadError(
                f"It has no sheet `{wanted}`, only {listing(names)}.{suggestion(str(wanted), names)}"
            )
        return load(workbook, name)


def sheets_with_tables(path: Path, source: str, reading: Reading) -> list[Sheet]:
    """Those that the options ask for. Any that are hidden or hold no table are named in a note."""
    with opened(path, source, reading) as workbook:
        wanted = [name for name in workbook.names if _is_wanted(name, reading.sheet_patterns)]
        sheets = {name: load(workbook, name) for name in wanted if name in workbook.visible}
    has_table = _A_TABLE in map(_likeness, sheets.values())
    least = _MAYBE_A_TABLE if has_table and not reading.options.verbatim else _NOTES
    tables = {name: sheet for name, sheet in sheets.items() if _likeness(sheet) >= least}
    if not tables:
        patterns = listing(reading.sheet_patterns)
        raise ReadError(f"No sheet with cells matches {patterns}. It has {listing(workbook.visible)}.")
    if others := [short(name) for name in wanted if name not in tables]:
        text = f"Sheets of `{source}` that are hidden or hold no table were left out: {listing(others)}."
        reading.add(codes.SHEETS_LEFT_OUT.note(text))
    return list(tables.values())


def _is_wanted(name: str, patterns: list[str]) -> bool:
    def matches(pattern: str) -> bool:
        return name.casefold() == pattern.casefold() or fnmatchcase(name.casefold(), pattern.casefold())

    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return any(map(matches, wanted)) and not any(map(matches, unwanted))


def _choose(workbook: Workbook, reading: Reading, is_small: bool) -> Sheet:
    names, visible = workbook.names, workbook.visible
    remembered = _named(reading.hints.sheet, names)
    best = load(workbook, remembered) if remembered else None
    if best is None or _likeness(best) == _NOTHING:
        reading.drop_hint("sheet")
        best = _first_table(workbook, visible)
    was_chosen = reading.earlier.options.sheet is not None
    # A workbook that gains a sheet each month still has the one that was read last time.
    before = reading.earlier.sheets
    new = (
        load(workbook, name) for name in visible if short(best.name) in before and short(name) not in before
    )
    rivals = [sheet for sheet in new if _widest_row(sheet) == _widest_row(best)]
    if rivals and reading.appending:
        raise ReadError(
            f"Sheet `{best.name}` was read last time, but the workbook has since gained "
            f"{listing([sheet.name for sheet in rivals])} with the same columns, so it is unclear which "
            "sheet to add."
        ).fixed_by(*({"sheet": sheet.name} for sheet in (*rivals[:3], best)))
    if best.name == remembered and was_chosen and not rivals:
        return best
    if not was_chosen:
        best = min([best, *rivals], key=lambda sheet: names.index(sheet.name))
    why = "as in an earlier upload" if best.name == remembered else "the first with a table"
    reading.guess("sheet", best.name, f"Sheet `{best.name}` is read, {why}.")
    if others := [name for name in visible if name != best.name]:
        text = f"Only sheet `{best.name}` was read, {why}, and not {listing(list(map(short, others)))}."
        unseen = _other_tables(best, workbook, others if best.name != remembered or rivals else [])
        if tables := list(islice(unseen, None if is_small else 1)):
            text += f" The table in `{short(tables[0].name)}` is not loaded."
            fixes: list[Fix] = [{"sheet": sheet.name} for sheet in (best, *tables[:3])]
            alike = {sheet.name for sheet in (best, *tables) if _widest_row(sheet) == _widest_row(best)}
            if len(alike) > 1 and is_small:
                fixes.append({"sheets": [name for name in visible if name in alike], "sheet_column": "Sheet"})
            reading.add(codes.SHEETS_LEFT_OUT.question(text, fixes=fixes))
        else:
            reading.add(codes.SHEETS_LEFT_OUT.note(text))
    return best


def _sheet_with_range(workbook: Workbook, wanted: str, reading: Reading) -> str:
    """Several sheets may each have a range of one name."""
    details = {name: found for name in reading.sheets if (found := workbook.details(name))}
    sheets = [name for name, found in details.items() if found.range_named(wanted)]
    if not sheets:
        known = [short(name) for found in details.values() for name in found.ranges]
        others = (
            f"It has {listing(known)}."
            if known
            else "Named ranges can be read only from xlsx files, and only if they refer to fixed cells."
        )
        fixes: list[Fix] = [] if reading.given.cells else [{"cells": None}, {"forget": True}]
        raise ReadError(f"It has no table or named range `{wanted}`. {others}").fixed_by(*fixes)
    if chosen := sheets[0] if len(sheets) == 1 else _named(reading.hints.sheet, sheets):
        return chosen
    raise ReadError(f"The sheets {listing(sheets)} each have a range `{wanted}`.").fixed_by({"sheet": None})


def _first_table(workbook: Workbook, names: list[str]) -> Sheet:
    if not names:
        raise ReadError("It has no sheet with cells.")
    likeness = partial(_likeness, names=names)
    best = load(workbook, names[0])
    for name in names[1:]:
        if likeness(best) < _A_TABLE:
            best = max(best, load(workbook, name), key=likeness)
    return best


def _other_tables(read: Sheet, workbook: Workbook, names: list[str]) -> Iterator[Sheet]:
    """Those of these sheets that have the columns of the one that is read, or a table with values."""
    for name in names:
        with suppress(ReadError):  # A sheet that is past a limit need not stop another from being read.
            sheet = load(workbook, name)
            has_values = sum(any(map(is_value, row)) for row in _first_filled_rows(sheet) if row[1:]) > 1
            if _widest_row(sheet) == _widest_row(read) or (has_values and _likeness(sheet) == _A_TABLE):
                yield sheet


def _first_filled_rows(sheet: Sheet) -> list[list[str]]:
    filled = ([cell for cell in row if cell.strip()] for row in map(sheet.row, range(len(sheet.rows))))
    return list(islice(filter(None, filled), 200))


def _widest_row(sheet: Sheet) -> set[str]:
    return {cell.strip().casefold() for cell in max(_first_filled_rows(sheet), key=len, default=[])}


def _likeness(sheet: Sheet, names: Sequence[str] = ()) -> int:
    """A table of contents is called so, or has no figures and lists the other sheets."""
    filled = _first_filled_rows(sheet)
    wide = [cells for cells in filled if len(cells) > 1]
    lists_sheets = sum(cells[0].strip() in names for cells in wide) > min(len(wide) // 2 - 1, 1) >= 0
    has_figures = any(is_value(cell) for cells in wide for cell in cells[1:])
    if wide and (_CONTENTS.fullmatch(sheet.name.strip()) or (lists_sheets and not has_figures)):
        return _NOTES
    if len(wide) > 1 and not all(len(cells) == 2 and cells[0].endswith(":") for cells in wide):
        return _A_TABLE
    if wide or 2 * sum(is_value(cells[0]) for cells in filled) >= max(len(filled), 1):
        return _MAYBE_A_TABLE
    return _NOTES if filled else _NOTHING


def _named(wanted: str | int | None, names: list[str]) -> str | None:
    """A number is a position, unless a sheet is called that, like `2025`."""
    text = "" if wanted is None else str(wanted).strip().casefold()
    by_name = next((name for name in names if text and name.strip().casefold() == text), None)
    by_position = names[int(text) - 1] if text.isdecimal() and 1 <= int(text) <= len(names) else None
    return (by_position or by_name) if isinstance(wanted, int) else (by_name or by_position)
