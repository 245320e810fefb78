"""The datasource as it would be after the run: its staged rows, and how they differ from the live ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from builder.model.base import now
from builder.model.definitions import metrics
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.mappings import UnknownValue
from builder.model.findings import Finding
from builder.model.runs.manifests import (
    Manifest,
    PublishedSource,
    PublishedTable,
)
from builder.model.runs.refusals import paused_until
from builder.model.runs.run import MAX_LISTED_VALUES
from builder.model.runs.tallies import Tally, combined
from builder.pipeline.attempt import Attempt
from builder.pipeline.lineage import find_version
from builder.pipeline.planning import Planned
from builder.pipeline.staging.deltas import Delta, deltas
from builder.pipeline.staging.slices import Slice
from builder.pipeline.staging.stage import Stage, slices_of


@dataclass(frozen=True)
class Candidate:
    attempt: Attempt
    planned: Planned
    stage: Stage
    base: Manifest | None
    """What the deltas start from. None if every container is replaced."""
    deltas: dict[str, Delta]
    sources: dict[str, PublishedSource]
    related: dict[str, "Candidate"] = field(default_factory=dict)
    """Each related table has one of its own, as if it were the only table and were not split."""
    repeats: bool = False
    unmatched: list[int] | None = field(default_factory=list)
    values: dict[str, list[str]] = field(default_factory=dict)
    """All three as in `PublishedTable`."""

    @property
    def tables(self) -> dict[str, "Candidate"]:
        return {self.stage.layout.table: self} | self.related

    @property
    def records(self) -> dict[str, PublishedTable]:
        """Its tables, for the manifest."""
        return {
            name: PublishedTable(
                columns=t.stage.layout.columns,
                sources=t.sources,
                repeats=t.repeats,
                unmatched=t.unmatched,
                values=t.values,
            )
            for name, t in self.tables.items()
        }

    @property
    def datasource(self) -> Datasource:
        return self.stage.layout.datasource

    @property
    def added(self) -> list[Slice]:
        return slices_of(part for delta in self.deltas.values() for part in delta.added)

    def metric_findings(self) -> Iterator[Finding]:
        """What the staged rows, and each container's columns beside the live ones, show about the metrics."""
        unpivot, projections = self.datasource.unpivot, self.stage.layout.projections
        for name, delta in self.deltas.items():
            if delta.route != "keep":
                sums = {column for part in delta.added if delta.route == "replace" for column in part.sums}
                yield from metrics.metric_findings(projections[name], unpivot, sums, self._published(name))

    def _published(self, name: str) -> metrics.Published | None:
        if live := self.planned.live:
            datasource, store = live.inputs.datasource, self.attempt.store
            for source in (source for source in datasource.sources if source.name == name):
                if found := find_version(store, source.container, live.inputs.containers[source.container]):
                    return metrics.Published(source, found, datasource.unpivot)
        return None


def stage_candidate(attempt: Attempt, planned: Planned) -> Candidate:
    stage, base = Stage(attempt, planned.snapshot), _base(planned)
    own = [source for source in planned.plan.sources if source.table == stage.layout.table]
    by_key = any(target.deletes_by_key for target in planned.targets.values())
    found = deltas(stage, own, base, by_row=_deletes_by_row(planned), by_key=by_key)
    sources = {
        name: _source(stage, name, delta, base.sources[name] if base and delta.route != "replace" else None)
        for name, delta in found.items()
    }
    related = {name: stage_candidate(attempt, planned.of_table(name)) for name in stage.layout.related}
    return Candidate(attempt, planned, stage, base, found, sources, related)


def _deletes_by_row(planned: Planned) -> bool | str:
    """As `deltas` takes it. No revocation depends on a delete that the site has not been seen to make."""
    paused = (paused_until(refusals, "rows", now()) for refusals in planned.refusals)
    targets, layout = planned.targets.values(), planned.snapshot.layout
    if any(paused) or not all(target.patches_by_one_column for target in targets):
        return False
    if all(target.patches_by_row for target in targets):
        return True
    table = planned.snapshot.inputs.datasource.tables.get(layout.table)
    if table is None or not table.unique:
        return False
    key, *others = table.pairs.values()
    return key if not others and layout.column(key).type in ("integer", "string") else False


def tally_after(earlier: Tally | None, added: Iterable[Slice], removed: Iterable[Slice]) -> Tally:
    return combined([earlier or Tally(), *(each.tally for each in added), *(-each.tally for each in removed)])


def commonest(stage: Stage, rows: Counter[tuple[str, str]]) -> list[UnknownValue]:
    """Unmapped values, from their numbers of rows by column and value."""
    return [
        UnknownValue(column=column, mapping=stage.snapshot.mappings[column].name, value=value, rows=number)
        for (column, value), number in (+rows).most_common(MAX_LISTED_VALUES)
    ]


def _base(planned: Planned) -> Manifest | None:
    """The manifest, if each output's figures can be carried forward from it."""
    live = planned.baseline
    if live is None or planned.plan.kind == "full" or not live.in_step:
        return None
    summed = sum(column.summed for column in live.columns)
    tallies = (tally for key in live.groups for tally in live.tallies(key).values())
    return live if all(len(tally.totals) >= summed for tally in tallies) else None


def _source(stage: Stage, name: str, delta: Delta, earlier: PublishedSource | None) -> PublishedSource:
    unknown = Counter({(each.column, each.value): each.rows for each in earlier.unknown} if earlier else {})
    for sign, parts in (1, delta.added), (-1, delta.removed):
        for part in parts:
            for column, values in part.unknown.items():
                unknown.update({(column, value): sign * rows for value, rows in values.items()})
    tally = tally_after(earlier.tally if earlier else None, slices_of(delta.added), slices_of(delta.removed))
    container = stage.layout.container(name)
    return PublishedSource(
        signature=stage.layout.signature(name),
        version=container.version,
        parts=[part.digest for part in container.parts],
        tally=tally if tally.rows else Tally(),
        unknown=commonest(stage, unknown),
        unknown_is_exact=len(+unknown) < MAX_LISTED_VALUES and (earlier is None or earlier.unknown_is_exact),
    )
