"""Inputs that bring their own columns and types: Parquet, Tableau extracts, frames and Arrow data."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from builder.model.errors import ReadError
from builder.model.types.values import GEOMETRY, ValueColumn, convert
from builder.readers import limits
from builder.readers.contents import Stream
from builder.readers.files import damaged, scratch_file
from builder.readers.inference.names import column_names, index_name
from builder.readers.reading import Reading

_LIST_ITEM_BYTES = 64
"""In memory, on the way to JSON text."""


def open_parquet(path: Path, reading: Reading) -> Stream:
    with _damage_explained():
        metadata = pq.read_metadata(path)
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        file = pq.ParquetFile(
            path,
            buffer_size=2**16,
            pre_buffer=False,
            # As nanoseconds, the usual placeholder 9999-12-31 would wrap round to 1816.
            coerce_int96_timestamp_unit="us",
            # A long text that is stored once for many rows is then unpacked a few rows at a time.
            read_dictionary=_dictionary_columns(groups),
        )
    reading.stack.enter_context(file)
    with suppress(ValueError, LookupError, TypeError):  # Only GeoParquet has this entry.
        for name in json.loads(metadata.metadata[b"geo"])["columns"]:
            reading.in_column(name, GEOMETRY)
    rows = sum(group.num_rows for group in groups)  # The footer's own count may be wrong.
    row_bytes = max(map(_row_bytes, groups), default=1)
    if row_bytes > (most := limits.PARQUET_ROW_BYTES):
        raise ReadError(f"It unpacks to more than {most // 2**20} MB a row, the limit. Leave out columns.")
    limits.check_unpacked(rows * metadata.num_columns * 8)

    def batches() -> Iterator[pa.RecordBatch]:
        done, step = 0, max(1, min(2**17, limits.BATCH_BYTES // row_bytes))
        with _damage_explained():
            for group in range(len(groups)):
                for batch in file.iter_batches(step, [group]):
                    yield batch
                    done += batch.num_rows
                    reading.progress(f"Reading {reading.source}", done / max(rows, done, 1))

    return Stream(file.schema_arrow, batches(), bytes_may_be_text=True)


def _chunks(group: pq.RowGroupMetaData) -> list[pq.ColumnChunkMetaData]:
    return [group.column(i) for i in range(group.num_columns)]


def _dictionary_columns(groups: list[pq.RowGroupMetaData]) -> list[str]:
    chunks = [chunk for group in groups for chunk in _chunks(group) if chunk.physical_type == "BYTE_ARRAY"]
    # Arrow would keep a dictionary of a whole large chunk in memory.
    large = {c.path_in_schema for c in chunks if c.total_uncompressed_size > limits.PACKED_FREE_BYTES}
    return sorted({chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page} - large)


def _row_bytes(group: pq.RowGroupMetaData) -> int:
    list_items = sum(max(chunk.num_values - group.num_rows, 0) for chunk in _chunks(group))
    unpacked = group.total_byte_size + _LIST_ITEM_BYTES * list_items
    return int(max(unpacked // max(group.num_rows, 1), 16 * group.num_columns, 1))


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except pa.ArrowNotImplementedError:
        raise ReadError("It uses an unknown feature of Parquet. Export it with default options.") from None
    except (pa.ArrowInvalid, OSError):
        raise damaged("Parquet file") from None


ExportExtract = Callable[[Path, str | int | None, Path], dict[str, bool]]
"""Writes the named or only table of a .hyper file as Parquet. Says of each column if it is spatial."""


def open_extract(path: Path, export: ExportExtract | None, reading: Reading) -> Stream:
    if export is None:
        raise ReadError("It is a Tableau extract, which can be read only into a container.")
    reading.allow_only("A Tableau extract", "sheet")
    reading.progress(f"Reading {reading.source}", None)
    exported = scratch_file(reading.stack)
    names = export(path, reading.sheet_asked, exported)
    for name in filter(names.get, names):
        reading.in_column(name, GEOMETRY)
    stream = open_parquet(exported, reading)
    fields = [field.with_name(name) for field, name in zip(stream.schema, names, strict=True)]
    return replace(stream, schema=pa.schema(fields), bytes_may_be_text=False)


def open_frame(data: Any, reading: Reading) -> Stream:
    reading.allow_only("A frame or Arrow table")
    if isinstance(data, pd.DataFrame | pd.Series):
        return _pandas(pd.DataFrame(data), reading)
    if type(data).__module__.startswith("polars."):
        return _polars(data, reading)
    if hasattr(data, "__arrow_c_stream__"):
        stream = data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
        return Stream(stream.schema, stream)
    raise ReadError("Give a file's path, an open binary file, a pandas or Polars frame, or Arrow data.")


def _pandas(frame: pd.DataFrame, reading: Reading) -> Stream:
    levels = [(name, frame.index.get_level_values(i)) for i, name in enumerate(frame.index.names)]
    for i, (name, level) in enumerate(levels):
        # Whole numbers only count the rows, also after a filter or a sort.
        if name is None and len(frame) and not pd.api.types.is_integer_dtype(level):
            levels[i] = index_name([*frame.columns, *(name for name, _ in levels)], reading), level
    named = [
        (name, level)
        for name, level in levels
        # `set_index(drop=False)` leaves the same column in both places.
        if name is not None and not (name in list(frame) and level.equals(pd.Index(frame[[name]].iloc[:, 0])))
    ] + list(frame.items())
    return _stream([name for name, _ in named], [_pandas_cells(cells) for _, cells in named], reading)


def _pandas_cells(series: pd.Series | pd.Index) -> pa.Array | list[Any]:
    """As Arrow has them, or as Python objects where Arrow would refuse or change them."""
    dtype = series.dtype
    if isinstance(dtype, pd.SparseDtype):
        return _pandas_cells(pd.Series(series.array.to_dense()))
    if isinstance(dtype, pd.CategoricalDtype):
        return series.tolist() if isinstance(_pandas_cells(dtype.categories), list) else pa.array(series)
    if not pd.api.types.is_object_dtype(dtype) and not pd.api.types.is_complex_dtype(dtype):
        with suppress(pa.ArrowNotImplementedError, pa.ArrowTypeError):
            return pa.array(series, from_pandas=True)
    return series.tolist()


def _polars(frame: Any, reading: Reading) -> Stream:
    if hasattr(frame, "collect"):
        frame = frame.collect()
    elif hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    beyond_arrow = ("Object", "Int128", "UInt128")
    cells = [series.to_list() if str(series.dtype) in beyond_arrow else series.to_arrow() for series in frame]
    return _stream(frame.columns, cells, reading)


def _stream(headers: list[Any], columns: list[Any], reading: Reading) -> Stream:
    for i, name in enumerate(names := column_names(headers, reading)):
        if isinstance(columns[i], list):
            objects = ValueColumn()
            columns[i] = convert(objects.add(columns[i]), objects.settle(name, reading.in_column))
    table = pa.table(columns, names=names)
    return Stream(table.schema, table.to_batches())
