"""The Containers page."""

import os

import pandas as pd
import pytest
from playwright.sync_api import expect
from pymongo import MongoClient

import builder
from builder.model.access.roles import Caller
from builder.web.auth import signin
from builder.web.containers import uploads
from tests.flows.drawing import sales_flow
from tests.ingest.files.test_workbooks import amounts, workbook
from tests.support import eventually, media, spend
from tests.web.driving import click, enter, labelled, press, table_with, text_of


def upload(at, **files):
    for name, text in files.items():
        at.file_uploader[0].upload(f"{name}.csv", text.encode())
    assert not at.run().exception


def open_tab(at, label):
    at.session_state["container-tab"] = label
    assert not at.run().exception


def test_files_are_previewed_before_they_are_stored(ws, page):
    at = page("containers")
    assert "No containers yet" in text_of(at)
    upload(at, tv="Brand;Jan\nAcme;1,5\n", radio="Brand,Jan\nBolt,2\n")
    assert list(table_with(at, "Jan · float")["Jan · float"]) == [1.5]
    assert "semicolon" in text_of(at).lower()
    assert ws.containers.list() == []

    click(at, "Store 2 files")
    assert [container.name for container in ws.containers.list()] == ["radio", "tv"]
    click(at, "Make a datasource")
    labelled(at.text_input, "Name").set_value("Media")
    click(at, "Create")
    assert labelled(at.multiselect, "Containers").value == ["tv", "radio"]


def test_an_override_changes_the_preview_and_is_remembered(ws, page):
    at = page("containers")
    upload(at, days="Day,Units\n01/02/2025,1\n")
    assert labelled(at.button, "Read dates as day\\, month\\, year") and "date_order" not in text_of(at)
    enter(at.selectbox, "Date order", "dmy")
    assert str(table_with(at, "Day · date")["Day · date"][0]) == "2025-02-01"
    click(at, "Store 1 file")

    upload(at, days="Day,Units\n03/04/2025,2\n")
    enter(at.segmented_control, "Its rows", "Append")
    click(at, "Store 1 file")
    assert list(map(str, ws.containers.read("days")["Day"])) == ["2025-02-01", "2025-04-03"]


def test_sheets_of_a_workbook_go_into_containers_that_change_together(ws, page):
    at = page("containers")
    at.file_uploader[0].upload("sales.xlsx", workbook(Sales=1, Targets=2)).run()
    enter(at.multiselect, "Store other sheets too", ["Targets"])
    enter(at.text_input, "Container for Targets", "targets")
    click(at, "Store 1 file")
    assert amounts(ws) == [1, 2] and not ws.containers.get("sales").questions

    at.file_uploader[0].upload("sales.xlsx", workbook(Targets=4, Sales=3)).run()
    assert "is also put into" in text_of(at)
    click(at, "Store 1 file")
    assert amounts(ws) == [3, 4]

    at.file_uploader[0].upload("sales.xlsx", workbook(Sales=5)).run()
    assert "change together" in text_of(at)
    click(at, "Change only this container")
    click(at, "Store 1 file")
    assert amounts(ws) == [5, 4]


def test_two_files_for_one_container_are_both_kept(ws, page):
    at = page("containers")
    upload(at, january="Brand,Units\nAcme,1\n", february="Brand,Units\nBolt,2\n")
    [_, second] = [box for box in at.selectbox if box.label == "Container"]
    second.set_value("january").run()
    click(at, "Store 2 files")
    assert list(ws.containers.read("january")["Brand"]) == ["Acme", "Bolt"]


def test_files_for_one_container_are_stored_together_or_not_at_all(ws, page):
    at = page("containers", into="tv")
    upload(at, january="Brand,Units\nAcme,1\n", february="Client,Units\nBolt,2\n")
    assert "` february.csv ` has ` Client `" in text_of(at)
    click(at, "Store 2 files")
    assert "No file was stored" in text_of(at)
    assert ws.containers.list() == []
    click(at, "Add the new columns")
    click(at, "Store 2 files")
    assert (ws.containers.get("tv").version, ws.containers.get("tv").rows) == (1, 2)


def test_a_refused_append_keeps_the_other_files_from_being_stored(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    at = page("containers")
    upload(at, radio="Brand,Units\nAcme,1\n", tv="Client,Units\nBolt,2\n")
    enter(at.segmented_control, "Its rows", "Append")
    click(at, "Store 2 files")
    assert ws.views.container_names() == ["tv"]


def test_an_append_is_foretold_and_a_repeated_one_must_be_confirmed(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    at = page("containers")
    upload(at, tv="Brand,Jan,Feb\nBolt,3,4\nCork,5,6\n")
    enter(at.segmented_control, "Its rows", "Append")
    assert "2 rows added" in text_of(at)
    click(at, "Store 1 file")

    upload(at, tv="Brand,Jan,Feb\nBolt,3,4\nCork,5,6\n")
    enter(at.segmented_control, "Its rows", "Append")
    click(at, "Store 1 file")
    assert ws.containers.get("tv").rows == 3
    click(at, "Append these rows again")
    assert "of which 2 had been stored already" in text_of(at)
    click(at, "Store 1 file")
    assert ws.containers.get("tv").rows == 5


def test_a_second_click_while_a_file_is_being_stored_does_not_append_it_again(ws, page, monkeypatch):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    at, store = page("containers"), uploads._store  # noqa: SLF001
    upload(at, tv="Brand,Jan,Feb\nBolt,3,4\n")
    enter(at.segmented_control, "Its rows", "Append")
    monkeypatch.setattr(uploads, "_store", lambda planned: store(planned * 2))
    click(at, "Store 1 file")
    assert ws.containers.get("tv").rows == 2


def test_an_upload_carries_the_name_of_whoever_is_signed_in(ws, page, monkeypatch):
    monkeypatch.setattr(signin, "method", lambda settings: "oidc")
    monkeypatch.setattr(signin, "current", lambda settings: signin.SignIn(id="1", caller=Caller(name="eve")))
    at = page("containers")
    upload(at, tv="Brand,Units\nAcme,1\n")
    click(at, "Store 1 file")
    assert ws.containers.get("tv").actor == "eve"
    open_tab(at, "Versions")
    assert "by eve" in text_of(at)


def test_a_merge_is_counted_before_and_after_and_its_changes_are_shown(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2), ("Bolt", 3, 4)))
    at = page("containers")
    upload(at, tv="Brand,Jan,Feb\nAcme,1,2\nBolt,3,5\nCork,6,7\n")
    enter(at.segmented_control, "Its rows", "Merge")
    enter(at.multiselect, "Key", ["Brand"])
    assert "If you store it: 1 row added, 1 replaced, 1 unchanged." in text_of(at)
    click(at, "Store 1 file")
    open_tab(at, "Versions")
    assert "1 row added, 1 replaced, 1 unchanged." in text_of(at)
    assert f"by {ws.containers.get('tv').actor}" in text_of(at)
    at.session_state["container-tab"] = "Versions"
    enter(at.toggle, "Changes", True)
    assert [list(table.value["Feb"]) for table in at.dataframe] == [["5", "7"], ["4"]]


def test_rows_are_removed_by_a_file_or_by_typed_values(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2), ("Bolt", 3, 4), ("Cork", 5, 6)))
    at = page("containers")
    upload(at, tv="Brand,Jan\nAcme,1\n")
    enter(at.segmented_control, "Its rows", "Remove")
    assert "If you store it: 1 row removed." in text_of(at)
    click(at, "Store 1 file")
    open_tab(at, "Remove rows")
    for step in (
        lambda: enter(at.selectbox, "Column", "Jan"),
        lambda: enter(at.multiselect, "Values", ["3"]),
        lambda: click(at, "Remove 1 row"),
    ):
        at.session_state["container-tab"] = "Remove rows"
        step()
    assert list(ws.containers.read("tv")["Brand"]) == ["Cork"]


def test_a_button_fills_labels_down(ws, page):
    at = page("containers")
    upload(at, sales="Region,Shop,Sales\nNorth,Oslo,120\n,Bodo,41\nSouth,Rome,99\n,Bari,34\nTotal,,294\n")
    click(at, "Fill the labels down in ` Region `")
    click(at, "Store 1 file")
    assert list(ws.containers.read("sales")["Region"]) == ["North", "North", "South", "South"]


def test_a_derived_container_leads_to_its_recipe_and_takes_no_file(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.derive("big", "tv", [{"filter": "[Jan] > 0"}])
    at = page("containers", container="big")
    assert "Edit the steps" in [link.proto.label for link in at.get("page_link")]
    open_tab(at, "Lineage")
    assert at.get("graphviz_chart")
    upload(at, big="Brand,Jan,Feb\nBolt,3,4\n")
    assert "is made by a recipe" in text_of(at)
    assert at.button(key="store").disabled


def test_a_container_is_renamed(ws, page):
    media(ws)
    at = page("containers", container="tv")
    labelled(at.text_input, "New name").set_value("television")
    click(at, "Rename")
    assert ws.containers.used_by("television") == ["Media"]
    assert "Renamed" in text_of(at)


def test_an_unreadable_first_file_does_not_turn_a_replacement_into_an_append(ws, page):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    at = page("containers", into="tv")
    upload(at, empty="", good="Brand,Jan,Feb\nBolt,3,4\n")
    click(at, "Store 1 file")
    assert list(ws.containers.read("tv")["Brand"]) == ["Bolt"]


def test_a_replacement_that_loses_columns_says_so_and_names_its_users(ws, page):
    media(ws)
    at = page("containers")
    ws.containers.derive("late", "tv", [{"filter": "[Feb] > 0"}])
    upload(at, tv="Brand,Jan\nAcme,1\n")
    assert "this file lacks ` Feb `" in text_of(at) and "` late ` :red-badge[would fail]" in text_of(at)
    assert "It is used by ` late `, ` Media `." in text_of(at)


def test_an_unreadable_file_stays_while_the_others_are_stored(ws, page):
    at = page("containers")
    upload(at, good="Brand,Units\nAcme,1\n", empty="")
    click(at, "Store 1 file")
    assert [container.name for container in ws.containers.list()] == ["good"]
    assert "` empty.csv ` cannot be read" in text_of(at)


def test_bad_cells_are_listed_for_download(page):
    at = page("containers")
    upload(at, tv="Brand,Jan\n" + "Acme,1\n" * 30 + "Bolt,tbc\n")
    assert any("tbc" in table.value.to_numpy() for table in at.dataframe)
    assert labelled(at.download_button, "Download bad cells")


def test_columns_are_profiled(ws, page):
    frame = pd.DataFrame({"Brand": ["a", "a", "a", "b"], "Units": [1e308, -1e308, float("inf"), None]})
    ws.containers.put("tv", frame.assign(Day=pd.Timestamp("2025-01-31").date(), At=pd.Timestamp(0, tz="UTC")))
    at = page("containers")
    open_tab(at, "Profile")
    profile = table_with(at, "Histogram").set_index("Column")
    assert profile["Range or top values"]["Brand"] == "a (75%) · b (25%)"
    assert profile["Range or top values"]["Day"] == "2025-01-31"
    assert (profile["Empty"]["Units"], sum(profile["Histogram"]["Units"])) == (0.25, 2)


def test_a_version_is_restored_and_a_used_container_is_not_deleted(ws, page):
    media(ws)
    ws.containers.put("tv", spend(("Cork", 5, 6)))
    at = page("containers", container="tv")
    open_tab(at, "Versions")
    at.session_state["container-tab"] = "Versions"
    click(at, "Restore")
    assert list(ws.containers.read("tv")["Brand"]) == ["Acme", "Bolt"]
    click(at, "Yes, delete")
    assert "is used by ` Media `" in text_of(at)


def test_next_months_file_shows_the_datasource_behind_its_recipe(ws, page):
    ws.containers.put("sales", pd.DataFrame({"Units": [1]}))
    ws.containers.derive("large", "sales", [{"filter": "[Units] > 0"}])
    source = builder.Source(container="large", metrics=["Units"])
    ws.datasources.save(builder.Datasource(name="Large sales", sources=[source]))
    at = page("containers")
    upload(at, sales="Units\n2\n")
    click(at, "Store 1 file")
    assert "Ready to use" not in text_of(at)
    assert "Used by" in text_of(at)
    assert any("Large sales" in link.proto.label for link in at.get("page_link"))


def test_a_collection_is_linked(ws, page):
    with MongoClient(os.environ["HYPER_BUILDER_MONGO_URI"]) as client:
        shop = client[f"{client.get_default_database().name}_shop"]
        shop.orders.insert_many([{"paid": True, "to": {"city": "Ulm"}}, {"paid": False}])
        at = page("containers")
        click(at, "Link a collection")
        labelled(at.text_input, "Collection").set_value(f"{shop.name}.orders")
        labelled(at.text_area, "Filter").set_value('{"paid": true}')
        click(at, "Link")
        client.drop_database(shop)
    assert list(ws.containers.read("orders")["to.city"]) == ["Ulm"]


@pytest.fixture
def orders(server_uri):
    with MongoClient(server_uri) as client:
        client.page_shop.orders.insert_one({"city": "Ulm"})
        yield client.page_shop.orders
        client.drop_database("page_shop")


def test_a_collection_replaces_a_container_only_when_told_to(ws, page, orders):
    media(ws)
    at = page("containers")
    click(at, "Link a collection")
    labelled(at.text_input, "Collection").set_value(orders.full_name)
    labelled(at.text_input, "Container").set_value("tv")
    click(at, "Link")
    assert ws.containers.get("tv").link is None
    click(at, "Replace tv")
    assert list(ws.containers.read("tv")["city"]) == ["Ulm"]


def test_a_filter_that_is_typed_after_the_question_counts(ws, new_tab, app, orders):
    media(ws)
    orders.insert_one({"city": "Bonn"})
    tab = new_tab()
    tab.goto(f"{app.url}/containers")
    press(tab, "Link a collection")
    tab.get_by_role("textbox", name="Collection").fill(orders.full_name)
    tab.get_by_role("textbox", name="Container", exact=True).fill("tv")
    tab.get_by_role("dialog").get_by_role("button", name="Link").click()
    expect(tab.get_by_role("button", name="Replace tv")).to_be_visible()
    tab.get_by_role("textbox", name="Filter").fill('{"city": "Ulm"}')
    press(tab, "Replace tv")
    eventually(lambda: ws.containers.get("tv").link)
    assert list(ws.containers.read("tv")["city"]) == ["Ulm"]


def test_a_restore_that_ends_a_link_says_so_first(ws, page, orders):
    ws.containers.put("tv", spend(("Acme", 1, 2)))
    ws.containers.link("tv", orders.full_name, accept="replaces-container")
    at = page("containers", container="tv")
    open_tab(at, "Versions")
    at.session_state["container-tab"] = "Versions"
    click(at, "Restore")
    assert ws.containers.get("tv").link and labelled(at.button, "End the link")


def test_a_file_ends_a_link_only_when_told_to(ws, page, orders):
    ws.containers.link("tv", orders.full_name)
    at = page("containers")
    upload(at, tv="Brand,Jan\nAcme,1\n")
    click(at, "Store 1 file")
    assert ws.containers.get("tv").link
    click(at, "End the link")
    click(at, "Store 1 file")
    assert ws.containers.get("tv").link is None


def test_a_file_finds_a_container_of_another_name_that_took_the_last_one(ws, page, tmp_path):
    ws.containers.import_flow(sales_flow().save(tmp_path), prefix="sales ")
    at = page("containers")
    upload(at, **{"orders-april": "Shop,Units\nEast,7\n"})
    click(at, "Make it the next version of sales Orders")
    click(at, "Store 1 file")
    assert list(ws.containers.read("sales Orders")["Shop"]) == ["East"]


def test_next_months_file_finds_its_container_and_shows_what_comes_of_it(ws, page):
    ws.build(media(ws).name)
    at = page("containers")
    upload(at, **{"TV 2025-03": "Brand,Jan,Feb\nAcme,5 b,2\nBolt,3,4\n"})
    click(at, "Make it the next version of tv")
    click(at, "Drop the flags and keep the numbers")
    click(at, "Store 1 file")
    assert list(ws.containers.read("tv")["Jan"]) == [5, 3]
    assert any("Stale" in link.proto.label for link in at.get("page_link"))
