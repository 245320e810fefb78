"""Many BSON documents as Arrow columns, without making a Python object of each value.

All documents of a batch are walked at once, one field at a time. pymongoarrow does the like, but each of its
releases works with one release of pyarrow only, and it makes NULL of a value that has another type.
"""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import bson
import numpy as np
import pyarrow as pa

from builder.model.types.arrow import without_far_dates
from builder.model.types.values import Block, ValueColumn

_DOUBLE, _STRING, _DOCUMENT, _ARRAY, _BINARY, _OBJECT_ID = 1, 2, 3, 4, 5, 7
_BOOLEAN, _DATETIME, _NULL, _INT32, _INT64 = 8, 9, 10, 16, 18
_FIXED_BYTES = {_DOUBLE: 8, _OBJECT_ID: 12, _BOOLEAN: 1, _DATETIME: 8, _NULL: 0, _INT32: 4, _INT64: 8}
_BYTES_BESIDE_LENGTH = {_STRING: 4, _DOCUMENT: 0, _ARRAY: 0, _BINARY: 5}
_LENGTH = struct.Struct("<I")
_FIRST_DOCUMENTS = 200
"""These are read one by one, to learn the fields."""
_MOST_PASSES = 8
"""Over the fields. Documents that have them in another order need more than one."""


class _UnfitError(Exception):
    """The documents have a field or a type that was not expected."""


class _Cells(NamedTuple):
    """For each document, the type of a field's value and where that lies. A missing one is a null."""

    kinds: np.ndarray
    places: np.ndarray


def bson_blocks(batches: Iterable[bytes], options: bson.CodecOptions[Any]) -> Iterator[Block]:
    """Each batch is whole documents, one after the other."""
    for number, raw in enumerate(batches):
        starts = _starts(raw) if number == 0 else []
        cut = starts[_FIRST_DOCUMENTS] if len(starts) > _FIRST_DOCUMENTS else 0
        for piece in filter(None, [raw[:cut], raw[cut:]]):
            yield Block(_Batch(piece, options).as_table, bson.decode_iter(piece, options))


def _starts(raw: bytes) -> list[int]:
    starts, place, end, length_at = [], 0, len(raw), _LENGTH.unpack_from
    while place < end:
        starts.append(place)
        place += length_at(raw, place)[0] or end
    return starts


class _Batch:
    def __init__(self, raw: bytes, options: bson.CodecOptions[Any]) -> None:
        self._raw, self._options = raw, options

    def as_table(self, schema: pa.Schema) -> pa.Table | None:
        """A column for each field that has none within it. Damage is left to the driver to report."""
        with suppress(_UnfitError, IndexError, pa.ArrowInvalid):
            starts = np.array(_starts(self._raw))
            columns = list(self._columns(list(schema), len(starts), np.arange(len(starts)), starts))
            return pa.table(columns, names=list(map(str, range(len(columns)))))
        return None

    def _at(self, places: np.ndarray, kind: str) -> np.ndarray:
        """The values that begin at these bytes."""
        size = np.dtype(kind).itemsize
        return np.ndarray(max(len(self._raw) - size + 1, 0), kind, self._raw, strides=(1,))[places]

    def _columns(
        self, fields: list[pa.Field], size: int, rows: np.ndarray, starts: np.ndarray
    ) -> Iterator[pa.Array]:
        """`starts` are those of the documents in these of all `size` rows."""
        for field, cells in zip(fields, self._found(fields, size, rows, starts), strict=True):
            if pa.types.is_struct(field.type):
                nested = _of_kinds(cells, _DOCUMENT)
                yield from self._columns(list(field.type), size, nested, cells.places[nested])
            else:
                yield self._column(field.type, cells)

    def _found(self, fields: list[pa.Field], size: int, rows: np.ndarray, starts: np.ndarray) -> list[_Cells]:
        found = [_Cells(np.full(size, _NULL, np.uint8), np.zeros(size, np.int32)) for _ in fields]
        places = starts + 4
        for _ in range(_MOST_PASSES):
            for field, cells in zip(fields, found, strict=True):
                name = field.name.encode() + b"\0"
                named = self._named(places, name)
                kinds, values = self._at(places[named], "u1"), places[named] + 1 + len(name)
                cells.kinds[rows[named]], cells.places[rows[named]] = kinds, values
                places[named] = self._after(kinds, values)
            unfinished = self._at(places, "u1") != 0
            rows, places = rows[unfinished], places[unfinished]
            if not len(rows):
                return found
        raise _UnfitError

    def _named(self, places: np.ndarray, name: bytes) -> np.ndarray | slice:
        """Which of these elements have this name. Only the last document can end before a name would."""
        fits = (self._at(places, "u1") != 0) & (places + 1 + len(name) < len(self._raw))
        if fits.any():
            fits &= self._at(np.where(fits, places + 1, 0), f"S{len(name)}") == name
        return slice(None) if fits.all() else np.flatnonzero(fits)

    def _after(self, kinds: np.ndarray, values: np.ndarray) -> np.ndarray:
        ends = values.copy()
        for kind in _distinct(kinds):
            own = kinds == kind
            if kind in _FIXED_BYTES:
                ends += own * _FIXED_BYTES[kind]
            elif kind in _BYTES_BESIDE_LENGTH:
                ends[own] += self._at(values[own], "<u4").astype(np.int64) + _BYTES_BESIDE_LENGTH[kind]
            else:
                raise _UnfitError
        return ends

    def _column(self, kind: pa.DataType, cells: _Cells) -> pa.Array:
        if pa.types.is_null(kind):
            _of_kinds(cells)
            return pa.nulls(len(cells.kinds))
        if pa.types.is_string(kind):
            rows = _of_kinds(cells, _STRING, _OBJECT_ID, _ARRAY, _BINARY)
            values = self._texts(cells.kinds[rows], cells.places[rows])
        elif pa.types.is_boolean(kind):
            rows = _of_kinds(cells, _BOOLEAN)
            values = pa.array(self._at(cells.places[rows], "u1") != 0)
        elif kind == pa.timestamp("us", "UTC"):
            rows = _of_kinds(cells, _DATETIME)
            values = pa.array(self._at(cells.places[rows], "<i8"), pa.timestamp("ms", "UTC")).cast(kind)
            if without_far_dates(values) is not values:
                raise _UnfitError
        else:
            rows = _of_kinds(cells, _INT32, _INT64, *([_DOUBLE] if kind == pa.float64() else []))
            values = self._numbers(cells.kinds[rows], cells.places[rows], kind)
        if len(rows) == len(cells.kinds):
            return values
        is_null = cells.kinds == _NULL
        return values.take(pa.array(np.cumsum(~is_null) - 1, mask=is_null))

    def _numbers(self, kinds: np.ndarray, places: np.ndarray, wanted: pa.DataType) -> pa.Array:
        numbers = np.zeros(len(kinds), np.float64 if wanted == pa.float64() else np.int64)
        for kind in _distinct(kinds):
            own = kinds == kind
            values = self._at(places[own], {_DOUBLE: "<f8", _INT32: "<i4", _INT64: "<i8"}[kind])
            numbers[own] = pa.array(values).cast(wanted).to_numpy()  # Refuses an integer that would change.
        return pa.array(numbers, from_pandas=True)

    def _texts(self, kinds: np.ndarray, places: np.ndarray) -> pa.Array:
        distinct = _distinct(kinds)
        if distinct == [_STRING]:
            # Every other item of an array over the batch itself is a text.
            offsets = np.stack([places + 4, places + 3 + self._at(places, "<i4")], axis=1).ravel()
            buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(self._raw)]
            items = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
            items.validate(full=True)
            return items.take(np.arange(0, len(items), 2)).cast(pa.string())
        if distinct == [_OBJECT_ID]:
            digits = pa.py_buffer(self._at(places, "V12").tobytes().hex().encode())
            return pa.Array.from_buffers(pa.binary(24), len(places), [None, digits]).cast(pa.string())
        ends = self._after(kinds, places.astype(np.int64))
        elements = (bytes([k, 0]) + self._raw[a:b] for k, a, b in zip(kinds, places, ends, strict=True))
        raw = b"".join(_LENGTH.pack(len(element) + 5) + element + b"\0" for element in elements)
        return ValueColumn().add([each[""] for each in bson.decode_all(raw, self._options)]).cast(pa.string())


def _distinct(kinds: np.ndarray) -> list[int]:
    if len(kinds) and (kinds == kinds[0]).all():
        return [int(kinds[0])]
    return list(np.flatnonzero(np.bincount(kinds)))


def _of_kinds(cells: _Cells, *allowed: int) -> np.ndarray:
    """The rows that have a value, all of which must be of these kinds."""
    if not set(_distinct(cells.kinds)) <= {_NULL, *allowed}:
        raise _UnfitError
    return np.flatnonzero(cells.kinds != _NULL)
