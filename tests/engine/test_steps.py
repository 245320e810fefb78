"""Each step on its own, but for joins and `sql`."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

from builder.engine import batches
from builder.steps.step import KINDS
from tests.engine.support import refusal, run

SALES = {"Store": ["b", "a", "b", None], "Item": ["x", "y", "y", "x"], "Units": [1, 2, None, 4]}


def test_steps_report_their_rows_and_keep_the_order():
    outcome = run(
        SALES,
        {"filter": "[Units] > 1", "label": "Large"},
        {"filter": "[Nothing]", "off": True},
        {"calculate": {"Units": "[Units] * 10", "More": "[Units] + 1"}},
    )
    assert outcome.rows == [("a", "y", 20, 21), (None, "x", 40, 41)]
    assert list(map(str, outcome.reports)) == [
        "Step 1 (filter: Large): 4 rows in, 2 out",
        "Step 2 (filter): off",
        "Step 3 (calculate): 2 rows in, 2 out",
    ]


def test_names_stay_text_and_case_twins_stay_apart():
    odd = 'r"; DROP TABLE t --'
    outcome = run(
        {"id": [1, 1], "ID": [2, 3], odd: ["'", "'"]},
        {"calculate": {"Id": "[id] * 100 + [ID]"}},
        {"aggregate": {"iD": "SUM([Id])"}, "by": ["id", odd]},
    )
    assert outcome.cells == {"id": [1], odd: ["'"], "iD": [205]}


def test_columns_are_chosen_by_name_or_glob():
    table = {"Q1": [1], "Q2": [2], "Cost [EUR]": [3], "Why?": [4]}
    assert list(run(table, {"keep": ["Cost [EUR]", "Q*"]}).cells) == ["Cost [EUR]", "Q1", "Q2"]
    assert list(run(table, {"remove": ["Q?", "Why?"]}).cells) == ["Cost [EUR]"]
    assert run(table, {"rename": {"Q1": "Q2", "Q2": "Q1"}}).cells["Q1"] == [2]
    assert "No column matches `Z*`" in run(table, {"remove": "Z*"}).warnings


@pytest.mark.parametrize(
    ("step", "key", "words"),
    [
        ({"keep": ["Stor"]}, "keep", "Did you mean `Store`?"),
        ({"keep": "Z*"}, None, "No column matches `Z*`"),
        ({"rename": {"Store": "Item"}}, None, "two columns named `Item`"),
        ({"filter": "[Units] + 1"}, "filter", "must be true or false"),
        ({"aggregate": {"Store": "COUNT([Item])"}, "by": "Store"}, None, "two columns named `Store`"),
        ({"split_rows": "Units"}, "split_rows", "Only text"),
        ({"unpivot": "Z*"}, "unpivot", "No column matches"),
        ({"deduplicate": [], "order_by": "-Unit"}, "order_by", "Did you mean `Units`?"),
        (
            {"cast": {"Item": "integer"}},
            "cast",
            "such as `x`, `y`",
        ),
    ],
)
def test_a_fault_names_its_step_and_key(step, key, words):
    error = refusal(SALES, {"filter": "TRUE"}, step)
    assert (error.step, error.key) == (2, key)
    assert words in str(error) and "Step 2" in str(error)


def test_a_fault_in_a_formula_has_its_place():
    error = refusal(SALES, {"calculate": {"Fine": "1", "Wrong": "1 + [Unit]"}})
    assert (error.key, error.span) == ("Wrong", (4, 10))


def test_an_overflow_is_blamed_on_the_step_that_made_it():
    error = refusal(
        {"n": [2**62]}, {"calculate": {"n": "[n] * 4"}}, {"rename": {"n": "m"}}, {"deduplicate": []}
    )
    assert error.step == 1 and "too large" in error.reason
    error = refusal({"n": [2**62] * 2}, {"aggregate": {"most": "MAX([n])", "all": "SUM([n])"}})
    assert error.key == "all" and "too large" in error.reason


def test_integers_and_decimals_stay_exact():
    table = {"n": [2**53, 1], "d": [Decimal("0.10"), Decimal("0.20")]}
    assert run(table, {"aggregate": {"n": "SUM([n])", "d": "SUM([d])"}}).rows == [
        (2**53 + 1, Decimal("0.30"))
    ]
    assert "cannot hold" in str(refusal({"n": [2**53 + 1], "f": [0.5]}, {"unpivot": "*"}))


def test_a_sum_of_floats_does_not_depend_on_the_order_of_adding():
    numbers = np.random.default_rng(0).lognormal(0, 3, 5_000)
    step = {"aggregate": {"sum": "SUM([x])", "mean": "AVG([x])"}}
    assert run({"x": numbers}, step).rows == run({"x": np.sort(numbers)}, step).rows


def test_silent_nulls_are_counted():
    outcome = run({"t": ["1", "x", None, "y"]}, {"calculate": {"n": "INT([t])"}})
    assert outcome.cells["n"] == [1, None, None, None]
    assert "2 rows, such as `x`" in outcome.warnings


def test_cast_follows_the_rules_of_a_datasources_types():
    late = datetime(2024, 1, 1, 23, tzinfo=UTC)
    table = {"n": [" 02 ", "2.5"], "d": ["1.25", "3"], "m": ["Jan 2024", ""], "z": [late, None]}
    types = {"n": "integer", "d": "decimal", "m": "date", "z": "date"}
    outcome = run(table, {"cast": types, "on_bad_value": "null"})
    assert outcome.rows == [(2, Decimal("1.25"), date(2024, 1, 1), date(2024, 1, 2)), (None, 3, None, None)]
    assert "1 row, such as `2.5`" in outcome.warnings


def test_union_stacks_by_name_and_reports_gaps():
    other = {"n": [0.5], "Id ": [7], "code": [9], "blank": [None]}
    this = {"id": [1], "n": [2], "code": ["x"], "blank": [3]}
    outcome = run(this, {"union": ["other"], "source_column": "From"}, other=other)
    assert outcome.rows == [(1, 2.0, "x", 3, None, "input"), (None, 0.5, "9", None, 7, "other")]
    for words in "`other` lacks `id`", "differs only in letter case or spaces", "`code` became text":
        assert words in outcome.warnings
    twice = {"union": "input", "source_column": "From", "labels": ["one", "two"]}
    assert run({"n": [1, 2]}, twice).rows == [(1, "one"), (2, "one"), (1, "two"), (2, "two")]


def test_groups_come_in_the_order_of_their_first_rows():
    totals = {"aggregate": {"Units": "SUM([Units])"}}
    assert run(SALES, {**totals, "by": "Store"}).rows == [("b", 1), ("a", 2), (None, 4)]
    assert run(SALES, {"filter": "FALSE"}, totals).rows == [(None,)]
    spellings = {"Store": ["Ab", "x", "aB"], "Units": [1, 2, 3]}
    assert run(spellings, {**totals, "by": "Store", "ignore_case": "Store"}).rows == [("Ab", 4), ("x", 2)]


def test_unpivot():
    wide = {"k": ["a", "b"], "Jan": [1, None], "Feb": [2, 4]}
    step = {"unpivot": ["Jan", "Feb"], "names": "Month", "values": "n", "drop_empty": True}
    assert run(wide, step).cells == {"k": ["a", "a", "b"], "Month": ["Jan", "Feb", "Feb"], "n": [1, 2, 4]}
    several = {"unpivot": {"x": ["Jan", "Feb"], "y": ["k", ""]}, "labels": ["1", "2"]}
    assert run(wide, several).rows == [("1", 1, "a"), ("2", 2, None), ("1", None, "b"), ("2", 4, None)]


def test_pivot():
    step = {"pivot": "Store", "values": "SUM([Units])"}
    assert run(SALES, step).cells == {"Item": ["x", "y"], "a": [None, 2], "b": [1, None], "Null": [4, None]}
    listed = run(SALES, {**step, "by": [], "columns": ["b", "z"]})
    assert listed.cells == {"b": [1], "z": [None]}
    assert "left out (2 rows, such as `NULL`, `a`)" in listed.warnings
    assert run({"Store": ["a", "A"], "Units": [1, 2]}, step).cells == {"A": [2], "a": [1]}
    assert "column for `Item` is `Item-1`" in run({**SALES, "Store": ["Item"] * 4}, step).warnings
    assert "51 different values" in str(refusal({"Store": range(51), "Units": range(51)}, step))


def test_deduplicate():
    assert run(SALES, {"deduplicate": "Item", "order_by": "-Units"}).rows == [("a", "y", 2), (None, "x", 4)]
    assert run({"a": [None, 1, None, 1]}, {"deduplicate": []}).rows == [(None,), (1,)]


def test_split_rows():
    table = {"k": [1, 2, 3], "tags": ["b, a,", None, ""]}
    assert run(table, {"split_rows": "tags"}).rows == [(1, "b"), (1, " a"), (1, ""), (2, None), (3, "")]
    assert run(table, {"split_rows": "tags", "trim": True}).cells["tags"][1] == "a"


def test_fill_down():
    table = {"g": ["a", "b", "a", "b"], "t": [2, 1, 1, 2], "v": [None, 5, 7, None]}
    assert run(table, {"fill_down": "v"}).cells["v"] == [None, 5, 7, 7]
    assert run(table, {"fill_down": "v", "by": "g", "order_by": "t"}).cells["v"] == [7, 5, 7, 5]


def test_new_rows_over_each_rows_range():
    table = {"from": [date(2024, 1, 31), None], "to": [date(2024, 4, 1), None], "n": [5, 6]}
    step = {"new_rows": "from", "to": "to", "into": "Month", "unit": "month", "fill": "zero"}
    cells = run(table, step).cells
    assert cells["Month"] == [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31), None]
    assert cells["n"] == [5, 0, 0, 6]
    assert "limit" in str(refusal({"a": [0], "b": [10**12]}, {"new_rows": "a", "to": "b"}))


def test_new_rows_in_the_gaps():
    table = {"day": [4, 1, 6], "v": [None, "a", "c"]}
    outcome = run(table, {"new_rows": "day", "fill": "previous", "start": 0})
    assert outcome.cells == {"day": list(range(7)), "v": [None, "a", "a", "a", None, None, "c"]}


def test_a_long_recipe():
    assert run({"n": [0]}, *[{"calculate": {"n": "[n] + 1"}}] * 100).rows == [(100,)]


def test_reading_a_recipe_loads_nothing_that_only_computing_needs():
    script = (
        "import sys, builder; builder.Recipe(name='a', input='b', steps=[{'sql': 'x'}]); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "builder.steps.rows" in loaded
    assert not {"duckdb", "lark", "pyarrow"} & set(loaded.split())


def test_every_kind_of_step_computes_and_names_only_its_own_keys():
    for kind in KINDS.values():
        assert not kind.__abstractmethods__
        assert {*kind.column_keys, *kind.formula_keys, *kind.new_column_keys} <= set(kind.model_fields)


def test_one_column_can_fill_several_places_of_an_unpivot():
    groups = {"Number": ["n", "n", "f"], "Text": ["n", "t", ""]}
    outcome = run({"n": [1], "f": [0.5], "t": ["x"]}, {"unpivot": groups, "labels": ["a", "b", "c"]})
    assert outcome.rows == [("a", 1.0, "1"), ("b", 1.0, "x"), ("c", 0.5, None)]


def test_an_unpivot_keeps_its_order_over_many_batches(monkeypatch):
    monkeypatch.setattr(batches, "_MOST_ROWS_PER_BATCH", 10)
    cells = {"k": list(map(str, range(300))), "a": list(range(300)), "b": [None, -1] * 150}
    steps = {"unpivot": ["a", "b"]}, {"fill_down": "values"}
    expected = [row for n in range(300) for row in [(str(n), "a", n), (str(n), "b", -1 if n % 2 else n)]]
    assert run(cells, *steps).rows == expected
    assert [row[:2] for row in run(cells, steps[0]).rows] == [row[:2] for row in expected]


def test_an_unpivot_refuses_a_number_that_its_type_cannot_hold():
    assert refusal({"a": [2**62], "b": [Decimal("0.25")]}, {"unpivot": "*"}).step == 1
