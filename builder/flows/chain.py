"""A recipe in the making, with the columns that it has so far, and the actions that add to it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from builder import formulas
from builder.flows.archive import Refusal, Saved
from builder.flows.definitions import Definitions
from builder.model.errors import suggestion
from builder.model.recipes.fields import Field
from builder.model.types.columns import Column, DateOrder, TypeName
from builder.model.types.rules import common_type
from builder.steps.columns import Calculate, Cast, Remove, Rename
from builder.steps.rows import Filter
from builder.steps.step import Step

_CONVERSIONS = {"string": "STR", "integer": "INT", "float": "FLOAT", "date": "DATE", "datetime": "DATETIME"}


@dataclass(frozen=True)
class Known:
    """What is known of a column before any row is read."""

    type: TypeName
    ignore_case: bool = False
    """Whether its collation ignores letter case, as that of text from Excel does."""


@dataclass
class Chain:
    input: str
    columns: dict[str, Known]
    tables: tuple[str, ...]
    """The files and sheets that the rows come from, which a union names in `Table Names`."""
    label: str = ""
    """The name of the Prep step that is being added."""
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    definitions: Definitions = field(default_factory=Definitions)
    _assumed: list[str] = field(default_factory=list)
    """By the formulas of the step that is added next."""

    def continued(self, container: str) -> "Chain":
        """A new chain, from the container that holds this one's result."""
        return Chain(container, dict(self.columns), self.tables)

    def find(self, name: str) -> Known:
        if name not in self.columns:
            raise Refusal(f"There is no field `{name}`.{suggestion(name, self.columns)}")
        return self.columns[name]

    def caseless(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.find(name).ignore_case]

    def note(self, text: str) -> None:
        self.notes.append(f"Step `{self.label}`: {text}")

    def assume(self, text: str) -> None:
        """A question on the step that was just added. If Prep's step became none, one is made for it."""
        if not self.steps or self.steps[-1].label != self.label:
            self.add(Filter(filter="TRUE"))
        self.steps[-1] = self.steps[-1].replace(assumed=list(dict.fromkeys([*self.steps[-1].assumed, text])))

    def add(self, step: Step) -> None:
        step = step.replace(label=self.label)
        merged = _merged(self.steps[-1], step) if self.steps else None
        if merged is None:
            self.steps.append(step)
        else:
            self.steps[-1] = merged
        while self._assumed:
            self.assume(
                f"{self._assumed.pop(0)}, because the flow does not specify this. Check that in Prep."
            )

    def check(self, formula: str, by: Sequence[str] | None = None) -> tuple[Known, list[str]]:
        """A formula's result, and the fields whose letter case it ignores. `by` makes it an aggregate."""

        def compiled(ignoring: Collection[str]) -> formulas.Compiled:
            fields = [
                Field(Column(name=name, type=known.type), f"c{n}", name in ignoring)
                for n, (name, known) in enumerate(self.columns.items())
            ]
            scope = formulas.Scope(
                fields, "n", datetime.min, by or (), parameters=self.definitions.parameters
            )
            return formulas.compile_formula(formula, scope, aggregate=by is not None)

        caseless, exact = compiled(self.caseless(self.columns)), compiled(())
        self._assumed += exact.assumed
        matters = (caseless.sql, caseless.layers) != (exact.sql, exact.layers)
        names = self.caseless(sorted(caseless.fields)) if matters else []
        return Known(caseless.column.type, caseless.ignore_case), names

    def calculate(self, name: str, formula: str) -> None:
        result, caseless = self.check(formula)
        self.add(Calculate(calculate={name: formula}, ignore_case=caseless))
        self.columns[name] = result

    def convert(self, name: str, type: TypeName, date_order: DateOrder | None = None) -> None:
        """As in Prep, a number loses its fraction and a date its time, and text that does not fit is NULL."""
        known, cells = self.find(name), formulas.field_reference(name)
        if known.type == type:
            return
        if type == "boolean":
            text = f"LOWER(STR({cells}))"
            self.calculate(
                name, f"CASE {text} WHEN IN ('true', '1') THEN TRUE WHEN IN ('false', '0') THEN FALSE END"
            )
        elif known.type != "string":
            self.calculate(name, f"{_CONVERSIONS[type]}({cells})")
        elif type == "integer":
            self.cut(name)
        else:
            read_as: TypeName = "datetime" if type == "date" else type
            if type == "datetime":  # Prep puts a time with no date on the day from which Excel counts.
                self.calculate(name, rf"REGEXP_REPLACE({cells}, '^\s*(\d\d?:\d\d)', '1899-12-30 $1')")
            cast = Cast(cast={name: read_as}, on_bad_value="null", date_order=date_order)
            self.add(cast.replace(letters_are_bad=type == "float"))
            self.columns[name] = Known(read_as)
            self.convert(name, type)

    def cut(self, name: str) -> None:
        """Make it whole numbers, as the flow declares."""
        is_text = self.find(name).type == "string"
        self.add(Cast(cast={name: "integer"}, on_bad_value="cut", letters_are_bad=is_text))
        if not is_text:
            self.assume(f"The flow declares `{name}` as whole numbers, so its fractions are cut off.")
        self.columns[name] = Known("integer")

    def rename(self, names: Mapping[str, str]) -> None:
        """As in Prep, a field that has one of the new names already is replaced."""
        names = {old: new for old, new in names.items() if self.find(old) and old != new}
        for old, new in names.items():
            if new in self.columns and new not in names:
                self.remove([new])
                self.note(f"The field `{new}` is replaced by `{old}`, which is given its name.")
        renamed = {names.get(name, name): known for name, known in self.columns.items()}
        if len(renamed) < len(self.columns):
            [(twice, _)] = Counter(names.get(name, name) for name in self.columns).most_common(1)
            raise Refusal(f"Two fields would be named `{twice}`. In Prep, remove or rename one first.")
        if names:
            self.add(Rename(rename=names))
            self.columns = renamed

    def remove(self, names: Collection[str]) -> None:
        """As in Prep, a field that is gone already is no fault."""
        if present := [name for name in dict.fromkeys(names) if name in self.columns]:
            self.add(Remove(remove=present))
            self.columns = {name: known for name, known in self.columns.items() if name not in present}

    def ignore_case(self, name: str) -> None:
        self.columns[name] = replace(self.columns[name], ignore_case=True)


def stacked(columns: Sequence[Known]) -> Known:
    """A column that is filled from all of these."""
    type = common_type("", [Column(name="", type=known.type) for known in columns]).type
    return Known(type, any(known.ignore_case for known in columns))


def _merged(first: Step, second: Step) -> Step | None:
    """One step for two of a kind from the same Prep step, where that changes nothing."""
    if (first.label, first.ignore_case) != (second.label, second.ignore_case):
        return None
    match first, second:
        case Remove(remove=names), Remove(remove=more):
            return first.replace(remove=[*names, *more])
        case Calculate(calculate=old), Calculate(calculate=new) if not old.keys() & new.keys():
            return first.replace(calculate=old | new)
        case Cast(cast=old), Cast(cast=new) if not old.keys() & new.keys():
            return first.replace(cast=old | new) if first.replace(cast=new) == second else None
        case Rename(rename=old), Rename(rename=new) if not new.keys() & {*old, *old.values()}:
            return first.replace(rename=old | new)
    return None


def _resolved(formula: str, info: ValidationInfo) -> str:
    """With the parameters' new names, and checked as far as that is possible without the fields."""
    formula = formulas.replace_parameters(formula, info.context or (lambda name: None)).strip()
    formulas.check_syntax(formula)
    return formula


Formula = Annotated[str, AfterValidator(_resolved)]


class Action(Saved):
    """One thing that Prep does to rows. A subclass has the name of the node's kind, and the node's keys."""

    def apply(self, chain: Chain) -> None:
        """Add the steps that do the same. By default there are none."""


def saved_literal(saved: str | None) -> str:
    """A value from a filter or a group, as formula text. Prep saves text in double quotes."""
    if saved is None or saved.lower() == "null":
        return "NULL"
    return saved if (text := saved_text(saved)) is None else formulas.literal(text)


def saved_text(saved: str | None) -> str | None:
    """None for NULL, and for a value of another type."""
    if saved is None or not re.fullmatch(r'".*"', saved, re.DOTALL):
        return None
    return re.sub(r'["\\]"', '"', saved[1:-1])


def saved_moment(saved: str) -> datetime:
    """Prep saves a date as milliseconds since 1970, or as text."""
    try:
        if re.fullmatch(r"-?\d+(\.0)?", saved):
            return datetime(1970, 1, 1) + timedelta(milliseconds=float(saved))
        return datetime.fromisoformat(saved.strip("#")).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise ValueError(f"The saved value `{saved}` is not a date.") from None
