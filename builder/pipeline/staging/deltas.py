"""The rows that come and go between a container's published version and its present one.

An output has no row id. A file or a database table can still lose exactly the rows that went. On a server
they are deleted by a key, and the container is searched for all present rows with that key, which are
inserted again. Any key is right; a narrow one only makes the patch smaller.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from builder.engine.joins import among, occurring
from builder.ingest.differences import difference
from builder.model.containers.container import Container, Part
from builder.model.containers.rows import net, spread
from builder.model.definitions.layout import OutputColumn
from builder.model.errors import DamagedError, NotFoundError
from builder.model.runs.manifests import Manifest
from builder.model.runs.plan import Route, SourcePlan
from builder.model.types.arrow import arrow_schema
from builder.model.wording import count
from builder.pipeline.staging.slices import by_container, decoded
from builder.pipeline.staging.stage import Stage, StagedPart, by_output
from builder.store.containers.parts import grouped

_MOST_CELLS = 20_000_000
"""A difference is held in memory."""
_FEW_ROWS = 1_000
_MOST_KEY_COLUMNS = 12
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 100, 8


@dataclass(frozen=True)
class Delta:
    route: Route
    added: list[StagedPart] = field(default_factory=list)
    """All rows, for a container that is replaced."""
    removed: list[StagedPart] = field(default_factory=list)
    key: list[OutputColumn] = field(default_factory=list)
    """This and the next two are only for targets that delete by key."""
    matching: list[StagedPart] = field(default_factory=list)
    """The present rows whose key is that of a removed row."""
    others: list[StagedPart] = field(default_factory=list)
    """The added rows that are not among those."""


def deltas(
    stage: Stage, sources: Sequence[SourcePlan], base: Manifest | None, *, by_row: bool | str, by_key: bool
) -> dict[str, Delta]:
    """By container. With no `base` each is replaced, and unless `by_row` each that has lost a row.

    If `by_row` names a column, a few rows may be deleted by that one alone. `by_key` is whether any target
    needs a key.
    """
    found = {
        s.container: _by_row(stage, s.container, base, by_row, by_key)
        for s in sources
        if base and s.action == "replace"
    }
    whole = [source for source in sources if not found.get(source.container)]
    stage.load({source.container: source.kept_parts if base else 0 for source in whole})

    def by_part(source: SourcePlan) -> Delta:
        parts = stage.parts(source.container, source.kept_parts if base else 0)
        return Delta(source.action if base else "replace", parts, others=parts)

    return {source.container: found.get(source.container) or by_part(source) for source in sources}


def _by_row(stage: Stage, name: str, base: Manifest, by_row: bool | str, by_key: bool) -> Delta | None:
    """None where replacing the container is quicker, or is needed for exact figures."""
    if (rows := _changed_rows(stage, name, base)) is None:
        return None
    gone, new = rows
    if (len(gone) and not by_row) or (len(gone) > _FEW_ROWS and isinstance(by_row, str)):
        return None
    added = stage.stage_rows(name, new)
    if any(added.bad.values()):  # They are reported by their row in the container.
        return None
    if not len(gone):
        delta = Delta("append", [added], others=[added]) if len(new) else Delta("keep")
    else:
        delta = Delta("rows", [added], [stage.stage_rows(name, gone)])
        if not _subtractable(base, name, delta.removed[0]):
            return None
        if by_key:
            if (keyed := _with_key(stage, name, delta, gone, new, by_row)) is None:
                return None
            delta = keyed
    stage.attempt.log(
        f"Only the changed rows of container `{name}` are staged: {count(len(new), 'row')} added, "
        f"{len(gone):,} removed."
    )
    return delta


def _changed_rows(stage: Stage, name: str, base: Manifest) -> tuple[pa.Table, pa.Table] | None:
    """The removed and the added rows, as far as the columns in use differ."""
    projection, store = stage.layout.projections[name], stage.attempt.store
    present, stored_as = projection.container, projection.source.container
    if base.sources[name].signature != stage.layout.signature(name):
        return None
    limit = min(max(present.rows // 4, _FEW_ROWS), _MOST_CELLS // len(present.columns))
    try:
        published = store.containers.pinned(stored_as, base.inputs.containers[stored_as])
        found = (
            difference(store, published, present, limit=limit) if _related(stage, name, published) else None
        )
    except (NotFoundError, DamagedError):  # If it is the present version, staging it says so.
        return None
    if found is None or len(found.removed) > published.rows / 2:
        return None
    positions = stage.shapers[name].positions()
    removed, added = (
        rows.select(positions).rename_columns(list(map(str, positions)))
        for rows in (found.removed, found.added)
    )
    if len(set(positions)) < len(present.columns):
        removed, added = net(removed, added)
    return removed.combine_chunks(), added.combine_chunks()


def _related(stage: Stage, name: str, published: Container) -> bool:
    """Whether the versions share a file or some sampled rows. Comparing two strangers would be in vain."""
    present = stage.layout.projections[name].container
    old, new = published.parts, present.parts
    if arrow_schema(published.columns) != arrow_schema(present.columns):
        return False
    if published.rows <= _FEW_ROWS or {part.files[0].id for part in old} & {part.files[0].id for part in new}:
        return True
    if not new:
        return False
    positions = stage.shapers[name].positions()[:_SAMPLED_COLUMNS]
    earlier, later = stage.attempt.each(
        lambda part: stage.attempt.store.parts.read(part, positions), [old[0], new[0]]
    )
    return bool(occurring(spread(earlier, _SAMPLED_ROWS), later).any())


def _with_key(
    stage: Stage, name: str, delta: Delta, gone: pa.Table, new: pa.Table, by_row: bool | str
) -> Delta | None:
    if not (key := _key(stage, name, gone, by_row)):
        return None
    keys = stage.shapers[name].keys(gone, key)
    if (matching := _present_with(stage, name, key, keys)) is None:
        return None
    others = new.filter(~_has_key(stage, name, new, key, keys))
    return replace(
        delta, key=key, matching=[stage.stage_rows(name, matching)], others=[stage.stage_rows(name, others)]
    )


def _key(stage: Stage, name: str, gone: pa.Table, by_row: bool | str) -> list[OutputColumn]:
    """No float and no column with a NULL, since it is not known how Tableau's update compares those."""
    columns = [column for column in stage.layout.having("dimension", "metric") if column.type != "float"]
    columns = [column for column in columns if by_row in (True, column.name)]
    if not columns:
        return []
    cells = stage.shapers[name].keys(gone, columns)
    return [column for column in columns if not cells[column.name].null_count][:_MOST_KEY_COLUMNS]


def _subtractable(base: Manifest, name: str, removed: StagedPart) -> bool:
    """Whether the manifest has the figures that these rows are to be taken from."""
    if not base.sources[name].unknown_is_exact:
        return False
    for key, slices in by_output([removed]).items():
        published = (base.tallies(key) if key in base.outputs else None) or {}
        if name not in published or not published[name].survives(by_container(slices)[name]):
            return False
    return True


def _present_with(stage: Stage, name: str, key: list[OutputColumn], keys: pa.RecordBatch) -> pa.Table | None:
    """The container's rows with these keys. None if that is over half of them."""
    container, shaper = stage.layout.projections[name].container, stage.shapers[name]
    most = min(container.rows / 2, _MOST_CELLS // len(shaper.positions()))
    sizes: list[int] = []

    def search(parts: list[Part]) -> pa.Table | None:
        if sum(sizes) > most:
            return None
        read = [shaper.read(stage.attempt.store, part) for part in parts]
        alike = all(each.schema == read[0].schema for each in read)
        cells = pa.concat_tables(read if alike else map(decoded, read)).combine_chunks()
        found = decoded(cells.filter(_has_key(stage, name, cells, key, keys)))
        sizes.append(len(found))
        return found

    tables = stage.attempt.each(search, list(grouped(container.parts, len(keys))))
    return pa.concat_tables(tables).combine_chunks() if tables and sum(sizes) <= most else None


def _has_key(
    stage: Stage, name: str, cells: pa.Table, key: list[OutputColumn], keys: pa.RecordBatch
) -> np.ndarray:
    """The first column narrows the rows down, so that the others' text is decoded only for a few."""

    def matches(rows: pa.Table, columns: list[OutputColumn]) -> np.ndarray:
        found = pa.table(stage.shapers[name].keys(rows, columns))
        return among(decoded(found), decoded(pa.table(keys.select(found.column_names))))

    likely = matches(cells, key[:1])
    if len(key) > 1 and likely.any():
        likely[likely] = matches(cells.filter(likely), key)
    return likely
