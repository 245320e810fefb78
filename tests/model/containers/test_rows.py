from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from builder.engine.joins import among
from builder.ingest.common_rows import common_rows
from builder.model.containers.rows import Edit, net, paired, repeated_keys

ROWS = st.lists(
    st.tuples(st.sampled_from([None, "", "a", "b"]), st.sampled_from([None, 0.0, 1.5])), max_size=12
)


def table(rows):
    texts, numbers = zip(*rows, strict=True) if rows else ((), ())
    return pa.table([pa.array(texts, pa.string()), pa.array(numbers, pa.float64())], ["text", "number"])


def listed(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@settings(max_examples=60)
@given(ROWS, ROWS)
def test_rows_compare_as_python_tuples_do(old, new):
    removed, added = net(table(old), table(new))
    assert Counter(listed(removed)) == Counter(old) - Counter(new)
    assert Counter(listed(added)) == Counter(new) - Counter(old)
    assert among(table(old), table(new)).tolist() == [row in new for row in old]
    if old and new:
        kept, places = common_rows(table(old), table(new))
        assert [old[n] for n in kept] == [new[n] for n in places]
        assert (np.diff(kept) > 0).all() and (np.diff(places) > 0).all()


def test_both_zeros_are_one_key():
    zero, negative = pa.table({"n": [0.0]}), pa.table({"n": [-0.0]})
    assert among(zero, negative).all() and paired(zero, negative) == 1
    assert repeated_keys(pa.concat_tables([zero, negative])).tolist() == [0]
    assert str(net(zero, negative)[1]["n"][0]) == "-0.0"  # As rows they differ, since their text does.


def test_a_row_that_moves_far_does_not_hide_the_others():
    kept, _ = common_rows(pa.table({"n": range(100)}), pa.table({"n": [99, *range(40), -1, *range(45, 99)]}))
    assert kept.tolist() == [*range(40), *range(45, 99)]


def test_two_edits_fold_into_one():
    first = Edit(np.array([1]), np.array([0, 3]), pa.table({"n": [10, 11]}))
    second = Edit(np.array([0, 2]), np.array([1]), pa.table({"n": [12]}))
    both = first.then(second, 4)
    rows = [0, 1, 2, 3, *both.inserted["n"].to_pylist()]
    assert [rows[n] for n in both.apply(np.arange(4), 4)] == [0, 12, 11, 3]
