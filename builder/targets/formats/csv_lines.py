"""Rows as the lines of a CSV file.

Each cell is a few pieces of text, most of them from short lists, and one `take` puts all pieces in order.
That spells values as `as_text` does, in a fraction of the time.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.display import FORMULA, FORMULA_STARTS
from builder.model.types.casting import as_text
from builder.model.types.columns import DecimalMark
from builder.targets.rows import content, holds_any, joined, offsets, stored

_MOST_PLACES = 4
_LARGEST_AMOUNT = 10 ** (15 - _MOST_PLACES)
"""No two numbers of 15 digits are the same float, so such digits are also the shortest."""
_SHORT_COLUMN = 10_000


class _Piece(NamedTuple):
    """Of every cell of a column. What it has for a NULL means nothing."""

    texts: pa.Array
    picks: np.ndarray | None = None
    """Which of them each cell has. None if there is one for each."""


class Lines:
    def __init__(self, delimiter: str, decimal: DecimalMark, line_end: str) -> None:
        self._delimiter, self._decimal, self._line_end = delimiter, decimal, line_end

    def of(self, columns: Sequence[pa.Array]) -> pa.Buffer:
        """Text may be dictionary-encoded."""
        null = '""' if len(columns) == 1 else ""  # Readers skip a blank line.
        # The first three are the pieces of a NULL.
        texts, rows = [pa.array(["", self._delimiter, null + self._line_end])], len(columns[0])
        start, order = len(texts[0]), [list[np.ndarray]() for _ in columns]
        for numbers in _together(columns):
            cells = pa.concat_arrays([columns[n] for n in numbers]) if numbers[1:] else columns[numbers[0]]
            is_last = numbers[0] == len(columns) - 1
            pieces = _ended(self._pieces(cells), self._line_end if is_last else self._delimiter)
            empty = _numbers(cells.is_null()) if cells.null_count else None
            for piece in pieces:
                own = np.arange(len(cells), dtype=np.int32) if piece.picks is None else piece.picks
                picks = np.add(own, start, dtype=np.int32)
                if empty is not None:
                    picks += empty * ((1 + is_last if piece is pieces[-1] else 0) - picks)
                for number, some in zip(numbers, picks.reshape(-1, rows), strict=True):
                    order[number].append(some)
                texts.append(piece.texts)
                start += len(piece.texts)
        by_line = np.stack([picks for column in order for picks in column]).T.ravel()
        return content(pc.take(pa.concat_arrays(texts), by_line, boundscheck=False))

    def _pieces(self, cells: pa.Array) -> list[_Piece]:
        kind = cells.type
        if cells.null_count == len(cells):
            return [_Piece(pa.nulls(len(cells), pa.string()))]
        if pa.types.is_dictionary(kind):
            used = _numbers(cells.indices)
            words = self._pieces(cells.dictionary)
            return [_Piece(texts, used if picks is None else picks[used]) for texts, picks in words]
        if pa.types.is_string(kind):
            return self._quoted(cells, guarded=True)
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return self._fractional(cells)
        if pa.types.is_boolean(kind):
            return [_Piece(as_text(pa.array([False, True])), _numbers(cells))]
        return _moments(cells) if pa.types.is_timestamp(kind) else [_counted(cells)]

    def _fractional(self, cells: pa.Array) -> list[_Piece]:
        if self._decimal != self._delimiter and (amounts := _amounts(cells, self._decimal)):
            return amounts
        if holds_any(numbers := cells.cast(pa.string()), "eE"):  # Most columns have no exponent to spell out.
            numbers = as_text(cells)
        if self._decimal == ".":
            return [_Piece(numbers)]
        return self._quoted(pc.replace_substring(numbers, ".", self._decimal), guarded=False)

    def _quoted(self, texts: pa.Array, *, guarded: bool) -> list[_Piece]:
        """Only where it is needed. An empty text is quoted too, which tells it from NULL."""
        letters = np.frombuffer(written := content(texts).to_pybytes() + b" ", np.uint8)
        starts, quoted = (edges := offsets(texts))[:-1] - edges[0], _numbers(pc.binary_length(texts), 1) == 0
        if marks := [mark for mark in f'"\r\n{self._delimiter}'.encode() if mark in written]:
            quoted |= np.logical_or.reduceat(np.any([letters == mark for mark in marks], axis=0), starts)
        opening, firsts = quoted.view(np.int8), letters.take(starts).tobytes()
        if guarded and any(mark in firsts for mark in f"'{FORMULA_STARTS}".encode()):
            opening = opening + 2 * _numbers(pc.match_substring_regex(texts, f"^{FORMULA.pattern}"))
        if not opening.any():
            return [_Piece(texts)]
        return [
            _Piece(pa.array(["", '"', "'", "\"'"]), opening),
            _Piece(pc.replace_substring(texts, '"', '""') if ord('"') in marks else texts),
            _Piece(pa.array(["", '"']), quoted),
        ]


def _together(columns: Sequence[pa.Array]) -> list[list[int]]:
    """Which columns are spelled in one go. Short ones of a type are, except that which ends the line."""
    groups = defaultdict(list)
    for number, cells in enumerate(columns[:-1]):
        groups[cells.type if len(cells) < _SHORT_COLUMN else number].append(number)
    return [*groups.values(), [len(columns) - 1]]


def _ended(pieces: list[_Piece], end: str) -> list[_Piece]:
    *others, (texts, picks) = pieces
    if picks is None:
        return [*pieces, _Piece(pa.array([end]), np.zeros(len(texts), np.int8))]
    return [*others, _Piece(joined(texts, end), picks)]


def _counted(cells: pa.Array) -> _Piece:
    """Whole numbers or dates. Where they lie close together, each is spelled once."""
    counts = cells.view(pa.int32() if pa.types.is_date(cells.type) else pa.int64())
    low, high = (end.as_py() for end in pc.min_max(counts).values())
    if high - low > len(cells) / 2:
        return _Piece(as_text(cells))
    values = pa.array(np.arange(high - low + 1) + low, counts.type).view(cells.type)
    return _Piece(as_text(values), _numbers(counts, low) - low)


def _moments(cells: pa.Array) -> list[_Piece]:
    micros = _numbers(cells.view(pa.int64()), pc.min(cells).value)
    seconds, rest = _divided(micros, 1_000_000)
    if cells.type.tz or rest.any():
        return [_Piece(as_text(cells))]
    minutes, second = _divided(seconds, 60)
    days, minute = _divided(minutes, 24 * 60)
    clock = map(_Piece, _clock(), (minute, second))
    return [_counted(pa.array(days, pa.int32()).view(pa.date32())), *clock]


def _amounts(cells: pa.Array, mark: str) -> list[_Piece] | None:
    """The sign, the whole part and the fraction, if the numbers have few decimal places."""
    if (exact := _units(cells)) is None:
        return None
    units, places = exact
    whole, fraction = _divided(np.abs(units).astype(np.int64, copy=False), 10**places)
    fractions = _fractions(mark, places, padded=pa.types.is_decimal(cells.type))
    sign = [_Piece(pa.array(["", "-"]), negative)] if (negative := np.signbit(units)).any() else []
    return [*sign, _counted(pa.array(whole)), _Piece(fractions, fraction)]


def _units(cells: pa.Array) -> tuple[np.ndarray, int] | None:
    """The numbers in units of their last decimal place, and which place that is."""
    if pa.types.is_decimal(cells.type):
        places = cells.type.scale
        return (stored(cells) * _numbers(cells.is_valid()), places) if places <= _MOST_PLACES else None
    if np.abs(numbers := _numbers(cells)).max() < _LARGEST_AMOUNT:
        for places in 2, _MOST_PLACES:
            if np.array_equal((units := np.rint(numbers * 10**places)) / 10**places, numbers):
                return units, places
    return None


@cache
def _fractions(mark: str, places: int, *, padded: bool) -> pa.Array:
    digits = (
        f"{n:0{places}}" if padded and places else f"{n:0{places}}".rstrip("0") for n in range(10**places)
    )
    return pa.array([each and mark + each for each in digits])


@cache
def _clock() -> tuple[pa.Array, pa.Array]:
    """The minutes of a day, and the seconds of a minute."""
    minutes = [f" {hour:02}:{minute:02}" for hour in range(24) for minute in range(60)]
    return pa.array(minutes), pa.array([f":{second:02}" for second in range(60)])


def _divided(numbers: np.ndarray, divisor: int) -> tuple[np.ndarray, np.ndarray]:
    """Several times as fast as `divmod`."""
    quotients = numbers // divisor
    return quotients, numbers - quotients * divisor


def _numbers(cells: pa.Array, null: int = 0) -> np.ndarray:
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.int8())
    return np.asarray(cells.fill_null(null) if cells.null_count else cells)
