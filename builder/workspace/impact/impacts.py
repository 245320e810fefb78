"""`ws.impact`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from builder.model.containers.links import Query
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.parameters import Parameter, Scalar
from builder.model.errors import DefinitionError
from builder.model.impact import Consequence, Impact, Outcome
from builder.model.names import Renamable
from builder.model.recipes.recipe import Recipe, require_not_derived
from builder.model.runs.plan import column_changes, rollback_changes
from builder.model.triggers import check_groups
from builder.model.types.columns import Column
from builder.pipeline.planning import laid_out, live_manifest
from builder.pipeline.rollback import previous_version
from builder.runtime.context import actor
from builder.workspace.access.operations import Operations, operation
from builder.workspace.containers.containers import Containers
from builder.workspace.definitions import files
from builder.workspace.impact.dependents import about, dependents, unsaved_drafts

_ROWS_FOR_TYPES = 20


class Impacts(Operations):
    """What a change would break or alter. Nothing is changed."""

    @operation("editor", promised=True)
    def of_save(self, definition: Recipe | Datasource | Path) -> Impact:
        """Of saving a recipe or a datasource, or its TOML file."""
        if isinstance(definition, Path):
            definition = _read(definition)
        if isinstance(definition, Recipe):
            found = self._tried(recipes=[definition])
            kind: Renamable = "container"
        elif isinstance(definition, Datasource):
            found, kind = self._of_datasource(definition), "datasource"
        else:
            raise DefinitionError("Give a builder.Recipe or a builder.Datasource.")
        overtaken = self._own_drafts(kind, definition.name, "changes", "It would be out of date.")
        return Impact.of(*found, *overtaken)

    @operation("editor", promised=True)
    def of_restore(self, name: str, version: int) -> Impact:
        """Of making an earlier version of a container the newest."""
        require_not_derived(self._store.containers.get(name), "restore")
        old = Containers(self._runtime).version(name, version)
        return Impact.of(*self._tried(versions=[old]))

    @operation("editor")
    def of_parameter(self, name: str, value: Scalar) -> Impact:
        """Of giving a parameter another value, which may have another type."""
        return Impact.of(*self._tried(parameters=[Parameter(name=name, value=value)]))

    @operation("editor")
    def of_columns(self, name: str, columns: Sequence[Column]) -> Impact:
        """Of replacing a container's rows by some with these columns. Those that it has keep their types."""
        known = {column.name: column for column in self._store.containers.get(name).columns}
        coming = [known.get(column.name, column) for column in columns]
        return Impact.of(*self._tried(columns={name: coming}))

    @operation("editor")
    def of_query(self, name: str, query: Query) -> Impact:
        """Of making a container follow this query."""
        from builder.ingest import queries

        return self.of_columns(name, queries.first_rows(self._runtime, query, _ROWS_FOR_TYPES)[0])

    @operation("viewer", promised=True)
    def of_delete(self, name: str, kind: Renamable = "container") -> Impact:
        """Of deleting a container, or with `kind="datasource"` a datasource."""
        self._require(kind, name)

        def deprived(user: Consequence) -> Consequence:
            goes_unnoticed = user.draft_of is not None or (user.kind, kind) == ("trigger", "container")
            outcome = "fails" if goes_unnoticed else "blocks"
            return user.replace(outcome=outcome, reasons=user.reasons or [f"It reads `{name}`."])

        orphaned = self._own_drafts(
            kind, name, "changes", "The saved definition of this draft would no longer exist."
        )
        return Impact.of(*map(deprived, dependents(self._store, kind, name)), *orphaned)

    @operation("viewer", promised=True)
    def of_rename(self, name: str, kind: Renamable = "container") -> Impact:
        """Of renaming a container, or with `kind="datasource"` a datasource."""
        self._require(kind, name)
        return Impact.of(*dependents(self._store, kind, name), *self._own_drafts(kind, name, "follows"))

    @operation("editor", promised=True)
    def of_rollback(self, name: str) -> Impact:
        """Of publishing a datasource's previous version again: its columns and outputs that come and go."""
        self._require("datasource", name)
        live = live_manifest(self._runtime, name)
        goal = previous_version(self._runtime, name, live)
        reasons = list(rollback_changes(live, goal)) if live else []
        reasons.append("Updates are held until they are released.")
        return Impact.of(Consequence(kind="datasource", name=name, outcome="changes", reasons=reasons))

    def _tried(self, **changes: Any) -> Iterator[Consequence]:
        from builder.workspace.impact.trial import Trial  # The engine is slow to load.

        return Trial(self._runtime, **changes).consequences()

    def _require(self, kind: Renamable, name: str) -> None:
        """A damaged one can still be deleted."""
        if kind == "datasource":
            self._store.definitions.require(name)
        elif kind != "container":
            raise DefinitionError(f'The kind is "container" or "datasource", not {kind!r}.')
        elif name not in self._store.containers.names():
            self._store.containers.get(name)

    def _own_drafts(self, kind: Renamable, name: str, outcome: Outcome, *reasons: str) -> list[Consequence]:
        """Other people's unsaved edits of the thing itself."""
        return [
            about(draft).replace(draft_of=editor, outcome=outcome, reasons=list(reasons))
            for editor, draft in unsaved_drafts(self._store)
            if draft.name == name and isinstance(draft, Recipe) == (kind == "container") and editor != actor()
        ]

    def _of_datasource(self, datasource: Datasource) -> Iterator[Consequence]:
        name = datasource.name
        layout, problems = laid_out(self._runtime, datasource, {})
        if layout is None:
            yield Consequence(kind="datasource", name=name, outcome="blocks", reasons=list(problems))
        elif live := live_manifest(self._runtime, name):
            reasons = list(map(str, column_changes(live.fields, layout.fields)))
            reasons += datasource.tableau_model.changes_from(live.inputs.datasource.tableau_model)
            if live.inputs.datasource.split_by != datasource.split_by:
                reasons.append("The split changes. Outputs that are no longer part of it are emptied.")
            if reasons:
                yield Consequence(kind="datasource", name=name, outcome="changes", reasons=reasons)
        for trigger in self._store.triggers.all():
            try:
                for action in (action for action in trigger.actions if action.build == name):
                    check_groups(datasource, action.groups)
            except DefinitionError as error:
                yield Consequence(kind="trigger", name=trigger.id, outcome="fails", reasons=[error.message])


def _read(path: Path) -> Recipe | Datasource:
    found, problems = files.read(path)
    if problems:
        raise DefinitionError(*problems)
    if not isinstance(definition := found.get(path), Recipe | Datasource):
        raise DefinitionError(f"{path} is not the file of one recipe or one datasource.")
    return definition
