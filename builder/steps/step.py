"""What all steps have. Each is a table of keys, and one of those keys says which kind it is."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.alias_generators import to_snake

from builder.engine.context import Context
from builder.engine.relations import Relation
from builder.model.base import Authored, checked_name
from builder.model.codes import Accept
from builder.model.errors import DefinitionError, suggestion
from builder.model.recipes.given import use
from builder.model.wording import listing

if TYPE_CHECKING:
    from builder.engine.batches import BatchPlan

Item = TypeVar("Item")
Keys = Mapping[str, Any]
"""A step as it is written. In an editor it need not be filled in."""
Names = Mapping[str, str]
"""The new name for each old one."""


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def one_of(advice: str) -> WrapValidator:
    """One sentence in place of a complaint about each shape that a key may have."""

    def checked(value: object, check: ValidatorFunctionWrapHandler) -> object:
        try:
            return check(value)
        except ValidationError:
            raise ValueError(advice) from None

    return WrapValidator(checked)


def _checked_column(name: str) -> str:
    if not name.strip():
        raise DefinitionError("A column's name cannot be empty.")
    return name


Filled = Annotated[Item, Field(min_length=1)]
ContainerName = Annotated[str, AfterValidator(checked_name)]
NewColumn = Annotated[str, AfterValidator(_checked_column)]
Columns = Annotated[list[str], BeforeValidator(_as_list)]
Containers = Annotated[list[ContainerName], BeforeValidator(_as_list)]


KINDS: dict[str, type["Step"]] = {}
"""Each class enters itself."""


class Step(Authored):
    """What all steps have. A subclass with a key of its own name, such as `fill_down`, is a kind of step."""

    kind: ClassVar[str]
    column_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that name entering columns: one, a list, or a table by column."""
    formula_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that hold a formula, or a table of formulas by the columns that they make."""
    new_column_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that name a column which the step makes."""
    compares: ClassVar[bool] = False
    """Whether it compares cells, so that `ignore_case` applies."""
    container_key: ClassVar[str | None] = None
    """The key that names other containers, if there is one."""
    stacks: ClassVar[bool] = False
    """Whether it puts their rows after its own, so that their parts can be computed by themselves too."""
    answer_keys: ClassVar[tuple[str, ...]] = ("accept",)
    """The keys in which answers to its questions are kept."""

    label: str = ""
    off: bool = False
    """A step that is switched off passes its rows on as they are."""
    ignore_case: Columns = []
    """Text columns that this step compares without regard to letter case."""
    assumed: Columns = []
    """What the import of a Prep flow had to assume for this step. Each is a question."""
    accept: Accept = []
    """Codes of the questions to which the answer is that this step is right as it is."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if (kind := to_snake(cls.__name__)) in cls.model_fields:
            cls.kind, KINDS[kind] = kind, cls

    @classmethod
    def made(cls, keys: Keys) -> list[str]:
        """The names of the columns that the step makes, as far as its keys say."""
        if cls.kind in cls.formula_keys and isinstance(keys[cls.kind], dict):
            return list(keys[cls.kind])
        return [keys.get(key, cls.model_fields[key].default) or "" for key in cls.new_column_keys]

    @classmethod
    def passes(cls, keys: Keys, column: str) -> bool:
        """Whether a column that enters the step is surely the one that leaves it under that name."""
        return True

    @classmethod
    def with_names(cls, keys: Keys, names: Names) -> dict[str, Any]:
        """The keys after entering columns have been renamed."""
        from builder.formulas import rename_fields

        changed = dict(keys)
        for key in keys.keys() & cls.formula_keys:
            if isinstance(formulas := keys[key], dict):
                changed[key] = {column: rename_fields(text, names) for column, text in formulas.items()}
            elif formulas:
                changed[key] = rename_fields(formulas, names)
        for key in keys.keys() & {*cls.column_keys, "ignore_case"}:
            changed[key] = cls._with_columns(key, changed[key], names)
        return changed

    @classmethod
    def _with_columns(cls, key: str, value: Any, names: Names) -> Any:
        if key in ("order_by", "sort"):
            names = {**names, **{f"-{old}": f"-{new}" for old, new in names.items()}}
        if isinstance(value, dict):
            return {names.get(column, column): other for column, other in value.items()}
        return [names.get(c, c) for c in value] if isinstance(value, list) else names.get(value, value)

    @abstractmethod
    def compute(self, context: Context, relation: Relation, /) -> Relation:
        """The rows after this step. It says through `context` what it uses columns for, and what it meets."""

    def on_batches(self, plan: "BatchPlan", /) -> None:
        """Add the step to a plan that needs no DuckDB. Only for those that a datasource is shorthand for."""
        raise NotImplementedError

    @property
    def reads_names(self) -> bool:
        """Whether the names of its columns come from cells, and so are not known without the rows."""
        return False

    @property
    def work(self) -> str:
        """The same for steps that do the same to the rows."""
        return self.model_dump_json(exclude={"label", "assumed", "accept"})

    @property
    def containers(self) -> list[str]:
        named = getattr(self, self.container_key) if self.container_key else []
        return [named] if isinstance(named, str) else named

    @property
    def uses(self) -> list[str]:
        """The parameters, mappings and functions that it reads."""
        from builder.formulas import parameters

        held = [getattr(self, key) or "" for key in self.formula_keys]
        formulas = [text for each in held for text in (each.values() if isinstance(each, dict) else [each])]
        return [use("parameter", name) for text in formulas for name in parameters(text)]

    @property
    def is_answered(self) -> bool:
        return any(getattr(self, key) for key in self.answer_keys)

    def with_answers_of(self, saved: Iterable["Step"]) -> Self:
        """Those of the saved step that is the same otherwise, unless this one gives its own."""
        ignored = {"label", "assumed", *self.answer_keys}
        for other in saved:
            if other.model_dump_json(exclude=ignored) == self.model_dump_json(exclude=ignored):
                answers = other.model_dump(include=set(self.answer_keys), exclude_defaults=True)
                if answers := {key: v for key, v in answers.items() if key not in self.model_fields_set}:
                    return self.replace(**answers)
        return self

    def accepting(self, codes: Iterable[str]) -> Self:
        return self.replace(accept=[*self.accept, *codes])

    def renamed(self, container: Callable[[str], str], input_: str) -> Self:
        """The same step with what `container` makes of each container's name. `input_` is the recipe's."""
        names = list(map(container, self.containers))
        if not self.container_key or names == self.containers:
            return self
        single = isinstance(getattr(self, self.container_key), str)
        return self.replace(**{self.container_key: names[0] if single else names})

    def to_dict(self) -> dict[str, Any]:
        """As users write it, with the kind first."""
        keys = self.model_dump(exclude_defaults=True)
        return {self.kind: keys.pop(self.kind), **keys}


def parse_step(keys: Step | Keys) -> Step:
    if isinstance(keys, Step):
        return keys
    if not isinstance(keys, Mapping) or not all(isinstance(key, str) for key in keys):
        raise DefinitionError('A step is a table of keys, such as {"filter": "[Sales] > 0"}.')
    kinds = [key for key in keys if key in KINDS]
    if len(kinds) > 1:
        raise DefinitionError(f"A step does one thing, and this has {listing(kinds)}. Make it several steps.")
    if not kinds:
        hints = filter(None, (suggestion(key, KINDS) for key in keys))
        fallback = f" The kinds are {listing(list(KINDS), len(KINDS))}."
        found = f"{listing(list(keys))} is not a known kind of step." if keys else "It is empty."
        raise DefinitionError(found + next(hints, fallback))
    return KINDS[kinds[0]](**keys)
