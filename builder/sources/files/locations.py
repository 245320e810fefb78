"""Listing and fetching the files at a location."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from builder.model.base import digest, new_id
from builder.model.containers.links import sign_in_of
from builder.model.errors import BuilderError, NotFoundError, ReadError, SettingsError, TransientError
from builder.model.file_names import is_clutter, is_temporary, natural
from builder.settings import Settings
from builder.settings.locations import kind_of
from builder.settings.machine import scratch_folder
from builder.settings.secrets import redacted
from builder.sources.files.servers import Server, connect
from builder.sources.files.unfinished import BINARY, ending, open_for_writing

SETTLE_SECONDS = 1.0
"""How long a file must have stayed as it is."""
_DOUBT_SECONDS = 30
"""The same for one that may have been cut off."""
_STALL_SECONDS = 600
"""The same for one that seems to be cut off. After that the readers judge it."""
_CLOCK_STEP = 1
"""SFTP and HTTP tell a file's time in whole seconds."""
_AT_ONCE = 8
_DEEPEST = 50
_WILDCARD = re.compile(r"[*?\[]")
_TIMES = ("mtime", "LastModified", "last_modified", "Last-Modified")
_VERSIONS = ("ETag", "etag", "generation", "ino", "created")

Info = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Listed(NamedTuple):
    name: str
    """Its path below the location."""
    path: str
    size: int | None
    modified: float
    """0 if the server does not tell."""
    stamp: str | None
    """It differs once the file has changed. None if the server tells too little for that."""

    @property
    def age(self) -> float:
        """A server whose clock is ahead must not keep its files young for hours."""
        return abs(time.time() - self.modified)

    @property
    def stays_empty(self) -> bool:
        """Whether it has been empty for longer than a writer would leave it so."""
        return self.size == 0 and self.age >= _STALL_SECONDS


class Fetched(NamedTuple):
    file: Listed
    copy: Path


@contextmanager
def opened(settings: Settings, location: str) -> Iterator["Location"]:
    """The copies that it fetches last as long as the block."""
    with ExitStack() as stack:
        with _explained(settings, location):
            server = connect(settings, location, stack)
        yield Location(settings, location, server, stack.enter_context(scratch_folder()))


class Location:
    def __init__(self, settings: Settings, location: str, server: Server, folder: Path) -> None:
        self._settings, self._location, self._folder = settings, location, folder
        self._kind, self._files, self._path = server
        self._grows = self._kind in ("local", "sftp", "http")
        """Whether a file shows before its end is written. In a cloud's store it does not."""

    def list(self) -> Sequence[Listed]:
        """All that match, and never none. Unlike fsspec's `glob`, it fails if any folder cannot be read."""
        with _explained(self._settings, self._location):
            found = self._matches()
            if self._kind == "http":  # A page of links tells nothing about them.
                lacking = [name for name, info in found.items() if "url" not in info]
                infos = self._each(lambda name: self._info(found[name]["name"]), lacking)
                found |= zip(lacking, infos, strict=True)
        if not found:
            raise NotFoundError(f"No file matches {shown(self._location)}.")
        return [_listed(name, found[name]) for name in sorted(found, key=natural)]

    def fetch(self, files: Sequence[Listed]) -> Sequence[Fetched]:
        with _explained(self._settings, self._location):
            return self._each(self._fetch, files)

    def fetch_finished(self, files: Sequence[Listed], *, patient: bool) -> Sequence[Fetched]:
        """Without those that are still being written.

        If it is `patient`, that includes a new text file without a last line break.
        """
        files = [file for file in files if file.size != 0]
        if not (self._grows and files):
            return self.fetch(files)
        step = 0 if self._kind == "local" else _CLOCK_STEP
        if SETTLE_SECONDS:
            time.sleep(max(0, SETTLE_SECONDS + step - min(file.age for file in files)))
        writing = cache(open_for_writing)

        def finished(file: Listed) -> Fetched | None:
            is_young = file.age < _STALL_SECONDS
            if self._kind == "local" and is_young and str(Path(file.path).resolve()) in writing():
                return None
            # Then a second write could leave its time and its size as they are.
            known = file._replace(stamp=None) if file.age < step else file
            with suppress(FileNotFoundError):
                copy = self._fetch(file).copy
                if _listed(file.name, self._info(file.path)) == file and not (
                    is_young and _seems_cut_off(copy, file.age, patient)
                ):
                    return Fetched(known, copy)
            return None

        with _explained(self._settings, self._location):
            return [each for each in self._each(finished, files) if each]

    def _fetch(self, file: Listed) -> Fetched:
        """Also of a local file, so that all readers get the bytes that were checked."""
        self._files.get_file(file.path, str(copy := self._folder / new_id()))
        return Fetched(file, copy)

    def _each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Sequence[Result]:
        with ThreadPoolExecutor(_AT_ONCE if self._files.async_impl else 1) as pool:
            return [*pool.map(work, items)]

    def _matches(self) -> dict[str, Info]:
        path = self._path
        if self._kind == "http":
            parts = urlsplit(path)
            if parts.query or not (parts.path.endswith("/") or "*" in parts.path):
                self._grows = False  # What a program makes on request is always new.
                return {unquote(parts.path.rpartition("/")[2]) or str(parts.hostname): self._info(path)}
        elif not _WILDCARD.search(path) or (self._kind == "local" and Path(path).exists()):
            if (info := self._info(path))["type"] != "directory":
                return {path.rpartition("/")[2]: info | {"name": path}}
            return dict(self._below(path, ["*"], ""))
        steps = (f"{path}*" if path.endswith("/") else path).split("/")
        start = 3 if self._kind == "http" else 0
        fixed = next(n for n, step in enumerate(steps) if n >= start and _WILDCARD.search(step))
        patterns = [unquote(step) for step in steps[fixed:]] if self._kind == "http" else steps[fixed:]
        return dict(self._below("/".join(steps[:fixed]) or "/", patterns, ""))

    def _below(self, folder: str, patterns: Sequence[str], prefix: str) -> Iterator[tuple[str, Info]]:
        if prefix.count("/") > _DEEPEST:
            raise ReadError(f"{shown(self._location)} has folders more than {_DEEPEST} deep, the limit.")
        is_deep = patterns[0] == "**"
        pattern, *rest = (patterns[1:] or ["*"]) if is_deep else patterns
        for name, info in self._entries(folder):
            if is_clutter(name) or is_temporary(name) or name in ("_SUCCESS", "_temporary"):
                continue
            matches = fnmatchcase(name.lower(), pattern.lower())
            is_link = info["type"] == "link" or info.get("islink")
            if is_link and matches:
                info = self._info(info["name"])
            if info["type"] == "file" and matches and not rest:
                yield prefix + name, info
            elif info["type"] == "directory":
                if matches and rest:
                    yield from self._below(info["name"], rest, f"{prefix}{name}/")
                if is_deep and not is_link:  # A link may lead in a circle.
                    yield from self._below(info["name"], patterns, f"{prefix}{name}/")

    def _entries(self, folder: str) -> Iterator[tuple[str, Info]]:
        """What lies directly in it. A cloud's store may list the folder itself, and a page any link."""
        if self._kind != "http":
            for info in self._files.ls(folder, detail=True):
                if (path := info["name"].rstrip("/")) != folder.rstrip("/"):
                    yield path.rpartition("/")[2], info
            return
        folder = f"{folder.rstrip('/')}/"
        for info in self._files.ls(folder, detail=True):
            url = urldefrag(urljoin(folder, info["name"])).url
            name = url.removeprefix(folder).rstrip("/")
            if url.startswith(folder) and name and not re.search(r"[/?]|^(mailto|javascript):", name):
                yield unquote(name), info | {"name": url}

    def _info(self, path: str) -> Info:
        try:
            return dict(self._files.info(path))
        except FileNotFoundError as error:
            if self._kind == "http" and error.__cause__:  # It reports every fault as a missing file.
                raise error.__cause__ from None
            raise


def shown(location: str) -> str:
    """Without what may be a secret."""
    location = location.replace(sign_in_of(location), "", 1)
    return f"`{location.partition('?')[0] if kind_of(location) == 'http' else location}`"


def _listed(name: str, info: Info) -> Listed:
    modified = next(filter(None, map(info.get, _TIMES)), 0)
    if isinstance(modified, str):
        try:
            modified = parsedate_to_datetime(modified)
        except ValueError:
            modified = 0
    seconds = modified.timestamp() if isinstance(modified, datetime) else modified
    versions = [info[key] for key in _VERSIONS if info.get(key)]
    stamp = digest(info["size"], seconds, versions) if seconds or versions else None
    return Listed(name, info["name"], info["size"], seconds, stamp)


def _seems_cut_off(file: Path, age: float, patient: bool) -> bool:
    if (found := ending(file)) != "uncertain":
        return found == "broken" or (found == "stalled" and age < _DOUBT_SECONDS)
    with file.open("rb") as stream:
        return stream.read(4).startswith(BINARY) or (patient and age < _DOUBT_SECONDS)


@contextmanager
def _explained(settings: Settings, location: str) -> Iterator[None]:
    """The back ends share no family of errors, so what is not known to last is taken to pass."""
    try:
        yield
    except BuilderError:
        raise
    except Exception as error:
        status = getattr(error, "status", None) or getattr(error, "status_code", None)
        cause = f"HTTP {status}" if status else str(error) or type(error).__name__
        cause = re.sub(r"\?\S+", "", redacted(cause, settings).replace(sign_in_of(location), ""))
        cause = re.sub(r"://[^/\s]*@", "://", cause).rstrip(".")  # A client may spell it in its own way.
        where = shown(location)
        if isinstance(error, FileNotFoundError | NotADirectoryError) or status in (404, 410):
            raise NotFoundError(f"There is no file or folder at {where} ({cause}).") from None
        is_sign_in = any("Authentication" in kind.__name__ for kind in type(error).__mro__)
        if isinstance(error, PermissionError) or status in (401, 403) or is_sign_in:
            advice = " Check its [locations.NAME] in the settings." if kind_of(location) else ""
            raise SettingsError(f"Access to {where} was refused ({cause}).{advice}") from None
        raise TransientError(f"{where} cannot be read at the moment ({cause}).") from None
