"""The connection to MongoDB, with the server's clock and its change streams."""

import atexit
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, timedelta
from typing import Any, NamedTuple

from pymongo import MongoClient, ReadPreference, monitoring
from pymongo.change_stream import ChangeStream
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import ConfigurationError, OperationFailure, PyMongoError

from builder.model.base import correct_clock, now
from builder.model.errors import BuilderError, SettingsError
from builder.store.base import Document, translated
from builder.store.embedded import EmbeddedServer

_EVERY_SECONDS = 60
_RESOLUTION = timedelta(milliseconds=1)
_LOCK = threading.Lock()

_NO_STREAM = {13: "its user may not open one", 166: "it is a view", 40573: "it is a standalone server"}
_WRONG_PASSWORD = 18
_AWAIT_MS = 1000


def open_client(
    uri: str, listeners: list[monitoring.ServerHeartbeatListener] | None = None
) -> MongoClient[Document]:
    """Whatever the URI asks for, what is acknowledged survives a failover and what is read is the newest."""
    options: dict[str, Any] = {"w": "majority", "read_preference": ReadPreference.PRIMARY}
    if "serverselectiontimeoutms" not in uri.lower():
        options["serverSelectionTimeoutMS"] = 15_000
    # Errors about a URI can quote it, password and all. Connecting later keeps faults of DNS apart from them.
    try:
        return MongoClient(uri, tz_aware=True, connect=False, event_listeners=listeners or [], **options)
    except (ConfigurationError, ValueError):
        raise SettingsError(
            "The MongoDB URI cannot be used. It should look like "
            "mongodb://user:password@host:27017/database, with special characters in the password "
            "percent-encoded."
        ) from None


def skip_wait_at_exit() -> None:
    """For a process that closes its clients. The driver would wait half a second for their sleeping threads.

    Its hook is private. If a release renames it, only the wait comes back.
    """
    with suppress(ImportError):
        from pymongo.synchronous.monitor import _shutdown_resources

        atexit.unregister(_shutdown_resources)


class Reviver(monitoring.ServerHeartbeatListener):
    """Restarts a crashed embedded server while the driver waits for it, so callers only notice a pause."""

    def __init__(self, server: EmbeddedServer, closed: threading.Event) -> None:
        self._server, self._closed = server, closed
        self._busy = threading.Lock()

    def started(self, event: monitoring.ServerHeartbeatStartedEvent) -> None:
        pass

    def succeeded(self, event: monitoring.ServerHeartbeatSucceededEvent) -> None:
        pass

    def failed(self, event: monitoring.ServerHeartbeatFailedEvent) -> None:
        # Closing the client also ends its heartbeat with a failure.
        if not self._closed.is_set() and self._busy.acquire(blocking=False):
            threading.Thread(target=self._revive, name="revive-mongod", daemon=True).start()

    def _revive(self) -> None:
        try:
            with suppress(BuilderError, OSError):
                self._server.revive()
        finally:
            self._busy.release()


def follow_clock(client: MongoClient[Document], closed: threading.Event) -> None:
    with translated():
        _compare(client)
    threading.Thread(target=_keep_comparing, args=[client, closed], name="clock", daemon=True).start()


def _keep_comparing(client: MongoClient[Document], closed: threading.Event) -> None:
    while not closed.wait(_EVERY_SECONDS):
        with suppress(PyMongoError):
            _compare(client)


def _compare(client: MongoClient[Document]) -> None:
    """Ours is moved only if the server's time is not between question and answer, so delays move nothing."""
    client.admin.command("ping")  # Waits for a server that is away, before the lock is taken.
    with _LOCK:
        asked = now()
        theirs = client.admin.command("isMaster")["localTime"].replace(tzinfo=UTC)
        answered = now()
        if not asked - _RESOLUTION <= theirs <= answered:
            correct_clock(theirs - answered)


class NoStreamError(BuilderError):
    """This source has no change stream, so it has to be polled. The message says why."""


class Hint(NamedTuple):
    """A document has changed. With no collection, anything may have."""

    collection: str | None = None
    id: str | None = None


def hints(
    source: Database[Document] | Collection[Document], stop: threading.Event, collections: Sequence[str] = ()
) -> Iterator[Hint]:
    """Each time the stream opens, anything may have changed. So no place in it has to be remembered."""
    pipeline: list[Document] = [{"$match": {"ns.coll": {"$in": collections}}}] if collections else []
    pipeline.append({"$project": {"ns.coll": 1, "documentKey": 1, "operationType": 1}})
    while not stop.is_set():
        with translated(), _open_stream(source, pipeline) as stream:
            yield Hint()
            try:
                while stream.alive and not stop.is_set():
                    if event := stream.try_next():
                        key = event.get("documentKey")  # A drop or a rename has none.
                        yield Hint(event["ns"]["coll"], str(key["_id"])) if key else Hint()
            except OperationFailure as error:
                if not error.has_error_label("NonResumableChangeStreamError"):
                    raise


def _open_stream(
    source: Database[Document] | Collection[Document], pipeline: list[Document]
) -> ChangeStream[Document]:
    """DocumentDB, Atlas and others each refuse a stream with a code of their own, and polling suits all."""
    try:
        return source.watch(pipeline, max_await_time_ms=_AWAIT_MS)
    except OperationFailure as error:
        if error.code == _WRONG_PASSWORD or error.has_error_label("ResumableChangeStreamError"):
            raise
        reason = _NO_STREAM.get(error.code or 0, f"the server refuses one with error {error.code}")
        raise NoStreamError(reason) from None
