"""The app: `streamlit run app.py`, or `hyper-builder up` from anywhere."""

from pathlib import Path

import streamlit as st

from builder.web import frame, server
from builder.web.widgets import ui

PAGES = Path(__file__).parent / "pages"


def main() -> None:
    frame.show(
        {
            "": [st.Page(PAGES / "start.py", title="Start", icon=":material/home:", default=True)],
            "Get and prepare data": [
                st.Page(PAGES / "containers.py", title="Containers", icon=":material/database:"),
                st.Page(PAGES / "prepare.py", title="Prepare", icon=":material/account_tree:"),
            ],
            "Publish": [
                st.Page(PAGES / "select.py", title="Select", icon=":material/checklist:"),
                st.Page(PAGES / "build.py", title="Build", icon=":material/deployed_code:"),
                st.Page(PAGES / "options.py", title="Options", icon=":material/tune:"),
            ],
            "Watch": [
                st.Page(PAGES / "activity.py", title="Activity", icon=":material/monitor_heart:"),
                st.Page(PAGES / "triggers.py", title="Triggers", icon=":material/bolt:"),
                st.Page(PAGES / "audit.py", title="Audit", icon=":material/history:"),
            ],
        }
    )


def serve() -> None:
    with ui.completing():
        main()


# Given a script in place of a function, Streamlit would serve pages/ directly, without sign-in.
app = st.App(
    serve,
    routes=server.ROUTES,
    middleware=server.MIDDLEWARE,
    lifespan=server.lifespan,
    on_script_error=ui.show_fault,
)
