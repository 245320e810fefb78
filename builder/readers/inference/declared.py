"""A query's result as a `Table`."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from builder.model import codes as codes
from builder.model.types.arrow import arrow_schema
from builder.model.types.columns import Column
from builder.model.types.declared import ArrowColumn, ObjectColumn, Result, settled_cells
from builder.readers.contents import Table
from builder.readers.files import Spool
from builder.readers.inference.names import column_names
from builder.readers.reading import Reading


def type_result(result: Result, previous: Sequence[Column], reading: Reading) -> Table:
    """A column with neither a declared type nor a value keeps the type that it has in `previous`."""
    names, known = column_names(result.names, reading), {column.name: column for column in previous}
    kind = ArrowColumn if result.is_arrow else ObjectColumn
    typed = [
        kind(name, declared, reading.in_column) for name, declared in zip(names, result.columns, strict=True)
    ]

    def added() -> Iterator[pa.RecordBatch]:
        rows = 0
        for chunk in result.chunks:
            yield pa.record_batch([each.add(cells) for each, cells in zip(typed, chunk, strict=True)], names)
            reading.progress(f"Reading {reading.source}: {(rows := rows + len(chunk[0])):,} rows", None)

    batches = added() if all(each.is_certain for each in typed) else Spool(reading.stack, added())
    columns = [
        each.settle((batch.column(n) for batch in batches), known.get(each.name))
        for n, each in enumerate(typed)
    ]
    schema = arrow_schema(columns)
    arrays = (list(map(settled_cells, batch.columns, columns)) for batch in batches)
    return Table(columns, (pa.record_batch(each, schema=schema) for each in arrays), reading.report)
