"""How definitions differ before and after an operation, for the audit trail."""

import tomli_w

from builder.model.access.audit import AuditEntry, Kind
from builder.model.access.gates import needs_review
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.mappings import Mapping
from builder.model.definitions.revisions import difference
from builder.model.errors import DamagedError, NotFoundError
from builder.model.recipes.recipe import Recipe
from builder.model.triggers.trigger import Trigger
from builder.store import Store


class _Damaged:
    """A definition that is there, and has no text."""


Definition = Datasource | Mapping | Recipe | Trigger | _Damaged

_LONGEST_DIFF = 50_000


def describe(
    store: Store, entry: AuditEntry, old: Definition | None, new: Definition | None
) -> AuditEntry | None:
    """The entry, with what has changed. None if nothing has."""
    diff = _difference(old, new)
    if not diff and (old is None) == (new is None):
        return None
    if len(diff) > _LONGEST_DIFF:
        diff = f"{diff[:_LONGEST_DIFF]}\n(The rest is left out.)"
    if old is None or new is None:
        entry = entry.replace(action="created" if old is None else "deleted")
    if isinstance(new, Datasource):
        harmless = isinstance(old, Datasource) and not needs_review(old, new)
        entry = entry.replace(revision=store.definitions.revision(entry.name), harmless=harmless)
    return entry.replace(diff=diff)


def find(store: Store, kind: Kind, name: str) -> Definition | None:
    """A container's definition is its recipe."""
    if kind == "container":
        return container.recipe if (container := store.containers.find(name)) else None
    if kind == "mapping":
        return store.mappings.find(name)
    try:
        return store.triggers.get(name) if kind == "trigger" else store.definitions.get(name)
    except NotFoundError:
        return None
    except DamagedError:
        return _Damaged()


def _difference(old: Definition | None, new: Definition | None) -> str:
    if not isinstance(old or new, Mapping):
        return difference(_text(old), _text(new))
    was, now = (each.entries if isinstance(each, Mapping) else {} for each in (old, new))
    lines = []  # A mapping can be far too long for a diff of its text.
    for raw in (raw for raw in was | now if was.get(raw) != now.get(raw)):
        lines += [f"{sign}{raw!r} = {side[raw]!r}" for sign, side in (("-", was), ("+", now)) if raw in side]
    return "\n".join(lines)


def _text(definition: Definition | None) -> str:
    if isinstance(definition, Trigger):
        return tomli_w.dumps(definition.definition.model_dump(exclude_defaults=True))
    return definition.to_toml() if isinstance(definition, Datasource | Recipe) else ""
