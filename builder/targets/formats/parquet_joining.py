"""Parquet files joined into one, without decoding their rows. Arrow encodes a file in a single thread.

Arrow joins the footers too, but leaves the offsets in them as they are. So those are moved here, in Thrift's
compact protocol.
"""

from collections.abc import Iterable
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

_MAGIC = b"PAR1"
_BYTE, _INTEGERS, _BINARY, _LIST, _STRUCT = 3, (4, 5, 6), 8, 9, 12
_OFFSETS = {(4, 5), (4, 1, 2), (4, 1, 3, 9), (4, 1, 3, 11)}
"""By the fields' numbers in parquet.thrift: of a row group, a column, its data and its dictionary."""


def join(files: Iterable[pa.Buffer], sink: IO[bytes]) -> None:
    """There is at least one. They have the same columns, and neither page indexes nor Bloom filters."""
    sink.write(_MAGIC)
    footers = []
    for file in files:
        start = len(file) - 8 - int.from_bytes(file[-8:-4].to_pybytes(), "little")
        footer = _moved(file[start:-8].to_pybytes(), sink.tell() - len(_MAGIC))
        footers.append(pq.read_metadata(pa.py_buffer(footer + len(footer).to_bytes(4, "little") + _MAGIC)))
        if footers[1:]:
            footers[0].append_row_groups(footers.pop())
        sink.write(file[len(_MAGIC) : start])
    footers[0].write_metadata_file(alone := pa.BufferOutputStream())
    sink.write(alone.getvalue()[len(_MAGIC) :])


def _moved(footer: bytes, by: int) -> bytes:
    moved, copied, at = bytearray(), 0, 0

    def number() -> int:
        """Seven bits to a byte. A signed number is stored doubled."""
        nonlocal at
        value = shift = 0
        while footer[at] > 127:
            value, shift, at = value | (footer[at] & 127) << shift, shift + 7, at + 1
        at += 1
        return value | footer[at - 1] << shift

    def walk(kind: int, path: tuple[int, ...]) -> None:
        nonlocal at, copied
        if kind in _INTEGERS:
            start = at
            if (value := number()) and path in _OFFSETS:  # Zero stands for none.
                moved.extend(footer[copied:start] + _spelled(value + 2 * by))
                copied = at
        elif kind == _STRUCT:
            field = 0
            while head := footer[(at := at + 1) - 1]:
                field = field + (head >> 4) if head >> 4 else number() // 2
                if head & 15 >= _BYTE:  # A boolean is part of its head.
                    walk(head & 15, (*path, field))
        elif kind == _LIST:
            head = footer[(at := at + 1) - 1]
            for _ in range(head >> 4 if head >> 4 < 15 else number()):
                walk(head & 15, path)
        else:
            size = number() if kind == _BINARY else {_BYTE: 1}[kind]
            at += size

    walk(_STRUCT, ())
    return bytes(moved) + footer[copied:]


def _spelled(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _spelled(number >> 7)
