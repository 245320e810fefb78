"""Containers that hold sheets of one workbook. An upload to one of them changes them all, in one step."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from builder.ingest import uploads
from builder.ingest.together import switch_together
from builder.ingest.uploads import Received, Request
from builder.ingest.versions import building_on, require_still_there
from builder.model.base import new_id
from builder.model.codes import SAME_WORKBOOK
from builder.model.containers.container import Container
from builder.model.errors import ConflictError, ReadError
from builder.model.reading import ReadOptions
from builder.model.wording import listing
from builder.readers import NamedFile
from builder.runtime.runtime import Runtime
from builder.store import Store

_VERBS = {"put": "put into", "append": "appended to", "merge": "merged into"}


class Sheet(NamedTuple):
    """What an upload has for one container."""

    previous: Container | None
    received: Received
    tied_to: str | None = None
    """The container that the request names, if it does not name this one."""


def labelled(containers: Sequence[Container], data: Sequence[Any]) -> list[Container]:
    """Each was read from its `data`. Those that share a workbook get a label."""
    files = [_identity(each) if c.reading.sheets else None for c, each in zip(containers, data, strict=True)]
    pairs = list(zip(containers, files, strict=True))
    labels = {file: _new_label(each.reading.source) for each, file in pairs if file and files.count(file) > 1}
    return [each.replace(workbook=labels.get(file)) if file else each for each, file in pairs]


def _identity(data: Any) -> tuple[object, ...]:
    items = data if isinstance(data, list | tuple) else [data]
    return tuple(Path(each).resolve() if isinstance(each, str | os.PathLike) else id(each) for each in items)


def _new_label(file: str) -> str:
    """Files of one name are common, so it has more than that."""
    return f"{file} {new_id()[:6]}"


def load(runtime: Runtime, request: Request) -> list[Container]:
    """The next version of each container that the upload changes, the request's own first.

    Only a put's parts go straight to MongoDB. Others may be rewritten first, or not be needed at all.
    """
    store = runtime.store
    with (
        store.scratch() as scratch,
        receiving(runtime, store if request.mode == "put" else scratch.store, request) as sheets,
    ):
        while True:
            changes = outcomes(scratch.store, sheets)
            for _, version in changes:
                scratch.keep(version.files)
            if settled := switch_together(runtime, changes):
                return settled


@contextmanager
def receiving(runtime: Runtime, store: Store, request: Request) -> Iterator[list[Sheet]]:
    """The request's own comes first. Data that is no workbook is only for that container."""
    with ExitStack() as held:

        def receive(each: Request, tied_to: str | None = None) -> Sheet:
            previous = held.enter_context(building_on(runtime.store, each.name))
            with _explained(tied_to, each.name):
                received = held.enter_context(uploads.receiving(runtime, store, previous, each))
            return Sheet(previous, received, tied_to)

        sheets = [own := receive(request)]
        if own.received.report.sheets:
            # The request's own data may be a stream, which can be read only once.
            again = replace(request, data=[NamedFile(*file) for file in own.received.files], also={})
            sheets += [receive(replace(again, name=n, options=each)) for n, each in request.also.items()]
            for other in _partners(runtime.store, request):
                _require_own_sheet(own, other)
                by = other.merge_by or request.by or (own.previous.merge_by if own.previous else [])
                wanted = replace(again, name=other.name, options=_own_sheet(other), by=by)
                sheets.append(receive(wanted, request.name))
        elif request.also:
            source = own.received.report.source
            raise ReadError(f"`{source}` is not a workbook, so it has no sheets. Nothing was stored.")
        yield sheets


def outcomes(store: Store, sheets: Sequence[Sheet]) -> list[tuple[Container | None, Container]]:
    """Each container's present version and its next. Nothing points at those yet."""
    request, changes = sheets[0].received.request, []
    names = [sheet.received.request.name for sheet in sheets]
    label = _label(sheets) if request.also else None
    for name, (previous, received, tied_to) in zip(names, sheets, strict=True):
        require_still_there(previous, current := store.containers.find(name))
        with _explained(tied_to, name):
            version = uploads.outcome(store, current, received)
        if others := [other for other in names if other != name]:
            text = f"The same workbook is also {_VERBS[request.mode]} {listing(others)}."
            kept = [each for each in version.findings if each.code != SAME_WORKBOOK.name]
            version = version.replace(findings=[*kept, SAME_WORKBOOK.note(text, container=name)])
        changes.append((current, version.replace(workbook=label or version.workbook)))
    return changes


def _label(sheets: Sequence[Sheet]) -> str:
    labels = {each.previous.workbook for each in sheets if each.previous and each.previous.workbook}
    return labels.pop() if len(labels) == 1 else _new_label(sheets[0].received.report.source)


def _partners(store: Store, request: Request) -> list[Container]:
    """The containers that are tied to those that the request names."""
    if request.mode == "remove" or SAME_WORKBOOK.name in request.accept:
        return []
    named = [request.name, *request.also]
    if not (
        labels := {each.workbook for each in map(store.containers.find, named) if each and each.workbook}
    ):
        return []
    everything = store.containers.readable(store.containers.names()).found.values()
    return [c for c in everything if c.workbook in labels and not c.derivation and c.name not in named]


def _own_sheet(container: Container) -> ReadOptions:
    """Its sheet is required, since a remembered one would yield to another if the workbook lacked it."""
    options = container.reading.options
    return ReadOptions(sheet=None if options.sheets else options.sheet)


def _require_own_sheet(own: Sheet, other: Container) -> None:
    """For the same reason. It cannot be asked for beforehand, when the data may yet be no workbook."""
    request, read = own.received.request, own.received.report.options
    wanted = own.previous and _own_sheet(own.previous).sheet
    if wanted and not (request.options.forget or read.sheet or read.sheets or read.range_name):
        raise ConflictError(
            f"{_tie(request.name, other.name)} This one has no table on a sheet `{wanted}`, which "
            f"`{request.name}` holds. Nothing was stored."
        ).fixed_by({"sheet": None}, {"accept": [SAME_WORKBOOK.name]})


@contextmanager
def _explained(tied_to: str | None, name: str) -> Iterator[None]:
    try:
        yield
    except (ReadError, ConflictError) as error:
        if tied_to is None:
            raise
        refusal = ConflictError(f"{_tie(tied_to, name)} For `{name}`: {error.message}")
        raise refusal.fixed_by({"accept": [SAME_WORKBOOK.name]}) from None


def _tie(name: str, other: str) -> str:
    return f"`{name}` and `{other}` hold sheets of one workbook, and change together."
