"""The gates and the Tableau model on the Options screen, each folded away until it is wanted."""

from collections.abc import Sized
from functools import partial
from typing import Any, get_args

import streamlit as st

from builder.model.codes import CODES
from builder.model.definitions.datasource import CONTAINER_ID, MAIN_TABLE, Datasource
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.definitions.tableau_model import MONTHS, Aggregation, Field, FieldRole, Geo, Weekday
from builder.model.editing import edits
from builder.model.errors import ConflictError, DefinitionError
from builder.model.wording import count
from builder.web import session
from builder.web.datasource.editor import Editor
from builder.web.widgets import ui
from builder.web.widgets.inputs import Row
from builder.web.widgets.option_names import LABELS

_column = partial(st.selectbox, index=None, placeholder="Off", width=360)
_several = partial(st.multiselect, placeholder="Off")
_SHARES = {name: LABELS[name] for name in ("max_shrink", "max_growth", "max_sum_change")}


def show_gates(editor: Editor, *, tableau: bool) -> None:
    datasource = editor.datasource
    names, dimensions = editor.output_names, editor.dimensions
    with fold(LABELS["accept"], "help", datasource.accept):
        st.caption(
            "A run waits while there is an open question about its data, unless you accept that kind of "
            "question here in advance."
        )
        editor.field(
            st.multiselect, "Accepted in advance", "accept", options=sorted(CODES), placeholder="Nothing"
        )
        for code in datasource.accept:
            st.caption(ui.message(f"`{code}`: {CODES[code].meaning}"))
    with fold("Checks", "rule", datasource.checks.model_dump(exclude_defaults=True)):
        _checks(editor, [*names, CONTAINER_ID])
    with fold("Mappings", "swap_horiz", datasource.mappings):
        _mappings(editor, dimensions)
    with fold("Approval", "approval", datasource.approval or datasource.approvers):
        editor.field(st.toggle, "A person approves each run before it is published", "approval")
        st.caption("The run is staged, and shows on Activity how it differs from what is live.")
        editor.field(
            st.multiselect,
            "Approvers",
            "approvers",
            options=[],
            accept_new_options=True,
            placeholder="Anybody. Type an address, a pattern or a group",
            help="Approvers cannot approve their own changes. Weakening a gate also needs approval.",
        )
    with fold("Per-group outputs", "call_split", datasource.split_by):
        st.caption("Each value of this column gets its own published datasource, with only its rows.")
        editor.field(_column, LABELS["split_by"], "split_by", options=[*dimensions, CONTAINER_ID])
        usable = tableau or datasource.grant_groups
        editor.field(st.toggle, LABELS["grant_groups"], "grant_groups", disabled=not usable)
    with fold("Completeness", "event_available", datasource.complete_by):
        st.caption("A group is published only once every metric has a value in its newest period.")
        editor.field(_column, LABELS["complete_by"], "complete_by", options=dimensions)
        label = "Publish anyway after this many hours"
        number(
            editor, label, "complete_deadline_hours", placeholder="Never", disabled=not datasource.complete_by
        )
    with fold("After publishing", "bolt", datasource.on_publish):
        ids = [trigger.id for trigger in session.workspace().triggers.list()]
        editor.field(st.multiselect, "Fire these triggers", "on_publish", options=ids, placeholder="None")
        number(editor, "Seconds to pause between outputs", "on_publish_pause_seconds", value="min")


def fold(title: str, icon: str, setting: object) -> Any:
    label = f"{title} &nbsp;:green-badge[On]" if setting else title
    # With `on_change`, a new label would make a new expander, and take the cursor out of it.
    return st.expander(label, key=f"fold:{title}", icon=f":material/{icon}:")


def number(editor: Editor, label: str, field: str, **options: Any) -> None:
    present = getattr(editor.datasource, field)
    box = partial(st.number_input, value=options.pop("value", None), step=1.0, format="%g", width=360)
    shown = None if present is None else float(present)
    editor.control(box, label, field, shown, lambda old, new: old.replace(**{field: new}), **options)


def _checks(editor: Editor, names: list[str]) -> None:
    def change(field: str, old: Datasource, new: Any) -> Datasource:
        """A share is entered in percent."""
        value = new / 100 if field in _SHARES and new is not None else new
        return old.replace(checks=old.checks.replace(**{field: value}))

    checks = editor.datasource.checks
    st.caption("A run that fails a check waits, and shows the offending rows. The live version stays.")
    labels = {name: LABELS[name] for name in ("not_null", "unique")}
    for column, (field, label) in zip(st.columns(len(labels)), labels.items(), strict=True):
        with column:
            editor.control(
                _several, label, field, getattr(checks, field), partial(change, field), options=names
            )
    for column, (field, label) in zip(st.columns(len(_SHARES)), _SHARES.items(), strict=True):
        share, most = getattr(checks, field), 100.0 if field == "max_shrink" else None
        box = partial(column.number_input, min_value=0.0, max_value=most, value=None, step=5.0, format="%g")
        percent = None if share is None else round(share * 100.0, 6)
        editor.control(box, label, field, percent, partial(change, field), placeholder="Off")


def _mappings(editor: Editor, dimensions: list[str]) -> None:
    mappings = editor.datasource.mappings
    st.caption("A mapping turns raw values into clean ones. The first run lists the values to map.")
    editor.control(
        _several, "Columns to map", "mapped", [*mappings], edits.with_mapped_columns, options=dimensions
    )
    known = [*session.workspace().views.mapping_names(), *mappings.values()]
    advice = "Pick one that other datasources share, or type a new name."
    box = partial(st.selectbox, accept_new_options=True, help=advice, width=300)
    with ui.row():
        for column, name in mappings.items():
            label, change = f"Mapping for {ui.literal(column)}", partial(edits.with_mapping, column=column)
            editor.control(box, label, f"mapping:{column}", name, change, options=known)
    choices = {"hold": "Hold the run until they are mapped", "unknown": "Load them as “Unknown” at once"}
    editor.field(st.radio, "Unknown values", "on_unknown_value", options=choices, horizontal=True)
    link = partial(session.link, "activity", icon=":material/swap_horiz:", view="Mappings")
    for name in dict.fromkeys(mappings.values()):
        link(f"Edit, import or export {ui.literal(name)}", mapping=name)


_SETTINGS = {
    "caption": st.column_config.TextColumn("Shown as"),
    "role": st.column_config.SelectboxColumn("Role", options=get_args(FieldRole)),
    "aggregation": st.column_config.SelectboxColumn("Aggregation", options=get_args(Aggregation)),
    "format": st.column_config.TextColumn("Format", help="As in Excel, such as \\$#,##0.00 or 0.0%."),
    "geo": st.column_config.SelectboxColumn("Geographic role", options=get_args(Geo)),
    "folder": st.column_config.TextColumn("Folder"),
    "hidden": st.column_config.CheckboxColumn("Hidden", width="small"),
    "description": st.column_config.TextColumn("Description", width="medium"),
}
_MOST_SUGGESTIONS = 6


def show_model(editor: Editor) -> None:
    datasource = editor.datasource
    with fold("Fields", "label", datasource.fields):
        _suggestions(editor)
        _fields(editor)
    with fold("Calculations", "function", datasource.calculations):
        _calculations(editor)
    with fold("Hierarchies", "account_tree", datasource.hierarchies):
        _hierarchies(editor)
    with fold("Calendar", "calendar_month", datasource.fiscal_year_start or datasource.week_start):
        _calendar(editor)
    with fold(LABELS["row_filter"], "lock", datasource.secures_rows):
        session.link("select", "Entitlements are set on Select", ":material/hub:", datasource=datasource.name)
        _row_filter(editor)
    if editor.rows_only:  # Then all problems are the model's.
        ui.problems(editor.resolved[1])


def _names(editor: Editor) -> list[str]:
    """The fields of the entitlements are always hidden, so they take no settings."""
    fields = editor.rows_only.layout.fields if editor.rows_only else []
    related = [field.name for field in fields if field.table not in (MAIN_TABLE, ENTITLEMENTS)]
    return list(
        dict.fromkeys([*editor.output_names, CONTAINER_ID, *related, *editor.datasource.calculations])
    )


def _calendar(editor: Editor) -> None:
    box = partial(st.selectbox, index=None, placeholder="As in Tableau", width=240)
    with ui.row():
        months = {number: month.title() for number, month in enumerate(MONTHS, 1)}
        editor.field(box, "The fiscal year starts in", "fiscal_year_start", options=months)
        editor.field(
            box, "The week starts on", "week_start", options={d: d.title() for d in get_args(Weekday)}
        )


def _suggestions(editor: Editor) -> None:
    snapshot = editor.rows_only
    if not (found := edits.suggested(editor.datasource, snapshot.layout.columns if snapshot else [])):
        return
    said = [
        f"{ui.literal(name)} {'hidden' if field.hidden else f'a {field.geo or field.role}'}"
        for name, field in list(found.items())[:_MOST_SUGGESTIONS]
    ]
    if len(found) > len(said):
        said.append(f"and sets {count(len(found) - len(said), 'more field')}")
    with ui.row():
        editor.button("Accept suggestions", partial(edits.with_fields, changes=found), icon="lightbulb")
        hides_only = all(field.hidden for field in found.values())
        why = "" if hides_only else " Tableau adds up every number unless it is told not to."
        st.caption(f"This makes {', '.join(said)}.{why}")


def _fields(editor: Editor) -> None:
    def rows() -> list[Row]:
        given = editor.datasource.fields
        settings = {name: given.get(name, Field()) for name in [*_names(editor), *given]}
        # Empty text, not None, so that a column with nothing in it still takes text.
        return [
            {"Field": name}
            | {key: "" if (cell := getattr(field, key)) is None else cell for key in _SETTINGS}
            for name, field in settings.items()
        ]

    def entered(old: Datasource, edited: list[Row]) -> Datasource:
        changes = {row["Field"]: Field(**{key: row[key] for key in _SETTINGS if row[key]}) for row in edited}
        return edits.with_fields(old, changes)

    editor.grid("fields", rows, entered, fixed=["Field"], column_config=_SETTINGS)
    st.caption("Double-click a cell to set it. What you leave empty is left to Tableau and its users.")


def _adding(kind: str, present: Sized) -> ui.Place:
    """A form that keeps what was refused, and is a new and empty one once its entry has been added."""
    return st.form(f"{kind}:{len(present)}", border=False)


def _calculations(editor: Editor) -> None:
    st.caption("Tableau calculates these, so user functions and table calculations are allowed.")
    for name, formula in editor.datasource.calculations.items():
        with ui.row("bottom"):
            key, change = f"calculation:{name}", partial(edits.with_calculation, name=name)
            editor.control(st.text_area, ui.plain(name), key, formula, change, height=68)
            editor.button("Remove", partial(edits.without_calculation, name=name), key=f"remove-{key}")
    with _adding("calculation", editor.datasource.calculations), ui.row("bottom"):
        name = st.text_input("New calculation", placeholder="Spend in k", width=240).strip()
        formula = st.text_input("Formula", placeholder="Such as SUM([Spend]) / 1000")
        editor.submit_button("Add calculation", lambda old: edits.with_new_calculation(old, name, formula))
    st.caption(f"Fields: {', '.join(ui.literal(f'[{field}]') for field in _names(editor)[:40])}")


def _hierarchies(editor: Editor) -> None:
    st.caption("Pick the top level first. A hierarchy with no fields is removed.")
    for name, levels in editor.datasource.hierarchies.items():
        key, change = f"hierarchy:{name}", partial(edits.with_hierarchy, name=name)
        editor.control(st.multiselect, ui.plain(name), key, levels, change, options=_names(editor))
    with _adding("hierarchy", editor.datasource.hierarchies), ui.row("bottom"):
        name = st.text_input("New hierarchy", placeholder="Place", width=240).strip()
        levels = st.multiselect("Levels", _names(editor))
        editor.submit_button("Add hierarchy", lambda old: edits.with_new_hierarchy(old, name, levels))


def _row_filter(editor: Editor) -> None:
    without = (
        "The entitlements alone decide."
        if editor.datasource.entitlements
        else "Off: every user sees all rows."
    )
    editor.control(
        st.text_area,
        "A user sees the rows for which this is true",
        "row_filter",
        editor.datasource.row_filter or "",
        lambda old, text: old.replace(row_filter=text.strip() or None),
        placeholder=f"{without}\nExample: ISMEMBEROF('Head office') OR [Manager] = USERNAME()",
    )

    def written(old: Datasource) -> Datasource:
        if column is None:
            raise DefinitionError("Choose the column whose values are Tableau groups.")
        datasources = session.workspace().datasources
        formula = datasources.group_filter(old, column, unlimited, domain=domain)
        if old.row_filter not in (None, formula) and not replacing:
            raise ConflictError(
                "There is a filter already. To overwrite it, tick “Replace the filter above”."
            )
        return old.replace(row_filter=formula)

    with st.form("branches", border=False), ui.row("bottom"):
        label = "Column whose values are Tableau groups"
        column = st.selectbox(label, [*editor.dimensions, CONTAINER_ID], index=None)
        unlimited = st.multiselect(
            "Groups that see all rows", [], accept_new_options=True, placeholder="None"
        )
        advice = "For groups that come from Active Directory, such as example.lan."
        domain = st.text_input("Their domain", placeholder="None", help=advice, width=160)
        replacing = bool(editor.datasource.row_filter) and st.checkbox("Replace the filter above")
        editor.submit_button("Write the filter", written, disabled=editor.rows_only is None)
    st.caption("When a new value arrives, the run asks whether you want to write the filter again.")
