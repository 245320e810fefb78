"""A query's result, with what its database says about each column.

Values decide a type only as far as the database declares none.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.model.findings import Finding
from builder.model.types import values
from builder.model.types.arrow import arrow_schema, arrow_type, without_far_dates
from builder.model.types.casting import as_text
from builder.model.types.columns import DECIMAL_DIGITS, NUMERIC, Column, TypeName

_MOST_PLACES = 9
_QUOTIENT_DIGITS, _QUOTIENT_PLACES = 16, 4
"""PostgreSQL gives the result of a division at least so many digits, and places in steps of so many."""
_ZERO_DATE = re.compile(r"0000-|\d{4}-00|\d{4}-\d\d-00")
_AS_FLOATS = codes.CELLS_CHANGED.note(
    "numbers have long fractions, as averages and quotients do, so they are floats with about 15 digits. "
    "For exact decimals, cast them in the query to a type such as DECIMAL(18, 4)."
)
_NOT_FINITE = codes.CELLS_CHANGED.note("infinite values became NULL, since a decimal cannot hold them.")


@dataclass(frozen=True)
class Declared:
    name: str
    type: TypeName | None = None
    """None if the driver does not say."""
    precision: int | None = None
    scale: int | None = None
    """Of a decimal. A computed one may have none."""
    zoned: bool = False
    finding: Finding | None = None


@dataclass(frozen=True)
class Result:
    columns: Sequence[Declared]
    chunks: Iterator[Sequence[pa.Array | Sequence[Any]]]
    """Some rows at a time, column by column."""
    is_arrow: bool = False
    """Whether cells come as Arrow arrays of the declared types, with decimals as text, or as objects."""
    binary: set[str] = field(default_factory=set)
    """The columns in which bytes have been seen so far. Those are stored as hexadecimal text."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def typed(
    result: Result,
    names: list[str],
    previous: Sequence[Column],
    tell: values.Tell,
    kept: Callable[[Iterable[pa.RecordBatch]], Iterable[pa.RecordBatch]],
) -> tuple[list[Column], Iterator[pa.RecordBatch]]:
    """A column with neither a declared type nor a value keeps the type that it has in `previous`.

    Where values decide a type, the batches are first given to `kept`, from which they can be read again.
    """
    kind, known = _ArrowColumn if result.is_arrow else _ObjectColumn, {c.name: c for c in previous}
    found = [kind(name, declared, tell) for name, declared in zip(names, result.columns, strict=True)]
    added = ([each.add(cells) for each, cells in zip(found, chunk, strict=True)] for chunk in result.chunks)
    batches: Iterable[pa.RecordBatch] = (pa.record_batch(each, names) for each in added)
    if not all(each.is_certain for each in found):
        batches = kept(batches)
    columns = [
        each.settle((batch[n] for batch in batches), known.get(each.name)) for n, each in enumerate(found)
    ]
    schema = arrow_schema(columns)
    arrays = (list(map(_converted, batch.columns, columns)) for batch in batches)
    return columns, (pa.record_batch(each, schema=schema) for each in arrays)


class _ArrowColumn:
    def __init__(self, name: str, declared: Declared, tell: values.Tell) -> None:
        self.name, self._declared, self._tell = name, declared, tell
        self.is_certain = declared.type != "decimal" or _fits(declared)

    def add(self, cells: Any) -> pa.Array:
        kind = self._declared.type
        if kind == "float":
            return values.finite_or_null(cells, self.name, self._tell)
        if (
            kind == "decimal"
            and (is_word := pc.is_in(cells, pa.array(["NaN", "Infinity", "-Infinity"]))).true_count
        ):
            if pc.ends_with(cells, "Infinity").true_count:
                self._tell(self.name, _NOT_FINITE)
            return pc.if_else(is_word, None, cells)
        if kind in ("date", "datetime") and (near := without_far_dates(cells)) is not cells:
            self._tell(self.name, values.FAR_DATES)
            return near
        return cells

    def settle(self, chunks: Iterable[pa.Array], previous: Column | None) -> Column:
        found = None if self.is_certain else _decimals(self.name, self._declared, chunks, self._tell)
        return found or _as_declared(self.name, self._declared, previous)


class _ObjectColumn:
    is_certain = False

    def __init__(self, name: str, declared: Declared, tell: values.Tell) -> None:
        self.name, self._declared, self._tell = name, declared, tell
        self._values = values.ValueColumn()
        if declared.finding:
            tell(name, declared.finding)

    def add(self, cells: Any) -> pa.Array:
        if self._declared.type in ("date", "datetime") and str in set(map(type, cells)):
            self._tell(self.name, values.FAR_DATES)
            cells = [None if isinstance(cell, str) and _ZERO_DATE.match(cell) else cell for cell in cells]
        return self._values.add(cells)

    def settle(self, chunks: Iterable[pa.Array], previous: Column | None) -> Column:
        kinds = set(self._values.kinds)
        is_decimal = "decimal" in kinds or self._declared.scale
        if kinds and is_decimal and kinds <= {"integer", "decimal", "wide"}:
            found = _decimals(self.name, self._declared, map(as_text, chunks), self._tell)
        else:
            found = self._values.settle(self.name, self._tell) if kinds else None
        if found and found.type == "integer" and self._declared.type == "float" and self._values.fits_float:
            return Column(name=self.name, type="float")  # SQLite keeps 2.00 as an integer.
        return found or _as_declared(self.name, self._declared, previous)


def _fits(declared: Declared) -> bool:
    return declared.precision is not None and declared.precision <= DECIMAL_DIGITS


def _as_declared(name: str, declared: Declared, previous: Column | None) -> Column:
    kind, scale = declared.type, declared.scale
    if kind == "decimal" and scale is not None and (_fits(declared) or scale <= _MOST_PLACES):
        return Column(name=name, type=kind, scale=scale)
    if previous and (kind is None or (kind == "decimal" and previous.type in NUMERIC)):
        return Column(name=name, type=previous.type, scale=previous.scale, zoned=previous.zoned)
    return Column(name=name, type="float" if kind == "decimal" else kind or "string", zoned=declared.zoned)


def _decimals(name: str, declared: Declared, chunks: Iterable[pa.Array], tell: values.Tell) -> Column | None:
    """None without values. A quotient is a float from the start, or its type would change as it grows."""
    shapes = [_shape(texts) for chunk in chunks if len(texts := chunk.drop_null())]
    if not shapes:
        return None
    digits, places, needed_places, has_quotient = map(max, zip(*shapes, strict=True))
    places = max(places, declared.scale or 0)
    if not _fits(declared) and (places > _MOST_PLACES or (has_quotient and declared.scale is None)):
        tell(name, _AS_FLOATS)
        return Column(name=name, type="float")
    return values.decimal_or_text(name, digits, places, needed_places, tell)


def _shape(texts: pa.Array) -> tuple[int, int, int, int]:
    """The most digits, written places and needed places, and whether any number looks like a quotient."""
    texts = pc.ascii_ltrim(texts, "-0")
    point, length = pc.find_substring(texts, ".").to_numpy(), pc.binary_length(texts).to_numpy()
    digits, places = np.where(point < 0, length, point), np.where(point < 0, 0, length - point - 1)
    needed = np.minimum(places, pc.binary_length(pc.ascii_rtrim(texts, "0")).to_numpy() - point - 1)
    has_quotient = ((places >= _QUOTIENT_PLACES) & (digits + places >= _QUOTIENT_DIGITS)).any()
    if pc.match_substring(texts, "E").true_count:
        return DECIMAL_DIGITS + 1, 0, 0, False
    return int(digits.max()), int(places.max()), int(needed.max()), int(has_quotient)


def _converted(cells: pa.Array, column: Column) -> pa.Array:
    if cells.type == arrow_type(column):
        return cells
    if column.type in ("decimal", "float"):
        return as_text(cells).cast(arrow_type(column))
    return values.convert(cells, column)
