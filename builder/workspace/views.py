"""What the screens read and scripts have no use for. None of it loads a whole container or asks a target."""

import math
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from builder.engine.batches import CellReport
from builder.hyper import queries
from builder.model.codes import CONVERSION_FAILS
from builder.model.containers import profiles
from builder.model.containers.container import Container, ContainerSummary
from builder.model.containers.profiles import Profile
from builder.model.definitions.datasource import CONTAINER_ID, Datasource
from builder.model.definitions.layout import Projection
from builder.model.definitions.mappings import Mapping
from builder.model.recipes.previews import KeySuggestion, Preview
from builder.model.runs.completeness import GroupStatus
from builder.model.runs.manifests import Manifest
from builder.model.runs.outputs import WHOLE
from builder.model.runs.run import Run, Status
from builder.model.types.arrow import arrow_schema
from builder.pipeline import planning
from builder.pipeline.planning import Snapshot
from builder.pipeline.staging.shaping import Shaper
from builder.pipeline.staging.slices import decoded
from builder.pipeline.staging.stage import describe
from builder.runtime.runtime import Runtime
from builder.settings.machine import scratch_folder
from builder.workspace import table_previews
from builder.workspace.access.operations import Operations, Secured, operation, sees_all_rows
from builder.workspace.containers.frames import require_row_limit, to_frame

MOST_LABELS = 36
_LARGEST_COPIED_BYTES = 100 * 2**20
_MOST_WARNINGS = 3
_MOST_CELLS_SEARCHED = 200_000
"""How far into a container to look for rows that `drop_empty` keeps."""


class Withheld(NamedTuple):
    containers: list[str]
    datasources: list[str]


class Views(Operations):
    @operation("viewer")
    def new_name(self, name: str, kind: str = "container") -> str | None:
        """The present name of a container, a recipe or a datasource that has been renamed."""
        store, history = self._store, self._store.names.history
        former = "container" if kind == "recipe" else kind, name
        for rename, id in history.bearers():
            if (rename.kind, rename.old) == former:
                saved = store.containers if rename.kind == "container" else store.definitions
                return present if (present := history.name(rename.kind, id)) in saved.names() else None
        return None

    @operation("viewer")
    def withheld(self) -> Withheld:
        """Those whose rows the caller may not see. Operations refuse them; this is for not offering them."""
        if sees_all_rows():
            return Withheld([], [])
        secured = Secured(self._runtime)
        return Withheld(sorted(secured.containers), sorted(secured.datasources))

    @operation("viewer")
    def container_summaries(self) -> list[ContainerSummary]:
        return self._store.containers.summaries()

    @operation("viewer")
    def container_names(self) -> list[str]:
        return self._store.containers.names()

    @operation("viewer")
    def containers(self, names: Iterable[str]) -> dict[str, Container]:
        """Those that exist."""
        return self._store.containers.several(names)

    @operation("viewer")
    def versions(self, names: Iterable[str]) -> list[str | None]:
        """The ids of these containers' present versions."""
        return list(map(self._store.containers.ids().get, names))

    @operation("viewer")
    def mappings(self, names: Iterable[str]) -> dict[str, Mapping]:
        """Those that exist."""
        return self._store.mappings.several(names)

    @operation("viewer")
    def mapping_names(self) -> list[str]:
        return self._store.mappings.names()

    @operation("viewer")
    def users(self, *, container: str) -> list[str]:
        """The datasources that use it."""
        return self._store.definitions.using(container=container)

    @operation("viewer", rows="container")
    def examples(self, container: Container) -> dict[str, list[str]]:
        """A few values of each column, from the first part."""
        if not container.parts:
            return {}
        table = self._store.parts.read(container.parts[0], range(len(container.columns)))
        return {c.name: profiles.examples(cells) for c, cells in zip(container.columns, table, strict=True)}

    @operation("viewer", rows="container")
    def profiles(self, container: Container, positions: Sequence[int]) -> tuple[int, list[Profile]]:
        """How many rows were looked at, and what they show. They are the first, middle and last part."""
        if not (parts := container.parts):
            nothing = pa.chunked_array([], pa.string())
            return 0, [profiles.profile(container.columns[n], nothing) for n in positions]
        spread = sorted({0, len(parts) // 2, len(parts) - 1})
        table = pa.concat_tables(self._store.parts.read(parts[n], positions) for n in spread)
        return len(table), [profiles.profile(container.columns[n], table[str(n)]) for n in positions]

    @operation("viewer")
    def live(self, name: str) -> Manifest | None:
        return planning.live_manifest(self._runtime, name)

    @operation("viewer", rows="datasource")
    def published_file(self, name: str, key: str, *, package: bool) -> Path | None:
        """The live file of one output in a folder, or its .tdsx."""
        live = planning.live_manifest(self._runtime, name)
        return _published_file(live, key, package) if live else None

    @operation("viewer")
    def snapshot(self, datasource: Datasource) -> Snapshot:
        """Raises a `DefinitionError` with all its problems."""
        return planning.present_snapshot(self._runtime, datasource, self.live(datasource.name))

    @operation("viewer", rows="datasource")
    def preview(self, snapshot: Snapshot, rows: int) -> Preview:
        """The first rows, made by the code that stages them. Bad values are NULL, with a few warnings."""
        require_row_limit(rows)
        layout, found = snapshot.layout, []
        filled = [name for name, projection in layout.projections.items() if projection.container.parts]
        heads = dict.fromkeys(layout.projections, arrow_schema(layout.columns).empty_table())
        for done, name in enumerate(sorted(filled, key=lambda name: layout.projections[name].container.rows)):
            share = math.ceil((rows - sum(map(len, heads.values()))) / (len(filled) - done))
            remarks = CellReport()
            heads[name] = _head(self._runtime, snapshot, layout.projections[name], share, remarks)
            for column, cells in remarks.cells.items():
                text = describe(
                    name, layout.column(column), remarks.bad[column], list(dict.fromkeys(cells)), [remarks]
                )
                text += " That is in the first rows, where they show as empty."
                found.append(CONVERSION_FAILS.note(text, container=name, columns=[column]))
        return Preview(
            frame=to_frame(pa.concat_tables(heads.values())),
            rows=sum(map(layout.expected_rows, layout.projections)),
            columns_after=[list(layout.columns)],
            findings=found[:_MOST_WARNINGS],
        )

    @operation("editor")
    def key_suggestions(self, snapshot: Snapshot, container: Container) -> dict[str, list[KeySuggestion]]:
        return table_previews.key_suggestions(self._store, snapshot, container)

    @operation("editor")
    def matches(self, snapshot: Snapshot, table: str) -> table_previews.TableMatches:
        return table_previews.matches(self._store, snapshot, table)

    @operation("viewer")
    def chart_groupings(self, live: Manifest) -> list[str]:
        """The columns that `chart_totals` can group by, the most telling first."""
        if _chart_file(live) is None:
            return [CONTAINER_ID]
        columns = [column for column in live.columns if column.role not in ("metric", "values")]
        return [column.name for column in sorted(columns, key=lambda column: column.type != "date")]

    @operation("viewer", rows="datasource")
    def chart_totals(self, live: Manifest, measure: str | None, by: str) -> pd.DataFrame:
        """The sum of a column, or else the number of rows, for each label and container.

        The manifest has containers' totals. Other groupings read a copy, since Hyper locks what it opens.
        """
        file = _chart_file(live)
        if by == CONTAINER_ID or file is None:
            filled = {name: tally for name, tally in live.live_tallies.items() if tally.rows}
            tallies = {name: t for name, t in filled.items() if not measure or measure in t.totals}
            rows = [[n, n, float(t.totals[measure].sum) if measure else t.rows] for n, t in tallies.items()]
        else:
            column = next(column for column in live.columns if column.name == by)
            with scratch_folder() as folder:
                copy = shutil.copyfile(file, folder / "copy.hyper")
                rows = queries.totals(self._runtime.hyper.session(), copy, column, measure, MOST_LABELS)
        return pd.DataFrame(rows, columns=["label", "container", "total"])

    @operation("viewer")
    def runs(self, name: str | None, limit: int, statuses: Sequence[Status] = ()) -> list[Run]:
        return self._store.runs.newest(name, limit, statuses)

    @operation("viewer")
    def foremost_run(self, name: str) -> Run | None:
        """One that is under way, or else the newest."""
        return next(iter(self.runs(name, 1, ["queued", "running"]) or self.runs(name, 1)), None)

    @operation("viewer")
    def completeness(self, name: str) -> list[GroupStatus]:
        """As the last run found it, with the periods that were marked complete since."""
        completed = {(each.key, each.period) for each in self._store.completeness.completions(name)}
        return [
            group.replace(periods=[p.replace(marked=(group.key, p.name) in completed) for p in group.periods])
            for group in self._store.completeness.grid(name)
        ]


def _head(
    runtime: Runtime, snapshot: Snapshot, projection: Projection, rows: int, remarks: CellReport
) -> pa.Table:
    head = arrow_schema(snapshot.layout.columns).empty_table()
    cells = _MOST_CELLS_SEARCHED if snapshot.layout.datasource.drop_empty else rows
    most = math.ceil(cells / max(1, len(projection.unpivoted))) if rows else 0
    for some in Shaper(snapshot, projection).rows(runtime.store, remarks, most):
        head = pa.concat_tables([head, decoded(some[:rows]).rename_columns(head.column_names)])
        if len(head) >= rows:
            break
    return head[:rows]


def _published_file(manifest: Manifest, key: str, package: bool = False) -> Path | None:
    receipt = manifest.outputs[key].receipt if key in manifest.outputs else None
    return Path(path) if receipt and (path := receipt.package if package else receipt.path) else None


def _chart_file(manifest: Manifest) -> Path | None:
    file = _published_file(manifest, WHOLE)
    return (
        file
        if file
        and file.suffix == ".hyper"
        and file.is_file()
        and file.stat().st_size <= _LARGEST_COPIED_BYTES
        else None
    )
