"""From a format's contents to a typed table: find the table, then type its cells."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from builder.model import codes as codes
from builder.model.wording import count
from builder.readers.contents import Contents, Documents, Stream, Table
from builder.readers.inference.arrow import type_stream
from builder.readers.inference.documents import flatten
from builder.readers.inference.grids import type_grid
from builder.readers.inference.totals import TotalFinder
from builder.readers.inference.totals.labels import hints_at_total
from builder.readers.reading import Reading


def to_table(contents: Contents, reading: Reading) -> Table:
    if not isinstance(contents, Stream | Documents):
        return type_grid(contents, reading)
    table = type_stream(contents, reading) if isinstance(contents, Stream) else flatten(contents, reading)
    return replace(table, batches=_with_totals_questioned(table, reading))


def _with_totals_questioned(table: Table, reading: Reading) -> Iterator[pa.RecordBatch]:
    """A program has made the rows of a frame, Parquet or JSON, so none is left out.

    They are searched only if the first or last row hints at a total, or the last row lacks a label.
    """
    finder, done = TotalFinder(table.columns, "ends"), 0
    texts = [column.name for column in table.columns if column.type == "string"]
    ends: list[dict[str, str]] = []  # The labels of the first row, and of the last two.
    for batch in table.batches:
        finder.add(batch, pa.arange(done + 1, (done := done + batch.num_rows) + 1))
        ends += batch.select(texts)[:1].to_pylist() if not ends else []
        ends[1:] = [*ends[1:], *batch.select(texts)[-2:].to_pylist()][-2:]
        yield batch
    if len(ends) < 3:
        return
    first, above, last = (list(row.values()) for row in ends)
    if texts and (hints_at_total(pa.array(first + last, pa.string())).any() or (above[0] and not last[0])):
        totals = finder.find()
        if rows := sorted([*totals.sure, *totals.possible]):
            text = (
                f"The data seems to have {count(len(rows), 'total row')}, the first at position "
                f"{rows[0] - 1:,} (`{totals.quoted[rows[0]]}`). If a total row is kept, sums count the same "
                "amounts twice."
            )
            reading.add(codes.TOTAL_ROW.question(text, rows=len(rows), span=(rows[0] - 1, rows[-1])))
