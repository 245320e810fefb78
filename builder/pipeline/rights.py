"""The rights that have been revoked since a version was pinned."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from builder.engine.joins import among
from builder.model.definitions.datasource import MAIN_TABLE, Checks, Datasource, Source
from builder.model.definitions.related import ENTITLEMENTS, Entitlements
from builder.model.definitions.resolving import resolve
from builder.model.errors import DefinitionError
from builder.pipeline import keys
from builder.pipeline.planning import Snapshot
from builder.pipeline.staging.slices import row_hashes
from builder.store import Store


@dataclass(frozen=True)
class Revoked:
    """Rows of a pinned table of entitlements that its container no longer has. No output may hold them."""

    rights: pa.Table

    @property
    def digest(self) -> str:
        """Empty if there are none."""
        return (
            f"{int(row_hashes(self.rights.combine_chunks().to_batches()[0]).sum()):x}" if self.rights else ""
        )

    def without(self, rows: pa.Table) -> pa.Table:
        return rows.filter(~among(rows, self.rights)) if self.rights else rows


NONE_REVOKED = Revoked(pa.table({}))


def revoked(store: Store, snapshot: Snapshot) -> Revoked:
    """Raises `DefinitionError` if the present rights cannot be read, since then none may be sent."""
    if (layout := snapshot.layout.related.get(ENTITLEMENTS)) is None:
        return NONE_REVOKED
    if (rights := _present_definition(store, snapshot.layout.datasource)) is None:
        return Revoked(keys.all_rows(store, snapshot.of_table(ENTITLEMENTS)))
    if (present := store.containers.find(rights.container)) is None:
        raise DefinitionError(
            f"Container `{rights.container}` has been deleted, so it is not known which of its rights still "
            "hold. Nothing was published."
        )
    if present.id == layout.container(ENTITLEMENTS).id and rights == snapshot.layout.datasource.entitlements:
        return NONE_REVOKED
    names = rights.table.columns or []
    published = [column.replace(name=name) for name, column in zip(names, layout.columns, strict=True)]
    definition = layout.datasource.replace(
        sources=[Source(container=rights.container, label=ENTITLEMENTS, dimensions=names)],
        types={column.name: column.type for column in published},
        checks=Checks(),
    )
    newer = resolve(definition, {rights.container: present}, published, ENTITLEMENTS)
    old, new = (keys.all_rows(store, Snapshot(snapshot.inputs, each, {})) for each in (layout, newer))
    return Revoked(old.filter(~among(*keys.alike(folded(old), folded(new), old.num_columns))))


def _present_definition(store: Store, pinned: Datasource) -> Entitlements | None:
    """The saved one, which may name another container or other columns, with its key in the pinned order.

    None if it is about another key, since it then confirms none of the pinned rights.
    """
    earlier = pinned.entitlements
    assert earlier
    saved = store.definitions.find(pinned.name)
    if saved is None or (rights := saved.entitlements) is None or rights == earlier:
        return earlier
    ours, theirs = [
        (each.to or MAIN_TABLE, set(each.table.pairs), len(each.table.columns or ()))
        for each in (rights, earlier)
    ]
    if ours != theirs:
        return None
    return rights.replace(on={key: rights.table.pairs[key] for key in earlier.table.pairs})


def folded(rights: pa.Table) -> pa.Table:
    """With the user, who is the first column, in lower case."""
    return rights.set_column(0, "0", pc.utf8_lower(rights["0"]))
