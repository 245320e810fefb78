"""Chooses the sheets of a workbook that are read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from builder.model import codes as codes
from builder.model.errors import ReadError, suggestion
from builder.model.findings import Fix
from builder.model.wording import listing
from builder.readers.contents import is_value
from builder.readers.formats.workbooks.opening import Workbook, load, opened
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.reading import Reading, short

_NOTHING, _NOTES, _MAYBE_A_TABLE, _A_TABLE = range(4)
_CONTENTS = re.compile(
    r"(?i)(?:(?:table|list) of )?(?:contents|tables)|toc|inhalt(?:sverzeichnis)?|sommaire|read ?me|"
    r"cover(?:[ _]?(?:sheet|page))?"
)
_INDEX = re.compile(r"(?i)[ií]nd(?:ex|ice)|inhoud|innehåll|indhold|spis treści|obsah|übersicht|overview|目次")
_COMPARED_BYTES = 2**20
"""In a larger workbook, reading all other sheets only to offer them would take too long."""


def open_workbook(path: Path, reading: Reading) -> Sheet:
    with opened(path, reading.source, reading) as workbook:
        if (wanted := reading.given.sheet) is None and reading.options.range_name:
            return load(workbook, _sheet_with_range(workbook, reading.options.range_name, reading))
        if wanted is None:
            return _choose(workbook, reading, path.stat().st_size <= _COMPARED_BYTES)
        if (name := _named(wanted, names := workbook.names)) is None:
            hint = suggestion(str(wanted), names)
            raise ReadError(f"It has no sheet `{wanted}`, only {listing(names)}.{hint}")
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
    best = load(workbook, names[0])
    for name in names[1:]:
        if _likeness(best, names) < _A_TABLE:
            best = max(best, load(workbook, name), key=lambda sheet: _likeness(sheet, names))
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
    is_index = lists_sheets or _INDEX.fullmatch(sheet.name.strip())
    has_figures = any(is_value(cell) for cells in wide for cell in cells[1:])
    if wide and (_CONTENTS.fullmatch(sheet.name.strip()) or (is_index and not has_figures)):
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
