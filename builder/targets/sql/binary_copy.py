"""Rows in the binary format of PostgreSQL's COPY, which the server takes twice as fast as text.

ADBC writes it too, but only on a connection of its own, and so outside the delivery's transaction.
"""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.targets.rows import content, stored

HEADER, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NULL = b"\xff" * 4
_DAYS_TO_2000 = 10_957
_WHOLE_GROUPS = 5
"""A `numeric` is written in groups of four digits."""
_NEGATIVE = 0x4000


def encoded(chunk: pa.RecordBatch, before: int) -> pa.Buffer:
    """Each row is its number of cells, and then each cell's length and bytes."""
    pieces = [piece for cells in chunk.columns for piece in _pieces(cells)]
    start = struct.pack(">h", chunk.num_columns)
    return content(pc.binary_join_element_wise(start, *pieces, b"", null_handling="replace"))


def _pieces(cells: pa.Array) -> list[pa.Array]:
    if pa.types.is_string(cells.type):
        lengths = pc.binary_length(cells).fill_null(-1).to_numpy()
        return [_binary(lengths.astype(">i4")), cells.view(pa.binary())]
    values = _values(cells)
    framed = np.empty(len(cells), [("length", ">i4"), ("value", values.dtype, values.shape[1:])])
    framed["length"], framed["value"] = framed.itemsize - 4, values
    return [pc.if_else(cells.is_valid(), _binary(framed), _NULL) if cells.null_count else _binary(framed)]


def _values(cells: pa.Array) -> np.ndarray:
    """With the most significant byte first. Those of NULLs mean nothing."""
    kind = cells.type
    if pa.types.is_boolean(kind):
        return np.asarray(cells.fill_null(False).cast(pa.uint8()))
    if pa.types.is_decimal(kind):
        return _numerics(stored(cells), kind.scale)
    if pa.types.is_date(kind):
        return (stored(cells) - _DAYS_TO_2000).astype(">i4")
    if pa.types.is_timestamp(kind):
        return (stored(cells) - _DAYS_TO_2000 * 86_400_000_000).astype(">i8")
    return stored(cells).astype(">i8")  # Also the bits of a float.


def _numerics(units: np.ndarray, scale: int) -> np.ndarray:
    """The number of groups, the first one's power, the sign and the scale, and then the groups."""
    whole, fraction = np.divmod(np.abs(units), 10**scale)
    groups = [whole // 10 ** (4 * power) % 10_000 for power in reversed(range(_WHOLE_GROUPS))]
    for left in range(scale, 0, -4):
        rest = fraction % 10**left
        groups.append(rest // 10 ** (left - 4) if left >= 4 else rest * 10 ** (4 - left))
    head: list[Any] = [len(groups), _WHOLE_GROUPS - 1, np.where(units < 0, _NEGATIVE, 0), scale]
    return np.column_stack(np.broadcast_arrays(*head, *groups)).astype(">i2")


def _binary(records: np.ndarray) -> pa.Array:
    kind = pa.binary(records.itemsize)
    return pa.Array.from_buffers(kind, len(records), [None, pa.py_buffer(records.view("u1"))]).cast(
        pa.binary()
    )
