"""The output's columns, with their inferred types and the overrides."""

from typing import Any

import streamlit as st

from builder.model.definitions.datasource import CONTAINER_ID, Datasource
from builder.model.editing import edits
from builder.model.types.columns import TYPE_NAMES
from builder.web.datasource.editor import Editor

AUTOMATIC = "automatic"

_COLUMNS = {
    "Inferred": st.column_config.TextColumn(help="What the cells alone would give."),
    "Override": st.column_config.SelectboxColumn(options=[AUTOMATIC, *TYPE_NAMES], required=True),
    "Type": st.column_config.TextColumn(help="A published column keeps its type unless you override it."),
}


def show(editor: Editor, most: int = 10) -> None:
    """Also for a definition with problems, since an override may be one of them."""

    def rows() -> list[dict[str, Any]]:
        datasource, snapshot = editor.datasource, editor.rows_only
        columns = {column.name: column for column in snapshot.layout.columns} if snapshot else {}
        return [
            {
                "Column": name,
                "Inferred": columns[name].inferred if name in columns else "",
                "Override": datasource.types.get(name, AUTOMATIC),
                "Type": columns[name].label if name in columns else "",
            }
            for name in {**editor.output_names, **datasource.types}
        ]

    def entered(datasource: Datasource, edited: list[dict[str, Any]]) -> Datasource:
        for row in edited:
            datasource = with_type(datasource, row["Column"], row["Override"])
        return datasource

    if editor.output_names:
        fixed = ["Column", "Inferred", "Type"]
        editor.grid("types", rows, entered, fixed=fixed, most=most, column_config=_COLUMNS)
        st.caption(f"`{CONTAINER_ID}` comes last, since patches need it. It can be hidden in Tableau.")
    else:
        st.caption("There are no columns yet.")


def with_type(datasource: Datasource, column: str, choice: str | None) -> Datasource:
    return edits.with_entry(datasource, "types", column, None if choice == AUTOMATIC else choice)
