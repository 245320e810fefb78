"""A Prep flow, from the upload to a datasource that follows its input."""

from playwright.sync_api import expect

from tests.flows.drawing import Drawing, fields, sales_flow
from tests.outputs import WAREHOUSE
from tests.support import column_of, eventually
from tests.web.driving import choose, running_app, settle
from tests.web.test_browser import download, press


def test_an_uploaded_flow_ends_as_a_datasource_that_follows_a_new_file(ws, app, new_tab, tmp_path):
    flow = sales_flow()
    [text] = flow.packaged.values()
    flow.packaged.clear()
    orders = tmp_path / "Orders.csv"
    orders.write_text(text)
    tab = new_tab()
    tab.goto(f"{app.url}/prepare")

    press(tab, "Import a Prep flow")
    upload = tab.get_by_role("dialog").locator("input[type=file]")
    upload.set_input_files(flow.save(tmp_path, "sales.tfl"))
    expect(tab.get_by_text("is neither in the flow nor beside it")).to_be_visible()
    settle(tab)
    upload.set_input_files(orders)
    expect(tab.get_by_text("Every step carries over")).to_be_visible()
    tab.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(tab.get_by_text("No returns").first).to_be_visible()

    tab.goto(f"{app.url}/build?datasource=sales+Totals")
    press(tab, "Create hyper")
    eventually(ws.runs.list)
    tab.reload()
    assert sorted(column_of(download(tab), "Units")) == [4, 5]

    orders.write_text("Shop,Units\nEast,7\nEast,-2\n")
    ws.containers.put("sales Orders", orders)
    expect(tab.get_by_text("after a change")).to_be_visible()
    assert column_of(download(tab), "Units") == [7]


def test_warnings_that_only_the_import_finds_are_shown(app, new_tab, tmp_path):
    flow = Drawing()
    source = flow.csv("In", "N\n1.5\n", fields(N="integer"))
    flow.output(source, "A")
    flow.output(source, "B")
    tab = new_tab()
    tab.goto(f"{app.url}/prepare")
    press(tab, "Import a Prep flow")
    dialog = tab.get_by_role("dialog")
    dialog.locator("input[type=file]").set_input_files(flow.save(tmp_path))
    expect(tab.get_by_text("Every step carries over")).to_be_visible()
    dialog.get_by_role("button", name="Import").click()
    expect(dialog.get_by_text("lost their fractions")).to_be_visible()
    press(tab, "Continue")
    expect(dialog).to_have_count(0)
    expect(tab.get_by_text("flow In (typed)").first).to_be_visible()


def test_a_database_output_is_given_a_target(connect, sqlite_url, new_tab, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", sqlite_url)
    ws, flow = connect(WAREHOUSE), Drawing()
    flow.table_output(flow.csv("In", "N\n1\n", fields(N="integer")), "[dbo].[Facts]", server="db.invalid")
    with running_app(tmp_path) as app:
        tab = new_tab()
        tab.goto(f"{app.url}/prepare")
        press(tab, "Import a Prep flow")
        dialog = tab.get_by_role("dialog")
        dialog.locator("input[type=file]").set_input_files(flow.save(tmp_path))
        expect(dialog.get_by_text("no target leads to")).to_be_visible()
        choose(tab, "Output", "warehouse")
        expect(tab.get_by_text("Every step carries over")).to_be_visible()
        dialog.get_by_role("button", name="Import").click()
        expect(dialog).to_have_count(0)
    assert (ws.datasources.get("flow Output").target, ws.datasources.get("flow Output").table) == (
        "warehouse",
        "Facts",
    )
