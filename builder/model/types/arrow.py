"""The one Arrow type in which each column type is stored."""

from collections.abc import Iterable

import pyarrow as pa

from builder.model.types.columns import DECIMAL_DIGITS, Column

_PLAIN = {
    "string": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
}


def arrow_type(column: Column) -> pa.DataType:
    if column.type == "decimal":
        return pa.decimal128(DECIMAL_DIGITS, column.scale)
    if column.type == "datetime":
        return pa.timestamp("us", "UTC" if column.zoned else None)
    return _PLAIN[column.type]


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema([(column.name, arrow_type(column)) for column in columns])


def without_idle_words(cells: pa.Array) -> pa.Array:
    """If the cells are dictionary-encoded, the dictionary keeps only the values that they have."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    used = cells.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, cells.dictionary.take(used.dictionary))
