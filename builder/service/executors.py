"""Where work runs: in local processes or on a Dask cluster, each with one workspace and Hyper warm."""

import atexit
import math
import os
import pickle
import site
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from builder.model.base import silent
from builder.model.errors import BuilderError, SettingsError, TransientError
from builder.runtime.context import acting
from builder.runtime.runtime import Runtime
from builder.service.loops import is_logging
from builder.settings import Settings, load_settings
from builder.settings.machine import this_process
from builder.workspace import Workspace

Work = Callable[[Runtime, str], None]

_PATIENCE_SECONDS = 2.0
_GOODBYE_SECONDS = 5
_OPEN: dict[Path, Workspace] = {}
_LOCK = threading.Lock()


def run_locally(work: Work, name: str, settings: Settings) -> None:
    runtime = _runtime(settings)
    with acting(actor="the worker", progress=silent), runtime.store.names.fixed():
        work(runtime, name)


def run_remotely(work: Work, name: str, home: Path, worker_id: str) -> None:
    """On a Dask worker. It reads secrets from its own environment, so that none passes the scheduler."""
    settings = load_settings(home)
    if worker_id not in [worker.id for worker in _runtime(settings).store.workers.recent()]:
        raise SettingsError(
            "A Dask worker is connected to a different MongoDB from `hyper-builder worker`. Give both the "
            "same HYPER_BUILDER_MONGO_URI."
        )
    run_locally(work, name, settings)


def warm(settings: Settings) -> None:
    with suppress(BuilderError):  # The first work meets the same fault, and reports it.
        _runtime(settings).hyper.warm()


def _runtime(settings: Settings) -> Runtime:
    with _LOCK:
        if settings.home not in _OPEN:
            _OPEN[settings.home] = Workspace(settings)
            atexit.register(_OPEN[settings.home].close)
        return _OPEN[settings.home].runtime


class _Process:
    """Starts with its first work, and ends when it has had none for `idle_seconds`.

    It is no library's pool: the standard one would run the Streamlit script again in the child, and every
    pool keeps helper processes for good.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "executor")
        """Starts the child, talks to it and lets it go, one thing at a time."""
        self.child: subprocess.Popen[bytes] | None = None
        self._work: Future[None] | None = None
        self._idle: threading.Timer | None = None

    @property
    def busy(self) -> bool:
        return self._work is not None and not self._work.done()

    def submit(self, what: Work, name: str) -> Future[None]:
        self._work = self._thread.submit(self._carry_out, what, name)
        return self._work

    def close(self) -> None:
        while self.busy:
            if child := self.child:
                child.kill()
            time.sleep(0.01)
        self._thread.shutdown()
        if self._idle:
            self._idle.cancel()
        self._let_go()

    def _carry_out(self, what: Work, name: str) -> None:
        if self._idle:
            self._idle.cancel()
        try:
            fault = self._ask((what, name))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._let_go()
            raise TransientError(f"The process that worked on `{name}` has died.") from None
        self._idle = threading.Timer(self._settings.worker.idle_seconds, self._thread.submit, [self._let_go])
        self._idle.daemon = True
        self._idle.start()
        if fault:
            raise fault

    def _ask(self, question: object) -> Exception | None:
        messages = [question]
        if self.child is None or self.child.poll() is not None:
            self._let_go()
            command = [sys.executable, "-P", "-m", "builder.service.child"]
            self.child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment()
            )
            messages.insert(0, (this_process(), self._settings, is_logging()))
        assert self.child.stdin and self.child.stdout
        for message in messages:
            pickle.dump(message, self.child.stdin)
        self.child.stdin.flush()
        return pickle.load(self.child.stdout)

    def _let_go(self) -> None:
        child, self.child = self.child, None
        if child:
            try:
                child.communicate(timeout=_GOODBYE_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                child.communicate()


def _environment() -> dict[str, str]:
    """The child finds this very package, even one that was found only beside the app's script."""
    root = str(Path(__file__).parents[2])
    if root in site.getsitepackages():
        return dict(os.environ)
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), root]))}


class LocalExecutor:
    """A further process starts only for work that has had to wait, since starting one slows the others."""

    def __init__(self, settings: Settings) -> None:
        self._lock = threading.Lock()
        self._processes = [_Process(settings) for _ in range(settings.worker.processes)]
        self._first_refusal = self._last_refusal = -math.inf

    def submit(self, what: Work, name: str) -> Future[None] | None:
        """None while there is no room."""
        with self._lock:
            free = [process for process in self._processes if not process.busy]
            if warm := [process for process in free if process.child]:
                return warm[0].submit(what, name)
            if free and (len(free) == len(self._processes) or self._has_waited()):
                return free[0].submit(what, name)
            return None

    def close(self) -> None:
        """Ends work that is under way. Its runs are taken over like those of a dead worker."""
        with self._lock:
            for process in self._processes:
                process.close()
            self._processes = []

    def _has_waited(self) -> bool:
        moment = time.monotonic()
        if moment - self._last_refusal > _PATIENCE_SECONDS:
            self._first_refusal = moment
        self._last_refusal = moment
        return moment - self._first_refusal > _PATIENCE_SECONDS


class DaskExecutor:
    def __init__(self, settings: Settings, address: str, worker_id: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SettingsError("`--dask` needs the `dask` extra. Install it, then try again.") from None
        try:
            self._client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError):
            raise SettingsError(f"No Dask scheduler answers at {address}. Check the address.") from None
        self._executor = self._client.get_executor(pure=False)
        self._context = (settings.home, worker_id)

    def submit(self, what: Work, name: str) -> Future[None] | None:
        return self._executor.submit(run_remotely, what, name, *self._context)

    def close(self) -> None:
        self._client.close()


Executor = LocalExecutor | DaskExecutor
