"""What a run has to do, found by comparing the manifest with the present state."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from builder.model.base import Frozen
from builder.model.codes import COLUMN_CHANGED, LEFT_PUBLISHED, OUTPUT_CHANGED
from builder.model.containers.container import Container
from builder.model.definitions.datasource import MAIN_TABLE, Datasource, fingerprint, rows_fingerprint
from builder.model.definitions.destination import Destination
from builder.model.definitions.layout import Layout, OutputColumn, TableField, metric_names, shape
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.display import html_table
from builder.model.findings import Finding, Reporting, accepting
from builder.model.runs.manifests import Inputs, Manifest, model_of
from builder.model.runs.outputs import WHOLE, group_value
from builder.model.types.columns import Column
from builder.model.wording import count, listing

PlanKind = Literal["full", "patch", "unchanged"]
KINDS = {"full": "Full build", "patch": "Patch", "unchanged": "Nothing to do"}
Route = Literal["keep", "append", "rows", "replace"]
"""How a container's published rows become its present ones. Only a run can tell `rows` from `replace`."""


class ColumnChange(Frozen):
    name: str
    before: str | None
    after: str | None

    @property
    def risky(self) -> bool:
        """Whether workbooks that use the column may break."""
        return self.before is not None and not (
            self.before.startswith("decimal") and "decimal" in str(self.after)
        )

    @property
    def fact(self) -> str:
        if self.before is None:
            return f"Column `{self.name}` appears ({self.after})."
        what = f"changes from {self.before} to {self.after}" if self.after else "vanishes"
        return f"Column `{self.name}` {what}."

    def __str__(self) -> str:
        return self.fact + (" Workbooks that use it may break." if self.risky else "")


class SourcePlan(Frozen):
    container: str
    version: int
    action: Route
    rows: int
    """Expected in the output afterwards."""
    kept_parts: int = 0
    """How many of its first parts are already published."""
    table: str = MAIN_TABLE
    """A related table has one source, and `container` is then the table's name too."""


class Plan(Reporting):
    """What building would do, and why."""

    datasource: str
    kind: PlanKind
    reasons: list[str]
    rows: int
    columns: list[OutputColumn]
    fields: list[TableField] = []
    """The columns of all tables, under their names in Tableau. Empty if there is only the main table."""
    changes: list[ColumnChange]
    sources: list[SourcePlan]
    unused: dict[str, list[str]] = {}
    """By container, its columns that are not published."""
    refreshes: list[str] = []
    """The containers that a build reads or computes first. Their new rows are no part of this plan."""

    @property
    def headline(self) -> str:
        return "Refresh first" if self.kind == "unchanged" and self.refreshes else KINDS[self.kind]

    def __str__(self) -> str:
        return f"{self.datasource}: {self.headline.lower()}, {count(self.rows, 'row')}"

    def __repr__(self) -> str:
        return f"<Plan {self}>"

    def _repr_html_(self) -> str:
        rows = [(s.container, s.version, s.action, f"{s.rows:,}") for s in self.sources]
        header = ("Container", "Version", "Action", "Rows")
        return html_table(str(self), header, rows, [*self.reasons, *self.warnings])


def make_plan(
    layout: Layout,
    inputs: Inputs,
    live: Manifest | None,
    target: str,
    faults: Sequence[str],
    *,
    further: Sequence[str] = (),
    left: Sequence[Destination] = (),
    remapped: Sequence[str],
    lost: Collection[str],
    full: bool,
) -> Plan:
    """`faults` are the target's sentences about outputs that are not as they were published.

    `further` are sentences about further destinations that need a run, though not a full build.
    `left` are the destinations that hold outputs, and that the datasource no longer has.
    `remapped` are sentences about mappings that may give a published row another value now.
    `lost` are the columns that vanish although nobody has edited them away.
    """
    changes = column_changes(live.fields, layout.fields) if live else []
    split = layout.datasource.split_by is not None
    reasons = [*_reasons_to_rebuild(layout, inputs, live, target), *remapped]
    if full:
        reasons.append("A full build was asked for.")
    if not split:
        reasons += faults
    baseline = None if reasons else live
    sources = [
        _source_plan(table, name, baseline and baseline.of_table(table.table))
        for table in layout.tables.values()
        for name in table.projections
    ]
    kind: PlanKind = "full"
    if baseline:
        verbs = {"append": "has new rows", "replace": "has changed"}
        reasons = [f"{_subject(layout, s)} {verbs[s.action]}." for s in sources if s.action != "keep"]
        reasons += [*faults, *further]
        if not baseline.in_step:
            reasons.append("Some outputs were held back or not delivered last time.")
        if (published := baseline.inputs.datasource).also != layout.datasource.also:
            reasons.append("The destinations have changed.")
        if fingerprint(published.replace(also=layout.datasource.also)) != fingerprint(layout.datasource):
            reasons.append("The gates have changed, so the rows are checked again.")
        model = model_of(layout.datasource, baseline.tables)
        if any(receipt.model != model for receipt in baseline.receipts.values()):
            reasons.append("The Tableau model has changed.")
        kind = "patch" if reasons else "unchanged"
    else:
        reasons += further
    if live and kind != "unchanged":
        reasons += layout.datasource.tableau_model.changes_from(live.inputs.datasource.tableau_model)
    containers = {each.source.container: each.container for each in layout.sources.values()}
    findings = [
        *source_findings(layout.datasource, containers),
        *layout.findings,
        *(_column_finding(change, lost) for change in changes if change.risky),
        *map(OUTPUT_CHANGED.note, _remarks(layout, live, target) if live else ()),
    ]
    for destination in left:
        where = f"What was published to {destination} stays there"
        findings.append(LEFT_PUBLISHED.note(f"{where} and is no longer updated. Unpublish it to remove it."))
    return Plan(
        datasource=layout.datasource.name,
        kind=kind,
        reasons=reasons or ["The published data is up to date."],
        rows=sum(source.rows for source in sources if source.table == MAIN_TABLE),
        columns=layout.columns,
        fields=layout.fields if layout.related else [],
        changes=changes,
        sources=sources,
        unused=unused_columns(layout),
        findings=accepting(findings, layout.datasource.accept),
    )


def _subject(layout: Layout, planned: SourcePlan) -> str:
    """A label may be another container's name by now."""
    if planned.table != MAIN_TABLE:
        return f"Table `{planned.table}`"
    source = layout.projections[planned.container].source
    return f"Container `{source.container}`" + (f" (labelled `{source.label}`)" if source.label else "")


def column_changes(before: Sequence[Column], after: Sequence[Column]) -> list[ColumnChange]:
    old, new = ({column.name: column.label for column in columns} for columns in (before, after))
    changed = [name for name in new | old if old.get(name) != new.get(name)]
    return [ColumnChange(name=name, before=old.get(name), after=new.get(name)) for name in changed]


def unused_columns(layout: Layout) -> dict[str, list[str]]:
    """By container, those that no table takes and that nobody has excluded by name."""
    taken: dict[str, set[str]] = {}
    columns: dict[str, Sequence[Column]] = {}
    for name, each in layout.sources.items():
        if name != ENTITLEMENTS:
            source, columns[each.source.container] = each.source, each.container.columns
            named = [*source.dimensions, *source.exclude, *metric_names(source, each.container)]
            taken.setdefault(source.container, set()).update(named)
    unused = {name: [c.name for c in columns[name] if c.name not in taken[name]] for name in taken}
    return {name: names for name, names in unused.items() if names}


def unused_remarks(unused: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"Not published from `{container}`: {listing(names)}." for container, names in unused.items()]


def rollback_changes(live: Manifest, goal: Manifest) -> Iterator[str]:
    """What the containers' rows and sums do not show: the outputs and the columns that come and go."""

    def filled(manifest: Manifest) -> list[str]:
        return [key for key, output in manifest.groups.items() if output.rows]

    def named(keys: Sequence[str]) -> str:
        if keys == [WHOLE]:
            return "The output with all rows is"
        groups = listing([group_value(key) or "(empty)" for key in keys])
        return f"The outputs of {groups} are" if keys[1:] else f"The output of {groups} is"

    now, then = filled(live), filled(goal)
    if emptied := [key for key in now if key not in then]:
        yield f"{named(emptied)} emptied."
    if back := [key for key in then if key not in now]:
        yield f"{named(back)} filled again."
    yield from map(str, column_changes(live.fields, goal.fields))


def _column_finding(change: ColumnChange, lost: Collection[str]) -> Finding:
    if change.name in lost:
        return COLUMN_CHANGED.question(
            f"{change} The new data does not have that column.", columns=[change.name]
        )
    return COLUMN_CHANGED.note(str(change), columns=[change.name])


def _remarks(layout: Layout, live: Manifest, target: str) -> Iterator[str]:
    if live.target == target and live.inputs.datasource.split_by != layout.datasource.split_by:
        yield "The split has changed. Outputs that are no longer part of it are emptied."
    earlier = {place.datasource for place in live.receipts} - {layout.datasource.name}
    if earlier and live.target == target:
        yield f"It stays published under its earlier name `{min(earlier)}`, so workbooks keep working."
    gone = [name for name in live.sources if name not in layout.projections]
    if gone and (new := [name for name in layout.projections if name not in live.sources]):
        yield (
            f"`container_id` will say {listing(new)} and no longer {listing(gone)}. Update the filters and "
            f'workbooks that use the old value, or give the source `label = "{gone[0]}"` to keep it.'
        )


def _reasons_to_rebuild(layout: Layout, inputs: Inputs, live: Manifest | None, target: str) -> Iterator[str]:
    if live is None:
        yield "It has not been published yet."
        return
    if live.target != target:
        yield "The target has changed."
    if rows_fingerprint(live.inputs.datasource) != rows_fingerprint(layout.datasource):
        yield "The definition has changed."
    if live.inputs.zone != inputs.zone:
        yield "The reporting time zone has changed."
    if shape(live.fields) != shape(layout.fields):
        yield "The columns have changed."
    split = layout.datasource.split_by is not None or live.inputs.datasource.split_by
    if not split and (WHOLE not in live.outputs or live.lags(WHOLE)):
        yield "The last delivery was held back or not confirmed."


def _source_plan(layout: Layout, name: str, live: Manifest | None) -> SourcePlan:
    container = layout.container(name)
    plan = SourcePlan(
        container=name,
        version=container.version,
        action="replace",
        rows=layout.expected_rows(name),
        table=layout.table,
    )
    if live is None or live.sources[name].signature != layout.signature(name):
        return plan
    published, parts = live.sources[name], [part.digest for part in container.parts]
    if parts == published.parts:
        return plan.replace(action="keep", kept_parts=len(parts), rows=published.tally.rows)
    if parts[: len(published.parts)] == published.parts:
        return plan.replace(action="append", kept_parts=len(published.parts))
    return plan


def source_findings(datasource: Datasource, containers: Mapping[str, Container]) -> list[Finding]:
    """Those about whole rows or about a column that it uses."""
    found: dict[tuple[str | None, str], Finding] = {}
    for source in [*datasource.sources, *map(datasource.source_of, datasource.tables)]:
        if (container := containers.get(source.container)) and container.findings:
            used = {*source.dimensions, *metric_names(source, container)}
            for finding in container.findings:
                known = found.get(key := (finding.container, finding.key))
                if finding.concerns(used) and not (known and known.is_open):
                    found[key] = finding.replace(container=finding.container or source.container)
    return accepting(found.values(), datasource.accept)


def waiting_reason(questions: Sequence[Finding]) -> str:
    """Why a datasource with these open questions waits."""
    others = f" {count(len(questions) - 1, 'more question')} must be answered too." if questions[1:] else ""
    return f"A question needs an answer: {questions[0]}{others}"
