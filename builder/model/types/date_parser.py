"""The one parser of written dates: `25.05.2014`, `1/22/20`, `5 Jan 2025`, `2025-01-05T09:30+01:00`."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.types.columns import ORDERS, DateOrder
from builder.model.types.notations import MONTHS

_FIRST, _LAST = np.array([datetime.min, datetime.max], "datetime64[us]").astype(np.int64)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_RESPELLINGS = (
    (_WEEKDAY, ""),
    (r"(\d)(?:st|nd|rd|th|er)\b", r"\1"),
    (r" (?:de|of) ", " "),
    (r"(\d ?[ap])\. ?m\.", r"\1m"),
    (r"((?:utc|gmt)[-+])(\d(?::\d\d)?)$", r"\10\2"),
    (r"^(\pL+)\.?[ -](\d{1,2}),?[ -](\d{2,4})", r"\2 \1 \3"),
    (r"^(\d{4})[年년] ?(\d+)[月월] ?(\d+)[日일]", r"\1-\2-\3"),
)
_DATE = (
    r"^(?P<first>\d{4}|\d\d?)(?:(?P<gap>[-/]|\. ?)(?P<middle>\d\d?)(?P<gap2>[-/]|\. ?)"
    r"|[-/. ]{0,2}(?P<month>\pL{3,})[-/., ]{0,2})(?P<last>\d{4}|\d\d?)\.?"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
MAYBE_DATE = (
    r"\d[-/.] ?\d\d?[-/.] ?\d|\d[-/. ]{0,2}\pL{3,}[-/., a-z]*\d|\pL{3}\.?[ -]\d\d?[a-z]*,?[ -]\d\d|\d[年년]"
)
"""A quick test that every date passes."""


class Dates:
    """The parts of some cells, as arrays over those cells. What is not a date is valid in no order."""

    def __init__(self, cells: pa.Array | list[str]) -> None:
        text = pc.utf8_lower(cells)
        if pc.any(pc.match_substring_regex(text, r"\pL\pL|[年년]|m\.")).as_py():
            for pattern, replacement in _RESPELLINGS:
                text = pc.replace_substring_regex(text, pattern, replacement)
        found = pc.extract_regex(text, _DATE)
        self._parts = {f.name: pc.fill_null(a, "") for f, a in zip(found.type, found.flatten(), strict=True)}
        self.timed = self._length("hour") > 0
        self.zoned = self._length("zone") > 0
        self.dotted = np.asarray(pc.starts_with(self._parts["gap"], "."))
        nanoseconds = pc.ascii_rpad(self._parts["fraction"], 9, "0").cast(pa.int64()).to_numpy()
        self.too_fine = nanoseconds % 1000 > 0

        hour, minute, second = self._number("hour"), self._number("minute"), self._number("second")
        twelve_hours = self._length("half") > 0
        same_gaps = np.asarray(pc.equal(self._parts["gap"], self._parts["gap2"]))
        self._sound = same_gaps & (hour <= np.where(twelve_hours, 12, 23)) & (minute < 60) & (second < 60)
        hour = np.where(twelve_hours, hour % 12 + 12 * self._is("half", "pm"), hour)
        offset = self._number("zone_hour") * 60 + self._number("zone_minute")
        offset = np.where(self._is("sign", "-"), -offset, offset)
        self._time = ((hour * 60 + minute - offset) * 60 + second) * 10**6 + nanoseconds // 1000

    def read(self, order: DateOrder) -> tuple[np.ndarray, np.ndarray]:
        """Which cells are dates in this order, and their microseconds since 1970."""
        first, middle, last = self._number("first"), self._number("middle"), self._number("last")
        first_length, last_length = self._length("first"), self._length("last")
        named = self._length("month") > 0
        positions = pc.fill_null(pc.index_in(self._parts["month"], pa.array(MONTHS)), -1).to_numpy()
        named_month = np.array([*MONTHS.values(), 0])[positions]

        year_first = (first_length == 4) | ((order == "ymd") & (last_length < 4) & ~named)
        month_first = (order == "mdy") & ~year_first & ~named
        year = np.where(year_first, first, last)
        year_length = np.where(year_first, first_length, last_length)
        year = np.where(year_length == 2, year + np.where(year < 69, 2000, 1900), year)
        month = np.where(named, named_month, np.where(month_first, first, middle))
        day = np.where(year_first, last, np.where(month_first, middle, first))

        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        valid = self._sound & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        valid &= (year_length >= 2) & (year_first | named | (order != "ymd"))
        # `1.2.25` is more likely a version than a date.
        padded = (first_length == 2) & (self._length("middle") == 2) & (last_length == 2)
        valid &= ~self.dotted | (year_length == 4) | padded
        microseconds = days.astype("datetime64[us]").astype(np.int64) + self._time
        return valid & (microseconds >= _FIRST) & (microseconds <= _LAST), microseconds

    def fits(self, *readings: tuple[np.ndarray, np.ndarray]) -> dict[str, np.ndarray]:
        """Which cells are dates in each order, and what else `best_orders` goes by."""
        masks = [mask for mask, _ in readings or map(self.read, ORDERS)]
        valid: dict[str, np.ndarray] = dict(zip(ORDERS, masks, strict=True))
        is_date = np.logical_or.reduce(masks)
        # Only with dashes do people put a two-digit year first.
        year_may_lead = self._is("gap", "-") | (self._length("first") == 4) | (self._length("month") > 0)
        return valid | {"dotted": is_date & self.dotted, "year last": is_date & ~year_may_lead}

    def moments(self, orders: Sequence[DateOrder]) -> list[datetime | None]:
        """Those on which all these orders agree that fit. With no order, those that need none."""
        valid, microseconds = self.read(orders[0] if orders else "dmy")
        # A date needs no order if its year is written in full, and leads or stands beside a month's name.
        is_sure = (self._length("first") == 4) | ((self._length("month") > 0) & ~self.short_year)
        is_sure |= bool(orders)
        for also_valid, others in map(self.read, orders[1:]):
            is_sure &= ~(valid & also_valid & (microseconds != others))
            valid, microseconds = valid | also_valid, np.where(valid, microseconds, others)
        clocks = pa.array(microseconds, pa.timestamp("us"), mask=~(valid & is_sure)).to_pylist()
        return [
            c.replace(tzinfo=UTC) if c and zoned else c for c, zoned in zip(clocks, self.zoned, strict=True)
        ]

    @property
    def short_year(self) -> np.ndarray:
        return (self._length("first") < 4) & (self._length("last") < 4)

    def _length(self, part: str) -> np.ndarray:
        return pc.binary_length(self._parts[part]).to_numpy()

    def _number(self, part: str) -> np.ndarray:
        return pc.ascii_lpad(self._parts[part], 1, "0").cast(pa.int64()).to_numpy()

    def _is(self, part: str, text: str) -> np.ndarray:
        return np.asarray(pc.equal(self._parts[part], text))
