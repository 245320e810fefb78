"""Dimension values that differ only in letter case. Tableau's own extracts often treat those as one."""

from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from builder.model.codes import LETTER_CASE
from builder.model.definitions.datasource import MAIN_TABLE
from builder.model.definitions.layout import OutputColumn
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.findings import MOST_EXAMPLES, Finding
from builder.model.wording import count, listing
from builder.pipeline import keys
from builder.pipeline.candidate import Candidate
from builder.pipeline.destinations import has_hyper
from builder.pipeline.staging.slices import Slice

_MOST_VALUES = 50_000
"""A column with more holds ids or free text, by which nobody groups."""
_MOST_REMEMBERED_BYTES = 16_000
"""For a table. They let a patch compare its values with the live ones without reading those."""
_NO_VALUES = pa.array([], pa.string())


def checked(candidate: Candidate) -> tuple[Candidate, list[Finding]]:
    """The candidate with the values that its manifest is to remember, and a note for each such column."""
    runtime, live = candidate.attempt.runtime, candidate.planned.live
    if not has_hyper(runtime, candidate.datasource):
        return candidate, []
    tables, findings, is_first = {}, [], not (live and has_hyper(runtime, live.inputs.datasource))
    for name, table in candidate.tables.items():
        known = table.base.tables[MAIN_TABLE].values if table.base else {}
        texts = [c for c in table.stage.layout.having("dimension", "variable") if c.type == "string"]
        values, new = {}, [*chain(*table.stage.slices().values())] if is_first else table.added
        for column, arrived in _arrived(table, new, [] if name == ENTITLEMENTS else texts).items():
            earlier = pa.array(known.get(column, []), pa.string())
            present = pc.unique(pa.concat_arrays([earlier, arrived]))
            if _twins(present) > _twins(earlier):
                # Both lists may have values that no row has.
                present = pc.unique(keys.counted(table.stage, [column])["0"]).drop_null()
                findings += _notes(table.stage.layout.column(column), present)
            if column in known or is_first or not table.base:
                values[column] = present
        tables[name] = replace(table, values=_remembered(values))
    main = tables.pop(MAIN_TABLE)
    return replace(main, related=tables), findings


def _arrived(table: Candidate, new: list[Slice], columns: list[OutputColumn]) -> dict[str, pa.Array]:
    """The values in the staged files, for the columns that have few."""
    layout, found = table.stage.layout, {column.name: _NO_VALUES for column in columns}
    slices = list({slice_.file: slice_ for slice_ in new}.values())
    for some in slices[:1], slices[1:]:  # The first rules out most columns that have too many.
        read = partial(_values, [layout.position(name) for name in found])
        files = table.attempt.each(read, some) if found and some else []
        for number, name in enumerate(list(found)):
            found[name] = pc.unique(pa.concat_arrays([found[name], *(each[number] for each in files)]))
        found = {name: values.drop_null() for name, values in found.items() if len(values) <= _MOST_VALUES}
    return found


def _values(positions: list[int], slice_: Slice) -> list[pa.Array]:
    def of(cells: pa.ChunkedArray) -> pa.Array:
        if cells.num_chunks == 1 and pa.types.is_dictionary(cells.type):
            return cells.chunk(0).dictionary[: _MOST_VALUES + 1]
        chunks = [chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk for chunk in cells.chunks]
        return pc.unique(pa.chunked_array(chunks, pa.string()))[: _MOST_VALUES + 1]

    return list(map(of, slice_.read(positions, whole_file=True).columns))


def _twins(values: pa.Array) -> int:
    """How many fewer of them there would be without letter case."""
    return len(values) - len(pc.unique(pc.utf8_lower(values)))


def _notes(column: OutputColumn, values: pa.Array) -> list[Finding]:
    spellings = pa.table({"folded": pc.utf8_lower(values), "value": values}).sort_by("value")
    groups = spellings.group_by("folded", use_threads=False).aggregate([("value", "list")])["value_list"]
    if not (twins := groups.filter(pc.greater(pc.list_value_length(groups), 1))):
        return []
    shown, name = twins[:MOST_EXAMPLES].to_pylist(), column.field or column.name
    text = (
        f"`{name}` has {count(len(twins), 'value')} in several spellings that differ only in letter case, "
        f"such as {listing(shown[0])}. Tableau shows them apart here, although its own extracts often treat "
        "them as one. If they mean the same, give them one spelling with a mapping or a recipe."
    )
    return [LETTER_CASE.note(text, columns=[name], examples=[", ".join(each) for each in shown])]


def _remembered(values: dict[str, pa.Array]) -> dict[str, list[str]]:
    """The columns with the fewest first, as far as there is room."""
    kept, room = {}, _MOST_REMEMBERED_BYTES
    for name, cells in sorted(values.items(), key=lambda item: item[1].nbytes):
        if (room := room - cells.nbytes) >= 0:
            kept[name] = cells.to_pylist()
    return kept
