"""Functions of many rows: aggregates, and those that look along a PARTITION in the order of ORDERBY.

Aggregates leave NULLs out, and give the same digits however the rows are shared out, but for tiny floats.
"""

from dataclasses import replace
from functools import partial
from itertools import product

from builder.formulas.calls import NUMBER, Anything, Call, Family, Number, Real, Test, Whole
from builder.formulas.values import Fault, Type, Value, matching, sorting

family = Family("Aggregates", "aggregate")
across_rows = Family("Across rows", "analytic")

_GRID = 2**26
_ALL = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


def gathered(call: Call, function: str, *arguments: Value | str, in_order: bool = False) -> str:
    """An SQL aggregate over the rows of the call's group, FIXED level or partition."""
    order = call.compilation.scope.order
    grouped = call.frame.kind == "group"
    listed = ", ".join(map(str, arguments)) + (f" ORDER BY {order}" if in_order and grouped else "")
    condition = ""
    if call.once_per is not None:
        keys = ", ".join(call.frame.keys + call.once_per) or "NULL"
        place = call.compilation.window(
            f"row_number() OVER (PARTITION BY {keys} ORDER BY {order})", call.span
        )
        condition = f"{place} = 1"
    if grouped:
        return call.compilation.of_group(function, listed, condition)
    sql = f"{function}({listed})" + (f" FILTER (WHERE {condition})" if condition else "")
    rows = f" ORDER BY {order} {_ALL}" if in_order else ""
    return call.compilation.window(f"{sql} OVER ({call.frame.partition}{rows})", call.span)


def _float_sum(call: Call, number: Value) -> str:
    """Floats summed in three parts, of which the larger two are exact, so that their order does not show."""
    whole = f"trunc({number})"
    coarse = f"trunc({number} * {_GRID}) / {_GRID}"
    wholes = gathered(call, "sum", whole)
    rest = (
        f"{gathered(call, 'sum', f'{coarse} - {whole}')} + {gathered(call, 'fsum', f'{number} - {coarse}')}"
    )
    return f"CASE WHEN isfinite({rest}) THEN {wholes} + ({rest}) ELSE {wholes} END"


def _extreme(function: str, call: Call, value: Anything) -> Value:
    if value.ignore_case:
        return value.with_sql(gathered(call, f"arg_{function}", value, sorting(value), in_order=True))
    return value.with_whole(gathered(call, function, value.whole))


family.add("MIN", "The smallest value.", partial(_extreme, "min"))
family.add("MAX", "The greatest value.", partial(_extreme, "max"))


@family
def sum_(call: Call, number: Number) -> Value:
    """The total. Integers and decimals stay exact."""
    if number.type == "float":
        return Value(_float_sum(call, number), "float", may_be_nan=True)
    total = gathered(call, "sum", number)
    return number.with_sql(f"CAST({total} AS BIGINT)" if number.type == "integer" else total)


@family
def avg(call: Call, number: Number) -> Value:
    """The mean, as a float."""
    total = _float_sum(call, number) if number.type == "float" else gathered(call, "sum", number)
    return Value(f"(CAST({total} AS DOUBLE) / {gathered(call, 'count', number)})", "float", may_be_nan=True)


@family
def count(call: Call, value: Anything) -> Value:
    """How many values are not NULL. `COUNT(1)` counts rows."""
    return Value(gathered(call, "count", value), "integer")


@family
def countd(call: Call, value: Anything) -> Value:
    """How many different values there are."""
    return Value(gathered(call, "count", f"DISTINCT {matching(value)}"), "integer")


@family
def attr(call: Call, value: Anything) -> Value:
    """The value that all rows share. Where they differ, text is `*` and other types are NULL."""
    shared = f"{gathered(call, 'min', matching(value))} = {gathered(call, 'max', matching(value))}"
    least = _extreme("min", call, value)
    if value.type == "string":
        return value.with_sql(f"CASE WHEN NOT ({shared}) THEN '*' ELSE {least} END")
    return call.only_if(shared, least, "ATTR gave NULL for a group with several values", least)


@family
def median(call: Call, number: Real) -> Value:
    """The middle value, or the mean of the middle two."""
    return Value(gathered(call, "median", number), "float", may_be_nan=True)


@family
def percentile(call: Call, number: Real, share: Real) -> Value:
    """The value below which a share of the values lie, interpolated. The share is from 0 to 1."""
    if share.constant is None or not 0 <= share.constant <= 1:  # type: ignore[operator]
        raise Fault(f"The share of {call.name} must be written out as a number from 0 to 1.", share.span)
    return Value(gathered(call, "quantile_cont", number, share), "float", may_be_nan=True)


def _statistic(function: str, call: Call, *numbers: Value) -> Value:
    return Value(gathered(call, function, *numbers, in_order=True), "float", may_be_nan=True)


_SPREADS = {
    "STDEV": ("stddev_samp", "standard deviation of a sample"),
    "STDEVP": ("stddev_pop", "standard deviation of a population"),
    "VAR": ("var_samp", "variance of a sample"),
    "VARP": ("var_pop", "variance of a population"),
}
for _name, (_function, _noun) in _SPREADS.items():
    family.add(_name, f"The {_noun}.", partial(_statistic, _function), number=Real)
for _name, _function, _summary in (
    ("CORR", "corr", "Pearson's correlation."),
    ("COVAR", "covar_samp", "The covariance of a sample."),
    ("COVARP", "covar_pop", "The covariance of a population."),
):
    family.add(_name, _summary, partial(_statistic, _function), first=Real, second=Real)


def _along(call: Call, function: str, rows: str = "") -> str:
    """A window function over rows whose ties are broken by their own order."""
    order = ", ".join([*call.frame.order, call.compilation.scope.order])
    return call.compilation.window(
        f"{function} OVER ({call.frame.partition} ORDER BY {order} {rows})", call.span
    )


def _ranked(function: str, call: Call) -> Value:
    """A window function that treats tied rows alike."""
    if not call.frame.order:
        raise Fault(f"{call.name} needs an order, as in {{ORDERBY [Sales] DESC: {call.name}()}}.", call.span)
    window = f"{function} OVER ({call.frame.partition} ORDER BY {', '.join(call.frame.order)})"
    type: Type = "float" if function == "percent_rank()" else "integer"
    return Value(call.compilation.window(window, call.span), type)


for _name, _function, _summary in (
    ("RANK", "rank()", "The rank, with gaps after ties: 1, 2, 2, 4."),
    ("RANK_DENSE", "dense_rank()", "The rank, without gaps: 1, 2, 2, 3."),
    ("RANK_MODIFIED", "count(*)", "The rank, with ties at the last of their places: 1, 3, 3, 4."),
    ("RANK_PERCENTILE", "percent_rank()", "The rank as a share from 0 to 1, as SQL's PERCENT_RANK."),
):
    across_rows.add(_name, _summary, partial(_ranked, _function))


@across_rows
def row_number(call: Call) -> Value:
    """The row's place: 1, 2, 3, 4."""
    return Value(_along(call, "row_number()"), "integer")


across_rows.add("RANK_UNIQUE", "The same as ROW_NUMBER.", row_number)
across_rows.add("INDEX", "The same as ROW_NUMBER.", row_number)


@across_rows
def size(call: Call) -> Value:
    """The number of rows in the partition."""
    return Value(_along(call, "count(*)", _ALL), "integer")


@across_rows
def first(call: Call) -> Value:
    """The offset from this row to the first."""
    return Value(f"(1 - {row_number(call)})", "integer", sign=-1)


@across_rows
def last(call: Call) -> Value:
    """The offset from this row to the last."""
    return Value(f"({size(call)} - {row_number(call)})", "integer", sign=1)


@across_rows
def ntile(call: Call, count: Whole) -> Value:
    """Which of so many tiles of equal size the row is in, from 1."""
    if not isinstance(count.constant, int) or count.constant < 1:
        raise Fault("The count of NTILE must be written out as a number from 1 up.", count.span)
    return Value(_along(call, f"ntile({count})"), "integer")


@across_rows
def lookup(call: Call, value: Anything, offset: Whole | None = None) -> Value:
    """The value in another row: -1 is the row before. NULL beyond the partition."""
    return value.with_whole(_along(call, f"lead({value.whole}, {offset or 0})"))


@across_rows
def last_value(call: Call, value: Anything, skip_nulls: Test | None = None) -> Value:
    """The latest value up to this row. With `TRUE` it skips NULLs, and so fills down."""
    if skip_nulls is not None and skip_nulls.constant is None:
        raise Fault("Write TRUE or FALSE here.", skip_nulls.span)
    nulls = " IGNORE NULLS" if skip_nulls and skip_nulls.constant else ""
    return value.with_whole(_along(call, f"last_value({value.whole}{nulls})", _SO_FAR))


def _gather(function: str, call: Call, value: Anything, rows: str) -> Value:
    if function == "count":
        return Value(_along(call, f"count({value})", rows), "integer")
    if function in ("min", "max"):
        if value.ignore_case:
            return value.with_sql(_along(call, f"arg_{function}({value}, {sorting(value)})", rows))
        return value.with_whole(_along(call, f"{function}({value.whole})", rows))
    number = NUMBER.accept(value, f"The `value` of {call.name}")
    if function != "sum" or number.type == "float":
        return Value(_along(call, f"{function}({number.to('float')})", rows), "float", may_be_nan=True)
    total = _along(call, f"sum({number})", rows)
    return number.with_sql(f"CAST({total} AS BIGINT)" if number.type == "integer" else total)


def _signs(offset: Value, at_zero: int) -> list[int]:
    if isinstance(offset.constant, int):
        return [at_zero if offset.constant == 0 else 1 if offset.constant > 0 else -1]
    return [at_zero] if offset.sign == at_zero else [-1, 1]


def _bound(offset: Value, sign: int) -> str:
    return f"greatest({sign} * {offset}, 0) {'PRECEDING' if sign < 0 else 'FOLLOWING'}"


def _moving(
    function: str, call: Call, value: Anything, start: Whole | None = None, end: Whole | None = None
) -> Value:
    if start is None:
        if call.frame.order:
            call.compilation.assumed.append(
                "A function such as WINDOW_SUM with no offsets is assumed to read all rows, not only the "
                "rows up to the current one as RUNNING_SUM does"
            )
        return _gather(function, call, value, _ALL)
    if end is None:
        raise Fault(f"{call.name} needs both offsets or neither.", call.span)
    if isinstance(start.constant, int) and isinstance(end.constant, int) and start.constant > end.constant:
        raise Fault(f"The start of {call.name} lies after its end.", start.span)
    # SQL has no negative offsets, so there is a window for each way in which the two can point.
    ways = list(product(_signs(start, -1), _signs(end, 1)))
    windows = {
        (first, last): _gather(
            function, call, value, f"ROWS BETWEEN {_bound(start, first)} AND {_bound(end, last)}"
        )
        for first, last in ways
        if first <= last
    }
    result = windows[ways[0]] if len(ways) == 1 else _by_signs(windows, start, end)
    return result.with_sql(f"coalesce({result}, 0)") if function == "count" else result


def _by_signs(windows: dict[tuple[int, int], Value], start: Value, end: Value) -> Value:
    """NULL where the start lies after the end. An offset that is NULL counts as 0."""
    cases = " ".join(
        f"WHEN {first} * coalesce({start}, 0) >= 0 AND {last} * coalesce({end}, 0) >= 0 THEN {window.whole}"
        for (first, last), window in windows.items()
    )
    some = next(iter(windows.values()))
    return replace(some.with_whole(f"CASE {cases} END"), may_be_nan=some.may_be_nan)


_RUNNING = {
    "SUM": ("sum", "total"),
    "AVG": ("avg", "mean"),
    "MIN": ("min", "smallest value"),
    "MAX": ("max", "greatest value"),
    "COUNT": ("count", "number of values"),
}
_MOVING = _RUNNING | {"MEDIAN": ("median", "median")} | _SPREADS
for _name, (_function, _noun) in _RUNNING.items():
    _summary = f"The {_noun} from the first row to this one."
    across_rows.add(f"RUNNING_{_name}", _summary, partial(_gather, _function, rows=_SO_FAR))
for _name, (_function, _noun) in _MOVING.items():
    _summary = f"The {_noun} between two offsets, or in the partition."
    across_rows.add(f"WINDOW_{_name}", _summary, partial(_moving, _function))
