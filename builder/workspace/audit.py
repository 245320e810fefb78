"""`ws.audit`."""

import builtins

from builder.model.access.audit import AuditEntry, AuditKind
from builder.model.definitions.datasource import Datasource, difference
from builder.model.display import Listing
from builder.model.errors import ConflictError, NotFoundError, not_found
from builder.model.recipes.recipe import Recipe
from builder.workspace.access.operations import Operations, operation
from builder.workspace.containers.recipes import Recipes
from builder.workspace.datasources import Datasources


class Audit(Operations):
    """Who uploaded, changed, approved and deleted what."""

    @operation("viewer", promised=True)
    def list(
        self,
        name: str | None = None,
        *,
        kind: AuditKind | None = None,
        actor: str | None = None,
        limit: int | None = None,
        loosely: bool = False,
    ) -> builtins.list[AuditEntry]:
        """Newest first: all entries, or those about one name, of one kind or by one person.

        `loosely` also finds part of a name, another letter case and a former name.
        """
        entries = self._store.audit.newest(kind=kind, name=name, actor=actor, limit=limit, loosely=loosely)
        return Listing(entries, "Audit trail", "at actor action kind name detail")

    @operation("viewer", promised=True)
    def diff(self, name: str, old: int, new: int | None = None) -> str:
        """Between two revisions of a datasource's definition; by default, up to the saved one."""
        later = self._store.definitions.get(name) if new is None else self._revision(name, new)
        return difference(self._revision(name, old).to_toml(), later.to_toml())

    @operation("editor", promised=True)
    def revert(self, name: str, revision: int) -> Datasource:
        """Save an earlier revision of a datasource's definition as the newest."""
        return Datasources(self._runtime).save(self.revision(name, revision))

    @operation("editor", promised=True)
    def undo(self, change: AuditEntry | str) -> Datasource | Recipe:
        """Save a recipe or a datasource as it was before this change, or before the newest of this name."""
        earlier = self.before(change)
        if isinstance(earlier, Recipe):
            Recipes(self._runtime).save(earlier)
            return earlier
        return Datasources(self._runtime).save(earlier)

    @operation("editor")
    def before(self, change: AuditEntry | str) -> Datasource | Recipe:
        """What `undo` would save, with the present names of its containers."""
        if isinstance(change, str):
            changes = [each for each in self._store.audit.newest(name=change) if each.can_be_undone]
            if not changes:
                raise NotFoundError(f"No change to a recipe or a datasource `{change}` is on record.")
            change = changes[0]
        if not (change.can_be_undone and (name := change.present_name)):
            raise ConflictError("Only a change to a recipe or a datasource that still exists can be undone.")
        if change.revision:
            return self.revision(name, change.revision - 1)
        return Recipe.from_toml(change.before).replace(name=name)

    @operation("editor")
    def revision(self, name: str, number: int) -> Datasource:
        """What `revert` would save."""
        return self._revision(name, number).replace(name=name)

    @operation(None)
    def sign_out(self, sign_in: str) -> None:
        self._store.audit.sign_out(sign_in)

    @operation(None)
    def has_signed_out(self, sign_in: str) -> bool:
        return self._store.audit.has_signed_out(sign_in)

    def _revision(self, name: str, number: int) -> Datasource:
        kept = {str(each.number): each.datasource for each in self._store.definitions.history(name)}
        if str(number) not in kept:
            raise not_found(f"revision of `{name}` numbered", str(number), kept)
        return kept[str(number)]
