"""The audit trail, which outlives what it tells of, and the sign-ins that have been ended."""

import re
from datetime import datetime
from typing import get_args

from pymongo import IndexModel

from builder.model.access.audit import AuditEntry, AuditKind
from builder.model.base import digest, now
from builder.model.names import Renamable
from builder.store.base import FORMAT, Document, OwnCollection
from builder.store.names import Naming

_COOKIE_SECONDS = 31 * 24 * 3600
"""No sign-in lasts longer."""
_RENAMABLE: dict[str, Renamable] = {kind: kind for kind in get_args(Renamable)}


class Audit(Naming):
    """An entry's `name` field has its subject's id, or the last name once that has been deleted."""

    _entries = OwnCollection("audit_trail_entries", IndexModel("order"), IndexModel(["name", "order"]))
    _sign_outs = OwnCollection("ended_sign_ins", IndexModel("at", expireAfterSeconds=_COOKIE_SECONDS))

    def add(self, entry: AuditEntry) -> None:
        """Once, even if a commit that was cut short is repeated."""
        fields = self._pack(entry, order=entry.at.timestamp(), actor=entry.actor, **self._about(entry))
        same = {"_id": digest(entry.model_dump_json())}
        self._entries.update_one(same, {"$setOnInsert": fields}, upsert=True)
        self.note_deletion(entry)

    def note_deletion(self, entry: AuditEntry) -> None:
        """If the entry ends or begins the life of a name, earlier ones are not about its next bearer."""
        if entry.action == "deleted" or entry.revision == 1:
            earlier = {"$lte" if entry.action == "deleted" else "$lt": entry.at.timestamp()}
            query = self._about(entry) | {"order": earlier, "deleted": None}
            self._entries.update_many(query, {"$set": {"deleted": True, "name": entry.name}})

    def newest(
        self,
        *,
        kind: AuditKind | None = None,
        name: str | None = None,
        actor: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
        loosely: bool = False,
    ) -> list[AuditEntry]:
        """`loosely` takes any part of a name, a former name or an actor, in any letter case."""
        wanted = {"kind": kind, "actor": actor}
        query: Document = {field: {"$eq": value} for field, value in wanted.items() if value is not None}
        if loosely and actor:
            query["actor"] = re.compile(re.escape(actor), re.IGNORECASE)
        if name is not None:
            query["$or"] = self._named(name, loosely)
        if since:
            query["order"] = {"$gt": since.timestamp()}
        return list(map(self._read, self._entries.find(query, sort=[("order", -1)], limit=limit or 0)))

    def _about(self, entry: AuditEntry) -> Document:
        return {"kind": entry.kind, "name": self._id(entry.name, _RENAMABLE.get(entry.kind))}

    def _named(self, name: str, loosely: bool) -> list[Document]:
        """An id is the name of its bearer, unless a rename has had to do with either."""
        history, pattern = self._names.history, re.compile(re.escape(name), re.IGNORECASE)
        names = history.changes(0, history.number)
        known = [*names.items(), *(((r.kind, id), r.old) for r, id in history.bearers() if loosely)]
        found = [key for key, each in known if (pattern.search(each) if loosely else each == name)]
        by_name: Document = {"name": pattern if loosely else {"$eq": name}}
        by_name |= {"$nor": list(map(_living, names))} if names else {}
        return [by_name, *map(_living, found)]

    def _read(self, document: Document) -> AuditEntry:
        name = self._name(document["name"], _RENAMABLE.get(document["kind"]))
        return self._unpack(AuditEntry, document).replace(
            present_name=None if "deleted" in document else name
        )

    def sign_out(self, sign_in: str) -> None:
        self._sign_outs.replace_one({"_id": sign_in}, {"format": FORMAT, "at": now()}, upsert=True)

    def has_signed_out(self, sign_in: str) -> bool:
        return self._sign_outs.find_one({"_id": sign_in}) is not None


def _living(subject: tuple[Renamable, str]) -> Document:
    return {"kind": subject[0], "name": subject[1], "deleted": None}
