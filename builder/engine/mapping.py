"""Applies a mapping, for the `map` step and for a datasource's `mappings`."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from builder.model.definitions.mappings import UnknownValue, by_number
from builder.model.types.casting import convert
from builder.model.types.columns import NUMERIC, Column

_TEXT = Column(name="", type="string")


def as_text(cells: pa.Array, source: Column, zone: str) -> pa.Array:
    """Cells of any type as a mapping lists them."""
    return convert(cells, source, _TEXT, zone, strict=False).cells


class Mapper:
    def __init__(self, entries: dict[str, str], zone: str) -> None:
        self._entries, self._zone = entries, zone
        self._raw = pa.array(list(entries), pa.string())
        self._clean = pa.array(list(entries.values()), pa.string())

    def apply(
        self, cells: pa.Array, rows: pa.Array, source: Column
    ) -> tuple[pa.Array, pa.Array, Counter[str]]:
        """Different values as text, their clean values or else NULL, and the `rows` of the unknown ones.

        The number 1.5 is also under `1.50`.
        """
        text = as_text(cells, source, self._zone)
        mapped = self._clean.take(pc.index_in(text, self._raw))
        if source.type in NUMERIC and mapped.null_count > text.null_count:
            entries = by_number(self._entries)
            found = [entries.get(Decimal(value)) for value in text.to_pylist()]
            mapped = pc.coalesce(mapped, pa.array(found, pa.string()))
        unknown = Counter[str]()
        lacking = pa.table([text, rows], ["value", "rows"]).filter(mapped.is_null())
        for value, times in zip(*lacking.to_pydict().values(), strict=True):
            unknown[value] += times
        return text, mapped, +unknown


@dataclass(frozen=True)
class Unknown:
    """The values of a column that a `map` step does not know."""

    column: str
    mapping: str
    counted: Counter[str]
    """The rows of each."""
    known: dict[str, str]

    def commonest(self, most: int | None = None, *, suggest: bool = True) -> list[UnknownValue]:
        from builder.model.definitions.spellings import with_suggestions

        values = [
            UnknownValue(column=self.column, mapping=self.mapping, value=value, rows=rows)
            for value, rows in self.counted.most_common(most)
        ]
        return with_suggestions(values, self.known) if values and suggest else values
