"""What a page asks for: the workspace, the other pages, the open dialog, and what is chosen in the URL."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Literal, NoReturn, ParamSpec, TypeVar

import streamlit as st

from builder.model.base import new_id
from builder.model.errors import BuilderError, QuestionWarning
from builder.settings import Settings
from builder.web.auth import signin
from builder.web.widgets import components, ui
from builder.workspace import Workspace, context

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_echo = components.register("echo")
_serving: list[Workspace] = []


@contextmanager
def serving(ws: Workspace) -> Iterator[None]:
    """Within this block, all pages and routes of the process share `ws`, each acting as its own user."""
    _serving.append(ws)
    try:
        with context.identifying(lambda: signin.page_caller(ws.settings)), warnings.catch_warnings():
            warnings.simplefilter("ignore", QuestionWarning)  # The pages show the questions themselves.
            yield
    finally:
        _serving.remove(ws)


def workspace() -> Workspace:
    return _serving[-1]


def settings() -> Settings:
    return workspace().settings


def remembered(slot: str, inputs: object, ask: Callable[[], Result]) -> Result | BuilderError:
    """The result, or why there is none. It is asked for again only when the inputs have changed."""
    if slot not in st.session_state or st.session_state[slot][0] != inputs:
        result: Result | BuilderError
        try:
            with st.spinner("Reading"):
                result = ask()
        except BuilderError as error:
            result = error.with_traceback(None)
        st.session_state[slot] = inputs, result
    return st.session_state[slot][1]


def go(name: str, **chosen: str) -> NoReturn:
    close_dialog()
    st.session_state.setdefault("chosen", {}).update(chosen)
    st.session_state["switch"] = name, chosen, new_id()
    st.rerun()


def is_switching() -> bool:
    """Opens the page that `go` has named, once the browser has answered a drawing that has no polls.

    Streamlit would answer a late poll of the old page after the next is drawn, and blank that one.
    """
    if switch := st.session_state.get("switch"):
        name, chosen, id = switch
        has_browser = st.context.url is not None
        if not has_browser or _echo(key=f"unseen-echo-{id}", data=id, on_heard_change=lambda: None).heard:
            st.session_state.pop("switch", None)
            st.switch_page(st.session_state["pages"][name], query_params=chosen)
    return bool(switch)


def dialog(
    title: str, width: Literal["small", "medium", "large"] = "small"
) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """Calling the function opens it. It is kept in the session, or the page's next drawing would close it."""

    def declare(draw: Callable[Arguments, None]) -> Callable[Arguments, None]:
        shown = st.dialog(title, width=width, on_dismiss=close_dialog)(ui.completing()(ui.attempt()(draw)))

        @wraps(draw)
        def open_dialog(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
            st.session_state["dialog"] = partial(shown, *arguments, **options)

        return open_dialog

    return declare


def show_dialog() -> None:
    if opened := st.session_state.get("dialog"):
        opened()


def close_dialog() -> None:
    st.session_state.pop("dialog", None)


class PageEnded(BaseException):
    """Like Streamlit's own signals, it passes a handler of errors."""


def end_page() -> NoReturn:
    """Draws no more of the page, but lets its run complete.

    After `st.stop`, the browser forgets the widgets that were not drawn, and Streamlit does not. They would
    come back blank, and the next click would store the blanks as edits.
    """
    raise PageEnded


def link(name: str, label: str, icon: str | None = None, **chosen: str) -> None:
    st.page_link(st.session_state["pages"][name], label=label, icon=icon, query_params=chosen)


def choose(kind: str, name: str | None) -> None:
    """Put a datasource or a container in the URL, and remember it for pages that are opened without one."""
    st.session_state.setdefault("chosen", {})[kind] = name
    if name is None:
        st.query_params.pop(kind, None)
    elif st.query_params.get(kind) != name:
        st.query_params[kind] = name


def chosen(kind: str, names: Sequence[str]) -> str | None:
    """The one in the URL, else the one used last, else the first. Only the URL's may be none of `names`."""
    last = st.session_state.get("chosen", {}).get(kind)
    name = st.query_params.get(kind) or (last if last in names else next(iter(names), None))
    if name and name not in names and (renamed := workspace().views.new_name(name, kind)):
        choose(kind, name := renamed)
    elif name in names and last in (None, *names):
        choose(kind, name)
    elif name and kind not in st.query_params:
        # Activity does not list an unsaved draft, and must not make the three screens forget it.
        st.query_params[kind] = name
    return name
