"""Who holds each datasource, what is live, whether a sync is due, and which workers live.

All times are the server's, so workers' clocks need not agree.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Unpack

from pymongo import UpdateOne
from pymongo.database import Database

from builder.model.names import Renamable
from builder.model.runs.state import DeliveryRecord, LiveWorker, Process, State, StateChange
from builder.settings.machine import known_dead
from builder.store.base import FORMAT, Document, OwnCollection, Repository, check_format, pack, unpack
from builder.store.names import Names, Naming

_LEASED = {"$gt": ["$lease_until", "$$NOW"]}
_FIELDS = dict.fromkeys([*State.model_fields, "format"], 1) | {
    "leased": _LEASED,
    "silent_since": {"$cond": [_LEASED, "$silent_since", None]},
}


def _from_now(seconds: float) -> Document:
    return {"$add": ["$$NOW", round(seconds * 1000)]}


def _passed(field: str) -> Document:
    """True for a time that has come, and for one that is not set."""
    return {"$lte": [f"${field}", "$$NOW"]}


class States(Naming):
    def __init__(
        self, database: Database[Document], names: Names, collection: str, subject: Renamable | None = None
    ) -> None:
        super().__init__(database, names)
        self._collection, self._subject = database[collection], subject

    def get(self, name: str) -> State:
        return _state(name, self._collection.find_one({"_id": self._id(name)}, _FIELDS) or {})

    def all(self) -> dict[str, State]:
        found = (_state(self._name(each["_id"]), each) for each in self._collection.find({}, _FIELDS))
        return {state.name: state for state in found}

    def set(self, name: str, **fields: Unpack[StateChange]) -> None:
        self._collection.update_one({"_id": self._id(name)}, {"$set": fields})

    def delete(self, name: str) -> None:
        self._collection.delete_one({"_id": self._id(name)})

    def acquire(self, name: str, token: str, owner: Process, seconds: float) -> bool:
        # An upsert cannot have $expr in its filter, so the document is made first.
        self._collection.update_one(
            {"_id": self._id(name)}, {"$setOnInsert": {"format": FORMAT}}, upsert=True
        )
        lease = {
            "token": {"$literal": token},
            "owner": {"$literal": owner.model_dump()},
            "lease_until": _from_now(seconds),
            "silent_since": None,
        }
        free = {"_id": self._id(name), "$expr": _passed("lease_until")}
        return bool(self._collection.update_one(free, [{"$set": lease}]).matched_count)

    def renew(self, name: str, token: str, seconds: float) -> bool:
        update = [{"$set": {"lease_until": _from_now(seconds)}}]
        return bool(
            self._collection.update_one({"_id": self._id(name), "token": token}, update).matched_count
        )

    def release(self, name: str, token: str) -> None:
        self._collection.update_one(
            {"_id": self._id(name), "token": token}, {"$unset": {"token": 1, "lease_until": 1}}
        )

    def holders(self) -> list[tuple[str, str, Process]]:
        """The datasource, token and owner of each lease that has not run out."""
        leases = self._collection.find({"$expr": _LEASED}, ["token", "owner"])
        return [(self._name(lease["_id"]), lease["token"], Process(**lease["owner"])) for lease in leases]

    def expire(self, token: str) -> None:
        """End a dead holder's lease. Its token stays, as the sign that work was left unfinished."""
        self._collection.update_one({"token": token}, {"$unset": {"lease_until": 1}})

    def set_fenced(self, name: str, token: str, **fields: Any) -> bool:
        """Write only while `token` is the newest lease."""
        return (
            self._collection.update_one(
                {"_id": self._id(name), "token": token}, {"$set": fields}
            ).matched_count
            > 0
        )

    def want(self, names: Iterable[str], *, at_once: bool = False) -> None:
        """Ask for a sync. Unless `at_once`, it waits for the changes to pause."""
        fields: Document = {
            "format": {"$ifNull": ["$format", FORMAT]},
            "wanted": {"$add": [{"$ifNull": ["$wanted", 0]}, 1]},
            "first_wanted": {"$ifNull": ["$first_wanted", "$$NOW"]},
            "last_wanted": "$$NOW",
        }
        if at_once:
            fields["sync_at"] = "$$NOW"
        if updates := [UpdateOne({"_id": id}, [{"$set": fields}], upsert=True) for id in self._ids(names)]:
            self._collection.bulk_write(updates)

    def due(self, quiet: float, max_delay: float) -> list[str]:
        """Datasources that nobody holds and that need a sync; those that people wait for come first."""
        settled = [
            {"$lte": ["$last_wanted", _from_now(-quiet)]},
            {"$lte": ["$first_wanted", _from_now(-max_delay)]},
        ]
        changed = {"$gt": [{"$ifNull": ["$wanted", 0]}, {"$ifNull": ["$done", 0]}]}
        reasons = [
            {"$and": [changed, {"$or": settled}]},
            {"$and": ["$sync_at", _passed("sync_at")]},
            {"$and": ["$token"]},
        ]
        query = {"$expr": {"$and": [_passed("lease_until"), {"$or": reasons}]}}
        found = self._collection.find(query, ["_id"], sort=[("sync_at", -1), ("first_wanted", 1)])
        return self._names_of(document["_id"] for document in found)

    def begin_sync(self, name: str, token: str) -> None:
        """Changes from now on start a burst of their own, and requests from now on a sync of their own."""
        self._collection.update_one(
            {"_id": self._id(name), "token": token}, {"$unset": {"first_wanted": 1, "sync_at": 1}}
        )

    def sync_at(self, name: str, at: datetime) -> None:
        self._collection.update_one({"_id": self._id(name)}, {"$min": {"sync_at": at}})


def _state(name: str, document: Document) -> State:
    check_format(document)
    fields = {field: value for field, value in document.items() if field not in ("_id", "format")}
    deliveries = [DeliveryRecord.model_validate_json(text) for text in fields.pop("deliveries", {}).values()]
    return State(name=name, deliveries=deliveries, **fields)


BEAT_SECONDS = 3
_SILENT_TOO_LONG = {"$lt": ["$seen_at", {"$subtract": ["$$NOW", 7 * BEAT_SECONDS * 1000]}]}


class Workers(Repository):
    """Their heartbeats."""

    _collection = OwnCollection("workers")

    def beat(self, worker: LiveWorker) -> None:
        update = {"$set": pack(worker), "$currentDate": {"seen_at": True}}
        self._collection.update_one({"_id": worker.id}, update, upsert=True)

    def recent(self) -> list[LiveWorker]:
        """Those that were heard from lately, and are not known to have died since."""
        heard = (unpack(LiveWorker, d) for d in self._collection.find({"$expr": {"$not": _SILENT_TOO_LONG}}))
        return [worker for worker in heard if not known_dead(worker.process)]

    def leave(self, id: str) -> None:
        """Also forgets those that have died."""
        self._collection.delete_many({"$or": [{"_id": id}, {"$expr": _SILENT_TOO_LONG}]})
