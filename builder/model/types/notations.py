"""How a text column writes its numbers and dates. All its cells settle that together, never one part."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from builder.model.types.columns import (
    DECIMAL_MARKS,
    NUMERIC,
    ORDERS,
    Column,
    DateOrder,
    DecimalMark,
    StoredColumn,
    TypeName,
)

# English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTH_NAMES = (
    "jan january januar jän jänner janv janvier ene enero gen gennaio januari janeiro",
    "feb february februar févr février febrero febbraio februari fev fevereiro",
    "mar march mär märz mrz mars marzo mrt maart março",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio mei maio",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)
MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_SIGNS = {"EUR": "€", "GBP": "£", "USD": "$", "US$": "$", "¤": "$", "JPY": "¥", "INR": "₹", "BRL": "R$"}


@dataclass(frozen=True)
class Notation:
    """With several marks or orders, a cell is read only if all that fit it give the same value."""

    marks: tuple[DecimalMark, ...] = ()
    """With none, the mark is a point, and `1,234` is in doubt."""
    orders: tuple[DateOrder, ...] = ()
    """With none, only dates that need no order are read."""
    currencies: tuple[str, ...] = ()
    """Amounts in several are not read, since sums would mix them."""
    sides: bool = False
    """Whether `5 DR` is read as -5."""
    flags: bool = False
    """Whether `78115 b` is read as 78115."""
    letters: bool = True
    """Whether any number with letters beside it is read, such as `5 CAD`."""


PLAIN = Notation()


def notation_of(column: Column, wanted: TypeName | None = None) -> Notation:
    """From what its uploads settled and its cells show. With `wanted`, only what matters to that type."""
    counts = column.shown if isinstance(column, StoredColumn) else {}
    if not counts and not column.written:  # As for each of thousands of metrics.
        return PLAIN
    shown = Counter(counts)
    marks = [mark for mark in DECIMAL_MARKS if mark in column.written]
    # The point is what programs write, so `1.234` alone needs no word.
    if len(best := best_marks(shown)) == 1 or shown["number."] > shown["either"]:
        marks = [mark for mark in DECIMAL_MARKS if mark in (*marks, *best)]
    orders = [order for order in ORDERS if order in column.written]
    if any(shown[order] for order in ORDERS) and not set(orders) & set(best_orders(shown)):
        orders = [order for order in ORDERS if order in (*orders, *best_orders(shown))]
    if wanted and wanted not in NUMERIC:
        return Notation(orders=tuple(orders)) if wanted in ("date", "datetime") else PLAIN
    return Notation(
        marks=() if marks == ["."] and not shown["either comma"] else tuple(marks),
        orders=() if wanted else tuple(orders),
        currencies=tuple(sorted({currency(unit) for unit in cells_by(shown, "unit")} - {"%"})),
        sides="sides" in column.written,
        flags="flags" in column.written,
    )


def best_marks(counts: Counter[str]) -> list[DecimalMark]:
    """The decimal marks under which most cells are numbers."""
    most = max(counts[f"number{mark}"] for mark in DECIMAL_MARKS)
    return [mark for mark in DECIMAL_MARKS if counts[f"number{mark}"] == most]


def best_orders(counts: Counter[str]) -> list[DateOrder]:
    """The orders in which most cells are dates. Nobody writes month.day.year with points."""
    possible = [order for order in ORDERS if order != "ymd" or not counts["year last"]]
    most = max(counts[order] for order in possible)
    best = [order for order in possible if counts[order] == most]
    return ["dmy"] if "dmy" in best and counts["dotted"] == most else best


def cells_by(counts: Mapping[str, int], kind: str) -> dict[str, int]:
    """How many cells have each `unit`, which is a percent or currency sign, or are each `symbol`."""
    return {key.removeprefix(f"{kind} "): n for key, n in counts.items() if key.startswith(f"{kind} ")}


def currency(sign: str) -> str:
    """The same for `EUR` as for `€`."""
    return _SIGNS.get(sign, sign)
