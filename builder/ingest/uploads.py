"""Changing a container with data that somebody hands in: put, append, merge and remove; and restore."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from builder import readers
from builder.hyper import extracts
from builder.ingest import merging
from builder.ingest.aligning import aligned, lost_columns, require_same_columns
from builder.ingest.versions import Upload, building_on, extended, next_version, switch, upload
from builder.model.base import digest, require_name
from builder.model.codes import ENDS_LINK
from builder.model.containers import carrying
from builder.model.containers.carrying import Movement
from builder.model.containers.container import Container, Mode, Original, RowCounts
from builder.model.errors import ConflictError
from builder.model.findings import Finding
from builder.model.reading import ReadOptions, ReadReport
from builder.model.recipes.recipe import require_not_derived
from builder.runtime.context import showing_progress
from builder.runtime.runtime import Runtime
from builder.store import Store


@dataclass(frozen=True)
class Request:
    name: str
    mode: Mode
    data: Any
    options: ReadOptions
    by: Sequence[str] = ()
    """The key of a merge. Without one, the container's last."""
    stamp: str | None = None
    accept: Sequence[str] = ()
    also: Mapping[str, ReadOptions] = field(default_factory=dict)
    """Further containers that take sheets of the same workbook, and from now on change with this one."""


@dataclass(frozen=True)
class Received:
    """A request's data, read and typed."""

    request: Request
    rows: Upload
    report: ReadReport
    files: Sequence[tuple[str, Path]]


@contextmanager
def receiving(
    runtime: Runtime, store: Store, previous: Container | None, request: Request
) -> Iterator[Received]:
    """Reads the data into parts of `store`, and refuses early what it can."""
    require_name(request.name)
    _require_changeable(store, previous, request)
    putting = request.mode == "put"
    by = _key(previous, request)
    options, earlier = request.options, previous and previous.replace(reading=carrying.memory(previous))
    if request.mode == "remove":  # A column for the file's name would become part of the key.
        options = options.replace(source_column="", sheet_column="")
        if earlier:  # The keys do not lie where the table did.
            remembered = earlier.reading.options.replace(cells=None)
            earlier = earlier.replace(reading=earlier.reading.replace(options=remembered))
    with (
        showing_progress() as progress,
        readers.read(
            request.data,
            options,
            previous=earlier,
            appending=not putting,
            progress=progress,
            export_extract=partial(extracts.export, runtime.hyper),
        ) as table,
    ):
        merging.require_key(by, table.columns, "the new data")
        if previous and request.mode in ("append", "merge"):
            require_same_columns(previous, table.columns, table.report())
        rows = upload(store, table.columns, table.batches, previous.parts if previous and putting else ())
        yield Received(request, rows, table.report().replace(stamp=request.stamp), table.files)


def outcome(store: Store, current: Container | None, received: Received) -> Container:
    """The version that follows `current`. Nothing points at it yet."""
    request = received.request
    _require_changeable(store, current, request)
    if current is None or request.mode == "put":
        counts = None if request.mode == "put" else RowCounts(added=received.rows.rows)
        found = lost_columns(current, received.rows.columns) if current else []
        return _next(store, current, received, received.rows, found).replace(counts=counts)
    return {"append": _appended, "merge": _merged, "remove": _removed}[request.mode](store, current, received)


def restore(store: Store, old: Container, accept: Sequence[str] = ()) -> Container:
    """The questions that were open about those rows come back with them."""

    def restored(current: Container | None) -> Container:
        require_not_derived(current, "restore")
        _require_unlinked(current, accept)
        stored, change = Upload.of(old), f"restore of version {old.version}"
        version = next_version(old.name, current, stored, change, old.reading)
        findings = [finding.replace(container=old.name) for finding in old.findings]
        version = version.knowing(old).replace(accept=version.accept, findings=findings, restored=old.version)
        return carrying.answered(version, accept)

    with building_on(store, old.name):
        store.containers.retain(old)
        return switch(store, old.name, restored, old)


def _appended(store: Store, current: Container, received: Received) -> Container:
    request, report = received.request, received.report
    if not (received.rows.parts or report.questions) or (
        request.stamp and store.containers.has_stamp(current, request.stamp)
    ):
        return current.replace(counts=RowCounts())
    old, new, changes = aligned(store, current, received.rows, report)
    repeated, found = merging.repeated_rows(store, current, old, new, request.accept)
    found += merging.twin_files(store, old, new, report.options.source_column)
    version = _next(store, current, received, extended(store, old, new), [*changes, *found], Movement())
    return version.replace(counts=RowCounts(added=new.rows, repeated=repeated))


def _merged(store: Store, current: Container, received: Received) -> Container:
    by = _key(current, received.request)
    merging.require_key(by, received.rows.columns, "the new data")
    merging.require_key_types(current, received.rows.columns, by)
    if (labels := received.report.options.source_column) in by:
        merging.require_same_labels(store, current, received.rows, labels)
    old, new, changes = aligned(store, current, received.rows, received.report)
    if labels in by:
        found = list(merging.twin_files(store, old, new, labels))
    else:
        found = merging.repeated_key(store, current, old, new, by)
    rows, counts, movement = merging.merged(store, old, new, by)
    return _next(store, current, received, rows, [*changes, *found], movement).replace(counts=counts)


def _removed(store: Store, current: Container, received: Received) -> Container:
    """The keys are no upload, so what is remembered about reading stays as it is."""
    request = received.request
    for question in received.report.questions:
        if question.code not in (*request.accept, *current.accept):
            refusal = ConflictError(
                f"{question} The wrong rows might be removed because of that. Nothing was removed."
            )
            raise refusal.fixed_by(*question.fixes, {"accept": [question.code]})
    rows, counts, movement = merging.removed(store, current, received.rows)
    if not counts.removed:
        return current.replace(counts=counts)
    kept = ("options", "guesses", "sheets", "currencies", "folders")
    report = received.report.replace(findings=[], **{fact: getattr(current.reading, fact) for fact in kept})
    version = next_version(current.name, current, rows, "remove", report).replace(counts=counts)
    return _judged(store, current, version.knowing(carrying.moved(current, movement)), request)


def _next(
    store: Store,
    current: Container | None,
    received: Received,
    rows: Upload,
    found: Sequence[Finding],
    movement: Movement | None = None,
) -> Container:
    """With a `movement`, earlier rows stay, and so does what is known of them."""
    request, report = received.request, received.report
    earlier = carrying.moved(current, movement) if current and movement else None
    if earlier:
        report = report.replace(
            sheets=report.sheets or earlier.reading.sheets,
            currencies=earlier.reading.currencies | report.currencies,
        )

    def placed(span: tuple[int, int] | None) -> tuple[int, int]:
        span = span or (0, received.rows.rows)
        return movement.of_new(span, earlier.rows) if earlier and movement else span

    id = digest([part.digest for part in received.rows.parts], earlier and earlier.id)
    own = [
        f.replace(container=request.name, upload=id, span=placed(f.span)) for f in [*report.findings, *found]
    ]
    version = next_version(request.name, current, rows, request.mode, report)
    version = version.replace(
        findings=[*(earlier.findings if earlier else ()), *own],
        originals=earlier.originals if earlier else [],
        settled_reading=carrying.memory(current) if current and not request.options.forget else ReadReport(),
        upload=id,
        merge_by=_key(current, request) or version.merge_by,
    )
    version = _judged(store, current, version, request)
    if not received.files or all(question.upload != id for question in version.questions):
        return version
    original = Original(
        upload=id,
        mode=request.mode,
        by=_key(current, request),
        files={name: store.originals.save(path) for name, path in received.files},
        rows=received.rows.rows,
        span=placed(None),
        base=current.id if current else None,
    )
    return version.replace(originals=[*version.originals, original])


def _judged(store: Store, current: Container | None, version: Container, request: Request) -> Container:
    standing = [finding for finding in version.findings if merging.still_stands(store, finding, version)]
    version = version.replace(findings=standing)
    version = carrying.with_size_judged(version, current, replacing=request.mode == "put")
    return carrying.answered(version, request.accept)


def _key(container: Container | None, request: Request) -> list[str]:
    if request.mode != "merge":
        return []
    if by := list(dict.fromkeys(request.by)) or (container.merge_by if container else []):
        return by
    raise ConflictError(
        f"Container `{request.name}` has not been merged before, so name the key columns with `by`. "
        "Nothing was stored."
    )


def _require_changeable(store: Store, container: Container | None, request: Request) -> None:
    require_not_derived(container, request.mode)
    if container is None and request.mode == "remove":
        store.containers.get(request.name)
    if request.mode == "put":
        _require_unlinked(container, request.accept)
    elif container and container.follows:
        verb = "Remove the rows from" if request.mode == "remove" else "Add the rows to"
        source = "collection" if container.link else "database" if container.query else "location"
        raise ConflictError(
            f"Container `{container.name}` follows {container.follows}, so it was not changed. "
            f"{verb} that {source} instead."
        )


def _require_unlinked(container: Container | None, accept: Sequence[str]) -> None:
    if container and container.follows and ENDS_LINK.name not in accept:
        raise ConflictError(
            f"Container `{container.name}` follows {container.follows}, and this would end that link. "
            "Nothing was stored. Use another name, or confirm that the link should end."
        ).fixed_by({"accept": [ENDS_LINK.name]})
