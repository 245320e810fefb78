"""PostgreSQL, which takes its rows by COPY.

A large table gets an index of ours with its first small change, and loses it before it is filled again.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import sqlalchemy as sa

from builder.model.base import digest, new_id
from builder.model.containers.rows import outer_columns
from builder.model.definitions.destination import LONGEST_SQL_NAME
from builder.model.runs.tallies import Tally, combined
from builder.model.types.columns import Column
from builder.targets.rows import Rows
from builder.targets.sql import binary_copy
from builder.targets.sql.session import ForeignKey, Session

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
_FOREIGN_KEYS = """
SELECT conname, relname, confdeltype NOT IN ('a', 'r') FROM pg_constraint
JOIN pg_class ON pg_class.oid = conrelid WHERE confrelid = to_regclass(:table) ORDER BY 1
"""
_INDEX = "hyper_builder_key_"
_INDEXES = """
SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = to_regclass(:table) AND starts_with(relname, :start)
"""
_MAY_INDEX = """
SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE')
FROM pg_class WHERE oid = to_regclass(:table)
"""
_HASHES = {
    "string": "hashtext({})",
    "integer": "hashint8({})",
    "float": "hashfloat8({})",
    "decimal": "hash_numeric({})",
    "boolean": "CAST({} AS integer)",
    "date": "hashint4({} - DATE '2000-01-01')",
    "datetime": "timestamp_hash({})",
}
_MOST_LOOKED_UP = 5_000
"""Rows that are sought in the index. Should the server scan instead, it compares each with every row."""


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
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")  # To see a grant that changes meanwhile.
        self.run(f"SET LOCAL lock_timeout = '{lock_seconds}s'")
        self.run("SET LOCAL client_encoding = 'UTF8'")
        self.run("SET LOCAL extra_float_digits = 3")  # Or different floats could have the same text.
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

    def foreign_keys_to(self, table: str) -> list[ForeignKey]:
        return [ForeignKey(*key) for key in self.ask(_FOREIGN_KEYS, table=self.table(table))]

    def alter(self, table: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        self._drop_own(self._indexes(table))  # Their hashes go by the columns' types.
        changes = [f"DROP COLUMN {self.name(name)}" for name in before if name not in after]
        for name, kind in after.items():
            if name not in before:
                changes.append(f"ADD COLUMN {self.name(name)} {kind}")
            elif before[name] != kind:
                changes.append(f"ALTER COLUMN {self.name(name)} TYPE {kind} USING NULL")
        self.run(f"ALTER TABLE {self.table(table)} {', '.join(changes)}")

    def exchange(self, table: str, gone: Rows, new: Rows, earlier: Tally, expected: Tally) -> None:
        """Remove some rows and insert others, with no scan of the table.

        Raises `WriteError` unless what went and came makes the difference between the two tallies.
        """
        columns, names = new.columns, self.names(new.columns)
        went, coming, came = self._held(gone), self._held(new), self._temporary(columns)
        if gone.count:
            self._make_index(table, columns)
            self._remove_held(table, went, gone)
        insert = f"INSERT INTO {self.table(table)} ({names}) SELECT * FROM {coming} RETURNING {names}"
        self.run(f"WITH moved AS ({insert}) INSERT INTO {came} SELECT * FROM moved")
        due = combined([expected, -earlier, self._tally(went, columns, expected)])
        due = due.replace(totals={name: due.totals[name] for name in expected.totals})
        self._compare(table, self._tally(came, columns, due), due)
        self._discard(went, coming, came)

    def drop_indexes(self, table: str) -> None:
        """Ours, which slow a load down. They stay if that means waiting, since readers would queue behind."""
        if indexes := self._indexes(table):
            with suppress(sa.exc.DBAPIError), self.connection.begin_nested():
                self.run(f"LOCK TABLE {self.table(table)} NOWAIT")
                self._drop_own(indexes)

    def _drop_own(self, indexes: Sequence[str]) -> None:
        if indexes:
            self.run(f"DROP INDEX {', '.join(indexes)}")

    def _indexes(self, table: str, columns: Sequence[Column] | None = None) -> list[str]:
        """The quoted names of ours, or only of that for these columns."""
        start = _INDEX if columns is None else self._index_name(columns)
        return [name for (name,) in self.ask(_INDEXES, table=self.table(table), start=start)]

    def _index_name(self, columns: Sequence[Column]) -> str:
        return f"{_INDEX}{digest(self._hash(columns))[:10]}_"

    def _make_index(self, table: str, columns: Sequence[Column]) -> None:
        """Of the rows' hash, unless there is one or the account may not."""
        if not self._indexes(table, columns) and self.ask(_MAY_INDEX, table=self.table(table))[0][0]:
            name = self.name(self._index_name(columns) + new_id())
            self.run(f"CREATE INDEX {name} ON {self.table(table)} (({self._hash(columns)}))")

    def _hash(self, columns: Sequence[Column]) -> str:
        """An index cannot hold long text itself."""
        hashed = [columns[n] for n in outer_columns(len(columns))]
        hashes = (_HASHES[column.type].format(self.name(column.name)) for column in hashed)
        return " + ".join(f"coalesce({each}, 0)::bigint * {2 * n + 1}" for n, each in enumerate(hashes))

    def _remove(self, table: str, held: str, rows: Rows) -> int:
        """Rows are found by their hash, compared as text, and deleted by their places in each partition."""
        quoted, hashed = self.table(table), self._hash(rows.columns)
        if rows.count <= _MOST_LOOKED_UP and self._indexes(table, rows.columns):
            likely = f"{hashed} = ANY (ARRAY(SELECT {hashed} FROM {held}))"
        else:
            self.run(f"ANALYZE {held}")
            likely = f"{hashed} IN (SELECT {hashed} FROM {held})"
        text = f'ROW({self.names(rows.columns)})::text COLLATE "C"'
        select = f"SELECT tableoid AS part, ctid AS place, {text} AS cells"
        going = f"""
        SELECT part, array_agg(place)::text FROM (
            SELECT *, row_number() OVER (PARTITION BY cells, listed) AS nth,
                sum(listed) OVER (PARTITION BY cells) AS going
            FROM ({select}, 1 AS listed FROM {held} UNION ALL {select}, 0 FROM {quoted} WHERE {likely}) u
        ) ranked WHERE listed = 0 AND nth <= going GROUP BY part
        """
        return sum(
            self.run(f"DELETE FROM {quoted} WHERE tableoid = {part} AND ctid = ANY ('{places}')").rowcount
            for part, places in list[Any](self.run(going))
        )
