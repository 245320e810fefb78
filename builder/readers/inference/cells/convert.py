"""Surveys chunks of text, and converts them once it is decided how each column is read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.model.display import FORMULA
from builder.model.errors import ReadError
from builder.model.reading import ERROR_CELLS
from builder.model.types import numbers, values
from builder.model.types.arrow import arrow_schema, arrow_type
from builder.model.types.casting import booleans, exact_numbers
from builder.model.types.columns import Column
from builder.model.types.date_parser import Dates
from builder.model.types.numbers import STORED
from builder.readers.contents import ROW, Grid, Header, cells_of
from builder.readers.files import Spool
from builder.readers.inference.cells.decide import Conversion, decide
from builder.readers.inference.cells.survey import Counts, Surveyed, is_marker, is_prose, survey
from builder.readers.inference.names import column_names, named_by
from builder.readers.reading import Reading
from builder.settings.threads import in_threads

_UNGUARDED = codes.CELLS_CHANGED.note(
    "an apostrophe before =, +, - or @ kept spreadsheets from running the text. It was removed."
)


@dataclass(frozen=True)
class TypedRows:
    columns: list[Column]
    batches: Callable[[Reading], Iterator[tuple[pa.RecordBatch, pa.Array]]]
    """From the start at each call, and each with the numbers that its rows have in the file."""


def type_cells(
    grid: Grid, header: Header, read_body: Callable[[Reading], Iterator[pa.RecordBatch]], reading: Reading
) -> TypedRows:
    headers, markers = header.names, reading.options.markers
    strip_flags = bool(reading.options.strip_flags)

    chunks = read_body(reading)
    first = list(islice(chunks, 1))
    prose = [is_prose(cells, markers) for chunk in first for cells in cells_of(chunk)]

    def surveyed(chunk: pa.RecordBatch) -> tuple[Sequence[Counts], pa.RecordBatch]:
        found = [survey(chunk.column(i), markers, strip_flags, is_text) for i, is_text in enumerate(prose)]
        counts, columns = map(list, zip(*found, strict=True))
        return counts, pa.record_batch(columns, names=[""] * len(columns)).append_column(ROW, chunk[ROW])

    spool, rows = Spool(reading.stack), 0
    surveys: list[Counts] = [Counter() for _ in headers]
    typed_as: list[set[pa.DataType]] = [set() for _ in headers]
    for chunk_counts, batch in in_threads(surveyed, chain(first, chunks)):
        for i, counts in enumerate(chunk_counts):
            surveys[i] += counts
            typed_as[i].add(batch.column(i).type)
        spool.add(batch)
        rows += batch.num_rows

    kept = [i for i, name in enumerate(headers) if name or surveys[i]["filled"]]
    if not kept:
        raise ReadError("It holds no table.")
    names = column_names([headers[i] for i in kept], reading)
    reading.rename_columns(zip(map(header.label, kept), names, strict=True))
    as_written, named = named_by("text_columns", names, reading), dict(zip(kept, names, strict=True))
    to_type = [Surveyed(name, surveys[i], reading) for i, name in named.items() if name not in as_written]
    decided = decide(to_type, grid.separator, reading)
    conversions = {i: decided.get(n) or Conversion(Column(name=n, type="string")) for i, n in named.items()}
    if rounded := {i: each for i, each in conversions.items() if each.try_decimal}:
        conversions |= _exact(rounded, read_body(reading.unreported()), reading)
    columns = [conversion.column for conversion in conversions.values()]
    # A chunk that looked plain was spooled without its text. If its column is not plain after all, reread.
    reusable = all(_fits(typed_as[i], surveys[i], conversion) for i, conversion in conversions.items())

    def converted(report: Reading) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
        schema, done = arrow_schema(columns), 0
        for chunk in spool if reusable else read_body(reading.unreported()):
            arrays = [convert(chunk.column(i), chunk[ROW], each, report) for i, each in conversions.items()]
            if grid.has_guards:
                arrays = list(map(_without_guards, arrays, columns, repeat(report)))
            yield pa.RecordBatch.from_arrays(arrays, schema=schema), chunk[ROW]
            done += chunk.num_rows
            reading.progress(f"Storing {reading.source}", done / rows)

    return TypedRows(columns, converted)


def _fits(kinds: set[pa.DataType], counts: Counts, conversion: Conversion) -> bool:
    has_other_mark = counts["typed," if conversion.mark == "." else "typed."]
    needs_text = conversion.column.type in ("string", "decimal") or has_other_mark
    return not needs_text or kinds <= {pa.string(), pa.null()}


def _exact(
    conversions: dict[int, Conversion], chunks: Iterator[pa.RecordBatch], reading: Reading
) -> dict[int, Conversion]:
    """Columns that a float would round: `decimal` where the digits fit, else text. Costs one more pass."""
    digits, places = dict.fromkeys(conversions, 0), dict.fromkeys(conversions, 0)
    for chunk in chunks:
        for i, conversion in conversions.items():
            cells = numbers.without_flags(numbers.tidy(pc.unique(chunk.column(i).drop_null())))
            before, after = numbers.digits_needed(numbers.read(cells, conversion.mark))
            digits[i], places[i] = max(digits[i], before), max(places[i], after)
    for i, each in conversions.items():
        column = values.decimal_or_text(each.column.name, digits[i], places[i], places[i], reading.in_column)
        conversions[i] = replace(each, column=column)
    return conversions


def convert(cells: pa.Array, rows: pa.Array, conversion: Conversion, reading: Reading) -> pa.Array:
    column = conversion.column
    if not pa.types.is_string(cells.type):
        return cells.cast(arrow_type(column), safe=False)
    stays_text = column.type == "string" and conversion.parse != "nothing"
    if stays_text and not conversion.list_bad_cells:
        return _as_written(cells)

    encoded = pc.dictionary_encode(cells)
    text = numbers.tidy(encoded.dictionary)

    def list_bad(mask: pa.Array, reason: str) -> int:
        if not mask.true_count:
            return 0
        where = pc.indices_nonzero(mask.take(encoded.indices))
        listed = where[: reading.room_for_bad_cells]
        pairs = zip(rows.take(listed).to_pylist(), _as_written(cells.take(listed)).to_pylist(), strict=True)
        reading.bad_cells(column.name, len(where), pairs, reason)
        return len(where)

    if conversion.parse in ("numbers", "nothing") and reading.options.strip_flags:
        text = numbers.without_flags(text)
    absent = pc.or_(is_marker(text, reading.options.markers), pc.equal(text, ""))
    parsed = _parse(pc.if_else(absent, None, text), conversion)
    if stays_text:
        unparsed = pc.and_not(pc.is_null(parsed), absent)
        flagged = pc.and_(unparsed, pc.not_equal(text, numbers.without_flags(text)))
        list_bad(flagged, "A number with a flag; the column is kept as text")
        noun = "number" if conversion.parse == "numbers" else "date"
        list_bad(pc.and_not(unparsed, flagged), f"Not a {noun}; the column is kept as text")
        return _as_written(cells)
    is_error = pc.and_(absent, is_marker(text, ERROR_CELLS))
    # Whoever lists the markers has said which errors mean no value.
    if (errors := list_bad(is_error, "A spreadsheet error; it became NULL")) and not reading.options.missing:
        said = "spreadsheet errors such as #N/A or #REF! became NULL, so those cells are missing from sums."
        examples = text.filter(is_error).to_pylist()
        reading.in_column(column.name, codes.ERROR_CELLS.question(said, rows=errors, examples=examples))
    typed = exact_numbers(parsed, column) if column.type == "decimal" else parsed.cast(arrow_type(column))
    return typed.take(encoded.indices)


def _as_written(cells: pa.Array) -> pa.Array:
    if np.frombuffer(cells.buffers()[2], np.uint8).max(initial=0) < STORED.encode()[0]:
        return cells
    return pc.if_else(pc.starts_with(cells, STORED), pc.utf8_slice_codeunits(cells, 1), cells)


def _without_guards(cells: pa.Array, column: Column, reading: Reading) -> pa.Array:
    """Done once the column has its type, so that the text `'+4930` does not become a number."""
    if column.type != "string" or not pc.starts_with(cells, "'").true_count:
        return cells
    if not cells.equals(bare := pc.replace_substring_regex(cells, f"^'({FORMULA.pattern})", r"\1")):
        reading.in_column(column.name, _UNGUARDED)
    return bare


def _parse(text: pa.Array, conversion: Conversion) -> pa.Array:
    """Booleans, plain numbers or times; NULL for what does not parse."""
    if conversion.parse == "booleans":
        return booleans(text, strict=True)
    if conversion.parse == "numbers":
        is_code = pc.match_substring_regex(text, numbers.CODE)
        return numbers.read(pc.if_else(is_code, None, text), conversion.mark)
    if conversion.parse == "dates":
        valid, microseconds = Dates(text).read(conversion.order)
        return pa.array(microseconds, pa.timestamp("us"), mask=~valid)
    return pa.nulls(len(text), pa.string())
