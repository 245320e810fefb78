"""Documents as a table: nested fields become dotted columns, and arrays JSON text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from builder.model import codes as codes
from builder.model.types import values
from builder.model.types.arrow import arrow_schema
from builder.model.types.columns import ORDERS, Column
from builder.model.types.values import Block
from builder.readers import limits
from builder.readers.contents import CODE_NAME, Documents, Table
from builder.readers.files import Spool
from builder.readers.inference.cells.convert import convert
from builder.readers.inference.cells.decide import Conversion, decide, doubt_century
from builder.readers.inference.cells.survey import Counts, Surveyed, iso_dates, survey, without_markers
from builder.readers.inference.names import column_names, named_by
from builder.readers.reading import Reading

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 2_000_000


class _Field:
    """One path into the documents. It is a column once any document has a plain value there."""

    def __init__(self, path: tuple[str, ...]) -> None:
        self.path, self.key = path, repr(path)
        self.children: dict[str, _Field] = {}
        self.pending: list[Any] = []
        self.column = values.ValueColumn()
        self.markers = 0
        """Texts such as `n/a`. They have no say in its type, which tells whether they mean no value."""
        self.spelled: Counts = Counter()
        """What its other texts could be, for as long as all could be numbers or dates."""

    def arrow_fields(self) -> list[pa.Field] | None:
        """Of its children. None if one has had values of several types."""
        fields = []
        for key, child in self.children.items():
            kind = child.column.arrow_type
            if child.children:
                nested = child.arrow_fields() if kind == pa.null() else None
                kind = nested and pa.struct(nested)
            if kind is None:
                return None
            fields.append(pa.field(key, kind))
        return fields

    def leaves(self) -> Iterator["_Field"]:
        for child in self.children.values():
            yield from child.leaves() if child.children else [child]


class _Flattener:
    def __init__(self, spool: Spool, markers: list[str] | None) -> None:
        """Without `markers`, texts are just texts."""
        self.fields: dict[_Field, None] = {}
        self.rows = 0
        self._spool, self._markers = spool, markers
        self._numeric = {float(each): each for each in markers or () if re.fullmatch(r"-?\d+(\.\d+)?", each)}
        """A marker such as `-999` also stands for that number."""
        self._root = _Field(())
        self._pending_rows = self._pending_bytes = 0

    def add(self, document: Mapping[str, Any]) -> None:
        self._walk(document, self._root)
        self.rows += 1
        self._pending_rows += 1
        is_full = self._pending_rows >= _CHUNK_ROWS or self._pending_rows * len(self.fields) > _CHUNK_CELLS
        if is_full or self._pending_bytes > limits.BATCH_BYTES:
            self.flush()

    def add_block(self, block: Block) -> None:
        """In Arrow if the block brings no new field or type, and else document by document."""
        self.flush()
        known = self._root.arrow_fields()
        if not known or self._numeric or (table := block.as_table(pa.schema(known))) is None:
            for document in block.documents:
                self.add(document)
            return
        leaves = zip(self._root.leaves(), table.columns, strict=True)
        chunks = {field: field.column.add_typed(cells.combine_chunks()) for field, cells in leaves}
        self._keep(chunks, len(table))
        self.rows += len(table)

    def _walk(self, document: Mapping[str, Any], parent: _Field) -> None:
        if len(parent.path) > values.NESTING:
            raise values.too_deep()
        row = self._pending_rows
        for key, value in document.items():
            if (field := parent.children.get(key)) is None:
                field = parent.children[key] = _Field((*parent.path, key))
            if isinstance(value, dict) and value:
                self._walk(value, field)
                continue
            if not field.pending:
                self.fields[field] = None
                limits.check_width(len(self.fields))
            if isinstance(value, (dict, list)):
                value = None if value == {} else values.json_text(value)
            if isinstance(value, (str, bytes)):
                self._pending_bytes += len(value)
            if len(field.pending) < row:
                field.pending += [None] * (row - len(field.pending))
            field.pending.append(value)

    def flush(self) -> None:
        chunks = {}
        for field in (field for field in self.fields if field.pending):
            cells, field.pending = field.pending + [None] * (self._pending_rows - len(field.pending)), []
            if self._numeric:
                cells = [self._numeric.get(c, c) if type(c) in (int, float) else c for c in cells]
            chunks[field] = field.column.add(cells)
        if self._pending_rows:
            self._keep(chunks, self._pending_rows)
        self._pending_rows = self._pending_bytes = 0

    def _keep(self, chunks: dict[_Field, pa.Array], rows: int) -> None:
        for field, chunk in chunks.items():
            if self._markers is None or not pa.types.is_string(chunk.type):
                continue
            texts = without_markers(chunk, self._markers)
            found = texts.null_count - chunk.null_count
            field.markers += found
            field.column.kinds -= Counter(text=found)
            if max(field.spelled[way] for way in ("number.", "number,", *ORDERS)) == field.spelled["filled"]:
                field.spelled += survey(without_markers(texts, [""]), (), False, prose=False)[0]
        by_key = {field.key: chunk for field, chunk in chunks.items()}
        self._spool.add(pa.record_batch({"rows": pa.nulls(rows)} | by_key))


def flatten(source: Documents, reading: Reading) -> Table:
    """Reads all documents before it returns, since the last may bring a new field or type.

    JSON has no dates, so in a file they and markers such as `n/a` are read from its strings, as in any file.
    """
    spool, markers = Spool(reading.stack), reading.options.markers if source.is_json else None
    flattener = _Flattener(spool, markers)
    for document in source.documents:
        if isinstance(document, Block):
            flattener.add_block(document)
        else:
            flattener.add(document)
        if isinstance(document, Block) or flattener.rows % _CHUNK_ROWS == 0:
            reading.progress(f"Reading {reading.source}: {flattener.rows:,} documents", None)
    flattener.flush()

    # A null in the place of a nested document is no column of its own.
    found = [field for field in flattener.fields if field.column.kinds or field.markers or not field.children]
    fields = dict(zip(column_names([".".join(field.path) for field in found], reading), found, strict=True))
    as_written = named_by("text_columns", list(fields), reading)
    typed = {name: field for name, field in fields.items() if name not in as_written}
    settled = {name: field.column.settle(name, reading.in_column) for name, field in typed.items()}
    dates = _dates_among_strings(typed, reading) if source.is_json else {}
    settled |= {name: conversion.column for name, conversion in dates.items()}
    columns = [settled.get(name) or Column(name=name, type="string") for name in fields]
    reading.note_markers(Counter({c.name: fields[c.name].markers for c in columns if c.type != "string"}))

    def cells(chunk: pa.Array, column: Column) -> pa.Array:
        if column.type != "string" and pa.types.is_string(chunk.type) and markers is not None:
            chunk = without_markers(chunk, ["", *markers])
            if column.name in dates and chunk.null_count < len(chunk):
                _, chunk = iso_dates(chunk) or (None, chunk)
                return convert(chunk, pa.nulls(len(chunk)), dates[column.name], reading)
        return values.convert(chunk, column)

    def batches() -> Iterator[pa.RecordBatch]:
        schema = arrow_schema(columns)
        for batch in spool:
            chunks = dict(zip(batch.schema.names, batch.columns, strict=True))
            arrays = [cells(chunks.get(fields[c.name].key, chunks["rows"]), c) for c in columns]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    return Table(columns, batches(), reading.report)


def _dates_among_strings(fields: dict[str, _Field], reading: Reading) -> dict[str, Conversion]:
    """Also says which strings could be more than text. A program that quotes a number may mean a code."""
    dated = []
    for name, field in fields.items():
        column = Surveyed(name, field.spelled, reading)
        if name.endswith(("geometry.coordinates", "geometry.geometries")):
            column.tell(values.GEOMETRY)
        if set(field.column.kinds) != {"text"} or not column.values:
            continue
        if column.dates == column.values:
            dated.append(column)
        elif column.numbers == column.values and not CODE_NAME.search(name):
            text = "JSON strings hold numbers, and stay text. A datasource or a recipe can give them a type."
            column.tell(codes.KEPT_AS_TEXT.note(text, fixes=[column.keep_as_text]))
    conversions = decide(dated, None, reading)
    for column in (column for column in dated if conversions[column.name].column.type != "string"):
        column.guess("Strings are read as dates")
        if column.counts["short year"]:
            doubt_century(column, "and nothing confirms that")
    return conversions
