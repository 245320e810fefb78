"""Giving a container or a datasource another name. Nothing else changes, and nothing is built again."""

from builder.model.access.audit import AuditEntry
from builder.model.base import require_name
from builder.model.codes import RENAMED
from builder.model.errors import ConflictError
from builder.model.findings import Finding
from builder.model.names import Renamable, Rename
from builder.model.renaming import Renaming
from builder.model.triggers import Trigger
from builder.model.wording import listing
from builder.runtime.lease import commit
from builder.runtime.runtime import Runtime
from builder.settings.sections import InboxSettings
from builder.store import Store
from builder.store.commits import Commit


def rename(runtime: Runtime, kind: Renamable, old: str, new: str, entry: AuditEntry) -> None:
    """Loads, runs and refreshes that are under way go on. Read the result within `Names.anew`."""
    require_name(new)
    store = runtime.store

    def require_free() -> None:
        if kind == "container":
            store.containers.get(old)
            taken = [name for name in store.containers.names() if name == new]
        else:
            store.definitions.get(old)
            taken = [name for name in store.definitions.names() if name.casefold() == new.casefold()]
        if others := [name for name in taken if name != old]:
            raise ConflictError(f"There is a {kind} `{others[0]}` already, so `{old}` was not renamed.")

    def checked() -> Commit:
        with store.names.anew():
            require_free()
            record = Rename.of(store.names.history.number + 1, kind, old, new)
            return Commit(rename=record, triggers=_awaiting(store, record), audit=[entry])

    require_free()
    for inbox in runtime.settings.inboxes:  # No worker may have seen them yet.
        with_present_names(store, inbox)
    if old != new:
        commit(runtime, checked)


def _awaiting(store: Store, rename: Rename) -> list[Trigger]:
    """Those that refresh a deleted container of the new name. Saved again, they mean its next bearer."""
    if rename.kind != "container":
        return []
    found = [each for each in store.triggers.all() if any(a.refresh == rename.new for a in each.actions)]
    return Renaming({(rename.kind, rename.old): rename.new}).of(found)


def notes_on_old_name(runtime: Runtime, old: str, new: str) -> list[Finding]:
    """Where a renamed container's old name lives on."""
    store, inboxes = runtime.store, runtime.settings.inboxes
    notes = [
        f"The inbox `{inbox.watch().name}` still works with the renamed container. Change the name to "
        f"`{new}` in its settings."
        for inbox in inboxes
        if with_present_names(store, inbox).container == new != inbox.container
    ]
    users = filter(None, map(store.definitions.find, store.definitions.using(container=new)))
    if labelled := [user.name for user in users if any(source.label == old for source in user.sources)]:
        notes.append(
            f"In {listing(labelled)}, `container_id` stays `{old}`, which is now the source's `label`."
        )
    return list(map(RENAMED.note, notes))


def with_present_names(store: Store, inbox: InboxSettings) -> InboxSettings:
    """An inbox stays with the container or datasource that its settings named when it was first seen."""
    kind: Renamable = "container" if inbox.container else "datasource"
    return inbox.replace(**{kind: store.watches.subject(inbox.watch(), kind, getattr(inbox, kind))})
