"""CSV as Excel opens it: UTF-8 with a byte order mark, and no text that acts as a formula."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from builder.model.types.arrow import arrow_type
from builder.model.types.columns import NUMERIC, Column, DecimalMark
from builder.settings.threads import in_threads
from builder.targets.files import flushed_meanwhile
from builder.targets.formats.base import FileFormat
from builder.targets.formats.csv_lines import Lines
from builder.targets.rows import Rows


class Csv(FileFormat):
    suffix = ".csv"

    def __init__(self, delimiter: str = ",", decimal: DecimalMark = ".", line_end: str = "\r\n") -> None:
        self._delimiter, self._decimal, self._lines = delimiter, decimal, Lines(delimiter, decimal, line_end)
        self._sizes: dict[Path, list[int]] = {}
        """Of the blocks of whole lines in each file, by which several threads can read it back."""

    def write(self, file: Path, tables: Sequence[Rows]) -> None:
        [rows] = tables
        with file.open("wb") as sink, flushed_meanwhile(file):
            sink.write(codecs.BOM_UTF8)
            self._sizes[file] = list(map(sink.write, self.blocks(rows)))

    def blocks(self, rows: Rows) -> Iterator[pa.Buffer]:
        """The header's line, and then the rows' lines."""
        yield self._lines.of([pa.array([column.name]) for column in rows.columns])
        yield from rows.encoded(lambda chunk, before: self._lines.of(chunk.columns), dictionaries=True)

    def read_back(
        self, file: Path, number: int, columns: Sequence[Column], wanted: Sequence[int]
    ) -> Iterator[list[pa.Array]]:
        types = {
            str(n): arrow_type(columns[n]) if columns[n].type in NUMERIC else pa.string() for n in wanted
        }
        names = list(map(str, range(len(columns))))
        parsing = csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True)
        converting = csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], decimal_point=self._decimal
        )

        def parsed(block: bytes) -> pa.Table:
            # Arrow would take a mark at the start of a block's first cell for the file's own.
            lines = pa.py_buffer(codecs.BOM_UTF8 + block if block.startswith(codecs.BOM_UTF8) else block)
            reading = csv.ReadOptions(column_names=names, block_size=len(lines) + 1, use_threads=False)
            return csv.read_csv(lines, reading, parsing, converting)

        header, *sizes = self._sizes[file]
        with file.open("rb") as source:
            source.seek(len(codecs.BOM_UTF8) + header)
            for table in in_threads(parsed, filter(None, map(source.read, [*sizes, -1]))):
                yield from (batch.columns for batch in table.to_batches())
