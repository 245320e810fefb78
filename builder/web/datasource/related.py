"""A datasource's tables on Select: their diagram, their keys, and what a chosen user would see."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from builder.model.containers.container import Container
from builder.model.definitions.datasource import MAIN_TABLE, Checks, Datasource
from builder.model.definitions.related import ENTITLEMENTS, Related
from builder.model.definitions.tableau_model import TableauModel
from builder.model.editing import related_edits as edits
from builder.model.editing.related_edits import Suggestions
from builder.model.errors import BuilderError, DefinitionError
from builder.model.recipes.previews import KeySuggestion
from builder.model.wording import count, listing
from builder.web import session
from builder.web.auth.roles import cached, needs
from builder.web.datasource.editor import Editor
from builder.web.widgets import diagram, findings, matches, tables, ui
from builder.workspace.datasources import Datasources
from builder.workspace.table_previews import MOST_ROWS, TableMatches
from builder.workspace.user_views import UserView
from builder.workspace.views import Snapshot, Views

_MAIN = "Main table"
_COLOURS = {MAIN_TABLE: "#1fa99a", ENTITLEMENTS: "#d9822b"}
_RELATED_COLOUR = "#5b67e0"
_CHOSEN = "related-table"
_MOST_SUMS = 3

Adding = Callable[[Datasource, Container, Suggestions], Datasource]


def show(editor: Editor) -> None:
    datasource, views = editor.datasource, session.workspace().views
    about = "Tables that Tableau relates by a key, so that no sum is multiplied as in a join."
    with ui.card("Related tables", "hub", about):
        with ui.row():
            _adder(editor, "Add a related table", edits.with_table)
            if not datasource.entitlements:
                advice = "Row security from a container that has a row for each user and what they may see."
                _adder(editor, "Add entitlements", edits.with_entitlements, help=advice)
        if not (names := list(datasource.tables)):
            return
        if st.session_state.get(_CHOSEN) not in names:
            st.session_state[_CHOSEN] = names[0]
        containers = views.containers(table.container for table in datasource.tables.values())
        _diagram(editor, containers, st.session_state[_CHOSEN])
        look: dict[str, Any] = {"format_func": ui.plain, "label_visibility": "collapsed", "wrap": True}
        name = str(st.segmented_control("Table", names, key=_CHOSEN, required=True, **look))
        _Form(editor, datasource.tables[name], containers).show()
        if snapshot := editor.rows_only:
            _show_matches(snapshot, datasource.tables[name])
            if name == ENTITLEMENTS:
                _show_user(snapshot, datasource)


def _adder(editor: Editor, label: str, add: Adding, **options: Any) -> None:
    def added(old: Datasource, name: str | None) -> Datasource:
        if (container := session.workspace().views.containers([name or ""]).get(name or "")) is None:
            return old
        new = add(old, container, _suggestions(old, container))
        st.session_state[_CHOSEN] = next(table for table in new.tables if table not in old.tables)
        return new

    box = partial(st.selectbox, index=None, placeholder="Choose a container", width=280)
    editor.control(
        box, label, label, None, added, options=session.workspace().views.container_names(), **options
    )


def _diagram(editor: Editor, containers: dict[str, Container], chosen: str) -> None:
    datasource = editor.datasource
    stacked = count(len(datasource.sources), "container")
    main = datasource.sources[0].container if len(datasource.sources) == 1 else stacked
    nodes, places = [diagram.Node(_MAIN, main, _COLOURS[MAIN_TABLE])], [MAIN_TABLE, *datasource.tables]
    for name, table in datasource.tables.items():
        rows = count(found.rows, "row") if (found := containers.get(table.container)) else "missing"
        colour = _COLOURS.get(name, _RELATED_COLOUR)
        nodes.append(diagram.Node(name, f"{table.container}, {rows}", colour, is_focus=name == chosen))
    arrows = {
        (places.index(each.to), places.index(each.table)): [
            *(theirs if theirs == own else f"{theirs} = {own}" for theirs, own in each.on.items()),
            "many to one" if each.unique else "many to many",
        ]
        for each in datasource.relationships
        if each.to in places
    }
    with st.container(gap="xsmall"):
        diagram.draw(nodes, arrows, f"The tables of {datasource.name}")


class _Form:
    def __init__(self, editor: Editor, table: Related, containers: dict[str, Container]) -> None:
        self.editor, self.table, self.name, self.to = editor, table, table.name, table.to or MAIN_TABLE
        self.others = edits.without_branch(editor.datasource, table.name)
        own = containers.get(table.container)
        self.columns = [column.name for column in own.columns] if own else []
        self.suggestions = _suggestions(self.others, own) if own else {}
        above = self.others.tables.get(self.to)
        found = containers.get(above.container) if above else None
        self.their_columns = [column.name for column in found.columns] if found else editor.dimensions

    def show(self) -> None:
        name, rights = self.name, self.editor.datasource.entitlements
        with ui.row("bottom"):
            if rights and name == ENTITLEMENTS:
                advice = "The user names as they are in Tableau. Letter case is ignored."
                self._setting(
                    st.selectbox, "User names", "user", rights.user, options=self.columns, help=advice
                )
            else:
                advice = "Some fields are named after it, so choose it before workbooks use them."
                self._control(st.text_input, "Table name", name, self._renamed, help=advice)
            self._control(
                st.selectbox,
                "Related to",
                self.to,
                lambda old, to: edits.with_parent(old, name, to, self.suggestions),
                options={MAIN_TABLE: _MAIN} | {table.name: table.name for table in self.others.related},
            )
            if name != ENTITLEMENTS:
                self._control(
                    st.multiselect,
                    "Columns to publish",
                    self.table.columns or [],
                    lambda old, chosen: edits.with_settings(old, name, columns=chosen or None),
                    options=self.columns,
                    placeholder="All",
                )
            remove = partial(edits.without_table, name=name)
            self.editor.button(
                "Remove table", remove, key=f"remove-table:{name}", icon="close", type="tertiary"
            )
        self._key()

    def _key(self) -> None:
        name, pairs = self.name, self.table.pairs
        suggested = self.suggestions.get(self.to, [])

        def with_theirs(old: Datasource, chosen: list[str]) -> Datasource:
            partners = {c: c for c in self.columns} | {key.left: key.right for key in reversed(suggested)}
            new = {theirs: own for theirs, own in old.tables[name].pairs.items() if theirs in chosen}
            for theirs in (theirs for theirs in chosen if theirs not in new):
                free = (c for c in [partners.get(theirs), *self.columns] if c and c not in new.values())
                new[theirs] = next(free, theirs)
            return edits.with_key(old, name, new)

        def with_own(theirs: str, old: Datasource, own: str) -> Datasource:
            return edits.with_key(old, name, old.tables[name].pairs | {theirs: own})

        def button(label: str, key: KeySuggestion) -> None:
            use = partial(edits.with_key, name=name, pairs={key.left: key.right})
            self.editor.button(label, use, key=f"suggestion:{(name, key.left, key.right)}")

        with ui.row("bottom"):
            label = f"Key in {'the main table' if self.to == MAIN_TABLE else ui.plain(self.to)}"
            self._control(st.multiselect, label, list(pairs), with_theirs, options=self.their_columns)
            for theirs, own in pairs.items():
                label = f"{ui.plain(theirs)} equals"
                self._control(st.selectbox, label, own, partial(with_own, theirs), options=self.columns)
            if name != ENTITLEMENTS:
                advice = "Tableau is then faster, and every run checks that it is true."
                self._setting(st.checkbox, "Each key occurs once", "unique", self.table.unique, help=advice)
        matches.suggest([key for key in suggested if pairs.get(key.left) != key.right], button)

    def _renamed(self, old: Datasource, name: str) -> Datasource:
        new = edits.renamed(old, self.name, name)
        st.session_state[_CHOSEN] = name.strip() or self.name
        return new

    def _control(self, widget: Any, label: str, value: object, edit: Any, **options: Any) -> None:
        def if_present(old: Datasource, entered: object) -> Datasource:
            """An edit that came with it may have renamed the table."""
            return edit(old, entered) if self.name in old.tables else old

        self.editor.control(widget, label, f"table:{(self.name, label)}", value, if_present, **options)

    def _setting(self, widget: Any, label: str, field: str, value: object, **options: Any) -> None:
        def change(old: Datasource, new: object) -> Datasource:
            return edits.with_settings(old, self.name, **{field: new})

        self._control(widget, label, value, change, **options)


def _suggestions(datasource: Datasource, container: Container) -> Suggestions:
    """There are none while the other tables have problems, or for a role that may not ask."""
    try:
        bare = datasource.with_model(TableauModel()).replace(checks=Checks())
        snapshot = session.workspace().views.snapshot(bare)
    except DefinitionError:
        return {}
    if needs(Views.key_suggestions)["disabled"]:
        return {}
    try:
        return _suggested(repr([snapshot.inputs, container.id]), snapshot, container)
    except BuilderError:  # The preview says what is wrong with the rows.
        return {}


@cached(max_entries=50, show_spinner=False)
def _suggested(key: str, _snapshot: Snapshot, _container: Container) -> Suggestions:
    return session.workspace().views.key_suggestions(_snapshot, _container)


@cached(max_entries=50, show_spinner=False)
def _matches(key: str, table: str, _snapshot: Snapshot) -> TableMatches:
    return session.workspace().views.matches(_snapshot, table)


@cached(max_entries=20, show_spinner=False)
def _seen(key: str, user: str, groups: list[str], _datasource: Datasource) -> UserView:
    return session.workspace().datasources.view_as(_datasource, user, groups=groups)


def _show_matches(snapshot: Snapshot, table: Related) -> None:
    if needs(Views.matches)["disabled"]:
        return
    with ui.attempt(), st.spinner("Matching the keys"):
        found, sampled = _matches(repr(snapshot.inputs), table.name, snapshot)
        matches.show(found, table.to or _MAIN, table.name, "share their key" if table.unique else None)
        if sampled:
            st.caption(
                f"These figures cover the first {MOST_ROWS:,} rows of each table. A run checks all rows."
            )
        if table.unique and found.right.multiplied:
            repeated = listing([each.key for each in found.right.multiplied_keys], 3)
            advice = "Add a column to the key, or switch off “Each key occurs once”."
            ui.warnings(
                [
                    f"Keys such as {repeated} repeat in `{table.name}`, so a run would stop with a question. "
                    f"{advice}"
                ]
            )
        if table.name == ENTITLEMENTS and found.left.unmatched:
            st.caption("Rows that match no entitlement are visible to nobody.")


def _show_user(snapshot: Snapshot, datasource: Datasource) -> None:
    assert datasource.entitlements
    with ui.row("bottom"):
        offer = needs(Datasources.view_as)
        user = st.text_input(
            "See as user", placeholder="A Tableau user name", key="see-as", width=280, **offer
        )
        groups: list[str] = []
        if datasource.row_filter:
            groups = st.multiselect(
                "In the groups",
                [],
                placeholder="None",
                accept_new_options=True,
                key="see-in",
                width=280,
                **offer,
            )
        container = datasource.entitlements.container
        session.link("containers", "Change the rights", ":material/database:", container=container)
    if not user.strip():
        return
    with ui.attempt(), st.spinner("Following the user's rights"):
        seen = _seen(repr((snapshot.inputs, datasource)), user.strip(), groups, datasource)
        sums = [f"`{name}` sums to {findings.amount(float(total))}." for name, total in seen.sums.items()]
        st.markdown(ui.message(" ".join([str(seen), *sums[:_MOST_SUMS]])))
        if seen.rows:
            left, right = st.columns([1, 2])
            with left:
                tables.rows(seen.rights, 5)
            with right:
                tables.rows(seen.head, 5)
        st.caption(
            "This preview is calculated from the draft and the current rows. It does not come from Tableau."
        )
