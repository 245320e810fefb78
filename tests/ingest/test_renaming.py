from contextlib import nullcontext

import pytest

import builder
from builder import BuilderError
from builder.recipes import refresh
from tests.support import cli, column_of, media, rows_of, spend


def test_history_datasources_and_triggers_follow_a_rename(connect):
    ws = connect("retention_days = 0")
    media(ws)
    ws.containers.append("tv", spend(("Core", 5, 6)))
    ws.triggers.save(builder.Trigger(id="nightly", actions=[{"refresh": "tv"}]))
    ws.build("Media")
    done = cli("rename", "tv", "television")
    assert "`container_id` stays `tv`" in done.stderr
    ws.clean()
    assert [container.name for container in ws.containers.list()] == ["radio", "television"]
    assert [(c.name, c.rows) for c in ws.containers.history("television")] == [
        ("television", 3),
        ("television", 2),
    ]
    assert ws.triggers.get("nightly").actions[0].refresh == "television"
    ws.containers.append("television", spend(("Dune", 7, 8)))
    assert set(column_of(ws.build("Media").path, "container_id")) == {"radio", "tv"}
    assert column_of(ws.rollback("Media").path, "container_id").count("tv") == 6
    assert ws.containers.restore("television", 1).rows == 2


def test_a_name_that_is_taken_or_wrong_is_refused(ws):
    media(ws)
    for old, new, cause in [("tv", "radio", "already"), ("tv", " ", "empty"), ("tvs", "x", "Did you mean")]:
        with pytest.raises(BuilderError, match=cause):
            ws.containers.rename(old, new)
    assert [container.rows for container in ws.containers.list()] == [1, 2]


def test_what_is_published_stays_as_it_is_and_is_not_built_again(ws):
    hidden = {"row_filter": "[container_id] <> 'tv'", "calculations": {"Is TV": "[container_id] = 'tv'"}}
    saved = media(ws, split_by="container_id", **hidden)
    first = ws.build("Media")
    ws.containers.rename("tv", "television")
    assert (ws.plan("Media").kind, ws.status()[0].status) == ("unchanged", "current")

    ws.containers.append("television", spend(("Core", 5, 6)))
    run = ws.build("Media")
    assert run.kind == "patch" and [o.path for o in run.outputs] == [o.path for o in first.outputs]
    values = {output.group: column_of(output.path, "container_id") for output in run.outputs}
    assert values == {"tv": ["tv"] * 6, "radio": ["radio"] * 2}
    ws.containers.rename("television", "tv")
    assert ws.datasources.get("Media") == saved


def test_a_datasource_that_was_found_current_after_a_restore_stays_so(ws):
    ws.build(media(ws).name)
    ws.containers.append("tv", spend(("Core", 5, 6)))
    ws.containers.restore("tv", 1)
    assert ws.build("Media").kind == "unchanged"
    ws.containers.rename("tv", "television")
    ws.datasources.rename("Media", "Spend")
    assert ws.status()[0].status == "current"


def test_a_run_that_waits_and_an_open_draft_go_on(ws):
    media(ws, approval=True)
    waiting, drafts = ws.build("Media"), ws.drafts("somebody")
    drafts.edit(drafts.open("Media"), lambda old: old.replace(description="Mine"))
    ws.containers.rename("tv", "television")
    assert ws.runs.approve(waiting.id).status == "published"
    drafts.save(drafts.open("Media"))
    assert ws.datasources.get("Media").description == "Mine"


def test_a_union_goes_on_labelling_its_rows_as_before(ws):
    media(ws)
    ws.containers.derive("both", "tv", [{"union": ["radio"], "source_column": "From"}])
    ws.containers.rename("tv", "television")
    ws.containers.append("television", spend(("Core", 5, 6)))
    ws.containers.refresh("both")
    assert ws.containers.read("both")["From"].tolist() == ["tv", "tv", "tv", "radio"]


def test_a_recipe_that_is_deleted_as_its_refresh_starts_stays_deleted(ws, monkeypatch):
    media(ws)
    ws.containers.derive("copy", "tv")
    ws.containers.append("tv", spend(("Core", 5, 6)))

    def begin(name, key, really=refresh.new_record):
        ws.containers.delete(name)
        return really(name, key)

    monkeypatch.setattr(refresh, "new_record", begin)
    with pytest.raises(BuilderError, match="no container `copy`"):
        ws.containers.refresh("copy")
    assert (ws.recipes.list(), ws.recipes.refreshes()) == ([], [])


def test_recipes_follow_a_rename_without_being_computed_again(ws):
    ws.containers.put("tv", spend(("Acme", 1, 2), ("Bolt", 3, 4)))
    large = ws.containers.derive("large", "tv", [{"filter": "[Jan] > 1"}])
    ws.containers.rename("tv", "television")
    ws.containers.rename("large", "big")
    assert ws.containers.refresh("big").id == large.id
    assert ws.containers.used_by("television") == ["big"]
    ws.containers.append("television", spend(("Core", 5, 6)))
    assert ws.containers.refresh("big").rows == 2


@pytest.mark.parametrize("change", ["rename", "delete"])
@pytest.mark.parametrize("work", ["link", "refresh", "append", "restore"])
def test_work_that_is_overtaken_does_not_bring_the_old_name_back(ws, orders, monkeypatch, work, change):
    orders.insert_one({"_id": 1})
    if work in ("link", "refresh"):
        ws.containers.link("orders", orders.full_name)
    else:
        ws.containers.put("orders", spend(("Core", 5, 6)))
        ws.containers.append("orders", spend(("Dash", 5, 6)))
    orders.insert_one({"_id": 2})
    switch = ws.runtime.store.containers.switch

    def overtaken(old, new):
        monkeypatch.setattr(ws.runtime.store.containers, "switch", switch)
        ws.containers.rename("orders", "sales") if change == "rename" else ws.containers.delete("orders")
        return switch(old, new)

    monkeypatch.setattr(ws.runtime.store.containers, "switch", overtaken)
    refused = pytest.raises(BuilderError, match=r"just been deleted|no container")
    with refused if change == "delete" else nullcontext():
        {
            "link": lambda: ws.containers.link("orders", orders.full_name),
            "refresh": lambda: ws.containers.refresh("orders"),
            "append": lambda: ws.containers.append("orders", spend(("Dune", 7, 8))),
            "restore": lambda: ws.containers.restore("orders", 1),
        }[work]()
    rows = {"append": 3, "restore": 1}.get(work, 2)
    assert {each.name: each.rows for each in ws.containers.list()} == (
        {"sales": rows} if change == "rename" else {}
    )


def test_a_container_that_is_created_as_another_takes_its_name_is_refused(ws, monkeypatch):
    media(ws)
    switch = ws.runtime.store.containers.switch

    def overtaken(old, new):
        ws.containers.rename("tv", "video")
        return switch(old, new)

    monkeypatch.setattr(ws.runtime.store.containers, "switch", overtaken)
    with pytest.raises(BuilderError, match="renamed to or from `video`"):
        ws.containers.put("video", spend(("Dune", 7, 8)))
    assert {each.name: each.rows for each in ws.containers.list()} == {"radio": 1, "video": 2}


def test_a_rename_writes_nothing_that_uses_the_container(ws):
    def stored():
        database, own = ws.runtime.store.database, {"rename_records", "audit_trail_entries", "work_leases"}
        names = ws.runtime.store.collections - own - {"commits_under_way"}
        return {name: list(database[name].find()) for name in names}

    ws.build(media(ws).name)
    ws.containers.derive("copy", "tv")
    before = stored()
    ws.containers.rename("tv", "television")
    assert stored() == before and ws.recipes.get("copy").input == "television"


def test_names_can_be_swapped_and_used_again(ws):
    ws.build(media(ws).name)
    for old, new in ("tv", "spare"), ("radio", "tv"), ("spare", "radio"):
        ws.containers.rename(old, new)
    ws.containers.put("spare", spend(*[("Dune", 7, 8)] * 5))
    assert {each.name: each.rows for each in ws.containers.list()} == {"radio": 2, "spare": 5, "tv": 1}
    assert {s.container: s.label for s in ws.datasources.get("Media").sources} == {
        "radio": "tv",
        "tv": "radio",
    }
    assert ws.status()[0].status == "current" and ws.containers.used_by("spare") == []
    ws.containers.append("radio", spend(("Core", 5, 6)))
    assert column_of(ws.build("Media").path, "container_id").count("tv") == 6


def test_a_deleted_containers_name_can_be_taken_over(ws):
    saved = media(ws)
    first = rows_of(ws.build("Media").path)
    ws.build(ws.datasources.save(saved.replace(sources=saved.sources[:1])).name)
    ws.containers.delete("radio")
    ws.containers.rename("tv", "radio")
    assert [version.rows for version in ws.containers.history("radio")] == [2]
    entries = [(entry.action, entry.name, entry.present_name) for entry in ws.audit.list("radio")]
    assert {("deleted", "radio", None), ("uploaded", "tv", "radio")} < set(entries)
    assert rows_of(ws.rollback("Media").path) == first
    with pytest.raises(BuilderError, match=r"`radio \(former"):
        ws.audit.revert("Media", 1)


def test_a_union_is_as_it_was_once_its_input_has_its_name_back(ws):
    media(ws)
    saved = ws.containers.derive("both", "tv", [{"union": ["radio"], "source_column": "From"}]).recipe
    drafts = ws.recipe_drafts("somebody")
    drafts.edit(drafts.open("both"), lambda old: old.replace(steps=[]))
    ws.containers.rename("tv", "television")
    ws.containers.append("television", spend(("Core", 5, 6)))
    ws.containers.refresh("both")
    ws.containers.rename("television", "tv")
    assert (ws.recipes.get("both"), drafts.open("both").overtaken) == (saved, False)


def test_a_label_that_repeats_the_containers_name_builds_nothing_after_a_rename_back(ws):
    saved = media(ws)
    ws.datasources.save(saved.replace(sources=[saved.sources[0].replace(label="tv")]))
    ws.containers.rename("tv", "television")
    ws.build("Media")
    ws.containers.rename("television", "tv")
    assert ws.plan("Media").kind == "unchanged"


def test_a_plan_names_the_container_that_has_changed_after_a_swap(ws):
    ws.build(media(ws).name)
    for old, new in ("tv", "other"), ("radio", "tv"), ("other", "radio"):
        ws.containers.rename(old, new)
    ws.containers.append("radio", spend(("Core", 5, 6)))
    assert ws.plan("Media").reasons[0].startswith("Container `radio`")


def test_a_trigger_refreshes_the_container_that_takes_a_deleted_ones_name(ws):
    media(ws)
    ws.triggers.save(
        builder.Trigger(id="nightly", actions=[{"refresh": ws.containers.derive("a", "tv").name}])
    )
    ws.containers.derive("b", "radio")
    ws.containers.delete("a")
    ws.containers.rename("b", "a")
    assert ws.triggers.get("nightly").actions[0].refresh == "a"
    ws.containers.rename("a", "c")
    assert ws.triggers.get("nightly").actions[0].refresh == "c"


@pytest.mark.filterwarnings("ignore::builder.QuestionWarning")
def test_an_answer_about_rejected_rows_counts_after_their_container_is_renamed(ws):
    saved = media(ws, approval=True)
    ws.runs.approve(ws.build("Media").id)
    ws.containers.append("tv", spend(("Core", 5, 6)))
    ws.runs.reject(ws.build("Media").id)
    ws.datasources.save(saved.replace(approval=False))
    asking = ws.build("Media")
    assert asking.gate == "question"
    ws.containers.rename("tv", "television")
    assert ws.runs.accept(asking.id).gate != "question"
