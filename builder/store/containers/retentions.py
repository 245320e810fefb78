"""How long containers keep their versions, where that is longer than the settings say."""

from builder.store.base import FORMAT, OwnCollection, Repository


class Retentions(Repository):
    """By lineage, so that no writer of the next version can lose one."""

    _collection = OwnCollection("retentions")

    def all(self) -> dict[str, float]:
        return {document["_id"]: document["days"] for document in self._collection.find()}

    def save(self, lineage: str, days: float) -> None:
        if days:
            self._collection.replace_one({"_id": lineage}, {"format": FORMAT, "days": days}, upsert=True)
        else:
            self._collection.delete_one({"_id": lineage})
