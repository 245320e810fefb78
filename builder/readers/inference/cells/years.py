"""Dates such as `9/24/08` take their century from a column that has the same years, or their neighbours."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.readers.contents import Header, cells_of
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
        pairs = dict(_pairs(cells_of(chunk[:_PROBE]), header, reading)) if pairs is None else pairs
        for dates, years in pairs.items():
            if pc.match_substring_regex(chunk[years], _UNLIKE_THE_DEFAULT).true_count:
                day, _, time = pc.extract_regex(chunk[dates], _SHORT).flatten()
                full, gap = _nearest(chunk[dates], chunk[years])
                written = pa.array(full, mask=~(gap <= 1)).cast(pa.string())
                cells = pc.coalesce(pc.binary_join_element_wise(day, written, time, ""), chunk[dates])
                chunk = chunk.set_column(dates, chunk.schema.field(dates), cells)
                text = f"two-digit years were written in full, as in `{short(header.label(years))}`."
                reading.in_column(header.label(dates), codes.CELLS_CHANGED.note(text))
        yield chunk


def _nearest(dates: pa.Array, years: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The year with each date's digits that is nearest to the one beside it, and how far that is; or NaN."""
    found = pc.extract_regex(dates, _SHORT).flatten()[1], pc.extract_regex(years, _FULL).flatten()[0]
    digits, beside = (np.asarray(each.cast(pa.float64())) for each in found)
    gap = (digits - beside + 50) % 100 - 50
    return beside + gap, np.abs(gap)


def _pairs(firsts: list[pa.Array], header: Header, reading: Reading) -> Iterator[tuple[int, int]]:
    """Each column of such dates, with one whose years are at most one apart in most of the first rows."""

    def having(pattern: str) -> list[int]:
        return [
            i for i, cells in enumerate(firsts) if any(re.match(pattern, c or "") for c in cells.tolist())
        ]

    dates = [i for i in having(_SHORT) if not reading.lists("text_columns", header.label(i))]
    for i, k in product(dates, having(_FULL) if dates and not reading.options.verbatim else ()):
        _, gaps = _nearest(firsts[i], firsts[k])
        if (gaps <= 1).sum() >= max(2, 0.9 * np.isfinite(gaps).sum()):
            yield i, k
