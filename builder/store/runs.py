"""The record of runs, what they have published, and the completeness of groups that they found."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pymongo import IndexModel, ReplaceOne, WriteConcern

from builder.model.base import Frozen, digest, now
from builder.model.definitions.tableau_model import TableauModel
from builder.model.errors import DamagedError, NotFoundError
from builder.model.runs.completeness import Completion, GroupStatus
from builder.model.runs.manifests import Manifest
from builder.model.runs.outputs import Receipt
from builder.model.runs.run import Run, Status
from builder.store.base import Document, OwnCollection, delete_each, find_one, pack, unpack
from builder.store.names import Naming

_LASTING = ["queued", "running", "waiting", "rejected"]
"""Later runs are searched for what a rejected one had."""
_NEWEST_FIRST = [("order", -1)]
_LATEST_FIRST = {"datasource": 1, "started": -1, "order": -1}


class Runs(Naming):
    _subject = "datasource"
    _orders = _NEWEST_FIRST, [("datasource", 1), *_NEWEST_FIRST], list(_LATEST_FIRST.items())
    _collection = OwnCollection("runs", IndexModel("status"), *map(IndexModel, _orders))

    def find(self, id: str) -> Run | None:
        return self._find_one(self._collection, {"_id": {"$eq": id}}, Run)

    def get(self, id: str) -> Run:
        if (run := self.find(id)) is None:
            raise NotFoundError(f"There is no run `{id}`. `hyper-builder runs` lists them.")
        return run

    def newest(
        self,
        datasource: str | None = None,
        limit: int | None = None,
        statuses: Sequence[Status] = (),
        *,
        tolerant: bool = False,
    ) -> list[Run]:
        query: Document = {} if datasource is None else {"datasource": {"$eq": self._id(datasource)}}
        if statuses:
            query["status"] = {"$in": list(statuses)}
        found = self._collection.find(query, sort=_NEWEST_FIRST, limit=limit or 0)
        # Gates read one datasource's runs, and must not mistake a damaged one for another kind.
        return [self._listed(d) if tolerant or datasource is None else self._unpack(Run, d) for d in found]

    def latest(self, datasource: str | None) -> dict[str, Run]:
        """The run that was started or resumed last, of one datasource or of each."""
        query = {"datasource": {"$eq": self._id(datasource)}} if datasource else {}
        first = {"_id": "$datasource", "run": {"$first": "$$ROOT"}}
        newest = self._collection.aggregate([{"$match": query}, {"$sort": _LATEST_FIRST}, {"$group": first}])
        return {self._name(document["_id"]): self._listed(document["run"]) for document in newest}

    def add(self, run: Run, token: str | None = None) -> None:
        self._collection.insert_one({"_id": run.id, **self._document(run), "token": token, **_start(run)})

    def move(self, run: Run, expected: Status, token: str | None = None) -> bool:
        """Store a run whose status has changed, unless somebody else changed it first.

        A run that starts is given the token of its lease, and only that lease's holder can update it.
        """
        fields = self._document(run) | {"token": token, "cancel": None} | _start(run)
        result = self._collection.update_one({"_id": run.id, "status": expected}, {"$set": fields})
        return result.matched_count > 0

    def update(self, run: Run, token: str) -> bool:
        """Store a running run's progress or its end."""
        unhurried = WriteConcern(w=1) if run.status == "running" else None
        collection = self._collection.with_options(write_concern=unhurried)
        result = collection.update_one({"_id": run.id, "token": token}, {"$set": self._document(run)})
        return result.matched_count > 0

    def ask_to_cancel(self, id: str, actor: str) -> None:
        self._collection.update_one({"_id": id, "status": "running"}, {"$set": {"cancel": actor}})

    def cancelled_by(self, id: str) -> str | None:
        document = self._collection.find_one({"_id": id}, {"cancel": 1})
        return document.get("cancel") if document else None

    def expired(self, before: datetime, keep: int) -> list[str]:
        """Ids of runs that ended before this time and are not among their datasource's newest `keep`."""
        ids: list[str] = []
        for datasource in self._collection.distinct("datasource"):
            older = self._collection.find(
                {"datasource": datasource}, ["status", "ended_at"], sort=_NEWEST_FIRST, skip=keep
            )
            ids += [d["_id"] for d in older if d["status"] not in _LASTING and d["ended_at"] < before]
        return ids

    def delete(self, ids: list[str]) -> None:
        delete_each(self._collection, "_id", ids)

    def delete_all(self, datasource: str) -> None:
        self._collection.delete_many({"datasource": self._id(datasource)})

    def _listed(self, document: Document) -> Run:
        """Among all datasources' runs, one whose record is damaged counts as failed and hides no other."""
        try:
            return self._unpack(Run, document)
        except DamagedError as error:
            return Run(
                id=document["_id"],
                datasource=self._name(document["datasource"]),
                status="failed",
                error=str(error),
                created_at=datetime.fromtimestamp(document["order"], UTC),
                ended_at=document["ended_at"],
            )

    def _document(self, run: Run) -> Document:
        # BSON dates stop at milliseconds, which is too coarse to order runs by.
        order, datasource = run.created_at.timestamp(), self._id(run.datasource)
        return self._pack(run, datasource=datasource, status=run.status, order=order, ended_at=run.ended_at)


def _start(run: Run) -> Document:
    return {"started": now().timestamp()} if run.active else {}


class ManifestSummary(Frozen):
    """What clean-up and the status need to know of a manifest."""

    datasource: str
    created_at: datetime
    previous: str | None
    origins: list[str]
    versions: list[str]
    rows: int
    key: str
    """Of its inputs."""


class Manifests(Naming):
    _subject = "datasource"
    _collection = OwnCollection("manifests")
    _files = OwnCollection("delivered_files")

    def find(self, id: str | None) -> Manifest | None:
        return self._find_one(self._collection, {"_id": id}, Manifest) if id else None

    def save(self, manifest: Manifest) -> None:
        summary = ManifestSummary(
            datasource=self._id(manifest.datasource),
            created_at=manifest.created_at,
            previous=manifest.previous,
            origins=sorted({output.origin for output in manifest.outputs.values()}),
            versions=[*manifest.inputs.containers.values(), *manifest.inputs.mappings.values()],
            rows=manifest.rows,
            key=manifest.inputs.key,
        )
        document = self._pack(manifest, summary=summary.model_dump())
        self._collection.replace_one({"_id": manifest.id}, document, upsert=True)

    def summaries(self, ids: list[str] | None = None) -> dict[str, ManifestSummary]:
        found = self._collection.find({} if ids is None else {"_id": {"$in": ids}}, {"summary": 1})
        stored = {document["_id"]: ManifestSummary(**document["summary"]) for document in found}
        return {id: each.replace(datasource=self._name(each.datasource)) for id, each in stored.items()}

    def note_files(self, datasource: str, target: str, receipts: Sequence[Receipt]) -> None:
        """Remember that these files or tables are ours, for longer than their datasource may last."""
        fields = {"datasource": self._id(datasource), "target": target}
        notes = [
            ReplaceOne({"_id": digest(r.place)}, pack(r.replace(model=TableauModel()), **fields), upsert=True)
            for r in receipts
            if not r.url
        ]
        if notes:
            self._files.bulk_write(notes)

    def owns_file(self, datasource: str, path: str) -> bool:
        return bool(self._files.find_one({"_id": digest(path), "datasource": self._id(datasource)}))

    def file_targets(self, datasource: str) -> list[str]:
        """The identities of the targets at which it owns a file or table."""
        return self._files.distinct("target", {"datasource": self._id(datasource)})

    def some_file(self, target: str) -> Receipt | None:
        """Of any file that was ever delivered to this target."""
        return find_one(self._files, {"target": target}, Receipt)

    def delete(self, ids: list[str]) -> None:
        delete_each(self._collection, "_id", ids)


class _Grid(Frozen):
    groups: list[GroupStatus]


class Completeness(Naming):
    _subject = "datasource"
    _grids = OwnCollection("completeness")
    _completions = OwnCollection("group_completions")

    def grid(self, name: str) -> list[GroupStatus]:
        """As the last run found it."""
        document = self._grids.find_one({"_id": self._id(name)})
        return unpack(_Grid, document).groups if document else []

    def save_grid(self, name: str, groups: Sequence[GroupStatus]) -> None:
        self._grids.replace_one({"_id": self._id(name)}, pack(_Grid(groups=list(groups))), upsert=True)

    def completions(self, name: str) -> list[Completion]:
        return [
            unpack(Completion, document)
            for document in self._completions.find({"datasource": self._id(name)})
        ]

    def complete(self, name: str, completion: Completion) -> None:
        same = {"_id": digest(self._id(name), completion.key, completion.period)}
        self._completions.replace_one(same, pack(completion, datasource=self._id(name)), upsert=True)

    def withdraw(self, name: str, key: str, period: str) -> None:
        self._completions.delete_one({"_id": digest(self._id(name), key, period)})

    def delete(self, name: str) -> None:
        self._grids.delete_one({"_id": self._id(name)})
        self._completions.delete_many({"datasource": self._id(name)})
