"""Hands on what is entered in a widget, once.

A callback alone does not: a newer run may end the one that it was to run in, and then sees no change.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any

import streamlit as st

from builder.model.base import new_id

Entered = Callable[[Any], None]


@dataclass
class _Watched:
    """One session's widgets. The thread of a run that was ended may go on beside that of the next."""

    widgets: dict[str, tuple[Any, Entered]] = field(default_factory=dict)
    """By key: the value that is known, and who gets another.

    Those that have left the screen stay, since after a quick tap on a link the entry follows the new page.
    """
    controls: dict[str, tuple[str, Any]] = field(default_factory=dict)
    """By a control's key: the key of its present widget, and the value that it was last given."""
    lock: Lock = field(default_factory=Lock)

    def hand_on(self, key: str) -> None:
        with self.lock:
            if key not in self.widgets:
                return
            known, entered = self.widgets[key]
            if (value := st.session_state.get(key, known)) != known:
                entered(value)
                self.widgets[key] = value, entered


@contextmanager
def watching(key: str, entered: Entered) -> Iterator[Callable[[], None]]:
    """Draw the widget of this key inside, with the callback that is yielded."""
    watched = _watched()
    yield partial(watched.hand_on, key)
    watched.widgets[key] = st.session_state[key], entered


def control(
    widget: Callable[..., Any], label: str, key: str, value: Any, entered: Entered, **options: Any
) -> None:
    """A widget that shows `value`, which is kept elsewhere."""
    key = _widget_key(key, value)
    if key not in _watched().widgets:
        # A value that an ended run set before the first drawing would outlive it, and pass for an entry.
        st.session_state.pop(key, None)
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    with watching(key, entered) as callback:
        widget(label, key=key, on_change=callback, **options)


def catch_up() -> None:
    """Hands on what no callback has. It comes before the page, whose buttons may save or leave."""
    watched = _watched()
    for key in list(watched.widgets):
        watched.hand_on(key)


def _widget_key(control_key: str, value: Any) -> str:
    """A value from elsewhere gets a new widget, since a quick next click still carries the old value."""
    controls = _watched().controls
    key, given = controls.get(control_key, (control_key, value))
    if value != given and value != st.session_state.get(key, given):
        key = f"{control_key}:{new_id()}"
    controls[control_key] = key, value
    return key


def _watched() -> _Watched:
    watched: _Watched = st.session_state.setdefault("watched", _Watched())
    return watched
