"""What the entitlements let one user see, worked out here as Tableau should."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from builder.engine.joins import among
from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.errors import DefinitionError
from builder.model.runs.tallies import Tally, combined
from builder.model.wording import count
from builder.pipeline import keys
from builder.pipeline.planning import Snapshot
from builder.pipeline.rights import folded
from builder.pipeline.staging.slices import totals
from builder.store import Store
from builder.workspace.containers.frames import output_frame


@dataclass(frozen=True)
class UserView:
    """What the entitlements let one user see of the main table."""

    user: str
    rights: pd.DataFrame
    """The user's rows in the table of entitlements."""
    rows: int
    total_rows: int
    sums: dict[str, str]
    """Of each metric, over the rows that the user sees."""
    head: pd.DataFrame
    """The first of those rows."""
    other_filter: bool
    """Whether a `row_filter` may hide more. Only Tableau can work that out."""

    def __str__(self) -> str:
        seen = f"`{self.user}` has {count(len(self.rights), 'right')} and sees {self.rows:,} of "
        seen += f"{count(self.total_rows, 'row')}."
        return f"{seen} The `row_filter` may hide some of those." if self.other_filter and self.rows else seen

    def __repr__(self) -> str:
        return f"<UserView {self}>"


def view_as(store: Store, snapshot: Snapshot, user: str, most: int) -> UserView:
    """Follows the user's rights up the tree, to the rows of the main table that they reach."""
    main = snapshot.layout
    if ENTITLEMENTS not in main.related:
        raise DefinitionError(
            f"`{main.datasource.name}` has no `entitlements`, so it has no rights to look up."
        )
    relationships = {each.table: each for each in main.datasource.relationships}
    rights = keys.all_rows(store, snapshot.of_table(ENTITLEMENTS))
    rights = rights.filter(pc.equal(folded(rights)["0"], pc.utf8_lower(pa.scalar(user))))

    def reached(rows: pa.Table, table: str, allowed: pa.Table) -> pa.Table:
        """Those rows of the table above `table` that have a partner among its `allowed` ones."""
        relationship = relationships[table]
        theirs = keys.key_of(rows, main.tables[relationship.to], list(relationship.on))
        own = keys.key_of(allowed, main.related[table], list(relationship.on.values())).drop_null()
        return rows.filter(among(*keys.alike(theirs, own, len(relationship.on))))

    table, allowed = ENTITLEMENTS, rights
    while (above := relationships[table].to) != MAIN_TABLE:
        table, allowed = above, reached(keys.all_rows(store, snapshot.of_table(above)), table, allowed)
    head, tallies, total = keys.no_rows(main), [], 0
    for rows in keys.batches(store, snapshot):
        seen, total = reached(rows, table, allowed), total + len(rows)
        tallies += [Tally(rows=len(batch), totals=totals(batch, main.columns)) for batch in seen.to_batches()]
        head = pa.concat_tables([head, seen[: most - len(head)]])
    tally = combined(tallies)
    sums = {name: str(total) for name, total in tally.totals.items()}
    own = output_frame(rights, main.related[ENTITLEMENTS])
    return UserView(
        user, own, tally.rows, total, sums, output_frame(head, main), bool(main.datasource.row_filter)
    )
