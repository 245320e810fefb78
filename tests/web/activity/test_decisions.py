"""What Activity offers for a decision is what is live and what would be."""

import json

import pandas as pd
import pytest

import builder
from tests.support import cli, media, spend
from tests.web.activity.test_activity import cells, waiting_append
from tests.web.driving import click, text_of, work


def labels(at):
    return [button.label for button in at.button]


def test_a_wrong_file_is_not_offered_once_the_right_one_is_back(ws, page):
    waiting_append(ws)
    ws.containers.put("tv", spend(("Acme", 1, 2), ("Bolt", 3, 4)))
    work(ws, "Media")
    assert "Approve and publish" not in labels(page("activity"))


def test_after_a_rejection_no_older_run_takes_its_place(ws, page):
    waiting_append(ws)
    ws.containers.append("tv", spend(("Dash", 7, 8)))
    ws.build("Media")
    click(at := page("activity"), "Reject")
    work(ws, "Media")
    assert "Approve and publish" not in labels(at.run()) + labels(page("activity"))


def test_corrected_data_is_asked_for_the_container_that_is_at_fault(ws, page):
    media(ws, checks=builder.Checks(not_null=["Brand"]))
    ws.containers.put("radio", spend((None, 77, 88), ("Acme", 1, 2)))
    ws.build("Media")
    [link] = [link.proto for link in page("activity").get("page_link") if "corrected" in link.proto.label]
    assert "into=radio" in str(link)


def test_a_rollback_shows_its_rows_first_and_a_cancelled_one_does_not_read_as_done(ws, page):
    media(ws)
    ws.build("Media")
    ws.containers.put("radio", spend(("Acme", 666, 666)))
    ws.build("Media"), ws.build("Media", full=True)
    at = page("activity")
    assert ["radio", "sum of values", "1,332", "30"] in [row[:4] for row in cells(at)]
    figures = json.loads(cli("rollback", "Media", "--dry-run", "--json").stdout)["figures"]
    assert ("1,332", "30") in [(figure["before"], figure["after"]) for figure in figures]

    click(at, "Yes, roll back")
    click(at, "Cancel")
    shown = text_of(page("activity")).lower()
    assert "cancelled" in shown and "rolled back" not in shown and "updates are held" not in shown


@pytest.mark.parametrize("periods", [["Dec 2023", "Jan 2024", "Feb 2024"], ["Week 8", "Week 9", "Week 10"]])
def test_the_grid_leads_with_the_newest_period(ws, page, periods):
    ws.containers.put("sales", pd.DataFrame({"Period": periods, "Units": 1, "Cost": [1, 1, None]}))
    source = builder.Source(container="sales", dimensions=["Period"], metrics="*")
    ws.datasources.save(builder.Datasource(name="Sales", sources=[source], complete_by="Period"))
    ws.build("Sales")
    assert ["All rows", "✕ no Cost", "○ complete", "○ complete"] in cells(page("activity"))
    assert [period.name for period in ws.views.completeness("Sales")[0].periods] == periods[::-1]
