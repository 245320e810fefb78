"""How a text file writes its cells: the separator, the quotes, and what is wrapped around them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.readers import limits
from builder.readers.contents import ROW_COUNT, is_value
from builder.readers.files import scratch_file, written
from builder.readers.reading import Reading, short

NO_SEPARATOR = "\x1f"
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_BADLY_CUT = re.compile(r'[,;|\t](?! )|^"|"$')
"""In prose, a space follows a comma or a semicolon."""
_LINE_BYTES = 4 * 2**20
_HEAD_CHARACTERS = 2**16
_SAMPLE_LINES = 60
_PREAMBLE_LINES = 5000
_ALIGNED_GAP = re.compile(r" {2,}")
_RULE = re.compile(r"[\s|+:╞-╪┌-┼]*+[-=─═]{2}[-=\s|+:─-╬]*")
_BAR, _SPACED_BAR = re.compile("[|│]"), re.compile(r"(?<!\S)\||\|(?!\S)")
_PAGE_TITLE = re.compile(r"(\d\d[./]\d\d[./]\d{4}\s+[^\d\s]\D*?)\s+1\s*\n\t\D*")
"""SAP starts each page of a list with the day, the title and the page. Its rows start with a tab."""
TOO_LONG = (
    f"is longer than the limit of {limits.CELL_BYTES // 2**20} MB a cell and {_LINE_BYTES // 2**20} MB a row"
)

csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))


def _separator(lines: list[str], reading: Reading) -> str:
    if not reading.is_one_column:
        return reading.given.separator or _find_separator(lines, reading)
    found = [separator for separator in SEPARATORS if all(separator in line for line in lines)]
    if lines and found and not reading.given.separator:
        text = (
            "Each line was read as one column, as in an earlier upload, but every line contains "
            f"{SEPARATORS[found[0]]}, which may be the delimiter."
        )
        reading.add(codes.LAYOUT.note(text, fixes=[{"separator": found[0]}]))
    return NO_SEPARATOR


def _find_separator(lines: list[str], reading: Reading) -> str:
    filled = [line.strip("\r\n") for line in lines if line.strip()]
    hint, columns = reading.hints.separator, reading.before.keys() - {reading.options.source_column}
    # A separator that does not occur is a flow's way to read lines.
    kept_lines_whole = reading.options.verbatim and len(columns) == 1
    if declared := re.fullmatch(r'"?sep=([\t -~])"?', filled[0] if filled else ""):
        separator = declared[1]
    elif hint and (all(hint in line for line in filled[:10]) or kept_lines_whole):
        separator = hint
    elif filled and not set(filled[0]) & set(SEPARATORS) and all(map(_is_one_cell, filled[1:])):
        separator = ""
    else:
        separator = _best_separator([line[:1000] for line in filled], {*SEPARATORS, *(hint or "")})
    if separator != hint:
        reading.drop_hint("separator")
    if not separator:
        return NO_SEPARATOR
    reading.guess("separator", separator, f"Cells are separated by {SEPARATORS.get(separator, separator)}.")
    return separator


def _best_separator(lines: list[str], candidates: Collection[str]) -> str:
    """Empty if none makes a table. `csv.Sniffer` goes wrong below a title, and with short rows."""
    splits = {separator: _Split(lines, separator) for separator in candidates}
    # One comma somewhere in a column of remarks makes no table.
    tables = {separator: each for separator, each in splits.items() if len(each.rows) > 1 or 1 in each.rows}
    fits = {key: each.fit for key, each in tables.items() if not any(map(each.is_within, tables.values()))}
    best = sorted(separator for separator, fit in fits.items() if fit == max(fits.values()))
    if len(best) > 1:
        fixes = ({"separator": separator} for separator in best)
        raise ReadError("The delimiter cannot be detected from its first lines.").fixed_by(*fixes)
    return best[0] if best else ""


class _Split:
    """The rows that one separator makes of some lines, by their numbers."""

    def __init__(self, lines: list[str], separator: str) -> None:
        rows = list(csv.reader((line.replace("\0", "") for line in lines), delimiter=separator))
        self.rows = {number: row for number, row in enumerate(rows, 1) if len(row) > 1}
        widths = Counter(map(len, self.rows.values()))
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        self.even = {number for number, row in self.rows.items() if len(row) == width}
        cells = [cell.strip() for row in self.rows.values() for cell in row]
        whole = sum(is_value(cell) or not _BADLY_CUT.search(cell) for cell in cells)
        share = (len(self.even) + len(self.rows)) / (2 * len(rows) or 1)
        self.fit = share * (whole + 1) / (len(cells) + 1) * (1 - 0.5 / width)
        """From 0 to 1. High if it splits most lines, into as many cells each, and the cells look whole."""

    def is_within(self, other: "_Split") -> bool:
        """As with a column of lists: the other splits the same lines evenly, and a header above them too."""
        return self.rows.keys() <= other.even and min(other.even) < min(self.rows)


def _is_one_cell(line: str) -> bool:
    """Whether any comma in it belongs to a number, or to words such as `Korea, South`."""
    pattern = (
        r"[^,\t]*(?:,\d+|(?:,\d{3})+)?[^,\t]*" if is_value(line) else r"[^,;|\t]*(?:, [^\W\d][^,;|\t]*)*"
    )
    return re.fullmatch(pattern, line) is not None


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file and its dialect."""

    path: Path
    separator: str
    quote: str | None
    has_text_formulas: bool = False
    """Whether it writes cells as `="02494"`, so that a spreadsheet keeps their zeros."""
    is_trimmed: bool = False
    """Whether the only spaces that are left around its cells stood inside quotes."""

    def parse(self, lines: Iterable[str], **options: bool) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, quotechar=self.quote, **options)  # type: ignore[arg-type]

    def records(self, **options: bool) -> Iterator[tuple[list[str], list[str]]]:
        """Each with its lines. This is slow. Refuses a quote that swallows the rows after it."""
        taken: list[str] = []
        lines = (taken.append(line) or line for line in _lines(self.path))  # type: ignore[func-returns-value]
        row = 1
        try:
            for record in self.parse(lines, **options):
                if len(taken) > 1 or '\\"' in taken[0] or (record and record[-1].endswith(("\n", "\r"))):
                    next(self.parse(taken, strict=True, **options))
                yield record, list(taken)
                taken.clear()
                row += 1
        except csv.Error as error:
            if len(taken) == 1 and "limit" in str(error):
                raise ReadError(f"Row {row:,} {TOO_LONG}.") from None
            raise ReadError(
                f"Row {row:,} (`{short(taken[0].strip(), 60)}`) opens a quote that is not closed properly."
            ).fixed_by({"quote": "backslash" if '\\"' in taken[0] else "none"}) from None


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        while line := file.readline(_LINE_BYTES):
            if len(line) == _LINE_BYTES:
                raise ReadError(f"A line {TOO_LONG}.")
            yield line


def with_dialect(path: Path, reading: Reading) -> TextFile:
    """The file itself, or a copy in the plain dialect that Arrow parses."""
    lines = _sample(path)
    quote = {"'": "'", "none": None}.get(reading.options.quote or "", '"')
    if quote == '"' and not reading.is_one_column and _are_wrapped(lines):
        text = "Each line is wrapped in quotes, as if it were one cell. These quotes were removed."
        reading.add(codes.CELLS_CHANGED.note(text))
        records = TextFile(path, NO_SEPARATOR, '"').records()
        path = written(("".join(record) + "\n" for record, _ in records), reading.stack)
        lines = _sample(path)
    if not (reading.is_one_column or reading.options.verbatim) and (split := _ruled(lines, reading)):
        return _printed(path, split, reading.stack)
    file = TextFile(path, _separator(lines, reading), quote)
    if reading.options.quote == "backslash":
        # Other backslashes stay, as in the marker `\N`, which a parser's escape character would spoil.
        pieces = (line.split("\\\\") for line in _lines(path))
        doubled = ("\\".join(part.replace('\\"', '""') for part in parts) for parts in pieces)
        file = replace(file, path=written(doubled, reading.stack))
    quoted_spaces = (f"{quote} " in line or f" {quote}" in line for line in _lines(file.path))
    if reading.options.verbatim and quote and file.separator != " " and any(quoted_spaces):
        file = _trimmed_outside_quotes(file, reading.stack)
    elif not reading.options.verbatim and _is_lined_up(lines, file.separator):
        file = _copy(([c.strip() for c in row] for row, _ in file.records()), file.separator, reading.stack)
    elif file.separator == " " or _is_padded(lines, file.separator):
        file = _copy((row for row, _ in file.records(skipinitialspace=True)), file.separator, reading.stack)
    elif file.separator == NO_SEPARATOR and not reading.is_one_column:
        file = _split_at_spaces(file, lines, reading)
    with file.path.open(encoding="utf-8-sig", errors="replace") as opened:
        head = opened.read(_HEAD_CHARACTERS)
    if file.quote:
        _note_lost_quotes(file, head, reading)
    return replace(file, has_text_formulas='="' in head)


def _sample(path: Path) -> list[str]:
    """Lines of the table itself, even if a long preamble stands above it."""
    lines, size = [], 0
    for line in islice(filter(str.strip, _lines(path)), _PREAMBLE_LINES):
        lines.append(line)
        if (size := size + len(line)) > 4 * _HEAD_CHARACTERS and len(lines) >= _SAMPLE_LINES:
            break
    first = lines[:_SAMPLE_LINES]
    if len(lines) > len(first):
        usual = max(_usual_count(first, separator) for separator in SEPARATORS)
        table = [line for line in lines[-10:] if not line.startswith("#")]
        for separator in SEPARATORS:
            if (later := _usual_count(table, separator)) > usual:
                return [line for line in lines if line.count(separator) == later][:_SAMPLE_LINES]
    return first


def _usual_count(lines: list[str], separator: str) -> int:
    """How often most of these lines have the separator, comments aside; 0 if they do not agree."""
    counts = Counter(line.count(separator) for line in lines if not line.startswith("#"))
    return next((times for times, agreeing in counts.items() if 2 * agreeing > len(lines)), 0)


def _are_wrapped(lines: list[str]) -> bool:
    """A spreadsheet that opened a file as one column saves each whole line in quotes."""
    wrapped = [match[1] for line in lines if (match := re.fullmatch(r'"((?:[^"]|"")*+)"\s*', line))]
    if len(wrapped) < max(len(lines), 2):
        return False
    inner = [re.sub('"".*?""', "", line) for line in wrapped]
    return any(_usual_count(inner, gap) == inner[0].count(gap) > 0 for gap in SEPARATORS)


def _ruled(lines: list[str], reading: Reading) -> Callable[[str], list[str]] | None:
    """How to split the lines of a table that has a rule below its names, as SAP and SQL shells print it."""
    if title := _PAGE_TITLE.fullmatch("".join(lines[:2])):
        reading.guess("separator", None, "Cells are separated by tabs. The pages' titles count as blank.")
        return lambda line: [] if line.startswith(title[1]) else line.split("\t")
    pairs = (pair for pair in pairwise(lines[:20]) if _RULE.fullmatch(pair[1]))
    for names, rule in pairs if reading.given.separator in (None, "|") else ():
        is_framed = _BAR.match(names.lstrip())
        if is_framed or (_BAR.search(names) and re.search(r"[+┼]| \| ", rule + names)):
            reading.guess("separator", None, "Cells are separated by bars. Other lines count as blank.")
            return _within_frame if is_framed else _SPACED_BAR.split if " | " in names else _BAR.split
        starts = [dashes.start() for dashes in re.finditer(r"[-=]+", rule)][1:]
        if starts and not rule.strip("-= \r\n") and "".join(_cut(starts, names)[len(starts) :]).strip():
            reading.guess("separator", None, "A line of dashes gives the widths of the columns.")
            return partial(_cut, starts)
    return None


def _printed(path: Path, split: Callable[[str], list[str]], stack: ExitStack) -> TextFile:
    """A table that was printed for people, without its rules and its padding."""
    rows = ([] if _RULE.fullmatch(line) else split(line) for line in _lines(path))
    return _copy(([cell.strip() for cell in row] for row in rows), "\t", stack)


def _within_frame(line: str) -> list[str]:
    """A line without bars stands outside the frame, as each page's title does."""
    return _BAR.split(re.sub(r"^\s*[|│]|[|│]\s*$", "", line)) if _BAR.search(line) else []


def _cut(starts: list[int], line: str) -> list[str]:
    """A title or a count of rows runs across the gaps between the columns."""
    if re.match(ROW_COUNT, line) or any(line[start - 1 : start].strip() for start in starts):
        return _ALIGNED_GAP.split(line.strip())
    return [line[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True)]


def _split_at_spaces(file: TextFile, lines: list[str], reading: Reading) -> TextFile:
    """Columns that are lined up with spaces, as reports and terminals print them."""
    filled = [line.strip() for line in lines if line.strip("-= \r\n")]
    widths = {len(_ALIGNED_GAP.split(line)) for line in filled}
    if len(filled) > 1 and len(widths) == 1 and widths != {1}:
        reading.guess("separator", None, "Cells are lined up with spaces.")
        return _printed(file.path, lambda line: _ALIGNED_GAP.split(line.strip()), reading.stack)
    reading.guess("separator", None, "Each line is one cell.")
    words = [line.split() for line in filled]
    is_table = len({len(row) for row in words}) == 1 and all(any(map(is_value, row[1:])) for row in words[1:])
    is_aligned = 2 * sum(map(bool, map(_ALIGNED_GAP.search, filled))) > len(filled)
    if len(filled) > 1 and (is_aligned or (is_table and not any(map(is_value, filled)))):
        text = "Each line is read as one column, though spaces seem to separate its cells."
        reading.add(codes.LAYOUT.note(text, fixes=[{"separator": " "}]))
    return file


def _note_lost_quotes(file: TextFile, head: str, reading: Reading) -> None:
    """Parsers read `"Best" seller` as `Best seller`. Searching the whole file for that would be slow."""
    quote, gap = file.quote, re.escape(file.separator)
    cell = re.compile(rf"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}([^{gap}\r\n]*)|[^{gap}\r\n]+")
    if found := next((match for match in cell.finditer(head) if (match[1] or "").strip()), None):
        text = (
            f"Cells such as `{short(found[0], 60)}` have text after their closing quote, so their quotes "
            "were removed."
        )
        reading.add(codes.CELLS_CHANGED.note(text, fixes=[{"quote": "none"}]))


def _trimmed_outside_quotes(file: TextFile, stack: ExitStack) -> TextFile:
    """As Prep reads it. Arrow does not tell which cells were quoted."""
    gap, quote = re.escape(file.separator), file.quote
    edge = re.compile(rf"(?:(?<! ) +)?(^|[{gap}\r\n]|\Z) *({quote}(?:[^{quote}]|{quote}{quote})*+{quote})?")
    records = ("".join(lines) for _, lines in file.records(skipinitialspace=True))
    path = written((edge.sub(r"\1\2", record) for record in records), stack)
    return replace(file, path=path, is_trimmed=True)


def _is_lined_up(lines: list[str], separator: str) -> bool:
    """Whether the names are padded to the width of the dashes below them, as a SQL shell pads all cells."""
    names, rule = (line.strip("\r\n").split(separator) for line in [*lines, "", ""][:2])
    return any(name.endswith(" ") for name in names) and rule == ["-" * len(name) for name in names]


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether a space follows every separator, as in `a, "b, c"`."""
    split = [line for line in lines if separator in line]
    gaps = re.findall(re.escape(separator) + r"([^\r\n])", re.sub(r'"[^"]*"', '"', "".join(split)))
    return 2 * len(split) > len(lines) and set(gaps) - {'"'} == {" "}


def _copy(rows: Iterable[list[str]], separator: str, stack: ExitStack) -> TextFile:
    copy = TextFile(scratch_file(stack), separator, '"')
    with copy.path.open("w", encoding="utf-8", newline="") as to:
        csv.writer(to, delimiter=separator).writerows(rows)
    return copy
