"""Following SQL queries: by fetching the rows that have changed, or else by comparing them all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from builder.ingest.differences import between
from builder.ingest.merging import require_key
from builder.ingest.mirrored import Mirrored
from builder.ingest.query_changes import QueryReader, followed, highest_since, require_unique
from builder.ingest.versions import Upload, upload
from builder.model.base import now
from builder.model.codes import KEPT_AS_TEXT, LINK_OPTION, NO_SNAPSHOT
from builder.model.containers.container import Container
from builder.model.containers.links import Bookmark, Query
from builder.model.errors import BuilderError, DamagedError, DefinitionError, suggestion
from builder.model.findings import Finding
from builder.model.types.arrow import arrow_schema
from builder.model.types.columns import Column
from builder.model.types.declared import Result
from builder.readers import Table, read_result
from builder.recipes.given import Unsaved, present_given
from builder.runtime.runtime import Runtime
from builder.sources.sql import QuerySource, RefusedError, connected
from builder.store import Store

_COMPARE_EVERY_SECONDS = 24 * 3600
_SINCE_NEEDS_BY = LINK_OPTION.note("`since` has no effect without `by`, so all rows are read each time.")
_NO_SNAPSHOT = NO_SNAPSHOT.note(
    "The database cannot run several queries on one snapshot, so this link and the links that are read with "
    "it may show slightly different moments. If the tables must agree, join them in one query."
)


def mirror_all(
    runtime: Runtime, links: Sequence[tuple[Container | None, Query]], unsaved: Unsaved, *, whole: bool
) -> list[Mirrored]:
    """The queries have one connection, and are read in one transaction."""
    parameters, found = present_given(runtime, unsaved).parameters, []
    with connected(runtime.settings, links[0][1].connection) as source:
        notes = [_NO_SNAPSHOT] if len(links) > 1 and not source.has_snapshot else []
        for current, query in links:
            try:
                found.append(_mirror(runtime.store, source, current, query, parameters, whole, notes))
            except BuilderError as error:
                if current and len(links) > 1 and not error.retryable:
                    raise DefinitionError(f"The query of `{current.name}` has failed. {error}") from None
                raise
    return found


def first_rows(runtime: Runtime, query: Query, rows: int) -> tuple[list[Column], pa.Table]:
    with connected(runtime.settings, query.connection) as source:
        statement = source.statement(query.sql, present_given(runtime).parameters)
        with source.first(statement, rows) as result, read_result(_head(result, rows), str(query)) as table:
            return list(table.columns), pa.Table.from_batches(table.batches, arrow_schema(table.columns))


def _head(result: Result, rows: int) -> Result:
    def chunks(left: int) -> Iterator[list[Sequence[object]]]:
        for chunk in result.chunks:
            yield [cells[:left] for cells in chunk]
            if (left := left - len(chunk[0])) <= 0:
                return

    return replace(result, chunks=chunks(rows))


def _mirror(
    store: Store,
    source: QuerySource,
    current: Container | None,
    query: Query,
    parameters: Mapping[str, object],
    whole: bool,
    notes: Sequence[Finding],
) -> Mirrored:
    reader = QueryReader(source, source.statement(query.sql, parameters), query, current)
    read_at, fingerprint = now(), source.fingerprint(reader.statement)
    present = Bookmark(
        read_at=read_at, compared_at=read_at, parameters=query.given(parameters), fingerprint=fingerprint
    )
    last = store.bookmarks.of(current) if current and not whole else None
    if current and last and _is_recent(last, present, query):
        if fingerprint and fingerprint == last.fingerprint:
            return Mirrored(Upload.of(current), current.reading, last.replace(read_at=read_at))
        try:
            if query.watched and last.highest and (found := followed(store, reader, current, last.highest)):
                bookmark = last.replace(read_at=read_at, highest=found[1], fingerprint=None)
                return _noting(Mirrored(found[0], current.reading, bookmark), notes)
        except RefusedError as error:
            text = (
                "`since` has no effect, so all rows are read. It works only if the query can be used as a "
                f"subquery. {error}"
            )
            notes = [*notes, LINK_OPTION.note(text)]
    if query.since and not query.by:
        notes = [*notes, _SINCE_NEEDS_BY]
    return _noting(_read_whole(store, reader, current, present), notes)


def _is_recent(last: Bookmark, present: Bookmark, query: Query) -> bool:
    """Whether the last reading of all rows still serves as a base."""
    every = query.compare_every_seconds or _COMPARE_EVERY_SECONDS
    return (
        last.parameters == present.parameters and (present.read_at - last.compared_at).total_seconds() < every
    )


def _noting(mirrored: Mirrored, notes: Sequence[Finding]) -> Mirrored:
    """These notes take the place of those about an earlier reading."""
    kept = [
        each for each in mirrored.report.findings if each.code not in (LINK_OPTION.name, NO_SNAPSHOT.name)
    ]
    return mirrored._replace(report=mirrored.report.replace(findings=[*kept, *notes]))


def _read_whole(store: Store, reader: QueryReader, current: Container | None, bookmark: Bookmark) -> Mirrored:
    query = reader.query
    with reader.table(reader.statement.whole()) as table, store.scratch() as scratch:
        require_key(query.by, table.columns, "the query")
        _require_since(query, table)
        schema, keys = arrow_schema(table.columns), list[pa.RecordBatch]()

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in table.batches:
                keys.append(batch.select(query.watched))
                yield batch

        rows = upload(scratch.store, table.columns, batches(), current.parts if current else ())
        if query.watched:
            watched = pa.Table.from_batches(keys, schema.empty_table().select(query.watched).schema)
            require_unique(watched, query)
            bookmark = bookmark.replace(highest=highest_since(watched, reader, None))
        if current and current.query == query and _only_reordered(scratch.store, current, rows):
            rows = Upload.of(current)
        else:
            scratch.keep(rows.parts)
        return Mirrored(rows, table.report(), bookmark)


def _require_since(query: Query, table: Table) -> None:
    names = [column.name for column in table.columns]
    if query.since is not None and query.since not in names:
        raise DefinitionError(f"The query has no column `{query.since}`.{suggestion(query.since, names)}")
    if any(
        each.code == KEPT_AS_TEXT.name and query.since in each.columns for each in table.report().findings
    ):
        raise DefinitionError(
            f"The values of `{query.since}` cannot be put in order, so they do not show which rows are new. "
            "Choose another column as `since`, such as a timestamp."
        )


def _only_reordered(store: Store, current: Container, rows: Upload) -> bool:
    """A database may give the same rows in another order each time, and that is no change."""
    schema = arrow_schema(rows.columns)
    if (current.rows, arrow_schema(current.columns)) == (rows.rows, schema):
        with suppress(DamagedError):
            return not between(store, schema, current.parts, rows.parts, limit=0)
    return False
