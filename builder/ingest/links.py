"""Containers that follow a source. Those that must agree are read together, and change in one step."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from builder.ingest import collections
from builder.ingest.mirrored import Mirrored
from builder.ingest.together import switch_together, used_together
from builder.ingest.versions import building_on, next_version, require_still_there
from builder.model.base import require_name
from builder.model.codes import REPLACES_CONTAINER
from builder.model.containers import carrying
from builder.model.containers.container import Container
from builder.model.containers.links import CollectionLink, FileLink, LinkSource, Query
from builder.model.errors import BuilderError, ConflictError, DefinitionError, SettingsError
from builder.model.recipes.recipe import require_not_derived, upstream
from builder.recipes.given import Unsaved
from builder.runtime.runtime import Runtime
from builder.store import Store


class Wanted(NamedTuple):
    """A container, and what it is to follow. All codes in `accept` are remembered as part of the link."""

    name: str
    current: Container | None
    source: LinkSource
    accept: Sequence[str]


def link(runtime: Runtime, name: str, source: LinkSource, accept: Sequence[str] = ()) -> Container:
    """Reads all of the source, also when the container follows it already."""
    require_name(name)
    first = None
    while True:
        with building_on(runtime.store, name) as current:
            require_still_there(first := first or current, current)
            require_not_derived(current, "link")
            require_no_upload(current, accept)
            kept = [code for code in accept if code != REPLACES_CONTAINER.name]
            if linked := _link_with_group(runtime, Wanted(name, current, source, kept)):
                break
    if isinstance(source, FileLink):  # Others that follow these files may not have seen what it has.
        with suppress(BuilderError):  # Their own refreshes report that.
            refresh_links(
                runtime, *(each.name for each in _group(runtime.store, linked[0]) if each.name != name)
            )
    return linked[0]


def require_no_upload(current: Container | None, accept: Collection[str]) -> None:
    """Uploaded rows may exist nowhere else, and leave the history in time."""
    if current and current.rows and not (current.follows or REPLACES_CONTAINER.name in accept):
        raise ConflictError(
            f"Container `{current.name}` holds uploaded rows, and a link of that name would replace them, "
            "so nothing was stored. Give the link another name."
        ).fixed_by({"accept": [REPLACES_CONTAINER.name]})


def _link_with_group(runtime: Runtime, own: Wanted) -> list[Container] | None:
    """A new query is read with those that it must agree with, unless one of them is broken."""
    if own.current and isinstance(own.source, Query):
        group = _group(runtime.store, own.current.replace(link=None, file_link=None, query=own.source))
        if others := [Wanted(each.name, each, each.query, each.accept) for each in group[1:] if each.query]:
            with suppress(DefinitionError):
                return _mirror(runtime, [own, *others], whole=True)
    return _mirror(runtime, [own], whole=True)


def refresh_links(runtime: Runtime, *names: str) -> None:
    """A container that is not linked is left alone."""
    done: set[str] = set()
    for name in names:
        if name not in done:
            done.update(_refresh(runtime, name))


def align_queries(runtime: Runtime, names: Sequence[str]) -> bool:
    """Reads the queries behind these containers together, if they were last read apart. False if none was."""
    store = runtime.store
    queries, apart = store.containers.queries(upstream(store.containers.recipe_inputs(), names)), []
    for container in queries:
        origin = container.query and container.query.origin
        others = {each.lineage for each in queries if each.query and each.query.origin == origin}
        if len(others) > 1 and not others.issubset(_read_with(store, container)):
            apart.append(container.name)
    refresh_links(runtime, *apart)
    return bool(apart)


def _read_with(store: Store, container: Container) -> list[str]:
    return bookmark.read_with if (bookmark := store.bookmarks.of(container)) else []


def _refresh(runtime: Runtime, name: str) -> list[str]:
    """Gives the containers that were read with it."""
    store, names = runtime.store, [name]
    try:
        while (found := store.containers.find(name)) and found.follows:
            with building_on(store, name) as current:
                group = _group(store, current) if current else []
                names = [each.name for each in group]
                wanted = [
                    Wanted(each.name, each, each.follows, each.accept) for each in group if each.follows
                ]
                if not wanted or _mirror(runtime, wanted, whole=False):
                    break
    except BuilderError as error:
        # The rest may pass or be true of this process alone, so the worker is the judge of them.
        if not (error.retryable or isinstance(error, SettingsError)):
            for each in names:
                record_failure(store, each, error)
        raise
    return names


def record_failure(store: Store, name: str, error: BuilderError) -> None:
    """No run follows from a container that stays as it is, so nothing else would tell anybody."""
    if container := store.containers.find(name):
        message = f"Linked container `{name}` cannot be read again, so it keeps its last rows. {error}"
        store.watches.link_failed(container, message)


def next_versions(
    runtime: Runtime, wanted: Sequence[Wanted], *, whole: bool, unsaved: Unsaved = ()
) -> list[Container]:
    """Nothing points at them yet. Sources that have one origin are read in one go."""
    made = {}
    for origin in dict.fromkeys(each.source.origin for each in wanted):
        group = [each for each in wanted if each.source.origin == origin]
        for each, mirrored in zip(group, _read(runtime, group, whole, unsaved), strict=True):
            made[each.name] = _next_version(each, mirrored)
        lineages = [made[each.name].lineage for each in group]
        for new in [made[each.name] for each in group]:
            if new.query and new.bookmark:
                made[new.name] = new.replace(bookmark=new.bookmark.replace(read_with=lineages))
    return [made[each.name] for each in wanted]


def _group(store: Store, container: Container) -> list[Container]:
    """It, and the links to the same files, or the queries on its connection whose rows meet its own."""
    if container.link or not container.follows:
        return [container]
    linked = store.containers.linked().found | {container.name: container}
    alike = {n: c for n, c in linked.items() if c.follows and c.follows.origin == container.follows.origin}
    if container.file_link:
        return list(alike.values())
    return [alike[name] for name in used_together(store, container.name, alike)]


def _mirror(runtime: Runtime, wanted: Sequence[Wanted], *, whole: bool) -> list[Container] | None:
    """Move the pointers, and the bookmarks with them.

    None if another writer got in between, since it may have seen newer rows than this one.
    """
    store = runtime.store
    changes = list(
        zip((each.current for each in wanted), next_versions(runtime, wanted, whole=whole), strict=True)
    )
    if (settled := switch_together(runtime, changes)) is None:
        return None
    for (current, new), present in zip(changes, settled, strict=True):
        store.watches.link_read(current or new)
        if present.id != new.id and new.bookmark:
            store.bookmarks.move(present, new.bookmark)
    return settled


def _read(runtime: Runtime, group: Sequence[Wanted], whole: bool, unsaved: Unsaved) -> list[Mirrored]:
    links: list[tuple[Container | None, Any]] = [(each.current, each.source) for each in group]
    if isinstance(group[0].source, CollectionLink):
        return [collections.mirror(runtime.store, *each, whole=whole) for each in links]
    if isinstance(group[0].source, FileLink):
        from builder.ingest.files import following  # fsspec takes a while to import.

        return following.mirror_all(runtime, links, whole=whole)
    from builder.ingest import queries  # SQLAlchemy takes a while to import.

    return queries.mirror_all(runtime, links, unsaved, whole=whole)


def _next_version(wanted: Wanted, mirrored: Mirrored) -> Container:
    name, current, source, accept = wanted
    change = "refresh" if current and source == current.follows else "link"
    new = next_version(name, current, mirrored.rows, change, mirrored.report, source)
    new = new.replace(bookmark=mirrored.bookmark, accept=list(dict.fromkeys([*new.accept, *accept])))
    new = new.replace(settled_reading=mirrored.settled_reading)
    return carrying.with_answers_of(current or new, carrying.with_size_judged(new, current, replacing=True))
