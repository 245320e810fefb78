"""Decides from the surveys of all cells which type each column of text gets, and says why."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

from builder.model import codes as codes
from builder.model.findings import Fix
from builder.model.types import values
from builder.model.types.columns import ORDERS, Column, DateOrder, DecimalMark, TypeName
from builder.model.types.notations import best_orders, cells_by
from builder.model.wording import listing
from builder.readers.contents import CODE_NAME
from builder.readers.inference.cells.notation import WORDS, FileNotation, leave_open
from builder.readers.inference.cells.survey import Surveyed
from builder.readers.reading import Reading, short

_BIRTH_NAME = re.compile(r"(?i)birth|born|\bdob\b|geb(?:urt|oren)|naissance|nacimiento")
_SORT_CODE_NAME = re.compile(r"(?i)sort.?code|\bcode$|(?<![a-z])version$")
_DEBITS = codes.DEBIT_SIGN.question(
    "amounts marked DR are read as negative and the others as positive, as on a bank statement. "
    "In a ledger, the signs would be the other way round."
)
_PERCENTAGES = "Percentages are read as fractions, 5% as 0.05,"


@dataclass(frozen=True)
class Conversion:
    """How one column's cells become values."""

    column: Column
    parse: Literal["numbers", "dates", "booleans", "nothing"] | None = None
    """None keeps every cell as written. So does a `string` column, unless all its cells are markers."""
    mark: DecimalMark = "."
    order: DateOrder = "dmy"
    list_bad_cells: bool = False
    """In a `string` column: whether the cells that do not parse are few enough to be called bad."""
    try_decimal: bool = False
    """A float would round these numbers; they become `decimal` if their digits allow."""


def decide(columns: Sequence[Surveyed], separator: str | None, reading: Reading) -> dict[str, Conversion]:
    notation, conversions, nulled = FileNotation(columns, separator, reading), {}, Counter[str]()
    for column in columns:
        found = _conversion(column, notation) or Conversion(_text(column))
        # Appended to text, a number's type would only cost `1.10` its zero.
        if reading.joins.get(column.name) == "string":
            parse = found.parse if found.list_bad_cells else None
            found = replace(found, column=_written(column, found), parse=parse, try_decimal=False)
        elif found.column.type != "string" or found.try_decimal or found.parse == "nothing":
            nulled[column.name] = column.counts["marker"]
        else:
            found = replace(found, column=_written(column, found))
        conversions[column.name] = found
    reading.note_markers(nulled)
    return conversions


def _text(column: Surveyed) -> Column:
    return Column(name=column.name, type="string")


def _written(column: Surveyed, conversion: Conversion) -> Column:
    """As text that remembers what was settled, so that `cast` and `types` read it in the same way."""
    counts, mark = column.counts, conversion.mark
    ways: dict[Any, object] = {}
    if conversion.parse == "numbers":
        ways = {mark: counts["either"] or counts["number."] != counts["number,"], "sides": counts["debit"]}
        ways["flags"] = column.reading.options.strip_flags and counts[f"flagged{mark}"]
    elif conversion.parse == "dates":
        ways = {conversion.order: _order_matters(column, ORDERS)}
    ways["."] = ways.get(".") or counts["stored fraction"]
    return _text(column).replace(written=tuple(sorted(filter(ways.get, ways))))


def _conversion(column: Surveyed, notation: FileNotation) -> Conversion | None:
    """None for a column that stays as it is written."""
    counts, was = column.counts, column.before.type if column.before else "string"
    if not column.values:
        is_word = counts["lettered marker"] and was == "string"  # Only `NA`: as likely Namibia as nothing.
        return None if is_word else Conversion(_text(column), "nothing")
    answers = counts["yes"] + counts["no"] if was == "boolean" or (counts["yes"] and counts["no"]) else 0
    if counts["boolean"] + answers == column.values:
        if answers:
            column.guess("Yes and no are read as booleans")
        return Conversion(Column(name=column.name, type="boolean"), "booleans")
    if why := _why_codes(column):
        name = short(column.name)
        column.reading.guess("text_columns", name, f"Column `{name}` {why}, so it stays text.")
    elif column.dates > column.numbers:
        return _dates(column, notation)
    elif counts["address"] == column.values and not column.reading.given.decimal:
        column.guess("Cells such as 10.100.200.100 are kept as IP addresses", "decimal")
    elif column.numbers and (mark := notation.mark(column)):
        return _numbers(column, mark)
    return None


def _numbers(column: Surveyed, mark: DecimalMark) -> Conversion | None:
    name, counts, reading = column.name, column.counts, column.reading
    found, flagged, units = counts[f"number{mark}"], counts[f"flagged{mark}"], cells_by(counts, "unit")
    # Beside `CR` alone, or beside both, an amount with neither could be on either side.
    if counts["credit"] and (counts["unsided"] or not counts["debit"]):
        _stays_text(column, "signs are unclear, as only some amounts have DR or CR, or none has DR")
        return None
    if counts["debit"]:
        column.ask(_DEBITS)
    if len(units) > 1 or 0 < units.get("%", 0) < found:
        kinds = listing(sorted(units)) + (" and none" if sum(units.values()) < found else "")
        _stays_text(column, f"numbers have different units ({kinds})")
        return None
    if reading.options.verbatim and any(map(str.isalpha, units)):
        return None
    as_text = Conversion(_text(column), "numbers", mark, list_bad_cells=2 * found >= column.values)
    if flagged and not reading.options.strip_flags:
        _stays_text(column, "some numbers have a flag, like 78115 b", {"strip_flags": True})
        return as_text
    if found < column.values:
        _report_mixed(column, "number", found, mark)
        return as_text
    if flagged:
        column.tell(codes.CELLS_CHANGED.note("flags were stripped from numbers such as 78115 b."))
    for unit in units:
        column.guess(_PERCENTAGES if unit == "%" else f"The sign {unit} is dropped")
        reading.dropped_unit(name, unit)
    if not units and reading.earlier.currencies.get(name) == "%":
        reading.dropped_unit(name, "")
    fraction = counts[f"fraction{mark}"] > 0
    if not fraction and counts[f"huge{mark}"]:
        return Conversion(values.too_wide(name, reading.in_column))
    if fraction and counts[f"rounded{mark}"]:
        return Conversion(_text(column), "numbers", mark, try_decimal=True)
    if counts["infinite"]:
        column.tell(values.INFINITE)
    return Conversion(Column(name=name, type="float" if fraction else "integer"), "numbers", mark)


def _order_matters(column: Surveyed, orders: Sequence[DateOrder]) -> bool:
    return any(column.counts[f"{one}≠{other}"] for one, other in combinations(orders, 2))


def _dates(column: Surveyed, notation: FileNotation) -> Conversion | None:
    counts, candidates = column.counts, best_orders(column.counts)
    if not (order := notation.choose(column, "date_order", candidates, _order_matters(column, candidates))):
        fixes = [{"date_order": candidate} for candidate in candidates]
        leave_open(column, codes.DATE_ORDER, "the order in dates such as 01/02/2025", fixes)
        return None
    found = counts[order]
    if 0 < counts["zoned"] < found:
        _stays_text(column, "only some times name their zone")
        return None
    is_ahead = counts[f"{order} ahead" if _BIRTH_NAME.search(column.name) else f"{order} far ahead"]
    if is_ahead or (counts["short year"] and counts[f"{order} old"]):
        why = "which puts some dates in the future" if is_ahead else "though others are older"
        doubt_century(column, why)
    if found < column.values:
        _report_mixed(column, "date", found, order)
        return Conversion(_text(column), "dates", order=order, list_bad_cells=2 * found >= column.values)
    if counts["short year"]:
        column.guess("Two-digit years are read as 1969 to 2068")
    if counts["too fine"]:
        column.tell(values.NANOSECONDS)
    kind: TypeName = "datetime" if counts["timed"] else "date"
    return Conversion(Column(name=column.name, type=kind, zoned=counts["zoned"] > 0), "dates", order=order)


def doubt_century(column: Surveyed, why: str) -> None:
    text = (
        f"two-digit years are read as 1969 to 2068, {why}. "
        "If they belong in the last century, write the years in full."
    )
    column.ask(codes.TWO_DIGIT_YEARS.question(text, fixes=[column.keep_as_text]))


def _report_mixed(column: Surveyed, noun: str, found: int, way: str) -> None:
    """For a column in which only `found` cells are numbers, or dates, that are written in this way."""
    counts, options = column.counts, column.reading.options
    kinds = Counter(number=column.numbers, date=column.dates, boolean=counts["boolean"])
    symbols = cells_by(counts, "symbol")
    if found + sum(symbols.values()) == column.values and noun == "number" and not options.verbatim:
        text = f"{listing(list(symbols))} appears among numbers, so every cell is kept as text."
        fixes = [{"missing": [*options.markers, *symbols][-100:]}]
        column.ask(codes.NUMBERS_AS_TEXT.question(text, fixes=fixes))
    elif found < kinds[noun]:
        _stays_text(column, f"some {noun}s do not have {WORDS[way]}")
    else:
        kinds["text cell"] = counts["filled"] - kinds.total()
        column.tell(values.mixed(kinds))


def _stays_text(column: Surveyed, why: str, *fixes: Fix) -> None:
    column.tell(codes.KEPT_AS_TEXT.note(f"{why}, so every cell is kept as text.", fixes=fixes))


def _why_codes(column: Surveyed) -> str | None:
    """Why its numbers or dates are codes; None if they are not. Asks where the cells leave that open."""
    name, counts, before = column.name, column.counts, column.before
    if column.dates > column.numbers:
        return "has codes such as 20-11-45" if counts["short year"] and _SORT_CODE_NAME.search(name) else None
    is_whole = not counts["fraction."] and not counts["fraction,"]
    if is_whole and counts["code"]:
        return "has codes such as 02494"
    earlier = column.reading.earlier.guesses
    had_codes = any(guess.option == "text_columns" and guess.value == short(name) for guess in earlier)
    if column.numbers and had_codes and (is_whole or counts["padded"] or (before and before.places)):
        return "had codes in an earlier upload"
    return None if column.numbers < column.values else _with_points(column) or _shortened(column)


def _with_points(column: Surveyed) -> str | None:
    counts, reading, before = column.counts, column.reading, column.before
    if reading.given.decimal:
        return None
    was_text = before is not None and before.type == "string" and before.filled > 0
    if counts["outline"] or (counts["uneven"] and (was_text or CODE_NAME.search(column.name))):
        return "has codes such as 1.10"
    if counts["twins"] or (counts["padded"] and was_text and not reading.appending):
        is_open = (was_text or not counts["amounts"]) and not reading.chosen("decimal")
        found = codes.CODES_AS_NUMBERS.question if is_open else codes.CODES_AS_NUMBERS.note
        text = (
            "cells such as 1.10 and 1.1 become the same number. If they are codes, different codes are "
            "merged, so the column should be text."
        )
        column.tell(found(text, fixes=[column.keep_as_text, {"decimal": "."}]))
    return None


def _shortened(column: Surveyed) -> str | None:
    if not column.counts["shortened"] or column.counts["other fraction"]:
        return None
    is_code = CODE_NAME.search(column.name)
    text = (
        "numbers such as 4.00638E+12 were shortened by a spreadsheet, so different codes may now be the "
        f"same. Their last digits are lost{'' if is_code else ' and read as zeros'}. "
        "Export the column again as text."
    )
    column.tell(codes.LOST_DIGITS.question(text))
    return "has shortened codes" if is_code else None
