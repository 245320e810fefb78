"""The targets of a datasource or of a manifest. Each is known by its outputs' `via`."""

from collections.abc import Iterator

from builder.model.codes import UNSECURED_DESTINATION
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.destination import Destination
from builder.model.errors import NotFoundError
from builder.model.runs.manifests import Manifest
from builder.model.runs.outputs import via_of
from builder.runtime.runtime import Runtime
from builder.settings import Settings
from builder.settings.sections import FolderSettings, SqlSettings
from builder.targets.base import Target


def by_via(runtime: Runtime, datasource: Datasource) -> dict[str, Destination]:
    further = {via_of(runtime.target_for(each).identity): each for each in datasource.also}
    return {"": datasource.destinations[0]} | further


def targets_of(runtime: Runtime, manifest: Manifest) -> dict[str, Target]:
    """Those to which the settings still lead."""
    named = {via: d for via, d in manifest.destinations.items() if d.target in runtime.settings.target_names}
    targets = {via: runtime.target_for(destination) for via, destination in named.items()}
    return {via: target for via, target in targets.items() if manifest.via(target.identity) == via}


def moved(settings: Settings, destination: Destination, target: str) -> Destination:
    """To another target, with those of its options that apply there."""
    chosen = settings.target(target)
    if isinstance(chosen, FolderSettings):
        return destination.replace(target=target, table=None)
    return Destination(target=target, table=destination.table if isinstance(chosen, SqlSettings) else None)


def problems(runtime: Runtime, datasource: Datasource) -> Iterator[str]:
    settings, places = runtime.settings, dict[object, Destination]()
    for destination in datasource.destinations:
        try:
            chosen = settings.target(destination.target)
        except NotFoundError as error:
            yield f"{error} Targets are named in {settings.home / 'settings.toml'}."
            continue
        if destination.format != "hyper" and not isinstance(chosen, FolderSettings):
            yield f"The target `{destination.target}` is not a folder, so it takes no `format`."
        elif destination.table and not isinstance(chosen, SqlSettings):
            yield f"The target `{destination.target}` is not a database, so it takes no `table`."
        elif datasource.also:
            named = destination.replace(table=None) if destination.table == datasource.name else destination
            place = runtime.target_for(named).identity
            if (earlier := places.setdefault(place, destination)) is not destination:
                yield f"The destinations {earlier} and {destination} are the same place. Remove one."
    yield from unsecured(runtime, datasource)


def is_hyper(runtime: Runtime, destination: Destination) -> bool:
    in_database = isinstance(runtime.settings.targets.get(destination.target), SqlSettings)
    return destination.format == "hyper" and not in_database


def has_hyper(runtime: Runtime, datasource: Datasource) -> bool:
    return any(is_hyper(runtime, destination) for destination in datasource.destinations)


def unsecured(runtime: Runtime, datasource: Datasource) -> Iterator[str]:
    if not datasource.secures_rows or UNSECURED_DESTINATION.name in datasource.accept:
        return
    for destination in datasource.destinations:
        if not is_hyper(runtime, destination):
            yield (
                f"Only Tableau enforces row security, so whoever can read {destination} would have every row"
                f"{' and the entitlements' if datasource.entitlements else ''}. Remove that destination, or "
                f"add `{UNSECURED_DESTINATION.name}` to `accept`."
            )
