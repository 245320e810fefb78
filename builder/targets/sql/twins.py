"""Rewriting a PostgreSQL table by filling a twin, which then takes its place.

Deleting the old rows takes half as long as loading the new ones, and leaves the table twice as large. The
twin is used only where nobody can tell: nothing may depend on the table, and no reader may be under way.
"""

from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from builder.model.runs.tallies import Tally
from builder.model.types.columns import Column
from builder.targets.rows import Rows
from builder.targets.sql.postgresql import Postgresql

_RIGHTS = "aclexplode(coalesce(relacl, acldefault('r', relowner)))"
_GRANTS = f"""
SELECT privilege_type, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
FROM pg_class, {_RIGHTS} WHERE oid = to_regclass(:table) AND grantee <> relowner
"""
_DESCRIPTION = f"""
SELECT
    to_jsonb(own) - ARRAY['oid', 'relname', 'reltype', 'relfilenode', 'reltoastrelid', 'relnatts', 'relacl']
        - ARRAY['relpages', 'reltuples', 'relallvisible', 'relallfrozen', 'relfrozenxid', 'relminmxid']
        - 'relhasindex',
    (SELECT reloptions FROM pg_class WHERE oid = own.reltoastrelid),
    ARRAY(SELECT given::text FROM {_RIGHTS} given ORDER BY 1),
    ARRAY(SELECT to_jsonb(cells) - ARRAY['attrelid', 'attnum'] FROM pg_attribute cells
        WHERE attrelid = own.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    ARRAY(SELECT refobjid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = own.oid ORDER BY 1),
    ARRAY(SELECT objid FROM pg_depend WHERE refobjid IN (own.oid, own.reltype) AND deptype <> 'i'),
    ARRAY(SELECT description FROM pg_description WHERE objoid IN (own.oid, own.reltype)),
    (SELECT typacl FROM pg_type WHERE oid = own.reltype),
    ARRAY(SELECT label FROM pg_seclabel WHERE objoid = own.oid)
FROM pg_class own WHERE oid = to_regclass(:table)
"""
"""All but a table's name and rows. What a later PostgreSQL adds to its catalogue is compared too."""
_IS_WATCHED = """
SELECT current_setting('wal_level') = 'logical'
    OR EXISTS (SELECT FROM pg_stat_replication)
    OR EXISTS (SELECT FROM pg_event_trigger)
    OR EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND usesysid IS NOT NULL AND backend_xmin IS NOT NULL)
"""
"""By a replica, a trigger, or a transaction that is to go on seeing the old rows."""


class Twin:
    """It lives within one transaction."""

    def __init__(self, session: Postgresql, table: str, name: str) -> None:
        self._session, self._table, self._name = session, table, name
        self._old, self._new = session.table(table), session.table(name)

    def create(self) -> bool:
        """False if the table must be rewritten in place."""
        session = self._session
        with suppress(sa.exc.DBAPIError), session.connection.begin_nested() as trial:
            if not self._is_watched():
                session.run(f"CREATE TABLE {self._new} (LIKE {self._old})")
                for right, role, passes_on in session.ask(_GRANTS, table=self._old):
                    session.run(f"GRANT {right} ON {self._new} TO {role}{' WITH GRANT OPTION' * passes_on}")
                if self._is_alike():
                    return True
            trial.rollback()
        return False

    def fill(self, rows: Rows, expected: Tally) -> None:
        """With frozen rows, which every snapshot sees. So no reader can find the table empty."""
        self._session.load(self._new, rows, frozen=True)
        self._session.reconcile(self._name, rows.columns, expected)

    def take_place(self, columns: Sequence[Column], expected: Tally) -> None:
        """Readers wait from here to the commit. If one has come meanwhile, the rows are copied instead."""
        session = self._session
        with suppress(sa.exc.DBAPIError), session.connection.begin_nested() as trial:
            session.run(f"LOCK TABLE {self._old} NOWAIT")
            if self._is_alike() and not self._is_watched():
                session.run(f"DROP TABLE {self._old}")
                session.run(f"ALTER TABLE {self._new} RENAME TO {session.name(self._table)}")
                return
            trial.rollback()
        session.empty(self._table)
        names = session.names(columns)
        session.run(f"INSERT INTO {self._old} ({names}) SELECT {names} FROM {self._new}")
        session.run(f"DROP TABLE {self._new}")
        session.reconcile(self._table, columns, expected)

    def _is_alike(self) -> bool:
        old, new = (self._session.ask(_DESCRIPTION, table=each) for each in (self._old, self._new))
        return old == new

    def _is_watched(self) -> bool:
        self._session.run("SELECT pg_stat_clear_snapshot()")
        return bool(self._session.ask(_IS_WATCHED)[0][0])
