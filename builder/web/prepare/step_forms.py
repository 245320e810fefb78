"""Each kind of step on the Prepare page: its place in the menu, its title and its form."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import streamlit as st

from builder.model.editing import step_edits
from builder.model.editing.drafts import Keys, unused
from builder.model.editing.step_edits import pairs_of, with_formula
from builder.model.recipes.previews import KeySuggestion
from builder.model.types.columns import NUMERIC, TYPE_NAMES, Column
from builder.web import session
from builder.web.prepare.form import Form
from builder.web.widgets import fixes, matches, ui
from builder.web.widgets.option_names import LABELS
from builder.workspace import step_clicks
from builder.workspace.step_clicks import COUNT_ROWS, TOTALS

Draw = Callable[[Form], None]
Blank = Callable[[list[str]], Keys]
"""Gives the keys of a new step, from the names of the columns that enter it."""

_JOINS = {
    "inner": "matching rows only",
    "left": "matching rows, and rows of this table that have no match",
    "right": "matching rows, and rows of the other table that have no match",
    "full": "matching rows, and rows of both tables that have no match",
    "semi": "rows of this table that have a match, once each, and adds no columns",
    "anti": "rows of this table that have no match, and adds no columns",
    "left_only": "rows of this table that have no match",
    "right_only": "rows of the other table that have no match",
    "outer_only": "rows of both tables that have no match",
}
_FILLS = {"null": "NULL", "zero": "Zero in numbers", "previous": "The values of the row before"}
_ORDERED = {"date", "datetime", *NUMERIC}
_GAP = "(NULL {})"
"""A list of columns may hold several gaps, and a multiselect holds each entry once."""
_radio = partial(st.radio, horizontal=True)
_choice = partial(st.selectbox, index=None, placeholder="Choose a column")


class StepForm(NamedTuple):
    group: str
    title: str
    icon: str
    blank: Blank
    draw: Draw
    shows_changes: bool
    """Whether the preview offers to put the columns that the step has changed first."""


FORMS: dict[str, StepForm] = {}
"""By kind, in the order of the menu."""


def _form(
    group: str, title: str, icon: str, blank: Keys | Blank, shows_changes: bool = False
) -> Callable[[Draw], Draw]:
    """The first key of `blank` is the kind. The page shows the function's docstring as the step's purpose."""

    def declare(draw: Draw) -> Draw:
        keys = blank if callable(blank) else lambda _: blank
        FORMS[next(iter(keys([])))] = StepForm(group, title, icon, keys, draw, shows_changes)
        return draw

    return declare


@_form("Clean", "Filter", "filter_alt", {"filter": ""})
def filter_rows(form: Form) -> None:
    """Keeps the rows where a formula is true."""
    form.formula("Keep the rows where", "filter", "[Status] <> 'Returned' AND [Sales] > 0")


@_form(
    "Clean",
    "Calculate",
    "function",
    lambda taken: {"calculate": {unused("Calculation", taken): ""}},
    shows_changes=True,
)
def calculate(form: Form) -> None:
    """Adds or replaces columns, from the top down."""
    columns = form.columns
    for position, (name, text) in enumerate(form.keys["calculate"].items()):
        form.named_formula(position, name, "DATETRUNC('month', [Date])", columns)
        columns = step_clicks.columns_after(columns, name, text)
    _another(form, "Another column", "Calculation", "")


def _another(form: Form, label: str, name: str, formula: str) -> None:
    form.add_button(label, lambda keys: with_formula(keys, form.step.kind, unused(name, form.names), formula))


@_form("Clean", "Rename", "edit", {"rename": {}})
def rename(form: Form) -> None:
    """Gives columns new names."""
    labels = ("Column", "New name")
    form.pairs("rename", labels, "arrow_forward", lambda _: "", st.text_input, placeholder="New name")


@_form("Clean", "Change types", "123", {"cast": {}}, shows_changes=True)
def cast(form: Form) -> None:
    """Gives columns other types."""
    types = {column.name: column.type for column in form.columns}
    form.pairs(
        "cast", ("Column", "Type"), "arrow_forward", types.__getitem__, st.selectbox, options=TYPE_NAMES
    )
    with ui.row():
        form.one("Decimal mark", "decimal", [".", ","], placeholder="Detect automatically")
        form.one(
            "Order of dates", "date_order", fixes.CHOICES["date_order"], placeholder="Detect automatically"
        )
    outcomes = {
        "fail": "Stop the recipe",
        "null": "Make them NULL and count them",
        "cut": "Cut off fractions, make other cells NULL, and count them",
    }
    advice = "To read dates in another format, calculate `DATEPARSE('dd/MM/yyyy', [Date])`."
    form.field(_radio, LABELS["on_bad_value"], "on_bad_value", options=outcomes, help=advice)
    advice = "Otherwise a currency's letters are dropped, so that `16.14 CAD` becomes 16.14."
    form.field(st.checkbox, LABELS["letters_are_bad"], "letters_are_bad", help=advice)


@_form("Clean", "Keep columns", "view_column", {"keep": []})
def keep(form: Form) -> None:
    """Keeps only these columns, in this order."""
    form.patterns("Columns to keep", "keep")


@_form("Clean", "Remove columns", "variable_remove", {"remove": []})
def remove(form: Form) -> None:
    """Keeps all other columns."""
    form.patterns("Columns to remove", "remove")


@_form("Clean", "Deduplicate", "layers_clear", {"deduplicate": []})
def deduplicate(form: Form) -> None:
    """Keeps the first of the rows that are alike."""
    form.several("Columns that identify duplicates", "deduplicate", form.names, placeholder="All columns")
    _order(form, "Keep the first row, sorted by")


@_form("Clean", "Fill down", "arrow_cool_down", {"fill_down": []}, shows_changes=True)
def fill_down(form: Form) -> None:
    """Fills each NULL with the last value above it."""
    form.patterns("Columns to fill", "fill_down")
    form.several("Start again for each", "by", form.names, placeholder="Never")
    _order(form, "In the order of")


@_form("Clean", "Sort", "sort", {"sort": []})
def sort(form: Form) -> None:
    """Puts the rows in order. NULL comes last."""
    _order(form, "In the order of", "sort")


def _order(form: Form, label: str, key: str = "order_by") -> None:
    ways = {"": "ascending", "-": "descending"}
    titles = {sign + name: f"{name}, {way}" for name in form.names for sign, way in ways.items()}
    form.several(label, key, titles, placeholder="The rows as they are")


@_form("Clean", "Map values", "swap_horiz", {"map": ""}, shows_changes=True)
def map_values(form: Form) -> None:
    """Replaces each value by its clean one, and asks about those that it does not know."""
    views = session.workspace().views

    def with_column(keys: Keys, name: str | None) -> Keys:
        return {"map": name or "", "mapping": keys.get("mapping") or name}

    column = form.keys["map"] or None
    form.control(_choice, "Column", "map", column, with_column, options=form.names)
    advice = "Choose one, or type a name for a new one. Datasources and other recipes can share it."
    form.one(
        "Mapping",
        "mapping",
        views.mapping_names(),
        placeholder="None",
        accept_new_options=True,
        help=advice,
    )
    other, among = next(iter(form.keys.get("choices", {}).items()), (None, ""))

    def with_choices(container: str | None, column: str | None, keys: Keys) -> Keys:
        rest = {name: kept for name, kept in keys.get("choices", {}).items() if name != other}
        return {"choices": ({container: column or ""} if container else {}) | rest or None}

    label, options = "Also accept the values in", {"options": form.editor.containers}
    box = partial(_choice, placeholder="No container")
    form.control(box, label, "choices", other, lambda keys, new: with_choices(new, "", keys), **options)
    if other and (found := views.containers([other]).get(other)):
        box = partial(_choice, options=[c.name for c in found.columns])
        form.control(
            box, "Its column", "among", among or None, lambda keys, new: with_choices(other, new, keys)
        )
    form.explain()


@_form("Clean", "Check", "rule", {"check": ""})
def check(form: Form) -> None:
    """Asks before anything is published if a formula is false for any row. It changes no row."""
    form.formula("Each row must meet", "check", "[Amount] >= 0, or {FIXED [Order]: COUNT(1)} = 1")
    form.field(st.number_input, "Failing rows allowed", "allow", min_value=0, width=200)


@_form("Combine", "Look up", "manage_search", {"lookup": ""}, shows_changes=True)
def lookup(form: Form) -> None:
    """Adds columns from another container. The number of rows never changes."""
    if (theirs := _other_side(form, "Look up in")) is None:
        return
    _keys(form, theirs)
    _as_of(form, theirs)
    keys = [*pairs_of(form.keys, "on").values(), *pairs_of(form.keys, "as_of").values()]
    offered = [column.name for column in theirs if column.name not in keys]
    form.several("Columns to add", "columns", offered, placeholder="All but the keys")
    outcomes = {"null": "Gets NULL, and is counted", "fail": "Stops the recipe"}
    form.field(_radio, "A row without a match", "on_unmatched", options=outcomes)


def _as_of(form: Form, theirs: list[Column]) -> None:
    own, other = next(iter(pairs_of(form.keys, "as_of").items()), (None, ""))
    dates, their_dates = ([c.name for c in side if c.type in _ORDERED] for side in (form.columns, theirs))

    def with_own(keys: Keys, name: str | None) -> Keys:
        types = {column.name: column.type for column in form.columns}
        alike = [c.name for c in theirs if (c.type in NUMERIC) == (types.get(name or "") in NUMERIC)]
        on = dict(pairs_of(keys, "on"))  # The date may have been suggested as a key.
        partner = on.pop(name or "", "") or other or next((n for n in alike if n in their_dates), "")
        return {"as_of": {name: partner} if name else None, "on": on or None}

    def with_other(_: Keys, name: str | None) -> Keys:
        return {"as_of": {own: name or ""}}

    with ui.row():
        advice = "Takes the latest row whose date is not after this one, as for exchange rates and prices."
        box = partial(_choice, placeholder="No date: the keys alone decide", help=advice)
        form.control(box, "As of", "as_of", own, with_own, options=dates)
        if own:
            form.control(
                _choice, "Its rows apply from", "from", other or None, with_other, options=their_dates
            )


@_form("Combine", "Join", "join_inner", {"join": ""}, shows_changes=True)
def join(form: Form) -> None:
    """Pairs rows with those of another container."""
    if (theirs := _other_side(form, "Join with")) is None:
        return
    form.field(st.selectbox, "Type", "how", options={j: j.replace("_", " ").capitalize() for j in _JOINS})
    st.caption(f"It keeps {_JOINS[form.value('how')]}.")
    _keys(form, theirs)
    is_used = any(name in form.keys for name in ("where", "keep_keys", "max_rows"))
    with st.expander(
        "Other conditions, such as a range", is_used, type="compact", key=form.key("where-fold")
    ):
        paired = step_edits.paired_columns(form.keys, form.columns, theirs)
        form.formula("Pair rows only where", "where", "[Date] >= [From] AND [Date] <= [To]", paired)
        st.caption("With no key, the formula `TRUE` pairs every row with every row.")
        form.field(st.checkbox, "Keep both sides' key columns", "keep_keys")
        advice = "A join that multiplies rows a great deal is refused, unless you allow its size here."
        box = partial(st.number_input, min_value=0, placeholder="Automatic", help=advice)
        form.field(box, LABELS["max_rows"], "max_rows")


def _other_side(form: Form, label: str) -> list[Column] | None:
    """Asks for the container, and returns its columns."""
    kind = form.step.kind

    def chosen(_: Keys, name: str | None) -> Keys:
        on = step_edits.likeliest_keys(form.editor.suggest_keys(name)) if name else None
        return {kind: name or "", "on": on or None, "columns": None}

    name, box = form.keys[kind] or None, partial(_choice, placeholder="Choose a container")
    form.control(box, label, kind, name, chosen, options=form.editor.containers)
    container = session.workspace().views.containers([name]).get(name) if name else None
    return list(container.columns) if container else None


def _keys(form: Form, theirs: list[Column]) -> None:
    other, names = form.keys[form.step.kind], [column.name for column in theirs]
    suggestions = form.editor.suggest_keys(other)
    partners = {name: name for name in names} | {key.left: key.right for key in reversed(suggestions)}
    labels = ("Key in these rows", f"Key in {ui.plain(other)}")
    form.pairs("on", labels, "equal", lambda name: partners.get(name, ""), _choice, options=names)

    def with_key(key: KeySuggestion, keys: Keys) -> Keys:
        return {"on": pairs_of(keys, "on") | {key.left: key.right}}

    def button(label: str, key: KeySuggestion) -> None:
        form.add_button(label, partial(with_key, key), f"suggestion:{(key.left, key.right)}")

    matches.suggest([key for key in suggestions if key.left not in pairs_of(form.keys, "on")], button)


@_form("Combine", "Union", "table_rows", {"union": []})
def union(form: Form) -> None:
    """Adds the rows of other containers, matching columns by name."""
    form.several("Add the rows of", "union", form.editor.containers, placeholder="Choose containers")
    label = "A column that says where each row came from"
    form.field(st.text_input, label, "source_column", placeholder="None")
    if "source_column" in form.keys or "labels" in form.keys:
        label = "Its values: one line for the current rows, and one for each container"
        form.lines(
            label, "labels", placeholder="\n".join([form.editor.draft.present.input, *form.keys["union"]])
        )
    form.explain()


@_form("Combine", "SQL", "code", {"sql": "SELECT * FROM this"})
def sql(form: Form) -> None:
    """One DuckDB SELECT. The rows so far are the table `this`."""
    form.field(st.text_area, "Query", "sql", height=160)
    tables, label = pairs_of(form.keys, "inputs"), "Other containers that it reads"
    chosen, box = list(dict.fromkeys(tables.values())), partial(st.multiselect, placeholder="None")
    form.control(box, label, "inputs", chosen, step_edits.with_inputs, options=form.editor.containers)
    for table, container in tables.items():
        if table != container:
            st.caption(f"The query calls {ui.literal(container)} {ui.literal(table)}.")


@_form("Combine", "Python", "terminal", {"python": ""}, shows_changes=True)
def python(form: Form) -> None:
    """Calls a function that takes a pandas frame and returns one."""
    functions = session.settings().functions
    titles = {name: f"{name} ({target})" for name, target in functions.items()}
    form.one("Function", "python", titles, placeholder="Choose a function")
    if not functions:
        st.caption("An administrator names each function in `settings.toml`, so no code is stored here:")
        st.code('[functions]\nscore = "my_module:add_scores"', "toml")


@_form("Reshape", "Aggregate", "functions", {"aggregate": {}})
def aggregate(form: Form) -> None:
    """Makes one row for each group."""
    form.several("Group by", "by", form.names, placeholder="Nothing: one row in all")
    for position, name in enumerate(form.keys["aggregate"]):
        form.named_formula(position, name, "SUM([Sales]) / COUNTD([Order])", form.columns)
    with ui.row("bottom", gap="xsmall"):
        function = st.selectbox("Add", list(TOTALS), format_func=TOTALS.__getitem__, key="total", width=140)
        fitting = step_clicks.columns_for(function, form.columns)
        form.control(_choice, "Of", "of", None, partial(step_clicks.with_total, function), options=fitting)
    with ui.row(gap="xsmall"):
        _another(form, "Number of rows", "Rows", COUNT_ROWS)
        _another(form, "A formula", "Total", "")


def _blank_unpivot(taken: list[str]) -> Keys:
    return {"unpivot": [], "names": unused("Name", taken), "values": unused("Value", taken)}


@_form("Reshape", "Columns to rows", "move_down", _blank_unpivot)
def unpivot(form: Form) -> None:
    """Unpivots: each of these columns becomes a row."""
    has_groups = isinstance(form.keys["unpivot"], dict)
    if has_groups:
        for position, name in enumerate(form.keys["unpivot"]):
            _group(form, position, name)
    else:
        form.patterns("Columns that become rows", "unpivot")
    with ui.row():
        form.field(st.text_input, "New column for their names", "names")
        if not has_groups:
            form.field(st.text_input, "New column for their values", "values")
    if has_groups or "labels" in form.keys:
        form.lines(
            "The names, one on each line", "labels", placeholder="The names of the first list's columns"
        )
    with ui.row(horizontal_alignment="distribute"):
        form.field(st.checkbox, "Leave out NULL values", "drop_empty")
        form.add_button("Another column of values", step_edits.with_another_group)


def _group(form: Form, position: int, name: str) -> None:
    """One of several columns of values, and the columns that fill it."""
    shown = [column or _GAP.format(n) for n, column in enumerate(form.keys["unpivot"][name], 1)]
    gaps = [_GAP.format(n) for n in range(1, len(shown) + 2)]

    def filled(keys: Keys, columns: list[str]) -> Keys:
        return {"unpivot": keys["unpivot"] | {name: ["" if column in gaps else column for column in columns]}}

    with ui.row("bottom", wrap=False, gap="xsmall"):
        form.entry_name(st.text_input, "New column", "unpivot", position, width=150)
        label, among = "Filled from, in order", [*form.names, *shown, gaps[-1]]
        form.control(st.multiselect, label, f"group-{position}", shown, filled, options=among, wrap=True)
        if len(form.keys["unpivot"]) > 1:
            form.remove_button("unpivot", name)


@_form("Reshape", "Rows to columns", "pivot_table_chart", {"pivot": ""})
def pivot(form: Form) -> None:
    """Pivots: each value of a column becomes a column."""
    form.one("Column whose values become columns", "pivot", form.names)
    form.formula("What fills them", "values", "SUM([Sales]), or MAX([Answer]) for text")
    if not (single := form.keys.get("by") == []):
        form.several("One row for each", "by", form.names, placeholder="All other columns")
    is_used = single or "columns" in form.keys
    with st.expander("Fixed columns, or a single row", is_used, type="compact", key=form.key("shape")):
        form.several(
            "Make exactly these columns",
            "columns",
            [],
            accept_new_options=True,
            placeholder="One for each value",
            help="Type the values. The result then keeps its columns, whatever values come and go.",
        )
        form.control(
            st.checkbox, "One row in all", "single", single, lambda _, on: {"by": [] if on else None}
        )


@_form("Reshape", "Split to rows", "call_split", {"split_rows": ""})
def split_rows(form: Form) -> None:
    """Makes a row for each piece of a text."""
    with ui.row():
        form.one("Column", "split_rows", [column.name for column in form.columns if column.type == "string"])
        form.field(st.text_input, "Separator", "separator", width=120)
    form.field(st.checkbox, "Trim spaces from the pieces", "trim")


@_form("Reshape", "New rows", "playlist_add", {"new_rows": ""})
def new_rows(form: Form) -> None:
    """Makes a row for each value in a range of numbers or dates."""
    types = {c.name: c.type for c in form.columns if c.type in ("integer", "date", "datetime")}
    with ui.row():
        form.one("From the column", "new_rows", list(types))
        advice = "With a second column, each row is repeated over its own range."
        form.one("To the column", "to", list(types), placeholder="Fill the gaps", help=advice)
    if "to" not in form.keys or "start" in form.keys or "end" in form.keys:
        with ui.row():
            advice = "A whole number, or a date such as 2025-03-01."
            form.field(st.text_input, "Start at", "start", placeholder="The lowest value", help=advice)
            form.field(st.text_input, "End at", "end", placeholder="The highest value", help=advice)
    with ui.row():
        form.field(st.number_input, "Every", "every", min_value=1, max_value=2**31 - 1)
        if types.get(form.keys["new_rows"]) != "integer" or "unit" in form.keys:
            units = ["day", "week", "month", "quarter", "year"]
            form.one("Unit", "unit", units, placeholder="day")
    form.field(st.text_input, "Put the values in a new column", "into", placeholder="No, in the first column")
    form.field(st.selectbox, "The other columns get", "fill", options=_FILLS)
    form.explain()


@_form("Reshape", "Keep a history", "history", {"track": []}, shows_changes=True)
def track(form: Form) -> None:
    """Keeps each state of each row, from `valid_from` to `valid_to`. It is the last step."""
    form.several("A row is identified by", "track", form.names)
    st.caption("Once it is saved, each change of the input is recorded, and the step cannot be removed.")
