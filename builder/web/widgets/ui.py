"""Small widgets that every page uses. Streamlit reads labels as Markdown, which users' text must not be."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeAlias, TypeVar

import streamlit as st

from builder.model.access.withheld import WithheldError
from builder.model.base import now
from builder.model.errors import BuilderError
from builder.web.widgets import fixes, option_names
from builder.workspace.context import acting, caller

if TYPE_CHECKING:
    from streamlit.delta_generator import DeltaGenerator

Item = TypeVar("Item")
Place: TypeAlias = "DeltaGenerator"
"""What `st.container` and its kin return."""

_LOGGER = logging.getLogger("builder.app")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_SURVIVES_ESCAPING = re.compile(r"://|www\.|@|--|[<>~]=|<-|->|:\S+:", re.IGNORECASE)
"""Streamlit turns these into links, arrows and emoji whatever their backslashes."""

_STATUSES = {
    "new": ("gray", "draft"),
    "current": ("green", "check_circle"),
    "published": ("green", "check_circle"),
    "stale": ("yellow", "update"),
    "queued": ("blue", "schedule"),
    "running": ("blue", "progress_activity"),
    "waiting": ("orange", "pause_circle"),
    "held": ("orange", "pause_circle"),
    "overdue": ("orange", "hourglass_bottom"),
    "failed": ("red", "error"),
    "idle": ("gray", "radio_button_unchecked"),
    "pending": ("gray", "radio_button_unchecked"),
    "skipped": ("gray", "redo"),
    "ready": ("blue", "schedule"),
    "triggered": ("green", "check_circle"),
    "done": ("green", "check_circle"),
    "healthy": ("green", "sensors"),
    "not watched": ("orange", "sensors_off"),
    "failing": ("red", "error"),
}


def literal(text: object) -> str:
    """As a code span, which also shows outer spaces."""
    line = " ".join(str(text).splitlines())
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    # Streamlit rewrites icon shortcodes even inside code, unless something invisible breaks them.
    return f"{fence} {line.replace(':material/', ':material' + chr(0x2060) + '/')} {fence}"


def plain(text: str) -> str:
    """In the surrounding font where that is safe, and else as a code span."""
    if _SURVIVES_ESCAPING.search(text) or text != " ".join(text.split()):
        return literal(text)
    return _PUNCTUATION.sub(r"\\\g<0>", text)


def message(text: object) -> str:
    """An error or a warning, with the names that it has in backticks as code spans."""

    def prose(part: str) -> str:
        return re.sub(r"\S+", lambda word: plain(word[0]), part)

    def line(sentences: str) -> str:
        parts = re.split(r"(?<![\w`])`([^`]+)`(?![\w`])", sentences.removeprefix("- ").strip())
        shown = "".join(literal(part) if n % 2 else prose(part) for n, part in enumerate(parts))
        return f"- {shown}" if sentences.startswith("- ") else shown

    return "  \n".join(map(line, option_names.as_labels(str(text)).splitlines()))


def badge(status: str, number: int | None = None) -> str:
    colour, icon = _STATUSES.get(status, ("gray", "do_not_disturb_on"))
    label = status.capitalize() if number is None else f"{number:,} {status}"
    return f":{colour}-badge[:material/{icon}: {plain(label)}]"


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def ago(at: datetime) -> str:
    seconds = (now() - at).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:,.0f} {unit} ago"
    return "just now"


def size(number: float) -> str:
    for unit, length in (("GB", 1e9), ("MB", 1e6)):
        if number >= length:
            return f"{number / length:,.1f} {unit}"
    return f"{max(number / 1e3, bool(number)):,.0f} kB"


_MOST_NOTES = 5
_ROW_PIXELS = 33
"""At the theme's font size."""


def header(title: str, caption: str) -> Place:
    """Returns the place at its right end, for buttons."""
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.title(title, anchor=False)
            st.caption(caption)
        return st.container(horizontal=True, width="content", vertical_alignment="center")


class Bar(NamedTuple):
    left: Place
    right: Place
    refusal: Place
    """For the error with which one of its buttons is answered."""


def bar() -> Bar:
    """A line that stays in sight as the page scrolls. It never wraps, so the page does not jump under it."""
    with st.container(key="bar", gap=None):
        with row(wrap=False, key="bar-line"):
            left, right = row(wrap=False), row(wrap=False, width="content")
        return Bar(left, right, st.container())


def empty(icon: str, title: str, advice: str) -> Place:
    """Says that there is nothing here and what to do next. Returns the place for buttons."""
    with st.container(border=True, horizontal_alignment="center", gap="xsmall"):
        st.space("medium")
        st.title(f":gray[:material/{icon}:]", anchor=False, text_alignment="center")
        st.subheader(title, anchor=False, text_alignment="center")
        st.caption(advice, text_alignment="center")
        buttons = st.container(horizontal=True, horizontal_alignment="center", vertical_alignment="center")
        st.space("medium")
    return buttons


def card(title: str, icon: str, caption: str | None = None) -> Any:
    return st.card(title, icon=f":material/{icon}:", caption=caption, height="content")


def row(vertical_alignment: Literal["center", "bottom"] = "center", **options: Any) -> Place:
    return st.container(horizontal=True, vertical_alignment=vertical_alignment, **options)


def error(text: object) -> None:
    if isinstance(text, WithheldError):
        st.info(message(text), icon=":material/lock:")
        return
    st.error(
        message(fixes.explained(text) if isinstance(text, BuilderError) else text), icon=":material/error:"
    )


def problems(texts: Iterable[str]) -> None:
    """A fault in a formula goes on with the formula's line, and a mark under the place."""
    for sentence, _, place in (text.partition("\n") for text in texts):
        error(sentence)
        if place:
            st.code(place, None)


def search(label: str, placeholder: str, key: str, **options: Any) -> str:
    """A box to find names with. Returns its text without letter case."""
    options |= {"icon": ":material/search:", "label_visibility": "collapsed"}
    return str(st.text_input(label, placeholder=placeholder, key=key, **options)).casefold()


def warnings(texts: Iterable[object]) -> None:
    """One box, with the rest of a long list folded away."""
    lines = [message(text) for text in texts]
    if lines:
        st.warning("\n\n".join(lines[:_MOST_NOTES]), icon=":material/warning:")
    if rest := lines[_MOST_NOTES:]:
        st.expander(f"{len(rest):,} more", type="compact").markdown("\n\n".join(rest[:200]))


@contextmanager
def attempt() -> Iterator[None]:
    """An expected error ends the block and is shown in place."""
    try:
        yield
    except BuilderError as failure:
        error(failure)


@contextmanager
def completing() -> Iterator[None]:
    """Around the app and each fragment. After a run that an error ends short, widgets come back blank."""
    try:
        yield
    except Exception as failure:
        _LOGGER.exception("A page has failed.")
        show_fault(failure)


def show_fault(failure: Exception) -> bool:
    """For errors that no page has caught. Their tracebacks are in the log."""
    if isinstance(failure, BuilderError):
        error(failure)
        return True
    st.error(
        f"This page had an unexpected error ({type(failure).__name__}). Reload to try again; your draft is "
        "kept. The details are in the app's log.",
        icon=":material/error:",
    )
    return True


def notify(text: str, *, refused: bool = False) -> None:
    """A toast on the next drawing of any page."""
    st.session_state.setdefault("toasts", []).append((text, refused))


def show_toasts() -> None:
    for text, refused in st.session_state.pop("toasts", []):
        if refused:
            st.toast(message(text), icon=":material/error:", duration="infinite")
        else:
            st.toast(message(text), icon=":material/check_circle:")


def done(text: str) -> NoReturn:
    notify(text)
    st.rerun()


def confirmed(
    label: str,
    consequence: str,
    *,
    icon: str,
    key: str,
    is_possible: Callable[[], bool] = lambda: True,
    **options: Any,
) -> bool:
    """A button that asks once more. Its key names its subject, so that a second click reaches no other.

    `is_possible` is asked only while it is open, and may draw its reasons.
    """
    close = partial(st.session_state.update, {f"{key}-asking": False})
    asking = st.popover(label, icon=f":material/{icon}:", key=f"{key}-asking", on_change="rerun", **options)
    with asking, st.container(width=360):
        st.markdown(message(consequence))
        with st.container():
            refused = bool(asking.open) and not is_possible()
        return st.button(f"Yes, {label.lower()}", type="primary", key=key, on_click=close, disabled=refused)


def paged(items: Sequence[Item], each: int, key: str, position: int = 0) -> tuple[Sequence[Item], Place]:
    """A page of the items, at first that of `position`, and the place above the buttons to draw them in."""
    place, pages = st.container(gap="xxsmall"), -(-len(items) // each)
    first = position // each + 1
    page = (
        st.pagination(pages, default=first, key=f"{key}-{pages}-{first}", max_visible_pages=5)
        if pages > 1
        else 1
    )
    return items[(page - 1) * each : page * each], place


def history(
    key: str, newest: Callable[[int], Sequence[Item]], first: int = 10
) -> tuple[Sequence[Item], Place]:
    """Like `paged`, with a button that shows older items. `newest` gives that many."""
    shown, place = st.session_state.get(key, first), st.container(gap="xsmall")
    if len(items := newest(shown + 1)) > shown:
        st.button("Show older", f"{key}:older", on_click=st.session_state.update, args=({key: shown + 30},))
    return items[:shown], place


def download(label: str, data: Any, file: str, **options: Any) -> None:
    """If `data` is a function, Streamlit calls it in a thread that belongs to no page."""
    data = acting(actor=caller())(data) if callable(data) else data
    st.download_button(label, data, file, icon=":material/download:", on_click="ignore", **options)


def table_look(rows: int, most: int = 10) -> dict[str, Any]:
    """Options that fit a table to its rows. The last is cut in half where there are more to scroll to."""
    height = int(_ROW_PIXELS * (1 + (max(rows, 1) if rows <= most else most + 0.5))) + 2
    return {"height": height, "hide_index": True, "placeholder": ""}
