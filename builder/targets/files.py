"""Replacing a file in a folder so that readers never see half of it."""

import os
import stat
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from builder.model.base import digest, new_id
from builder.model.errors import TransientError

_LARGE_BYTES = 10_000_000
_FREED_AFTER_SECONDS = 0.1
_FLUSH_EVERY_SECONDS = 0.05
_PAUSES = (0.1, 0.2, 0.5, 1, 1, 0)
PRIVATE = 0o600


def stamp(file: Path) -> dict[str, str]:
    """What tells one file from its replacement. Reading it changes neither."""
    try:
        status = file.stat()
    except OSError:
        return {}
    return {"size": str(status.st_size), "modified": str(status.st_mtime_ns)}


def bears(file: Path, details: Mapping[str, str]) -> bool:
    found = stamp(file)
    return bool(found) and found.items() <= details.items()


def mount_of(folder: Path) -> str:
    folder = folder.resolve()
    return str(next((place for place in (folder, *folder.parents) if os.path.ismount(place)), ""))


@contextmanager
def writing(file: Path, hidden: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TransientError(
            f"{file} could not be written: {error.strerror}. Check that the folder exists, is writable and "
            "has free space."
        ) from error
    finally:
        if hidden and hidden.exists():
            hidden.unlink()


def flush(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())


@contextmanager
def flushed_meanwhile(file: Path) -> Iterator[None]:
    """While a file is being written, so that little is left for the flush before it is published."""
    written = threading.Event()

    def keep_flushing() -> None:
        while not written.wait(_FLUSH_EVERY_SECONDS):
            flush(file)

    with ThreadPoolExecutor(1) as beside:
        flushing = beside.submit(keep_flushing)
        try:
            yield
        finally:
            written.set()
        flushing.result()  # The system reports a failed write only once.


@contextmanager
def freed_later(file: Path) -> Iterator[None]:
    """Freeing a replaced file takes a millisecond a megabyte, in which other writes to the disk wait.

    So a thread closes it last, once the run has had time to record its ending.
    """
    large = os.name == "posix" and os.access(file, os.R_OK) and file.stat().st_size > _LARGE_BYTES
    handle = file.open("rb") if large else None
    try:
        yield
    finally:
        if handle:
            closing = threading.Timer(_FREED_AFTER_SECONDS, handle.close)
            closing.daemon = True
            closing.start()


def put_in_place(hidden: Path, live: Path) -> None:
    """Windows refuses while any program has the file open, which a virus scanner does for a moment."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            hidden.replace(live)
            return
        time.sleep(pause)
    raise TransientError(
        f"{live} could not be replaced, so it is unchanged. Another program, such as Tableau Desktop or "
        "Excel, may have it open: close it there. Otherwise check the file's permissions."
    )


def hidden_beside(live: Path) -> Path:
    return live.with_name(f"{_hidden_prefix(live)}{new_id()}.tmp")


def _hidden_prefix(live: Path) -> str:
    return f".{digest(live.name)}-"


def sweep(live: Path, keep: Sequence[Path | None] = ()) -> None:
    prefix = _hidden_prefix(live)
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(live.parent) as entries:
        for leftover in [Path(entry.path) for entry in entries if entry.name.startswith(prefix)]:
            if leftover not in keep:
                leftover.unlink(missing_ok=True)


def set_mode(file: Path, mode: int) -> None:
    """A share that has no modes refuses this, and its own rules apply."""
    with suppress(OSError):
        file.chmod(mode)


def copy_access(file: Path, *, like: Path) -> None:
    """Give a file the mode and group of another. If it cannot have that group, its own gets no rights."""
    wanted = like.stat()
    mode = stat.S_IMODE(wanted.st_mode) | PRIVATE
    if hasattr(os, "chown") and file.stat().st_gid != wanted.st_gid:
        try:
            os.chown(file, -1, wanted.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    set_mode(file, mode)
