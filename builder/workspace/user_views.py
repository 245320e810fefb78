"""What the entitlements and the row filter let one user see, worked out here as Tableau should."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from builder import formulas
from builder.engine.computation import Computation, Table
from builder.engine.database import write_file
from builder.engine.relations import free_name
from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.layout import TableField
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.definitions.tableau_model import Relationship, TableauModel
from builder.model.errors import DefinitionError
from builder.model.recipes.given import Given
from builder.model.recipes.recipe import Recipe, RecipeError
from builder.model.runs.tallies import Tally, combined
from builder.model.types.columns import Column
from builder.model.wording import count, listing
from builder.pipeline import keys
from builder.pipeline.group_filters import encoded_group
from builder.pipeline.planning import Snapshot
from builder.pipeline.rights import folded
from builder.pipeline.staging.slices import totals
from builder.recipes.work_folder import conditions_of
from builder.runtime.runtime import Runtime
from builder.settings.machine import scratch_folder
from builder.store import Store
from builder.workspace.containers.frames import output_frame, require_row_limit

_NUMBER = "number"
"""Of a row in the main table."""


@dataclass(frozen=True)
class UserView:
    """What one user sees of the main table."""

    user: str
    groups: list[str] | None
    """Those that the user was taken to be in. None if the filter asks for no group."""
    rights: pd.DataFrame
    """The user's rows in the table of entitlements. It has no columns if there is no such table."""
    rows: int
    total_rows: int
    sums: dict[str, str]
    """Of each metric, over the rows that the user sees."""
    head: pd.DataFrame
    """The first of those rows."""

    def __str__(self) -> str:
        groups = "" if self.groups is None else f", as a member of {listing(self.groups) or 'no group'},"
        rights = f" has {count(len(self.rights), 'right')} and" if len(self.rights.columns) else ""
        return f"`{self.user}`{groups}{rights} sees {self.rows:,} of {count(self.total_rows, 'row')}."

    def __repr__(self) -> str:
        return f"<UserView {self}>"


def view_as(runtime: Runtime, snapshot: Snapshot, user: str, groups: Sequence[str], most: int) -> UserView:
    """A row of the main table is seen if the filter holds for it together with any of its partners."""
    require_row_limit(most)
    main, store = snapshot.layout, runtime.store
    if not main.datasource.secures_rows:
        raise DefinitionError(
            f"`{main.datasource.name}` has no `entitlements` and no `row_filter`, so all see every row."
        )
    rights, shown_rights = None, pd.DataFrame()
    if ENTITLEMENTS in main.related:
        rights = keys.all_rows(store, snapshot.of_table(ENTITLEMENTS))
        rights = rights.filter(pc.equal(folded(rights)["0"], pc.utf8_lower(pa.scalar(user))))
        shown_rights = output_frame(rights, main.related[ENTITLEMENTS])
    row_filter = _Filter(main.datasource.tableau_model, user, groups)
    fields = [field for field in main.fields if field.name in row_filter.references]
    numbers = row_filter.passing(runtime, _with_partners(store, snapshot, fields, rights), fields)
    head, tallies, total = keys.no_rows(main), [], 0
    for rows in keys.batches(store, snapshot):
        first, last = numbers.searchsorted([total, total + len(rows)])
        seen, total = rows.take(numbers[first:last] - total), total + len(rows)
        tallies += [Tally(rows=len(batch), totals=totals(batch, main.columns)) for batch in seen.to_batches()]
        head = pa.concat_tables([head, seen[: most - len(head)]])
    tally = combined(tallies)
    sums = {name: str(total) for name, total in tally.totals.items()}
    member_of = list(groups) if row_filter.asks_for_groups else None
    return UserView(user, member_of, shown_rights, tally.rows, total, sums, output_frame(head, main))


class _Filter:
    """A model's row filter as a recipe's steps, with one user in place of Tableau's user functions."""

    def __init__(self, model: TableauModel, user: str, groups: Sequence[str]) -> None:
        self._user, self._groups, self.asks_for_groups = user, groups, False
        self._steps: list[Any] = [{"filter": formulas.replace_calls(model.row_filter or "", self._answer)}]
        self.references = set(formulas.references(model.row_filter or ""))
        uses = {name: formulas.references(formula) for name, formula in model.calculations.items()}
        for name in reversed(list(TopologicalSorter(uses).static_order())):
            if name in uses and name in self.references:
                self.references.update(uses[name])
                formula = formulas.replace_calls(model.calculations[name], self._answer)
                self._steps.insert(0, {"calculate": {name: formula}})

    def passing(self, runtime: Runtime, rows: pa.Table, fields: Sequence[TableField]) -> np.ndarray:
        """The sorted numbers of those rows, which have a number and then these fields."""
        number = free_name(_NUMBER, self.references)
        columns = [Column(name=number, type="integer"), *fields]
        steps: list[Any] = [*self._steps, {"keep": [number]}]
        recipe = Recipe(name="Row filter", input="rows", steps=steps)
        # Tableau's parameters are not those of recipes.
        conditions = replace(conditions_of(runtime.settings, Given()), max_columns=len(self.references) + 1)
        with scratch_folder() as folder, Computation(recipe, folder.resolve(), conditions) as computation:
            write_file(file := folder.resolve() / "rows.parquet", rows.to_batches(), columns)
            try:
                computation.run({recipe.input: Table(columns, [file], len(rows))})
                found = [batch.column(0).to_numpy() for batch in computation.batches()]
            except RecipeError as error:
                cause = (error.reason or error.message).partition("\n")[0]
                raise DefinitionError(
                    f"Only Tableau can work out this `row_filter`, so no rows are shown. {cause}"
                ) from None
        return np.unique(np.concatenate([np.empty(0, np.int64), *found]))

    def _answer(self, function: str, argument: str) -> str | None:
        user = formulas.literal(self._user)
        if function == "ISMEMBEROF":
            self.asks_for_groups = True
            names = (formulas.literal(encoded_group(group)) for group in self._groups)
            return f"({' OR '.join(f'LOWER({argument}) = LOWER({name})' for name in names) or 'FALSE'})"
        return {"USERNAME": user, "ISUSERNAME": f"({user} = ({argument}))"}.get(function)


def _with_partners(
    store: Store, snapshot: Snapshot, fields: Collection[TableField], rights: pa.Table | None
) -> pa.Table:
    """Each row's number and these fields, once for each of its partners in the tables that they are from."""
    layout, tables = snapshot.layout, {MAIN_TABLE, *(field.table for field in fields)}
    needed: list[Relationship] = []
    for each in reversed(layout.datasource.relationships):
        if each.table in tables:
            tables.add(each.to)
            needed.insert(0, each)
    wanted = [(field.table, field.column) for field in fields]
    wanted += [(each.to, key) for each in needed for key in each.on]
    wanted += [(each.table, key) for each in needed for key in each.on.values()]
    ids = {place: f"c{n}" for n, place in enumerate(dict.fromkeys(wanted))}

    def read(table: str) -> pa.Table:
        own, columns = layout.tables[table], [column for at, column in ids if at == table]
        whole = [rights] if table == ENTITLEMENTS else keys.batches(store, snapshot.of_table(table))
        # The first column keeps the number of rows, should no other be wanted.
        rows = pa.concat_tables(keys.key_of(each, own, [own.columns[0].name, *columns]) for each in whole)
        return rows.rename_columns(["first", *(ids[table, column] for column in columns)])

    def keyed(rows: pa.Table, table: str, key: Collection[str]) -> pa.Table:
        cells = [*(rows[ids[table, column]] for column in key), *rows.columns]
        return pa.table(cells, [*map(str, range(len(key))), *rows.column_names])

    rows = read(MAIN_TABLE)
    rows = rows.set_column(0, _NUMBER, pa.array(np.arange(len(rows), dtype=np.int64)))
    for each in needed:
        partners = keyed(read(each.table).remove_column(0), each.table, each.on.values())
        rows = keys.joined(keyed(rows, each.to, each.on), partners, len(each.on), "left outer")
        rows = rows.drop_columns([str(n) for n in range(len(each.on))])
    return rows.select([_NUMBER, *(ids[field.table, field.column] for field in fields)])
