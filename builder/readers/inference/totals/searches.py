"""The ways in which rows may be the sum of other rows.

Small numbers add up by chance, so a match is weighed in bits: how unlikely it is to be a coincidence. A label
that sets a row apart (a word such as Total, an empty cell, the group's name again) lowers the bits needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

FIRST_ROWS, MOST_ROWS_SEARCHED = 2000, 20_000
_MOST_REGIONS = 20
_SURE_BITS, _CHAIN_BITS, _WHOLE_TABLE_BITS, _SET_APART_BITS = 30, 10, 6, 3


@dataclass(frozen=True)
class Rows:
    numbers: np.ndarray
    """In the file. 0 for a row that stands for many."""
    values: np.ndarray
    """A column per numeric column, with 0 for NULL."""
    labels: np.ndarray
    """A column per leading column of text, with "" for NULL."""
    words: np.ndarray
    """The label that holds a word for a total, or "" if none does."""
    plain: np.ndarray
    """Whether that label says nothing else."""
    statistics: np.ndarray
    """Likewise, the label that names another summary, such as `Average`."""
    units: np.ndarray
    """For each numeric column, the largest step of which all its values are multiples."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        taken = {name: each[rows] for name, each in vars(self).items() if name != "units"}
        return replace(self, **taken)


def searches(rows: Rows, by_label_only: bool) -> Iterator[np.ndarray]:
    """The totals that each way of searching finds, the surest first. A total may follow or lead its rows."""
    both = (rows, rows[::-1])
    yield of_like_rows(rows, is_exact=True)
    yield max((_by_word(each, ends) for each in both for ends in (each.plain, each.words != "")), key=len)
    if by_label_only:
        return
    yield from (_by_shape(each, ends) for each in both for ends in _set_apart(each))
    yield from (search(each) for search in (_by_chain, _of_whole_table, _of_first_rows) for each in both)


def _by_word(rows: Rows, is_end: np.ndarray) -> np.ndarray:
    """Most of the rows with a label must add up, since some of a product's many rows will by chance."""
    if not len(ends := np.flatnonzero(is_end)):
        return ends
    bits, share = _evidence(rows, ends, rounded=True)
    adds_up = (share == 1) | (bits >= np.where(share >= 0.5, _SET_APART_BITS, _WHOLE_TABLE_BITS))
    # A row that repeats the one above is a total only beside real ones, or if it is all that there is.
    repeats = np.diff(ends, prepend=-1) == 2
    if (adds_up & ~repeats).any() or (len(rows) == 2 and rows.plain.any()):
        adds_up |= repeats & rows.plain[ends] & (share >= 0.5)
    else:
        return ends[:0]
    _, kinds = np.unique(np.where(rows.plain[ends], rows.words[ends], ""), return_inverse=True)
    is_pattern = (2 * np.bincount(kinds, adds_up) > np.bincount(kinds))[kinds]
    is_beyond_chance = bits >= _WHOLE_TABLE_BITS + 2 * np.log2(len(ends))
    return rows.numbers[ends[adds_up & (rows.plain[ends] | ~repeats) & (is_pattern | is_beyond_chance)]]


def of_like_rows(rows: Rows, *, is_exact: bool) -> np.ndarray:
    """A total for each year, say: together, the rows with its label are the sum of all others.

    If regions stand among their states it is not exact. It then says Total, and is far larger than any other,
    or the others add up to it once for each level.
    """
    for labels in rows.labels.T:
        if not is_exact:  # A label may be written only in the first of its rows.
            labels = labels[np.maximum.accumulate(np.arange(len(rows)) * (labels != ""))]
        kinds, names = pd.factorize(labels)
        times = np.bincount(kinds)
        if not 2 < len(names) < len(rows):
            continue
        sums = np.abs([np.bincount(kinds, column * (rows.numbers > 0)) for column in rows.values.T])
        for kind in set(sums.argmax(1)):
            is_total, rivals = kinds == kind, np.delete(sums, kind, 1).max(1)
            if not 1 < times[kind] < len(rows) / 2 or names[kind] in ("", "-"):
                continue
            is_worded, is_grid = rows.words[is_total.argmax()] == names[kind], np.median(times) == times[kind]
            if is_exact or is_worded:
                needed = _CHAIN_BITS if is_worded else 1.5 * _CHAIN_BITS
                if (is_worded or is_grid) and _joint_bits(rows, is_total) >= needed:
                    return rows.numbers[is_total]
            levels = sums.sum(1) / np.maximum(sums[:, kind], 1e-9)
            is_multiple = (np.abs(levels - np.rint(levels)) < 0.03) & (sums[:, kind] > 1.1 * rivals)
            factor = 1.2 if rows.plain[is_total.argmax()] and names[kind] != "All" else 2
            stands_out = (is_multiple | (sums[:, kind] > factor * rivals)).mean() >= 1 / 4 and len(names) > 3
            if not is_exact and is_worded and is_grid and stands_out:
                return rows.numbers[is_total]
    return rows.numbers[:0]


def _of_first_rows(rows: Rows) -> np.ndarray:
    """A country above its regions, or a few regions above their states: the sum of rows that follow."""
    sums = rows.values[:MOST_ROWS_SEARCHED].cumsum(0)
    for few in range(1, min(_MOST_REGIONS, len(sums) // 2)):
        matches = (_are_equal(sums[2 * few :], 2 * sums[few - 1]) & (sums[few - 1] != 0)).sum(1)
        end = 2 * few + int(matches.argmax()) + 1
        if matches.any() and _joint_bits(rows[:end], np.arange(end) < few) >= _SURE_BITS:
            return rows.numbers[:few]
    return rows.numbers[:0]


def _joint_bits(rows: Rows, is_total: np.ndarray) -> float:
    """The evidence that some rows together are the sum of the others."""
    both = rows[np.append(np.flatnonzero(~is_total), is_total.argmax())]
    both.values[-1] = rows.values[is_total].sum(0)
    return float(_evidence(both, np.array([len(both) - 1]), rounded=True)[0][0])


def _set_apart(rows: Rows) -> Iterator[np.ndarray]:
    """Rows with an empty label below a filled one, and rows whose label holds the one above and more."""
    for labels in rows.labels.T:
        is_empty = labels == ""
        yield np.flatnonzero(is_empty[1:] & ~is_empty[:-1]) + 1
    longer = [above not in ("", label) and above in label for above, label in pairwise(rows.labels[:, 0])]
    yield np.flatnonzero(longer) + 1


def _by_shape(rows: Rows, ends: np.ndarray) -> np.ndarray:
    """Most of the rows that are set apart in one way must add up."""
    bits, share = _evidence(rows, ends, rounded=True)
    adds_up = (share >= 0.5) | (bits >= _WHOLE_TABLE_BITS)
    is_pattern = 2 * adds_up.sum() > len(ends) and bits[adds_up].sum() >= _SET_APART_BITS
    return rows.numbers[ends[adds_up if is_pattern else bits >= _SURE_BITS]]


def _by_chain(rows: Rows) -> np.ndarray:
    """Subtotals that nothing sets apart: each closes the rows since the one before it."""
    ends, start = [], 0
    while start < len(rows):
        window = rows.values[start : start + FIRST_ROWS]
        above = window.cumsum(0) - window
        matches = _are_equal(above, window) & (window != 0)
        matches[:2] = False
        if not matches.any():
            break
        ends.append(start + int(matches.sum(1).argmax()))
        start = ends[-1] + 1
    bits, _ = _evidence(rows, np.array(ends, int), rounded=False)
    reaches_end = len(rows) - start <= 1 or len(ends) > 3
    is_strong = len(ends) > 1 and bits.sum() >= _CHAIN_BITS and np.median(bits) >= _SET_APART_BITS
    is_pattern = reaches_end and is_strong
    return rows.numbers[np.array(ends, int)[(bits >= _SURE_BITS) | is_pattern]]


def _of_whole_table(rows: Rows) -> np.ndarray:
    ends = np.array([len(rows) - 1])
    bits, _ = _evidence(rows, ends, rounded=len(rows) > 4)
    # The more rows there are, the less likely it is that one is as large as all others together.
    is_total = (bits > 0) & (bits + 1.5 * min(len(rows) - 3, 4) >= _WHOLE_TABLE_BITS)
    return rows.numbers[ends[is_total]]


def _are_equal(sums: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.abs(sums - values) <= 1e-9 * np.abs(values)


def _evidence(rows: Rows, ends: np.ndarray, *, rounded: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each of these rows, the bits and the share of its numbers that sum the rows since the one before.

    With `rounded`, the sum may be off by what rounding each row would explain.
    """
    if not len(ends):
        return np.zeros(0), np.zeros(0)
    edges = np.column_stack([np.concatenate([[0], ends[:-1] + 1]), ends]).ravel()
    has_rows = (edges[1::2] > edges[::2])[:, None]
    sums = np.add.reduceat(rows.values, edges)[::2] * has_rows
    largest = np.maximum.reduceat(np.abs(rows.values), edges)[::2]
    totals, members = rows.values[ends], (edges[1::2] - edges[::2])[:, None]
    error = np.abs(sums - totals)
    slack = np.minimum(np.minimum(rows.units, 1) * np.sqrt(members), np.abs(totals) / 1000) * rounded
    matches = (totals != 0) & (_are_equal(sums, totals) | (error <= slack))
    # Shares add up to 1 by their nature, and a row that has 100% to itself is no total.
    bits = (totals != 1) * np.log2(np.maximum(np.abs(totals) / (rows.units + 2 * error), 1))
    # A row that repeats one number above it proves nothing, nor does a column that copies another.
    bits = np.sort(bits * (matches & ~_are_equal(largest, np.abs(sums))), axis=1)
    bits[:, 1:] *= ~np.isclose(bits[:, 1:], bits[:, :-1])
    filled = (totals != 0).sum(1)
    misses = np.log2(1 + filled - matches.sum(1))
    return np.maximum(bits.sum(1) - misses, 0), matches.sum(1) / np.maximum(filled, 1)
