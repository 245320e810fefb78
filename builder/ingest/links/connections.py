"""The SQL databases that the settings name, for choosing one and trying a query."""

from itertools import islice

import pyarrow as pa

from builder.model.containers.links import Query
from builder.model.errors import SettingsError
from builder.model.types.arrow import arrow_schema
from builder.model.wording import listing
from builder.settings import Settings


def sql_connections(settings: Settings) -> list[str]:
    return [name for name, connection in settings.connections.items() if connection.url_env]


def only_connection(settings: Settings) -> str:
    match sql_connections(settings):
        case [name]:
            return name
        case []:
            raise SettingsError(
                "There is no SQL connection. Add [connections.NAME] with url_env to the settings."
            )
        case names:
            raise SettingsError(f"Name the query's connection: one of {listing(names)}.")


def tables(settings: Settings, connection: str) -> list[str]:
    from builder.sources.queries import connected  # SQLAlchemy takes a while to import.

    with connected(settings, connection) as source:
        return source.tables()


def preview(settings: Settings, query: Query, rows: int) -> pa.Table:
    from builder.ingest.links.queries import typed
    from builder.sources.queries import Result, connected

    with connected(settings, query.connection) as source:
        result = source.all(query)
        with typed(query, Result(result.names, islice(result.rows, rows)), None) as table:
            return pa.Table.from_batches(table.batches, arrow_schema(table.columns))
