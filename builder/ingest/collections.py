"""Following a MongoDB collection: by its change stream, or else by reading all documents."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder import readers
from builder.ingest.mirrored import Mirrored, fitted, has_new_findings
from builder.ingest.versions import Upload, revised, upload
from builder.model.base import now
from builder.model.codes import EARLIER_RELEASE, NEED_ALL_DOCUMENTS
from builder.model.containers.container import Container, Part
from builder.model.containers.links import Bookmark, CollectionLink
from builder.model.containers.rows import Edit
from builder.model.errors import DamagedError
from builder.model.reading import ReadReport
from builder.model.types.arrow import arrow_schema
from builder.runtime.context import showing_progress
from builder.sources.bson_columns import bson_blocks
from builder.sources.mongodb import LinkedCollection, reading
from builder.store import Store


def mirror(store: Store, current: Container | None, link: CollectionLink, *, whole: bool) -> Mirrored:
    with store.links.open(link) as collection, reading(collection, link.filter) as source:
        if current and not whole and (followed := _followed(store, current, source)):
            return followed
        bookmark = Bookmark(read_at=now(), compared_at=now(), position=source.position())
        with (
            showing_progress() as progress,
            source.documents() as documents,
            readers.read_documents(
                bson_blocks(documents, source.decoding),
                link.collection,
                previous=current,
                progress=progress,
            ) as table,
        ):
            rows = upload(store, table.columns, table.batches, current.parts if current else ())
            return Mirrored(rows, table.report(), bookmark)


def _followed(store: Store, current: Container, source: LinkedCollection) -> Mirrored | None:
    """None wherever reading all documents could give anything else."""
    bookmark, read_at = store.bookmarks.of(current), now()
    if not (bookmark and bookmark.position and (changes := source.changes(bookmark.position))):
        return None
    with suppress(DamagedError):
        if rows := _with_changes(store, current, source, changes.ids):
            return Mirrored(
                rows, current.reading, bookmark.replace(read_at=read_at, position=changes.position)
            )
    return None


def _with_changes(
    store: Store, current: Container, source: LinkedCollection, ids: Sequence[Any]
) -> Upload | None:
    old = Upload.of(current)
    if not ids:
        return old
    if _needs_all(current.reading) or not current.parts:
        return None
    keys = pa.array([id if isinstance(id, int) else str(id) for id in ids])
    schema = arrow_schema(current.columns)
    if "_id" not in schema.names or schema.field("_id").type != keys.type:
        return None
    if (rows := _present(current, source, ids)) is None:
        return None
    new, change = revised(store, old, _placed(store, current.parts, keys, rows.sort_by("_id")))
    emptied = any(
        before.filled and not after.filled for before, after in zip(old.columns, new.columns, strict=True)
    )
    return None if emptied else new if change else old


def _present(current: Container, source: LinkedCollection, ids: Sequence[Any]) -> pa.Table | None:
    """The rows that these documents make now."""
    with source.documents(ids) as documents:
        blocks = list(bson_blocks(documents, source.decoding))
    if not blocks:
        return arrow_schema(current.columns).empty_table()
    with readers.read_documents(blocks, current.reading.source) as table:
        rows = fitted(table, current)
        return None if _needs_all(table.report()) or has_new_findings(table, current) else rows


def _needs_all(report: ReadReport) -> bool:
    """Mixed types and names that collide are decided only by all documents together."""
    return any(f.code in NEED_ALL_DOCUMENTS or f.code == EARLIER_RELEASE.name for f in report.findings)


def _placed(store: Store, parts: Sequence[Part], changed: pa.Array, rows: pa.Table) -> list[Part]:
    """The parts without the `changed` ids, and with `rows` where the order of ids puts them."""
    position, result = rows.schema.get_field_index("_id"), []
    for number, part in enumerate(parts, 1):
        ids = store.parts.read(part, [position]).column(0)
        is_gone = pc.is_in(ids, changed)
        taken = rows.num_rows if number == len(parts) else pc.sum(pc.less_equal(rows["_id"], ids[-1])).as_py()
        inserted, rows = rows[: taken or 0], rows[taken or 0 :]
        at = np.arange(inserted.num_rows)
        if inserted.num_rows:
            staying = ids.filter(pc.invert(is_gone)).to_numpy()
            at += np.maximum.accumulate(staying.searchsorted(inserted["_id"].to_numpy()))
        result += store.parts.edit(part, Edit(np.flatnonzero(is_gone.to_numpy()), at, inserted))
    return result
