"""Datasources as TOML with their revisions, people's drafts, and mappings' files as they were applied."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pymongo import IndexModel

from builder.model.access.gates import Gates, binding
from builder.model.base import Frozen, digest, now
from builder.model.definitions.datasource import KEPT_REVISIONS, Datasource, Revision
from builder.model.editing.drafts import Draft, DraftKind, DraftRecipe
from builder.model.errors import ConflictError, DamagedError, DefinitionError
from builder.model.names import Renamable
from builder.store.base import FORMAT, Document, OwnCollection, Repository, check_format, find_one, pack
from builder.store.names import Naming, Saved

_REVISED = "format", "toml", "digest", "renames", "actor", "changed_at"
"""What is kept of an earlier revision."""


class Definitions(Saved[Datasource]):
    _collection = OwnCollection("datasources", IndexModel("folded", unique=True))
    _earlier = OwnCollection("datasource_revisions", IndexModel(["name", ("revision", -1)]))
    _noun = _subject = "datasource"
    _damage = (
        "The stored definition of `{}` is damaged, so it is not built. Apply its file again, go back "
        "to an earlier revision, or delete it."
    )

    def digest(self) -> str:
        """Changes whenever `all` does, and is far quicker."""
        return digest(
            list(self._collection.find({}, ["toml", "digest", "renames"])), self._names.history.number
        )

    def revision(self, name: str) -> int:
        """How often it has been saved with a change; 0 if it does not exist."""
        document = self._collection.find_one({"_id": {"$eq": self._id(name)}}, {"revision": 1})
        return int(document["revision"]) if document else 0

    def revisions(self) -> dict[str, int]:
        return {self._name(each["_id"]): each["revision"] for each in self._collection.find({}, ["revision"])}

    def using(self, *, container: str | None = None, mapping: str | None = None) -> list[str]:
        if container is not None:
            return self.using_any([container])
        return sorted(self._names_of(self._collection.distinct("_id", {"mappings": {"$eq": mapping}})))

    def using_any(self, containers: list[str]) -> list[str]:
        query = {"containers": {"$in": self._ids(containers, "container")}}
        return sorted(self._names_of(self._collection.distinct("_id", query)))

    def used_by(self, datasources: list[str]) -> list[str]:
        """The containers that these datasources read."""
        ids = self._collection.distinct("containers", {"_id": {"$in": self._ids(datasources)}})
        return sorted(self._names_of(ids, "container"))

    def history(self, name: str) -> list[Revision]:
        """The kept revisions that are not damaged, newest first."""
        kept = [self.require(name), *self._earlier.find({"name": self._id(name)}, sort=[("revision", -1)])]
        return [
            Revision(number=d["revision"], actor=d["actor"], saved_at=d["changed_at"], datasource=datasource)
            for d in kept
            if (datasource := self._read(d))
        ]

    def gates(self, name: str) -> Gates | None:
        """Those that bind until its approvers agree to weaker ones."""
        same = {"_id": {"$eq": self._id(name)}}
        text = (self._collection.find_one(same, ["gates"]) or {}).get("gates")
        return self._names.since(0).of(Gates.model_validate_json(text)) if text else None

    def set_gates(self, name: str, gates: Gates | None) -> None:
        self._collection.update_one({"_id": self._id(name)}, {"$set": self._gates_field(gates)})

    def save(self, datasource: Datasource, actor: str = "") -> None:
        """Part of a commit, so no two overlap, and one that was cut short is repeated."""
        name, id, text = datasource.name, self._id(datasource.name), datasource.to_toml()
        replaced = self._collection.find_one({"_id": id})
        if replaced and (saved := self._read(replaced)) and saved.to_toml() == text:
            return
        if twin := self._collection.find_one({"folded": name.casefold(), "_id": {"$ne": id}}):
            raise ConflictError(
                f"`{name}` differs from the datasource `{self._name(twin['_id'])}` only in letter case, and "
                "their files would collide. Nothing was saved. Choose another name."
            )
        if replaced:
            number, kept = replaced["revision"], {key: replaced[key] for key in _REVISED if key in replaced}
            self._earlier.update_one({"name": id, "revision": number}, {"$set": kept}, upsert=True)
            self._earlier.delete_many({"name": id, "revision": {"$lte": number - KEPT_REVISIONS}})
        fields = {
            "format": FORMAT,
            "toml": text,
            "digest": digest(text),
            "renames": self._names.history.number,
            "actor": actor,
            "changed_at": now(),
            "folded": name.casefold(),
            "containers": self._ids(datasource.containers, "container"),
            "mappings": list(datasource.mappings.values()),
            **self._gates_field(binding(self.gates(name), datasource)),
        }
        self._collection.update_one({"_id": id}, {"$set": fields, "$inc": {"revision": 1}}, upsert=True)

    def claim(self, name: str) -> None:
        """After a rename: no other may have this name in any letter case, and the old one is free."""
        self._collection.update_one({"_id": self._id(name)}, {"$set": {"folded": name.casefold()}})

    def delete(self, name: str) -> None:
        self._collection.delete_one({"_id": self._id(name)})
        self._earlier.delete_many({"name": self._id(name)})

    def _gates_field(self, gates: Gates | None) -> Document:
        return {"gates": gates and self._names.as_ids().of(gates).model_dump_json()}

    def _read(self, document: Document) -> Datasource | None:
        check_format(document)
        if digest(document.get("toml")) != document.get("digest"):
            return None
        return self._names.since(document.get("renames", 0)).of(Datasource.from_toml(document["toml"]))


class AppliedMapping(Frozen):
    entries: dict[str, str]
    exported: str


class Applied(Repository):
    """Each mapping's file as it was last applied, by which a later one is told from changes in the app."""

    _collection = OwnCollection("applied_mappings")

    def find(self, name: str) -> AppliedMapping | None:
        return find_one(self._collection, {"_id": {"$eq": name}}, AppliedMapping)

    def save(self, name: str, applied: AppliedMapping) -> None:
        self._collection.replace_one({"_id": name}, pack(applied), upsert=True)


_KEPT_SECONDS = 90 * 24 * 3600
_SUBJECTS: dict[DraftKind, Renamable] = {"datasource": "datasource", "recipe": "container"}


class Drafts(Naming):
    _collection = OwnCollection("drafts", IndexModel("changed_at", expireAfterSeconds=_KEPT_SECONDS))

    def find(self, owner: str, kind: DraftKind, name: str) -> Draft[Any] | None:
        return self._find_one(self._collection, self._key(digest(owner), kind, name), Draft)

    def names(self, owner: str, kind: DraftKind) -> list[str]:
        """Of those with unsaved changes. The one edited last comes first."""
        query = {"owner": digest(owner), "kind": kind, "changed": True}
        found = self._collection.find(query, ["name"], sort=[("changed_at", -1)])
        return self._names_of((document["name"] for document in found), _SUBJECTS[kind])

    def others(self, owner: str, kind: DraftKind, name: str, since: datetime) -> list[str]:
        """Who else has edited this one lately without saving."""
        same = {"kind": kind, "name": {"$eq": self._id(name, _SUBJECTS[kind])}}
        query = same | {"owner": {"$ne": digest(owner)}, "changed": True, "changed_at": {"$gt": since}}
        return sorted(self._collection.distinct("actor", query))

    def unsaved(self) -> list[tuple[str, Datasource | DraftRecipe]]:
        """Everybody's unsaved work by name, each after who did it. What is damaged is left out."""
        found = []
        for document in self._collection.find({"changed": True}):
            with suppress(DamagedError, DefinitionError):
                found.append((document["actor"], self._unpack(Draft, document).present))
        return sorted(found, key=lambda each: each[1].name)

    def save(self, owner: str, actor: str, draft: Draft[Any]) -> None:
        self.put(draft, {"owner": digest(owner), "actor": actor, "changed_at": now()})

    def put(self, draft: Draft[Any], stamp: Document) -> None:
        """With the owner, the actor and the time of the stored document `stamp`."""
        fields = {key: stamp[key] for key in ("owner", "actor", "changed_at")}
        id = self._id(draft.name, _SUBJECTS[draft.kind])
        document = self._pack(draft, kind=draft.kind, name=id, changed=draft.changed, **fields)
        self._collection.replace_one(self._key(stamp["owner"], draft.kind, draft.name), document, upsert=True)

    def delete(self, owner: str, kind: DraftKind, name: str) -> None:
        self._collection.delete_one(self._key(digest(owner), kind, name))

    def _key(self, owners_digest: str, kind: DraftKind, name: str) -> Document:
        return {"_id": digest(owners_digest, kind, self._id(name, _SUBJECTS[kind]))}
