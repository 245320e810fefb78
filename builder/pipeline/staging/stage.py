"""Turn parts into files that hold exactly the output's rows, checkpointed part by part."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from builder.engine.batches import CellReport
from builder.model.base import digest, new_id
from builder.model.codes import BAD_VALUES, INTEGERS_LOSE_DIGITS, ROUNDED_VALUES
from builder.model.definitions.layout import Layout, OutputColumn
from builder.model.errors import BuilderError
from builder.model.findings import Finding
from builder.model.runs.outputs import ARROW, MAX_GROUPS, WHOLE, group_key
from builder.model.runs.run import MAX_LISTED_CELLS, BadValuesError
from builder.model.runs.tallies import Tally
from builder.model.types.casting import as_text
from builder.model.types.columns import NUMERIC, BadCell
from builder.model.wording import count, listing
from builder.pipeline.attempt import Attempt
from builder.pipeline.destinations import has_hyper
from builder.pipeline.planning import Snapshot
from builder.pipeline.staging.shaping import Shaper
from builder.pipeline.staging.slices import Slice, row_hashes, totals, write_arrow, write_parquet
from builder.settings.threads import in_threads

_LAYOUT = 3
"""Of a checkpoint's files. Those of another release are not reused."""


class StagedPart(CellReport):
    slices: list[Slice] = []


class Stage:
    """The staged parts of one snapshot. Parts are named by their container and their position in it."""

    def __init__(self, attempt: Attempt, snapshot: Snapshot) -> None:
        self.attempt = attempt
        self.snapshot = snapshot
        self.layout = snapshot.layout
        self._parts: dict[tuple[str, int], StagedPart] = {}
        self._groups: set[str] = set()
        self.shapers = {name: Shaper(snapshot, p) for name, p in self.layout.projections.items()}
        self._fingerprint = snapshot.inputs.rows_fingerprint
        self._for_hyper = has_hyper(attempt.runtime, snapshot.inputs.datasource)
        """Hyper reads Parquet. Arrow files cost next to nothing to write and to read."""

    def load(self, skip: Mapping[str, int] | None = None) -> None:
        """Stage every part, or else those of the containers in `skip`, but for the first so many of each."""
        wanted = []
        for name in self.layout.projections if skip is None else skip:
            parts = self.layout.container(name).parts
            starts = list(accumulate((part.rows for part in parts), initial=0))
            indices = range(skip[name] if skip else 0, len(parts))
            wanted += [(name, index, starts[index]) for index in indices if (name, index) not in self._parts]
        if not wanted:
            return
        results = self.attempt.each(lambda item: self._stage(*item, alone=len(wanted) == 1), wanted)
        self._parts |= {item[:2]: staged for item, (staged, _) in zip(wanted, results, strict=True)}
        for name in dict.fromkeys(name for name, _, _ in wanted):
            reused = all(found for item, (_, found) in zip(wanted, results, strict=True) if item[0] == name)
            rows = count(sum(s.tally.rows for part in self.parts(name) for s in part.slices), "row")
            self.attempt.log(f"Container `{name}` {'was already staged' if reused else 'is staged'}: {rows}.")

    def parts(self, container: str, skip: int = 0) -> list[StagedPart]:
        total = len(self.layout.container(container).parts)
        return [self._parts[container, n] for n in range(skip, total) if (container, n) in self._parts]

    def stage_rows(self, name: str, cells: pa.Table) -> StagedPart:
        """Stage some of a container's rows that are no part of their own. They get no checkpoint."""
        self._groups = set()  # Rows that go are staged too, and their groups do not count.
        return self._write(name, cells, 0, self.attempt.scratch / new_id())

    @property
    def loaded(self) -> bool:
        return len(self._parts) == sum(len(p.container.parts) for p in self.layout.projections.values())

    def slices(self) -> dict[str, list[Slice]]:
        """All rows by output key, in the order of the containers' rows."""
        self.load()
        return by_output(part for name in self.layout.projections for part in self.parts(name))

    @cached_property
    def sliced(self) -> dict[str, list[Slice]]:
        return self.slices()

    def labels(self) -> list[str]:
        """Every value that `variable` can have, as text."""
        found = (label for shaper in self.shapers.values() for label in shaper.labels() if label is not None)
        return list(dict.fromkeys(found))

    def _stage(self, name: str, index: int, first_row: int, *, alone: bool) -> tuple[StagedPart, bool]:
        """The staged part, and whether an earlier attempt had made it."""
        part = self.layout.container(name).parts[index]
        checkpoint = digest(_LAYOUT, self._fingerprint, self.layout.signature(name), part.digest, first_row)
        folder = self.attempt.folder / "parts" / checkpoint
        if (folder / "part.json").exists():
            staged = StagedPart.model_validate_json((folder / "part.json").read_bytes())
            if all(slice_.file.exists() for slice_ in staged.slices):
                return staged, True
        shutil.rmtree(folder, ignore_errors=True)
        scratch = self.attempt.scratch / checkpoint
        cells = self.shapers[name].read(self.attempt.store, part)
        staged = self._write(name, cells, first_row, scratch, alone=alone)
        staged.slices = [s.replace(file=folder / s.file.name) for s in staged.slices]
        (scratch / "part.json").write_text(staged.model_dump_json(), encoding="utf-8")
        self.attempt.lease.check()
        folder.parent.mkdir(exist_ok=True)
        scratch.rename(folder)
        return staged, False

    def _write(
        self, name: str, cells: pa.Table, first_row: int, folder: Path, *, alone: bool = False
    ) -> StagedPart:
        """A part that is staged `alone` has all threads for writing its batches."""
        folder.mkdir(parents=True)
        staged, split_by = StagedPart(), self.layout.datasource.split_by

        def written(item: tuple[int, pa.RecordBatch]) -> list[Slice]:
            number, batch = item
            if split_by is not None:
                return list(self._split(name, batch, split_by, folder / f"{number}{ARROW}"))
            file = (
                write_parquet(pa.Table.from_batches([batch]), folder / f"{number}.parquet")
                if self._for_hyper
                else write_arrow(batch, folder / f"{number}{ARROW}")
            )
            return [self._slice(WHOLE, name, file, None, batch, weight=file.stat().st_size)]

        batches = enumerate(filter(len, self.shapers[name].batches(cells, first_row, staged)))
        for slices in in_threads(written, batches) if alone else map(written, batches):
            staged.slices += slices
        return staged

    def _split(self, name: str, batch: pa.RecordBatch, column: str, file: Path) -> Iterator[Slice]:
        cells = batch.column(self.layout.position(column)).dictionary_encode()
        values = [*as_text(cells.dictionary).to_pylist(), None]
        groups = cells.indices.fill_null(len(values) - 1).to_numpy()
        sizes = np.bincount(groups, minlength=len(values))
        self._groups.update(group_key(values[group]) for group in sizes.nonzero()[0])
        require_few_groups(column, len(self._groups))
        order = groups.astype(np.uint16 if len(values) < 2**16 else np.int32).argsort(kind="stable")
        ordered, ends = batch.take(order), sizes.cumsum()
        write_arrow(ordered, file)
        hashes, row_bytes = row_hashes(ordered), ordered.nbytes / len(ordered)
        for group in sizes.nonzero()[0]:
            start, end = int(ends[group] - sizes[group]), int(ends[group])
            weight, hashed = round(row_bytes * (end - start)), int(hashes[start:end].sum())
            key = group_key(values[group])
            yield self._slice(key, name, file, start, ordered[start:end], weight=weight, hash=hashed)

    def _slice(
        self, key: str, name: str, file: Path, start: int | None, rows: pa.RecordBatch, **figures: int
    ) -> Slice:
        tally = Tally(rows=rows.num_rows, totals=totals(rows, self.layout.columns), **figures)
        nulls = [position for position, cells in enumerate(rows.columns) if cells.null_count]
        return Slice(key=key, container=name, file=file, start=start, tally=tally, nulls=nulls)


def slices_of(parts: Iterable[StagedPart]) -> list[Slice]:
    return [slice_ for part in parts for slice_ in part.slices]


def by_output(parts: Iterable[StagedPart]) -> dict[str, list[Slice]]:
    found = defaultdict(list)
    for slice_ in slices_of(parts):
        found[slice_.key].append(slice_)
    return dict(found)


def require_few_groups(column: str, groups: int) -> None:
    if groups > MAX_GROUPS:
        raise BuilderError(
            f"`{column}` has more than {MAX_GROUPS:,} different values, the limit for `split_by`. "
            "Nothing was published. Split by a coarser column, or map its values to fewer."
        )


def bad_values(
    layout: Layout, staged: Mapping[str, Sequence[StagedPart]]
) -> tuple[list[BadCell], list[Finding]]:
    """The cells that became NULL, and findings of them and of rounding. Raises if the definition says so."""
    findings: list[Finding] = []
    sentences: list[str] = []
    listed: list[BadCell] = []
    for name, parts in staged.items():
        integers = sum((Counter(part.rounded_integers) for part in parts), Counter[str]())
        for column, rows in sum((Counter(part.rounded) for part in parts), integers).items():
            subject = f"Column `{column}` from container `{name}`: {count(rows, 'value')}"
            fixes = [{"types": layout.datasource.types | {column: kind}} for kind in ("string", "float")]
            if column not in layout.datasource.types:
                text = (
                    f"{subject} would be rounded, since the column is a float. Nothing was published. "
                    "Set its type to string to keep every digit, or to float to round them."
                )
                raise BadValuesError(text, []).fixed_by(*fixes)
            if whole := integers[column]:
                text = (
                    f"Column `{column}` from container `{name}`: {count(whole, 'integer')} lost the last "
                    "digits, which a float cannot hold. Different ids can become the same."
                )
                findings.append(
                    INTEGERS_LOSE_DIGITS.question(text, columns=[column], rows=whole, fixes=fixes[:1])
                )
            else:
                text = f"{subject} had more digits than a float holds and got rounded."
                findings.append(ROUNDED_VALUES.note(text, columns=[column], rows=rows, fixes=fixes[:1]))
        for column, rows in sum((Counter(part.left_in_utc) for part in parts), Counter[str]()).items():
            text = (
                f"Column `{column}` from container `{name}`: {count(rows, 'value')} stayed in UTC, since "
                "the reporting time zone would move them out of the years 1 to 9999."
            )
            findings.append(BAD_VALUES.note(text, columns=[column], rows=rows))
        for column, rows in sum((Counter(part.bad) for part in parts), Counter[str]()).items():
            # Every batch of rows reports the same labels.
            cells = list(dict.fromkeys(cell for part in parts for cell in part.cells.get(column, ())))
            listed += cells
            sentences.append(describe(name, layout.column(column), rows, cells, parts))
    shown = listed[:MAX_LISTED_CELLS]
    if sentences and layout.datasource.on_bad_value == "fail":
        raise BadValuesError(" ".join([*sentences[:10], _advice(listed)]), shown)
    return shown, [
        *findings,
        *(BAD_VALUES.note(f"{sentence} The cells became NULL.") for sentence in sentences[:100]),
    ]


def describe(
    container: str, column: OutputColumn, rows: int, cells: Sequence[BadCell], reports: Sequence[CellReport]
) -> str:
    if column.role == "variable":
        found, examples = count(len(cells), "label"), listing([cell.value[:40] for cell in cells])
    else:
        found = count(rows, "value")
        examples = ", ".join(_example(cell) for cell in cells[:3]) + (", ..." if rows > 3 else "")
    return (
        f"Column `{column.name}` from container `{container}` holds {found} that "
        f"{'its published' if column.strict else 'the'} type {column.label} cannot hold ({examples})."
        + _ambiguity(column, reports)
    )


def _ambiguity(column: OutputColumn, reports: Sequence[CellReport]) -> str:
    found = next((each.ambiguous[column.name] for each in reports if column.name in each.ambiguous), None)
    if found is None:
        return ""
    text, values = found
    what, option = (
        ("which mark is the decimal mark", "decimal")
        if column.type in NUMERIC
        else ("the order of day and month", "date_order")
    )
    return (
        f" `{text[:40]}` could be {' or '.join(values)}, and the other cells do not show {what}. "
        f"Give `{option}` when you upload the file, or in a recipe's `cast` step."
    )


def _example(cell: BadCell) -> str:
    """A data row, since the file's own numbering also counts its header and titles."""
    origin = "" if cell.column == cell.output else f" of `{cell.column}`"
    return f"data row {cell.row}{origin}: `{cell.value[:40]}`"


def _advice(cells: Sequence[BadCell]) -> str:
    fixes = dict.fromkeys(
        "correct those cells" if cell.row else "rename or leave out the columns with those labels"
        for cell in cells
    )
    return (
        f"Nothing was published. You can {', '.join(fixes)}, set the type to string, "
        'or let bad values become NULL (on_bad_value = "null").'
    )
