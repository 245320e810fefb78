"""The only code that unpickles. It runs as a program of its own, and nothing imports it.

Given a pickled frame and a path, it writes Parquet there and prints the warnings or the error as JSON.
"""

import json
import sys
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow.parquet as pq
from pandas.compat import pickle_compat

from builder import readers
from builder.model.errors import ReadError
from builder.model.reading import ReadOptions
from builder.model.types.arrow import arrow_schema

_BUILTINS = "bytearray complex frozenset set slice"
_SIZED = " ".join(f"{kind}{bits}Dtype" for kind in ("Int", "UInt", "Float") for bits in (8, 16, 32, 64))
# By package, since pandas and NumPy move their classes between modules from one version to the next.
_ALLOWED = {
    "builtins": _BUILTINS,
    "__builtin__": _BUILTINS,
    "_codecs": "encode",
    "bson": "Binary Decimal128 FixedOffset Int64 ObjectId",
    "datetime": "date datetime time timedelta timezone",
    "dateutil": "tzoffset tzutc",
    "decimal": "Decimal",
    "numpy": "dtype ndarray scalar _frombuffer _reconstruct",
    "pandas": f"""
        DataFrame Series BlockManager SingleBlockManager _unpickle_block __pyx_unpickle_NDArrayBacked
        Index CategoricalIndex DatetimeIndex Float64Index Int64Index UInt64Index IntervalIndex MultiIndex
        PeriodIndex RangeIndex TimedeltaIndex _new_Index _new_DatetimeIndex _new_IntervalIndex
        _new_TimedeltaIndex ArrowExtensionArray ArrowStringArray BooleanArray Categorical DatetimeArray
        FloatingArray IntegerArray IntervalArray PeriodArray SparseArray StringArray TimedeltaArray
        ArrowDtype BooleanDtype CategoricalDtype DatetimeTZDtype IntervalDtype PeriodDtype SparseDtype
        StringDtype {_SIZED} BlockIndex IntIndex NA Interval Period Timedelta Timestamp _nat_unpickle
        __nat_unpickle _timedelta_unpickle _unpickle_timestamp __pyx_unpickle_IntervalMixin
        Nano Micro Milli Second Minute Hour Day BusinessDay Week MonthBegin MonthEnd BusinessMonthBegin
        BusinessMonthEnd QuarterBegin QuarterEnd YearBegin YearEnd
    """,
    "pyarrow": "_restore_array chunked_array decimal128 py_buffer timestamp type_for_alias",
    "pytz": "FixedOffset _UTC _p",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
}


class _Unpickler(pickle_compat.Unpickler):
    """Takes only what frames are made of. That guards against accidents; it is not a sandbox."""

    def find_class(self, module: str, name: str) -> Any:
        if module in ("builtins", "__builtin__") and name == "getattr":
            return _zone_loader
        if name not in _ALLOWED.get(module.partition(".")[0], "").split():
            raise _foreign(f"{module}.{name}")
        return super().find_class(module, name)


def _zone_loader(owner: object, name: str) -> Any:
    """Stands in for `getattr`, which frames need for time zones alone."""
    if owner is not ZoneInfo or name != "_unpickle":
        raise _foreign(name)
    return lambda key, _from_cache: ZoneInfo(key)


def _foreign(name: str) -> ReadError:
    return ReadError(
        f"It needs `{name}`, which is not part of a plain DataFrame. Load it in Python yourself, and pass "
        "the DataFrame to ws.containers.put."
    )


def _load(path: Path) -> pd.DataFrame | pd.Series:
    try:
        with path.open("rb") as file:
            frame = _Unpickler(file).load()
    except ReadError:
        raise
    except Exception as error:  # Bytes that are no pickle can raise anything.
        raise ReadError(
            f"It is not a pickle that pandas {pd.__version__} can load ({error!r:.200})."
        ) from None
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise ReadError(f"It holds a {type(frame).__name__}, not a pandas frame.")
    return frame


def _convert(source: Path, target: Path) -> list[str]:
    with (
        readers.read(_load(source), ReadOptions()) as table,
        pq.ParquetWriter(target, arrow_schema(table.columns)) as writer,
    ):
        for batch in table.batches:
            writer.write_batch(batch)
        return table.report().warnings


if __name__ == "__main__":
    try:
        print(json.dumps({"warnings": _convert(*map(Path, sys.argv[1:]))}))
    except ReadError as error:
        print(json.dumps({"error": str(error)}))
