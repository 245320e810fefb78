"""Trying recipes that need not be saved. Their inputs are taken as they are stored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from builder.engine.computation import Computation, Table
from builder.ingest.versions import next_version
from builder.model.base import now
from builder.model.containers.container import Container
from builder.model.containers.profiles import profile
from builder.model.findings import accepting
from builder.model.reading import ReadReport
from builder.model.recipes.inheritance import asking_about_used_columns, findings_of
from builder.model.recipes.origins import ColumnOrigin, InputColumn, origins_of
from builder.model.recipes.previews import KeySuggestion, Preview
from builder.model.recipes.recipe import Recipe, RecipeError, upstream
from builder.model.recipes.reports import Matches, StepReport
from builder.model.types.columns import Column
from builder.model.wording import count
from builder.recipes.baselines import judged, unchanged_steps
from builder.recipes.computing import compute
from builder.recipes.given import Unsaved
from builder.recipes.history import Past, history_of
from builder.recipes.refresh import require_inputs, require_no_circle
from builder.recipes.work_folder import WorkFolder, open_work_folder
from builder.runtime.runtime import Runtime

_CANDIDATES = 100
_PROBES = 2_000
_SUGGESTIONS = 5
_OTHER_ROWS = 10
"""How many times as many rows are read of a container that a step names, since its gaps look like faults."""
_PROFILED_CELLS = 4_000_000


def preview(
    runtime: Runtime,
    recipe: Recipe,
    step: int | None,
    rows: int,
    sample_rows: int,
    to_frame: Callable[[pa.Table], Any],
) -> Preview:
    with open_work_folder(runtime) as work, work.computation(recipe, previewing=True) as computation:
        inputs, sample, error = run_on_sample(work, computation, sample_rows)
        db, worked = computation.db, len(computation.contexts)
        shown = worked if step is None else max(0, min(step, worked))
        relation = computation.relations[shown]
        table = db.head(relation, max(rows, _PROFILED_CELLS // max(1, len(relation.fields))))
        context = computation.contexts[shown - 1] if shown else None
        if matches := context.matches if context else None:
            left, right, *unmatched = matches
            matches = Matches(left, right, *(to_frame(db.head(side, rows)) for side in unmatched))
        trace = computation.trace()
        reports = asking_about_used_columns(_reports(runtime, computation, sample), trace)
        return Preview(
            step=shown,
            frame=to_frame(table.slice(0, rows)),
            rows=db.count(relation),
            reports=reports,
            columns_after=[after.columns for after in computation.relations],
            profiles=list(map(profile, relation.columns, table.columns)),
            sample=sample,
            matches=matches,
            failing=to_frame(db.head(context.failing, rows)) if context and context.failing else None,
            unknown_values=context.unknown.commonest(rows) if context and context.unknown else [],
            error=error,
            findings=findings_of(reports, trace, inputs),
        )


def _reports(runtime: Runtime, computation: Computation, sample: str | None) -> list[StepReport]:
    """A sample cannot be compared with a baseline, so a saved step then shows its saved findings."""
    recipe, stored = computation.recipe, runtime.store.containers.find(computation.recipe.name)
    saved, counts = stored.derivation if stored else None, computation.counts()
    if not (saved and sample):
        return judged(recipe, counts, saved)
    reports = judged(recipe, counts)
    for n in range(min(unchanged_steps(recipe, saved), len(reports))):
        asked = [finding.replace(accepted=False) for finding in saved.steps[n].findings]
        reports[n] = reports[n].replace(findings=accepting(asked, recipe.steps[n].accept))
    return reports


def key_suggestions(runtime: Runtime, recipe: Recipe, other: str, sample_rows: int) -> list[KeySuggestion]:
    container = runtime.store.containers.get(other)
    with open_work_folder(runtime) as work, work.computation(recipe, previewing=True) as computation:
        run_on_sample(work, computation, sample_rows)
        db, table = computation.db, _first_parts(work, container, sample_rows)
        left = db.head(computation.relations[-1], sample_rows)
        return suggest_keys(left, db.head(db.scan(table.files, table.columns, table.rows), table.rows))


def suggest_keys(left: pa.Table, right: pa.Table) -> list[KeySuggestion]:
    """The best first: values in common count most, then a right side without repeats, then the name."""
    ours, theirs = _candidates(left), _candidates(right)
    scored = []
    for right_name, known in theirs.items():
        unique = len(known) == len(right) - right[right_name].null_count
        alike = {name: values[:_PROBES] for name, values in ours.items() if values.type == known.type}
        if not alike:
            continue
        # One call for all left columns, since each call builds the set of known values anew.
        found = pc.is_in(pa.concat_arrays(list(alike.values())), known).to_numpy(zero_copy_only=False)
        for left_name, values in alike.items():
            matched, found = float(found[: len(values)].mean()), found[len(values) :]
            same_name = left_name.strip().casefold() == right_name.strip().casefold()
            if matched >= 0.3 or same_name:
                score = matched + 0.5 * unique + 0.6 * same_name + 0.2 * pa.types.is_string(known.type)
                scored.append(KeySuggestion(left_name, right_name, matched, unique, score))
    return sorted(scored, key=lambda suggestion: -suggestion.score)[:_SUGGESTIONS]


def _candidates(table: pa.Table) -> dict[str, pa.Array]:
    """The different values of each column that could be a key."""
    found = {}
    for name, cells in zip(table.column_names[:_CANDIDATES], table.columns, strict=False):
        if cells.null_count < len(cells) and not (
            pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type)
        ):
            values = pc.unique(cells.drop_null())
            # A join pairs a date with its midnight.
            found[name] = values.cast(pa.timestamp("us")) if pa.types.is_date(values.type) else values
    return found


def run_on_sample(
    work: WorkFolder, computation: Computation, sample_rows: int
) -> tuple[dict[str, Container], str | None, RecipeError | None]:
    """As far as the steps work. Returns the inputs, which of their rows were used, and the fault if any."""
    store, recipe, error = work.store, computation.recipe, None
    require_no_circle(store, recipe)
    inputs = require_inputs(store, recipe, store.containers.several(recipe.inputs))
    main = _first_parts(work, inputs[recipe.input], sample_rows)
    others = {name: _first_parts(work, inputs[name], _OTHER_ROWS * sample_rows) for name in recipe.others}
    saved = store.containers.find(recipe.name) if recipe.tracks else None
    # Beside a sample, each key that it lacks would seem to have ended.
    if (history := history_of(recipe, saved)) and not any(t.partial for t in [main, *others.values()]):
        computation.history = work.fetch(history) if history.rows <= _OTHER_ROWS * sample_rows else None
    sample = _sample(inputs, others | {recipe.input: main})
    try:
        computation.run(others, input=main)
    except RecipeError as fault:
        error = fault
    if sample and error and error.step and recipe.replace(steps=recipe.steps[: error.step - 1]).reads_names:
        # The step may need a column that only the other rows make.
        return run_on_sample(work, computation, max(container.rows for container in inputs.values()))
    return inputs, sample, error


def _first_parts(work: WorkFolder, container: Container, rows: int) -> Table:
    return work.fetch(container, container.first_parts(rows))


def _sample(inputs: Mapping[str, Container], tables: Mapping[str, Table]) -> str | None:
    cut = [
        f"the first {table.rows:,} of the {count(inputs[name].rows, 'row')} of `{name}`"
        for name, table in reversed(list(tables.items()))
        if table.partial
    ]
    return f"This is a sample, made from {' and '.join(cut)}. Saving uses all rows." if cut else None


def columns_of(
    runtime: Runtime, recipe: Recipe, inputs: Mapping[str, Container], unsaved: Unsaved = ()
) -> list[Column]:
    """Found without rows, and so only up to a step whose columns depend on them."""
    with open_work_folder(runtime, unsaved) as work, work.computation(recipe) as computation:
        computation.check({name: container.columns for name, container in inputs.items()})
        return computation.columns


def column_origins(runtime: Runtime, recipe: Recipe, sample_rows: int) -> list[ColumnOrigin]:
    """Back to uploaded and linked containers. Rows are read only where columns get their names from them."""
    store, earlier, found = runtime.store, dict[InputColumn, ColumnOrigin](), list[ColumnOrigin]()
    require_no_circle(store, recipe)
    order = upstream(store.containers.recipe_inputs() | {recipe.name: recipe.inputs}, [recipe.name])
    stored = store.containers.several(order)
    saved = [stored[name].recipe for name in order[:-1] if name in stored]
    with open_work_folder(runtime) as work:
        for each in filter(None, [*saved, recipe]):
            inputs = require_inputs(store, each, stored)
            with work.computation(each) as computation:
                if not any(step.reads_names and not step.off for step in each.steps):
                    computation.check({name: container.columns for name, container in inputs.items()})
                elif error := run_on_sample(work, computation, sample_rows)[2]:
                    raise error
                found = [origin.through(earlier) for origin in origins_of(each, computation.trace())]
            earlier |= {InputColumn(each.name, origin.column): origin for origin in found}
    return found


def try_recipes(
    runtime: Runtime, recipes: Sequence[Recipe], unsaved: Unsaved = (), inputs: Sequence[Container] = ()
) -> dict[str, Container]:
    """What these would make, given in any order. Nothing is kept, so their rows cannot be read."""
    store = runtime.store
    require_no_circle(store, *recipes)
    given = {recipe.name: recipe for recipe in recipes}
    order = upstream({name: recipe.inputs for name, recipe in given.items()}, given)
    stored = store.containers.several(order) | {each.name: each for each in inputs}
    made: dict[str, Container] = {}
    with store.scratch() as scratch, open_work_folder(runtime, unsaved) as opened:
        work = replace(opened, store=scratch.store)
        for name in filter(given.get, order):
            recipe, history = given[name], history_of(given[name], stored.get(name))
            past = Past(history, now()) if history else None
            result = compute(work, recipe, require_inputs(store, recipe, stored | made), None, True, past)
            made[name] = next_version(name, stored.get(name), result.stored, "derive", ReadReport())
    return made
