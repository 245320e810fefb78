"""Conversions that a formula asks for."""

from builder.formulas.calls import Anything, Call, Moment, Text, Whole
from builder.formulas.errors import Fault
from builder.formulas.functions.numbers import as_integer
from builder.formulas.functions.table import Family
from builder.formulas.moments import (
    DAY_ZERO,
    LONGEST_DAYS,
    TIME_ONLY_DAY,
    add_days,
    days_between,
    in_calendar,
)
from builder.formulas.patterns.dates import parse_dates
from builder.formulas.reading_dates import read_moment, starts_with_day
from builder.formulas.values import MOMENTS, Value
from builder.model.types.columns import NUMERIC

family = Family("Conversions")

_SECONDS_A_DAY = 86_400
_NUMBER = r"'\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?\s*'"
_PLAIN_NUMBER = r"'\s*[-+]?\d+(\.\d*)?\s*'"


@family
def str_(call: Call, value: Anything) -> Value:
    """The value as text. Dates are `2025-03-01`, booleans `1` and `0`, and a whole float has no point."""
    if value.type == "boolean":
        return Value(f"CAST(CAST({value} AS INTEGER) AS VARCHAR)", "string")
    if value.type == "float":  # Adding zero turns -0.0 into 0.0.
        return Value(rf"regexp_replace(CAST({value} + 0e0 AS VARCHAR), '\.0$', '')", "string")
    return Value(f"CAST({value} AS VARCHAR)", "string")


@family
def int_(call: Call, value: Anything) -> Value:
    """The value as an integer, cut towards zero. A date gives the days since 1 January 1900."""
    if value.type == "string":
        # Digits never pass through a float, which would change those beyond the fifteenth.
        exact = f"TRY_CAST(split_part({value}, '.', 1) AS BIGINT)"
        other = f"TRY_CAST(trunc({_read_float(value)}) AS BIGINT)"
        sql = f"CASE WHEN regexp_full_match({value}, {_PLAIN_NUMBER}) THEN {exact} ELSE {other} END"
        return call.converted(value, Value(sql, "integer"), "INT gave NULL for text that is not an integer")
    if value.type in MOMENTS:
        return days_between(DAY_ZERO.to("date"), value.to("date"))
    return as_integer(call, value, "trunc") if value.type in NUMERIC else value.to("integer")


@family
def float_(call: Call, value: Anything) -> Value:
    """The value as a float. A date gives the days since 1 January 1900."""
    if value.type == "string":
        number = Value(_read_float(value), "float")
        return call.converted(value, number, "FLOAT gave NULL for text that is not a number")
    return days_between(DAY_ZERO, value) if value.type in MOMENTS else value.with_sql(value.sql).to("float")


@family
def datetime(call: Call, value: Anything) -> Value:
    """The value as a datetime. Text such as `3/4/2025` has the month first, unless it cannot."""
    if value.type == "boolean":
        raise Fault(f"{call.name} cannot convert a boolean.", value.span)
    if value.type in NUMERIC:
        return add_days(call, DAY_ZERO, value)
    if value.type != "string":
        return value.to("datetime")
    moment = call.converted(value, read_moment(value), f"{call.name} gave NULL for text that is not a date")
    call.doubt(
        f"{call.name} read some text with the day first, but puts the month first wherever that fits. "
        "DATEPARSE reads every row alike",
        f"{starts_with_day(value)} AND {moment} IS NOT NULL",
        value,
    )
    return moment


@family
def date(call: Call, value: Anything) -> Value:
    """As DATETIME, without the time of day. A number counts days from 1 January 1900."""
    return datetime(call, value).to("date")


@family
def isdate(call: Call, value: Anything) -> Value:
    """Whether DATE can read the text."""
    if value.type == "string":
        return Value(f"({read_moment(value)} IS NOT NULL)", "boolean")
    return Value(f"({value} IS NOT NULL)" if value.type in MOMENTS else "FALSE", "boolean")


@family
def dateparse(call: Call, pattern: Text, text: Anything) -> Value:
    """Text as a datetime, read by a pattern such as `'dd/MM/yyyy HH:mm'`."""
    if text.type in MOMENTS:
        return text.to("datetime")
    text = str_(call, text)
    moment = parse_dates(call, pattern, text)
    return call.converted(
        text, moment, f"DATEPARSE gave NULL for text that does not fit `{pattern.constant}`"
    )


@family
def makedate(call: Call, year: Whole, month: Whole, day: Whole) -> Value:
    """A date from its parts. A day past the month's end runs on into the next month."""
    months = f"to_months(CAST(({year} - 1) * 12 + {month} - 1 AS INTEGER))"
    made = Value(f"CAST(DATE '0001-01-01' + {months} + to_days(CAST({day} - 1 AS INTEGER)) AS DATE)", "date")
    computable = f"abs({year}) < 10000 AND abs({month}) < 120000 AND abs({day}) < {LONGEST_DAYS}"
    return in_calendar(call, made, computable, year)


@family
def maketime(call: Call, hour: Whole, minute: Whole, second: Whole) -> Value:
    """A time of day, as a datetime on 30 December 1899. Minutes and seconds past 59 carry over."""
    total = f"(({hour} * 60 + {minute}) * 60 + {second})"
    time = Value(f"(DATE '{TIME_ONLY_DAY}' + to_seconds({total} % {_SECONDS_A_DAY}))", "datetime")
    return call.only_if(f"{total} >= 0", time, "MAKETIME gave NULL for a negative time", hour)


@family
def makedatetime(call: Call, date: Anything, time: Moment) -> Value:
    """The day of the first, at the time of day of the second."""
    return Value(f"({datetime(call, date).to('date')} + CAST({time} AS TIME))", "datetime")


def _read_float(text: Value) -> str:
    """DuckDB alone would also read `inf` and `1_000`."""
    number = f"TRY_CAST({text} AS DOUBLE)"
    return f"CASE WHEN regexp_full_match({text}, {_NUMBER}) AND isfinite({number}) THEN {number} END"
