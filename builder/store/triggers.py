"""Saved triggers and their firings. `status` and `data_as_of` are plain fields, which others may set."""

import re
from datetime import datetime, timedelta

from pymongo import IndexModel

from builder.model.base import new_id, now
from builder.model.errors import DamagedError, NotFoundError
from builder.model.triggers import Firing, FiringStatus, Trigger, as_of_text, next_time
from builder.store.base import Document, OwnCollection
from builder.store.names import Naming, Saved

_SAVED = {"body": {"$exists": True}}
_READY = re.compile(r"^\s*ready\s*$", re.IGNORECASE)
_REQUESTED = {"$or": [{"status": _READY}, {"taken": {"$exists": True}}]}


class Triggers(Saved[Trigger]):
    """Only other programs write `ready` here, so it always stands for a request that is not yet a firing."""

    _collection = OwnCollection("triggers")
    _noun, _query = "trigger", _SAVED
    _damage = "The stored trigger `{}` is damaged, so it does not run. Save it again, or delete it."

    def save(self, trigger: Trigger) -> None:
        """Part of a commit. A schedule that stays the same keeps its next time, even one that was missed."""
        fields, old = self._pack(trigger.definition), self.find(trigger.id)
        if old is None or (old.schedule, old.timezone) != (trigger.schedule, trigger.timezone):
            fields["next_at"] = next_time(trigger, now())
        update = {"$set": fields, "$setOnInsert": {"status": "idle", "data_as_of": None}}
        self._collection.update_one({"_id": trigger.id}, update, upsert=True)

    def delete(self, id: str) -> None:
        self._collection.delete_one({"_id": id})

    def requested(self) -> list[str]:
        return list(self._collection.distinct("_id", _REQUESTED | _SAVED))

    def take_request(self, id: str) -> tuple[str, str | None] | None:
        """The id and "data as of" for the firing that a `ready` asks for: the same until `request_stored`."""
        taken = {"id": {"$literal": new_id()}, "data_as_of": "$data_as_of"}
        self._collection.update_one(
            {"_id": id, "status": _READY, "taken": {"$exists": False}, **_SAVED},
            [{"$set": {"status": "running", "taken": taken}}],
        )
        request = (self._collection.find_one({"_id": id}, ["taken"]) or {}).get("taken")
        return (request["id"], as_of_text(request.get("data_as_of"))) if request else None

    def request_stored(self, id: str, firing: str) -> None:
        self._collection.update_one({"_id": id, "taken.id": firing}, {"$unset": {"taken": 1}})

    def report(self, id: str, status: FiringStatus, data_as_of: str | None = None) -> None:
        """Leaves a newer `ready` as it is."""
        fields = {"status": status} | ({"data_as_of": data_as_of} if data_as_of else {})
        self._collection.update_one({"_id": id, "status": {"$not": _READY}}, {"$set": fields})

    def due(self) -> list[tuple[Trigger, datetime]]:
        """Those whose scheduled time has come, each with that time. A damaged one loses its time."""
        found = []
        for document in self._collection.find({"next_at": {"$lte": now()}}):
            if trigger := self._read(document):
                found.append((trigger, document["next_at"]))
            else:
                same = {"_id": document["_id"], "body": document["body"]}
                self._collection.update_one(same, {"$set": {"next_at": None}})
        return found

    def next_due(self) -> datetime | None:
        soonest = self._collection.find_one({"next_at": {"$type": "date"}}, ["next_at"], sort=["next_at"])
        return soonest["next_at"] if soonest else None

    def reschedule(self, trigger: Trigger, fired: datetime) -> None:
        following = next_time(trigger, max(now(), fired))
        self._collection.update_one({"_id": trigger.id, "next_at": fired}, {"$set": {"next_at": following}})

    def _read(self, document: Document) -> Trigger | None:
        status = str(document.get("status")).strip().lower()
        try:
            saved = self._unpack(Trigger, document)
        except DamagedError:
            return None
        return saved.replace(
            status=status if status in ("ready", "running", "triggered", "failed") else "idle",
            data_as_of=as_of_text(document.get("data_as_of")),
        )


_ACTIVE = {"status": {"$in": ["ready", "running"]}}
_QUERIED = {"trigger", "status", "cause", "scripted", "revision", "pause_seconds"}
_NEWEST_FIRST = [("order", -1)]


class Firings(Naming):
    """The queue of firings, which is also their history."""

    _subject = "datasource"
    _keys = "status", "runs", "order", ["trigger", "order"], ["datasource", "ended_at"]
    _collection = OwnCollection("firings", *map(IndexModel, _keys))

    def add(self, firing: Firing) -> Firing:
        """An id is stored once, so whoever is unsure after a crash can add it again."""
        self._collection.update_one({"_id": firing.id}, {"$setOnInsert": self._document(firing)}, upsert=True)
        return self.get(firing.id)

    def advance(self, firing: Firing) -> Firing | None:
        """Store the next state. None if somebody else has stored one since this was read."""
        following = firing.replace(revision=firing.revision + 1)
        unchanged = {"_id": firing.id, "revision": firing.revision}
        stored = self._collection.update_one(unchanged, {"$set": self._document(following)}).matched_count
        return following if stored else None

    def get(self, id: str) -> Firing:
        if (firing := self.find(id)) is None:
            raise NotFoundError(f"There is no firing `{id}`. `hyper-builder firings` lists them.")
        return firing

    def find(self, id: str) -> Firing | None:
        return self._find_one(self._collection, {"_id": {"$eq": id}}, Firing)

    def behind_run(self, run: str) -> Firing | None:
        return self._find_one(self._collection, {"runs": run}, Firing)

    def any_active(self) -> bool:
        return self._collection.find_one(_ACTIVE, ["_id"]) is not None

    def awaits_schedule(self, trigger: str) -> bool:
        return bool(self._collection.find_one({"trigger": trigger, "cause": "schedule", "status": "ready"}))

    def newest(self, trigger: str | None, limit: int | None) -> list[Firing]:
        query = {} if trigger is None else {"trigger": {"$eq": trigger}}
        found = self._collection.find(query, sort=_NEWEST_FIRST, limit=limit or 0)
        return [self._unpack(Firing, document) for document in found]

    def statuses(self) -> dict[str, FiringStatus]:
        """Of the saved triggers that have a firing under way or waiting."""
        active = self._collection.find(_ACTIVE | {"scripted": False}, ["trigger", "status"], sort=["status"])
        return {document["trigger"]: document["status"] for document in active}

    def up_next(self) -> dict[str, str]:
        """For each trigger, the firing to work on now: one that has begun, or else the oldest that may.

        Those that one datasource's publishes have fired go one at a time, whatever their trigger.
        """
        chosen: dict[str, str] = {}
        seen: set[str] = set()
        fields = ["trigger", "status", "datasource", "pause_seconds"]
        for document in self._collection.find(_ACTIVE, fields, sort=[("status", -1), ("order", 1)]):
            datasource = document["datasource"]
            free = datasource is None or (datasource not in seen and not self._pausing(document))
            if free or document["status"] == "running":
                chosen.setdefault(document["trigger"], document["_id"])
            seen.add(datasource)
        return chosen

    def forget(self, before: datetime, keep: int) -> None:
        """Those that ended before this time and are not among their trigger's newest `keep`."""
        for trigger in self._collection.distinct("trigger"):
            if newest_old := self._collection.find_one({"trigger": trigger}, sort=_NEWEST_FIRST, skip=keep):
                old = {"order": {"$lte": newest_old["order"]}, "ended_at": {"$lt": before}}
                self._collection.delete_many({"trigger": trigger, **old})

    def _pausing(self, document: Document) -> bool:
        since = now() - timedelta(seconds=document["pause_seconds"])
        recent = {"datasource": document["datasource"], "ended_at": {"$gt": since}}
        return bool(document["pause_seconds"]) and self._collection.find_one(recent) is not None

    def _document(self, firing: Firing) -> Document:
        return self._pack(
            firing,
            order=firing.created_at.timestamp(),
            runs=[record.run for record in firing.actions if record.run],
            ended_at=firing.ended_at,
            datasource=firing.datasource and self._id(firing.datasource),
            **firing.model_dump(include=_QUERIED),
        )
