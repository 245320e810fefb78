"""The triggers and mappings that a datasource names. They may be saved after it."""

from collections.abc import Collection

from builder.model.definitions.datasource import Datasource
from builder.model.errors import not_found
from builder.store import Store


def unsaved(
    store: Store, datasource: Datasource, triggers: Collection[str] = (), mappings: Collection[str] = ()
) -> list[str]:
    """A sentence for each that is neither stored nor among those given."""
    problems = []
    if datasource.on_publish:
        known = {*triggers, *(trigger.id for trigger in store.triggers.all())}
        problems += unknown("trigger", datasource.on_publish, known)
    if datasource.mappings:
        known = {*mappings, *store.mappings.names()}
        problems += unknown("mapping", datasource.mappings.values(), known)
    return problems


def unknown(noun: str, names: Collection[str], known: Collection[str]) -> list[str]:
    return [str(not_found(noun, name, known)) for name in dict.fromkeys(names) if name not in known]
