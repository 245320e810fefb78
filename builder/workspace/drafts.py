"""One person's edits. They reach what is saved, and so the worker, only through `save`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import ClassVar, Generic

from builder.model.base import now, require_name, silent
from builder.model.definitions.datasource import Datasource
from builder.model.editing.drafts import Content, Draft, DraftKind, DraftRecipe, to_text, unused
from builder.model.errors import ConflictError, not_found
from builder.model.names import Renamable
from builder.runtime.lease import leased
from builder.runtime.runtime import Runtime
from builder.workspace.access.operations import Operations, operation
from builder.workspace.containers.recipes import Recipes
from builder.workspace.datasources import Datasources

_LATELY = timedelta(hours=1)


class Drafts(Generic[Content], Operations, ABC):  # `Operations` ends the chain of hooks.
    kind: ClassVar[DraftKind]
    stored_kind: ClassVar[Renamable]
    """What saving makes of it."""

    def __init__(self, runtime: Runtime, owner: str, actor: str) -> None:
        super().__init__(runtime)
        self._drafts, self._owner, self._actor = runtime.store.drafts, owner, actor

    @operation("viewer")
    def names(self) -> list[str]:
        """All that can be opened: the owner's drafts, newest first, then what is saved."""
        return list(dict.fromkeys([*self._drafts.names(self._owner, self.kind), *self._saved_names()]))

    @operation("viewer")
    def open(self, name: str) -> Draft[Content]:
        """The owner's draft, or else what is saved."""
        if draft := self._own(name):
            return draft
        if (saved := self._saved(name)) is None:
            raise not_found(self.kind, name, self.names())
        return Draft(kind=self.kind, history=[text := to_text(saved)], base=text)

    @operation("viewer")
    def free_name(self, wanted: str) -> str:
        """`wanted`, with a number if it is taken."""
        return unused(wanted, self._taken(), str.casefold)

    @operation("editor")
    def create(self, content: Content) -> None:
        require_name(content.name)
        if twins := [name for name in self._taken() if name.casefold() == content.name.casefold()]:
            raise ConflictError(f"There is a `{twins[0]}` already. Choose another name.")
        self._drafts.save(self._owner, self._actor, Draft(kind=self.kind, history=[to_text(content)]))

    @operation("editor")
    def change(
        self, seen: Draft[Content], change: Callable[[Draft[Content]], Draft[Content]]
    ) -> Draft[Content]:
        """Change the stored draft, or start one from the version that its owner was looking at."""
        seen = self._after_renames(seen)
        draft = change(self._own(seen.name) or seen)
        self._drafts.save(self._owner, self._actor, draft)
        return draft

    @operation("editor")
    def edit(self, seen: Draft[Content], edit: Callable[[Content], Content]) -> Draft[Content]:
        return self.change(seen, lambda draft: draft.edited(edit(draft.present)))

    @operation("editor")
    def save(self, draft: Draft[Content], *, overwrite: bool = False, accept: Sequence[str] = ()) -> None:
        """Refused if somebody else has saved meanwhile, unless `overwrite`. A later edit stays a draft."""
        if not draft.changed:
            return
        # Computing a recipe takes a while, and a second editor must not pass the check during it.
        with leased(self._runtime, f"saving {self.kind} {draft.name}", silent, self._store.leases):
            stored = self._save(draft, overwrite, accept)
        latest = self._drafts.find(self._owner, self.kind, draft.name) or draft
        self._drafts.save(self._owner, self._actor, latest.after_saving(draft.present, stored))

    @operation("editor")
    def save_with(self, name: str, edit: Callable[[Content], Content]) -> None:
        """Save what the owner sees, which is their draft if they have one, with this edit."""
        self.save(self.edit(self.open(name), edit))

    @operation("viewer")
    def discard(self, name: str) -> None:
        self._drafts.delete(self._owner, self.kind, name)

    @operation("viewer")
    def other_editors(self, name: str) -> list[str]:
        return self._drafts.others(self._owner, self.kind, name, now() - _LATELY)

    def _own(self, name: str) -> Draft[Content] | None:
        """One without changes is kept only for its history, which ends when somebody else saves."""
        if (draft := self._drafts.find(self._owner, self.kind, name)) is None:
            return None
        overtaken = self._is_overtaken(draft)
        return draft.replace(overtaken=overtaken) if draft.changed or not overtaken else None

    def _after_renames(self, seen: Draft[Content]) -> Draft[Content]:
        """A page may have been drawn before a rename, which is no change by somebody else."""
        names = self._store.names
        for number in reversed(range(names.history.number if seen.saved and self._is_overtaken(seen) else 0)):
            if (renamed := names.since(number).of(seen)) != seen and not self._is_overtaken(renamed):
                return renamed
        return seen

    def _is_overtaken(self, draft: Draft[Content]) -> bool:
        if draft.saved is None:
            return draft.name in self._names_in_use()
        return self._saved(draft.name) != draft.saved

    def _refuse_if_overtaken(self, draft: Draft[Content]) -> None:
        if self._is_overtaken(draft):
            raise ConflictError(
                f"Somebody else has saved or deleted `{draft.name}` since you began to edit it. "
                "Your changes were not saved."
            )

    def _taken(self) -> list[str]:
        return [*self._names_in_use(), *self._drafts.names(self._owner, self.kind)]

    def _names_in_use(self) -> list[str]:
        return self._saved_names()

    @abstractmethod
    def _saved_names(self) -> list[str]: ...

    @abstractmethod
    def _saved(self, name: str) -> Content | None: ...

    @abstractmethod
    def _save(self, draft: Draft[Content], overwrite: bool, accept: Sequence[str]) -> Content:
        """Returns it as it is stored."""


class DatasourceDrafts(Drafts[Datasource]):
    kind = "datasource"
    stored_kind = "datasource"

    def _saved_names(self) -> list[str]:
        return self._store.definitions.names()

    def _saved(self, name: str) -> Datasource | None:
        definitions = self._store.definitions
        return definitions.get(name) if definitions.revision(name) else None

    def _save(self, draft: Draft[Datasource], overwrite: bool, accept: Sequence[str]) -> Datasource:
        # Read first, so that a program's save after the check is refused instead of being overwritten.
        revision = self._store.definitions.revision(draft.name)
        if not overwrite:
            self._refuse_if_overtaken(draft)
        return Datasources(self._runtime).save(draft.present, if_revision=revision)


class RecipeDrafts(Drafts[DraftRecipe]):
    kind = "recipe"
    stored_kind = "container"

    def _saved_names(self) -> list[str]:
        return Recipes(self._runtime).names()

    def _names_in_use(self) -> list[str]:
        return self._store.containers.names()

    def _saved(self, name: str) -> DraftRecipe | None:
        container = self._store.containers.several([name]).get(name)
        return DraftRecipe.of(container.recipe) if container and container.recipe else None

    def _save(self, draft: Draft[DraftRecipe], overwrite: bool, accept: Sequence[str]) -> DraftRecipe:
        recipe = draft.present.recipe()
        if not overwrite:
            self._refuse_if_overtaken(draft)
        container = Recipes(self._runtime).save(recipe, accept)
        ids = [step.id for step in draft.present.without_abandoned().steps]
        return DraftRecipe.of(container.recipe or recipe, ids)
