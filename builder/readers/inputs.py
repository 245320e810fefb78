"""A glob, a list, a zip or a workbook's sheets as single inputs."""

import glob
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.file_names import is_clutter, natural, printable
from builder.readers import limits
from builder.readers.files import copy_of, damaged, head_of, on_disk
from builder.readers.formats.workbooks.choosing import sheets_with_tables
from builder.readers.formats.workbooks.opening import COMPOUND_FILE, ZIP
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.reading import Reading, explained

_PACKAGE_MEMBERS = {"[content_types].xml", "_rels/.rels", "mimetype", "xl/workbook.xml", "xl/workbook.bin"}


@dataclass(frozen=True)
class NamedFile:
    """A file that goes by another name than its path's, such as a downloaded copy."""

    name: str
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Input:
    name: str
    """For messages."""
    label: str
    """For `source_column`."""
    data: Any
    """A regular file, a sheet, or a frame."""
    file: str
    """The name of what was given, of which it may be a part."""

    @property
    def title(self) -> str:
        return f"{self.name}`, sheet `{self.data.name}" if isinstance(self.data, Sheet) else self.name


def name_of(data: Any) -> str:
    if isinstance(data, list | tuple) and data:
        return name_of(data[0]) + (f" and {len(data) - 1:,} more" if len(data) > 1 else "")
    if isinstance(data, NamedFile):
        return printable(data.name)
    if not _is_file(data):
        return type(data).__name__
    name = os.fspath(data) if isinstance(data, str | os.PathLike) else getattr(data, "name", "upload")
    return printable(Path(str(name)).name) or "upload"


def inputs_of(data: Any, reading: Reading) -> tuple[list[Input], list[tuple[str, Path]]]:
    """The inputs, and the files that they come from unless there are frames."""
    if not (given := data if isinstance(data, list | tuple) else [data]):
        raise ReadError("The list of files is empty. Nothing was stored.")
    with explained(reading):
        items = [item for each in given for item in _matches(each)]
        limits.check_files(len(items))
    inputs: list[Input] = []
    files = []
    for name, item in zip(_distinct_names(items, reading), items, strict=True):
        if not _is_file(item):
            inputs.append(Input(name, name, item, name))
            continue
        with explained(reading.about(name)):
            files.append((name, path := on_disk(item, reading.stack)))
            inputs += list(_unpacked(name, path, reading.stack)) or [Input(name, name, path, name)]
    if reading.sheet_patterns:
        inputs = [sheet for each in inputs for sheet in _sheets(each, len(inputs) > 1, reading)]
    return inputs, files if len(files) == len(items) else []


def _is_file(data: Any) -> bool:
    is_frame = isinstance(data, pd.DataFrame | pd.Series) or type(data).__module__.startswith("polars.")
    return isinstance(data, str | os.PathLike) or (not is_frame and hasattr(data, "read"))


def _matches(data: Any) -> list[Any]:
    """A path that exists is no pattern, whatever its name holds."""
    if not isinstance(data, str | os.PathLike):
        return [data]
    path = Path(data).expanduser()
    if not re.search(r"[*?\[]", str(path)) or os.path.lexists(path):
        return [data]
    found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not (files := [file for file in found if file.is_file() and not is_clutter(file.name)]):
        raise ReadError(f"No file matches {path.absolute()}.")
    return sorted(files, key=lambda file: natural(str(file)))


def _distinct_names(items: list[Any], reading: Reading) -> list[str]:
    """Files' names, with as many of their folders as tell them apart, now or in the rows that they join."""
    names = [name_of(item) for item in items]
    reading.folders = reading.earlier.folders if reading.appending and reading.options.source_column else 0
    has_own_names = not reading.folders or all(isinstance(item, NamedFile) for item in items)
    if has_own_names and len(set(names)) == len(names):
        return names
    if not all(isinstance(item, str | os.PathLike) for item in items):
        if reading.folders:
            text = (
                "The stored rows are labelled with both folder and file name, but the folder of this file "
                "is not known."
            )
            reading.add(codes.LAYOUT.note(text))
        return names if len(set(names)) == len(names) else [f"{name} {i}" for i, name in enumerate(names, 1)]
    paths = [Path(os.path.abspath(Path(item).expanduser())).parts for item in items]  # noqa: PTH100
    path, times = Counter(paths).most_common(1)[0]
    if times > 1:
        raise ReadError(f"`{path[-1]}` is given twice, which would double its rows. Nothing was stored.")
    while len({path[-1 - reading.folders :] for path in paths}) < len(paths):
        reading.folders += 1
    return [printable("/".join(path[-1 - reading.folders :])) for path in paths]


def _unpacked(name: str, path: Path, stack: ExitStack) -> Iterator[Input]:
    """The files of a zip. Nothing for any other file, or for a workbook."""
    if not head_of(path).startswith((ZIP, b"PK\x05\x06")) or not zipfile.is_zipfile(path):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if not _PACKAGE_MEMBERS.isdisjoint(member.lower() for member in archive.namelist()):
                return
            for member in _members(archive, path.stat().st_size):
                with archive.open(member) as file:
                    copy = on_disk(copy_of(file, stack), stack)
                yield Input(f"{name}/{member.filename}", member.filename, copy, name)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise damaged("zip or workbook") from None
    except NotImplementedError:
        raise ReadError("It is a zip that is packed in an unusual way. Unpack it.") from None


def _members(archive: zipfile.ZipFile, packed_bytes: int) -> list[zipfile.ZipInfo]:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not any(map(is_clutter, PurePosixPath(member.filename).parts))
    ]
    if any(member.filename.endswith((".tds", ".twb")) for member in members):
        members = [member for member in members if member.filename.endswith((".hyper", ".tde"))]
        if len(members) != 1:
            raise ReadError(
                f"It is a Tableau package with {len(members)} extracts (.hyper), and just one is needed. "
                "Give the extract itself, or the data to which the package connects."
            )
    if any(member.filename.endswith(".iwa") for member in members):
        raise ReadError("It is a file of Apple Numbers. Export it as xlsx or CSV.")
    if not members:
        raise ReadError("It is a zip that holds no file.")
    if any(member.flag_bits & 1 for member in members):
        raise ReadError("It is a zip that is protected by a password. Unpack it.")
    limits.check_files(len(members))
    limits.check_unpacked(sum(member.file_size for member in members), packed_bytes)
    return sorted(members, key=lambda member: natural(member.filename))


def _sheets(file: Input, has_siblings: bool, reading: Reading) -> list[Input]:
    if not isinstance(file.data, Path) or not head_of(file.data).startswith((ZIP, COMPOUND_FILE)):
        return [file]
    with explained(reading.about(file.name)):
        sheets = sheets_with_tables(file.data, file.name, reading)
    if reading.options.sheet_column:
        return [replace(file, data=sheet) for sheet in sheets]
    return [replace(file, label=f"{file.label}/{s.name}" if has_siblings else s.name, data=s) for s in sheets]
