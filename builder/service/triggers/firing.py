"""Carrying out firings. Each step is stored before it is taken, so another worker can go on from there."""

import logging
import time
from threading import Event, Thread

from builder.model.base import new_id, now, silent
from builder.model.errors import BuilderError, DamagedError, NotFoundError, described
from builder.model.runs.plan import waiting_reason
from builder.model.runs.run import LeaseLostError, Run
from builder.model.triggers import Action, ActionRecord, ActionStatus, Firing, FiringStatus
from builder.recipes.refresh import refresh
from builder.runtime.context import acting, system_user
from builder.runtime.lease import try_lease
from builder.runtime.runtime import Runtime
from builder.service.loops import log_fault
from builder.service.triggers.commands import run_command
from builder.workspace import Workspace
from builder.workspace.problems import announce

_LOGGER = logging.getLogger("builder.triggers")
_Ending = tuple[ActionStatus, str]
_ENDINGS: dict[str, ActionStatus] = {"published": "done", "waiting": "waiting", "held": "waiting"}
_BUSY_SECONDS = 0.2
_BURST_SECONDS = 0.05
_MOST_THREADS = 32
_POLL_SECONDS = 0.1
_RETRY_UNITS = 4
"""In units of `retry_seconds`: long enough for the worker's first two retries of a transient error."""
_CUT_SHORT = (
    "The worker died or lost MongoDB while this command ran, so its outcome is unknown. "
    "It was not started a second time. Check what it did, and fire the trigger again if need be."
)


def _why_it_stops(action: Action) -> str | None:
    """Later actions would spread old data if one that brings new data has not succeeded."""
    if action.build:
        return f"The build of {action.build} did not publish."
    return f"The refresh of container {action.refresh} failed or is waiting." if action.refresh else None


class FiringRunner:
    """One worker's turn at a firing. It ends with the firing, or earlier when the worker stops."""

    def __init__(self, ws: Workspace, firing: Firing, stop: Event) -> None:
        self._ws, self._firing, self._stop = ws, firing, stop
        self._store, self._settings = ws.runtime.store, ws.settings

    def carry_out(self) -> None:
        if not self._firing.active:
            return
        if self._firing.status == "ready":
            self._begin()
        for index in range(len(self._firing.actions)):
            if self._firing.actions[index].status in ("pending", "running") and not self._stop.is_set():
                self._act(index)
        if all(record.status not in ("pending", "running") for record in self._firing.actions):
            self._end()

    def _begin(self) -> None:
        firing = self._firing
        if not firing.scripted:
            try:
                trigger = self._store.triggers.get(firing.trigger)
            except (NotFoundError, DamagedError) as error:
                firing = firing.replace(error=f"{error} Nothing was run.")
            else:
                firing = firing.replace(
                    actions=[ActionRecord(action=action) for action in trigger.actions],
                    notify=list(dict.fromkeys([*firing.notify, *trigger.notify])),
                    description=firing.description or trigger.description,
                )
        self._save(firing.replace(status="running"))
        self._tell_trigger("running", firing.data_as_of)

    def _act(self, index: int) -> None:
        record = self._firing.actions[index]
        for earlier in self._firing.actions[:index]:
            if earlier.status in ("failed", "waiting") and (reason := _why_it_stops(earlier.action)):
                self._record(index, record.replace(status="skipped", message=reason))
                return
        if record.action.command and record.status == "running":
            self._record(index, record.ended("failed", _CUT_SHORT))
            return
        self._record(index, record.replace(status="running", started_at=record.started_at or now()))
        log: list[str] = []
        try:
            outcome = self._build(index) if record.action.build else self._call_out(record, log)
        except LeaseLostError:
            raise
        except Exception as error:
            if not isinstance(error, BuilderError):
                log_fault(error, "action.crashed", firing=self._firing.id)
            elif record.action.build and error.retryable:  # MongoDB is away, and the run is not over.
                raise
            outcome = "failed", described(error)
        if outcome:
            self._record(index, self._firing.actions[index].ended(*outcome).replace(log=log))

    def _build(self, index: int) -> _Ending | None:
        """None if the worker stops first."""
        record = self._firing.actions[index]
        action, id = record.action, record.run
        while True:
            if id is None:
                self._record(index, record.replace(run=(id := new_id())))
            if self._store.runs.find(id) is None:
                with acting(actor=f"trigger {self._firing.trigger}"):
                    self._ws.runs.queue(
                        action.name,
                        id=id,
                        cause="trigger",
                        full=action.full,
                        groups=action.groups,
                        data_as_of=self._firing.data_as_of,
                    )
            if (run := follow_run(self._ws.runtime, id, self._stop)) is None:
                return None
            if run.status != "superseded":
                return _ENDINGS.get(run.status, "failed"), str(run)
            id = None

    def _call_out(self, record: ActionRecord, log: list[str]) -> _Ending:
        action = record.action
        if action.refresh:
            return self._refresh(action.refresh)
        if action.command:
            argument = self._firing.argument if action.argument is None else action.argument
            return "done", run_command(self._settings, action.command, argument, log, self._stop)
        target = self._ws.triggers.tableau(str(action.target))
        return "done", target.refresh(
            "workbook" if action.refresh_workbook else "datasource", action.name, log.append
        )

    def _refresh(self, name: str) -> _Ending:
        """Where a build follows, its run waits, and only for the questions that concern it."""
        before = self._ws.containers.get(name)
        with acting(actor=f"trigger {self._firing.trigger}", progress=silent):
            refresh(self._ws.runtime, [name])
        after = self._ws.containers.get(name)
        message = f"`{name}` is unchanged." if after.id == before.id else f"{after}."
        if not after.questions:
            return "done", message
        builds = any(each.action.build and each.status == "pending" for each in self._firing.actions)
        return "done" if builds else "waiting", f"{message} {waiting_reason(after.questions)}"

    def _end(self) -> None:
        firing = self._firing
        faults = [record.summary for record in firing.actions if record.status in ("failed", "waiting")]
        error = firing.error or next(iter(faults), None)
        status: FiringStatus = "failed" if error else "triggered"
        ended = firing.replace(status=status, error=error, ended_at=now())
        warnings = self._announce(ended)
        self._tell_trigger(status)
        self._save(ended.replace(warnings=[*firing.warnings, *warnings]))
        _LOGGER.log(
            logging.ERROR if error else logging.INFO,
            str(self._firing),
            extra={"event": f"firing.{status}", "trigger": firing.trigger, "firing": firing.id},
        )

    def _announce(self, ended: Firing) -> list[str]:
        """A trigger that keeps failing is announced once, and again when it works. Returns warnings."""
        runtime, watches = self._ws.runtime, self._store.watches
        if ended.status == "failed":
            return announce(runtime, lambda: watches.trigger_failed(ended))
        if any(map(ended.makes_up_for, watches.failed_firings())):
            return announce(runtime, lambda: watches.trigger_recovered(ended.trigger))
        return []

    def _tell_trigger(self, status: FiringStatus, data_as_of: str | None = None) -> None:
        if not self._firing.scripted:
            self._store.triggers.report(self._firing.trigger, status, data_as_of)

    def _record(self, index: int, record: ActionRecord) -> None:
        records = list(self._firing.actions)
        records[index] = record
        self._save(self._firing.replace(actions=records))

    def _save(self, firing: Firing) -> None:
        if (stored := self._store.firings.advance(firing)) is None:
            raise LeaseLostError(f"Another worker has taken over firing {self._firing.id}.")
        self._firing = stored


def follow_run(runtime: Runtime, id: str, stop: Event) -> Run | None:
    """The run once it has ended or waits; None if the worker stops first.

    A run that would be retried, had a newer one not taken its place, is given as superseded.
    """
    runs, give_up_at = runtime.store.runs, None
    if (run := runs.get(id)).status == "queued":  # Whoever queued it may have died before asking for a sync.
        runtime.store.states.want([run.datasource], at_once=True)
    while True:
        run = runs.get(id)
        if run.status == "failed" and run.retryable:
            give_up_at = give_up_at or time.monotonic() + _RETRY_UNITS * runtime.settings.worker.retry_seconds
            newest = runs.newest(run.datasource, 1)
            if newest and newest[0].id != id and newest[0].status in ("published", "held"):
                return run.replace(status="superseded")
            if time.monotonic() > give_up_at:
                return run
        elif not run.active:
            return run
        if stop.wait(_POLL_SECONDS):
            return None


class Queues:
    """A thread for each trigger that has work: its firings go in order, and a slow one holds up no other."""

    def __init__(self, ws: Workspace, wake: Event) -> None:
        """`wake` is set whenever a trigger or a firing may have changed, and when the worker stops."""
        self._ws, self._runtime, self._store, self._wake = ws, ws.runtime, ws.runtime.store, wake
        self._threads: dict[str, Thread] = {}

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            self._wake.clear()
            self._start_due(stop)
            busy = self._store.firings.any_active()  # No event tells of a pause or a lease that runs out.
            self._wake.wait(_BUSY_SECONDS if busy else self._runtime.settings.worker.check_seconds)
            stop.wait(_BURST_SECONDS)
        for thread in self._threads.values():
            thread.join()

    def _start_due(self, stop: Event) -> None:
        self._threads = {id: thread for id, thread in self._threads.items() if thread.is_alive()}
        due = [*self._store.firings.up_next(), *self._store.triggers.requested()]
        held = {name for name, _, _ in self._store.leases.holders()} if due else set()
        for id in due:
            if id not in self._threads and _lease_name(id) not in held and len(self._threads) < _MOST_THREADS:
                self._threads[id] = Thread(target=self._work, args=[id, stop], name="trigger", daemon=True)
                self._threads[id].start()

    def _work(self, id: str, stop: Event) -> None:
        try:
            with acting(actor=system_user()), try_lease(self._runtime, _lease_name(id)) as lease:
                while lease and not stop.is_set():
                    self._take_request(id)
                    if (firing := self._store.firings.up_next().get(id)) is None:
                        return
                    lease.check()
                    with self._store.names.fixed():
                        FiringRunner(self._ws, self._store.firings.get(firing), stop).carry_out()
        except Exception as error:  # The firing stays stored, and is taken up again.
            log_fault(error, "firing.interrupted", trigger=id)
            stop.wait(self._runtime.settings.worker.retry_seconds)

    def _take_request(self, id: str) -> None:
        """Turn a `ready` in the trigger's document into a firing."""
        if request := self._store.triggers.take_request(id):
            firing, as_of = request
            self._store.firings.add(
                Firing(id=firing, trigger=id, cause="document", actor="MongoDB", data_as_of=as_of)
            )
            self._store.triggers.request_stored(id, firing)


def _lease_name(id: str) -> str:
    return f"trigger:{id}"
