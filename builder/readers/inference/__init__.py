"""From a format's contents to a typed table: find the table, then type its cells."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from builder.model import codes as codes
from builder.model.wording import count
from builder.readers import limits
from builder.readers.contents import Contents, Documents, Stream, Table
from builder.readers.inference.arrow import type_stream
from builder.readers.inference.documents import flatten
from builder.readers.inference.grids import type_grid
from builder.readers.inference.totals import TotalFinder, hints_at_total
from builder.readers.reading import Reading

_HEAD_ROWS = 20_000


def to_table(contents: Contents, reading: Reading) -> Table:
    if isinstance(contents, Stream):
        whole = contents.batches if isinstance(contents.batches, list) else []
        return _with_totals_questioned(type_stream(contents, reading), reading, whole)
    if isinstance(contents, Documents):
        return _with_totals_questioned(flatten(contents, reading), reading, [])
    return type_grid(contents, reading)


def _with_totals_questioned(table: Table, reading: Reading, whole: list[pa.RecordBatch]) -> Table:
    """A program has made the rows of a frame, Parquet or JSON, so none is left out.

    They are searched only if the first or last row hints at a total, or the last row lacks a label.
    Without the `whole` frame, those are the rows of its head.
    """

    def batches() -> Iterator[pa.RecordBatch]:
        if not (head := _head(table.batches)):
            return
        columns = zip(table.columns, pa.Table.from_batches(whole or head).columns, strict=True)
        texts = [cells for column, cells in columns if column.type == "string" and len(cells) > 1]
        is_labelled = hints_at_total(pa.array([str(c[i]) for c in texts for i in (0, -1)], pa.string())).any()
        ends_in_a_gap = any(isinstance(c[-2].as_py(), str) and not c[-1].as_py() for c in texts[:1])
        if not is_labelled and not ends_in_a_gap:
            yield from chain(head, table.batches)
            return
        finder, done = TotalFinder(table.columns, "labels" if is_labelled else "ends"), 0
        for batch in chain(head, table.batches):
            finder.add(batch, pa.arange(done + 1, (done := done + batch.num_rows) + 1))
            yield batch
        totals = finder.find()
        if rows := sorted([*totals.sure, *totals.possible]):
            text = (
                f"The data seems to have {count(len(rows), 'total row')}, the first at position "
                f"{rows[0] - 1:,} (`{totals.quoted[rows[0]]}`). If a total row is kept, sums count the same "
                "amounts twice."
            )
            reading.add(codes.TOTAL_ROW.question(text, rows=len(rows), span=(rows[0] - 1, rows[-1])))

    return replace(table, batches=batches())


def _head(batches: Iterator[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """Enough batches to reach the end of a small table."""
    head, rows, size = [], 0, 0
    for batch in batches:
        head.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows > _HEAD_ROWS or size > limits.BATCH_BYTES / 2:
            break
    return head
