"""Containers that follow a collection, a SQL query or files: what they follow, and the forms for that."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from builder.model.codes import REPLACES_CONTAINER
from builder.model.containers.container import Container
from builder.model.containers.links import CollectionLink, FileLink, LinkSource, Query
from builder.model.errors import BuilderError
from builder.model.reading import ReadOptions
from builder.model.wording import count, listing
from builder.web import session
from builder.web.containers import reading
from builder.web.widgets import fixes, impact, tables, ui

_FILES_SECONDS = 300


def describe(source: LinkSource) -> None:
    if isinstance(source, CollectionLink):
        server = f" on {ui.literal(source.connection)}" if source.connection else ""
        st.caption(
            f"Follows {ui.literal(source.collection)}{server}, filtered by {ui.literal(source.filter)}."
        )
        return
    if isinstance(source, Query):
        facts = [f"Follows a query on {ui.literal(source.connection)}."]
        facts += [f"Its key is {_columns(source.by)}."] if source.by else []
        facts += [f"{ui.literal(source.since)} tells which rows have changed."] if source.since else []
        facts += (
            ["That column is trusted to show every change, so keys are not compared."]
            if source.trust_since
            else []
        )
    else:
        facts = [f"Follows {ui.literal(source.location)}."]
        facts += (
            [f"For each {_columns(source.replace_by)}, the newest file wins."] if source.replace_by else []
        )
        if options := [fixes.setting(*option) for option in source.read_options.given.items()]:
            facts.append(ui.message(f"Files are read with {', '.join(options)}."))
    seconds = source.every_seconds
    every = seconds and (f"{seconds:g} s" if seconds % 60 else f"{seconds / 60:g} min")
    st.caption(" ".join([*facts, f"It is read at each build{f', and every {every}' if every else ''}."]))
    if isinstance(source, Query):
        st.code(source.sql, "sql", wrap_lines=True)


def _columns(names: list[str]) -> str:
    return ", ".join(map(ui.literal, names))


@session.dialog("Edit the link", "medium")
def edit(container: Container) -> None:
    if container.link:
        _collection(container.name, container.link)
    elif container.query:
        _query(container.name, container.query)
    else:
        _files(container.name, container.file_link, [column.name for column in container.columns])


@session.dialog("Link a collection")
def link_collection() -> None:
    _collection("", None)


@session.dialog("Link a SQL query", "medium")
def link_query() -> None:
    _query("", None)


@session.dialog("Link files", "medium")
def link_files() -> None:
    _files("", None, [])


def _collection(name: str, present: CollectionLink | None) -> None:
    ws = session.workspace()
    st.caption("The container follows the matching documents. Nested fields become dotted columns.")
    with st.form("link", border=False):
        collection = st.text_input(
            "Collection", present.collection if present else "", placeholder="shop.orders"
        ).strip()
        name = name or st.text_input("Container", placeholder="Named like the collection").strip()
        wanted = st.text_area(
            "Filter",
            present.filter if present else "",
            placeholder='{"status": "paid"}',
            help="As MongoDB Extended JSON.",
            height=80,
        )
        servers = [
            each for each in session.settings().connections if each not in ws.containers.sql_connections()
        ]
        connection = _one_of(
            "Server",
            servers,
            present.connection if present else None,
            placeholder="Hyper Builder's own MongoDB",
            help="To add a connection, name it under `[connections]` in settings.toml. Links only read from "
            "it.",
        )
        name = name or collection.partition(".")[2] or collection
        source = partial(
            CollectionLink, collection=collection, filter=wanted.strip() or "{}", connection=connection
        )
        _link(name, st.form_submit_button, source, editing=bool(present))


def _query(name: str, present: Query | None) -> None:
    containers = session.workspace().containers
    if not (connections := containers.sql_connections()):
        st.markdown("Name a database in settings.toml first. The variable holds its SQLAlchemy URL.")
        st.code('[connections.warehouse]\nurl_env = "WAREHOUSE_URL"', "toml")
        return
    left, right = st.columns(2)
    first = connections.index(present.connection) if present and present.connection in connections else 0
    connection = left.selectbox(
        "Connection", connections, first, help="The link only reads from this database."
    )
    table = None
    if not present:
        listed = session.remembered("sql-tables", connection, lambda: containers.sql_tables(connection))
        if isinstance(listed, BuilderError):
            del st.session_state["sql-tables"]  # So that the next drawing tries again.
            ui.error(listed)
            return
        table = right.selectbox("Table", listed, None, placeholder=f"{len(listed):,} to choose from")
    written = present.sql if present else f"SELECT * FROM {table}" if table else ""
    if not (sql := st.text_area("Query", written, key=f"sql:{name}:{table}", height=100).strip()):
        return
    head = session.remembered(
        "sql-preview", (connection, sql), lambda: containers.preview_query(sql, connection)
    )
    if isinstance(head, BuilderError):
        ui.error(head)
        return
    tables.rows(head, 4)
    query, columns = (present or Query(sql=sql, connection=connection)), list(head.columns)
    with st.grid(2):
        proposed = (table or "").rpartition(".")[2].strip('"')
        name = name or st.text_input("Container", proposed, key=f"sql-name:{table}").strip()
        seconds = _interval(query.every_seconds)
        kept = [column for column in query.by if column in columns]
        by = st.multiselect("Key", columns, kept, help="The columns that identify a row.")
        since = _one_of(
            "Since",
            columns,
            query.since,
            placeholder="Read all rows each time",
            help="A column whose value rises when a row changes, such as updated_at. Only changed rows are "
            "then read, with a full read once a day.",
        )
    trusts = bool(since) and st.checkbox(
        "Trust that column",
        query.trust_since,
        help="Skips the comparison of keys, which saves a scan of the table. Deleted rows and late commits "
        "then show only at the next full read.",
    )
    query = query.replace(sql=sql, connection=connection, every_seconds=seconds)
    source = partial(query.replace, by=by, since=since, trust_since=trusts)
    _link(name, partial(st.button, disabled=not name), source, editing=bool(present))


def _files(name: str, present: FileLink | None, columns: list[str]) -> None:
    st.caption(
        "The files stay where they are, and the container follows them. Only new and changed files are read."
    )
    key = f"link:{name}"
    for option, value in present.read_options.given.items() if present else ():
        st.session_state.setdefault(f"{option}:{key}", value)
    with st.form("link-files", border=False):
        location = st.text_input(
            "Location",
            present.location if present else "",
            placeholder="s3://sales/2026/*.csv",
            help="A file, a folder or a glob: a path on the server, or a URL. Credentials are named under "
            "`[locations]` in settings.toml.",
        ).strip()
        with st.grid(2):
            name = name or st.text_input("Container").strip()
            seconds = _interval(present.every_seconds if present else _FILES_SECONDS)
            by = present.replace_by if present else []
            by = st.multiselect(
                "Newest file wins by",
                list(dict.fromkeys([*columns, *by])),
                by,
                placeholder="Keep the rows of all files",
                accept_new_options=True,
                help="If several files have the same values in these columns, only the newest file's rows "
                "are kept.",
            )
        with st.expander("How the files are read"):
            reading.options(key, None)

        def source() -> FileLink:
            options = ReadOptions(**reading.entered(key))
            return FileLink(location=location, every_seconds=seconds, replace_by=by, read_options=options)

        _link(name, st.form_submit_button, source, editing=bool(present))


def _one_of(label: str, choices: list[str], chosen: str | None, *, placeholder: str, help: str) -> str | None:
    """It can be cleared, which a box with a first choice of its own cannot."""
    key = f"link:{label}:{chosen}"
    st.session_state.setdefault(key, chosen if chosen in choices else None)
    return st.selectbox(label, choices, None, key=key, placeholder=placeholder, help=help)


def _interval(seconds: float | None) -> float | None:
    key = f"link:minutes:{seconds}"
    st.session_state.setdefault(key, seconds and seconds / 60)
    minutes = st.number_input(
        "Refresh interval in minutes", 0.0, None, None, 1.0, "%.6g", key, placeholder="At each build"
    )
    return round(minutes * 60, 6) if minutes else None


def _link(name: str, button: Callable[..., bool], source: Callable[[], LinkSource], *, editing: bool) -> None:
    """Links, but asks first if that would replace a container.

    In a form, `button` submits it, so that what is typed after the question counts too.
    """
    submitted = button("Save" if editing else "Link", type="primary")
    ws, state = session.workspace(), st.session_state
    present = ws.views.containers([name]).get(name) if name and not editing else None
    if present and submitted:
        state["link-would-replace"] = present.id
    if present and state.get("link-would-replace") == present.id:
        users = ws.containers.used_by(name)
        used = f" It is used by {listing(users)}, which would get the new rows." if users else ""
        ui.warnings([f"There is a container `{name}` already, with {count(present.rows, 'row')}.{used}"])
        submitted = button(f"Replace {ui.plain(name)}", key=f"replace:{present.id}", icon=":material/link:")
    if not submitted:
        return
    with ui.attempt():
        save = partial(_save, name, wanted := source(), [REPLACES_CONTAINER.name] if present else [])
        if isinstance(wanted, Query) and (editing or present):
            verb = "Save" if editing else "Replace"
            impact.unless_it_breaks(partial(ws.impact.of_query, name, wanted), verb, save)
        else:
            save()
        st.rerun()


def _save(name: str, source: LinkSource, accept: list[str]) -> None:
    with st.spinner("Reading"):
        container = session.workspace().containers.save_link(name, source, accept)
    session.choose("container", name)
    session.close_dialog()
    ui.notify(f"Linked `{name}`: {count(container.rows, 'row')}.")
