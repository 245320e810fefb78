"""Which character separates the cells of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Collection

from builder.model.errors import ReadError
from builder.readers.findings import Findings
from builder.readers.grid import is_value

NO_SEPARATOR = "\x1f"
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_BADLY_CUT = re.compile(r'[,;|\t](?! )|^"|"$')
"""In prose, a space follows a comma or a semicolon."""


def find_separator(lines: list[str], findings: Findings) -> str:
    filled = [line.strip("\r\n") for line in lines if line.strip()]
    hint = findings.hints.separator
    if declared := re.fullmatch(r'"?sep=([\t -~])"?', filled[0] if filled else ""):
        separator = declared[1]
    elif hint and all(hint in line for line in filled[:10]):
        separator = hint
    elif filled and not set(filled[0]) & set(SEPARATORS) and all(map(_is_one_cell, filled[1:])):
        separator = ""
    else:
        separator = _best_separator([line[:1000] for line in filled], {*SEPARATORS, *(hint or "")})
    if separator != hint:
        findings.drop_hint("separator")
    if not separator:
        return NO_SEPARATOR
    findings.guess("separator", separator, f"Cells are separated by {SEPARATORS.get(separator, separator)}.")
    return separator


def _best_separator(lines: list[str], candidates: Collection[str]) -> str:
    """Empty if none splits a line. `csv.Sniffer` goes wrong below a title, and with short rows."""
    fits = {separator: _fit(lines, separator) for separator in candidates}
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if not fits[best]:
        return ""
    if fits[best] == fits[second]:
        raise ReadError("Its first lines do not show what separates the cells. Set the option `separator`.")
    return best


def _fit(lines: list[str], separator: str) -> float:
    """From 0 to 1. High if it splits most lines, into as many cells each, and the cells look whole."""
    rows = list(csv.reader((line.replace("\0", "") for line in lines), delimiter=separator))
    split = [row for row in rows if len(row) > 1]
    if not split:
        return 0
    agreeing, width = max((times, width) for width, times in Counter(map(len, split)).items())
    cells = [cell.strip() for row in split for cell in row]
    whole = sum(is_value(cell) or not _BADLY_CUT.search(cell) for cell in cells)
    return (agreeing + len(split)) / (2 * len(rows)) * (whole + 1) / (len(cells) + 1) * (1 - 0.5 / width)


def _is_one_cell(line: str) -> bool:
    """Whether any comma in it belongs to a number, or to words such as `Korea, South`."""
    pattern = (
        r"[^,\t]*(?:,\d+|(?:,\d{3})+)?[^,\t]*" if is_value(line) else r"[^,;|\t]*(?:, [^\W\d][^,;|\t]*)*"
    )
    return re.fullmatch(pattern, line) is not None
