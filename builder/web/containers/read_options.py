"""The form that overrides what the readers guess, and messages that name its controls."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from builder.model.advice import respelled
from builder.model.reading import ALL_SHEETS, FilePreview, ReadOptions, ReadReport
from builder.model.wording import listing
from builder.web.widgets import ui

_CHOICES: dict[str, dict[Any, str]] = {
    "encoding": {
        name: name for name in ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030")
    },
    "separator": {",": "Comma", ";": "Semicolon", "tab": "Tab", "|": "Bar", " ": "Space", "none": "None"},
    "quote": {
        '"': "Double quote",
        "'": "Single quote",
        "none": "None",
        "backslash": "Double quote, escaped with a backslash",
    },
    "decimal": {".": "Point (1,234.5)", ",": "Comma (1.234,5)"},
    "date_order": {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"},
    "new_columns": {"refuse": "Refuse", "add": "Add"},
    **{
        name: {True: "Yes", False: "No"}
        for name in ("strip_flags", "skip_bad_rows", "skip_totals", "verbatim")
    },
}
_REMEDIES: dict[tuple[str, object], str] = {
    ("strip_flags", True): "Drop the flags and keep the numbers",
    ("skip_bad_rows", True): "Skip the bad rows and list them",
    ("new_columns", "add"): "Add the new columns",
    ("decimal", "."): "Read numbers as 1,234.5",
    ("decimal", ","): "Read numbers as 1.234,5",
    ("date_order", "dmy"): "Read dates as day, month, year",
    ("date_order", "mdy"): "Read dates as month, day, year",
    ("date_order", "ymd"): "Read dates as year, month, day",
}
_LABELS = {
    "sheets": "Sheets to stack",
    "sheet_column": "Sheet column to add",
    "cells": "Range of cells",
    "header_row": "Header starts in row",
    "header_rows": "Number of header rows",
    "footer_rows": "Number of footer rows",
    "decimal": "Decimal mark",
    "missing": "Markers for missing",
    "strip_flags": "Strip flags from numbers",
    "source_column": "Source column to add",
    "verbatim": "Verbatim, with no guesses",
    "forget": "Forget earlier uploads",
}
_NUMBERS = ("header_row", "header_rows", "footer_rows")
_TYPED_IN = ("source_column", "sheet_column", "cells")
_COLUMN_LISTS = ("text_columns", "fill_down")
_WORKBOOK_ONLY = ("sheet", "sheets", "sheet_column", "cells")
_TEXT_ONLY = ("encoding", "separator", "quote", "skip_bad_rows")


def entered(key: str) -> dict[str, Any]:
    """The options that are set in the form. They are needed before it is drawn."""
    values = {name: st.session_state.get(f"{name}:{key}") for name in ReadOptions.model_fields}
    return {name: value for name, value in values.items() if value not in (None, [], "")}


def remedies(key: str, messages: Sequence[str], report: ReadReport | None = None) -> None:
    """A button for each remedy of the report, and for each setting that these messages recommend."""
    said = " ".join(messages)
    offered = {label: dict([advice]) for advice, label in _REMEDIES.items() if _spelled(*advice) in said}
    offered |= {remedy.label: remedy.options.given for remedy in (report.remedies if report else ())}
    if offered:
        with ui.row():
            for label, options in offered.items():
                settings = {f"{name}:{key}": value for name, value in options.items()}
                st.button(
                    ui.plain(label), f"{label}:{key}", on_click=st.session_state.update, args=(settings,)
                )


def _spelled(name: str, value: object) -> str:
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"


def worded(message: str) -> str:
    """With read options as the form has them."""
    return respelled(message, setting)


def setting(name: str, value: object) -> str:
    """A control's label, with what it shows for this value."""
    if value is None or name == "forget":
        return f"“{_label(name)}”"
    if isinstance(value, list):
        shown = listing(value) or "none"
    elif name == "sheet" and value == ALL_SHEETS:
        shown = _sheet_label(ALL_SHEETS)
    else:
        choice = _CHOICES.get(name, {}).get("tab" if value == "\t" else value)
        shown = choice or (str(value) if isinstance(value, int) else listing([value]))
    return f"“{_label(name)}: {shown}”"


def _label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def form(key: str, preview: FilePreview | None) -> None:
    with st.grid(4, min_column_width=170):
        for name in _applicable(preview):
            _option(name, f"{name}:{key}", preview)
    forget = ReadOptions.model_fields["forget"].description
    st.checkbox(_label("forget"), key=f"forget:{key}", help=forget)


def _applicable(preview: FilePreview | None) -> list[str]:
    """All options until the file has been read, since only that tells its format."""
    names = [name for name in ReadOptions.model_fields if name != "forget"]
    if preview is None:
        return names
    report = preview.report
    settled = {guess.option for guess in report.guesses} | set(report.options.given)
    if report.sheets:
        return [*_WORKBOOK_ONLY, *(name for name in names if name not in (*_TEXT_ONLY, *_WORKBOOK_ONLY))]
    if "separator" in settled:
        return [name for name in names if name not in _WORKBOOK_ONLY]
    return ["sheet", "encoding", "text_columns", "missing", "source_column", "new_columns"]


def _option(name: str, key: str, preview: FilePreview | None) -> None:
    label = _label(name)
    shared: dict[str, Any] = {
        "key": key,
        "help": ReadOptions.model_fields[name].description,
        "placeholder": "Automatic",
    }
    if name in _NUMBERS:
        st.number_input(label, min_value=int(name == "header_row"), value=None, **shared)
    elif name in _CHOICES:
        choices, free = _CHOICES[name], name in ("encoding", "separator")
        st.selectbox(label, choices, None, lambda v: choices.get(v, v), accept_new_options=free, **shared)
    elif name in _TYPED_IN:
        st.text_input(label, key=key, help=shared["help"])
    elif name == "sheet":
        sheets = [*preview.report.sheets, ALL_SHEETS] if preview else [ALL_SHEETS]
        st.selectbox(label, sheets, None, _sheet_label, accept_new_options=True, **shared)
    else:
        offered = [column.name for column in preview.columns] if preview and name in _COLUMN_LISTS else []
        if preview and name == "sheets":
            offered = list(preview.report.sheets)
        st.multiselect(label, offered, accept_new_options=True, **shared)


def _sheet_label(sheet: str) -> str:
    return "All sheets" if sheet == ALL_SHEETS else sheet
