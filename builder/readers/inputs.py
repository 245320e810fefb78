"""A glob, a list, a zip or a workbook's sheets as single inputs, whose columns are then lined up by name."""

import glob
import os
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.file_names import is_clutter, natural, printable
from builder.model.reading import ReadReport
from builder.model.types import rules
from builder.model.types.casting import InexactError, converted
from builder.model.types.columns import Column, StoredColumn
from builder.model.types.statistics import observe, unobserved
from builder.model.wording import listing
from builder.readers import limits
from builder.readers.contents import Table
from builder.readers.files import IN_MEMORY, Spool, copy_of, head_of, on_disk
from builder.readers.formats.workbooks.opening import COMPOUND_FILE, ZIP, sheets_with_tables
from builder.readers.formats.workbooks.sheet import Sheet
from builder.readers.reading import Reading, explained, folded, grouped, short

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

    @property
    def is_frame(self) -> bool:
        return not isinstance(self.data, Path | Sheet)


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
        raise ReadError(
            "It is a damaged zip or workbook, or one that is cut short. Download or save it again."
        ) from None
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


@dataclass(frozen=True)
class _Part:
    """One input, read to its end."""

    input: Input
    reading: Reading
    columns: dict[str, StoredColumn]
    """By the name that each has in the whole table."""
    batches: Spool
    rows: int


def union(inputs: list[Input], read_one: Callable[[Input, Reading], Table], reading: Reading) -> Table:
    spellings: dict[str, str] = {}

    def read(each: Input, settled: dict[str, Any] | None, texts: Iterable[str] = ()) -> _Part:
        own = reading.about(each.name)
        own.has_other_files = True
        own.may_be_settled, own.from_other_files = settled is None, settled or {}
        own.joins |= dict.fromkeys(texts, "string")
        spool, rows = Spool(reading.stack, in_memory=IN_MEMORY // len(inputs)), 0
        with own.stack, explained(own):
            table = read_one(each, own)
            columns = [unobserved(column) for column in table.columns]
            for batch in table.batches:
                columns = list(map(observe, columns, batch.columns))
                spool.add(batch)
                rows += batch.num_rows
        shared = _by_shared_name(columns, spellings)
        own.rename_columns((column.name, name) for name, column in shared.items())
        return _Part(each, own, shared, spool, rows)

    parts = [read(each, None) for each in inputs]
    settled = _agreed([part.reading.report() for part in parts])
    parts = [read(part.input, settled) if part.reading.is_ambiguous else part for part in parts]
    with explained(reading):
        _compare_columns(parts, reading)
    # A column that is text in one file is text in all, and must keep what each has written.
    texts = [column.name for column in _common(parts) if column.type == "string"]
    is_mixed = False
    for i, part in enumerate(parts):
        own = [(name, part.columns.get(name)) for name in texts]
        if typed := {name: c.name for name, c in own if c and c.type != "string" and c.filled}:
            parts[i], is_mixed = read(part.input, settled, typed.values()), True
            for name in typed:
                text = "the files have different types, so every cell is kept as text."
                reading.in_column(name, codes.KEPT_AS_TEXT.note(text))
    columns = _common(parts)
    reading.take_over([(part.input.title, part.reading.report(), part.rows) for part in parts])
    reading.guess("source_column", None, f"The rows come from {listing([each.title for each in inputs])}.")
    rows: Counter[str] = Counter()
    for part in parts:
        rows[part.input.file] += part.rows
    batches = _batches(parts, columns, reading)
    return Table(columns, batches, reading.report, rows_by_file=rows, is_mixed=is_mixed)


def _by_shared_name(columns: list[StoredColumn], spellings: dict[str, str]) -> dict[str, StoredColumn]:
    """Names that differ only in letter case or spacing take the spelling of the first file."""
    keys = [folded(column.name) for column in columns]
    if len(set(keys)) < len(keys):
        return {column.name: column for column in columns}
    return {spellings.setdefault(key, column.name): column for key, column in zip(keys, columns, strict=True)}


def _agreed(reports: list[ReadReport]) -> dict[str, Any]:
    shown = defaultdict(set)
    for guess in (guess for report in reports for guess in report.guesses if guess.value):
        shown[guess.option].add(guess.value)
    # Files with different separators come from different locales.
    options = ("decimal", "date_order") if len(shown["separator"]) < 2 else ()
    return {option: shown[option].pop() for option in options if len(shown[option]) == 1}


def _compare_columns(parts: list[_Part], reading: Reading) -> None:
    names = list(dict.fromkeys(name for part in parts for name in part.columns))
    limits.check_width(len(names))
    first, may_add = parts[0], reading.options.new_columns == "add"
    for part in parts:
        lacks = [short(name) for name in (names if may_add else first.columns) if name not in part.columns]
        has = [short(name) for name in part.columns if name not in first.columns and not may_add]
        found = " and ".join(f"{verb} {listing(n)}" for verb, n in (("has", has), ("lacks", lacks)) if n)
        if found and not may_add:
            text = f"Unlike `{first.input.title}`, `{part.input.title}` {found}."
            raise ReadError(text).fixed_by({"new_columns": "add"})
        if found:
            reading.add(codes.LAYOUT.note(f"`{part.input.title}` {found}, so its rows have NULL there."))


def _common(parts: list[_Part]) -> list[Column]:
    alike = grouped((column for part in parts for column in part.columns.items()), lambda pair: pair[0])
    return [rules.common_or_text(pairs[0][0], [column for _, column in pairs]) for pairs in alike]


def _batches(parts: list[_Part], columns: list[Column], reading: Reading) -> Iterator[pa.RecordBatch]:
    for part in parts:
        own = [column.replace(name=name) for name, column in part.columns.items()]
        try:
            yield from (converted(batch, own, columns) for batch in part.batches)
        except InexactError as error:
            text = f"In `{part.input.title}`, {error}, and the other files need that type."
            raise ReadError(text).fixed_by(reading.with_columns("text_columns", error.column)) from None
