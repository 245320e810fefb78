"""All that refers to a container or a datasource by its name."""

from collections.abc import Iterator

from builder.model.definitions.datasource import Datasource
from builder.model.impact import Consequence
from builder.model.names import Renamable
from builder.model.recipes.recipe import Recipe
from builder.store import Store


def unsaved_drafts(store: Store) -> Iterator[tuple[str, Recipe | Datasource]]:
    """Everybody's, each after the name of whoever is editing it."""
    for editor, content in store.drafts.unsaved():
        yield editor, content if isinstance(content, Datasource) else content.trial()


def dependents(store: Store, kind: Renamable, name: str) -> Iterator[Consequence]:
    """As they would fare in a rename."""
    if kind == "container":
        for made, inputs in store.containers.recipe_inputs().items():
            if name in inputs:
                yield Consequence(kind="recipe", name=made, outcome="follows")
        for user in store.definitions.using(container=name):
            related = found.tables if (found := store.definitions.find(user)) else {}
            tables = [table for table in related if related[table].container == name]
            reasons = [f"Its table `{table}` comes from this container." for table in tables]
            yield Consequence(kind="datasource", name=user, outcome="follows", reasons=reasons)
        for editor, draft in unsaved_drafts(store):
            if name in (draft.inputs if isinstance(draft, Recipe) else draft.containers):
                yield about(draft).replace(draft_of=editor)
    for trigger in store.triggers.all():
        if any(name == (each.refresh if kind == "container" else each.build) for each in trigger.actions):
            reason = f"It {'refreshes' if kind == 'container' else 'builds'} `{name}`."
            yield Consequence(kind="trigger", name=trigger.id, outcome="follows", reasons=[reason])


def about(subject: Recipe | Datasource) -> Consequence:
    is_recipe = isinstance(subject, Recipe)
    return Consequence(kind="recipe" if is_recipe else "datasource", name=subject.name, outcome="follows")
