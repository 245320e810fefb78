"""`ws.containers`."""

import builtins
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, cast

import pandas as pd
import pyarrow as pa

from builder.ingest import answers, pickles, renaming, uploads
from builder.ingest.aligning import compare
from builder.ingest.differences import Difference
from builder.ingest.versions import batches
from builder.model.base import now
from builder.model.codes import require_codes
from builder.model.containers.changes import Diff, Effect
from builder.model.containers.container import Container
from builder.model.containers.links import CollectionLink
from builder.model.definitions.containers import Retention
from builder.model.display import Listing
from builder.model.errors import ConflictError
from builder.model.findings import Finding
from builder.model.reading import ReadOptions
from builder.model.recipes.flows import FlowReport, ImportedFlow
from builder.model.recipes.recipe import Recipe, downstream
from builder.model.types.arrow import arrow_schema
from builder.model.wording import listing
from builder.recipes.refresh import refresh
from builder.runtime.lease import holding_names
from builder.steps.step import Step
from builder.workspace.access import trail
from builder.workspace.access.operations import Operations, operation
from builder.workspace.containers import upload_previews
from builder.workspace.containers.downloading import Downloading
from builder.workspace.containers.frames import Codes, require_row_limit, to_frame
from builder.workspace.containers.linking import Linking
from builder.workspace.containers.recipes import Recipes
from builder.workspace.containers.uploading import Uploading
from builder.workspace.questions import require_public_answers, warn_of_questions

FlowPath = str | os.PathLike[str]
FlowInputs = Mapping[str, Any] | None
FlowTargets = Mapping[str, str] | None

_LISTED = "name version rows change changed_at"
_LOGGER = logging.getLogger("builder.containers")


class Containers(Uploading, Downloading, Linking, Operations):
    """Tables kept in MongoDB, each with its history."""

    @operation("editor", promised=True)
    def accept(self, name: str, code: str | None = None) -> Container:
        """Say that the rows are right as they are: to the open questions with this code, or else to all."""
        codes = None if code is None else require_codes(code)
        return self._accept(name, lambda question: codes is None or question.code in codes)

    @operation("editor")
    def accept_shown(self, name: str, question: Finding) -> Container:
        """Answer this question if it is still open. A remembered answer covers all with its code."""
        return self._accept(name, lambda each: each.key == question.key)

    @operation("editor", promised=True)
    def reread(self, name: str, **read_options: Any) -> Container:
        """Read the files that are in question again with other options, in place of their rows."""
        started, version = now(), answers.reread(self._runtime, name, ReadOptions(**read_options))
        return warn_of_questions(trail.recorded(self._store, "read again", "changes", version, started))

    @operation("editor")
    def effects(self, name: str, finding: Finding) -> builtins.list[Effect]:
        """The rows and sums of the container in which a question was found: as it is, and after each fix."""
        return upload_previews.effects(self._runtime, self.get(finding.container or name), finding)

    @operation("viewer", promised=True, rows="container")
    def diff(self, name: str, old: int, new: int | None = None) -> Diff:
        """The rows that were added and removed between two versions. `new` is by default the present one."""
        found = self.compare(name, old, new)
        return Diff(added=to_frame(found.added), removed=to_frame(found.removed))

    @operation("editor", promised=True)
    def refresh(self, name: str) -> Container:
        """Bring a linked or derived container up to date, its inputs first. Any other is left alone."""
        refresh(self._runtime, [name])
        return warn_of_questions(self.get(name))

    @operation("editor", promised=True)
    def derive(
        self,
        name: str,
        input: str,
        steps: Sequence[Mapping[str, Any] | Step] = (),
        *,
        accept: Codes = None,
        tests: Sequence[Mapping[str, Any]] = (),
    ) -> Container:
        """Save a recipe and compute it. One that fails is not saved. Unchanged steps keep their answers."""
        recipe = Recipe(name=name, input=input, steps=cast(Any, steps), tests=cast(Any, tests))
        saved = self._store.containers.find(name)
        recipe = recipe.with_answers_of(saved.recipe if saved else None)
        return warn_of_questions(Recipes(self._runtime).save(recipe, accept))

    @operation("editor", promised=True)
    def track(self, name: str, input: str, by: Sequence[str] | str, *, accept: Codes = None) -> Container:
        """Keep the history of `input`: each state of each key, with `valid_from` and `valid_to`."""
        found = self._store.containers.find(name)
        saved = found.recipe if found else None
        # Without its earlier steps, a history would record for good what they keep out.
        before = saved.steps if saved and saved.tracks and saved.input == input else []
        steps = [step for step in before if step.kind != "track"]
        return self.derive(name, input, [*steps, {"track": by}], accept=accept)

    @operation("editor", promised=True)
    def keep(self, name: str, days: float) -> None:
        """Keep a container's versions for so many days, if the settings keep them for fewer."""
        retention = Retention(name=name, keep_days=days)
        self._store.retentions.save(self.get(name).lineage, retention.keep_days)
        self._store.audit.add(trail.retention_entry(retention))

    @operation("viewer")
    def kept_days(self, name: str) -> float:
        """What `keep` has set, or else 0."""
        return self._store.retentions.all().get(self.get(name).lineage, 0)

    @operation("editor", promised=True)
    def import_flow(
        self,
        path: FlowPath,
        inputs: FlowInputs = None,
        prefix: str = "",
        *,
        datasources: bool = False,
        targets: FlowTargets = None,
    ) -> ImportedFlow:
        """Store a Tableau Prep flow as containers and recipes. Gives each output step's container."""
        from builder.workspace.containers import flows  # The importer takes a while to import.

        return flows.import_flow(self._runtime, path, flows.Choices(inputs, prefix, datasources, targets))

    @operation("editor", promised=True)
    def check_flow(
        self,
        path: FlowPath,
        inputs: FlowInputs = None,
        prefix: str = "",
        *,
        datasources: bool = False,
        targets: FlowTargets = None,
    ) -> FlowReport:
        """What `import_flow` would make, or all its problems. Nothing is stored."""
        from builder.workspace.containers import flows

        return flows.check_flow(self._runtime, path, flows.Choices(inputs, prefix, datasources, targets))

    @operation("viewer", promised=True)
    def used_by(self, name: str) -> builtins.list[str]:
        """The containers and datasources that depend on a container, directly or not."""
        lineage = Recipes(self._runtime).lineage(container=name)
        return [*downstream(lineage.containers, [name])[1:], *lineage.datasources]

    @operation("viewer", promised=True)
    def get(self, name: str) -> Container:
        """The present version's columns, counts and findings. `read` gives its rows."""
        return self._store.containers.get(name)

    @operation("viewer", promised=True)
    def list(self) -> builtins.list[Container]:
        """One whose record is damaged is left out, with a warning that names it."""
        names = self._store.containers.names()
        found, damaged = self._store.containers.readable(names)
        return _listed((found[name] for name in names if name in found), "Containers", damaged.values())

    @operation("viewer", promised=True, rows="container")
    def read(
        self,
        name: str,
        *,
        version: int | None = None,
        at: datetime | date | str | None = None,
        rows: int | None = None,
    ) -> pd.DataFrame:
        """A container as a pandas frame, or its first `rows`. `at` takes the version of that time."""
        if rows is not None:
            require_row_limit(rows)
        container = self.version(name, version, at)
        return to_frame(pa.Table.from_batches(self.batches(container, rows), arrow_schema(container.columns)))

    @operation("viewer", promised=True)
    def history(self, name: str) -> builtins.list[Container]:
        """The kept versions, newest first."""
        versions, damaged = self._store.containers.readable_history(self.get(name))
        return _listed(versions, "Versions", damaged)

    @operation("editor", promised=True)
    def restore(self, name: str, version: int, *, accept: Codes = None) -> Container:
        """Make an earlier version's rows the newest version. Refused where that would end a link."""
        started, codes = now(), require_codes(accept)
        restored = uploads.restore(self._store, self.version(name, version), codes)
        return warn_of_questions(
            trail.recorded(self._store, "restored", "restores", restored, started, codes)
        )

    @operation("admin", promised=True)
    def rename(self, name: str, new_name: str) -> Container:
        """All that uses it follows, and what is published stays as it is."""
        entry = trail.entry("renamed", "container", new_name, f"It was `{name}`.", "none")
        renaming.rename(self._runtime, "container", name, new_name, entry)
        with self._store.names.anew():
            renamed, notes = self.get(new_name), renaming.notes_on_old_name(self._runtime, name, new_name)
        return renamed.replace(findings=[*renamed.findings, *notes])

    @operation("admin", promised=True)
    def delete(self, name: str) -> None:
        """Refused while a datasource or a recipe uses the container."""
        store = self._store
        with holding_names(self._runtime):
            while True:
                container = self.get(name)
                recipes = [made for made, used in store.containers.recipe_inputs().items() if name in used]
                if users := [*store.definitions.using(container=name), *recipes]:
                    raise ConflictError(
                        f"Container `{name}` is used by {listing(users)}, so it was not deleted. Remove it "
                        "from them first."
                    )
                if store.containers.delete(container):
                    trail.record(store, "deleted", "container", name, effect="changes")
                    store.refreshes.delete(name)
                    store.bookmarks.delete(container)
                    store.retentions.save(container.lineage, 0)
                    store.watches.forget_subject("container", name)
                    return

    @operation("viewer", rows="container")
    def compare(self, name: str, old: int, new: int | None = None) -> Difference:
        """`diff` as Arrow tables."""
        return compare(self._store, self.version(name, old), self.version(name, new))

    @operation("admin")
    def import_pickles(
        self, bucket: CollectionLink, match: str = "*", prefix: str = ""
    ) -> builtins.list[pickles.Imported]:
        started, imported = now(), []
        for each in pickles.import_pickles(self._store, bucket, match, prefix):
            imported.append(each)
            if each.outcome == "imported":
                trail.recorded(self._store, "imported", "replaces", self.get(each.container), started)
        return imported

    @operation("viewer", rows="container")
    def batches(self, container: Container, rows: int | None = None) -> Iterator[pa.RecordBatch]:
        """All rows or the first `rows`, fetching one part at a time."""
        return batches(self._store, container, rows)

    def _accept(self, name: str, is_meant: Callable[[Finding], bool]) -> Container:
        """Each question that is closed is recorded under the container in which it was found."""
        asked = self.get(name).questions
        chosen = list(filter(is_meant, asked))
        require_public_answers(self._runtime, chosen)
        answered = answers.accept(self._runtime, name, {question.key for question in chosen})
        still_open = {question.key for question in answered.questions}
        for question in asked:
            if question.key not in still_open:
                where, detail = question.container or name, f"{question.code}: {question}"[:500]
                trail.record(
                    self._store, "accepted a question about", "container", where, detail, effect="none"
                )
        return answered


def _listed(containers: Iterable[Container], title: str, damaged: Collection[str]) -> Listing[Container]:
    for fault in damaged:
        _LOGGER.warning(fault, extra={"event": "container.damaged"})
    return Listing(containers, title, _LISTED, damaged)
