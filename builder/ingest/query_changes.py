"""The rows of a query that have changed, found by their `by` and `since` without reading the others."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.engine.joins import among, places_by_key
from builder.ingest.merging import merged, with_replaced
from builder.ingest.mirrored import fitted, has_new_findings
from builder.ingest.versions import Upload, upload
from builder.model.base import now
from builder.model.containers.container import Container
from builder.model.containers.links import Highest, Query
from builder.model.containers.rows import repeated_keys, same_rows
from builder.model.errors import DamagedError, DefinitionError
from builder.model.wording import listing
from builder.readers import Table, read_result
from builder.runtime.context import showing_progress
from builder.sources.sql import QuerySource, Statement, Wanted
from builder.sources.sql.statements import Sql
from builder.store import Store

_MOST_BOUND = 900
"""Values of keys in one statement. Oracle takes 1,000 in a list, and SQLite 1,000 conditions."""
_MOST_TIES = 10_000
_DAY = r"^\d{4}-\d\d-\d\d"
_WHOLE_DAY = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:[ T]\d\d:[03]0:00(?:\+00:00)?)?")


@dataclass
class QueryReader:
    source: QuerySource
    statement: Statement
    query: Query
    current: Container | None
    _binary: set[str] = field(default_factory=set)

    @contextmanager
    def table(self, sql: Sql) -> Iterator[Table]:
        previous, label = self.current.columns if self.current else [], f"query on {self.query.connection}"
        with (
            self.source.read(sql) as result,
            showing_progress() as progress,
            read_result(result, label, previous, progress) as table,
        ):
            self._binary = result.binary
            yield table

    def raw(self, name: str, cell: Any) -> object:
        """A stored cell as the database has it."""
        return bytes.fromhex(cell) if name in self._binary and cell is not None else cell


def followed(
    store: Store, reader: QueryReader, current: Container, highest: Highest
) -> tuple[Upload, Highest | None] | None:
    """The present rows and their highest `since`. None if all rows must be read."""
    with suppress(DamagedError), store.scratch() as scratch:
        follow = _trusting if reader.query.trust_since else _comparing
        if found := follow(scratch.store, reader, current, highest):
            scratch.keep(found[0].parts)
        return found
    return None


def highest_since(rows: pa.Table, reader: QueryReader, known: Highest | None) -> Highest | None:
    """One row dated 2205 would hide every later change. Left out here, it is just fetched each time."""
    name, limit = str(reader.query.since), now() + timedelta(days=2)
    cells, day = rows[name], f"{limit:%Y-%m-%d}"
    if pa.types.is_temporal(cells.type):
        cells = cells.filter(pc.less(cells, pa.scalar(limit.date()).cast(cells.type)))
    elif pa.types.is_string(cells.type) and (pc.max(cells).as_py() or "") >= day:
        cells = cells.filter(
            pc.invert(pc.and_(pc.match_substring_regex(cells, _DAY), pc.greater_equal(cells, day)))
        )
    value = pc.max(cells).as_py()
    return known if value is None else Highest.of(reader.raw(name, value))


def require_unique(rows: pa.Table, query: Query) -> None:
    keys = rows.select(query.by)
    if len(keys.column(0).unique()) == len(keys) or not len(repeated := repeated_keys(keys)):
        return
    example = ", ".join(str(cells[repeated[0]].as_py()) for cells in keys.columns)
    raise DefinitionError(
        f"Several rows of the query have the same {listing(query.by)} ({example}), so merging only the "
        "changed rows would lose the others. Nothing was stored. Give a `by` that is unique for each row, "
        "or leave out `since`."
    )


def _trusting(
    store: Store, reader: QueryReader, current: Container, highest: Highest
) -> tuple[Upload, Highest | None] | None:
    query = reader.query
    if (newer := _fetched(reader, current, Wanted(str(query.since), highest.value))) is None:
        return None
    rows, *_ = merged(store, Upload.of(current), upload(store, current.columns, newer.to_batches()), query.by)
    return rows, highest_since(newer, reader, highest)


def _comparing(
    store: Store, reader: QueryReader, current: Container, highest: Highest
) -> tuple[Upload, Highest | None] | None:
    query, names = reader.query, [column.name for column in current.columns]
    if not current.parts:
        return None
    positions, since = [names.index(name) for name in query.watched], str(query.since)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(store.parts.read_all, current.parts, positions)
        with reader.table(reader.statement.columns(query.watched)) as table:
            present = fitted(table, current.replace(columns=[current.columns[n] for n in positions]))
        stored = loading.result().rename_columns(query.watched)
    if present is None:
        return None
    places = places_by_key(stored.select(query.by), present.select(query.by))
    is_same = (places >= 0) & same_rows(stored.select([since]).take(places.clip(0)), present.select([since]))
    differing = present.filter(~is_same)
    wanted = _wanted(reader, present, differing, highest)
    if wanted is None or (newer := _fetched(reader, current, wanted)) is None:
        return None
    keys, stays = newer.select(query.by), np.zeros(len(stored), bool)
    stays[places[is_same]] = True
    stays &= ~among(stored.select(query.by), keys)
    # The database may compare otherwise than Arrow does, or have changed if it gives no snapshot.
    if stays.sum() + len(newer) != len(present) or not among(differing.select(query.by), keys).all():
        return None
    added = upload(store, current.columns, newer.to_batches())
    rows = with_replaced(store, Upload.of(current), np.flatnonzero(~stays), added)
    return rows, highest_since(present, reader, highest)


def _wanted(reader: QueryReader, present: pa.Table, differing: pa.Table, highest: Highest) -> Wanted | None:
    """Late commits, and rows that have entered the query, lie below `highest`, so their keys are named."""
    by, since = reader.query.by, str(reader.query.since)
    try:
        last = pa.scalar(highest.text if highest.type == "bytes" else highest.value).cast(present[since].type)
    except pa.ArrowException:  # The column has another type than when that was read.
        return None
    inclusive = (
        _may_still_be_given(highest) or (pc.sum(pc.equal(present[since], last)).as_py() or 0) <= _MOST_TIES
    )
    is_newer = (pc.greater_equal if inclusive else pc.greater)(differing[since], last)
    late = differing.filter(pc.invert(is_newer.fill_null(False))).select(by)
    if len(late) * len(by) > _MOST_BOUND:
        return None
    keys = [[reader.raw(name, row[name]) for name in by] for row in late.to_pylist()]
    return Wanted(since, highest.value, inclusive, by, keys)


def _may_still_be_given(highest: Highest) -> bool:
    """A row can change again within its day, whereas the rows of a bulk load share a moment that is over."""
    day = _WHOLE_DAY.fullmatch(highest.text)
    return day is not None and "".join(day.groups()) >= f"{now() - timedelta(days=7):%Y%m%d}"


def _fetched(reader: QueryReader, current: Container, wanted: Wanted) -> pa.Table | None:
    """None if the rows do not fit the container's columns."""
    with reader.table(reader.statement.rows(wanted)) as table:
        if [column.name for column in table.columns] != [column.name for column in current.columns]:
            return None
        if (rows := fitted(table, current)) is None or has_new_findings(table, current):
            return None
    require_unique(rows, reader.query)
    return rows
