"""Finds rows that are the sum of other rows. Only one that is also labelled as a total is sure."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.types.columns import NUMERIC, Column
from builder.readers.inference.totals.labels import (
    MEAN,
    STATISTIC,
    hints_at_total,
    is_usual_total,
    says_only_total,
    words_of,
)
from builder.readers.inference.totals.searches import (
    FIRST_ROWS,
    MOST_ROWS_SEARCHED,
    Rows,
    of_like_rows,
    searches,
)

LAST_ROWS = 200
_NUMBER_COLUMNS, _LABEL_COLUMNS, _LABEL_LENGTH = 12, 8, 500
_MOST_QUOTED, _LEVELS, _RATINGS = 3, 6, 4


@dataclass(frozen=True)
class Totals:
    """Rows, by their numbers in the file."""

    sure: list[int]
    possible: list[int]
    quoted: dict[int, str] = field(default_factory=dict)
    """Some of them as a person would know them: by their label and their last number."""


class TotalFinder:
    """Give it every batch. The rows between those that it looks at count as one.

    Besides the table's ends, it may look at rows that say just `Total`, at all with such a label, or at all.
    """

    def __init__(self, columns: list[Column], looks_at: Literal["ends", "usual", "labels", "all"]) -> None:
        numeric = [i for i, column in enumerate(columns) if column.type in NUMERIC]
        half = _NUMBER_COLUMNS // 2
        self._numeric = sorted({*numeric[:half], *numeric[-half:]})
        self._labelled = sorted(set(range(len(columns))) - set(numeric))[:_LABEL_COLUMNS]
        self._columns, self._looks_at = columns, looks_at
        self._chunks: list[tuple[np.ndarray, np.ndarray, list[pa.Array]]] = []
        self._last: list[tuple[pa.RecordBatch, pa.Array]] = []
        self._rows = 0

    def add(self, batch: pa.RecordBatch, numbers: pa.Array) -> None:
        self._last += [(batch, numbers)] if self._numeric and batch.num_rows else []
        while sum(len(later) for _, later in self._last[1:]) >= LAST_ROWS:
            self._take(*self._last.pop(0), last_rows=0)

    def find(self) -> Totals:
        for batch, numbers in self._last:
            self._take(batch, numbers, LAST_ROWS)
        if self._rows < 2:
            return Totals([], [])
        table = self._gathered()
        found_with, is_summary = np.zeros(len(table), int), _summaries(table)
        rows = table[~is_summary]
        for _ in range(_LEVELS):
            by_label_only = self._looks_at == "labels" and len(rows) > MOST_ROWS_SEARCHED
            totals = next((each for each in searches(rows, by_label_only) if each.any()), None)
            if totals is None:
                break
            totals = totals[totals > 0]
            found_with[np.isin(table.numbers, totals)] = len(totals)
            if not len(rows := table[(found_with == 0) & ~is_summary]):
                return Totals([], [])
        dated = [k for k, i in enumerate(self._labelled) if self._columns[i].type in ("date", "datetime")]
        is_outsized = np.isin(table.numbers, of_like_rows(rows, is_exact=False))
        return _judged(table, found_with, table.labels.T[dated], is_summary, is_outsized)

    def _take(self, batch: pa.RecordBatch, numbers: pa.Array, last_rows: int) -> None:
        kept = np.full(batch.num_rows, self._looks_at == "all")
        kept[: max(FIRST_ROWS - self._rows, 0)] = True
        kept[max(batch.num_rows - last_rows, 0) :] = True
        texts = [batch.column(i) for i in self._labelled if self._columns[i].type == "string"]
        ways = {"usual": map(is_usual_total, texts[:2]), "labels": map(hints_at_total, texts)}
        for hints in filter(np.any, ways.get(self._looks_at, ())):
            kept |= np.convolve(hints, np.ones(5, bool))[2:-2]
        starts = np.flatnonzero(kept | np.concatenate([[True], kept[:-1]]))
        floats = (batch[i].cast(pa.float64(), safe=False).fill_null(0) for i in self._numeric)
        sums = np.column_stack([np.add.reduceat(cells.to_numpy(), starts) for cells in floats])
        labels = (batch[i].take(starts).cast(pa.string()).fill_null("") for i in self._labelled)
        beginnings = [pc.utf8_slice_codeunits(cells, 0, _LABEL_LENGTH) for cells in labels]
        self._chunks.append((numbers.to_numpy()[starts] * kept[starts], sums, beginnings))
        self._rows += batch.num_rows

    def _gathered(self) -> Rows:
        row_numbers, sums, batches = zip(*self._chunks, strict=True)
        numbers, values = np.concatenate(row_numbers), np.concatenate(sums)
        values[~(np.abs(values) < 1e200)] = 0  # Their sums would overflow.
        texts = list(map(pa.chunked_array, zip(*batches, strict=True)))
        labels = np.column_stack([text.to_numpy() for text in texts] or [np.full(len(numbers), "-", object)])
        labels[numbers == 0] = "-"
        words = statistics = np.full(len(numbers), "", object)
        for column, text in zip(labels.T[::-1], texts[::-1], strict=False):
            words = np.where(hints_at_total(text) & (numbers > 0), column, words)
            statistics = np.where(hints_at_total(text, STATISTIC) & (numbers > 0), column, statistics)
        names = {column.name for column in self._columns}
        groups = set(map(words_of, names | set(labels[words == ""].ravel()))) if words.any() else set()
        only = {label for label in set(words) if says_only_total(label, groups)}
        plain = np.array([label in only for label in words])
        return Rows(numbers, values, labels, words, plain, statistics, _units(values[numbers > 0]))


def _ends(is_ordinary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows outside all ordinary ones, and those of them that come last."""
    is_last = is_ordinary[::-1].cumsum()[::-1] == 0
    return is_last | (is_ordinary.cumsum() == 0), is_last


def _summaries(rows: Rows) -> np.ndarray:
    """Rows such as `Average` that hold the mean of their rows, or stand at an end beside a total or a mean.

    `Average` is also a rating and `Max` a name, so the word alone counts only below a longer table.
    """
    is_named = rows.statistics != ""
    is_ordinary = ~is_named & (rows.words == "")
    if not is_named.any() or is_ordinary.sum() < 2:
        return np.zeros(len(rows), bool)
    is_mean = is_named & hints_at_total(pa.array(rows.statistics, pa.string()), MEAN)
    ends, (is_at_an_end, is_last) = np.flatnonzero(is_mean), _ends(is_ordinary)
    sums = np.diff((rows.values * is_ordinary[:, None]).cumsum(0)[ends], axis=0, prepend=0)
    members = np.diff(is_ordinary.cumsum()[ends], prepend=0)[:, None]
    error = np.abs(sums / np.maximum(members, 1) - rows.values[ends])
    is_near = (error <= np.minimum(rows.units, 1) / 2) & (100 * error < np.abs(rows.values[ends]))
    holds_mean = (is_near & (members > 1)).mean(1) >= 0.5
    is_alone = is_ordinary.sum() > _RATINGS and not (is_mean & ~is_at_an_end).any()
    is_mean[ends] = (2 * holds_mean.sum() > len(ends)) | is_alone
    follows = np.logical_or.accumulate(is_last & (is_mean | rows.plain))
    return is_mean | (is_named & (follows | (is_last & (is_mean & is_last).any())))


def _judged(
    rows: Rows, found_with: np.ndarray, days: np.ndarray, is_summary: np.ndarray, is_outsized: np.ndarray
) -> Totals:
    """Weighs how each row looks beside the others. `found_with` counts the totals of its pattern, if any."""
    adds_up, is_worded = found_with > 0, rows.words != ""
    is_ordinary = ~adds_up & ~is_summary
    is_ordinary = is_ordinary & ~is_worded if (is_ordinary & ~is_worded).any() else is_ordinary
    is_empty = rows.labels == ""
    has_gap = (is_empty & ~is_empty[is_ordinary].any(0)).any(1)
    is_at_an_end, is_last = _ends(is_ordinary)
    labelled = adds_up & is_worded
    is_sure = labelled & (has_gap | (found_with > 1) | (rows.plain & is_at_an_end))

    # A sale that closes a position is the sum of the purchases, but has a date as they do.
    is_event = np.zeros(len(rows), bool)
    for dates in days:
        is_new = dates[1:] != dates[:-1]
        is_own = np.concatenate([[True], is_new]) & np.concatenate([is_new, [True]])
        is_event |= ~has_gap & (is_own | (is_new.any() and adds_up.sum() == 1))

    most = np.abs(rows.values[is_ordinary & (rows.numbers > 0)]).max(0, initial=0)
    is_largest = (np.abs(rows.values) > most).any(1)
    others = rows.values[~adds_up].sum(0) - rows.values
    is_near = np.abs(rows.values - others) < np.abs(others) / 10
    is_nearly_the_sum = (is_near.mean(1) > 0.5) & (is_ordinary.sum() > 1)
    may_be_net = (rows.values[is_ordinary] < 0).any() & ~is_event
    # A label that ordinary rows have too is a name, and so mostly is `All`.
    names = {"All", *rows.words[~adds_up & ~is_largest & ~has_gap & ~is_at_an_end]}
    claims = np.where(
        rows.plain & np.array([word not in names for word in rows.words]),
        has_gap | ((is_at_an_end | (is_sure & ~is_at_an_end).any()) & (is_largest | may_be_net)),
        is_largest & (has_gap | (is_at_an_end & is_nearly_the_sum)),
    )
    is_possible = labelled | (adds_up & ~is_event) | (is_worded & claims & rows.values.any(1))
    # A report may end in several totals, of which only the first is the sum of its rows.
    is_sure |= np.logical_or.accumulate(is_sure & is_last) & (rows.plain | is_summary)
    is_possible |= np.logical_or.accumulate(is_possible & is_last) | is_summary | is_outsized
    is_possible |= is_at_an_end & rows.plain & (is_possible & is_at_an_end).any()
    shown = {*np.flatnonzero(is_sure)[:_MOST_QUOTED], *np.flatnonzero(is_possible & ~is_sure)[:_MOST_QUOTED]}
    quoted = {int(rows.numbers[n]): _quoted(rows, n) for n in shown}
    return Totals(rows.numbers[is_sure].tolist(), rows.numbers[is_possible & ~is_sure].tolist(), quoted)


def _quoted(rows: Rows, place: int) -> str:
    label = rows.words[place] or rows.statistics[place] or " ".join(filter(None, rows.labels[place]))
    return f"{label[:40] or 'no label'}: {rows.values[place, -1]:,.15g}"


def _units(values: np.ndarray) -> np.ndarray:
    steps = np.rint(np.clip(values, -9e12, 9e12) * 1e4).astype(np.int64)
    return np.maximum(np.gcd.reduce(steps), 1) / 1e4
