"""Derived containers through the workspace."""

from datetime import timedelta
from itertools import product

import pandas as pd
import pytest

from builder import Datasource, QuestionWarning, Recipe, Source
from builder.ingest import versions
from builder.model.base import now
from builder.model.errors import BuilderError, ConflictError, NotFoundError
from builder.model.recipes.recipe import RecipeError
from builder.recipes import computing, refresh, saving, work_folder
from builder.recipes.previews import try_recipes
from builder.store.containers import parts
from tests.support import cli, column_of


def rows(*numbers):
    return pd.DataFrame({"k": ["x"] * len(numbers), "n": numbers})


def total(ws):
    return ws.containers.read("both")["n"].item()


def statuses(ws):
    return {name: health.status for name, health in ws.recipes.health().items()}


def test_a_change_flows_through_each_recipe_once(chain):
    ws = chain
    ws.containers.append("raw", rows(2))
    assert set(statuses(ws).values()) == {"stale"}
    assert ws.containers.refresh("both").version == 2
    assert total(ws) == 23
    ws.containers.refresh("both")
    assert [record.container for record in ws.recipes.refreshes()][:4] == ["both", "high", "low", "both"]
    assert ws.containers.get("high").version == 1, "The same rows make no new version."
    assert set(statuses(ws).values()) == {"current"}


def test_a_build_refreshes_first_and_a_rollback_stays_pinned(chain):
    ws = chain
    ws.datasources.save(Datasource(name="Sum", sources=[Source(container="both", metrics=["n"])]))
    path = ws.build("Sum").path
    ws.containers.append("raw", rows(100))
    assert ws.build("Sum").kind == "patch"
    assert column_of(path, "n") == [121]
    ws.rollback("Sum")
    assert column_of(path, "n") == [21]
    assert ws.containers.used_by("raw") == ["low", "high", "both", "Sum"]
    assert ws.recipes.lineage(datasource="Sum").containers["both"] == ["low", "high"]


def test_whoever_is_overtaken_in_a_stream_uses_what_the_other_has_computed(chain, monkeypatch):
    ws, holding_lease = chain, refresh.holding_lease

    def overtaken(*arguments):
        monkeypatch.setattr(refresh, "holding_lease", holding_lease)
        ws.containers.append("raw", rows(3))
        ws.containers.refresh("both")
        ws.containers.append("raw", rows(4))
        return holding_lease(*arguments)

    ws.containers.append("raw", rows(2))
    monkeypatch.setattr(refresh, "holding_lease", overtaken)
    ready = refresh.ready_versions(ws.runtime, ["raw", "both"])
    assert (ready["raw"].rows, ready["both"].version, total(ws)) == (4, 2, 26)


def test_branches_are_made_from_one_version_though_it_changes_meanwhile(chain, monkeypatch):
    ws = chain

    def compute_and_change(*arguments, compute=computing.compute):
        ws.containers.append("raw", rows(1, 1000), accept=["repeated-rows"])
        return compute(*arguments)

    ws.containers.append("raw", rows(2, 30))
    monkeypatch.setattr(computing, "compute", compute_and_change)
    ready = refresh.ready_versions(ws.runtime, ["raw", "low", "high", "both"])
    assert [ready[name].rows for name in ("raw", "low", "high")] == [4, 2, 2]
    assert total(ws) == 53


def test_a_lost_column_fails_the_recipe_and_keeps_the_last_good_version(chain):
    ws = chain
    ws.containers.put("raw", pd.DataFrame({"k": ["a"], "m": [1]}))
    with pytest.raises(RecipeError, match=r"(?s)Step 1 \(filter\) of `low`.*stays at version 1") as caught:
        ws.containers.refresh("both")
    assert (caught.value.step, total(ws)) == (1, 21)
    assert statuses(ws) == {"low": "failed", "high": "stale", "both": "stale"}
    with pytest.raises(RecipeError, match="Step 1"):
        refresh.ready_versions(ws.runtime, ["low"])
    assert [record.status for record in ws.recipes.refreshes("low")] == ["failed", "done"]
    ws.containers.put("raw", rows(5))
    ws.containers.refresh("both")
    assert set(statuses(ws).values()) == {"current"}


def test_what_is_refused_changes_nothing(chain):
    ws, before = chain, chain.containers.list()
    with pytest.raises(RecipeError, match="loop"):
        ws.containers.derive("low", "raw", [{"union": ["both"]}])
    with pytest.raises(RecipeError, match="loop"):
        ws.containers.derive("raw", "raw")
    with pytest.raises(NotFoundError, match="Did you mean `raw`"):
        ws.containers.derive("new", "low", [{"union": ["rew"]}])
    for name in "new", "low":
        with pytest.raises(RecipeError, match="Step 1"):
            ws.containers.derive(name, "raw", [{"filter": "[m] > 0"}])
    with pytest.raises(ConflictError, match="`both`"):
        ws.containers.delete("high")
    for store in ws.containers.put, ws.containers.append:
        with pytest.raises(ConflictError, match="derived"):
            store("low", rows(1))
    assert ws.containers.list() == before
    assert set(statuses(ws).values()) == {"current"}


def test_today_goes_out_of_date(ws, monkeypatch):
    ws.containers.put("raw", rows(1))
    ws.containers.derive("dated", "raw", [{"calculate": {"day": "TODAY()"}}])
    ws.containers.derive("plain", "raw")
    first = ws.containers.read("dated")["day"].item()
    for module in refresh, work_folder:
        monkeypatch.setattr(module, "now", lambda: now() + timedelta(days=1))
    assert statuses(ws) == {"dated": "stale", "plain": "current"}
    ws.containers.refresh("dated")
    assert ws.containers.read("dated")["day"].item() == first + timedelta(days=1)


def test_row_wise_steps_are_computed_only_for_the_parts_that_changed(ws, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    frame = pd.DataFrame({"id": range(400), "k": ["a", "b", "c", "d"] * 100, "t": ["1"] * 399 + ["x"]})
    ws.containers.put("raw", frame)
    ws.containers.put("names", pd.DataFrame({"k": ["a", "b"], "name": ["A", "B"]}))
    steps = [
        {"filter": "[k] <> 'd' OR [t] = 'x'"},
        {"lookup": "names", "on": "k"},
        {"calculate": {"n": "INT([t])"}},
    ]
    ws.containers.derive("kept", "raw", steps)
    fetched, fetch = [], computing.WorkFolder.fetch
    monkeypatch.setattr(
        computing.WorkFolder, "fetch", lambda *given: fetched.append(given[1].name) or fetch(*given)
    )
    frame.loc[150, "t"] = "y"
    ws.containers.put("raw", frame)
    kept = ws.containers.refresh("kept")
    assert fetched == ["names", "raw"]
    assert [
        len(side) for side in vars(ws.containers.diff("kept", 1)).values() if hasattr(side, "columns")
    ] == [1, 1]

    whole = ws.containers.derive("whole", "raw", [*steps, {"deduplicate": []}])
    assert ws.containers.read("kept").equals(ws.containers.read("whole"))
    assert (kept.columns, kept.warnings) == (whole.columns, whole.warnings)
    assert [f.rows for f in kept.findings] == [101, 2]
    with pytest.raises(RecipeError, match="2 values"):
        ws.containers.derive("failing", "raw", [{"cast": {"t": "integer"}}])


def test_recipes_are_checked_together_without_storing(chain):
    ws = chain
    top = Recipe(name="top", input="wide", steps=[{"keep": ["b"]}])
    wide = Recipe(name="wide", input="raw", steps=[{"pivot": "k", "values": "SUM([n])"}])
    checked = try_recipes(ws.runtime, [top, wide])
    assert [(name, container.rows, len(container.columns)) for name, container in checked.items()] == [
        ("wide", 1, 2),
        ("top", 1, 1),
    ]
    assert ws.recipes.names() == ["both", "high", "low"]


def test_recipes_follow_a_new_name(chain):
    chain.containers.rename("raw", "source")
    assert chain.runtime.store.containers.recipe_inputs()["low"] == ["source"]
    assert list(chain.containers.get("high").derivation.inputs) == ["source"]


@pytest.mark.parametrize(
    ("work", "moment"),
    [
        *product(["refresh", "answer"], [(versions, "building_on"), (computing, "compute")]),
        ("refresh", (versions, "try_switch")),  # At that moment of an answer, a deletion waits for it.
    ],
)
def test_a_deleted_recipe_never_comes_back(ws, monkeypatch, moment, work):
    ws.containers.put("raw", pd.DataFrame({"t": ["x", "03.04.2025"]}))
    with pytest.warns(QuestionWarning, match="ambiguous dates"):
        ws.containers.derive("dated", "raw", [{"calculate": {"day": "DATE([t])"}}])
    really = getattr(*moment)

    def deleting(*arguments):
        ws.containers.delete("dated")
        return really(*arguments)

    monkeypatch.setattr(*moment, deleting)
    with pytest.raises(BuilderError, match="`dated`"):
        if work == "answer":
            saving.accept_steps(ws.runtime, "dated", ws.containers.get("dated").questions)
        else:
            ws.containers.append("raw", pd.DataFrame({"t": ["y"]}))
            ws.containers.refresh("dated")
    assert (ws.recipes.list(), ws.recipes.refreshes()) == ([], [])


def test_the_commands(chain):
    chain.containers.append("raw", rows(1))
    assert cli("refresh", "both").stdout.split("\n")[2].split() == ["1", "union", "2", "3"]
    assert cli("used-by", "low").stdout.split() == ["Name", "Kind", "both", "container"]


def test_a_recipe_that_is_deleted_before_its_version_is_committed_stays_deleted(chain):
    with saving.uncommitted(chain.runtime, [chain.recipes.get("both")]) as commit:
        saving.require_committable(chain.runtime.store, commit.containers)
        chain.containers.delete("both")
        with pytest.raises(BuilderError, match="`both` was changed"):
            saving.require_committable(chain.runtime.store, commit.containers)
