"""CSV, Excel and Parquet as writers. Each change writes the whole file."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from builder.model.runs.outputs import StagedTable, StagedTables, WriteError, file_name
from builder.model.runs.run import CancelledError
from builder.model.runs.tallies import Tally, combined
from builder.model.runs.totals import total
from builder.model.types.columns import Column
from builder.targets.base import Writer, further_files
from builder.targets.files import flush
from builder.targets.formats.base import FileFormat
from builder.targets.rows import positions_of, shown_columns, staged_rows


class TableWriter(Writer):
    takes_arrow = True

    def __init__(self, format: FileFormat) -> None:
        self.suffix, self._format = format.suffix, format
        self._interrupted = threading.Event()
        self._written: dict[tuple[Path, str], tuple[Path, int, list[Column]]] = {}
        """For each table of an output: the file that holds it, its place there, and its columns."""

    def require_room(self, table: StagedTable) -> None:
        self._format.require_room(table.title, shown_columns(table), table.tally.rows)

    def replace(self, file: Path, tables: StagedTables, alike: int = 1) -> None:
        files: dict[Path, list[str]] = {}
        for name in tables:
            apart = files and not self._format.holds_several_tables
            own = further_files(file) / f"{file_name(name)}{self.suffix}" if apart else file
            files.setdefault(own, []).append(name)
            self._written[file, name] = own, len(files[own]) - 1, shown_columns(tables[name])
        for own, names in files.items():
            own.parent.mkdir(exist_ok=True)
            held = [tables[name] for name in names]
            self._format.write(own, [staged_rows(t, t.insert, self._check) for t in held])

    def tally(
        self, file: Path, table: str, summed: Sequence[Column], containers: Collection[str], *, whole: bool
    ) -> tuple[dict[str, Tally], int]:
        own, number, columns = self._written[file, table]
        with ThreadPoolExecutor(1) as beside:  # The file must reach the disk before it is published.
            flushed = beside.submit(flush, own)
            found = self._read_back(own, number, columns, summed)
            flushed.result()
        return {table: found}, 0

    def _read_back(self, file: Path, number: int, columns: list[Column], summed: Sequence[Column]) -> Tally:
        wanted, tallies = positions_of(summed, columns), []
        try:
            for arrays in self._format.read_back(file, number, columns, wanted or [0]):
                self._check()
                totals = {c.name: total(cells, c) for c, cells in zip(summed, arrays, strict=False)}
                tallies.append(Tally(rows=len(arrays[0]), totals=totals))
        except pa.ArrowInvalid as error:
            raise WriteError(
                f"The written file cannot be read back ({error}). Nothing was published."
            ) from error
        return combined(tallies)

    def interrupt(self) -> None:
        self._interrupted.set()

    def _check(self) -> None:
        if self._interrupted.is_set():
            raise CancelledError("The work was interrupted.")
