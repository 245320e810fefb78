"""Related tables and entitlements on Select."""

import zipfile

import pandas as pd
from playwright.sync_api import expect

from builder import Datasource, Entitlements, Recipe, Related, Source
from builder.model.editing import edits
from builder.web.widgets import ui
from tests.pipeline.star import RIGHTS, ROWS, frame, star
from tests.support import eventually
from tests.web.driving import acting_as, choose, click, enter, labelled, press, settle, text_of
from tests.web.test_tutorial import picture


def test_a_star_is_built_and_a_right_is_revoked_in_a_browser(ws, app, new_tab, tmp_path):
    star(ws, related=[], entitlements=None)
    tab = new_tab()
    tab.goto(f"{app.url}/select?datasource=Sales")
    for container in ("orders", "shops", "targets"):
        choose(tab, "Add a related table", container)
        expect(tab.locator(".diagram").get_by_text(container.title(), exact=True)).to_be_visible()
        if container == "shops":
            picture(tab, "related")
    choose(tab, "Add entitlements", "access")
    expect(tab.get_by_role("combobox", name="User names")).to_be_visible()
    see_as(tab, "ALL@example.com", "sees 4 of 4 rows")
    picture(tab, "entitlements")
    press(tab, "Next: Build")
    press(tab, "Create hyper")
    expect(tab.get_by_role("link", name="Download .tdsx")).to_be_visible()
    saved = ws.datasources.get("Sales")
    assert [(link.table, link.to, link.on, link.unique) for link in saved.relationships[:-1]] == [
        ("Orders", "Extract", {"Order": "Id"}, True),
        ("Targets", "Extract", {"Month": "Month"}, False),
        ("Shops", "Orders", {"Shop": "Shop"}, True),
    ]
    assert saved.entitlements == RIGHTS

    frame("access", *ROWS["access"][:-1]).to_csv(tmp_path / "access.csv", index=False)
    tab.goto(f"{app.url}/containers")
    tab.locator("input[type=file]").set_input_files(tmp_path / "access.csv")
    settle(tab)
    tab.get_by_role("radio", name="Replace").click()
    press(tab, "Store 1 file")
    eventually(lambda: [run.status for run in ws.runs.list()] == ["published"] * 2)
    run = ws.runs.list()[0]
    with zipfile.ZipFile(run.package) as package:
        data = package.extract("Data/Extracts/data.hyper", tmp_path)
    rights = ws.runtime.hyper.session().query('SELECT * FROM "Extract"."Entitlements"', tmp_path / data)
    assert run.kind == "patch" and sorted(map(tuple, rights)) == sorted(ROWS["access"][:-1])

    tab.goto(f"{app.url}/select?datasource=Sales")
    tab.get_by_role("radio", name="Entitlements").click()
    see_as(tab, "all@example.com", "sees 3 of 4 rows")


def see_as(tab, user, expected):
    settle(tab)
    tab.get_by_role("textbox", name="See as user").fill(user)
    tab.keyboard.press("Enter")
    expect(tab.get_by_text(expected)).to_be_visible()


def test_a_table_shows_how_its_key_matches_and_follows_its_edits(ws, page):
    star(ws)
    ws.containers.put("orders", frame("orders", (1, "Leeds"), (1, "York"), (2, "York"), (9, "Bath")))
    at = page("select")
    assert "3 matched] :orange-badge[1 unmatched" in text_of(at) and "repeat" in text_of(at)
    enter(at.checkbox, "Each key occurs once", False)
    assert "repeat" not in text_of(at)
    click(at, "Remove table")
    assert "remove it first" in text_of(at)
    enter(at.multiselect, "Key in the main table", [])
    assert "needs a key" in text_of(at)
    enter(at.multiselect, "Key in the main table", ["Order", "Month"])
    enter(at.selectbox, "Month equals", "Id")
    assert "twice" in text_of(at)
    enter(at.multiselect, "Key in the main table", ["Order"])
    enter(at.text_input, "Table name", "Baskets")
    assert labelled(at.text_input, "Table name").value == "Baskets"
    click(at, "Save")
    first, second, _ = ws.datasources.get("Sales").related
    assert first == Related(name="Baskets", container="orders", on={"Order": "Id"}, unique=False)
    assert second.to == "Baskets"


def test_a_key_that_repeats_is_suggested_with_the_other_columns_that_both_tables_have(ws, page):
    star(ws, related=[], entitlements=None)
    ws.containers.put("plan", frame("lines", *ROWS["lines"][1:], (1, "Feb", 5)))
    at = page("select")
    enter(at.selectbox, "Add a related table", "plan")
    assert sorted(labelled(at.multiselect, "Key in the main table").value) == ["Month", "Order"]


def test_a_key_follows_a_renamed_column(ws):
    sales = star(ws, entitlements=Entitlements(container="access", user="Email", on={"Month": "Region"}))
    source = sales.sources[0].replace(rename={"Month": "Period"})
    renamed = edits.with_source(sales, source, ws.views.containers(["lines"]))
    assert (renamed.related[2].on, renamed.entitlements.on) == ({"Period": "Month"}, {"Period": "Region"})


def test_a_table_without_a_likely_key_or_a_container_can_be_fixed_or_removed(ws, page):
    star(ws, related=[], entitlements=None)
    ws.containers.put("rates", pd.DataFrame({"Rate": [1.5]}))
    at = page("select")
    enter(at.selectbox, "Add entitlements", "rates")
    assert "user names" in text_of(at)
    enter(at.selectbox, "Add a related table", "rates")
    assert "which the main table lacks" in text_of(at)
    ws.containers.delete("rates")
    assert not at.run().exception
    click(at, "Remove table")
    assert "problem" not in text_of(at)


def test_seeing_as_a_user_applies_the_row_filter(ws, page):
    star(ws, row_filter="[Month] = 'Feb' OR ISMEMBEROF('Early')")
    at = page("select")
    at.segmented_control(key="related-table").set_value("Entitlements").run()
    enter(at.text_input, "See as user", "all@example.com")
    assert "sees 2 of 4 rows" in text_of(at)


def test_a_viewer_sees_the_tables_but_no_rights(ws, page, monkeypatch):
    star(ws)
    acting_as("viewer", monkeypatch)
    at = page("select")
    assert not at.segmented_control(key="related-table").set_value("Entitlements").run().exception
    assert labelled(at.text_input, "See as user").disabled and "matched" not in text_of(at)


def test_an_inflated_sum_is_offered_a_related_table(ws, page):
    ws.containers.put("lines", frame("lines", *ROWS["lines"]))
    ws.containers.put("goals", pd.DataFrame({"Month": ["Jan", "Feb"], "Goal": [25, 50]}))
    ws.recipes.save(Recipe(name="both", input="lines", steps=[{"lookup": "goals", "on": ["Month"]}]))
    source = Source(container="both", dimensions=["Month"], metrics=["Amount", "Goal"])
    ws.datasources.save(Datasource(name="Sales", sources=[source]))
    at = page("select")
    assert "inflated" in text_of(at)
    click(at, ui.message("Take `Goal` from a related table"))
    assert "inflated" not in text_of(at) and "4 matched" in text_of(at)


def test_the_calendar_and_the_fields_of_related_tables_are_on_options(ws, page):
    star(ws)
    at = page("options")
    assert {"Region", "Amount (Targets)"} <= set(labelled(at.multiselect, "Levels").options)
    enter(at.selectbox, "The fiscal year starts in", 4)
    enter(at.selectbox, "The week starts on", "monday")
    click(at, "Save")
    assert (ws.datasources.get("Sales").fiscal_year_start, ws.datasources.get("Sales").week_start) == (
        4,
        "monday",
    )
