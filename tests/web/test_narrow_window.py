"""A real browser at the width of a small laptop."""

from playwright.sync_api import expect

from tests.support import media, spend
from tests.web.driving import settle

IS_CUT = "node => [node, ...node.querySelectorAll('*')].some(each => each.scrollWidth > each.clientWidth + 1)"


def test_names_in_lists_are_not_cut_at_1024_pixels(ws, app, new_tab):
    media(ws, name="Marketing spend", approval=True)
    ws.containers.put("marketing_spend", spend(("Acme", 1, 2)))
    ws.build("Marketing spend")
    tab = new_tab()
    tab.set_viewport_size({"width": 1024, "height": 768})
    for page, name in ("activity", "Marketing spend"), ("containers", "marketing_spend"):
        tab.goto(f"{app.url}/{page}")
        expect(button := tab.get_by_role("button", name=name)).to_be_visible()
        settle(tab)
        assert (page, button.evaluate(IS_CUT)) == (page, False)
