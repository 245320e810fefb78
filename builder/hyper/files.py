"""Writing, patching and tallying .hyper files."""

import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tableauhyperapi import Connection

from builder.hyper import sql
from builder.hyper.process import Session
from builder.model.definitions.datasource import CONTAINER_ID
from builder.model.runs.tallies import Tally, Total
from builder.model.types.columns import Column

OTHERS = ""
"""Stands for the containers that a tally only counts. None has an empty name."""

LARGE_BYTES = 400_000_000
"""A larger file is tallied a container at a time."""

_TOTALS_PER_QUERY = 50
"""Compiling one query over thousands of aggregates takes far longer than many small ones."""
_BYTES_PER_INSERT = 160_000_000
"""Small statements take twice as long, but Hyper keeps all of a statement's files in memory until it ends."""
_FILES_PER_INSERT = 100
"""It keeps them open, too."""


@dataclass(frozen=True)
class Keys:
    """Rows to delete: those that equal a row of a Parquet file in these columns."""

    table: str
    """Its name in a payload."""
    columns: Sequence[Column]
    file: Path


def write(
    session: Session, file: Path, columns: Sequence[Column], staged: Sequence[Path], keys: Sequence[Keys] = ()
) -> None:
    """Make a new file from staged Parquet. A payload has a further table for each of `keys`."""
    first, *rest = _batches(staged)
    with session.connect(file, "create") as connection:
        connection.execute_command('CREATE SCHEMA "Extract"')
        connection.execute_command(sql.create_table(columns))
        for some in keys:
            connection.execute_command(sql.create_table(some.columns, sql.extract(some.table)))
            connection.execute_command(
                f"INSERT INTO {sql.extract(some.table)} SELECT * FROM {sql.staged([some.file])}"
            )
        _insert(connection, first)
    _insert_each(session, file, rest)


def patch(
    session: Session, file: Path, delete: Sequence[str], staged: Sequence[Path], keys: Sequence[Keys] = ()
) -> None:
    """Delete these containers' rows and those with these keys, and insert staged ones."""
    first, *rest = _batches(staged)
    with session.connect(file, "change") as connection:
        connection.execute_command("BEGIN")  # One transaction is faster than two.
        if delete:
            connection.execute_command(f"DELETE FROM {sql.TABLE} WHERE {_among(delete)}")
        for some in keys:
            connection.execute_command(f"DELETE FROM {sql.TABLE} AS t WHERE {_matching(some)}")
        _insert(connection, first)
        connection.execute_command("COMMIT")
    _insert_each(session, file, rest)


@contextmanager
def copied(original: Path, file: Path) -> Iterator[None]:
    """A copy to patch. Hyper's closing waits for all of it to reach the disk, so that starts at once."""
    shutil.copyfile(original, file)
    if os.name != "posix":  # A second handle could keep Hyper from opening it.
        yield
        return
    with file.open("rb") as handle, ThreadPoolExecutor(1) as beside:
        flushed = beside.submit(os.fsync, handle)
        yield
        flushed.result()


def tally(
    session: Session, file: Path, summed: Sequence[Column], only: Collection[str] | None = None
) -> dict[str, Tally]:
    """Rows and totals by container, as the closed file holds them. Those not in `only` are `OTHERS`."""
    if only is None:
        with session.connect(file, "read") as connection:
            return _tally(connection, summed, "true")
    found: dict[str, Tally] = {}
    # What Hyper has read stays in memory until the file is closed.
    for containers in [[name] for name in only] if file.stat().st_size > LARGE_BYTES else [list(only)]:
        with session.connect(file, "read") as connection:
            found |= _tally(connection, summed, _among(containers))
            rows = connection.execute_scalar_query(f"SELECT count(*) FROM {sql.TABLE}")
    return found | {OTHERS: Tally(rows=rows - sum(tally.rows for tally in found.values()))}


def _tally(connection: Connection, summed: Sequence[Column], where: str) -> dict[str, Tally]:
    rows: dict[str, int] = {}
    totals: dict[str, dict[str, Total]] = defaultdict(dict)
    for start in range(0, len(summed) or 1, _TOTALS_PER_QUERY):
        columns = summed[start : start + _TOTALS_PER_QUERY]
        selected = ", ".join([CONTAINER_ID, "count(*)", *map(sql.total, columns)])
        query = f"SELECT {selected} FROM {sql.TABLE} WHERE {where} GROUP BY 1"
        for container, rows[container], *values in connection.execute_list_query(query):
            for column, filled, total in zip(columns, values[::2], values[1::2], strict=True):
                totals[container][column.name] = Total(filled=filled, sum=str(total or 0))
    return {container: Tally(rows=rows[container], totals=totals[container]) for container in rows}


def checksum(file: Path) -> int:
    """Against damage, not forgery. Hyper has none of its own over the cells."""
    value = 0
    with file.open("rb", buffering=0) as handle:
        while block := handle.read(2**20):
            value = zlib.crc32(block, value)
    return value


def _matching(keys: Keys) -> str:
    """The first test is implied by the second, and makes the statement four times as fast."""
    rows, first = f"{sql.staged([keys.file])} k", sql.name(keys.columns[0].name)
    equal = " AND ".join(f'k."{n}" = t.{sql.name(column.name)}' for n, column in enumerate(keys.columns))
    return f't.{first} IN (SELECT k."0" FROM {rows}) AND EXISTS (SELECT 1 FROM {rows} WHERE {equal})'


def _among(containers: Collection[str]) -> str:
    return f"{CONTAINER_ID} IN ({', '.join(map(sql.literal, containers))})"


def _batches(staged: Sequence[Path]) -> list[list[Path]]:
    """The files of each statement. At least one, which may have none."""
    batches, size = defaultdict(list), 0
    for number, file in enumerate(staged):
        batches[size // _BYTES_PER_INSERT, number // _FILES_PER_INSERT].append(file)
        size += file.stat().st_size
    return list(batches.values()) or [[]]


def _insert(connection: Connection, batch: Sequence[Path]) -> None:
    if batch:
        connection.execute_command(f"INSERT INTO {sql.TABLE} SELECT * FROM {sql.staged(batch)}")


def _insert_each(session: Session, file: Path, batches: Sequence[Sequence[Path]]) -> None:
    """Hyper holds what it has written in memory until the file is closed."""
    for batch in batches:
        with session.connect(file, "change") as connection:
            _insert(connection, batch)
