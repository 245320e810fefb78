"""`aggregate`, `pivot` and `unpivot`. Groups come in the order of their first rows."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, zip_longest
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import model_validator

from builder.engine.context import Context, read_by, row_limit, with_layers
from builder.engine.relations import ROW, Relation, StepError, commas, take_name
from builder.engine.types import as_text
from builder.model.codes import PIVOT_DROPS_VALUES
from builder.model.findings import MOST_EXAMPLES
from builder.model.recipes.fields import Field, quote_text
from builder.model.recipes.texts import compared, composed
from builder.model.wording import count, listing
from builder.steps.step import Columns, Filled, Keys, Names, NewColumn, Step, one_of

if TYPE_CHECKING:
    from builder.engine.batches import BatchPlan, Groups
    from builder.formulas import Compiled

_CELLS_PER_ROW = 10
_NULL_NAME, _BLANK_NAME = "Null", "Blank"


class Aggregate(Step):
    column_keys = ("by",)
    formula_keys = ("aggregate",)
    compares = True
    aggregate: dict[NewColumn, str]
    by: Columns = []

    @model_validator(mode="after")
    def _has_columns(self) -> Self:
        if not self.aggregate and not self.by:
            raise ValueError("Give a formula in `aggregate` or a column in `by`")
        return self

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return column in keys.get("by", ())

    def compute(self, context: Context, relation: Relation) -> Relation:
        formulas = [(name, name, text) for name, text in self.aggregate.items()]
        return _grouped(
            context, relation, relation.find_all(self.by, "by"), formulas, in_shares=context.in_shares
        )


def _grouped(
    context: Context,
    relation: Relation,
    by: Sequence[Field],
    formulas: Sequence[tuple[str, str, str]],
    *,
    is_result: bool = True,
    in_shares: bool = False,
) -> Relation:
    """`formulas` holds the column, the step's key and the text of each."""
    db, names = context.db, [field.name for field in by]
    compiled = {
        name: context.compile(text, relation.fields, key, by=names, in_shares=in_shares)
        for name, key, text in formulas
    }
    if in_shares and not all(formula.adds_up and formula.row_wise for formula in compiled.values()):
        return _grouped(context, relation, by, formulas)
    source = relation
    for formula in compiled.values():
        source = context.layered(source, formula)
    groups = f" GROUP BY {commas(field.sql for field in by)}" if by else ""
    view = _totals(context, source, by, compiled.values(), groups) if in_shares else source.view
    respelled = [field for field in by if context.folds(field)]

    def aggregated(formulas: Iterable["Compiled"]) -> str:
        cells = (f"{sql} AS {name}" for formula in formulas for sql, name in formula.aggregates.items())
        rows = _with_first_spellings(context, view, respelled)
        return f"SELECT {commas([*keys, *cells])}, coalesce(min({ROW}), 0) AS {ROW} FROM {rows}{groups}"

    keys = [field.sql for field in by]
    for name, formula in compiled.items():
        own = with_layers(f"({aggregated([formula])})", formula.group_layers)
        context.queries[name] = f"SELECT {formula.sql} FROM {own}"
    table = db.table(aggregated(compiled.values()))
    if accented := _with_loose_accents(context, table, [field for field in by if field not in respelled]):
        respelled += accented
        table = db.table(aggregated(compiled.values()))
    fields = [db.field(formula.column.replace(name=name)) for name, formula in compiled.items()]
    cells = [*keys]
    context.decides(by)
    for field, formula, (name, key, text) in zip(fields, compiled.values(), formulas, strict=True):
        own = with_layers(table, formula.group_layers)
        context.report_losses(formula, own, f"In `{key}`", text, name if is_result else None)
        context.feeds(field, read_by(formula, relation.fields))
        cells.append(f"{formula.sql} AS {field.sql}")
    levels = zip_longest(*(formula.group_layers for formula in compiled.values()), fillvalue={})
    layered = with_layers(table, (ChainMap(*level) for level in levels))
    return Relation(db.table(f"SELECT {commas(cells)}, {ROW} FROM {layered}"), [*by, *fields], in_order=False)


def _totals(
    context: Context, source: Relation, by: Sequence[Field], formulas: Iterable["Compiled"], groups: str
) -> str:
    """What the formulas need of each group. They are computed once the totals of all shares are there."""
    totals = (f"{sql} AS {name}" for formula in formulas for sql, name in formula.totals.items())
    cells = commas([*(field.sql for field in by), *totals, "count(*) AS n", f"min({ROW}) AS {ROW}"])
    table = context.summed(f"SELECT {cells} FROM {source.view}{groups}")
    (source.count.value,) = context.db.row(f"SELECT coalesce(sum(n), 0) FROM {table}")
    return table if context.share is None else f"(FROM {table} LIMIT 0)"


def _with_loose_accents(context: Context, groups: str, keys: Sequence[Field]) -> list[Field]:
    """The keys with an accent that is a character of its own. Those are rare, and groups are few."""
    texts = [field for field in keys if field.column.type == "string"]
    tests = commas(f"bool_or({field.sql} <> {composed(field.sql)})" for field in texts)
    return list(compress(texts, context.db.row(f"SELECT {tests} FROM {groups}"))) if texts else []


def _with_first_spellings(context: Context, view: str, keys: Sequence[Field]) -> str:
    """Of the spellings that the step counts as the same, each is replaced by the first."""
    first = [
        f"arg_min({field.sql}, {ROW}) OVER (PARTITION BY {context.compared(field)}) AS {field.sql}"
        for field in keys
    ]
    return f"(SELECT * REPLACE ({commas(first)}) FROM {view})" if first else view


class Pivot(Step):
    column_keys = ("pivot", "by")
    formula_keys = ("values",)
    compares = True
    pivot: str
    values: str
    by: Columns | None = None
    """By default all columns but the pivoted one and those in `values`."""
    columns: Filled[list[NewColumn]] | None = None
    """Exactly these new columns. By default one for each value."""

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return column != keys["pivot"] and column in keys.get("by", [column])

    @property
    def reads_names(self) -> bool:
        return not self.columns

    def compute(self, context: Context, relation: Relation) -> Relation:
        db, pivoted = context.db, relation.find(self.pivot, "pivot")
        if self.by is None:
            used = context.compile(self.values, relation.fields, "values", by=relation.names).fields
            by = [field for field in relation.without([pivoted]) if field.name not in used]
        else:
            by = relation.find_all(self.by, "by")
        if pivoted in by:
            raise StepError(f"`{self.pivot}` is pivoted, so it cannot be in `by` too.", "by")
        cells = _grouped(
            context, relation, [*by, pivoted], [("values", "values", self.values)], is_result=False
        )
        value, label = cells.fields[-1], as_text(pivoted.column, pivoted.sql)
        if pivoted.column.zoned:
            twins = f"GROUP BY ALL HAVING count(DISTINCT {pivoted.sql}) > 1"
            if twice := db.rows(f"SELECT {label} FROM {cells.view} {twins}"):
                reason = (
                    f"The time `{twice[0][0]}` occurs twice because daylight saving time ends. Pivot a "
                    "column made with DATETRUNC or STR."
                )
                raise StepError(reason, "pivot")
        headings = (
            _listed(context, relation, pivoted, self.columns)
            if self.columns
            else _found(context, cells, pivoted)
        )
        _require_room(context, cells, by, len(headings))
        taken = {field.name for field in by}
        spread = {
            text: db.field(value.column.replace(name=take_name(name, taken)))
            for text, name in headings.items()
        }
        for text, field in spread.items():
            context.feeds(field, [value])
            if field.name != headings[text]:
                value_name = "NULL" if text is None else f"`{text}`"
                context.note(f"The column for {value_name} is `{field.name}`, because its name was taken.")
        label = as_text(pivoted.column, context.compared(pivoted)) if self.columns else label
        return _spread(context, cells, by, label, spread)


def _spread(
    context: Context, cells: Relation, by: Sequence[Field], label: str, spread: Mapping[str | None, Field]
) -> Relation:
    """Headings become numbers first. DuckDB's own PIVOT is the only way that stays quick with many."""
    db, keys = context.db, [field.sql for field in by]
    if not spread:
        return Relation(db.view(f"SELECT {commas([*keys, ROW])} FROM {cells.view}"), by)
    places = commas(f"({'NULL' if text is None else quote_text(text)}, {n})" for n, text in enumerate(spread))
    first_row = f"min({ROW}) OVER ({f'PARTITION BY {commas(keys)}' if keys else ''}) AS {ROW}"
    source = (
        f"SELECT {commas([*keys, first_row])}, place, {cells.fields[-1].sql} AS cell FROM {cells.view} "
        f"LEFT JOIN (VALUES {places}) places(heading, place) ON {label} IS NOT DISTINCT FROM heading"
    )
    columns = commas(f"{n} AS {field.sql}" for n, field in enumerate(spread.values()))
    table = db.table(f"SELECT * FROM ({source}) PIVOT (any_value(cell) FOR place IN ({columns}))")
    return Relation(table, [*by, *spread.values()], in_order=False)


def _require_room(context: Context, cells: Relation, by: Sequence[Field], columns: int) -> None:
    limit = _CELLS_PER_ROW * row_limit(context.db.count(cells))
    if by and context.db.count(cells) * columns > limit:
        (rows,) = context.db.row(
            f"SELECT count(*) FROM (SELECT DISTINCT {commas(f.sql for f in by)} FROM {cells.view})"
        )
        if rows * columns > limit:
            raise StepError(
                f"There would be {count(rows, 'row')} of {count(columns, 'column')}, mostly empty. "
                "Name fewer columns in `by`, or group the values first.",
                "by",
            )


def _found(context: Context, cells: Relation, pivoted: Field) -> Mapping[str | None, str]:
    """Each value as text, in ascending order, with the name of its column."""
    (different,) = context.db.row(f"SELECT count(DISTINCT {pivoted.sql}) FROM {cells.view}")
    if different > context.conditions.max_columns:
        raise StepError(
            f"`{pivoted.name}` has {count(different, 'different value')}, and a container can have at "
            f"most {context.conditions.max_columns:,} columns. Filter or group the values first.",
            "pivot",
        )
    label = as_text(pivoted.column, pivoted.sql)
    order = context.compared(pivoted)
    found = context.db.rows(f"SELECT {label} FROM {cells.view} GROUP BY {pivoted.sql} ORDER BY {order}")
    return {text: _NULL_NAME if text is None else text if text.strip() else _BLANK_NAME for (text,) in found}


def _listed(
    context: Context, relation: Relation, pivoted: Field, columns: list[str]
) -> Mapping[str | None, str]:
    names = f"unnest([{commas(map(quote_text, columns))}]) names(name)"
    spelled = context.db.rows(f"SELECT {compared('name', context.folds(pivoted))}, name FROM {names}")
    headings: dict[str | None, str] = dict(spelled)
    label = as_text(pivoted.column, context.compared(pivoted))
    known = commas(quote_text(text) for text, _ in spelled)
    rows, examples = context.db.row(
        f"SELECT count(*), min(DISTINCT coalesce({label}, 'NULL'), {MOST_EXAMPLES}) FROM {relation.view} "
        f"WHERE {label} IS NULL OR {label} NOT IN ({known})"
    )
    can_list = examples and len(examples) < MOST_EXAMPLES and "NULL" not in examples
    context.observe(
        PIVOT_DROPS_VALUES,
        [pivoted.name, columns],
        f"Values of `{pivoted.name}` that are not in `columns` were left out",
        asks="when new",
        rows=rows,
        examples=examples or [],
        fixes=[{"columns": [*columns, *examples]}] if can_list else [],
    )
    return headings


class Unpivot(Step):
    column_keys = ("unpivot",)
    new_column_keys = ("names", "values")
    unpivot: Annotated[
        Filled[Columns] | Filled[dict[NewColumn, Filled[list[str]]]],
        one_of("Give one or more columns, or a glob"),
    ]
    """Columns, or {value column: columns} with lists of one length, in which "" stands for NULL."""
    names: NewColumn = "variable"
    values: NewColumn = "values"
    labels: list[str] | None = None
    """What `names` holds. By default the columns' names."""
    drop_empty: bool = False

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        return column not in (*keys["unpivot"], *cls.made(keys))

    @classmethod
    def _with_columns(cls, key: str, value: Any, names: Names) -> Any:
        if isinstance(value, dict):
            return {column: cls._with_columns(key, group, names) for column, group in value.items()}
        return super()._with_columns(key, value, names)

    def compute(self, context: Context, relation: Relation) -> Relation:
        from builder.steps.through_arrow import unpivot

        return unpivot(context, relation, self)

    def on_batches(self, plan: "BatchPlan") -> None:
        groups = self.groups(plan.relation)
        labels = self.labels or [field.name if field else "" for field in next(iter(groups.values()))]
        if any(len(group) != len(labels) for group in groups.values()):
            raise StepError("Each list of columns, and `labels`, must be of the same length.", "unpivot")
        plan.unpivot(groups, self.names, labels, self.drop_empty)

    def groups(self, relation: Relation) -> "Groups":
        groups: Groups
        if isinstance(self.unpivot, dict):
            groups = {
                value: [relation.find(name, "unpivot") if name else None for name in names]
                for value, names in self.unpivot.items()
            }
        else:
            groups = {self.values: relation.matching(self.unpivot, "unpivot")}
        if not all(any(group) for group in groups.values()):
            raise StepError(f"No column matches. There are: {listing(relation.names)}.", "unpivot")
        return groups
