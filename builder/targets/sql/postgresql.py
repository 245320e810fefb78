"""PostgreSQL, which takes its rows by COPY.

A large table gets an index of ours with its first small change, and loses it before it is filled again.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import sqlalchemy as sa

from builder.model.base import digest, new_id
from builder.model.definitions.destination import LONGEST_SQL_NAME
from builder.model.runs.tallies import Tally, combined
from builder.model.types.columns import Column
from builder.targets.rows import Rows
from builder.targets.sql import binary_copy
from builder.targets.sql.session import Session

_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_VIEWS = """
SELECT DISTINCT rule.ev_class::regclass::text, used.attname FROM pg_depend
JOIN pg_rewrite rule ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
LEFT JOIN pg_attribute used ON used.attrelid = refobjid AND used.attnum = refobjsubid
WHERE refobjid = to_regclass(:table)
"""
_INDEX = "hyper_builder_key_"
_INDEXES = """
SELECT relname, indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = to_regclass(:table) AND starts_with(relname, :start)
"""
_MAY_INDEX = """
SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE')
FROM pg_class WHERE oid = to_regclass(:table)
"""
_MOST_INDEXES = 3
"""Of one table. The key varies, since it leaves out the columns in which a deleted row has NULL."""


class Postgresql(Session):
    product = "PostgreSQL"
    types: ClassVar = {
        "string": "text",
        "integer": "bigint",
        "float": "double precision",
        "decimal": "numeric({},{})",
        "boolean": "boolean",
        "date": "date",
        "datetime": "timestamp without time zone",
    }

    def begin(self, lock_seconds: int) -> None:
        self.run(f"SET LOCAL lock_timeout = '{lock_seconds}s'")
        self.run("SET LOCAL client_encoding = 'UTF8'")
        self.run("SET LOCAL jit = off")  # Compiling takes longer than these plain scans.

    def takes_name(self, name: str) -> bool:
        return super().takes_name(name) and len(name.encode()) <= LONGEST_SQL_NAME

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.ask(_COLUMNS, table=self.table(table)))

    def load(self, table: str, rows: Rows, *, frozen: bool = False) -> None:
        driver: Any = self.connection.connection.driver_connection
        statement = (
            f"COPY {table} ({self.names(rows.columns)}) FROM STDIN (FORMAT binary{', FREEZE' * frozen})"
        )
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(binary_copy.HEADER)
            for block in rows.encoded(binary_copy.encoded):
                copy.write(memoryview(block).cast("B"))
            copy.write(binary_copy.TRAILER)

    def dependent_views(self, table: str, columns: Sequence[str] | None) -> list[str]:
        uses = self.ask(_VIEWS, table=self.table(table))
        return sorted({view for view, column in uses if columns is None or column in columns})

    def alter(self, table: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        changes = [f"DROP COLUMN {self.name(name)}" for name in before if name not in after]
        for name, kind in after.items():
            if name not in before:
                changes.append(f"ADD COLUMN {self.name(name)} {kind}")
            elif before[name] != kind:
                changes.append(f"ALTER COLUMN {self.name(name)} TYPE {kind} USING NULL")
        self.run(f"ALTER TABLE {self.table(table)} {', '.join(changes)}")

    def exchange(self, table: str, keys: Sequence[Rows], rows: Rows, earlier: Tally, expected: Tally) -> None:
        """Delete by these keys and insert these rows, with no scan of the table.

        Raises `WriteError` unless what went and came makes the difference between the two tallies.
        """
        names, gone, came = self.names(rows.columns), *(self._temporary(rows.columns) for _ in range(2))
        held = [self._held(each) for each in keys]
        changes = [
            (self._deletion(self.table(table), name, key.columns, self._indexed(table, key.columns)), gone)
            for name, key in zip(held, keys, strict=True)
        ]
        held.append(coming := self._held(rows))
        changes.append((f"INSERT INTO {self.table(table)} ({names}) SELECT * FROM {coming}", came))
        for change, record in changes:
            self.run(f"WITH moved AS ({change} RETURNING {names}) INSERT INTO {record} SELECT * FROM moved")
        due = combined([expected, -earlier, self._tally(gone, rows.columns, expected)])
        due = due.replace(totals={name: due.totals[name] for name in expected.totals})
        self._compare(table, self._tally(came, rows.columns, due), due)
        self.run(f"DROP TABLE {', '.join([gone, came, *held])}")

    def drop_indexes(self, table: str) -> None:
        """Ours, which slow a load down. They stay if that means waiting, since readers would queue behind."""
        if indexes := self.ask(_INDEXES, table=self.table(table), start=_INDEX):
            with suppress(sa.exc.DBAPIError), self.connection.begin_nested():
                self.run(f"LOCK TABLE {self.table(table)} NOWAIT")
                self.run(f"DROP INDEX {', '.join(quoted for _, quoted in indexes)}")

    def _indexed(self, table: str, key: Sequence[Column]) -> bool:
        """Whether the hash of this key has an index. One is made if the account may do that."""
        start = f"{_INDEX}{digest([column.name for column in key])[:10]}_"
        indexes = self.ask(_INDEXES, table=self.table(table), start=_INDEX)
        if any(name.startswith(start) for name, _ in indexes):
            return True
        if len(indexes) >= _MOST_INDEXES or not self.ask(_MAY_INDEX, table=self.table(table))[0][0]:
            return False
        self.run(f"CREATE INDEX {self.name(start + new_id())} ON {self.table(table)} (({self._hash(key)}))")
        return True

    def _hash(self, key: Sequence[Column]) -> str:
        """An index cannot hold long text itself. `hash_array` is the one hash that takes every type."""
        return " + ".join(
            f"hash_array(ARRAY[{self.name(column.name)}])::bigint * {2 * number + 1}"
            for number, column in enumerate(key)
        )

    def _deletion(self, table: str, keys: str, columns: Sequence[Column], indexed: bool) -> str:
        """The first test is implied by the other, and spares most rows that."""
        first, hashed = self.name(columns[0].name), self._hash(columns)
        self.run(f"ANALYZE {keys}")
        likely = (
            f"{hashed} = ANY (ARRAY(SELECT {hashed} FROM {keys}))"
            if indexed
            else f"{first} IN (SELECT {first} FROM {keys})"
        )
        return f"DELETE FROM {table} WHERE {likely} AND ({self.names(columns)}) IN (SELECT * FROM {keys})"

    def _delete_among(self, table: str, keys: str, columns: Sequence[Column]) -> None:
        self.run(self._deletion(table, keys, columns, indexed=False))
        self.run(f"DROP TABLE {keys}")
