"""A DuckDB that lasts for one computation, and can reach nothing but its own folder."""

import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb.func import FunctionNullHandling, PythonUDFType

from builder.engine.relations import ROW, Relation, RowCount, StepError, commas
from builder.formulas.values import Udf
from builder.model.recipes.fields import Field, quote_text, sql_type
from builder.model.types.arrow import arrow_schema, without_far_dates
from builder.model.types.columns import Column

BATCH_ROWS = 65_536
_BATCH_BYTES = 32 * 2**20
_FETCHED_ROWS = 2048
_MOST_FILE_ROWS = 2**32
_DEEPEST = 32
_MOST_HASHES = 20_000_000
_COLUMNS_PER_LEVEL = 200

_CLOSED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
}


def sandboxed_connection(
    folder: Path, spill: Path, memory: str, zone: str, threads: int | None = None
) -> duckdb.DuckDBPyConnection:
    """A connection that spills past `memory`, and opens no file outside `folder` and no address."""
    config = {**_CLOSED, "memory_limit": f"{memory}b", "temp_directory": str(spill)}
    connection = duckdb.connect(config=config | ({"threads": threads} if threads else {}))
    with suppress(duckdb.InvalidInputException):  # In a notebook without ipywidgets, where there is no bar.
        connection.execute("SET enable_progress_bar = false")
    connection.execute(
        f"SET TimeZone = {quote_text(zone)};"
        f"SET allowed_directories = [{quote_text(str(folder))}];"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def connection_without_files() -> duckdb.DuckDBPyConnection:
    """For Arrow tables. It works in its callers' threads, and so has none that a fork would lose.

    Filters are not handed to Arrow, which compares NaN and zoned times in its own way.
    """
    alone: dict[str, Any] = {"threads": 1, "async_threads": 0, "temp_directory": ""}
    connection = duckdb.connect(config={**_CLOSED, **alone, "disabled_optimizers": "join_filter_pushdown"})
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    return connection


def read_files(files: Sequence[Path]) -> str:
    """DuckDB would take `key=value` in a path for a column."""
    return f"read_parquet([{commas(quote_text(str(file)) for file in files)}], hive_partitioning = false)"


def read_batches(result: duckdb.DuckDBPyRelation, size: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
    """Of at most `size` rows, and fewer long ones, since DuckDB's memory limit does not cover them."""
    step, rows, memory = min(size, _FETCHED_ROWS), 0, 0
    waiting: list[pa.RecordBatch] = []
    for batch in result.to_arrow_reader(step):
        waiting.append(batch)
        rows, memory = rows + len(batch), memory + batch.get_total_buffer_size()
        if rows + step > size or memory > _BATCH_BYTES:
            yield batch if len(waiting) == 1 else pa.concat_batches(waiting)
            waiting, rows, memory = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)


def is_disk_fault(error: Exception) -> bool:
    """Arrow passes on any of DuckDB's faults as an OSError, with its words and no number."""
    return bool(getattr(error, "errno", None)) or str(error).startswith("IO Error")


class Database:
    def __init__(self, folder: Path, memory: str, zone: str, threads: int | None = None) -> None:
        self.memory, self.zone = memory, zone
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        """Its own, inside the one that holds the inputs, which other computations may be reading."""
        self._connection = sandboxed_connection(folder, self.folder / "spill", memory, zone, threads)
        self._numbers = itertools.count()
        self._depth = 0
        self._registered: set[str] = set()
        self._made: list[str] = []
        """The kind and name of each view and table."""

    def close(self) -> None:
        self._connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def clear(self) -> None:
        """Forget all rows. That takes a small part of the time that a new DuckDB does."""
        self._connection.execute("".join(f"DROP {made};" for made in reversed(self._made)))
        self._made, self._depth = [], 0
        for file in self.folder.glob("*.arrow"):
            self._connection.unregister(file.stem)
            with suppress(PermissionError):  # On Windows, while a batch still points into it.
                file.unlink()

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def field(self, column: Column) -> Field:
        return Field(column, self.name("c"))

    def register(self, functions: Iterable[Udf]) -> None:
        for udf in functions:
            if udf.name not in self._registered:
                self._registered.add(udf.name)
                self._connection.create_function(
                    udf.name,
                    udf.function,
                    [*udf.parameters],
                    udf.returns,
                    type=PythonUDFType.ARROW,
                    null_handling=FunctionNullHandling.SPECIAL,
                )

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def view(self, query: str) -> str:
        """Computed each time it is read."""
        name = self.name("v")
        self._connection.execute(f"CREATE VIEW {name} AS {query}")
        self._made.append(f"VIEW {name}")
        return name

    def table(self, query: str) -> str:
        """Computed now."""
        name = self.name("t")
        self._connection.execute(f"CREATE TABLE {name} AS {query}")
        self._made.append(f"TABLE {name}")
        return name

    def shallow(self, relation: Relation) -> Relation:
        """The same rows, stored now and then, because DuckDB plans a long or wide chain of views slowly."""
        self._depth += 1 + len(relation.fields) // _COLUMNS_PER_LEVEL
        return relation if self._depth < _DEEPEST else self.stored(relation)

    def stored(self, relation: Relation) -> Relation:
        self._depth = 0
        table = self.table(f"SELECT {relation.selection} FROM {relation.view}")
        return Relation(table, relation.fields, relation.count, relation.in_order)

    def numbered(self, query: str, fields: Sequence[Field]) -> Relation:
        """The rows of a query that ends in ORDER BY, computed now."""
        return Relation(self.view(f"SELECT *, rowid AS {ROW} FROM {self.table(query)}"), fields)

    def expanded(self, source: Relation, query: str, fields: Sequence[Field]) -> Relation:
        """The rows of a query that unnests those of `source` where they stand, and counts them in `place`."""
        if source.in_order:
            return Relation(self.view(f"SELECT *, row_number() OVER () AS {ROW} FROM ({query})"), fields)
        return self.numbered(f"{query} ORDER BY {ROW}, place", fields)

    def count(self, relation: Relation) -> int:
        if relation.count.value is None:
            (relation.count.value,) = self.row(f"SELECT count(*) FROM {relation.view}")
        return int(relation.count.value)

    def may_repeat(self, relation: Relation, keys: Sequence[Field]) -> bool:
        """False if no two rows share these cells. Sorting hashes takes a fraction of the time of GROUP BY."""
        if self.count(relation) > _MOST_HASHES:
            return True
        found = self.arrow(f"SELECT hash({commas(key.sql for key in keys)}) FROM {relation.view}")
        hashes = np.concatenate([np.empty(0, np.uint64), *(batch[0].to_numpy() for batch in found)])
        hashes.sort()
        return bool((hashes[:-1] == hashes[1:]).any())

    def scan(self, files: Sequence[Path], columns: Sequence[Column], rows: int) -> Relation:
        """Parquet files whose columns are named by position."""
        return self.scan_as(files, [self.field(column) for column in columns], rows)

    def scan_as(self, files: Sequence[Path], fields: Sequence[Field], rows: int) -> Relation:
        if files:
            cells = [f'"{position}" AS {field.sql}' for position, field in enumerate(fields)]
            number = f"CAST(file_index AS BIGINT) * {rows} + file_row_number"
            query = f"SELECT {commas(cells)}, {number} AS {ROW} FROM {read_files(files)}"
        else:
            cells = [f"CAST(NULL AS {sql_type(field.column)}) AS {field.sql}" for field in fields]
            query = f"SELECT {commas(cells)}, CAST(0 AS BIGINT) AS {ROW} WHERE false"
        return Relation(self.view(query), fields, RowCount(rows), files=files)

    def scan_like(self, query: str, files: Sequence[Path]) -> str:
        """A view of Parquet files that have all of the query's columns but the last, which is `ROW`."""
        like = self._connection.sql(query)
        columns = list(zip(like.columns, like.types, strict=True))[:-1]
        cells = commas(f'CAST("{n}" AS {type}) AS {name}' for n, (name, type) in enumerate(columns))
        number = f"CAST(file_index AS BIGINT) * {_MOST_FILE_ROWS} + file_row_number"
        return self.view(f"SELECT {cells}, {number} AS {ROW} FROM {read_files(files)}")

    def arrow(self, query: str, size: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        return read_batches(self._connection.sql(query), size)

    def load(self, batches: Iterable[pa.RecordBatch], columns: Sequence[Column]) -> Relation:
        """Through an Arrow file, which DuckDB scans as it lies. Text may be dictionary-encoded."""
        name, rows, batches = self.name("a"), 0, iter(batches)
        if (first := next(batches, None)) is None:
            return self.scan([], columns, 0)
        fields = [self.field(column) for column in columns]
        schema = pa.schema(
            [*zip((f.sql for f in fields), first.schema.types, strict=True), (ROW, pa.int64())]
        )
        path = str(self.folder / f"{name}.arrow")
        with pa.ipc.new_stream(path, schema) as writer:
            for batch in itertools.chain([first], batches):
                numbers = np.arange(rows, rows := rows + len(batch))
                writer.write_batch(pa.record_batch([*batch.columns, numbers], schema))
        with pa.memory_map(path) as file:
            self._connection.register(name, pa.ipc.open_stream(file).read_all())
        return Relation(name, fields, RowCount(rows))

    def batches(
        self, relation: Relation, limit: int | None = None, size: int = BATCH_ROWS
    ) -> Iterator[pa.RecordBatch]:
        """The rows in order, in their stored types. No other query may run until the last is read."""
        schema, rows = arrow_schema(relation.columns), 0
        for batch in self._in_order(relation, limit, size):
            rows += batch.num_rows
            yield storable(batch, schema)
        if limit is None:
            relation.count.value = rows

    def _in_order(self, relation: Relation, limit: int | None, size: int) -> Iterable[pa.RecordBatch]:
        if not relation.in_order and limit is None and 0 < (relation.count.value or 0) <= 2 * size:
            # A join leaves rows nearly in order, which Arrow mends in a fifth of the time of DuckDB's sort.
            found = self._connection.sql(f"SELECT {relation.selection} FROM {relation.view}").to_arrow_table()
            numbers, cells = found[ROW].to_numpy(), found.drop_columns(ROW)
            is_sorted = (numbers[:-1] < numbers[1:]).all()
            return (cells if is_sorted else cells.take(numbers.argsort(kind="stable"))).to_batches(size)
        query = _ordered(relation, commas(field.sql for field in relation.fields))
        return self.arrow(query + ("" if limit is None else f" LIMIT {limit}"), size)

    def write(self, relation: Relation, file: Path) -> None:
        """The rows in order, as Parquet with its columns named by position."""
        cells = (f'CAST({f.sql} AS {sql_type(f.column)}) AS "{n}"' for n, f in enumerate(relation.fields))
        target = f"{quote_text(str(file))} (FORMAT parquet)"
        (relation.count.value,) = self.row(f"COPY ({_ordered(relation, commas(cells))}) TO {target}")

    def head(self, relation: Relation, rows: int) -> pa.Table:
        return pa.Table.from_batches(self.batches(relation, rows), arrow_schema(relation.columns))


def _ordered(relation: Relation, cells: str) -> str:
    return f"SELECT {cells} FROM {relation.view}" + ("" if relation.in_order else f" ORDER BY {ROW}")


def write_file(file: Path, batches: Iterable[pa.RecordBatch], columns: Sequence[Column]) -> None:
    """Write Parquet with its columns named by position."""
    schema = arrow_schema(column.replace(name=str(position)) for position, column in enumerate(columns))
    named = arrow_schema(columns)
    with pq.ParquetWriter(file, schema, write_statistics=False) as writer:
        for batch in batches:
            writer.write_batch(storable(batch, named).rename_columns(schema.names))


def storable(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """In the schema's names and types. As in an upload, NaN is NULL and a year must be from 1 to 9999."""
    arrays = []
    for field, raw in zip(schema, batch.columns, strict=True):
        cells = raw.cast(field.type)
        if pa.types.is_floating(field.type) and (nan := pc.is_nan(cells)).true_count:
            cells = pc.if_else(nan, None, cells)
        elif pa.types.is_temporal(field.type) and without_far_dates(cells) is not cells:
            raise StepError(f"Column `{field.name}` would have a date outside the years 1 to 9999.")
        arrays.append(cells)
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
