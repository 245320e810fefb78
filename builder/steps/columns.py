"""Steps that change the columns and leave the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import PrivateAttr

from builder.engine.context import Context, read_by, with_layers
from builder.engine.relations import ROW, Relation, commas, named
from builder.model.recipes.fields import Field
from builder.model.types.columns import DateOrder, DecimalMark, TypeName
from builder.model.types.notations import Notation, notation_of
from builder.steps.step import Columns, Filled, Keys, NewColumn, Step

if TYPE_CHECKING:
    from builder.engine.batches import BatchPlan


class Rename(Step):
    column_keys = ("rename",)
    rename: Filled[dict[str, NewColumn]]

    @classmethod
    def made(cls, keys: Keys) -> list[str]:
        return list(keys["rename"].values())

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return column not in (*keys["rename"], *cls.made(keys))

    def compute(self, context: Context, relation: Relation) -> Relation:
        context.row_wise = True
        return self._renamed(relation)

    def on_batches(self, plan: "BatchPlan") -> None:
        plan.relation = self._renamed(plan.relation)

    def _renamed(self, relation: Relation) -> Relation:
        relation.find_all(self.rename, "rename")
        fields = [named(f, self.rename[f.name]) if f.name in self.rename else f for f in relation.fields]
        return relation.with_fields(fields)


class Keep(Step):
    column_keys = ("keep",)
    keep: Filled[Columns]

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return column in keys["keep"]

    def compute(self, context: Context, relation: Relation) -> Relation:
        context.row_wise = True
        return relation.with_fields(context.matching(relation, self.keep))

    def on_batches(self, plan: "BatchPlan") -> None:
        plan.relation = plan.relation.with_fields(plan.relation.matching(self.keep, "keep"))


class Remove(Step):
    column_keys = ("remove",)
    remove: Filled[Columns]

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return column not in keys["remove"]

    def compute(self, context: Context, relation: Relation) -> Relation:
        context.row_wise = True
        return relation.with_fields(relation.without(context.matching(relation, self.remove)))


class Calculate(Step):
    column_keys = formula_keys = ("calculate",)
    compares = True
    calculate: Filled[dict[NewColumn, str]]

    def compute(self, context: Context, relation: Relation) -> Relation:
        """Formulas that do not read each other share one query, since each costs time for every column."""
        context.row_wise = True
        fields = relation.by_name
        pending: dict[str, str] = {}
        for name, text in self.calculate.items():
            formula = context.compile(text, list(fields.values()), name)
            if formula.fields & pending.keys():
                relation, pending = _calculated(context, relation, fields, pending), {}
            context.queries[name] = f"SELECT {formula.sql} FROM {with_layers(relation.view, formula.layers)}"
            relation = context.layered_and_reported(relation, formula, f"In `{name}`", text, name)
            context.row_wise &= formula.row_wise
            sources = read_by(formula, fields.values())
            fields[name] = context.db.field(formula.column.replace(name=name))
            context.feeds(fields[name], sources)
            pending[name] = formula.sql
        return _calculated(context, relation, fields, pending)


class Constants(Calculate):
    """A `calculate` whose formulas are single values, which need no DuckDB."""

    _values: Mapping[str, Any] = PrivateAttr()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        from builder.formulas import literal

        step = cls(calculate={name: literal(value) for name, value in values.items()})
        step._values = values
        return step

    def on_batches(self, plan: "BatchPlan") -> None:
        plan.put([plan.constant(name, value) for name, value in self._values.items()])


def _calculated(
    context: Context, source: Relation, fields: dict[str, Field], pending: dict[str, str]
) -> Relation:
    cells = [
        f"{pending[name]} AS {field.sql}" if name in pending else field.sql for name, field in fields.items()
    ]
    view = context.db.view(f"SELECT {commas(cells)}, {ROW} FROM {source.view}")
    return context.db.shallow(Relation(view, list(fields.values()), source.count, source.in_order))


class Cast(Step):
    column_keys = ("cast",)
    cast: Filled[dict[str, TypeName]]
    on_bad_value: Literal["fail", "null", "cut"] = "fail"
    """`cut` is `null`, except that a number for an integer loses its fraction."""
    decimal: DecimalMark | None = None
    """The decimal mark in text. By default each column's own cells settle it."""
    date_order: DateOrder | None = None
    """The order of day, month and year in text. By default each column's own cells settle it."""
    letters_are_bad: bool = False
    """Whether a number with letters beside it, such as `16.14 CAD`, does not fit. That is so in Prep."""

    def compute(self, context: Context, relation: Relation) -> Relation:
        from builder.steps.through_arrow import cast

        return cast(context, relation, self)

    def on_batches(self, plan: "BatchPlan") -> None:
        fields, cuts = plan.relation.find_all(self.cast, "cast"), self.on_bad_value == "cut"
        plan.put([plan.cast(f, self.notation(f), cuts and self.cast[f.name] == "integer") for f in fields])

    def notation(self, field: Field) -> Notation:
        """How the column's text is read: as this step says, or else as its cells show."""
        notation = notation_of(field.column, self.cast[field.name])
        if self.decimal and field.column.type == "string":
            notation = replace(notation, marks=(self.decimal,))
        if self.letters_are_bad:
            signs = tuple(unit for unit in notation.currencies if not unit.isalpha())
            notation = replace(notation, currencies=signs, letters=False)
        return replace(notation, orders=(self.date_order,)) if self.date_order else notation
