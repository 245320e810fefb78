"""The record of renames, and how repositories go between names and ids.

Keys and the fields that queries use hold ids. A stored value keeps the names that it was written with, and
says how many renames there had been, which gives their ids. It is read under the present names.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, ClassVar, Generic

from pydantic import BaseModel
from pymongo.collection import Collection
from pymongo.database import Database

from builder.model.errors import ConflictError, DamagedError, not_found
from builder.model.names import NameHistory, Renamable, Rename
from builder.model.renaming import Renaming
from builder.store.base import FORMAT, Document, OwnCollection, Repository, Value, pack, unpack

RENAMES = "rename_records"


class Renames(Repository):
    _collection = OwnCollection(RENAMES)
    _last_read = NameHistory()

    def add(self, rename: Rename) -> None:
        """Part of a commit."""
        fields = {"format": FORMAT, **rename.model_dump(exclude={"number"})}
        self._collection.replace_one({"_id": rename.number}, fields, upsert=True)

    def history(self) -> NameHistory:
        known = self._last_read
        newest = self._collection.find_one({}, ["spare"], sort=[("_id", -1)])
        if (newest and newest["spare"]) != (known.renames[-1].spare if known.renames else None):
            found = self._collection.find({}, {"format": 0}, sort=[("_id", 1)])
            known = self._last_read = NameHistory(Rename(number=each.pop("_id"), **each) for each in found)
        return known


class Names:
    """A piece of work sees the names of one moment, so a rename neither waits for it nor disturbs it."""

    def __init__(self, renames: Renames) -> None:
        self._renames = renames
        self._fixed: ContextVar[Callable[[], NameHistory] | None] = ContextVar("names", default=None)

    @property
    def history(self) -> NameHistory:
        return (self._fixed.get() or self._renames.history)()

    def fixed(self) -> AbstractContextManager[None]:
        """Within this block and thread, names stay as they are when they are first needed."""
        return nullcontext() if self._fixed.get() else self.anew()

    @contextmanager
    def anew(self, history: NameHistory | None = None) -> Iterator[None]:
        """As `fixed`, also where an outer block has earlier names."""
        token = self._fixed.set(cache(lambda: history or self._renames.history()))
        try:
            yield
        finally:
            self._fixed.reset(token)

    def require_unmoved(self, kind: Renamable, names: Iterable[str]) -> None:
        """That no rename since the names were fixed has taken one away, or given it to another."""
        for name in names:
            if self.history.id(kind, name) != self._renames.history().id(kind, name):
                raise ConflictError(
                    f"A {kind} has just been renamed to or from `{name}`. Nothing was stored."
                )

    def since(self, number: int) -> Renaming:
        """For what was written when there had been so many renames."""
        seen = self.history
        return Renaming(
            (seen if number <= seen.number else self._renames.history()).changes(number, seen.number)
        )

    def as_ids(self) -> Renaming:
        seen = self.history
        return Renaming(seen.changes(seen.number, 0))


class Naming(Repository):
    """Stores what names containers or datasources. Its callers know only names."""

    _subject: Renamable | None = None
    """What its documents belong to, if that can be renamed."""

    def __init__(self, database: Database[Document], names: Names) -> None:
        super().__init__(database)
        self._names, self.during_call = names, names.fixed

    def _id(self, name: str, kind: Renamable | None = None) -> str:
        kind = kind or self._subject
        return self._names.history.id(kind, name) if kind and isinstance(name, str) else name

    def _ids(self, names: Iterable[str], kind: Renamable | None = None) -> list[str]:
        return [self._id(name, kind) for name in names]

    def _name(self, id: str, kind: Renamable | None = None) -> str:
        kind = kind or self._subject
        return self._names.history.name(kind, id) if kind else id

    def _names_of(self, ids: Iterable[str], kind: Renamable | None = None) -> list[str]:
        return [self._name(id, kind) for id in ids]

    def _pack(self, value: BaseModel, **fields: Any) -> Document:
        return pack(value, renames=self._names.history.number, **fields)

    def _unpack(self, kind: type[Value], document: Mapping[str, Any]) -> Value:
        return self._names.since(document.get("renames", 0)).of(unpack(kind, document))

    def _find_one(self, collection: Collection[Document], query: Document, kind: type[Value]) -> Value | None:
        document = collection.find_one(query)
        return self._unpack(kind, document) if document else None


class Saved(Naming, Generic[Value]):
    """Definitions by name. One that is damaged hides no other, and can be replaced or deleted."""

    _noun: ClassVar[str]
    _damage: ClassVar[str]
    """What to say of a damaged one, with a place for its name."""
    _query: ClassVar[Document] = {}
    _collection: OwnCollection
    _read: Callable[[Document], Value | None]
    """Gives None for a damaged one."""

    def names(self) -> list[str]:
        return sorted(self._names_of(self._collection.distinct("_id", self._query)), key=str.casefold)

    def all(self) -> list[Value]:
        """Those that are not damaged."""
        documents = sorted(self._collection.find(self._query), key=lambda d: self._name(d["_id"]).casefold())
        return list(filter(None, map(self._read, documents)))

    def find(self, name: str) -> Value | None:
        """None for a damaged one too."""
        document = self._collection.find_one({"_id": {"$eq": self._id(name)}, **self._query})
        return self._read(document) if document else None

    def get(self, name: str) -> Value:
        if (found := self._read(self.require(name))) is None:
            raise DamagedError(self._damage.format(name))
        return found

    def require(self, name: str) -> Document:
        """That it exists, though it may be damaged."""
        if (document := self._collection.find_one({"_id": {"$eq": self._id(name)}, **self._query})) is None:
            raise not_found(self._noun, name, self.names())
        return document

    def damaged(self, besides: Iterable[str] = ()) -> dict[str, str]:
        """What to say of each. Those `besides` have just been read, and are not looked at again."""
        found = self._collection.find({"_id": {"$nin": self._ids(besides)}, **self._query})
        names = self._names_of(each["_id"] for each in found if not self._read(each))
        return {name: self._damage.format(name) for name in sorted(names)}
