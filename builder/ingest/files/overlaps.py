"""Followed files that have the same rows or keys: which of them win, and what would count twice.

A list of files is always in the order of their rows.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from builder.engine.joins import highest_of_equal_rows
from builder.ingest.merging import already_stored, may_be_chance, without_copy_marks
from builder.ingest.versions import Upload
from builder.model.codes import RENAMED_FILE, REPEATED_ROWS
from builder.model.containers.carrying import Movement
from builder.model.containers.links import FileLink, FollowedFile
from builder.model.containers.rows import distinct_rows, telling_columns
from builder.model.file_names import natural
from builder.model.findings import Finding
from builder.store import Store


def places(files: Sequence[FollowedFile], names: Collection[str]) -> np.ndarray:
    """Of the rows of the files with these names."""
    return np.flatnonzero(np.repeat([file.name in names for file in files], [file.rows for file in files]))


def replaced(
    store: Store, rows: Upload, files: Sequence[FollowedFile], by: Sequence[str]
) -> tuple[list[FollowedFile], Movement]:
    """Without the rows whose values of `by` a newer file has too."""
    if not rows.rows:
        return list(files), Movement()
    by_age = np.array(sorted(range(len(files)), key=lambda n: (files[n].modified, natural(files[n].name))))
    names, owners = [column.name for column in rows.columns], _owners(files)
    keys = store.parts.read_all(rows.parts, [names.index(name) for name in by])
    winners = by_age[highest_of_equal_rows(keys, by_age.argsort()[owners])]
    gone, result = np.flatnonzero(winners != owners), list(files)
    pairs, counts = np.unique(owners[gone] * len(files) + winners[gone], return_counts=True)
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        loser, winner = divmod(pair, len(files))
        newer = sorted({*result[loser].replaced_by, files[winner].name})
        result[loser] = result[loser].replace(rows=result[loser].rows - count, replaced_by=newer)
    return result, Movement(gone)


def repeats(
    store: Store, old: Upload, new: Upload, files: Sequence[FollowedFile], link: FileLink
) -> Iterator[Finding]:
    """Of each file in `new` that has rows of an earlier one. They last until any file goes or changes."""
    label = link.read_options.source_column
    positions = [n for n, column in enumerate(new.columns) if column.name != label]
    if len(files) < 2 or not (new.rows and positions):
        return
    owners = _owners(files)[old.rows :]
    found = already_stored(store, old.parts, new, positions) if old.rows else np.zeros(new.rows, bool)
    if owners[0] != owners[-1]:
        found |= _in_earlier_file(store, new, positions, owners)
    if not found.any():
        return
    cells = store.parts.read_all(new.parts, positions)
    for number in np.unique(owners[found]).tolist():
        start, end = owners.searchsorted([number, number + 1]).tolist()
        own, file = found[start:end], files[number]
        twins = file.rows - distinct_rows(cells[start:end])
        # A file's name, such as a month, can tell rows apart that are otherwise equal.
        if (label and own.mean() < 0.5) or (twins and may_be_chance(own, twins, old.rows + start)):
            continue
        text = f"`{file.name}` has {own.sum():,} of its {file.rows:,} rows in common with other files."
        span = 0, old.rows + new.rows
        yield REPEATED_ROWS.question(f"{text} They count twice.", rows=int(own.sum()), span=span)


def namesakes(files: Sequence[FollowedFile]) -> Iterator[Finding]:
    """Of files such as `Sales.csv` and `Sales (1).csv`."""
    first: dict[str, str] = {}
    for name in sorted((file.name for file in files), key=lambda name: (len(name), name)):
        if (twin := first.setdefault(without_copy_marks(name), name)) != name:
            text = (
                f"`{name}` is named like a new version of `{twin}`. The rows of both files are loaded until "
                "you remove one of them."
            )
            yield RENAMED_FILE.question(text, twins=[twin, name])


def _owners(files: Sequence[FollowedFile]) -> np.ndarray:
    """For each row, its file's place in the list."""
    return np.repeat(np.arange(len(files)), [file.rows for file in files])


def _in_earlier_file(store: Store, rows: Upload, positions: Sequence[int], owners: np.ndarray) -> np.ndarray:
    """A few columns are enough to clear most rows."""
    few = [positions[n] for n in telling_columns(store.parts.read(rows.parts[0], positions))]
    for chosen in dict.fromkeys([tuple(few), tuple(positions)]):
        found = -highest_of_equal_rows(store.parts.read_all(rows.parts, chosen), -owners) < owners
        if not found.any():
            break
    return found
