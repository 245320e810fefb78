"""Types a column of Python objects, which may be of several kinds and arrive in chunks."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from bson import DatetimeMS, DBRef, MaxKey, MinKey, Regex, Timestamp, json_util
from bson.errors import InvalidBSON

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.findings import Finding
from builder.model.types.arrow import arrow_type
from builder.model.types.casting import as_text, exact_numbers
from builder.model.types.columns import DECIMAL_DIGITS, EXACT_IN_FLOAT, Column
from builder.model.types.numbers import digits_needed
from builder.model.wording import count

Tell = Callable[[str, Finding], None]
"""Reports a finding about the column of that name. Its text goes on from "In column X, "."""
NESTING = 100

INFINITE = codes.INFINITE.note("some values are infinite. They are kept, and make any sum infinite too.")
NANOSECONDS = codes.CELLS_CHANGED.note("times were cut to whole microseconds, the finest that Hyper holds.")
GEOMETRY = codes.CELLS_CHANGED.note("spatial values are kept as text, which Tableau does not draw on a map.")
FAR_DATES = codes.CELLS_CHANGED.note(
    "dates outside the years 1 to 9999, such as `infinity` or `0000-00-00`, became NULL."
)

_BSON_ONLY = (DatetimeMS, DBRef, MaxKey, MinKey, Regex, Timestamp)
_ARROW = {
    "text": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "UTC"),
}
_KIND_OF_TYPE = {arrow: kind for kind, arrow in _ARROW.items()}
_NUMBERS = {"integer", "float", "decimal", "wide"}
_NOUNS = {"text": "text cell", "zoned": "zoned datetime"} | dict.fromkeys(_NUMBERS, "number")
_SIMPLE = {str: "text", int: "integer", float: "float", bool: "boolean", date: "date"}
_KINDS = _SIMPLE | {Decimal: "decimal"} | dict.fromkeys(map(type, (None, pd.NaT, pd.NA)), "null")


@dataclass(frozen=True)
class Block:
    """Many documents that are not parsed yet."""

    as_table: Callable[[pa.Schema], pa.Table | None]
    """None unless they have just these fields and types, and Arrow changes no value."""
    documents: Iterable[Mapping[str, Any]]


class ValueColumn:
    """Give every chunk to `add` and keep what it returns; then `settle`, and `convert` what was kept."""

    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self._digits = self._places = self._needed_places = 0
        self.fits_float = True
        self._has_nanoseconds = self._has_infinity = self._has_far_dates = False

    def add(self, values: Sequence[Any]) -> pa.Array:
        """The chunk in its own type if it has just one, and else as exact text."""
        types = set(map(type, values)) - {type(None)}
        if len(types) == 1 and (kind := _one_kind(types.pop(), values)):
            with suppress(OverflowError):
                return self._array(kind, values)
        positions: dict[str, list[int]] = defaultdict(list)
        groups: dict[str, list[Any]] = defaultdict(list)
        for position, value in enumerate(values):
            kind, plain = self._classify(value)
            positions[kind].append(position)
            groups[kind].append(plain)
        kinds = [kind for kind in groups if kind != "null"]
        if not kinds:
            return pa.nulls(len(values))
        arrays = [self._array(kind, groups[kind]) for kind in kinds]
        merged = arrays[0] if len(arrays) == 1 else pa.concat_arrays([as_text(array) for array in arrays])
        order = np.full(len(values), -1)
        order[np.concatenate([positions[kind] for kind in kinds])] = np.arange(len(merged))
        return merged.take(pa.array(order, mask=order < 0))

    def _classify(self, value: Any) -> tuple[str, Any]:
        if type(value) is DatetimeMS:
            try:
                value = value.as_datetime().replace(tzinfo=UTC)
            except (InvalidBSON, OverflowError):
                self._has_far_dates = True
                return "null", None
        kind = _kind_of(type(value))
        if kind == "other":
            value = _plain(value)
            kind = _kind_of(type(value))
        if kind == "integer" and not -(2**63) <= value < 2**63:
            return "wide", Decimal(value)
        if kind == "decimal" and not value.is_finite():
            return ("null", None) if value.is_nan() else ("float", float(value))
        if kind == "float" and math.isnan(value):
            return "null", None
        if kind == "datetime":
            self._has_nanoseconds |= getattr(value, "nanosecond", 0) > 0
            return ("datetime" if value.tzinfo is None else "zoned"), value
        return kind, value

    def _array(self, kind: str, values: Sequence[Any]) -> pa.Array:
        array = pa.array(values, _ARROW[kind], from_pandas=True) if kind in _ARROW else self._decimals(values)
        return self._counted(kind, array)

    @property
    def arrow_type(self) -> pa.DataType | None:
        """The one type that holds all values so far, if `add_typed` can take more of it."""
        kinds = set(self.kinds) - ({"integer"} if "float" in self.kinds else set())
        if not kinds:
            return pa.null()
        return _ARROW.get(kinds.pop()) if len(kinds) == 1 else None

    def add_typed(self, array: pa.Array) -> pa.Array:
        """As `add`, for a chunk of `arrow_type` that holds no NaN."""
        return self._counted(_KIND_OF_TYPE.get(array.type, "null"), array)

    def _counted(self, kind: str, array: pa.Array) -> pa.Array:
        filled = len(array) - array.null_count
        if not filled:
            return pa.nulls(len(array))
        self.kinds[kind] += filled
        if kind == "integer":
            largest = max(abs(end.as_py()) for end in pc.min_max(array).values())
            self._digits = max(self._digits, len(str(largest)))
            self.fits_float &= largest <= EXACT_IN_FLOAT
        self._has_infinity |= kind == "float" and pc.is_inf(array).true_count > 0
        return array

    def _decimals(self, values: Sequence[Decimal]) -> pa.Array:
        # Written out, an exponent such as 1E+6000 would make a very long cell.
        texts = [str(v) if abs(v.adjusted()) > 100 else format(v, "f") for v in values]
        digits, needed = digits_needed(array := pa.array(texts, pa.string()))
        self._digits, self._needed_places = max(self._digits, digits), max(self._needed_places, needed)
        self._places = max(self._places, *(len(text.partition(".")[2]) for text in texts))
        long = (text for text in texts if len(text) > 15 or "E" in text)
        self.fits_float &= all(Decimal(repr(float(text))) == Decimal(text) for text in long)
        return array

    def settle(self, name: str, tell: Tell) -> Column:
        """The narrowest type that holds every value."""
        kinds = set(self.kinds)
        if self._has_infinity:
            tell(name, INFINITE)
        if self._has_nanoseconds:
            tell(name, NANOSECONDS)
        if self._has_far_dates:
            tell(name, FAR_DATES)
            kinds = kinds or {"zoned"}
        if kinds <= {"text"}:
            return Column(name=name, type="string")
        if len(kinds) == 1 and kinds <= {"integer", "float", "boolean", "date"}:
            only: Any = kinds.pop()
            return Column(name=name, type=only)
        if kinds <= {"date", "datetime"} or kinds <= {"date", "zoned"}:
            return Column(name=name, type="datetime", zoned="zoned" in kinds)
        if kinds <= {"integer", "decimal"}:
            return decimal_or_text(name, self._digits, self._places, self._needed_places, tell)
        if kinds <= _NUMBERS:
            is_exact = self.fits_float and "wide" not in kinds
            return Column(name=name, type="float") if is_exact else too_wide(name, tell)
        nouns: Counter[str] = Counter()
        for kind, cells in self.kinds.items():
            nouns[_NOUNS.get(kind, kind)] += cells
        tell(name, mixed(nouns))
        return Column(name=name, type="string")


def decimal_or_text(name: str, digits: int, places: int, needed_places: int, tell: Tell) -> Column:
    """With the written places if they fit, or else with those that are no trailing zeros."""
    scale = next((scale for scale in (places, needed_places) if digits + scale <= DECIMAL_DIGITS), None)
    return too_wide(name, tell) if scale is None else Column(name=name, type="decimal", scale=scale)


def too_wide(name: str, tell: Tell) -> Column:
    text = "some numbers have more digits than a number type holds, so all are kept exactly, as text."
    tell(name, codes.KEPT_AS_TEXT.note(text))
    return Column(name=name, type="string")


def mixed(nouns: Counter[str]) -> Finding:
    """For a column of, say, 12 numbers and 1 text cell."""
    *most, last = [count(cells, noun) for noun, cells in nouns.most_common() if cells]
    kinds = f"{', '.join(most)} and {last}" if most else last
    return codes.KEPT_AS_TEXT.note(f"{kinds} are mixed, so every cell is kept as text.")


def convert(chunk: pa.Array, column: Column) -> pa.Array:
    """A chunk from `ValueColumn.add` in the column's settled type."""
    if column.type == "string":
        return as_text(chunk)
    if column.type == "decimal":
        return exact_numbers(as_text(chunk), column)
    if column.zoned and pa.types.is_string(chunk.type):
        chunk = pc.replace_substring_regex(chunk, r"^(.{10})$", r"\1 00:00:00Z")
    return chunk.cast(arrow_type(column))


def finite_or_null(array: pa.Array, name: str, tell: Tell) -> pa.Array:
    if pc.all(pc.is_finite(array), min_count=0).as_py():
        return array
    if pc.any(pc.is_inf(array)).as_py():
        tell(name, INFINITE)
    return pc.if_else(pc.is_nan(array), None, array)


def _one_kind(cls: type, values: Sequence[Any]) -> str | None:
    """Of values that all have this class, unless each must be looked at."""
    if cls is datetime:
        kinds = {"zoned" if value.tzinfo else "datetime" for value in values if value is not None}
        return kinds.pop() if len(kinds) == 1 else None
    return _SIMPLE.get(cls)


def _kind_of(cls: type) -> str:
    return _KINDS.get(cls) or ("datetime" if issubclass(cls, datetime) else "other")


def _plain(value: Any) -> Any:
    """Any object as one of the kinds that `_kind_of` knows."""
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64 | timedelta):
        return None if pd.isna(value) else pd.Timedelta(value) / pd.Timedelta(seconds=1)
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, Mapping | list | tuple | set | frozenset | np.ndarray):
        return json_text(value)
    if isinstance(value, pd.Period):
        return value.start_time.date()
    if isinstance(value, time):
        return value.isoformat()
    if hasattr(value, "to_decimal"):  # BSON's Decimal128
        return value.to_decimal()
    if isinstance(value, _BSON_ONLY):
        return json_util.dumps(value)
    return str.__str__(value) if isinstance(value, str) else str(value)


def too_deep() -> ReadError:
    return ReadError(f"A value is nested more than {NESTING} levels deep, which is the limit. Flatten it.")


def json_text(value: Any) -> str:
    return json.dumps(_json_ready(value, 0), ensure_ascii=False)


def _json_ready(value: Any, depth: int) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        return {str(key): _json_ready(item, depth + 1) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return _json_ready(value[()], depth)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray):
        return [_json_ready(item, depth + 1) for item in value]
    if _kind_of(type(value)) == "other":
        value = _plain(value)
    kind = _kind_of(type(value))
    if kind == "null" or (kind == "float" and math.isnan(value)):
        return None
    if kind == "datetime" and value.tzinfo:
        value = value.astimezone(UTC)
    if kind in ("date", "datetime"):
        return value.isoformat()
    return str(value) if kind == "decimal" or (kind == "float" and math.isinf(value)) else value
