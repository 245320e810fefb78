"""Warnings about uploads that are allowed, but are more often a slip than meant."""

import numpy as np
import pyarrow as pa

from builder.ingest.versions import Upload
from builder.model.containers.container import Container, column_differences
from builder.model.containers.rows import occurring, spread, telling_columns
from builder.model.wording import listing
from builder.store import Store

_SAMPLED_PARTS = 3
_SAMPLED_ROWS = 1000
_LEAST_SEARCHED_BYTES = 2 * 2**20
_SEARCHED_PER_BYTE = 24


def losses(old: Container, new: Upload) -> list[str]:
    """Of a put that drops most rows or most columns."""
    lacking, _, _ = column_differences(old, new.columns)
    lost = []
    if new.rows < old.rows / 2:
        lost.append(f"most of its rows (it had {old.rows:,}, and now has {new.rows:,})")
    if len(lacking) > len(old.columns) / 2:
        lost.append(f"most of its columns ({listing(lacking)})")
    if not lost:
        return []
    return [
        f"Container `{old.name}` loses {' and '.join(lost)}. "
        f"If that is a mistake, restore version {old.version}, and append or merge instead."
    ]


def repetition(store: Store, old: Upload, new: Upload, *, suspected: bool) -> str | None:
    """Of an append most of whose rows are there already.

    Unless that is `suspected`, only the newest rows are searched, so that a small append stays quick.
    """
    chosen = new.parts[:: max(1, len(new.parts) // _SAMPLED_PARTS)]
    sample = pa.concat_tables(spread(store.parts.read(part), _SAMPLED_ROWS) for part in chosen)
    budget = max(_LEAST_SEARCHED_BYTES, _SEARCHED_PER_BYTE * sum(part.size for part in new.parts))
    searched = []
    for part in reversed(old.parts):
        if budget < 0 and not suspected:
            break
        searched.append(part)
        budget -= part.files[0].size
    # A few columns are enough to clear most appends.
    for positions in telling_columns(sample), list(range(sample.num_columns)):
        found = np.zeros(sample.num_rows, bool)
        for part in searched:
            if not found.all():
                found |= occurring(sample.select(positions), store.parts.read(part, positions))
        if found.mean() <= 0.5:
            return None
    share = "all" if found.all() and sample.num_rows == new.rows else "most or all"
    which = "the appended row" if new.rows == 1 else f"{share} of the {new.rows:,} appended rows"
    return (
        f"The container already had {which}, and duplicates count twice. "
        "To replace rows that are delivered again, merge instead."
    )
