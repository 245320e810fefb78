"""Deliver the outputs and move the manifest.

The intended manifest and each delivery's note are stored before anything is sent. So whoever holds the
datasource next can find out what arrived, and record exactly that.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from builder.model.base import Progress, new_id, now
from builder.model.codes import COLUMN_CHANGED
from builder.model.definitions.datasource import MAIN_TABLE, Datasource
from builder.model.definitions.tableau_model import TableauModel
from builder.model.errors import BuilderError, SettingsError, TargetError, TransientError
from builder.model.runs.manifests import Manifest, PublishedOutput
from builder.model.runs.outputs import WHOLE, OutputName, Receipt, WriteError
from builder.model.runs.refusals import after_refusal, after_success
from builder.model.runs.run import Output, Run
from builder.model.runs.state import DeliveryRecord, StateChange
from builder.model.types.columns import Column
from builder.pipeline.attempt import Attempt, supersede
from builder.pipeline.destinations import targets_of
from builder.pipeline.on_publish import announce
from builder.pipeline.output_changes import OutputChange
from builder.pipeline.planning import Planned, live_manifest
from builder.pipeline.write import Writing, Written
from builder.runtime.lease import Lease
from builder.runtime.runtime import Runtime
from builder.store import Store
from builder.targets.base import Delivery, OutcomeUnknownError, PatchRefusedError, Target

IN_DOUBT = "in_doubt"
"""In a note, beside the target's own entries: unless this delivery arrives, the output's rows are unknown."""


def publish(attempt: Attempt, planned: Planned, intended: Manifest, written: Sequence[Written]) -> Manifest:
    """What is known of the written files is added to `intended`.

    If one destination fails, the others are still delivered before that is raised.
    """
    attempt.stop_if_cancelled()
    outputs = intended.outputs | {w.change.key: w.delivered(intended.outputs[w.change.key]) for w in written}
    intended = intended.replace(outputs=outputs, delivered=[w.change.key for w in written])
    attempt.save()
    attempt.store.manifests.save(intended)
    attempt.lease.set(pending=intended.id, deliveries={})
    receipts, datasource = dict[str, Receipt](), intended.inputs.datasource

    def progress(task: str, share: float | None) -> None:
        attempt.progress(task, (len(receipts) + (share or 0)) / len(written))

    failures: dict[str, BuilderError] = {}
    for item in written:
        key, via = item.change.key, item.change.output_name.via
        if error := failures.get(via) or planned.unreachable.get(via):
            failures[via] = error
            continue
        progress("Publishing", 0)
        try:
            item, receipts[key] = deliver(
                attempt, planned.targets[via], datasource, intended.model, item, progress
            )
        except (TargetError, TransientError, SettingsError, WriteError) as failure:
            failures[via] = failure
            continue
        attempt.lease.record(DeliveryRecord(key=key, receipt=receipts[key]))
        outputs[key] = item.delivered(outputs[key])
        attempt.log(f"Published {receipts[key].place}.")
    if failures:
        if not intended.also:
            raise failures[""]
        attempt.run = attempt.run.replace(outputs=_arrived(intended, receipts))
        raise _failure(intended, failures)
    manifest = conclude(attempt.runtime, attempt.lease, intended.replace(outputs=outputs), receipts, ())
    assert manifest is not None
    return manifest


def _arrived(intended: Manifest, receipts: Mapping[str, Receipt]) -> list[Output]:
    return [
        _output(intended, intended.outputs[key].replace(receipt=receipt), republished=True)
        for key, receipt in receipts.items()
    ]


def _output(manifest: Manifest, output: PublishedOutput, *, republished: bool, held: bool = False) -> Output:
    return Output(
        target=manifest.destinations[output.output_name.via].target,
        group=output.output_name.group,
        **(output.receipt or Receipt()).model_dump(include={"path", "package", "url", "table"}),
        rows=output.rows,
        held=held,
        republished=republished,
    )


def _failure(intended: Manifest, failures: Mapping[str, BuilderError]) -> BuilderError:
    """Says which destinations are live. It is worth a retry if any of the failures is."""
    causes = {via: str(error).replace(" Nothing was published.", "") for via, error in failures.items()}
    texts = [f"Publishing to {intended.destinations[via]} failed: {cause}" for via, cause in causes.items()]
    if live := [
        str(destination) for via, destination in intended.destinations.items() if via not in failures
    ]:
        texts.append(f"The new rows are live in {', '.join(live)}. The next run sends the rest.")
    if transient := [error for error in failures.values() if isinstance(error, TransientError)]:
        return TransientError(" ".join(texts), transient[0].retry_at)
    return TargetError(" ".join(texts))


def settle_state(store: Store, lease: Lease, published: Run) -> None:
    """What a run changes in the state besides the manifest, also if it was cut short after delivering."""
    if published.data_as_of or published.kind != "unchanged":
        lease.set(data_as_of=published.data_as_of)
    # If a column that was let go comes back and vanishes again, that is another question.
    if spent := {f.key for f in published.findings if f.accepted and f.code == COLUMN_CHANGED.name}:
        lease.set(answered=[key for key in store.states.get(lease.name).answered if key not in spent])


def as_published(run: Run, manifest: Manifest) -> Run:
    """The run, ended, with the outputs as the manifest has them."""
    outputs = [
        _output(
            manifest,
            output,
            held=key in manifest.held,
            republished=manifest.run_id == run.id and key in manifest.delivered,
        )
        for key, output in manifest.outputs.items()
    ]
    whole = dict(zip(manifest.outputs, outputs, strict=True)).get(WHOLE)
    whole = whole if manifest.inputs.datasource.split_by is None else None
    started = "rolled back" if run.cause == "rollback" else "started"
    events = [event.replace(action=started) if event.action == "started" else event for event in run.events]
    asked = [output for output in outputs if run.request.groups is None or output.group in run.request.groups]
    all_held = any(output.held for output in asked) and not any(output.republished for output in asked)
    return run.replace(
        status="held" if all_held else "published",
        rows=manifest.rows,
        size=sum(output.size for output in manifest.outputs.values()),
        path=whole.path if whole else None,
        package=whole.package if whole else None,
        events=events,
        outputs=outputs,
        error=None,
        retryable=False,
        progress=1.0,
    )


def new_delivery(
    attempt: Attempt,
    datasource: Datasource,
    model: TableauModel,
    key: str,
    output_name: OutputName,
    tables: Mapping[str, Sequence[Column]],
    before: PublishedOutput | None,
) -> Delivery:
    """As it is for an output that keeps its rows."""
    attempt.scratch.mkdir(parents=True, exist_ok=True)
    return Delivery(
        output_name=output_name,
        columns=tables[MAIN_TABLE],
        related={name: columns for name, columns in tables.items() if name != MAIN_TABLE},
        previous=before.receipt if before else None,
        description=datasource.description,
        overwrite=datasource.overwrite,
        grant_group=datasource.grant_groups and bool(before and before.rows),
        scratch=attempt.scratch,
        remember=lambda note: attempt.lease.record(DeliveryRecord(key=key, note=note)),
        log=attempt.log,
        report=attempt.report,
        progress=lambda task, share: attempt.lease.check(),
        model=model,
        accept={*datasource.accept, *(finding.code for finding in attempt.run.findings if finding.accepted)},
    )


def deliver(
    attempt: Attempt,
    target: Target,
    datasource: Datasource,
    model: TableauModel,
    item: Written,
    progress: Progress,
) -> tuple[Written, Receipt]:
    change, main = item.change, item.change.tables[MAIN_TABLE]
    tables = {name: table.columns for name, table in change.tables.items()}
    delivery = replace(
        new_delivery(attempt, datasource, model, change.key, change.output_name, tables, change.before),
        was_ours=_was_ours(attempt, target, change),
        owner=_owner(attempt, target, change.output_name)
        or _table_owner(attempt, target, datasource, change),
        grant_group=datasource.grant_groups and bool(main.tallies),
        progress=progress,
    )
    refusals = {} if attempt.run.request.full else change.refusals
    if item.patch is not None:
        try:
            if not change.changes_rows:
                return item, target.publish_model(delivery).replace(refusals=refusals)
            receipt = target.patch(delivery, item.patch, item.file)
            return item, receipt.replace(refusals=after_success(refusals, change.patch_kind))
        except (PatchRefusedError, OutcomeUnknownError) as reason:
            if isinstance(reason, OutcomeUnknownError):
                # The whole file's notes replace the patch's. If it then fails, no patch may follow.
                remember = delivery.remember
                delivery = replace(delivery, remember=lambda note: remember(note | {IN_DOUBT: "yes"}))
                delivery.remember({})
            elif reason.sent:
                refusals = after_refusal(refusals, change.patch_kind, now())
            attempt.log(f"Sending the whole file instead of a patch: {reason}")
            [item] = Writing(attempt, target).afresh([change])
    if item.rows is not None:
        return item, target.replace(delivery, item.rows)
    assert item.file is not None
    return item, target.publish(delivery, item.file).replace(refusals=refusals)


def _was_ours(attempt: Attempt, target: Target, change: OutputChange) -> bool:
    """Whether a file or table is left from a datasource of this name that was deleted or moved."""
    place, file = target.place(change.output_name), target.local_file(change.output_name)
    if place is None or (change.before and change.before.receipt) or (file and not file.exists()):
        return False
    places = [place, *(_in_earlier_homes(attempt, file) if file else ())]
    return any(attempt.store.manifests.owns_file(attempt.run.datasource, each) for each in places)


def _owner(attempt: Attempt, target: Target, wanted: OutputName) -> str | None:
    """The datasource that has given up this name, and still has its output in that place."""

    def folded(name: OutputName, place: str | None) -> str:
        return (place or f"{name.datasource}/{name.label}").casefold()

    place = target.place(wanted)
    for other in attempt.store.names.history.once_called("datasource", wanted.datasource):
        live = live_manifest(attempt.runtime, other) if other != attempt.run.datasource else None
        if live and (via := live.via(target.identity)) is not None:
            taken = (folded(name, place and receipt.place) for name, receipt in live.receipts_at(via).items())
            if folded(wanted, place) in taken:
                return other
    return None


def _table_owner(
    attempt: Attempt, target: Target, datasource: Datasource, change: OutputChange
) -> str | None:
    """Another datasource that names the same table and publishes there. Only `overwrite` could harm it."""
    if not datasource.overwrite or (change.before and change.before.receipt):
        return None
    place = target.place(change.output_name)
    names = {each.table or datasource.name for each in datasource.destinations}
    for other in attempt.store.definitions.all():
        if other.name != datasource.name and any(
            (d.table or other.name) in names for d in other.destinations
        ):
            live = live_manifest(attempt.runtime, other.name)
            if live and place and any(receipt.table == place for receipt in live.receipts.values()):
                return other.name
    return None


def _in_earlier_homes(attempt: Attempt, file: Path) -> set[str]:
    """Where a file of the home folder may have been, before that was moved or restored to another path."""
    manifests, home = attempt.store.manifests, attempt.runtime.settings.home
    if not file.is_relative_to(home):
        return set()
    earlier = map(manifests.some_file, manifests.file_targets(attempt.run.datasource))
    homes = {
        folder for receipt in earlier if receipt and receipt.path for folder in Path(receipt.path).parents
    }
    return {str(folder / file.relative_to(home)) for folder in homes}


def conclude(
    runtime: Runtime,
    lease: Lease,
    intended: Manifest,
    receipts: Mapping[str, Receipt],
    unknown: Collection[str],
) -> Manifest | None:
    """Make live the part of `intended` that arrived. None if nothing did."""
    store = runtime.store
    if intended.delivered and not receipts and not unknown:
        lease.set(pending=None, deliveries={})
        return None
    model = intended.model
    receipts = {key: receipt.replace(model=model) for key, receipt in receipts.items()}
    live = store.manifests.find(store.states.get(lease.name).manifest)
    before = live.outputs if live and live.target == intended.target else {}
    id, outputs = new_id(), {}
    for key, output in intended.outputs.items():
        if key in intended.delivered and key not in receipts:
            output = before.get(key) or PublishedOutput(output_name=output.output_name)
            outputs[key] = output.unconfirmed() if key in unknown else output
        else:
            origin = id if output.origin == intended.id else output.origin
            outputs[key] = output.replace(receipt=receipts.get(key, output.receipt), origin=origin)
    complete = len(receipts) == len(intended.delivered)
    manifest = intended.replace(id=id, outputs=outputs, complete=complete, delivered=list(receipts))
    store.manifests.save(manifest)
    for via, target in targets_of(runtime, manifest).items():
        there = [receipt for key, receipt in receipts.items() if outputs[key].output_name.via == via]
        store.manifests.note_files(manifest.datasource, target.identity, there)
    lease.check()
    # Before the pointer moves, so a crash cannot lose a firing; a repeat under the same id is ignored.
    announce(runtime, intended.id, manifest)
    change = StateChange(published_at=now()) if receipts else StateChange()
    lease.set(**change | StateChange(manifest=id, pending=None, deliveries={}, equivalent=None))
    if receipts:
        waiting = store.runs.newest(lease.name, statuses=["waiting"])
        others = [run for run in waiting if run.id != manifest.run_id]
        supersede(runtime, others, f"Run {manifest.run_id} has published since.")
    return manifest


def conclude_models(
    runtime: Runtime, lease: Lease, live: Manifest, receipts: Mapping[str, Receipt], unknown: Collection[str]
) -> None:
    """Record in the live manifest itself that these outputs have got another model, and no other rows."""
    outputs = {key: live.outputs[key].replace(receipt=receipt) for key, receipt in receipts.items()}
    outputs |= {key: live.outputs[key].unconfirmed() for key in unknown}
    lease.confirm()
    runtime.store.manifests.save(live.replace(outputs=live.outputs | outputs))
    lease.set(pending=None, deliveries={})
