"""A file, a frame or documents as typed Arrow batches, with a report of all that was guessed or changed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from builder.model.containers.container import Container
from builder.model.errors import ReadError
from builder.model.progress import Progress, silent
from builder.model.reading import ReadOptions
from builder.model.types.columns import Column
from builder.readers import formats, inference
from builder.readers.contents import Contents, Documents
from builder.readers.findings import Findings, explained, short
from builder.readers.formats.extracts import ExportExtract
from builder.readers.formats.frames import open_frame
from builder.readers.formats.workbooks.cropping import cropped
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.inference.names import folded, lack_their_header
from builder.readers.inputs import Input, inputs_of, name_of
from builder.readers.table import Table
from builder.readers.text import read_text
from builder.readers.union import union

__all__ = ["Table", "lack_their_header", "read", "read_documents", "read_text"]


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

    def read_one(each: Input, own: Findings, stack: ExitStack) -> Table:
        contents = _contents(each, own, stack, progress, export_extract)
        table = inference.to_table(contents, own, stack, progress)
        if not table.columns:
            raise ReadError("It holds no document with a field.")
        if each.is_frame and not (own.appending or own.given.source_column):
            return table  # What was remembered for files would only add a column that says "DataFrame".
        table = _with_constant(table, "source_column", each.label, own)
        return _with_constant(table, "sheet_column", own.sheet, own)

    findings = Findings(name_of(data), options, previous, appending)
    with ExitStack() as stack:
        inputs = inputs_of(data, findings, stack, progress)
        if len(inputs) > 1:
            table = union(inputs, read_one, findings, stack)
        else:
            (only,) = inputs
            findings.source = short(only.name, 255)
            with explained(findings):
                table = read_one(only, findings, stack)
        yield replace(table, batches=_explaining(table.batches, findings))


@contextmanager
def read_documents(
    documents: Iterable[Mapping[str, Any]],
    source: str,
    *,
    previous: Container | None = None,
    progress: Progress = silent,
) -> Iterator[Table]:
    """Read a collection's documents. With none, the table is empty and keeps the columns of `previous`."""
    findings = Findings(source, ReadOptions())
    with ExitStack() as stack:
        with explained(findings):
            table = inference.to_table(Documents(documents, is_json=False), findings, stack, progress)
        if not table.columns:
            findings.warn(f"No document of `{source}` matches, so the container is empty.")
            known = previous.columns if previous else [Column(name="_id", type="string")]
            columns = [Column(name=c.name, type=c.type, scale=c.scale, zoned=c.zoned) for c in known]
            table = replace(table, columns=columns, batches=iter(()))
        yield replace(table, batches=_explaining(table.batches, findings))


def _contents(
    each: Input,
    findings: Findings,
    stack: ExitStack,
    progress: Progress,
    export_extract: ExportExtract | None,
) -> Contents:
    if isinstance(each.data, Sheet):
        findings.sheet = short(each.data.name)
        return cropped(each.data, findings)
    if each.is_frame:
        return open_frame(each.data, findings)
    return formats.open_file(each.data, findings, stack, progress, export_extract)


def _with_constant(table: Table, option: str, text: str | None, findings: Findings) -> Table:
    """Adds the column that the option names, if it is set."""
    if not (name := getattr(findings.options, option)):
        return table
    if folded(name) in {folded(column.name) for column in table.columns}:
        if getattr(findings.given, option):
            raise ReadError(f"It has a column `{short(name)}` already. Give {option} another name.")
        return table
    cell = pa.scalar(text, pa.string())
    batches = (batch.append_column(name, pa.repeat(cell, batch.num_rows)) for batch in table.batches)
    return replace(table, columns=[*table.columns, Column(name=name, type="string")], batches=batches)


def _explaining(batches: Iterable[pa.RecordBatch], findings: Findings) -> Iterator[pa.RecordBatch]:
    with explained(findings):
        yield from batches
