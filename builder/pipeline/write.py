"""Have the target write each output's file, and reconcile it with the staged rows."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from builder.model.base import digest, now
from builder.model.containers.rows import net
from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.layout import OutputColumn, shape
from builder.model.runs.manifests import FreshSize, PublishedOutput
from builder.model.runs.outputs import WHOLE, Keys, StagedTable, StagedTables, WriteError
from builder.model.runs.refusals import paused_until
from builder.model.runs.tallies import Tally, combined
from builder.model.wording import count
from builder.pipeline.attempt import Attempt
from builder.pipeline.output_changes import OutputChange, TablePatch
from builder.pipeline.staging.slices import Slice, as_files, by_container, decoded, write_parquet
from builder.targets.base import Target, Writer, checksum, further_files

_SMALL_GROUP = 250_000
_MOST_NETTED = 500_000
"""Rows, which are held in memory."""


@dataclass(frozen=True)
class Written:
    change: OutputChange
    file: Path | None
    """None for a patch that only deletes containers, and where only the model changes."""
    patch: StagedTables | None = None
    """For the target to apply, with the file as its payload. None if the file is the whole output."""
    fresh: bool = False
    rows: StagedTables | None = None
    """The whole output, for a target that takes no file."""
    checked: bool = True
    """Whether the figures are found again in the whole output. They are not after a payload."""

    def delivered(self, intended: PublishedOutput) -> PublishedOutput:
        """What is known of the output once this file has arrived."""
        if self.file is None or self.patch is not None:
            return intended.replace(checksum=None) if self.change.changes_rows else intended
        size, total = self.file.stat().st_size, self.change.total
        fresh = FreshSize(size=size, rows=total.rows, weight=total.weight) if self.fresh else intended.fresh
        return intended.replace(size=size, checksum=_checksum(self.file), fresh=fresh)


def write(attempt: Attempt, targets: Mapping[str, Target], changes: Sequence[OutputChange]) -> list[Written]:
    """Every file is written before any is published."""
    pa.default_memory_pool().release_unused()  # What staging used, before the writer needs its own.
    shares = {via: [change for change in changes if change.output_name.via == via] for via in targets}
    writings = {via: Writing(attempt, targets[via]) for via, own in shares.items() if own}
    written: dict[str, Written] = {}
    for via, writing in writings.items():
        writing.require_room(shares[via])
    for via, writing in writings.items():
        written |= {item.change.key: item for item in writing.patches([c for c in shares[via] if c.patch])}
        others = [change for change in shares[via] if change.key not in written]
        written |= {item.change.key: item for item in writing.afresh(others)}
    if sizes := [w.file.stat().st_size for w in written.values() if w.file]:
        written_files = f"{count(len(sizes), 'file')} ({sum(sizes) / 1e6:,.1f} MB)"
        attempt.log(f"Counts and sums per container match in {written_files}.")
    return [written[change.key] for change in changes]


def reconciled(written: Sequence[Written]) -> bool:
    with_rows = [item for item in written if item.change.changes_rows]
    return bool(with_rows) and all(item.checked for item in with_rows)


class Writing:
    def __init__(self, attempt: Attempt, target: Target) -> None:
        self._attempt, self._writer = attempt, target.writer()
        self._earlier = list(attempt.folder.glob(f"*{self._writer.suffix}")) if self._writer else []

    def require_room(self, changes: Sequence[OutputChange]) -> None:
        if self._writer:
            for change in changes:
                for name in change.tables:
                    self._writer.require_room(_described(change, name))

    def afresh(self, changes: Sequence[OutputChange]) -> list[Written]:
        slices = {(c.key, name): table.slices(c.group) for c in changes for name, table in c.tables.items()}

        writer = self._writer

        def work(change: OutputChange) -> Written:
            def tables() -> StagedTables:
                files = {n: self._files(slices[change.key, n]) for n in change.tables}
                return {name: replace(_described(change, name), insert=files[name]) for name in files}

            if writer is None:
                return Written(change, None, rows=tables())
            file = self._reconciled(writer, change, lambda f: writer.replace(f, tables(), len(changes)))
            return Written(change, file, fresh=True)

        return self._attempt.each(work, changes, self._interrupt)

    def patches(self, changes: Sequence[OutputChange]) -> list[Written]:
        """Leaves out those that should be written afresh."""
        found = self._attempt.each(self._patch, changes, self._interrupt)
        for reason in dict.fromkeys(item for item in found if isinstance(item, str)):
            self._attempt.log(f"Writing afresh instead of patching: {reason}")
        return [item for item in found if isinstance(item, Written)]

    def _files(self, slices: Sequence[Slice]) -> list[Path]:
        return as_files(
            slices, self._attempt.scratch, takes_arrow=not self._writer or self._writer.takes_arrow
        )

    def _interrupt(self) -> None:
        if self._writer:
            self._writer.interrupt()

    def _patch(self, change: OutputChange) -> Written | str | None:
        """The patched file or the payload, or else why the file should be written afresh."""
        patch, before, writer = change.patch, change.before, self._writer
        assert patch is not None and before is not None
        if not change.changes_rows:
            return Written(change, None, patch={})
        if until := paused_until(change.refusals, change.patch_kind, now()):
            return f"the server has refused such a patch, so none is tried before {until:%Y-%m-%d %H:%M} UTC."
        if writer is None:
            return Written(change, None, self._staged(change, patch))
        if not writer.patches:
            return None
        if writer.makes_payloads:
            return (
                "the Tableau model has changed too."
                if change.remodels
                else self._payload(writer, change, patch)
            )
        loaded = all(table.stage.loaded for table in change.tables.values())
        if change.group != WHOLE and before.rows < _SMALL_GROUP and loaded:
            return "that is quicker for small groups."
        only_appends = not any(table.delete or table.remove for table in patch.values())
        limit = writer.most_bytes(before.fresh, change.total, only_appends=only_appends)
        if not limit or all(set(patch[name].delete) >= set(t.hashes) for name, t in before.tables.items()):
            return "most of the rows are new."

        def make(file: Path) -> None:
            writer.patch(file, self._staged(change, patch), change.output_name)

        try:
            file = self._reconciled(writer, change, make, patch)
        except (WriteError, FileNotFoundError, PermissionError) as error:
            return f"the live file is not as it was published ({error})"
        return (
            Written(change, file) if file.stat().st_size <= limit else "deleted rows take up too much space."
        )

    def _payload(self, writer: Writer, change: OutputChange, patch: Mapping[str, TablePatch]) -> Written:
        tables, file = self._staged(change, patch), None
        # A related table is replaced by one in the payload, even by an empty one.
        if any(table.insert or table.keys or name != MAIN_TABLE for name, table in tables.items()):
            file = self._reconciled(
                writer, change, lambda f: writer.patch(f, tables, change.output_name), patch
            )
        return Written(change, file, tables, checked=False)

    def _staged(self, change: OutputChange, patch: Mapping[str, TablePatch]) -> StagedTables:
        tables = {}
        for name, table in ((name, table) for name, table in patch.items() if table.containers):
            layout, keys = change.tables[name].stage.layout, []
            for number, (columns, going) in enumerate(table.keyed.values(), 1):
                positions = [layout.position(column.name) for column in columns]
                rows = pa.concat_tables(decoded(slice_.read(positions)) for slice_ in going)
                distinct = rows.group_by(rows.column_names).aggregate([]).select(rows.column_names)
                named = distinct.rename_columns([str(n) for n in range(len(positions))])
                file = write_parquet(named, self._attempt.scratch_file(".parquet"))
                keys.append(Keys(f"{name}Keys{number}", columns, file))
            remove, insert = self._exchanged(table, unpivoted=layout.datasource.unpivot)
            held = change.before.tables.get(name) if change.before else None
            earlier = combined(held.tallies.values() if held else ())
            tables[name] = replace(
                _described(change, name),
                insert=insert,
                delete=table.delete,
                keys=keys,
                remove=remove,
                earlier=earlier,
            )
        return tables

    def _exchanged(self, patch: TablePatch, *, unpivoted: bool) -> tuple[list[Path], list[Path]]:
        """The rows to remove and to insert. Of an unpivoted row, the metrics that are as they were stay."""
        attempt, edited = self._attempt, {slice_.container for slice_ in patch.remove}
        own = [slice_ for slice_ in patch.insert if slice_.container in edited]
        size = sum(s.tally.rows for s in (*patch.remove, *own))
        if not (unpivoted and own and size <= _MOST_NETTED):
            return self._files(patch.remove), self._files(patch.insert)
        sides = (pa.concat_tables(decoded(slice_.read()) for slice_ in side) for side in (patch.remove, own))
        remove, insert = (
            [write_parquet(rows, attempt.scratch_file(".parquet"))] if len(rows) else []
            for rows in net(*sides)
        )
        others = [slice_ for slice_ in patch.insert if slice_.container not in edited]
        return remove, [*insert, *self._files(others)]

    def _reconciled(
        self,
        writer: Writer,
        change: OutputChange,
        make: Callable[[Path], None],
        patch: Mapping[str, TablePatch] | None = None,
    ) -> Path:
        """Make a file and reconcile it, unless an earlier attempt has finished the very same one.

        A finished file has its checksum in its name, since it may wait for days before it is sent.
        """
        attempt, before = self._attempt, change.before
        payload = bool(patch) and writer.makes_payloads
        content = {name: (shape(table.columns), table.hashes) for name, table in change.tables.items()}
        deletes = {name: [table.delete, *table.keyed] for name, table in patch.items()} if patch else None
        stem = digest(
            change.key, change.style, content, patch and before and before.content, payload and deletes
        )
        for earlier in self._earlier:
            if earlier.name.startswith(stem) and _checksum(earlier) == checksum(earlier):
                attempt.log("An earlier attempt has written this file already.")
                return earlier
        file = attempt.scratch_file(writer.suffix)
        make(file)
        with ThreadPoolExecutor(1) as beside:
            summing = beside.submit(checksum, file)
            for name, table in change.tables.items():
                expected, only = table.tallies, None
                if patch and payload:
                    if not patch[name].containers:
                        continue
                    expected = by_container(patch[name].insert)
                elif patch and before and before.checksum is not None:
                    # The plan has verified the checksum, so the other containers' rows need only be counted.
                    only = patch[name].containers
                if not writer.tallies_containers:
                    expected = {name: combined(expected.values())}
                self._compare(writer, file, name, table.columns, expected, only)
        attempt.lease.check()
        if further_files(file).exists():  # Several files are not kept for a later attempt.
            return _moved(file, file.with_stem(f"{file.stem}.{summing.result()}"))
        return file.replace(attempt.folder / f"{stem}.{summing.result()}{file.suffix}")

    def _compare(
        self,
        writer: Writer,
        file: Path,
        table: str,
        columns: list[OutputColumn],
        expected: dict[str, Tally],
        only: set[str] | None,
    ) -> None:
        summed = [column for column in columns if column.summed]
        containers = expected.keys() if only is None else only
        found, others = writer.tally(file, table, summed, containers, whole=only is None)
        left = sum(tally.rows for name, tally in expected.items() if name not in containers)
        pairs = {
            f"container `{name}`": (expected.get(name, Tally()), found.get(name, Tally()))
            for name in sorted({*containers, *found})
        } | {"the other containers": (Tally(rows=left), Tally(rows=others))}
        for subject, (staged, written) in pairs.items():
            if differences := staged.differences(written):
                raise WriteError(
                    f"The written file does not match {subject}: {differences[0]}. Nothing was published."
                )


def _described(change: OutputChange, name: str) -> StagedTable:
    """One of its tables, without rows."""
    table, datasource = change.tables[name], change.tables[MAIN_TABLE].stage.layout.datasource
    fields = {column.name: datasource.fields.get(column.field or column.name) for column in table.columns}
    return StagedTable(
        table.columns,
        title=change.output_name.datasource if name == MAIN_TABLE else name,
        stacked=len(datasource.sources) > 1 or name != MAIN_TABLE,
        formats={column: field.format for column, field in fields.items() if field and field.format},
        tally=combined(table.tallies.values()),
    )


def _moved(file: Path, to: Path) -> Path:
    further_files(file).replace(further_files(to))
    return file.replace(to)


def _checksum(finished: Path) -> int:
    return int(finished.stem.rpartition(".")[2])
