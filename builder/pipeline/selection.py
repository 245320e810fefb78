"""Related tables of which an output holds only some rows.

A group's output holds those that its own rows reach, and no output holds a right that has been revoked.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.runs.outputs import ARROW, WHOLE, group_key
from builder.model.runs.tallies import Tally
from builder.model.types.casting import as_text
from builder.pipeline import keys
from builder.pipeline.rights import Revoked, revoked
from builder.pipeline.staging.slices import Slice, decoded, row_hashes, totals, write_arrow
from builder.pipeline.staging.stage import Stage

_OUTPUT, _ROW = "output", "row"


class Selection:
    """The related rows of each output. A table is read when it is first asked for."""

    def __init__(self, main: Stage, related: Mapping[str, Stage] | None = None) -> None:
        self.main = main
        self.stages = related or {
            n: Stage(main.attempt, main.snapshot.of_table(n)) for n in main.layout.related
        }
        self._relationships = {each.table: each for each in main.layout.datasource.relationships}
        self._rows: dict[str, tuple[pa.Table, pa.Array]] = {}
        self._slices: dict[str, dict[str, list[Slice]]] = {}

    @cached_property
    def revoked(self) -> Revoked:
        return revoked(self.main.attempt.store, self.main.snapshot)

    def slices(self, table: str, key: str) -> list[Slice]:
        if table not in self._slices:
            self._slices[table] = self._written(table)
        return self._slices[table].get(key, [])

    def _selected(self, table: str) -> tuple[pa.Table, pa.Array]:
        """A row for each output that holds it, and beside them those outputs' keys. Sorted by those."""
        if table not in self._rows:
            stage, relationship = self.stages[table], self._relationships[table]
            staged = (decoded(each.read()) for each in stage.slices().get(WHOLE, []))
            rows = pa.concat_tables(list(staged) or [keys.no_rows(stage.layout)])
            rows = self.revoked.without(rows) if table == ENTITLEMENTS else rows
            outputs = pa.repeat(WHOLE, len(rows))
            if self.main.layout.datasource.split_by is not None:
                own = keys.key_of(rows, stage.layout, list(relationship.on.values()))
                own = own.append_column(_ROW, pa.array(np.arange(len(rows))))
                pairs = keys.joined(
                    self._wanted(relationship.to, list(relationship.on)), own, len(relationship.on), "inner"
                )
                pairs = pairs.select([_OUTPUT, _ROW]).sort_by([(_OUTPUT, "ascending"), (_ROW, "ascending")])
                rows, outputs = rows.take(pairs[_ROW]), pairs[_OUTPUT].combine_chunks()
            self._rows[table] = rows, outputs
        return self._rows[table]

    def _wanted(self, table: str, names: list[str]) -> pa.Table:
        """The different keys that each output has in these columns of a table."""
        if table == MAIN_TABLE:
            found = keys.counted(self.main, [*names, self.main.layout.datasource.split_by or ""])
            groups = found.column(len(names)).combine_chunks().dictionary_encode(null_encoding="encode")
            labels = pa.array(map(group_key, as_text(groups.dictionary).to_pylist()), pa.string())
            found, outputs = found.select(range(len(names))), labels.take(groups.indices)
        else:
            rows, outputs = self._selected(table)
            found = keys.key_of(rows, self.stages[table].layout, names)
        found = found.append_column(_OUTPUT, outputs)
        return found.group_by(found.column_names).aggregate([]).select(found.column_names)

    def _written(self, table: str) -> dict[str, list[Slice]]:
        rows, outputs = self._selected(table)
        if not rows:
            return {}
        batch = pa.record_batch([cells.combine_chunks() for cells in rows.columns], rows.column_names)
        write_arrow(batch, file := self.main.attempt.scratch_file(ARROW))
        hashes, found, start = row_hashes(batch), {}, 0
        for counted in outputs.value_counts().to_pylist():
            key, some = counted["values"], batch.slice(start, counted["counts"])
            tally = Tally(
                rows=len(some),
                totals=totals(some, self.stages[table].layout.columns),
                weight=some.nbytes,
                hash=int(hashes[start : start + len(some)].sum()),
            )
            found[key] = [Slice(key=key, container=table, file=file, start=start, tally=tally, nulls=[])]
            start += len(some)
        return found
