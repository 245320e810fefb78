"""`union` and `sql`, which take rows from any number of containers."""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import model_validator

from builder.engine.context import Context
from builder.engine.relations import ROW, Relation, commas
from builder.engine.types import converted, stacked_type
from builder.model.codes import UNION_LACKS_COLUMN
from builder.model.recipes.fields import Field, quote_text, sql_type
from builder.model.types.columns import Column
from builder.model.wording import listing
from builder.steps.step import ContainerName, Containers, Filled, Keys, NewColumn, Step, one_of


class Union(Step):
    new_column_keys = ("source_column",)
    container_key = "union"
    stacks = True
    union: Filled[Containers]
    source_column: NewColumn | None = None
    labels: list[str] | None = None
    """What `source_column` holds for the rows so far, and for each container. By default their names."""

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.labels is not None and len(self.labels) != len(self.union) + 1:
            raise ValueError("`labels` needs one entry for the rows so far, and one for each container")
        return self

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return False

    def renamed(self, container: Callable[[str], str], input_: str) -> Self:
        """One that writes its containers' names into a column goes on writing the same."""
        names, step = [input_, *self.union], super().renamed(container, input_)
        present, labels = list(map(container, names)), self.labels or names
        if not self.source_column or present == names:
            return step
        return step.replace(labels=None if labels == present else labels)

    def compute(self, context: Context, relation: Relation) -> Relation:
        db, inputs = context.db, [relation, *map(context.container, self.union)]
        fields_of = [source.by_name for source in inputs]
        names = list(dict.fromkeys(name for own in fields_of for name in own))
        containers = [context.input, *self.union]
        for number, (container, own) in enumerate(zip(containers, fields_of, strict=True)):
            _observe_gaps(context, number, container, own, names)
        fields = []
        for name in names:
            sources = [
                (source, own[name]) for source, own in zip(inputs, fields_of, strict=True) if name in own
            ]
            fields.append(db.field(stacked_type(context, name, sources, "always")))
            context.feeds(fields[-1], (field for _, field in sources))
        labelled = [db.field(Column(name=self.source_column, type="string"))] if self.source_column else []
        for field in labelled:
            context.feeds(field, [])
        queries = []
        for number, (source, own) in enumerate(zip(inputs, fields_of, strict=True)):
            cells = [f"{_cells(own.get(field.name), field.column)} AS {field.sql}" for field in fields]
            cells += [
                f"{quote_text((self.labels or containers)[number])} AS {field.sql}" for field in labelled
            ]
            queries.append(f"SELECT {commas(cells)}, {ROW} FROM {source.view}")
        result = fields + labelled
        context.row_wise = len(set(self.union)) == len(self.union)
        if len(filled := [number for number, source in enumerate(inputs) if db.count(source)]) == 1:
            only = inputs[filled[0]]  # As in a share, whose rows come from one container.
            return Relation(db.view(queries[filled[0]]), result, only.count, only.in_order)
        numbered = (f"SELECT *, {number} AS input FROM ({query})" for number, query in enumerate(queries))
        stacked = f"FROM ({' UNION ALL '.join(numbered)}) ORDER BY input, {ROW}"
        return db.numbered(f"SELECT {commas(f.sql for f in result)} {stacked}", result)


def _observe_gaps(
    context: Context, number: int, container: str, own: dict[str, Field], names: list[str]
) -> None:
    spellings = {_normalized(name): name for name in own}
    lacking = [name for name in names if name not in own]
    misspelt = [name for name in lacking if _normalized(name) in spellings]
    near = listing([spellings[_normalized(name)] for name in misspelt])
    for columns, asks, hint in (
        ([name for name in lacking if _normalized(name) not in spellings], "when new", ""),
        (misspelt, "always", f" It has {near}, which differs only in letter case or spaces."),
    ):
        if columns:
            message = f"`{container}` lacks {listing(columns)}, so its rows have NULL there.{hint}"
            context.observe(UNION_LACKS_COLUMN, number, message, asks=asks, columns=columns, by_column=True)


def _normalized(name: str) -> str:
    return "".join(name.split()).casefold()


def _cells(field: Field | None, target: Column) -> str:
    return converted(field, target) if field else f"CAST(NULL AS {sql_type(target)})"


class Sql(Step):
    container_key = "inputs"
    sql: str
    inputs: Annotated[Containers | dict[str, ContainerName], one_of("Give a list of containers")] = []
    """Containers, or {the table's name in the query: container}."""

    @property
    def tables(self) -> dict[str, str]:
        return self.inputs if isinstance(self.inputs, dict) else {name: name for name in self.inputs}

    @property
    def containers(self) -> list[str]:
        return list(self.tables.values())

    def renamed(self, container: Callable[[str], str], input_: str) -> Self:
        """The query keeps its text, and so its own name for the container."""
        tables = {table: container(name) for table, name in self.tables.items()}
        return self if tables == self.tables else self.replace(inputs=tables)

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return False

    def compute(self, context: Context, relation: Relation) -> Relation:
        from builder.engine.queries import query

        return query(context, relation, self.sql, self.tables)
