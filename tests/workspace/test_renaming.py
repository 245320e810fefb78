"""A datasource's new name, and definitions that follow a container's."""

import pytest

import builder
from builder.model.triggers import ActionRecord
from builder.workspace import datasources
from tests.outputs import WAREHOUSE
from tests.support import media, rows_of, spend


def test_history_and_references_follow_and_the_output_stays(ws):
    saved = media(ws)
    first = ws.build("Media")
    rows = rows_of(first.path)
    ws.datasources.save(saved.replace(description="Second"))
    ws.triggers.save(builder.Trigger(id="nightly", actions=[{"build": "Media"}]))
    drafts = ws.drafts("somebody")
    drafts.edit(drafts.open("Media"), lambda old: old.replace(drop_empty=True))

    assert ws.datasources.rename("Media", "Spend").name == "Spend"
    assert [(line.name, line.status) for line in ws.status()] == [("Spend", "current")]
    assert [run.id for run in ws.runs.list("Spend")] == [first.id]
    assert [revision.datasource.name for revision in ws.datasources.history("Spend")] == ["Spend"] * 2
    assert ws.triggers.get("nightly").actions[0].build == "Spend"
    assert (drafts.open("Spend").present.drop_empty, drafts.open("Spend").overtaken) == (True, False)

    assert "earlier name `Media`" in ws.plan("Spend").warnings[0]
    ws.containers.append("tv", spend(("Cora", 5, 6)))
    run = ws.build("Spend")
    assert (run.kind, run.path) == ("patch", first.path)
    assert rows_of(ws.rollback("Spend").path) == rows


def test_a_run_that_waits_can_be_approved_under_the_new_name(ws):
    media(ws, approval=True)
    waiting = ws.build("Media")
    ws.datasources.rename("Media", "MEDIA")
    run = ws.runs.approve(waiting.id)
    assert (run.datasource, run.status) == ("MEDIA", "published")


def test_a_taken_name_is_refused(ws):
    ws.datasources.save(media(ws).replace(name="Other"))
    with pytest.raises(builder.BuilderError, match="`Other` already"):
        ws.datasources.rename("Media", "other")
    assert [datasource.name for datasource in ws.datasources.list()] == ["Media", "Other"]


def test_definitions_and_their_revisions_follow_a_container(ws):
    ws.datasources.save(media(ws).replace(description="Second"))
    ws.containers.rename("tv", "television")
    assert {r.datasource.sources[0].container for r in ws.datasources.history("Media")} == {"television"}
    assert ws.views.users(container="television") == ["Media"]


@pytest.mark.parametrize("renamed", ["container", "datasource"])
def test_a_save_that_a_rename_overtakes(ws, monkeypatch, renamed):
    other = media(ws).replace(name="Other")

    def commit(*arguments, really=datasources.commit):
        ws.containers.rename("tv", "video") if renamed == "container" else ws.datasources.rename(
            "Media", "Other"
        )
        really(*arguments)

    monkeypatch.setattr(datasources, "commit", commit)
    if renamed == "container":
        ws.datasources.save(other)
        assert ws.datasources.get("Other").containers == ["video", "radio"]
    else:
        with pytest.raises(builder.BuilderError, match="renamed to or from `Other`"):
            ws.datasources.save(other)
        assert [each.name for each in ws.datasources.list()] == ["Other"]


def test_a_name_that_was_given_up_is_free_in_any_letter_case(ws):
    saved = media(ws)
    ws.build("Media")
    ws.datasources.rename("Media", "Spend")
    ws.datasources.save(saved.replace(name="MEDIA"))
    assert [(line.name, line.status) for line in ws.status()] == [("MEDIA", "new"), ("Spend", "current")]
    with pytest.raises(builder.BuilderError, match="`Spend` only in letter case"):
        ws.datasources.save(saved.replace(name="spend"))


def test_a_recipes_draft_follows_its_name_and_its_inputs(ws):
    media(ws)
    ws.containers.derive("both", "tv")
    drafts = ws.recipe_drafts("somebody")
    drafts.edit(drafts.open("both"), lambda old: old.inserted(0, {"union": ["radio"]}))
    for old, new in ("tv", "television"), ("radio", "audio"), ("both", "all"):
        ws.containers.rename(old, new)
    assert drafts.names() == ["all"]
    drafts.save(drafts.open("all"))
    assert (ws.recipes.get("all").inputs, ws.containers.get("all").rows) == (["television", "audio"], 3)


def test_a_deletion_keeps_unsaved_work_which_does_not_bring_it_back_unasked(ws):
    media(ws)
    editing, undone = ws.drafts("ann"), ws.drafts("ben")
    for drafts in editing, undone:
        drafts.edit(drafts.open("Media"), lambda old: old.replace(description="Mine"))
    undone.change(undone.open("Media"), lambda draft: draft.undone())
    ws.datasources.delete("Media")
    assert (editing.names(), undone.names()) == (["Media"], [])
    with pytest.raises(builder.BuilderError, match="saved or deleted"):
        editing.save(editing.open("Media"))


def test_a_failed_trigger_still_concerns_the_renamed_datasource(ws):
    trigger = ws.triggers.save(builder.Trigger(id="nightly", actions=[{"build": media(ws).name}]))
    skipped = ActionRecord(action=trigger.actions[0], status="failed")
    ws.runtime.store.watches.trigger_failed(
        ws.triggers.fire("nightly").replace(actions=[skipped], error="No")
    )
    ws.datasources.rename("Media", "Spend")
    assert [problem.datasources for problem in ws.alerts.problems()] == [["Spend"]]


@pytest.mark.parametrize("destination", [{}, {"format": "csv"}, {"target": "warehouse"}])
def test_a_datasource_with_the_name_that_another_gave_up_leaves_its_output_alone(
    connect, sqlite_url, monkeypatch, destination
):
    monkeypatch.setenv("WAREHOUSE_URL", sqlite_url)
    ws = connect(WAREHOUSE)
    saved = media(ws, **destination)
    ws.build("Media")
    ws.datasources.rename("Media", "Spend")
    ws.datasources.save(saved.replace(sources=saved.sources[:1], overwrite=True))
    with pytest.raises(builder.BuilderError, match="`Spend`"):
        ws.build("Media")
    assert ws.plan("Spend").kind == "unchanged"
    ws.datasources.delete("Spend")
    assert ws.build("Media").rows == 4


def test_an_edit_from_before_a_swap_reaches_the_draft_that_was_on_the_screen(ws):
    ws.datasources.save(media(ws).replace(name="Other", description="The other"))
    drafts = ws.drafts("somebody")
    drafts.edit(drafts.open("Other"), lambda old: old.replace(approval=True))
    seen = drafts.open("Media")
    for old, new in ("Media", "Third"), ("Other", "Media"):
        ws.datasources.rename(old, new)
    drafts.edit(seen, lambda old: old.replace(drop_empty=True))
    assert [drafts.open(name).present.drop_empty for name in ("Third", "Media")] == [True, False]
