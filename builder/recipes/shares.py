"""Computes the head of a recipe for each share of its input by itself, and only for shares that changed.

The head is the first steps that work row by row, and an aggregate after them if its totals can be added up.
A last run puts the shares' results together, and takes them through the other steps.
"""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from queue import SimpleQueue

from builder.engine.computation import Computation, Table
from builder.engine.context import row_limit
from builder.ingest.versions import Upload, joined, upload
from builder.model.base import digest
from builder.model.containers.container import Container, Part
from builder.model.errors import DamagedError, NotFoundError
from builder.model.recipes.fields import has_short_integers
from builder.model.recipes.recipe import RecipeError
from builder.model.recipes.reports import StepCounts, added_up
from builder.model.recipes.shares import ShareResult
from builder.model.types.notations import notation_of
from builder.recipes.work_folder import WorkFolder
from builder.settings.threads import THREADS
from builder.store.containers import parts as limits

_SHARES = 4
_MOST_PARTS = 20
"""An aggregate's input is cut into about `_SHARES`, of at most so many parts, since each adds totals."""


class NeedsAllRows(Exception):
    """The shares cannot settle it: one has failed, or has met cells whose meaning the others may change."""


@dataclass(frozen=True)
class _Share:
    step: int
    """The union at which its rows come in, or 0 for the input."""
    container: Container
    parts: Sequence[Part]
    earlier: Sequence[ShareResult]
    """What was kept of its parts, or of those that they were edited from."""

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


class Head:
    def __init__(self, work: WorkFolder, checked: Computation, inputs: Mapping[str, Container]) -> None:
        """`checked` has run on no rows, which shows how each step works."""
        self._work, self._computation, self._inputs, self._recipe = work, checked, inputs, checked.recipe
        steps, contexts = checked.recipe.steps, list(takewhile(lambda c: not c.uses_clock, checked.contexts))
        self._row_wise = len(list(takewhile(lambda context: context.row_wise, contexts)))
        self._aggregates = any(context.totals for context in contexts[self._row_wise :][:1])
        self._contexts = contexts[: self._row_wise + self._aggregates]
        self._is_all = self._row_wise == len(steps)
        self._only_names = checked.relations[self._row_wise].view == checked.relations[0].view
        working = [(n, step) for n, step in enumerate(steps[: self._row_wise], 1) if not step.off]
        self._sources = [(0, inputs[checked.recipe.input])]
        self._sources += [(n, inputs[name]) for n, step in working if step.stacks for name in step.containers]
        self._matched = {name: inputs[name] for _, s in working if not s.stacks for name in s.containers}
        self._rows = sum(container.rows for _, container in self._sources)
        lasting = checked.recipe.renamed(lambda name: inputs[name].lineage if name in inputs else "unread")
        self._basis = digest(
            [(step.work, step.assumed, work.conditions.given.stamps(step.uses)) for step in lasting.steps],
            [(container.lineage, _shape(container)) for _, container in self._sources],
            [container.id for container in self._matched.values()],
            work.conditions.zone,
            # What a step asks can depend on the facts of a whole column, which show on no rows too.
            [seen.model_dump_json() for context in self._contexts for seen in context.observations],
        )

    @property
    def saves_work(self) -> bool:
        if all(len(container.parts) <= 1 for _, container in self._sources):
            return False
        return self._is_all or (self._rows > limits.PART_ROWS and (self._aggregates or not self._only_names))

    def run(
        self, previous: Container | None, afresh: bool
    ) -> tuple[Upload | None, list[StepCounts], list[ShareResult]]:
        """Takes the checked computation through all steps. Returns the counts of the head's steps.

        If all steps work row by row, the result is stored already, and is returned first.
        """
        kept = self._work.store.refreshes.share_results(self._recipe.name)
        if self._is_all:
            present = {part.digest: part for part in previous.parts} if previous else {}
            kept = [
                each.replace(parts=[present[part.digest] for part in each.parts])
                for each in kept
                if all(part.digest in present for part in each.parts)
            ]
        elif afresh:
            kept = []
        try:
            return self._put_together(self._results(kept, afresh))
        except (DamagedError, NotFoundError):  # It may be a file that was only kept to save work.
            return self._put_together(self._results([], afresh))

    def _results(self, kept: Sequence[ShareResult], afresh: bool) -> list[ShareResult]:
        by_key = {} if afresh else {each.key: each for each in kept}
        shares = list(self._shares(kept, by_key))
        results = [by_key.get(self._key(share)) for share in shares]
        due = [share for share, result in zip(shares, results, strict=True) if result is None]
        try:
            made = iter(self._computed(due) if due else ())
        except RecipeError as error:  # It counts one share's rows.
            raise NeedsAllRows from error
        return [result or next(made) for result in results]

    def _computed(self, shares: Sequence[_Share]) -> list[ShareResult]:
        """Side by side, with a DuckDB for each thread. The first takes the one that is open already."""
        idle, tables, workers = SimpleQueue[Computation](), self._tables, min(THREADS, len(shares))
        idle.put(self._computation)

        def computed(share: _Share) -> ShareResult:
            computation = idle.get()
            try:
                return self.result_of(share, tables, computation)
            finally:
                idle.put(computation)

        with ExitStack() as opened:
            for _ in range(workers - 1):
                computation = self._work.computation(self._recipe, threads=THREADS // workers)
                idle.put(opened.enter_context(computation))
            with ThreadPoolExecutor(workers) as pool:  # At a failure, `map` cancels what has not begun.
                return list(pool.map(computed, shares))

    def _shares(self, kept: Sequence[ShareResult], usable: Mapping[str, ShareResult]) -> Iterator[_Share]:
        """Parts that were a share stay together. What must be computed is joined until it is worth a run."""
        size = sum(container.rows for container in self._matched.values())  # Each share reads those again.
        if self._aggregates:
            size = max(size, min(self._rows // _SHARES, _MOST_PARTS * limits.PART_ROWS))
        places = {origin: n for n, each in enumerate(kept) for origin in each.origins}
        for step, container in self._sources:
            waiting = _Share(step, container, [], [])
            owners = [places.get(_origin(step, part), part.id) for part in container.parts]
            for owner, pairs in groupby(zip(owners, container.parts, strict=True), key=lambda pair: pair[0]):
                earlier = [kept[owner]] if isinstance(owner, int) else []
                share = _Share(step, container, [part for _, part in pairs], earlier)
                is_usable = self._key(share) in usable
                if waiting.parts and (is_usable or waiting.rows >= size):
                    yield waiting
                    waiting = _Share(step, container, [], [])
                if is_usable:
                    yield share
                else:
                    waiting = _Share(
                        step, container, [*waiting.parts, *share.parts], [*waiting.earlier, *earlier]
                    )
            if waiting.parts:
                yield waiting

    def _key(self, share: _Share) -> str:
        return digest(self._basis, share.step, share.container.lineage, [part.digest for part in share.parts])

    def result_of(self, share: _Share, matched: Mapping[str, Table], computation: Computation) -> ShareResult:
        store, rows = self._work.store, self._work.fetch(share.container, share.parts)
        computation.start(self._empty[self._recipe.input] if share.step else rows)
        for number, step in enumerate(self._recipe.steps[: len(self._contexts)], 1):
            tables = {} if number <= share.step or step.stacks else matched
            own = {share.container.name: rows} if number == share.step else {}
            computation.advance({**self._empty, **tables, **own}, share=share.rows / self._rows)
            if number <= self._row_wise and not computation.contexts[-1].row_wise:
                raise NeedsAllRows
        stored = Upload([], [])
        if not self._aggregates:
            existing = [part for each in share.earlier for part in each.parts]
            stored = upload(store, computation.columns, computation.batches(), existing)
        totals = {
            number: list(map(store.parts.write, limits.cut(computation.totals(number))))
            for number, context in enumerate(self._contexts, 1)
            if context.totals
        }
        counts = computation.counts()
        computation.db.clear()
        for file in rows.files:
            file.unlink()
        return ShareResult(
            key=self._key(share),
            origins=[_origin(share.step, part) for part in share.parts],
            counts=counts,
            columns=stored.columns,
            parts=stored.parts,
            totals=totals,
        )

    def _put_together(
        self, results: list[ShareResult]
    ) -> tuple[Upload | None, list[StepCounts], list[ShareResult]]:
        computation, work = self._computation, self._work
        counts = [added_up(step) for step in zip(*(each.counts for each in results), strict=True)]
        for context, counted in zip(self._contexts, counts, strict=True):
            if context.adds_rows and counted.rows_out - counted.rows_in > row_limit(counted.rows_in):
                raise NeedsAllRows
        computation.start(self._empty[self._recipe.input])
        for number, context in enumerate(self._contexts, 1):
            if context.totals:
                totals = work.files([part for each in results for part in each.totals[number]])
                computation.advance({**self._empty, **self._tables}, kept=totals)
                found = {"observations": computation.contexts[-1].observations}
                counts[number - 1] = counts[number - 1].replace(**found)
            else:
                computation.advance(self._empty)
        if self._aggregates:
            counts[-1] = counts[-1].replace(rows_out=computation.db.count(computation.relations[-1]))
        else:
            rows = joined(computation.columns, [Upload(each.columns, each.parts) for each in results])
            if self._is_all:
                return rows, counts, results
            computation.resume(work.files(rows.parts), rows.rows)
        for step in self._recipe.steps[len(self._contexts) :]:
            computation.advance(
                {name: work.fetch(self._inputs[name]) for name in step.containers if not step.off}
            )
        return None, counts, results

    @cached_property
    def _tables(self) -> dict[str, Table]:
        return {name: self._work.fetch(container) for name, container in self._matched.items()}

    @cached_property
    def _empty(self) -> dict[str, Table]:
        return {name: Table(container.columns) for name, container in self._inputs.items()}


def _origin(step: int, part: Part) -> str:
    return f"{step} {part.files[0].id}"


def _shape(container: Container) -> object:
    """What steps may know of a container's columns without reading rows."""
    return [
        (c.name, c.label, c.zoned, not c.filled, has_short_integers(c), notation_of(c))
        for c in container.columns
    ]
