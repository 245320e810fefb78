"""The part of `ws.containers` that makes containers follow a source."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from builder.ingest import links
from builder.model.access import withheld
from builder.model.base import now
from builder.model.codes import require_codes
from builder.model.containers.container import Container
from builder.model.containers.links import CollectionLink, FileLink, LinkSource, Query, is_url
from builder.model.errors import DefinitionError, SettingsError
from builder.model.reading import ReadOptions
from builder.model.wording import listing
from builder.sources.mongodb import filter_text
from builder.workspace.access import trail
from builder.workspace.access.operations import Operations, Secured, operation, sees_all_rows
from builder.workspace.containers.frames import Codes, Key, column_list, to_frame
from builder.workspace.questions import warn_of_questions


class Linking(Operations):
    @operation("admin", promised=True)
    def link(
        self,
        name: str,
        collection: str,
        filter: Mapping[str, Any] | str | None = None,
        connection: str | None = None,
        *,
        accept: Codes = None,
    ) -> Container:
        """Make a container follow the matching documents of `"db.collection"`. Each build refreshes it."""
        link = CollectionLink(collection=collection, filter=filter_text(filter), connection=connection)
        return self._link(name, link, require_codes(accept))

    @operation("admin", promised=True)
    def link_query(
        self,
        name: str,
        sql: str,
        connection: str | None = None,
        by: Key = None,
        since: str | None = None,
        every_seconds: float | None = None,
        compare_every_seconds: float | None = None,
        *,
        trust_since: bool = False,
        accept: Codes = None,
    ) -> Container:
        """Make a container follow a SQL query. With `by` and `since`, only the rows that differ are fetched.

        Each build refreshes it, and the worker does `every_seconds`. All rows are read
        `compare_every_seconds`, by default once a day. With `trust_since`, a refresh does not compare `by`
        and `since` of all rows, so deletes and late commits wait until then.
        """
        query = Query(
            sql=sql,
            connection=connection or _only(self.sql_connections()),
            by=column_list(by),
            since=since,
            every_seconds=every_seconds,
            compare_every_seconds=compare_every_seconds,
            trust_since=trust_since,
        )
        return self._link(name, query, require_codes(accept))

    @operation("admin", promised=True)
    def link_files(
        self,
        name: str,
        location: str | os.PathLike[str],
        every_seconds: float | None = None,
        replace_by: Key = None,
        *,
        accept: Codes = None,
        **read_options: Any,
    ) -> Container:
        """Make a container follow a file, a folder or a glob: a path, or a URL such as `s3://bucket/*.csv`.

        Each build refreshes it, and the worker does `every_seconds`. Only new and changed files are read.
        Where files share values of `replace_by`, the newest file's rows win.
        """
        if not isinstance(location, str | os.PathLike) or not os.fspath(location).strip():
            raise DefinitionError("`location` must be a path or a URL. Nothing was stored.")
        link = FileLink(
            location=str(location if is_url(location) else _absolute(Path(location))),
            every_seconds=every_seconds,
            replace_by=column_list(replace_by),
            read_options=ReadOptions(**read_options),
        )
        return self._link(name, link, require_codes(accept))

    @operation("admin")
    def save_link(self, name: str, source: LinkSource, accept: Sequence[str] = ()) -> Container:
        """Make a container follow this. One that is linked already keeps its answers."""
        if isinstance(source, CollectionLink):
            source = source.replace(filter=filter_text(source.filter))
        present = self._store.containers.find(name)
        return self._link(name, source, present.accept if present and present.follows else accept)

    @operation("viewer")
    def sql_connections(self) -> list[str]:
        """Failing any, those whose variable is not set, so that using one says so."""
        kinds = {name: connection.kind for name, connection in self._runtime.settings.connections.items()}
        return [name for name in kinds if kinds[name] == "sql"] or [name for name in kinds if not kinds[name]]

    @operation("admin")
    def sql_tables(self, connection: str) -> list[str]:
        """Tables and views, as a query would spell them."""
        from builder.sources.sql import tables  # SQLAlchemy takes a while to import.

        return tables(self._runtime.settings, connection)

    @operation("admin")
    def preview_query(self, sql: str, connection: str, rows: int = 20) -> pd.DataFrame:
        from builder.ingest import queries

        _, head = queries.first_rows(self._runtime, Query(sql=sql, connection=connection), rows)
        return to_frame(head)

    @operation("viewer")
    def link_error(self, container: Container) -> str | None:
        """Why the worker cannot read its collection, query or files."""
        error = self._store.watches.link_errors().get(container.id)
        if error and not sees_all_rows() and Secured(self._runtime).covers(container):
            return withheld.DETAILS
        return error

    def _link(self, name: str, source: LinkSource, accept: Sequence[str]) -> Container:
        started, version = now(), links.link(self._runtime, name, source, accept)
        return warn_of_questions(trail.recorded(self._store, "linked", "replaces", version, started, accept))


def _absolute(path: Path) -> Path:
    """Without `..`, so that links to one file have one location. Other symbolic links may yet move."""
    parts = path.expanduser().absolute().parts
    climbed = max((n + 1 for n, part in enumerate(parts) if part == ".."), default=1)
    return Path(*parts[:climbed]).resolve().joinpath(*parts[climbed:])


def _only(connections: Sequence[str]) -> str:
    if not connections:
        raise SettingsError(
            "There is no SQL connection. Add [connections.NAME] with url_env to the settings."
        )
    if len(connections) > 1:
        raise SettingsError(f"Name the query's connection: one of {listing(connections)}.")
    return connections[0]
