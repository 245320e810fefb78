"""Pages under AppTest, and real servers with a real browser."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from streamlit.testing.v1 import AppTest

from builder.web import session
from builder.workspace.context import acting, system_user
from tests.web.driving import running_app


@pytest.fixture
def page(request):
    """Opens a page in a new session, on `workspace` or else on `ws`. Keywords go in the URL."""
    with ExitStack() as stack:

        def open_page(name, workspace=None, **query):
            stack.enter_context(session.serving(workspace or request.getfixturevalue("ws")))
            stack.enter_context(acting(actor=system_user()))  # The test itself keeps every right.
            at = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=60)
            at.switch_page(f"../../pages/{name}.py")
            at.query_params.update(query)
            assert not at.run().exception
            return at

        yield open_page


@pytest.fixture
def app(home, tmp_path):
    """`hyper-builder up`, started outside the checkout."""
    with running_app(tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        candidates = ["chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path]
        if (program := next(filter(None, map(shutil.which, candidates)), None)) is None:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("There is no Chromium. `playwright install chromium` brings one.")
        expect.set_options(timeout=60_000)
        with playwright.chromium.launch(executable_path=program) as browser:
            yield browser


@pytest.fixture
def new_tab(chromium):
    """Each tab is another person's browser, with cookies of its own."""
    with ExitStack() as stack:

        def open_tab():
            context = stack.enter_context(chromium.new_context(viewport={"width": 1280, "height": 900}))
            context.set_default_timeout(60_000)
            return context.new_page()

        yield open_tab
