"""The one parser of written numbers: `1.234,5`, `(12)`, `$5`, `12 %`, `5.00 DR`, `78115 b`."""

import math
from decimal import Decimal
from string import ascii_letters

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from builder.model.types.columns import DECIMAL_DIGITS, DECIMAL_MARKS, DecimalMark

CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₦₱₫₴₡₲₵₸₭₮₼₾₨฿৳֏៛₿￥￡￦＄"
CURRENCY_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|SEK|NOK|DKK|PLN|CZK|INR|BRL|HUF|RON|BGN|RSD|ISK|TRY|UAH|RUB|KZT|ILS|AED|"
    "SAR|QAR|KWD|EGP|NGN|KES|GHS|ZAR|MXN|ARS|CLP|COP|UYU|NZD|SGD|HKD|TWD|KRW|THB|MYR|IDR|VND|PKR|BDT|LKR|RMB|"
    "kr|zł|Kč|Ft|lei|Rp|Rs|TL|руб|грн|лв|円|元|원"
)
"""Without those that are as likely a word or a name, such as the `PHP` of `PHP 8.1`."""
CURRENCY_SIGN = rf"(?:R|US|AU?|CA?|HK|NZ|MX|NT|S|CN|JP)?[{CURRENCY_SIGNS}]"
STORED = "\uf8f0"
"""Put before a number that a workbook stores as a number, whose point is a decimal point in any locale."""
LARGE = 1e11
"""From here on, a 16th or 17th digit is no noise."""
UNIT = rf"[%{CURRENCY_SIGNS}]|{CURRENCY_CODES}"

CODE = r"^(?:0\d[\d.,]*|\+\d{10,}|\+\d{1,3} \d[\d ]{7,}|\d+E\d+)$"
"""Digits that a number would spoil: `02494`, a phone number, the part number `12E3`."""

_BEFORE = rf"(?:(?:{CURRENCY_SIGN}|Rp|Rs) *|(?:{CURRENCY_CODES}) +)"
_AFTER = rf"(?: ?(?:%|{CURRENCY_SIGN}|{CURRENCY_CODES}))"
_DECORATION = f"+-() %{ascii_letters}{CURRENCY_SIGNS}{CURRENCY_CODES}{STORED}"
DOLLARS = "[$£¥₹]"
"""Currencies that are written with a decimal point."""
DEBIT, CREDIT = r"[\d ]D[Rr]$", r"[\d ]C[Rr]$"
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_DIGITS = {
    ".": r"(?:(?:\d+|[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)" + _EXPONENT,
    ",": r"(?:(?:\d+|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d+)?|,\d+)" + _EXPONENT,
}
_NUMBER = {
    mark: rf"^(?:(?:[-+] ?)?(?:{_BEFORE}?{n}|{n}{_AFTER})|(?:{_BEFORE}|CHF)[-+] ?{n}|% ?{n}|{STORED}.*"
    rf"|[-+]?(?i:inf|infinity)|{_BEFORE}?{n}(?:-| ?[DC][Rr])|{n}-{_AFTER}"
    rf"|\({_BEFORE}?{n}{_AFTER}?\)|{_BEFORE}\({n}\))$"
    for mark, n in _DIGITS.items()
}
_ALL_BUT_THE_UNIT = r"[-+() '’.,]|\d(?:[eE][-+]?\d+)?(?: ?[DC][Rr]$)?"
_ACCOUNTING_ZERO = rf"^([{CURRENCY_SIGNS}]) *-$|^- +([{CURRENCY_SIGNS}])$"
"""How Excel's accounting format writes 0."""
_NO_CENTS = r"(\d[.,])[-–—]{1,2}($| [^\d\s]+$)"
"""`12.-` and `12,– €` are whole amounts, and their dash is no minus sign."""
_SHORTENED = r"(Rs|kr|руб|грн|лв)\. ?"
_DIRECTION_MARKS = "[\u200e\u200f\u061c]"
"""Invisible. Hebrew and Arabic locales write them around amounts."""
_FLAG = r"(?: +[a-z]{1,3}| *(?:\*{1,3}|[†‡¹²³]|\([a-zA-Z]{1,3}\)|\[[a-z0-9]{1,3}\]))$"


def tidy(cells: pa.Array) -> pa.Array:
    """Without outer spaces, and with one kind of space, of digit, of minus sign and of zero."""
    cells = pc.utf8_trim_whitespace(cells)
    if pc.match_substring_regex(cells, "^- |-$|[.,][-–—]").true_count:
        cells = pc.replace_substring_regex(cells, _ACCOUNTING_ZERO, r"\10\2")
        cells = pc.replace_substring_regex(cells, _NO_CENTS, r"\100\2")
    if pc.match_substring_regex(cells, _SHORTENED).true_count:
        cells = pc.utf8_rtrim_whitespace(pc.replace_substring_regex(cells, _SHORTENED, r"\1 "))
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    # Only where it is needed, since NFKC would also turn the footnote of `5¹` into a digit.
    full_width = pc.match_substring_regex(cells, "^[^¹²³⁰-₉①-⑳]*[０-９][^¹²³⁰-₉①-⑳]*$")
    if full_width.true_count:
        cells = pc.if_else(full_width, pc.utf8_normalize(cells, "NFKC"), cells)
    cells = pc.replace_substring_regex(cells, "[\u00a0\u202f\u2009\u2007]", " ")
    cells = pc.replace_substring(pc.replace_substring_regex(cells, _DIRECTION_MARKS, ""), "−", "-")
    return pc.replace_substring_regex(cells, rf"^–( ?[\d.,{CURRENCY_SIGNS}])", r"-\1")


def is_number(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    return pc.match_substring_regex(cells, _NUMBER[mark])


def without_flags(cells: pa.Array) -> pa.Array:
    """`78115 b` as `78115` and `: c` as `:`. The `kr` of `5 kr` is no flag."""
    flagged = pc.match_substring_regex(cells, rf"^[^a-zA-Z]*[\d:%]{_FLAG}")
    if not pc.any(flagged).as_py():
        return cells
    flagged = pc.and_not(flagged, pc.match_substring_regex(cells, f" (?:{CURRENCY_CODES})$"))
    return pc.if_else(flagged, pc.replace_substring_regex(cells, _FLAG, ""), cells)


def fits(cells: pa.Array) -> dict[str, pa.Array]:
    """Which cells are numbers under each mark, have a value that depends on it, and have each unit."""
    masks = {f"number{mark}": is_number(cells, mark) for mark in DECIMAL_MARKS}
    any_number, both = pc.or_(*masks.values()), pc.and_(*masks.values())
    either = pc.and_(both, pc.match_substring_regex(cells, f"^[^{STORED}]*[.,][^{STORED}]*$"))
    masks |= {"either": either, "either comma": pc.and_(either, pc.match_substring(cells, ","))}
    signed = cells.filter(pc.and_(any_number, pc.match_substring_regex(cells, UNIT)))
    units = pc.unique(pc.replace_substring_regex(signed, _ALL_BUT_THE_UNIT, "")).to_pylist()
    return masks | {f"unit {unit}": pc.and_(any_number, pc.match_substring(cells, unit)) for unit in units}


def read(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    """Tidy cells written as `-1234.5`, and NULL for what is no number."""
    return plain(pc.if_else(is_number(cells, mark), cells, None), mark)


def plain(numbers: pa.Array, mark: DecimalMark) -> pa.Array:
    """Cells that `is_number` accepts, written as `-1234.5`. Percentages become fractions."""
    digits = bare = pc.utf8_trim(numbers, _DECORATION)
    for separator in (" ", "'", "’", "," if mark == "." else "."):
        digits = pc.replace_substring(digits, separator, "")
    if mark == ",":
        digits = pc.if_else(pc.starts_with(numbers, STORED), bare, pc.replace_substring(digits, ",", "."))
    digits = pc.if_else(pc.match_substring_regex(numbers, "[nN][fF]"), "inf", digits)
    percent = pc.fill_null(pc.match_substring(numbers, "%"), False)
    if pc.any(percent).as_py():
        fractions = [format(Decimal(text).scaleb(-2), "f") for text in digits.filter(percent).to_pylist()]
        digits = pc.replace_with_mask(digits, percent, pa.array(fractions, pa.string()))
    negative = pc.match_substring_regex(numbers, rf"^\D*[-(]|-\D*$|{DEBIT}")
    return pc.if_else(negative, pc.binary_join_element_wise("-", digits, ""), digits)


def digits_needed(plain_numbers: pa.Array) -> tuple[int, int]:
    """The most digits before and after the point in numbers such as `-1234.50`, without idle zeros."""
    parts = pc.extract_regex(plain_numbers.drop_null(), r"^-?0*(?P<whole>\d*)\.?(?P<fraction>\d*?)0*$")
    if parts.null_count:  # An exponent, or infinity.
        return DECIMAL_DIGITS + 1, 0
    whole, fraction = (pc.max(pc.binary_length(part)).as_py() or 0 for part in parts.flatten())
    return whole, fraction


def float_loses(number: str) -> bool:
    """Whether a float loses written digits. A 16th or 17th digit of a small number is a float's own noise."""
    value = float(number)
    if value == 0 or math.isinf(value):
        return Decimal(number) != value
    if len(number) <= 15 or "e" in number.lower():
        return False
    is_long = abs(value) >= LARGE or len(number.replace(".", "").strip("-0")) > 17
    return is_long and Decimal(repr(value)) != Decimal(number)


def float_would_round(plain_numbers: pa.Array, floats: pa.Array) -> bool:
    """Whether `float_loses` any of them. Only the few that it may are tried."""
    lengths = pc.binary_length(plain_numbers)
    suspects = []
    values = np.asarray(floats)
    if (extreme := (values == 0) | np.isinf(values)).any():
        suspects += pc.unique(plain_numbers.filter(pa.array(extreme))).to_pylist()
    if (pc.max(lengths).as_py() or 0) > 15:
        large = pc.and_(pc.greater(lengths, 15), pc.greater_equal(pc.abs(floats), LARGE))
        long = plain_numbers.filter(pc.greater(lengths, 18))
        long = long.filter(pc.greater(pc.binary_length(pc.ascii_trim(long, "-0.")), 17))
        long = long.filter(pc.match_substring_regex(long, r"[1-9](?:\.?\d){16,}\.?[1-9]"))
        suspects += pa.concat_arrays([long, plain_numbers.filter(large)]).to_pylist()
    return any(map(float_loses, suspects))
