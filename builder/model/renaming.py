"""A value as it reads under other names of its containers and datasources. It gives the same rows."""

from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from builder.model.access.audit import AuditEntry
from builder.model.alerts import Problem
from builder.model.containers.container import Container, Part
from builder.model.definitions.datasource import Datasource
from builder.model.definitions.related import Entitlements
from builder.model.editing.drafts import Draft, DraftKind, from_text, to_text
from builder.model.findings import Finding
from builder.model.names import Changes
from builder.model.recipes.recipe import Derivation, Recipe, Refresh
from builder.model.runs.manifests import Inputs, Manifest
from builder.model.runs.run import Run
from builder.model.triggers import Action, Firing
from builder.model.types.columns import Column

Value = TypeVar("Value")


@dataclass(frozen=True)
class Renaming:
    changes: Changes

    def container(self, name: str) -> str:
        return self.changes.get(("container", name), name)

    def datasource(self, name: str) -> str:
        return self.changes.get(("datasource", name), name)

    def of(self, value: Value) -> Value:
        """With all that it holds."""
        if not self.changes or isinstance(value, Column | Part):  # Those are many, and name nothing.
            return value
        match value:
            case list():
                return cast(Value, list(map(self.of, value)))
            case Recipe():
                return cast(Value, value.renamed(self.container))
            case Datasource():
                return cast(Value, value.renamed(self.datasource(value.name), self.container))
            case BaseModel():
                fields = {name: self.of(field) for name, field in value} | self._names_in(value)
                return cast(Value, value.model_copy(update=fields))
        return value

    def _names_in(self, value: BaseModel) -> dict[str, Any]:
        match value:
            case Inputs() if (renamed := self.of(value.datasource)) != value.datasource:
                containers = {self.container(name): id for name, id in value.containers.items()}
                return {"definition": renamed.to_toml(), "containers": containers}
            case Derivation():
                return {"inputs": {self.container(name): used for name, used in value.inputs.items()}}
            case Draft():
                history = [self._drafted(value.kind, text) for text in value.history]
                return {"history": history, "base": value.base and self._drafted(value.kind, value.base)}
            case AuditEntry(before=text) if text:  # Its `name` stays that of its time.
                return {"before": self._recipe_text(text)}
            case Container():
                return {"name": self.container(value.name)}
            case Problem():
                return {
                    "name": self._subject(value),
                    "datasources": [*map(self.datasource, value.datasources)],
                }
            case Finding(container=str(name)) | Refresh(container=name) | Entitlements(container=name):
                return {"container": self.container(name)}
            case Run(datasource=name) | Manifest(datasource=name) | Firing(datasource=str(name)):
                return {"datasource": self.datasource(name)}
            case Action(build=str(name)):
                return {"build": self.datasource(name)}
            case Action(refresh=str(name)):
                return {"refresh": self.container(name)}
        return {}

    def _subject(self, problem: Problem) -> str:
        if problem.kind in ("link", "query", "recipe"):
            return self.container(problem.name)
        is_datasource = problem.kind in ("datasource", "overdue", "question")
        return self.datasource(problem.name) if is_datasource else problem.name

    def _recipe_text(self, text: str) -> str:
        recipe = Recipe.from_toml(text)
        return text if (renamed := self.of(recipe)) is recipe else renamed.to_toml()

    def _drafted(self, kind: DraftKind, text: str) -> str:
        content = from_text(kind, text)
        if isinstance(content, Datasource):
            return to_text(self.of(content))
        return to_text(content.following(self.of(content.trial()), self.container))
