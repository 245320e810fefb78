"""The rows below a header, without blank rows, repeated headers, a second table and the notes at the end."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, pairwise, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.reading import MISSING_MARKERS
from builder.model.types.numbers import STORED
from builder.model.wording import count
from builder.readers.contents import LENGTH, OVERLONG, ROW, ROW_COUNT, Header, RowCount, cells_of, is_value
from builder.readers.inference.header import is_day, is_label, value_columns
from builder.readers.inference.totals.labels import hints_at_total, says_only_total, words_of
from builder.readers.reading import Reading, folded, short

_TITLE_ROWS = 7
_GAPS = 1000
_RULES = [dash * n for dash in "-=" for n in range(3, 256)]
_FAULTS = {
    "shifted": "Some rows have more cells than the header, so a stray separator may have shifted their "
    "values: {}.",
    "cut": "Some rows are shorter than the header, and got NULL where other rows have a number or a "
    "date: {}. A separator may be missing, which shifts values, or the row may be cut short.",
    "filled up": "Some rows are shorter than the header, and were filled up with NULL: {}.",
    "overlong": "Left out for having more cells than the table has columns: {}.",
    "blank": "Left out for being blank: {}.",
    "repeated": "Left out for repeating the column names: {}.",
}


def body(
    chunks: Iterable[pa.RecordBatch], header: Header, reading: Reading, left_out: Sequence[int] = ()
) -> Iterator[pa.RecordBatch]:
    """`left_out` are the numbers of more rows to drop."""
    faults = {fault: RowCount() for fault in _FAULTS}
    # Where files were joined, each later header still has its byte order mark, even before a quote.
    names = {i: [n, f"\ufeff{n}", f'\ufeff"{n}"'] for i, n in enumerate(header.names) if n}
    named = max((i + 1 for i, name in enumerate(header.names) if name), default=0)
    verbatim = reading.options.verbatim
    blanks = pa.array([None] if verbatim else [None, *_RULES], pa.string())
    with_values: list[int] | None = None
    chunks = chunks if verbatim else _first_table(chunks, header, reading)
    for chunk in _without_footer(chunks, reading):
        if (is_overlong := chunk[OVERLONG].is_valid()).true_count:
            _refuse_or_list(chunk.filter(is_overlong), len(header.names), reading)
            chunk = _without(chunk, is_overlong, faults["overlong"])
        # In a table of one column, a blank line is how an empty cell is written.
        if len(header.names) > 1 or verbatim:
            is_blank = _all_of(pc.is_in(cells, blanks) for cells in cells_of(chunk))
            chunk = _without(chunk, is_blank, faults["blank"])
        if header.rows == 1 and len(names) > 1 and not verbatim:
            is_header = _all_of(pc.is_in(chunk[i], pa.array(texts)) for i, texts in names.items())
            chunk = _without(chunk, is_header, faults["repeated"])
        if left_out:
            chunk = _without(chunk, pc.is_in(chunk[ROW], pa.array(left_out)))
        rows, lengths = chunk[ROW].to_numpy(), chunk[LENGTH].to_numpy()
        if (is_short := (lengths > 0) & (lengths < named)).any():
            if with_values is None:
                with_values = [] if verbatim else value_columns(_rows(chunk.filter(pa.array(~is_short))[:20]))
            # Some programs drop the empty cells at a row's end, and a heading is one cell of text.
            is_heading = (lengths == 1) & (0 not in with_values)
            lacks_value = is_short & (lengths <= max(with_values, default=-1)) & ~is_heading
            faults["cut"].add(rows[lacks_value].tolist())
            faults["filled up"].add(rows[is_short & ~lacks_value].tolist())
        faults["shifted"].add(rows[lengths > len(header.names)].tolist())
        if chunk.num_rows:
            yield chunk
    for fault, found in (each for each in faults.items() if each[1].total):
        text = _FAULTS[fault].format(found)
        if fault in ("shifted", "cut"):
            reading.add(codes.SHIFTED_ROW.question(text, rows=found.total, span=found.ends))
        else:
            code = codes.SHIFTED_ROW if fault == "filled up" else codes.ROWS_LEFT_OUT
            reading.add(code.note(text, rows=found.total))


def _refuse_or_list(overlong: pa.RecordBatch, width: int, reading: Reading) -> None:
    for row in overlong.select([ROW, LENGTH, OVERLONG]).to_pylist():
        if not reading.options.skip_bad_rows:
            raise ReadError(
                f"Row {row[ROW]:,} has {row[LENGTH]} cells, but the table has {width} columns: "
                f"`{short(row[OVERLONG])}`. Put quotes around a cell that holds the separator."
            ).fixed_by({"skip_bad_rows": True})
        reading.bad_cells("", 1, [(row[ROW], row[OVERLONG])], "More cells than columns; the row was left out")


def _first_table(
    chunks: Iterable[pa.RecordBatch], header: Header, reading: Reading
) -> Iterator[pa.RecordBatch]:
    """Ends at a blank row that is followed by other column names."""
    columns: list[int] | None = None
    is_one_table = reading.given.footer_rows is not None or reading.chosen("footer_rows") == 0
    for chunk in chunks:
        if columns is None and chunk.num_rows:
            top = dropwhile(lambda row: not any(row), _rows(chunk[:20]))
            columns = value_columns(list(takewhile(any, top)))
        for gap in _gaps_before_words(chunk, columns[0]) if columns and not is_one_table else ():
            if (names := _names_among(_rows(chunk[gap:][:_TITLE_ROWS]), columns or [], header)) is not None:
                row = chunk[ROW][gap + names].as_py()
                text = (
                    f"A second table starts in row {row}, with other column names. It was left "
                    "out with everything below it, so its rows are missing from sums."
                )
                fixes = [{"header_row": row}, {"footer_rows": 0}]
                reading.add(codes.SECOND_TABLE.question(text, fixes=fixes))
                yield chunk[:gap]
                return
        yield chunk


def _rows(chunk: pa.RecordBatch) -> list[list[str]]:
    columns = (cells.to_pylist() for cells in cells_of(chunk))
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def _gaps_before_words(chunk: pa.RecordBatch, column: int) -> list[int]:
    """The last blank rows before those that have no amount where the table has its first."""
    blank = _blank_rows(chunk)
    after = np.flatnonzero(blank[:-1] & ~blank[1:]) + 1
    cells = chunk.column(column).take(after).fill_null("").to_pylist()
    is_name = np.array([is_label(cell.strip()) and not is_day(cell) for cell in cells], bool)
    return [int(i) - 1 for i in after[is_name][:_GAPS]]


def _names_among(rows: list[list[str]], columns: list[int], header: Header) -> int | None:
    """The position of a row of new column names, which a title may precede and values must follow."""
    known = {folded(header.label(i)) for i in range(len(header.names))}
    for (i, row), (_, below) in pairwise(each for each in enumerate(rows) if any(each[1])):
        names = [cell for cell in row if cell]
        if len(names) < 2:
            continue
        above_values = [row[k] for k in columns if row[k] and row[k] not in MISSING_MARKERS]
        is_new = any(folded(name) not in known for name in names)
        has_words = any(not is_value(name) for name in above_values) or sum(map(is_value, names)) > 1
        are_names = len(set(names)) == len(names) and all(is_label(n) and not is_day(n) for n in names)
        are_names &= not any(cell and cell == other for cell, other in zip(row, below, strict=True))
        return i if are_names and is_new and has_words and any(map(is_value, below)) else None
    return None


def _all_of(masks: Iterator[pa.Array]) -> np.ndarray:
    """The rows that are true in each column. The first column mostly rules them all out."""
    found = np.asarray(next(masks))
    while found.any() and (mask := next(masks, None)) is not None:
        found = found & np.asarray(mask)
    return found


_LAST_ROWS = 200
_NOTE = re.compile(
    r"(?i)(?:(?:foot)?notes?|(?:data )?sources?|quelle|stand|notas?|f[ou]e?nte|bron|źródło|zdroj|källa|kilde|"
    r"lähde|источник)[ \d]*(?:[:.–-]|$)|(?:copyright|generated|exported|last updated?|end of)\b"
    rf"|(?:rows|records|(?:row|record) count):|[*©†¹²³]|# |[-_=`]{{3}}|\x1a|[(\[]?\w[)\]] |{ROW_COUNT}"
)


def _without_footer(chunks: Iterable[pa.RecordBatch], reading: Reading) -> Iterator[pa.RecordBatch]:
    """Holds back enough filled rows to judge the end of the table."""
    held_back = _LAST_ROWS + max(reading.given.footer_rows or 0, reading.hints.footer_rows or 0)
    held: list[tuple[pa.RecordBatch, int]] = []
    for chunk in chunks:
        held.append((chunk, chunk.num_rows - int(_blank_rows(chunk).sum())))
        while sum(filled for _, filled in held[1:]) >= held_back:
            yield held.pop(0)[0]
    if not any(filled for _, filled in held):
        return
    tail = pa.concat_batches([_without(c, _blank_rows(c))[-held_back:] for c, _ in held])[-held_back:]
    cells, numbers = [column.to_pylist() for column in cells_of(tail)], tail[ROW].to_pylist()
    used = [column for column in cells if any(column)]
    rows = [[(cell or "").strip().lstrip(STORED) for cell in row] for row in zip(*used, strict=True)]
    kept = len(rows) - _footer_rows(rows, numbers, len(cells), reading)
    if kept < len(rows):
        reading.guess("footer_rows", len(rows) - kept, f"The table ends before row {numbers[kept]}.")
        text = (
            f"Left out as notes below the table: {count(len(rows) - kept, 'row')} from row {numbers[kept]} "
            f"(`{short(' '.join(' '.join(rows[kept]).split()), 60)}`)."
        )
        fixes = [{"footer_rows": 0}, {"footer_rows": len(rows) - kept}]
        if reading.chosen("footer_rows") is None and not all(is_label(row[0]) for row in rows[kept:]):
            text += " They hold numbers. If they are data, those numbers are missing from sums."
            reading.add(codes.ROWS_LEFT_OUT.question(text, rows=len(rows) - kept, fixes=fixes))
        else:
            reading.add(codes.ROWS_LEFT_OUT.note(text, rows=len(rows) - kept, fixes=fixes[:1]))
    last = numbers[kept - 1] if kept else 0
    for chunk, _ in held:
        yield chunk[: int(np.searchsorted(chunk[ROW].to_numpy(), last, side="right"))]


def _footer_rows(rows: list[list[str]], numbers: list[int], width: int, reading: Reading) -> int:
    if reading.given.footer_rows is not None or reading.options.verbatim:
        return min(reading.given.footer_rows or 0, len(rows))
    if (hint := reading.hints.footer_rows) is not None:
        # Remembered, it must not cut data from a file that has no footer.
        end = len(rows) - hint
        if end > 0 and all(_may_be_footer(row, rows[:end]) for row in rows[end:]):
            return hint
        reading.drop_hint("footer_rows")
    start = len(rows) - len(list(takewhile(_is_lone, reversed(rows))))
    if width < 2 or not start:
        return int(width < 2 and bool(re.match(ROW_COUNT, rows[-1][0])))
    # A row with nothing but its first cell may well be data, so a note must also look like one.
    labels = [row[0] for row in rows[:start] if row[0]]
    most_words = max((len(label.split()) for label in labels), default=0)
    all_values = bool(labels) and all(map(is_value, labels))
    can_tell_notes = not any(map(_NOTE.match, labels[:-5] or labels[:1]))
    for i in range(start, len(rows)):
        text, set_off = rows[i][0], numbers[i] > numbers[i - 1] + 1
        unlike = not is_value(text) and (all_values or len(text.split()) > max(most_words + 3, 5))
        if (can_tell_notes and _NOTE.match(text)) or unlike or (set_off and (" " in text or ":" in text)):
            return len(rows) - i
    return 0


def _may_be_footer(row: list[str], above: list[list[str]]) -> bool:
    """Whether it is a total, or is mostly empty and unlike the rows above."""
    label = next(filter(None, row), "")
    is_sparse = any(not cell and all(other[i] for other in above) for i, cell in enumerate(row))
    groups = {words_of(cell) for other in above for cell in other}
    is_total = says_only_total(label, groups) or (is_sparse and hints_at_total(pa.array([label]))[0])
    if is_total or _NOTE.match(label):
        return True
    if 2 * sum(map(bool, row)) > len(row):
        return False
    if not row[0]:
        return all(other[0] for other in above)
    most_words = max(len(other[0].split()) for other in above)
    is_unlike = len(label.split()) > most_words or ":" in label or is_value(label) != is_value(above[-1][0])
    return is_unlike and (label.endswith(":") or not any(map(is_value, row[1:])))


def _is_lone(row: list[str]) -> bool:
    """A note such as `Source: us, 2025` may hold the separator, too."""
    is_pair, is_text = row[0].endswith(":") and not any(row[2:]), not all(row) and all(map(is_label, row))
    return not any(row[1:]) or (":" in row[0] and bool(_NOTE.match(row[0])) and (is_pair or is_text))


def _without(chunk: pa.RecordBatch, mask: ArrayLike, dropped: RowCount | None = None) -> pa.RecordBatch:
    if not (mask := np.asarray(mask)).any():
        return chunk
    if dropped:
        dropped.add(chunk[ROW].filter(mask).to_pylist())
    return chunk.filter(pa.array(~mask))


def _blank_rows(chunk: pa.RecordBatch) -> np.ndarray:
    return _all_of(map(pc.is_null, [*cells_of(chunk), chunk[OVERLONG]]))
