"""Bringing containers up to date with what they follow, and keeping the record of each refresh."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from typing import TypeVar
from zoneinfo import ZoneInfo

from builder.model.base import digest, new_id, now
from builder.model.containers.container import Container
from builder.model.errors import BuilderError, ConflictError, NotFoundError, TransientError, not_found
from builder.model.recipes.recipe import (
    Derivation,
    Recipe,
    RecipeError,
    RecipeHealth,
    Refresh,
    downstream,
    upstream,
)
from builder.model.runs.run import LeaseLostError
from builder.recipes.given import stamps
from builder.runtime.context import actor, showing_progress
from builder.runtime.lease import Lease, holding_names, leased
from builder.runtime.runtime import Runtime
from builder.store import Store

_Found = TypeVar("_Found")
_RECENT = 5
_SUSPICIOUS_DEATHS = 3
"""From this many on, the recipe itself may be what kills its process."""


@contextmanager
def holding_lease(runtime: Runtime, name: str) -> Iterator[Lease]:
    """Wait for a derived container's lease. A refresh that is then still running has lost its process."""
    store = runtime.store
    with showing_progress() as progress, leased(runtime, name, progress, store.recipe_states) as lease:
        if (latest := store.refreshes.latest(name)) and latest.status == "running":
            store.refreshes.save(latest.replace(status="interrupted", ended_at=now()))
        yield lease


def new_record(name: str, key: str) -> Refresh:
    return Refresh(id=new_id(), container=name, actor=actor(), started_at=now(), key=key)


def finished(record: Refresh, container: Container) -> Refresh:
    return record.replace(
        status="done",
        ended_at=now(),
        rows=container.rows,
        version=container.version,
        findings=container.findings,
    )


@contextmanager
def recording_failure(store: Store, record: Refresh, kept: Container) -> Iterator[None]:
    """What is not the recipe's or the store's fault counts as an interruption, and so is tried again."""
    store.refreshes.save(record)
    try:
        yield
    except BaseException as error:
        ended = record.replace(status="interrupted", ended_at=now(), error=repr(error))
        if isinstance(error, BuilderError) and not isinstance(error, LeaseLostError):
            message = f"{error}\n`{kept.name}` stays at version {kept.version}."
            ended = ended.replace(status="failed", error=message, retryable=error.retryable)
            if isinstance(error, RecipeError):
                error.args = error.problems = (message,)
                ended = ended.replace(step=error.step)
        with suppress(BuilderError):
            store.refreshes.save(ended)
        raise


def require_untried(store: Store, name: str, key: str) -> None:
    """Fail as the last refresh did, if it had the same recipe and inputs."""
    recent = [record for record in store.refreshes.newest(name, _SUSPICIOUS_DEATHS) if record.key == key]
    if [record.status for record in recent] == ["interrupted"] * _SUSPICIOUS_DEATHS:
        cause = (
            recent[0].error or "Its process died, perhaps for lack of memory: see the setting `engine_memory`"
        )
        message = (
            f"Computing `{name}` was interrupted {_SUSPICIOUS_DEATHS} times. {cause}. Refresh it to try "
            "again."
        )
        recent = [new_record(name, key).replace(status="failed", ended_at=now(), error=message)]
        store.refreshes.save(recent[0])
    if recent and recent[0].status == "failed" and not recent[0].retryable:
        error = RecipeError(recent[0].error or "")
        error.step = recent[0].step
        raise error


def refresh(runtime: Runtime, names: Iterable[str]) -> None:
    """Read every link behind these containers again, then compute every recipe that is out of date."""
    from builder.ingest.links import refresh_links  # The status imports this module, and needs no reader.

    names, inputs = list(names), runtime.store.containers.recipe_inputs()
    refresh_links(runtime, *(name for name in upstream(inputs, names) if name not in inputs))
    ready_versions(runtime, names, retry=True)


def ready_versions(runtime: Runtime, names: Iterable[str], *, retry: bool = False) -> dict[str, Container]:
    """Those of these containers that exist, up to date, and all made from the same version of each input.

    Inputs are pinned at the start, so that a stream of changes cannot keep this from ending.
    Without `retry`, a recipe that has failed on the same inputs fails again without being computed.
    """
    names, containers = list(names), runtime.store.containers
    versions: dict[str, Container] = {}
    while True:
        try:
            if not versions:
                inputs = containers.recipe_inputs()
                order = upstream(inputs, names)
                versions = containers.several(order)
            for name in order:
                if name in versions and (derivation := versions[name].derivation):
                    if derivation.recipe.inputs != inputs.get(name):
                        raise _OvertakenError
                    if not _is_current(runtime, derivation, versions):
                        versions[name] = _recompute(runtime, derivation, versions, retry)
            return {name: versions[name] for name in names if name in versions}
        except _OvertakenError as error:
            newer = dict(_newer_inputs(runtime.store, error.by, versions)) if error.by else {}
            versions = versions | newer if newer else {}
        except LeaseLostError:
            versions = {}


class _OvertakenError(Exception):
    """Another process has gone further than the pinned versions, so they are pinned anew."""

    def __init__(self, by: Derivation | None = None) -> None:
        self.by = by


def _newer_inputs(
    store: Store, ahead: Derivation, versions: Mapping[str, Container]
) -> Iterator[tuple[str, Container]]:
    """What another process has worked from. In a stream, the present versions would be overtaken again."""
    for name, used in ahead.inputs.items():
        if name in versions and used.version > versions[name].version:
            with suppress(NotFoundError):
                if (newer := store.containers.pinned(name, used.id)).lineage == versions[name].lineage:
                    yield name, newer
                    if newer.derivation:
                        yield from _newer_inputs(store, newer.derivation, versions)


def _recompute(
    runtime: Runtime, known: Derivation, versions: Mapping[str, Container], retry: bool
) -> Container:
    store, recipe = runtime.store, known.recipe
    with holding_lease(runtime, recipe.name) as lease:
        present = store.containers.find(recipe.name)
        if not (present and present.derivation and present.derivation.recipe.digest == recipe.digest):
            raise _OvertakenError
        if _is_current(runtime, present.derivation, versions):
            return present
        if _is_ahead(runtime, present.derivation, versions):
            raise _OvertakenError(present.derivation)
        ids = [versions[name].id for name in recipe.inputs if name in versions]
        ids += stamps(runtime, present.derivation.uses).values()
        key = digest(recipe.digest, ids, runtime.settings.reporting_zone, known.day and today(runtime))
        if not retry:
            require_untried(store, recipe.name, key)
        record = new_record(recipe.name, key)
        try:
            with recording_failure(store, record, present):
                container = make_version(runtime, lease, recipe, versions, replacing=recipe)
            store.refreshes.save(finished(record, container))
        finally:
            if recipe.name not in store.containers.recipe_inputs():  # It has been deleted meanwhile.
                store.refreshes.delete(recipe.name)
                raise _OvertakenError
        return container


def _is_current(runtime: Runtime, derivation: Derivation, versions: Mapping[str, Container]) -> bool:
    ids, zone = {name: container.id for name, container in versions.items()}, runtime.settings.reporting_zone
    return derivation.is_current(ids, zone, today(runtime), stamps(runtime, derivation.uses))


def _is_ahead(runtime: Runtime, derivation: Derivation, versions: Mapping[str, Container]) -> bool:
    """Whether it was made from a newer version of an input than the pinned one."""
    others = {n: used for n, used in derivation.inputs.items() if n in versions and used.id != versions[n].id}
    newer = [name for name, used in others.items() if used.version >= versions[name].version]
    return any(c.id != versions[n].id for n, c in runtime.store.containers.several(newer).items())


def today(runtime: Runtime) -> date:
    return now().astimezone(ZoneInfo(runtime.settings.reporting_zone)).date()


def sync_recipe(runtime: Runtime, name: str) -> None:
    """A worker's look at one derived container. A fault that may pass is raised, and leaves it wanted."""
    states = runtime.store.recipe_states
    wanted = states.get(name).wanted  # First, so that a later change gets a look of its own.
    try:
        ready_versions(runtime, [name])
    except BuilderError as error:
        if error.retryable:
            raise
    with holding_lease(runtime, name) as lease:
        states.begin_sync(name, lease.token)
        lease.set(done=wanted)


def outdated(runtime: Runtime, names: Iterable[str]) -> list[str]:
    """The derived containers among and behind these that a refresh would look at. Reads no rows."""
    inputs = runtime.store.containers.recipe_inputs()
    derived = [name for name in upstream(inputs, names) if name in inputs]
    if not derived:
        return []
    ids, zone, day = runtime.store.containers.ids(), runtime.settings.reporting_zone, today(runtime)
    found, damaged = runtime.store.containers.readable(derived)
    made = {name: container.derivation for name, container in found.items() if container.derivation}
    present = stamps(runtime, {use for derivation in made.values() for use in derivation.uses})
    behind = [name for name, derivation in made.items() if not derivation.is_current(ids, zone, day, present)]
    affected = set(downstream(inputs, [*behind, *damaged]))
    return [name for name in derived if name in affected]


def recipe_health(runtime: Runtime) -> dict[str, RecipeHealth]:
    """A recipe is failed until a refresh has worked, so that a second try is not taken for a recovery."""
    store = runtime.store
    names = list(store.containers.recipe_inputs())
    health = {name: RecipeHealth(name=name, status="current") for name in names}
    behind = outdated(runtime, names)
    damaged = store.containers.readable(behind).damaged if behind else {}
    for name in behind:
        recent = store.refreshes.newest(name, _RECENT)
        ended = next((record for record in recent if record.status in ("done", "failed")), None)
        if name in damaged:
            health[name] = RecipeHealth(name=name, status="failed", error=damaged[name])
        elif ended and ended.status == "failed":
            health[name] = RecipeHealth(name=name, status="failed", error=ended.error, step=ended.step)
        elif recent and recent[0].status == "running" and store.recipe_states.get(name).leased:
            health[name] = RecipeHealth(name=name, status="running")
        else:
            health[name] = RecipeHealth(name=name, status="stale")
    return health


def make_version(
    runtime: Runtime,
    lease: Lease,
    recipe: Recipe,
    versions: Mapping[str, Container],
    *,
    replacing: Recipe | None,
    afresh: bool = False,
    accept: Collection[str] = (),
) -> Container:
    """Compute from these versions. The same rows make no new version, but count as made from them.

    `replacing` must still be the saved recipe, so that a deleted one never comes back.
    `afresh` trusts nothing that was kept, and so mends a damaged container.
    """
    from builder.ingest.versions import building_on, try_switch
    from builder.recipes.computing import next_derived  # DuckDB is loaded only when a recipe must run.

    store = runtime.store
    with building_on(store, recipe.name) as previous, ExitStack() as held:
        if replacing and not (previous and previous.recipe and previous.recipe.digest == replacing.digest):
            raise ConflictError(
                f"The recipe of `{recipe.name}` was changed meanwhile. Reload it and try again."
            )
        inputs = require_inputs(store, recipe, versions)
        new, results = next_derived(runtime, recipe, inputs, previous, afresh, accept)
        if new.change != "refresh":  # One recipe at a time, or two could each close half of a circle.
            held.enter_context(holding_names(runtime))
            require_no_circle(store, recipe)
            require_inputs(store, recipe, store.containers.ids())
        lease.confirm()
        # An answer changes the recipe, but not always the version that `try_switch` compares.
        settled = try_switch(store, previous, new) if store.containers.find(recipe.name) == previous else None
    if settled is None:
        raise changed_meanwhile(recipe.name)
    store.refreshes.keep_share_results(recipe.name, results)
    return settled


def changed_meanwhile(name: str) -> TransientError:
    return TransientError(f"Container `{name}` was changed while its recipe was computed. Try again.")


def require_inputs(store: Store, recipe: Recipe, found: Mapping[str, _Found]) -> dict[str, _Found]:
    """The recipe's inputs among these."""
    for name in recipe.inputs:
        if name not in found:
            raise not_found("container", name, store.containers.names())
    return {name: found[name] for name in recipe.inputs}


def require_no_circle(store: Store, *recipes: Recipe) -> None:
    inputs = {recipe.name: recipe.inputs for recipe in recipes}
    upstream(store.containers.recipe_inputs() | inputs, inputs)
