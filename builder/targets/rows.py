"""A table's rows as Arrow, in chunks of a bounded size, for the outputs that Hyper does not write."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builder.model.definitions.datasource import CONTAINER_ID
from builder.model.runs.outputs import ARROW, StagedTable
from builder.model.types.arrow import arrow_type
from builder.model.types.columns import Column
from builder.settings.threads import ahead, in_threads

T = TypeVar("T")

_CELLS_PER_CHUNK = 400_000
_BATCHES_AHEAD = 5
_SIXTEEN_DIGITS = r"[1-9](\.?\d){14,}\.?[1-9]"


@dataclass(frozen=True)
class Rows:
    """They can be read once."""

    name: str
    columns: Sequence[Column]
    count: int
    batches: Iterable[pa.RecordBatch]
    """Their text may be dictionary-encoded."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Number formats, by column."""

    def chunks(self) -> Iterator[pa.RecordBatch]:
        return (self._chunk(pieces, dictionaries=False) for pieces, _ in self._cut())

    def encoded(
        self,
        encode: Callable[[pa.RecordBatch, int], T],
        cells: int | None = None,
        *,
        dictionaries: bool = False,
    ) -> Iterator[T]:
        """What threads make of each chunk and the number of rows before it, in order.

        With `dictionaries`, text that comes dictionary-encoded stays so where it repeats within the chunk.
        """
        return in_threads(
            lambda cut: encode(self._chunk(cut[0], dictionaries=dictionaries), cut[1]), self._cut(cells)
        )

    def _cut(self, cells: int | None = None) -> Iterator[tuple[list[pa.RecordBatch], int]]:
        """Each chunk's pieces and the number of rows before it. A chunk has roughly so many cells."""
        size, before, rows = max(1, (cells or _CELLS_PER_CHUNK) // len(self.columns)), 0, 0
        waiting: list[pa.RecordBatch] = []
        for batch in filter(len, self.batches):
            step = ceil(len(batch) / ceil(len(batch) / size))
            for start in range(0, len(batch), step):
                waiting.append(batch.slice(start, step))
                if 2 * (rows := rows + len(waiting[-1])) >= size:
                    yield waiting, before
                    waiting, before, rows = [], before + rows, 0
        if waiting:
            yield waiting, before

    def _chunk(self, pieces: Sequence[pa.RecordBatch], *, dictionaries: bool) -> pa.RecordBatch:
        columns = []
        for column, *cells in zip(self.columns, *(piece.columns for piece in pieces), strict=True):
            if not (dictionaries and all(map(_repeats, cells))):
                kind = arrow_type(column)
                cells = [each if each.type == kind else each.cast(kind) for each in cells]
            columns.append(cells[0] if len(cells) == 1 else pa.concat_arrays(cells))
        return pa.record_batch(columns, [column.name for column in self.columns])


def _repeats(cells: pa.Array) -> bool:
    return pa.types.is_dictionary(cells.type) and 2 * len(cells.dictionary) <= len(cells)


def shown_columns(table: StagedTable) -> list[Column]:
    """`container_id` is left out where all rows come from one container."""
    return [column for column in table.columns if table.stacked or column.name != CONTAINER_ID]


def positions_of(some: Sequence[Column], columns: Sequence[Column]) -> list[int]:
    positions = {column.name: position for position, column in enumerate(columns)}
    return [positions[column.name] for column in some]


def staged_rows(table: StagedTable, files: Sequence[Path], check: Callable[[], object]) -> Rows:
    """From some of its staged files. `check` is called before each batch, and may raise to stop."""
    shown = shown_columns(table)
    positions = list(map(str, positions_of(shown, table.columns)))

    def read() -> Iterator[pa.RecordBatch]:
        for file in files:
            if file.suffix == ARROW:
                yield from read_arrow(file).select(positions).to_batches()
                continue
            with pq.ParquetFile(file) as source:
                yield from source.iter_batches(max(1, _CELLS_PER_CHUNK // len(shown)), columns=positions)

    def batches() -> Iterator[pa.RecordBatch]:
        with closing(ahead(read(), _BATCHES_AHEAD)) as coming:
            for batch in coming:
                check()
                yield batch

    return Rows(table.title, shown, row_count(files), batches(), table.formats)


def row_count(files: Sequence[Path]) -> int:
    return sum(len(read_arrow(f)) if f.suffix == ARROW else pq.read_metadata(f).num_rows for f in files)


def read_arrow(file: Path) -> pa.Table:
    """Nothing is copied, and only the columns that are used come into memory."""
    with pa.memory_map(str(file)) as source:
        return pa.ipc.open_file(source).read_all()


def joined(*pieces: pa.Array | str, separator: str = "", skip_nulls: bool = False) -> pa.Array:
    """Row by row. A NULL piece makes the whole NULL, unless such pieces are taken as empty."""
    return pc.binary_join_element_wise(
        *pieces, separator, null_handling="replace" if skip_nulls else "emit_null"
    )


def content(texts: pa.Array) -> pa.Buffer:
    """All the texts' bytes in a row, without a copy."""
    data, edges = texts.buffers()[2], offsets(texts)
    return data[edges[0] : edges[-1]] if data else pa.py_buffer(b"")


def offsets(texts: pa.Array) -> np.ndarray:
    """Where each text starts in its buffer, and where the last one ends."""
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def stored(cells: pa.Array) -> np.ndarray:
    """The bits of numbers or dates as integers, without a copy. Those of NULLs mean nothing."""
    step = 2 if pa.types.is_decimal128(cells.type) else 1  # Its 18 digits lie in the lower half.
    bits = np.frombuffer(
        cells.buffers()[1], f"<i{cells.type.byte_width // step}", step * (cells.offset + len(cells))
    )
    return bits[step * cells.offset :: step]


def holds_any(texts: pa.Array, marks: Iterable[str]) -> bool:
    """A quick look, by which most columns are spared a search cell by cell."""
    data = content(texts).to_pybytes()
    return any(mark.encode() in data for mark in marks)


def past_15_digits(numbers: pa.Array) -> pa.Array:
    """Which of these numbers, given as text, a float would round."""
    return pc.match_substring_regex(numbers, _SIXTEEN_DIGITS)
