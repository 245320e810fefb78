"""The rows that two tables have in the same order, so that the one can be stored as an edit of the other."""

from bisect import bisect

import numpy as np
import pyarrow as pa

from builder.engine.joins import occurring, partners
from builder.model.containers.rows import same_rows, spread, telling_columns

_MOST_RUNS = 20_000
_FEW_RUNS = 32
_SAMPLE = 64
_SCATTERED = 8
"""More changed rows than this in a run may be rows that have moved."""


def common_rows(old: pa.Table, new: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Positions in `old` and in `new` of equal rows, both rising. Many, but not always the most there are."""
    if len(unmoved := _unmoved(old, new)):
        return unmoved, unmoved
    telling = telling_columns(old)
    before, after = old.select(telling), new.select(telling)
    if occurring(spread(before, _SAMPLE), after).mean() < 0.25:
        return np.arange(0), np.arange(0)
    in_place = np.flatnonzero(same_rows(before[: new.num_rows], after[: old.num_rows]))
    sources = partners(before, after)
    moved = _rising(sources)
    kept, places = (in_place, in_place) if len(in_place) >= len(moved) else (sources[moved], moved)
    same = same_rows(_at(old, kept), _at(new, places))
    return kept[same], places[same]


def _at(table: pa.Table, rising: np.ndarray) -> pa.Table:
    """A few long runs of rows are not copied."""
    runs = np.flatnonzero(np.diff(rising, prepend=-2) > 1)
    if not 0 < len(runs) <= _FEW_RUNS:
        return table.take(rising)
    lengths = np.diff(runs, append=len(rising))
    return pa.concat_tables(map(table.slice, rising[runs], lengths))


def _unmoved(old: pa.Table, new: pa.Table) -> np.ndarray:
    """The rows that are equal in their places, if only scattered ones between them differ. Else none."""
    same = np.flatnonzero(same_rows(old[: new.num_rows], new[: old.num_rows]))
    longest_change = np.diff(same, prepend=-1, append=old.num_rows).max() - 1
    is_scattered = longest_change <= _SCATTERED and len(same) > 0.9 * old.num_rows > _SAMPLE
    return same if is_scattered else same[:0]


def _rising(sources: np.ndarray) -> np.ndarray:
    """Positions whose sources rise. Runs of neighbours are taken longest first, where they still fit."""
    positions = np.flatnonzero(sources >= 0)
    if not len(positions):
        return positions
    continues = (np.diff(positions) == 1) & (np.diff(sources[positions]) == 1)
    firsts = np.flatnonzero(np.concatenate([[True], ~continues]))
    lengths = np.diff(firsts, append=len(positions))
    run_sources = sources[positions[firsts]].tolist()
    taken: list[int] = []
    for run in (-lengths).argsort(kind="stable")[:_MOST_RUNS].tolist():
        place = bisect(taken, run)
        after_earlier = place == 0 or run_sources[taken[place - 1]] < run_sources[run]
        before_later = place == len(taken) or run_sources[run] < run_sources[taken[place]]
        if after_earlier and before_later:
            taken.insert(place, run)
    return positions[np.repeat(np.isin(np.arange(len(firsts)), taken), lengths)]
