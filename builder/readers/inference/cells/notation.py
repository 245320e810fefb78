"""Chooses the decimal mark and the order of dates with which a column is read.

Its own cells decide, then the file's other columns, then the other files, then the container's last upload.
Failing that it is a question.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.findings import Code, Fix
from builder.model.types.columns import DECIMAL_MARKS, DecimalMark
from builder.model.types.notations import best_marks, best_orders
from builder.readers.contents import QUESTION_NAME
from builder.readers.inference.cells.survey import Surveyed
from builder.readers.reading import OTHER_NOTATION, TIE_BREAKERS, Reading, short

WORDS = {".": "a decimal point", ",": "a decimal comma"}
WORDS |= {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
_MARK_FIXES: list[Fix] = [{"decimal": mark} for mark in DECIMAL_MARKS]


class FileNotation:
    """What a file's columns show. Only one that is mostly numbers or dates is evidence."""

    def __init__(self, columns: Sequence[Surveyed], separator: str | None, reading: Reading) -> None:
        self._reading, self._separator = reading, separator
        self._has_other_separator = reading.guessed_before("separator") not in (None, separator)
        numeric = [column for column in columns if 2 * column.numbers > column.values]
        # Where semicolons separate the cells, a decimal comma is usual, and `1,5` or `2,5` is no surprise.
        unsurprising = [c for c in numeric if separator == ";" and c.counts["no half"] < 3]
        telling = unsurprising + [c for c in numeric if not self._may_be_choices(c)]
        self._open = [c for c in numeric if c.counts["either"] and len(best_marks(c.counts)) > 1]
        # Dots say nothing about slashes.
        dated = [c for c in columns if 2 * c.dates > c.values and not c.counts["dotted"]]
        self._shown: dict[str, set[str]] = {
            "decimal": {best[0] for c in telling if len(best := best_marks(c.counts)) == 1},
            "date_order": {only[0] for c in dated if len(only := best_orders(c.counts)) == 1},
        }

    def mark(self, column: Surveyed) -> DecimalMark | None:
        """None for a column that stays text."""
        if self._holds_lists(column):
            return None
        mark = self.choose(column, "decimal", best_marks(column.counts), column.counts["either"] > 0)
        return mark or self._unsettled(column)

    def choose(self, column: Surveyed, option: str, candidates: list[Any], matters: bool) -> Any:
        """The value of `option` for one column; None if nothing settles it."""
        reading = self._reading
        if given := getattr(reading.given, option):
            return given
        if not matters and len(candidates) > 1:
            return candidates[0]
        shown, hint = self._shown[option], getattr(reading.hints, option)
        # A file with another separator comes from another locale, so the old decimal mark says nothing.
        is_foreign = option == "decimal" and self._has_other_separator
        if len(candidates) == 1:
            choice, why = candidates[0], "as their own cells show"
        elif len(shown) == 1 and shown <= set(candidates):
            choice, why = next(iter(shown)), "as the file's other columns show"
        elif not shown and reading.from_other_files.get(option) in candidates:
            choice, why = reading.from_other_files[option], "as the other files show"
        elif not shown and hint in candidates and not is_foreign:
            choice, why = hint, "as in an earlier upload"
        else:
            return None
        if hint not in (None, choice, *shown):
            text = (
                f"the {TIE_BREAKERS[option]} has changed: earlier files had {WORDS[hint]}, and this one has "
                f"{WORDS[choice]}. It is read as its own cells show, but it or an earlier one may be wrong."
            )
            column.ask(
                OTHER_NOTATION[option].question(text, examples=[hint, choice], fixes=[{option: choice}])
            )
        elif option == "decimal" and len(shown) > 1 and choice == ("." if self._separator == ";" else ","):
            text = f"numbers are read with {WORDS[choice]}, unlike those in other columns. They may be codes."
            column.ask(codes.DECIMAL_MARK.question(text, fixes=[column.keep_as_text]))
        settles_file = shown == {choice} or (not shown and choice == hint)
        if settles_file and choice != hint:
            reading.drop_hint(option)
        noun = "Numbers" if option == "decimal" else "Dates"
        column.guess(f"{noun} have {WORDS[choice]}, {why},", option, choice if settles_file else None)
        return choice

    def _holds_lists(self, column: Surveyed) -> bool:
        """Cells such as `1,3` are numbers only if something else speaks for a decimal comma."""
        reading, shown = self._reading, self._shown["decimal"]
        marks = reading.hints.decimal, reading.from_other_files.get("decimal")
        if not self._may_be_choices(column) or reading.given.decimal or "," in marks:
            return False
        if shown == {"."} or (column.counts["ten"] and column.counts["one digit"]):
            column.guess("Cells such as 1,3 are kept as lists")
            return True
        if "," not in shown:
            what = "whether cells such as 1,3 are lists or have a decimal comma"
            leave_open(column, codes.DECIMAL_MARK, what, [{"decimal": ","}, column.keep_as_text])
        return "," not in shown

    def _unsettled(self, column: Surveyed) -> DecimalMark | None:
        """For a column such as `850`, `12.400`, in which each mark is followed by just three digits.

        All such columns of a file are judged together, so that they are read alike.
        """
        counts, separator, shown = column.counts, self._separator, self._shown["decimal"]
        only_points = not counts["either comma"]
        if column in self._open:
            alike = (c.counts for c in self._open if only_points == (not c.counts["either comma"]))
            counts = sum(alike, Counter())
        among_wholes = counts["whole"] and not counts["ungrouped"]
        among_hundreds = among_wholes and counts["hundreds"]
        # What writes 850 without decimals would not pad 12.4 to 12.400.
        is_padded = among_wholes and counts["group ends in 0"]
        if not only_points and separator != ";" and "," not in shown:
            is_likely = among_hundreds or is_padded or (among_wholes and separator == ",")
            if is_likely or counts["dollars"] or self._shown["date_order"] == {"mdy"}:
                column.guess("Commas mark thousands, as the other cells show,", "decimal")
                return "."
        self._reading.is_ambiguous = True
        if only_points and among_hundreds and (is_padded or separator == ";") and "." not in shown:
            text = (
                "numbers such as 12.400 appear among whole numbers, so the point is read as a thousands "
                "separator. If it is a decimal point, they are 1,000 times too large."
            )
            return _guessed(column, ",", text)
        if not only_points or separator == ";":
            what = f"whether numbers such as {'1.234' if only_points else '1,234'} have decimals or thousands"
            leave_open(column, codes.DECIMAL_MARK, what, _MARK_FIXES)
            return None
        is_round_money = counts["dollars"] and not counts["unround"]  # $12.990
        if separator == "," and not (is_padded or among_hundreds or is_round_money or "," in shown):
            column.guess("Numbers have a decimal point, as commas separate the cells,", "decimal")
            return "."
        text = (
            "the point in numbers such as 1.234 is read as a decimal point. "
            "If it marks thousands, they are 1,000 times too small."
        )
        return _guessed(column, ".", text)

    def _may_be_choices(self, column: Surveyed) -> bool:
        """Whether its numbers are small, and rise at each comma or some are whole under a name like `Q1`."""
        counts, is_survey = column.counts, self._separator != ";" and QUESTION_NAME.fullmatch(column.name)
        kind = "pair" if is_survey and counts["number."] else "choices"
        return counts[kind] == column.values == counts["number,"] > counts["number."]


def _guessed(column: Surveyed, mark: DecimalMark, risk: str) -> DecimalMark:
    """Once accepted, it is the mark of later files too. To the other files of now it proves nothing."""
    if not column.reading.may_be_settled and not column.is_mostly_text:
        column.guess(f"Numbers are taken to have {WORDS[mark]}", "decimal", mark)
    column.ask(codes.DECIMAL_MARK.question(risk, fixes=_MARK_FIXES))
    return mark


def leave_open(column: Surveyed, code: Code, what: str, fixes: list[Fix]) -> None:
    """The column stays text, unless that would turn a container's earlier rows into text too."""
    column.reading.is_ambiguous = True
    if column.reading.joins.get(column.name, "string") != "string" and not column.reading.may_be_settled:
        raise ReadError(f"In column `{short(column.name)}`, the cells do not show {what}.").fixed_by(*fixes)
    column.ask(code.question(f"the cells do not show {what}, so they are kept as text.", fixes=fixes))
