"""How a datasource's tables fit each other, judged by their first rows as they would be published."""

from typing import NamedTuple

import pyarrow as pa

from builder.engine.joins import among
from builder.model.containers.container import Container
from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.findings import MOST_EXAMPLES
from builder.model.recipes.previews import KeySuggestion
from builder.model.recipes.reports import KeyCount, Matches, Side
from builder.pipeline import keys
from builder.pipeline.planning import Snapshot
from builder.pipeline.staging.slices import decoded
from builder.store import Store
from builder.workspace.containers.frames import output_frame

MOST_ROWS = 1_000_000
_SUGGESTING_ROWS = 100_000
_SHOWN_ROWS = 100


class TableMatches(NamedTuple):
    matches: Matches
    """The table above is on the left. The right side's multiplied keys are those that it has twice."""
    sampled: bool


def key_suggestions(store: Store, snapshot: Snapshot, container: Container) -> dict[str, list[KeySuggestion]]:
    """For each table, the keys by which the container could hang from it."""
    from builder.recipes.previews import suggest_keys  # It brings DuckDB, which is slow to load.

    names, parts = [column.name for column in container.columns], container.first_parts(MOST_ROWS)
    if not parts:
        return {}
    read = (decoded(store.parts.read(part, range(len(names)))) for part in parts)
    right, found = pa.concat_tables(read, promote_options="permissive").rename_columns(names), {}
    for name, layout in snapshot.layout.tables.items():
        if name != ENTITLEMENTS:
            roles = ("dimension", "variable", *(() if name == MAIN_TABLE else ("metric",)))
            offered = [column.name for column in layout.columns if column.role in roles]
            rows, _ = _first_rows(store, snapshot.of_table(name), _SUGGESTING_ROWS)
            found[name] = suggest_keys(keys.key_of(rows, layout, offered).rename_columns(offered), right)
    return found


def matches(store: Store, snapshot: Snapshot, table: str) -> TableMatches:
    """By the rules with which a run checks the keys."""
    relationship = next(each for each in snapshot.layout.datasource.relationships if each.table == table)
    above, below = snapshot.of_table(relationship.to), snapshot.of_table(table)
    (left, left_cut), (right, right_cut) = (_first_rows(store, each, MOST_ROWS) for each in (above, below))
    theirs, own = keys.alike(
        keys.key_of(left, above.layout, list(relationship.on)),
        keys.key_of(right, below.layout, list(relationship.on.values())),
        len(relationship.on),
    )
    lone_left, lone_right = (
        left.filter(~among(theirs, own.drop_null())),
        right.filter(~among(own, theirs.drop_null())),
    )
    twice = keys.repeated(own.append_column(keys.ROWS, pa.repeat(1, len(own))).drop_null())
    counts = twice[keys.ROWS].to_pylist()
    repeated = [
        KeyCount(key=k, rows=n) for k, n in zip(keys.examples(twice, MOST_EXAMPLES), counts, strict=False)
    ]
    found = Matches(
        Side(rows=len(left), unmatched=len(lone_left)),
        Side(rows=len(right), unmatched=len(lone_right), multiplied=sum(counts), multiplied_keys=repeated),
        output_frame(lone_left[:_SHOWN_ROWS], above.layout),
        output_frame(lone_right[:_SHOWN_ROWS], below.layout),
    )
    return TableMatches(found, left_cut or right_cut)


def _first_rows(store: Store, snapshot: Snapshot, most: int) -> tuple[pa.Table, bool]:
    """And whether there are more."""
    found, rows = [], 0
    for batch in keys.batches(store, snapshot):
        found.append(keys.numbered(batch))
        if (rows := rows + len(batch)) > most:
            break
    return pa.concat_tables(found)[:most], rows > most
