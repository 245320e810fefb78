"""A page that ends early takes widgets off the screen. They come back with their values."""

from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from app import PAGES
from builder.web import editing, session
from builder.web.datasource import output
from tests.support import media
from tests.web.driving import choose, click, labelled, press, settle, text_of


def test_a_datasource_is_whole_after_a_look_at_an_empty_one(ws, app, new_tab):
    saved = media(ws)
    tab = new_tab()
    tab.goto(f"{app.url}/select")
    expect(tab.get_by_text("Everything lines up")).to_be_visible()
    press(tab, "New")
    tab.get_by_role("dialog").get_by_role("textbox", name="Name").fill("Empty")
    press(tab, "Create")
    expect(tab.get_by_text("Pick one or more containers")).to_be_visible()

    choose(tab, "Datasource", "Media")
    expect(tab.get_by_role("switch", name="Unpivot")).to_be_checked()
    settle(tab)
    tab.get_by_text("Leave out empty values").click()
    press(tab, "Save")
    expect(tab.get_by_text("Unsaved changes")).to_have_count(0)
    assert ws.datasources.get("Media") == saved.replace(drop_empty=True)


def test_a_page_that_fails_says_so_and_forgets_the_widgets_that_it_lost(ws, tmp_path, monkeypatch, caplog):
    media(ws)
    (script := tmp_path / "serve.py").write_text("from app import serve; serve()")
    with session.serving(ws):
        at = AppTest.from_file(script, default_timeout=60).switch_page(str(PAGES / "select.py")).run()
        key = labelled(at.toggle, "Unpivot").key
        assert at.session_state[key]
        monkeypatch.setattr(output, "show_shape", lambda editor: 1 / 0)
        at.run()
    assert "unexpected error (ZeroDivisionError)" in text_of(at)
    assert key not in at.session_state
    assert "division by zero" in caplog.text


def test_a_dialog_that_fails_says_so_once(ws, page, monkeypatch):
    media(ws)
    monkeypatch.setattr(editing, "require_name", lambda name: 1 / 0)
    at = page("select")
    click(at, "New")
    click(at, "Create")
    assert text_of(at).count("unexpected error (ZeroDivisionError)") == 1
