"""What building would do, and why."""

import streamlit as st

from builder.model.definitions.datasource import Datasource
from builder.model.errors import BuilderError
from builder.model.wording import count
from builder.web import session
from builder.web.widgets import tables, ui

KINDS = {"full": "Full build", "patch": "Patch", "unchanged": "Nothing to do"}

_COLOURS = {"full": "violet", "patch": "blue", "unchanged": "green"}
_ACTIONS = {"keep": "kept", "append": "extended", "replace": "written"}
_MOST_LINES = 6


def show(datasource: Datasource, *, full: bool) -> None:
    """Asks the target what it holds, so draw it last."""
    try:
        with st.spinner("Asking the target"):
            plan = session.workspace().plan(datasource, full=full)
    except BuilderError as error:
        ui.warnings([f"The plan cannot be made now. {error}"])
        return
    st.markdown(
        f":{_COLOURS[plan.kind]}-badge[{KINDS[plan.kind]}] &nbsp;**{count(plan.rows, 'row')}** from "
        f"{count(len(plan.sources), 'container')}, to the target {ui.literal(datasource.target)}"
    )
    lines = [*plan.reasons, *(str(change) for change in plan.changes if not change.risky)]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES:,} more."]
    st.markdown("  \n".join(map(ui.message, lines)))
    rows = [[s.container, _ACTIONS[s.action], f"{s.version:,}", f"{s.rows:,}"] for s in plan.sources]
    tables.records(["Container", "Its rows are", "Version", "Rows afterwards"], rows, 3, figures=2)
    ui.warnings(plan.warnings)
