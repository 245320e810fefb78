"""A refresh computes only the shares that changed, and gives what one run on all rows gives."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import builder
from builder.engine import context
from builder.recipes.shares import Head
from builder.store.containers import parts
from builder.workspace import clean_up

pytestmark = pytest.mark.filterwarnings("ignore::builder.QuestionWarning")

KEYS = ["a", "A", "b", "c ", "c", "d", "e,f", None]
ROW_WISE = [
    {"filter": "[n] <> 3"},
    {"calculate": {"x": "[x] / [n]", "t": "STR(INT([t]))"}},
    {"cast": {"t": "integer"}, "on_bad_value": "null"},
    {"split_rows": "k"},
    {"check": "[n] < 3"},
    {"filter": "FALSE", "off": True},
    {"union": ["more"]},
    {"union": ["more", "facts"], "source_column": "from"},
    {"lookup": "names", "on": "k"},
    *({"join": "prices", "on": "k", "how": how} for how in ("inner", "left", "semi", "anti", "left_only")),
    {"join": "names", "on": "k", "ignore_case": "k"},
    {"join": "names", "on": "k"},
]
SUMS = {
    "n": "SUM([n])",
    "x": "SUM([x]) / SUM([n] - 2)",
    "mean": "AVG([x]) + AVG([n])",
    "cost": "SUM([cost])",
    "rows": "COUNT([t])",
    "lost": "SUM(INT([t]))",
    "first": "MIN([day])",
    "last": "MAX([k])",
    "same": "ATTR([n])",
    "one": "1",
    "ratio": "ROUND(ROUND(SUM([x]) / SUM([n] - 1), 3), 2)",
}
ENDS = [
    [],
    [{"aggregate": SUMS, "by": "k"}],
    [{"aggregate": SUMS}],
    [{"aggregate": {"n": "SUM([n])"}, "by": ["k", "day"], "ignore_case": "k"}, {"deduplicate": "n"}],
    [{"aggregate": {"n": "COUNTD([n])", "x": "MEDIAN([x])"}, "by": "k"}],
    [{"deduplicate": ["k", "n"]}, {"lookup": "names", "on": "k"}],
    [{"join": "prices", "on": "k", "how": "full"}],
]


def facts(dice, ids):
    def some(*values):
        return [dice.choice([*values, None]) for _ in ids]

    return pa.table(
        {
            "id": list(ids),
            "k": pa.array(some(*KEYS), pa.string()),
            "n": pa.array(some(0, 1, 2, 3, 2**40), pa.int64()),
            "x": pa.array(some(0.1, -2.5, 1e6 + 0.3), pa.float64()),
            "t": pa.array(some("1", "22", "x1", "x2"), pa.string()),
            "day": pa.array(some(date(2025, 1, 1), date(2024, 2, 29)), pa.date32()),
            "cost": pa.array(some(Decimal("1.25"), Decimal("-0.10")), pa.decimal128(9, 2)),
        }
    )


def prices(dice):
    return pa.table({"k": dice.choices([*KEYS[:5], "z"], k=5), "price": [1.5, 2, 3, 4, 5]})


@pytest.fixture
def stored(ws, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 20)
    monkeypatch.setattr(parts, "LEAST_EDITED_BYTES", 0)
    dice = random.Random(0)
    ws.containers.put("facts", facts(dice, range(70)))
    ws.containers.put("more", facts(dice, range(1000, 1030)).drop_columns("day"))
    ws.containers.put("names", pa.table({"k": ["a", "b", "c", "y"], "name": list("1234")}))
    ws.containers.put("prices", prices(dice))
    return ws


@pytest.fixture
def computed(monkeypatch):
    """The rows of each share that is computed."""
    rows, compute = [], Head.result_of

    def counting(head, share, *more):
        rows.append(share.rows)
        return compute(head, share, *more)

    monkeypatch.setattr(Head, "result_of", counting)
    return rows


def outcome(ws, name):
    container = ws.containers.get(name)
    rows = [row for batch in ws.containers.batches(container) for row in batch.to_pylist()]
    counts = [(step.rows_in, step.rows_out) for step in container.derivation.steps]
    findings = [f.replace(container=None) for f in container.findings]
    return container.columns, rows, counts, findings


@pytest.mark.parametrize("seed", range(14))
def test_refreshes_equal_one_run_on_all_rows(stored, monkeypatch, seed):
    ws, dice = stored, random.Random(seed)
    steps = [*dice.sample(ROW_WISE, dice.randint(1, 3)), *ENDS[seed % len(ENDS)]]
    changes = [
        lambda: ws.containers.append("facts", facts(dice, dice.sample(range(100, 999), 12))),
        lambda: ws.containers.merge("facts", facts(dice, dice.sample(range(70), 3)), by="id"),
        lambda: ws.containers.remove("facts", {"id": dice.sample(range(70), 9)}),
        lambda: ws.containers.append("more", facts(dice, range(2000, 2005)).drop_columns("day")),
        lambda: ws.containers.put("prices", prices(dice)),
    ]
    for change in [None, *dice.sample(changes, 3)]:
        with monkeypatch.context() as patch:
            if change:
                change()
            patch.setattr(Head, "saves_work", False)
            ws.containers.refresh("whole") if change else ws.containers.derive("whole", "facts", steps)
        ws.containers.refresh("shares") if change else ws.containers.derive("shares", "facts", steps)
        assert outcome(ws, "shares") == outcome(ws, "whole"), steps


@pytest.mark.parametrize("end", ENDS)
def test_an_append_computes_only_its_rows_also_after_a_clean(stored, computed, monkeypatch, end):
    ws, steps = stored, [ROW_WISE[0], {"union": ["more"]}, {"join": "prices", "on": "k"}, *end]
    ws.containers.derive("out", "facts", steps)
    assert sum(computed) == 100
    monkeypatch.setattr(clean_up, "UPLOAD_GRACE", timedelta(seconds=-5))
    ws.clean()
    computed.clear()
    ws.containers.append("facts", facts(random.Random(1), range(100, 103)))
    ws.containers.append("more", facts(random.Random(1), range(104, 108)).drop_columns("day"))
    ws.containers.refresh("out")
    assert sorted(computed) == [3, 4]


def test_damaged_totals_are_computed_again(stored):
    ws, store = stored, stored.runtime.store
    ws.containers.derive("out", "facts", [{"aggregate": {"rows": "COUNT(1)"}}])
    store.files.delete(sorted(store.refreshes.part_ids())[:1])
    ws.containers.append("facts", facts(random.Random(1), range(100, 103)))
    ws.containers.refresh("out")
    assert ws.containers.read("out")["rows"].item() == 73


@pytest.mark.parametrize("step", [{"split_rows": "t"}, {"new_rows": "start", "to": "end"}])
def test_the_row_limit_is_for_all_parts_together(ws, monkeypatch, step):
    monkeypatch.setattr(parts, "PART_ROWS", 2)
    monkeypatch.setattr(context, "_FREE_ROWS", 200)

    def rows(*starts):
        return pa.table({"t": ["x," * 30] * len(starts), "start": starts, "end": [n + 30 for n in starts]})

    ws.containers.put("raw", rows(1, 2, 3, 4, 5, 6))
    assert ws.containers.derive("out", "raw", [step]).rows == 186
    ws.containers.append("raw", rows(7))
    with pytest.raises(builder.BuilderError, match="210 rows, and the limit is 200"):
        ws.containers.refresh("out")


def test_new_rows_can_change_what_a_step_asks_about_the_kept_ones(ws, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 2)
    steps = [{"cast": {"t": "float"}, "on_bad_value": "null"}]
    ws.containers.put("raw", pa.table({"t": ["1", "x", "2", "y"]}))
    ws.containers.derive("kept", "raw", steps)
    ws.containers.append("raw", pa.table({"t": ["1,234", "3"]}))
    ws.containers.refresh("kept")
    assert ws.containers.derive("fresh", "raw", steps).questions
    assert outcome(ws, "kept") == outcome(ws, "fresh")


def test_a_join_tells_the_exact_sum_that_it_loses(ws, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 2)
    ws.containers.put("raw", pa.table({"k": list("bbbb"), "Sales": [2**53 + 1, 2, -(2**53), 4]}))
    ws.containers.put("keys", pa.table({"k": ["a"]}))
    joined = ws.containers.derive("out", "raw", [{"join": "keys", "on": "k"}])
    assert any(" 7 from" in str(finding) for finding in joined.findings)


def test_a_rename_leaves_the_kept_results_in_use(stored, computed):
    ws = stored
    ws.containers.derive("out", "facts", [ROW_WISE[0], {"union": ["more"], "source_column": "from"}])
    ws.containers.rename("facts", "sales")
    computed.clear()
    ws.containers.append("sales", facts(random.Random(0), range(1000, 1003)))
    ws.containers.refresh("out")
    assert computed == [3]
    assert set(ws.containers.read("out")["from"]) == {"facts", "more"}
