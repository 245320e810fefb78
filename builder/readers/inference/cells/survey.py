"""Counts what the cells of one chunk of a text column could be. The chunks' counts add up to the column's."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.findings import Finding
from builder.model.reading import Guess
from builder.model.types import numbers
from builder.model.types.casting import FALSE, TRUE, exact_numbers
from builder.model.types.columns import DECIMAL_MARKS, ORDERS, Column
from builder.model.types.date_parser import MAYBE_DATE, Dates
from builder.model.types.numbers import CREDIT, DEBIT, DOLLARS, STORED
from builder.readers.reading import Reading

Counts = Counter[str]
"""Cells by what they could be.

- `filled`, of which `marker` stand for no value (`lettered marker` if like `NA` or `**`),
  `code` are codes, `address` IP addresses, `boolean` and `yes`, `no` are such words.
- For each decimal mark: `number.`, of which `fraction.` are not whole; `flagged.`; `rounded.` and `huge.`
  if a float or an integer would not hold one. `either` are numbers whose value depends on the mark,
  and `either comma` those of them that are written with a comma.
  `stored fraction` are a workbook's own numbers that are not whole.
  `typed.` counts the chunks that `survey` has turned into floats with that mark.
- `unit %`, `unit €` and so on; `infinite`; `symbol (D)` and so on; `pair` like `2` or `3,1`; `choices` rise.
- For each order of a date: `dmy`; and `dmy≠mdy` for those whose value depends on it.
  `timed`, `zoned`, `dotted`, `too fine`, `short year`, and `year last` where the year cannot come first.
  `dmy ahead` and `dmy far ahead` have a short year, and lie in the future or over ten years into it.
  `dmy old` have a full year before 1969.
- The keys of `_PATTERNS` and of `_count_code_signs`.
"""

_Typed = tuple[Counts, pa.Array]
_Way = Callable[[pa.Array], _Typed | None]
_PROBE = 24
_LETTER = np.zeros(256, bool)
"""Bytes that start a letter in UTF-8. Currency signs and full-width digits start with C2, E2 or EF."""
_LETTER[[*range(0x41, 0x5B), *range(0x61, 0x7B), *range(0xC3, 0xE2), *range(0xE3, 0xEF)]] = True
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<zone>Z|[-+]\d\d:\d\d)?)?")
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_WORKBOOK_NUMBER = re.compile(rf"-?\d+|{STORED}.*")
_GROUPED = {
    mark: rf"^-?(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)(?:[{mark}]\d+)?$" for mark, other in (".,", ",.")
}
_PERCENTAGE = r"^-?(?:0|[1-9]\d{0,6})(?:\.\d{1,8})?%$"
"""With no more digits than a float holds."""
_ONLY_A_POINT = r"\.(?:\d\d?$|\d{4})|^-?(?:0|\d{4,})\."
_ADDRESS = r"^(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}$"
_PAIR = r"^(?:\d\d?|[12]?\d,[1-9]\d?)$"
_CHOICES = "^(?:1?[0-9]|(?:10|1?[1-9]),1[0-9]|" + "|".join(f"{n},[{n + 1}-9]" for n in range(1, 9)) + ")$"
_SYMBOL = r"^(?:[!-/:-@^~†‡•·]{1,9}|[(\[<][A-Za-z]{1,4}[)\]>]|[xX]|[kKnN][./] ?[A-Za-z]\.?|[<>] ?[\d.,]+%?)$"
_EITHER_MARK = r"^-?(?:\d+|[1-9]\d{0,2}\.\d{3})$"


class Surveyed:
    """A column with the counts of all its cells, and the ways to report on it."""

    def __init__(self, name: str, counts: Counts, reading: Reading) -> None:
        self.name, self.counts, self.reading = name, counts, reading
        self.values = counts["filled"] - counts["marker"]
        self.numbers = max(counts["number."], counts["number,"])
        self.dates = max(counts[order] for order in ORDERS)
        self.is_mostly_text = 2 * max(self.numbers, self.dates) < self.values
        self.before = reading.before.get(name)
        self.keep_as_text = reading.with_columns("text_columns", name)

    def tell(self, finding: Finding) -> None:
        self.reading.in_column(self.name, finding)

    def ask(self, question: Finding) -> None:
        """No figure depends on the odd number or date in a column of text."""
        if not self.is_mostly_text:
            self.tell(question)

    def guess(self, text: str, option: str = "text_columns", value: str | None = None) -> None:
        self.reading.guess_in_column(self.name, Guess(option=option, value=value, text=text))


def is_prose(cells: pa.Array, markers: Sequence[str]) -> bool:
    """Whether a column starts with so much text that it is text whatever the rest holds."""
    probe = cells.drop_null()[:_PROBE]
    if sum(any(map(str.isalpha, cell)) for cell in probe.to_pylist()) <= _PROBE // 2:
        return False
    counts = _by_pattern(probe, markers, strip_flags=True)
    values = sum(counts[key] for key in ("marker", "boolean", "yes", "no", "number.", "number,", *ORDERS))
    return counts["filled"] - values > _PROBE // 2


def survey(cells: pa.Array, markers: Sequence[str], strip_flags: bool, prose: bool) -> _Typed:
    """The chunk's counts, and the chunk itself: typed if it is plain numbers, percentages or ISO dates.

    Plain chunks and prose are recognised from their bytes, because patterns are ten times slower.
    """
    filled = cells.drop_null() if cells.null_count else cells
    if not len(filled):
        return Counter(), pa.nulls(len(cells))
    if prose:
        others = filled.filter(pa.array(~_wordy(filled)))
        return _by_pattern(others, markers, strip_flags) + Counter(filled=len(filled) - len(others)), cells
    probe = [cell for cell in filled[:_PROBE].to_pylist() if cell not in markers]
    found = _plain(cells, filled, way, markers) if probe and (way := _plain_way(probe)) else None
    return found or (_by_pattern(filled, markers, strip_flags), cells)


def _wordy(cells: pa.Array) -> np.ndarray:
    """Which cells start with a letter or have more than three, and so are hardly numbers or dates."""
    data, starts, _ = _bytes(cells)
    wordy = _LETTER[data[starts]]
    return wordy if wordy.all() else wordy | (np.add.reduceat(_LETTER.take(data), starts, dtype=np.uint8) > 3)


def _bytes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells' bytes, and where each cell starts and ends."""
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1, cells.offset * 4)
    relative = edges - edges[0] if edges[0] else edges
    return np.frombuffer(data, np.uint8)[edges[0] : edges[-1]], relative[:-1], relative[1:]


def _plain(cells: pa.Array, filled: pa.Array, way: _Way, markers: Sequence[str]) -> _Typed | None:
    counts = Counter(filled=len(filled))
    data, _, ends = _bytes(filled)
    if ((data.take(ends - 1) - ord("0")) > 9).any() or any(marker[-1:].isdigit() for marker in markers):
        # A spreadsheet's errors are left for the slower way, which lists them.
        cells = without_markers(cells, [marker for marker in markers if not marker.startswith("#")])
        counts["marker"] = cells.null_count - (len(cells) - len(filled))
    return (counts + found[0], found[1]) if (found := way(cells)) else None


def _plain_way(probe: list[str]) -> _Way | None:
    """What a chunk's first cells suggest. The way itself gives None unless all the others agree."""
    if all(map(_PLAIN_NUMBER.fullmatch, probe)):
        return partial(_plain_numbers, probe=probe)
    if all(re.match(_PERCENTAGE, cell) for cell in probe):
        return partial(_plain_percentages, probe=[cell[:-1] for cell in probe])
    if all(map(_WORKBOOK_NUMBER.fullmatch, probe)):
        return _workbook_numbers
    lists = _PAIR if any(map(str.isdecimal, probe)) else _CHOICES
    for mark, pattern in () if all(re.match(lists, cell) for cell in probe) else _GROUPED.items():
        shows_mark = any(re.search(rf"[{mark}](?:\d\d?|\d{{4,}})$", cell) for cell in probe)
        if shows_mark and all(re.match(pattern, cell) for cell in probe):
            return partial(_marked_numbers, mark=mark)
    return iso_dates if all(map(_ISO.fullmatch, probe)) else None


def _codes(filled: pa.Array) -> int:
    """How many cells have a leading zero."""
    data, starts, ends = _bytes(filled)
    zeros = starts[(data.take(starts) == ord("0")) & (ends - starts > 1)]
    return int((data[zeros + 1] != ord(".")).sum())


def _floats(cells: pa.Array) -> pa.Array | None:
    """None unless all are written as `-1234.5` or `1e-3`, and a float holds them."""
    data, _, _ = _bytes(filled := cells.drop_null())
    if data.max() > ord("9") and ((data > ord("9")) & (data != ord("e"))).any():
        return None
    if _codes(filled) or (data.min() <= ord("+") and pc.starts_with(filled, "+").true_count):
        return None
    try:
        typed = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return None if numbers.float_would_round(cells, typed) else typed


def _marked_numbers(cells: pa.Array, mark: str) -> _Typed | None:
    """Such as `1234,5`, `1.234,5` or `1,234.5`, where the first cells have settled the mark."""
    data, _, ends = _bytes(filled := cells.drop_null())
    other = "," if mark == "." else "."
    if data.max() > ord("9") or (data.take(ends - 1) == ord(mark)).any():
        return None
    if (data == ord(other)).any():
        if pc.match_substring_regex(filled, _GROUPED[mark]).false_count:
            return None
        cells = pc.replace_substring(cells, other, "")
    if mark == ",":
        *layout, written = cells.buffers()
        pointed = pa.py_buffer(written.to_pybytes().replace(b",", b"."))
        cells = pa.Array.from_buffers(cells.type, len(cells), [*layout, pointed], offset=cells.offset)
    if (typed := _floats(cells)) is None:
        return None
    counts = Counter({f"number{mark}": len(filled), f"fraction{mark}": len(filled), f"typed{mark}": 1})
    return counts + (_count_code_signs(filled) if mark == "." else Counter()), typed


def _workbook_numbers(cells: pa.Array) -> _Typed | None:
    """A workbook's own fractions, among whole numbers. No mark changes their values."""
    stored, pointed = pc.starts_with(cells, STORED), pc.match_substring(cells, ".")
    if not stored.equals(pointed) or (typed := _floats(pc.ascii_ltrim(cells, STORED))) is None:
        return None
    keys = [key + mark for key in ("number", "fraction") for mark in DECIMAL_MARKS]
    counts = dict.fromkeys(keys, len(cells) - cells.null_count) | {"stored fraction": stored.true_count}
    return Counter(counts), typed


def _plain_numbers(cells: pa.Array, probe: list[str]) -> _Typed | None:
    data, starts, ends = _bytes(filled := cells.drop_null())
    size = len(filled)
    if data.max() <= ord("9") and data.min() >= ord("-") and not (data == ord(".")).any():
        if codes := _codes(filled):
            counts = Counter({"code": codes, "number.": size - codes, "number,": size - codes})
            return (counts, cells) if data.min() >= ord("0") else None
        try:
            typed = cells.cast(pa.int64())
            rounded = int((ends - starts).max() > 15 and pc.max(pc.abs_checked(typed)).as_py() > 2**53)
        except pa.ArrowInvalid:
            return None
        return Counter({"number.": size, "number,": size, "rounded.": rounded, "rounded,": rounded}), typed
    if (typed := _floats(cells)) is None:
        return None
    counts = Counter({"number.": size, "fraction.": size, "typed.": 1})
    settled = any(re.search(_ONLY_A_POINT, cell) for cell in probe)
    if not settled and not pc.match_substring_regex(filled, _EITHER_MARK).false_count:
        counts.update({"number,": size, "either": size})
        counts += _count_spellings(filled, ("whole", "hundreds", "ungrouped", "group ends in 0", "unround"))
    zeros = ends[(data.take(ends - 1) == ord("0")) & (ends - starts > 3)]
    if (data[zeros - 3] == ord(".")).any():
        is_uneven = (data[ends - 2] == ord(".")).any()
        counts += _count_code_signs(filled) if is_uneven else Counter(padded=1)
    return counts, typed


def _plain_percentages(cells: pa.Array, probe: list[str]) -> _Typed | None:
    is_plain = not pc.match_substring_regex(cells, _PERCENTAGE).false_count
    if not is_plain or (found := _plain_numbers(pc.ascii_rtrim(cells, "%"), probe)) is None:
        return None
    counts = found[0]
    counts["unit %"] = counts["fraction."] = counts["number."]
    counts["fraction,"], counts["typed."] = counts["number,"], 1
    # Dividing by 100 would round a second time.
    return counts, pc.replace_substring(cells, "%", "e-2").cast(pa.float64())


def iso_dates(cells: pa.Array) -> _Typed | None:
    """The cells as dates or datetimes, if all are ISO 8601 like the first."""
    filled = cells.drop_null()
    first = _ISO.fullmatch(filled[0].as_py())
    if first is None or pc.min(filled).as_py() < "0001":
        return None
    kind = pa.timestamp("us", "UTC" if first["zone"] else None) if first["time"] else pa.date32()
    try:
        typed = cells.cast(kind)
    except pa.ArrowInvalid:
        return None
    keys = [*ORDERS, *["timed"] * bool(first["time"]), *["zoned"] * bool(first["zone"])]
    return Counter(dict.fromkeys(keys, len(filled))), typed


def is_marker(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    return pc.is_in(cells, pa.array(markers, pa.string()))


def without_markers(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    return pc.if_else(found, None, cells) if (found := is_marker(cells, markers)).true_count else cells


def _by_pattern(filled: pa.Array, markers: Sequence[str], strip_flags: bool) -> Counts:
    counts: Counts = Counter()
    if not len(filled):
        return counts
    distinct = pc.value_counts(filled)
    cells, weights = numbers.tidy(distinct.field(0)), distinct.field(1).to_numpy()

    def add(key: str, mask: pa.Array | np.ndarray) -> None:
        counts[key] += int(weights[np.asarray(mask)].sum())

    present = pc.not_equal(cells, "")
    unflagged = numbers.without_flags(cells)
    marker = pc.and_(present, is_marker(unflagged if strip_flags else cells, markers))
    add("filled", present)
    add("marker", marker)
    add("lettered marker", pc.and_(marker, pc.or_(pc.utf8_is_alpha(cells), pc.starts_with(cells, "*"))))
    lower = pc.ascii_lower(cells)
    add("boolean", pc.and_not(pc.is_in(lower, pa.array(TRUE + FALSE)), marker))
    add("yes", pc.and_not(pc.equal(lower, "yes"), marker))
    add("no", pc.and_not(pc.equal(lower, "no"), marker))
    symbols = pc.and_not(pc.match_substring_regex(cells, _SYMBOL), marker)
    for symbol in cells.filter(symbols)[:_PROBE].to_pylist():
        add(f"symbol {symbol}", pc.equal(cells, symbol))

    keep = pc.and_not(pc.match_substring_regex(lower, r"\d|^[-+]?inf"), marker)
    cells, unflagged, weights = cells.filter(keep), unflagged.filter(keep), weights[np.asarray(keep)]
    if not len(cells):
        return counts
    code = pc.match_substring_regex(unflagged, numbers.CODE)
    flagged = pc.not_equal(cells, unflagged)
    fitting = {key: pc.and_not(mask, code) for key, mask in numbers.fits(unflagged).items()}
    for key, mask in fitting.items():
        add(key, mask)
    add("code", code)
    for key, pattern in ("pair", _PAIR), ("choices", _CHOICES), ("address", _ADDRESS):
        add(key, pc.match_substring_regex(cells, pattern))
    add("stored fraction", pc.and_(pc.starts_with(cells, STORED), pc.match_substring(cells, ".")))
    for mark in DECIMAL_MARKS:
        mask = fitting[f"number{mark}"]
        add(f"flagged{mark}", pc.and_(mask, flagged))
        if mask.true_count:
            counts += _sizes(numbers.plain(unflagged.filter(mask), mark), mark)
    any_number = pc.or_(fitting["number."], fitting["number,"])
    counts += _count_spellings(unflagged.filter(any_number)) + _count_code_signs(cells)

    if not any_number.false_count:  # Spares the pattern for dates, which is slow to compile.
        return counts
    keep = pc.match_substring_regex(cells, MAYBE_DATE)
    cells, weights = cells.filter(keep), weights[np.asarray(keep)]
    if len(cells):
        for key, mask in _date_masks(Dates(cells)).items():
            add(key, mask)
    return counts


def _sizes(plain: pa.Array, mark: str) -> Counts:
    floats = plain.cast(pa.float64())
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(plain, "-"))
    counts = Counter({"infinite": pc.is_inf(floats).true_count, f"fraction{mark}": whole.false_count})
    counts[f"rounded{mark}"] = int(numbers.float_would_round(plain, floats))
    counts[f"huge{mark}"] = exact_numbers(plain.filter(whole), Column(name="", type="integer")).null_count
    return counts


def _date_masks(found: Dates) -> dict[str, np.ndarray]:
    readings = {order: found.read(order) for order in ORDERS}
    masks = found.fits(*readings.values())
    any_order = np.logical_or.reduce([masks[order] for order in ORDERS])
    for one, other in combinations(ORDERS, 2):
        (valid, values), (also_valid, other_values) = readings[one], readings[other]
        masks[f"{one}≠{other}"] = valid & also_valid & (values != other_values)
    for order, (valid, microseconds) in readings.items():
        days_ahead = microseconds // (86_400 * 10**6) - (date.today() - date(1970, 1, 1)).days
        masks[f"{order} ahead"] = valid & found.short_year & (days_ahead > 0)
        masks[f"{order} far ahead"] = valid & found.short_year & (days_ahead > 3653)
        masks[f"{order} old"] = valid & (microseconds < -366 * 86_400 * 10**6)
    traits = {"timed": found.timed, "zoned": found.zoned, "too fine": found.too_fine}
    traits["short year"] = found.short_year
    return masks | {key: mask & any_order for key, mask in traits.items()}


_PATTERNS = {
    "whole": r"^\D*[1-9]\d{0,2}\D*$",
    "hundreds": r"^\D*[1-9]\d\d\D*$",
    "ungrouped": r"^\D*\d{4,}\D*$",
    "group ends in 0": r"[.,]\d\d0\D*$",
    "unround": r"^[^.,]*$|[.,]\d\d[1-9]\D*$",
    "dollars": DOLLARS,
    "one digit": r",\d$",
    "no half": r",[^5]$",
    "ten": r",10$",
    "debit": DEBIT,
    "credit": CREDIT,
    "unsided": r"[1-9][^Rr]*$",
    "shortened": r"^[1-9](?:[.,]\d{1,5})?E\+(?:1\d|2[01])$",
    "other fraction": r"[.,]\d+$|[eE]-|[eE]\+?(?:0?\d|2[2-9]|[3-9]\d|\d{3})$",
}


def _count_spellings(cells: pa.Array, keys: Iterable[str] = _PATTERNS) -> Counts:
    """How many of these numbers are spelled in each of these ways."""
    return Counter({key: pc.match_substring_regex(cells, _PATTERNS[key]).true_count for key in keys})


def _count_code_signs(cells: pa.Array) -> Counter[str]:
    """Signs that cells such as `1.10` are codes: `padded` if it is there, `uneven` if so is `1.2`, `twins` if
    so is `1.1`, `amounts` if so is `1.05` or `1.75`, and else `outline` if so is `1.1` or `1.9`."""
    distinct = pc.unique(cells)
    if not len(padded := distinct.filter(pc.match_substring_regex(distinct, r"^\d+\.[1-9]0$"))):
        return Counter()
    short = distinct.filter(pc.match_substring_regex(distinct, r"^\d+\.\d$"))
    tenths = padded.filter(pc.ends_with(padded, ".10"))
    neighbours = pa.concat_arrays([pc.replace_substring(tenths, ".10", other) for other in (".1", ".9")])
    could_be_outline = not pc.match_substring_regex(distinct, r"^-|\.0\d|\.[3-9]\d").true_count
    signs = {
        "padded": True,
        "amounts": not could_be_outline,
        "uneven": len(short),
        "twins": pc.is_in(pc.utf8_slice_codeunits(padded, 0, -1), short).true_count,
        "outline": could_be_outline and pc.is_in(neighbours, short).true_count,
    }
    return Counter(key for key, found in signs.items() if found)
