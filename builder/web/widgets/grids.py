"""Editable tables whose rows are kept elsewhere, and are stored cell by cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from builder.model.base import new_id
from builder.model.errors import BuilderError
from builder.web.widgets import ui

Row = dict[str, Any]
Cells = dict[str, Row]
"""Editable cells, by the name of their row."""


@dataclass
class _Grid:
    """One widget. The browser lays all that was ever entered in it over the cells that it is given."""

    name: str
    key: str
    given: Cells
    seen: Cells
    """The given cells, under the entries that have been handed to `store`."""
    store: Callable[[Cells], None]

    def store_entries(self) -> None:
        entries = st.session_state[self.key]["edited_rows"]
        entered = {name: row | entries.get(n, {}) for n, (name, row) in enumerate(self.given.items())}
        if changes := _changes(self.seen, entered):
            try:
                self.store(changes)
            except BuilderError as error:
                st.session_state[f"{self.name}:refused"] = str(error)
            self.seen = entered


def catch_up() -> None:
    """Stores what a grid's callback has not, because a newer run ended the one that it was in.

    It comes before the page, whose buttons may save or leave.
    """
    for grid in list(_grids().values()):
        if grid.key in st.session_state:
            grid.store_entries()
        else:  # It has left the screen, and its entries with it.
            _grids().pop(grid.name, None)


def show(
    name: str,
    rows: list[Row],
    store: Callable[[Cells], None],
    *,
    fixed: Sequence[str],
    disabled: bool,
    most: int = 10,
    **options: Any,
) -> None:
    """The first of the `fixed` columns names the rows. `store` gets the cells that have changed."""
    present = {row[fixed[0]]: {c: cell for c, cell in row.items() if c not in fixed} for row in rows}
    grid = _grids().get(name)
    # The widget stays while it shows the truth, which keeps the cursor in place. It does not after an edit
    # from elsewhere, or an entry that was not taken as typed, such as an emptied name.
    if grid is None or list(grid.seen.items()) != list(present.items()):
        grid = _grids()[name] = _Grid(name, f"{name}:{new_id()}", present, present, store)
    # Its editable cells stay as they were. Given an entry back, the browser would drop it and ask for
    # another run, which would end that of the next click.
    st.data_editor(
        [row | grid.given[row[fixed[0]]] for row in rows],
        key=grid.key,
        on_change=grid.store_entries,
        hide_index=True,
        height=ui.table_height(len(rows), most),
        placeholder="",
        disabled=disabled or fixed,
        **options,
    )
    grid.store = store
    if refusal := st.session_state.pop(f"{name}:refused", None):
        ui.error(refusal)


def _grids() -> dict[str, _Grid]:
    grids: dict[str, _Grid] = st.session_state.setdefault("grids", {})
    return grids


def _changes(old: Cells, new: Cells) -> Cells:
    return {
        name: {column: cell for column, cell in row.items() if cell != old[name][column]}
        for name, row in new.items()
        if row != old[name]
    }
