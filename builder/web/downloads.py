"""Outputs and containers, streamed from disk. Streamlit's own download button would hold them in memory."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from builder.model.access.roles import Caller
from builder.model.definitions.destination import TABLE_FORMATS, TableFormat
from builder.model.errors import AccessError, BuilderError, NotFoundError
from builder.model.runs.outputs import WHOLE, file_name
from builder.settings.machine import scratch_folder
from builder.web import session
from builder.web.auth import signin
from builder.workspace.context import acting, system_user

_CHUNK_BYTES = 2**20


def url(datasource: str, key: str = WHOLE, *, package: bool = False) -> str:
    query = {"datasource": datasource} | ({} if key == WHOLE else {"output": key})
    if package:
        query["package"] = "1"
    return _address(query)


def container_url(name: str, format: TableFormat) -> str:
    return _address({"container": name, "format": format})


def _address(query: dict[str, str]) -> str:
    """Routes cannot see who has signed in with OIDC, so then the link carries a ticket for this browser."""
    settings = session.settings()
    if signin.method(settings) == "oidc" and (sign_in := signin.current(settings)):
        query["ticket"] = signin.download_ticket(sign_in)
    return f"/download?{urlencode(query)}"


def _download(request: Request) -> Response:
    query = request.query_params
    caller: Caller | None = system_user()  # A shared password gives every right, and has been checked.
    if signin.method(session.settings()) == "oidc":
        caller = signin.ticket_holder(query.get("ticket"), request.cookies)
        if caller is None:
            return PlainTextResponse("Sign in, then use the download button again.", 401)
    with ExitStack() as held:
        try:
            with acting(actor=caller):
                path = _container_file(query, held) if "container" in query else _published_file(query)
            # Opened once, so that a publish during the download changes neither its length nor its content.
            file = held.enter_context(path.open("rb"))
        except BuilderError as error:
            status = 404 if isinstance(error, NotFoundError) else 503 if error.retryable else 409
            return PlainTextResponse(str(error), 403 if isinstance(error, AccessError) else status)
        except OSError as error:
            return PlainTextResponse(f"The file cannot be read: {error.strerror}. Build it again.", 404)
        headers = {
            "Content-Length": str(os.fstat(file.fileno()).st_size),
            "Content-Disposition": f"attachment; filename*=utf-8''{quote(path.name)}",
            "Content-Encoding": "identity",
            "Cache-Control": "no-store",
        }
        chunks = _chunks(file, held.pop_all())
    return StreamingResponse(chunks, headers=headers, media_type="application/octet-stream")


def _published_file(query: Mapping[str, str]) -> Path:
    path = session.workspace().views.published_file(
        query.get("datasource", ""), query.get("output", WHOLE), package=bool(query.get("package"))
    )
    if path is None:
        raise NotFoundError("No file is published under this name.")
    return path


def _container_file(query: Mapping[str, str], held: ExitStack) -> Path:
    name, format = query["container"], query.get("format")
    if format not in TABLE_FORMATS:
        raise NotFoundError("A container is downloaded as csv, xlsx or parquet.")
    folder = held.enter_context(scratch_folder())
    return session.workspace().containers.download(name, folder / f"{file_name(name)}.{format}")


def _chunks(file: BinaryIO, held: ExitStack) -> Iterator[bytes]:
    with held:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


ROUTES = [Route("/download", _download)]
