"""A part's cells as output rows, made by the steps that the datasource is shorthand for."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from builder.engine.batches import Batch, BatchPlan, CellReport, encoded
from builder.engine.mapping import Mapper
from builder.model.containers.container import Part
from builder.model.definitions.layout import OutputColumn, Projection
from builder.model.types.casting import as_text
from builder.model.types.columns import Column
from builder.pipeline.planning import Snapshot
from builder.pipeline.staging.slices import sums_of_the_others
from builder.steps.shorthand import Expansion, expanded, of_labels
from builder.store import Store


class Shaper:
    """Shapes the parts of one container. Output columns are named by position, and text may be encoded."""

    def __init__(self, snapshot: Snapshot, projection: Projection) -> None:
        self._snapshot, self._layout, self._projection = snapshot, snapshot.layout, projection
        self._plans: dict[tuple[str, ...], BatchPlan] = {}

    def positions(self, columns: Sequence[OutputColumn] | None = None) -> list[int]:
        """Of the container's columns that feed these dimensions and metrics, or else the whole output."""
        fixed = [self._projection.inputs.get(column.name) for column in columns or self._layout.columns]
        inputs = fixed if columns else [*fixed, *(input_ for _, input_ in self._projection.unpivoted)]
        return [input_.position for input_ in inputs if input_ and input_.position is not None] or [0]

    def read(self, store: Store, part: Part, columns: Sequence[OutputColumn] | None = None) -> pa.Table:
        inputs = self._projection.inputs.values()
        texts = [f.position for f in inputs if f.column.type == "string" and f.position is not None]
        positions = self.positions(columns)
        return store.parts.read(part, positions, set(texts).intersection(positions))

    def keys(self, cells: pa.Table, columns: Sequence[OutputColumn]) -> pa.RecordBatch:
        """These dimensions and metrics as the output has them, once for each of the container's rows."""
        batch = Batch({name: cells[name].combine_chunks() for name in cells.column_names}, len(cells))
        arrays = self._plan(columns).run(batch)
        return pa.RecordBatch.from_arrays(list(map(encoded, arrays)), [column.name for column in columns])

    def batches(self, cells: pa.Table, first_row: int, report: CellReport) -> Iterator[pa.RecordBatch]:
        """`first_row` is how many of the container's rows come before these."""
        plan = self._plan()
        for rows in cells.to_batches(plan.batch_rows):
            batch = Batch.of(rows, first_row, report)
            arrays = plan.run(batch)
            yield pa.RecordBatch.from_arrays(arrays, [str(position) for position in range(len(arrays))])
            if not first_row:
                report.sums += self._sums(batch)
            first_row += len(rows)

    def rows(self, store: Store, report: CellReport, most: int | None = None) -> Iterator[pa.Table]:
        """What the container's rows, or the first `most` of them, are published as. Nothing is staged."""
        container, done = self._projection.container, 0
        wanted = container.rows if most is None else most
        for part in container.first_parts(wanted):
            yield from map(pa.table, self.batches(self.read(store, part)[: wanted - done], done, report))
            done += part.rows

    def labels(self) -> list[str | None]:
        """The value of `variable` for each metric, as text."""
        labels = pa.array([label for label, _ in self._projection.unpivoted], pa.string())
        plan = self._planned(
            of_labels(self._layout), [Column(name=self._layout.variable.name, type="string")]
        )
        return list(as_text(plan.run(Batch({"0": labels}, len(labels)))[0]).to_pylist())

    def _sums(self, batch: Batch) -> list[str]:
        """The steps have left each metric's cells in the batch, in the output's type."""
        inputs = self._projection.inputs
        metrics = [inputs[c.name] for c in self._layout.having("metric") if c.summed and c.name in inputs]
        metrics += [each for _, each in self._projection.unpivoted]
        found = sums_of_the_others([batch.cells[str(each.position)] for each in metrics])
        return [metrics[n].column.name for n in found]

    def _plan(self, only: Sequence[OutputColumn] = ()) -> BatchPlan:
        if (key := tuple(column.name for column in only)) not in self._plans:
            expansion = expanded(self._layout, self._projection, only)
            self._plans[key] = self._planned(expansion, self._projection.container.columns)
        return self._plans[key]

    def _planned(self, expansion: Expansion, columns: Sequence[Column]) -> BatchPlan:
        # A label such as `2024` stays a date once it has been published as one.
        strict = {
            column.name for column in self._layout.columns if column.strict and column.role != "variable"
        }
        name, zone = self._projection.container.name, self._snapshot.inputs.zone
        plan = BatchPlan(name, columns, zone, expansion.types, strict, self._mappers)
        for step in expansion.steps:
            step.on_batches(plan)
        return plan

    @cached_property
    def _mappers(self) -> dict[str, Mapper]:
        zone = self._snapshot.inputs.zone
        return {column: Mapper(each.entries, zone) for column, each in self._snapshot.mappings.items()}
