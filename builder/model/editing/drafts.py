"""A datasource or a recipe as one person is editing it. It need not be valid, and each edit can be undone."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Generic, Literal, Self, TypeVar, cast

from builder.model.base import Frozen, new_id
from builder.model.definitions.datasource import Datasource
from builder.model.errors import DefinitionError
from builder.model.recipes.recipe import MAX_STEPS, Recipe
from builder.model.recipes.testing import RecipeTest
from builder.model.wording import listing
from builder.steps.step import KINDS, Step, parse_step

Keys = dict[str, Any]
"""A step as users write it."""

_IDLE = {"filter": "TRUE", "off": True}


def unused(wanted: str, taken: Iterable[str], fold: Callable[[str], str] = str) -> str:
    """`wanted`, with a number if it is taken."""
    names, name, number = set(map(fold, taken)), wanted, 1
    while fold(name) in names:
        number += 1
        name = f"{wanted} {number}"
    return name


class DraftStep(Frozen):
    id: str
    """Stays with the step when it moves."""
    keys: Keys
    carried: list[str] = []
    """The names in it that nobody typed there: they have followed from an edit of an earlier step."""

    @property
    def kind(self) -> str:
        return next(key for key in self.keys if key in KINDS)

    @property
    def blanks(self) -> list[str]:
        """The columns whose row of the form has no formula or new name yet."""
        if not isinstance(pairs := self.keys[self.kind], dict):
            return []
        return [name for name, value in pairs.items() if isinstance(value, str) and not value.strip()]

    @property
    def is_abandoned(self) -> bool:
        """Switched off and not filled in, so that it neither can nor need be saved."""
        return bool(self.keys.get("off")) and not self.finished

    def parsed(self) -> Step:
        """Without the form's empty rows. Raises a `DefinitionError` while it is not filled in."""
        keys, fields = dict(self.keys), KINDS[self.kind].model_fields
        if blanks := self.blanks:
            keys[self.kind] = {name: value for name, value in keys[self.kind].items() if name not in blanks}
        texts = [key for key, field in fields.items() if field.annotation is str and field.is_required()]
        # A join without one of its keys would pair other rows, so that row of the form is not left out.
        paired = [keys.get(key) for key in ("on", "as_of", "choices")]
        lacks_partner = any(isinstance(pairs, dict) and "" in pairs.values() for pairs in paired)
        if lacks_partner or any(not keys[key].strip() for key in texts if key in keys):
            raise DefinitionError("It is not filled in.")
        return parse_step(keys)

    @property
    def problem(self) -> str | None:
        try:
            self.parsed()
        except DefinitionError as error:
            return str(error)
        return None

    @property
    def finished(self) -> bool:
        return self.problem is None

    @property
    def is_idle(self) -> bool:
        """Whether it passes its rows on as they are."""
        return bool(self.keys.get("off")) or not self.finished


class DraftRecipe(Frozen):
    name: str
    input: str
    steps: list[DraftStep] = []
    tests: list[RecipeTest] = []

    @classmethod
    def of(cls, recipe: Recipe, ids: Sequence[str] = ()) -> Self:
        written = recipe.model_dump(mode="json")["steps"]
        steps = [DraftStep(id=ids[n] if ids else str(n), keys=keys) for n, keys in enumerate(written)]
        return cls(name=recipe.name, input=recipe.input, steps=steps, tests=recipe.tests)

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls.of(Recipe.from_toml(text))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DraftRecipe) and self._compared == other._compared

    def __hash__(self) -> int:
        return hash(self._compared)

    @property
    def _compared(self) -> str:
        """The order of a step's columns matters, and its id does not."""
        tests = [test.model_dump_json() for test in self.tests]
        return json.dumps([self.name, self.input, tests, *(step.keys for step in self.steps)])

    def number(self, id: str | None) -> int:
        """From 1. It is 0 for the input, and for a step that is gone."""
        return next((n for n, step in enumerate(self.steps, 1) if step.id == id), 0)

    def inserted(self, after: int, keys: Keys, id: str | None = None) -> Self:
        if len(self.steps) >= MAX_STEPS:
            raise DefinitionError(f"A recipe can have at most {MAX_STEPS} steps. Continue in another recipe.")
        step = DraftStep(id=id or new_id(), keys=keys)
        return self.replace(steps=[*self.steps[:after], step, *self.steps[after:]])

    def without(self, id: str) -> Self:
        return self.replace(steps=[step for step in self.steps if step.id != id])

    def duplicated(self, id: str, copy: str) -> Self:
        number = self.number(id)
        return self.inserted(number, self.steps[number - 1].keys, copy) if number else self

    def moved(self, id: str, by: int) -> Self:
        if not (number := self.number(id)):
            return self
        return self.without(id).inserted(max(0, number - 1 + by), self.steps[number - 1].keys, id)

    def with_keys(self, id: str, change: Callable[[Keys], Keys]) -> Self:
        """A key that is changed to None is left out."""

        def changed(step: DraftStep) -> DraftStep:
            keys = step.keys | change(step.keys)
            return step.replace(keys={key: value for key, value in keys.items() if value is not None})

        return self.replace(steps=[changed(step) if step.id == id else step for step in self.steps])

    def following(self, renamed: Recipe, container: Callable[[str], str]) -> Self:
        """After containers' renames, which have made `renamed` of its `trial`."""

        def followed(step: DraftStep, before: DraftStep, after: DraftStep) -> DraftStep:
            if step.finished:
                return step if after == before else after.replace(id=step.id)
            if (key := KINDS[step.kind].container_key) and isinstance(step.keys.get(key), str):
                return step.replace(keys=step.keys | {key: container(step.keys[key])})
            return step

        steps = list(map(followed, self.steps, self.of(self.trial()).steps, self.of(renamed).steps))
        return self.replace(name=renamed.name, input=renamed.input, steps=steps, tests=renamed.tests)

    def trial(self) -> Recipe:
        """For a preview. A step that is not filled in keeps its number, and does nothing."""
        steps = [step.parsed() if step.finished else parse_step(_IDLE) for step in self.steps]
        return Recipe(name=self.name, input=self.input, steps=steps, tests=self.tests)

    def without_abandoned(self) -> Self:
        return self.replace(steps=[step for step in self.steps if not step.is_abandoned])

    def recipe(self) -> Recipe:
        for number, step in enumerate(self.steps, 1):
            if step.keys.get("off"):
                continue
            if not step.finished:
                raise DefinitionError(
                    f"Step {number} is not filled in. Finish it, switch it off or delete it."
                )
            if step.blanks:
                raise DefinitionError(
                    f"Step {number} is not filled in for {listing(step.blanks)}. Fill that in or remove it."
                )
        return self.without_abandoned().trial()


DraftKind = Literal["datasource", "recipe"]
Content = TypeVar("Content", bound=Datasource | DraftRecipe)

_UNDOS = 50


class Draft(Frozen, Generic[Content]):
    """Its states are kept as text, so that only those that are looked at are parsed."""

    kind: DraftKind
    history: list[str]
    """Each state that undo and redo can reach, oldest first."""
    position: int = 0
    base: str | None = None
    """What was saved under its name when the editing began, if anything was."""
    overtaken: bool = False
    """Whether somebody else has saved or deleted that since."""

    @property
    def present(self) -> Content:
        return cast(Content, from_text(self.kind, self.history[self.position]))

    @property
    def saved(self) -> Content | None:
        return None if self.base is None else cast(Content, from_text(self.kind, self.base))

    @property
    def name(self) -> str:
        return self.present.name

    @property
    def changed(self) -> bool:
        return self.present != self.saved

    @property
    def can_undo(self) -> bool:
        return self.position > 0

    @property
    def can_redo(self) -> bool:
        return self.position < len(self.history) - 1

    def edited(self, content: Content) -> Self:
        if content == self.present:
            return self
        past = self.history[: self.position + 1][-_UNDOS:]
        return self.replace(history=[*past, to_text(content)], position=len(past))

    def reverted(self) -> Self:
        """Back to what is saved. This too can be undone."""
        return self.edited(self.saved or self.present)

    def undone(self) -> Self:
        return self.replace(position=self.position - self.can_undo)

    def redone(self) -> Self:
        return self.replace(position=self.position + self.can_redo)

    def after_saving(self, sent: Content, stored: Content) -> Self:
        """Saving has made `stored` of `sent`. An edit that came in the meantime stays unsaved."""
        history = list(self.history)
        if self.present == sent:
            history[self.position] = to_text(stored)
        return self.replace(history=history, base=to_text(stored), overtaken=False)


def to_text(content: Datasource | DraftRecipe) -> str:
    """JSON would not tell a datasource's constant date from a text."""
    return content.to_toml() if isinstance(content, Datasource) else content.model_dump_json()


@lru_cache(maxsize=32)
def from_text(kind: DraftKind, text: str) -> Datasource | DraftRecipe:
    return Datasource.from_toml(text) if kind == "datasource" else DraftRecipe.model_validate_json(text)
