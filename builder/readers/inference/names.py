"""Column names: distinct, readable, and spelled as in the container's last version."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, time

from builder.model import codes as codes
from builder.model.errors import ReadError, suggestion
from builder.model.types.columns import Column
from builder.model.wording import listing
from builder.readers import limits
from builder.readers.contents import is_value
from builder.readers.reading import Reading, folded, short

_PURPOSES = {"text_columns": "keep as written", "fill_down": "fill down"}
_MADE_UP = re.compile(r"Column \d+")


def lack_their_header(columns: Sequence[Column], known: Sequence[Column]) -> bool:
    """Whether these were read from rows of the `known` table without its names, rather than renamed."""
    named = {folded(column.name) for column in known if not _MADE_UP.fullmatch(column.name)}
    unknown = [column.name for column in columns if folded(column.name) not in named]
    if 2 * (len(columns) - len(unknown)) >= len(named):
        return False
    if all(column.type == "string" for column in known):
        return len(columns) == len(known)
    return any(map(is_value, unknown)) or all(map(_MADE_UP.fullmatch, unknown))


def column_names(headers: Sequence[object], reading: Reading) -> list[str]:
    """A name for each header, which may be empty, repeated, not text, or a tuple of levels."""
    limits.check_width(len(headers))
    texts = [_text(header) for header in headers]
    if len(longest := max(texts, key=len, default="")) > limits.NAME_LENGTH:
        raise ReadError(
            f"The column name `{short(longest)}` is longer than {limits.NAME_LENGTH:,} characters, "
            "which is the limit. Shorten it."
        )
    names = _distinct(texts)
    made = [name for name, header in zip(names, headers, strict=True) if name != header]
    if made and any(texts):
        text = (
            "Headers that were empty, repeated, not text or on several levels were named "
            f"{listing([short(name) for name in made])}."
        )
        reading.add(codes.COLUMN_NAMES.note(text))
    return _lined_up(names, reading)


def index_name(taken: Sequence[object], reading: Reading) -> str | None:
    """For the labels of a frame's unnamed index. None in an append to a container that lacks the column."""
    name = _distinct([*map(_text, taken), "index"])[-1]
    if reading.appending and reading.previous and name not in reading.before:
        text = "The frame's index has no name, and the container no column for it, so it was left out."
        reading.add(codes.LAYOUT.note(text))
        return None
    reading.add(codes.COLUMN_NAMES.note(f"The frame's index has no name, so its column is called `{name}`."))
    return name


def named_by(option: str, names: Sequence[str], reading: Reading) -> set[str]:
    """Those of these columns that an option such as `text_columns` lists."""
    known = {folded(name) for name in names}
    for name in getattr(reading.given, option) or ():
        if folded(name) not in known and not (reading.options.verbatim or reading.has_other_files):
            raise ReadError(f"It has no column `{name}` to {_PURPOSES[option]}.{suggestion(name, names)}")
    return {name for name in names if reading.lists(option, name)}


def _text(header: object) -> str:
    if isinstance(header, tuple):
        # pandas calls the blank cells of a header on several levels "Unnamed: 0_level_1".
        levels = dict.fromkeys(map(_text, header))
        return " ".join(text for text in levels if text and not text.startswith("Unnamed: "))
    if isinstance(header, datetime) and header == header and header.time() == time():
        return header.date().isoformat()
    if isinstance(header, float) and header.is_integer():
        return str(int(header))
    if isinstance(header, bytes):
        return header.decode(errors="backslashreplace")
    text = str(header)
    if not text.strip() or (not isinstance(header, str) and text in ("None", "nan", "NaT", "<NA>")):
        return ""
    return text.replace("\0", " ").encode(errors="backslashreplace").decode()


def _distinct(texts: list[str]) -> list[str]:
    reserved = set(texts)
    repeats: Counter[str] = Counter()
    names: dict[str, None] = {}
    for position, text in enumerate(texts, 1):
        name = stem = text or f"Column {position}"
        while name in names or (name != text and name in reserved):
            repeats[stem] += 1
            name = f"{stem} {repeats[stem] + 1}"
        names[name] = None
    return list(names)


def _lined_up(names: list[str], reading: Reading) -> list[str]:
    gone, new = reading.before.keys() - set(names), [name for name in names if name not in reading.before]
    spellings = {folded(name): name for name in gone}
    gone_counts, new_counts = Counter(map(folded, gone)), Counter(map(folded, new))
    renames = {
        name: spellings[key] for name in new if gone_counts[key := folded(name)] == 1 == new_counts[key]
    }
    if renames:
        pairs = [f"{short(name)}` as `{short(old)}" for name, old in renames.items()]
        text = f"Columns keep the container's spelling: {listing(pairs, 5)}."
        reading.add(codes.COLUMN_NAMES.note(text, fixes=[{"forget": True}]))
    return [renames.get(name, name) for name in names]
