"""How a method of the workspace declares who may call it, and what a viewer does not get from it.

With row security or per-group grants, Tableau shows each person only some rows. The app cannot tell which,
so it shows a viewer none.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, TypeVar, cast

from builder.ingest.renaming import with_present_names
from builder.model.access import withheld
from builder.model.access.audit import AuditEntry
from builder.model.access.roles import Role
from builder.model.access.withheld import WithheldError
from builder.model.alerts import Problem
from builder.model.base import Frozen
from builder.model.containers.container import Container
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.layout import Layout
from builder.model.definitions.mappings import Mapping
from builder.model.display import Listing
from builder.model.errors import AccessError
from builder.model.findings import Finding
from builder.model.recipes.given import use, used
from builder.model.recipes.recipe import Recipe, RecipeHealth, Refresh, downstream, upstream
from builder.model.runs.manifests import Manifest
from builder.model.runs.plan import Plan
from builder.model.runs.run import Run
from builder.model.runs.state import Overview
from builder.model.triggers import Firing, Health
from builder.pipeline.planning import Snapshot
from builder.runtime.context import caller
from builder.runtime.runtime import Runtime
from builder.store import Store

RowsOf = Literal["container", "datasource", "mapping", "run"]
_NAMING = ("name", "id", "other", "container", "datasource")
"""The parameters whose text is a name. Other texts, such as a column's, name nothing that is secured."""


class Secured:
    """The containers and datasources whose rows are withheld now. Nothing is read before it is needed."""

    def __init__(self, runtime: Runtime) -> None:
        self._settings, self._store = runtime.settings, runtime.store

    @cached_property
    def containers(self) -> set[str]:
        """The sources of secured datasources, all that feeds them, and all that is made from any of those."""
        sources = [name for each in self._definitions if _is_secured(each) for name in each.containers]
        # A definition that cannot be read may well have a filter.
        if damaged := self._damaged:
            using = self._store.definitions.using
            sources += [name for name in self._store.containers.names() if damaged & {*using(container=name)}]
        inputs = self._store.containers.recipe_inputs() if sources else {}
        return set(downstream(inputs, upstream(inputs, sources)))

    @cached_property
    def datasources(self) -> set[str]:
        """Also those without security of their own that publish the same rows."""
        return self._damaged | {each.name for each in self._definitions if self.covers(each)}

    @cached_property
    def mappings(self) -> set[str]:
        """Each lists the values of a column."""
        using, names = self._store.containers.using, self._store.mappings.names() if self.containers else []
        found = {name for name in names if self.covers(using(use("mapping", name)))}
        return found.union(*(each.mappings.values() for each in self._definitions if self.covers(each)))

    def refuse(self, kind: RowsOf, arguments: dict[str, Any]) -> None:
        """Raises if a call with these arguments would give rows that are withheld."""
        for name, value in arguments.items():
            if (name in _NAMING or not isinstance(value, str)) and self.covers(value, kind):
                raise WithheldError(withheld.EXPLANATION)

    def covers(self, value: object, kind: str = "container") -> bool:
        """`kind` says what a text is the name of."""
        match value:
            case str() if kind == "run":
                return self.covers(self._store.runs.find(value))
            case str() if kind in ("container", "datasource", "mapping"):
                return value in getattr(self, f"{kind}s")
            case Mapping():
                return value.name in self.mappings
            case list() | tuple():
                return any(self.covers(each, kind) for each in value)
            case Container() | RecipeHealth():
                return value.name in self.containers
            case Recipe():
                mappings = [name for kind, name in map(used, value.uses) if kind == "mapping"]
                return self.covers([value.name, *value.inputs]) or self.covers(mappings, "mapping")
            case Refresh() | Finding():
                return value.container in self.containers
            case Datasource():
                return _is_secured(value) or self.covers(value.containers)
            case Snapshot():
                return self.covers(value.layout.datasource)
            case Run() | Manifest():
                definition = value.inputs and value.inputs.datasource
                return value.datasource in self.datasources or self.covers(definition)
            case Plan():
                return value.datasource in self.datasources or self.covers(value.findings)
            case Overview():
                return value.name in self.datasources or self.covers(value.run)
            case Problem():  # A trigger's message is its failed action's, whichever that was.
                return (
                    value.name in self.containers
                    or (value.kind == "trigger" and bool(self.containers))
                    or (value.kind == "inbox" and self._covers_inbox(value.name))
                    or (value.kind != "overdue" and self.covers(value.datasources, "datasource"))
                )
            case Firing():
                return self.covers(value.datasource, "datasource") or any(
                    self.covers(each.action.build, "datasource") or self.covers(each.action.refresh)
                    for each in value.actions
                )
            case Health():
                return self._covers_inbox(value.name) if value.kind == "inbox" else bool(self.containers)
            case AuditEntry():  # What has been deleted cannot be asked any more.
                name = value.present_name
                return bool(self.containers) if name is None else self.covers(name, value.kind)
        return False

    def without_traces(self, result: Any) -> Any:
        if isinstance(result, Listing):
            result[:] = map(self.without_traces, result)
        elif type(result) is list:
            return list(map(self.without_traces, result))
        elif type(result) is dict:
            return {key: self.without_traces(value) for key, value in result.items()}
        elif isinstance(result, Snapshot) and self.covers(result):
            return self._snapshot(result)
        elif isinstance(result, Frozen) and self.covers(result):
            return withheld.reduced(result)
        return result

    def _snapshot(self, snapshot: Snapshot) -> Snapshot:
        layout = self._layout(snapshot.layout)
        return replace(snapshot, layout=layout, mappings=self.without_traces(snapshot.mappings))

    def _layout(self, layout: Layout) -> Layout:
        projections = {
            name: replace(each, container=withheld.reduced(each.container))
            for name, each in layout.projections.items()
        }
        related = {name: self._layout(table) for name, table in layout.related.items()}
        return replace(
            layout, projections=projections, related=related, findings=withheld.reduced(layout.findings)
        )

    def _covers_inbox(self, name: str) -> bool:
        rules = [with_present_names(self._store, r) for r in self._settings.inboxes if r.watch().name == name]
        return any(self.covers(r.container) or self.covers(r.datasource, "datasource") for r in rules)

    @cached_property
    def _saved(self) -> list[Datasource]:
        return _all_saved(self._store, self._store.definitions.digest())

    @cached_property
    def _damaged(self) -> set[str]:
        return set(self._store.definitions.damaged(besides=[each.name for each in self._saved]))

    @cached_property
    def _definitions(self) -> list[Datasource]:
        """The saved ones and the live ones, since a filter binds until its removal has been published."""
        store, renames = self._store, self._store.names.history.number
        live = [
            _published(store, each.manifest, renames) for each in store.states.all().values() if each.manifest
        ]
        return [*self._saved, *filter(None, live)]


def sees_all_rows() -> bool:
    """Whoever may change a datasource could take its filter off, so nothing is kept from them."""
    return caller().has("editor")


def _is_secured(datasource: Datasource) -> bool:
    return datasource.secures_rows or datasource.grant_groups


@lru_cache(maxsize=1)
def _all_saved(store: Store, digest: str) -> list[Datasource]:
    return store.definitions.all()


@lru_cache(maxsize=1024)
def _published(store: Store, manifest: str, renames: int) -> Datasource | None:
    found = store.manifests.find(manifest)
    return found.inputs.datasource.model_copy(update={"name": found.datasource}) if found else None


Operation = Callable[..., Any]
Method = TypeVar("Method", bound=Operation)


class Declaration(NamedTuple):
    role: Role | None
    promised: bool


DECLARATIONS: dict[Operation, Declaration] = {}


def operation(
    role: Role | None, *, promised: bool = False, rows: RowsOf | None = None
) -> Callable[[Method], Method]:
    """Refuses callers below `role`. None lets anybody call it, as signing out must.

    A `promised` operation is in the manual. The others serve the app, the commands and the worker.
    One that gives rows or their sums says of what in `rows`, and is refused to viewers where those are
    secured. From all other results, a viewer gets the traces of such rows taken out.
    """

    def declare(method: Method) -> Method:
        @functools.wraps(method)
        def guarded(self: Operations, /, *arguments: Any, **options: Any) -> Any:
            if lacking := lacking_role(guarded):
                raise AccessError(caller().refusal(lacking))
            with self._store.names.fixed():
                if role is None or sees_all_rows():
                    return method(self, *arguments, **options)
                secured = Secured(self._runtime)
                if rows:
                    given = inspect.signature(method).bind(self, *arguments, **options)
                    secured.refuse(rows, given.arguments)
                return secured.without_traces(method(self, *arguments, **options))

        DECLARATIONS[guarded] = Declaration(role, promised)
        return cast(Method, guarded)

    return declare


def lacking_role(operation: Operation) -> Role | None:
    """The role that an operation such as `Runs.approve` needs, unless whoever is acting has it."""
    role = DECLARATIONS[getattr(operation, "__func__", operation)].role
    return None if role is None or caller().has(role) else role


class Operations:
    """A part of the workspace. It cannot be defined with a public method that is not an `@operation`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, runtime.store

    def __init_subclass__(cls) -> None:
        for name, member in inspect.getmembers(cls, inspect.isroutine):
            if not name.startswith("_") and member not in DECLARATIONS:
                raise TypeError(f"`{cls.__name__}.{name}` is public, so declare its role with @operation.")

    def __dir__(self) -> list[str]:
        """A notebook's completion offers only the promised operations, and the parts that have some."""
        parts = [name for name, part in vars(self).items() if isinstance(part, Operations) and name[0] != "_"]
        return [*promised(type(self)), *(name for name in parts if dir(getattr(self, name)))]


def promised(kind: type[Operations]) -> list[str]:
    methods = inspect.getmembers(kind, inspect.isfunction)
    return [name for name, method in methods if method in DECLARATIONS and DECLARATIONS[method].promised]
