"""MariaDB and MySQL, where a change to a table's definition ends the transaction.

So a table with other columns is filled under a hidden name, and then swapped in by one RENAME.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from builder.model.containers.rows import outer_columns
from builder.model.errors import TargetError
from builder.model.types.casting import as_text
from builder.model.types.columns import Column
from builder.model.wording import listing
from builder.targets.rows import Rows, content, holds_any, joined
from builder.targets.sql.session import ForeignKey, Session, key_error

_OF_TABLE = "table_schema = coalesce(:schema, database()) AND table_name = :table"
_TRIGGERS = """
SELECT trigger_name FROM information_schema.triggers
WHERE event_object_schema = coalesce(:schema, database()) AND event_object_table = :table
"""
_FOREIGN_KEYS = """
SELECT constraint_name, table_name, delete_rule NOT IN ('RESTRICT', 'NO ACTION')
FROM information_schema.referential_constraints WHERE {} = coalesce(:schema, database()) AND {} = :table
"""
_STATEMENT_BYTES = 1_000_000
"""Far below any usual `max_allowed_packet`."""
_LONGEST_COLUMN_NAME = 64


class Mariadb(Session):
    product = "MariaDB"
    types: ClassVar = {
        "integer": "bigint",
        "float": "double",
        "decimal": "decimal({},{})",
        "boolean": "tinyint(1)",
        "date": "date",
        "datetime": "datetime(6)",
        "string": "longtext COLLATE utf8mb4_bin",
    }
    mark = "`"

    def begin(self, lock_seconds: int) -> None:
        """In this mode a value that does not fit is an error, and only the quote is special in text."""
        self.run("SET NAMES utf8mb4")
        self.run(
            f"SET SESSION innodb_lock_wait_timeout = {lock_seconds}, lock_wait_timeout = {lock_seconds}, "
            "sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES', default_storage_engine = InnoDB"
        )

    def takes_name(self, name: str) -> bool:
        fits = len(name) <= _LONGEST_COLUMN_NAME and max(name) <= "\uffff" and not name.endswith(" ")
        return fits and super().takes_name(name)

    def columns(self, table: str) -> dict[str, str]:
        found = self._about(
            table, "column_name, column_type, collation_name", "columns", "ORDER BY ordinal_position"
        )
        return {
            name: kind.replace("bigint(20)", "bigint") + (f" COLLATE {collation}" if collation else "")
            for name, kind, collation in found
        }

    def load(self, table: str, rows: Rows) -> None:
        driver: Any = self.connection.connection.driver_connection
        start = f"INSERT INTO {table} ({self.names(rows.columns)}) VALUES ".encode()
        for tuples in rows.encoded(_tuples):
            size = max(1, _STATEMENT_BYTES // pc.max(pc.binary_length(tuples)).as_py())
            for first in range(0, len(tuples), size):
                driver.query(start + content(tuples[first : first + size]).to_pybytes()[:-1])

    def lost_columns(self, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
        return [name for name in before if name not in after]

    def dependent_views(self, table: str, columns: Sequence[str] | None) -> list[str]:
        """The server stores each view with every name in full."""
        schema = self.schema or self.run("SELECT database()").scalar_one()
        full = re.escape(f"{self.name(schema)}.{self.name(table)}")
        found = []
        for view, text in self.ask("SELECT table_name, view_definition FROM information_schema.views"):
            if aliases := re.findall(rf"{full}(?: (`(?:[^`]|``)+`))?", text or ""):
                owners = {alias or self.name(table) for alias in aliases}
                if columns is None or any(f"{o}.{self.name(c)}" in text for o in owners for c in columns):
                    found.append(view)
        return sorted(found)

    def foreign_keys_to(self, table: str) -> list[ForeignKey]:
        return self._foreign_keys(table, "unique_constraint_schema", "referenced_table_name")

    def alter(self, table: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        changes, place = [f"DROP COLUMN {self.name(name)}" for name in before if name not in after], "FIRST"
        for name, kind in after.items():
            changes.append(f"{'MODIFY' if name in before else 'ADD'} COLUMN {self.name(name)} {kind} {place}")
            place = f"AFTER {self.name(name)}"
        self.run(f"ALTER TABLE {self.table(table)} {', '.join(changes)}, ENGINE = InnoDB")

    def is_transactional(self, table: str) -> bool:
        return [engine for (engine,) in self._about(table, "engine", "tables")] == ["InnoDB"]

    def create_like(self, hidden: str, table: str, columns: Sequence[Column]) -> None:
        """An empty table that is to take the place of another, with its indexes."""
        if not (before := self.columns(table)):
            self.create(hidden, columns)
            return
        if found := self.ask(_TRIGGERS, schema=self.schema, table=table):
            raise TargetError(
                f"The columns of table `{table}` change, so it must be recreated and would lose the trigger "
                f"{listing([name for (name,) in found])}. Nothing was published. Drop the trigger first."
            )
        if keys := self.foreign_keys_to(table) or self._foreign_keys(
            table, "constraint_schema", "table_name"
        ):
            raise key_error(
                f"The columns of table `{table}` change, so it must be recreated and would lose", keys[0]
            )
        self.require_unused(table, self.lost_columns(before, after := self.typed(columns)))
        self.run(f"CREATE TABLE {self.table(hidden)} LIKE {self.table(table)}")
        self.alter(hidden, before, after)

    def comment(self, table: str) -> str:
        return "".join(comment for (comment,) in self._about(table, "table_comment", "tables"))

    def sign(self, table: str, delivery: str) -> None:
        """Add to its comment which delivery has made it, in the place of any earlier one."""
        others = re.sub(r" ?\[Hyper Builder \w+\]", "", self.comment(table))
        comment = f"{others} [Hyper Builder {delivery}]".strip().replace("'", "''")
        self.run(f"ALTER TABLE {self.table(table)} COMMENT = '{comment}'")

    def rename(self, pairs: Sequence[tuple[str, str]]) -> None:
        """All or none. Grants and views go by the name, so they stay where they are."""
        self.run("RENAME TABLE " + ", ".join(f"{self.table(a)} TO {self.table(b)}" for a, b in pairs))

    def _about(self, table: str, what: str, catalogue: str, order: str = "") -> list[Any]:
        query = f"SELECT {what} FROM information_schema.{catalogue} WHERE {_OF_TABLE} {order}"
        return self.ask(query, schema=self.schema, table=table)

    def _foreign_keys(self, table: str, *sought_in: str) -> list[ForeignKey]:
        found = self.ask(_FOREIGN_KEYS.format(*sought_in), schema=self.schema, table=table)
        return [ForeignKey(name, owner, bool(cascades)) for name, owner, cascades in found]

    def _discard(self, *temporary: str) -> None:
        self.run(f"DROP TEMPORARY TABLE {', '.join(temporary)}")

    def _identity(self, names: Sequence[str]) -> str:
        """A digest, since long text cannot be looked up, and its comparison ignores trailing spaces."""
        return f"SHA2(JSON_ARRAY({', '.join(names)}), 256)"

    def _like_any(self, table: str, held: str, columns: Sequence[Column]) -> str:
        """Several times as fast as the digest, mostly since no float is turned into text."""
        floats = [self.name(column.name) for column in columns if column.type == "float"]
        others = [self.name(column.name) for column in columns if column.type != "float"]
        terms = [f"CRC32(CONCAT_WS(',', {', '.join(others)}))"] if others else []
        terms += [f"IFNULL({floats[n]}, 0)" for n in outer_columns(len(floats))]
        return f"({', '.join(terms)}) IN (SELECT {', '.join(terms)} FROM {held})"

    def _deletion(self, table: str, test: str) -> str:
        """Only in this form is the test's subquery run once, and not for each row."""
        return f"DELETE {table} FROM {table} WHERE {test}"


def _tuples(chunk: pa.RecordBatch, before: int) -> pa.Array:
    """Each row as `(1,'a'),`."""
    literals = [_literals(name, chunk[n]).fill_null("NULL") for n, name in enumerate(chunk.schema.names)]
    return joined("(", joined(*literals, separator=","), "),")


def _literals(name: str, cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_string(kind):
        return joined("'", pc.replace_substring(cells, "'", "''") if holds_any(cells, "'") else cells, "'")
    if pa.types.is_temporal(kind):
        clock = cells.cast(pa.timestamp("us")) if pa.types.is_timestamp(kind) else cells
        return joined("'", clock.cast(pa.string()), "'")
    if pa.types.is_floating(kind):
        if pc.all(pc.is_finite(cells)).as_py() is False:
            raise TargetError(
                f"Column `{name}` has an infinite number, which MariaDB cannot hold. Nothing was published. "
                "Replace it in a recipe."
            )
        return cells.cast(pa.string())
    return as_text(cells)
