"""Parquet, with the very types of the columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from builder.model.types.arrow import arrow_schema, without_idle_words
from builder.model.types.columns import Column
from builder.targets.formats.base import FileFormat
from builder.targets.formats.parquet_joining import join
from builder.targets.rows import Rows

_CELLS_PER_ROW_GROUP = 2_000_000
_ROWS_PER_PAGE = 131_072
"""Arrow goes through a column's dictionary for the statistics of each page."""
_SAMPLED_ROWS = 2_000


class Parquet(FileFormat):
    suffix = ".parquet"

    def write(self, file: Path, tables: Sequence[Rows]) -> None:
        [rows] = tables
        if not rows.count:
            pq.write_table(arrow_schema(rows.columns).empty_table(), file, store_schema=False)
            return
        with file.open("wb") as sink:
            join(rows.encoded(_encoded, _CELLS_PER_ROW_GROUP, dictionaries=True), sink)

    def read_back(
        self, file: Path, number: int, columns: Sequence[Column], wanted: Sequence[int]
    ) -> Iterator[list[pa.Array]]:
        with pq.ParquetFile(file) as source:
            # By position, since a name with a dot would be taken for a path.
            for group in range(source.num_row_groups):
                table = source.reader.read_row_group(group, list(wanted))
                yield from (batch.columns for batch in table.to_batches())


def _encoded(chunk: pa.RecordBatch, before: int) -> pa.Buffer:
    """A file of one row group. A dictionary goes into it as it is."""
    pq.write_table(
        pa.table(list(map(without_idle_words, chunk.columns)), chunk.schema.names),
        sink := pa.BufferOutputStream(),
        use_dictionary=_repeating(chunk),
        store_schema=False,  # Or readers would take encoded text for categories.
        write_page_index=False,  # Its offsets would not be moved.
        write_batch_size=_ROWS_PER_PAGE,
        max_rows_per_page=_ROWS_PER_PAGE,
    )
    return sink.getvalue()


def _repeating(chunk: pa.RecordBatch) -> list[str]:
    """A dictionary of values that seldom repeat takes long to build, and is then given up."""
    samples = {name: chunk[name][:_SAMPLED_ROWS].drop_null() for name in chunk.schema.names}
    return [name for name, cells in samples.items() if len(cells.unique()) <= 0.9 * len(cells)]
