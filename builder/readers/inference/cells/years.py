"""Dates such as `9/24/08` take their century from a column that has the same years, or their neighbours."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model import codes as codes
from builder.readers.contents import Header, cells_of
from builder.readers.reading import Reading, short

_DAY = r"\d\d?[-/. ]+(?:\d\d?|[A-Za-zÀ-ž]{3,9})[-/. ]+|[A-Za-zÀ-ž]{3,9}\.? \d\d?, |\d\d[A-Za-z]{3}"
_SHORT = rf"^(?P<day>{_DAY})(?P<year>\d\d)(?P<time>(?: .*)?)$"
_FULL = r"(?:^|\D)(?P<year>(?:1[5-9]|20)\d\d)(?:$|\D)"
"""A year, or what holds one: the season `1912-13`, `FY1913`, or a date."""
_UNLIKE_THE_DEFAULT = r"(?:^|\D)(?:1[5-8]\d\d|19[0-5]\d|196[0-8]|2069|20[7-9]\d)(?:$|\D)"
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
    cells = pa.concat_arrays(firsts)  # A search for each of many columns would compile the pattern anew.
    found = (np.asarray(pc.match_substring_regex(cells, each).fill_null(False)) for each in (_SHORT, _FULL))
    dates, years = (np.flatnonzero(mask.reshape(len(firsts), -1).any(1)).tolist() for mask in found)
    for i, k in product(dates, years):
        _, gaps = _nearest(firsts[i], firsts[k])
        is_kept = reading.options.verbatim or reading.lists("text_columns", header.label(i))
        if (gaps <= 1).sum() >= max(2, 0.9 * np.isfinite(gaps).sum()) and not is_kept:
            yield i, k
