"""`ws.definitions`: applying a folder of definitions as a whole, and exporting one."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from builder.ingest.versions import building_on
from builder.model.base import Frozen, now
from builder.model.codes import ERASES_ENTRIES, require_codes
from builder.model.containers.container import Container
from builder.model.definitions.containers import LinkDefinition, Retention, UploadDefinition
from builder.model.definitions.datasource import Datasource, difference, unknown_channels
from builder.model.definitions.mappings import Mapping
from builder.model.definitions.parameters import Parameter
from builder.model.errors import BuilderError, ConflictError, DefinitionError, NotFoundError, not_found
from builder.model.recipes.given import use
from builder.model.recipes.recipe import Recipe, downstream
from builder.model.triggers import Trigger
from builder.model.wording import count, listing
from builder.pipeline import planning
from builder.pipeline.destinations import moved
from builder.recipes.saving import require_committable, uncommitted
from builder.runtime.lease import commit
from builder.settings.sections import TableauSettings
from builder.store import Store
from builder.store.commits import Commit
from builder.store.definitions import AppliedMapping
from builder.workspace.access import trail
from builder.workspace.access.operations import Operations, operation
from builder.workspace.datasources import unknown, unsaved
from builder.workspace.definitions import containers, files
from builder.workspace.definitions.kinds import (
    KINDS,
    Definition,
    DefinitionKind,
    Key,
    MappingDefinition,
    key_of,
    meaning,
    read_by_steps,
)

if TYPE_CHECKING:
    from builder.workspace.workspace import Workspace


class Change(Frozen):
    """What applying does to one definition."""

    kind: DefinitionKind
    name: str
    action: Literal["created", "updated", "unchanged"]
    difference: str
    """From the saved TOML to the file's, as a unified diff."""


class Exported(Frozen):
    files: list[Path]
    warnings: list[str]


class Definitions(Operations):
    """Parameters, mappings, links, uploads, recipes, datasources and triggers together, as TOML files."""

    def __init__(self, ws: "Workspace") -> None:
        super().__init__(ws.runtime)
        self._ws = ws

    @operation("editor", promised=True)
    def apply(
        self,
        path: str | Path,
        *,
        check: bool = False,
        target: str | None = None,
        accept: Sequence[str] | str | None = None,
    ) -> list[Change]:
        """Save a file, or all of a folder's files or none. All problems are reported at once.

        The recipes' tests must pass.
        With `check`, nothing is saved. `target` takes the place of the targets that the files name.
        New and changed links are read, which only an admin may ask for.
        A file that would undo entries that were mapped since its export is refused, unless `accept` says so.
        """
        store, codes = self._store, require_codes(accept)
        found, problems = files.read(Path(path))
        if not (found or problems):
            raise DefinitionError(f"There is no TOML file in {path}.")
        if target is not None:
            found = {file: self._promoted(definition, target) for file, definition in found.items()}
        saved = self._saved()
        found = {file: containers.as_stored(new, saved.get(key_of(new))) for file, new in found.items()}
        changes = {key_of(new): _change(saved.get(key_of(new)), new) for new in found.values()}
        changed = {file: new for file, new in found.items() if changes[key_of(new)].action != "unchanged"}
        mappings = [each for each in found.values() if isinstance(each, MappingDefinition)]
        guarded = [] if ERASES_ENTRIES.name in codes else mappings
        with building_on(store, ""):  # `clean` spares the rows that links read until they are saved.
            made, unread = containers.new_versions(self._runtime, changed, codes)
            if problems := [*problems, *unread, *_problems(self._ws, found, changed.values(), made)]:
                raise DefinitionError(*problems)
            _require_nothing_undone(store, guarded)
            if not check:
                self._save(list(changed.values()), list(made.values()), mappings, guarded)
        return sorted(changes.values(), key=lambda change: (list(KINDS).index(change.kind), change.name))

    @operation("viewer", promised=True)
    def export(self, folder: str | Path) -> Exported:
        """Write every definition below a folder, with the schema for editors."""
        store, saved = self._store, self._saved()
        if damaged := [*store.definitions.damaged().values(), *store.triggers.damaged().values()]:
            raise DefinitionError(*damaged, "Nothing was exported.")
        written, stale = files.write(Path(folder), saved.values())
        refused = [
            f"`apply` will refuse `{each.name}` until the trigger that it names exists. {problem}"
            for each in saved.values()
            if isinstance(each, Datasource)
            for problem in unsaved(store, each, saved)
        ]
        return Exported(files=written, warnings=[*stale, *refused])

    @operation("viewer")
    def find(self, name: str, kind: DefinitionKind | None = None) -> Definition:
        """Where kinds share the name, a datasource comes first and then a recipe."""
        saved = {key: definition for key, definition in self._saved().items() if kind in (None, key[0])}
        for each in ("datasource", "recipe", *KINDS):
            if (each, name) in saved:
                return saved[each, name]
        raise not_found(kind or "definition", name, [known for _, known in saved])

    def _saved(self) -> dict[Key, Definition]:
        return {key_of(each): each for kind in KINDS.values() for each in kind.saved(self._ws)}

    def _promoted(self, definition: Definition, target: str) -> Definition:
        tableau = isinstance(self._ws.settings.target(target), TableauSettings)
        if isinstance(definition, Datasource):
            own = moved(self._ws.settings, definition.destinations[0], target)
            return definition.with_destinations([own, *definition.also])
        if isinstance(definition, Trigger) and tableau:
            actions = [each.replace(target=target) if each.target else each for each in definition.actions]
            return definition.replace(actions=actions)
        return definition

    def _save(
        self,
        changed: list[Definition],
        made: list[Container],
        mappings: list[MappingDefinition],
        guarded: list[MappingDefinition],
    ) -> None:
        """The recipes are computed first, so that all can be stored in one short commit."""
        store = self._store
        applied = {m.name: AppliedMapping(entries=m.entries, exported=m.exported) for m in mappings}

        def prepared() -> Commit:
            require_committable(store, computed.containers)
            _require_nothing_undone(store, guarded)
            new = [each for each in changed if not isinstance(each, MappingDefinition)]
            numbered = [self._next_version(each) for each in given if isinstance(each, Mapping)]
            versions = list(containers.committed(store, computed.containers, changed))
            recorded = [
                each for each in new if not isinstance(each, LinkDefinition | UploadDefinition | Retention)
            ]
            retentions = [each for each in new if isinstance(each, Retention)]
            return computed.replace(
                containers=[version for version, _ in versions],
                mappings=numbered,
                parameters=[each for each in new if isinstance(each, Parameter)],
                applied=applied,
                retentions=retentions,
                datasources=[each.to_toml() for each in new if isinstance(each, Datasource)],
                triggers=[each for each in new if isinstance(each, Trigger)],
                audit=[
                    *(entry for _, entry in versions if entry),
                    *map(trail.retention_entry, retentions),
                    *trail.saving(store, [*numbered, *recorded]),
                ],
            )

        recipes = [each for each in changed if isinstance(each, Recipe)]
        given = read_by_steps(changed)
        with uncommitted(self._runtime, recipes, made, given) as computed:
            commit(self._runtime, prepared)

    def _next_version(self, new: Mapping) -> Mapping:
        present = self._store.mappings.find(new.name) or Mapping.empty(new.name)
        return new.replace(version=present.version + 1, changed_at=now())


def _change(old: Definition | None, new: Definition) -> Change:
    kind, name = key_of(new)
    titles = f"{kind} {name} (saved)", f"{kind} {name} (file)"
    lines = difference(meaning(old) if old else "", meaning(new), titles)
    action: Literal["created", "updated", "unchanged"] = "updated" if lines else "unchanged"
    return Change(kind=kind, name=name, action=action if old else "created", difference=lines)


def _problems(
    ws: "Workspace",
    found: dict[Path, Definition],
    changed: Collection[Definition],
    made: dict[str, Container],
) -> list[str]:
    """Of these definitions, as they would stand once every one was saved. Stores nothing."""
    recipes = {each.name: each for each in found.values() if isinstance(each, Recipe)}
    datasources = {each.name: each for each in found.values() if isinstance(each, Datasource)}
    filled = [each.name for each in found.values() if isinstance(each, LinkDefinition | UploadDefinition)]
    stored = ws.runtime.store.containers.names()
    names, uploaded = {*recipes, *stored, *filled}, {*filled, *set(stored).difference(ws.recipes.names())}
    lacking = {name: unknown("container", recipe.inputs, names) for name, recipe in recipes.items()}
    unread = set(filled).difference(stored, made)
    versions, problems = dict(made), list[str]()
    try:
        if not (unread or any(lacking.values())):
            versions |= _derived(ws, recipes, changed, made)
    except BuilderError as error:
        if error.retryable:
            raise
        problems = list(error.problems if isinstance(error, DefinitionError) else [str(error)])
    uncomputed = {*recipes, *unread} if problems or unread or any(lacking.values()) else set()
    others = [saved for saved in ws.datasources.list() if saved.name not in datasources]
    spellings = {each.name.casefold(): each.name for each in [*datasources.values(), *others]}
    for file, definition in found.items():
        faults: list[str] = []
        if isinstance(definition, Trigger):
            faults = ws.triggers.problems(definition, datasources, names)
        elif isinstance(definition, Recipe):
            outcomes = ws.recipes.test(definition, read_by_steps(changed)) if definition.tests else []
            faults = [*lacking[definition.name], *(str(each) for each in outcomes if not each.passed)]
            if definition.name in uploaded:
                rows = f"There is a container `{definition.name}` with rows of its own."
                faults.append(f"{rows} Rename one, or delete it first.")
        elif isinstance(definition, Datasource):
            if uncomputed.isdisjoint(sources := definition.containers):
                faults = list(planning.laid_out(ws.runtime, definition, versions)[1])
            else:  # Its columns are not known.
                faults = unknown("container", sources, names)
                faults += unknown(
                    "target", [d.target for d in definition.destinations], ws.settings.target_names
                )
            faults += unsaved(ws.runtime.store, definition, list(map(key_of, found.values())))
            faults += unknown_channels(definition.notify, ws.settings.channels)
            if (twin := spellings[definition.name.casefold()]) != definition.name:
                faults += [f"`{definition.name}` differs from the datasource `{twin}` only in letter case."]
        elif isinstance(definition, Retention):
            faults = unknown("container", [definition.name], names)
        elif isinstance(definition, LinkDefinition) and filled.count(definition.name) > 1:
            faults = [f"`{definition.name}` is defined as an upload too. Keep one."]
        problems += [f"{file}: {fault}" for fault in faults]
    return [*problems, *_broken_elsewhere(ws, others, versions)]


def _derived(
    ws: "Workspace", given: dict[str, Recipe], changed: Collection[Definition], made: dict[str, Container]
) -> dict[str, Container]:
    """What the changed recipes would make, and those that use them, each after its inputs."""
    everything = {recipe.name: recipe for recipe in ws.recipes.list()} | given
    read = read_by_steps(changed)
    uses = {use("parameter" if isinstance(each, Parameter) else "mapping", each.name) for each in read}
    names = [each.name for each in changed if isinstance(each, Recipe)]
    names += [name for name, recipe in everything.items() if uses.intersection(recipe.uses)]
    affected = downstream({name: recipe.inputs for name, recipe in everything.items()}, [*names, *made])
    tried = [everything[name] for name in sorted(affected) if name in everything]
    if not tried:
        return {}
    from builder.recipes.previews import try_recipes  # The engine is slow to load.

    return try_recipes(ws.runtime, tried, read, list(made.values()))


def _broken_elsewhere(
    ws: "Workspace", others: list[Datasource], containers: dict[str, Container]
) -> Iterator[str]:
    """Saved datasources that are not among the files, and that a changed recipe or link would break."""
    for other in others:
        if any(name in containers for name in other.containers):
            before = list(planning.laid_out(ws.runtime, other, {})[1])
            for problem in planning.laid_out(ws.runtime, other, containers)[1]:
                if problem not in before:
                    yield f"The saved datasource `{other.name}` would break: {problem}"


def _require_nothing_undone(store: Store, mappings: Iterable[MappingDefinition]) -> None:
    sentences = [
        f"The file of mapping `{file.name}` would undo {count(len(undone), 'change')} made since it was "
        f"exported or last applied, to {listing(undone)}."
        for file in mappings
        if (undone := _undone(store, file))
    ]
    if sentences:
        advice = "Nothing was saved. To keep them, export again and repeat your edits."
        raise ConflictError(" ".join([*sentences, advice])).fixed_by({"accept": [ERASES_ENTRIES.name]})


def _undone(store: Store, file: MappingDefinition) -> list[str]:
    """The raw values that have changed in the store, and of which the file says something else."""
    if (saved := store.mappings.find(file.name)) is None:
        return []
    seen, present = _seen(store, file), saved.entries
    return [raw for raw in present | seen if present.get(raw) not in (seen.get(raw), file.entries.get(raw))]


def _seen(store: Store, file: MappingDefinition) -> dict[str, str]:
    """The entries that whoever edited the file has started from."""
    applied = store.applied.find(file.name)
    if not (applied and applied.exported == file.exported):
        with suppress(NotFoundError):  # It is from another workspace, written by hand, or very old.
            return store.mappings.pinned(file.name, file.exported).entries
    return applied.entries if applied else {}
