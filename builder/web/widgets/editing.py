"""What the editors of datasources and of recipes share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import streamlit as st

from builder.model.definitions.naming import file_name
from builder.model.errors import DamagedError, NotFoundError
from builder.web import session
from builder.web.widgets import ui


@contextmanager
def opening(kind: Literal["datasource", "recipe"], names: Sequence[str]) -> Iterator[None]:
    """Ends the page if the chosen one cannot be opened, and offers the other `names`."""
    try:
        yield
    except (NotFoundError, DamagedError) as error:
        title = f"No such {kind}" if isinstance(error, NotFoundError) else f"This {kind} is damaged"
        other = next((name for name in names if name != st.query_params.get(kind)), None)
        with ui.empty(":material/search_off:", title, ui.message(error)):
            st.button("Go on", type="primary", on_click=session.choose, args=(kind, other))
        session.end_page()


def bar(*, changed: bool, saved: bool, overtaken: bool) -> ui.Bar:
    """The page's bar, which starts with the state of its draft."""
    if overtaken:
        badge = ":red-badge[:material/group: Changed by somebody else]"
    elif changed:
        badge = f":orange-badge[:material/edit: {'Unsaved changes' if saved else 'Draft'}]"
    else:
        badge = ":green-badge[:material/check: Saved]"
    line = ui.bar()
    line.left.markdown(badge, width="content")
    return line


def others(editors: Sequence[str]) -> None:
    if editors:
        st.caption(f":material/group: Also being edited elsewhere, by {ui.plain(', '.join(editors))}.")


def conflict(name: str) -> Literal["theirs", "copy", "overwrite"] | None:
    """Says that a draft is overtaken, and returns what its owner has chosen to do."""
    st.warning(
        f"Somebody else has saved or deleted {ui.literal(name)} since you began to edit it. "
        "Your changes are not saved, and theirs are untouched.",
        icon=":material/group:",
    )
    with ui.row():
        if st.button("Open their version", type="primary"):
            return "theirs"
        copying = st.button("Keep mine as a copy")
        if ui.confirmed("Overwrite theirs", "Their changes are lost.", icon=":material/save:", key="force"):
            return "overwrite"
    return "copy" if copying else None


def export(name: str, toml: str, python: str) -> None:
    forms = [
        ("toml", "toml", toml, "Keep it in git, and load it with `hyper-builder apply`."),
        ("python", "py", python, "Run it as a script, or in a notebook."),
    ]
    for tab, (language, suffix, text, use) in zip(st.tabs(["TOML", "Python"]), forms, strict=True):
        with tab:
            st.code(text, language, height=340)
            with ui.row():
                file = f"{file_name(name)}.{suffix}"
                st.download_button("Download", text, file, icon=":material/download:", on_click="ignore")
                st.caption(use)
