"""Moves pandas frames that are pickled in GridFS into containers."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from builder import readers
from builder.ingest.versions import building_on, next_version, switch, upload
from builder.model.base import Frozen, require_name
from builder.model.codes import CONVERTED
from builder.model.containers.container import Container
from builder.model.containers.links import CollectionLink
from builder.model.errors import ConflictError, DefinitionError, ReadError
from builder.model.reading import ReadOptions, ReadReport
from builder.runtime.context import showing_progress
from builder.settings.machine import scratch_folder
from builder.sources.mongodb import BucketFile, download, newest_files
from builder.store import Store

# What Python needs to start and to find its packages. Any other variable may be a credential.
_PASSED_ON = ("PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "SYSTEMROOT")


class Imported(Frozen):
    """What became of one file."""

    file: str
    container: str
    outcome: Literal["imported", "unchanged", "failed"]
    rows: int | None = None
    warnings: list[str] = []
    error: str | None = None


def import_pickles(
    store: Store, bucket: CollectionLink, match: str = "*", prefix: str = ""
) -> Iterator[Imported]:
    """Import the newest revision of each matching file. One that fails does not stop the others."""
    with store.links.open(bucket, ".files") as listed:
        files = [file for file in newest_files(listed) if fnmatchcase(file.name, match)]
    with showing_progress() as progress:
        for done, file in enumerate(files):
            progress(f"Importing {file.name}", done / len(files))
            name = prefix + re.sub(r"(?i)\.(?:pkl|pickle|p)$", "", file.name)
            try:
                with building_on(store, name) as previous:
                    imported = _import(store, bucket, file, name, previous)
                yield imported
            except (ConflictError, DefinitionError, ReadError) as error:
                yield Imported(file=file.name, container=name, outcome="failed", error=str(error))


def _import(
    store: Store, bucket: CollectionLink, file: BucketFile, name: str, previous: Container | None
) -> Imported:
    require_name(name)
    source = f"{bucket.collection}/{file.name}"
    _replaceable(previous, source)
    if previous and previous.reading.stamp == file.stamp:
        return Imported(file=file.name, container=name, outcome="unchanged", rows=previous.rows)
    with scratch_folder() as folder:
        pickled, converted = folder / "frame.pickle", folder / "frame.parquet"
        with store.links.open(bucket, ".files") as listed:
            download(listed, file, pickled)
        warnings = _convert_in_child(pickled, converted)
        with readers.read(converted, ReadOptions()) as table:
            stored = upload(store, table.columns, table.batches, previous.parts if previous else ())
    report = ReadReport(source=source, stamp=file.stamp, findings=list(map(CONVERTED.note, warnings)))
    new = switch(
        store,
        name,
        lambda current: next_version(name, _replaceable(current, source), stored, "import", report),
        previous,
    )
    return Imported(file=file.name, container=name, outcome="imported", rows=new.rows, warnings=new.warnings)


def _replaceable(container: Container | None, source: str) -> Container | None:
    if container and container.reading.source != source:
        raise ConflictError(
            f"Container `{container.name}` already has rows from another source, and was left as it is. "
            "Delete it, or import under another name with --prefix."
        )
    return container


def _convert_in_child(pickled: Path, converted: Path) -> tuple[str, ...]:
    """Returns the conversion's warnings."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "builder.ingest.unpickling", pickled, converted],
        env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = last_words or f"exit code {done.returncode}; it may have run out of memory"
        raise ReadError(f"The process that converts it failed ({cause}).")
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise ReadError(answer["error"])
    return tuple(answer["warnings"])
