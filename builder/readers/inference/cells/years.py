"""Dates such as `9/24/08` take their century from a column that has the same years, or their neighbours."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.readers.contents import Header, cells_of
from builder.readers.inference.names import folded
from builder.readers.reading import Reading, short

_DAY = r"\d\d?[-/. ](?:\d\d?|\w{3,9})[-/. ]|\w{3,9} \d\d?, |\d\d[A-Za-z]{3}"
_SHORT = rf"^(?P<day>{_DAY})(?P<year>\d\d)(?P<time>(?: .*)?)$"
_FULL = r"^(?P<year>(?:1[5-9]|20)\d\d)(?:[-/.–]\d.*)?$"
"""A year, or what starts with one: the season `1912-13`, or an ISO date."""
_UNLIKE_THE_DEFAULT = r"^(?:1[5-8]|19[0-5]|196[0-8]|2069|20[7-9])"
_PROBE = 50


def with_full_years(
    chunks: Iterable[pa.RecordBatch], header: Header, reading: Reading
) -> Iterator[pa.RecordBatch]:
    pairs = None
    for chunk in chunks:
        pairs = _pairs(chunk, header, reading) if pairs is None else pairs
        for dates, years in pairs.items():
            if pc.match_substring_regex(chunk.column(years), _UNLIKE_THE_DEFAULT).true_count:
                day, digits, time = pc.extract_regex(chunk.column(dates), _SHORT).flatten()
                (beside,) = pc.extract_regex(chunk.column(years), _FULL).flatten()
                near, ends = (np.asarray(each.cast(pa.float64())) for each in (beside, digits))
                gap = _gap(ends, near)
                full = pa.array(near + gap, mask=~(np.abs(gap) <= 1)).cast(pa.string())
                cells = pc.coalesce(pc.binary_join_element_wise(day, full, time, ""), chunk.column(dates))
                chunk = chunk.set_column(dates, chunk.schema.field(dates), cells)
                text = f"two-digit years were written in full, as in `{short(header.label(years))}`."
                reading.in_column(header.label(dates), codes.CELLS_CHANGED.note(text))
        yield chunk


def _gap(digits: Any, year: Any) -> Any:
    """From a year to the nearest that ends in these digits."""
    return (digits - year + 50) % 100 - 50


def _pairs(chunk: pa.RecordBatch, header: Header, reading: Reading) -> dict[int, int]:
    """For each column of such dates, one whose years are at most one apart in most of the first rows."""
    as_written, pairs = set(map(folded, reading.options.text_columns or ())), {}
    firsts = [] if reading.options.verbatim else [cells.to_pylist() for cells in cells_of(chunk[:_PROBE])]
    dates = {
        i: each for i, each in _years(firsts, _SHORT).items() if folded(header.label(i)) not in as_written
    }
    for k, years in _years(firsts if dates else [], _FULL).items():
        for i, digits in dates.items():
            near = [abs(_gap(digits[row], years[row])) <= 1 for row in digits.keys() & years.keys()]
            if len(near) > 1 and sum(near) >= 0.9 * len(near):
                pairs[i] = k
    return pairs


def _years(columns: list[list[str | None]], pattern: str) -> dict[int, dict[int, int]]:
    """By column and row."""
    matches = (map(re.compile(pattern).match, (cell or "" for cell in cells)) for cells in columns)
    years = ({row: int(found["year"]) for row, found in enumerate(each) if found} for each in matches)
    return {column: found for column, found in enumerate(years) if found}
