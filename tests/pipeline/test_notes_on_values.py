"""Notes on a looked-up metric whose sum is inflated, and on values that differ only in letter case."""

import pandas as pd
import pytest

from builder import Datasource, Destination, Field, Source
from builder.model.definitions.metrics import with_fix
from builder.store.containers import parts
from tests.support import media, rows_of, spend

LOOKUP = {"lookup": "targets", "on": {"Month": "Period"}}


def noted(result, code):
    return [finding for finding in result.findings if finding.code == code]


def looked_up(ws, steps, dimensions=("Month",), months=("Jan", "Jan", "Feb"), **fields):
    ws.containers.put("lines", pd.DataFrame({"Month": months, "Amount": range(len(months))}))
    ws.containers.put("targets", pd.DataFrame({"Period": ["Jan", "Feb"], "Target": [50, 70]}))
    ws.containers.derive("both", "lines", steps)
    source = Source(container="both", dimensions=list(dimensions), metrics="*")
    return ws.datasources.save(Datasource(name="Sales", sources=[source], **fields))


def test_the_fix_for_an_inflated_sum_publishes_each_value_once(ws):
    datasource = looked_up(ws, [LOOKUP])
    [note] = noted(ws.plan("Sales"), "lookup-repeats")
    assert (note.columns, note.level) == (["Target"], "note")
    ws.datasources.save(with_fix(datasource, {"both": ws.containers.get("both")}, note.fixes[0]))
    run = ws.build("Sales")
    assert not run.findings and set(rows_of(run.path, "targets")) == {("Jan", 50), ("Feb", 70)}


@pytest.mark.parametrize(
    ("steps", "options", "columns"),
    [
        ([LOOKUP, {"rename": {"Target": "Goal", "Month": "When"}}], {"dimensions": ["When"]}, ["Goal"]),
        ([LOOKUP, {"remove": ["Month"]}], {"dimensions": []}, ["Target"]),
        ([LOOKUP], {"unpivot": True}, ["Target"]),
        ([LOOKUP], {"months": ["Jan", "Feb", "May", "May"]}, []),
        ([LOOKUP], {"dimensions": ["Month", "Target"]}, []),
        ([LOOKUP], {"fields": {"Target": Field(aggregation="avg")}}, []),
        ([LOOKUP, {"calculate": {"Target": "[Target] * [Amount]"}}], {}, []),
        ([LOOKUP, {"aggregate": {"Target": "MIN([Target])"}, "by": ["Month"]}], {}, []),
    ],
)
def test_only_a_summed_metric_whose_values_repeat_is_inflated(ws, steps, options, columns):
    looked_up(ws, steps, **options)
    assert [name for note in noted(ws.plan("Sales"), "lookup-repeats") for name in note.columns] == columns


def test_a_lookup_in_an_earlier_recipe_is_found(ws):
    datasource = looked_up(ws, [LOOKUP])
    ws.containers.derive("later", "both", [{"filter": "[Amount] >= 0"}])
    ws.datasources.save(datasource.replace(sources=[datasource.sources[0].replace(container="later")]))
    assert noted(ws.plan("Sales"), "lookup-repeats")[0].columns == ["Target"]


@pytest.mark.parametrize("fields", [{}, {"split_by": "variable"}, {"unpivot": False}])
def test_another_letter_case_is_noted_when_it_arrives_and_in_a_full_build(ws, fields):
    media(ws, **fields)
    assert not noted(ws.build("Media"), "letter-case")
    ws.containers.append("radio", spend(("BOLT", 5, 6)))
    run = ws.build("Media")
    [note] = noted(run, "letter-case")
    assert (run.kind, note.columns, note.examples) == ("patch", ["Brand"], ["BOLT, Bolt"])
    ws.containers.append("radio", spend(("BOLT", 7, 8)))
    assert not noted(ws.build("Media"), "letter-case")
    assert noted(ws.build("Media", full=True), "letter-case") == [note]


def test_a_spelling_that_has_gone_or_is_mapped_is_not_noted(ws):
    datasource = media(ws)
    ws.build("Media")
    ws.containers.put("tv", spend(("Acme", 1, 2), ("BOLT", 3, 4)))
    assert not noted(ws.build("Media"), "letter-case")
    ws.containers.append("radio", spend(("Bolt", 5, 6)))
    ws.mappings.set("brands", {"Acme": "Acme", "BOLT": "Bolt", "Bolt": "Bolt"})
    ws.datasources.save(datasource.replace(mappings={"Brand": "brands"}))
    assert not noted(ws.build("Media"), "letter-case")


def test_letter_case_is_noted_in_any_group_of_text_that_hardly_repeats(ws, monkeypatch):
    monkeypatch.setattr(parts, "_MOST_ENCODED_BYTES", 0)
    ws.containers.put(
        "rows", pd.DataFrame({"Group": [*"aab"], "Brand": ["Bolt", "BOLT", "Acme"], "Units": 1})
    )
    source = Source(container="rows", dimensions=["Group", "Brand"], metrics="*")
    ws.datasources.save(Datasource(name="Rows", sources=[source], split_by="Group"))
    assert noted(ws.build("Rows"), "letter-case")


def test_letter_case_is_noted_only_where_tableau_gets_the_rows(ws):
    datasource = media(ws, format="csv")
    ws.containers.append("radio", spend(("BOLT", 5, 6)))
    assert not noted(ws.build("Media"), "letter-case")
    ws.datasources.save(datasource.replace(also=[Destination(format="hyper")]))
    assert noted(ws.build("Media"), "letter-case")
