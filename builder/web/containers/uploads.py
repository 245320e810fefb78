"""Files on their way into containers: the guesses, the overrides and a preview, before they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from threading import Lock
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from builder.model.codes import ENDS_LINK, SAME_WORKBOOK
from builder.model.containers.changes import UploadPreview
from builder.model.containers.container import Container
from builder.model.editing.roles import earlier_upload
from builder.model.errors import BuilderError
from builder.model.wording import count, listing
from builder.web import session
from builder.web.auth.roles import needs
from builder.web.containers import changes, reading
from builder.web.widgets import findings, fixes, ui
from builder.workspace.containers.containers import Containers


@dataclass(frozen=True)
class _File:
    """A file that can be read, with its card on the page."""

    file: UploadedFile
    container: str
    options: dict[str, Any]
    preview: UploadPreview
    card: ui.Place
    """The place in its card for what storing it would do."""


def drop_zone() -> list[UploadedFile]:
    """The files that are not stored yet."""
    state, into = st.session_state, st.query_params.get("into")
    label = "Upload CSV, TSV, Excel, ODS, Parquet, JSON or .hyper files, or a zip of them"
    files = st.file_uploader(
        f"Upload a new version of {ui.literal(into)}" if into else label,
        accept_multiple_files=True,
        key=f"files:{state.get('uploads', 0)}",
        **needs(Containers.load),
    )
    stored = state.get("stored_files", {})
    if stored and all(file.file_id in stored for file in files):
        _clear()
        st.rerun()
    return [file for file in files if file.file_id not in stored]


def review(files: Sequence[UploadedFile]) -> None:
    bar = ui.bar()
    summaries = session.workspace().views.container_summaries()
    names = [summary.name for summary in summaries if not summary.derived]
    by_container: dict[str, list[_File]] = {}
    for file in files:
        if readable := _review(file, list(dict.fromkeys([*names, *by_container]))):
            by_container.setdefault(readable.container, []).append(readable)
    planned = [_plan(name, together) for name, together in by_container.items()]
    readable_files = sum(map(len, by_container.values()))
    label = f"Store {count(readable_files, 'file')}"
    storing = bar.left.button(
        label, type="primary", icon=":material/save:", disabled=not planned, key="store"
    )
    bar.left.button("Cancel", on_click=_clear)
    stored = list(dict.fromkeys(st.session_state.get("stored_files", {}).values()))
    bar.left.caption(
        ui.message(f"Stored so far: {listing(stored)}. The files below are not.")
        if stored
        else "Check what was read. Nothing is stored yet."
    )
    if questions := sum(upload.questions for upload in planned):
        about = "You can store the files now. Their rows are not published until you have answered."
        bar.right.badge(count(questions, "question"), icon=":material/help:", color="orange", help=about)
    if unreadable := len(files) - readable_files:
        bar.right.badge(f"{count(unreadable, 'file')} will be left out", icon=":material/error:", color="red")
    if storing:
        with bar.refusal:
            _store(planned)


def _review(file: UploadedFile, names: list[str]) -> _File | None:
    """None if it cannot be read."""
    key, card = file.file_id, ui.card(ui.plain(file.name), "description")
    with card:
        proposed = st.query_params.get("into") or _stem(file.name)
        name = st.selectbox(
            "Container",
            list(dict.fromkeys([proposed, *names])),
            key=f"name:{key}",
            accept_new_options=True,
            icon=":material/database:",
            label_visibility="collapsed",
            width=300,
        )
        present = session.workspace().views.containers([name]).get(name)
        if present and present.recipe:
            ui.error(f"`{name}` is made by a recipe, so no file can go into it. Pick another container.")
            session.link("prepare", "Edit its steps", ":material/account_tree:", recipe=name)
            return None
        options, offer, place = reading.entered(key), st.container(), st.container()
        # This only reads the file. What it may do to its container is judged once that is chosen.
        alone = changes.Upload(name, [file], options, accept=(ENDS_LINK.name, SAME_WORKBOOK.name))
        preview = session.remembered(
            f"preview:{key}", (name, present and present.id, options), alone.preview_upload
        )
        if isinstance(preview, BuilderError):
            with place:
                findings.refusal(preview, key, reading.buttons(key, preview.fixes))
        else:
            st.session_state[f"readable:{key}"] = preview
            if present is None:
                with offer:
                    _offer_earlier_container(name, names, preview, key)
            shape = f"{count(preview.rows, 'row')}, {count(len(preview.columns), 'column')}"
            card.header_extras.markdown(shape, width="content")
        with st.expander("Change how it is read", icon=":material/tune:", key=f"how:{key}"):
            reading.form(key, st.session_state.get(f"readable:{key}"))
    return None if isinstance(preview, BuilderError) else _File(file, name, options, preview, place)


def _offer_earlier_container(name: str, names: list[str], preview: UploadPreview, key: str) -> None:
    earlier = session.remembered(f"preview:earlier:{key}", (name, names), partial(_earlier, name, names))
    columns = {column.name for column in preview.columns}
    if isinstance(earlier, Container) and any(column.name in columns for column in earlier.columns):
        st.button(
            f"Make it the next version of {ui.plain(earlier.name)}",
            key=f"likely:{key}",
            icon=":material/update:",
            on_click=st.session_state.update,
            args=({f"name:{key}": earlier.name},),
        )


def _earlier(name: str, names: list[str]) -> Container | None:
    """The container with a like name, or else the one whose last file had such a name."""
    views = session.workspace().views
    if likely := earlier_upload(name, {other: other for other in names}):
        return views.containers([likely]).get(likely)
    containers = views.containers(names)
    likely = earlier_upload(name, {other: _stem(each.reading.source) for other, each in containers.items()})
    return containers[likely] if likely else None


def _stem(file_name: str) -> str:
    return PurePath(file_name.removesuffix(".gz")).stem


def _plan(name: str, files: list[_File]) -> changes.Upload:
    """Files for one container make one version, so that none is published without the others."""
    first, *others = files
    for other in others:
        other.card.caption(
            f"It is read and stored together with {ui.literal(first.file.name)}, with the options of both."
        )
    options = {option: value for file in files for option, value in file.options.items()}
    with first.card:
        return changes.plan(name, [file.file for file in files], options, first.preview)


def _store(planned: Sequence[changes.Upload]) -> None:
    if obstacles := [upload.obstacle for upload in planned if upload.obstacle]:
        ui.error(" ".join([*obstacles, "No file was stored."]))
        return
    state = st.session_state
    stored, fresh = state.setdefault("stored_files", {}), state.setdefault("fresh_containers", {})
    asking, lock = False, state.setdefault("storing", Lock())
    for done, upload in enumerate(planned):
        try:
            # A second click starts a second run, while the thread of the first is still storing.
            with st.spinner(f"Storing {ui.plain(upload.name)}"), lock:
                if upload.key in stored:
                    continue
                container = upload.store()
                # Leaving the spinner may end this run, and the next must know that these are stored.
                stored |= {file.file_id: container.name for file in upload.files}
        except BuilderError as error:
            names = listing([each.name for each in planned[:done]])
            earlier = f"The files for {names} were stored. " if done else ""
            ui.error(f"{earlier}For `{upload.name}`: {fixes.explained(error)}")
            return
        fresh[container.name] = None
        counts = f" {container.counts}" if container.counts and upload.mode != "put" else ""
        ui.notify(
            f"Stored `{container.name}`, version {container.version}: {count(container.rows, 'row')}.{counts}"
        )
        if container.questions or not asking:
            session.choose("container", container.name)
            asking = bool(container.questions)
    st.rerun()


def _clear() -> None:
    """A file uploader is emptied by giving it another key."""
    state = st.session_state
    st.query_params.pop("into", None)
    state["uploads"] = state.get("uploads", 0) + 1
    for key in list(state):
        if str(key).startswith(("preview:", "change_preview:", "readable:", "accepted:", "stored_files")):
            del state[key]
