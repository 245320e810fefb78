"""Saving recipes, alone or together, and the answers to their questions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from builder.ingest.versions import building_on
from builder.model.codes import CHECK_FAILS, UNKNOWN_VALUES, require_codes
from builder.model.containers.container import Container
from builder.model.errors import ConflictError, NotFoundError
from builder.model.findings import Finding
from builder.model.recipes.recipe import Recipe, RecipeError, downstream, upstream
from builder.recipes.given import Unsaved
from builder.recipes.refresh import (
    changed_meanwhile,
    finished,
    holding_lease,
    make_version,
    new_record,
    ready_versions,
    require_inputs,
    require_no_circle,
)
from builder.runtime.runtime import Runtime
from builder.steps.checking import Check
from builder.steps.mapping import Map
from builder.steps.step import Step
from builder.store import Store
from builder.store.commits import Commit


def derive(
    runtime: Runtime,
    recipe: Recipe,
    accept: Iterable[str] | str | None = None,
    *,
    replacing: Recipe | None = None,
) -> Container:
    """A recipe that fails is not saved, and leaves no record. `replacing` must still be the saved one."""
    codes = require_codes(accept)
    require_no_circle(runtime.store, recipe)
    _record_first(runtime, [recipe])
    inputs = ready_versions(runtime, recipe.inputs)
    with holding_lease(runtime, recipe.name) as lease:
        record = new_record(recipe.name, key="")
        container = make_version(
            runtime, lease, recipe, inputs, replacing=replacing, afresh=True, accept=codes
        )
        runtime.store.refreshes.save(finished(record, container))
    return container


def _record_first(runtime: Runtime, recipes: Sequence[Recipe]) -> None:
    """What a history has missed belongs to its saved steps. If those fail, the new ones get their turn."""
    for name, saved in runtime.store.containers.several(each.name for each in recipes if each.tracks).items():
        if saved.recipe and saved.recipe.tracks:
            with suppress(RecipeError):
                ready_versions(runtime, [name])


def accept_steps(runtime: Runtime, name: str, findings: Iterable[Finding]) -> Container:
    """Write the answer to each finding into its step. Those that the container has inherited are skipped."""
    container = runtime.store.containers.get(name)
    own = [finding for finding in findings if finding.container == name]
    if not own or not container.recipe:
        return container
    present = {(finding.step, finding.code) for finding in container.findings if finding.container == name}
    steps, seen = list(container.recipe.steps), list(_made_from(runtime.store, container))
    for finding in own:
        if finding.step is None or (finding.step, finding.code) not in present:
            raise ConflictError(
                f"Container `{name}` has changed since the question was asked. Review its current questions "
                "before you answer."
            )
        so_far = container.recipe.replace(steps=steps[: finding.step])
        steps[finding.step - 1] = answered(runtime, so_far, finding, seen)
    return derive(runtime, container.recipe.replace(steps=steps), replacing=container.recipe)


def _made_from(store: Store, container: Container) -> Iterator[Container]:
    """The versions of its inputs that its questions are about, as far as they are kept."""
    for name, used in container.derivation.inputs.items() if container.derivation else ():
        with suppress(NotFoundError):
            yield store.containers.pinned(name, used.id).replace(name=name)


def answered(runtime: Runtime, recipe: Recipe, finding: Finding, seen: Sequence[Container] = ()) -> Step:
    """The recipe's last step, once its finding is right as it is. A rule or a mapping goes on asking.

    The versions in `seen` stand in for the present inputs.
    """
    step = recipe.steps[-1]
    if isinstance(step, Check) and finding.code == CHECK_FAILS.name:
        from builder.recipes.work_folder import open_work_folder

        stored = runtime.store.containers.several(recipe.inputs) | {each.name: each for each in seen}
        inputs = require_inputs(runtime.store, recipe, stored)
        with open_work_folder(runtime) as work, work.computation(recipe) as computation:
            computation.run({name: work.fetch(container) for name, container in inputs.items()})
            failing = computation.contexts[-1].failing
            return step.knowing(computation.db, failing) if failing else step
    if isinstance(step, Map) and finding.code == UNKNOWN_VALUES.name:
        from builder.recipes.unknown_values import unknown_values

        *_, unknown = unknown_values(runtime, [recipe], seen)
        return step.replace(known=[*step.known, *sorted(unknown.counted)])
    return step.accepting([finding.code])


@contextmanager
def uncommitted(
    runtime: Runtime, recipes: Sequence[Recipe], uploaded: Sequence[Container] = (), unsaved: Unsaved = ()
) -> Iterator[Commit]:
    """The next versions of these recipes and of those between them, for the block to commit together.

    `uploaded` are versions that the recipes may read and that are not stored either.
    """
    from builder.recipes.computing import next_derived

    _record_first(runtime, recipes)
    store, given = runtime.store, {recipe.name: recipe for recipe in recipes}
    inputs = store.containers.recipe_inputs() | {name: recipe.inputs for name, recipe in given.items()}
    affected, made = set(downstream(inputs, given)), {version.name: version for version in uploaded}
    order = [name for name in upstream(inputs, given) if name in affected]
    stored = ready_versions(runtime, {used for name in order for used in inputs[name]} - {*order, *made})
    done, results = [], {}
    with ExitStack() as held:
        for name in sorted(order):
            held.enter_context(holding_lease(runtime, name))
        for name in order:
            previous, record = held.enter_context(building_on(store, name)), new_record(name, key="")
            if (recipe := given.get(name) or (previous.recipe if previous else None)) is None:
                raise changed_meanwhile(name)
            used = require_inputs(store, recipe, stored | made)
            made[name], results[name] = next_derived(
                runtime, recipe, used, previous, name in given, (), unsaved
            )
            done.append(finished(record, made[name]))
        yield Commit(containers=list(made.values()), refreshes=done)
        for name in results:
            store.refreshes.keep_share_results(name, results[name])


def require_committable(store: Store, versions: Sequence[Container]) -> None:
    """That nobody has taken their names or their inputs since they were made."""
    present = store.containers.several(version.name for version in versions)
    known = store.containers.ids() | {version.name: version.id for version in versions}
    require_no_circle(store, *(version.recipe for version in versions if version.recipe))
    for version in versions:
        is_deleted = version.change == "refresh" and version.name not in present
        if is_deleted or present.get(version.name, version).lineage != version.lineage:
            raise changed_meanwhile(version.name)
        if version.recipe:
            require_inputs(store, version.recipe, known)
