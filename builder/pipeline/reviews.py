"""What earlier reviews mean for a later run. Rejecting a run leaves its rows in their containers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from builder.model.errors import NotFoundError
from builder.model.runs.manifests import Manifest
from builder.model.runs.run import Run
from builder.model.wording import listing
from builder.runtime.runtime import Runtime
from builder.store import Store

_MOST_RUNS = 20


def changed_containers(run: Run, live: Manifest | None) -> list[str]:
    """Those of which the run has another version than is live."""
    published = live.inputs.containers if live else {}
    return [
        name
        for name, id in (run.inputs.containers if run.inputs else {}).items()
        if id != published.get(name)
    ]


def oldest_base(store: Store, run: Run, live: Manifest | None) -> Manifest | None:
    """What the run's outputs start from: `live`, or an earlier version for one that was held back."""
    found = []
    for key in run.reviewed or ():
        if live and key in live.outputs and live.lags(key):
            base = store.manifests.find(live.outputs[key].origin) or live
            while key in base.outputs and not base.outputs[key].receipt:  # It has never been published.
                if (earlier := store.manifests.find(base.previous)) is None:
                    return None
                base = earlier
            found.append(base)
    return min(found, key=lambda manifest: manifest.revision, default=live)


def changed_origins(store: Store, run: Run, live: Manifest | None) -> dict[str, tuple[str | None, str]]:
    """As `changed_containers`, but through recipes. Each with its live version's id, and the run's."""
    published = _origins(store, live.inputs.containers if live else {})
    pinned = _origins(store, run.inputs.containers if run.inputs else {})
    return {name: (published.get(name), id) for name, id in pinned.items() if id != published.get(name)}


def replaced_containers(runtime: Runtime, run: Run) -> list[str]:
    """Those that have changed since the run pinned them, also behind a recipe."""
    present, pinned = runtime.store.containers.ids(), run.inputs.containers if run.inputs else {}
    return [
        name for name, id in (_origins(runtime.store, pinned) | pinned).items() if id != present.get(name)
    ]


def _origins(store: Store, versions: Mapping[str, str]) -> dict[str, str]:
    """These versions' ids, with each derived container replaced by those that it was made from."""
    found: dict[str, str] = {}
    for name, id in versions.items():
        derivation = None
        with suppress(NotFoundError):
            derivation = store.containers.pinned(name, id).derivation
        found |= (
            _origins(store, {n: used.id for n, used in derivation.inputs.items()})
            if derivation
            else {name: id}
        )
    return found


def waits_for_approval(runtime: Runtime, run: Run, live: Manifest | None) -> bool:
    """Whether the run would publish what an earlier one was not allowed to."""
    return any(
        earlier.gate == "approval"
        and (
            earlier.status == "waiting"
            or not changed_origins(runtime.store, earlier, live)
            or _kept(runtime, earlier, run, live)
        )
        for earlier in _undecided(runtime, run, live)
    )


def declined_rows(runtime: Runtime, run: Run, live: Manifest | None) -> Iterator[str]:
    """A warning if the run builds on a version that was rejected."""
    for earlier in _undecided(runtime, run, live):
        if earlier.status == "rejected" and (names := _kept(runtime, earlier, run, live)):
            yield (
                f"Run {earlier.id} was rejected, and {listing(names)} has not been restored or replaced "
                "since. So this run includes the rejected rows, unless they were corrected."
            )
            return


def _undecided(runtime: Runtime, run: Run, live: Manifest | None) -> list[Run]:
    """Other runs since the live version that stopped at a gate and were never let through."""
    stopped = runtime.store.runs.newest(run.datasource, _MOST_RUNS, ["waiting", "rejected", "cancelled"])
    bases = [live.id if live else None]
    while live and (maker := runtime.store.runs.find(live.run_id)) and maker.cause == "rollback":
        bases.append(maker.base)  # A rollback decides nothing about what was stopped before it.
        live = runtime.store.manifests.find(maker.base)
    return [earlier for earlier in stopped if earlier.gate and earlier.base in bases and earlier.id != run.id]


def _kept(runtime: Runtime, earlier: Run, run: Run, live: Manifest | None) -> list[str]:
    """Containers that `earlier` had changed, and that `run` has as they were or built upon."""
    containers, kept = runtime.store.containers, []
    pinned = _origins(runtime.store, run.inputs.containers if run.inputs else {})
    names = {each.lineage: name for name, each in containers.several(pinned).items()}
    for name, (_, id) in changed_origins(runtime.store, earlier, live).items():
        with suppress(NotFoundError):
            then = containers.pinned(name, id)
            name = names.get(then.lineage, name)  # It may have been renamed since.
            present = containers.pinned(name, pinned.get(name, ""))
            later = [id for number, id in containers.numbers(present).items() if number > then.version]
            changes = (containers.pinned(name, id).change for id in later)
            if then.lineage == present.lineage and not any(c.startswith(("put", "restore")) for c in changes):
                kept.append(name)
    return sorted(kept)
