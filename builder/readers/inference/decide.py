"""Decides from the surveys of all cells how each text column is read, and says why.

Where a column leaves the decimal mark or the order of a date open, the file's other columns decide,
then the container's last upload. Failing that it stays text: a guess would be a coin toss.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.findings import Code, Finding, Fix
from builder.model.types import values
from builder.model.types.columns import DECIMAL_MARKS, ORDERS, Column, DateOrder, DecimalMark, StoredColumn
from builder.model.types.notations import best_marks, best_orders, units_among
from builder.model.wording import count, listing
from builder.readers.contents import CODE_NAME
from builder.readers.inference.names import named_by
from builder.readers.inference.survey import Counts
from builder.readers.reading import OTHER_NOTATION, TIE_BREAKERS, Reading, columns_named, short

_BIRTH_NAME = re.compile(r"(?i)birth|born|\bdob\b|geb(?:urt|oren)|naissance|nacimiento")
_MARK_FIXES: list[Fix] = [{"decimal": mark} for mark in DECIMAL_MARKS]
_PERCENTAGES = "Percentages are read as fractions, 5% as 0.05,"
_WORDS = {".": "a decimal point", ",": "a decimal comma"}
_WORDS |= {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
_SORT_CODE_NAME = re.compile(r"(?i)sort.?code|\bcode$")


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


def decide(
    names: Sequence[str], surveys: Sequence[Counts], separator: str | None, reading: Reading
) -> list[Conversion]:
    as_written = named_by("text_columns", names, reading)
    typed = [counts for name, counts in zip(names, surveys, strict=True) if name not in as_written]
    decider = _Decider(typed, separator, reading)
    conversions = [
        _text(name) if name in as_written else decider.conversion(name, counts)
        for name, counts in zip(names, surveys, strict=True)
    ]
    decider.report()
    return conversions


def _text(name: str) -> Conversion:
    return Conversion(Column(name=name, type="string"))


def _values(counts: Counts) -> int:
    return counts["filled"] - counts["marker"]


def _may_be_choices(counts: Counts) -> bool:
    """Whether all its numbers are small, and rise at each comma, as in a survey's `1,3`."""
    return counts["choices"] == _values(counts) == counts["number,"] > counts["number."]


class _Decider:
    def __init__(self, surveys: Sequence[Counts], separator: str | None, reading: Reading) -> None:
        self._reading = reading
        self._separator = separator
        self._noted: dict[tuple[str, str | None, str], list[str]] = defaultdict(list)
        self._nulled: Counter[str] = Counter()
        self._flagged: Counter[str] = Counter()
        self._mostly_text: set[str] = set()
        self._before = {c.name: c for c in reading.previous.columns} if reading.previous else {}
        # Only a column that is mostly numbers or dates is evidence, and dots say nothing about slashes.
        numeric = [t for t in surveys if 2 * max(t["number."], t["number,"]) > _values(t)]
        # Where semicolons separate the cells, a decimal comma is usual, and `1,5` or `2,5` is no surprise.
        marks = [
            best_marks(t)
            for t in numeric
            if not _may_be_choices(t) or (separator == ";" and t["no half"] < 3)
        ]
        self._open = [t for t in numeric if t["either"] and len(best_marks(t)) > 1]
        orders = [
            best_orders(t) for t in surveys if 2 * t[best_orders(t)[0]] > _values(t) and not t["dotted"]
        ]
        self._shown: dict[str, set[str]] = {
            "decimal": {found[0] for found in marks if len(found) == 1},
            "date_order": {found[0] for found in orders if len(found) == 1},
        }

    def conversion(self, name: str, counts: Counts) -> Conversion:
        conversion = self._by_itself(name, counts)
        # Appended to text, a number's type would only cost `1.10` its zero.
        joins_text = self._reading.joins.get(name) == "string"
        if joins_text or conversion.column.type == "string":
            conversion = replace(conversion, column=self._written(conversion, counts))
        if joins_text:
            self._nulled.pop(name, None)
            parse = conversion.parse if conversion.list_bad_cells else None
            return replace(conversion, parse=parse, try_decimal=False)
        return conversion

    def _written(self, conversion: Conversion, counts: Counts) -> Column:
        """As text that remembers what was settled, so that `cast` and `types` read it in the same way."""
        ways: set[Any] = {"."} if counts["stored fraction"] else set()
        if conversion.parse == "numbers":
            if counts["either"] or counts["number."] != counts["number,"]:
                ways.add(conversion.mark)
            if counts["debit"]:
                ways.add("sides")
            if self._flagged[conversion.column.name]:
                ways.add("flags")
        elif conversion.parse == "dates" and any(counts[f"{a}≠{b}"] for a, b in combinations(ORDERS, 2)):
            ways.add(conversion.order)
        return Column(name=conversion.column.name, type="string", written=tuple(sorted(ways)))

    def _by_itself(self, name: str, counts: Counts) -> Conversion:
        cells = _values(counts)
        if not cells:
            return self._empty(name, counts)
        was_boolean = name in self._before and self._before[name].type == "boolean"
        answers = counts["yes"] + counts["no"] if was_boolean or (counts["yes"] and counts["no"]) else 0
        if counts["boolean"] + answers == cells:
            if answers:
                self._note(name, "text_columns", None, "Yes and no are read as booleans")
            self._nulled[name] = counts["marker"]
            return Conversion(Column(name=name, type="boolean"), "booleans")
        number_cells = max(counts["number."], counts["number,"])
        date_cells = max(counts[order] for order in ORDERS)
        if 2 * max(number_cells, date_cells) < cells:
            self._mostly_text.add(name)
        if why := why_codes(name, counts, self._before.get(name), self._reading):
            said = f"Column `{short(name)}` {why}, so it stays text."
            self._reading.guess("text_columns", short(name), said)
            return _text(name)
        if date_cells > number_cells:
            return self._dates(name, counts)
        if counts["address"] == cells and not self._reading.given.decimal:
            self._note(name, "decimal", None, "Cells such as 10.100.200.100 are kept as IP addresses")
            return _text(name)
        return self._numbers(name, counts) if number_cells and not self._lists(name, counts) else _text(name)

    def _lists(self, name: str, counts: Counts) -> bool:
        """Cells such as `1,3` are numbers only if something else speaks for a decimal comma."""
        reading, shown = self._reading, self._shown["decimal"]
        marks = reading.hints.decimal, reading.from_other_files.get("decimal")
        if not _may_be_choices(counts) or reading.given.decimal or "," in marks:
            return False
        if shown == {"."} or (counts["ten"] and counts["one digit"]):
            self._note(name, "text_columns", None, "Cells such as 1,3 are kept as lists")
        elif "," not in shown:
            fixes = [{"decimal": ","}, reading.with_columns("text_columns", name)]
            what = "whether cells such as 1,3 are lists or have a decimal comma"
            self._leave_open(name, codes.DECIMAL_MARK, what, fixes)
        else:
            return False
        return True

    def _empty(self, name: str, counts: Counts) -> Conversion:
        was_typed = name in self._before and self._before[name].type != "string"
        if counts["lettered marker"] and not was_typed:
            return _text(name)  # Only `NA`: as likely Namibia as nothing.
        self._nulled[name] = counts["marker"]
        return Conversion(Column(name=name, type="string"), "nothing")

    def _choose(self, name: str, option: str, candidates: list[Any], matters: bool) -> Any:
        """The value of `option` for one column; None if nothing settles it."""
        if given := getattr(self._reading.given, option):
            return given
        if not matters and len(candidates) > 1:
            return candidates[0]
        shown, hint = self._shown[option], getattr(self._reading.hints, option)
        if len(candidates) == 1:
            choice, why = candidates[0], "as their own cells show"
        elif len(shown) == 1 and shown <= set(candidates):
            choice, why = next(iter(shown)), "as the file's other columns show"
        elif not shown and self._reading.from_other_files.get(option) in candidates:
            choice, why = self._reading.from_other_files[option], "as the other files show"
        elif not shown and hint in candidates and not self._another_source(option):
            choice, why = hint, "as in an earlier upload"
        else:
            return None
        if hint not in (None, choice, *shown):
            text = (
                f"the {TIE_BREAKERS[option]} has changed: earlier files had {_WORDS[hint]}, and this one has "
                f"{_WORDS[choice]}. It is read as its own cells show, but it or an earlier one may be wrong."
            )
            code = OTHER_NOTATION[option]
            self._ask(name, code.question(text, examples=[hint, choice], fixes=[{option: choice}]))
        elif option == "decimal" and len(shown) > 1 and choice == ("." if self._separator == ";" else ","):
            text = (
                f"numbers are read with {_WORDS[choice]}, unlike those in other columns. They may be codes."
            )
            fixes = [self._reading.with_columns("text_columns", name)]
            self._ask(name, codes.DECIMAL_MARK.question(text, fixes=fixes))
        settles_file = shown == {choice} or (not shown and choice == hint)
        if settles_file and choice != hint:
            self._reading.drop_hint(option)
        noun = "Numbers" if option == "decimal" else "Dates"
        self._note(name, option, choice if settles_file else None, f"{noun} have {_WORDS[choice]}, {why},")
        return choice

    def _another_source(self, option: str) -> bool:
        """A file with another separator comes from another locale, so the old decimal mark says nothing."""
        earlier = {guess.value for guess in self._reading.earlier.guesses if guess.option == "separator"}
        return option == "decimal" and bool(earlier) and self._separator not in earlier

    def _numbers(self, name: str, counts: Counts) -> Conversion:
        mark = self._choose(name, "decimal", best_marks(counts), matters=counts["either"] > 0)
        mark = mark or self._unsettled(name, counts)
        if mark is None or self._has_open_sides(name, counts):
            return _text(name)
        cells, found, flagged = _values(counts), counts[f"number{mark}"], counts[f"flagged{mark}"]
        if self._reading.options.strip_flags:
            self._flagged[name], flagged = flagged, 0
        units = units_among(counts)
        if len(units) > 1 or 0 < units.get("%", 0) < found:
            kinds = listing(sorted(units)) + (" and none" if sum(units.values()) < found else "")
            self._kept_as_text(name, f"numbers have different units ({kinds}), so all are kept as text.")
            return _text(name)
        if self._reading.options.verbatim and any(map(str.isalpha, units)):
            return _text(name)
        if flagged:
            self._kept_as_text(
                name,
                "some numbers have a flag, like 78115 b, so every cell is kept as text.",
                {"strip_flags": True},
            )
        elif found < cells:
            self._report_mixed(name, counts, "number", found, mark)
        if flagged or found < cells:
            return replace(_text(name), parse="numbers", mark=mark, list_bad_cells=2 * found >= cells)
        for unit in units:
            said = _PERCENTAGES if unit == "%" else f"The sign {unit} is dropped"
            self._note(name, "text_columns", None, said)
            self._reading.dropped_unit(name, unit)
        if not units and self._reading.earlier.currencies.get(name) == "%":
            self._reading.dropped_unit(name, "")
        fraction = counts[f"fraction{mark}"] > 0
        if not fraction and counts[f"huge{mark}"]:
            return Conversion(values.too_wide(name, self._reading.in_column))
        self._nulled[name] = counts["marker"]
        rounded = fraction and counts[f"rounded{mark}"] > 0
        if counts["infinite"] and not rounded:
            self._reading.in_column(name, values.INFINITE)
        column = Column(name=name, type="string" if rounded else "float" if fraction else "integer")
        return Conversion(column, "numbers", mark, try_decimal=rounded)

    def _has_open_sides(self, name: str, counts: Counts) -> bool:
        """Beside `CR` alone, or beside both, an amount with neither could be on either side."""
        if counts["credit"] and (counts["unsided"] or not counts["debit"]):
            why = (
                "the signs of the amounts are unclear, because only some are marked DR or CR, or none is "
                "marked DR. The column is kept as text."
            )
            self._kept_as_text(name, why)
            return True
        if counts["debit"]:
            text = (
                "amounts marked DR are read as negative and the others as positive, as on a bank statement. "
                "In a ledger, the signs would be the other way round."
            )
            self._ask(name, codes.DEBIT_SIGN.question(text))
        return False

    def _unsettled(self, name: str, counts: Counts) -> DecimalMark | None:
        """For a column such as `850`, `12.400`, in which each mark is followed by just three digits.

        All such columns of a file are judged together, so that they are read alike.
        """
        only_points = not counts["either comma"]
        if counts in self._open:
            counts = sum((t for t in self._open if only_points == (not t["either comma"])), Counter())
        among_wholes = counts["whole"] and not counts["ungrouped"]
        # What writes 850 without decimals would not pad 12.4 to 12.400.
        is_padded = among_wholes and counts["group ends in 0"]
        if not only_points and self._separator != ";" and "," not in self._shown["decimal"]:
            is_likely = among_wholes and (counts["hundreds"] or is_padded or self._separator == ",")
            if is_likely or counts["dollars"] or self._shown["date_order"] == {"mdy"}:
                self._note(name, "decimal", None, "Commas mark thousands, as the other cells show,")
                return "."
        is_grouped = among_wholes and counts["hundreds"] and (is_padded or self._separator == ";")
        if only_points and is_grouped and "." not in self._shown["decimal"]:
            text = (
                "numbers such as 12.400 appear among whole numbers, so the point is read as a thousands "
                "separator. If it is a decimal point, they are 1,000 times too large."
            )
            return self._guessed_mark(name, ",", text)
        self._reading.is_ambiguous = True
        is_plain = self._separator == "," and not is_padded and not (among_wholes and counts["hundreds"])
        is_round_money = counts["dollars"] and counts["group ends in 0"] == _values(counts)  # $12.990
        if only_points and is_plain and not is_round_money and "," not in self._shown["decimal"]:
            self._note(name, "decimal", None, "Numbers have a decimal point, as commas separate the cells,")
            return "."
        if only_points and self._separator != ";":
            text = (
                "the point in numbers such as 1.234 is read as a decimal point. "
                "If it marks thousands, they are 1,000 times too small."
            )
            return self._guessed_mark(name, ".", text)
        what = f"whether numbers such as {'1.234' if only_points else '1,234'} have decimals or thousands"
        self._leave_open(name, codes.DECIMAL_MARK, what, _MARK_FIXES)
        return None

    def _guessed_mark(self, name: str, mark: DecimalMark, risk: str) -> DecimalMark:
        """Once accepted, it is the mark of later files too. To the other files of now it proves nothing."""
        self._reading.is_ambiguous = True
        if not self._reading.may_be_settled and name not in self._mostly_text:
            self._note(name, "decimal", mark, f"Numbers are taken to have {_WORDS[mark]}")
        self._ask(name, codes.DECIMAL_MARK.question(risk, fixes=_MARK_FIXES))
        return mark

    def _report_mixed(self, name: str, counts: Counts, noun: str, found: int, way: str) -> None:
        """For a column in which only `found` cells are numbers, or dates, that are written in this way."""
        kinds = Counter(number=max(counts["number."], counts["number,"]))
        kinds.update(date=max(counts[order] for order in ORDERS), boolean=counts["boolean"])
        symbols = [key.removeprefix("symbol ") for key in counts if key.startswith("symbol ")]
        are_all = found + sum(counts[f"symbol {symbol}"] for symbol in symbols) == _values(counts)
        if are_all and noun == "number" and not self._reading.options.verbatim:
            text = f"{listing(symbols)} appears among numbers, so every cell is kept as text."
            fixes = [{"missing": [*self._reading.options.markers, *symbols][-100:]}]
            self._ask(name, codes.NUMBERS_AS_TEXT.question(text, fixes=fixes))
        elif found < kinds[noun]:
            self._kept_as_text(
                name, f"some {noun}s do not have {_WORDS[way]}, so every cell is kept as text."
            )
        else:
            kinds["text cell"] = counts["filled"] - kinds.total()
            self._reading.in_column(name, values.mixed(kinds))

    def _dates(self, name: str, counts: Counts) -> Conversion:
        candidates, cells = best_orders(counts), _values(counts)
        matters = any(counts[f"{one}≠{other}"] for one, other in combinations(candidates, 2))
        order = self._choose(name, "date_order", candidates, matters)
        if order is None:
            fixes = [{"date_order": candidate} for candidate in candidates]
            self._leave_open(name, codes.DATE_ORDER, "the order in dates such as 01/02/2025", fixes)
            return _text(name)
        found = counts[order]
        if 0 < counts["zoned"] < found:
            self._kept_as_text(name, "only some times name their zone, so all are kept as text.")
            return _text(name)
        is_ahead = counts[f"{order} ahead" if _BIRTH_NAME.search(name) else f"{order} far ahead"]
        if is_ahead or (counts["short year"] and counts[f"{order} old"]):
            doubt = "which puts some dates in the future" if is_ahead else "though other dates are older"
            text = (
                f"two-digit years are read as 1969 to 2068, {doubt}. "
                "If they belong in the last century, write the years in full."
            )
            fixes = [self._reading.with_columns("text_columns", name)]
            self._ask(name, codes.TWO_DIGIT_YEARS.question(text, fixes=fixes))
        if found < cells:
            self._report_mixed(name, counts, "date", found, order)
            return Conversion(_text(name).column, "dates", order=order, list_bad_cells=2 * found >= cells)
        if counts["short year"]:
            self._note(name, "text_columns", None, "Two-digit years are read as 1969 to 2068")
        if counts["too fine"]:
            self._reading.in_column(name, values.NANOSECONDS)
        self._nulled[name] = counts["marker"]
        column = Column(name=name, type="datetime" if counts["timed"] else "date", zoned=counts["zoned"] > 0)
        return Conversion(column, "dates", order=order)

    def _leave_open(self, name: str, code: Code, what: str, fixes: list[Fix]) -> None:
        """The column stays text, unless that would turn a container's earlier rows into text too."""
        self._reading.is_ambiguous = True
        if self._reading.joins.get(name, "string") != "string" and not self._reading.may_be_settled:
            raise ReadError(f"In column `{short(name)}`, the cells do not show {what}.").fixed_by(*fixes)
        self._ask(
            name, code.question(f"the cells do not show {what}, so they are kept as text.", fixes=fixes)
        )

    def _ask(self, name: str, question: Finding) -> None:
        """No figure depends on the odd number or date in a column of text."""
        if name not in self._mostly_text:
            self._reading.in_column(name, question)

    def _kept_as_text(self, name: str, why: str, *fixes: Fix) -> None:
        self._reading.in_column(name, codes.KEPT_AS_TEXT.note(why, fixes=fixes))

    def _note(self, name: str, option: str, value: str | None, text: str) -> None:
        self._noted[option, value, text].append(name)

    def report(self) -> None:
        for (option, value, text), names in self._noted.items():
            self._reading.guess(option, value, f"{text} in {columns_named(names)}.")
        self._reading.note_markers(self._nulled)
        if flagged := +self._flagged:
            stripped = count(flagged.total(), "number")
            text = f"In {columns_named(list(flagged))}, flags were stripped from {stripped}."
            self._reading.add(codes.CELLS_CHANGED.note(text))


def why_codes(name: str, counts: Counts, before: StoredColumn | None, reading: Reading) -> str | None:
    """Why the column stays text; None if it need not. Asks where the cells leave that open."""
    numbers = max(counts["number."], counts["number,"])
    if max(counts[order] for order in ORDERS) > numbers:
        return "has codes such as 20-11-45" if counts["short year"] and _SORT_CODE_NAME.search(name) else None
    is_whole = not counts["fraction."] and not counts["fraction,"]
    if is_whole and counts["code"]:
        return "has codes such as 02494"
    had_codes = any(g.option == "text_columns" and g.value == short(name) for g in reading.earlier.guesses)
    if numbers and had_codes and (is_whole or counts["padded"] or (before and before.places)):
        return "had codes in an earlier upload"
    if numbers < counts["filled"] - counts["marker"]:
        return None
    was_text = before is not None and before.type == "string" and before.filled > 0
    return _with_points(name, counts, was_text, reading) or _shortened(name, counts, reading)


def _with_points(name: str, counts: Counts, was_text: bool, reading: Reading) -> str | None:
    if reading.given.decimal:
        return None
    if counts["outline"] or (counts["uneven"] and (was_text or CODE_NAME.search(name))):
        return "has codes such as 1.10"
    if counts["twins"] or (counts["padded"] and was_text and not reading.appending):
        is_open = (was_text or not counts["amounts"]) and not reading.chosen("decimal")
        found = codes.CODES_AS_NUMBERS.question if is_open else codes.CODES_AS_NUMBERS.note
        text = (
            "cells such as 1.10 and 1.1 become the same number. If they are codes, different codes are "
            "merged, so the column should be text."
        )
        fixes = [reading.with_columns("text_columns", name), {"decimal": "."}]
        reading.in_column(name, found(text, fixes=fixes))
    return None


def _shortened(name: str, counts: Counts, reading: Reading) -> str | None:
    if not counts["shortened"] or counts["other fraction"]:
        return None
    is_code = CODE_NAME.search(name)
    text = (
        "numbers such as 4.00638E+12 were shortened by a spreadsheet, so different codes may now be the "
        f"same. Their last digits are lost"
        f"{'' if is_code else ' and read as zeros'}. "
        "Export the column again as text."
    )
    reading.in_column(name, codes.LOST_DIGITS.question(text))
    return "has shortened codes" if is_code else None
