"""Tables and columns as users give and get them."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import pandas as pd
import pyarrow as pa

from builder.model.definitions.layout import Layout
from builder.model.errors import BuilderError, DefinitionError

Codes = Sequence[str] | str | None
Key = Sequence[str] | str | None

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Integers and booleans get pandas' nullable types, since a float would round a large id."""
    return table.to_pandas(types_mapper=_NULLABLE.get)


def output_frame(rows: pa.Table, layout: Layout) -> pd.DataFrame:
    """Of staged rows, whose columns are named by their position."""
    return to_frame(rows.rename_columns([column.name for column in layout.columns]))


def key_frame(keys: Any) -> Any:
    """{column: [values]} as a frame, in which no None turns integers into floats. Other data as it is."""
    if not isinstance(keys, Mapping):
        return keys
    columns = {
        name: list(cells) if pd.api.types.is_list_like(cells) else [cells] for name, cells in keys.items()
    }
    if len({len(cells) for cells in columns.values()}) != 1:
        raise DefinitionError(
            "Give at least one key column, with the same number of values in each column. The values at the "
            "same position form one key. Nothing was removed."
        )
    return pd.DataFrame(columns, dtype=object)


def column_list(names: Iterable[str] | str | None) -> list[str]:
    if names is None:
        return []
    listed = list(names) if pd.api.types.is_list_like(names) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise DefinitionError("`by` must be a column's name, or a list of names. Nothing was stored.")
    return list(map(str, listed))


def require_row_limit(rows: int) -> None:
    if not (isinstance(rows, Integral) and rows >= 0):
        raise BuilderError(f"`rows` must be a whole number from 0 up, not {rows!r}.")
