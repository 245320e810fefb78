"""Reading and matching the keys by which tables are related. NULL matches nothing, as in Tableau."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from builder.engine.batches import CellReport
from builder.model.containers.container import Part
from builder.model.definitions.layout import Layout
from builder.model.types.arrow import arrow_schema
from builder.pipeline.planning import Snapshot
from builder.pipeline.staging.shaping import Shaper
from builder.pipeline.staging.slices import Slice, decoded, rows_as_text
from builder.pipeline.staging.stage import Stage
from builder.store import Store

ROWS = "rows"
_WIDEST_DECIMAL = 38


def numbered(rows: pa.Table) -> pa.Table:
    """With its columns named by their position, since Arrow takes a name such as `.id` for a path."""
    return rows.rename_columns([str(n) for n in range(rows.num_columns)])


def key_of(rows: pa.Table, layout: Layout, names: Sequence[str]) -> pa.Table:
    """These columns of rows that have all columns of the layout."""
    return numbered(rows.select([layout.position(name) for name in names]))


def no_rows(layout: Layout) -> pa.Table:
    return numbered(arrow_schema(layout.columns).empty_table())


def batches(store: Store, snapshot: Snapshot) -> Iterator[pa.Table]:
    """One table's rows as they are published, without staging them."""
    yield no_rows(snapshot.layout)
    for projection in snapshot.layout.projections.values():
        yield from map(decoded, Shaper(snapshot, projection).rows(store, CellReport()))


def all_rows(store: Store, snapshot: Snapshot) -> pa.Table:
    return pa.concat_tables(batches(store, snapshot))


def counted(stage: Stage, names: Sequence[str], slices: Sequence[Slice] | None = None) -> pa.Table:
    """The keys in these slices or else in all rows, each with its `ROWS`. A key may be listed twice."""
    layout = stage.layout
    columns = [layout.column(name) for name in dict.fromkeys(names)]

    def grouped(rows: pa.Table) -> pa.Table:
        rows = numbered(rows).unify_dictionaries()
        found = rows.group_by(rows.column_names, use_threads=False).aggregate([([], "count_all")])
        order = [str([column.name for column in columns].index(name)) for name in names]
        return numbered(decoded(found.select(order))).append_column(ROWS, found["count_all"])

    def of_part(item: tuple[Shaper, Part]) -> pa.Table:
        shaper, part = item
        return grouped(pa.table(shaper.keys(shaper.read(stage.attempt.store, part, columns), columns)))

    needs_staging = layout.datasource.unpivot or any(column.role == "container" for column in columns)
    if slices is None and not (stage.loaded or needs_staging):
        parts = [
            (shaper, part) for name, shaper in stage.shapers.items() for part in layout.container(name).parts
        ]
        found = stage.attempt.each(of_part, parts)
    else:
        slices = [each for some in stage.slices().values() for each in some] if slices is None else slices
        positions = [layout.position(column.name) for column in columns]
        found = stage.attempt.each(lambda slice_: grouped(slice_.read(positions)), slices)
    return pa.concat_tables(found or [grouped(arrow_schema(columns).empty_table())])


def added_up(keys: pa.Table) -> pa.Table:
    """Each counted key once, the commonest first."""
    names = [name for name in keys.column_names if name != ROWS]
    sums = keys.group_by(names).aggregate([(ROWS, "sum")])
    found = sums.select(names).append_column(ROWS, sums[f"{ROWS}_sum"])
    return found.sort_by([(ROWS, "descending"), *((name, "ascending") for name in names)])


def repeated(keys: pa.Table) -> pa.Table:
    """The counted keys that more than one row has."""
    names = [name for name in keys.column_names if name != ROWS]
    sums = keys.group_by(names).aggregate([(ROWS, "sum")]).filter(pc.field(f"{ROWS}_sum") > 1)
    return added_up(sums.select(names).append_column(ROWS, sums[f"{ROWS}_sum"]))


def examples(keys: pa.Table, most: int) -> list[str]:
    rows = rows_as_text(keys.drop_columns(ROWS)[:most])
    return [", ".join("NULL" if cell is None else cell for cell in row) for row in rows]


def joined(left: pa.Table, right: pa.Table, width: int, how: str) -> pa.Table:
    """On the first `width` columns of both, which are named by their position."""
    left, right = alike(left, right, width)
    return left.join(right, left.column_names[:width], join_type=how)


def alike(left: pa.Table, right: pa.Table, width: int) -> tuple[pa.Table, pa.Table]:
    """Keys have one type, except that decimals differ in places and that an empty column has any type."""
    for n in range(width):
        ours, theirs, name = left.column(n), right.column(n), str(n)
        if ours.type == theirs.type:
            continue
        if pa.types.is_decimal(ours.type) and pa.types.is_decimal(theirs.type):
            kind = pa.decimal128(_WIDEST_DECIMAL, max(ours.type.scale, theirs.type.scale))
            left, right = (
                left.set_column(n, name, ours.cast(kind)),
                right.set_column(n, name, theirs.cast(kind)),
            )
        else:
            left = left.set_column(n, name, pa.nulls(len(left), theirs.type))
    return left, right
