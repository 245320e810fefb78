"""Where a datasource is published, on the Options screen."""

from functools import partial
from typing import Any

import streamlit as st

from builder.model.definitions.datasource import Datasource
from builder.model.definitions.destination import FORMAT_TITLES, FORMATS, Destination
from builder.settings.sections import FolderSettings, SqlSettings, TableauSettings, TargetSettings
from builder.web import session
from builder.web.auth.roles import button
from builder.web.datasource.editor import Editor
from builder.web.widgets import ui
from builder.workspace.workspace import Workspace

_SEPARATORS = {",": "Comma", ";": "Semicolon", "|": "Bar", "tab": "Tab"}
_DECIMALS = {".": "Point: 1.5", ",": "Comma: 1,5"}


def show(editor: Editor) -> str | None:
    """Gives the target that is to be tested, if that button was pressed."""
    testing = None
    for number, destination in enumerate(editor.datasource.destinations):
        with st.container(border=bool(editor.datasource.also), gap="xsmall"):
            testing = destination.target if _one(editor, number, destination) else testing
    editor.button("Add a destination", _with_another, icon="add", disabled=not _unused(editor.datasource))
    return testing


def on_tableau(datasource: Datasource) -> bool:
    return any(isinstance(_settings(each.target), TableauSettings) for each in datasource.destinations)


def is_hyper(datasource: Datasource) -> bool:
    """At its own destination."""
    return datasource.format == "hyper" and not isinstance(_settings(datasource.target), SqlSettings)


def _one(editor: Editor, number: int, destination: Destination) -> bool:
    def choice(label: str, field: str, value: str, **options: object) -> None:
        name = f"{field}:{number}" if number else field
        editor.control(st.selectbox, label, name, value, partial(changed, number, field), **options)

    settings, target = session.settings(), _settings(destination.target)
    with ui.row(vertical_alignment="bottom"):
        where = f"Targets are named in {ui.literal(settings.home / 'settings.toml')}."
        label = "Also to" if number else "Target"
        choice(label, "target", destination.target, options=settings.target_names, help=where)
        if isinstance(target, FolderSettings) or destination.format != "hyper":
            choice("Format", "format", destination.format, options=FORMAT_TITLES)
        if isinstance(target, SqlSettings) or destination.table:
            store, name = partial(changed, number, "table"), editor.datasource.name
            editor.control(
                st.text_input, "Table", f"table:{number}", destination.table or "", store, placeholder=name
            )
    if destination.format == "csv":
        with ui.row():
            separator = "tab" if destination.delimiter == "\t" else destination.delimiter
            choice("Separator", "separator", separator, options=_SEPARATORS)
            choice("Decimal mark", "decimal", destination.decimal, options=_DECIMALS)
    if target:
        st.caption(_described(target))
    with ui.row():
        testing = button("Test target", Workspace.check_target, "network_check", key=f"test:{number}")
        if number:
            remove = partial(_without, number)
            editor.button("Remove", remove, key=f"destination:{number}", icon="close", type="tertiary")
    return bool(testing)


def _settings(name: str) -> TargetSettings | None:
    settings = session.settings()
    return settings.target(name) if name in settings.target_names else None


def _described(target: TargetSettings) -> str:
    if isinstance(target, TableauSettings):
        return f"The project {ui.literal(target.project_path)} on {ui.literal(target.server)}"
    if isinstance(target, SqlSettings):
        schema = f", in the schema {ui.literal(target.schema_name)}" if target.schema_name else ""
        return f"A table on the connection {ui.literal(target.connection)}{schema}"
    return f"The folder {ui.literal(target.path)}"


def changed(number: int, field: str, old: Datasource, new: str) -> Datasource:
    """Options that no longer apply are dropped."""
    destinations = old.destinations
    if number >= len(destinations):
        return old
    kept: dict[str, Any] = dict(destinations[number])
    if field == "format" or (field == "target" and type(_settings(new)) is not type(_settings(kept[field]))):
        kept = {"target": kept["target"]}
    destinations[number] = Destination(**{**kept, field: new.strip() or None if field == "table" else new})
    return old.with_destinations(destinations)


def _without(number: int, old: Datasource) -> Datasource:
    return old.with_destinations([each for n, each in enumerate(old.destinations) if n != number])


def _unused(datasource: Datasource) -> list[Destination]:
    used = {(each.target, each.format) for each in datasource.destinations}
    return [
        Destination(target=name, format=format)
        for name in session.settings().target_names
        for format in (FORMATS if isinstance(_settings(name), FolderSettings) else FORMATS[:1])
        if (name, format) not in used
    ]


def _with_another(old: Datasource) -> Datasource:
    return old.replace(also=[*old.also, *_unused(old)[:1]])
