"""The layout of an output: its columns, and where in the containers each comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal

from builder.model.base import digest
from builder.model.containers.container import Container
from builder.model.definitions.datasource import CONTAINER_ID, MAIN_TABLE, Datasource, Source
from builder.model.definitions.tableau_model import Field, TableauModel
from builder.model.findings import Finding
from builder.model.types.columns import NUMERIC, Column, StoredColumn, TypeName
from builder.model.types.notations import PLAIN, notation_of

ColumnRole = Literal["dimension", "metric", "variable", "values", "container"]


class OutputColumn(Column):
    """A column of the .hyper."""

    role: ColumnRole
    inferred: TypeName
    """What the cells alone would give."""
    origin: Literal["inferred", "override", "published"]
    used: bool
    """Whether it holds a value or ever did. Until then its type is not pinned."""
    field: str | None = None
    """Its name in Tableau, where that is another one because a second table has a column of this name."""

    @property
    def strict(self) -> bool:
        return self.origin == "published"

    @property
    def summed(self) -> bool:
        return self.role in ("metric", "values") and self.type in NUMERIC


class TableField(Column):
    """A column of any table, under its name in Tableau. Models and checks use these names."""

    table: str = MAIN_TABLE
    column: str
    """Its name in the file."""
    role: ColumnRole | None = None


def fields_of(tables: Mapping[str, Sequence[Column]]) -> list[TableField]:
    def shown(table: str, column: Column) -> TableField:
        name, role = (column.field, column.role) if isinstance(column, OutputColumn) else (None, None)
        return TableField(
            name=name or column.name,
            type=column.type,
            scale=column.scale,
            role=role,
            table=table,
            column=column.name,
        )

    return [shown(table, column) for table, columns in tables.items() for column in columns]


def with_dimensions(model: TableauModel, columns: Sequence[TableField]) -> TableauModel:
    """Tableau adds up every number unless it is told that it is a dimension. Settings that say more win."""
    fields = dict(model.fields)
    for column in columns:
        given, is_label = fields.get(column.name, Field()), column.role in ("dimension", "variable")
        if is_label and column.type in NUMERIC and not (given.role or given.aggregation or given.geo):
            fields[column.name] = given.replace(role="dimension")
    return model.replace(fields=fields)


@dataclass(frozen=True)
class InputColumn:
    """Cells for an output column: a container's column at `position`, or else a constant."""

    column: StoredColumn
    position: int | None = None
    constant: Any = None


@dataclass(frozen=True)
class Projection:
    """How one container fills the output."""

    source: Source
    container: Container
    """Under the source's name, which is its own unless the source has a label."""
    inputs: dict[str, InputColumn]
    """By output column. Columns that the container lacks are absent."""
    unpivoted: list[tuple[str, InputColumn]]
    """Each metric that becomes rows, with its label."""


@dataclass(frozen=True)
class Layout:
    """Of one table. That of the main table holds the others."""

    datasource: Datasource
    columns: list[OutputColumn]
    projections: dict[str, Projection]
    """By the source's name."""
    findings: list[Finding]
    table: str = MAIN_TABLE
    related: dict[str, "Layout"] = field(default_factory=dict)
    """By the table's name, which is also that of its one source. They have no `container_id`."""

    @property
    def tables(self) -> dict[str, "Layout"]:
        return {self.table: self} | self.related

    @property
    def sources(self) -> dict[str, Projection]:
        """Of all tables."""
        return {name: each for table in self.tables.values() for name, each in table.projections.items()}

    @property
    def fields(self) -> list[TableField]:
        return fields_of({name: table.columns for name, table in self.tables.items()})

    @property
    def variable(self) -> OutputColumn:
        """The column of unpivoted metrics' labels. Only with `unpivot`."""
        return self.column(self.datasource.variable_column)

    @property
    def values(self) -> OutputColumn:
        """The column of unpivoted metrics' cells. Only with `unpivot`."""
        return self.column(self.datasource.values_column)

    @property
    def container_id(self) -> OutputColumn:
        return self.column(CONTAINER_ID)

    def container(self, source: str) -> Container:
        return self.projections[source].container

    def column(self, name: str) -> OutputColumn:
        return self.columns[self.position(name)]

    def having(self, *roles: ColumnRole) -> list[OutputColumn]:
        return [column for column in self.columns if column.role in roles]

    def position(self, name: str) -> int:
        return [column.name for column in self.columns].index(name)

    def signature(self, container: str) -> str:
        """Equal when the same parts give the same rows, for one definition and one set of mappings."""
        return self._signatures[container]

    @cached_property
    def _signatures(self) -> dict[str, str]:
        return {name: self._signature(name, each) for name, each in self.projections.items()}

    def _signature(self, container: str, projection: Projection) -> str:
        def describe(input_: InputColumn | None, target: OutputColumn) -> object:
            if input_ is None:
                return None
            source = input_.column
            converts = (source.type, source.scale) != (target.type, target.scale)
            facts = input_.position, source.name, source.type, source.zoned, converts and target.strict
            # New rows can settle how the text of earlier ones is read.
            return facts if (notation := notation_of(source, target.type)) == PLAIN else (facts, notation)

        fixed = [describe(projection.inputs.get(column.name), column) for column in self.columns]
        unpivoted = [
            (label, describe(input_, values))
            for values in self.having("values")
            for label, input_ in projection.unpivoted
        ]
        return digest(container, shape(self.columns), fixed, unpivoted)

    def expected_rows(self, container: str) -> int:
        """Exact, except that `drop_empty` also drops bad values that become NULL."""
        projection = self.projections[container]
        if not self.datasource.unpivot:
            return projection.container.rows
        if self.datasource.drop_empty:
            return sum(input_.column.filled for _, input_ in projection.unpivoted)
        return projection.container.rows * len(projection.unpivoted)


def shape(columns: Sequence[Column]) -> str:
    """Equal for tables with the same names and types in the same order."""
    return digest([(column.name, column.type, column.scale) for column in columns])


def metric_names(source: Source, container: Container) -> list[str]:
    """The source's metrics, with a glob matched against the container as it is now."""
    if not isinstance(source.metrics, str):
        return source.metrics
    pattern, others = source.metrics, {*source.dimensions, *source.exclude}
    names = [column.name for column in container.columns if column.name not in others]
    return names if pattern == "*" else [n for n in names if n == pattern or fnmatchcase(n, pattern)]
