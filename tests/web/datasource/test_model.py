"""The Tableau model on the Options screen."""

import pandas as pd

from builder import Datasource, Field, Source
from tests.support import media
from tests.web.driving import click, edit_grid, enter, labelled, text_of


def test_a_whole_model_is_made_without_typing_toml(ws, page):
    rows = {"Region": ["R&D", "O'Hare", None], "Zip": [1, 2, 3], "Year": [2025] * 3, "Spend": [1.5, 2, 3]}
    ws.containers.put("stores", pd.DataFrame(rows))
    source = Source(container="stores", dimensions=["Region", "Zip"], metrics="*")
    ws.datasources.save(Datasource(name="Stores", sources=[source]))
    at = page("options")
    click(at, "Accept suggestions")
    edit_grid(at, "Field", {3: {"format": "0.0", "folder": "Money"}})
    at.run()
    labelled(at.text_input, "New calculation").set_value("In k")
    labelled(at.text_input, "Formula").set_value("SUM([Spnd]) / 1000")
    click(at, "Add calculation")
    assert "Did you mean" in text_of(at) and "^^^" in at.code[0].value
    enter(at.text_area, "In k", "SUM([Spend]) / 1000")
    labelled(at.text_input, "New hierarchy").set_value("Place")
    labelled(at.multiselect, "Levels").set_value(["Region", "Zip"])
    click(at, "Add hierarchy")
    click(at, "Write the filter")
    assert "Choose the column" in text_of(at)
    labelled(at.selectbox, "Column whose values are Tableau groups").set_value("Region")
    click(at, "Write the filter")
    click(at, "Save")

    saved = ws.datasources.get("Stores")
    assert saved.fields == {
        "Zip": Field(role="dimension", geo="postcode"),
        "Year": Field(role="dimension"),
        "container_id": Field(hidden=True),
        "Spend": Field(format="0.0", folder="Money"),
    }
    assert (saved.calculations, saved.hierarchies) == (
        {"In k": "SUM([Spend]) / 1000"},
        {"Place": ["Region", "Zip"]},
    )
    assert saved.row_filter.splitlines() == [
        "([Region] = 'O''Hare' AND ISMEMBEROF('O%27Hare'))",
        "OR ([Region] = 'R&D' AND ISMEMBEROF('R%26D'))",
    ]


def test_branches_are_written_from_the_values_as_they_are_published(ws):
    ws.mappings.set("brands", {"Acme": "A", "Bolt": "A"})
    formula = ws.datasources.group_filter(media(ws, mappings={"Brand": "brands"}), "Brand", ["Board"])
    assert formula == "ISMEMBEROF('Board')\nOR ([Brand] = 'A' AND ISMEMBEROF('A'))"


def test_renaming_a_column_shows_which_calculations_break(ws, page):
    media(ws, calculations={"In k": "SUM([values]) / 1000"}, fields={"values": Field(folder="Money")})
    at = page("select")
    enter(at.text_input, "Column of values", "Spend")
    assert "1 problem" in text_of(at)
    [warning] = at.warning
    assert "In k" in warning.value and "fields" not in warning.value
