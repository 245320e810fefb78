"""The code of every finding, with its meaning for the manual."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator

from builder.model.errors import DefinitionError, suggestion
from builder.model.findings import Code

_reading = partial(Code, remembered=True, about_reading=True)

TOTAL_ROW = _reading(
    "total-row",
    "A row that is labelled as a total and equals the sum of other rows is left out, with a note. A row "
    "that meets only one of these two conditions is kept and raises a question, since sums may count the "
    "same amounts twice.",
)
ROWS_LEFT_OUT = _reading(
    "rows-left-out",
    "Titles, footnotes, blank rows and repeated headers are left out, with a note. It is a question if the "
    "skipped part may hold data, such as rows below a remembered range or further arrays in a JSON file.",
)
SECOND_TABLE = _reading("second-table", "A question: a table below the first one was left out.")
SHEETS_LEFT_OUT = _reading(
    "sheets-left-out",
    "Not all sheets were read. It is a question if nobody chose the sheet and another holds a table with "
    "values, or if the workbook has gained a sheet with the same columns.",
)
HEADER_ROW = _reading(
    "header-row", "A note if a table is read without column names. A question if the names look like data."
)
SHIFTED_ROW = _reading(
    "shifted-row",
    "A question: a row has more cells than the header, or lacks a cell for a number or a date, so its "
    "values may be in the wrong columns. A row that only lacks text at its end is a note.",
)
JOINED_ROWS = _reading("joined-rows", "A question: stray quotes seem to have joined several rows into one.")
HIDDEN_ROWS = _reading("hidden-rows", "A question: rows that the workbook hides or filters out were read.")
BLANK_LABELS = _reading(
    "blank-labels",
    "A question: labels appear only in the first row of their group, as in a pivot table, and the others "
    "are NULL.",
)
MERGED_CELLS = _reading(
    "merged-cells",
    "A label in a merged cell is repeated in each of its rows, and an amount stays in the first row. That "
    "is a note. It is a question if a merged number could be either a label or an amount.",
)
ERROR_CELLS = _reading(
    "error-cells",
    "A question: errors such as #REF!, or formulas without a saved result, became NULL, so they are missing "
    "from sums.",
)
ENCODING = _reading(
    "encoding",
    "The text is not Unicode. It is a question if other code pages fit too, and give other letters.",
)
DECIMAL_MARK = _reading(
    "decimal-mark",
    "A question: numbers such as 1.234 may have a decimal point or a thousands separator, or the columns of "
    "one file use different decimal marks.",
)
DATE_ORDER = _reading(
    "date-order",
    "A question: the data does not show whether the day or the month comes first in dates such as "
    "01/02/2025, so they stay text.",
)
OTHER_CURRENCY = _reading(
    "other-currency",
    "A question: a column has a different currency from other files, or has lost its percent signs. An "
    "answer covers that change, but not later ones.",
    remembered=False,
)
OTHER_DECIMAL_MARK = _reading(
    "other-decimal-mark",
    "A question: a file has a different decimal mark from earlier files, or from the other files in the "
    "upload.",
)
OTHER_DATE_ORDER = _reading(
    "other-date-order",
    "A question: a file has a different date order from earlier files, or from the other files in the "
    "upload.",
)
LOST_DIGITS = _reading(
    "lost-digits",
    "A question: a spreadsheet has shortened long numbers or codes to scientific notation, such as "
    "4.00638E+12.",
)
CODES_AS_NUMBERS = _reading(
    "codes-as-numbers",
    "Cells such as 1.10 and 1.1 become one number. It is a question if they could be codes.",
)
NUMBERS_AS_TEXT = _reading(
    "numbers-as-text",
    "A question: a column of numbers stays text, because of symbols such as (D) or an unknown currency.",
)
DEBIT_SIGN = _reading(
    "debit-sign",
    "A question: amounts marked DR are read as negative. That is right for a bank statement, but wrong "
    "for a ledger.",
)
TWO_DIGIT_YEARS = _reading(
    "two-digit-years", "A question: two-digit years are read as 1969 to 2068, but may be a century earlier."
)
DATES_AS_NUMBERS = _reading(
    "dates-as-numbers",
    "Numbers such as 45719 look like dates that have lost their format. It is a question if the column is "
    "named like a date or held dates before, and otherwise a note.",
)
KEPT_AS_TEXT = _reading(
    "kept-as-text",
    "A note: a column stays text, since its cells differ in type or unit, or have too many digits.",
)
CELLS_CHANGED = _reading(
    "cells-changed",
    "A note: values were changed slightly. Markers such as n/a became NULL, flags or quotes were removed, "
    "numbers in a text column became text, or times were cut to microseconds or read as durations.",
)
INFINITE = _reading("infinite", "A note: a column holds infinite values, which make any sum infinite.")
COLUMN_NAMES = _reading(
    "column-names", "A note: columns were given names, or keep the spelling that the container has."
)
LAYOUT = _reading(
    "layout", "A note about the form of the input, such as one column only, or a file that lacks a column."
)

NEED_ALL_DOCUMENTS = frozenset({KEPT_AS_TEXT.name, COLUMN_NAMES.name})
"""Mixed types and names that collide, which only all documents of a collection together can decide."""


EMPTIED = Code(
    "emptied",
    "An upload or a link left a container without rows. It is a question if the container had rows before.",
)
SHRUNK = Code(
    "shrunk",
    "An upload or a link left less than half of a container's 100 or more rows. The question ends when the "
    "rows are back.",
)
REPEATED_ROWS = Code(
    "repeated-rows",
    "An append that repeats rows of the container is refused. If it repeats a single row, that is a "
    "question. If it repeats a few, and the file itself often has identical rows, that is a note. Rows "
    "repeated among linked files are a question.",
)
REPEATED_KEY = Code(
    "repeated-key",
    "A merge brought a key twice, and every key was unique until then. The question ends when they are "
    "unique again.",
    remembered=True,
)
RENAMED_FILE = Code(
    "renamed-file",
    "Rows are labelled with their file, and a new file is named like a copy or a correction of a stored one. "
    "The question ends when the rows of either file are removed.",
)
SAME_ROWS = Code(
    "same-rows",
    "Rows are labelled with their file, and a new file repeats most rows of a stored one. The question ends "
    "when the rows of either file are removed.",
    remembered=True,
)
BECAME_TEXT = Code(
    "became-text",
    "New rows turned a column of numbers or dates into text, which cannot be added up. It is a question.",
)
ENDS_LINK = Code(
    "ends-link", "An upload or a restore would stop a container from following its source. It is refused."
)
AWAITS_UPLOAD = Code(
    "awaits-upload", "A question: `apply` has created the container without rows. Its first upload ends that."
)
UNFINISHED_FILE = Code(
    "unfinished-file", "A note that a linked file is still being written, and is left for the next refresh."
)
SAME_WORKBOOK = Code(
    "same-workbook",
    "A note that an upload also changes the containers with the workbook's other sheets. It is refused if "
    "one of them cannot be read from it. With this code in `accept`, only the named container changes.",
)
COLUMNS_CHANGED = Code("columns-changed", "A note that an upload added, lost or widened columns.")
LINK_OPTION = Code("link-option", "A note that an option of a link has no effect.")
NO_SNAPSHOT = Code("no-snapshot", "A note that a database cannot run several queries on one snapshot.")
ZONE_DROPPED = Code(
    "zone-dropped", "A question: a database's driver gives times without their zones.", remembered=True
)
RENAMED = Code("renamed", "A note that says where a renamed container's old name is still in use.")
CONVERTED = Code("converted", "A note on how a pickled frame was converted.")
EARLIER_RELEASE = Code("earlier-release", "A note that was stored as a warning by an earlier release.")


_WHEN_NEW = (
    "It is a note when the step is saved, and a question when a later refresh begins to do it, "
    "or does it far more often."
)


_of_step = partial(Code, remembered=True)

JOIN_LOSES_ROWS = _of_step("join-loses-rows", f"A join leaves out rows that have no match. {_WHEN_NEW}")
JOIN_MULTIPLIES = _of_step(
    "join-multiplies",
    f"A join repeats rows that have several matches. {_WHEN_NEW} "
    "A key that repeats on both sides (many-to-many) is a question from the start.",
)
NO_MATCH = _of_step("no-match", f"A lookup or an outer join gives NULL to rows with no match. {_WHEN_NEW}")
KEYS_NEARLY_MATCH = _of_step(
    "keys-nearly-match",
    "Keys of a join or a lookup do not match only because of letter case or spaces. It is a question.",
)
CONVERSION_FAILS = _of_step(
    "conversion-fails",
    f"A `cast` or a formula turns values that do not fit the type into NULL, or cuts fractions. {_WHEN_NEW}",
)
INTEGERS_LOSE_DIGITS = _of_step(
    "integers-lose-digits",
    "A `cast`, a formula or a datasource's `types` turns an integer into a float that cannot hold all its "
    "digits. It is a question.",
)
FORMULA_DATE_ORDER = _of_step(
    "formula-date-order",
    "`DATE` or `DATETIME` reads text that could have the day or the month first, and no row shows that the "
    "month comes first. Or it reads some rows in each order. It is a question.",
)
OFFSET_DROPPED = _of_step(
    "offset-dropped",
    "A formula drops an offset such as `+02:00` from a time, and that changes the time in the reporting "
    "zone or the length of a duration. It is a question.",
)
DATE_PATTERN = _of_step(
    "date-pattern",
    "A pattern of `DATEPARSE` probably mixes up letters, as `yyyy-mm-dd` does, or reads weeks that may be "
    "ISO weeks. It is a question.",
)
SPREADSHEET_DAYS = _of_step(
    "spreadsheet-days",
    "`DATE` or `DATETIME` converts numbers that may be a spreadsheet's dates, which come out two days late. "
    "It is a question.",
)
UNION_LACKS_COLUMN = _of_step(
    "union-lacks-column",
    "One input of a `union` lacks a column, so its rows have NULL there. It is a note when the step is "
    "saved, and a question when another column goes missing later. Names that differ only in letter case "
    "or spaces are a question from the start.",
)
STACKED_AS_TEXT = _of_step(
    "stacked-as-text",
    "A column became text because it is filled from different types. In a `union` it is a question. In an "
    "`unpivot` it is a note when the step is saved, and a question when it begins later.",
)
PIVOT_DROPS_VALUES = _of_step(
    "pivot-drops-values", f"A `pivot` leaves out rows whose value is not among its `columns`. {_WHEN_NEW}"
)
CHECK_FAILS = Code(
    "check-fails",
    "The formula of a `check` step is false for some rows. It is a question, or a note for as many rows as "
    "the step's `allow` says. An answer covers only the present rows.",
)
FORMULA_GIVES_NULL = Code(
    "formula-gives-null", "A formula has no result for some rows, as in a division by zero. It is a note."
)
STEP_DETAIL = Code(
    "step-detail", "A note about a step, such as a pattern that matches no column, or keys of two types."
)
REPLACES_CONTAINER = Code(
    "replaces-container",
    "A recipe has the name of an uploaded or linked container, or a link that of an uploaded one. "
    "It is refused. With this code in `accept` it replaces the container, whose rows stay in its history.",
)
HISTORY_LOSES_COLUMN = _of_step(
    "history-loses-column",
    "The input of a history lacks a column that it had. It is a question, unless you have just removed the "
    "column in the recipe. After the answer, new history rows have NULL there.",
)
HISTORY_SKIPS = Code(
    "history-skips",
    "A note: a history has left out versions of its input that were replaced while they had an open "
    "question, or that its steps could not compute.",
)
FLOW_ASSUMPTION = _of_step(
    "flow-assumption",
    "The import of a Prep flow had to assume what a step means, and the rows depend on that. It is a "
    "question on the imported container until somebody has compared the step with Prep.",
)
FLOW_DETAIL = Code("flow-detail", "A note about how a Prep flow was imported.")


TOTAL_COLUMN = Code(
    "total-column",
    "A metric is the sum of the others. If they are unpivoted, every amount is counted twice, so it is a "
    "question until the column has been published once. Otherwise it is a note. In an `unpivot` step it is "
    "a question until it is answered.",
)
COLUMN_LEFT_OUT = Code(
    "column-left-out",
    "A container has gained a column that looks like the next of a datasource's metrics, such as another "
    "month, and the datasource does not include it. It is a question, also if an `unpivot` step leaves it "
    "out.",
)
METRICS_LOST = Code(
    "metrics-lost",
    "A pattern of unpivoted metrics matches less than half as many columns as are published. It is a "
    "question.",
)
ROUNDED_VALUES = Code(
    "rounded-values",
    "Numbers with fractions have more digits than the float column that they go into. It is a note if the "
    "definition asks for that type. Otherwise the run fails.",
)
BAD_VALUES = Code("bad-values", "A note that values became NULL, as `on_bad_value` allows, or stayed in UTC.")
MISSING_COLUMN = Code(
    "missing-column", "A note that a container lacks a column, and that the definition allows this."
)
MISSING_MAPPING = Code("missing-mapping", "A note that a mapping does not exist yet, so no value is known.")
OUTPUT_COLUMNS = Code(
    "output-columns",
    "A note that output columns differ only in letter case, or that mixed types became text.",
)


COLUMN_CHANGED = Code(
    "column-changed",
    "A published column vanishes or gets another type, so workbooks that use it may break. It is a question "
    "if a column vanishes because new data lacks it, and a note if the definition or a recipe was edited.",
)
OUTPUT_CHANGED = Code(
    "output-changed",
    "A note that the split, the datasource's name or a value of `container_id` is not as published.",
)
REJECTED = Code(
    "rejected-data",
    "A run would publish rows or mapping entries that were rejected. It is a question that only an approver "
    "can answer, and a note if some of the rejected rows have been corrected since.",
)
UNKNOWN_VALUES = Code(
    "unknown-values",
    "A mapping lacks some values. In a `map` step it is a question, and they stay as they are. In a "
    "datasource it is a note that they are published as `Unknown`.",
)
CHECK_WAIVED = Code("check-waived", "A note that a check has failed, and that somebody waived it.")
DEADLINE_PASSED = Code(
    "deadline-passed", "A note that an incomplete period is published because its deadline has passed."
)
CHANGED_SINCE_REVIEW = Code(
    "changed-since-review",
    "A note that a container changed after a run was staged. The run publishes what was reviewed.",
)
ROW_FILTER = Code(
    "row-filter-applied",
    "A note that a new or changed `row_filter` was applied to the live rows while a gate or a rollback held "
    "back new data.",
)
RIGHTS_REVOKED = Code(
    "rights-revoked",
    "A note that revoked rights were removed from the live outputs, while other rows stay as they were.",
)
KEY_NOT_UNIQUE = Code(
    "key-not-unique",
    "A question: a related table has several rows for one key, although `unique` is set. If it is accepted, "
    "Tableau is no longer told that the key is unique.",
)
NO_PARTNER = Code(
    "no-partner",
    "Some rows have no match in a related table. It is a note when the table is first published, and a "
    "question when more keys have no match later. For entitlements it is always a note.",
)
LOOKUP_REPEATS = Code(
    "lookup-repeats",
    "A note: a metric comes from a lookup that gave one value to several rows, so its sum is inflated. A "
    "related table counts each value once.",
)
LETTER_CASE = Code(
    "letter-case",
    "A note: a dimension of a Tableau datasource has values that differ only in letter case, such as "
    "`North` and `NORTH`. They stay apart, although Tableau's own extracts often treat them as one.",
)
CALCULATION_LEFT_OUT = Code(
    "calculation-left-out", "A note that a rollback leaves out a calculation which needs a newer column."
)
NOTICE_DELAYED = Code("notice-delayed", "A note that a mail or a message about the run did not get through.")


WIDER_ACCESS = Code(
    "wider-access",
    "With `grant_groups`, a permission rule in Tableau lets somebody outside a group reach that group's "
    "output. The rule is removed, with a note. If it cannot be removed, or the rules cannot be read, the "
    "run is refused. Accepting it leaves such rules as they are.",
)
FILTER_BYPASS = Code(
    "filter-bypass",
    "A permission rule in Tableau lets somebody bypass the `row_filter`, for example by downloading the "
    "datasource. The rule is removed, with a note. If it cannot be removed, or the rules cannot be read, "
    "the run is refused. Accepting it leaves such rules as they are.",
)
NOT_GRANTED = Code(
    "not-granted",
    "A note: a group could not be given access to its output, because Tableau has no such group or refused.",
)
UNFILTERED_FILE = Code(
    "unfiltered-file",
    "A datasource with a `row_filter` is published to a folder, where whoever can read the files has every "
    "row. It is a question before the first such publish outside the home folder. Inside the home folder it "
    "is a note, and the files are readable by their owner only, unless the code is accepted.",
    remembered=True,
)
UNREACHABLE = Code(
    "unreachable", "A note: one of the destinations in `also` could not be checked for its current contents."
)
UNSECURED_DESTINATION = Code(
    "unsecured-destination",
    "A datasource with a `row_filter` or `entitlements` is to be written as CSV, Excel, Parquet or a "
    "database table, none of which can enforce them. It is refused.",
)
FILTER_CHANGED = Code(
    "filter-changed",
    "A note: the row filter, or a calculation that it uses, was changed in Tableau and is restored; or the "
    "filter is removed because the definition no longer has one.",
)
UNLISTED_GROUP = Code(
    "unlisted-group",
    "A question: a row filter with a branch for each group has none for a new value, so that group would "
    "see no rows. A value that is live without a branch is not asked about again.",
)
EDITED_IN_TABLEAU = Code(
    "edited-in-tableau",
    "The definition changes a calculation, hierarchy or field setting that somebody has also changed in "
    "Tableau. It is a question, or a refusal if it is found only while publishing. It is a note when the "
    "same publish changes the row filter, which must not wait.",
)
MODEL_ADJUSTED = Code(
    "model-adjusted",
    "A note: something in the Tableau model was renamed, moved or removed to fit the columns and the "
    "definition, or the model was sent by another route.",
)
MODEL_BREAKS = Code(
    "model-breaks",
    "A calculation or filter in Tableau needs a column that vanishes, or a parameter that is missing. The "
    "first is a note in the plan, and stops the run. The second is a note.",
)
MODEL_REFUSED = Code(
    "model-refused",
    "Tableau does not accept the definition's model, so the run is refused. Accepting it publishes the rows "
    "without the model's changes, but never without a change to the row filter.",
)
SENT_AGAIN = Code(
    "sent-again", "A note: Tableau did not accept a patch or did not confirm a file, so more data is sent."
)
LEFT_PUBLISHED = Code(
    "left-published",
    "A note: the datasource has another target now, and what it published to the earlier one stays there "
    "until it is unpublished.",
)


UNFINISHED_FILE = Code(
    "unfinished-file",
    "A file in an inbox is only the first part of a copy. One that ends in the middle of a row is refused. "
    "If the rest comes after the first part was loaded, that is a question, which ends with those rows.",
)
ERASES_ENTRIES = Code(
    "erases-entries",
    "A mapping's file would undo what was mapped in the app, or in another way, since the file was exported "
    "or last applied. `apply` is refused.",
)


CODES = {code.name: code for code in list(globals().values()) if isinstance(code, Code)}


def checked_codes(codes: Iterable[str] | str | None) -> list[str]:
    """One code may stand for a list of one."""
    if not isinstance(codes, Iterable | None):
        raise ValueError('Give a list of codes, such as ["total-row"]')
    listed = [codes] if isinstance(codes, str) else [str(code) for code in codes or ()]
    for code in listed:
        if code not in CODES:
            raise ValueError(f"`{code}` is not the code of a finding.{suggestion(code, CODES)}")
    return list(dict.fromkeys(listed))


def require_codes(codes: Iterable[str] | str | None) -> list[str]:
    try:
        return checked_codes(codes)
    except ValueError as error:
        raise DefinitionError(f"{error} Nothing was changed.") from None


Accept = Annotated[list[str], BeforeValidator(checked_codes)]
"""The type of an `accept` field in a definition."""
