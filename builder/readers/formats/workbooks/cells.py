"""A workbook's values as the text that inference reads, one by one or a column at a time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.types.numbers import STORED

_WITHOUT_EXPONENT = 1e-4, 1e9
"""Between these, Arrow writes a number as Python does."""


def text_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) <= 2**53 else f"{STORED}{value!r}"
    if isinstance(value, datetime):
        return value.isoformat(" ")
    return str(value).lower()


def texts_of(values: Sequence[object]) -> pa.Array:
    """`text_of` each value, and NULL for an empty one."""
    kinds = set(map(type, values))
    if float not in kinds:
        texts = values if kinds == {str} else map(text_of, values)
        return pa.array([text or None for text in texts], pa.string())
    floats = values if kinds == {float} else [value if type(value) is float else 0 for value in values]
    numbers, (least, most) = np.fromiter(floats, float, len(floats)), _WITHOUT_EXPONENT
    marks = pa.array(["", STORED]).take((numbers != np.rint(numbers)).view(np.int8))
    texts = pc.binary_join_element_wise(marks, pa.array(numbers).cast(pa.string()), "")
    is_other = ~((least <= np.abs(numbers)) & (np.abs(numbers) < most))
    others = pa.array([text_of(values[i]) or None for i in np.flatnonzero(is_other).tolist()], pa.string())
    return pc.replace_with_mask(texts, is_other, others) if len(others) else texts
