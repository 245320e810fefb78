"""Rows of text as a table: find its header and body, type its cells, then check the rows as a whole."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.model.findings import Fix
from builder.model.types import numbers
from builder.model.types.columns import NUMERIC, Column
from builder.model.wording import listing
from builder.readers.contents import AMOUNT_NAME, CODE_NAME, Grid, RowCount, Table, cells_of
from builder.readers.inference.body import body
from builder.readers.inference.cells.convert import TypedRows, type_cells
from builder.readers.inference.cells.years import with_full_years
from builder.readers.inference.header import find_header
from builder.readers.inference.names import named_by
from builder.readers.inference.totals import LAST_ROWS, TotalFinder, Totals
from builder.readers.inference.totals.labels import hints_at_total
from builder.readers.inference.totals.searches import FIRST_ROWS
from builder.readers.reading import Reading, columns_named

_TOTALS_LISTED = 20
_COLUMNS_WITH_LABELS = 30
_DATE_NAME = re.compile(
    r"(?i)(?<![a-z])(?<!per[ _])(?:date|day|datum|fecha|timestamp)(?![a-z])|(?-i:[a-z]Date$)|_at$"
)
_AMOUNT = r"(?:\d{1,3}(?:[.,' ]\d{3})+(?:[.,]\d\d)?|\d+[.,]\d\d)"
_LETTERS = r"(?:\$?[A-Za-zÀ-ӿ]{1,4}[./$]*)"
_SCALED = rf"[{numbers.CURRENCY_SIGNS}] ?\d[\d.,]* ?{_LETTERS}"
_UNKNOWN_CURRENCY = re.compile(rf"[-+]?(?:{_LETTERS} ?-?{_AMOUNT}|{_AMOUNT} ?{_LETTERS}|{_SCALED})")
_AMOUNTS_TRIED = 50
_DAY_COUNTS, _RECENT_DAY_COUNTS = (20_000, 60_000), (42_000, 49_000)
"""1954 to 2064, and 2015 to 2033, as spreadsheets count days."""


def type_grid(grid: Grid, reading: Reading) -> Table:
    header = find_header(grid, reading)
    ends: list[pa.RecordBatch] = []  # The first rows, and the last of the last two chunks.

    def typed_without(left_out: Sequence[int]) -> TypedRows:
        def read_body(report: Reading) -> Iterator[pa.RecordBatch]:
            chunks = body(grid.chunks_below(header, report), header, report, left_out)
            for chunk in with_full_years(chunks, header, report):
                ends[:] = [*(ends[:1] or [chunk[:FIRST_ROWS]]), *ends[1:][-1:], chunk[-LAST_ROWS:]]
                yield chunk

        return type_cells(grid, header, read_body, reading)

    before = reading.unreported()
    typed = typed_without(())
    totals = _totals(typed, ends, reading)
    if totals.sure:
        # Typed anew, since the word Total in a column of dates changes that column's type.
        reading.go_back_to(before)
        text = f"Left out as totals of other rows: {RowCount(totals.sure, _TOTALS_LISTED)}."
        reading.add(codes.TOTAL_ROW.note(text, rows=len(totals.sure), fixes=[{"skip_totals": False}]))
        typed = typed_without(totals.sure)
    to_fill = named_by("fill_down", [column.name for column in typed.columns], reading)
    batches = _checked(typed, totals, to_fill, reading)
    return Table(typed.columns, filled_down(batches, to_fill), reading.report)


def _totals(typed: TypedRows, ends: list[pa.RecordBatch], reading: Reading) -> Totals:
    """Takes a pass of its own, which a table is spared unless a label near its ends hints at a total."""
    skip = reading.options.skip_totals
    cells = [column for chunk in ends for column in cells_of(chunk)[:_COLUMNS_WITH_LABELS]]
    may_leave_out = skip is None and not reading.options.verbatim
    if not (skip or (may_leave_out and cells and hints_at_total(pa.concat_arrays(cells)).any())):
        return Totals([], [])
    finder = TotalFinder(typed.columns, "all" if skip else "labels")
    for batch, rows in typed.batches(reading.unreported()):
        finder.add(batch, rows)
    found = finder.find()
    return Totals(sorted(found.sure + found.possible), []) if skip else found


def _checked(
    typed: TypedRows, earlier: Totals, to_fill: set[str], reading: Reading
) -> Iterator[pa.RecordBatch]:
    """Asks about rows that would mislead a sum."""
    finder, first = TotalFinder(typed.columns, "usual"), None
    runs = []  # Of rows that follow each other in the file too: their first numbers, and their lengths.
    for batch, rows in typed.batches(reading):
        finder.add(batch, rows)
        starts = np.flatnonzero(np.diff(rows, prepend=-1) != 1)
        runs.append((rows.to_numpy()[starts], np.diff(starts, append=len(rows))))
        if first is None:
            _ask_about_lost_types(batch, typed.columns, reading)
            first = batch[:FIRST_ROWS], rows[:FIRST_ROWS]
        yield batch
    found = finder.find()
    totals = sorted({*earlier.possible, *found.sure, *found.possible})
    if totals and reading.options.skip_totals is None:
        quoted, listed = earlier.quoted | found.quoted, RowCount(totals, _TOTALS_LISTED)
        examples = [quoted[number] for number in totals if number in quoted]
        text = (
            f"A row looks like a total, but that is not certain, so it was kept: {listing(examples, 3)}, "
            f"in {listed}. If it is a total, sums count the other rows twice."
        )
        fixes: list[Fix] = [{"skip_totals": True}, {"skip_totals": False}]
        make = codes.TOTAL_ROW.note if reading.options.verbatim else codes.TOTAL_ROW.question
        reading.add(make(text, rows=listed.total, examples=examples, fixes=fixes, span=listed.ends))
    # Given as empty, the option says that the empty cells are meant.
    if first and reading.options.fill_down != []:
        no_totals = first[0].filter(pa.array(~np.isin(first[1], totals)))
        if names := [name for name in written_once(no_totals, typed.columns) if name not in to_fill]:
            text = (
                f"In {columns_named(names)}, each label appears only in the first row of its group, as in a "
                "pivot table. The other rows have NULL there, so they are missing from that label's sum."
            )
            fixes = [reading.with_columns("fill_down", *names)]
            fixes += [] if reading.options.fill_down else [{"fill_down": []}]
            reading.add(codes.BLANK_LABELS.question(text, columns=names, fixes=fixes))
    reading.place_rows(lambda row: sum(int(np.clip(row - at, 0, lengths).sum()) for at, lengths in runs))


def _ask_about_lost_types(batch: pa.RecordBatch, columns: list[Column], reading: Reading) -> None:
    """A date that has lost its format is a number such as 45719, and an unknown currency makes text."""
    were_dates = {name for name, column in reading.before.items() if column.type in ("date", "datetime")}
    as_text = {*(reading.options.text_columns or ()), *filter(CODE_NAME.search, batch.schema.names)}
    for column, cells in zip(columns, batch.columns, strict=True):
        is_named = column.name in were_dates or _DATE_NAME.search(column.name)
        is_amount = AMOUNT_NAME.search(column.name)
        is_unexplained = column.type == "integer" and not is_amount and column.name not in as_text
        if is_unexplained or (is_named and column.type in ("integer", "float")):
            extremes = pc.min_max(cells).as_py()
            least, most = _DAY_COUNTS if is_named else _RECENT_DAY_COUNTS
            if least <= (extremes["min"] or 0) and extremes["max"] <= most:
                text = (
                    "numbers such as 45719 look like dates that have lost their format, and stay numbers. "
                    "Format them as dates in the spreadsheet, and save it again."
                )
                found = codes.DATES_AS_NUMBERS.question if is_named else codes.DATES_AS_NUMBERS.note
                reading.in_column(column.name, found(text))
        elif column.type == "string" and column.name not in as_text and not reading.options.verbatim:
            first = cells[:FIRST_ROWS].drop_null()[:_AMOUNTS_TRIED].to_pylist()
            if 4 * len(amounts := list(filter(_UNKNOWN_CURRENCY.fullmatch, first))) > len(first):
                text = (
                    f"cells such as `{amounts[0]}` have an unknown currency or unit, or several, and stay "
                    "text. If they are amounts, remove the letters in a recipe, and cast the column."
                )
                if is_amount:
                    reading.in_column(column.name, codes.NUMBERS_AS_TEXT.question(text))
                elif len({"".join(filter(str.isalpha, cell)) for cell in amounts}) == 1:  # Unlike codes.
                    reading.in_column(column.name, codes.KEPT_AS_TEXT.note(text))


def written_once(batch: pa.RecordBatch, columns: list[Column]) -> list[str]:
    """The leading columns whose empty cells seem to mean "as above", rather than "none"."""
    names = []
    starts = np.zeros(batch.num_rows, int)
    for column, cells in zip(columns[:-1], batch.columns, strict=False):
        is_filled = np.asarray(cells.is_valid())
        if is_filled.all():
            break
        labels = list(zip(starts[is_filled], cells.drop_null().to_pylist(), strict=True))
        is_each_once = len(set(labels)) == len(labels)
        is_amount = column.type in NUMERIC and (column.type != "integer" or AMOUNT_NAME.search(column.name))
        if not is_filled[0] or not is_each_once or is_amount or column.type == "boolean":
            break
        names.append(column.name)
        starts = is_filled.cumsum()
    # Without a further label to tell rows apart, an empty cell means none.
    if len(names) > 1 and len(names) == len(columns) - 1:
        names = names[:-1]
    if not names:
        return []
    outer, inner = batch.column(0), batch.column(len(names))
    is_grouped = 4 * outer.null_count >= len(outer) and len(outer) - outer.null_count > 1
    is_grouped &= outer.null_count > 1 or columns[len(names)].type not in NUMERIC
    has_measures = any(column.type in NUMERIC for column in columns[len(names) :])
    return names if is_grouped and has_measures and 2 * inner.null_count < len(inner) else []


def filled_down(batches: Iterable[pa.RecordBatch], names: Iterable[str]) -> Iterator[pa.RecordBatch]:
    above: dict[str, pa.Scalar | None] = dict.fromkeys(names)
    for batch in batches:
        for name, label in above.items():
            cells = pc.fill_null_forward(batch[name])
            cells = cells if label is None else cells.fill_null(label)
            above[name] = cells[-1] if len(cells) else label
            batch = batch.set_column(batch.schema.get_field_index(name), name, cells)
        yield batch
