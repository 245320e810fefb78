"""What runs beside the pages: the worker, the routes and the access rules."""

import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware

from builder.service.worker import Worker
from builder.settings import load_settings
from builder.web import api, downloads, session
from builder.web.auth import access, hosts, signin
from builder.workspace import Workspace

ROUTES = [*api.routes(session.workspace), *downloads.ROUTES, *access.ROUTES]
MIDDLEWARE = [Middleware(access.Access)]


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    with ExitStack() as running:
        settings = load_settings()
        hosts.check(settings, st.get_option("server.address"), st.get_option("secrets.files"))
        api.require_tokens(settings)
        running.enter_context(signin.fixed_method(settings))
        ws = running.enter_context(Workspace(settings))
        running.enter_context(session.serving(ws))
        running.enter_context(Worker(ws))
        yield
    if settings.mongo_uri is None:
        print(
            "The app has stopped. MongoDB keeps running, since a notebook may be using it. "
            "Stop it with: hyper-builder down",
            file=sys.stderr,
        )
