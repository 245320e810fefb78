"""Arrow data of any type as a `Table`. Columns that already have a stored type are not copied."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from builder.model.errors import ReadError
from builder.model.types import values
from builder.model.types.arrow import arrow_schema, arrow_type
from builder.model.types.casting import as_text
from builder.model.types.columns import DECIMAL_DIGITS, Column
from builder.model.types.numbers import digits_needed
from builder.readers import limits
from builder.readers.contents import Stream, Table
from builder.readers.files import Spool
from builder.readers.inference.names import column_names, index_name
from builder.readers.reading import Reading, short

_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_WRITTEN_BY_ARROW = (types.is_decimal, types.is_string_view, types.is_null, types.is_integer, types.is_time)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def type_stream(stream: Stream, reading: Reading) -> Table:
    """A stream, read once. It is spooled only if a column's type depends on its values."""
    schema, batches = stream.schema, _bounded(stream.batches)
    if notes := schema.pandas_metadata:
        schema, batches = _with_pandas_index(schema, batches, notes.get("index_columns", []), reading)
    kinds = [_value_type(kind) for kind in schema.types]
    binary = [i for i, kind in enumerate(kinds) if stream.bytes_may_be_text and kind in _BYTES]
    if isinstance(stream.batches, list):
        batches = list(batches)
    elif binary or any(map(_depends_on_values, kinds)):
        batches = Spool(reading.stack, batches)
    if not (names := column_names(schema.names, reading)):
        raise ReadError("It has no columns.")
    columns = [_column_of(name, kinds[i], (b[i] for b in batches), reading) for i, name in enumerate(names)]
    if texts := [i for i in binary if all(_is_text(batch.column(i)) for batch in batches)]:
        decoded = pa.schema(f.with_type(pa.string()) if i in texts else f for i, f in enumerate(schema))
        batches = (batch.cast(decoded) for batch in batches)
    stored = arrow_schema(columns)
    arrays = ([_checked(a, c, reading) for a, c in zip(b.columns, columns, strict=True)] for b in batches)
    return Table(columns, (pa.record_batch(each, schema=stored) for each in arrays), reading.report)


def _is_text(array: pa.Array) -> bool:
    try:
        text = _decoded(array).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return not pc.match_substring_regex(text, r"[\x00-\x08\x0e-\x1f]").true_count


def _bounded(batches: Iterable[pa.RecordBatch]) -> Iterable[pa.RecordBatch]:
    for batch in batches:
        size = sum(map(_unpacked_bytes, batch.columns))
        step = max(1, min(limits.BATCH_ROWS, batch.num_rows * limits.BATCH_BYTES // max(size, 1)))
        for start in range(0, batch.num_rows, step):
            yield batch.slice(start, step)


def _unpacked_bytes(array: pa.Array) -> int:
    """A dictionary holds a text once, but the stored column holds it in each row."""
    kind = array.type
    if types.is_dictionary(kind) and kind.value_type in (pa.string(), pa.large_string(), pa.binary()):
        return 4 * len(array) + (pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if types.is_struct(kind):
        return sum(map(_unpacked_bytes, array.flatten()))
    if types.is_list(kind) or types.is_large_list(kind):
        return _unpacked_bytes(array.flatten())
    return int(array.nbytes)


def _with_pandas_index(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], index: Sequence[str | dict], reading: Reading
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Drop an index that only counts rows, and restore a named range, which pandas keeps as a note."""
    unnamed = {level for level in index if isinstance(level, str) and level.startswith("__index_level_")}
    for i, field in enumerate(schema):
        is_labels = field.name in unnamed and not types.is_integer(field.type)
        if is_labels and (name := index_name(schema.names, reading)):
            schema = schema.set(i, field.with_name(name))
    ranges = [level for level in index if isinstance(level, dict) and level.get("name") is not None]
    ranges = [level for level in ranges if str(level["name"]) not in schema.names]
    kept = [i for i, name in enumerate(schema.names) if name not in unnamed]
    fields = [pa.field(str(level["name"]), pa.int64()) for level in ranges] + [schema.field(i) for i in kept]

    def changed() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in batches:
            rows = pa.arange(done, done + batch.num_rows) if ranges else None
            levels = [pc.add(pc.multiply(rows, level["step"]), level["start"]) for level in ranges]
            yield pa.RecordBatch.from_arrays(levels + batch.select(kept).columns, schema=pa.schema(fields))
            done += batch.num_rows

    return pa.schema(fields), changed()


def _value_type(kind: pa.DataType) -> pa.DataType:
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return _value_type(kind.value_type)
    return kind


def _decoded(array: pa.Array) -> pa.Array:
    if types.is_dictionary(array.type):
        words = array.dictionary
        return (words.cast(pa.string()) if types.is_string_view(words.type) else words).take(array.indices)
    return pc.run_end_decode(array) if types.is_run_end_encoded(array.type) else array


def _depends_on_values(kind: pa.DataType) -> bool:
    is_too_wide = types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision <= DECIMAL_DIGITS
    return is_too_wide or types.is_uint64(kind)


def _extension(kind: pa.DataType) -> str | None:
    return getattr(kind, "extension_name", None)


def _column_of(name: str, kind: pa.DataType, chunks: Iterable[pa.Array], reading: Reading) -> Column:
    """The column for an Arrow type. `chunks` is read only where the type alone does not say."""
    if types.is_uint64(kind) and any((pc.max(_decoded(chunk)).as_py() or 0) >= 2**63 for chunk in chunks):
        return values.too_wide(name, reading.in_column)
    if types.is_decimal(kind) and _depends_on_values(kind):
        needed = [digits_needed(as_text(_decoded(chunk))) for chunk in chunks]
        digits, places = map(max, zip((0, 0), *needed, strict=True))
        return values.decimal_or_text(name, digits, max(kind.scale, 0), places, reading.in_column)
    if types.is_decimal(kind):
        return Column(name=name, type="decimal", scale=kind.scale)
    if types.is_timestamp(kind):
        return Column(name=name, type="datetime", zoned=kind.tz is not None)
    if types.is_integer(kind):
        return Column(name=name, type="integer")
    if types.is_floating(kind) or types.is_duration(kind):
        return Column(name=name, type="float")
    if types.is_boolean(kind) or _extension(kind) == "arrow.bool8":
        return Column(name=name, type="boolean")
    if types.is_date(kind) or _extension(kind) == "pandas.period":
        return Column(name=name, type="date")
    return Column(name=name, type="string")


def _checked(array: pa.Array, column: Column, reading: Reading) -> pa.Array:
    try:
        return _convert(_decoded(array), column, reading)
    except (UnicodeError, pa.ArrowException):
        raise
    except (ValueError, OverflowError):  # Some databases export `infinity` as such a date.
        text = f"Column `{short(column.name)}` has a date outside the years 1 to 9999."
        raise ReadError(f"{text} Correct it, or make it NULL.") from None


def _convert(array: pa.Array, column: Column, reading: Reading) -> pa.Array:
    kind = array.type
    if column.type == "string":
        return _text(array)
    if types.is_duration(kind):
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[kind.unit])
    if column.type == "float":
        return values.finite_or_null(array.cast(pa.float64()), column.name, reading.in_column)
    if _extension(kind) == "pandas.period":
        periods = kind.to_pandas_dtype().__from_arrow__(array)
        return pa.array(pd.Series(periods).dt.start_time).cast(pa.date32(), safe=False)
    if _extension(kind):
        array = array.storage
    if types.is_timestamp(kind) and kind.unit == "ns":
        instants = array.cast(pa.timestamp("ns"))
        array = pc.floor_temporal(instants, unit="microsecond")
        if not array.equals(instants):
            reading.in_column(column.name, values.NANOSECONDS)
    if array.type != arrow_type(column):
        array = array.cast(arrow_type(column))
    if column.type in ("date", "datetime"):
        pc.min_max(array).as_py()  # Raises unless Python can read them back.
    return array


def _text(array: pa.Array) -> pa.Array:
    kind = array.type
    if types.is_string(kind):
        return array
    if types.is_large_string(kind):
        # A slice of a column over 2 GB has offsets that fit only once it is copied.
        return (pa.concat_arrays([array]) if array.offset else array).cast(pa.string())
    if any(is_a(kind) for is_a in _WRITTEN_BY_ARROW):
        return as_text(array)
    if _extension(kind) == "pandas.interval":
        intervals = pd.Series(kind.to_pandas_dtype().__from_arrow__(array))
        return pa.array([None if pd.isna(interval) else str(interval) for interval in intervals], pa.string())
    if types.is_interval(kind):
        spans = (v and f"P{v.months}M{v.days}DT{Decimal(v.nanoseconds) / 10**9:f}S" for v in array.tolist())
        return pa.array(spans, pa.string())
    return as_text(values.ValueColumn().add(array.to_pylist(maps_as_pydicts="lossy")))
