"""Removing what a datasource has published."""

from collections.abc import Collection, Iterator

from builder.model.definitions.destination import FORMATS, Destination
from builder.model.errors import ConflictError, DefinitionError, NotFoundError
from builder.model.runs.manifests import Manifest, PublishedOutput
from builder.model.wording import listing
from builder.pipeline import planning
from builder.pipeline.attempt import supersede
from builder.pipeline.recovery import recover
from builder.runtime.lease import Lease
from builder.runtime.runtime import Runtime
from builder.targets.base import Target


def remove_outputs(
    runtime: Runtime, lease: Lease, target_name: str | None, format: str | None = None
) -> list[str]:
    """From the destinations that it last published to, or from one target. Gives their places."""
    if format and not target_name:
        raise DefinitionError(f"Name the target from which the {format} files are to be removed.")
    recover(runtime, lease)
    live = planning.live_manifest(runtime, lease.name)
    if target_name:
        formats = [Destination(target=target_name, format=each) for each in FORMATS]
        earlier = (each for past in _manifests(runtime, lease.name) for each in past.destinations.values())
        tables = [Destination(target=target_name, table=each.table) for each in earlier if each.table]
        targets = {target.identity: target for target in map(runtime.target_for, formats + tables)}
        found = [at for target in targets.values() if (at := _last_at(runtime, lease.name, live, target))]
    else:
        destinations = live.destinations.values() if live else ()
        found = []
        for each in destinations:
            if (at := _last_at(runtime, lease.name, live, runtime.target_for(each))) is None:
                raise _no_record(lease.name, each.target)
            found.append(at)
    if target_name and not found:
        raise _no_record(lease.name, target_name)
    if format:
        found = [
            (at, manifest, via) for at, manifest, via in found if manifest.destinations[via].format == format
        ]
        if not found:
            raise NotFoundError(
                f"`{lease.name}` has published no {format} file to `{target_name}`. Nothing was removed."
            )
    for target, manifest, via in found:
        outputs = manifest.receipts_at(via)
        if manifest is not live and (replaced := [outputs[at].place for at in target.replaced(outputs)]):
            raise ConflictError(
                f"{listing(replaced)} changed after `{lease.name}` stopped publishing to that target, and "
                "may now belong to somebody else. Nothing was removed. If it is still yours, remove it by "
                "hand."
            )
    removed = []
    for target, manifest, via in found:
        for output_name, receipt in manifest.receipts_at(via).items():
            lease.confirm()
            removed += target.unpublish(output_name, receipt)
    if live and (emptied := {via for _, manifest, via in found if manifest is live}):
        _forget(runtime, lease, live, emptied)
    return removed


def _forget(runtime: Runtime, lease: Lease, live: Manifest, emptied: Collection[str]) -> None:
    """Record that these destinations hold nothing now."""
    if all(via in emptied for via in live.destinations):
        forgotten = dict.fromkeys(["manifest", "published_at", "data_as_of", "equivalent"])
        runtime.store.states.set_fenced(lease.name, lease.token, **forgotten)
    else:
        gone = {key: o.output_name for key, o in live.outputs.items() if o.output_name.via in emptied}
        outputs = {key: PublishedOutput(output_name=name) for key, name in gone.items()}
        lease.confirm()
        runtime.store.manifests.save(live.replace(outputs=live.outputs | outputs))
        lease.set(equivalent=None)
    waiting = runtime.store.runs.newest(lease.name, statuses=["waiting"])
    supersede(runtime, waiting, "The datasource was unpublished.")


def _no_record(name: str, target: str) -> NotFoundError:
    return NotFoundError(
        f"There is no record that `{name}` has published to where the target `{target}` now "
        "points. Nothing was removed. Remove what is left of it by hand."
    )


def _last_at(
    runtime: Runtime, name: str, live: Manifest | None, target: Target
) -> tuple[Target, Manifest, str] | None:
    """The target with the newest record of what it holds, and its `via` there."""
    if live and (via := live.via(target.identity)) is not None:
        return target, live, via
    for manifest in _manifests(runtime, name):
        if (via := manifest.via(target.identity)) is not None and manifest.receipts_at(via):
            return target, manifest, via
    return None


def _manifests(runtime: Runtime, name: str) -> Iterator[Manifest]:
    """The newest first."""
    manifests = runtime.store.manifests
    own = [(id, summary) for id, summary in manifests.summaries().items() if summary.datasource == name]
    # What a run intended has the same time as what it delivered, and was stored before it.
    own.sort(key=lambda pair: pair[1].created_at)
    return filter(None, (manifests.find(id) for id, _ in reversed(own)))
