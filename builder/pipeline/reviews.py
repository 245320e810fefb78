"""How a run differs from what is live, and what earlier reviews mean for it.

Rejecting a run changes no container and no mapping, since other datasources may need them as they are.
So each later run is searched for what was rejected.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

import pyarrow as pa

from builder.ingest.aligning import compare
from builder.ingest.answers import accept
from builder.ingest.differences import Difference, difference
from builder.model.access.gates import Gates, weakenings
from builder.model.base import digest
from builder.model.codes import REJECTED
from builder.model.containers.container import Container
from builder.model.containers.rows import net
from builder.model.errors import NotFoundError
from builder.model.findings import Finding
from builder.model.runs.manifests import Inputs, Manifest
from builder.model.runs.run import Run, Status
from builder.model.types.casting import as_text
from builder.model.wording import listing
from builder.pipeline.lineage import find_version, origins
from builder.runtime.runtime import Runtime
from builder.store import Store


def oldest_base(store: Store, run: Run, live: Manifest | None = None) -> Manifest | None:
    """What the run's outputs start from: `live` or its base, or an earlier version for a held one."""
    live, found = live or store.manifests.find(run.base), []
    for key in run.review.outputs or ():
        if live and key in live.outputs and live.lags(key):
            base = store.manifests.find(live.outputs[key].origin) or live
            while key in base.outputs and not base.outputs[key].receipt:  # It has never been published.
                if (earlier := store.manifests.find(base.previous)) is None:
                    return None
                base = earlier
            found.append(base)
    return min(found, key=lambda manifest: manifest.revision, default=live)


def changed_origins(store: Store, run: Run, live: Manifest | None) -> dict[str, tuple[str | None, str]]:
    """The changed containers behind any recipes, each with its live version's id and the run's."""
    published = origins(store, live.inputs.containers if live else {})
    pinned = origins(store, run.versions)
    return {name: (published.get(name), id) for name, id in pinned.items() if id != published.get(name)}


def replaced_containers(runtime: Runtime, run: Run) -> list[str]:
    """Those that have changed since the run pinned them, also behind a recipe."""
    present, pinned = runtime.store.containers.ids(), run.versions
    return [name for name, id in (origins(runtime.store, pinned) | pinned).items() if id != present.get(name)]


Share = Literal["all", "some", "none"]

_MOST_RUNS = 20
_MOST_REMEMBERED = 500
_MOST_COMPARED = 1_000_000
"""Rows. A larger change counts as being there still, so that a person looks at it."""


def rejected_data(store: Store, run: Run, live: Manifest | None) -> Iterator[Finding]:
    """A question for each container and mapping that would bring a rejected change back."""
    asked: set[str] = set()
    for rejected in _undecided(store, run, live, ["rejected"]):
        for name, share in _remaining(store, rejected, run).items():
            if share == "some" and _is_judged_again(rejected, run):
                yield REJECTED.note(
                    f"Container `{name}` has been corrected since run {rejected.id} was rejected. "
                    "Some of the changes in that run remain."
                )
            elif share != "none" and name not in asked:
                asked.add(name)
                yield REJECTED.question(
                    f"Run {rejected.id} was rejected, and container `{name}` still has {share} of its "
                    "changes to the rows. They would be published now, unless the container is restored or "
                    "corrected first.",
                    topic=digest(rejected.id, store.names.history.id("container", name), share),
                )
        for name, entries in _remaining_entries(store, rejected, run):
            yield REJECTED.question(
                f"Run {rejected.id} was rejected, and mapping `{name}` still has its changes to "
                f"{listing(entries, 5)}. They would be published now, unless they are corrected first.",
                examples=entries,
            )


def waits_for_approval(store: Store, run: Run, live: Manifest | None) -> bool:
    """Whether the run would publish what an earlier one was not allowed to."""
    return any(
        earlier.gate == "approval"
        and (
            earlier.status == "waiting"
            or not changed_origins(store, earlier, live)
            or set(_remaining(store, earlier, run).values()) - {"none"}
        )
        for earlier in _undecided(store, run, live, ["waiting", "rejected", "cancelled"])
    )


def _is_judged_again(rejected: Run, run: Run) -> bool:
    """Whether a review, or the gate that stopped the rejected run, will look at what remains of it."""
    if rejected.inputs is None or run.inputs is None:
        return False
    then, now = rejected.inputs.datasource, run.inputs.datasource
    if now.approval or rejected.gate == "approval":
        return True
    return rejected.gate != "hold" and not weakenings(Gates.of(then), now)


def _undecided(store: Store, run: Run, live: Manifest | None, statuses: Sequence[Status]) -> list[Run]:
    """Other runs since the live version that stopped at a gate and were never let through. Newest first."""
    if not (stopped := store.runs.newest(run.datasource, _MOST_RUNS * len(statuses), statuses)):
        return []
    stopped = [earlier for earlier in stopped if earlier.gate and earlier.id != run.id]
    if live is None:  # It may have been unpublished, which decides nothing either.
        published = store.runs.newest(run.datasource, statuses=["published"])
        ends = [
            r.ended_at for r in published if r.cause not in ("rollback", "filter") and r.kind != "unchanged"
        ]
        return [earlier for earlier in stopped if all(end < earlier.created_at for end in ends if end)]
    bases: list[str | None] = [live.id]
    while live and (maker := store.runs.find(live.run_id)) and maker.cause == "rollback":
        bases.append(maker.base)  # A rollback decides nothing about what was stopped before it.
        live = store.manifests.find(maker.base)
    return [earlier for earlier in stopped if earlier.base in bases]


def _remaining(store: Store, earlier: Run, run: Run) -> dict[str, Share]:
    """How much `run` has of the change that `earlier` had in each container, also behind a recipe."""
    pinned = origins(store, run.versions)
    present = {name: version for name, id in pinned.items() if (version := find_version(store, name, id))}
    names = {version.lineage: name for name, version in present.items()}
    found: dict[str, Share] = {}
    for name, (live_id, id) in changed_origins(store, earlier, oldest_base(store, earlier)).items():
        before, then = find_version(store, name, live_id), find_version(store, name, id)
        known = then or before
        name = names.get(known.lineage, name) if known else name  # It may have been renamed since.
        if (now := present.get(name)) is None or (before and before.parts == now.parts):
            continue
        found[name] = _share(store, before or then.replace(parts=[], rows=0), then, now) if then else "all"
    return found


def _share(store: Store, before: Container, then: Container, now: Container) -> Share:
    """How much of the change from `before` to `then` has not been undone by `now`."""
    if before.parts == then.parts:
        return "none"
    if now.parts == then.parts:
        return "all"
    change, since = rows_between(store, before, then), rows_between(store, then, now)
    if change is None or since is None:
        return "all"
    _, came = _in_shared_columns(change, then, now)
    left, _ = _in_shared_columns(since, then, now)
    went, _ = _in_shared_columns(change, before, now)
    _, returned = _in_shared_columns(since, before, now)
    remaining = net(came, left)[0].num_rows + net(went, returned)[0].num_rows
    return "none" if not remaining else "all" if remaining == came.num_rows + went.num_rows else "some"


def rows_between(
    store: Store, old: Container, new: Container, most: int = _MOST_COMPARED
) -> Difference | None:
    """None if that would take comparing more than `most` rows."""
    if old.rows + new.rows <= most:
        return compare(store, old, new)
    return difference(store, old, new, limit=most)


def _in_shared_columns(rows: Difference, one: Container, other: Container) -> tuple[pa.Table, pa.Table]:
    """The rows that went and came, as text. A column more, or a wider type, makes no row another one."""
    names = sorted({column.name for column in one.columns} & {column.name for column in other.columns})
    removed, added = (
        pa.table({name: as_text(table[name].combine_chunks()) for name in names})
        for table in (rows.removed, rows.added)
    )
    return net(removed, added)


def _remaining_entries(store: Store, earlier: Run, run: Run) -> Iterator[tuple[str, list[str]]]:
    """By mapping, the raw values whose entries `earlier` had changed, and that `run` has in the same way."""
    if earlier.inputs is None or run.inputs is None:
        return
    base = oldest_base(store, earlier)
    for name in dict.fromkeys(run.inputs.datasource.mappings.values()):
        if name not in earlier.inputs.datasource.mappings.values():
            continue
        before = _entries(store, base.inputs if base else None, name) or {}
        now = _entries(store, run.inputs, name) or {}
        if (then := _entries(store, earlier.inputs, name)) is None:
            then = now
        changed = [raw for raw in before | then if before.get(raw) != then.get(raw)]
        kept = [raw for raw in changed if now.get(raw) == then.get(raw)]
        # New entries come many at a time, so one that is corrected stands for all, as with rows.
        if kept := kept if kept == changed else [raw for raw in kept if raw in before]:
            yield name, kept


def _entries(store: Store, inputs: Inputs | None, name: str) -> dict[str, str] | None:
    """None if that version has been cleaned up."""
    if inputs is None or name not in inputs.mappings:
        return {}
    with suppress(NotFoundError):
        return store.mappings.pinned(name, inputs.mappings[name]).entries
    return None


def remember_answers(runtime: Runtime, run: Run) -> None:
    """A container's questions are answered on the container, and the others on the datasource."""
    store, keys = runtime.store, {question.key for question in run.questions}
    for name, container in store.containers.several(store.definitions.get(run.datasource).containers).items():
        if own := [each.key for each in container.questions if each.key in keys]:
            accept(runtime, name, keys=own)
    if own := [question.key for question in run.questions if not question.container]:
        answered = [*store.states.get(run.datasource).answered, *own]
        store.states.set(run.datasource, answered=answered[-_MOST_REMEMBERED:])
