"""The one Arrow type in which each column type is stored."""

from collections.abc import Iterable
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from builder.model.types.columns import DECIMAL_DIGITS, Column

_PLAIN = {
    "string": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
}
_YEARS_IN_DAYS = (date.min - date(1970, 1, 1)).days, (date.max - date(1970, 1, 1)).days + 1


def arrow_type(column: Column) -> pa.DataType:
    if column.type == "decimal":
        return pa.decimal128(DECIMAL_DIGITS, column.scale)
    if column.type == "datetime":
        return pa.timestamp("us", "UTC" if column.zoned else None)
    return _PLAIN[column.type]


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema([(column.name, arrow_type(column)) for column in columns])


def without_far_dates(cells: pa.Array) -> pa.Array:
    """With NULL outside the years 1 to 9999, and the same array if it has none. Its type is a stored one."""
    is_date = pa.types.is_date(cells.type)
    numbers = cells.view(pa.int32() if is_date else pa.int64())
    first, end = (days * (1 if is_date else 86_400 * 10**6) for days in _YEARS_IN_DAYS)
    if all(each is None or first <= each < end for each in pc.min_max(numbers).as_py().values()):
        return cells
    return pc.if_else(pc.or_(pc.less(numbers, first), pc.greater_equal(numbers, end)), None, cells)


def without_idle_words(cells: pa.Array) -> pa.Array:
    """If the cells are dictionary-encoded, the dictionary keeps only the values that they have."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    used = cells.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, cells.dictionary.take(used.dictionary))
