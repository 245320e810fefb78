"""The worker: all that runs unattended, started and stopped together."""

import logging
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Self

import pyarrow as pa

from builder.model.base import new_id, now
from builder.model.errors import BuilderError, TransientError
from builder.model.runs.state import LiveWorker
from builder.recipes.refresh import outdated, today
from builder.service import loops, triggers
from builder.service.dispatcher import Dispatcher, listen, want_everything
from builder.service.executors import DaskExecutor, Executor, LocalExecutor
from builder.service.links import follow_links
from builder.settings.machine import this_process
from builder.store.client import Hint
from builder.store.names import RENAMES
from builder.store.states import BEAT_SECONDS
from builder.workspace import Workspace

_LOGGER = logging.getLogger("builder.worker")
_UPKEEP_SECONDS = 3600
_CALENDAR_SECONDS = 10
_GRACE_SECONDS = 20
"""How long runs may go on after a stop. One that is cut short is taken up by the next worker."""


class Worker:
    """Works in background threads for as long as its `with` block lasts."""

    def __init__(self, ws: Workspace, dask: str | None = None) -> None:
        self._ws, self._runtime, self._dask = ws, ws.runtime, dask
        self._self = LiveWorker(id=new_id(), process=this_process(), started_at=now())
        self._stop = threading.Event()
        self._anything_changed, self._containers_changed = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        runtime, settings = self._runtime, self._runtime.settings
        self._executor: Executor = (
            DaskExecutor(settings, self._dask, self._self.id) if self._dask else LocalExecutor(settings)
        )
        runtime.store.workers.beat(self._self)
        self._dispatcher = Dispatcher(runtime, self._executor)
        wanted: dict[str, loops.Loop] = {
            "listener": partial(listen, runtime, self._note, self._heard),
            "links": partial(follow_links, runtime, self._executor, self._note, self._containers_changed),
            "dispatcher": self._dispatcher.run,
            "heartbeat": self._beat,
            "calendar": self._watch_the_date,
            "rest": self._rest,
            "upkeep": self._keep_up,
            **triggers.loops(self._ws, self._anything_changed),
        }
        self._threads = [loops.start(name, loop, self._stop) for name, loop in wanted.items()]
        _LOGGER.info("The worker has started.", extra={"event": "worker.started"})
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._heard(Hint())
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            for thread in self._threads:
                thread.join(max(0, deadline - time.monotonic()))
            self._dispatcher.drain(max(0, deadline - time.monotonic()))
        finally:
            self._executor.close()
        with suppress(BuilderError):
            self._runtime.store.workers.leave(self._self.id)
        _LOGGER.info("The worker has stopped.", extra={"event": "worker.stopped"})

    def _heard(self, hint: Hint) -> None:
        """Wake the loops that it may concern. They look only seldom by themselves."""
        self._dispatcher.wake()
        self._anything_changed.set()
        if hint.collection in (None, "containers", RENAMES):
            self._containers_changed.set()

    def _note(self, note: str) -> None:
        if note not in self._self.notes:
            _LOGGER.warning(note, extra={"event": "listener.polling"})
            self._self = self._self.replace(notes=[*self._self.notes, note])

    def _beat(self, stop: threading.Event) -> None:
        while not stop.wait(BEAT_SECONDS):
            self._runtime.store.workers.beat(self._self)

    def _watch_the_date(self, stop: threading.Event) -> None:
        """A recipe that uses `TODAY()` goes out of date at midnight."""
        store, day = self._runtime.store, None
        while not stop.wait(_CALENDAR_SECONDS):
            if day != (present := today(self._runtime)):
                with store.names.fixed():
                    store.recipe_states.want(outdated(self._runtime, store.containers.recipe_inputs()))
                day = present

    def _rest(self, stop: threading.Event) -> None:
        """Give back what the pages have used in this process."""
        idle = self._runtime.settings.worker.idle_seconds
        while not stop.wait(max(1, idle / 4)):
            self._runtime.hyper.rest(idle)
            pa.default_memory_pool().release_unused()

    def _keep_up(self, stop: threading.Event) -> None:
        while True:
            try:
                cleaned = self._ws.clean()
                _LOGGER.info("Cleaned up.", extra={"event": "worker.cleaned", **cleaned.model_dump()})
            except TransientError:
                raise
            except Exception as error:  # It is listed as a problem, and would only fail again at once.
                loops.log_fault(error, "worker.clean_failed")
            if stop.wait(_UPKEEP_SECONDS):
                return
            # No stream tells of an output that somebody has deleted from its target.
            want_everything(self._runtime.store)
