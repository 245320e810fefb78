"""Who is acting and where progress is shown, for calls that a front end makes on somebody's behalf."""

import getpass
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from html import escape
from typing import Any

from builder.model.access.roles import Caller
from builder.model.base import Progress, silent

_CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)
_PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)
_ON_TERMINAL = ContextVar("on_terminal", default=False)
_IDENTIFIERS: list[Callable[[], Caller | None]] = []
_QUIET_SECONDS = 0.5


@contextmanager
def acting(*, actor: str | Caller | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Within this block and thread, act as `actor` and send progress to `progress`.

    A plain name keeps the role of whoever is acting already.
    """
    if isinstance(actor, str):
        actor = caller().replace(name=actor) if actor else None
    tokens = _CALLER.set(actor or _CALLER.get()), _PROGRESS.set(progress or _PROGRESS.get())
    try:
        yield
    finally:
        _CALLER.reset(tokens[0])
        _PROGRESS.reset(tokens[1])


@contextmanager
def identifying(identify: Callable[[], Caller | None]) -> Iterator[None]:
    """Within this block, in all threads, ask `identify` who is acting wherever `acting` has not said so.

    The app needs this, since Streamlit runs callbacks, fragments and dialogs outside the page's code. So
    its other threads must say who they are, as the worker's do with `system_user`.
    """
    _IDENTIFIERS.append(identify)
    try:
        yield
    finally:
        _IDENTIFIERS.remove(identify)


def caller() -> Caller:
    return _CALLER.get() or (_IDENTIFIERS[-1]() if _IDENTIFIERS else None) or system_user()


def system_user() -> Caller:
    """Holds the MongoDB URI, and so may do anything."""
    try:
        return Caller(name=getpass.getuser())
    except (KeyError, OSError):  # A container may run under a user id that has no name.
        return Caller(name="somebody")


def actor() -> str:
    return caller().name


def started_beside(work: Callable[[], None], name: str) -> threading.Thread:
    """A thread that is part of the present work: it has the same caller, and sees the same names."""
    thread = threading.Thread(target=copy_context().run, args=[work], name=name, daemon=True)
    thread.start()
    return thread


def showing_progress() -> AbstractContextManager[Progress]:
    """Unless `acting` has said where, a notebook or a Python prompt gets a bar for longer work."""
    if progress := _PROGRESS.get():
        return nullcontext(progress)
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return _notebook_bar()
    return terminal_bar() if _ON_TERMINAL.get() or hasattr(sys, "ps1") else nullcontext(silent)


@contextmanager
def on_terminal() -> Iterator[None]:
    """Within this block, each longer operation has a bar, which is gone before its result is printed."""
    token = _ON_TERMINAL.set(True)
    try:
        yield
    finally:
        _ON_TERMINAL.reset(token)


@contextmanager
def terminal_bar() -> Iterator[Progress]:
    """On stderr. Where that is no terminal, each task is one line."""
    from rich import progress as widgets
    from rich.console import Console

    console, seen = Console(stderr=True), set()
    text = widgets.TextColumn("{task.description}", markup=False)
    columns = text, widgets.BarColumn(), widgets.TaskProgressColumn(), widgets.TimeElapsedColumn()
    bar = widgets.Progress(*columns, console=console, transient=True)
    line, started = bar.add_task("", total=None), time.monotonic()

    def show(task: str, share: float | None) -> None:
        if time.monotonic() - started < _QUIET_SECONDS:
            return
        if console.is_terminal:
            bar.start()
            bar.update(line, description=task, completed=share or 0, total=None if share is None else 1.001)
        elif task not in seen:
            seen.add(task)
            print(f"{task} ...", file=sys.stderr)

    try:
        with acting(progress=show):  # Operations within this one share its bar.
            yield show
    finally:
        if console.is_terminal:
            bar.stop()


@contextmanager
def _notebook_bar() -> Iterator[Progress]:
    display = sys.modules["IPython"].display
    handle: Any = None
    next_at = time.monotonic() + _QUIET_SECONDS

    def show(task: str, share: float | None) -> None:
        nonlocal handle, next_at
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + 0.2
            value = "" if share is None else f"value={share:.3f}"
            bar = display.HTML(f"<progress {value}></progress> {escape(task)}")
            if handle is None:
                handle = display.display(bar, display_id=True)
            else:
                handle.update(bar)

    try:
        yield show
    finally:
        if handle is not None:
            handle.update(display.HTML(""))
