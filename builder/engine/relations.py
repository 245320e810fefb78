"""Rows on their way through a recipe. In SQL, columns have names of our own, so users' names stay text."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from builder.model.errors import DefinitionError, suggestion
from builder.model.recipes.fields import Field
from builder.model.types.columns import Column
from builder.model.wording import listing


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, or the first of `name-1`, `name-2` and so on that is not taken."""
    free, number = name, 0
    while free in taken:
        number += 1
        free = f"{name}-{number}"
    return free


ROW = "r"
"""Every relation has this column of unique numbers, which give the order of its rows."""


class StepError(DefinitionError):
    """A step's fault. The caller adds which step it is."""

    def __init__(self, reason: str, key: str | None = None, span: tuple[int, int] | None = None) -> None:
        super().__init__(reason)
        self.key, self.span = key, span


@dataclass
class RowCount:
    """Shared by relations with the same rows, so that whoever first learns it saves the others a scan."""

    value: int | None = None


@dataclass(frozen=True)
class Relation:
    view: str
    fields: Sequence[Field]
    count: RowCount = field(default_factory=RowCount)
    in_order: bool = True
    """Whether a plain scan gives the rows in the order of `ROW`."""
    origin: str | None = None
    """The container, while these are its rows as stored."""
    files: Sequence[Path] = ()
    """Parquet files that hold exactly these rows and columns, if there are any."""

    @property
    def columns(self) -> list[Column]:
        return [field.column for field in self.fields]

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @property
    def selection(self) -> str:
        return commas([*(field.sql for field in self.fields), ROW])

    def with_fields(self, fields: Sequence[Field]) -> "Relation":
        return replace(self, fields=fields, origin=None, files=())

    def find(self, name: str, key: str) -> Field:
        """The column that the step's `key` names."""
        for candidate in self.fields:
            if candidate.name == name:
                return candidate
        where = f" in `{self.origin}`" if self.origin else ""
        hint = suggestion(name, self.names) or f" There are: {listing(self.names)}."
        raise StepError(f"There is no column `{name}`{where}.{hint}", key)

    def find_all(self, names: Iterable[str], key: str) -> list[Field]:
        by_name = self.by_name
        return [by_name.get(name) or self.find(name, key) for name in dict.fromkeys(names)]

    def matching(self, patterns: Iterable[str], key: str) -> list[Field]:
        """Columns by name or by glob, in the order given. A glob may match nothing."""
        by_name = self.by_name
        names: list[str] = []
        for pattern in patterns:
            glob = pattern.replace("[", "[[]")  # Names such as `Weight [kg]` are common.
            matches = [pattern] if pattern in by_name else [n for n in by_name if fnmatchcase(n, glob)]
            if not matches and "*" not in pattern:
                self.find(pattern, key)
            names += matches
        return [by_name[name] for name in dict.fromkeys(names)]

    def without(self, fields: Iterable[Field]) -> list[Field]:
        gone = {field.name for field in fields}
        return [field for field in self.fields if field.name not in gone]


@dataclass(frozen=True)
class HistoryChange:
    ended: str
    """A view with the `ROW` of each stored row whose state has ended."""
    begun: Relation


def commas(items: Iterable[str]) -> str:
    return ", ".join(items)


def named(field: Field, name: str) -> Field:
    return Field(field.column.replace(name=name), field.sql)


def take_name(name: str, taken: set[str]) -> str:
    taken.add(free := free_name(name, taken))
    return free
