"""The life of a run: how it starts, and how each way of ending is recorded."""

import errno
import logging
import traceback
from collections.abc import Mapping
from contextlib import suppress

from builder.ingest.links import align_queries
from builder.model.base import Progress, digest, now
from builder.model.codes import CHANGED_SINCE_REVIEW, NOTICE_DELAYED, ROW_FILTER
from builder.model.containers.container import Container
from builder.model.definitions.datasource import Datasource
from builder.model.errors import BuilderError, ConflictError, TransientError
from builder.model.runs.manifests import Inputs, Manifest
from builder.model.runs.run import CancelledError, LeaseLostError, Run, Tried
from builder.model.wording import listing
from builder.pipeline import planning, rollback
from builder.pipeline.attempt import Attempt, clear_waiting, discard_staging, limit_stuck
from builder.pipeline.gates import approval
from builder.pipeline.planning import circumstances, present_as_tried
from builder.pipeline.publishing import as_published, settle_state
from builder.pipeline.recovery import recover
from builder.pipeline.report import report
from builder.pipeline.reviews import replaced_containers
from builder.pipeline.revocations import revoke
from builder.pipeline.row_filters import enforces, secure, with_newer_filters
from builder.pipeline.update import update
from builder.recipes.refresh import ready_versions, refresh
from builder.runtime.lease import Lease
from builder.runtime.runtime import Runtime

_LOGGER = logging.getLogger("builder.run")


def execute(
    runtime: Runtime, lease: Lease, run: Run, progress: Progress, ready: Mapping[str, Container] | None = None
) -> Run:
    """Carry out a new run, or continue a stored one. A failure is recorded, then raised.

    `ready` are the versions that a worker has just compared, so that their recipes are not computed twice.
    """
    started = run.started()
    if runtime.store.runs.find(run.id) is None:
        runtime.store.runs.add(started, lease.token)
    elif not runtime.store.runs.move(started, run.status, lease.token):
        raise ConflictError(
            f"Run {run.id} is now {runtime.store.runs.get(run.id).status}. Nothing was changed."
        )
    attempt, tried = Attempt(runtime, lease, started, progress), None
    try:
        with attempt.phase("plan"):
            planned = _begin(attempt, ready or {})
        if planned:
            tried = Tried(inputs=planned.snapshot.inputs, circumstances=circumstances(runtime, planned))
            attempt.run = attempt.run.replace(tried=tried)
            if manifest := update(attempt, planned):
                _published(attempt, manifest)
        elif attempt.run.status == "running":
            _filter_only(attempt)
    except LeaseLostError as error:
        error.run_id = run.id
        raise
    except (CancelledError, KeyboardInterrupt) as error:
        attempt.run = attempt.run.closed("cancelled", "It was stopped before it had finished.")
        _end(attempt, present_as_tried(runtime, run.datasource))
        if isinstance(error, KeyboardInterrupt):
            raise
        return attempt.run
    except Exception as error:
        failure = _explained(error)
        failure.run_id = run.id
        attempt.run = attempt.run.failed(failure, _fault(error))
        attempt.log(f"Failed: {failure}")
        with suppress(BuilderError):
            if any(record.receipt for record in runtime.store.states.get(lease.name).deliveries):
                recover(runtime, lease)
        with suppress(BuilderError):
            _secured(attempt)
        with suppress(BuilderError):
            _end(attempt, None if failure.retryable else tried or present_as_tried(runtime, run.datasource))
        if failure is error or not isinstance(error, OSError):
            raise
        raise failure from error
    refusal = _secured(attempt)
    _end(attempt, attempt.run.tried)
    if refusal:
        runtime.store.states.want([run.datasource])  # A worker tries again in a run that can fail.
        raise refusal
    return attempt.run


def _begin(attempt: Attempt, ready: Mapping[str, Container]) -> planning.Planned | None:
    """The plan; None for a row filter alone and for a run that has been overtaken."""
    runtime, run = attempt.runtime, attempt.run
    with attempt.asking_target():
        arrived = recover(runtime, attempt.lease)
    if arrived and arrived.id != run.id:
        report(runtime, arrived)
    if (stored := attempt.store.runs.get(run.id)).status in ("published", "held"):
        attempt.run = stored  # Its earlier attempt had arrived.
        return None
    live = planning.live_manifest(runtime, run.datasource)
    base = live.id if live else None
    if run.inputs and live and run.base != base and live.run_id != run.id:
        attempt.run = run.closed("superseded", f"Run {live.run_id} has published since this one began.")
        return None
    if run.cause == "filter":
        return None
    reviewed = run.inputs if run.review.approved or run.review.waived else None
    if run.cause == "rollback":
        snapshot = rollback.pin(attempt, live)
    elif reviewed:
        snapshot = _reviewed_snapshot(attempt, reviewed, live)
    else:
        datasource = attempt.store.definitions.get(run.datasource)
        names = datasource.containers
        if run.cause != "change":  # The listener has just done it, once for all datasources.
            _refresh(runtime, datasource)
        if run.cause != "change" or align_queries(runtime, names) or ready.keys() != set(names):
            ready = ready_versions(runtime, names)
        snapshot = planning.present_snapshot(runtime, datasource, live, ready)
    attempt.run = attempt.run.replace(inputs=reviewed or snapshot.inputs, base=base)
    attempt.save()
    with attempt.asking_target():
        # A run that is asked to write everything afresh keeps nothing of the live files.
        return planning.plan(runtime, snapshot, live, full=run.request.full, verify=not run.request.full)


def _refresh(runtime: Runtime, datasource: Datasource) -> None:
    """If a link or a recipe fails, the rights are still brought up to date, so that they can be revoked."""
    try:
        refresh(runtime, datasource.containers)
    except BuilderError:
        if datasource.entitlements:
            with suppress(BuilderError):
                refresh(runtime, [datasource.entitlements.container])
        raise


def _reviewed_snapshot(attempt: Attempt, inputs: Inputs, live: Manifest | None) -> planning.Snapshot:
    """The inputs that somebody has let through, under any row filter that was saved since."""
    runtime, run = attempt.runtime, attempt.run
    if run.review.approved and (replaced := replaced_containers(runtime, run)):
        text = f"{listing(replaced)} changed after this run was staged. It publishes what was reviewed."
        attempt.report(CHANGED_SINCE_REVIEW.note(text))
    snapshot = planning.pinned_snapshot(runtime, inputs, live)
    if enforces(inputs.datasource.tableau_model, runtime.store.definitions.get(run.datasource).tableau_model):
        return snapshot
    definition = with_newer_filters(attempt, inputs.datasource, live, snapshot.layout.fields)
    return planning.pinned_snapshot(runtime, inputs.replace(definition=definition.to_toml()), live)


def _secure_and_revoke(attempt: Attempt) -> None:
    """An output that refuses the row filter keeps no revoked right live."""
    try:
        secure(attempt)
    except LeaseLostError:
        raise
    except BuilderError:
        revoke(attempt)
        raise
    revoke(attempt)


def _filter_only(attempt: Attempt) -> None:
    with attempt.phase("publish"), attempt.silence:
        _secure_and_revoke(attempt)
    live = planning.live_manifest(attempt.runtime, attempt.run.datasource)
    run = attempt.run.replace(kind="patch", reasons=["The row filter or the rights have changed."])
    attempt.run = as_published(run, live.replace(held={})) if live else run.closed("superseded", None)


def _secured(attempt: Attempt) -> BuilderError | None:
    """However a run ends, no live output is left without the saved row filter, or with a revoked right.

    Gives what prevented that. The run keeps its ending, or one that waits could no longer be approved.
    """
    run = attempt.run
    if run.cause == "filter" or (run.fault.at_target and not (run.inputs and run.inputs.datasource.also)):
        return None
    try:
        _secure_and_revoke(attempt)
    except LeaseLostError:
        raise
    except (BuilderError, OSError) as error:
        refusal = _explained(error)
        refusal.run_id = run.id
        attempt.report(ROW_FILTER.note(f"The live row security could not be brought up to date. {refusal}"))
        return refusal
    return None


def _published(attempt: Attempt, manifest: Manifest) -> None:
    run = attempt.run = as_published(attempt.run, manifest)
    if run.review.approved and run.inputs:
        approval.accept(attempt.runtime, run.inputs.datasource)
    if run.status == "published":
        settle_state(attempt.store, attempt.lease, run)
    clear_waiting(attempt.runtime, run.datasource)


def _end(attempt: Attempt, tried: Tried | None) -> None:
    runtime, run = attempt.runtime, attempt.run
    settled = run.status in ("published", "superseded") and not any(output.held for output in run.outputs)
    if run.cause != "filter":
        run = run.replace(tried=None if settled or run.cause == "rollback" else tried)
    attempt.run = run.replace(ended_at=now(), task="")
    if run.status in ("failed", "held"):
        attempt.lease.set(equivalent=None)
    elif (run.status, run.cause) == ("cancelled", "rollback"):
        rollback.lift_hold(runtime, run.datasource)
    if not (stuck := run.status in ("failed", "waiting")):
        discard_staging(runtime, run.id)
    attempt.save()
    if stuck:
        limit_stuck(runtime, attempt.run)
    details = {"event": f"run.{run.status}", "run": run.id, "datasource": run.datasource}
    _LOGGER.info(str(attempt.run), extra=details)
    if warning := report(attempt.runtime, attempt.run):
        attempt.report(NOTICE_DELAYED.note(warning))
        attempt.save()


def _fault(error: Exception) -> str:
    """Errors are of one kind if they were raised in one place."""
    places = [(frame.f_code.co_qualname, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return digest(type(error).__name__, places[-1:])


def _explained(error: Exception) -> BuilderError:
    if isinstance(error, BuilderError):
        return error
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Free some disk space" if full else "Check the home folder and its permissions"
        return TransientError(
            f"A working file could not be written: {error}. Nothing was published. {advice}."
        )
    _LOGGER.error("A run failed with an unexpected error.", exc_info=error, extra={"event": "run.crashed"})
    return BuilderError(f"The run failed with an unexpected error ({type(error).__name__}: {error}).")
