"""The one migration to format 3. Nothing else reads an older form."""

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import DuplicateKeyError

from builder.model.access.audit import AuditEntry
from builder.model.base import digest
from builder.model.codes import EARLIER_RELEASE
from builder.model.definitions.datasource import MAIN_TABLE, Datasource
from builder.model.definitions.mappings import by_number
from builder.model.editing.drafts import Draft, DraftRecipe, to_text
from builder.model.errors import DamagedError, DefinitionError
from builder.model.runs.manifests import Inputs
from builder.model.runs.outputs import WHOLE
from builder.model.runs.run import MAX_LISTED_VALUES, Tried
from builder.store.audit import Audit
from builder.store.base import Document, body_of, unpack
from builder.store.containers.versions import Containers, Mappings
from builder.store.definitions import Definitions, Drafts
from builder.store.names import Names, Renames
from builder.store.runs import Manifests, Runs

Body = dict[str, Any]

_COLLECTIONS = {"claims": "work_leases", "marks": "group_completions", "signal_claims": "taken_signal_rows"}
_RUN_GROUPS = {
    "request": {"full": "full", "groups": "groups", "background": "background", "restores": "restores"},
    "review": {"waived": "waived", "approved": "approved", "reviewed": "outputs"},
    "fault": {"target_failed": "at_target", "deaths": "count"},
}


def migrate(database: Database[Document]) -> None:
    names = Names(Renames(database))
    for old, new in _COLLECTIONS.items():
        _move(database[old], database[new])
    for name in "datasources", "datasource_revisions":
        _seal(database[name])
    _drafts(database, Drafts(database, names))
    database["feeds"].delete_many({"format": {"$in": [1, 2]}})  # Places in change streams.
    for name in "containers", "container_versions":
        _rewrite(database[name], _container)
    for name in "states", "recipe_states":
        renamed = {"look_at": "sync_at", "sendings": "deliveries"}
        database[name].update_many({"format": {"$in": [1, 2]}}, {"$rename": renamed})
    _rewrite(database["runs"], _run)
    _rewrite(database["manifests"], _manifest)
    _input_keys(database, names)
    _rewrite(database["refreshes"], _noted)
    database["recipe_pieces"].delete_many({"format": 2})  # Only a cache.
    _rewrite(database["audit_trail_entries"], _audit_entry)
    audit = Audit(database, names)
    for document in database["audit_trail_entries"].find(sort=[("order", 1)]):
        with suppress(DamagedError):
            audit.note_deletion(unpack(AuditEntry, document).replace(name=document["name"]))


def _rewrite(collection: Collection[Document], change: Callable[[Body], None]) -> None:
    """A damaged record stays as it is, and is reported when it is read."""
    for document in collection.find({"format": 2}):
        with suppress(DamagedError):
            body = json.loads(body_of(document, "record"))
            change(body)
            fields = {"format": 3, "body": zlib.compress(json.dumps(body).encode(), 1)}
            if "status" in document:
                fields["status"] = body["status"]
            if collection.name == "manifests":
                fields["summary.key"] = Inputs(**body["inputs"]).key
            collection.update_one({"_id": document["_id"], "format": 2}, {"$set": fields})


def _move(old: Collection[Document], new: Collection[Document]) -> None:
    """Only our documents, since a user's collection may have the same name."""
    ours = list(old.find({"format": {"$in": [1, 2]}}))
    for document in ours:
        with suppress(DuplicateKeyError):
            new.insert_one(document | {"format": 3})
        old.delete_one({"_id": document["_id"]})
    if ours and old.find_one() is None:
        old.drop()


def _seal(definitions: Collection[Document]) -> None:
    """Each definition gets a digest. One that cannot be read gets none, and so counts as damaged."""
    definitions.update_many({"format": 2, "actor": None}, {"$set": {"actor": ""}})
    for document in definitions.find({"format": 2, "digest": None}):
        with suppress(DefinitionError):
            Datasource.from_toml(document["toml"])
            unsealed = {"_id": document["_id"], "digest": None}
            definitions.update_one(unsealed, {"$set": {"digest": digest(document["toml"])}})


def _audit_entry(body: Body) -> None:
    decision = body["kind"] == "datasource" and body.get("revision") is None
    effects = {"uploaded": "replaces", "linked": "replaces", "restored": "restores", "renamed": "none"}
    harmless = body.pop("harmless", False) or decision
    body["effect"] = "none" if harmless else effects.get(body["action"], "changes")


def _container(body: Body) -> None:
    _noted(body)
    body.pop("appended", None)
    if body["change"].startswith("restore of version "):
        body["restored"] = int(body["change"].split()[-1])
    if reading := body.get("reading"):
        _noted(reading)
        reading.pop("remedies", None)
        reading.pop("respelled", None)
    for column in body["columns"]:
        if column["type"] == "string" and column.get("places"):
            column["written"] = ["."]  # Numbers among text were rewritten with a point.
    for step in (body.get("derivation") or {}).get("steps", ()):
        remarks = step.pop("remarks", ())
        step["findings"] = _notes(
            f"{each['message'].rstrip('.')} ({each['rows']:,} rows)." if each["rows"] else each["message"]
            for each in remarks
        )


def _run(body: Body) -> None:
    _noted(body)
    asked = [o for o in body["outputs"] if body.get("groups") is None or o["group"] in body["groups"]]
    if body["status"] == "published" and any(o["held"] for o in asked):
        body["status"] = "published" if any(o["republished"] for o in asked) else "held"
    body["phases"] = body.pop("steps", [])
    for group, fields in _RUN_GROUPS.items():
        body[group] = {new: body.pop(old) for old, new in fields.items() if old in body}


def _manifest(body: Body) -> None:
    """All that was said of columns and rows is said of the main table."""
    sources = body.pop("sources")
    for source in sources.values():
        # Format 1 matched a number only by its spelling, so a row may now be mapped where it was Unknown.
        unknown = [each["value"] for each in source.get("unknown", ())]
        all_listed = len(unknown) < MAX_LISTED_VALUES
        source["unknown_is_exact"] = all_listed and not by_number(dict.fromkeys(unknown, ""))
    body["tables"] = {MAIN_TABLE: {"columns": body.pop("columns"), "sources": sources}}
    for key, output in body["outputs"].items():
        table = {field: output.pop(field, None) for field in ("shape", "rows", "hashes", "tallies")}
        if table["tallies"] is None and key == WHOLE:
            table["tallies"] = {name: sources[name]["tally"] for name in table["hashes"] if name in sources}
        elif table["tallies"] is None:  # Format 1 has no totals of a group, and its count only in the hash.
            parts = {name: text.split(":") for name, text in table["hashes"].items()}
            table["tallies"] = {name: {"rows": int(n), "hash": int(x, 16)} for name, (n, x) in parts.items()}
        output["tables"] = {MAIN_TABLE: table} if output["origin"] else {}


def _input_keys(database: Database[Document], names: Names) -> None:
    """Inputs that give the live rows stay current, and those of a cancelled run stay unpublished."""
    containers, mappings = Containers(database, names).ids(), Mappings(database, names).ids()
    runs = Runs(database, names)
    for state in database["states"].find({"format": 2}):
        with suppress(DamagedError):
            saved = Definitions(database, names).find(state["_id"])
            if saved and (live := Manifests(database, names).find(state.get("manifest"))):
                inputs = Inputs.of(saved, containers, mappings, live.inputs.zone)
                model = saved.tableau_model.model_dump(exclude_defaults=True)
                old = digest(inputs.fingerprint, inputs.containers, *([digest(model)] if model else []))
                same = {"_id": state["_id"], "equivalent": old}
                database["states"].update_one(same, {"$set": {"equivalent": inputs.key}})
                if state.get("declined") == old and (latest := runs.latest(saved.name).get(saved.name)):
                    runs.move(latest.replace(tried=Tried(inputs=inputs)), "cancelled")


def _noted(body: Body) -> None:
    body["findings"] = _notes(body.pop("warnings", ()))


def _notes(texts: Iterable[str]) -> list[Body]:
    """None becomes a question, so that an upgrade holds nothing that is live."""
    return [EARLIER_RELEASE.note(text).model_dump(exclude_defaults=True) for text in texts]


def _drafts(database: Database[Document], drafts: Drafts) -> None:
    """Both kinds are one, whose base is what was saved instead of its number or digest."""
    recipes = database["recipe_drafts"]
    for document in list(database["drafts"].find({"toml": {"$exists": True}})):
        saved = database["datasources"].find_one({"_id": document["name"], "revision": document["revision"]})
        with suppress(DefinitionError):
            base = saved["toml"] if saved else None
            drafts.put(Draft(kind="datasource", history=[document["toml"]], base=base), document)
        database["drafts"].delete_one({"_id": document["_id"]})
    for document in list(recipes.find({"format": 2, "changed": True})):
        with suppress(DamagedError, DefinitionError):
            body = json.loads(body_of(document, "draft"))
            name, states = body["name"], [*body["past"], body["present"], *reversed(body["future"])]
            history = [to_text(DraftRecipe(name=name, **state)) for state in states]
            base = body["saved"] and to_text(DraftRecipe.of(DraftRecipe(name=name, **body["saved"]).recipe()))
            drafts.put(Draft(kind="recipe", history=history, position=len(body["past"]), base=base), document)
    if recipes.delete_many({"format": 2}).deleted_count and recipes.find_one() is None:
        recipes.drop()
