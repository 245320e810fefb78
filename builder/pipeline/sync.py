"""A worker's sync of one datasource: ask `next_step`, and do as it says."""

from contextlib import suppress
from dataclasses import replace

from builder.model.alerts import Problem
from builder.model.base import now, silent
from builder.model.containers.container import Container
from builder.model.definitions.datasource import Datasource
from builder.model.errors import BuilderError
from builder.model.runs.next_step import Comparison, NextStep, Situation, next_step
from builder.model.runs.run import LeaseLostError, Run, new_run
from builder.pipeline import planning
from builder.pipeline.attempt import SilenceWatch, clear_waiting
from builder.pipeline.planning import compared, situation_of
from builder.pipeline.recovery import mark_interrupted, recover
from builder.pipeline.report import report
from builder.pipeline.revocations import revocation_is_due
from builder.pipeline.row_filters import filter_is_due
from builder.pipeline.run import execute
from builder.recipes.refresh import ready_versions
from builder.runtime.lease import Lease, try_lease
from builder.runtime.runtime import Runtime


def sync(runtime: Runtime, name: str) -> None:
    """Does nothing if another process holds the datasource."""
    store = runtime.store
    with try_lease(runtime, name, store.states) as lease:
        if lease is None:
            return
        store.states.begin_sync(name, lease.token)
        wanted = store.states.get(name).wanted  # First, so that a later change gets its own sync.
        if not store.definitions.revision(name):
            store.states.delete(name)
            return
        for cut_short in mark_interrupted(runtime, lease):
            if cut_short.retry_at:
                report(runtime, cut_short)
        if datasource := store.definitions.find(name):
            _take_step(runtime, lease, datasource)
        lease.set(done=wanted)


def _take_step(runtime: Runtime, lease: Lease, datasource: Datasource) -> None:
    situation = situation_of(runtime, datasource)
    step, ready = next_step(situation), dict[str, Container]()
    if resumes := step.run is not None and not step.compare:
        run = step.run if _security_has_changed(runtime, datasource, step.run) else _due(runtime, lease, step)
    else:
        if situation.state.pending:
            # The run that follows meets the same fault, and records it.
            with suppress(BuilderError), SilenceWatch(runtime, lease):
                if arrived := recover(runtime, lease):
                    report(runtime, arrived)
            step = next_step(situation := situation_of(runtime, datasource))
        if step.compare:
            try:
                ready = ready_versions(runtime, datasource.containers)
            except BuilderError as error:
                step = next_step(_with_failed_recipe(situation, lease.name, error))
            else:
                step = next_step(_compare(runtime, lease, datasource, situation, ready))
        run = _due(runtime, lease, step) or _filter_run(runtime, lease, datasource, situation.latest)
    if run is None:
        return
    try:
        execute(runtime, lease, run, silent, ready)
    except LeaseLostError:
        raise
    except Exception:  # Recorded on the run, and logged with its traceback.
        if (failed := runtime.store.runs.find(run.id)) and failed.status == "failed" and failed.retryable:
            runtime.store.runs.move(failed.backed_off(runtime.settings.worker.retry_seconds), "failed")
            resumes = True
    if resumes:  # It is to be retried, or may have kept to earlier inputs or to some groups.
        queued = sum(each.status == "queued" for each in situation.unfinished)
        runtime.store.states.want([lease.name], at_once=queued > 1)


def _due(runtime: Runtime, lease: Lease, step: NextStep) -> Run | None:
    if step.at is None or step.at <= now():
        return step.run
    runtime.store.states.sync_at(lease.name, step.at)
    return None


def _security_has_changed(runtime: Runtime, datasource: Datasource, run: Run | None) -> bool:
    """Whether it may have, since the run failed. Its retry then goes at once, as it also secures the rows."""
    if not (datasource.secures_rows and run and run.retry_at and run.ended_at):
        return False
    moments = [revision.saved_at for revision in runtime.store.definitions.history(datasource.name)[:1]]
    if datasource.entitlements and (
        rights := runtime.store.containers.find(datasource.entitlements.container)
    ):
        moments.append(rights.changed_at)
    return any(run.ended_at < moment <= now() for moment in moments)


def _filter_run(runtime: Runtime, lease: Lease, datasource: Datasource, latest: Run | None) -> Run | None:
    """A row filter and a revocation go out even where nothing else may. Whatever held the rows still does."""
    with SilenceWatch(runtime, lease):
        if not (filter_is_due(runtime, datasource) or revocation_is_due(runtime, datasource.name)):
            return None
    run = new_run(lease.name, "the worker", cause="filter", background=True)
    return run.replace(tried=latest and latest.tried)


def _with_failed_recipe(situation: Situation, name: str, error: BuilderError) -> Situation:
    """A recipe's lasting failure is its own to report."""
    failing = [] if error.retryable else [Problem(kind="recipe", name=name, message=str(error))]
    return replace(situation, comparison=Comparison(False, None), problems=failing)


def _compare(
    runtime: Runtime,
    lease: Lease,
    datasource: Datasource,
    situation: Situation,
    containers: dict[str, Container],
) -> Situation:
    """Make a plan."""
    live = runtime.store.manifests.find(situation.state.manifest)
    try:
        snapshot = planning.present_snapshot(runtime, datasource, live, containers)
        with SilenceWatch(runtime, lease):
            situation = compared(runtime, situation, planning.plan(runtime, snapshot, live))
    except BuilderError as error:
        comparison = Comparison(False, None if error.retryable else "")
        return replace(situation_of(runtime, datasource), comparison=comparison)
    if situation.same:  # So any earlier trouble is over without a run.
        clear_waiting(runtime, lease.name)
        lease.set(equivalent=situation.key)
        if situation.state.told and (good := runtime.store.runs.newest(lease.name, 1, ["published"])):
            report(runtime, good[0].replace(kind="unchanged", reasons=[], figures=[], outputs=[], changes=[]))
    return situation
