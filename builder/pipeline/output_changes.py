"""What a candidate changes in each output, and the manifest that results if all of it arrives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from builder.model.base import digest, new_id, now
from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.layout import OutputColumn, shape
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.runs.completeness import Coverages
from builder.model.runs.manifests import (
    Manifest,
    PublishedOutput,
    TableRows,
    model_of,
)
from builder.model.runs.outputs import WHOLE, OutputName, group_of, output_key, output_names
from builder.model.runs.refusals import PatchKind, Refusals
from builder.model.runs.tallies import Tally, combined
from builder.pipeline.candidate import Candidate, tally_after
from builder.pipeline.planning import Planned
from builder.pipeline.selection import Selection
from builder.pipeline.staging.deltas import Delta
from builder.pipeline.staging.slices import Slice, by_container
from builder.pipeline.staging.stage import Stage, by_output, require_few_groups

_MOST_FIGURES = 50_000
"""Of each kind in one manifest, which every run reads. Without them, a patch stages all rows."""


@dataclass(frozen=True)
class TablePatch:
    delete: list[str] = field(default_factory=list)
    """Containers whose rows go."""
    keyed: dict[str, tuple[list[OutputColumn], list[Slice]]] = field(default_factory=dict)
    """By container: the rows go that equal a row of the slices in these columns."""
    remove: list[Slice] = field(default_factory=list)
    """Exactly these rows go. A target gets either these or `keyed`."""
    insert: list[Slice] = field(default_factory=list)

    @property
    def containers(self) -> set[str]:
        """Those that it touches."""
        return {*self.delete, *self.keyed, *(slice_.container for slice_ in (*self.remove, *self.insert))}


@dataclass(frozen=True)
class TableChange:
    """What one table of an output is to hold."""

    stage: Stage
    tallies: dict[str, Tally]
    """For each container that has rows in it."""
    hashes: dict[str, str]
    selection: Selection | None = None
    """Has the rows of a related table, unless they are simply those of the stage."""

    @classmethod
    def selected(cls, selection: Selection, table: str, key: str | None) -> "TableChange":
        """With no `key`, it is empty."""
        tallies = by_container(selection.slices(table, key)) if key else {}
        return cls(selection.stages[table], tallies, _row_hashes(tallies), selection)

    @property
    def columns(self) -> list[OutputColumn]:
        return self.stage.layout.columns

    def slices(self, key: str) -> list[Slice]:
        """All its rows in that output. Not from a worker thread, since it may have to stage them."""
        if not self.tallies:
            return []
        return (
            self.selection.slices(self.stage.layout.table, key) if self.selection else self.stage.sliced[key]
        )

    def record(self, most_totals: int | None = None) -> TableRows:
        return TableRows(
            shape=shape(self.columns),
            rows=sum(tally.rows for tally in self.tallies.values()),
            hashes=self.hashes,
            tallies={
                name: tally.replace(totals=dict(islice(tally.totals.items(), most_totals)))
                for name, tally in self.tallies.items()
            },
        )


@dataclass(frozen=True)
class OutputChange:
    key: str
    output_name: OutputName
    before: PublishedOutput | None
    tables: dict[str, TableChange]
    patch: dict[str, TablePatch] | None = None
    """For each of its tables. None if the output must be written afresh."""
    remodels: bool = False
    """Whether the output has another Tableau model than it is to have."""
    revoked: str = ""
    style: str = ""
    """Both as in `PublishedOutput`."""

    @property
    def group(self) -> str:
        """The key of its rows, which is the same at each destination."""
        return group_of(self.key)

    @property
    def patch_kind(self) -> PatchKind:
        changed = {name: table for name, table in (self.patch or {}).items() if table.containers}
        if any(table.keyed or table.remove for table in changed.values()):
            return "rows"
        return "related" if changed.keys() - {MAIN_TABLE} else "containers"

    @property
    def refusals(self) -> Refusals:
        return self.before.receipt.refusals if self.before and self.before.receipt else {}

    @property
    def total(self) -> Tally:
        return combined(tally for table in self.tables.values() for tally in table.tallies.values())

    @property
    def changes_rows(self) -> bool:
        return self.patch is None or any(patch.containers for patch in self.patch.values())

    @property
    def needed(self) -> bool:
        return self.changes_rows or self.remodels


class _Slices:
    """A delta's slices by output key."""

    def __init__(self, delta: Delta) -> None:
        self.delta = delta
        self.added, self.removed = by_output(delta.added), by_output(delta.removed)
        self.matching, self.others = by_output(delta.matching), by_output(delta.others)


def changes(candidate: Candidate, *, force: bool) -> Iterator[OutputChange]:
    """One for every output, needed or not. An output that the datasource no longer has is emptied."""
    planned, datasource = candidate.planned, candidate.datasource
    selection = Selection(candidate.stage, {name: table.stage for name, table in candidate.related.items()})
    model = model_of(datasource, candidate.records)
    shapes = {name: shape(table.columns) for name, table in candidate.stage.layout.tables.items()}
    before = planned.baseline.outputs if planned.baseline else {}
    slices = {name: _Slices(delta) for name, delta in candidate.deltas.items()}
    staged = {key for found in slices.values() for key in found.added}
    known = {
        group_of(key): output.output_name.replace(via="")
        for key, output in before.items()
        if output.output_name.via in planned.targets
    }
    tallies = {group: _tallies(candidate, group, slices) for group in {WHOLE, *staged, *known}}
    groups = [WHOLE]
    if datasource.split_by is not None:
        groups = sorted(group for group in tallies if tallies[group])
        require_few_groups(datasource.split_by, len(groups))
    # After a rename, new groups join the old ones under the name that those are published under.
    published_as = next((place.datasource for place in known.values()), datasource.name)
    names = output_names(published_as, groups, known)
    for (via, target), group in product(planned.targets.items(), names):
        key, output_name, style = (
            output_key(via, group),
            names[group].replace(via=via),
            target.style(datasource),
        )
        old, whole = before.get(key), group == WHOLE and group in groups
        if group not in groups and not (old and old.receipt):
            continue
        # The hashes of a whole output are carried forward, which holds only if it has the live inputs' rows.
        basis = None if whole and old and planned.baseline and planned.baseline.lags(key) else old
        held = basis.tables.get(MAIN_TABLE) if basis else None
        hashes = _whole_hashes(candidate, tallies[group], held) if whole else _row_hashes(tallies[group])
        granted = datasource.grant_groups and bool(tallies[group])
        regrant = bool(old and old.receipt and target.grant_is_due(old.receipt, granted))
        arrived = bool(whole and basis and basis.revoked == selection.revoked.digest and _continues(planned))
        afresh = force or regrant or output_name in planned.faults
        afresh |= whole and candidate.base is None and not arrived
        fits = bool(
            basis and basis.style == style and {n: t.shape for n, t in basis.tables.items()} == shapes
        )
        tables = {MAIN_TABLE: TableChange(candidate.stage, tallies[group], hashes)}
        fits &= not afresh
        patch, by_key = {}, target.deletes_by_key
        if held and fits:
            patch[MAIN_TABLE] = _patch(candidate, group, slices, held, hashes, by_key)
        for name, table in candidate.related.items():
            own = group if group in groups else None
            tables[name], patch[name] = _related(table, selection, own, basis, by_key)
        if arrived:
            patch = {name: TablePatch() for name in tables}
        remodels = bool(old and old.receipt and old.receipt.model != model)
        yield OutputChange(
            key, output_name, old, tables, patch if fits else None, remodels, selection.revoked.digest, style
        )


def _continues(planned: Planned) -> bool:
    """Whether an earlier run had these very inputs, so that the destinations which it reached are current."""
    live = planned.baseline
    return bool(live and live.also and live.inputs.key == planned.snapshot.inputs.key)


def _related(
    table: Candidate, selection: Selection, key: str | None, old: PublishedOutput | None, by_key: bool
) -> tuple[TableChange, TablePatch]:
    """A table that an output holds in full follows its delta. Any other is replaced if its rows differ."""
    name = table.stage.layout.table
    held = (old.tables.get(name) if old else None) or TableRows(shape=None, rows=0, hashes={}, tallies={})
    lacks_rights = name == ENTITLEMENTS and (selection.revoked.digest or (old and old.revoked))
    if key == WHOLE and not lacks_rights:
        slices = {name: _Slices(table.deltas[name])}
        tallies = _tallies(table, WHOLE, slices)
        hashes = _whole_hashes(table, tallies, held)
        return TableChange(table.stage, tallies, hashes), _patch(table, WHOLE, slices, held, hashes, by_key)
    change = TableChange.selected(selection, name, key)
    if change.hashes == held.hashes:
        return change, TablePatch()
    return change, TablePatch(delete=[name], insert=change.slices(key or ""))


def _row_hashes(tallies: Mapping[str, Tally]) -> dict[str, str]:
    return {container: f"{tally.rows}:{tally.hash:x}" for container, tally in tallies.items()}


def _tallies(candidate: Candidate, key: str, slices: Mapping[str, _Slices]) -> dict[str, Tally]:
    base, after = candidate.base, {}
    earlier = base.tallies(key) if base and key in base.outputs else {}
    for name, found in slices.items():
        kept = None if found.delta.route == "replace" else earlier.get(name)
        after[name] = tally_after(kept, found.added.get(key, ()), found.removed.get(key, ()))
    return {name: tally for name, tally in after.items() if tally.rows}


def _whole_hashes(candidate: Candidate, names: Iterable[str], old: TableRows | None) -> dict[str, str]:
    """Hashing every row would slow each build, so these stand for all that decides the rows."""
    inputs, datasource = candidate.stage.snapshot.inputs, candidate.datasource
    shared = digest(datasource.drop_empty, datasource.mappings, inputs.mappings, inputs.zone)

    def hashed(name: str) -> str:
        same = candidate.deltas[name].route == "keep" or name in candidate.planned.same
        if same and old and name in old.hashes:
            return old.hashes[name]
        source, constants = candidate.sources[name], candidate.stage.layout.projections[name].source.constants
        return digest(shared, constants, source.signature, source.parts)

    return {name: hashed(name) for name in names}


def _patch(
    candidate: Candidate,
    key: str,
    slices: Mapping[str, _Slices],
    old: TableRows,
    hashes: dict[str, str],
    by_key: bool,
) -> TablePatch:
    patch = TablePatch()
    for name in hashes | old.hashes:
        if hashes.get(name) == old.hashes.get(name):
            continue
        if name not in hashes:
            patch.delete.append(name)
            continue
        found = slices[name]
        if found.delta.route == "replace" and name in old.hashes:
            patch.delete.append(name)
        if not by_key:
            patch.remove.extend(found.removed.get(key, []))
            patch.insert.extend(found.added.get(key, []))
            continue
        matching = found.matching.get(key, [])
        if going := [*found.removed.get(key, []), *matching]:
            patch.keyed[name] = [*found.delta.key, *candidate.stage.layout.having("container")], going
        patch.insert.extend([*matching, *found.others.get(key, [])])
    return patch


def intended_manifest(
    candidate: Candidate, changes: Sequence[OutputChange], held: dict[str, str], coverages: Coverages | None
) -> Manifest:
    planned, run, id = candidate.planned, candidate.attempt.run, new_id()
    periods = (c for group in (coverages or {}).values() for some in group.values() for c in some.values())
    if sum(1 + len(counts.filled) for counts in periods) > _MOST_FIGURES:
        coverages = None
    outputs = {c.key: c.before or PublishedOutput(output_name=c.output_name) for c in changes}
    sent = [change for change in changes if change.key not in held]
    tallies = sum(len(table.tallies) for change in sent for table in change.tables.values())
    most_totals = max(1, _MOST_FIGURES // max(1, tallies))
    for change in sent:  # Its file and its receipt add to this.
        outputs[change.key] = outputs[change.key].replace(
            tables={name: table.record(most_totals) for name, table in change.tables.items()},
            coverage=None if coverages is None else coverages.get(change.group, {}),
            origin=id,
            revoked=change.revoked,
            style=change.style,
        )
    manifest = Manifest(
        id=id,
        datasource=run.datasource,
        revision=planned.live.revision + 1 if planned.live else 1,
        run_id=run.id,
        created_at=now(),
        previous=None,
        checked=not run.failed_checks,
        inputs=planned.snapshot.inputs,
        target=planned.target.identity,
        tables=candidate.records,
        also={via: destination for via, destination in planned.destinations.items() if via},
        outputs=outputs,
        held=held,
    )
    if (baseline := planned.baseline) is None:
        return manifest
    is_step_back = baseline.complete and baseline.receipts and not manifest.same_rows(baseline)
    return manifest.replace(previous=baseline.id if is_step_back else baseline.previous)
