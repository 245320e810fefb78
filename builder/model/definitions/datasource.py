"""The definition of a datasource, its forms as TOML and as Python, and its saved revisions."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, datetime, timezone
from difflib import unified_diff
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from builder.model.base import Authored, Frozen, checked_name, digest, toml_fields
from builder.model.codes import Accept
from builder.model.definitions.destination import Destination, Format, Separator, TableName, require_csv
from builder.model.definitions.related import Entitlements, Related
from builder.model.definitions.tableau_model import Field as TableauField
from builder.model.definitions.tableau_model import Relationship, TableauModel, Weekday, Words
from builder.model.errors import suggestion
from builder.model.types.columns import DecimalMark, TypeName

CONTAINER_ID = "container_id"
"""The output's last column, which says where each row came from and so makes patches possible."""
MAIN_TABLE = "Extract"
"""The table of an output that `sources` make. Tableau expects this name."""


def _checked_constant(value: object) -> object:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError("A whole number must fit in 64 bits; write it as text")
    if not isinstance(value, str | int | float | date):
        raise ValueError("A constant must be text, a number, a boolean, a date or a datetime")
    return value


def _checked_metrics(value: object) -> str | list[str]:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return list(value)
    raise ValueError('Give a list of column names as text, or one pattern such as "*"')


def checked_address(address: str) -> str:
    local, _, domain = address.partition("@")
    if not local or not domain or "@" in domain or any(c.isspace() or c in ',;<>"' for c in address):
        raise ValueError(f"{address!r} is not a single mail address such as bi@example.com")
    return address


def is_channel(recipient: str) -> bool:
    return bool(re.fullmatch(r"[\w-]+", recipient))


def checked_recipient(recipient: str) -> str:
    """A mail address, or the name of one of the settings' `[channels]`."""
    return recipient if is_channel(recipient) else checked_address(recipient)


def unknown_channels(recipients: Iterable[str], channels: Collection[str]) -> list[str]:
    """A sentence for each."""
    return [
        f"`{name}` is not a single mail address such as bi@example.com, nor one of the settings' "
        f"`[channels]`.{suggestion(name, channels)}"
        for name in recipients
        if is_channel(name) and name not in channels
    ]


Name = Annotated[str, AfterValidator(checked_name)]
Recipient = Annotated[str, AfterValidator(checked_recipient)]
_METRICS = {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "string"}]}
Constant = Annotated[Any, PlainValidator(_checked_constant), WithJsonSchema({})]


class Source(Authored):
    """What one container gives to a datasource."""

    container: Name
    dimensions: list[str] = []
    metrics: Annotated[list[str] | str, PlainValidator(_checked_metrics), WithJsonSchema(_METRICS)] = []
    """Columns, or one glob over the columns that are not dimensions."""
    rename: dict[str, str] = {}
    constants: dict[str, Constant] = {}
    exclude: list[str] = []
    """Columns that a glob in `metrics` leaves out."""
    label: Name | None = None
    """What `container_id` calls these rows, in place of the container's name."""

    @field_validator("label")
    @classmethod
    def _other_than_container(cls, label: str | None, known: ValidationInfo) -> str | None:
        """So that definitions which give the same rows are equal, also after a rename and back."""
        return None if label == known.data.get("container") else label

    @property
    def name(self) -> str:
        """Unique among a datasource's sources."""
        return self.label or self.container

    def renamed(self, container: str) -> Self:
        """With another name for its container. The label keeps what `container_id` says."""
        if container == self.container:
            return self
        label = None if self.name == container else self.name
        return self.model_copy(update={"container": container, "label": label})


class Checks(Authored):
    """Conditions that hold a run until the data is corrected or a person publishes anyway."""

    not_null: list[str] = []
    unique: list[str] = []
    """One composite key."""
    max_shrink: float | None = Field(default=None, ge=0, le=1)
    max_growth: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The share by which a container's rows may grow: 0.5 allows half as many again."""
    max_sum_change: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The share by which the sum of any of a container's metrics may rise or fall."""


class Datasource(Authored):
    """Which containers and columns make an output, and how it is published."""

    name: Name
    sources: list[Source]
    related: list[Related] = []
    """Further tables in the same file. With the main table, which `sources` make, they form one tree."""
    entitlements: Entitlements | None = None
    description: str = ""
    unpivot: bool = False
    variable_column: str = "variable"
    values_column: str = "values"
    drop_empty: bool = False
    types: dict[str, TypeName] = {}
    on_bad_value: Literal["fail", "null"] = "fail"
    on_missing_column: Literal["fail", "null"] = "fail"
    target: str = "local"
    format: Format = "hyper"
    separator: Separator | None = None
    decimal: DecimalMark = "."
    table: TableName | None = None
    """These four are as in `Destination`."""
    also: list[Destination] = []
    """Further destinations, which the same run writes behind the same gates."""
    overwrite: bool = False
    """Whether to take over a file, table or Tableau datasource of this name that was made by other means."""
    auto_update: bool = True
    notify: list[Recipient] = []
    """Mail addresses, and names of channels."""
    max_age_hours: float | None = Field(default=None, gt=0, le=24 * 3660)
    """With no new data for so long, it is overdue."""
    mappings: dict[str, str] = {}
    on_unknown_value: Literal["hold", "unknown"] = "hold"
    accept: Accept = []
    """Codes of questions that do not hold this datasource."""
    checks: Checks = Checks()
    approval: bool = False
    approvers: list[Name] = []
    """Who may approve its runs: addresses, globs or groups. Nobody approves a change of their own."""
    on_publish: list[str] = []
    on_publish_pause_seconds: float = Field(default=0, ge=0, le=3600)
    split_by: str | None = None
    grant_groups: bool = False
    """On Tableau, let the server group named like each output's group read that output."""
    complete_by: str | None = None
    complete_deadline_hours: float | None = Field(default=None, gt=0, le=24 * 366)
    fields: dict[str, TableauField] = {}
    """How Tableau shows output columns and calculations, by their names."""
    calculations: dict[Words, Words] = {}
    """Formulas that Tableau works out, by name."""
    hierarchies: dict[Words, list[str]] = {}
    """Fields to drill down through, the top level first."""
    row_filter: Words | None = None
    """A formula that is true for the rows that a user of Tableau may see."""
    fiscal_year_start: int | None = Field(default=None, ge=1, le=12)
    """The month in which Tableau begins the fiscal year: 4 is April."""
    week_start: Weekday | None = None

    @field_validator("sources")
    @classmethod
    def _labelled(cls, sources: list[Source]) -> list[Source]:
        """A container's second use is called `sales (2)`, unless it has a label."""
        taken = {source.name for source in sources}
        labelled: list[Source] = []
        for source in sources:
            if source.label is None and any(source.name == earlier.name for earlier in labelled):
                labels = (f"{source.container} ({number})" for number in itertools.count(2))
                source = source.replace(label=next(label for label in labels if label not in taken))
                taken.add(source.name)
            labelled.append(source)
        return labelled

    @model_validator(mode="after")
    def _sound_destination(self) -> Self:
        require_csv(self.format, self.separator, self.decimal)
        return self

    @property
    def destinations(self) -> list[Destination]:
        """Its own comes first."""
        return [Destination(**{name: getattr(self, name) for name in Destination.model_fields}), *self.also]

    def with_destinations(self, destinations: Sequence[Destination]) -> Self:
        return self.replace(**dict(destinations[0]), also=list(destinations[1:]))

    @property
    def tables(self) -> dict[str, Related]:
        """Those beside the main one, by name. Each comes after the one that it hangs from."""
        related = sorted(self.related, key=lambda table: len(self.ancestors(table.name)))
        return {
            each.name: each for each in [*related, *([self.entitlements.table] if self.entitlements else [])]
        }

    def ancestors(self, table: str) -> list[str]:
        """The related tables between this one and the main one, the nearest first."""
        parents, found = {each.name: each.to for each in self.related}, list[str]()
        while (table := parents.get(table) or MAIN_TABLE) not in (MAIN_TABLE, *found):
            found.append(table)
        return found

    def source_of(self, name: str) -> Source:
        """What a related table takes from its container. The dimensions are its keys."""
        table = self.tables[name]
        below = [key for each in self.relationships if each.to == name for key in each.on]
        keys = list(dict.fromkeys([*table.pairs.values(), *below]))
        others = "*" if table.columns is None else [column for column in table.columns if column not in keys]
        return Source(container=table.container, label=name, dimensions=keys, metrics=others)

    @property
    def relationships(self) -> list[Relationship]:
        return [
            Relationship(table=name, to=table.to or MAIN_TABLE, on=table.pairs, unique=table.unique)
            for name, table in self.tables.items()
        ]

    @property
    def secures_rows(self) -> bool:
        """Whether Tableau shows different rows to different users."""
        return bool(self.row_filter or self.entitlements)

    @property
    def containers(self) -> list[str]:
        """The names of those that any of its tables reads."""
        related = [table.container for table in self.tables.values()]
        return list(dict.fromkeys([*(source.container for source in self.sources), *related]))

    def renamed(self, name: str, container: Callable[[str], str]) -> Self:
        """The same under another name, and with what `container` makes of each container's."""
        rights = self.entitlements
        fields = {
            "name": name,
            "sources": [source.renamed(container(source.container)) for source in self.sources],
            "related": [t.model_copy(update={"container": container(t.container)}) for t in self.related],
            "entitlements": rights and rights.model_copy(update={"container": container(rights.container)}),
        }
        return self.model_copy(update=fields)

    @property
    def tableau_model(self) -> TableauModel:
        """Entitlements become a part of its row filter, and so have all the protection that this has."""
        model = TableauModel(**{field: getattr(self, field) for field in TableauModel.model_fields})
        if (rights := self.entitlements) is None:
            return model
        # The line break ends any comment.
        both = f"({self.row_filter}\n) AND {rights.formula}" if self.row_filter else rights.formula
        return model.replace(row_filter=both, fields=self.fields | rights.fields)

    def with_model(self, model: TableauModel) -> Self:
        """The reverse of `tableau_model`. The tables stay as they are."""
        if rights := self.entitlements:
            own = model.row_filter or ""
            if own.startswith("(") and own.endswith(added := f"\n) AND {rights.formula}"):
                own = own[1:].removesuffix(added)
            fields = {name: field for name, field in model.fields.items() if name not in rights.fields}
            model = model.replace(row_filter=None if own in ("", rights.formula) else own, fields=fields)
        return self.replace(**{name: value for name, value in model if name != "relationships"})

    def to_toml(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
        # Left alone, tomli_w squeezes short sources into inline tables, which are hard to edit.
        tables = [
            f"[[{key}]]" + tomli_w.dumps({key: table}).removeprefix(f"[{key}]")
            for key in ("sources", "related", "also")
            for table in fields.pop(key, ())
        ]
        return "\n".join([("" if self.sources else "sources = []\n") + tomli_w.dumps(fields), *tables])

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls(**toml_fields(text))

    def to_python(self) -> str:
        """A script that saves and builds this datasource."""
        code = _code(self, "")
        modules = [name for name in ("datetime", "zoneinfo") if re.search(rf"\b{name}\.\w+\(", code)]
        imports = "".join(f"import {name}\n" for name in [*modules, "builder"])
        return (
            f"{imports}\ndatasource = {code}\n\n"
            "with builder.connect() as ws:\n"
            "    ws.datasources.save(datasource)\n"
            "    print(ws.build(datasource.name))\n"
        )


_NOT_ABOUT_ROWS = {
    "description",
    "notify",
    "auto_update",
    "overwrite",
    "on_publish",
    "on_publish_pause_seconds",
    "approvers",
    "max_age_hours",
    *TableauModel.model_fields,
}


def fingerprint(datasource: Datasource) -> str:
    """Equal for definitions that give the same output. Defaults are left out so new fields change nothing."""
    return digest(datasource.model_dump(exclude_defaults=True, exclude=_NOT_ABOUT_ROWS))


def rows_fingerprint(datasource: Datasource) -> str:
    """As `fingerprint`, but also equal where only gates or further destinations differ."""
    gates = {"checks", "approval", "complete_by", "complete_deadline_hours", "on_unknown_value", "accept"}
    return digest(datasource.model_dump(exclude_defaults=True, exclude=_NOT_ABOUT_ROWS | gates | {"also"}))


_INDENT = " " * 4


def _code(value: object, indent: str) -> str:
    """Definitions get a line for each field, and so does what holds them."""
    inner = indent + _INDENT
    if isinstance(value, BaseModel):
        given = value.model_dump(exclude_defaults=True)
        lines = "".join(f"{inner}{name}={_code(getattr(value, name), inner)},\n" for name in given)
        return f"builder.{type(value).__name__}(\n{lines}{indent})"
    if isinstance(value, list):
        return _enclosed("[", [_code(item, inner) for item in value], "]", indent)
    if isinstance(value, dict):
        return _enclosed("{", [f"{key!r}: {_code(item, inner)}" for key, item in value.items()], "}", indent)
    return _literal(value)


def _enclosed(start: str, items: list[str], end: str, indent: str) -> str:
    if not any("\n" in item for item in items):
        return start + ", ".join(items) + end
    return start + "\n" + "".join(f"{indent}{_INDENT}{item},\n" for item in items) + indent + end


def _literal(value: object) -> str:
    """Spelled with the standard library's types alone, whatever pandas or numpy type it came as."""
    if isinstance(value, datetime):
        zone, offset = value.tzinfo, value.utcoffset()
        if offset is not None and not (isinstance(zone, ZoneInfo) and zone.key):
            zone = timezone(offset)
        return repr(datetime.combine(value.date(), value.time(), zone))
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    return repr(value)


KEPT_REVISIONS = 200


class Revision(Frozen):
    number: int
    actor: str
    """Who saved it. Empty if an earlier release did not record that."""
    saved_at: datetime
    datasource: Datasource


def difference(before: str, after: str, names: tuple[str, str] = ("before", "after")) -> str:
    """Two definitions' texts as a unified diff; empty if they are the same."""
    return "".join(unified_diff(before.splitlines(keepends=True), after.splitlines(keepends=True), *names))
