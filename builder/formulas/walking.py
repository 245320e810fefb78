"""A formula's tree as one typed piece of SQL. Each rule of the grammar has a method here."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from lark import Token, Tree

from builder.formulas import operators
from builder.formulas.calls import FUNCTIONS, Branch, Call, Compilation, Frame, Function
from builder.formulas.functions import TABLEAU_ONLY
from builder.formulas.moments import moment_of
from builder.formulas.syntax import BRACED, field_name, first_token, outside_braces, parts, span, unwrapped
from builder.formulas.values import (
    MOMENTS,
    NULL,
    Caveat,
    Fault,
    Value,
    constant,
    matching,
    nan_as_null,
    of_instant,
    working_type,
)
from builder.model.errors import nearest, suggestion
from builder.model.recipes.fields import Field, has_short_integers
from builder.model.wording import count, listing

_LONG_SQL = 400
"""An operand that is longer gets a name, or functions that repeat theirs would double at each nesting."""
_LONGEST_SQL, _FREE_SQL, _SQL_PER_CHARACTER = 2_000_000, 100_000, 500
"""Where operands cannot get names, their doubling is refused before DuckDB takes long over it."""
_LARGEST_INTEGER = 2**63 - 1
_ROWS = Frame("row")
_ASCENDING = "An ORDERBY with no direction is assumed to put the smallest value first"
_ARITHMETIC = frozenset("+-*/%")
_CAN_OVERFLOW = frozenset({*_ARITHMETIC, "ABS", "DIV", "ROUND", "SQUARE", "SUM", "RUNNING_SUM", "WINDOW_SUM"})
_CHEAP_SQL = 100
"""An operand that is no longer is computed twice rather than given a name."""


@dataclass
class Walker:
    compilation: Compilation
    in_tableau: bool = False
    aggregates: Collection[str] = ()
    """Fields that are aggregate calculations."""

    def __post_init__(self) -> None:
        self._fields = {field.name: field for field in self.compilation.scope.fields}

    def value(self, node: Tree, frame: Frame) -> Value:
        return self._without_nan(self.value_or_nan(node, frame), frame)

    def _without_nan(self, value: Value, frame: Frame) -> Value:
        if not value.may_be_nan:
            return value
        value = self.compilation.shared(value, frame) if len(value.sql) > _CHEAP_SQL else value
        return replace(value, sql=nan_as_null(value.sql), may_be_nan=False)

    def value_or_nan(self, node: Tree, frame: Frame) -> Value:
        return self._placed(getattr(self, f"_{node.data}")(node, frame), node)

    def _placed(self, value: Value, node: Tree) -> Value:
        start, end = place = span(node)
        if len(value.sql) > min(_LONGEST_SQL, _FREE_SQL + _SQL_PER_CHARACTER * (end - start)):
            raise Fault("This is nested too deeply. Calculate a part of it in an earlier step.", place)
        return replace(value, span=place)

    def group(self) -> Frame:
        """The frame of an aggregate formula."""
        return Frame(
            "group", tuple(matching(_cells(self._fields[name])) for name in self.compilation.scope.by)
        )

    def is_aggregate(self, tree: Tree) -> bool:
        return any(map(self._aggregates, outside_braces(tree)))

    def _aggregates(self, node: Tree) -> bool:
        if node.data == "field":
            return field_name(first_token(node)) in self.aggregates
        if node.data != "call":
            return False
        name, arguments = parts(node)
        if self.in_tableau and name.upper() in TABLEAU_ONLY:
            return TABLEAU_ONLY[name.upper()].aggregate
        known = FUNCTIONS.get(name.upper(), ())
        return any(each.level == "aggregate" and each.takes(len(arguments.children)) for each in known)

    def _operands(self, nodes: Sequence[Tree], frame: Frame) -> list[Value]:
        return [self._short(self.value(node, frame), frame) for node in nodes]

    def _short(self, value: Value, frame: Frame) -> Value:
        return self.compilation.shared(value, frame) if len(value.sql) > _LONG_SQL else value

    def _operate(
        self, name: str, node: Tree, frame: Frame, render: Callable[..., Value], *nodes: Tree
    ) -> Value:
        call = Call(name, span(node), frame, self.compilation)
        operands = self._operands(nodes, frame)
        return _finished(call, render(call, *operands), operands)

    # Literals and names

    def _number(self, node: Tree, frame: Frame) -> Value:
        digits = first_token(node).lower()
        _, _, exponent = digits.partition("e")
        number, whole = Decimal(digits if len(exponent) < 6 else "inf"), digits.isdigit()
        if number > (_LARGEST_INTEGER if whole else Decimal("1e308")):
            raise Fault(f"This number is too large for {'an integer' if whole else 'a float'}.", span(node))
        return constant(int(number) if whole else number)

    def _string(self, node: Tree, frame: Frame) -> Value:
        quote = first_token(node)[0]
        return constant(first_token(node)[1:-1].replace(quote * 2, quote))

    def _date(self, node: Tree, frame: Frame) -> Value:
        moment = moment_of(first_token(node).strip("#"))
        if moment is None:
            raise Fault("This is not a date. Write one as #2025-03-01# or #2025-03-01 14:30:00#.", span(node))
        return constant(moment)

    def _word(self, node: Tree, frame: Frame) -> Value:
        return NULL if first_token(node).type == "NULL" else constant(first_token(node).type == "TRUE")

    def _field(self, node: Tree, frame: Frame) -> Value:
        name = field_name(first_token(node))
        if name not in self._fields:
            others = f" There are: {listing(list(self._fields))}." if self._fields else ""
            raise Fault(f"There is no field `{name}`.{suggestion(name, self._fields) or others}", span(node))
        value = _cells(self._fields[name])
        if name in self.aggregates:
            if frame.aggregated:
                raise Fault(f"`{name}` is an aggregate already.", span(node))
            return value
        if frame.kind in ("row", "partition"):
            return value
        if matching(value) in frame.keys:
            if frame.kind == "fixed":
                return value
            return value.with_whole(self.compilation.of_group("min", value.whole))
        raise Fault(
            f"`{name}` has a value for each row, so here it needs an aggregate such as SUM or MIN.",
            span(node),
        )

    def _foreign(self, node: Tree, frame: Frame) -> Value:
        if self.in_tableau:
            return NULL
        source, name, *more = map(field_name, parts(node))
        if source != "Parameters" or more:
            raise Fault(
                "A recipe cannot refer to another datasource. To use a parameter, write [Parameters].[Name].",
                span(node),
            )
        if name not in (known := self.compilation.scope.parameters):
            others = f" There are: {listing(list(known))}." if known else " Set it first."
            raise Fault(f"There is no parameter `{name}`.{suggestion(name, known) or others}", span(node))
        value = known[name]
        return constant(Decimal(repr(value)) if isinstance(value, float) else value)

    # Operators and tests

    def _unary(self, node: Tree, frame: Frame) -> Value:
        symbol, operand = parts(node)
        return self._operate(symbol.upper(), node, frame, operators.unary, operand)

    def _binary(self, node: Tree, frame: Frame) -> Value:
        """In a loop, since the tree of `a + b + c + …` is as deep as the sum is long."""
        chain = []
        while node.data == "binary":
            chain.append(node)
            node = parts(node)[0]
        value = self.value_or_nan(node, frame)
        for link in reversed(chain):
            _, symbol, right = parts(link)
            call = Call(str(symbol), span(link), frame, self.compilation)
            operands = [value, self.value_or_nan(right, frame)]
            if symbol not in _ARITHMETIC:
                operands = [self._without_nan(operand, frame) for operand in operands]
            operands = [self._short(operand, frame) for operand in operands]
            value = self._placed(_finished(call, operators.binary(call, *operands), operands), link)
        return value

    def _all_of(self, node: Tree, frame: Frame) -> Value:
        return self._operate("AND", node, frame, operators.connect, *parts(node))

    def _any_of(self, node: Tree, frame: Frame) -> Value:
        return self._operate("OR", node, frame, operators.connect, *parts(node))

    def _is_among(self, value: Value, choices: Sequence[Value]) -> Value:
        self.compilation.keeps_order = False
        return operators.member(value, choices)

    def _membership(self, node: Tree, frame: Frame) -> Value:
        subject, negated, choices = parts(node)
        if negated and self.in_tableau:
            raise Fault("Tableau has no NOT IN. Put NOT before the value: NOT [a] IN (1, 2).", span(negated))

        def render(call: Call, value: Value, *listed: Value) -> Value:
            call.among_floats([value, *listed])
            found = self._is_among(value, listed)
            return found.with_sql(f"(NOT {found})") if negated else found

        return self._operate("IN", node, frame, render, subject, *choices.children)

    def _if_(self, node: Tree, frame: Frame) -> Value:
        *branches, otherwise = parts(node)
        tests: list[Value] = []
        for branch in branches:
            tests += self._operands(branch.children[:1], self._branch(frame, tuple(tests), len(tests)))
        return self._choice("IF", node, frame, tests, [branch.children[1] for branch in branches], otherwise)

    def _case(self, node: Tree, frame: Frame) -> Value:
        subject_node, *whens, otherwise = parts(node)
        subject = self.compilation.shared(self.value(subject_node, frame), frame)
        tests = []
        for sought, _ in (when.children for when in whens):
            choices = self._operands(sought.children if sought.data == "choices" else [sought], frame)
            caveats = tuple(caveat for value in choices for caveat in value.caveats)
            tests.append(replace(self._is_among(subject, choices), span=span(sought), caveats=caveats))
        chosen = self._choice("CASE", node, frame, tests, [when.children[1] for when in whens], otherwise)
        return replace(chosen, caveats=subject.caveats + chosen.caveats)

    def _choice(
        self,
        name: str,
        node: Tree,
        frame: Frame,
        tests: list[Value],
        thens: list[Tree],
        otherwise: Tree | None,
    ) -> Value:
        call = Call(name, span(node), frame, self.compilation)
        results = self._results(tests, thens if otherwise is None else [*thens, otherwise], frame)
        last = NULL if otherwise is None else results.pop()
        pairs = list(zip(tests, results, strict=True))
        operands = [*(value for pair in pairs for value in pair), last]
        return _finished(call, operators.choose(call, pairs, last), operands, inherit_case=False)

    def _results(self, tests: Sequence[Value], nodes: Sequence[Tree], frame: Frame) -> list[Value]:
        """Each is for the rows in which its test is the first to be true. One more is for all others."""
        return [self._operands([node], self._branch(frame, tests, n))[0] for n, node in enumerate(nodes)]

    def _branch(self, frame: Frame, tests: Sequence[Value], number: int) -> Frame:
        def condition() -> str:
            return f"{self.compilation.shared(operators.first_true(tests), frame)} = {number}"

        return replace(frame, branch=Branch(cache(condition), self.compilation.risks)) if tests else frame

    # Functions

    def _arguments(self, name: str, nodes: Sequence[Tree], frame: Frame) -> list[Value]:
        """Those of IIF and IFNULL are branches, but for the first."""
        if name not in ("IIF", "IFNULL"):
            return self._operands(nodes, frame)
        [first] = self._operands(nodes[:1], frame)
        tests = [first.sql, f"(NOT {first})"] if name == "IIF" else [f"({first.whole} IS NULL)"]
        return [first, *self._results([Value(test, "boolean") for test in tests], nodes[1:], frame)]

    def _call(self, node: Tree, frame: Frame) -> Value:
        token, listed = parts(node)
        name, nodes = token.upper(), listed.children
        if self.in_tableau and name in TABLEAU_ONLY:
            return self._in_tableau(token, nodes, frame)
        function = find_function(node, self.in_tableau)
        call = Call(name, span(node), frame, self.compilation)
        if function.level == "scalar":
            arguments = self._arguments(name, nodes, frame)
            return _finished(call, function.apply(call, arguments), arguments)
        if function.level == "analytic" and self.in_tableau:
            raise Fault(f"{name} works in recipes, but not in a Tableau datasource.", span(token))
        _check_place(function, frame, token)
        if function.level == "aggregate":
            arguments = self._operands(nodes, Frame("row", aggregated=True))
            call.once_per = self._fixed_keys(listed)
        else:
            call.frame = replace(frame, branch=None)  # It reads the rows of other branches too.
            arguments = self._operands(nodes, call.frame)
        settled = [replace(value, caveats=_settled(value.caveats)) for value in arguments]
        return _finished(call, function.apply(call, arguments), settled)

    def _in_tableau(self, token: Token, nodes: Sequence[Tree], frame: Frame) -> Value:
        name = token.upper()
        of_rows = name == "COLLECT" or name.startswith("RAWSQLAGG")
        arguments = self._operands(nodes, _ROWS if of_rows else frame)
        if name == "ISMEMBEROF" and [type(argument.constant) for argument in arguments] != [str]:
            raise Fault("ISMEMBEROF takes one group's name, in quotes.", span(token))
        return TABLEAU_ONLY[name].result(arguments)

    def _fixed_keys(self, arguments: Tree) -> tuple[str, ...] | None:
        """If the arguments vary only through FIXED, its keys: Tableau counts such a value once for each."""
        varying = [node for node in outside_braces(arguments) if node.data in ("field", *BRACED)]
        keys: list[Tree] = []
        for node in map(unwrapped, varying):
            if node.data == "level" and first_token(node).type == "FIXED":
                _, dimensions, _ = parts(node)
                keys += dimensions.children
            elif node.data != "braces":
                return None
        return tuple(map(matching, self._operands(keys, _ROWS))) if varying else None

    # Braces

    def _braces(self, node: Tree, frame: Frame) -> Value:
        [body] = parts(node)
        if body.data in BRACED:  # Prep saves its braces doubled.
            return self.value(body, frame)
        return self._inside(node, frame, Frame("fixed"), [], body)

    def _level(self, node: Tree, frame: Frame) -> Value:
        word, dimensions, body = parts(node)
        if word.type in ("INCLUDE", "EXCLUDE") and not self.in_tableau:
            raise Fault(
                f"{word.type} depends on a view, so only Tableau can compute it. Use FIXED.", span(word)
            )
        values = self._operands(dimensions.children, _ROWS)
        inner = Frame("partition" if word.type == "PARTITION" else "fixed", tuple(map(matching, values)))
        return self._inside(node, frame, inner, values, body)

    def _ordering(self, node: Tree, frame: Frame) -> Value:
        *keys, body = parts(node)
        values, order = [], []
        for expression, direction in (key.children for key in keys):
            value = self.value(expression, _ROWS)
            sql = f"({matching(value)} COLLATE en)" if value.type == "string" else matching(value)
            if direction is None:
                self.compilation.assumed.append(_ASCENDING)
            descending = direction is not None and direction.type == "DESC"
            order.append(f"{sql} DESC NULLS LAST" if descending else f"{sql} ASC NULLS FIRST")
            values.append(value)
        partition = frame.keys if frame.kind == "partition" else ()
        return self._inside(node, frame, Frame("partition", partition, tuple(order)), values, body)

    def _inside(self, node: Tree, outer: Frame, inner: Frame, keys: Sequence[Value], body: Tree) -> Value:
        if outer.kind in ("group", "fixed"):
            raise Fault(
                "This has a value for each row, so here it needs an aggregate such as MIN.", span(node)
            )
        if self.in_tableau and inner.kind == "partition":
            raise Fault("PARTITION and ORDERBY work in recipes, but not in a Tableau datasource.", span(node))
        value = self.value(body, inner)
        return replace(value, caveats=value.caveats + _settled([d for key in keys for d in key.caveats]))


def find_function(call: Tree, in_tableau: bool = False) -> Function:
    token, listed = parts(call)
    name, arguments = token.upper(), len(listed.children)
    if name not in FUNCTIONS:
        if name in TABLEAU_ONLY:
            raise Fault(f"{name} is a function that only Tableau can compute.", span(token))
        known = [*FUNCTIONS, *TABLEAU_ONLY] if in_tableau else FUNCTIONS
        advice = f" Did you mean {match}?" if (match := nearest(name, known)) else ""
        raise Fault(f"There is no function {name}.{advice}", span(token))
    for function in FUNCTIONS[name]:
        if function.takes(arguments):
            return function
    usages = " or ".join(function.usage for function in FUNCTIONS[name])
    raise Fault(f"{name} cannot take {count(arguments, 'argument')}. Write {usages}.", span(token))


def _cells(field: Field) -> Value:
    column = field.column
    if column.zoned:
        return of_instant(field.sql)
    if field.sql == NULL.sql:
        return NULL
    is_decimal = column.type == "decimal"
    sql = f"CAST({field.sql} AS {working_type(column.type, column.scale)})" if is_decimal else field.sql
    ignore_case = field.ignore_case and column.type == "string"
    return Value(sql, column.type, column.scale, ignore_case=ignore_case, short=has_short_integers(column))


def _check_place(function: Function, frame: Frame, token: Token) -> None:
    name = function.name
    if function.level == "analytic" and frame.kind != "partition":
        raise Fault(f"{name} needs an order, as in {{ORDERBY [Date]: {function.usage}}}.", span(token))
    if frame.aggregated:
        raise Fault(f"{name} cannot be used inside another aggregate, except within FIXED.", span(token))
    if frame.kind == "row":
        raise Fault(
            f"{name} is an aggregate function. Use it in an `aggregate` step, or as in {{FIXED [Region]: "
            f"{function.usage}}}.",
            span(token),
        )


def _settled(caveats: Sequence[Caveat]) -> tuple[Caveat, ...]:
    return tuple(replace(caveat, settled=True) for caveat in caveats)


def _finished(call: Call, result: Value, operands: Sequence[Value], inherit_case: bool = True) -> Value:
    """The result with what it takes over from its operands: their caveats, and their way with letter case."""
    caveats = []
    for operand in operands:
        for caveat in operand.caveats:
            guard = call.guards.get(operand.span)
            if guard is None and caveat.is_about_null:
                guard = call.null_guards.get(operand.span)
            if guard is None or caveat.settled:
                caveats.append(caveat)
            elif guard != "FALSE":
                caveats.append(caveat.only_where(guard))
    inherited = inherit_case and any(operand.ignore_case for operand in operands)
    ignore_case = result.type == "string" and (result.ignore_case or inherited)
    call.compilation.risks += call.name in _CAN_OVERFLOW and result.type in ("integer", "decimal")
    from_1900 = any(value.counts_from_1900 or value.type in MOMENTS for value in [result, *operands])
    return replace(
        result, caveats=(*caveats, *call.caveats), ignore_case=ignore_case, counts_from_1900=from_1900
    )
