"""Importing a Tableau Prep flow: find and read its inputs, and compute its recipes."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from builder import readers
from builder.flows.archive import Archive, Refusal, open_flow
from builder.flows.definitions import Definitions, Names
from builder.flows.graph import Planner, read_flow
from builder.flows.inputs import Input, NamesInParts, Source, has_text_cells
from builder.hyper import extracts
from builder.ingest import uploads, workbooks
from builder.ingest.versions import building_on
from builder.model.base import new_id
from builder.model.codes import FLOW_ASSUMPTION, FLOW_DETAIL
from builder.model.containers.container import Container
from builder.model.definitions import mappings
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.destination import Destination
from builder.model.definitions.parameters import written
from builder.model.editing.roles import of_all_columns, proposed
from builder.model.errors import BuilderError, ConflictError, DefinitionError, ReadError, not_found
from builder.model.findings import Finding
from builder.model.reading import ReadOptions
from builder.model.recipes.flows import FlowError, FlowInput, FlowReport, ImportedFlow
from builder.model.recipes.reports import step_title
from builder.model.types.columns import Column
from builder.model.wording import listing
from builder.pipeline import planning
from builder.recipes.functions import Functions
from builder.recipes.given import Unsaved, present_given
from builder.recipes.saving import require_committable, uncommitted
from builder.recipes.unknown_values import unknown_values
from builder.runtime.lease import commit
from builder.runtime.runtime import Runtime
from builder.store.commits import Commit
from builder.workspace.access import trail
from builder.workspace.containers import flow_targets
from builder.workspace.questions import warn_of_questions


class _Upload(NamedTuple):
    step: str
    data: Any
    options: ReadOptions
    source: Source


class Choices(NamedTuple):
    """The arguments of `import_flow`, as the user gave them."""

    inputs: Mapping[str, Any] | None
    prefix: str
    datasources: bool
    targets: Mapping[str, str] | None


def check_flow(runtime: Runtime, path: object, choices: Choices) -> FlowReport:
    with _opened(path, choices) as archive:
        return _Import(runtime, archive, choices).check()


def import_flow(runtime: Runtime, path: object, choices: Choices) -> ImportedFlow:
    """All of its containers and datasources are stored together, or none."""
    store = runtime.store

    def prepared() -> Commit:
        require_committable(store, made.containers)
        taken = [each.name for each in made.mappings if store.mappings.find(each.name)]
        if taken := taken + [each.name for each in made.parameters if store.parameters.find(each.name)]:
            raise ConflictError(f"Somebody has made {listing(taken)} meanwhile, so nothing was stored.")
        detail = f"From the flow `{archive.name}`."
        uploaded = [each for each in made.containers if not each.recipe]
        recipes = [each.recipe for each in made.containers if each.recipe]
        entries = [trail.version_entry("imported", each, detail, effect="replaces") for each in uploaded]
        entries += trail.saving(store, [*made.parameters, *made.mappings, *recipes, *new], detail)
        return made.replace(datasources=[each.to_toml() for each in new], audit=entries)

    with _opened(path, choices) as archive, ExitStack() as held:
        imported, made = _Import(runtime, archive, choices).make(held)
        new, taken = [], {name.casefold(): name for name in store.definitions.names()}
        for step, container in imported.items() if choices.datasources else ():
            if twin := taken.get(container.name.casefold()):
                text = f"There is a datasource `{twin}` already; it is unchanged."
                imported.report.findings.append(FLOW_DETAIL.note(text))
            else:
                taken[container.name.casefold()] = container.name
                new.append(_datasource(runtime, container, imported.report.destinations[step]))
                planning.present_snapshot(runtime, new[-1], None, {container.name: container})
        commit(runtime, prepared)
    for container in imported.values():
        warn_of_questions(container)
    return imported


def _datasource(runtime: Runtime, container: Container, destination: Destination) -> Datasource:
    """Programs that read a CSV file, a workbook or a table may count on the order of its columns."""
    datasource = Datasource(name=container.name, sources=[proposed(container, {})], **dict(destination))
    if runtime.target_for(destination).holds_model:
        return datasource
    return datasource.replace(sources=[of_all_columns(container, datasource, in_order=True)])


def _opened(path: object, choices: Choices) -> AbstractContextManager[Archive]:
    if not isinstance(path, str | os.PathLike):
        raise DefinitionError("Give the path of a .tfl or .tflx file. Nothing was stored.")
    if not isinstance(choices.inputs, Mapping | None):
        raise DefinitionError("`inputs` must be {input step's name: file or container}. Nothing was stored.")
    targets = {} if choices.targets is None else choices.targets
    if not isinstance(targets, Mapping) or not all(isinstance(name, str) for name in targets.values()):
        raise DefinitionError("`targets` must be {output step's name: target's name}. Nothing was stored.")
    if targets and not choices.datasources:
        raise DefinitionError(
            "Only a datasource has a target. Ask for `datasources` too. Nothing was stored."
        )
    return open_flow(Path(path).expanduser())


class _Import:
    def __init__(self, runtime: Runtime, archive: Archive, choices: Choices) -> None:
        given, prefix = choices.inputs or {}, choices.prefix
        self._runtime, self._archive = runtime, archive
        self._existing = set(runtime.store.containers.names())
        self._uploads: list[_Upload] = []
        flow = read_flow(archive, prefix or "")
        given = {step: data.name if isinstance(data, Container) else data for step, data in given.items()}
        used = {data for data in given.values() if self._is_container(data)}
        self._names = Names(prefix or "", set(used))
        problems = [
            str(not_found("input step", step, flow.inputs)) for step in given if step not in flow.inputs
        ]
        sources, inputs = {}, []
        for step, input in flow.saved_inputs.items():
            try:
                sources[step] = self._source(step, input, given.get(step))
            except (Refusal, ReadError, DefinitionError) as error:
                problems.append(_input_problem(step, error))
            container = sources[step].container if step in sources else None
            inputs.append(
                FlowInput(step=step, wanted=input.wanted, container=container, existing=container in used)
            )
        self._definitions = Definitions(
            flow.parameters,
            Names(prefix or "", set(runtime.store.mappings.names())),
            runtime.settings.functions,
            Functions(runtime.settings).declared_columns,
        )
        report = Planner(flow, sources, self._names, self._definitions).report(archive.name, inputs)
        present = present_given(runtime).parameters
        problems += [
            f"The parameter `{each.name}` is {written(present[each.name])} here, and {written(each.value)} "
            "in the flow. Give the flow a prefix."
            for each in report.parameters
            if written(present.get(each.name, each.value)) != written(each.value)
        ]
        if not flow.outputs:
            problems.append("None of its steps is connected to an input.")
        if taken := sorted((self._names.taken - used) & self._existing):
            problems.append(f"There are containers named {listing(taken)} already. Give the flow a prefix.")
        if choices.datasources:
            outputs = {step: each.output for step, each in flow.outputs.items()}
            placing = flow_targets.place(runtime, outputs, choices.targets or {})
            notes = [*report.findings, *map(FLOW_DETAIL.note, placing.notes)]
            report = report.replace(destinations=placing.destinations, findings=notes)
            problems += placing.problems
        self.report = report.replace(problems=problems + report.problems)

    def check(self) -> FlowReport:
        """Reads each input to its end, for the findings and the faults that storing it would give."""
        for upload in self._uploads:
            try:
                with self._read(upload.data, upload.options) as table:
                    deque(table.batches, maxlen=0)
                    self._note(upload.source.container, table.report().findings)
            except ReadError as error:
                self.report.problems.append(_input_problem(upload.step, error))
        self.report.findings.extend(
            FLOW_ASSUMPTION.question(
                f"{step_title(number, step.kind, step.label)}: {text}", container=recipe.name, step=number
            )
            for recipe in self.report.recipes
            for number, step in enumerate(recipe.steps, 1)
            for text in step.assumed
        )
        return self.report

    def make(self, held: ExitStack) -> tuple[ImportedFlow, Commit]:
        self.report.require_importable()
        store, uploaded = self._runtime.store, []
        try:
            for upload in self._uploads:
                request = uploads.Request(upload.source.container, "put", upload.data, upload.options)
                held.enter_context(building_on(store, request.name))
                with uploads.receiving(self._runtime, store, None, request) as received:
                    uploaded.append(uploads.outcome(store, None, received))
            uploaded = workbooks.labelled(uploaded, [each.data for each in self._uploads])
            parameters = [each for each in self.report.parameters if not store.parameters.find(each.name)]
            groups = self._mappings(uploaded)
            unsaved: Unsaved = [*parameters, *groups]
            commit = held.enter_context(uncommitted(self._runtime, self.report.recipes, uploaded, unsaved))
        except (DefinitionError, ReadError) as error:
            raise FlowError(self.report.flow, error.message) from error
        made = {container.name: container for container in commit.containers}
        for container in made.values():
            self._note(container.name, container.findings)
        outputs = {step: made[name] for step, name in self.report.outputs.items()}
        return ImportedFlow(outputs, self.report), commit.replace(parameters=parameters, mappings=groups)

    def _mappings(self, uploaded: Sequence[Container]) -> list[mappings.Mapping]:
        """Prep saves only its groups. A value that is in none is right as it is, unless it resembles one."""
        made: list[mappings.Mapping] = []
        for name, groups in self._definitions.mappings.items():
            saved = mappings.Mapping.empty(name).replace(version=1, id=new_id(), entries=groups.entries)
            unsaved: Unsaved = [*self.report.parameters, *made, saved]
            with closing(unknown_values(self._runtime, self.report.recipes, uploaded, unsaved)) as found:
                values = next(each for each in found if each.mapping == name).commonest(
                    mappings.MAX_ENTRIES + 1
                )
            others = {each.value: each.value for each in values if each.suggestion is None}
            entries = groups.entries | others | groups.grouped([each.value for each in values])
            if len(entries) > mappings.MAX_ENTRIES:
                raise DefinitionError(
                    f"The fuzzy groups of `{name}` need a mapping of more than {mappings.MAX_ENTRIES:,} "
                    "entries, which is the limit. In Prep, group those values by hand."
                )
            made.append(saved.replace(entries=entries))
        return made

    def _note(self, container: str, findings: Sequence[Finding]) -> None:
        """What a container has inherited is in the report already."""
        own = [finding for finding in findings if finding.container in (None, container)]
        self.report.findings.extend(finding.replace(container=container) for finding in own)

    def _is_container(self, data: object) -> bool:
        return isinstance(data, str) and data in self._existing

    def _source(self, step: str, input: Input, data: Any) -> Source:
        if self._is_container(data):
            container = self._runtime.store.containers.get(data)
            return Source(container.name, container.columns, {})
        found = self._files(input) if data is None else []
        data = found or data
        first = next(iter(data), None) if isinstance(data, list | tuple) else data
        file = os.fspath(first) if isinstance(first, str | os.PathLike) else str(getattr(first, "name", ""))
        options = input.options(file)
        columns = self._columns(data, options)
        if input.may_be_spaced(columns):
            options = options.replace(separator=" ")
            columns = self._columns(data, options)
        in_parts = self._names_in_parts(input, data, columns)
        if has_text_cells(file) and (texts := input.text_columns(columns, in_parts)):
            options = options.replace(text_columns=texts)
            columns = [Column(name=c.name, type="string") if c.name in texts else c for c in columns]
        for upload in self._uploads:  # Steps that read the same file in the same way share a container.
            is_listed = isinstance(upload.data, list) and all(isinstance(each, Path) for each in upload.data)
            if isinstance(first, Path) and is_listed and (upload.options, upload.data) == (options, data):
                return upload.source
        source = Source(self._names.take(step), columns, in_parts, [path.name for path in found])
        self._uploads.append(_Upload(step, data, options, source))
        return source

    def _names_in_parts(self, input: Input, data: Any, columns: Sequence[Column]) -> NamesInParts:
        """The data interpreter names the columns of each file by itself, so they are matched file by file."""
        is_matched = {field.name for field in input.fields} <= {column.name for column in columns}
        if is_matched or not isinstance(data, list | tuple):
            return {}
        files = {Path(each).name: each for each in data if isinstance(each, str | os.PathLike)}
        names: dict[str, dict[str, list[Input]]] = {}
        for part in (part for part in input.interpreted_parts() if part.file in files):
            with suppress(ReadError):  # The sheet has gone since Prep listed it.
                found = part.lined_up(self._columns(files[part.file], part.options(part.file)), {})
                for ours, field in found.items():
                    if field.type:
                        names.setdefault(ours, {}).setdefault(field.name, []).append(part)
        return names

    def _columns(self, data: Any, options: ReadOptions) -> Sequence[Column]:
        with self._read(data, options) as table:
            return table.columns

    def _read(self, data: Any, options: ReadOptions) -> AbstractContextManager[readers.Table]:
        return readers.read(data, options, export_extract=partial(extracts.export, self._runtime.hyper))

    def _files(self, input: Input) -> list[Path]:
        if not input.file and not input.generated_inputs:
            raise Refusal(
                f"It reads `{input.wanted}`, and the flow names no file for that. Give a file or a "
                "container for this step. To read a database, first link a query as a container."
            )
        names = input.files(self._archive)
        if not names:
            raise Refusal(
                f"`{input.wanted}` is neither in the flow nor beside it. "
                "Give a file or a container for this step."
            )
        return [self._archive.path(input.connection_id, name) for name in names]


def _input_problem(step: str, error: Exception) -> str:
    """Without a reader's fixes, since an import takes no read options."""
    return f"Input `{step}`: {error.message if isinstance(error, BuilderError) else error}"
