"""What all collections share: the stored format, and driver errors in plain words."""

import inspect
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, wraps
from typing import Any, TypeVar

from pydantic import BaseModel
from pymongo import IndexModel, MongoClient, WriteConcern
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import ConnectionFailure, DocumentTooLarge, OperationFailure, PyMongoError

from builder.model.errors import BuilderError, DamagedError, SettingsError, TransientError

FORMAT = 3
"""Every stored document carries this number. Raising it makes older programs refuse the store."""

Document = dict[str, Any]
Value = TypeVar("Value", bound=BaseModel)
_REFUSED = {13, 18, 8000}
"""Atlas gives the last for a wrong password and for missing rights alike."""

_DELETED_AT_ONCE = 10_000


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except DocumentTooLarge:
        raise BuilderError(
            "This is too large for one MongoDB document (16 MB). Nothing was stored."
        ) from None
    except ConnectionFailure as error:
        raise TransientError(
            f"MongoDB cannot be reached ({_cause(error)}). Check that it runs, then try again."
        ) from error
    except PyMongoError as error:
        if isinstance(error, OperationFailure) and error.code in _REFUSED:
            raise SettingsError(
                "MongoDB refused the user in the URI. Check its password and permissions."
            ) from None
        raise TransientError(
            f"MongoDB reported an error: {_cause(error)}. Try again once that is fixed."
        ) from error


def _cause(error: PyMongoError) -> str:
    """Without the details that the driver adds for its own developers."""
    return re.split(r" \(configured timeouts|, Timeout:|, full error:", str(error))[0]


class OwnDatabase(Database[Document]):
    """Notes each collection that a repository takes, so that no list of them has to be kept by hand."""

    def __init__(
        self, client: MongoClient[Document], name: str, write_concern: WriteConcern | None = None
    ) -> None:
        super().__init__(client, name, write_concern=write_concern)
        self.taken: set[str] = set()

    def __getitem__(self, name: str) -> Collection[Document]:
        self.taken.add(name)
        return super().__getitem__(name)


class OwnCollection(cached_property[Collection[Document]]):
    """Declares one of a repository's collections, with its indexes."""

    def __init__(self, name: str, *indexes: IndexModel) -> None:
        super().__init__(lambda repository: repository.database[name])
        self.name, self.indexes = name, indexes


class Repository:
    """Takes all its collections when it is made. Its public methods raise only `BuilderError`."""

    def __init__(self, database: Database[Document]) -> None:
        self.database = database
        self.before_call: Callable[[], None] = lambda: None
        self.during_call: Callable[[], AbstractContextManager[None]] = nullcontext
        declared = [each for each in vars(type(self)).values() if isinstance(each, OwnCollection)]
        self._indexes = {database[each.name]: each.indexes for each in declared}

    def create_indexes(self) -> None:
        """Called for a new store, and after a migration."""
        for collection, indexes in self._indexes.items():
            if indexes:
                collection.create_indexes(list(indexes))

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, _translating(member))


def _translating(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Repository, /, *args: Any, **options: Any) -> Any:
        with translated(), self.during_call():
            self.before_call()
            return method(self, *args, **options)

    return call


def pack(value: BaseModel, **fields: Any) -> Document:
    """A value as compressed JSON, beside the fields that queries need. So users' names are never keys."""
    return {
        "format": FORMAT,
        **fields,
        "body": zlib.compress(value.model_dump_json(round_trip=True).encode(), 1),
    }


def unpack(kind: type[Value], document: Mapping[str, Any]) -> Value:
    check_format(document)
    return kind.model_validate_json(body_of(document, kind.__name__.lower()))


def find_one(collection: Collection[Document], query: Document, kind: type[Value]) -> Value | None:
    document = collection.find_one(query)
    return unpack(kind, document) if document else None


def delete_each(collection: Collection[Document], field: str, values: Sequence[Any], **also: Any) -> None:
    """A few at a time, since a command holds at most 16 MB."""
    for start in range(0, len(values), _DELETED_AT_ONCE):
        collection.delete_many({field: {"$in": values[start : start + _DELETED_AT_ONCE]}, **also})


def body_of(document: Mapping[str, Any], noun: str) -> bytes:
    """zlib checks its own sum."""
    try:
        return zlib.decompress(document["body"])
    except zlib.error:
        raise DamagedError(
            f"The stored {noun} `{document.get('name', document['_id'])}` is damaged and cannot be read. "
            "Restore the database from a backup."
        ) from None


def check_format(document: Mapping[str, Any]) -> None:
    if document.get("format", FORMAT) > FORMAT:
        raise SettingsError(
            f"This store was written by a newer Hyper Builder: it has format {document['format']}, and this "
            f"program knows those up to {FORMAT}. Upgrade to open it."
        )
