"""Pages beside a container whose record is damaged."""

from tests.ingest.test_damaged_records import damage
from tests.support import media
from tests.web.driving import table_with, text_of


def test_only_its_own_card_fails(ws, page):
    ws.build(media(ws).name)
    ws.containers.derive("spare", "radio")
    damage(ws, "spare")
    assert "6 rows" in text_of(page("build"))
    assert "` spare ` is damaged" in text_of(page("activity"))
    assert list(table_with(page("containers", container="tv"), "Brand")["Brand"]) == ["Acme", "Bolt"]
    assert "` spare ` is damaged" in text_of(page("containers", container="spare"))
