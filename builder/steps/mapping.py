"""`map`, which replaces a column's values by those of a mapping."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from builder.engine.context import Context
from builder.engine.relations import ROW, Relation, commas
from builder.model.codes import UNKNOWN_VALUES
from builder.model.definitions.mappings import UnknownValue
from builder.model.findings import MOST_EXAMPLES
from builder.model.recipes.fields import Field
from builder.model.recipes.given import use
from builder.model.types.columns import Column
from builder.model.wording import count, listing
from builder.steps.step import ContainerName, Step

if TYPE_CHECKING:
    import pyarrow as pa

    from builder.engine.batches import BatchPlan
    from builder.engine.mapping import Unknown


class Map(Step):
    column_keys = ("map",)
    container_key = "choices"
    answer_keys = ("accept", "known")
    map: str
    mapping: ContainerName | None = None
    choices: dict[ContainerName, str] = {}
    """{container: column}. A value that is among its cells maps to itself."""
    known: list[str] = []
    """Further values that map to themselves."""

    @model_validator(mode="after")
    def _knows_values(self) -> Self:
        if not self.mapping and not self.choices:
            raise ValueError("Give `mapping`, `choices` or both")
        return self

    @property
    def containers(self) -> list[str]:
        return list(self.choices)

    @property
    def uses(self) -> list[str]:
        return [use("mapping", self.mapping)] if self.mapping else []

    def renamed(self, container: Callable[[str], str], input_: str) -> Self:
        choices = {container(name): column for name, column in self.choices.items()}
        return self if choices == self.choices else self.replace(choices=choices)

    def compute(self, context: Context, relation: Relation, /) -> Relation:
        """Each different value is mapped once. One that is unknown stays as it is."""
        import pyarrow as pa
        import pyarrow.compute as pc

        from builder.engine.mapping import Mapper, Unknown

        db, raw, known = context.db, relation.find(self.map, "map"), self._known(context)
        values, rows = _counted(context, relation, raw)
        text, clean, unknown = Mapper(known, context.conditions.zone).apply(values, rows, raw.column)
        context.unknown = Unknown(self.map, self.mapping or "", unknown, known)
        self._report(context, context.unknown)
        pairs = pa.record_batch([values, pc.coalesce(clean, text)], ["raw", "clean"])
        table = db.load([pairs], [raw.column, Column(name=self.map, type="string")])
        key, mapped = table.fields
        context.feeds(mapped, [raw])
        fields = [mapped if field is raw else field for field in relation.fields]
        view = db.view(
            f"SELECT {commas(field.sql for field in fields)}, a.{ROW} "
            f"FROM {relation.view} a LEFT JOIN {db.stored(table).view} b ON {raw.sql} = {key.sql}"
        )
        context.row_wise = not unknown  # Otherwise the question needs the commonest of all rows.
        return Relation(view, fields, relation.count, in_order=False)

    def on_batches(self, plan: BatchPlan) -> None:
        plan.put([plan.map(plan.relation.find(self.map, "map"))])

    def _known(self, context: Context) -> dict[str, str]:
        from builder.engine.mapping import as_text

        known = {text: text for text in self.known}
        for container, column in self.choices.items():
            other = context.container(container)
            field = other.find(column, "choices")
            context.decides([field])
            texts = as_text(_counted(context, other, field)[0], field.column, context.conditions.zone)
            known |= {text: text for text in texts.to_pylist()}
        return known | (context.conditions.given.mapping(self.mapping).entries if self.mapping else {})

    def _report(self, context: Context, unknown: Unknown) -> None:
        shown = unknown.commonest(MOST_EXAMPLES)
        places = [f"mapping `{self.mapping}`"] * bool(self.mapping) + [f"`{name}`" for name in self.choices]
        context.observe(
            UNKNOWN_VALUES,
            [self.map, self.mapping],
            f"Column `{self.map}` has {count(len(unknown.counted), 'unknown value')}, "
            f"not found in {' or '.join(places)} and left unchanged",
            asks="always",
            rows=unknown.counted.total(),
            examples=[value.value[:60] for value in shown],
            effect=_suggestions(shown),
            columns=[self.map],
        )


def _counted(context: Context, relation: Relation, field: Field) -> tuple[pa.Array, pa.Array]:
    """The different values but NULL, the commonest first, and the number of rows of each."""
    db = context.db
    rows = db.field(Column(name=f"{field.name} rows", type="integer"))
    counted = db.numbered(
        f"SELECT {field.sql}, count(*) AS {rows.sql} FROM {relation.view} WHERE {field.sql} IS NOT NULL "
        f"GROUP BY ALL ORDER BY {rows.sql} DESC, {field.sql}",
        [field, rows],
    )
    values, counts = db.head(counted, db.count(counted)).columns
    return values.combine_chunks(), counts.combine_chunks()


def _suggestions(values: Sequence[UnknownValue]) -> str:
    found = [
        f"{listing([each.suggestion])} for {listing([each.value])} (score {each.score})"
        for each in values
        if each.suggestion
    ]
    return f"Suggested: {', '.join(found)}." if found else ""
