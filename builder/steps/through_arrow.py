"""`cast` and `unpivot` in a recipe: their types before, and their findings after. Loaded when needed."""

from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa

from builder.engine.batches import Batch, BatchPlan, CellReport
from builder.engine.context import Context
from builder.engine.database import BATCH_ROWS
from builder.engine.relations import Relation, StepError, commas
from builder.engine.types import stacked_type
from builder.model.codes import COLUMN_LEFT_OUT, CONVERSION_FAILS, INTEGERS_LOSE_DIGITS, TOTAL_COLUMN
from builder.model.definitions.metrics import is_total, series_of
from builder.model.editing.roles import is_period
from builder.model.findings import Fix
from builder.model.recipes.fields import Field
from builder.model.types.columns import DECIMAL_MARKS, NUMERIC, Column, StoredColumn
from builder.model.types.notations import PLAIN, notation_of
from builder.model.types.rules import overridden
from builder.model.types.statistics import observe, unobserved
from builder.model.wording import count, listing
from builder.steps.columns import Cast
from builder.steps.reshaping import Unpivot


def _computed(
    context: Context, relation: Relation, step: Cast | Unpivot, types: Mapping[str, Column]
) -> tuple[Relation, CellReport]:
    plan, report = BatchPlan(context.input, relation.columns, context.conditions.zone, types), CellReport()
    keys = [field.sql for field in plan.relation.fields]
    step.on_batches(plan)

    def batches(first_row: int = 0) -> Iterator[pa.RecordBatch]:
        size = plan.batch_rows if isinstance(step, Unpivot) else BATCH_ROWS
        for rows in context.db.batches(relation, size=size):
            cells = plan.run(Batch.of(rows.rename_columns(keys), first_row, report))
            yield pa.RecordBatch.from_arrays(cells, plan.relation.names)
            first_row += len(rows)

    return context.db.load(batches(), plan.relation.columns), report


def cast(context: Context, relation: Relation, step: Cast) -> Relation:
    context.row_wise = "decimal" not in step.cast.values()
    counted, types = {}, {}
    for field in relation.find_all(step.cast, "cast"):
        counted[field.name], types[field.name] = _settled(context, relation, step, field)
    known = relation.with_fields([counted.get(field.name, field) for field in relation.fields])
    result, report = _computed(context, known, step, types)
    for old, new in zip(relation.fields, result.fields, strict=True):
        context.feeds(new, [old])
    for name, field in counted.items():
        _report(context, step, field, types[name].label, report)
    return result


def _settled(context: Context, relation: Relation, step: Cast, source: Field) -> tuple[Field, Column]:
    """The column with what its cells show about their notation, and what it is to become."""
    column, wanted = source.column, step.cast[source.name]
    # A container's column has the counts of all its rows. Computed text must be counted here.
    is_open = wanted in NUMERIC or (wanted in ("date", "datetime") and not step.date_order)
    counts_here = is_open and column.type == "string" and not isinstance(column, StoredColumn)
    facts = unobserved(column.replace(written=(step.decimal,)) if step.decimal else column)
    if counts_here or wanted == "decimal":  # The places of a decimal depend on all cells.
        for batch in context.db.batches(relation.with_fields([source])):
            facts = observe(facts, batch.column(0))
    counted = column if isinstance(column, StoredColumn) else facts.replace(written=column.written)
    if counts_here and (notation_of(counted, wanted) != PLAIN or "either comma" in facts.shown):
        context.row_wise = False  # Other rows might settle it otherwise.
    return Field(counted, source.sql), overridden(source.name, wanted, [facts], None)


def _report(context: Context, step: Cast, source: Field, label: str, report: CellReport) -> None:
    name, notation = source.name, step.notation(source)
    bad, examples, signs = report.bad[name], report.examples.get(name, []), notation.currencies
    mixed = f"It has several currencies ({listing(signs)}), which sums would mix." if len(signs) > 1 else ""
    if bad and step.on_bad_value == "fail":
        raise StepError(
            f"Column `{name}` holds {count(bad, 'value')} that the type {label} cannot hold, "
            f"such as {listing(examples)}. {mixed and mixed + ' '}Correct them, say how they are "
            'written (`decimal`, `date_order`), or let them become NULL (on_bad_value = "null").',
            "cast",
        )
    fixes: list[Fix] = [{"date_order": order} for order in notation.orders if len(notation.orders) > 1]
    in_doubt = isinstance(source.column, StoredColumn) and "either comma" in source.column.shown
    if step.cast[name] in NUMERIC and len(notation.marks) != 1 and in_doubt:
        fixes = [{"decimal": mark} for mark in DECIMAL_MARKS]
    observe_column = partial(context.observe, columns=[name])
    observe_column(
        CONVERSION_FAILS,
        [name, step.cast[name]],
        f"Values of `{name}` that the type {label} cannot hold became NULL",
        asks="always" if fixes or mixed else "when new",
        effect=mixed,
        fixes=fixes,
        rows=bad,
        examples=examples,
    )
    message = f"Values of `{name}` lost their fractions"
    observe_column(CONVERSION_FAILS, [name, "cut"], message, asks="when new", rows=report.cut[name])
    message = f"Integers in `{name}` lost their last digits, which a float cannot hold"
    observe_column(INTEGERS_LOSE_DIGITS, name, message, asks="always", rows=report.rounded_integers[name])
    context.note(
        f"Values of `{name}` with more digits than a float holds were rounded", rows=report.rounded[name]
    )


def unpivot(context: Context, relation: Relation, step: Unpivot) -> Relation:
    if isinstance(step.unpivot, list):
        context.matching(relation, step.unpivot)  # For its note on a glob that matches nothing.
    sources = {name: list(filter(None, group)) for name, group in step.groups(relation).items()}
    kept = relation.without(field for group in sources.values() for field in group)
    types = {
        name: stacked_type(context, name, [(relation, field) for field in group], "when new")
        for name, group in sources.items()
    }
    for name, group in sources.items():
        _observe_totals(context, relation, group, name)
    _observe_left_out(context, step, relation.without(kept), kept)
    result, report = _computed(context, relation, step, types)
    for name, cells in report.cells.items():
        raise StepError(f"A number in `{cells[0].column}` is too large for the type {types[name].label}.")
    for made, fed in zip(result.fields, [*([field] for field in kept), [], *sources.values()], strict=True):
        context.feeds(made, fed)
    if step.drop_empty:
        context.decides(field for group in sources.values() for field in group)
    context.row_wise = True
    return result


def _observe_totals(context: Context, relation: Relation, group: list[Field], value: str) -> None:
    """Among periods its name gives a total away. Among other columns it must add up, too."""
    numbers = [field for field in group if field.column.type in NUMERIC]
    parts = [field for field in numbers if not is_total(field.name)]
    for total in (field for field in numbers if is_total(field.name)):
        name, rows, proofs = total.name, None, None
        if not any(is_period(part.name) for part in parts):
            if len(parts) < 2:
                continue
            cells = commas(f"CAST({part.sql} AS DOUBLE)" for part in parts)
            adds_up = f"abs(list_sum([{cells}]) - {total.sql}) <= abs(CAST({total.sql} AS DOUBLE)) / 1000"
            rows, proofs = context.db.row(
                f"SELECT count(*) FILTER ({adds_up} AND {total.sql} <> 0), count(*) FILTER (NOT {adds_up}) "
                f"FROM {relation.view}"
            )
        message = f"`{name}` seems to be a total of the other unpivoted columns, so amounts count twice."
        context.observe(TOTAL_COLUMN, name, message, asks="always", rows=rows, proofs=proofs, columns=[value])


def _observe_left_out(context: Context, step: Unpivot, taken: list[Field], kept: list[Field]) -> None:
    """A column that continues the series of the unpivoted ones, as a further month does."""
    series = {tuple(each) for field in taken if (each := series_of(field.name)) is not None}
    for name in (field.name for field in kept if series):
        if (own := series_of(name)) is not None and tuple(own) in series:
            message = (
                f"`{name}` looks like the unpivoted columns but is not among them, so its values are "
                "missing from their sums."
            )
            is_plain_list = isinstance(step.unpivot, list) and not step.labels
            fixes = [{"unpivot": [*step.unpivot, name]}] if is_plain_list else []
            context.observe(COLUMN_LEFT_OUT, name, message, asks="when new", fixes=fixes)
