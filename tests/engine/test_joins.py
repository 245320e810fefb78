import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.engine.joins import among, highest_of_equal_rows, occurring, partners, places_by_key

CELLS = {
    pa.string(): ["", "a", "A", "a ", "a\0b"],
    pa.dictionary(pa.int32(), pa.string()): ["a", "b"],
    pa.int64(): [-(2**63), 0, 2**53, 2**53 + 1, 2**63 - 1],
    pa.float64(): [0.0, -0.0, 0.1, float("inf"), float("nan")],
    pa.decimal128(18, 2): [Decimal("0.10"), Decimal("-9999999999999999.99")],
    pa.decimal128(38, 9): [Decimal("1e28"), Decimal("1e-9")],
    pa.bool_(): [False, True],
    pa.date32(): [date.min, date.max],
    pa.timestamp("us"): [datetime.min, datetime.max],
    pa.timestamp("us", "UTC"): [datetime(2025, 10, 26, hour, 30, tzinfo=UTC) for hour in (0, 1)],
    pa.null(): [],
}


@st.composite
def two_tables(draw):
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=3))
    rows = st.lists(st.tuples(*(st.sampled_from([None, *CELLS[kind]]) for kind in kinds)), max_size=8)

    def table(rows):
        columns = [pa.array([row[n] for row in rows], kind) for n, kind in enumerate(kinds)]
        return pa.table(columns, ["place", '.a"', "place"][: len(kinds)])

    return [(some, table(some)) for some in (draw(rows), draw(rows))]


@settings(max_examples=100, deadline=None)
@given(two_tables())
def test_rows_are_joined_as_python_tuples_compare(tables):
    (old, first), (new, second) = tables
    assert among(first, second).tolist() == occurring(first, second).tolist() == [row in new for row in old]

    places = {row: [n for n, other in enumerate(old) if other == row] for row in old}
    highest = highest_of_equal_rows(first, np.arange(len(old)))
    assert highest.tolist() == [places[row][-1] for row in old]
    unique = list(places)
    keys = first.take(pa.array([found[0] for found in places.values()], pa.int64()))
    assert places_by_key(keys, second).tolist() == [unique.index(r) if r in places else -1 for r in new]
    assert partners(first, second).tolist() == [places[r].pop(0) if places.get(r) else -1 for r in new]


def test_rows_of_many_columns_are_told_apart():
    wide = pa.table({str(n): [n, n + 1] for n in range(1_200)})
    other = wide.set_column(0, "0", [[1, 0]])
    assert not among(wide, other).any() and partners(wide, wide.take([1])).tolist() == [1]


def test_threads_do_not_see_each_others_tables():
    def place(n):
        return partners(pa.table({"n": range(n + 1)}), pa.table({"n": [n]}))[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(place, range(40))) == list(range(40))


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_duckdb_is_loaded_when_it_is_needed_and_survives_a_fork():
    script = """
import os, signal, sys, pyarrow as pa
from builder.engine.joins import among
rows = pa.table({"a": [1], "b": [2]})
assert not among(rows, pa.table({"a": [1], "b": [3]})).any() and "duckdb" not in sys.modules
assert among(rows, rows).all()
child = os.fork()
signal.alarm(60)
assert among(rows, rows).all()
sys.exit(child and os.waitpid(child, 0)[1] != 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
