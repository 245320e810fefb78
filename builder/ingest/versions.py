"""How a table becomes a container's next version: its parts first, then the pointer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa

from builder.ingest.common_rows import common_rows
from builder.ingest.differences import Difference, compared, save
from builder.model.base import new_id, now
from builder.model.codes import CODES
from builder.model.containers.container import Container, Part
from builder.model.containers.links import CollectionLink, FileLink, LinkSource, Query
from builder.model.containers.rows import Edit
from builder.model.errors import BuilderError, ConflictError, DamagedError
from builder.model.reading import ReadReport
from builder.model.types.arrow import arrow_schema
from builder.model.types.columns import Column, StoredColumn
from builder.model.types.notations import notation_of
from builder.model.types.statistics import EXTREMES, observe, together, unobserved, without
from builder.runtime.context import actor
from builder.settings.machine import this_process
from builder.settings.threads import in_threads
from builder.store import Store
from builder.store.containers import parts as limits
from builder.store.containers.files import UploadUnderWay
from builder.store.containers.parts import Parts, cut, is_small


@dataclass(frozen=True)
class Upload:
    """Parts in GridFS, with their schema."""

    columns: list[StoredColumn]
    parts: list[Part]

    @classmethod
    def of(cls, container: Container) -> "Upload":
        return cls(container.columns, container.parts)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


@contextmanager
def building_on(store: Store, name: str) -> Iterator[Container | None]:
    """The present version. Within this block `clean` spares its parts, and all that are written."""
    under_way = UploadUnderWay(id=new_id(), process=this_process(), started_at=now())
    store.uploads.begin(under_way)
    try:
        yield store.containers.find(name)
    finally:
        with suppress(BuilderError):  # Then `clean` ends it in time.
            store.uploads.end(under_way)


def batches(store: Store, stored: Container | Upload, rows: int | None = None) -> Iterator[pa.RecordBatch]:
    """All rows or the first `rows`, fetching one part at a time."""
    names, left = [column.name for column in stored.columns], stored.rows if rows is None else rows
    for part in stored.parts:
        if left <= 0:
            return
        yield from store.parts.read(part)[:left].rename_columns(names).to_batches()
        left -= part.rows


def upload(
    store: Store, columns: Sequence[Column], batches: Iterable[pa.RecordBatch], existing: Sequence[Part] = ()
) -> Upload:
    """Store what these rows do not share with `existing`. The same rows give the very same parts."""
    blank = [unobserved(column) for column in columns]
    observed, schema = list(blank), arrow_schema(columns)

    def with_facts(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, list[StoredColumn]]:
        return batch, list(map(observe, blank, batch.columns))

    def observing() -> Iterator[pa.RecordBatch]:
        for batch, facts in in_threads(with_facts, cut(batches)):
            observed[:] = map(together, observed, facts)
            yield pa.RecordBatch.from_arrays(batch.columns, schema=schema)

    parts = matched(store.parts, observing(), schema, existing)
    return Upload(observed, parts if parts == list(existing) else compacted(store.parts, parts))


def joined(columns: Sequence[Column], uploads: Sequence[Upload]) -> Upload:
    """The rows of one upload after those of the other. All have these columns."""
    observed = [unobserved(column) for column in columns]
    for each in uploads:
        observed = list(map(together, observed, each.columns))
    return Upload(observed, [part for each in uploads for part in each.parts])


def extended(store: Store, old: Upload, new: Upload) -> Upload:
    if not new.parts:
        return old
    both = joined(old.columns, [old, new])
    return Upload(both.columns, compacted(store.parts, both.parts))


def revised(store: Store, old: Upload, parts: Sequence[Part]) -> tuple[Upload, Difference]:
    """What `old` becomes with these parts in place of its own, and the difference, which is stored."""
    change = compared(store, arrow_schema(old.columns), old.parts, parts)
    if change:
        parts = compacted(store.parts, parts)
        save(store, old.parts, parts, change)
    columns = [_restated(store, column, n, change, parts) for n, column in enumerate(old.columns)]
    return Upload(columns, list(parts)), change


def _restated(
    store: Store, column: StoredColumn, position: int, change: Difference, parts: Sequence[Part]
) -> StoredColumn:
    """The facts that a fresh upload would find. Rows are read only if an extreme value may have gone."""
    found = nothing = unobserved(column)
    gone, come = (
        reduce(observe, rows.column(position).chunks, nothing) for rows in (change.removed, change.added)
    )
    result = without(together(column, come), gone)
    at_risk = [
        fact for fact in EXTREMES if getattr(come, fact) < getattr(gone, fact) >= getattr(column, fact)
    ]
    for part in reversed(parts):
        if all(getattr(found, fact) >= getattr(column, fact) for fact in at_risk):
            return result
        found = reduce(observe, store.parts.read(part, [position]).column(0).chunks, found)
    return found


def switch(
    store: Store, name: str, make: Callable[[Container | None], Container], previous: Container | None = None
) -> Container:
    """Move the pointer to a version made from the present one, again if another writer gets in between.

    `previous` is the version that the caller began with.
    """
    while True:
        current = store.containers.find(name)
        require_still_there(previous := previous or current, current)
        if settled := try_switch(store, current, make(current)):
            return settled


def require_still_there(previous: Container | None, current: Container | None) -> None:
    """Work that a deletion has overtaken would bring the container back."""
    if previous and not (current and current.lineage == previous.lineage):
        raise ConflictError(f"`{previous.name}` has just been deleted. Nothing was stored.")


def try_switch(store: Store, current: Container | None, new: Container) -> Container | None:
    """None if the pointer has left `current`. The result has the counts of `new`: what this call has done."""
    version = following(store, current, new)
    if current and version.id == current.id:
        done = version == current or store.containers.amend(version)
    else:
        done = store.containers.switch(current, version)
    return version.replace(counts=new.counts) if done else None


def following(store: Store, current: Container | None, new: Container) -> Container:
    """What to point at. The same rows make no new version, but bring their findings.

    If their open questions differ, the version gets a new id, so that all that follows it is judged again.
    """
    if current is None or _content(current) != _content(new):
        return new
    amended = current.knowing(new).replace(
        reading=new.reading, merge_by=new.merge_by, workbook=new.workbook, derivation=new.derivation
    )
    if _asked(amended) == _asked(current):
        return amended
    return amended.replace(id=new_id(), bookmark=store.bookmarks.of(current))


def _asked(container: Container) -> set[tuple[str, ...]]:
    return {(question.key, *question.columns) for question in container.questions}


def _content(container: Container) -> object:
    digests = [part.digest for part in container.parts]
    columns = arrow_schema(container.columns), list(map(notation_of, container.columns))
    return columns, digests, container.follows, container.recipe


def next_version(
    name: str,
    current: Container | None,
    stored: Upload,
    change: str,
    report: ReadReport,
    source: LinkSource | None = None,
) -> Container:
    findings = [finding.replace(container=finding.container or name) for finding in report.findings]
    remembered = [code for code in current.accept if CODES[code].remembered] if current else []
    return Container(
        name=name,
        version=current.version + 1 if current else 1,
        rows=stored.rows,
        columns=stored.columns,
        findings=findings,
        changed_at=now(),
        change=change,
        actor=actor(),
        merge_by=current.merge_by if current else [],
        workbook=current.workbook if current and not source else None,
        accept=remembered,
        reading=report,
        link=source if isinstance(source, CollectionLink) else None,
        query=source if isinstance(source, Query) else None,
        file_link=source if isinstance(source, FileLink) else None,
        id=new_id(),
        lineage=current.lineage if current else new_id(),
        parts=stored.parts,
    )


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
        result.extend(in_threads(lambda batch: parts.write(batch, existing), cut(rows)))

    def unless_damaged(part: Part) -> pa.Table | None:
        with suppress(DamagedError):
            return parts.read(part)
        return None

    for part, stored in zip(existing, in_threads(unless_damaged, existing), strict=True):
        if missed >= _PATIENCE * limits.PART_ROWS or not unstored.head(1).num_rows:
            break
        if stored is None:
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
        edit = Edit.keeping(part.rows, kept, places, unstored.take(places[-1] + 1))
        result += parts.edit(part, edit, stored)
        missed = 0
    write(unstored.rest())
    return result


_GROWTH = 8
"""Parts are joined once together they have this many times the rows of the largest.

So a row is written again only a few times in its life, and few small parts are left.
"""


def compacted(parts: Parts, listed: Iterable[Part]) -> list[Part]:
    groups: list[list[Part]] = []
    for part in listed:
        groups.append([part])
        if many := _joinable(groups):
            groups[-many:] = [[member for group in groups[-many:] for member in group]]
    result: list[Part] = []
    for group in groups:
        batches = (batch for part in group for batch in parts.read(part).to_batches())
        result += group if len(group) == 1 else map(parts.write, cut(batches))
    return result


def _joinable(groups: Sequence[Sequence[Part]]) -> int:
    """How many of the last groups are worth joining."""
    total = largest = worth = 0
    for many, group in enumerate(reversed(groups), 1):
        if not is_small(group):
            break
        rows = sum(part.rows for part in group)
        total, largest = total + rows, max(largest, rows)
        if total >= _GROWTH * largest:
            worth = many
    return worth
