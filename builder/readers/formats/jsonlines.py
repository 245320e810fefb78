"""JSON Lines, a JSON array of objects, and an object that wraps such an array."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from bson import json_util
from bson.errors import BSONError

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.types import numbers, values
from builder.model.types.values import Block
from builder.model.wording import listing
from builder.readers import limits
from builder.readers.contents import Documents
from builder.readers.files import head_of, holds
from builder.readers.reading import Reading, short

_WRAPPER_KEYS = {"data", "results", "result", "items", "records", "rows", "value", "values", "features"}
_EXTENDED_JSON = json_util.JSONOptions(tz_aware=True, uuid_representation=4)
_FIRST_BLOCK_BYTES, _BLOCK_BYTES, _ARROW_BLOCK_BYTES = 2**16, 8 * 2**20, 2**20
_LONG_FRACTION = "|".join(rf"[1-9]\d{{{n}}}\.\d{{{17 - n}}}" for n in range(11)) + r"|\.0*[1-9]\d{17}"
_BEYOND_ARROW = rf'"\$\w+"\s*:|{_LONG_FRACTION}|\.0{{99}}|\d[eE]-0*[1-9]\d\d'
"""mongoexport's own types, and fractions that are too long or too small for a float."""


class _RepeatedKeyError(Exception):
    pass


def _number(text: str) -> float | Decimal:
    return Decimal(text) if numbers.float_loses(text) else float(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep only the last value of a repeated key."""
    found = dict(pairs)
    if len(found) < len(pairs) and (lost := [key for key, value in pairs if repr(found[key]) != repr(value)]):
        raise _RepeatedKeyError(lost[0])
    return found


_PLAIN = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object)
_EXTENDED = json.JSONDecoder(
    parse_float=_number, object_pairs_hook=lambda pairs: json_util.object_hook(_object(pairs), _EXTENDED_JSON)
)


def open_json(path: Path, reading: Reading, *, is_array: bool) -> Documents:
    reading.allow_only("JSON", "encoding", "text_columns", "missing", "date_order")
    if is_array:
        return Documents(_objects(_whole(path)), is_json=True)
    with path.open(encoding="utf-8-sig") as file:
        lines = filter(str.strip, iter(lambda: file.readline(limits.JSON_ARRAY_BYTES), ""))
        first, is_one_line = next(lines, "").strip(), next(lines, None) is None
    is_spread = first.endswith(("{", "[")) or (first.endswith(",") and first.count("{") > first.count("}"))
    if first.startswith("{") and (is_one_line or is_spread):
        return Documents(_unwrapped(_whole(path), reading), is_json=True)
    return Documents(_blocks(path), is_json=True)


def _whole(path: Path) -> Any:
    if path.stat().st_size > limits.JSON_ARRAY_BYTES:
        raise ReadError(
            f"It is one JSON value of more than {limits.JSON_ARRAY_BYTES // 2**20} MB, which is the limit. "
            "Save it as JSON Lines, with one object on each line."
        )
    return _parse(path.read_text(encoding="utf-8-sig"), 1)


def _unwrapped(document: Any, reading: Reading) -> Iterator[dict[str, Any]]:
    """The rows of an API's answer such as `{"data": [...], "page": 1}`. Any other object is one row."""
    arrays = dict(_arrays_of_objects(document, ()))
    usual = [path for path in arrays if path[-1].lower() in _WRAPPER_KEYS]
    is_lines = re.search(r"(?i)\.(?:jsonl|ndjson)", reading.source)
    candidates = usual or list(arrays)
    if len(candidates) == 1 and not (is_lines and len(document) > 1):
        (path,) = candidates
        said = f"The rows are those of the array `{short('.'.join(path))}`."
        beside = [".".join(other) for other in arrays if other != path]
        if others := [short(key) for key in dict.fromkeys((*beside, *document)) if key != path[0]]:
            found = codes.ROWS_LEFT_OUT.question if beside else codes.ROWS_LEFT_OUT.note
            lacking = " Any rows in those parts are not loaded." if beside else ""
            reading.add(found(f"{said} Left out beside it: {listing(others)}.{lacking}"))
        else:
            reading.guess("header_row", None, said)
        return _objects(arrays[path])
    if not is_lines and any(isinstance(value, list | dict) for value in document.values()):
        text = "The file is one object, so it gives one row."
        if arrays:
            text += (
                f" For a row per item, save just one of its arrays: {listing(list(map('.'.join, arrays)))}."
            )
        reading.add(codes.LAYOUT.note(text))
    return _objects([document])


def _arrays_of_objects(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield path, value
    elif isinstance(value, dict) and len(path) < 3:
        for key, item in value.items():
            yield from _arrays_of_objects(item, (*path, key))


def _objects(items: list[Any]) -> Iterator[dict[str, Any]]:
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise ReadError(f"Item {number:,} of its array is not a JSON object.")
        yield item


def _blocks(path: Path) -> Iterator[Block]:
    """The first are small, since they show the fields with which Arrow can read the others."""
    size, number = _FIRST_BLOCK_BYTES, 1
    with path.open("rb") as file:
        file.seek(len(BOM_UTF8) if head_of(path).startswith(BOM_UTF8) else 0)
        while content := file.read(size):
            rest = file.readline(limits.LINE_BYTES)
            if len(rest) == limits.LINE_BYTES and b"\r" in rest:  # Lines may end with that alone.
                file.seek((end := rest.index(b"\r") + 1) - len(rest), io.SEEK_CUR)
                rest = rest[:end]
            content += rest
            data = np.frombuffer(content, np.uint8)
            breaks = np.flatnonzero(data == ord("\n"))
            yield Block(partial(_as_table, content, breaks), _lines(content, number))
            number += len(breaks) or content.count(b"\r")
            size = min(8 * size, _BLOCK_BYTES)


def _as_table(content: bytes, breaks: np.ndarray, schema: pa.Schema) -> pa.Table | None:
    data = np.frombuffer(content, np.uint8)
    ends = breaks if content.endswith(b"\n") else np.append(breaks, len(data))
    starts, lasts = np.append(0, ends[:-1] + 1), ends - 1 - (data[ends - 1] == ord("\r"))
    # Arrow would also take an object that is spread over several lines.
    is_whole = (data[starts] == ord("{")) & (data[lasts] == ord("}")) & (ends - starts < _ARROW_BLOCK_BYTES)
    if not is_whole.all():
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(content),
            pyarrow.json.ReadOptions(block_size=_ARROW_BLOCK_BYTES),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    floats = (cells for cells in table.columns if pa.types.is_floating(cells.type))
    is_exact = not any(pc.any(pc.invert(pc.less(pc.abs(cells), numbers.LARGE))).as_py() for cells in floats)
    return table if is_exact and len(table) == len(ends) and not holds(content, _BEYOND_ARROW) else None


def _lines(content: bytes, first_number: int) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), first_number):
        if len(line.encode()) >= limits.LINE_BYTES:
            raise ReadError(f"Line {number:,} is longer than {limits.LINE_BYTES // 2**20} MB, the limit.")
        if line.strip() == "{":
            raise _wrong(number, line, "starts an object that is spread over several lines")
        if not line.isspace():
            if not isinstance(document := _parse(line.rstrip(), number), dict):
                raise _wrong(number, line, "is not a JSON object")
            yield document


def _parse(text: str, first_line: int) -> Any:
    try:
        # mongoexport writes what JSON lacks as {"$oid": ...}, {"$date": ...} and so on.
        return (_EXTENDED if '"$' in text else _PLAIN).decode(text)
    except _RepeatedKeyError as key:
        place = "An object" if "\n" in text.strip() else f"Line {first_line:,}"
        fault = f"{place} has the key `{short(str(key), 60)}` twice, with different values."
        raise ReadError(f"{fault} Rename or remove one.") from None
    except RecursionError:
        raise values.too_deep() from None
    except (ValueError, TypeError, ArithmeticError, LookupError, BSONError) as error:
        above, cause = getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise _wrong(first_line + above, text.split("\n")[above], f"is not valid JSON ({cause})") from None


def _wrong(number: int, line: str, fault: str) -> ReadError:
    return ReadError(
        f"Line {number:,} {fault}: `{short(line.strip(), 60)}`. "
        "Give one whole object on each line, or one array of objects."
    )
