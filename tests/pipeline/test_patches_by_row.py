"""A patch the size of the change, and gates that read only what changed."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from builder import BuilderError, Checks, Datasource, Source
from builder.store.containers.parts import Parts
from tests.support import column_of, media, rows_of, spend


def sales(ids, units=1, **columns):
    ids = np.asarray(ids)
    cells = {"Id": ids, "Region": [f"r{id % 3}" for id in ids], "Week": ids % 20, "Units": units, "Cost": 0.5}
    return pd.DataFrame(cells | {"Note": "unused"} | columns)


def publish(ws, rows=2_000, **fields):
    ws.containers.put("sales", sales(range(rows)))
    source = Source(container="sales", dimensions=["Id", "Region", "Week"], metrics=["Units", "Cost"])
    datasource = ws.datasources.save(Datasource(name="S", sources=[source], unpivot=True, **fields))
    ws.build("S")
    return datasource


def patched_by_row(run):
    """Neither was a part staged, nor a file written afresh."""
    whole = [line for line in run.log if "is staged:" in line or "afresh" in line]
    return (run.status, run.kind, run.routes, whole) == ("published", "patch", {"sales": "rows"}, [])


def test_every_gate_and_a_split_look_only_at_the_rows_that_changed(ws):
    ws.mappings.set("regions", {f"r{n}": f"Region {n}" for n in range(3)})
    checks = Checks(
        not_null=["values"], unique=["Id", "variable"], max_shrink=0.1, max_growth=0.1, max_sum_change=0.1
    )
    publish(ws, checks=checks, mappings={"Region": "regions"}, complete_by="Week", split_by="Region")
    ws.containers.merge("sales", sales([3, 19], units=7), by=["Id"])
    run = ws.build("S")
    assert patched_by_row(run)
    assert [output.group for output in run.outputs if output.republished] == ["Region 0", "Region 1"]
    patched = [rows_of(output.path) for output in run.outputs]
    full = ws.build("S", full=True)
    assert patched == [rows_of(output.path) for output in full.outputs]
    assert [f.after for f in run.figures] == [f.after for f in full.figures] == ["4,000", "3,012"]

    for change, check in (sales([5], units=None), "not_null"), (sales([6, 6]), "unique"):
        ws.containers.merge("sales", change, by=["Id"], accept=["repeated-key"])
        assert [failure.check for failure in ws.build("S").failed_checks] == [check]
        ws.containers.restore("sales", 2)


def test_a_put_that_differs_a_little_is_patched_by_row_and_one_that_differs_unseen_not_at_all(ws):
    publish(ws)
    table = sales(range(2_000))
    table.loc[7, "Units"] = 5
    ws.containers.put("sales", table.sample(frac=1, random_state=1))
    assert patched_by_row(ws.build("S"))
    ws.containers.merge("sales", sales([8], Note="changed"), by=["Id"])
    assert (ws.build("S").kind, ws.status()[0].status) == ("unchanged", "current")
    ws.containers.put("sales", sales(range(2_000), units=2))
    assert ws.build("S").routes == {"sales": "replace"}


def test_a_file_is_patched_without_reading_the_container(ws, monkeypatch):
    publish(ws, rows=20_000)
    ws.containers.merge("sales", sales([3], units=7), by=["Id"])
    monkeypatch.delattr(Parts, "read")
    run = ws.build("S")
    assert patched_by_row(run) and sum(column_of(run.path, "values")) == 30_006


def test_wide_rows_that_differ_only_in_the_middle_are_told_apart(ws):
    table = pd.DataFrame({f"m{n}": range(10) if n == 10 else [1] * 10 for n in range(21)})
    ws.containers.put("sales", table)
    ws.datasources.save(Datasource(name="S", sources=[Source(container="sales", metrics="*")]))
    ws.build("S")
    ws.containers.put("sales", table[1:])
    run = ws.build("S")
    assert patched_by_row(run) and sorted(column_of(run.path, "m10")) == list(range(1, 10))


def test_taking_out_an_outlier_leaves_an_exact_sum(ws):
    publish(ws, rows=10)
    for cost in 1e20, 0.25:
        ws.containers.merge("sales", sales([1], Cost=cost), by=["Id"])
        run = ws.build("S")
    assert run.figures[1].after == "14.75"


def test_a_bad_value_among_merged_rows_is_named_by_its_row_in_the_container(ws):
    media(ws, types={"Brand": "integer"})
    ws.containers.put("radio", spend(), accept=["emptied"])
    ws.containers.put("tv", spend(*[(str(n), 1, 2) for n in range(10)]))
    ws.build("Media")
    ws.containers.put("tv", spend(*[("x" if n == 6 else str(n), 1, 2) for n in range(10)]))
    with pytest.raises(BuilderError, match="data row 7"):
        ws.build("Media")


def test_when_the_newest_period_is_removed_the_one_before_it_is_judged(ws):
    publish(ws, rows=100, complete_by="Week")
    ws.containers.merge("sales", sales(range(5, 100, 20), Cost=None), by=["Id"])
    assert ws.build("S").status == "published"
    for week in 19, 13:
        ws.containers.remove("sales", {"Week": list(range(week - 7 + (week == 19) * 2, week + 1))})
        run = ws.build("S")
    assert run.status == "held" and ws.views.completeness("S")[0].periods[0].name == "5"


def test_a_change_of_gates_judges_the_rows_again_and_writes_nothing(ws):
    datasource = publish(ws, rows=30)
    stamp = ws.build("S").path.stat().st_mtime_ns
    ws.datasources.save(datasource.replace(checks=Checks(unique=["Id", "variable"]), complete_by="Week"))
    assert ws.plan("S").kind != "full"
    run = ws.build("S")
    assert (run.kind, run.path.stat().st_mtime_ns, ws.status()[0].status) == ("unchanged", stamp, "current")
    ws.datasources.save(datasource.replace(checks=Checks(unique=["Week", "variable"])))
    assert ws.build("S").gate == "checks"


def test_small_appends_never_write_the_file_afresh(ws):
    publish(ws, rows=3)
    for id in range(3, 12):
        ws.containers.append("sales", sales([id]))
        run = ws.build("S")
        assert run.routes == {"sales": "append"} and "afresh" not in str(run.log)


def test_one_container_is_a_source_twice(ws):
    ws.containers.put("sales", sales(range(10)))
    sources = [Source(container="sales", dimensions=["Id"], metrics=[metric]) for metric in ("Units", "Cost")]
    ws.datasources.save(Datasource(name="S", sources=sources, unpivot=True))
    ws.build("S")
    ws.containers.merge("sales", sales([1], units=5), by=["Id"])
    run = ws.build("S")
    assert run.routes == {"sales": "rows", "sales (2)": "keep"} and sum(column_of(run.path, "values")) == 19


def test_a_column_that_gains_decimal_places_replaces_its_container(ws):
    ws.containers.put("sales", sales(range(1_500), Cost=Decimal("1.5")))
    source = Source(container="sales", dimensions=["Id"], metrics=["Cost"])
    ws.datasources.save(Datasource(name="S", sources=[source], types={"Cost": "float"}))
    ws.build("S")
    ws.containers.merge("sales", sales([1], Cost=Decimal("2.255")), by=["Id"])
    assert 2.255 in column_of(ws.build("S").path, "Cost")
