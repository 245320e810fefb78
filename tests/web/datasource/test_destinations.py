"""Destinations on the Options screen, and downloads."""

import io

import pyarrow.parquet as pq
from starlette.applications import Starlette
from starlette.testclient import TestClient

from builder import Destination
from builder.web import downloads
from tests.outputs import WAREHOUSE
from tests.support import media
from tests.web.driving import click, enter, text_of


def test_destinations_are_chosen_and_shown_after_a_build(connect, page, sqlite_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", sqlite_url)
    media(ws := connect(WAREHOUSE))
    at = page("options")
    enter(at.selectbox, "Format", "csv")
    enter(at.selectbox, "Decimal mark", ",")
    click(at, "Add a destination")
    enter(at.selectbox, "Also to", "warehouse")
    click(at, "Save")
    chosen = [Destination(format="csv", decimal=","), Destination(target="warehouse")]
    assert ws.datasources.get("Media").destinations == chosen
    ws.build("Media")
    built = page("build")
    assert "Media (warehouse)" in text_of(built) and "Media.csv" in text_of(built)
    click(at, "Remove")
    enter(at.selectbox, "Target", "warehouse")
    enter(at.text_input, "Table", "fact_media ")
    click(at, "Save")
    assert ws.datasources.get("Media").destinations == [Destination(target="warehouse", table="fact_media")]


def test_a_container_is_downloaded(ws, page):
    media(ws)
    links = [link.proto.url for link in page("containers", container="tv").get("link_button")]
    with TestClient(Starlette(routes=downloads.ROUTES)) as client:
        assert pq.read_table(io.BytesIO(client.get(links[-1]).content)).num_rows == 2
        assert client.get("/download?container=tv&format=../x").status_code == 404
        assert client.get("/download?container=none&format=csv").status_code == 404
