"""SQLite, which has no types for dates and decimals. Dates are ISO text, and decimals are floats."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from builder.model.base import new_id
from builder.model.errors import TargetError
from builder.model.runs.tallies import Total
from builder.model.types.casting import as_text
from builder.model.types.columns import Column
from builder.targets.rows import Rows, past_15_digits
from builder.targets.sql.session import Session

_LOW_BITS = 32
_ROUNDING = 1e-11


class Sqlite(Session):
    product = "SQLite"
    types: ClassVar = {
        "string": "TEXT",
        "integer": "BIGINT",
        "float": "REAL",
        "decimal": "DECIMAL({},{})",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "datetime": "DATETIME",
    }

    def begin(self, lock_seconds: int) -> None:
        self.run(f"PRAGMA busy_timeout = {lock_seconds * 1000}")
        self.run("PRAGMA cache_size = -200000")  # Readers are locked out once changes outgrow the cache.
        self.run("BEGIN IMMEDIATE")  # The driver would begin only at the first row that changes.

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.ask("SELECT name, type FROM pragma_table_info(:t)", t=table))

    def load(self, table: str, rows: Rows) -> None:
        driver: Any = self.connection.connection.driver_connection
        statement = (
            f"INSERT INTO {table} ({self.names(rows.columns)}) VALUES ({', '.join('?' * len(rows.columns))})"
        )
        for chunk in rows.chunks():
            driver.executemany(statement, zip(*map(_values, rows.columns, chunk.columns), strict=True))

    def dependent_views(self, table: str, columns: Sequence[str] | None) -> list[str]:
        """SQLite keeps only their text, but tells an authorizer what a statement reads."""
        driver: Any = self.connection.connection.driver_connection
        found = set()

        def note(action: int, read: str | None, column: str | None, schema: str, view: str | None) -> int:
            if view and (read or "").lower() == table.lower() and (columns is None or column in columns):
                found.add(view)
            return 0

        driver.set_authorizer(note)
        try:
            for (view,) in self.ask("SELECT name FROM sqlite_master WHERE type = 'view'"):
                with suppress(sa.exc.OperationalError):  # It is broken already.
                    self.run(f"EXPLAIN SELECT * FROM {self.name(view)}").close()
        finally:
            driver.set_authorizer(None)
        return sorted(found)

    def alter(self, table: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        """A type cannot be changed, and the last column cannot be dropped."""
        spare, changed = (
            f"spare_{new_id()}",
            [n for n in {**before, **after} if before.get(n) != after.get(n)],
        )
        drops = [f"DROP COLUMN {self.name(name)}" for name in changed if name in before]
        adds = [f"ADD COLUMN {self.name(name)} {after[name]}" for name in changed if name in after]
        for change in f"ADD COLUMN {spare}", *drops, *adds, f"DROP COLUMN {spare}":
            self.run(f"ALTER TABLE {self.table(table)} {change}")

    def _equals_any(self, table: str, held: str, columns: Sequence[Column]) -> str:
        own, other = (", ".join(f"{t}.{self.name(c.name)}" for c in columns) for t in (held, table))
        self.run(f"CREATE INDEX {self.name(f'index_{new_id()}')} ON {held} ({self.names(columns)})")
        return f"EXISTS (SELECT 1 FROM {held} WHERE ({own}) IS ({other}))"

    def _sums(self, column: Column) -> list[str]:
        name = self.name(column.name)
        if column.type == "integer":  # In halves, since a sum past 64 bits is an error.
            return [f"sum({name} >> {_LOW_BITS})", f"sum({name} & {2**_LOW_BITS - 1})"]
        return (
            [f"total({name})", f"total(abs({name}))"] if column.type == "decimal" else super()._sums(column)
        )

    def _sum(self, column: Column, values: Sequence[Any], wanted: Total) -> str:
        if column.type == "integer":
            return str((values[0] << _LOW_BITS) + values[1])
        if column.type == "decimal" and abs(float(Decimal(wanted.sum)) - values[0]) <= values[1] * _ROUNDING:
            return wanted.sum
        return super()._sum(column, values, wanted)


def _values(column: Column, cells: pa.Array) -> list[object]:
    if column.type in ("date", "datetime", "decimal"):
        cells = as_text(cells)
    if column.type == "decimal" and pc.any(past_15_digits(cells)).as_py():
        raise TargetError(
            f"Column `{column.name}` has a number of more than 15 digits, which SQLite would round. "
            "Nothing was published. Give the column the type string, or float."
        )
    return list(cells.to_pylist() if cells.null_count else cells.to_numpy(zero_copy_only=False).tolist())
