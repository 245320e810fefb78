"""Rows as the lines of a CSV file.

A value that repeats is written once, with the mark that follows it. One `take` then puts all pieces in order.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.display import FORMULA, FORMULA_STARTS
from builder.model.types.casting import as_text
from builder.model.types.columns import DecimalMark
from builder.targets.rows import content, holds_any, joined

_PLACES = 4
_LARGEST_AMOUNT = 10 ** (15 - _PLACES)
"""No two numbers of 15 digits are the same float, so such digits are also the shortest."""


class _Piece(NamedTuple):
    """Of every line."""

    texts: pa.Array
    picks: np.ndarray | int
    """Which of them each line has."""


class Lines:
    def __init__(self, delimiter: str, decimal: DecimalMark, line_end: str) -> None:
        self._delimiter, self._decimal, self._line_end = delimiter, decimal, line_end

    def of(self, columns: Sequence[pa.Array]) -> pa.Buffer:
        """Text may be dictionary-encoded."""
        ends = [*[self._delimiter] * (len(columns) - 1), self._line_end]
        null = '""' if len(columns) == 1 else ""  # Readers skip a blank line.
        pieces = [p for cells, end in zip(columns, ends, strict=True) for p in self._pieces(cells, null, end)]
        order, start = np.empty((len(columns[0]), len(pieces)), np.int32), 0
        for number, (texts, picks) in enumerate(pieces):
            np.add(picks, start, out=order[:, number], casting="unsafe")
            start += len(texts)
        return content(pc.take(pa.concat_arrays([p.texts for p in pieces]), order.ravel(), boundscheck=False))

    def _pieces(self, cells: pa.Array, null: str, end: str) -> list[_Piece]:
        if amounts := self._amounts(cells, null, end):
            return amounts
        values, picks = _repeating(cells)
        texts = self._texts(values)
        if picks is None:
            return [_Piece(texts.fill_null(null) if null else texts, np.arange(len(cells))), _same(end)]
        return [_Piece(joined(pa.concat_arrays([texts, pa.array([null])]), end), picks)]

    def _amounts(self, cells: pa.Array, null: str, end: str) -> list[_Piece] | None:
        """Floats with few decimal places are split at the mark, which is much quicker than spelling them."""
        if not pa.types.is_floating(cells.type) or self._decimal == self._delimiter:
            return None
        if _units(cells[:100]) is None or (units := _units(cells)) is None:
            return None
        sizes = np.abs(units).astype(np.int64)
        whole = sizes // 10**_PLACES
        fraction = _Piece(_fractions(self._decimal, end), sizes - whole * 10**_PLACES)
        empty = cells.is_null().to_numpy(zero_copy_only=False) if cells.null_count else None
        values, picks = _repeating(pa.array(whole, mask=empty))
        digits = _Piece(
            pa.concat_arrays([as_text(values), pa.array([None], pa.string())]).fill_null(null),
            np.arange(len(cells)) if picks is None else picks,
        )
        negative = np.signbit(units)
        return [*([_Piece(pa.array(["", "-"]), negative)] if negative.any() else []), digits, fraction]

    def _texts(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_string(cells.type):
            return self._quoted(_without_formulas(cells))
        if not (pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
            return as_text(cells)
        if holds_any(numbers := cells.cast(pa.string()), "eE"):  # Most columns have no exponent to spell out.
            numbers = as_text(cells)
        return (
            numbers
            if self._decimal == "."
            else self._quoted(pc.replace_substring(numbers, ".", self._decimal))
        )

    def _quoted(self, texts: pa.Array) -> pa.Array:
        """Only where it is needed. An empty text is quoted too, which tells it from NULL."""
        marks = f'"\r\n{self._delimiter}'
        if not holds_any(texts, marks) and pc.min(pc.binary_length(texts)).as_py() != 0:
            return texts
        quoted = joined('"', pc.replace_substring(texts, '"', '""'), '"')
        return pc.if_else(pc.match_substring_regex(texts, f"[{marks}]|^$"), quoted, texts)


def _same(text: str) -> _Piece:
    return _Piece(pa.array([text]), 0)


def _repeating(cells: pa.Array) -> tuple[pa.Array, np.ndarray | None]:
    """Fewer values, and which of them each cell has, with NULL after the last. Or else the cells and None."""
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary, cells.indices.fill_null(len(cells.dictionary)).to_numpy()
    if pa.types.is_date32(cells.type) or pa.types.is_int64(cells.type):
        numbers = cells.view(pa.int32()) if pa.types.is_date32(cells.type) else cells
        low, high = (end.as_py() for end in pc.min_max(numbers).values())
        if low is not None and (size := high - low + 1) < len(cells) / 2:
            values = pa.array(np.arange(size) + low, numbers.type).view(cells.type)
            return values, pc.subtract(numbers, pa.scalar(low, numbers.type)).fill_null(size).to_numpy()
    return cells, None


def _units(floats: pa.Array) -> np.ndarray | None:
    """In units of the last decimal place, if that is exact. NULL is 0."""
    numbers = (floats.fill_null(0) if floats.null_count else floats).to_numpy()
    if not np.abs(numbers).max() < _LARGEST_AMOUNT:
        return None
    units = np.rint(numbers * 10**_PLACES)
    return units if np.array_equal(units / 10**_PLACES, numbers) else None


@cache
def _fractions(mark: str, end: str) -> pa.Array:
    return pa.array([f"{mark}{n:0{_PLACES}}".rstrip("0").rstrip(mark) + end for n in range(10**_PLACES)])


def _without_formulas(texts: pa.Array) -> pa.Array:
    if not holds_any(pc.binary_slice(texts.cast(pa.binary()), 0, 1), f"'{FORMULA_STARTS}"):
        return texts
    return pc.if_else(pc.match_substring_regex(texts, f"^{FORMULA.pattern}"), joined("'", texts), texts)
