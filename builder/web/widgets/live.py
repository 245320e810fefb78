"""Keeping a page current while the worker works."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from builder.model.errors import BuilderError, ConflictError
from builder.model.runs.run import Run, milestones
from builder.web import session
from builder.web.auth.roles import button
from builder.web.widgets import ui
from builder.workspace.runs import Runs

NO_WORKER = (
    "No worker is running, so builds, updates and firings wait. Start one with `hyper-builder worker`."
)
_BADGES = {
    "done": ":green-badge[:material/check: {}]",
    "not needed": ":gray-badge[:material/remove: {}]",
    "running": ":blue-badge[:material/progress_activity: {}]",
    "waiting": ":orange-badge[:material/pause: {}]",
    "failed": ":red-badge[:material/close: {}]",
    "ahead": ":gray-badge[:material/radio_button_unchecked: {}]",
}


def steps(run: Run) -> str:
    """The guided sequence, as Markdown."""
    badges = [_BADGES[condition].format(name.capitalize()) for name, condition in milestones(run).items()]
    return " :gray[›] ".join(badges)


def mark(run: Run | None) -> object:
    """For a pulse. Between two polls a run can leave a gate and wait again, at another or the same."""
    return run and (run.id, run.status, run.active or (run.gate, run.reason, run.seconds))


def watch(pulse: Callable[[], object], seen: object, seconds: float = 2) -> None:
    """Draw the page again once `pulse` gives something other than what it was drawn from."""
    drawing = [True]

    @st.fragment(run_every=seconds)
    @ui.completing()
    def poll() -> None:
        with suppress(BuilderError):
            if not drawing and pulse() != seen:
                st.rerun()

    poll()
    drawing.clear()


@st.fragment(run_every=0.5)
@ui.completing()
def progress(id: str, place: str) -> None:
    ws = session.workspace()
    with ui.attempt():
        run = ws.runs.get(id)
        if not run.active:
            st.rerun()
        st.markdown(steps(run))
        with ui.row():
            st.progress(min(run.progress, 1.0), ui.plain(run.task or "Waiting for a worker"))
            if button("Cancel", Runs.cancel, "stop_circle", key=f"cancel:{place}:{id}"):
                with suppress(ConflictError):  # It has ended meanwhile.
                    ws.runs.cancel(id)
        if run.status == "queued" and not ws.workers():
            ui.warnings([NO_WORKER])
        log(run.log[-6:])
        st.caption("It runs in the background. You can close this tab.")


def log(lines: Sequence[str]) -> None:
    height: Any = 400 if len(lines) > 20 else "content"
    st.code("\n".join(lines) or "Nothing is logged yet.", None, wrap_lines=True, height=height)
