"""A recipe's tests, and how each has turned out."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Self

import tomli_w
from pydantic import BeforeValidator, Field, NaiveDatetime, computed_field

from builder.model.base import Authored, Frozen
from builder.model.definitions.parameters import Cell, ParameterValue, written
from builder.model.types.columns import TYPE_NAMES
from builder.model.wording import count

_SHOWN_ROWS = 20


def _without_nulls(row: Any) -> Any:
    return {name: cell for name, cell in row.items() if cell is not None} if isinstance(row, dict) else row


Row = Annotated[dict[str, Cell], BeforeValidator(_without_nulls)]
"""A column that it lacks is NULL, for which TOML has no word."""
TypeText = Annotated[str, Field(pattern=rf"^({'|'.join(TYPE_NAMES)}|instant|decimal\((1[0-8]|\d)\))$")]


class RecipeTest(Authored):
    """Some rows for each container that a recipe reads, and the rows that it must make of them."""

    name: str = ""
    parameters: dict[str, ParameterValue] = {}
    """In place of the defined values."""
    now: Annotated[datetime, NaiveDatetime] | None = None
    """What `NOW()` gives."""
    expect: list[Row]
    given: dict[str, list[Row]] = Field(min_length=1)
    types: dict[str, dict[str, TypeText]] = {}
    """By container, the types of columns whose rows do not show them."""

    def renamed(self, container: Callable[[str], str]) -> Self:
        """The same test with what `container` makes of each container's name."""
        given, types = ({container(name): v for name, v in by.items()} for by in (self.given, self.types))
        return self.replace(given=given, types=types)

    def to_toml(self) -> str:
        """A row stands on one line, however long it is."""
        keys = self.model_dump(include={"name", "now"}, exclude_defaults=True)
        lines = ["[[tests]]", *tomli_w.dumps(keys).splitlines()]
        lines += [f"parameters = {inline(self.parameters)}"] if self.parameters else []
        lines += [f"types.{_key(name)} = {inline(types)}" for name, types in self.types.items()]
        tables = {f"given.{_key(name)}": rows for name, rows in self.given.items()}
        for key, rows in (tables | {"expect": self.expect}).items():
            lines += [f"{key} = [", *(f"    {inline(row)}," for row in rows), "]"]
        return "\n".join(lines) + "\n"


def inline(row: dict[str, Any]) -> str:
    return "{ " + ", ".join(f"{_key(name)} = {written(cell)}" for name, cell in row.items()) + " }"


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


class Outcome(Frozen):
    recipe: str
    test: str
    """Its name, or else its number."""
    error: str | None = None
    missing: list[Row] = []
    """Expected rows that the recipe did not give."""
    unexpected: list[Row] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not (self.error or self.missing or self.unexpected)

    def __str__(self) -> str:
        lines = [f"Test `{self.test}` of `{self.recipe}` {'passes' if self.passed else 'fails'}."]
        lines += [self.error] if self.error else []
        for title, rows in ("Expected, but missing:", self.missing), ("Not expected:", self.unexpected):
            lines += [title, *(f"  {inline(row)}" for row in rows[:_SHOWN_ROWS])] if rows else []
            lines += [f"  and {count(len(rows) - _SHOWN_ROWS, 'more row')}"] * (len(rows) > _SHOWN_ROWS)
        return "\n".join(lines)
