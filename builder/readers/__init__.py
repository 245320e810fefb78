"""A file, a frame or documents as typed Arrow batches, with a report of all that was guessed or changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from builder.model import codes as codes
from builder.model.base import Progress, silent
from builder.model.containers.container import Container
from builder.model.errors import ReadError
from builder.model.reading import ReadOptions
from builder.model.types.columns import Column
from builder.model.types.declared import Result, typed
from builder.model.types.values import Block
from builder.readers.contents import Contents, Documents, Table
from builder.readers.files import Spool, read_text
from builder.readers.formats import open_file
from builder.readers.formats.columnar import ExportExtract, open_frame
from builder.readers.formats.workbooks.sheet import Sheet, cropped
from builder.readers.inference import to_table
from builder.readers.inference.documents import flatten
from builder.readers.inference.names import column_names, lack_their_header
from builder.readers.inputs import Input, NamedFile, inputs_of, name_of
from builder.readers.reading import Reading, explained, folded, short
from builder.readers.union import union

__all__ = ["NamedFile", "Table", "lack_their_header", "read", "read_documents", "read_result", "read_text"]


@contextmanager
def read(
    data: Any,
    options: ReadOptions,
    *,
    previous: Container | None = None,
    appending: bool = False,
    progress: Progress = silent,
    export_extract: ExportExtract | None = None,
) -> Iterator[Table]:
    """Read a path, a glob, a binary file, a pandas or Polars frame, Arrow data, or a list of these.

    `previous` is the container's present version, whose options, guesses and column spellings carry over.
    """

    def read_one(each: Input, own: Reading) -> Table:
        contents: Contents = each.data
        if isinstance(each.data, Path):
            contents = open_file(each.data, own, export_extract)
        elif not isinstance(each.data, Sheet):
            contents = open_frame(each.data, own)
        table = to_table(cropped(contents, own) if isinstance(contents, Sheet) else contents, own)
        if not table.columns:
            raise ReadError("It holds no document with a field.")
        if not isinstance(each.data, Path | Sheet) and not (own.appending or own.given.source_column):
            return table  # What was remembered for files would only add a column that says "DataFrame".
        table = _with_constant(table, "source_column", each.label, own)
        return _with_constant(table, "sheet_column", own.sheet, own)

    reading = Reading(name_of(data), options, previous, appending, progress)
    with reading.stack:
        inputs, files = inputs_of(data, reading)
        if len(inputs) > 1:
            table = union(inputs, read_one, reading)
        else:
            reading.source = short(inputs[0].name, 255)
            with explained(reading):
                table = read_one(inputs[0], reading)
        yield replace(table, batches=_explaining(table.batches, reading), files=files)


@contextmanager
def read_documents(
    documents: Iterable[Mapping[str, Any] | Block],
    source: str,
    *,
    previous: Container | None = None,
    progress: Progress = silent,
) -> Iterator[Table]:
    """Read a collection's documents. With none, the table is empty and keeps the columns of `previous`."""
    reading = Reading(source, ReadOptions(), progress=progress)
    with reading.stack:
        with explained(reading):
            table = flatten(Documents(documents, is_json=False), reading)
        if not table.columns:
            reading.add(codes.LAYOUT.note(f"No document of `{source}` matches, so the container is empty."))
            known = previous.columns if previous else [Column(name="_id", type="string")]
            columns = [Column(name=c.name, type=c.type, scale=c.scale, zoned=c.zoned) for c in known]
            table = replace(table, columns=columns, batches=iter(()))
        yield replace(table, batches=_explaining(table.batches, reading))


@contextmanager
def read_result(
    result: Result, source: str, previous: Sequence[Column] = (), progress: Progress = silent
) -> Iterator[Table]:
    """Read a query's rows, with the types that its database declares."""
    reading = Reading(source, ReadOptions(), progress=progress)

    def chunks(rows: int = 0) -> Iterator[Any]:
        for chunk in result.chunks:
            yield chunk
            progress(f"Reading {reading.source}: {(rows := rows + len(chunk[0])):,} rows", None)

    counted = replace(result, chunks=chunks())
    with reading.stack:
        with explained(reading):
            names, kept = column_names(result.names, reading), partial(Spool, reading.stack)
            columns, batches = typed(counted, names, previous, reading.in_column, kept)
        yield Table(columns, _explaining(batches, reading), reading.report)


def _with_constant(table: Table, option: str, text: str | None, reading: Reading) -> Table:
    """Adds the column that the option names, if it is set."""
    if not (name := getattr(reading.options, option)):
        return table
    if folded(name) in {folded(column.name) for column in table.columns}:
        if getattr(reading.given, option):
            taken = f"It has a column `{short(name)}` already, so the new one needs another name."
            raise ReadError(taken).fixed_by({option: None})
        return table
    cell = pa.scalar(text, pa.string())
    batches = (batch.append_column(name, pa.repeat(cell, batch.num_rows)) for batch in table.batches)
    return replace(table, columns=[*table.columns, Column(name=name, type="string")], batches=batches)


def _explaining(batches: Iterable[pa.RecordBatch], reading: Reading) -> Iterator[pa.RecordBatch]:
    with explained(reading):
        yield from batches
