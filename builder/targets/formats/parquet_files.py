"""Parquet, with the very types of the columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from builder.model.types.arrow import arrow_schema, without_idle_words
from builder.model.types.columns import Column
from builder.targets.formats.base import FileFormat
from builder.targets.rows import Rows

_CELLS_PER_ROW_GROUP = 2_000_000
_ROWS_PER_PAGE = 131_072
"""Arrow goes through a column's dictionary for the statistics of each page."""
_SAMPLED_ROWS = 2_000


class Parquet(FileFormat):
    suffix = ".parquet"

    def write(self, file: Path, tables: Sequence[Rows]) -> None:
        [rows] = tables
        chunks = rows.encoded(_compact, _CELLS_PER_ROW_GROUP, dictionaries=True)
        chunk = next(chunks, None)
        schema = chunk.schema if chunk else arrow_schema(rows.columns)
        with pq.ParquetWriter(
            file,
            schema,
            use_dictionary=_repeating(chunk) if chunk else False,
            store_schema=False,  # Or readers would take encoded text for categories.
            write_batch_size=_ROWS_PER_PAGE,
            max_rows_per_page=_ROWS_PER_PAGE,
        ) as writer:
            while chunk:
                writer.write_batch(chunk.cast(schema))
                chunk = next(chunks, None)

    def read_back(
        self, file: Path, number: int, columns: Sequence[Column], wanted: Sequence[int]
    ) -> Iterator[list[pa.Array]]:
        with pq.ParquetFile(file) as source:
            # By position, since a name with a dot would be taken for a path.
            for group in range(source.num_row_groups):
                table = source.reader.read_row_group(group, list(wanted))
                yield from (batch.columns for batch in table.to_batches())


def _compact(chunk: pa.RecordBatch, before: int) -> pa.RecordBatch:
    """A dictionary goes into the file as it is."""
    return pa.record_batch(list(map(without_idle_words, chunk.columns)), chunk.schema.names)


def _repeating(chunk: pa.RecordBatch) -> list[str]:
    """A dictionary of values that seldom repeat takes long to build, and is then given up."""
    sample = chunk[:_SAMPLED_ROWS]
    columns = zip(sample.schema.names, sample.columns, strict=True)
    return [name for name, cells in columns if len(cells.unique()) <= 0.9 * len(sample)]
