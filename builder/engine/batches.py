"""The steps that work on Arrow batches, and what they meet there. Recipes and staging both run them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial, reduce
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from builder.engine.mapping import Mapper
from builder.engine.relations import Relation
from builder.model.definitions.constants import constant_cell, constant_column
from builder.model.definitions.mappings import UNKNOWN
from builder.model.findings import MOST_EXAMPLES
from builder.model.recipes.fields import Field
from builder.model.runs.run import MAX_LISTED_CELLS
from builder.model.types.arrow import arrow_type
from builder.model.types.casting import Converted, as_text, convert, open_readings
from builder.model.types.columns import BadCell, Column, stored_alike
from builder.model.types.notations import Notation

_CELLS_PER_BATCH = 12_000_000
_MOST_ROWS_PER_BATCH = 1_000_000
Groups = Mapping[str, Sequence[Field | None]]
"""The columns that fill each value column of an unpivot."""


class CellReport(BaseModel):
    """What the steps have met in some cells, by the column that those were to fill."""

    bad: Counter[str] = Counter()
    cells: dict[str, list[BadCell]] = {}
    """The first bad ones."""
    examples: dict[str, list[str]] = {}
    """The lowest bad values, which are the same however the rows are divided."""
    ambiguous: dict[str, tuple[str, list[str]]] = {}
    """A bad value that can be read in several ways, with what it could stand for."""
    cut: Counter[str] = Counter()
    rounded: Counter[str] = Counter()
    rounded_integers: Counter[str] = Counter()
    left_in_utc: Counter[str] = Counter()
    """Instants that the reporting zone would move off the calendar."""
    unknown: dict[str, Counter[str]] = {}
    sums: list[str] = []
    """Metrics, by the container's names, that in its first rows are the sum of the others."""


@dataclass
class Batch:
    cells: dict[str, pa.Array]
    """By `Field.sql`, which for a column of the input is its position. `map` and `cast` replace them."""
    rows: int
    first_row: int = 0
    """How many of the input's rows come before these."""
    report: CellReport = field(default_factory=CellReport)
    headers: pa.DictionaryArray | None = None
    """After an unpivot, the input's column that each row was made from."""

    @classmethod
    def of(cls, rows: pa.RecordBatch, first_row: int, report: CellReport) -> "Batch":
        return cls(dict(zip(rows.schema.names, rows.columns, strict=True)), len(rows), first_row, report)


class BatchPlan:
    """What is to be done to each batch of a table. A step adds to it, and changes `relation` to match."""

    def __init__(
        self,
        input: str,
        columns: Sequence[Column],
        zone: str,
        types: Mapping[str, Column],
        strict: Collection[str] = (),
        mappers: Mapping[str, Mapper] | None = None,
    ) -> None:
        self.relation = Relation("", [Field(column, str(n)) for n, column in enumerate(columns)])
        self.types = types
        """What each column that is cast or unpivoted is to fill. No single batch could settle that."""
        self._input, self._zone, self._strict, self._mappers = input, zone, strict, mappers or {}
        self._names = {each.sql: each.name for each in self.relation.fields}
        """What the cells were called when they came."""
        self._work: list[Callable[[Batch], None]] = []
        self._copies = 1

    @property
    def batch_rows(self) -> int:
        """How many of the input's rows to take at once."""
        made = min(_MOST_ROWS_PER_BATCH, _CELLS_PER_BATCH // len(self.relation.fields))
        return max(1, made // self._copies)

    def run(self, batch: Batch) -> list[pa.Array]:
        """The cells of `relation`. Text that came as a dictionary stays one."""
        for work in self._work:
            work(batch)
        return [batch.cells[each.sql] for each in self.relation.fields]

    def put(self, fields: Sequence[Field]) -> None:
        """Each in the place of the column of its name, or else at the end."""
        by_name = self.relation.by_name | {each.name: each for each in fields}
        self.relation = self.relation.with_fields(list(by_name.values()))

    def constant(self, name: str, value: object) -> Field:
        made, cell = self._field(constant_column(name, value)), encoded(constant_cell(value))

        def work(batch: Batch) -> None:
            batch.cells[made.sql] = (
                pa.DictionaryArray.from_arrays(np.zeros(batch.rows, np.int32), cell.dictionary)
                if isinstance(cell, pa.DictionaryArray)
                else pa.repeat(cell[0], batch.rows)
            )

        self._work.append(work)
        return made

    def map(self, raw: Field) -> Field:
        """An unknown value becomes `UNKNOWN`, or NULL if the column is not to stay text."""
        otherwise = UNKNOWN if self.types[raw.name].type == "string" else None

        def work(batch: Batch) -> None:
            cells = batch.cells[raw.sql]
            cells = (cells if _repeats(cells) else _decoded(cells)).dictionary_encode()
            rows = pa.array(np.bincount(cells.indices.drop_null(), minlength=len(cells.dictionary)))
            _, clean, unknown = self._mappers[raw.name].apply(cells.dictionary, rows, raw.column)
            if unknown:
                batch.report.unknown.setdefault(raw.name, Counter()).update(unknown)
            batch.cells[raw.sql] = encoded(clean.fill_null(otherwise)).take(cells.indices)

        self._work.append(work)
        return Field(Column(name=raw.name, type="string"), raw.sql)

    def cast(self, source: Field, notation: Notation, cuts: bool) -> Field:
        """With `cuts`, a number that is bad only for its fraction loses that."""
        target = self.types[source.name]

        def work(batch: Batch) -> None:
            batch.cells[source.sql] = self._converted(batch, source, target, notation, cuts)

        self._work.append(work)
        return Field(target.replace(name=source.name), source.sql)

    def _converted(
        self,
        batch: Batch,
        source: Field,
        target: Column,
        notation: Notation | None = None,
        cuts: bool = False,
    ) -> pa.Array:
        cells, report, name, zone = batch.cells[source.sql], batch.report, target.name, self._zone
        if stored_alike(source.column, target):
            return cells
        read = partial(convert, source=source.column, target=target, zone=zone, notation=notation)
        result = _each_word_once(partial(read, strict=name in self._strict), cells)
        report.rounded[name] += result.rounded
        report.rounded_integers[name] += result.rounded_integers
        if source.column.zoned and not target.zoned:
            report.left_in_utc[name] += _off_the_calendar(cells, zone)
        if result.bad is not None and cuts:
            exact, result = result, _each_word_once(partial(read, strict=False, cut=True), cells)
            report.cut[name] += exact.cells.null_count - result.cells.null_count
        if result.bad is not None:
            self._report_bad(batch, source, target, pc.indices_nonzero(result.bad))
        return result.cells

    def _report_bad(self, batch: Batch, source: Field, target: Column, rows: pa.Array) -> None:
        report, name, cells = batch.report, target.name, batch.cells[source.sql]
        report.bad[name] += len(rows)
        texts = as_text(_decoded(pc.unique(cells.take(rows))))
        lowest = pc.unique(pc.utf8_slice_codeunits(texts, 0, 60)).sort()[:MOST_EXAMPLES].to_pylist()
        report.examples[name] = sorted({*report.examples.get(name, ()), *lowest})[:MOST_EXAMPLES]
        listed = report.cells.setdefault(name, [])
        places: list[tuple[int | None, str]]
        if batch.headers is None:
            rows = rows[: max(3 - len(listed), MAX_LISTED_CELLS - sum(map(len, report.cells.values())), 0)]
            places = [(batch.first_row + row + 1, self._names[source.sql]) for row in rows.to_pylist()]
            if places and source.column.type == "string" and name not in report.ambiguous:
                readings = open_readings(texts[:MAX_LISTED_CELLS], source.column, target, self._zone)
                if found := next((each for each in zip(texts, readings, strict=False) if each[1]), None):
                    report.ambiguous[name] = found[0].as_py(), found[1]
        else:  # A label is listed once, and not in each of its rows.
            rows = rows.take(np.unique(batch.headers.indices.take(rows), return_index=True)[1])
            places = [(None, header) for header in batch.headers.take(rows).to_pylist()]
        cell = partial(
            BadCell, source=self._input, reason=f"does not fit the type {target.label} of {name}", output=name
        )
        values = as_text(_decoded(cells.take(rows))).to_pylist()
        listed += [cell(row=n, column=c, value=v[:200]) for (n, c), v in zip(places, values, strict=True)]

    def unpivot(self, groups: Groups, names: str, labels: Sequence[str], drop_empty: bool) -> None:
        """A row for each row and label: the other columns, the label, and a value for each group.

        A row's copies stay together, which keeps the rows' order and nearly halves a .hyper.
        """
        kept = self.relation.without(each for group in groups.values() for each in group if each)
        made = [*map(self._field, [Column(name=names, type="string"), *(self.types[n] for n in groups)])]
        self.relation, self._copies = self.relation.with_fields([*kept, *made]), len(labels)
        texts, first = encoded(pa.array(labels, pa.string())), next(iter(groups.values()))
        headers = pa.array([each and self._names[each.sql] for each in first], pa.string())

        def work(batch: Batch) -> None:
            cells, rows = batch.cells, batch.rows
            row = np.repeat(np.arange(rows, dtype=np.int32), len(labels))
            label = np.tile(np.arange(len(labels), dtype=np.int32), rows)
            values = []
            for name, group in groups.items():
                value = self.types[name]
                stack = [
                    self._converted(batch, f, value) if f else pa.nulls(rows, arrow_type(value))
                    for f in group
                ]
                values.append(pa.concat_arrays(stack).take(label * rows + row))
            if drop_empty and all(each.null_count for each in values):
                filled = reduce(pc.or_, (each.is_valid() for each in values)).to_numpy(zero_copy_only=False)
                row, label, values = row[filled], label[filled], [each.filter(filled) for each in values]
            cells |= {each.sql: encoded(cells[each.sql]).take(row) for each in kept}
            cells |= zip((each.sql for each in made), (texts.take(label), *values), strict=True)
            batch.rows, batch.headers = len(row), pa.DictionaryArray.from_arrays(label, headers, safe=False)

        self._work.append(work)

    def _field(self, column: Column) -> Field:
        self._names[key := str(len(self._names))] = column.name
        return Field(column, key)


def encoded(cells: pa.Array) -> pa.Array:
    """Text as a dictionary, so that it is cheap to repeat."""
    return cells.dictionary_encode() if pa.types.is_string(cells.type) else cells


def _decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _repeats(cells: pa.Array) -> bool:
    """A few rows of a part come with its whole dictionary."""
    return pa.types.is_dictionary(cells.type) and len(cells.dictionary) < len(cells)


def _each_word_once(read: Callable[[pa.Array], Converted], cells: pa.Array) -> Converted:
    if not _repeats(cells) or (words := read(cells.dictionary)).rounded or words.rounded_integers:
        return read(_decoded(cells))  # What is rounded is counted by the cell.
    bad = words.bad and words.bad.take(cells.indices).fill_null(False)
    return Converted(words.cells.take(cells.indices), bad if bad and bad.true_count else None)


def _off_the_calendar(instants: pa.Array, zone: str) -> int:
    clocks = instants.cast(pa.timestamp("us"))
    first, last = datetime(1, 1, 2), datetime(9999, 12, 31)
    before, after = (ZoneInfo(zone).utcoffset(day) or timedelta() for day in (first, last))
    early = pc.less(clocks, datetime.min - min(before, timedelta()))
    late = pc.greater(clocks, datetime.max - max(after, timedelta()))
    return int(pc.or_(early, late).true_count)
