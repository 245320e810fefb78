"""`union` and `unpivot`, which put several columns' cells into one."""

from builder.engine.context import Context
from builder.engine.relations import ROW, Relation, RowCount, StepError, commas
from builder.engine.types import converted, stacked_type
from builder.formulas import Field, quote_text, sql_type
from builder.model.recipes.steps import Union, Unpivot
from builder.model.types.columns import Column
from builder.model.wording import listing


def union(context: Context, relation: Relation, step: Union) -> Relation:
    db, inputs = context.db, [relation, *map(context.container, step.union)]
    fields_of = [dict(zip(source.names, source.fields, strict=True)) for source in inputs]
    names = list(dict.fromkeys(name for own in fields_of for name in own))
    containers = [context.input, *step.union]
    _remark_on_gaps(context, names, dict(zip(containers, fields_of, strict=True)))
    fields = []
    for name in names:
        sources = [(source, own[name]) for source, own in zip(inputs, fields_of, strict=True) if name in own]
        fields.append(db.field(stacked_type(context, name, sources)))
    labelled = [db.field(Column(name=step.source_column, type="string"))] if step.source_column else []
    queries = []
    for number, (source, own) in enumerate(zip(inputs, fields_of, strict=True)):
        cells = [f"{_cells(own.get(field.column.name), field.column)} AS {field.sql}" for field in fields]
        cells += [f"{quote_text((step.labels or containers)[number])} AS {field.sql}" for field in labelled]
        queries.append(f"SELECT {commas(cells)}, {number} AS input, {ROW} FROM {source.view}")
    result = fields + labelled
    query = (
        f"SELECT {commas(f.sql for f in result)} FROM ({' UNION ALL '.join(queries)}) ORDER BY input, {ROW}"
    )
    return db.numbered(query, result)


def _remark_on_gaps(context: Context, names: list[str], inputs: dict[str, dict[str, Field]]) -> None:
    for container, own in inputs.items():
        if lacking := [name for name in names if name not in own]:
            spellings = {name.strip().casefold(): name for name in own}
            near = [spellings[folded] for name in lacking if (folded := name.strip().casefold()) in spellings]
            hint = f" It has {listing(near)}, which differs only in letter case or spaces." if near else ""
            context.remark(f"`{container}` lacks {listing(lacking)}, so its rows have NULL there.{hint}")


def unpivot(context: Context, relation: Relation, step: Unpivot) -> Relation:
    db, groups = context.db, _groups(context, relation, step)
    first = next(iter(groups.values()))
    labels = step.labels or [field.column.name if field else "" for field in first]
    if any(len(group) != len(labels) for group in groups.values()):
        raise StepError("Each list of columns, and `labels`, must be of the same length.", "unpivot")
    kept = relation.without(field for group in groups.values() for field in group if field)
    names, values = db.field(Column(name=step.names, type="string")), []
    cells = [*(field.sql for field in kept), f"unnest([{commas(map(quote_text, labels))}]) AS {names.sql}"]
    for name, group in groups.items():
        value = db.field(stacked_type(context, name, [(relation, field) for field in group if field]))
        cells.append(f"unnest([{commas(_cells(field, value.column) for field in group)}]) AS {value.sql}")
        values.append(value)
    cells.append(f"{ROW} * {len(labels)} + unnest(range({len(labels)})) AS {ROW}")
    query = f"SELECT * FROM (SELECT {commas(cells)} FROM {relation.view})"
    if step.drop_empty:
        query += " WHERE " + " OR ".join(f"{value.sql} IS NOT NULL" for value in values)
    context.row_wise = True
    return Relation(db.view(query), [*kept, names, *values], RowCount(), relation.in_order)


def _groups(context: Context, relation: Relation, step: Unpivot) -> dict[str, list[Field | None]]:
    """The columns that fill each value column."""
    groups: dict[str, list[Field | None]]
    if isinstance(step.unpivot, dict):
        groups = {
            value: [relation.find(name, "unpivot") if name else None for name in names]
            for value, names in step.unpivot.items()
        }
    else:
        groups = {step.values: [*context.matching(relation, step.unpivot)]}
    if not all(any(group) for group in groups.values()):
        raise StepError(f"No column matches. There are: {listing(relation.names)}.", "unpivot")
    return groups


def _cells(field: Field | None, target: Column) -> str:
    return converted(field, target) if field else f"CAST(NULL AS {sql_type(target)})"
