"""`ws.datasources`: saving, renaming, unpublishing and deleting."""

import builtins
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from builder.ingest import renaming
from builder.model.definitions.datasource import Datasource, Revision, unknown_channels
from builder.model.definitions.tableau_model import TableauModel
from builder.model.display import Listing
from builder.model.errors import ConflictError, DefinitionError, not_found
from builder.model.recipes.origins import ColumnOrigin
from builder.model.wording import listing
from builder.pipeline import group_filters, planning
from builder.pipeline.attempt import discard_staging
from builder.pipeline.unpublishing import remove_outputs
from builder.runtime.context import showing_progress
from builder.runtime.lease import Lease, commit, holding_names, leased
from builder.store import Store
from builder.store.commits import Commit
from builder.workspace.access import trail
from builder.workspace.access.operations import Operations, operation
from builder.workspace.impact.dependents import dependents
from builder.workspace.origins import field_origins
from builder.workspace.user_views import UserView, view_as


class Datasources(Operations):
    """Saved definitions."""

    @operation("editor", promised=True)
    def save(self, datasource: Datasource, *, if_revision: int | None = None) -> Datasource:
        """Check a definition against its containers and store it. All problems are reported at once.

        With `if_revision`, it is refused unless that is still the stored `revision`.
        Its triggers must exist. A mapping may be missing only if unknown values hold the first run.
        """
        if not isinstance(datasource, Datasource):
            raise DefinitionError("Give a builder.Datasource. `Datasource.from_toml(text)` reads one.")
        runtime, store = self._runtime, self._store
        planning.present_snapshot(runtime, datasource, planning.live_manifest(runtime, datasource.name))
        problems = unknown_channels(datasource.notify, runtime.settings.channels)
        problems += unknown("trigger", datasource.on_publish, store.triggers.names())
        if datasource.on_unknown_value != "hold":  # Otherwise the first run waits, and lists what to map.
            advice = "Every value would be published as unknown. Save it first, or hold unknown values."
            missing = unknown("mapping", datasource.mappings.values(), store.mappings.names())
            problems += [f"{problem} {advice}" for problem in missing]
        if problems:
            raise DefinitionError(*problems)

        def prepared() -> Commit:
            entries = trail.saving(store, [datasource])
            if entries and if_revision not in (None, store.definitions.revision(datasource.name)):
                raise ConflictError(
                    f"Somebody else has saved or deleted `{datasource.name}` since you opened it. "
                    "Your change was not saved. Open their version, or save yours under another name."
                )
            return Commit(datasources=[datasource.to_toml()], audit=entries)

        commit(runtime, prepared)
        return datasource

    @operation("viewer", promised=True)
    def get(self, name: str) -> Datasource:
        """The saved definition."""
        return self._store.definitions.get(name)

    @operation("viewer", promised=True)
    def revision(self, name: str) -> int:
        """Rises with each saved change; 0 for a name that is free."""
        return self._store.definitions.revision(name)

    @operation("viewer", promised=True)
    def history(self, name: str) -> builtins.list[Revision]:
        """Its kept revisions, newest first. To go back to one, save its `datasource`."""
        return self._store.definitions.history(name)

    @operation("viewer", promised=True)
    def list(self) -> builtins.list[Datasource]:
        """All saved definitions."""
        return self._store.definitions.all()

    @operation("editor", promised=True)
    def group_filter(
        self, datasource: Datasource, column: str, everything: Sequence[str] = (), *, domain: str = ""
    ) -> str:
        """A `row_filter` by which each Tableau group sees the rows that have its name in `column`."""
        live = planning.live_manifest(self._runtime, datasource.name)
        snapshot = planning.present_snapshot(self._runtime, datasource.with_model(TableauModel()), live)
        dimensions = [found.name for found in snapshot.layout.having("dimension", "variable", "container")]
        if column not in dimensions:
            raise not_found("dimension", column, dimensions)
        return group_filters.group_filter(self._runtime, snapshot, column, everything, domain)

    @operation("editor", promised=True)
    def view_as(
        self, datasource: Datasource | str, user: str, *, groups: Sequence[str] | str = (), rows: int = 100
    ) -> UserView:
        """What a Tableau user in these `groups` would see of the present data, with the first `rows` rows."""
        datasource = self.get(datasource) if isinstance(datasource, str) else datasource
        live = planning.live_manifest(self._runtime, datasource.name)
        snapshot = planning.present_snapshot(self._runtime, datasource, live)
        return view_as(self._runtime, snapshot, user, [groups] if isinstance(groups, str) else groups, rows)

    @operation("viewer", promised=True, rows="datasource")
    def origins(self, name: str) -> builtins.list[ColumnOrigin]:
        """For each field, the uploaded or linked columns and the recipes' formulas that it comes from."""
        live = planning.live_manifest(self._runtime, name)
        layout = planning.present_snapshot(self._runtime, self.get(name), live).layout
        return Listing(field_origins(self._runtime, layout), "Fields", "column sources formulas")

    @operation("admin", promised=True)
    def rename(self, name: str, new_name: str) -> Datasource:
        """Its runs, revisions, drafts and triggers follow. What is published keeps its name."""
        entry = trail.entry("renamed", "datasource", new_name, f"It was `{name}`.", "none")
        renaming.rename(self._runtime, "datasource", name, new_name, entry)
        with self._store.names.anew():
            return self.get(new_name)

    @operation("admin", promised=True)
    def unpublish(
        self, name: str, target: str | None = None, *, format: str | None = None
    ) -> builtins.list[str]:
        """Remove its files, database tables or datasources in Tableau, and give their places.

        `target` limits that to one, present or earlier, and `format` to one kind of file there. The
        definition stays, and a build publishes it anew.
        """
        with self._holding(name) as lease:
            removed = remove_outputs(self._runtime, lease, target, format)
        trail.record(self._store, "unpublished", "datasource", name, _removal(removed), effect="none")
        return removed

    @operation("admin", promised=True)
    def delete(self, name: str, *, unpublish: bool = False) -> None:
        """Forget a datasource and its runs. What it has published stays where it is, unless `unpublish`."""
        store = self._store
        with self._holding(name) as lease:
            if triggers := [each.name for each in dependents(store, "datasource", name)]:
                raise ConflictError(
                    f"The trigger {listing(triggers)} builds `{name}`. Change or delete the trigger first. "
                    "Nothing was deleted."
                )
            removed = remove_outputs(self._runtime, lease, None) if unpublish else []
            with holding_names(self._runtime), trail.changing(store, "datasource", name, _removal(removed)):
                self._store.definitions.delete(name)
            for run in store.runs.newest(name, statuses=["waiting", "failed", "running"]):
                discard_staging(self._runtime, run.id)
            store.runs.delete_all(name)
            store.completeness.delete(name)
            store.watches.forget_subject("datasource", name)
            store.states.delete(name)

    @contextmanager
    def _holding(self, name: str) -> Iterator[Lease]:
        self._store.definitions.require(name)
        with showing_progress() as progress, leased(self._runtime, name, progress) as lease:
            self._store.definitions.require(name)  # The lease's last holder may have deleted it.
            yield lease


def _removal(outputs: Sequence[str]) -> str:
    return f"What it had published was removed: {listing(outputs)}." if outputs else ""


def unsaved(store: Store, datasource: Datasource, given: Collection[tuple[str, str]]) -> list[str]:
    """A sentence for each trigger and mapping that is neither stored nor `given` by its kind and name."""
    triggers = [*store.triggers.names(), *(name for kind, name in given if kind == "trigger")]
    mappings = [*store.mappings.names(), *(name for kind, name in given if kind == "mapping")]
    problems = unknown("trigger", datasource.on_publish, triggers)
    return problems + unknown("mapping", datasource.mappings.values(), mappings)


def unknown(noun: str, names: Collection[str], known: Collection[str]) -> list[str]:
    return [str(not_found(noun, name, known)) for name in dict.fromkeys(names) if name not in known]
