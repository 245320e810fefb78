"""A SQL target's connection: its sessions, and its driver's errors in plain words."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from builder.databases import SqlDatabase
from builder.model.errors import SettingsError, TargetError
from builder.settings import Settings
from builder.settings.sections import SqlSettings
from builder.targets.sql.mariadb import Mariadb
from builder.targets.sql.postgresql import Postgresql
from builder.targets.sql.session import Session
from builder.targets.sql.sqlite import Sqlite

_SESSIONS: dict[str, type[Session]] = {
    "psycopg": Postgresql,
    "pymysql": Mariadb,
    "mysqldb": Mariadb,
    "pysqlite": Sqlite,
}
"""By SQLAlchemy's name of the driver."""


class SharedConnection:
    """Opened when it is first needed, and shared by all tables of a target."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._settings, self._name = settings, name
        self._database: SqlDatabase | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._database:
            self._database.close()

    def opened(self) -> SqlDatabase:
        name = self._name
        with self._lock:
            if self._database is None:
                connection = self._settings.connections[name]
                if connection.kind == "mongodb":
                    raise SettingsError(f"Connection `{name}` is a MongoDB server, and not a SQL database.")
                self._database = SqlDatabase(self._settings, connection.url_env, f"connection `{name}`")
        if self._database.engine.dialect.driver not in _SESSIONS:
            raise SettingsError(
                f"Connection `{name}` cannot be a target. Its URL must begin with postgresql+psycopg://, "
                "mysql+pymysql:// or sqlite://."
            )
        return self._database

    @contextmanager
    def session(self, chosen: SqlSettings, *, writing: bool) -> Iterator[Session]:
        """Commits, unless there is an error."""
        database = self.opened()
        engine = database.engine
        errors = (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error)
        try:
            connection = engine.connect()
        except errors as error:
            raise database.unusable(error) from None
        try:
            with connection:
                session = _SESSIONS[engine.dialect.driver](connection, chosen.schema_name)
                if writing:
                    session.begin(chosen.lock_seconds)
                yield session
                connection.commit()
        except errors as error:
            if database.is_transient(error):
                raise database.unusable(error) from None
            raise TargetError(
                f"The database of connection `{self._name}` refused: {database.cause(error)}."
            ) from None
