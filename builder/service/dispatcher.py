"""Notices changes, and hands the datasources and recipes that they make due to an executor."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from threading import Event
from typing import NamedTuple

from builder.model.recipes.given import use
from builder.model.recipes.recipe import downstream, upstream
from builder.pipeline.sync import sync as sync_datasource
from builder.recipes.functions import Functions
from builder.recipes.refresh import sync_recipe
from builder.runtime.lease import expire_dead_holders
from builder.runtime.runtime import Runtime
from builder.service.executors import Executor, Work
from builder.service.loops import log_fault
from builder.store import Store
from builder.store.client import Hint, NoStreamError, hints
from builder.store.names import RENAMES

_SHORTEST_PAUSE_SECONDS, _CROWDED_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.1, 3.0
_LONGEST_BACKOFF_SECONDS = 300
_PAUSE_SHARE = 0.1
"""Of the time since anything happened. What is due at a set time is therefore at most a tenth late."""
_HEAD_START_SECONDS = 5
"""For so long, a datasource's sync is left to compute the recipes that it needs."""
_QUEUES = ["states", "recipe_states", "triggers", "firings"]
"""Other processes ask for work by writing to these."""
_WATCHED = ["containers", "mappings", "parameters", "datasources", RENAMES, *_QUEUES]


def listen(runtime: Runtime, note: Callable[[str], None], heard: Callable[[Hint], None], stop: Event) -> None:
    for hint in _hints(runtime, note, stop):
        with runtime.store.names.fixed():
            _want(runtime.store, hint)
        heard(hint)


def want_everything(store: Store) -> None:
    with store.names.fixed():
        store.states.want(store.definitions.names())
        store.recipe_states.want(store.containers.recipe_inputs())


def _want(store: Store, hint: Hint) -> None:
    if hint.id is None:
        if hint.collection not in _QUEUES:
            want_everything(store)
    elif hint.collection == "containers":
        _want_fed(store, store.names.history.name("container", hint.id))
    elif hint.collection == "mappings":
        store.states.want(store.definitions.using(mapping=hint.id))
        _want_users(store, use("mapping", hint.id))
    elif hint.collection == "parameters":
        _want_users(store, use("parameter", hint.id))
    elif hint.collection == "datasources":
        store.states.want([store.names.history.name("datasource", hint.id)])


def _want_fed(store: Store, container: str) -> None:
    fed = downstream(store.containers.recipe_inputs(), [container])
    store.states.want(store.definitions.using_any(fed))
    store.recipe_states.want(fed[1:])


def _want_users(store: Store, used: str) -> None:
    for container in store.containers.using(used):
        store.recipe_states.want([container])
        _want_fed(store, container)


def _hints(runtime: Runtime, note: Callable[[str], None], stop: Event) -> Iterator[Hint]:
    try:
        yield from hints(runtime.store.database, stop, _WATCHED)
    except NoStreamError as reason:
        seconds = runtime.settings.worker.poll_seconds
        note(f"MongoDB has no change stream because {reason}, so it is polled every {seconds:g} s.")
        seen = _versions(runtime)
        yield Hint()
        while not stop.wait(seconds):
            before, seen = seen, _versions(runtime)
            yield from (hint for hint in before | seen if before.get(hint) != seen.get(hint))
            yield Hint("states")


def _versions(runtime: Runtime) -> dict[Hint, object]:
    store = runtime.store
    with store.names.fixed():
        ids = store.names.as_ids()
        found: dict[str, Mapping[str, object]] = {
            "containers": {ids.container(name): id for name, id in store.containers.ids().items()},
            "mappings": store.mappings.ids(),
            "parameters": {each.name: each.to_toml() for each in store.parameters.all()},
            "datasources": {ids.datasource(name): n for name, n in store.definitions.revisions().items()},
        }
    return {Hint(kind, id): version for kind, versions in found.items() for id, version in versions.items()}


class _Sync(NamedTuple):
    noun: str
    work: Work
    name: str


class Dispatcher:
    """It holds nothing. The sync takes the lease, so one that is lost or sent twice does no harm."""

    def __init__(self, runtime: Runtime, executor: Executor) -> None:
        self._store, self._settings, self._executor = runtime.store, runtime.settings.worker, executor
        self._running: dict[Future[None], tuple[_Sync, float]] = {}
        """Each with the time at which it was sent."""
        self._not_before: dict[_Sync, float] = {}
        """Keeps a sync from being sent again before it has had time to take its lease."""
        self._backoff: dict[_Sync, float] = {}
        self._woken = Event()
        self._functions = Functions(runtime.settings)
        self._digests = dict.fromkeys(runtime.settings.functions, "")
        self._digested_at = float("-inf")

    def wake(self, *_: object) -> None:
        """Something may be due now or soon. Without this, the dispatcher looks less and less often."""
        self._woken.set()

    def run(self, stop: Event) -> None:
        woken_at = time.monotonic()
        while not stop.is_set():
            if self._woken.is_set():
                self._woken.clear()
                woken_at = time.monotonic()
            self._collect()
            expire_dead_holders(self._store)
            self._follow_functions()
            longest = _LONGEST_PAUSE_SECONDS if self._send_all() else _CROWDED_PAUSE_SECONDS
            if not stop.wait(_SHORTEST_PAUSE_SECONDS):
                self._woken.wait(min(longest, _PAUSE_SHARE * (time.monotonic() - woken_at)))

    def drain(self, seconds: float) -> None:
        wait(list(self._running), timeout=seconds)

    def _follow_functions(self) -> None:
        """MongoDB does not see an edit of a function's file."""
        if time.monotonic() - self._digested_at >= self._settings.check_seconds:
            self._digested_at = time.monotonic()
            for name, known in self._digests.items():
                if (present := self._functions.digest(name)) != known:
                    _want_users(self._store, use("function", name))
                    self._digests[name] = present

    def _send_all(self) -> bool:
        """False if the executor has no room for some."""
        for sync in self._due():
            if self._not_before.get(sync, 0) > time.monotonic():
                continue
            if (future := self._executor.submit(sync.work, sync.name)) is None:
                return False
            self._running[future] = sync, time.monotonic()
            self._not_before[sync] = time.monotonic() + self._settings.lease_seconds
            future.add_done_callback(self.wake)
        return True

    def _due(self) -> Iterator[_Sync]:
        """Datasources first, since the sync of one computes the recipes that it needs."""
        patience = self._settings.quiet_seconds, self._settings.longest_delay
        for name in self._store.states.due(*patience):
            yield _Sync("datasource", sync_datasource, name)
        for name in self._not_in_hand(self._store.recipe_states.due(*patience)):
            yield _Sync("container", sync_recipe, name)

    def _not_in_hand(self, recipes: list[str]) -> list[str]:
        """In a stream of changes, a second process would only compute versions that the first one skips."""
        since = time.monotonic() - _HEAD_START_SECONDS
        begun = [s.name for s, sent in self._running.values() if s.work is sync_datasource and sent > since]
        if not (recipes and begun):
            return recipes
        needed = upstream(self._store.containers.recipe_inputs(), self._store.definitions.used_by(begun))
        return [name for name in recipes if name not in needed]

    def _collect(self) -> None:
        for future, (sync, _) in list(self._running.items()):
            if future.done():
                del self._running[future]
                self._not_before.pop(sync, None)
                if not future.cancelled() and (error := future.exception()):
                    log_fault(error, "sync.failed", **{sync.noun: sync.name})
                    pause = self._backoff.get(sync, self._settings.retry_seconds)
                    self._not_before[sync] = time.monotonic() + pause
                    self._backoff[sync] = min(2 * pause, _LONGEST_BACKOFF_SECONDS)
                else:
                    self._backoff.pop(sync, None)
