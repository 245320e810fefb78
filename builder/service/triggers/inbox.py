"""A folder whose files are loaded, each exactly once.

A file is taken by moving it into a folder of its own under `in-progress`. That folder's name is stamped on
the container version that the file makes, so after a crash the history says whether it was loaded.
"""

import os
import shutil
import sys
from contextlib import suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from threading import Event
from urllib.parse import quote, unquote, unquote_to_bytes

from builder import readers
from builder.ingest.renaming import with_present_names
from builder.ingest.versions import building_on, switch
from builder.model.base import new_id, now, silent
from builder.model.codes import UNFINISHED_FILE
from builder.model.containers.container import Container
from builder.model.errors import BuilderError, ReadError, TransientError, described
from builder.model.file_names import printable
from builder.model.reading import ReadOptions
from builder.model.triggers import LoadedFile
from builder.model.wording import count
from builder.runtime.context import acting
from builder.runtime.lease import try_lease
from builder.service.loops import log_fault
from builder.service.triggers.scanning import FolderScanner
from builder.service.triggers.watches import keep_checking, note_outcome
from builder.settings.sections import InboxSettings
from builder.sources.files.unfinished import BINARY, ending
from builder.workspace import Workspace

MAX_UPDATE_BYTES = 2**20
MOST_ATTEMPTS = 3
"""A file during whose load this many workers have died is given up."""

_ATTEMPTS = ".attempts"
_LONGEST_NAME_BYTES = 240
_KEPT_FILES, _WATCHED_FOR = 100, timedelta(days=1)
_CHUNK_BYTES = 2**20


class Inbox:
    """All the inboxes of the settings that share one folder. A file goes to the first that matches."""

    def __init__(self, ws: Workspace, folder: Path, rules: list[InboxSettings]) -> None:
        self._ws, self._runtime, self._folder = ws, ws.runtime, folder
        self._written = self._rules = rules
        self._in_progress = folder / "in-progress"
        self._scanner = FolderScanner(folder, self._rule)

    def run(self, stop: Event) -> None:
        watches, seconds = [rule.watch() for rule in self._rules], self._runtime.settings.worker.poll_seconds
        keep_checking(self._runtime, watches, lambda: self.check(stop), seconds, stop)

    def check(self, stop: Event) -> None:
        with self._runtime.store.names.fixed():
            self._check(stop)

    def _check(self, stop: Event) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            self._rules = [with_present_names(self._runtime.store, rule) for rule in self._written]
            files, stuck = self._scanner.settled(lambda rule: self._loaded(rule).replaced_size())
            for file, obstacle in stuck.items():
                self._note(file, f"It has waited for an hour, since {obstacle}.", failed=True)
            if files or self._unfinished() or any(self._loaded(rule).grown() for rule in self._rules):
                self._take_all(files, stop)
        except OSError as error:
            raise TransientError(
                f"{error.filename or self._folder} cannot be used: {error.strerror}. "
                "Check that the folder exists and that the worker may change it."
            ) from None

    def _take_all(self, files: list[Path], stop: Event) -> None:
        with try_lease(self._runtime, f"inbox:{self._folder}") as lease:
            if lease is None:
                return
            for rule in self._rules:
                for grown in self._loaded(rule).grown():
                    self._fail_grown(rule, grown)
            for holder in self._unfinished():
                self._handle(holder)
            for file in files:
                lease.check()
                if not stop.is_set() and self._scanner.is_unchanged(file) and (taken := self._take(file)):
                    self._handle(taken)

    def _fail_grown(self, rule: InboxSettings, grown: LoadedFile) -> None:
        loaded = self._loaded(rule)
        reason = (
            f"The file grew after it was loaded, so only its first part was stored. {grown.outcome} If "
            "those rows are still there, restore an earlier version and drop the whole file again."
        )
        file = loaded.path(grown.place)
        loaded.hold_back(grown)
        self._note(loaded.path(grown.name), reason, failed=True)
        file.rename(self._place(file, new_id(), reason))
        loaded.save([each for each in loaded.files if each.place != grown.place])

    def _rule(self, name: str) -> InboxSettings | None:
        """None for a marker too."""
        matching = [rule for rule in self._rules if _matches(rule, name)]
        marks = any(
            rule.marker and name.endswith(rule.marker) and _matches(rule, name.removesuffix(rule.marker))
            for rule in self._rules
        )
        return matching[0] if matching and not marks else None

    def _loaded(self, rule: InboxSettings) -> "_LoadedFiles":
        return _LoadedFiles(self._ws, self._folder, rule)

    def _note(self, file: Path, outcome: str, *, failed: bool) -> None:
        if rule := self._rule(file.name):
            watches, name = self._runtime.store.watches, printable(file.name)
            told = f"{name}: {printable(outcome)}"
            if failed:
                watches.file_failed(rule.watch(), name, told)
            else:  # Only a file that replaces all rows makes up for files of other names.
                watches.resolve(rule.watch(), None if rule.mode == "put" else [name])
            note_outcome(self._runtime, rule.watch(), told, failed=failed)

    def _unfinished(self) -> list[Path]:
        return sorted(path for path in self._in_progress.glob("*.load") if path.is_dir())

    def _take(self, file: Path) -> Path | None:
        holder = self._in_progress / f"{now():%Y%m%d-%H%M%S}-{new_id()}.load"
        holder.mkdir(parents=True)
        try:
            file.rename(holder / file.name)
        except OSError as error:
            holder.rmdir()
            in_use = sys.platform == "win32" and isinstance(error, PermissionError)
            if in_use or isinstance(error, FileNotFoundError):
                return None
            raise
        if (rule := self._rule(file.name)) and (marker := rule.marker_of(file)):
            marker.unlink(missing_ok=True)
        return holder

    def _handle(self, holder: Path) -> None:
        for file in [path for path in holder.iterdir() if not path.name.startswith(".")]:
            rule, size, container = self._rule(file.name), file.stat().st_size, None
            try:
                (outcome, container), failed = self._attempt(rule, file), False
            except Exception as error:
                if not isinstance(error, BuilderError):
                    log_fault(error, "inbox.crashed", file=file.name)
                elif error.retryable:
                    (holder / _ATTEMPTS).unlink()
                    raise
                outcome, failed = described(error), True
            place = self._place(file, holder.stem, outcome if failed else None)
            if rule and not failed:
                self._loaded(rule).add(file, place, size, container, outcome)
            file.rename(place)
            found = sorted(container.latest_findings if container else (), key=lambda f: not f.is_open)
            self._note(file, " ".join([outcome, *map(str, found[:3])]), failed=failed)
        shutil.rmtree(holder)

    def _attempt(self, rule: InboxSettings | None, file: Path) -> tuple[str, Container | None]:
        if rule is None:
            raise ReadError("No inbox in the settings matches this file any more.")
        stamp, containers = file.parent.name, self._runtime.store.containers
        with (file.parent / _ATTEMPTS).open("ab") as counter:
            earlier = counter.tell()
            counter.write(b".")
        present = containers.find(rule.container) if rule.container else None
        if present and containers.has_stamp(present, stamp):
            for version in containers.readable_history(present)[0]:
                if version.reading.stamp == stamp:
                    return f"Loaded as {version}.", version
        if earlier >= MOST_ATTEMPTS:
            raise ReadError(
                f"The worker died {earlier} times while loading this file, perhaps for lack of memory."
            )
        with acting(actor=f"inbox file {printable(file.name)}", progress=silent):
            if rule.datasource:
                return self._mark(rule.datasource, file, rule.read_options), None
            if not rule.marker:
                self._loaded(rule).require_separate(file)
                _require_whole(rule, file)
            loaded = self._ws.containers.load(
                str(rule.container),
                file,
                rule.read_options,
                rule.mode,
                by=rule.by,
                stamp=stamp,
                accept=rule.accept,
            )
        return f"Loaded as {loaded}.", loaded

    def _mark(self, name: str, file: Path, options: ReadOptions) -> str:
        if self._ws.datasources.get(name).split_by is None:
            self._ws.mark_complete(name)
            return f"Marked {name} complete."
        if file.stat().st_size > MAX_UPDATE_BYTES:
            raise ReadError("An update file can have at most 1 MB. Nothing was marked.")
        try:
            lines = readers.read_text(file, options.encoding).splitlines()
        except (OSError, UnicodeError) as error:
            raise ReadError(f"The file cannot be read: {error}. Nothing was marked.") from None
        if not (groups := list(dict.fromkeys(filter(None, map(str.strip, lines))))):
            raise ReadError("The file names no group. Nothing was marked. Give text with one group per line.")
        self._ws.mark_complete(name, groups)
        return f"Marked {count(len(groups), 'group')} of {name} complete."

    def _place(self, file: Path, unique: str, reason: str | None) -> Path:
        """Where to put it away. With a `reason`, which is written there, it has failed."""
        folder = self._folder / ("processed" if reason is None else "failed")
        folder.mkdir(exist_ok=True)
        place = folder / file.name
        if place.exists() or len(bytes(Path(file.name))) > _LONGEST_NAME_BYTES:
            place = folder / f"{file.stem[:40]}.{unique}{file.suffix[:10]}"
        if reason is not None:
            place.with_name(f"{place.name}.reason.txt").write_text(f"{reason}\n", "utf-8", "replace")
        return place


class _LoadedFiles:
    """What one inbox has loaded lately, to notice a copy that goes on. Changed only under the lease."""

    def __init__(self, ws: Workspace, folder: Path, rule: InboxSettings) -> None:
        self._ws, self._store, self._folder, self._rule = ws, ws.runtime.store, folder, rule
        self.files = self._store.watches.loaded(rule.watch())

    def save(self, files: list[LoadedFile]) -> None:
        self.files = files[-_KEPT_FILES:]
        self._store.watches.save_loaded(self._rule.watch(), self.files)

    def add(self, file: Path, place: Path, size: int, container: Container | None, outcome: str) -> None:
        name, kept_as, version = _quoted(file), _quoted(place), container.id if container else None
        new = LoadedFile(name=name, place=kept_as, size=size, version=version, outcome=outcome, at=now())
        self.save([*(each for each in self.files if each.place != kept_as), new])

    def path(self, quoted: str) -> Path:
        return self._folder / "processed" / os.fsdecode(unquote_to_bytes(quoted))

    def replaced_size(self) -> int:
        """Of the file whose rows the next one will replace."""
        return self.files[-1].size if self._rule.mode == "put" and self.files else 0

    def grown(self) -> list[LoadedFile]:
        """A copy that wakes up goes on writing to its file, wherever that has moved."""
        return [each for each in self.files if self._watched_size(each) > each.size]

    def hold_back(self, part: LoadedFile) -> None:
        """More has come of a file that is loaded, so its rows get a question while they are there."""
        name, containers = self._rule.container or "", self._store.containers
        if (present := containers.find(name)) is None or UNFINISHED_FILE.name in self._rule.accept:
            return
        if self._rule.mode == "put" and present.id != part.version:
            return
        text = f"Only the first part of `{unquote(part.name)}` was loaded, so its other rows are missing."

        def ask(current: Container | None) -> Container:
            current = current or containers.get(name)
            counts = current.counts if current.id == part.version else None
            rows = counts.added + counts.replaced + counts.unchanged if counts else current.rows
            asked = UNFINISHED_FILE.question(text, container=name, span=(current.rows - rows, current.rows))
            return current.replace(findings=[*(f for f in current.findings if f.key != asked.key), asked])

        with building_on(self._store, name):
            version = switch(self._store, name, ask)
        if present.id == part.version:
            self.save([each.replace(version=version.id) if each == part else each for each in self.files])

    def require_separate(self, file: Path) -> None:
        """A copy that opens its file anew goes on under the old name, or starts again there."""
        container, line = self._store.containers.find(self._rule.container or ""), _first_line(file)
        if not (container and self.files and self._watched_size(last := self.files[-1])):
            return
        if (last.name, last.version) != (_quoted(file), container.id) or line.startswith(BINARY):
            return
        if line != _first_line(earlier := self.path(last.place)):
            read = self._ws.containers.preview_upload(container.name, file, **self._rule.read_options.given)
            if not readers.lack_their_header(read.columns, container.columns):
                return
            sign = (
                "This file begins with a row of data instead of a header, so it may be the rest of the "
                "previous file."
            )
        elif self._rule.mode != "append" or not _one_begins_with_the_other(file, earlier):
            return
        elif file.stat().st_size < last.size:
            raise ReadError(
                "This file is only the beginning of the previous file, which is already loaded into "
                f"`{container.name}`."
            )
        else:
            sign = (
                "This file begins with the whole content of the previous file, so the previous file may "
                "have been copied only in part."
            )
        self.hold_back(last)
        remedy = "Restore the version before it, and drop the whole file again."
        if container.version == 1 or self._rule.mode != "append":
            remedy = "Replace the container's rows with the whole file."
        raise ReadError(
            f"{sign} If so, version {container.version} of `{container.name}` is incomplete. {remedy} If "
            "this is a separate file, give it another name."
        )

    def _watched_size(self, loaded: LoadedFile) -> int:
        """Zero for a file that is old, or has been cleared away."""
        with suppress(FileNotFoundError):
            return self.path(loaded.place).stat().st_size if now() - loaded.at < _WATCHED_FOR else 0
        return 0


def _quoted(file: Path) -> str:
    return quote(os.fsencode(file.name))


def _first_line(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.readline(_CHUNK_BYTES)


def _one_begins_with_the_other(*files: Path) -> bool:
    """Every file begins with a header, so the shorter one must have more than that."""
    shorter, longer = sorted(files, key=lambda file: file.stat().st_size)
    with shorter.open("rb") as part, longer.open("rb") as whole:
        while chunk := part.read(_CHUNK_BYTES):
            if whole.read(len(chunk)) != chunk:
                return False
        return part.tell() > len(_first_line(shorter)) and bool(whole.read(1))


def _require_whole(rule: InboxSettings, file: Path) -> None:
    """With `stall_seconds = 0`, the settings say that files are renamed into place."""
    if rule.stall_seconds and UNFINISHED_FILE.name not in rule.accept and ending(file) == "broken":
        raise ReadError(
            "The file ends in the middle of a row, so it was probably copied only in part. Nothing was "
            "stored. Drop the whole file again. If the file is complete, add a line break at its end, or "
            "change the inbox's settings."
        ).fixed_by({"accept": [UNFINISHED_FILE.name]})


def _matches(rule: InboxSettings, name: str) -> bool:
    return fnmatchcase(name.lower(), rule.pattern.lower())
