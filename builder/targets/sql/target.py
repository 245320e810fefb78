"""A schema of a database as a target. All tables of an output change in one transaction.

They are reconciled inside it, so rows that do not add up are never committed.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from builder.model.base import digest, new_id, now
from builder.model.definitions.datasource import MAIN_TABLE, Datasource
from builder.model.definitions.destination import LONGEST_SQL_NAME, Destination, SqlTable
from builder.model.errors import TargetError
from builder.model.runs.outputs import Diagnosis, OutputName, Receipt, StagedTable, StagedTables, WriteError
from builder.model.types.columns import Column
from builder.settings.sections import SqlSettings
from builder.targets.base import Delivery, PatchRefusedError, Receipts, Target, tried
from builder.targets.rows import Rows, row_count, shown_columns, staged_rows
from builder.targets.sql.connection import SharedConnection
from builder.targets.sql.ledger import LEDGER, Entry, Ledger
from builder.targets.sql.mariadb import Mariadb
from builder.targets.sql.postgresql import Postgresql
from builder.targets.sql.session import Session
from builder.targets.sql.twins import Twin

_PORTS = {"postgresql": 5432, "mysql": 3306}
_DELIVERY, _SHAPES = "delivery", "tables"
_SWAP = "swap"
"""In a note, where tables are swapped in: how many old ones there may be."""
_RECONCILED = "reconciled"
"""In a note: when each table was last reconciled as a whole."""
_RECONCILE_EVERY = timedelta(hours=1)
_LARGE_TABLE = 100_000
"""With fewer rows, a scan takes no longer than the rest of a delivery."""
_SMALL_SHARE = 0.05


class SqlTarget(Target):
    holds_model = False

    def __init__(self, connection: SharedConnection, chosen: SqlSettings, table: str | None = None) -> None:
        self._connection, self._chosen, self._table = connection, chosen, table
        self.identity = f"sql:{chosen.connection}:{chosen.schema_name or ''}" + (f":{table}" if table else "")

    def for_destination(self, destination: Destination) -> Target:
        return SqlTarget(self._connection, self._chosen, destination.table) if destination.table else self

    def reaches(self, table: SqlTable) -> bool:
        """Only its own database is ever asked, and only for the name of its default schema."""
        url, schema = (database := self._connection.opened()).engine.url, self._chosen.schema_name
        if database.dialect != table.dialect or (url.host or "").casefold() != table.server.casefold():
            return False
        if str(url.port or _PORTS[table.dialect]) != (table.port or str(_PORTS[table.dialect])):
            return False
        if table.dialect == "mysql":  # There a schema is a database.
            return (schema or url.database) == (table.schema_name or table.database)
        if url.database != table.database:
            return False
        if schema is None:
            with database.transaction() as connection:
                schema = sa.inspect(connection).default_schema_name
        return schema == (table.schema_name or "public")

    def writer(self) -> None:
        return None

    def style(self, datasource: Datasource) -> str:
        return digest(len(datasource.sources) > 1)

    def place(self, output_name: OutputName) -> str:
        return self._place(self._table_name(output_name))

    def faults(self, published: Receipts) -> dict[OutputName, str]:
        """No rows are read. A patch finds it out if they were changed by other means."""
        with self._session(writing=False) as session:
            found = {at: _fault(session, self._table_name(at), receipt) for at, receipt in published.items()}
        return {at: fault for at, fault in found.items() if fault}

    def replaced(self, published: Receipts) -> list[OutputName]:
        with self._session(writing=False) as session:
            there = [at for at in published if session.columns(self._table_name(at))]
            return [at for at in there if _fault(session, self._table_name(at), published[at])]

    def replace(self, delivery: Delivery, tables: StagedTables) -> Receipt:
        main = self._table_name(delivery.output_name)
        named = {self._table_name(delivery.output_name, name): table for name, table in tables.items()}
        with self._session() as session:
            for table in tables.values():
                session.require_names(shown_columns(table))
            Ledger(session).enter(main)
        self._drop_indexes(list(named))
        with self._session() as session:
            entry = Ledger(session).find(main, lock=True) or Entry()
            ours = entry.tables if delivery.previous or delivery.was_ours else []
            before = {name: session.columns(name) for name in named}
            after = {name: session.typed(shown_columns(table)) for name, table in named.items()}
            self._require_free(delivery, [name for name in named if before[name] and name not in ours])
            gone = [name for name in ours if name not in named and session.columns(name)]
            note = {_DELIVERY: new_id(), _SHAPES: json.dumps({n: _shape(c) for n, c in after.items()})}
            note[_RECONCILED] = json.dumps(dict.fromkeys(named, now().isoformat()))
            if isinstance(session, Mariadb) and (
                gone or before != after or not all(map(session.is_transactional, named))
            ):
                return self._swap(session, delivery, named, gone, note)
            if isinstance(session, Postgresql) and not gone and before == after and _is_one_large(tables):
                twin, table = Twin(session, main, _hidden("new", note[_DELIVERY], 0)), named[main]
                if twin.create():
                    twin.fill(_rows(delivery, table, table.insert), table.tally)
                    receipt = self._conclude(session, delivery, note)
                    twin.take_place(shown_columns(table), table.tally)
                    return receipt
            for name in gone:
                session.drop(name)
            for name, table in named.items():
                if not before[name]:
                    session.create(name, shown_columns(table))
                else:
                    session.require_unused(name, session.lost_columns(before[name], after[name]))
                    session.empty(name)
                _fill(session, delivery, name, table, before[name] or after[name])
            return self._conclude(session, delivery, note)

    def patch(self, delivery: Delivery, tables: StagedTables, payload: Path | None) -> Receipt:
        assert delivery.previous is not None
        if not delivery.related and _is_one_large(tables):
            return self.replace(delivery, tables)
        reconciled = json.loads(delivery.previous.details.get(_RECONCILED, "{}"))
        names = {own: self._table_name(delivery.output_name, own) for own in tables}
        self._drop_indexes([names[own] for own, table in tables.items() if _inserts_many(table)])
        with self._session() as session:
            if fault := _fault(session, self._table_name(delivery.output_name), delivery.previous, lock=True):
                raise PatchRefusedError(fault)
            for own, table in tables.items():
                name, by_container = names[own], own == MAIN_TABLE and table.stacked
                try:
                    if isinstance(session, Postgresql) and _is_small_change(table):
                        _exchange(session, delivery, name, table)
                        if _is_recent(reconciled.get(name)):
                            continue
                        session.reconcile(name, shown_columns(table), table.tally)
                    else:
                        _delete(session, delivery, name, table, by_container=by_container)
                        _fill(session, delivery, name, table)
                except WriteError:
                    raise PatchRefusedError(
                        f"The rows of `{name}` were changed outside Hyper Builder."
                    ) from None
                reconciled[name] = now().isoformat()
            note = {_DELIVERY: new_id(), _RECONCILED: json.dumps(reconciled)}
            return self._conclude(session, delivery, delivery.previous.details | note)

    def settle(self, output_name: OutputName, note: dict[str, str]) -> Receipt | None:
        """The lock is free once the transaction of a process that has died is rolled back."""
        with self._session() as session:
            if isinstance(session, Mariadb) and _SWAP in note:
                return self._settle_swap(session, output_name, note)
            ledger = Ledger(session)
            entry = ledger.find(self._table_name(output_name), lock=True) if ledger.exists else None
        return self._receipt(output_name, note) if entry and entry.delivery == note[_DELIVERY] else None

    def unpublish(self, output_name: OutputName, receipt: Receipt) -> list[str]:
        with self._session() as session:
            ledger, main = Ledger(session), self._table_name(output_name)
            entry = (ledger.find(main, lock=True) if ledger.exists else None) or Entry()
            for name in entry.tables:  # All are asked first, since MariaDB cannot take a DROP back.
                session.require_unused(name, None)
            for name in entry.tables:
                session.drop(name)
            if entry.tables:
                ledger.remove(main)
        return list(map(self._place, entry.tables))

    def check(self) -> list[Diagnosis]:
        return [tried("Database", self._writable)]

    def close(self) -> None:
        self._connection.close()

    def _writable(self) -> str:
        with self._session() as session:
            session.create(trial := _hidden("trial", new_id(), 0), [Column(name="trial", type="integer")])
            session.drop(trial)
        return (
            f"Connection `{self._chosen.connection}` is {session.product}, and tables can be created there."
        )

    def _drop_indexes(self, tables: Sequence[str]) -> None:
        """In a transaction of its own, since it locks readers out."""
        if tables:
            with self._session() as session:
                if isinstance(session, Postgresql):
                    for name in tables:
                        session.drop_indexes(name)

    def _require_free(self, delivery: Delivery, foreign: Sequence[str]) -> None:
        if LEDGER in map(str.casefold, foreign):
            raise TargetError(
                f"The table name `{LEDGER}` is reserved for Hyper Builder. Choose another as `table`."
            )
        if foreign and not delivery.may_take_over(f"The table {self._place(foreign[0])}"):
            raise TargetError(
                f"The table {self._place(foreign[0])} already exists, and this datasource did not publish "
                "it. It was left alone. Rename one of them, or take the table over with `overwrite = true`."
            )

    def _conclude(self, session: Session, delivery: Delivery, note: dict[str, str]) -> Receipt:
        """Once the rows are reconciled, and shortly before the commit."""
        Ledger(session).record(self._table_name(delivery.output_name), _entry(note))
        delivery.remember(note)
        return self._receipt(delivery.output_name, note)

    def _swap(
        self,
        session: Mariadb,
        delivery: Delivery,
        tables: Mapping[str, StagedTable],
        gone: Sequence[str],
        note: dict[str, str],
    ) -> Receipt:
        id, note = note[_DELIVERY], note | {_SWAP: str(len(tables) + len(gone))}
        for name in gone:
            session.require_unused(name, None)
        delivery.remember(note)  # So that hidden tables are cleared after a crash.
        try:
            for number, (name, table) in enumerate(tables.items()):
                session.create_like(_hidden("new", id, number), name, shown_columns(table))
                session.sign(_hidden("new", id, number), id)
                _fill(session, delivery, _hidden("new", id, number), table)
                session.connection.commit()
        except (TargetError, WriteError):
            _drop_hidden(session, note)
            raise
        delivery.remember(note)
        old = [
            (name, _hidden("old", id, n)) for n, name in enumerate([*tables, *gone]) if session.columns(name)
        ]
        session.rename([*old, *((_hidden("new", id, n), name) for n, name in enumerate(tables))])
        return self._finish_swap(session, delivery.output_name, note)

    def _settle_swap(self, session: Mariadb, output_name: OutputName, note: dict[str, str]) -> Receipt | None:
        """Once the hidden tables are gone, a process that has stalled can no longer swap them in."""
        _drop_hidden(session, note)
        if note[_DELIVERY] in session.comment(self._table_name(output_name)):
            return self._finish_swap(session, output_name, note)
        return None

    def _finish_swap(self, session: Mariadb, output_name: OutputName, note: dict[str, str]) -> Receipt:
        Ledger(session).record(self._table_name(output_name), _entry(note))
        session.connection.commit()
        _drop_hidden(session, note)
        return self._receipt(output_name, note)

    def _receipt(self, output_name: OutputName, note: Mapping[str, str]) -> Receipt:
        details = {key: note[key] for key in (_DELIVERY, _SHAPES, _RECONCILED) if key in note}
        return Receipt(table=self.place(output_name), details=details)

    def _table_name(self, output_name: OutputName, table: str = MAIN_TABLE) -> str:
        """`Sales`, `Sales_North` for a group, `Sales_Shops` for a related table. A long one is shortened."""
        parts = [self._table or output_name.datasource, output_name.label, table != MAIN_TABLE and table]
        name = "_".join(part for part in parts if part)
        if len(name.encode()) <= LONGEST_SQL_NAME:
            return name
        return f"{name.encode()[: LONGEST_SQL_NAME - 11].decode(errors='ignore')}_{digest(name)[:10]}"

    def _place(self, table: str) -> str:
        return f"{'.'.join(filter(None, [self._chosen.schema_name, table]))} ({self._chosen.connection})"

    def _session(self, *, writing: bool = True) -> AbstractContextManager[Session]:
        return self._connection.session(self._chosen, writing=writing)


def _hidden(kind: str, delivery: str, number: int) -> str:
    return f"hyper_builder_{kind}_{delivery}_{number}"


def _drop_hidden(session: Session, note: Mapping[str, str]) -> None:
    numbers = range(int(note[_SWAP]))
    names = [session.table(_hidden(kind, note[_DELIVERY], n)) for kind in ("new", "old") for n in numbers]
    session.run(f"DROP TABLE IF EXISTS {', '.join(names)}")


def _entry(note: Mapping[str, str]) -> Entry:
    return Entry(note[_DELIVERY], list(json.loads(note[_SHAPES])))


def _shape(columns: Mapping[str, str]) -> str:
    return digest(sorted(columns.items()))


def _fault(session: Session, main: str, receipt: Receipt, *, lock: bool = False) -> str | None:
    ledger = Ledger(session)
    entry = ledger.find(main, lock=lock) if ledger.exists else None
    for name, shape in json.loads(receipt.details[_SHAPES]).items():
        if not (columns := session.columns(name)):
            return f"The table `{name}` is gone."
        if _shape(columns) != shape or not entry or entry.delivery != receipt.details[_DELIVERY]:
            return f"The table `{name}` was changed outside Hyper Builder."
    return None


def _rows(delivery: Delivery, table: StagedTable, files: Sequence[Path]) -> Rows:
    return staged_rows(table, files, lambda: delivery.progress("Publishing", None))


def _is_one_large(tables: StagedTables) -> bool:
    """Whether they are the main table alone, and all its many rows are written."""
    table = tables.get(MAIN_TABLE) if len(tables) == 1 else None
    return table is not None and _LARGE_TABLE <= table.tally.rows == row_count(table.insert)


def _inserts_many(table: StagedTable) -> bool:
    return row_count(table.insert) > _SMALL_SHARE * table.tally.rows


def _is_small_change(table: StagedTable) -> bool:
    """By row, to a large table whose figures are known."""
    return (
        not (table.delete or _inserts_many(table))
        and _LARGE_TABLE <= table.earlier.rows <= (1 + _SMALL_SHARE) * table.tally.rows
        and table.tally.totals.keys() <= table.earlier.totals.keys()
    )


def _is_recent(moment: str | None) -> bool:
    return moment is not None and now() - datetime.fromisoformat(moment) < _RECONCILE_EVERY


def _exchange(session: Postgresql, delivery: Delivery, name: str, table: StagedTable) -> None:
    gone, new = (_rows(delivery, table, files) for files in (table.remove, table.insert))
    session.exchange(name, gone, new, table.earlier, table.tally)


def _fill(
    session: Session,
    delivery: Delivery,
    name: str,
    table: StagedTable,
    before: Mapping[str, str] | None = None,
) -> None:
    """Insert the staged rows and reconcile. With the columns that it has `before`, it is altered first."""
    if before and before != (after := session.typed(shown_columns(table))):
        session.alter(name, before, after)
    if table.insert:
        session.load(session.table(name), _rows(delivery, table, table.insert))
    session.reconcile(name, shown_columns(table), table.tally)


def _delete(
    session: Session, delivery: Delivery, name: str, table: StagedTable, *, by_container: bool
) -> None:
    if table.delete and by_container:
        session.delete_containers(name, table.delete)
    elif table.delete:
        session.empty(name)
    if table.remove:
        session.remove(name, _rows(delivery, table, table.remove))
