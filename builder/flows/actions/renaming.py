"""Renaming one field, or many by a rule."""

from pydantic import AliasChoices, ConfigDict, Field

from builder.flows.actions.base import Action
from builder.flows.chain import Chain
from builder.flows.saved import Refusal, Saved
from builder.model.wording import listing


class RenameColumn(Action):
    column_name: str
    rename: str

    def apply(self, chain: Chain) -> None:
        chain.rename({self.column_name: self.rename})


class _Rule(Saved):
    model_config = ConfigDict(extra="allow")

    type: str = Field(default="", pattern="^(contains|prefix|suffix)BasedColumnsSelection$")
    column_name_prefix: str = ""
    column_name_sub_str: str = Field("", validation_alias=AliasChoices("columnNameSubStr", "fieldNameSubStr"))
    column_name_suffix: str = Field("", validation_alias=AliasChoices("columnNameSuffix", "fieldNameSuffix"))

    def takes(self, name: str) -> bool:
        texts = self.column_name_prefix, self.column_name_sub_str, self.column_name_suffix
        unknown = [key for key, value in (self.model_extra or {}).items() if value]
        if unknown and not any(texts):
            raise Refusal(f"This way of choosing the fields to rename ({listing(unknown)}) is not known.")
        is_framed = name.startswith(self.column_name_prefix) and name.endswith(self.column_name_suffix)
        return is_framed and self.column_name_sub_str in name


class _Selection(Saved):
    selection_rule: _Rule = _Rule.model_construct()
    exempted_columns: list[str] = []
    included_columns: list[str] = []
    """Empty where the author lets later fields be renamed too."""

    def takes(self, name: str) -> bool:
        is_chosen = (
            name in self.included_columns if self.included_columns else self.selection_rule.takes(name)
        )
        return is_chosen and name not in self.exempted_columns


class _Respelling(Saved):
    type: str
    existing_sub_string: str = ""
    new_sub_string: str = ""
    existing_prefix: str = ""
    new_prefix: str = ""
    existing_suffix: str = ""
    new_suffix: str = ""
    column_name_prefix: str = ""
    column_name_suffix: str = ""

    def of(self, name: str) -> str:
        match self.type:
            case "addColumnPrefixOperation" | "addColumnSuffixOperation":
                return self.column_name_prefix + name + self.column_name_suffix
            case "replaceColumnAllSubStringOperation":
                old = self.existing_sub_string
                return name.replace(old, self.new_sub_string) if old else name
            case "replaceColumnPrefixOperation":
                old = self.existing_prefix
                return self.new_prefix + name.removeprefix(old) if name.startswith(old) else name
            case "replaceColumnSuffixOperation":
                old = self.existing_suffix
                return name.removesuffix(old) + self.new_suffix if name.endswith(old) else name
        raise Refusal(f"This way of renaming many fields (`{self.type}`) is not known.")


class BulkRenameColumns(Action):
    columns_selection: _Selection
    columns_operation: _Respelling

    def apply(self, chain: Chain) -> None:
        names = filter(self.columns_selection.takes, chain.columns)
        chain.rename({name: self.columns_operation.of(name) for name in names})
