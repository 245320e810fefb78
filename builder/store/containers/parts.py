"""Containers' rows as Parquet files.

A part is a file of rows, or an edit of another part. An edit's file holds the inserted rows, then copies of
those that are gone if they are few, and in its footer the positions of both. Columns are stored by position,
so no name that users choose ever reaches Parquet or Hyper's reader.
"""

import base64
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from builder.model.containers.container import Part
from builder.model.containers.rows import Edit, bounded_numbers
from builder.model.errors import DamagedError
from builder.model.types.arrow import without_idle_words
from builder.store.containers.files import Files, ScratchFiles, new_part

PART_ROWS = 131_072
PART_BYTES = 32 * 2**20
"""In memory. A part is read whole, so this bounds what every step holds at once."""
LEAST_EDITED_BYTES = 8_192
"""A smaller file is written afresh, since an edit would save next to nothing."""

_MOST_ENCODED_BYTES = 2**20 + 2 * PART_ROWS
"""Of a column's dictionary and indices. Arrow stores the rest plainly once a dictionary has a megabyte."""
_MOST_COPIED = 4096
"""Rows that are gone and still copied into an edit, so that a difference need not read the whole part."""
_MOST_DIFFERENCE_BYTES = 15 * 2**20
"""A stored difference is one MongoDB document."""
_MOST_EDITED = 0.25
"""A part is written afresh once its edits touch more than this share of its rows."""


def cut(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Regroup rows at boundaries that depend on the data alone, so that equal data gives equal parts."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while batch.num_rows:
            head = batch.slice(0, PART_ROWS - rows)
            sizes = _row_sizes(head).cumsum()
            head = head.slice(0, int(sizes.searchsorted(PART_BYTES - size)) + 1)
            waiting.append(head)
            rows, size = rows + head.num_rows, size + int(sizes[head.num_rows - 1])
            batch = batch.slice(head.num_rows)
            if rows == PART_ROWS or size >= PART_BYTES:
                yield waiting[0] if len(waiting) == 1 else pa.concat_batches(waiting)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield waiting[0] if len(waiting) == 1 else pa.concat_batches(waiting)


def _row_sizes(batch: pa.RecordBatch) -> np.ndarray:
    sizes = np.full(batch.num_rows, 8 * batch.num_columns, dtype=np.int64)
    for cells in batch.columns:
        if pa.types.is_string(cells.type):
            sizes += pc.binary_length(cells).fill_null(0).to_numpy()
    return sizes


def grouped(parts: Iterable[Part], rows: int) -> Iterator[list[Part]]:
    """Neighbours that together have so many rows. Seeking that many in each group takes linear time."""
    group: list[Part] = []
    for part in parts:
        group.append(part)
        if sum(member.rows for member in group) >= rows:
            yield group
            group = []
    if group:
        yield group


def is_small(parts: Sequence[Part]) -> bool:
    """Whether together they are less than half as large as one part may be."""
    memory = sum(part.rows * part.files[0].memory / part.files[0].rows for part in parts)
    return sum(part.rows for part in parts) < PART_ROWS / 2 and memory < PART_BYTES / 2


class Parts:
    def __init__(self, files: Files | ScratchFiles) -> None:
        self._files = files

    def write(self, batch: pa.RecordBatch, existing: Sequence[Part] = ()) -> Part:
        """Upload a part, unless one of `existing` has the same content. That one is mended if need be."""
        rows = pa.Table.from_batches([batch])
        content = _encoded(rows)
        part = new_part(content, batch.num_rows, memory=batch.nbytes, bounds=_bounds(rows))
        if twin := next((each for each in existing if each.digest == part.digest), None):
            try:
                self._files.load([twin])
            except DamagedError:
                self._files.mend(twin, content)
            return twin
        self._files.save(part, content)
        return part

    def edit(self, part: Part, edit: Edit, at_hand: pa.Table | None = None) -> list[Part]:
        """What takes the part's place: as a rule one part, and none if no row is left.

        `at_hand` are the part's rows, if the caller has read them.
        """
        if not edit.size:
            return [part]
        if not part.rows + edit.growth:
            return []
        first, touched = part.files[0], edit.size + sum(file.edited for file in part.files)
        if first.size < LEAST_EDITED_BYTES or touched > _MOST_EDITED * first.rows:
            before = self.read(part) if at_hand is None else at_hand
            rows = pa.concat_tables([before, edit.inserted.rename_columns(before.column_names)])
            after = rows.take(edit.apply(np.arange(part.rows), part.rows))
            return [self.write(batch) for batch in cut(after.to_batches())]
        # Folded as a binary counter carries, so that there are few edits and no row is stored often.
        while part.base and part.edited < 2 * edit.size:
            (content,) = self._files.load([part])
            edit, part, at_hand = _edit(_opened(content)).then(edit, part.base.rows), part.base, None
        if not edit.size:
            return [part]
        # With its base's digest in it, the file's digest stands for all the rows.
        footer = {"base": part.digest, "gone": _packed(edit.gone), "at": _packed(edit.at)}
        copies = []
        if 0 < len(edit.gone) <= _MOST_COPIED:
            gone = (
                self._rows_at(part, edit.gone, edit.inserted.schema)
                if at_hand is None
                else at_hand.take(edit.gone)
            )
            copies.append(gone)
        content = _encoded(pa.concat_tables([edit.inserted, *copies]), footer)
        edited = new_part(
            content, part.rows + edit.growth, base=part, edited=edit.size, bounds=_bounds(edit.inserted)
        )
        self._files.save(edited, content)
        return [edited]

    def read(
        self, part: Part, positions: Sequence[int] | None = None, encoded: Collection[int] = ()
    ) -> pa.Table:
        """A part's rows: these columns, named by position.

        Those in `encoded` stay dictionary-encoded, if the part's first file has them so.
        """
        rows, numbers = self._gather([part], positions, encoded)
        if part.base is None:
            return rows
        present = rows.take(numbers[part.id])
        # Or a value that is gone would still be checked and mapped.
        columns = [without_idle_words(cells.combine_chunks()) for cells in present.columns]
        return pa.table(columns, present.column_names)

    def read_all(self, parts: Sequence[Part], positions: Sequence[int]) -> pa.Table:
        return pa.concat_tables(self.read(part, positions) for part in parts)

    def to_file(self, part: Part, path: Path) -> None:
        """Its rows as one Parquet file."""
        path.write_bytes(_encoded(self.read(part)) if part.base else self._files.load([part])[0])

    def save_difference(self, key: str, removed: pa.Table, added: pa.Table) -> None:
        if removed.nbytes + added.nbytes <= PART_BYTES:
            content = _encoded(pa.concat_tables([removed, added]), {"removed": str(removed.num_rows)})
            if len(content) <= _MOST_DIFFERENCE_BYTES:
                self._files.save_difference(key, content)

    def load_difference(self, key: str) -> tuple[pa.Table, pa.Table] | None:
        if (content := self._files.load_difference(key)) is None:
            return None
        file = _opened(content)
        rows, removed = _columns(file, None), int(file.metadata.metadata[b"removed"])
        return rows[:removed], rows[removed:]

    def between(self, old: Part, new: Part) -> tuple[pa.Table, pa.Table]:
        """Rows to take from `old` and rows to add, which gives `new`. The two are edits of the same file."""
        undone = [file for file in old.files if file not in new.files]
        edits = [*undone, *(file for file in new.files if file not in old.files)]
        removed, added = [], []
        for file, content in zip(edits, self._files.load(edits), strict=True):
            opened = _opened(content)
            if opened.metadata.num_rows < file.edited:
                return self._between_whole(old, new)
            rows, inserted = _columns(opened, None), len(_unpacked(opened.metadata.metadata[b"at"]))
            gone, come = rows[inserted:], rows[:inserted]
            removed.append(come if file in undone else gone)
            added.append(gone if file in undone else come)
        return pa.concat_tables(removed), pa.concat_tables(added)

    def _between_whole(self, old: Part, new: Part) -> tuple[pa.Table, pa.Table]:
        rows, numbers = self._gather([old, new], None, ())
        before, after = numbers[old.id], numbers[new.id]
        return rows.take(before[~np.isin(before, after)]), rows.take(after[~np.isin(after, before)])

    def _rows_at(self, part: Part, places: np.ndarray, schema: pa.Schema) -> pa.Table:
        texts = [n for n, kind in enumerate(schema.types) if pa.types.is_string(kind)]
        rows, numbers = self._gather([part], None, texts)
        return rows.take(numbers[part.id][places]).rename_columns(schema.names).cast(schema)

    def _gather(
        self, parts: Sequence[Part], positions: Sequence[int] | None, encoded: Collection[int]
    ) -> tuple[pa.Table, dict[str, np.ndarray]]:
        """All rows in these parts' files, and which of them each part has, by its id."""
        files = list({file.id: file for part in parts for file in part.files}.values())
        tables: list[pa.Table] = []
        numbers: dict[str, np.ndarray] = {}
        contents = self._files.load(files)
        encoded = encoded and _in_dictionaries(_opened(contents[0]), encoded)
        for file, content in zip(files, contents, strict=True):
            opened, first = _opened(content, encoded), sum(table.num_rows for table in tables)
            if file.base:
                edit = _edit(opened, positions)
                numbers[file.id] = edit.apply(numbers[file.base.id], first)
                tables.append(edit.inserted)
            else:
                numbers[file.id] = np.arange(first, first + file.rows)
                tables.append(_columns(opened, positions))
        return pa.concat_tables(tables).combine_chunks(), numbers


def _encoded(rows: pa.Table, footer: Mapping[str, str] | None = None) -> bytes:
    table = pa.Table.from_arrays(rows.columns, [str(n) for n in range(rows.num_columns)])
    texts = [field.name for field in table.schema if pa.types.is_string(field.type)]
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=texts,
        write_statistics=False,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        if footer:
            writer.add_key_value_metadata(footer)
    return bytes(sink.getvalue())


def _bounds(rows: pa.Table) -> dict[int, tuple[int, int]]:
    """Those of a column without values are the wrong way round, so that nothing lies within them."""
    extremes = {position: pc.min_max(cells).as_py() for position, cells in bounded_numbers(rows).items()}
    return {n: (1, 0) if ends["min"] is None else (ends["min"], ends["max"]) for n, ends in extremes.items()}


def _opened(content: bytes, encoded: Collection[int] = ()) -> pq.ParquetFile:
    return pq.ParquetFile(pa.py_buffer(content), read_dictionary=[str(n) for n in encoded])


def _in_dictionaries(file: pq.ParquetFile, positions: Collection[int]) -> list[int]:
    """The others hardly repeat, and reading them as dictionaries would hash each of their cells."""
    stored = file.metadata.row_group(0)
    return [n for n in positions if stored.column(n).total_uncompressed_size <= _MOST_ENCODED_BYTES]


def _columns(file: pq.ParquetFile, positions: Sequence[int] | None) -> pa.Table:
    return file.read(None if positions is None else [str(n) for n in positions]).replace_schema_metadata()


def _edit(file: pq.ParquetFile, positions: Sequence[int] | None = None) -> Edit:
    footer = file.metadata.metadata
    at = _unpacked(footer[b"at"])
    return Edit(_unpacked(footer[b"gone"]), at, _columns(file, positions)[: len(at)])


def _packed(positions: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(np.diff(positions, prepend=0).astype("<u4").tobytes())).decode()


def _unpacked(text: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").cumsum(dtype=np.int64)
