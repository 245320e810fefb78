"""The second click of a double click acts on nothing else, whether or not the page is drawn in between."""

import pandas as pd
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import builder
from tests.support import media, spend
from tests.web.driving import click, labelled, settle
from tests.web.prepare.driving import rows, send


@pytest.fixture
def regions(ws):
    """Gives the regions that are marked complete. At first, all three lack their costs."""
    sales = {"Region": ["East", "North", "South"] * 2, "Month": [1, 1, 1, 2, 2, 2], "Units": 1}
    ws.containers.put("sales", pd.DataFrame(sales | {"Cost": [1, 1, 1, None, None, None]}))
    source = builder.Source(container="sales", dimensions=["Region", "Month"], metrics="*")
    ws.datasources.save(
        builder.Datasource(name="Sales", sources=[source], split_by="Region", complete_by="Month")
    )
    ws.build("Sales")
    return lambda: [group.group for group in ws.views.completeness("Sales") if group.periods[0].marked]


def click_twice(at, label):
    """Both clicks are on the same drawing."""
    button = next(button for button in at.button if button.label == label)
    for _ in range(2):
        send(at, id=button.id, trigger_value=True)


def test_one_region_is_marked_complete(page, regions):
    click_twice(page("activity"), "Mark complete")
    assert regions() == ["East"]


def test_one_container_is_deleted(ws, page):
    for name in ("radio", "tv"):
        ws.containers.put(name, spend(("Acme", 1, 2)))
    click_twice(page("containers", container="tv"), "Yes, delete")
    assert ws.views.container_names() == ["radio"]


def test_one_mapping_is_deleted(ws, page):
    for name in ("brands", "cities"):
        ws.mappings.set(name, {"a": "A"})
    click_twice(page("activity", view="Mappings"), "Yes, delete")
    assert ws.views.mapping_names() == ["cities"]


def test_one_column_and_one_step_are_taken_out_of_a_recipe(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.derive("big", "tv", [{"filter": "[Jan] > 0"}, {"rename": {"Jan": "J", "Feb": "F"}}])
    at = page("prepare", recipe="big")
    click_twice(at, "Remove")
    assert list(rows(at).columns) == ["Brand", "Jan", "F"]
    click_twice(at, "Delete the step")
    assert at.button("step:1")


def test_one_step_and_one_column_are_added_and_a_later_click_adds_another(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.derive("big", "tv", [{"filter": "[Jan] > 0"}])
    at = page("prepare", recipe="big")
    for label in ("Calculate", "Another column", "Duplicate the step"):
        click_twice(at, label)
    click(at, "Another column")
    steps = ws.recipe_drafts("browser:").open("big").present.steps
    assert [len(step.keys["calculate"]) for step in steps[1:]] == [2, 3]


def test_a_second_click_that_comes_before_the_next_drawing_does_nothing():
    def script():
        import streamlit as st

        from builder.web.widgets import inputs

        click = inputs.once("add", lambda: st.text("Added"))["on_click"]
        click()
        click()

    assert len(AppTest.from_function(script).run().text) == 1


def test_one_source_and_one_destination_are_added(ws, page):
    sources = len(media(ws).sources)
    click_twice(page("select"), "Add it again")
    click_twice(page("options"), "Add a destination")
    draft = ws.drafts("browser:").open("Media").present
    assert (len(draft.sources), len(draft.also)) == (sources + 1, 1)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("activity", "Yes, roll back"),
        ("activity", "Build now"),
        ("build", "Create hyper"),
    ],
)
def test_one_run_is_queued(ws, page, name, label):
    media(ws)
    for number in (1, 2):
        ws.containers.put("tv", spend(("Acme", number, 2)))
        ws.build("Media")
    click_twice(page(name), label)
    assert len(ws.runs.list()) == 3


def test_a_rollback_that_is_asked_for_twice_is_one_run(ws):
    media(ws)
    for number in (1, 2):
        ws.containers.put("tv", spend(("Acme", number, 2)))
        ws.build("Media")
    goal = ws.runs.rollback_goal("Media").id
    assert len({ws.runs.queue("Media", cause="rollback", restores=goal).id for _ in range(2)}) == 1


def test_a_version_is_restored_once(ws, page):
    for number in (1, 2):
        ws.containers.put("tv", spend(("Acme", number, 2)))
    at = page("containers", container="tv")
    at.session_state["container-tab"] = "Versions"
    id = labelled(at.run().button, "Restore").id
    for _ in range(2):
        at.session_state["container-tab"] = "Versions"
        send(at, id=id, trigger_value=True)
    assert ws.containers.get("tv").version == 3


def test_one_action_is_added_to_a_trigger_and_one_removed(ws, page):
    media(ws)
    at = page("triggers")
    click(at, "New trigger")
    click(at, "Add an action")
    click_twice(at, "Add an action")
    click_twice(at, "Remove")
    assert [box.label for box in at.selectbox].count("Action") == 2


def test_a_click_on_the_button_that_has_taken_the_place_is_ignored(regions, app, new_tab):
    tab = new_tab()
    tab.goto(f"{app.url}/activity")
    button = tab.get_by_role("button", name="Mark complete")
    expect(button).to_be_visible()
    settle(tab)
    button.click()
    expect(tab.get_by_text("Marked East complete")).to_be_visible()
    settle(tab)
    button.dispatch_event("click", {"detail": 2})  # As a browser counts the clicks of a double click.
    tab.get_by_role("tab", name="Mappings").click()
    expect(tab.get_by_text("No mappings yet")).to_be_visible()
    assert regions() == ["East"]


def test_quick_clicks_on_a_button_that_stays_all_count(ws, app, new_tab):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.derive("big", "tv", [{"filter": "[Jan] > 0"}, {"filter": "[Feb] > 0"}, {"sort": ["Jan"]}])
    tab = new_tab()
    tab.goto(f"{app.url}/prepare")
    expect(tab.get_by_role("button", name="3. Sort")).to_be_visible()
    for label, places in [("Move earlier", (2, 1)), ("Undo", (2, 3))]:
        for detail, place in enumerate(places, 1):
            settle(tab)
            tab.get_by_role("button", name=label).dispatch_event("click", {"detail": detail})
            expect(tab.get_by_role("button", name=f"{place}. Sort")).to_be_visible()
