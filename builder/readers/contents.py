"""What a format finds in its input, and the typed table that inference makes of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from builder.model.reading import ReadReport
from builder.model.types.columns import Column
from builder.model.types.numbers import CURRENCY_SIGNS, STORED
from builder.model.types.values import Block
from builder.model.wording import count
from builder.readers.reading import Reading

Rows = Sequence[Sequence[str]]

ROW, LENGTH, OVERLONG = "row", "length", "overlong"
"""A chunk is a batch with a string column per table column, NULL for empty, and these three: each row's
number in the file, how many cells it had there, and its text if it has filled cells beyond the table."""

CODE_NAME = re.compile(
    r"(?i)(?<![a-z])(?:id|no|nr|code|key|ean|upc|gtin|isbn|sku|imei|barcode|account|phone|invoice|order|"
    r"version|release|section|chapter|step|wbs)(?![a-z]|.*(?:value|amount|total|cost|size|balance))|number$|#$"
)
"""The name of a column whose digits identify something, rather than measure it."""
AMOUNT_NAME = re.compile(
    r"(?i)cost|price|amount|total|sum|sales|spend|budget|fee|value|revenue|salary|balance|betrag|preis|"
    r"umsatz|kosten|saldo|montant|\bprix|\bimport[eo]\b|\bmonto|precio|prezzo|preço|valor|bedrag|prijs|kwota"
)
QUESTION_NAME = re.compile(r"(?i)(?:(?:g\d+)?q|qid|question|v|var|f|frage)[ _]?\d[\w.\[\]]*")
ROW_COUNT = r"\s*(?:\(\d+ [^\d()]+\)|\d+ (?:rows?|record\(s\)) (?:affected|selected|in set))"
"""What a SQL shell prints below a result, such as `(2 rows)` in any language."""
NAMED_MONTH = r"\d\d?[-. ]+[^\W\d]{3,9}[-., ]+\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"

_VALUE = re.compile(
    rf"{STORED}.*|[-+−({CURRENCY_SIGNS} ]*[.,]?\d[\d.,'’\s:/TZ+-]*(?:[eE][-+]?\d+)?[%{CURRENCY_SIGNS})\s]*"
    f"(?: [a-z]{{1,3}}| ?[CD]R)?|{NAMED_MONTH}"
)


@dataclass(frozen=True)
class Header:
    start: int
    """Rows above the table."""
    rows: int
    names: list[str | tuple[str, ...]]
    """For each column its text, or the texts of several levels. Empty where there is none."""
    usual_cells: int = 0
    """How many cells most rows below it have."""

    @property
    def end(self) -> int:
        return self.start + self.rows

    def label(self, column: int) -> str:
        name = self.names[column] if 0 <= column < len(self.names) else ""
        return (name if isinstance(name, str) else " ".join(dict.fromkeys(name))) or f"Column {column + 1}"


class Grid(Protocol):
    separator: str | None
    has_guards: bool
    """Whether it was written for a spreadsheet, so that `'=A1` stands for the text `=A1`."""
    header: Header | None
    """Where the file keeps the names apart from the rows."""

    def first_rows(self, rows: int) -> Rows: ...

    def chunks_below(self, header: Header, reading: Reading) -> Iterator[pa.RecordBatch]:
        """Reads from the start each time that it is called."""


def is_value(cell: str) -> bool:
    """A rough test for a number or a date, good enough to tell data from names."""
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def chunk_of(
    columns: Sequence[pa.Array], rows: ArrayLike, lengths: ArrayLike, overlong: pa.Array | None = None
) -> pa.RecordBatch:
    numbers = pa.array(rows, pa.int64())
    overlong = pa.nulls(len(numbers), pa.string()) if overlong is None else overlong
    about_rows = {ROW: numbers, LENGTH: pa.array(lengths, pa.int32()), OVERLONG: overlong}
    return pa.record_batch({str(i): cells for i, cells in enumerate(columns)} | about_rows)


def cells_of(chunk: pa.RecordBatch) -> list[pa.Array]:
    return chunk.drop_columns([ROW, LENGTH, OVERLONG]).columns


def trimmed(chunk: pa.RecordBatch, trim: Callable[[pa.Array], pa.Array]) -> pa.RecordBatch:
    columns = [pc.if_else(pc.equal(cells, ""), None, cells) for cells in map(trim, cells_of(chunk))]
    return chunk_of(columns, chunk[ROW], chunk[LENGTH], chunk[OVERLONG])


class RowCount:
    """How many rows share a fault, and the first of them."""

    def __init__(self, rows: Sequence[int] = (), listed: int = 5) -> None:
        self.total = 0
        self._first: list[int] = []
        self._listed, self._last = listed, 0
        self.add(rows)

    def add(self, rows: Sequence[int]) -> None:
        self.total += len(rows)
        self._first += rows[: self._listed - len(self._first)]
        self._last = rows[-1] if rows else self._last

    @property
    def ends(self) -> tuple[int, int]:
        return self._first[0], self._last

    def __str__(self) -> str:
        more = ", …" if self.total > len(self._first) else ""
        return f"{count(self.total, 'row')} (row {', '.join(map(str, self._first))}{more})"


@dataclass(frozen=True)
class Stream:
    """Arrow data of any type. Unless the batches are a list, they can be read only once."""

    schema: pa.Schema
    batches: Iterable[pa.RecordBatch]
    bytes_may_be_text: bool = False
    """Some programs write text to Parquet without saying that it is text."""


@dataclass(frozen=True)
class Documents:
    documents: Iterable[Mapping[str, Any] | Block]
    is_json: bool


Contents: TypeAlias = Grid | Stream | Documents


@dataclass(frozen=True)
class Table:
    """Typed columns, and their rows in bounded batches that can be read once.

    Each batch has exactly `arrow_schema(columns)` and holds no NaN. Names are distinct and not empty.
    """

    columns: list[Column]
    batches: Iterator[pa.RecordBatch]
    report: Callable[[], ReadReport]
    """Complete once the batches have been read."""
    files: Sequence[tuple[str, Path]] = ()
    """The name and the bytes of each given file, for as long as it is being read. Empty beside a frame."""
    rows_by_file: Mapping[str, int] = field(default_factory=dict)
    """In the order of the rows. Empty unless several files, sheets or members of a zip were read."""
    is_mixed: bool = False
    """Whether a column is text only because some of the files need that."""
