"""Documents as a table: nested fields become dotted columns, and arrays JSON text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.model.types import values
from builder.model.types.arrow import arrow_schema
from builder.model.types.columns import ORDERS, Column
from builder.model.types.values import Block
from builder.readers import limits
from builder.readers.contents import CODE_NAME, Documents, Table
from builder.readers.files import Spool
from builder.readers.inference.arrow import column_of
from builder.readers.inference.names import column_names, named_by
from builder.readers.inference.survey import Counts, is_marker, iso_dates, survey
from builder.readers.reading import Reading, columns_named

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 2_000_000


class _Field:
    """One path into the documents. It is a column once any document has a plain value there."""

    def __init__(self, path: tuple[str, ...]) -> None:
        self.path = path
        self.children: dict[str, _Field] = {}
        self.pending: list[Any] = []
        self.is_column, self.column = False, values.ValueColumn()
        self.markers = 0
        self.spelled: Counts = Counter()
        """What the texts could be, for as long as all could be numbers or dates."""
        self.date_types: set[pa.DataType | None] = set()
        """The type of each chunk when read as ISO dates; None for a chunk that is something else."""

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
    def __init__(self, spool: Spool, find_dates: bool, markers: Iterable[str]) -> None:
        self.fields: list[_Field] = []
        self.rows = 0
        self._spool, self._find_dates, self._markers = spool, find_dates, frozenset(markers)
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
        if not known or (table := block.as_table(pa.schema(known))) is None:
            for document in block.documents:
                self.add(document)
            return
        chunks = {"rows": pa.nulls(len(table))}
        positions = {field: position for position, field in enumerate(self.fields)}
        for field, column in zip(self._root.leaves(), table.columns, strict=True):
            cells, markers = column.combine_chunks(), None
            may_have_markers = self._markers and pa.types.is_string(cells.type)
            if may_have_markers and (found := is_marker(cells, list(self._markers))).true_count:
                cells, markers = pc.if_else(found, None, cells), pc.if_else(found, cells, None)
            chunks |= self._noted(positions[field], field.column.add_typed(cells), markers)
        self._spool.add(pa.record_batch(chunks))
        self.rows += len(table)

    def _walk(self, document: Mapping[str, Any], parent: _Field) -> None:
        if len(parent.path) > values.NESTING:
            raise values.too_deep()
        row = self._pending_rows
        for key, value in document.items():
            field = parent.children.get(key)
            if field is None:
                field = parent.children[key] = _Field((*parent.path, key))
            if isinstance(value, dict) and value:
                self._walk(value, field)
                continue
            if not field.is_column:
                field.is_column = True
                self.fields.append(field)
                limits.check_width(len(self.fields))
            if isinstance(value, (dict, list)):
                value = None if value == {} else values.json_text(value)
            if isinstance(value, (str, bytes)):
                self._pending_bytes += len(value)
            if len(field.pending) < row:
                field.pending += [None] * (row - len(field.pending))
            field.pending.append(value)

    def flush(self) -> None:
        """Spool the pending rows, each field's chunk under the field's position."""
        chunks = {"rows": pa.nulls(self._pending_rows)}
        for position, field in enumerate(self.fields):
            if not field.pending:
                continue
            cells, field.pending = field.pending + [None] * (self._pending_rows - len(field.pending)), []
            markers = None
            if self._markers and not self._markers.isdisjoint(c for c in cells if type(c) is str):
                found = [c if type(c) is str and c in self._markers else None for c in cells]
                cells = [c if marker is None else None for c, marker in zip(cells, found, strict=True)]
                markers = pa.array(found, pa.string())
            chunks |= self._noted(position, field.column.add(cells), markers)
        if self._pending_rows:
            self._spool.add(pa.record_batch(chunks))
        self._pending_rows = self._pending_bytes = 0

    def _noted(self, position: int, chunk: pa.Array, markers: pa.Array | None) -> dict[str, pa.Array]:
        """What to spool. Markers are set aside, since only the column's type tells if they mean no value."""
        field, chunks = self.fields[position], {}
        if markers is not None:
            chunks[f"{position} markers"] = markers
            field.markers += len(markers) - markers.null_count
        if chunk.null_count < len(chunk):
            chunks[str(position)] = chunk
            is_text = pa.types.is_string(chunk.type)
            if self._find_dates and None not in field.date_types:
                field.date_types.add(found[1].type if is_text and (found := iso_dates(chunk)) else None)
            if self._find_dates and is_text and _could_be(field.spelled):
                texts = pc.if_else(pc.equal(chunk, ""), None, chunk)
                field.spelled += survey(texts, (), strip_flags=False, prose=False)[0]
        return chunks


def flatten(source: Documents, reading: Reading) -> Table:
    """Reads all documents before it returns, since the last may bring a new field or type.

    JSON has no dates, so in a file ISO text is read as dates, and markers such as `n/a` as in any file.
    """
    spool = Spool(reading.stack)
    flattener = _Flattener(spool, source.is_json, reading.options.markers if source.is_json else ())
    for document in source.documents:
        if isinstance(document, Block):
            flattener.add_block(document)
        else:
            flattener.add(document)
        if isinstance(document, Block) or flattener.rows % _CHUNK_ROWS == 0:
            reading.progress(f"Reading {reading.source}: {flattener.rows:,} documents", None)
    flattener.flush()

    # A null in the place of a nested document is no column of its own.
    found = enumerate(flattener.fields)
    fields = {str(i): f for i, f in found if f.column.kinds or f.markers or not f.children}
    names = column_names([".".join(field.path) for field in fields.values()], reading)
    as_written = named_by("text_columns", names, reading)
    named = zip(fields.values(), names, strict=True)
    settled = [(_settle(field, name, name in as_written, reading), field) for field, name in named]
    columns = [column for column, _ in settled]
    reading.note_markers(Counter({c.name: f.markers for c, f in settled if c.type != "string"}))
    if dated := [column.name for column, field in settled if _date_type(field)]:
        reading.guess("text_columns", None, f"ISO dates are read as dates in {columns_named(dated)}.")

    def batches() -> Iterator[pa.RecordBatch]:
        schema = arrow_schema(columns)
        for batch in spool:
            chunks = dict(zip(batch.schema.names, batch.columns, strict=True))
            arrays = [_cells(chunks, key, column) for key, column in zip(fields, columns, strict=True)]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    return Table(columns, batches(), reading.report)


def _cells(chunks: dict[str, pa.Array], key: str, column: Column) -> pa.Array:
    cells = values.convert(chunks.get(key, chunks["rows"]), column)
    markers = chunks.get(f"{key} markers")
    return pc.coalesce(cells, markers) if markers is not None and column.type == "string" else cells


def _could_be(counts: Counts) -> str | None:
    """What all of some texts could be read as."""
    if max(counts["number."], counts["number,"]) == counts["filled"]:
        return "numbers"
    return "dates" if max(counts[order] for order in ORDERS) == counts["filled"] else None


def _date_type(field: _Field) -> pa.DataType | None:
    if field.date_types == {pa.date32(), pa.timestamp("us")}:
        return pa.timestamp("us")
    return next(iter(field.date_types)) if len(field.date_types) == 1 else None


def _settle(field: _Field, name: str, as_written: bool, reading: Reading) -> Column:
    if as_written:
        field.date_types.clear()
        return Column(name=name, type="string")
    if (kind := _date_type(field)) is None:
        column = field.column.settle(name, reading.in_column)
        noun = _could_be(field.spelled) if column.type == "string" and field.spelled else None
        if noun and set(field.column.kinds) == {"text"} and not CODE_NAME.search(name):
            text = f"JSON strings hold {noun}, and stay text. A datasource or a recipe can give them a type."
            fixes = [reading.with_columns("text_columns", name)]
            reading.in_column(name, codes.KEPT_AS_TEXT.note(text, fixes=fixes))
        return column
    return column_of(name, kind, (), reading)
