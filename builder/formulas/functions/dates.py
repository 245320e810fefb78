"""Date functions."""

from functools import partial

from builder.formulas.calls import Call, DateOrMoment, Family, Moment, Number, Text
from builder.formulas.functions.numbers import as_integer
from builder.formulas.moments import LONGEST_DAYS, in_calendar, warn_of_offsets_between
from builder.formulas.values import Value, constant, instant_of, of_instant

family = Family("Dates")

WEEKDAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]
_MONDAY = WEEKDAYS.index("monday")

# Each part, and how many of it a day holds at most.
_PARTS = {
    "year": 1 / 365,
    "quarter": 1 / 90,
    "month": 1 / 28,
    "week": 1 / 7,
    "dayofyear": 1,
    "day": 1,
    "weekday": 1,
    "hour": 24,
    "minute": 24 * 60,
    "second": 24 * 60 * 60,
    "iso-year": 1 / 364,
    "iso-quarter": 1 / 91,
    "iso-week": 1 / 7,
    "iso-weekday": 1,
}
_MICROSECONDS = {"hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}
"""The parts that are as long when the clocks change as at any other time."""
_AS_UNIT = {"dayofyear": "day", "weekday": "day", "iso-weekday": "day", "iso-week": "week"}


def _part(call: Call, part: Value) -> str:
    return call.word(part, "date part", _PARTS)


def _first_day(call: Call, part: str, week_start: Value | None) -> int:
    """The day on which weeks start, with Sunday as 0."""
    if week_start is None and part == "week":
        call.compilation.assumed.append("Weeks are assumed to start on Sunday")
    asked = 0 if week_start is None else WEEKDAYS.index(call.word(week_start, "day of the week", WEEKDAYS))
    return _MONDAY if part.startswith("iso-") else asked


def _days(count: str) -> str:
    return f"to_days(CAST({count} AS INTEGER))"


def _into_week(date: str, first_day: int) -> str:
    return f"((dayofweek({date}) + {7 - first_day}) % 7)"


def _week_start(date: str, first_day: int) -> str:
    return f"(date_trunc('day', {date}) - {_days(_into_week(date, first_day))})"


def _iso_year_start(year: str) -> str:
    return f"date_trunc('week', make_date({year}, 1, 4))"


def _iso_quarter(date: str) -> str:
    """A quarter has 13 weeks, and a 53rd week belongs to the fourth."""
    return f"(CASE WHEN week({date}) = 53 THEN 4 ELSE (week({date}) + 12) // 13 END)"


def _iso_quarters(date: str) -> str:
    return f"(isoyear({date}) * 4 + {_iso_quarter(date)} - 1)"


def _iso_quarter_start(quarters: str) -> str:
    return f"({_iso_year_start(f'{quarters} // 4')} + {_days(f'{quarters} % 4 * 91')})"


def _number(part: str, date: str, first_day: int) -> str:
    match part:
        case "week":
            days_before = _into_week(f"date_trunc('year', {date})", first_day)
            return f"((dayofyear({date}) - 1 + {days_before}) // 7 + 1)"
        case "weekday":
            return f"(dayofweek({date}) + 1)"
        case "iso-quarter":
            return _iso_quarter(date)
    name = {"iso-year": "isoyear", "iso-week": "week", "iso-weekday": "isodow"}.get(part, part)
    return f"{name}({date})"


def _start(part: str, date: str, first_day: int) -> str:
    match _AS_UNIT.get(part, part):
        case "week":
            return _week_start(date, first_day)
        case "iso-year":
            return _iso_year_start(f"isoyear({date})")
        case "iso-quarter":
            return _iso_quarter_start(_iso_quarters(date))
        case unit:
            return f"date_trunc('{unit}', {date})"


def _instant_of_start(part: str, moment: Value) -> str:
    """In microseconds. Hours start by the clock, since some zones are half an hour from their neighbours."""
    instant, length = f"epoch_us({instant_of(moment)})", _MICROSECONDS[part]
    clock = f"epoch_us({moment})" if part == "hour" else instant
    return f"({instant} - ({clock} % {length} + {length}) % {length})"


@family
def datepart(call: Call, part: Text, date: Moment, week_start: Text | None = None) -> Value:
    """A part of the date, as an integer. Week 1 holds 1 January, and Sunday is weekday 1."""
    name = _part(call, part)
    return Value(_number(name, date.sql, _first_day(call, name, week_start)), "integer")


@family
def datename(call: Call, part: Text, date: Moment, week_start: Text | None = None) -> Value:
    """A part of the date, as text. Months and weekdays have their English names."""
    number = datepart(call, part, date, week_start)
    names = {
        "month": f"monthname({date})",
        "weekday": f"dayname({date})",
        "iso-week": f"printf('%02d', {number})",
    }
    return Value(names.get(_part(call, part), f"CAST({number} AS VARCHAR)"), "string")


@family
def datetrunc(call: Call, part: Text, date: DateOrMoment, week_start: Text | None = None) -> Value:
    """The start of the year, month or other part in which the date lies, as a datetime."""
    name = _part(call, part)
    start = _start(name, date.to("datetime").sql, _first_day(call, name, week_start))
    if date.type == "date" and name in ("month", "year"):  # Over twice as fast as date_trunc.
        start = f"{date} - CAST({'day' if name == 'month' else 'dayofyear'}({date}) - 1 AS INTEGER)"
    return Value(f"CAST({start} AS TIMESTAMP)", "datetime")


@family
def datediff(call: Call, part: Text, start: Moment, end: Moment, week_start: Text | None = None) -> Value:
    """How many boundaries of the part lie between two dates: from 31 December to 1 January is one year."""
    name = _part(call, part)
    first_day = _first_day(call, name, week_start)
    if name in _MICROSECONDS:
        if start.instant or end.instant:
            passed = f"{_instant_of_start(name, end)} - {_instant_of_start(name, start)}"
            return Value(f"(({passed}) // {_MICROSECONDS[name]})", "integer")
        warn_of_offsets_between(call, start, end)
    since, until = _start(name, start.sql, first_day), _start(name, end.sql, first_day)
    match _AS_UNIT.get(name, name):
        case "week":
            sql = f"date_diff('day', {since}, {until}) // 7"
        case "iso-year":
            sql = f"isoyear({end}) - isoyear({start})"
        case "iso-quarter":
            sql = f"{_iso_quarters(end.sql)} - {_iso_quarters(start.sql)}"
        case unit:
            sql = f"date_diff('{unit}', {since}, {until})"
    return Value(f"({sql})", "integer")


@family
def dateadd(call: Call, part: Text, count: Number, date: Moment) -> Value:
    """The date moved by so many parts, as a datetime. A month after 31 January is the last of February."""
    name = _part(call, part)
    count = as_integer(call, count, "trunc")
    most = int(LONGEST_DAYS * _PARTS[name])
    computable = f"{count} BETWEEN -{most} AND {most}"
    if date.instant and name in _MICROSECONDS:
        moved = f"make_timestamptz(epoch_us({date.instant}) + {count} * {_MICROSECONDS[name]})"
        return in_calendar(call, of_instant(moved), computable, count)
    if name in ("iso-year", "iso-quarter"):
        quarters = f"({_iso_quarters(date.sql)} + {count} * {4 if name == 'iso-year' else 1})"
        sql = f"({_iso_quarter_start(quarters)} + ({date} - {_start('iso-quarter', date.sql, _MONDAY)}))"
    else:
        sql = f"({date} + INTERVAL ({count}) {_AS_UNIT.get(name, name)})"
    return in_calendar(call, Value(sql, "datetime"), computable, count)


@family
def now(call: Call) -> Value:
    """The date and time at which the recipe is computed."""
    call.compilation.uses_clock = True
    return constant(call.compilation.scope.now.replace(tzinfo=None, microsecond=0))


@family
def today(call: Call) -> Value:
    """The date on which the recipe is computed."""
    call.compilation.uses_clock = True
    return constant(call.compilation.scope.now.date())


def _shorthand(part: str, call: Call, date: Moment) -> Value:
    return datepart(call, constant(part), date)


for _name in "year", "quarter", "month", "week", "day", "iso-year", "iso-quarter", "iso-week", "iso-weekday":
    family.add(_name.replace("-", "").upper(), f"`DATEPART('{_name}', date)`.", partial(_shorthand, _name))
