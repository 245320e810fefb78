"""From a format's contents to a typed table: find the table, then type its cells."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from builder.model import codes as codes
from builder.model.types.values import GEOMETRY
from builder.model.wording import count
from builder.readers import limits
from builder.readers.contents import Cells, Contents, Documents, Frame, Stream, Table
from builder.readers.inference.arrow import type_frame, type_stream
from builder.readers.inference.documents import flatten
from builder.readers.inference.grids import type_grid
from builder.readers.inference.totals import TotalFinder, hints_at_total
from builder.readers.reading import Reading

_HEAD_ROWS = 20_000


def to_table(contents: Contents, reading: Reading) -> Table:
    if isinstance(contents, Stream):
        return _with_totals_questioned(type_stream(contents, reading), reading)
    if isinstance(contents, Frame):
        return _with_totals_questioned(type_frame(contents, reading), reading, contents)
    if isinstance(contents, Documents):
        table = flatten(contents, reading)
        for column in table.columns if contents.is_json else ():
            if column.name.endswith(("geometry.coordinates", "geometry.geometries")):
                reading.in_column(column.name, GEOMETRY)
        return _with_totals_questioned(table, reading) if contents.is_json else table
    return type_grid(contents, reading)


def _with_totals_questioned(table: Table, reading: Reading, whole: Frame | None = None) -> Table:
    """A program has made the rows of a frame, Parquet or JSON, so none is left out.

    They are searched only if the first or last row hints at a total, or the last row lacks a label.
    Without the `whole` frame, those are the rows of its head.
    """

    def batches() -> Iterator[pa.RecordBatch]:
        if not (head := _head(table.batches)):
            return
        columns = zip(table.columns, (whole or pa.Table.from_batches(head)).columns, strict=True)
        texts = [cells for column, cells in columns if column.type == "string"]
        ends = [str(cells[i]).encode(errors="replace") for cells in texts if len(cells) for i in (0, -1)]
        is_labelled = hints_at_total(pa.array(ends, pa.string())).any()
        if not is_labelled and not (texts and _ends_in_a_gap(texts[0])):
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


def _ends_in_a_gap(cells: Cells) -> bool:
    if len(cells) < 3:
        return False
    above, last = (cell.as_py() if isinstance(cell, pa.Scalar) else cell for cell in (cells[-2], cells[-1]))
    return isinstance(above, str) and not (isinstance(last, str) and last)
