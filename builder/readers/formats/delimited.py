"""CSV and its relatives, as chunks of text cells."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from builder.model import codes as codes
from builder.model.display import from_safe_cell
from builder.model.errors import ReadError
from builder.readers import limits
from builder.readers.contents import ROW, Header, RowCount, Rows, chunk_of, is_value, trimmed
from builder.readers.files import head_of
from builder.readers.formats.dialect import TOO_LONG, TextFile, with_dialect
from builder.readers.reading import Reading

_BLOCK = 4 * 2**20


class TextGrid:
    def __init__(self, path: Path, reading: Reading) -> None:
        self._file = with_dialect(path, reading)
        self.separator: str | None = self._file.separator
        self.header: Header | None = None
        self.has_guards = head_of(path).startswith(BOM_UTF8) and not reading.options.verbatim

    def first_rows(self, rows: int) -> Rows:
        found = [record for record, _ in islice(self._file.records(), rows)]
        if self.has_guards and found:
            found[0] = list(map(from_safe_cell, found[0]))
        return found

    def chunks_below(self, header: Header, reading: Reading) -> Iterator[pa.RecordBatch]:
        for chunk in _RowParser(self._file, header, reading):
            if self._file.has_text_formulas:
                chunk = trimmed(
                    chunk, lambda cells: pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1")
                )
            trims = reading.options.verbatim and not self._file.is_trimmed
            yield trimmed(chunk, pc.utf8_trim_whitespace) if trims else chunk


class _RowParser:
    """The rows below the header, in chunks. Arrow parses those of the usual length, and `csv` the rest."""

    def __init__(self, file: TextFile, header: Header, reading: Reading) -> None:
        self._file, self._header, self._reading = file, header, reading
        self._usual, self._width = header.usual_cells, len(header.names)
        # Each chunk of a column has a fixed cost, so wide files are read in larger blocks.
        self._block = _BLOCK * min(4, 1 + self._width // 100)
        self._ragged: deque[tuple[int, str]] = deque()
        self._quotes_checked = False

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        size, row = self._file.path.stat().st_size, 1
        try:
            with self._open() as reader:
                for blocks, batch in enumerate(reader, 1):
                    numbers, ragged = self._number(row, batch.num_rows)
                    row += batch.num_rows + len(ragged)
                    yield self._chunk(batch.columns, numbers, ragged)
                    done = min(1, blocks * self._block / size)
                    self._reading.progress(f"Reading {self._reading.source}", done)
        except pa.ArrowInvalid as error:
            self._check_quotes()  # Names the row, which Arrow does not.
            if "UTF8" in str(error):
                raise UnicodeError from None
            if "straddl" in str(error):
                raise ReadError(f"A row {TOO_LONG}.") from None
            raise
        if self._ragged:
            yield self._chunk([pa.array([], pa.string())] * self._usual, np.arange(0), list(self._ragged))

    def _open(self) -> pyarrow.csv.CSVStreamingReader:
        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            self._ragged.append((row.number, row.text))
            return "skip"

        names = [str(i) for i in range(self._usual)]
        return pyarrow.csv.open_csv(
            pa.OSFile(str(self._file.path)),
            # Only without threads does Arrow number the rows that it hands over.
            pyarrow.csv.ReadOptions(column_names=names, block_size=self._block, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._file.separator,
                quote_char=self._file.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )

    def _number(self, first: int, rows: int) -> tuple[np.ndarray, list[tuple[int, str]]]:
        """The row numbers of a batch, and the ragged rows that belong among or right after them."""
        ragged: list[tuple[int, str]] = []
        while self._ragged and self._ragged[0][0] <= first + rows + len(ragged):
            ragged.append(self._ragged.popleft())
        numbers = np.arange(first, first + rows + len(ragged))
        return (np.delete(numbers, [row - first for row, _ in ragged]) if ragged else numbers), ragged

    def _chunk(
        self, columns: list[pa.Array], numbers: np.ndarray, ragged: list[tuple[int, str]]
    ) -> pa.RecordBatch:
        for cells in columns:
            self._check(cells, numbers)
        padding = [pa.nulls(len(numbers), pa.string())] * (self._width - self._usual)
        above = int(np.searchsorted(numbers, self._header.end, "right"))
        chunk = chunk_of(columns + padding, numbers, np.full(len(numbers), self._usual, np.int32))[above:]
        if not (split := {row: self._split(text) for row, text in ragged if row > self._header.end}):
            return chunk
        rows, width = split.values(), self._width
        cells = [pa.array(["".join(r[i : i + 1]) or None for r in rows], pa.string()) for i in range(width)]
        overlong = [self._file.separator.join(row) if "".join(row[width:]).strip() else None for row in rows]
        others = chunk_of(cells, list(split), list(map(len, rows)), pa.array(overlong, pa.string()))
        return pa.concat_batches([chunk, others]).sort_by(ROW)

    def _check(self, cells: pa.Array, numbers: np.ndarray) -> None:
        if cells.null_count == len(cells):
            return
        lengths = pc.binary_length(cells)
        if (longest := pc.max(lengths).as_py()) > limits.CELL_BYTES:
            self._check_quotes()
            raise ReadError(f"Row {numbers[pc.index(lengths, longest).as_py()]:,} {TOO_LONG}.")
        if self._quotes_checked:
            return
        data = np.frombuffer(cells.buffers()[2], np.uint8)
        if (data == ord("\\")).any() and pc.match_substring_regex(cells, r'\\.*"').true_count:
            self._check_quotes()
        elif data.min() <= ord("\r"):
            # A cell with a line that could be a whole row may be the work of a stray quote.
            gap = f"\\x{ord(self._file.separator):02x}"
            swallowed = rf"[\r\n](?:$|(?:[^{gap}\r\n]*{gap}){{{min(self._usual - 1, 50)}}})|{gap}.*[\r\n]"
            if pc.any(pc.match_substring_regex(cells, swallowed)).as_py():
                self._check_quotes()

    def _check_quotes(self) -> None:
        if self._quotes_checked:
            return
        self._quotes_checked = True
        numbered = enumerate(self._file.records(), 1)
        rows = [row for row, (_, lines) in numbered if len(lines) > 1 and self._are_rows(lines)]
        if rows and not self._reading.options.quote:
            joined = RowCount(rows)
            text = (
                f"Quotes join several lines that each look like a whole row: {joined}. If they are separate "
                "rows, all but one of them are missing from sums."
            )
            fixes = [{"quote": "none"}, {"quote": '"'}]
            self._reading.add(codes.JOINED_ROWS.question(text, rows=len(rows), fixes=fixes, span=joined.ends))

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether the lines of one record would be rows like the others if quotes meant nothing."""
        rows = [line.strip("\r\n").split(self._file.separator) for line in lines if line.strip()]
        if len(rows) < 2 or self._usual < 2 or any(len(row) != self._usual for row in rows):
            return False
        has_values = any(all(map(is_value, column)) for column in zip(*rows, strict=True))
        return has_values or self._usual * len(rows) > 4

    def _split(self, text: str) -> list[str]:
        if "\n" in text or "\r" in text or len(text) > limits.CELL_BYTES:
            self._check_quotes()
        cells = next(self._file.parse([text]), [])
        return cells if "".join(cells).strip() else []
