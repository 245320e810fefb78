"""Storing a table as its difference from stored parts, in the table's own order of rows."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from builder.model.containers.container import Part
from builder.model.containers.edits import Edit
from builder.model.containers.rows import common_rows
from builder.model.errors import DamagedError
from builder.store.containers import parts as limits
from builder.store.containers.parts import Parts, cut

_PATIENCE = 4
"""After so many full parts in a row that are not found, the table is taken to be another one."""


class _Unstored:
    """The table's rows that no part holds yet. They are read only as far as somebody looks."""

    def __init__(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> None:
        self._batches, self._read = iter(batches), schema.empty_table()

    def head(self, rows: int) -> pa.Table:
        while self._read.num_rows < rows and self._read.nbytes < 4 * limits.PART_BYTES:
            if (batch := next(self._batches, None)) is None:
                break
            self._read = pa.Table.from_batches([*self._read.to_batches(), batch], self._read.schema)
        return self._read[:rows]

    def take(self, rows: int) -> pa.Table:
        taken = self.head(rows)
        self._read = self._read[taken.num_rows :]
        return taken

    def rest(self) -> Iterator[pa.RecordBatch]:
        yield from self.take(self._read.num_rows).to_batches()
        yield from self._batches


def matched(
    parts: Parts, batches: Iterable[pa.RecordBatch], schema: pa.Schema, existing: Sequence[Part]
) -> list[Part]:
    """Each existing part is sought among the next rows, and is then used as it is, edited or left out."""
    unstored, missed = _Unstored(batches, schema), 0
    result: list[Part] = []

    def write(rows: Iterable[pa.RecordBatch]) -> None:
        result.extend(parts.write(batch, existing) for batch in cut(rows))

    for part in existing:
        if missed >= _PATIENCE * limits.PART_ROWS or not unstored.head(1).num_rows:
            break
        try:
            stored = parts.read(part)
        except DamagedError:
            write(unstored.take(part.rows).to_batches())
            continue
        if stored.schema.types != schema.types:
            break
        stored = stored.rename_columns(schema.names)
        if stored.equals(unstored.head(part.rows)):
            unstored.take(part.rows)
            result.append(part)
            missed = 0
            continue
        if part.size < limits.LEAST_EDITED_BYTES and part.base is None:
            continue
        kept, places = common_rows(stored, unstored.head(2 * part.rows + 1000))
        if len(kept) < part.rows / 2:
            missed += part.rows
            continue
        if places[0] > part.rows / 8:
            write(unstored.take(places[0]).to_batches())
            places = places - places[0]
        result += parts.edit(part, Edit.keeping(part.rows, kept, places, unstored.take(places[-1] + 1)))
        missed = 0
    write(unstored.rest())
    return result
