"""One reading of an input: what is asked of it, and what it has to report."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa

from builder.model import codes as codes
from builder.model.base import Progress, silent
from builder.model.containers.container import Container
from builder.model.errors import ReadError
from builder.model.findings import MOST_EXAMPLES, Finding, Fix
from builder.model.reading import ALL_SHEETS, Guess, ReadOptions, ReadReport
from builder.model.types.columns import BadCell, TypeName
from builder.model.types.notations import currency
from builder.model.wording import count, listing

T = TypeVar("T")
# A report is stored with each container version. These bounds keep its findings under 5 MB.
MOST_BAD_CELLS, MOST_FINDINGS, MOST_GUESSES = 1000, 50, 500
MOST_QUOTED = 100
"""Characters of a cell or a name that a finding repeats."""
_COLUMN_LISTS = ("text_columns", "fill_down")
_TALLIED = (codes.TOTAL_ROW.name, codes.ROWS_LEFT_OUT.name)
_MOST_FIXES = 6
_LONGEST_SENTENCE = 1200
# These describe the user's wishes rather than one file's form, so they simply stay in force.
_KEPT_IN_FORCE = (
    *("missing", "strip_flags", "text_columns", "skip_bad_rows", "quote", "skip_totals", "fill_down"),
    *("source_column", "new_columns", "sheets", "sheet_column", "cells", "verbatim"),
)
# These only break a tie, so an earlier file's evidence is as good as an earlier option.
TIE_BREAKERS = {"decimal": "decimal mark", "date_order": "order of dates", "sheet": "sheet"}
OTHER_NOTATION = {"decimal": codes.OTHER_DECIMAL_MARK, "date_order": codes.OTHER_DATE_ORDER}


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def about(finding: Finding, columns: Iterable[str]) -> Finding:
    """With these columns in doubt. Too many to list put the whole rows in doubt."""
    names = list(dict.fromkeys(columns))
    names = names if len(names) <= MOST_GUESSES else []
    return finding.replace(columns=names, column=next(iter(names), None))


def combined(findings: Sequence[Finding], text: str) -> Finding:
    """Puts in doubt all that any of them does."""
    spans = [finding.span for finding in findings if finding.span]
    hull = (min(spans)[0], max(end for _, end in spans)) if len(spans) == len(findings) else None
    rows = sum(finding.rows for finding in findings)
    is_tally = rows > findings[0].rows and findings[0].code in _TALLIED
    one = findings[0].replace(
        text=f"{text} That makes {count(rows, 'row')} in all." if is_tally else text,
        rows=rows,
        examples=list(dict.fromkeys(each for f in findings for each in f.examples))[:MOST_EXAMPLES],
        fixes=_fixes(fix for finding in findings for fix in finding.fixes),
        span=hull,
    )
    has_columns = all(finding.columns for finding in findings)
    return about(one, (name for finding in findings for name in finding.columns if has_columns))


def _fixes(fixes: Iterable[Fix]) -> list[Fix]:
    """Fixes that each list one more column become one that lists them all."""
    lists: dict[str, dict[str, None]] = defaultdict(dict)
    others: list[Fix] = []
    for fix in fixes:
        if option := next((option for option in _COLUMN_LISTS if fix.get(option)), None):
            lists[option] |= dict.fromkeys(fix[option])
        elif fix not in others and len(others) < _MOST_FIXES:
            others.append(fix)
    return [{option: list(names)} for option, names in lists.items()] + others


def bounded(findings: list[Finding]) -> list[Finding]:
    """Of too many, those of one code and level become one, so that no question is lost."""
    if len(findings) <= MOST_FINDINGS:
        return findings
    groups = grouped(findings, lambda finding: (finding.code, finding.level))
    more = "{} There are {:,} more of this kind."
    return [combined(g, more.format(g[0].text, len(g) - 1)) if g[1:] else g[0] for g in groups]


def folded(name: str) -> str:
    """Equal for names that differ only in letter case or spacing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def short(text: str, most: int = MOST_QUOTED) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def columns_named(names: list[str]) -> str:
    return f"column{'' if len(names) == 1 else 's'} {listing([short(name) for name in names], 5)}"


class Reading:
    """What the user asked for, what earlier uploads suggest, and what was found."""

    def __init__(
        self,
        source: str,
        options: ReadOptions,
        previous: Container | None = None,
        appending: bool = False,
        progress: Progress = silent,
    ) -> None:
        self.source, self.progress = short(source, 255), progress
        self._start = options, previous, appending, progress
        self.stack = ExitStack()
        """Closes its files, and removes its scratch files."""
        self.sheet: str | None = None
        self.sheets: list[str] = []
        self.appending = appending and previous is not None
        joined = previous.columns if previous and appending else []
        self.joins: dict[str, TypeName] = {column.name: column.type for column in joined if column.filled}
        """In an append, the type of each column that already holds values."""
        self.previous = None if options.forget else previous
        self.before = {column.name: column for column in self.previous.columns} if self.previous else {}
        self.earlier = earlier = self.previous.reading if self.previous else ReadReport()
        remembered = earlier.options.given
        given = options.replace(forget=False).given

        self.given = ReadOptions(**given)
        self.options = ReadOptions(**{k: v for k, v in remembered.items() if k in _KEPT_IN_FORCE} | given)
        """What must be obeyed."""
        self._listed = {key: set(map(folded, getattr(self.options, key) or ())) for key in _COLUMN_LISTS}
        self._guessed = {g.option: g for g in earlier.guesses if g.option in TIE_BREAKERS and g.value}
        hints: dict[str, Any] = remembered | {option: g.value for option, g in self._guessed.items()}
        self.hints = ReadOptions(**hints)
        """What to use only where the file itself leaves doubt."""
        self.sheet_asked = self.hints.sheet if self.given.sheet is None else self.given.sheet
        listed = self.options.sheets if self.given.sheet is None else None
        self.sheet_patterns = listed or ([ALL_SHEETS] if self.sheet_asked == ALL_SHEETS else [])
        """Empty if just one sheet is to be read."""
        self.is_one_column = (self.given.separator or self.hints.separator) == "none"
        self.is_ambiguous = False
        """Whether a decimal mark or the order of a date was left open, which other files might settle."""
        self.folders = 0
        self.currencies: dict[str, str] = {}
        self.has_other_files = False
        self.may_be_settled = False
        """Whether other files are still to be read, so that a doubt is no error yet."""
        self.from_other_files: dict[str, Any] = {}
        """The `decimal` and `date_order` on which they agree."""
        self._kept = remembered | given
        self._guesses: list[Guess] = []
        self._column_guesses: list[tuple[Guess, str]] = []
        self._findings: list[Finding] = []
        self._of_columns: list[Finding] = []
        self._bad_cells: list[BadCell] = []
        self._bad_cell_count = 0

    def about(self, source: str) -> "Reading":
        """A fresh start for one of the inputs."""
        return Reading(source, *self._start)

    def unreported(self) -> "Reading":
        """A copy, for a pass over the same input whose findings are reported by another."""
        again = copy(self)
        vars(again).update({k: copy(v) for k, v in vars(self).items() if isinstance(v, list | dict | set)})
        return again

    def go_back_to(self, earlier: "Reading") -> None:
        """Forget what was found since `unreported` made that copy."""
        vars(self).update(vars(earlier))

    def chosen(self, option: str) -> Any:
        """What the user has set, now or for an earlier upload that this file has not contradicted."""
        return self._kept.get(option)

    def lists(self, option: str, name: str) -> bool:
        """Whether an option such as `text_columns` has this column."""
        return folded(name) in self._listed[option]

    def with_columns(self, option: str, *names: str) -> Fix:
        """The fix that adds these to a list such as `text_columns`."""
        return {option: [*(getattr(self.options, option) or ()), *names]}

    def allow_only(self, kind: str, *options: str) -> None:
        """Refuse options that this kind of input would have to ignore."""
        if self.options.verbatim:
            return
        allowed = (*options, "verbatim", "source_column", "sheet_column", "new_columns")
        if idle := [option for option in self.given.given if option not in allowed]:
            raise ReadError(f"{kind} has its own columns and types, so leave out {listing(idle)}.")

    def guess(self, option: str, value: str | int | None, text: str) -> None:
        self._guesses.append(Guess(option=option, value=value, text=short(text, 600)))

    def guess_in_column(self, name: str, guess: Guess) -> None:
        """Its text is followed by "in column X". Columns with the same text share one guess."""
        self._column_guesses.append((guess, name))

    def guessed_before(self, option: str) -> Any:
        return next((g.value for g in self.earlier.guesses if g.option == option and g.value), None)

    def drop_hint(self, option: str) -> None:
        """Stop remembering an option that this file has contradicted."""
        if getattr(self.given, option) is None:
            self._kept.pop(option, None)

    def add(self, finding: Finding) -> None:
        """In rows of text, its span is the first and last row of the file, until `place_rows` is called."""
        self._findings.append(finding)

    def in_column(self, name: str, finding: Finding) -> None:
        """Its text goes on from "In column X, ". Columns with the same text share one finding."""
        self._of_columns.append(about(finding, [name]))

    def place_rows(self, rows_above: Callable[[int], int]) -> None:
        """Moves spans into the table, once it is known how many of its rows precede a file's row."""
        for i, finding in enumerate(self._findings):
            if finding.span:
                start, end = rows_above(finding.span[0]), rows_above(finding.span[1] + 1)
                self._findings[i] = finding.replace(span=(start, end) if start < end else None)

    def rename_columns(self, pairs: Iterable[tuple[str, str]]) -> None:
        """What was found so far has the first name of a pair. The table has the second."""
        names = defaultdict(list)
        for old, new in pairs:
            names[old].append(new)
        for found in self._findings, self._of_columns:
            found[:] = [about(f, (new for old in f.columns for new in names[old] or [old])) for f in found]

    def dropped_unit(self, name: str, sign: str) -> None:
        """Asks if the column had another currency or percent sign, in another file or an earlier upload."""
        other = self.currencies.get(name) or self.earlier.currencies.get(name, sign)
        if currency(other) != currency(sign):
            text = (
                f"the currency is {sign}, but earlier files had {other}. The signs are dropped, so sums and "
                "comparisons mix the currencies."
            )
            if "%" in (sign, other):
                text = "only some files have percent signs, and 5% is read as 0.05. So the scales may differ."
            self.in_column(name, codes.OTHER_CURRENCY.question(text, examples=[other, sign]))
        self.currencies[name] = sign

    def note_markers(self, cells_by_column: Counter[str]) -> None:
        if nulled := +cells_by_column:
            text = (
                f"In {columns_named(list(nulled))}, {count(nulled.total(), 'cell')} with a marker for no "
                "value, such as n/a or -, became NULL."
            )
            self.add(about(codes.CELLS_CHANGED.note(text), nulled))

    @property
    def room_for_bad_cells(self) -> int:
        return MOST_BAD_CELLS - len(self._bad_cells)

    def bad_cells(self, column: str, total: int, cells: Iterable[tuple[int, str]], reason: str) -> None:
        """Count `total` cells, and list as many of the (row, value) pairs as there is room for."""
        self._bad_cell_count += total
        cell = partial(BadCell, source=self.source, sheet=self.sheet, column=short(column), reason=reason)
        listed = islice(cells, self.room_for_bad_cells)
        self._bad_cells += [cell(row=row, value=short(value)) for row, value in listed]

    def take_over(self, reports: list[tuple[str, ReadReport, int]]) -> None:
        """Report what was found in several inputs, each with its title and its number of rows."""
        found: dict[str, list[tuple[str, Finding]]] = defaultdict(list)
        values: dict[str, dict[str | int, str]] = defaultdict(dict)  # With the first input that has each.
        start = 0
        for source, report, rows in reports:
            for finding in report.findings:
                first, end = finding.span or (0, rows)
                span = (start + first, start + end) if rows else None
                found[finding.text].append((source, finding.replace(span=span)))
            start += rows
            for guess in report.guesses:
                if guess.value is not None:
                    values[guess.option].setdefault(guess.value, source)
            self.sheets = self.sheets or list(report.sheets)
            for name, sign in report.currencies.items():
                # The first input was compared with the earlier upload when it was read.
                self.currencies.setdefault(name, sign)
                self.dropped_unit(name, sign)
            self._bad_cells += report.bad_cells[: self.room_for_bad_cells]
            self._bad_cell_count += report.bad_cell_count
            self._kept = {k: v for k, v in self._kept.items() if k in report.options.given}
        for text, like in found.items():
            sources = listing([source for source, _ in like], 3)
            self.add(combined([finding for _, finding in like], f"{sources}: {text}"))
        for option, code in OTHER_NOTATION.items():
            if len(firsts := values[option]) > 1:
                text = (
                    f"The files differ in their {TIE_BREAKERS[option]}: {listing(sorted(firsts.values()))}. "
                    "Each was read as its own cells show, but one of them may be wrong."
                )
                self.add(code.question(text))
        # A guess on which the inputs differ is not remembered.
        for guess in dict.fromkeys(guess for _, report, _ in reports for guess in report.guesses):
            is_shared = guess.option == "text_columns" or len(values[guess.option]) == 1
            self._guesses.append(guess if is_shared else guess.replace(value=None))

    def report(self) -> ReadReport:
        findings = list(self._findings)
        for like in grouped(self._of_columns, lambda finding: finding.text):
            names = list(dict.fromkeys(name for finding in like for name in finding.columns))
            findings.append(combined(like, f"In {columns_named(names)}, {like[0].text}"))
        guesses = list(self._guesses)
        for (guess, name), *more in grouped(self._column_guesses, lambda pair: pair[0]):
            text = f"{guess.text} in {columns_named([name, *(name for _, name in more)])}."
            guesses.append(guess.replace(text=short(text, 600)))
        settled = {guess.option for guess in guesses if guess.value} | set(self.given.given)
        guesses += [
            guess.replace(text=f"The {TIE_BREAKERS[option]} was `{guess.value}` in an earlier upload.")
            for option, guess in self._guessed.items()
            if option not in settled
        ]
        guesses.sort(key=lambda guess: guess.option == "text_columns")
        return ReadReport(
            source=self.source,
            sheets=tuple(short(name) for name in self.sheets[:MOST_GUESSES]),
            options=ReadOptions(**self._kept),
            guesses=tuple(guesses[:MOST_GUESSES]),
            findings=[f.replace(text=short(f.text, _LONGEST_SENTENCE)) for f in bounded(findings)],
            currencies=dict(islice(self.currencies.items(), MOST_GUESSES)),
            folders=self.folders,
            bad_cells=tuple(sorted(self._bad_cells, key=lambda c: (c.source, c.sheet or "", c.row or 0))),
            bad_cell_count=self._bad_cell_count,
        )


@contextmanager
def explained(reading: Reading) -> Iterator[None]:
    """Give every fault of the input the same frame: which input, the cause, and that nothing changed."""
    try:
        yield
    except (ReadError, OSError, EOFError, UnicodeError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "message", None) or str(error)
        fixes = getattr(error, "fixes", ())
        if isinstance(error, UnicodeEncodeError):
            cause = f"The text {short(error.object, 60)!a} holds a broken character. Correct it"
        elif isinstance(error, UnicodeError):
            encoding = reading.given.encoding or "in one encoding"
            cause, fixes = f"Not all of its text is {encoding}. Save it as UTF-8", [{"encoding": None}]
        cause += "" if cause.endswith((".", "?")) else "."
        refusal = ReadError(f"`{reading.source}` cannot be read. {cause} Nothing was stored.")
        raise refusal.fixed_by(*fixes) from error
