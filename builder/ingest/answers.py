"""Answering a container's questions: the rows are right as they are, or the file is read in another way."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import numpy as np

from builder.ingest import links, merging, uploads
from builder.ingest.versions import Upload, building_on, switch
from builder.model.base import now
from builder.model.codes import CODES
from builder.model.containers import carrying
from builder.model.containers.container import Container, Original
from builder.model.errors import ConflictError, NotFoundError
from builder.model.findings import Finding
from builder.model.reading import ReadOptions
from builder.model.recipes.recipe import upstream
from builder.recipes.refresh import ready_versions
from builder.runtime.runtime import Runtime
from builder.settings.machine import scratch_folder
from builder.store import Store


def accept(runtime: Runtime, name: str, keys: Collection[str]) -> Container:
    """Answers the open questions with these keys, each where it was found."""
    store = runtime.store
    for each in upstream(store.containers.recipe_inputs(), [name]):
        container = store.containers.get(each)
        if not (chosen := [q for q in container.questions if q.key in keys and q.container == each]):
            continue
        if container.derivation:
            from builder.recipes.saving import accept_steps  # The engine takes a while to import.

            accept_steps(runtime, each, chosen)
        else:
            _accept_rows(store, each, chosen)
    return ready_versions(runtime, [name])[name]


def reread(runtime: Runtime, name: str, options: ReadOptions) -> Container:
    store = runtime.store
    if (found := store.containers.find(name)) and (link := found.file_link):
        kept = {} if options.forget else link.read_options.given
        given = ReadOptions(**kept | options.replace(forget=False).given)
        return links.link(runtime, name, link.replace(read_options=given), found.accept)
    with building_on(store, name), store.scratch() as scratch:

        def make(current: Container | None) -> Container:
            version = read_again(runtime, scratch.store, current or store.containers.get(name), options)
            scratch.keep(version.files)
            return version

        return switch(store, name, make)


def read_again(runtime: Runtime, store: Store, current: Container, options: ReadOptions) -> Container:
    """The next version, with the files whose questions these options answer, or else all in question."""
    if not current.originals:
        raise ConflictError(_why_not_kept(current))
    meant = {q.upload for q in current.questions for fix in q.fixes if fix.keys() & options.given.keys()}
    kept = [original.upload for original in current.originals]
    version = current
    for upload in reversed([id for id in kept if id in meant] or kept):
        for original in [each for each in version.originals if each.upload == upload]:
            version = _replayed(runtime, store, version, original, options)
    return version.replace(version=current.version + 1, change="reread", changed_at=now(), counts=None)


def _accept_rows(store: Store, name: str, chosen: Collection[Finding]) -> None:
    keys, remembered = {q.key for q in chosen}, [q.code for q in chosen if CODES[q.code].remembered]

    def make(current: Container | None) -> Container:
        current = current or store.containers.get(name)
        findings = [f.replace(accepted=True) if f.key in keys else f for f in current.findings]
        return carrying.answered(current.replace(findings=findings), remembered)

    switch(store, name, make)


def _replayed(
    runtime: Runtime, store: Store, current: Container, original: Original, options: ReadOptions
) -> Container:
    base = _before(store, current, original)
    mode = original.mode if original.rows == current.rows or original.mode != "put" else "append"
    given = ReadOptions(**current.reading.options.given | options.given)
    about = (original.upload, None) if current.upload == original.upload else (original.upload,)
    accept = [*current.accept, *(f.code for f in current.findings if f.accepted and f.upload in about)]
    with _on_disk(store, original) as files:
        request = uploads.Request(current.name, mode, files, given, original.by, accept=accept)
        with uploads.receiving(runtime, store, base, request) as received:
            version = uploads.outcome(store, base, received)
    reading = version.reading.replace(stamp=current.reading.stamp)
    return carrying.with_answers_of(current, version).replace(lineage=current.lineage, reading=reading)


def _before(store: Store, current: Container, original: Original) -> Container | None:
    """The container without that upload: as it was before it, unless other uploads have followed."""
    start, end = original.span
    if current.upload == original.upload and current.change != "remove":
        with suppress(NotFoundError):
            return store.containers.pinned(current.name, original.base) if original.base else None
    if end - start != original.rows:
        raise ConflictError(
            f"Some rows of `{next(iter(original.files))}` have been replaced or removed since, so it cannot "
            "be read again. Nothing was changed. Upload the correct rows, or accept the stored ones."
        )
    movement = carrying.Movement(np.arange(start, end))
    rows = merging.without_rows(store, Upload.of(current), movement.gone)
    return carrying.moved(current, movement).replace(columns=rows.columns, parts=rows.parts, rows=rows.rows)


@contextmanager
def _on_disk(store: Store, original: Original) -> Iterator[list[Path]]:
    """Under their own names, which `source_column` and messages repeat."""
    with scratch_folder() as folder:
        paths = []
        for number, (name, blocks) in enumerate(original.files.items()):
            steps = [step for step in PurePosixPath(name.replace("\\", "/")).parts if step.strip("./")]
            paths.append(Path(folder, str(number), *(steps or ["upload"])))
            paths[-1].parent.mkdir(parents=True)
            store.originals.to_file(blocks, paths[-1])
        yield paths


def _why_not_kept(container: Container) -> str:
    origins = sorted({q.container for q in container.questions if q.container} - {container.name})
    if origins:
        advice = f"Its questions come from `{origins[0]}`, so read that container's file again instead."
    elif container.derivation or container.follows:
        advice = "It is not made from a file."
    else:
        advice = "A file is kept only while a question about it is open. Upload it again with those options."
    return f"Container `{container.name}` has no file to read again. Nothing was changed. {advice}"
