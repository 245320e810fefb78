"""A recipe with its TOML form, which containers it is made from, and the records of computing it."""

import functools
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any, Literal, Self

import tomli_w
from pydantic import field_serializer, field_validator

from builder.model.base import Authored, Frozen, digest, toml_fields
from builder.model.errors import ConflictError, DefinitionError
from builder.model.findings import Reporting
from builder.model.recipes.reports import StepReport
from builder.model.recipes.testing import RecipeTest
from builder.steps.step import KINDS, ContainerName, Step, parse_step

if TYPE_CHECKING:
    from builder.model.containers.container import Container


class RecipeError(DefinitionError):
    """A recipe is wrong, or cannot be computed from its inputs as they are."""

    step: int | None = None
    """From 1, counting steps that are switched off."""
    key: str | None = None
    """The step's key that is at fault, or the column of a `calculate` or an `aggregate`."""
    span: tuple[int, int] | None = None
    """Where in that key's formula the fault starts and ends."""
    reason: str = ""
    """The message without the container and the step."""


MAX_STEPS = 500
_AnyStep: Any = functools.reduce(operator.or_, KINDS.values())


class Recipe(Authored):
    """An input and a list of steps, which make the container `name`."""

    name: ContainerName
    input: ContainerName
    steps: list[Step] = []
    tests: list[RecipeTest] = []

    @field_validator("steps", mode="plain", json_schema_input_type=list[_AnyStep])
    @classmethod
    def _parse_steps(cls, given: object) -> list[Step]:
        if not isinstance(given, list | tuple):
            raise ValueError(f"Give a list of steps{', even of one' if isinstance(given, Mapping) else ''}")
        if len(given) > MAX_STEPS:
            raise ValueError(f"A recipe can have at most {MAX_STEPS} steps")
        steps, faults = [], {}
        for number, keys in enumerate(given, 1):
            try:
                steps.append(parse_step(keys))
            except DefinitionError as error:
                faults[number] = error.problems
        if faults:
            failure = RecipeError(*(f"Step {n}: {problem}" for n in faults for problem in faults[n]))
            failure.step = min(faults)
            failure.reason = " ".join(faults[failure.step])
            raise failure
        return steps

    @field_serializer("steps")
    def _dump_steps(self, steps: list[Step]) -> list[dict[str, Any]]:
        return [step.to_dict() for step in steps]

    @property
    def others(self) -> list[str]:
        """The containers that steps read. One that is switched off reads none."""
        return list(dict.fromkeys(name for step in self.steps if not step.off for name in step.containers))

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([self.input, *self.others]))

    @property
    def uses(self) -> list[str]:
        """The parameters, mappings and functions that steps read."""
        return list(dict.fromkeys(use for step in self.steps if not step.off for use in step.uses))

    @property
    def tracks(self) -> bool:
        """Whether its container is a history."""
        return any(step.kind == "track" and not step.off for step in self.steps)

    @property
    def reads_names(self) -> bool:
        """Whether the rows decide which columns it makes."""
        return any(step.reads_names for step in self.steps if not step.off)

    @property
    def digest(self) -> str:
        """Of the JSON text, because the order of a step's columns matters and `==` overlooks it."""
        return digest(self.model_dump_json(exclude={"name", "tests"}))

    def renamed(self, container: Callable[[str], str]) -> Self:
        """The same recipe with what `container` makes of each container's name, its own included."""
        named = [self.name, self.input, *(name for step in self.steps for name in step.containers)]
        if named == list(map(container, named)):
            return self
        return self.replace(
            name=container(self.name),
            input=container(self.input),
            steps=[step.renamed(container, self.input) for step in self.steps],
            tests=[test.renamed(container) for test in self.tests],
        )

    def with_answers_of(self, saved: "Recipe | None") -> Self:
        """An unchanged step keeps the answers that were given since, unless it says what it accepts.

        A recipe without tests keeps the saved ones.
        """
        answered = [step for step in saved.steps if step.is_answered] if saved else []
        steps = [step.with_answers_of(answered) for step in self.steps]
        return self.replace(steps=steps, tests=self.tests or (saved.tests if saved else []))

    def to_toml(self) -> str:
        head = tomli_w.dumps({"name": self.name, "input": self.input})
        return "\n".join([head, *map(_step_toml, self.steps), *map(RecipeTest.to_toml, self.tests)])

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls(**toml_fields(text))

    def to_python(self) -> str:
        """A script that derives this container."""
        steps = "".join(f"        {step.to_dict()!r},\n" for step in self.steps)
        if self.tests:
            tests = "".join(f"        {test.model_dump(exclude_defaults=True)!r},\n" for test in self.tests)
            steps += f"    ], tests=[\n{tests}"
        imports = ["import datetime\n"] * ("datetime." in steps)
        imports += ["from math import inf, nan\n"] * bool(re.search(r": -?(inf|nan)\b", steps))
        modules = "".join([*imports, "\n"]) if imports else ""
        call = f"ws.containers.derive({self.name!r}, {self.input!r}, steps=[\n{steps}    ])"
        return f"{modules}import builder\n\nwith builder.connect() as ws:\n    {call}\n"


def _step_toml(step: Step) -> str:
    # Left alone, tomli_w squeezes short steps into inline tables, which are hard to edit.
    text = tomli_w.dumps({"steps": step.to_dict()}).removeprefix("[steps]\n")
    return f"[[steps]]\n{text}"


Inputs = Mapping[str, Sequence[str]]
"""The containers that each derived container is made from."""


@dataclass(frozen=True)
class Lineage:
    """Containers and datasources, each with those of these containers that it is made from."""

    containers: dict[str, list[str]]
    datasources: dict[str, list[str]]


def upstream(inputs: Inputs, names: Iterable[str]) -> list[str]:
    """These containers and all that feed them, each after its inputs. A circle is refused."""
    reached = _reach(inputs, names)
    try:
        return list(TopologicalSorter({name: inputs.get(name, ()) for name in reached}).static_order())
    except CycleError as error:
        circle = " -> ".join(f"`{name}`" for name in error.args[1])
        raise RecipeError(
            f"A container cannot be made from itself, but these recipes form a loop: {circle}."
        ) from None


def downstream(inputs: Inputs, names: Iterable[str]) -> list[str]:
    """These containers and all that are made from them, nearest first."""
    users: dict[str, list[str]] = {}
    for user, used in inputs.items():
        for name in used:
            users.setdefault(name, []).append(user)
    return _reach(users, names)


def _reach(edges: Inputs, names: Iterable[str]) -> list[str]:
    reached = list(dict.fromkeys(names))
    seen = set(reached)
    for name in reached:
        for neighbour in edges.get(name, ()):
            if neighbour not in seen:
                seen.add(neighbour)
                reached.append(neighbour)
    return reached


class InputVersion(Frozen):
    id: str
    version: int


class Recorded(Frozen):
    """How far a history has followed its inputs."""

    versions: dict[str, int]
    """By each input's lineage, which a rename leaves as it is."""
    at: datetime | None = None
    """When the last state began. None while not even those versions are recorded."""
    waiting: bool = False
    """Whether a question keeps later versions out."""


class Derivation(Frozen):
    recipe: Recipe
    inputs: dict[str, InputVersion]
    steps: list[StepReport] = []
    zone: str = "UTC"
    """The reporting zone, whose clocks the steps read."""
    day: date | None = None
    """The date that `TODAY()` gave, if a formula asked."""
    uses: dict[str, str] = {}
    """The stamp of each parameter, mapping and function that was read. See `Given.stamps`."""
    recorded: Recorded | None = None

    def is_current(self, ids: Mapping[str, str], zone: str, today: date, stamps: Mapping[str, str]) -> bool:
        """Whether computing again from the versions with these ids would give the same rows."""
        same_inputs = all(ids.get(name) == version.id for name, version in self.inputs.items())
        same_uses = all(stamps.get(use) == stamp for use, stamp in self.uses.items())
        return same_inputs and same_uses and self.zone == zone and self.day in (None, today)


def require_not_derived(container: "Container | None", action: str) -> None:
    if container and container.derivation:
        raise ConflictError(
            f"Container `{container.name}` is derived from `{container.derivation.recipe.input}`, "
            f"so {action} was refused and nothing was stored. "
            "Change its input or its steps, or use another name."
        )


class Refresh(Reporting):
    id: str
    container: str
    status: Literal["running", "done", "failed", "interrupted"] = "running"
    actor: str
    started_at: datetime
    ended_at: datetime | None = None
    key: str
    """Stands for the recipe and the versions of its inputs, so that what has failed is not tried again."""
    error: str | None = None
    retryable: bool = False
    step: int | None = None
    """The step that failed."""
    rows: int | None = None
    version: int | None = None

    @property
    def seconds(self) -> float | None:
        return (self.ended_at - self.started_at).total_seconds() if self.ended_at else None


class RecipeHealth(Frozen):
    name: str
    status: Literal["current", "stale", "running", "failed"]
    error: str | None = None
    step: int | None = None
    """The step that failed."""
