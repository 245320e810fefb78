"""One attempt at a run: its record, its threads, its folder, and clearing what earlier runs have left."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from builder.model.base import Progress, new_id, now
from builder.model.errors import BuilderError, TargetError, TransientError
from builder.model.findings import Finding, accepting
from builder.model.runs.run import CancelledError, Phase, Run, Timing
from builder.runtime.context import started_beside
from builder.runtime.lease import Lease
from builder.runtime.runtime import Runtime
from builder.settings.threads import THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

_LOGGER = logging.getLogger("builder.run")
_SAVE_EVERY_SECONDS = 0.3
_MOST_LINES = 2_000
_SILENT_SECONDS = 20.0
_PHASES = {
    "plan": ("Planning", 0.0, 0.03),
    "stage": ("Loading containers", 0.03, 0.3),
    "check": ("Checking", 0.3, 0.35),
    "write": ("Writing", 0.35, 0.9),
    "publish": ("Publishing", 0.9, 1.0),
}


class SilenceWatch:
    """Shows in the status that the target is silent, long before a request to it times out."""

    def __init__(self, runtime: Runtime, lease: Lease) -> None:
        self._states, self._lease = runtime.store.states, lease
        self._ended = threading.Event()
        self.heard_at = now()

    def __enter__(self) -> Self:
        self._ended.clear()
        self.heard_at = now()
        self._thread = started_beside(self._watch, "silence")
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._thread.join()

    def _watch(self) -> None:
        shown, ended = None, False
        while not ended:
            ended = self._ended.wait(_SILENT_SECONDS / 4)
            silent = not ended and (now() - self.heard_at).total_seconds() > _SILENT_SECONDS
            if (since := self.heard_at if silent else None) != shown:
                with suppress(BuilderError):
                    self._states.set_fenced(self._lease.name, self._lease.token, silent_since=since)
                    shown = since


class Attempt:
    def __init__(self, runtime: Runtime, lease: Lease, run: Run, progress: Progress) -> None:
        self.runtime = runtime
        self.store = runtime.store
        self.lease = lease
        self.run = run
        runtime.staging.mkdir(mode=0o700, parents=True, exist_ok=True)  # No row filter protects staged rows.
        self.folder = runtime.staging / run.id
        """Finished work, which a later attempt reuses. Nothing in it is ever changed in place."""
        self.scratch = self.folder / f"attempt-{lease.token}"
        """Work in progress, apart from that of a stalled earlier attempt."""
        self.silence = SilenceWatch(runtime, lease)
        self._progress = progress
        self._phase: Phase = "plan"
        self._share = 0.0
        self._started = self._saved = time.monotonic()
        self._earlier_seconds = run.seconds

    def scratch_file(self, suffix: str) -> Path:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return self.scratch / f"{new_id()}{suffix}"

    def log(self, line: str) -> None:
        _LOGGER.info(line, extra={"event": "run.log", "run": self.run.id, "datasource": self.run.datasource})
        self.run = self.run.replace(log=[*self.run.log[-_MOST_LINES:], f"{now():%H:%M:%S} {line}"])

    def report(self, *findings: Finding) -> None:
        known = {(finding.container, finding.key) for finding in self.run.findings}
        for finding in accepting(findings, self.run.review.accepted):
            if (finding.container, finding.key) not in known:
                known.add((finding.container, finding.key))
                self.run = self.run.replace(findings=[*self.run.findings, finding])
                self.log(f"{'Question' if finding.is_open else 'Note'}: {finding}")

    def save(self) -> None:
        self._saved = time.monotonic()
        self.run = self.run.replace(seconds=self._earlier_seconds + self._saved - self._started)
        self.store.runs.update(self.run, self.lease.token)

    @contextmanager
    def phase(self, name: Phase) -> Iterator[None]:
        started, self._phase, self._share = time.monotonic(), name, 0.0
        self.progress(_PHASES[name][0], 0)
        try:
            yield
        finally:
            timing = Timing(name=name, seconds=time.monotonic() - started)
            self.run = self.run.replace(phases=[*self.run.phases, timing])

    @contextmanager
    def asking_target(self) -> Iterator[None]:
        try:
            with self.silence:
                yield
        except (TargetError, TransientError):
            self.run = self.run.replace(fault=self.run.fault.replace(at_target=True))
            raise

    def progress(self, task: str, share: float | None) -> None:
        """Report how far the phase is. This is also where a cancelled or overtaken run stops."""
        self.silence.heard_at = now()
        if self.run.status != "running":  # Rights are revoked after its ending has been settled.
            self.lease.check()
            return
        _, start, end = _PHASES[self._phase]
        self._share = max(self._share, share or 0)
        self.run = self.run.replace(task=task, progress=start + (end - start) * self._share)
        self._progress(task, self.run.progress)
        self.lease.check()
        if time.monotonic() - self._saved > _SAVE_EVERY_SECONDS:
            self.save()
            if self._phase != "publish":
                self.stop_if_cancelled()

    def stop_if_cancelled(self) -> None:
        if actor := self.store.runs.cancelled_by(self.run.id):
            self.run = self.run.after("cancelled", actor)
            raise CancelledError("The run was cancelled. Nothing was published.")

    def each(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        interrupt: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """Work on items in threads, so that this one stays free to notice Ctrl-C and a cancel."""
        with ThreadPoolExecutor(THREADS, thread_name_prefix="run") as pool:
            futures = [pool.submit(work, item) for item in items]
            try:
                while True:
                    done, open_ = wait(futures, timeout=0.1, return_when=FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    if not open_:
                        return [future.result() for future in futures]
                    self.progress(self.run.task, len(done) / len(futures))
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                interrupt()
                raise


_MOST_STAGED = 5


def supersede(runtime: Runtime, runs: Sequence[Run], reason: str) -> None:
    for run in runs:
        if runtime.store.runs.move(run.closed("superseded", reason), run.status):
            discard_staging(runtime, run.id)


def clear_waiting(runtime: Runtime, name: str) -> None:
    """Once the present data is live, runs that hold earlier data have nothing left to wait for."""
    supersede(runtime, runtime.store.runs.newest(name, statuses=["waiting"]), "The data has changed since.")
    for run in runtime.store.runs.newest(name, _MOST_STAGED, ["failed"]):
        discard_staging(runtime, run.id)


def discard_staging(runtime: Runtime, run_id: str) -> None:
    shutil.rmtree(runtime.staging / run_id, ignore_errors=True)


def discard_scratch(runtime: Runtime, run_id: str) -> None:
    """What attempts had not finished. Checkpoints stay."""
    for folder in (runtime.staging / run_id).glob("attempt-*"):
        shutil.rmtree(folder, ignore_errors=True)


def limit_stuck(runtime: Runtime, ended: Run) -> None:
    """Each change while a datasource is stuck leaves a run.

    Of a worker's runs at one gate, the first stays, since it was announced, and the newest. Older runs that
    stay stage again from their inputs.
    """
    discard_scratch(runtime, ended.id)
    waiting = runtime.store.runs.newest(ended.datasource, statuses=["waiting"])
    if ended.status == "waiting" and ended.gate not in ("hold", "question") and not ended.review.waived:
        answered = [run for run in waiting if run.gate == "question"]
        supersede(
            runtime,
            answered,
            f"Its questions are no longer open, and run {ended.id} has continued in its place.",
        )
    between = [run for run in waiting if run.gate == ended.gate][1:-1]
    supersede(runtime, [run for run in between if run.cause == "change"], "A newer run has the current data.")
    stuck = runtime.store.runs.newest(ended.datasource, 2 * _MOST_STAGED, statuses=["failed", "waiting"])
    for run in stuck[_MOST_STAGED:]:
        if run.id != ended.id:
            discard_staging(runtime, run.id)
