"""What the editors of datasources and of recipes share."""

from collections.abc import Sequence
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from builder.model.definitions.naming import file_name
from builder.web.widgets import ui


def bar(*, changed: bool, saved: bool) -> tuple[DeltaGenerator, DeltaGenerator]:
    """The line that stays in sight. Returns the place beside the draft's state, and that at the right end.

    It never wraps, so that the page does not jump under the pointer at the first edit.
    """
    with ui.row(wrap=False, key="editing-bar"):
        state, way_on = ui.row(wrap=False), ui.row(wrap=False, width="content")
    if changed:
        badge = f":orange-badge[:material/edit: {'Unsaved changes' if saved else 'Draft'}]"
    else:
        badge = ":green-badge[:material/check: Saved]"
    state.markdown(badge, width="content")
    return state, way_on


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
