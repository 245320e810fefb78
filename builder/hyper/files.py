"""Writing, patching and tallying .hyper files."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from tableauhyperapi import Connection

from builder.hyper import sql
from builder.hyper.process import Session
from builder.model.containers.rows import outer_columns
from builder.model.definitions.datasource import CONTAINER_ID, MAIN_TABLE
from builder.model.runs.outputs import StagedTable, StagedTables
from builder.model.runs.tallies import Tally, Total
from builder.model.types.arrow import arrow_type
from builder.model.types.columns import Column

Row = tuple[object, ...]


class Rows(NamedTuple):
    columns: Sequence[Column]
    rows: Sequence[Row]


LARGE_BYTES = 400_000_000
"""A larger file is tallied a container at a time."""

_TOTALS_PER_QUERY = 50
"""Compiling one query over thousands of aggregates takes far longer than many small ones."""
_BYTES_PER_INSERT = 160_000_000
"""Small statements take twice as long, but Hyper keeps all of a statement's files in memory until it ends."""
_FILES_PER_INSERT = 100
"""It keeps them open, too."""


def write(session: Session, file: Path, tables: StagedTables) -> None:
    """Make a new file of the rows to insert. A payload has a further table for each set of keys."""
    statements, inserts = [f"CREATE SCHEMA {sql.name(sql.SCHEMA)}"], _inserts(tables)
    for name, table in tables.items():
        statements.append(sql.create_table(name, table.columns))
        for keys in table.keys:
            statements += [sql.create_table(keys.name, keys.columns), _insert(keys.name, [keys.file])]
    with session.connect(file, "create") as connection:
        for statement in *statements, *inserts[:1]:
            connection.execute_command(statement)
    _insert_singly(session, file, inserts[1:])


def patch(session: Session, file: Path, tables: StagedTables) -> None:
    """Delete the containers' rows and those to remove, and insert the staged ones."""
    inserts = _inserts(tables)
    with session.connect(file, "change") as connection:
        _begin_by_removing(connection, {name: table for name, table in tables.items() if table.remove})
        for name, table in tables.items():
            if table.delete:
                connection.execute_command(
                    f"DELETE FROM {sql.table(name)} WHERE {_among(name, table.delete)}"
                )
        for statement in *inserts[:1], "COMMIT":  # One transaction is faster than two.
            connection.execute_command(statement)
    _insert_singly(session, file, inserts[1:])


def write_rows(session: Session, file: Path, tables: Mapping[str, Rows]) -> StagedTables:
    """A few rows, written the way a run writes them, for testing an installation or a server."""
    staged = {}
    for number, (name, (columns, rows)) in enumerate(tables.items()):
        staged[name] = StagedTable(columns, [file.with_suffix(f".{number}.parquet")])
        cells = {str(n): pa.array([row[n] for row in rows], arrow_type(c)) for n, c in enumerate(columns)}
        pq.write_table(pa.table(cells), staged[name].insert[0])
    write(session, file, staged)
    return staged


def read_rows(session: Session, file: Path, table: str = MAIN_TABLE) -> list[Row]:
    return [tuple(row) for row in session.query(f"SELECT * FROM {sql.table(table)}", file)]


def tally(
    session: Session, file: Path, table: str, summed: Sequence[Column], only: Collection[str], *, whole: bool
) -> tuple[dict[str, Tally], int]:
    """As `Writer.tally`, of the closed file. What Hyper has read stays in memory until it is closed again."""
    large = file.stat().st_size > LARGE_BYTES
    found: dict[str, Tally] = {}
    for containers in [[name] for name in only] if large and only else [list(only)]:
        with session.connect(file, "read") as connection:
            if whole and not large:
                return _tally(connection, table, summed, "true"), 0
            found |= _tally(connection, table, summed, _among(table, containers)) if containers else {}
            rows = connection.execute_scalar_query(f"SELECT count(*) FROM {sql.table(table)}")
    return found, rows - sum(tally.rows for tally in found.values())


def _tally(connection: Connection, table: str, summed: Sequence[Column], where: str) -> dict[str, Tally]:
    rows: dict[str, int] = {}
    totals: dict[str, dict[str, Total]] = defaultdict(dict)
    for start in range(0, len(summed) or 1, _TOTALS_PER_QUERY):
        columns = summed[start : start + _TOTALS_PER_QUERY]
        selected = ", ".join([_container(table), "count(*)", *map(sql.total, columns)])
        query = f"SELECT {selected} FROM {sql.table(table)} WHERE {where} GROUP BY 1"
        for container, rows[container], *values in connection.execute_list_query(query):
            for column, filled, total in zip(columns, values[::2], values[1::2], strict=True):
                totals[container][column.name] = Total(filled=filled, sum=str(total or 0))
    return {container: Tally(rows=rows[container], totals=totals[container]) for container in rows}


def _begin_by_removing(connection: Connection, tables: StagedTables) -> None:
    """Rows have no id, so all go that are alike. If those are too many, some are put back.

    Finding these takes another scan, and a temporary table, which cannot be made within the transaction.
    """
    run = connection.execute_command
    alike = {name: _alike(name, table) for name, table in tables.items()}
    run("BEGIN")
    listed = (pq.read_metadata(file).num_rows for table in tables.values() for file in table.remove)
    if sum(run(f"DELETE FROM {rows}") for rows in alike.values()) <= sum(listed):
        return
    run("ROLLBACK")
    for number, (name, table) in enumerate(tables.items()):
        staying = f"SELECT * FROM {alike[name]} EXCEPT ALL SELECT * FROM {sql.staged(table.remove)}"
        run(f"CREATE TEMPORARY TABLE staying_{number} AS {staying}")
    run("BEGIN")
    for number, name in enumerate(tables):
        run(f"DELETE FROM {alike[name]}")
        run(f"INSERT INTO {sql.table(name)} SELECT * FROM staying_{number}")


def _alike(name: str, table: StagedTable) -> str:
    """Those that equal a row to remove in its outer columns, since Hyper compiles a test of many slowly.

    A test of the first column alone makes that twice as fast.
    """
    rows, columns = f"{sql.staged(table.remove)} k", [sql.name(column.name) for column in table.columns]
    equal = " AND ".join(f'k."{n}" IS NOT DISTINCT FROM t.{columns[n]}' for n in outer_columns(len(columns)))
    tests = [f"EXISTS (SELECT 1 FROM {rows} WHERE {equal})"]
    if not any(pq.ParquetFile(file).read(["0"]).column(0).null_count for file in table.remove):
        tests.insert(0, f't.{columns[0]} IN (SELECT k."0" FROM {rows})')
    return f"{sql.table(name)} AS t WHERE {' AND '.join(tests)}"


def _among(table: str, containers: Collection[str]) -> str:
    return f"{_container(table)} IN ({', '.join(map(sql.literal, containers))})"


def _container(table: str) -> str:
    """A related table has one source, which has the table's name."""
    return CONTAINER_ID if table == MAIN_TABLE else f"{sql.literal(table)}::text"


def _inserts(tables: StagedTables) -> list[str]:
    batches, size = defaultdict(list), 0
    for name, table in tables.items():
        for number, file in enumerate(table.insert):
            batches[name, size // _BYTES_PER_INSERT, number // _FILES_PER_INSERT].append(file)
            size += file.stat().st_size
    return [_insert(name, files) for (name, _, _), files in batches.items()]


def _insert(table: str, files: Sequence[Path]) -> str:
    return f"INSERT INTO {sql.table(table)} SELECT * FROM {sql.staged(files)}"


def _insert_singly(session: Session, file: Path, inserts: Sequence[str]) -> None:
    """Hyper holds what it has written in memory until the file is closed, so each later insert reopens it."""
    for statement in inserts:
        with session.connect(file, "change") as connection:
            connection.execute_command(statement)
