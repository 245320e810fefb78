"""The files of a reading: inputs copied, unpacked and decoded, and batches kept for a second pass."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc
from chardet.registry import lookup_encoding

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.findings import MOST_EXAMPLES
from builder.model.reading import ReadOptions
from builder.model.wording import listing
from builder.readers import limits
from builder.readers.reading import Reading
from builder.settings.machine import scratch_folder

IN_MEMORY = 128 * 2**20
_EXAMINED_BYTES = 8 * 2**20
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,20}+[^\x00-\x7f]\w{0,20}")
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_LATIN = {"cp1250", "cp1252", "cp1254", "cp1257", "mac-roman", "cp850"}
_OTHER_SCRIPTS = "cp1251 koi8-r cp1253 cp1255 cp1256 cp874 cp932 euc-jp cp949 gb18030 big5".split()  # noqa: SIM905
"""These are what programs write when they export a table. Rarer encodings would only win by mistake."""


def scratch_file(stack: ExitStack) -> Path:
    """A path in a private folder that goes when the reading ends."""
    return stack.enter_context(scratch_folder()) / "data"


class Spool:
    """Batches in order, the first in memory and the rest on disk. Their schemas may differ."""

    def __init__(
        self, stack: ExitStack, batches: Iterable[pa.RecordBatch] = (), in_memory: int = IN_MEMORY
    ) -> None:
        self._room, self._stack = in_memory, stack
        self._held: list[pa.RecordBatch] = []
        self._path: Path | None = None
        for batch in batches:
            self.add(batch)

    def add(self, batch: pa.RecordBatch) -> None:
        self._room -= batch.get_total_buffer_size()
        if self._room >= 0:
            self._held.append(batch)
            return
        self._path = self._path or scratch_file(self._stack)
        with pa.OSFile(str(self._path), "ab") as file, pa.ipc.new_stream(file, batch.schema) as writer:
            writer.write_batch(batch)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        yield from self._held
        if self._path:
            with pa.OSFile(str(self._path)) as file:
                while file.tell() < file.size():
                    yield from pa.ipc.open_stream(file)


def on_disk(data: Any, stack: ExitStack) -> Path:
    """A path or an open file as a regular file, unpacked."""
    if not head_of(path := _regular(data, stack)).startswith(b"\x1f\x8b"):
        return path
    try:
        with gzip.open(path) as packed:
            return copy_of(packed, stack, path.stat().st_size)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise damaged("gzip file") from None


def damaged(kind: str) -> ReadError:
    return ReadError(f"It is a damaged {kind}, or one that is cut short. Download or save it again.")


def head_of(path: Path, size: int = 1024) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def holds(content: bytes, pattern: str) -> bool:
    """Arrow searches many megabytes ten times as fast as `re`."""
    edges = pa.array([0, len(content)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, edges, pa.py_buffer(content)])
    return bool(pc.match_substring_regex(whole, pattern).true_count)


def _regular(data: Any, stack: ExitStack) -> Path:
    """A regular file, which can be read more than once."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if not path.exists():
            raise ReadError(f"There is no file at {path.absolute()}.")
        if path.is_dir():
            raise ReadError(
                f"It is a folder. To read its files as one table, give a pattern such as {path / '*.csv'}."
            )
        if not path.is_file():
            return copy_of(stack.enter_context(path.open("rb")), stack)
        limits.check_unpacked(path.stat().st_size)
        return path
    if isinstance(data, io.TextIOBase):
        raise ReadError('It was opened in text mode. Open it with mode "rb", or give its path.')
    if getattr(data, "closed", False):
        raise ReadError("It is closed.")
    if hasattr(data, "seekable") and data.seekable():
        data.seek(0)  # A preview may have read it before.
    return copy_of(data, stack)


def copy_of(file: Any, stack: ExitStack, packed_bytes: int = limits.FILE_BYTES) -> Path:
    path = scratch_file(stack)
    with path.open("wb") as copy:
        while block := file.read(2**20):
            copy.write(block)
            limits.check_unpacked(copy.tell(), packed_bytes)
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    """All of a small text file."""
    reading = Reading(path.name, ReadOptions(encoding=encoding))
    with reading.stack:
        return as_utf8(path, reading).read_text("utf-8-sig")


def as_utf8(path: Path, reading: Reading) -> Path:
    """The file itself if it is UTF-8, and else a copy that is."""
    encoding = codecs.lookup(reading.given.encoding or _encoding(path, reading)).name
    if encoding in ("ascii", "utf-8", "utf-8-sig"):
        return path
    with path.open(encoding=encoding, newline="") as source:
        return written(iter(lambda: source.read(2**20), ""), reading.stack)


def written(texts: Iterable[str], stack: ExitStack) -> Path:
    """A scratch file of these texts, in UTF-8."""
    with (path := scratch_file(stack)).open("w", encoding="utf-8", newline="") as file:
        file.writelines(texts)
    return path


def _encoding(path: Path, reading: Reading) -> str:
    """What chardet finds. It is a question if another encoding is half as likely and gives other letters."""
    head = head_of(path, _EXAMINED_BYTES)
    earlier = reading.guessed_before("encoding") or ""
    was_accepted = reading.previous and codes.ENCODING.name in reading.previous.accept
    chosen = lookup_encoding(reading.hints.encoding or (earlier if was_accepted else ""))
    # A few accents fit every Latin code page, so among those the user's earlier answer counts.
    known = {*_UNICODE, *_OTHER_SCRIPTS}
    known |= {chosen} if chosen and chosen not in known else _LATIN
    found = chardet.detect_all(
        head, True, max_bytes=_EXAMINED_BYTES, include_encodings=known, compat_names=False
    )
    least = found[0]["confidence"] / 2
    likely = [each["encoding"] for each in found if each["encoding"] and each["confidence"] >= least]
    if not likely:
        raise ReadError("It is not text, a workbook or Parquet.").fixed_by({"encoding": None})
    if not chosen:
        likely.sort(key=lambda name: name != "cp1252")  # Until the user has answered, the commonest is read.
    if (encoding := likely[0]) not in _UNICODE:
        _report_code_page(head, likely, reading)
    if not head.isascii():
        reading.guess("encoding", encoding, f"The text is encoded as {encoding.removesuffix('-sig')}.")
    elif earlier:
        reading.guess("encoding", earlier, f"The text is plain ASCII. An earlier upload was {earlier}.")
    return encoding


def _report_code_page(head: bytes, likely: list[str], reading: Reading) -> None:
    own = head.decode(likely[0], "replace")
    words = [word[0] for word in islice(_ACCENTED_WORD.finditer(own), MOST_EXAMPLES)]
    text = f"The text is not Unicode and was read as {likely[0]}, which gives {listing(words[:1])}."
    if others := [name for name in likely[1:] if head.decode(name, "replace") != own]:
        text += (
            f" It may also be {listing(others, 3)}, which would give different letters, so labels might not "
            "match those in other data."
        )
        fixes = [{"encoding": name} for name in (likely[0], *others[:3])]
        reading.add(codes.ENCODING.question(text, examples=words, fixes=fixes))
    else:
        reading.add(codes.ENCODING.note(text))
