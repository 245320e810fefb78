"""How functions are declared and called.

A function of the language is a Python function that is given a `Call` and typed values, and returns a value.
Its name, parameters and docstring are what users see; the annotations are the type check.
"""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, TypeVar, get_args

from builder.formulas.values import (
    MOMENTS,
    NOUNS,
    Caveat,
    Fault,
    Scope,
    Span,
    Type,
    Udf,
    Value,
    of_instant,
    only_where,
)
from builder.model.codes import CONVERSION_FAILS, FORMULA_GIVES_NULL, INTEGERS_LOSE_DIGITS
from builder.model.errors import suggestion
from builder.model.findings import Code
from builder.model.types.columns import EXACT_IN_FLOAT, NUMERIC, TYPE_NAMES
from builder.model.wording import listing


@dataclass(frozen=True)
class Branch:
    """A piece of a formula that only some rows reach, such as a result of IF."""

    condition: Callable[[], str]
    """Gives SQL for those rows. Calling it may add a layer."""
    risks_before: int
    """`Compilation.risks` at its start."""


@dataclass(frozen=True)
class Frame:
    """Where in a formula a piece stands."""

    kind: Literal["row", "group", "fixed", "partition"]
    """At the level of rows; outside the aggregates of an aggregate formula or of FIXED; under PARTITION."""
    keys: tuple[str, ...] = ()
    """SQL of what the rows are grouped by."""
    order: tuple[str, ...] = ()
    """SQL of ORDERBY's keys, each with its direction."""
    aggregated: bool = False
    """Whether it is inside an aggregate function."""
    branch: Branch | None = None

    @property
    def partition(self) -> str:
        return f"PARTITION BY {', '.join(self.keys)}" if self.keys else ""


_ADDED_UP = {name: f"{name}({{}})" for name in ("sum", "fsum", "min", "max")}
_ADDED_UP["count"] = "CAST(coalesce(sum({}), 0) AS BIGINT)"
"""How the totals of shares give an aggregate's value for all rows."""


@dataclass
class Compilation:
    """What one formula has come to need so far."""

    scope: Scope
    prefix: str
    inline: bool
    layers: list[dict[str, str]] = field(default_factory=list)
    """Columns to add to the input first, by name. Each layer sees those before it."""
    aggregates: dict[str, str] = field(default_factory=dict)
    """For an aggregate formula, each SQL aggregate to compute for a group, and its name."""
    group_layers: list[dict[str, str]] = field(default_factory=list)
    """As `layers`, but added to the groups with their `aggregates`."""
    udfs: list[Udf] = field(default_factory=list)
    row_wise: bool = True
    """Whether no layer looks at other rows."""
    keeps_order: bool = True
    """False where DuckDB may compute it by a join, as it does for a long list after IN."""
    uses_clock: bool = False
    assumed: list[str] = field(default_factory=list)
    """The defaults that it relies on and that Prep may not share, in words."""
    totals: dict[str, str] = field(default_factory=dict)
    """With `in_shares`, each SQL aggregate to compute for a share, and the name under which it is read."""
    adds_up: bool = True
    """Whether those are all that it needs."""
    risks: int = 0
    """How many operations so far can fail in a row, as an overflow does."""
    _aliases: dict[tuple[str, bool], str] = field(default_factory=dict)

    def of_group(self, function: str, arguments: str, condition: str = "") -> str:
        """The name of an SQL aggregate over a group's rows, or over those that meet the condition."""
        sql = f"{function}({arguments})" + (f" FILTER (WHERE {condition})" if condition else "")
        self.adds_up &= function in _ADDED_UP and not arguments.startswith("DISTINCT ")
        if self.scope.in_shares and self.adds_up:
            total = self.totals.setdefault(sql, f"{self.prefix}_t{len(self.totals)}")
            sql = _ADDED_UP[function].format(total)
        return self.aggregates.setdefault(sql, f"{self.prefix}_g{len(self.aggregates)}")

    def shared(self, value: Value, frame: Frame) -> Value:
        """The value under a short name, so that using it several times computes and spells it once."""
        if self.inline or value.constant is not None or value.whole.isidentifier():
            return value
        layers = self.group_layers if frame.kind == "group" else self.layers
        sql = value.whole
        if frame.branch and self.risks > frame.branch.risks_before:  # A layer is computed for all rows.
            sql = only_where(frame.branch.condition(), sql)
        name = self._ahead(sql, layers)
        if value.instant:
            return replace(value, sql=of_instant(name).sql, instant=name)
        return replace(value, sql=name)

    def window(self, sql: str, span: Span) -> str:
        """The name of a column that holds this window function."""
        if self.inline:
            raise Fault(
                "A formula in this place cannot look at other rows. Calculate that value in an earlier step.",
                span,
            )
        self.row_wise = False
        return self._ahead(sql, self.layers)

    def _ahead(self, sql: str, layers: list[dict[str, str]]) -> str:
        key = sql, layers is self.layers
        if key not in self._aliases:
            if not layers or any(alias in sql for alias in layers[-1]):
                layers.append({})
            alias = self._aliases[key] = f"{self.prefix}_{len(self._aliases)}"
            layers[-1][alias] = sql
        return self._aliases[key]


_LARGEST_COUNT = 2**31 - 1
ROUNDED = "An integer became a float, and lost its last digits"


@dataclass(frozen=True)
class ArgumentType:
    """What a parameter takes, and the form in which the function gets it."""

    noun: str
    types: frozenset[str]
    prepare: Callable[[Value], Value] = lambda value: value
    advice: str = ""

    def accept(self, value: Value, subject: str) -> Value:
        if value.type != "null" and value.type not in self.types:
            raise Fault(
                f"{subject} must be {self.noun}, but this is {NOUNS[value.type]}.{self.advice}", value.span
            )
        return self.prepare(value)


def _whole(value: Value) -> Value:
    """Floored, and held within what every SQL function takes as a position or count."""
    if value.constant is not None:
        number = max(-_LARGEST_COUNT, min(math.floor(value.constant), _LARGEST_COUNT))  # type: ignore[arg-type]
        return replace(value, sql=f"CAST({number} AS BIGINT)", type="integer", constant=number)
    floored = value.to("integer") if value.type in ("integer", "null") else f"floor({value})"
    sql = (
        f"CAST(CASE WHEN {value} > {_LARGEST_COUNT} THEN {_LARGEST_COUNT} "
        f"WHEN {value} < -{_LARGEST_COUNT} THEN -{_LARGEST_COUNT} ELSE {floored} END AS BIGINT)"
    )
    return replace(value, sql=sql, type="integer", scale=0)


def _typed(default: Type) -> Callable[[Value], Value]:
    return lambda value: value.to(default) if value.type == "null" else value


_TO_TEXT = " Convert it with STR."
_TO_NUMBER = " Convert it with INT or FLOAT."
TEST = ArgumentType("true or false", frozenset({"boolean"}), _typed("boolean"))
NUMBER = ArgumentType("a number", NUMERIC, _typed("integer"), _TO_NUMBER)

Anything = Annotated[Value, ArgumentType("a value", frozenset(TYPE_NAMES))]
Test = Annotated[Value, TEST]
Text = Annotated[Value, ArgumentType("text", frozenset({"string"}), _typed("string"), _TO_TEXT)]
Number = Annotated[Value, NUMBER]
Real = Annotated[Value, ArgumentType("a number", NUMERIC, lambda value: value.to("float"), _TO_NUMBER)]
Whole = Annotated[Value, ArgumentType("a number", NUMERIC, _whole, _TO_NUMBER)]
_TO_DATE = " Convert it with DATE or DATEPARSE."
Moment = Annotated[Value, ArgumentType("a date", MOMENTS, lambda value: value.to("datetime"), _TO_DATE)]
DateOrMoment = Annotated[Value, ArgumentType("a date", MOMENTS, _typed("date"), _TO_DATE)]


@dataclass
class Call:
    """One use of a function or operator."""

    name: str
    span: Span
    frame: Frame
    compilation: Compilation
    once_per: tuple[str, ...] | None = None
    """For an aggregate of FIXED values: the keys for which each value counts once."""
    caveats: list[Caveat] = field(default_factory=list)
    guards: dict[Span, str] = field(default_factory=dict)
    null_guards: dict[Span, str] = field(default_factory=dict)
    """As `guards`, but only for an argument's NULL. What it guesses or rounds still counts."""

    def shared(self, value: Value) -> Value:
        return self.compilation.shared(value, self.frame)

    def of_shared(self, value: Value, render: Callable[[Value], str]) -> str:
        """SQL that reads the value many times. Where it cannot get a name, it is a lambda's parameter."""
        if not self.compilation.inline or value.sql.isidentifier():
            return render(self.shared(value))
        return f"list_transform([{value}], lambda cell: {render(value.with_sql('cell'))})[1]"

    def warn(
        self,
        message: str,
        condition: str,
        example: Value,
        code: Code = FORMULA_GIVES_NULL,
        *,
        proof: str | None = None,
        conflict: str | None = None,
    ) -> None:
        """Have the rows counted for which the condition holds."""
        self.caveats.append(Caveat(message, condition, f"CAST({example} AS VARCHAR)", code, proof, conflict))

    def only_if(self, condition: str, result: Value, message: str, example: Value) -> Value:
        """The result where the condition holds, and a counted NULL where it does not."""
        self.warn(message, f"NOT ({condition})", example)
        return result.with_whole(only_where(condition, result.whole))

    def within(self, condition: str, result: Value, number: Value) -> Value:
        return self.only_if(
            condition, result, f"{self.name} gave NULL for a number outside its range", number
        )

    def converted(self, source: Value, result: Value, message: str) -> Value:
        """The result, with a count of the rows where it is NULL though its source holds something."""
        result = self.shared(result)
        filled = f"trim({source}) <> ''" if source.type == "string" else f"{source} IS NOT NULL"
        self.warn(message, f"{result} IS NULL AND {filled}", source, CONVERSION_FAILS)
        return result

    def chosen(self, options: Sequence[Value], result: Value) -> Value:
        """A result that is one of the options, with a count of the integers that it holds only roughly."""
        if result.type == "float":
            for option in options:
                self.as_float(option, f"{result} = {option.to('float')}")
        return result

    def among_floats(self, values: Sequence[Value]) -> None:
        """Count the integers that lose digits by meeting a float."""
        if any(value.type == "float" for value in values):
            for value in values:
                self.as_float(value)

    def as_float(self, value: Value, where: str = "TRUE") -> None:
        """Count the rows in which this is an integer that a float holds only roughly."""
        if value.type == "integer" and not value.short:
            is_long = f"{value} NOT BETWEEN -{EXACT_IN_FLOAT} AND {EXACT_IN_FLOAT}"
            rough = f"{is_long} AND {value} <> CAST({value.to('float')} AS HUGEINT) AND {where}"
            self.warn(ROUNDED, rough, value, INTEGERS_LOSE_DIGITS)

    def guard(self, argument: Value, condition: str) -> None:
        """Say that an argument matters only where the condition holds, so that no other row warns."""
        self.guards[argument.span] = condition

    def udf(self, udf: Udf, *arguments: Value | str) -> str:
        self.compilation.udfs.append(udf)
        return f"{udf.name}({', '.join(map(str, arguments))})"

    def word(self, value: Value, noun: str, known: Collection[str]) -> str:
        """An argument that must be one of some words, in quotes."""
        if not isinstance(value.constant, str):
            raise Fault(f"{self.name} needs its {noun} in quotes: {listing(list(known), 20)}.", value.span)
        word = value.constant.strip().lower()
        if word not in known:
            advice = suggestion(word, known) or f" There are: {listing(list(known), 20)}."
            raise Fault(f"`{value.constant}` is not a {noun}.{advice}", value.span)
        return word


Level = Literal["scalar", "aggregate", "analytic"]
Render = TypeVar("Render", bound=Callable[..., Value])


@dataclass(frozen=True)
class Function:
    name: str
    family: str
    level: Level
    summary: str
    parameters: dict[str, ArgumentType]
    required: int
    render: Callable[..., Value]

    @property
    def usage(self) -> str:
        """Such as `MID(text, start, [length])`."""
        names = (name if n < self.required else f"[{name}]" for n, name in enumerate(self.parameters))
        return f"{self.name}({', '.join(names)})"

    def takes(self, count: int) -> bool:
        return self.required <= count <= len(self.parameters)

    def apply(self, call: Call, arguments: Sequence[Value]) -> Value:
        pairs = zip(self.parameters.items(), arguments, strict=False)
        accepted = [type.accept(argument, f"The `{name}` of {self.name}") for (name, type), argument in pairs]
        return self.render(call, *accepted)


FUNCTIONS: dict[str, list[Function]] = defaultdict(list)
"""By name. MIN and MAX have two entries, told apart by the number of arguments."""


@dataclass(frozen=True)
class Family:
    """A heading of the manual. As a decorator, it enters a function in the table."""

    title: str
    level: Level = "scalar"

    def __call__(self, render: Render) -> Render:
        self.add(render.__name__.strip("_").upper(), inspect.getdoc(render) or "", render)
        return render

    def add(self, name: str, summary: str, render: Callable[..., Value], **parameters: object) -> None:
        """`parameters` stand in for the annotations of `render`."""
        _, *declared = (p for p in inspect.signature(render).parameters.values() if p.kind != p.KEYWORD_ONLY)
        annotations = parameters or {each.name: each.annotation for each in declared}
        optional = [each.name for each in declared if each.default is None]
        types = {n: get_args(get_args(a)[0] if n in optional else a)[1] for n, a in annotations.items()}
        summary, required = " ".join(summary.split()), len(types) - len(optional)
        FUNCTIONS[name].append(Function(name, self.title, self.level, summary, types, required, render))

    def sql(
        self, name: str, summary: str, sql: str, type: Type, where: str = "", **parameters: object
    ) -> None:
        """A function that is one expression, in which `{0}` is the first argument. `where` is its range."""

        def render(call: Call, first: Value, *others: Value) -> Value:
            result = Value(sql.format(first, *others), type)
            return call.within(where.format(first), result, first) if where else result

        self.add(name, summary, render, **parameters)
