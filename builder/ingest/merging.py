"""New rows among the stored ones: replacing those with their keys, and finding what would count twice."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.engine.joins import among, occurring
from builder.ingest.aligning import rows_as
from builder.ingest.versions import Upload, batches, extended, revised, upload
from builder.model.codes import RENAMED_FILE, REPEATED_KEY, REPEATED_ROWS, SAME_ROWS
from builder.model.containers.carrying import Movement
from builder.model.containers.container import Container, Part, RowCounts
from builder.model.containers.rows import (
    Edit,
    bounded_numbers,
    distinct_rows,
    paired,
    repeated_keys,
    telling_columns,
)
from builder.model.editing.roles import stem, words
from builder.model.errors import ConflictError, suggestion
from builder.model.findings import Finding
from builder.model.types.arrow import arrow_schema
from builder.model.types.casting import InexactError, as_text
from builder.model.types.columns import NUMERIC, Column, StoredColumn
from builder.model.wording import listing
from builder.store import Store
from builder.store.containers.parts import grouped

_ALIKE = (NUMERIC, {"date", "datetime"})


def require_key(by: Sequence[str], columns: Sequence[Column], holder: str) -> None:
    names = [column.name for column in columns]
    for name in by:
        if name not in names:
            raise ConflictError(
                f"The key column `{name}` is missing from {holder}.{suggestion(str(name), names)} "
                "Nothing was changed."
            )


def require_key_types(
    container: Container, given: Sequence[StoredColumn], by: Sequence[str], *, alike: bool = False
) -> None:
    """With `alike`, one kind of number may stand for another, and a date for a datetime."""
    require_key(by, container.columns, f"container `{container.name}`")
    for old, new in zip(_named(container.columns, by), _named(given, by), strict=True):
        fits = old.type == new.type or (alike and any({old.type, new.type} <= kinds for kinds in _ALIKE))
        if old.filled and new.filled and not (fits and old.zoned == new.zoned):
            hint = ' (in pandas, a None makes integers float unless they are "Int64")'
            raise ConflictError(
                f"The key column `{old.name}` is {_kind(old)} in container `{container.name}`, but "
                f"{_kind(new)} in the given data, so rows cannot be matched. Nothing was changed. "
                f"Give both the same type{hint if (old.type, new.type) == ('integer', 'float') else ''}."
            )


def require_same_labels(store: Store, container: Container, new: Upload, column: str) -> None:
    """A file's label names its folder or workbook only among others, so it can differ between uploads."""

    def endings(labels: set[str]) -> dict[str, str]:
        return {label[n + 1 :]: label for label in labels for n, sign in enumerate(label) if sign == "/"}

    stored, given = labels(store, container, column), labels(store, new, column)
    stored, given = stored - given, given - stored
    alike = [(old, end) for end, old in endings(stored).items() if end in given]
    alike += [(end, label) for end, label in endings(given).items() if end in stored]
    if alike:
        old, label = min(alike)
        raise ConflictError(
            f"In `{column}`, container `{container.name}` has `{old}` and the new rows have `{label}`. If "
            "that is one file, its rows would count twice. Nothing was changed. Upload all the files again, "
            "replacing the container's rows."
        )


def merged(store: Store, old: Upload, new: Upload, by: Sequence[str]) -> tuple[Upload, RowCounts, Movement]:
    """The rows of `old` whose keys are not in `new`, and then `new`. Both have the same columns."""
    positions = _positions(old.columns, by)
    gone = _places(store, old, positions, store.parts.read_all(new.parts, positions)) if new.parts else None
    if gone is None or not len(gone):
        return extended(store, old, new), RowCounts(added=new.rows), Movement()
    kept, emptied = _without(store, old, gone)
    # A table that is delivered whole is then stored as its difference too.
    following = upload(store, new.columns, batches(store, new), emptied) if emptied else new
    result, change = revised(store, old, [*kept, *following.parts])
    replaced = paired(change.removed.select(positions), change.added.select(positions))
    came = len(change.added)
    counts = RowCounts(
        added=came - replaced,
        replaced=replaced,
        unchanged=new.rows - came,
        removed=len(change.removed) - replaced,
    )
    return result if change else old, counts, Movement(gone, in_place=not change)


def with_replaced(store: Store, old: Upload, gone: np.ndarray, new: Upload) -> Upload:
    """The rows of `old` but those in these places, and then `new`. The same rows keep their order."""
    result, change = revised(store, old, [*_without(store, old, gone)[0], *new.parts])
    return result if change else old


def removed(store: Store, container: Container, keys: Upload) -> tuple[Upload, RowCounts, Movement]:
    by = [column.name for column in keys.columns]
    require_key_types(container, keys.columns, by, alike=True)
    old = Upload.of(container)
    # A column that holds only NULLs has no type to speak of, so any other key just matches nothing.
    columns = _named(old.columns, by)
    typed = [stored if stored.filled else given for stored, given in zip(columns, keys.columns, strict=True)]
    try:
        wanted = pa.Table.from_batches(rows_as(store, keys, typed), arrow_schema(typed))
    except InexactError as error:
        raise ConflictError(f"In container `{container.name}`, {error}. Nothing was removed.") from None
    gone = _places(store, old, _positions(old.columns, by), wanted)
    return without_rows(store, old, gone), RowCounts(removed=len(gone)), Movement(gone)


def without_rows(store: Store, old: Upload, gone: np.ndarray) -> Upload:
    return revised(store, old, _without(store, old, gone)[0])[0]


def _places(store: Store, old: Upload, positions: Sequence[int], keys: pa.Table) -> np.ndarray:
    """Of the rows that have these keys."""
    found = [np.zeros(0, bool)]
    for group in grouped(old.parts, keys.num_rows):
        read = store.parts.read_all(group, positions).columns
        untyped = [pa.nulls(len(cells)) if cells.null_count == len(cells) else cells for cells in read]
        found.append(among(pa.table(untyped, keys.column_names).cast(keys.schema), keys))
    return np.flatnonzero(np.concatenate(found))


def _without(store: Store, old: Upload, places: np.ndarray) -> tuple[list[Part], list[Part]]:
    """The parts without the rows in these places, and those parts that had no others."""
    nothing = arrow_schema(old.columns).empty_table()
    kept, emptied, first = [], [], 0
    for part in old.parts:
        start, end = places.searchsorted([first, first + part.rows])
        if end - start == part.rows:
            emptied.append(part)
        else:
            kept += store.parts.edit(part, Edit(places[start:end] - first, np.arange(0), nothing))
        first += part.rows
    return kept, emptied


def _positions(columns: Sequence[Column], names: Sequence[str]) -> list[int]:
    return list(map([column.name for column in columns].index, names))


def _named(columns: Sequence[StoredColumn], names: Sequence[str]) -> list[StoredColumn]:
    return [columns[position] for position in _positions(columns, names)]


def _kind(column: Column) -> str:
    return "datetime with a zone" if column.zoned else column.type


_COPY_MARKS = re.compile(
    r"(?:[ _.-]*\(\d+\)|[ _.-]+(?:v|rev|version) ?\d+|[ _.-]+(?:copy|corrected|correction|fix|fixed|final|new"
    r"|updated?|revised|resent)(?: ?\d+)?)+$|^copy of "
)


def repeated_rows(
    store: Store, container: Container, old: Upload, new: Upload, accept: Sequence[str]
) -> tuple[int, list[Finding]]:
    """How many of an append's rows are stored already. Columns that only the new rows have do not count."""
    positions = list(range(len(container.columns)))
    found = already_stored(store, old.parts, new, positions)
    if not (rows := int(found.sum())):
        return 0, []
    share = f"{rows:,} of the {new.rows:,}" if rows < new.rows else f"all {rows:,}"
    text = f"Container `{container.name}` already had " + (
        f"{share} appended rows" if new.rows > 1 else "the appended row"
    )
    twins = new.rows - distinct_rows(store.parts.read_all(new.parts, positions))
    if twins and may_be_chance(found, twins, old.rows):
        return rows, [REPEATED_ROWS.note(f"{text}. Identical rows are common in this data.", rows=rows)]
    if REPEATED_ROWS.name not in accept and (rows > 1 or 2 * rows >= new.rows):
        raise ConflictError(
            f"{text}, and repeats would count twice. Nothing was stored. To replace the stored rows, merge "
            "instead of appending. If the repeats are intended, accept them."
        ).fixed_by({"accept": [REPEATED_ROWS.name]})
    span = int(found.argmax()), len(found) - int(found[::-1].argmax())
    return rows, [REPEATED_ROWS.question(f"{text}, and repeats count twice.", rows=rows, span=span)]


def repeated_key(
    store: Store, container: Container, old: Upload, new: Upload, by: Sequence[str]
) -> list[Finding]:
    """Of a merge that brings a key twice, unless keys have always stood for several rows."""
    if old.rows < 2 or not (keys := _keys_twice(store, new, by)):
        return []
    if not any(q.code == REPEATED_KEY.name for q in container.questions) and _keys_twice(store, old, by):
        return []
    text = (
        f"Each {listing(by)} had one row until now, and the merge brought several for {listing(keys, 3)}. "
        "All of them are kept, so they may count twice."
    )
    return [REPEATED_KEY.question(text, rows=len(keys), examples=keys, twins=by)]


def twin_files(store: Store, old: Upload, new: Upload, column: str | None) -> Iterator[Finding]:
    """Of files that seem to be stored under another name. `column` labels each row with its file."""
    names = [each.name for each in old.columns]
    if column not in names or not old.rows or not new.rows:
        return
    position = names.index(column)
    stored, given = labels(store, old, column), labels(store, new, column)
    stems = {without_copy_marks(label): label for label in stored - given}
    for label in sorted(given - stored):
        if twin := stems.get(without_copy_marks(label)):
            text = f"`{label}` is named like a new version of `{twin}`, whose rows are still stored."
            yield RENAMED_FILE.question(
                f"{text} The rows of both files count until you remove one of them.", twins=[twin, label]
            )
        elif twin := _twin_by_rows(store, old, new, position, label, stored - given):
            text = f"`{label}` repeats most rows of `{twin}`, which are still stored."
            yield SAME_ROWS.question(
                f"{text} The rows of both files count until you remove one of them.", twins=[twin, label]
            )


def still_stands(store: Store, finding: Finding, version: Container) -> bool:
    """False for a question about two rows or two files once one of them has gone."""
    rows, column = Upload.of(version), version.reading.options.source_column
    if finding.is_open and finding.code == REPEATED_KEY.name:
        return bool(_keys_twice(store, rows, finding.twins))
    if finding.is_open and finding.code in (RENAMED_FILE.name, SAME_ROWS.name) and column:
        return labels(store, rows, column).issuperset(finding.twins)
    return True


def labels(store: Store, data: Container | Upload, column: str) -> set[str]:
    positions = _positions(data.columns, [column])
    found = (store.parts.read(part, positions).column(0).drop_null().unique() for part in data.parts)
    return {str(label) for each in found for label in each.to_pylist()}


def already_stored(store: Store, parts: Sequence[Part], new: Upload, positions: Sequence[int]) -> np.ndarray:
    """Which of the new rows occur in these parts. A few columns are enough to clear most."""
    rows, found = store.parts.read_all(new.parts, positions), np.zeros(new.rows, bool)
    numbers = {positions[n]: cells for n, cells in bounded_numbers(rows).items()}
    telling = telling_columns(rows) if new.rows else []
    for group in grouped(parts, new.rows):
        suspects = np.flatnonzero(~found & _within(group, numbers, new.rows))
        for chosen in dict.fromkeys([tuple(telling), tuple(range(len(positions)))]):
            if len(suspects):
                cells = store.parts.read_all(group, [positions[n] for n in chosen])
                suspects = suspects[occurring(rows.select(chosen).take(suspects), cells)]
        found[suspects] = True
    return found


def _within(parts: Sequence[Part], numbers: dict[int, pa.ChunkedArray], rows: int) -> np.ndarray:
    """Which rows the parts' bounds allow them to have. So rows with new ids or dates need no part read."""
    possible = np.zeros(rows, bool)
    for file in (file for part in parts for file in part.files):
        inside = np.ones(rows, bool)
        for position in file.bounds.keys() & numbers.keys():
            (low, high), cells = file.bounds[position], numbers[position]
            between = pc.and_(pc.greater_equal(cells, low), pc.less_equal(cells, high))
            inside &= between.fill_null(True).to_numpy()
        possible |= inside
    return possible


def may_be_chance(found: np.ndarray, twins: int, stored_rows: int) -> bool:
    """Whether the stored rows are as few and as scattered as the file's own equal rows let one expect."""
    edges = np.flatnonzero(np.diff(found, prepend=False, append=False))
    longest_run, share = int((edges[1::2] - edges[::2]).max()), found.mean()
    expected = 2 * twins * max(1, stored_rows / len(found))
    return bool(share < 0.5 and found.sum() <= 3 * expected and len(found) * share**longest_run > 0.001)


def _twin_by_rows(
    store: Store, old: Upload, new: Upload, position: int, label: str, others: set[str]
) -> str | None:
    """Rows without dates are often told apart by the period in their file's name. Then all must repeat."""
    positions = [n for n in range(len(old.columns)) if n != position]
    own = pc.equal(store.parts.read_all(new.parts, [position]).column(0), label).fill_null(False).to_numpy()
    if not positions or not others:
        return None
    found = already_stored(store, old.parts, new, positions) & own
    if found.sum() < own.sum() / 2:
        return None
    if found.sum() < own.sum() and not any(column.type in ("date", "datetime") for column in old.columns):
        others = {other for other in others if _periods(other) == _periods(label)}
    sample = store.parts.read_all(new.parts, positions).take(np.flatnonzero(found)[:100])
    for part in reversed(old.parts):
        rows = store.parts.read(part)
        holders = rows.column(position).filter(occurring(rows.select(positions), sample)).unique()
        if twin := next((holder for holder in holders.to_pylist() if holder in others), None):
            return str(twin)
    return None


def _keys_twice(store: Store, data: Upload, by: Sequence[str]) -> list[str]:
    """The first thousand, as text."""
    if not data.parts or not by or not set(by) <= {column.name for column in data.columns}:
        return []
    keys = store.parts.read_all(data.parts, _positions(data.columns, by))
    firsts = repeated_keys(keys)[:1000]
    texts = [as_text(cells.combine_chunks()).to_pylist() for cells in keys.take(firsts).columns]
    return [", ".join(cell or "(empty)" for cell in key) for key in zip(*texts, strict=True)]


def _periods(label: str) -> list[str]:
    return [word for word in words(label).split() if word not in stem(label)]


def without_copy_marks(label: str) -> str:
    """`Sales Jan (1).csv`, `sales jan_v2.xlsx` and `Copy of Sales Jan.csv` all give `sales jan`."""
    *folders, name = label.casefold().split("/")
    return "/".join([*folders, _COPY_MARKS.sub("", PurePosixPath(name).stem)])
