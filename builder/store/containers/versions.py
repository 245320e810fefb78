"""Named values with a history: a pointer document for each, and an archive of what it pointed at."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import ClassVar, Generic, NamedTuple, TypeVar

from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError

from builder.model.base import now
from builder.model.containers.container import Container, ContainerSummary
from builder.model.definitions.mappings import Mapping
from builder.model.errors import DamagedError, NotFoundError, not_found
from builder.model.recipes.given import use
from builder.store.base import Document, OwnCollection, delete_each, translated
from builder.store.names import Naming

Version = TypeVar("Version", Container, Mapping)


class Readable(NamedTuple):
    """Containers by name, apart from those whose records are damaged, so that one does not hide the rest."""

    found: dict[str, Container]
    damaged: dict[str, str]
    """What to say of each."""


class _Versioned(Naming, Generic[Version]):
    """A version is archived before the pointer leaves it, so no step needs a transaction."""

    _kind: type[Version]
    _noun: ClassVar[str]
    _current: OwnCollection
    _archive: OwnCollection

    def names(self) -> list[str]:
        return sorted(self._names_of(self._current.distinct("_id")), key=str.casefold)

    def ids(self) -> dict[str, str]:
        """The id of each name's present version."""
        return {self._name(document["_id"]): document["id"] for document in self._current.find({}, {"id": 1})}

    def find(self, name: str) -> Version | None:
        return self._find_one(self._current, {"_id": {"$eq": self._id(name)}}, self._kind)

    def get(self, name: str) -> Version:
        if (found := self.find(name)) is None:
            raise not_found(self._noun, str(name), self.names())
        return found

    def several(self, names: Iterable[str]) -> dict[str, Version]:
        """Those of these names that exist."""
        found = self._current.find({"_id": {"$in": self._ids(names)}})
        return {self._name(document["_id"]): self._unpack(self._kind, document) for document in found}

    def pinned(self, name: str, id: str) -> Version:
        present = self._current.find_one({"_id": self._id(name), "id": id})
        # Records of format 2 may have a name that the container has given up.
        document = present or self._archive.find_one({"_id": id}) or self._current.find_one({"id": id})
        if document is None:
            raise NotFoundError(f"The version of {self._noun} `{name}` that is needed has been cleaned up.")
        return self._unpack(self._kind, document).replace(name=name)

    def switch(self, old: Version | None, new: Version) -> bool:
        """Point at `new`. Returns False, changing nothing, if the pointer has left `old` meanwhile."""
        document = self._document(new) | {"_id": self._id(new.name)}
        if old is not None:
            self.keep(old)
            return bool(self._current.replace_one(self._pointing_at(old), document).matched_count)
        if self._subject:
            self._names.require_unmoved(self._subject, [new.name])
        try:
            self._current.insert_one(document)
        except DuplicateKeyError:
            return False
        return True

    def put(self, version: Version) -> None:
        """Point at this version, whatever the present one is."""
        while not ((present := self.find(version.name)) and present.id == version.id):
            self.switch(present, version)

    def keep(self, version: Version) -> None:
        """Archive a version, with a full retention period ahead of it."""
        document = self._document(version) | {"name": self._id(version.name), "archived_at": now()}
        self._archive.replace_one({"_id": version.id}, document, upsert=True)

    def delete(self, version: Version) -> bool:
        self.keep(version)
        return bool(self._current.delete_one(self._pointing_at(version)).deleted_count)

    def expired(self, before: datetime, keep: int) -> list[str]:
        """Ids of archived versions that are old and not among a name's newest `keep`."""
        newest = {d["_id"]: d for d in self._current.find({}, {"version": 1, "lineage": 1})}

        def recent(archived: Document) -> bool:
            current = newest.get(archived["name"])
            if current is None or current.get("lineage") != archived.get("lineage"):
                return False
            return bool(archived["version"] > current["version"] - keep)

        old = self._archive.find({"archived_at": {"$lt": before}}, {"name": 1, "version": 1, "lineage": 1})
        return [document["_id"] for document in old if not recent(document)]

    def forget(self, ids: list[str], before: datetime) -> None:
        delete_each(self._archive, "_id", ids, archived_at={"$lt": before})

    def _pointing_at(self, version: Version) -> Document:
        return {"_id": self._id(version.name), "id": version.id}

    def _document(self, version: Version) -> Document:
        return self._pack(version, id=version.id, version=version.version)


class Mappings(_Versioned[Mapping]):
    _kind = Mapping
    _noun = "mapping"
    _current, _archive = OwnCollection("mappings"), OwnCollection("mapping_versions")


class Containers(_Versioned[Container]):
    _kind = Container
    _noun = _subject = "container"
    _current = OwnCollection("containers")
    _archive = OwnCollection(
        "container_versions",
        IndexModel(["lineage", "version", "archived_at"]),
        IndexModel(["lineage", "stamp"]),
    )

    def summaries(self) -> list[ContainerSummary]:
        fields = [name for name in ContainerSummary.model_fields if name != "name"]
        found = [ContainerSummary(name=self._name(d.pop("_id")), **d) for d in self._current.find({}, fields)]
        return sorted(found, key=lambda summary: summary.name.casefold())

    def readable(self, names: Iterable[str]) -> Readable:
        """Those of these names that exist."""
        return self._readable({"_id": {"$in": self._ids(names)}})

    def linked(self) -> Readable:
        return self._readable({"linked": True})

    def queries(self, names: Iterable[str]) -> list[Container]:
        """Those of these that follow a query."""
        found = self._readable({"_id": {"$in": self._ids(names)}, "linked": True}).found
        return [container for container in found.values() if container.query]

    def questioned(self) -> Readable:
        """Those with an open question."""
        return self._readable({"questioned": True})

    def recipe_inputs(self) -> dict[str, list[str]]:
        """The containers that each derived container is made from."""
        found = self._current.find({"derived": True}, ["inputs"])
        return {self._name(document["_id"]): self._names_of(document["inputs"]) for document in found}

    def using(self, use: str) -> list[str]:
        """Those that were made with a parameter, a mapping or a function."""
        return sorted(self._names_of(self._current.distinct("_id", {"uses": {"$eq": use}})), key=str.casefold)

    def amend(self, version: Container) -> bool:
        """Rewrite what the present version says about its rows. False if the pointer has left it."""
        return bool(
            self._current.replace_one(self._pointing_at(version), self._document(version)).matched_count
        )

    def history(self, current: Container) -> list[Container]:
        """Newest first."""
        versions, damaged = self.readable_history(current)
        if damaged:
            raise DamagedError(damaged[0])
        return versions

    def readable_history(self, current: Container) -> tuple[list[Container], list[str]]:
        """The versions that can be read, newest first, and what to say of each of the others."""
        versions, damaged = [current], []
        for document in reversed(self._older(current).values()):
            try:
                versions.append(self._unpack(Container, document).replace(name=current.name))
            except DamagedError:
                damaged.append(
                    f"Container `{current.name}` is damaged in version {document['version']}, "
                    "whose record cannot be read. Restore the database from a backup."
                )
        return versions, damaged

    def every_version(self) -> Iterator[Container]:
        """All present and kept ones that can be read, each under its container's present name."""
        with translated():
            for document in chain(self._current.find(), self._archive.find()):
                with suppress(DamagedError):
                    name = self._name(document.get("name", document["_id"]))
                    yield self._unpack(Container, document).replace(name=name)

    def numbers(self, current: Container) -> dict[int, str]:
        """The id of each kept version, by its number."""
        older = {number: document["_id"] for number, document in self._older(current, ["version"]).items()}
        return older | {current.version: current.id}

    def archived(self, lineage: str, since: datetime | None = None, first: int = 0) -> list[str]:
        """Ids of the versions from the number `first` on that were replaced after `since`."""
        query: Document = {"lineage": lineage, "version": {"$gte": first}}
        found = self._archive.find(query | ({"archived_at": {"$gte": since}} if since else {}), ["_id"])
        return [document["_id"] for document in found]

    def has_stamp(self, current: Container, stamp: str) -> bool:
        """Whether this or a kept earlier version came from the data with this stamp."""
        earlier = {"lineage": current.lineage, "stamp": stamp}
        return current.reading.stamp == stamp or self._archive.find_one(earlier, {"_id": 1}) is not None

    def retain(self, version: Container) -> None:
        """Give a version a full retention period again. Raises if it has been cleaned up meanwhile."""
        self._archive.update_one({"_id": version.id}, {"$set": {"archived_at": now()}})
        self.pinned(version.name, version.id)

    def part_ids(self, without: Collection[str] = ()) -> set[str]:
        """Parts that some version needs. Pointers are read first, since versions only move to the archive."""
        ids = {part for document in self._current.find({}, ["parts"]) for part in document["parts"]}
        left_out, archived = set(without), self._archive.find({}, ["parts"])
        return ids.union(part for each in archived if each["_id"] not in left_out for part in each["parts"])

    def _older(self, current: Container, fields: list[str] | None = None) -> dict[int, Document]:
        """By rising number. A version is archived again when its questions change, and the last counts."""
        older = self._archive.find({"lineage": current.lineage, "version": {"$lt": current.version}}, fields)
        return {document["version"]: document for document in older.sort(["version", "archived_at"])}

    def _readable(self, query: Document) -> Readable:
        result = Readable({}, {})
        for document in self._current.find(query):
            name = self._name(document["_id"])
            try:
                result.found[name] = self._unpack(Container, document)
            except DamagedError as error:
                result.damaged[name] = str(error)
        return result

    def _document(self, version: Container) -> Document:
        return super()._document(version) | {
            "lineage": version.lineage,
            "rows": version.rows,
            "changed_at": version.changed_at,
            "stamp": version.reading.stamp,
            "questioned": bool(version.questions),
            "linked": version.follows is not None,
            "derived": version.derivation is not None,
            "inputs": self._ids(version.recipe.inputs) if version.recipe else [],
            "uses": list(version.derivation.uses) if version.derivation else _parameters_of(version),
            "parts": [file.id for file in version.files],
        }


def _parameters_of(version: Container) -> list[str]:
    return [use("parameter", name) for name in version.query.parameters] if version.query else []
