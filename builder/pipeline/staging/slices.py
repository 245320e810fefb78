"""Staged rows on disk, and their counts, sums and hashes as Arrow finds them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.util import hash_array

from builder.model.base import Frozen, new_id
from builder.model.definitions.layout import OutputColumn
from builder.model.runs.outputs import ARROW
from builder.model.runs.tallies import Tally, Total, combined
from builder.model.runs.totals import total
from builder.model.types.casting import as_text
from builder.targets.rows import read_arrow

_CELLS_PER_ROW_GROUP = 2_000_000
"""Hyper scans row groups in parallel, so even a small file needs several."""
_ROW_GROUPS_PER_FILE = 40


class Slice(Frozen):
    """Rows of one container that belong to one output. Columns are named by their position in it."""

    key: str
    container: str
    file: Path
    start: int | None
    """Its first row in an Arrow file that the groups of a split share. None for a file of its own."""
    tally: Tally
    nulls: list[int]
    """The columns that hold NULL."""

    def read(self, positions: Sequence[int] | None = None, *, whole_file: bool = False) -> pa.Table:
        """Text may be dictionary-encoded."""
        names = None if positions is None else [str(position) for position in positions]
        if self.file.suffix == ARROW:
            rows = read_arrow(self.file)
            rows = rows if whole_file else rows.slice(self.start or 0, self.tally.rows)
            return rows if names is None else rows.select(names)
        encoded = names or pq.read_schema(self.file).names
        with pq.ParquetFile(self.file, read_dictionary=encoded) as file:
            return file.read(names)


def by_container(slices: Sequence[Slice]) -> dict[str, Tally]:
    tallies = defaultdict(list)
    for slice_ in slices:
        tallies[slice_.container].append(slice_.tally)
    return {container: combined(found) for container, found in tallies.items()}


def decoded(rows: pa.Table) -> pa.Table:
    fields = [f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f for f in rows.schema]
    return rows.cast(pa.schema(fields))


def rows_as_text(rows: pa.Table) -> list[list[str | None]]:
    columns = [as_text(cells.combine_chunks()).to_pylist() for cells in decoded(rows).columns]
    return [list(row) for row in zip(*columns, strict=True)]


def write_arrow(rows: pa.RecordBatch, file: Path) -> Path:
    with pa.OSFile(str(file), "wb") as sink, pa.ipc.new_file(sink, rows.schema) as writer:
        writer.write_batch(rows)
    return file


def write_parquet(rows: pa.Table, file: Path) -> Path:
    with _writer(file, rows.schema) as writer:
        writer.write_table(rows, _row_group(rows))
    return file


def as_files(slices: Sequence[Slice], folder: Path, *, takes_arrow: bool) -> list[Path]:
    """Files that hold exactly these rows."""
    if all(each.start is None and (takes_arrow or each.file.suffix != ARROW) for each in slices):
        return [slice_.file for slice_ in slices]
    return gathered(slices, folder)


def gathered(slices: Sequence[Slice], folder: Path, positions: Sequence[int] | None = None) -> list[Path]:
    """The rows in a few files, since each costs Hyper a millisecond and stays open."""
    folder.mkdir(parents=True, exist_ok=True)
    files, row_groups = [], _row_groups(slices, positions)
    for first in row_groups:
        files.append(folder / f"{new_id()}.parquet")
        with _writer(files[-1], first.schema) as writer:
            for rows in chain([first], islice(row_groups, _ROW_GROUPS_PER_FILE - 1)):
                writer.write_table(rows, _row_group(rows))
    return files


def _row_groups(slices: Sequence[Slice], positions: Sequence[int] | None) -> Iterator[pa.Table]:
    """Decoded, or every small file would carry whole parts' dictionaries."""
    waiting: list[pa.Table] = []
    rows = 0
    for slice_ in slices:
        waiting.append(decoded(slice_.read(positions)))
        rows += slice_.tally.rows
        if rows >= _row_group(waiting[0]) or slice_ is slices[-1]:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0


def _row_group(rows: pa.Table) -> int:
    return max(1, _CELLS_PER_ROW_GROUP // int(rows.num_columns))


def _writer(file: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Uncompressed, since the file is read once and soon."""
    repeating = [f.name for f in schema if not (pa.types.is_floating(f.type) or pa.types.is_decimal(f.type))]
    return pq.ParquetWriter(
        file, schema, compression="none", use_dictionary=repeating, write_statistics=False, store_schema=False
    )


_NULL_HASH = np.uint64(0x9E3779B97F4A7C15)
_ODD = np.uint64(0xD1342543DE82EF95)
_NUMBERS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
_ROWS_SUMMED = 100
_SUM_TOLERANCE = 1e-3
"""Exports round each cell by itself."""


def totals(batch: pa.RecordBatch, columns: Sequence[OutputColumn]) -> dict[str, Total]:
    return {c.name: total(cells, c) for c, cells in zip(columns, batch.columns, strict=True) if c.summed}


def sums_of_the_others(metrics: Sequence[pa.Array]) -> list[int]:
    """Which metrics are, in each of the first rows, the sum of the others, of which two or more count."""
    if len(metrics) < 3 or not any(test(metrics[0].type) for test in _NUMBERS):
        return []
    alike = groupby((cells.slice(0, _ROWS_SUMMED) for cells in metrics), lambda cells: cells.type)
    heads = [pa.concat_arrays(list(some)).cast(pa.float64(), safe=False) for _, some in alike]
    table = pa.concat_arrays(heads).fill_null(0).to_numpy().reshape(len(metrics), -1)
    if np.count_nonzero(table.any(axis=1)) < 3:
        return []
    with np.errstate(all="ignore"):
        close = np.isclose(table, table.sum(axis=0) - table, rtol=_SUM_TOLERANCE)
    return list(map(int, (close.all(axis=1) & table.any(axis=1)).nonzero()[0]))


def row_hashes(batch: pa.RecordBatch) -> np.ndarray:
    """One number per row. Their sum identifies a set of rows in any order."""
    hashes = np.zeros(batch.num_rows, np.uint64)
    for cells in batch.columns:
        hashes *= _ODD
        hashes += _cell_hashes(cells)
    return hash_array(hashes)


def _cell_hashes(cells: pa.Array) -> np.ndarray:
    if pa.types.is_decimal(cells.type) or pa.types.is_string(cells.type):
        cells = cells.cast(pa.string()).dictionary_encode()
    if pa.types.is_dictionary(cells.type):
        known = hash_array(cells.dictionary.to_numpy(zero_copy_only=False), categorize=False)
        return np.append(known, _NULL_HASH)[cells.indices.fill_null(len(known)).to_numpy()]
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.int32())
    bits = cells.view(pa.uint64() if cells.type.bit_width == 64 else pa.uint32()).cast(pa.uint64())
    return np.where(cells.is_valid(), hash_array(bits.fill_null(0).to_numpy()), _NULL_HASH)
