"""One container: where it comes from, its rows, its columns' profiles, its versions and its users."""

import csv
import io
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import pandas as pd
import streamlit as st

from builder.model.codes import RENAMED
from builder.model.containers.container import Container
from builder.model.containers.profiles import Profile
from builder.model.definitions.destination import FORMAT_TITLES, TABLE_FORMATS
from builder.model.errors import BuilderError
from builder.model.wording import count
from builder.web import downloads, session
from builder.web.activity.status import by_urgency
from builder.web.auth.roles import button, cached, needs
from builder.web.containers import linking, questions, reading
from builder.web.datasource import editor
from builder.web.widgets import findings, impact, lineage, live, tables, ui
from builder.workspace.containers.containers import Containers
from builder.workspace.containers.frames import to_frame
from builder.workspace.drafts import Drafts

_PROFILED_AT_ONCE = 50
_USERS_AT_ONCE = 6


def show(container: Container) -> None:
    name = container.name
    by = f" by {ui.plain(container.actor)}" if container.actor else ""
    facts = (
        f"{count(container.rows, 'row')} · {count(len(container.columns), 'column')} · "
        f"{ui.size(container.size)} · version {container.version}, {ui.ago(container.changed_at)}{by}"
    )
    card = ui.card(ui.plain(name), "table", facts)
    with card, ui.attempt():
        _actions(container, card.header_extras)
    with card, ui.attempt():
        _origin(container)
        _users(name, list(session.workspace().recipes.lineage(container=name).datasources))
        is_uploaded = not (container.follows or container.recipe)
        findings.show(
            container.latest_findings, container.id, partial(questions.answers, home=name), home=name
        )
        views: dict[str, Callable[[], None]] = {
            "Preview": lambda: tables.rows(_head(container.id, name), 12),
            "Profile": lambda: _profile(container),
            "Versions": lambda: _versions(container),
            "Lineage": lambda: _lineage(container),
        }
        if not container.recipe:
            views["How it was read"] = lambda: _reading(container)
        if is_uploaded:
            views["Remove rows"] = lambda: _remove_rows(container)
        tabs = st.tabs(list(views), key="container-tab", on_change="rerun")
        for tab, draw in zip(tabs, views.values(), strict=True):
            if tab.open:
                with tab:
                    draw()


def _actions(container: Container, place: ui.Place) -> None:
    ws, name = session.workspace(), container.name
    containers = ws.containers
    with place:
        refreshing = (container.follows or container.recipe) and button("Refresh", Containers.refresh, "sync")
        withheld = name in ws.views.withheld().containers
        with st.popover("Download", icon=":material/download:", disabled=withheld):
            for format in () if withheld else TABLE_FORMATS:
                st.link_button(FORMAT_TITLES[format], downloads.container_url(name, format), width="stretch")
        with (
            st.popover("Rename", icon=":material/edit:", **needs(Containers.rename)),
            st.form(f"rename:{name}", border=False),
        ):
            new_name = st.text_input("New name", name).strip()
            about = (
                "Its history, datasources, recipes and triggers are updated to the new name. You must "
                "update your own scripts that use the old name."
            )
            st.caption(about, width=320)
            impact.shown(partial(ws.impact.of_rename, name))
            renaming = st.form_submit_button("Rename", type="primary")
        lost, key = f"`{name}` and all its versions are deleted.", f"delete-container:{name}"
        lost += " Its history cannot be computed again." * bool(container.recipe and container.recipe.tracks)
        deleting = ui.confirmed(
            "Delete",
            lost,
            icon="delete",
            key=key,
            is_possible=lambda: not impact.shown(partial(ws.impact.of_delete, name)).blocked,
            **needs(Containers.delete),
        )
    if refreshing:
        with st.spinner("Refreshing"):
            containers.refresh(name)
        ui.done(f"Refreshed `{name}`.")
    if renaming and new_name != name:
        renamed = containers.rename(name, new_name)
        session.choose("container", renamed.name)
        notes = [finding.text for finding in renamed.findings if finding.code == RENAMED.name]
        ui.done(" ".join([f"Renamed `{name}` to `{renamed.name}`.", *notes]))
    if deleting:
        containers.delete(name)
        session.choose("container", None)
        ui.done(f"Deleted `{name}`.")


def _origin(container: Container) -> None:
    ws, name = session.workspace(), container.name
    if container.follows:
        linking.describe(container.follows)
    with ui.row():
        if container.follows and button("Edit the link", Containers.save_link, "link"):
            linking.edit(container)
        if recipe := container.recipe:
            made = f"Made from {ui.literal(recipe.input)} in {count(len(recipe.steps), 'step')}."
            st.caption(made, width="content")
            session.link("prepare", "Edit the steps", ":material/account_tree:", recipe=name)
        else:
            session.link("prepare", "Prepare this container", ":material/account_tree:", input=name)
    if container.follows and (error := ws.containers.link_error(container)):
        ui.error(f"The link is broken, so these rows may be out of date. {error}")
    if container.recipe and (health := ws.recipes.health().get(name)) and health.error:
        ui.error(f"The last refresh failed, so these rows may be out of date. {health.error}")


def _lineage(container: Container) -> None:
    lineage.show(container=container.name)
    if container.recipe:
        lineage.columns(container.recipe)


def _reading(container: Container) -> None:
    st.markdown(f"From {ui.literal(container.reading.source)}.")
    reading.guesses(container.reading)
    reading.bad_cells(container.reading, container.id)


@cached(max_entries=50, show_spinner=False)
def _head(version: str, name: str) -> pd.DataFrame:
    return session.workspace().containers.read(name, rows=100)


@cached(max_entries=50, show_spinner="Profiling")
def _profiles(version: str, positions: list[int], _container: Container) -> tuple[int, list[Profile]]:
    return session.workspace().views.profiles(_container, positions)


def _profile(container: Container) -> None:
    positions, place = ui.paged(range(len(container.columns)), _PROFILED_AT_ONCE, f"profile:{container.name}")
    seen, profiles = _profiles(container.id, list(positions), container)
    rows = [
        {
            "Column": column.name,
            "Type": column.type,
            "Empty": 1 - column.filled / container.rows if container.rows else None,
            "Distinct": profile.distinct,
            "Histogram": [each.rows for each in profile.histogram],
            "Range or top values": profile.summary,
        }
        for column, profile in zip((container.columns[n] for n in positions), profiles, strict=True)
    ]
    config = {
        "Column": st.column_config.TextColumn(width=120),
        "Empty": st.column_config.NumberColumn(format="percent"),
        "Distinct": st.column_config.NumberColumn(format="localized"),
        "Histogram": st.column_config.BarChartColumn(y_min=0, width=90, color="#5b67e0"),
    }
    place.dataframe(rows, column_config=config, **ui.table_look(len(rows), 12))
    if seen < container.rows:
        place.caption(
            f"Empty cells are counted in all rows. The other figures use {seen:,} rows from the start, "
            "middle and end."
        )


def _users(container: str, names: list[str]) -> None:
    """Also those behind recipes, with their states, so that whoever has uploaded sees what came of it."""
    if not names:
        with ui.row():
            others = [each.subject for each in session.workspace().impact.of_rename(container).consequences]
            using = f" It is used by: {'; '.join(others[:_USERS_AT_ONCE])}." if others else ""
            st.caption(
                ui.message(f"No {'saved ' if others else ''}datasource uses it.{using}"), width="content"
            )
            if button("Use it in a new one", Drafts.create, size="small"):
                editor.new_datasource([container])
        return

    def statuses() -> dict[str, str]:
        found = [overview for overview in session.workspace().status() if overview.name in names]
        return {overview.name: overview.status for overview in by_urgency(found)}

    seen = statuses()
    shown, place = ui.paged(list(seen), _USERS_AT_ONCE, "users")
    with place, ui.row():
        st.caption("Used by", width="content")
        for name in shown:
            session.link("activity", f"{ui.plain(name)} {ui.badge(seen[name])}", datasource=name)
    live.watch(statuses, seen)


_SHOWN_ROWS = 100
_CHANGES = {"put": "Upload", "reread": "New reading"}


def _versions(current: Container) -> None:
    _retention(current.name)
    history = session.workspace().containers.history(current.name)
    pairs, place = ui.paged(list(zip_longest(history, history[1:])), 8, f"versions:{current.name}")
    for version, before in pairs:
        with place, st.container(border=True, gap="xsmall"):
            with ui.row():
                st.markdown(f"**Version {version.version}** · {count(version.rows, 'row')}")
                comparing = before and st.toggle("Changes", key=f"changes:{version.id}")
                if version is history[0]:
                    st.badge("Latest", color="blue")
                is_current = version.version in (history[0].version, history[0].restored)
                restorable, key = not (is_current or current.recipe), f"restore:{version.id}"
                restoring = restorable and button(
                    "Restore", Containers.restore, "history", key=key, size="small"
                )
            st.caption(_version_origin(version))
            if restoring:
                find = partial(session.workspace().impact.of_restore, current.name, version.version)
                impact.unless_it_breaks(find, "Restore", partial(_restore, current.name, version.version))
            if comparing:
                with ui.attempt():
                    _changes(before, version)


def _retention(name: str) -> None:
    containers, least = session.workspace().containers, session.settings().retention_days
    days = max(containers.kept_days(name), least)
    with (
        st.popover(f"Kept for {days:g} days", icon=":material/schedule:", **needs(Containers.keep)),
        st.form(f"keep:{name}", border=False),
    ):
        wanted = st.number_input(
            "Days to keep a replaced version", float(least), None, float(days), 1.0, "%g"
        )
        keeping = st.form_submit_button("Keep", type="primary")
    if keeping:
        containers.keep(name, wanted if wanted > least else 0)
        ui.done(f"The versions of `{name}` are kept for {wanted:g} days.")


def _version_origin(version: Container) -> str:
    has_file = version.change in ("put", "append", "merge", "reread")
    source = f" of {ui.literal(version.reading.source)}" if has_file else ""
    by = f" by {ui.plain(version.actor)}" if version.actor else ""
    counts = f". {version.counts}" if version.counts else ""
    change = _CHANGES.get(version.change) or version.change.capitalize()
    if version.restored:
        source = f" of version {version.restored}"
    return f"{ui.plain(change)}{source}{by}, {ui.moment(version.changed_at)}{counts}"


def _restore(name: str, version: int) -> None:
    restore = partial(session.workspace().containers.restore, name, version)
    done = f"`{name}` has the rows of version {version} again."
    try:
        restore()
    except BuilderError as error:
        findings.overridable(error, f"restore:{name}:{version}", restore, Containers.restore, done)
    else:
        ui.done(done)


def _changes(before: Container, version: Container) -> None:
    sides = _difference(version.name, before.version, version.version, version.id)
    for verb, (rows, head) in sides.items():
        tables.sample(rows, f"{verb} since version {before.version}", head)


@cached(max_entries=20, show_spinner="Comparing")
def _difference(name: str, old: int, new: int, version_id: str) -> dict[str, tuple[int, pd.DataFrame]]:
    """A changed row is on both sides."""
    found = session.workspace().containers.compare(name, old, new)
    sides = {"came": found.added, "went": found.removed}
    return {verb: (rows.num_rows, to_frame(rows[:_SHOWN_ROWS])) for verb, rows in sides.items()}


def _remove_rows(container: Container) -> None:
    containers, name = session.workspace().containers, container.name
    st.caption("To match on several columns, upload a file of keys and choose Remove.")
    with ui.row("bottom"):
        column = st.selectbox("Column", [column.name for column in container.columns], width=240)
        values = st.multiselect(
            "Values",
            [],
            key=f"remove:{container.id}:{column}",
            accept_new_options=True,
            placeholder="Type each value",
        )
    if not values:
        return
    # Read like a file, so that the values get the column's type.
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([cell] for cell in [column, *values])
    keys = io.BytesIO(text.getvalue().encode())
    options: dict[str, Any] = {"verbatim": True, "header_row": 1, "header_rows": 1}
    options |= {"encoding": "utf-8", "separator": ",", "quote": '"'}
    previewed = session.remembered(
        "change_preview:remove",
        (container.id, column, values),
        lambda: containers.preview_upload(name, keys, "remove", None, 0, **options),
    )
    if isinstance(previewed, BuilderError):
        ui.error(previewed)
        return
    matching = previewed.counts.removed if previewed.counts else 0
    with ui.row():
        removing = st.button(f"Remove {count(matching, 'row')}", type="primary", disabled=not matching)
        st.caption(
            f"The container has {container.rows:,} rows. You can restore version {container.version} "
            "afterwards."
        )
    if removing:
        ui.done(f"`{name}`: {containers.remove(name, keys, **options).counts}")
