"""Who is at the other end. Tickets are signed with a key that ends with the process."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import jwt
import streamlit as st

from builder.model.access.roles import Caller
from builder.model.base import Frozen, digest, now
from builder.model.wording import listing
from builder.settings import Settings
from builder.settings.sections import AccessSettings

BROWSER_COOKIE = "hyper_builder_browser"
"""A random id that tells browsers apart, so that each has its own drafts."""
SESSION_COOKIE = "hyper_builder_session"

Method = Literal["oidc", "password"]

_KEY = secrets.token_bytes(32)
_TICKET_LASTS = timedelta(hours=8)
_NOT_ABOUT_THE_PERSON = {
    *("aio", "at_hash", "aud", "azp", "c_hash", "exp", "iat", "jti", "nbf", "nonce", "rh", "sid", "uti"),
    *("_claim_sources", "is_logged_in", "origin", "provider", "tokens"),
}
_FIXED: list[Method | None] = []
_ENDED: set[str] = set()
"""The ids of sign-ins that have been ended. Their cookies, tickets and open tabs count for nothing."""


class SignIn(Frozen):
    id: str
    caller: Caller
    ends_at: datetime | None = None
    remark: str = ""
    """Why the claims may not give the role that the person expects."""
    claims: dict[str, Any] = {}
    """What the provider has said of the person."""


def method(settings: Settings) -> Method | None:
    if _FIXED:
        return _FIXED[-1]
    if st.secrets.load_if_toml_exists() and "auth" in st.secrets:
        return "oidc"
    return "password" if settings.password else None


@contextmanager
def fixed_method(settings: Settings) -> Iterator[None]:
    """Streamlit reads secrets.toml again when it changes, and a slip there must not open a running app."""
    _FIXED.append(method(settings))
    try:
        yield
    finally:
        _FIXED.pop()


def issue(purpose: str, subject: str, sign_in: str, ends_at: datetime, **more: object) -> str:
    return jwt.encode({"aud": purpose, "sub": subject, "sid": sign_in, "exp": ends_at, **more}, _KEY, "HS256")


def download_ticket(sign_in: SignIn) -> str:
    """For this browser, with the role of whoever has signed in to it, and for no longer than they have."""
    ends_at = min(filter(None, [now() + _TICKET_LASTS, sign_in.ends_at]))
    return issue("download", browser(), sign_in.id, ends_at, role=sign_in.caller.role)


def ticket_holder(ticket: str | None, cookies: Mapping[str, str]) -> Caller | None:
    """None unless this process issued the ticket to this browser, and it still holds."""
    claims = _ticket_claims("download", ticket)
    if not claims.get("sub") or claims["sub"] != cookies.get(BROWSER_COOKIE):
        return None
    return Caller(name="The holder of this link", role=claims["role"], assigned_role=True)


def end(sign_in: str) -> None:
    _ENDED.add(sign_in)


def by_password(cookies: Mapping[str, str]) -> SignIn | None:
    claims = _ticket_claims("session", cookies.get(SESSION_COOKIE))
    return SignIn(id=claims["sid"], caller=Caller(name=claims["sub"], verified=False)) if claims else None


def current(settings: Settings) -> SignIn | None:
    """Of this page."""
    if method(settings) != "oidc":
        return by_password(st.context.cookies) if settings.password else None
    if not st.user.get("is_logged_in"):
        return None
    found = by_oidc(st.user.to_dict(), settings)
    return found if found.id not in _ENDED and found.ends_at and now() < found.ends_at else None


def by_oidc(claims: Mapping[str, Any], settings: Settings) -> SignIn:
    """People can choose their display name, and at some providers their address, so those prove nothing.

    Entra ID vouches for an address with `xms_edov`, and other providers with `email_verified`.
    """
    access = settings.access or AccessSettings()
    vouching = {str(claims[name]).lower() for name in ("email_verified", "xms_edov") if name in claims}
    address = claims.get("email") if vouching and vouching <= {"true", "1"} else None
    groups = claims.get(access.groups_claim) or []
    caller = Caller(
        name=str(address or f"id {claims.get('sub')}"),
        groups=list(map(str, groups if isinstance(groups, list) else [groups])),
        assigned_role=True,
    )
    remark = _about_groups(claims, access.groups_claim, caller.groups)
    if claims.get("email") and not address:
        remark += " Your provider has not verified your email address, so the address gives you no role."
    return SignIn(
        id=digest(*map(claims.get, ("iss", "sub", "iat", "nonce"))),
        caller=caller.replace(role=access.role_of(caller)),
        ends_at=datetime.fromtimestamp(float(claims.get("iat", 0)), UTC)
        + timedelta(hours=access.sign_in_hours),
        remark=remark,
        claims={name: value for name, value in claims.items() if name not in _NOT_ABOUT_THE_PERSON},
    )


def _about_groups(claims: Mapping[str, Any], claim: str, groups: list[str]) -> str:
    if groups:
        return f"Your provider lists {listing(groups)} for you in the claim `{claim}`."
    if claim in (claims.get("_claim_names") or ()) or claims.get("hasgroups"):
        return (
            "You are in so many groups that your provider has sent none of them. It has to send app roles, "
            "or only the groups that are assigned to this app."
        )
    return f"Your provider has sent no claim `{claim}`, so none of your groups is known."


def page_caller(settings: Settings) -> Caller | None:
    """For whom a page's code runs. Any other thread is nobody. None in an app without sign-in."""
    if method(settings) is None:
        return None
    found = current(settings)
    return found.caller if found else Caller(name="Somebody who is not signed in", role=None)


def browser() -> str:
    return st.context.cookies.to_dict().get(BROWSER_COOKIE, "")


def owner(settings: Settings) -> str:
    """Whose drafts this page shows. A name typed beside a shared password proves nothing."""
    if method(settings) != "oidc":
        return f"browser:{browser()}"
    return f"user:{found.caller.name if (found := current(settings)) else None}"


def _ticket_claims(purpose: str, ticket: str | None) -> dict[str, Any]:
    try:
        claims = jwt.decode(ticket or "", _KEY, ["HS256"], audience=purpose)
    except jwt.InvalidTokenError:
        return {}
    return {} if claims["sid"] in _ENDED else claims
