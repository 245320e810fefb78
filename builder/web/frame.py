"""What surrounds every page: sign-in, the sidebar, and errors in plain words."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st

from builder.web import session
from builder.web.auth import returning, signin
from builder.web.widgets import components, inputs, ui

_ASSETS = Path(__file__).parent / "assets"
_SIGN_IN_CHECK_SECONDS = 5
_input_guards = components.register("input_guards")


def show(sections: Mapping[str, Sequence[Any]]) -> None:
    """Draws the page that the URL names."""
    st.set_page_config(page_icon=_ASSETS / "mark.svg", layout="wide", initial_sidebar_state=210)
    settings = session.settings()
    method, sign_in = signin.method(settings), _sign_in()
    locked = method is not None and (sign_in is None or sign_in.caller.role is None)
    page = st.navigation(dict(sections), position="hidden" if locked else "sidebar")
    st.set_page_config(f"{page.title} · Hyper Builder")
    st.logo(_ASSETS / "logo.svg", icon_image=_ASSETS / "mark.svg", size="large")
    st.html(_ASSETS / "style.css")
    _input_guards(key="unseen-input-guards")
    st.session_state["pages"] = {each.title.lower(): each for pages in sections.values() for each in pages}
    if not locked:
        inputs.submit()
        if session.is_switching():
            return
    if sign_in:
        _show_user(sign_in, method)
    if locked:
        _turn_away(sign_in, method)
        return
    ui.show_toasts()
    with ui.attempt(), suppress(session.PageEnded):
        page.run()
    session.show_dialog()
    inputs.watch_grids()


def _sign_in() -> signin.SignIn | None:
    """An OIDC cookie outlives the process, so the store says whether its sign-in has been ended."""
    settings = session.settings()
    if (found := signin.current(settings)) and session.workspace().audit.has_signed_out(found.id):
        signin.end(found.id)
    return signin.current(settings)


def _turn_away(sign_in: signin.SignIn | None, method: signin.Method | None) -> None:
    if sign_in:
        advice = "Ask whoever runs Hyper Builder to add your address or group to `[access]` in the settings."
        ui.empty("lock", "You have no role here", f"{advice} {ui.message(sign_in.remark)}")
        st.caption("These are the claims that your provider has sent. Pass them on with your request.")
        st.code(json.dumps(sign_in.claims, indent=2, ensure_ascii=False), "json")
        return
    if refusal := st.query_params.get(returning.REFUSAL):
        ui.error(returning.explained(refusal))
    with ui.empty("lock", "Sign in to Hyper Builder", "This app is for your team only."):
        if method == "password":
            st.link_button("Sign in", "/sign-in", type="primary")
        elif st.button("Sign in", type="primary"):
            st.login()


def _show_user(sign_in: signin.SignIn, method: signin.Method | None) -> None:
    caller = sign_in.caller
    with st.sidebar:
        role = f", {caller.role}" if caller.assigned_role and caller.role else ""
        st.caption(f"Signed in as {ui.plain(caller.name)}{role}")
        if method == "password":
            st.html('<a href="/sign-out" style="color: inherit; font-size: .875rem">Sign out</a>')
        elif st.button("Sign out", icon=":material/logout:", type="tertiary"):
            session.workspace().audit.sign_out(sign_in.id)
            signin.end(sign_in.id)
            st.logout()
            st.stop()  # noqa: TID251  # The session ends.
        _clear_once_signed_out()


@st.fragment(run_every=_SIGN_IN_CHECK_SECONDS)
@ui.completing()
def _clear_once_signed_out() -> None:
    """The workspace refuses such a tab at once. This also takes the data off its screen."""
    if _sign_in() is None:
        st.rerun()
