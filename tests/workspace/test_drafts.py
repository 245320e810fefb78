"""A save and an edit of one person, which the app may have under way at once."""

import pytest

from builder.model.errors import ConflictError
from tests.support import media


def describe(datasource):
    return datasource.replace(description="Spend")


def drop_empty(datasource):
    return datasource.replace(drop_empty=True)


def test_an_edit_that_a_save_has_not_seen_stays_a_draft(ws):
    original, drafts = media(ws), ws.drafts("me")
    first = drafts.edit(drafts.open("Media"), describe)
    drafts.edit(first, drop_empty)
    drafts.save(first)
    assert ws.datasources.get("Media") == describe(original)
    drafts.save(drafts.open("Media"))
    assert ws.datasources.get("Media") == drop_empty(describe(original))
    assert not drafts.open("Media").changed


def test_ones_own_save_is_no_conflict_for_the_next_edit(ws):
    original, drafts = media(ws), ws.drafts("me")
    seen = drafts.edit(drafts.open("Media"), describe)
    drafts.save(seen)
    drafts.save(drafts.edit(seen, drop_empty))
    assert ws.datasources.get("Media") == drop_empty(describe(original))


def test_anothers_save_is_a_conflict_for_the_next_edit(ws):
    original, drafts = media(ws), ws.drafts("me")
    seen = drafts.open("Media")
    ws.datasources.save(describe(original))
    with pytest.raises(ConflictError):
        drafts.save(drafts.edit(seen, drop_empty))
