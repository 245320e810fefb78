"""Joins of Arrow tables that are in memory. Columns are paired by position, and have the same types.

NULL equals NULL, which Arrow's own `join` would not allow, and 0.0 equals -0.0. Only positions come back
from DuckDB. It is loaded by the first join that Arrow's look-ups in single columns cannot settle.
"""

import os
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.containers.rows import as_key, repeated_keys

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def among(table: pa.Table, keys: pa.Table) -> np.ndarray:
    """Which rows of `table` occur in `keys`."""
    places = _likely(table, keys)
    if table.num_columns > 1 and len(places):
        query = f"SELECT place FROM a SEMI JOIN b ON {_equal(table, keys)}"
        places = places[_positions(query, a=table.take(places), b=keys)[0]]
    return _marked(places, table)


def occurring(few: pa.Table, many: pa.Table) -> np.ndarray:
    """As `among`, but quick when the rows that are asked about are the fewer."""
    return among(few, many.filter(_marked(_likely(many, few), many)))


def places_by_key(old: pa.Table, new: pa.Table) -> np.ndarray:
    """For each key of `new`, its position in `old`, or -1. The keys of `old` are unique."""
    known, sought = old.column(0), new.column(0)
    if old.num_columns == 1 and pa.types.is_integer(known.type) and len(known) and not sought.null_count:
        low, high = pc.min_max(pa.chunked_array(known.chunks + sought.chunks)).as_py().values()
        if high - low < 4 * len(known):  # Serial numbers are positions already, so they need no join.
            places = pc.inverse_permutation(pc.subtract(known, low), max_index=high - low)
            return places.take(pc.subtract(sought, low)).fill_null(-1).to_numpy()
    return _places(new, f"SELECT b.place, a.place FROM a JOIN b ON {_equal(old, new)}", a=old, b=new)


def partners(old: pa.Table, new: pa.Table) -> np.ndarray:
    """For each row of `new`, its position in `old`, or -1. Of equal rows, the nth is paired with the nth."""
    if not len(repeated_keys(old)):  # Then a plain join will do, in a third of the time.
        query = f"SELECT min(b.place), a.place FROM a JOIN b ON {_equal(old, new)} GROUP BY a.place"
        return _places(new, query, a=old, b=new)
    query = f"""
        SELECT * FROM (
            SELECT unnest(list_sort(list(place) FILTER (is_new))) AS in_new,
                unnest(list_sort(list(place) FILTER (NOT is_new))) AS in_old
            FROM (SELECT *, false AS is_new FROM a UNION ALL SELECT *, true FROM b)
            GROUP BY {_columns(old)}
        ) WHERE in_new IS NOT NULL AND in_old IS NOT NULL"""
    return _places(new, query, a=old, b=new)


def highest_of_equal_rows(rows: pa.Table, numbers: np.ndarray) -> np.ndarray:
    """For each row, the highest of the numbers of the rows that equal it."""
    query = f"SELECT place, max(c{rows.num_columns}) OVER (PARTITION BY {_columns(rows)}) FROM a"
    return _places(rows, query, a=rows.append_column("", pa.array(numbers)))


def _likely(table: pa.Table, keys: pa.Table) -> np.ndarray:
    """The positions of the rows whose every cell occurs in its column of `keys`."""
    places = np.arange(table.num_rows)
    for cells, wanted in zip(table.columns, keys.columns, strict=True):
        remaining = cells if len(places) == len(cells) else cells.take(places)
        values = wanted.cast(wanted.type.value_type) if pa.types.is_dictionary(wanted.type) else wanted
        places = places[pc.is_in(as_key(remaining), as_key(values).combine_chunks()).to_numpy()]
        if not len(places):
            break
    return places


def _marked(places: np.ndarray, table: pa.Table) -> np.ndarray:
    found = np.zeros(table.num_rows, bool)
    found[places] = True
    return found


def _columns(table: pa.Table) -> str:
    return ", ".join(f"c{n}" for n in range(table.num_columns))


def _equal(a: pa.Table, b: pa.Table) -> str:
    """A plain `=` is quicker, where it gives the same."""
    nulls = (one.null_count and other.null_count for one, other in zip(a.columns, b.columns, strict=True))
    return " AND ".join(f"a.c{n} {'IS NOT DISTINCT FROM' if x else '='} b.c{n}" for n, x in enumerate(nulls))


def _places(rows: pa.Table, query: str, **tables: pa.Table) -> np.ndarray:
    """For each row, the number that the query gives beside its position, or -1."""
    places, numbers = _positions(query, **tables)
    found = np.full(rows.num_rows, -1)
    found[places] = numbers
    return found


def _positions(query: str, **tables: pa.Table) -> list[np.ndarray]:
    """The query's columns. It sees those of each table as `c0`, `c1` and so on, and then `place`."""
    with _connection(os.getpid()).cursor() as cursor:  # Each thread needs its own.
        for name, table in tables.items():
            named = table.rename_columns([f"c{n}" for n in range(table.num_columns)])
            cursor.register(name, named.append_column("place", pa.array(np.arange(table.num_rows))))
        return [cells.to_numpy() for cells in cursor.sql(query).to_arrow_table().columns]


@cache
def _connection(process: int) -> "DuckDBPyConnection":
    """One for each process, since it takes far longer to open than a small join does."""
    from builder.engine.database import connection_without_files

    return connection_without_files()
