"""The right to work on a datasource, a recipe, a trigger or an inbox, which one process has at a time."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Unpack

from builder.model.base import Progress, digest, new_id, silent
from builder.model.errors import BuilderError
from builder.model.runs.run import LeaseLostError
from builder.model.runs.state import DeliveryRecord, StateChange
from builder.runtime.context import actor, started_beside
from builder.runtime.runtime import Runtime
from builder.settings.machine import known_dead, this_process
from builder.store import Store
from builder.store.commits import Commit
from builder.store.states import States


class Lease:
    """Renewed by a thread. Whatever matters is written through it, and refused once a successor exists."""

    def __init__(self, runtime: Runtime, name: str, states: States | None = None) -> None:
        self.name = name
        self.token = new_id()
        self._states = states or runtime.store.states
        self._seconds = runtime.settings.worker.lease_seconds
        self._ended = threading.Event()
        self._lost = False

    def acquire(self) -> bool:
        if not self._states.acquire(self.name, self.token, this_process(), self._seconds):
            return False
        started_beside(self._keep_renewing, "lease")
        return True

    def release(self) -> None:
        self._ended.set()
        with suppress(BuilderError):  # Then it runs out by itself.
            self._states.release(self.name, self.token)

    def check(self) -> None:
        self._require(not self._lost)

    def confirm(self) -> None:
        """Like `check`, but asks the store, and leaves a whole term for a write that cannot be fenced."""
        self._require(self._states.renew(self.name, self.token, self._seconds))

    def set(self, **fields: Unpack[StateChange]) -> None:
        self._require(self._states.set_fenced(self.name, self.token, **fields))

    def record(self, record: DeliveryRecord) -> None:
        field = {f"deliveries.{digest(record.key)}": record.model_dump_json()}
        self._require(self._states.set_fenced(self.name, self.token, **field))

    def _require(self, held: bool) -> None:
        if not held:
            raise LeaseLostError(f"This process stalled, and another has taken over `{self.name}`.")

    def _keep_renewing(self) -> None:
        while not self._lost and not self._ended.wait(self._seconds / 4):
            with suppress(BuilderError):
                self._lost = not self._states.renew(self.name, self.token, self._seconds)


@contextmanager
def leased(runtime: Runtime, name: str, progress: Progress, states: States | None = None) -> Iterator[Lease]:
    """Hold a datasource, or something in other `states`, after waiting for whoever has it now."""
    lease = Lease(runtime, name, states)
    while not lease.acquire():
        progress(f"Waiting for another run of {name}", None)
        expire_dead_holders(runtime.store)
        time.sleep(0.1)
    try:
        yield lease
    finally:
        lease.release()


@contextmanager
def try_lease(runtime: Runtime, name: str, states: States | None = None) -> Iterator[Lease | None]:
    """None while another process has it; ends quietly if one takes it over. A datasource needs `states`."""
    lease = Lease(runtime, name, states or runtime.store.leases)
    if not lease.acquire():
        yield None
        return
    try:
        with suppress(LeaseLostError):
            yield lease
    finally:
        lease.release()


def expire_dead_holders(store: Store) -> None:
    """A process of this machine is known to be dead at once. Elsewhere its lease has to run out."""
    for states in store.states, store.recipe_states, store.leases:
        for _, token, owner in states.holders():
            if known_dead(owner):
                store.commits.give_up(owner)
                states.expire(token)


def holding_names(runtime: Runtime) -> AbstractContextManager[Lease]:
    """Meanwhile nothing is renamed, deleted or defined. It is taken last of all leases, and briefly."""
    return leased(runtime, "all names", silent, runtime.store.leases)


def commit(runtime: Runtime, prepare: Callable[[], Commit]) -> None:
    """Store all that `prepare` gives, or nothing. It may check the store first, and be called again."""
    with holding_names(runtime):
        runtime.store.commits.make(lambda: prepare().replace(actor=actor()), this_process())
