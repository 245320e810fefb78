"""Columns and their types."""

from typing import Literal, get_args

from builder.model.base import Frozen

TypeName = Literal["string", "integer", "float", "decimal", "boolean", "date", "datetime"]
TYPE_NAMES: tuple[TypeName, ...] = get_args(TypeName)
NUMERIC = frozenset({"integer", "float", "decimal"})

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = get_args(DecimalMark)
DateOrder = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
Written = DecimalMark | DateOrder | Literal["sides", "flags"]

EXACT_IN_FLOAT = 2**53
DECIMAL_DIGITS = 18
"""The widest decimal that file version 2 of Hyper can hold."""


class Column(Frozen):
    """A named, typed column."""

    name: str
    type: TypeName
    scale: int = 0
    """Decimal places of a `decimal`."""
    zoned: bool = False
    """Whether a `datetime` is an instant, stored in UTC, rather than a reading of a clock."""
    written: tuple[Written, ...] = ()
    """For a `string`: how its uploads found that its numbers or dates are written. See `Notation`."""

    @property
    def label(self) -> str:
        return f"decimal({self.scale} places)" if self.type == "decimal" else self.type


def stored_alike(first: Column, second: Column) -> bool:
    return (first.type, first.scale, first.zoned) == (second.type, second.scale, second.zoned)


class StoredColumn(Column):
    """A container's column, with what type rules need to know about its cells without reading them."""

    filled: int = 0
    """Cells that are not NULL."""
    digits: int = 0
    """Most digits before the point in any number."""
    places: int = 0
    """Most decimal places that any number needs, numbers written as text included."""
    timed: bool = False
    """Whether any value has a time of day."""
    shown: dict[str, int] = {}
    """For a `string`: its cells that say something about its `Notation`, counted by what they say."""


class BadCell(Frozen):
    """A cell that does not fit its column."""

    source: str
    """The file or the container."""
    sheet: str | None = None
    row: int | None
    """From 1: as in the file, or among the container's data rows. None for an unpivoted column's label."""
    column: str
    value: str
    reason: str
    output: str | None = None
    """In a run, the output column that it was to fill."""
