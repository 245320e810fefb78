"""`ws.recipes`. The engine is loaded when it is first needed."""

import builtins
import sys
from collections.abc import Sequence
from typing import Any

from builder.model.base import new_id
from builder.model.containers.container import Container
from builder.model.definitions.mappings import MAX_ENTRIES, UnknownValue
from builder.model.display import Listing
from builder.model.errors import ConflictError, DefinitionError, NotFoundError
from builder.model.findings import Finding
from builder.model.recipes.given import use
from builder.model.recipes.origins import ColumnOrigin
from builder.model.recipes.previews import KeySuggestion, Preview
from builder.model.recipes.recipe import Lineage, Recipe, RecipeHealth, Refresh, downstream, upstream
from builder.model.recipes.testing import Outcome, RecipeTest
from builder.recipes.given import Unsaved, given_for_tests, stamps
from builder.recipes.refresh import recipe_health
from builder.recipes.saving import answered, derive
from builder.steps.mapping import Map
from builder.workspace.access import trail
from builder.workspace.access.operations import Operations, Secured, operation
from builder.workspace.containers.frames import to_frame
from builder.workspace.containers.mappings import Mappings
from builder.workspace.questions import require_public_answers

SAMPLE_ROWS = 100_000
"""A preview reads whole parts of the input until it has so many rows."""


class Recipes(Operations):
    """The recipes of derived containers, and what depends on what."""

    @operation("editor", promised=True)
    def save(self, recipe: Recipe, accept: Sequence[str] | None = None) -> Container:
        """Compute a recipe, and keep it if that works. `accept` takes codes of findings."""
        with trail.changing(self._store, "container", recipe.name):
            return derive(self._runtime, recipe, accept)

    @operation("viewer", promised=True)
    def get(self, name: str) -> Recipe:
        """The saved recipe of a derived container."""
        if (recipe := self._store.containers.get(name).recipe) is None:
            raise NotFoundError(f"Container `{name}` is not derived, so it has no recipe.")
        return recipe

    @operation("viewer")
    def names(self) -> builtins.list[str]:
        return sorted(self._store.containers.recipe_inputs(), key=str.casefold)

    @operation("viewer", promised=True)
    def list(self) -> builtins.list[Recipe]:
        """All saved recipes."""
        names = self.names()
        found = self._store.containers.several(names)
        return [recipe for name in names if name in found and (recipe := found[name].recipe)]

    @operation("viewer", promised=True, rows="container")
    def preview(
        self, recipe: Recipe, step: int | None = None, *, rows: int = 100, sample_rows: int = SAMPLE_ROWS
    ) -> Preview:
        """The result of a step, by default the last. A step that fails is in the preview's `error`."""
        from builder.recipes.previews import preview

        return preview(self._runtime, recipe, step, rows, sample_rows, to_frame)

    @operation("viewer", promised=True, rows="container")
    def origins(self, name: str | Recipe) -> builtins.list[ColumnOrigin]:
        """For each column of a recipe's result, the input columns and the formulas that it comes from."""
        from builder.recipes.previews import column_origins

        recipe = name if isinstance(name, Recipe) else self.get(name)
        return Listing(
            column_origins(self._runtime, recipe, SAMPLE_ROWS if name is recipe else sys.maxsize),
            "Columns",
            "column sources formulas",
        )

    @operation("viewer", rows="container")
    def suggest_keys(self, recipe: Recipe, other: str) -> builtins.list[KeySuggestion]:
        """Columns on which a recipe's result could be joined with the container `other`."""
        from builder.recipes.previews import key_suggestions

        return key_suggestions(self._runtime, recipe, other, SAMPLE_ROWS)

    @operation("viewer", promised=True, rows="container")
    def unknown_values(self, name: str | Recipe, *, suggest: bool = True) -> builtins.list[UnknownValue]:
        """All values that a recipe's `map` steps do not know, each with a suggestion and its score."""
        from builder.recipes.unknown_values import unknown_values

        found = unknown_values(self._runtime, [name if isinstance(name, Recipe) else self.get(name)])
        values = [value for each in found for value in each.commonest(suggest=suggest)]
        return Listing(values, "Unknown values", "column value rows suggestion score")

    @operation("viewer", rows="container")
    def spellings(self, recipe: Recipe, column: str) -> builtins.list[UnknownValue]:
        """All values of a column of the result. A rarer spelling has the commonest as its suggestion."""
        from builder.model.definitions.spellings import with_groups
        from builder.recipes.unknown_values import unknown_values

        asking = recipe.replace(steps=[*recipe.steps, Map(map=column, mapping=new_id())])
        *_, unknown = unknown_values(self._runtime, [asking])
        if len(unknown.counted) > MAX_ENTRIES:
            raise DefinitionError(
                f"`{column}` has more than {MAX_ENTRIES:,} values, which is the limit for a mapping."
            )
        return with_groups(unknown.commonest(suggest=False))

    @operation("editor")
    def map_values(self, recipe: Recipe, mapping: str, entries: dict[str, str]) -> None:
        """Add entries for values that were found in the rows of a recipe, which may be a draft."""
        secured, users = Secured(self._runtime), self._store.containers.using(use("mapping", mapping))
        if secured.covers(recipe) and not (secured.covers(mapping, "mapping") or secured.covers(users)):
            raise ConflictError(
                "These rows are protected by row security, and everybody can read a mapping that no saved "
                "recipe uses. Add a `map` step with a mapping, save the recipe, and then map the values."
            )
        Mappings(self._runtime).set(mapping, entries)

    @operation("viewer", promised=True, rows="container")
    def test(self, name: str | Recipe, unsaved: Unsaved = ()) -> builtins.list[Outcome]:
        """Run a recipe's tests. Each outcome has `passed`, and the rows that differ."""
        from builder.recipes.testing import run_tests
        from builder.recipes.work_folder import conditions_of

        settings = self._runtime.settings
        conditions = conditions_of(settings, given_for_tests(settings, self._store, unsaved))
        return list(run_tests(name if isinstance(name, Recipe) else self.get(name), conditions))

    @operation("editor")
    def recorded_test(self, recipe: Recipe, name: str) -> RecipeTest:
        """A test of what a recipe makes of its first rows now."""
        from builder.recipes.testing import recorded_test

        if Secured(self._runtime).covers(recipe):
            raise ConflictError(
                "These rows are protected by row security, and everybody can read a recipe's tests, so none "
                "was made. Write a test with made-up rows in the recipe's file."
            )
        return recorded_test(self._runtime, recipe, name, SAMPLE_ROWS)

    @operation("editor")
    def answered(self, recipe: Recipe, finding: Finding) -> dict[str, Any]:
        """The keys of its step that say that a finding is right as it is. Nothing is saved."""
        require_public_answers(self._runtime, [finding])
        step = answered(self._runtime, recipe.replace(steps=recipe.steps[: finding.step]), finding)
        return step.model_dump(include=set(step.answer_keys), exclude_defaults=True)

    @operation("viewer")
    def stamps(self, recipe: Recipe) -> dict[str, str]:
        """Changes with the parameters, mappings and functions that a recipe uses."""
        return stamps(self._runtime, recipe.uses)

    @operation("viewer", promised=True)
    def refreshes(self, name: str | None = None, limit: int = 50) -> builtins.list[Refresh]:
        """Newest first."""
        return self._store.refreshes.newest(name, limit)

    @operation("viewer")
    def health(self) -> dict[str, RecipeHealth]:
        return recipe_health(self._runtime)

    @operation("viewer")
    def lineage(self, *, container: Recipe | str | None = None, datasource: str | None = None) -> Lineage:
        """All that feeds a container and all that it feeds, or a datasource. A recipe counts as saved."""
        inputs, definitions = self._store.containers.recipe_inputs(), self._store.definitions
        if isinstance(container, Recipe):
            inputs, container = inputs | {container.name: container.inputs}, container.name
        elif container is not None:
            self._store.containers.get(container)
        if container is not None:
            fed = downstream(inputs, [container])
            shown = list(dict.fromkeys([*upstream(inputs, [container]), *fed]))
            users = {name: definitions.using(container=name) for name in fed}
            names = sorted({user for found in users.values() for user in found}, key=str.casefold)
            sources = {user: [name for name in fed if user in users[name]] for user in names}
        else:
            definition = definitions.get(datasource or "")
            sources = {definition.name: definition.containers}
            shown = upstream(inputs, sources[definition.name])
        return Lineage({name: [i for i in inputs.get(name, ()) if i in shown] for name in shown}, sources)
