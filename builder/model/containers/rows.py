"""Comparing and editing rows. NULL equals NULL, and a row that is repeated counts each time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Edit:
    gone: np.ndarray
    """The deletion vector: positions among the rows before, rising."""
    at: np.ndarray
    """Where the inserted rows are among the rows afterwards, rising."""
    inserted: pa.Table

    @classmethod
    def keeping(cls, before: int, kept: np.ndarray, places: np.ndarray, after: pa.Table) -> Self:
        """The edit that gives `after`, in which the rows at `kept` of those `before` are at `places`."""
        at = np.delete(np.arange(after.num_rows), places)
        return cls(np.delete(np.arange(before), kept), at, after.take(at))

    @property
    def size(self) -> int:
        """Rows that it touches."""
        return len(self.gone) + len(self.at)

    @property
    def growth(self) -> int:
        return len(self.at) - len(self.gone)

    def apply(self, before: np.ndarray, first_inserted: int) -> np.ndarray:
        """The rows afterwards, as numbers. The inserted ones are numbered from `first_inserted`."""
        numbers = np.arange(first_inserted, first_inserted + len(self.at))
        return np.insert(np.delete(before, self.gone), self.at - np.arange(len(self.at)), numbers)

    def then(self, later: "Edit", before: int) -> "Edit":
        """One edit that does both to `before` rows."""
        rows = later.apply(self.apply(np.arange(before), before), before + len(self.at))
        at = np.flatnonzero(rows >= before)
        inserted = pa.concat_tables(
            [self.inserted, later.inserted.rename_columns(self.inserted.column_names)]
        )
        return Edit(np.delete(np.arange(before), rows[rows < before]), at, inserted.take(rows[at] - before))


_MOST_BOUNDED = 4
_OUTER = 8


def distinct_rows(table: pa.Table) -> int:
    return len(_grouped(table, "count")[0])


def repeated_keys(keys: pa.Table) -> np.ndarray:
    """The rising positions at which the keys that occur several times are first found."""
    first, last = _grouped(_as_keys(keys), "min", "max")
    return np.sort(first[first < last])


def net(removed: pa.Table, added: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Both tables without the rows that they share.

    It takes one GROUP BY of Arrow's. DuckDB's EXCEPT ALL is several times slower, and would lose a -0.0.
    """
    if not removed.num_rows or not added.num_rows:
        return removed, added
    rows = pa.concat_tables([removed, added.rename_columns(removed.column_names)])
    signs = np.repeat([-1, 1], [removed.num_rows, added.num_rows])
    first, last, growth = _grouped(rows, "min", "max", summed=signs)
    gone, come = first.repeat((-growth).clip(0)), last.repeat(growth.clip(0)) - removed.num_rows
    return removed.take(np.sort(gone)), added.take(np.sort(come))


def paired(first: pa.Table, second: pa.Table) -> int:
    """How many keys the two share."""
    return second.num_rows - net(_as_keys(first), _as_keys(second))[1].num_rows


def spread(table: pa.Table, rows: int) -> pa.Table:
    """At most so many rows, evenly from first to last."""
    return table.take(np.linspace(0, table.num_rows - 1, min(rows, table.num_rows)).astype(np.int64))


def telling_columns(table: pa.Table) -> list[int]:
    """The few columns that tell most rows apart, judging by a sample. All, if a few do not."""
    sample = spread(table, 1000)
    distinct = [pc.count_distinct(cells).as_py() for cells in sample.columns]
    few = sorted(range(table.num_columns), key=distinct.__getitem__)[-3:]
    return few if distinct_rows(sample.select(few)) == sample.num_rows else list(range(table.num_columns))


def outer_columns(width: int) -> list[int]:
    """The first and the last few positions, by which to look rows up where all would take too long."""
    return [n for n in range(width) if min(n, width - 1 - n) < _OUTER]


def bounded_numbers(table: pa.Table) -> dict[int, pa.ChunkedArray]:
    """The first few columns of times and of integers, as integers, by position."""
    times = [n for n, kind in enumerate(table.schema.types) if pa.types.is_temporal(kind)]
    integers = [n for n, kind in enumerate(table.schema.types) if pa.types.is_integer(kind)]
    return {
        n: table.column(n).cast(pa.int32() if table.field(n).type == pa.date32() else pa.int64())
        for n in [*times[: _MOST_BOUNDED // 2], *integers][:_MOST_BOUNDED]
    }


def same_rows(first: pa.Table, second: pa.Table) -> np.ndarray:
    """Which rows equal those in the same place."""
    same = np.ones(first.num_rows, bool)
    for one, other in zip(first.columns, second.columns, strict=True):
        equal = pc.equal(one, other)
        if equal.null_count:
            equal = pc.coalesce(equal, pc.and_(one.is_null(), other.is_null()))
        if not pc.all(equal, min_count=0).as_py():
            same &= np.asarray(equal, bool)
    return same


def as_key(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With 0.0 for -0.0, since Arrow's look-ups go by the bits."""
    return pc.add(cells, 0.0) if cells.type == pa.float64() else cells


def _as_keys(table: pa.Table) -> pa.Table:
    return pa.table(list(map(as_key, table.columns)), names=table.column_names)


def _grouped(rows: pa.Table, *functions: str, summed: np.ndarray | None = None) -> list[np.ndarray]:
    """For each different row, these aggregates of the positions of its copies, and then any sum."""
    names = [str(n) for n in range(rows.num_columns)]  # Arrow takes `.id` for a path.
    rows = rows.rename_columns(names).append_column("place", pa.array(np.arange(rows.num_rows)))
    aggregates = [("place", function) for function in functions]
    if summed is not None:
        rows, aggregates = rows.append_column("number", pa.array(summed)), [*aggregates, ("number", "sum")]
    found = rows.group_by(names, use_threads=False).aggregate(aggregates)
    return [cells.to_numpy() for cells in found.drop_columns(names).columns]
