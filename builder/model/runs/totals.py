"""A column's total as Arrow finds it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.runs.tallies import Total
from builder.model.types.columns import Column


def total(cells: pa.Array, column: Column) -> Total:
    filled = len(cells) - cells.null_count
    if column.type != "float":
        return Total(filled=filled, sum=str(pc.sum(_with_room(cells, column)).as_py() or 0))
    numbers = cells.drop_null().to_numpy()
    with np.errstate(all="ignore"):
        if not np.isfinite(magnitude := np.abs(numbers).sum()):
            numbers = numbers[np.isfinite(numbers)]
            magnitude = np.abs(numbers).sum()
        return Total(filled=filled, sum=repr(float(numbers.sum())), magnitude=float(magnitude))


def _with_room(cells: pa.Array, column: Column) -> pa.Array:
    """In a type that holds their sum. Arrow widens that of decimals by itself."""
    if cells.type == pa.int64():
        largest = max(abs(end.as_py() or 0) for end in pc.min_max(cells).values())
        if largest * len(cells) < 2**63:
            return cells
    return cells if pa.types.is_decimal128(cells.type) else cells.cast(pa.decimal128(38, column.scale))
