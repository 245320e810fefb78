"""Several inputs as one table, with their columns lined up by name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.reading import ReadReport
from builder.model.types import rules
from builder.model.types.casting import InexactError, converted
from builder.model.types.columns import Column, StoredColumn
from builder.model.types.statistics import observe, unobserved
from builder.model.wording import listing
from builder.readers import limits
from builder.readers.contents import Table
from builder.readers.files import IN_MEMORY, Spool
from builder.readers.inputs import Input
from builder.readers.reading import Reading, explained, folded, grouped, short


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
