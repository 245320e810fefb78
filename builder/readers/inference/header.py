"""Finds where a table starts among the first rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from builder.model import codes as codes
from builder.model.errors import ReadError
from builder.model.reading import MISSING_MARKERS, ReadOptions
from builder.model.types.numbers import CURRENCY_CODES, STORED
from builder.model.wording import count
from builder.readers import limits
from builder.readers.contents import CODE_NAME, NAMED_MONTH, QUESTION_NAME, Grid, Header, Rows, is_value
from builder.readers.reading import Reading, folded, short

_ROWS_SEARCHED, _LEAST_FILLED = 100, 25
_PREAMBLE_ROWS = 5000
_NOTHING = {"", *MISSING_MARKERS}
_DAY = re.compile(rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|{NAMED_MONTH})(?:[ T]\d\d?:.*)?")
_PERIOD = re.compile(rf"(?:19|20)\d\d(?:[-/]?\d\d)?|{_DAY.pattern}")
_SCALE = r"'?000'?s?|1[ ,.']?000(?:[ ,.']?000)?|(?:19|20)\d\d ?= ?100"
_UNIT = re.compile(
    rf"[(\[].*[)\]]|(?:{_SCALE})(?: ?\D+)?|[%$€£] ?(?:k|m|mn|bn|'?000s?)?|(?:{CURRENCY_CODES})(?:[/ ].*)?|"
    r"°[CF]|k?Wh?|[kcm]?m[²³23]?(?:/[sh])?|[km]?g|[tlhs]|ml|min|"
    r"(?i:eur|usd|gbp|kg|km|pcs|units?|count|anzahl|percent|prozent|tonnes|hours|thousands|millions|in .*)"
)
_UNIT_ROW_LABEL = re.compile(r"(?i)-?|units?:?|einheit|unité|unidad|uom")


def find_header(grid: Grid, reading: Reading) -> Header:
    first_rows = _first_rows(grid, max(reading.given.header_row or 0, reading.hints.header_row or 0))
    width = max(map(len, first_rows), default=0)
    limits.check_width(width)
    rows = [[" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in first_rows]
    if not any(map(any, rows)):
        raise ReadError("It is empty.")
    given = reading.given
    if given.header_row and not any(map(any, rows[given.header_row - 1 :])):
        text = f"The table ends before row {given.header_row}, which is given as its first row."
        raise ReadError(text).fixed_by({"header_row": None})
    options = reading.hints.replace(**given.given) if reading.options.verbatim else given
    if grid.header and options.header_row is None and options.header_rows is None:
        return grid.header
    if reading.options.verbatim:
        start = (options.header_row or next(i for i, row in enumerate(rows, 1) if any(row))) - 1
        levels = 1 if options.header_rows is None else options.header_rows
        usual = Counter(len(row) for row in first_rows if any(row)).most_common(1)[0][0]
        return Header(start, levels, _names(rows[start : start + levels], width), usual)
    header = _locate(rows, given)
    if (remembered := _remembered(rows, header, reading)) is not None:
        header = remembered
    elif given.header_rows is None:
        header = _unless_it_is_data(header, rows, reading)
    if given.header_row is None:
        reading.guess("header_row", header.start + 1, f"The table starts in row {header.start + 1}.")
        _report_rows_above(header, rows, reading)
    if given.header_rows is None and header.rows != 1:
        reading.guess("header_rows", header.rows, f"The column names take {header.rows} rows.")
    return _as_wide_as_its_rows(header, first_rows, reading)


def _report_rows_above(header: Header, rows: Rows, reading: Reading) -> None:
    above = {i: row for i, row in enumerate(rows[: header.start]) if any(row) and row[0][:4] != "sep="}
    if not above:
        return
    uncommented = {i: row for i, row in above.items() if not row[0].startswith("#")}
    valued = list(filter(_holds_figures, uncommented.values()))
    example = short(" ".join(filter(None, [*valued, *above.values()][0])).replace(STORED, ""), 60)
    text = (
        f"Left out above the table, which starts in row {header.start + 1}: "
        f"{count(len(above), 'row')} (`{example}`)."
    )
    is_table = any(_filled(row) == _filled(above.get(i + 1, ())) > 2 for i, row in uncommented.items())
    if (valued or is_table) and not reading.chosen("header_row"):
        text += " If they are data or another table, their values are missing from sums."
        fixes = [{"header_row": header.start + 1}, {"header_row": min(above) + 1}]
        reading.add(codes.ROWS_LEFT_OUT.question(text, rows=len(above), fixes=fixes))
    else:
        reading.add(codes.ROWS_LEFT_OUT.note(text, rows=len(above)))


def _holds_figures(row: Sequence[str]) -> bool:
    """Whether a row beside the table has an amount, unlike `Account no,1234`."""
    first, *others = filter(None, row)
    is_detail = first.endswith(":") or first.startswith("#") or (len(others) == 1 and CODE_NAME.search(first))
    return bool(others) and not is_detail and not all(map(is_label, row))


def _first_rows(grid: Grid, offset: int) -> Rows:
    """Enough rows to hold the start of the table, even below a long preamble or many blank rows."""
    wanted = offset + _ROWS_SEARCHED
    while len(rows := grid.first_rows(wanted)) == wanted and sum(map(any, rows[offset:])) < _LEAST_FILLED:
        wanted *= 4
    filled = [row for row in rows[offset:] if any(row) and not row[0].startswith("#")]
    usual = median(map(_filled, filled)) if filled else 0
    if len(rows) < wanted or usual > 2 or (usual == 2 and value_columns(filled[1:])):
        return rows
    more = grid.first_rows(wanted + _PREAMBLE_ROWS)
    is_wider = [_filled(row) > max(usual, 1) and not row[0].startswith("#") for row in more]
    start = next((i for i in range(wanted - 2, len(more) - 1) if is_wider[i] and is_wider[i + 1]), None)
    return rows if start is None else more[: start + _ROWS_SEARCHED]


def _unless_it_is_data(header: Header, rows: Rows, reading: Reading) -> Header:
    """A bank's export often has no names, and its first payment must not become them."""
    first, below = rows[header.end - 1], rows[header.end :]
    if below and (words := _wording(first, below[0], below[1:])):
        text = f"Row {header.end + 1} is read as data, but `{short(words[0])}` is unlike the cells below it."
        fixes = [{"header_rows": header.rows + 1}, {"header_rows": header.rows}]
        reading.add(codes.HEADER_ROW.question(f"{text} It may be part of the header.", rows=1, fixes=fixes))
    if header.rows > 1 and not _is_data(first):
        return header
    if header.rows == 1 and _is_like(first, below):
        text = f"Row {header.end} looks like data, so the table is read without column names."
        reading.add(codes.HEADER_ROW.note(text, fixes=[{"header_rows": 1}]))
        return Header(header.start, 0, [""] * len(header.names))
    above_values = [first[i] for i in value_columns(below) if first[i]]
    recurs = _recurs(first, [row for row in below if row != first])
    has_no_words = bool(above_values) and all(map(is_value, above_values)) and _has_amounts(above_values)
    is_data = _is_data(first) and not all(map(_UNIT.fullmatch, above_values or "?"))
    if is_data or has_no_words or sum(recurs) > 1:
        text = (
            f"Row {header.end} was read as the header, but looks like data. If it is data, that row is "
            "missing from sums."
        )
        fixes = [{"header_rows": header.rows - 1}, {"header_rows": header.rows}]
        reading.add(codes.HEADER_ROW.question(text, rows=1, fixes=fixes))
    return header


def _is_like(row: Sequence[str], below: Rows) -> bool:
    """Whether it has a date where the rows below have dates, or an amount where they have numbers."""
    below = [other for other in below if any(other)]
    if not below:
        return any(map(is_day, row)) and _has_amounts(row)
    columns = [i for i in value_columns(below) if row[i]]
    if not all(is_value(row[i]) or row[i] in MISSING_MARKERS for i in columns):
        return False
    dated = [i for i in columns if any(is_day(other[i]) for other in below[:5])]
    if dated or any(is_day(row[i]) for i in columns):
        return dated == [i for i in columns if is_day(row[i])]
    # Names such as 0.25, 0.5, 0.75 rise from left to right.
    cells = [row[i].lstrip(STORED) for i in columns]
    is_scale = len(cells) > 1 and cells == sorted(cells, key=lambda c: (len(re.split("[.,]", c)[0]), c))
    return any(re.fullmatch(r"-\d.*|\d+[.,]\d+", cell) for cell in cells) and not is_scale


def _as_wide_as_its_rows(header: Header, rows: Rows, reading: Reading) -> Header:
    """A title or a note may have more cells than the table."""
    lengths = Counter(len(row) for row in rows[header.end :] if any(row))
    written = max(map(len, rows[header.start : header.end]), default=0)
    usual = max(lengths, key=lambda n: (lengths[n] * (2 if n == written else 1), n), default=written)
    if usual > written > 0 and any(any(row[written:]) for row in rows[header.end :]):
        text = (
            f"The rows have {usual} cells but the header has {written}, so the values may be in the wrong "
            "columns."
        )
        reading.add(codes.SHIFTED_ROW.question(text))
    return replace(header, names=header.names[: max(usual, written)], usual_cells=usual)


def _remembered(rows: Rows, found: Header, reading: Reading) -> Header | None:
    """The header where earlier options put it, unless this file has the container's columns elsewhere."""
    hints, given = reading.hints, reading.given
    if hints.header_row is None and hints.header_rows is None:
        return None
    known = set(map(folded, reading.before))

    def matches(header: Header) -> int:
        return sum(folded(header.label(i)) in known for i, name in enumerate(header.names) if name)

    if any(map(any, rows[(hints.header_row or 1) - 1 :])):
        header = _locate(rows, hints.replace(**given.given))
        first = rows[min(header.start, len(rows) - 1)]
        if header.rows == 0:
            if any(map(is_value, first)) or not value_columns(rows[header.start + 1 :]):
                return header
        elif matches(header) >= max(matches(found), 1):
            return header
    reading.drop_hint("header_row")
    reading.drop_hint("header_rows")
    return None


def _locate(rows: Rows, options: ReadOptions) -> Header:
    used = [i for i in range(len(rows[0])) if any(row[i] for row in rows)]
    cells = [row[used[0] : used[-1] + 1] for row in rows]
    if options.header_row:
        start = main = options.header_row - 1
    else:
        start = main = _first_full_row(cells)
        while start and options.header_rows != 0 and _groups(cells[start - 1], cells[main]):
            start -= 1
        if options.header_rows == 1 and not _is_data(cells[main]):
            start = main
    if options.header_rows is not None:
        end = start + options.header_rows
    else:
        end = main if start < main and _is_data(cells[main]) else main + 1
        while end < min(len(cells), start + 8) and _continues(cells[end - 1], cells[end], cells[end + 1 :]):
            end += 1
    return Header(start, end - start, _names(rows[start:end], len(rows[0])))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def is_day(cell: str) -> bool:
    return _DAY.fullmatch(cell) is not None


def is_label(cell: str) -> bool:
    return not is_value(cell) or _PERIOD.fullmatch(cell) is not None


def _has_amounts(row: Sequence[str]) -> bool:
    """Years, dates and a run such as 1, 2, 3 can name columns. Other numbers hardly do."""
    others = [cell for cell in row if not is_label(cell)]
    return bool(others) and not _is_run(others)


def _is_run(cells: Sequence[str]) -> bool:
    are_numbers = len(cells) > 1 and all(map(str.isdecimal, cells))
    return are_numbers and all(int(cell) == int(cells[0]) + i for i, cell in enumerate(cells))


def _is_data(row: Sequence[str]) -> bool:
    others = [cell for cell in row if not is_label(cell)]
    are_many = 3 * len(others) >= _filled(row) or (len(others) > 1 and all(map(str.isdecimal, others)))
    return are_many and _has_amounts(row)


def _first_full_row(rows: Rows) -> int:
    counts = [_filled(row) for row in rows]
    widest = max(counts)
    for i, row in enumerate(rows):
        is_full = 2 * counts[i] > widest or (counts[i] == widest - 1 > 0 and not row[0])
        # Names that are fewer than the cells below them are still names when data follows at once.
        heads_data = counts[i] > 0 and widest == 2 and any(map(_is_data, rows[i + 1 : i + 2]))
        if (is_full or heads_data) and not _is_preamble(rows, counts, i):
            return i
    return counts.index(widest)


def _is_preamble(rows: Rows, counts: list[int], i: int) -> bool:
    """Whether a row such as `Exported,2025-06-05` stands above a better candidate for the header."""
    uncommented = (row[0] and not row[0].startswith("#") for row in rows[i + 1 :])
    if rows[i][0].startswith(("# ", "##")) and any(uncommented):
        next_is_data, then_is_data = (any(map(_is_data, rows[j : j + 1])) for j in (i + 1, i + 2))
        goes_on = rows[i + 1][0].startswith("#")
        return not next_is_data and (goes_on or then_is_data or counts[i] < max(counts))
    first_widest = counts.index(max(counts))
    for j in (*range(i + 1, i + 15), max(first_widest, i + 14)):
        if j >= len(rows) - 1 or any(rows[j - 1][2:]):
            return False
        wider, set_off = counts[j] > counts[i], counts[j - 1] == 0
        named = counts[j] > 0 and not any(map(is_value, rows[j][:2])) and all(map(is_label, rows[j]))
        typed_below = any(is_value(b) and not is_value(a) for a, b in zip(rows[j], rows[j + 1], strict=True))
        is_table_so_far = not wider and _is_data(rows[i + 1]) and j - i > 6
        if named and wider + set_off + typed_below >= 2 and not is_table_so_far:
            return True
    return False


def _groups(row: Sequence[str], main: Sequence[str]) -> bool:
    """Whether a row above the main one names groups of columns, rather than being a title."""
    is_pair = row[0] and not any(row[2:]) and main[0]
    is_title = _filled(row) == 1 and len("".join(row)) > 30
    return any(row[1:]) and not is_pair and not is_title and not row[0].startswith("#")


def value_columns(rows: Rows) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    columns = ([c for c in cells if c not in _NOTHING] for cells in zip(*rows[:20], strict=False))
    return [i for i, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]


def _has_import_ids(row: Sequence[str]) -> bool:
    return any(re.match(r"""\{["']ImportId""", cell) for cell in row)


def _is_filler(row: Sequence[str]) -> bool:
    """The line that sqlcmd draws under the names, or the ids that Qualtrics writes there."""
    return re.fullmatch("--+", "".join(row)) is not None or _has_import_ids(row)


def _words_above_values(row: Sequence[str], below: Rows) -> list[str]:
    """Its cells in the columns of numbers and dates, if all are words that do not come again there."""
    words, recurs = {i: row[i] for i in value_columns(below) if row[i]}, _recurs(row, below)
    is_data = any(is_value(cell) or cell in MISSING_MARKERS or recurs[i] for i, cell in words.items())
    return [] if is_data else list(words.values())


def _recurs(row: Sequence[str], below: Rows) -> list[bool]:
    """For each cell, whether it comes again in its column."""
    return [bool(cell) and any(other[i] == cell for other in below) for i, cell in enumerate(row)]


def _wording(names: Sequence[str], row: Sequence[str], below: Rows) -> list[str]:
    """Cells that may be a survey's wording rather than answers: two, or one under a name such as `Q1`.

    Each is a word above numbers, the only question in its column, or a sentence above shorter choices.
    """
    if len(words := _words_above_values(row, below)) > 1:
        return words
    found, recurs = dict.fromkeys(words, 1 + any(map(QUESTION_NAME.fullmatch, names))), _recurs(row, below)
    for i, cell in enumerate(row):
        answers, is_numbered = [other[i] for other in below if other[i]], QUESTION_NAME.fullmatch(names[i])
        if cell == "Response" and not recurs[i]:
            return [cell]
        asks = "?" in cell and not any("?" in answer for answer in answers)
        signs = bool(is_numbered) + (2 * len(set(answers)) <= len(answers))  # With both, two words will do.
        is_longest = cell.count(" ") > max([2 - signs, *(answer.count(" ") for answer in answers)])
        if answers and (asks or (is_longest and signs)):
            found[cell] = 2 if is_numbered else found.get(cell, 1)
    is_answer = any(recurs) or any(is_value(row[i]) for i in value_columns(below))
    return list(found) if sum(found.values()) > 1 and not is_answer else []


def _describes(above: Sequence[str], row: Sequence[str], below: Rows) -> bool:
    """A survey's second row spells the names out, has questions above numbers, or repeats `Response`."""
    spells_out = row[0].lower() != above[0].lower() and folded(row[0]) == folded(above[0]) != ""
    new = Counter(cell for cell, recurs in zip(row, _recurs(row, below), strict=True) if cell and not recurs)
    lacks_id = not row[0] and len(below) > 1 and all(other[0] for other in below[:20] if any(other))
    repeats = new.total() == _filled(row) > len(new) and not set(new) & set(MISSING_MARKERS)
    is_marked = new["Response"] > 1 or "Open-Ended Response" in new or any(map(_has_import_ids, below[:1]))
    return spells_out or is_marked or len(set(_words_above_values(row, below))) > 2 or (lacks_id and repeats)


def _is_numbering(row: Sequence[str], below: Rows) -> bool:
    """Statistical tables number their columns 1, 2, 3 under the names, even those that hold text."""
    cells = [cell.strip("()") for cell in row if cell]
    has_labels = bool(below) and all(other[0] and not is_value(other[0]) for other in below[:3])
    return len(cells) > 2 and cells[0] == "1" and _is_run(cells) and has_labels


def _holds_units(row: Sequence[str], below: Rows) -> bool:
    """Units may be numbers themselves, as in `1000` or `2015=100`. Their row has no label of its own."""
    columns = set(value_columns(below))
    units = [row[i] for i in columns if row[i] not in ("", "-")]
    labels = [cell for i, cell in enumerate(row) if i not in columns]
    is_negative = any(re.fullmatch(r"\([\d.,]*[1-9][\d.,]*\)", unit) for unit in units)
    if not units or is_negative or not all(map(_UNIT.fullmatch, units)):
        return False
    if all(map(is_label, row)) and not any(map(is_value, units)):  # `Roof,in progress` is a row.
        return len(units) > 1 or bool(_UNIT_ROW_LABEL.fullmatch(row[0]) or _UNIT.fullmatch(row[0]))
    always_labelled = bool(labels) and all(other[0] for other in below[:20] if any(other))
    is_told = any(labels) or not all(map(is_value, units)) or (always_labelled and not row[0])
    return is_told and all(map(_UNIT_ROW_LABEL.fullmatch, labels))


def _continues(above: Sequence[str], row: Sequence[str], below: Rows) -> bool:
    """Whether `row` is one more level of the header rather than the first row of data."""
    if _is_filler(row) or _is_numbering(row, below) or _holds_units(row, below):
        return True
    if not any(row) or not all(map(is_label, row)):
        return False
    open_ended = any(row[i] and (not above[i] or above[i] == above[i - 1]) for i in range(1, len(row)))
    unlabelled = row[0] in ("", above[0]) and 2 * sum(bool(r[0]) for r in below[:20]) >= len(below[:20])
    has_words = len(_words_above_values(row, [other for other in below if other != row])) > 1
    return open_ended + unlabelled + has_words > 1 or _describes(above, row, below)


def _names(levels: Rows, width: int) -> list[str | tuple[str, ...]]:
    """A group's name reaches right, as in a merged cell, until a level at or above it starts a new one."""
    levels = [level for level in levels if not _is_filler(level)]
    if len(levels) > 1 and all(levels[0]) and _is_numbering(levels[-1], levels[:1]):
        levels = levels[:-1]
    spread = [[cell.lstrip(STORED) for cell in level] for level in levels]
    for depth, level in enumerate(spread[:-1]):
        for i in range(1, width):
            same_group = all(upper[i] == upper[i - 1] for upper in spread[:depth])
            has_members = all(any(lower[k] for lower in levels[depth + 1 :]) for k in (i - 1, i))
            if not level[i] and same_group and has_members:
                level[i] = level[i - 1]
    blank = ("", "-") if len(levels) > 1 else ("",)
    columns = [tuple(level[i] for level in spread if level[i] not in blank) for i in range(width)]
    columns = [t[:1] if len(set(map(folded, t))) == 1 else t for t in columns]
    return [texts if len(texts) > 1 else "".join(texts) for texts in columns]
