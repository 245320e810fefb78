"""The records of recipes' refreshes, and what they keep for the next one."""

from contextlib import suppress
from datetime import datetime

from pymongo import IndexModel
from pymongo.errors import DocumentTooLarge

from builder.model.recipes.recipe import Refresh
from builder.model.recipes.shares import ShareResult, ShareResults
from builder.store.base import OwnCollection, pack, unpack
from builder.store.names import Naming

_NEWEST_FIRST = [("started_at", -1), ("order", -1)]
_WITH_PARTS = {"parts": {"$exists": True}}
"""Results that do not list their files are of no use, and are replaced at the next refresh."""


class Refreshes(Naming):
    _subject = "container"
    _collection = OwnCollection(
        "refreshes", IndexModel([("container", 1), *_NEWEST_FIRST]), IndexModel(_NEWEST_FIRST)
    )
    _share_results = OwnCollection("recipe_pieces")

    def save(self, refresh: Refresh) -> None:
        # MongoDB's own times stop at milliseconds.
        order, container = refresh.started_at.microsecond, self._id(refresh.container)
        document = self._pack(refresh, container=container, started_at=refresh.started_at, order=order)
        self._collection.replace_one({"_id": refresh.id}, document, upsert=True)

    def newest(self, container: str | None = None, limit: int = 50) -> list[Refresh]:
        query = {} if container is None else {"container": {"$eq": self._id(container)}}
        found = self._collection.find(query, sort=_NEWEST_FIRST, limit=limit)
        return [self._unpack(Refresh, document) for document in found]

    def latest(self, container: str) -> Refresh | None:
        return next(iter(self.newest(container, 1)), None)

    def share_results(self, container: str) -> list[ShareResult]:
        document = self._share_results.find_one({"_id": {"$eq": self._id(container)}, **_WITH_PARTS})
        return unpack(ShareResults, document).results if document else []

    def keep_share_results(self, container: str, results: list[ShareResult]) -> None:
        """They only save work, so too many for one document are let go."""
        if not results:
            self._share_results.delete_one({"_id": {"$eq": self._id(container)}})
            return
        parts = [file.id for each in results for file in each.files]
        with suppress(DocumentTooLarge):
            self._share_results.replace_one(
                {"_id": self._id(container)}, pack(ShareResults(results=results), parts=parts), upsert=True
            )

    def part_ids(self) -> set[str]:
        """Of the files that those results need."""
        return {
            id for document in self._share_results.find(_WITH_PARTS, ["parts"]) for id in document["parts"]
        }

    def delete(self, container: str) -> None:
        self._collection.delete_many({"container": {"$eq": self._id(container)}})
        self._share_results.delete_one({"_id": {"$eq": self._id(container)}})

    def forget(self, before: datetime) -> None:
        """Each container's newest stays, since it may tell of a failure that still lasts."""
        old = {"started_at": {"$lt": before}}
        kept = filter(None, map(self.latest, self._names_of(self._collection.distinct("container", old))))
        self._collection.delete_many({**old, "_id": {"$nin": [refresh.id for refresh in kept]}})
