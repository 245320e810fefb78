"""What workers remember of what they watch, and which problems people have been told of."""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from pymongo import IndexModel

from builder.model.alerts import Notice, Problem
from builder.model.base import digest, now
from builder.model.containers.container import Container
from builder.model.errors import DamagedError
from builder.model.names import Renamable
from builder.model.runs.state import Process
from builder.model.signal_rows import TakenRow
from builder.model.triggers import FailedFile, Firing, Health, LoadedFile, LoadedFiles
from builder.store.base import FORMAT, Document, OwnCollection, check_format, pack, unpack
from builder.store.names import Naming

_KEPT_FAILURES = 200


class Watches(Naming):
    """Of signal tables, inboxes, links, failing triggers and the clean-up."""

    _health = OwnCollection("watches")
    _taken = OwnCollection("taken_signal_rows")

    def checked(self, watch: Health, by: Process, error: str | None) -> None:
        self._set(watch, checked_at=now(), error=error, process=by.model_dump())

    def handled(self, watch: Health, outcome: str, *, failed: bool) -> None:
        self._set(watch, latest=outcome, latest_failed=failed, latest_at=now())

    def file_failed(self, inbox: Health, name: str, outcome: str) -> None:
        earlier = self.health(inbox, []).failed_files
        files = [
            *(file for file in earlier if file.name != name),
            FailedFile(name=name, outcome=outcome, at=now()),
        ]
        is_new = {"failed_at": now()} if len(files) > len(earlier) else {}
        kept = [file.model_dump() for file in files[-_KEPT_FAILURES:]]
        self._set(inbox, unresolved=True, failed_files=kept, **is_new)

    def resolve(self, watch: Health, names: Collection[str] | None = None) -> None:
        """The failed files of these names, or else all."""
        same = {"_id": digest(watch.kind, watch.name)}
        mended = {} if names is None else {"name": {"$in": list(names)}}
        self._health.update_one(same, {"$pull": {"failed_files": mended}})
        self._health.update_one(
            same | {"failed_files.0": {"$exists": False}}, {"$set": {"unresolved": False}}
        )

    def health(self, watch: Health, live: list[Process]) -> Health:
        """`watch` with what has been recorded of it."""
        document = self._health.find_one({"_id": digest(watch.kind, watch.name)}) or {}
        check_format(document)
        watched = "process" in document and Process(**document["process"]) in live
        recorded = {name: document[name] for name in Health.model_fields if name in document}
        return Health.model_validate(dict(watch) | recorded | {"watched": watched})

    def subject(self, inbox: Health, kind: Renamable, written: str) -> str:
        """The present name of what the inbox's settings meant by this one when it was first seen."""
        same = {"_id": digest("subject", inbox.name, kind, written)}
        known, history = self._health.find_one(same), self._names.history
        if known and not history.is_spare(name := history.name(kind, known["subject"][1])):
            return name
        # It is new, or meant nothing until a rename gave this name to something.
        fields = {"format": FORMAT, "subject": [kind, history.id(kind, written)]}
        self._health.replace_one(same, fields, upsert=True)
        return written

    def forget_subject(self, kind: Renamable, name: str) -> None:
        """Inboxes that had it go by the name in their settings again."""
        self._health.delete_many({"subject": [kind, self._id(name, kind)]})

    def loaded(self, inbox: Health) -> list[LoadedFile]:
        """A damaged record counts as none: it only serves to notice a copy that goes on."""
        document = self._health.find_one({"_id": digest("loaded", inbox.name)})
        with suppress(DamagedError):
            return unpack(LoadedFiles, document).files if document else []
        return []

    def save_loaded(self, inbox: Health, files: list[LoadedFile]) -> None:
        fields = pack(LoadedFiles(files=files))
        self._health.replace_one({"_id": digest("loaded", inbox.name)}, fields, upsert=True)

    def link_failed(self, container: Container, error: str) -> None:
        fields = {"format": FORMAT, "version": container.id, "link_error": error}
        self._health.replace_one({"_id": digest("link", container.lineage)}, fields, upsert=True)

    def link_read(self, container: Container) -> None:
        self._health.delete_many({"version": container.id})

    def link_errors(self) -> dict[str, str]:
        """By the id of the container's version, so that any newer version ends the fault."""
        return {d["version"]: d["link_error"] for d in self._health.find({"link_error": {"$exists": True}})}

    def trigger_failed(self, firing: Firing) -> None:
        fields = self._pack(firing, failed_trigger=firing.trigger)
        self._health.replace_one({"_id": digest("trigger", firing.trigger)}, fields, upsert=True)

    def trigger_recovered(self, trigger: str) -> None:
        self._health.delete_one({"_id": digest("trigger", trigger)})

    def failed_firings(self) -> list[Firing]:
        """The last failure of each trigger that has not recovered."""
        found = self._health.find({"failed_trigger": {"$exists": True}})
        return [self._unpack(Firing, document) for document in found]

    def clean_up_ended(self, error: str | None) -> None:
        self._health.replace_one({"_id": digest("clean-up")}, {"format": FORMAT, "error": error}, upsert=True)

    def clean_up_error(self) -> str | None:
        """That of the last clean-up."""
        return (self._health.find_one({"_id": digest("clean-up")}) or {}).get("error")

    def taken(self, table: str) -> list[TakenRow]:
        return [unpack(TakenRow, document) for document in self._taken.find({"table": table})]

    def save_taken(self, row: TakenRow) -> None:
        self._taken.replace_one({"_id": row.id}, pack(row, table=row.table), upsert=True)

    def drop_taken(self, row: TakenRow) -> None:
        self._taken.delete_one({"_id": row.id})

    def _set(self, watch: Health, **fields: object) -> None:
        update = {"$set": {"format": FORMAT, **fields}}
        self._health.update_one({"_id": digest(watch.kind, watch.name)}, update, upsert=True)


_KEPT_SECONDS = 3 * 24 * 3600
_SENDING = timedelta(minutes=2)
"""After this long, whoever took a notice is assumed to have died."""


class Notices(Naming):
    """The problems that people have been told of, and the notices that have not reached them yet."""

    _announced = OwnCollection("alerts_announced")
    _outbox = OwnCollection("alert_outbox", IndexModel("created_at", expireAfterSeconds=_KEPT_SECONDS))

    def announced(self) -> list[Problem]:
        return [self._unpack(Problem, document) for document in self._announced.find()]

    def open(self, problem: Problem) -> bool:
        """True for only one of the processes that try, and again for each further occasion."""
        same, fields = self._key(problem), self._pack(problem, occasion=problem.occasion)
        if self._announced.update_one(same, {"$setOnInsert": fields}, upsert=True).did_upsert:
            return True
        earlier = same | {"occasion": {"$ne": problem.occasion}}
        return bool(problem.occasion and self._announced.update_one(earlier, {"$set": fields}).matched_count)

    def close(self, problem: Problem) -> bool:
        """True for only one of the processes that try."""
        return bool(self._announced.delete_one(self._key(problem)).deleted_count)

    def add(self, notice: Notice) -> None:
        at = now()
        fields = pack(notice, destination=notice.destination, created_at=at, order=at.timestamp())
        self._outbox.insert_one(fields | {"_id": notice.id, "failures": 0, "retry_at": at, "taken_until": at})

    def due(self) -> list[str]:
        """The destinations whose oldest notice is to be tried now."""
        oldest_last = self._outbox.find({}, ["destination", "retry_at"], sort=[("order", -1)])
        times = {document["destination"]: document["retry_at"] for document in oldest_last}
        return [destination for destination, at in times.items() if at <= now()]

    def take(self, destination: str) -> tuple[Notice, int] | None:
        """Its oldest notice and how often that has failed, unless another process is sending it."""
        oldest = self._outbox.find_one({"destination": destination}, ["_id"], sort=[("order", 1)])
        taken = oldest and self._outbox.find_one_and_update(
            {"_id": oldest["_id"], "taken_until": {"$lte": now()}},
            {"$set": {"taken_until": now() + _SENDING}},
        )
        return (unpack(Notice, taken), taken["failures"]) if taken else None

    def put_back(self, notice: Notice, pause: timedelta) -> None:
        """It keeps its place in the queue, also if it has fewer recipients now."""
        fields = pack(notice, retry_at=now() + pause, taken_until=now())
        self._outbox.update_one({"_id": notice.id}, {"$set": fields, "$inc": {"failures": 1}})

    def remove(self, notice: Notice) -> None:
        self._outbox.delete_one({"_id": notice.id})

    def waiting(self) -> int:
        return self._outbox.count_documents({})

    def _key(self, problem: Problem) -> Document:
        return {"_id": self._names.as_ids().of(problem).id}
