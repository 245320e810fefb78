"""Changes to many documents that happen all together or not at all.

A replica set has transactions. On a standalone server the change is noted first, and nobody reads a container
or a definition while the note is there. If its writer has died, the reader finishes the change.
"""

import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING

from pymongo.errors import PyMongoError

from builder.model.access.audit import AuditEntry
from builder.model.base import Frozen, new_id, now
from builder.model.containers.container import Container
from builder.model.definitions.containers import Retention
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.mappings import Mapping
from builder.model.definitions.parameters import Parameter
from builder.model.errors import BuilderError, ConflictError, TransientError
from builder.model.names import NameHistory, Rename
from builder.model.recipes.recipe import Refresh
from builder.model.runs.state import Process
from builder.model.triggers import Trigger
from builder.store.base import FORMAT, OwnDatabase, Repository, pack, unpack
from builder.store.definitions import AppliedMapping

if TYPE_CHECKING:
    from builder.store import Store

_ABANDONED_AFTER = timedelta(seconds=5)
_WRITER: ContextVar[str | None] = ContextVar("writer", default=None)


class Commit(Frozen):
    """All that is to be stored. Writing it again changes nothing more."""

    rename: Rename | None = None
    mappings: list[Mapping] = []
    parameters: list[Parameter] = []
    applied: dict[str, AppliedMapping] = {}
    containers: list[Container] = []
    retentions: list[Retention] = []
    refreshes: list[Refresh] = []
    datasources: list[str] = []
    """As TOML, which keeps the types of constants."""
    triggers: list[Trigger] = []
    audit: list[AuditEntry] = []
    actor: str = ""
    renames: int = 0
    """How many had been made, with its own, when it had these names."""


class Commits(Repository):
    def __init__(self, database: OwnDatabase, store: "Store") -> None:
        super().__init__(database)
        self._store, self._noted = store, database["commits_under_way"]
        if store.standalone:
            for each in store.containers, store.mappings, store.parameters, store.definitions, store.triggers:
                each.before_call = self._wait

    def make(self, prepare: Callable[[], Commit], by: Process) -> None:
        """`prepare` checks and reads, and may be called again. Callers take turns under a lease."""
        if self._store.standalone:
            commit, writer = self._checked(prepare()), new_id()
            self._noted.insert_one(pack(commit, _id="commit", writer=writer, at=now()))
            return self._finish(commit, writer)

        def attempt(_: object) -> None:
            try:
                self._write(self._checked(prepare()))
            except TransientError as error:  # The driver tries again only for its own errors.
                raise error.__cause__ if isinstance(error.__cause__, PyMongoError) else error from None

        with self.database.client.start_session() as session:
            note = {"format": FORMAT, "by": by.model_dump(), "session": session.session_id}
            self._noted.replace_one({"_id": "transaction"}, note, upsert=True)
            with session.bind():
                return session.with_transaction(attempt)

    def give_up(self, dead: Process) -> None:
        """MongoDB would keep the documents of its transaction locked for another minute."""
        if noted := self._noted.find_one_and_delete({"_id": "transaction", "by": dead.model_dump()}):
            self.database.client.admin.command("killSessions", [noted["session"]])

    def _checked(self, commit: Commit) -> Commit:
        """What its definitions name may have been deleted since they were checked."""
        if commit.rename:  # It saves nothing that was not there before.
            return commit.replace(renames=commit.rename.number)
        store, saved = self._store, list(map(Datasource.from_toml, commit.datasources))
        actions = [action for trigger in commit.triggers for action in trigger.actions]
        containers = {name for each in saved for name in each.containers} | {a.refresh for a in actions}
        containers |= {each.name for each in commit.retentions}
        containers -= {*store.containers.names(), *(each.name for each in commit.containers)}
        built = {a.build for a in actions} - {*store.definitions.names(), *(d.name for d in saved)}
        if gone := next(filter(None, containers | built), None):
            raise ConflictError(f"`{gone}` has just been deleted. Nothing was saved.")
        store.names.require_unmoved("datasource", [each.name for each in saved])
        stored = store.containers.ids()
        store.names.require_unmoved("container", [c.name for c in commit.containers if c.name not in stored])
        return commit.replace(renames=store.names.history.number)

    def _wait(self) -> None:
        if writer := _WRITER.get():
            if not self._noted.update_one({"writer": writer}, {"$set": {"at": now()}}).matched_count:
                raise TransientError("This process stalled, and another is finishing its change.")
            return
        while self._noted.find_one({"_id": "commit"}, ["_id"]):
            abandoned, writer = {"at": {"$lt": now() - _ABANDONED_AFTER}}, new_id()
            if noted := self._noted.find_one_and_update(abandoned, {"$set": {"writer": writer, "at": now()}}):
                self._finish(unpack(Commit, noted), writer)
            else:
                time.sleep(0.05)

    def _finish(self, commit: Commit, writer: str) -> None:
        token = _WRITER.set(writer)
        try:
            self._write(commit)
        except BuilderError as error:
            if not error.retryable:  # Or it would stop every reader for good.
                self._noted.delete_one({"writer": writer})
            raise
        finally:
            _WRITER.reset(token)
        self._noted.delete_one({"writer": writer})

    def _write(self, commit: Commit) -> None:
        store, rename = self._store, commit.rename
        if rename:
            store.renames.add(rename)
        with store.names.anew(NameHistory(store.renames.history().renames[: commit.renames])):
            if rename and rename.kind == "datasource":
                store.definitions.claim(rename.new)
            self._save(commit)

    def _save(self, commit: Commit) -> None:
        store = self._store
        for mapping in commit.mappings:
            store.mappings.put(mapping)
        for parameter in commit.parameters:
            store.parameters.save(parameter)
        for name, applied in commit.applied.items():
            store.applied.save(name, applied)
        for container in commit.containers:
            store.containers.put(container)
        for retention in commit.retentions:
            store.retentions.save(store.containers.get(retention.name).lineage, retention.keep_days)
        for refresh in commit.refreshes:
            store.refreshes.save(refresh)
        for text in commit.datasources:
            store.definitions.save(Datasource.from_toml(text), commit.actor)
        for trigger in commit.triggers:
            store.triggers.save(trigger)
        for entry in commit.audit:
            revised = entry.kind == "datasource" and entry.diff
            revision = store.definitions.revision(entry.name) if revised else None
            store.audit.add(entry.replace(revision=revision))
