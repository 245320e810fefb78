"""What the target does in a database, in the SQL that they all share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from builder.model.base import new_id
from builder.model.definitions.datasource import CONTAINER_ID
from builder.model.errors import TargetError
from builder.model.runs.outputs import WriteError
from builder.model.runs.tallies import Tally, Total
from builder.model.types.columns import DECIMAL_DIGITS, Column
from builder.model.wording import listing
from builder.targets.rows import Rows

_TOTALS_PER_QUERY = 200
_LARGEST_SUM = 1e300
"""A database fails where a float overflows."""


class ForeignKey(NamedTuple):
    name: str
    table: str
    """The one that has it."""
    cascades: bool
    """Whether its rows go or change when those that they refer to are deleted."""


class Session(ABC):
    """One connection. Tables are given by their plain names."""

    product: ClassVar[str]
    types: ClassVar[Mapping[str, str]]
    """Spelled as `columns` gives them."""
    mark = '"'

    def __init__(self, connection: sa.Connection, schema: str | None) -> None:
        self.connection, self.schema = connection, schema

    @abstractmethod
    def begin(self, lock_seconds: int) -> None:
        """Start a transaction that will write."""

    @abstractmethod
    def columns(self, table: str) -> dict[str, str]:
        """Their types, by name. Empty if there is no such table."""

    @abstractmethod
    def load(self, table: str, rows: Rows) -> None:
        """Insert into a table whose name is quoted already."""

    @abstractmethod
    def dependent_views(self, table: str, columns: Sequence[str] | None) -> list[str]:
        """Those that use one of these columns, or else the table at all."""

    @abstractmethod
    def alter(self, table: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        """Give an empty table other columns, and keep all else about it."""

    def foreign_keys_to(self, table: str) -> list[ForeignKey]:
        """Those that the database enforces on this connection."""
        return []

    def run(self, statement: str) -> sa.CursorResult[Any]:
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def ask(self, query: str, **values: object) -> list[Any]:
        return list(self.connection.execute(sa.text(query), values))

    def name(self, name: str) -> str:
        return self.mark + name.replace(self.mark, 2 * self.mark) + self.mark

    def names(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.name(column.name) for column in columns)

    def table(self, name: str) -> str:
        return f"{self.name(self.schema)}.{self.name(name)}" if self.schema else self.name(name)

    def typed(self, columns: Sequence[Column]) -> dict[str, str]:
        return {c.name: self.types[c.type].format(DECIMAL_DIGITS, c.scale) for c in columns}

    def require_names(self, columns: Sequence[Column]) -> None:
        if unfit := [column.name for column in columns if not self.takes_name(column.name)]:
            raise TargetError(
                f"{self.product} cannot name a column {listing(unfit)}: the name is too long, or has a "
                "character that is not allowed. Nothing was published. Rename it."
            )

    def takes_name(self, name: str) -> bool:
        return "\0" not in name

    def create(self, table: str, columns: Sequence[Column]) -> None:
        self.run(f"CREATE TABLE {self.table(table)} ({self._declared(columns)})")

    def drop(self, table: str) -> None:
        self.require_unused(table, None)
        self.run(f"DROP TABLE IF EXISTS {self.table(table)}")

    def empty(self, table: str) -> None:
        """Not by TRUNCATE, after which a reader with an earlier snapshot would find no rows."""
        self._require_no_cascade(table)
        self.run(f"DELETE FROM {self.table(table)}")

    def lost_columns(self, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
        """Those that a view does not survive."""
        return [name for name in before if before[name] != after.get(name)]

    def require_unused(self, table: str, columns: Sequence[str] | None) -> None:
        if columns != [] and (views := self.dependent_views(table, columns)):
            change = f"Column {listing(columns)} of table" if columns else "The table"
            raise TargetError(
                f"{change} `{table}` would be removed{' or get another type' if columns else ''}, which "
                f"would break the view {listing(views)}. The table was left as it is. Change or drop the "
                "view first."
            )
        if columns is None and (keys := self.foreign_keys_to(table)):
            raise key_error(f"The table `{table}` would be removed, which would break", keys[0])

    def delete_containers(self, table: str, containers: Sequence[str]) -> None:
        self._require_no_cascade(table)
        column = Column(name=CONTAINER_ID, type="string")
        held = self._held(Rows(table, [column], len(containers), [pa.record_batch([containers], ["0"])]))
        self.run(self._deletion(self.table(table), self._equals_any(self.table(table), held, [column])))
        self._discard(held)

    def remove(self, table: str, rows: Rows) -> None:
        """Delete one equal row for each of these. Raises `WriteError` if the table lacks any."""
        self._remove_held(table, held := self._held(rows), rows)
        self._discard(held)

    def reconcile(self, table: str, columns: Sequence[Column], expected: Tally) -> None:
        """Raises `WriteError` unless the table has these rows and sums."""
        self._compare(table, self._tally(self.table(table), columns, expected), expected)

    def _compare(self, table: str, found: Tally, expected: Tally) -> None:
        expected = expected.replace(totals={name: expected.totals[name] for name in found.totals})
        if differences := expected.differences(found):
            raise WriteError(f"The table `{table}` would have {differences[0]}. Nothing was published.")

    def _tally(self, table: str, columns: Sequence[Column], expected: Tally) -> Tally:
        """Of a table whose name is quoted already. A sum that would overflow is taken from `expected`."""
        summed, totals = [column for column in columns if column.name in expected.totals], {}
        for start in range(0, len(summed) or 1, _TOTALS_PER_QUERY):
            some = summed[start : start + _TOTALS_PER_QUERY]
            sums = [self._sums(c) if expected.totals[c.name].magnitude < _LARGEST_SUM else [] for c in some]
            terms = [
                t for c, own in zip(some, sums, strict=True) for t in (f"count({self.name(c.name)})", *own)
            ]
            found = iter(self.run(f"SELECT {', '.join(['count(*)', *terms])} FROM {table}").one())
            rows = next(found)
            for column, own in zip(some, sums, strict=True):
                filled, values, wanted = (
                    next(found),
                    [next(found) or 0 for _ in own],
                    expected.totals[column.name],
                )
                totals[column.name] = Total(
                    filled=filled, sum=self._sum(column, values, wanted) if own else wanted.sum
                )
        return Tally(rows=rows, totals=totals)

    def _temporary(self, columns: Sequence[Column]) -> str:
        """The quoted name of a new temporary table."""
        name = self.name(f"held_{new_id()}")
        self.run(f"CREATE TEMPORARY TABLE {name} ({self._declared(columns)})")
        return name

    def _held(self, rows: Rows) -> str:
        self.load(name := self._temporary(rows.columns), rows)
        return name

    def _declared(self, columns: Sequence[Column]) -> str:
        return ", ".join(f"{self.name(name)} {kind}" for name, kind in self.typed(columns).items())

    def _discard(self, *temporary: str) -> None:
        for name in temporary:
            self.run(f"DROP TABLE {name}")

    def _remove(self, table: str, held: str, rows: Rows) -> int:
        """How many rows went. Rows have no id, so all go that are alike, and those too many are put back."""
        quoted, names = self.table(table), self.names(rows.columns)
        alike, found = self._like_any(quoted, held, rows.columns), self._temporary(rows.columns)
        self.run(f"INSERT INTO {found} SELECT {names} FROM {quoted} WHERE {alike}")
        cells, uneven = [f"c{n}" for n in range(len(rows.columns))], self.name(f"uneven_{new_id()}")
        own = ", ".join(f"{self.name(c.name)} AS {cell}" for c, cell in zip(rows.columns, cells, strict=True))
        self.run(
            f"CREATE TEMPORARY TABLE {uneven} AS SELECT {', '.join(cells)}, sum(one) AS spare "
            f"FROM (SELECT {own}, 1 AS one FROM {found} UNION ALL SELECT {own}, -1 FROM {held}) u "
            f"GROUP BY {self._identity(cells)} HAVING sum(one) <> 0"
        )
        removed, spares = 0, self.run(f"SELECT DISTINCT spare FROM {uneven}").scalars().all()
        if all(spare > 0 for spare in spares):
            removed = self.run(self._deletion(quoted, alike)).rowcount
            for spare in spares:
                removed -= self.run(
                    f"INSERT INTO {quoted} ({names}) SELECT {', '.join(cells)} "
                    f"FROM {uneven}, (SELECT 1 FROM {found} LIMIT {spare}) copies WHERE spare = {spare}"
                ).rowcount
        self._discard(found, uneven)
        return removed

    def _remove_held(self, table: str, held: str, rows: Rows) -> None:
        self._require_no_cascade(table)
        if self._remove(table, held, rows) != rows.count:
            raise WriteError(f"The table `{table}` lacks rows that were published.")

    def _require_no_cascade(self, table: str) -> None:
        """A row that changes is deleted and inserted, which would not bring back those that refer to it."""
        if keys := [key for key in self.foreign_keys_to(table) if key.cascades]:
            raise key_error(f"Deleting rows of `{table}` would delete or change others through", keys[0])

    def _identity(self, names: Sequence[str]) -> str:
        """What only rows have in common that are equal in these quoted columns."""
        return ", ".join(names)

    def _equals_any(self, table: str, held: str, columns: Sequence[Column]) -> str:
        """A test whether a row of the one quoted table is in the other. In PostgreSQL, NULL is in none."""
        identity = self._identity([self.name(column.name) for column in columns])
        return f"{identity} IN (SELECT {identity} FROM {held})"

    def _like_any(self, table: str, held: str, columns: Sequence[Column]) -> str:
        """As `_equals_any`, but a few other rows may pass too."""
        return self._equals_any(table, held, columns)

    def _deletion(self, table: str, test: str) -> str:
        return f"DELETE FROM {table} WHERE {test}"

    def _sums(self, column: Column) -> list[str]:
        """The aggregates from which `_sum` gets that of the finite values."""
        name = self.name(column.name)
        return [
            f"sum(CASE WHEN abs({name}) < 1e308 THEN {name} END)"
            if column.type == "float"
            else f"sum({name})"
        ]

    def _sum(self, column: Column, values: Sequence[Any], wanted: Total) -> str:
        return str(Decimal(values[0]))


def key_error(harm: str, key: ForeignKey) -> TargetError:
    return TargetError(
        f"{harm} the foreign key `{key.name}` of table `{key.table}`. The table was left as it is. "
        "Drop the foreign key first."
    )
