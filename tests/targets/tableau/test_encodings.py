"""A column's text may be a dictionary in one part and plain in the next."""

import pyarrow as pa

from builder import Datasource, Source
from builder.store.containers import parts


def test_changed_rows_are_sought_in_parts_whose_text_repeats_and_does_not(tableau, prod_with, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 10)
    monkeypatch.setattr(parts, "_MOST_ENCODED_BYTES", 500)
    ws, notes = prod_with(patch_by_row=True), ["Same" if n // 10 % 2 else f"{n:0100}" for n in range(100)]
    source = Source(container="rows", dimensions=["Note", "Id"], metrics=["Units"])
    ws.containers.put("rows", table := pa.table({"Note": notes, "Id": range(100), "Units": [1] * 100}))
    ws.datasources.save(Datasource(name="Rows", sources=[source], target="prod"))
    ws.build("Rows")
    table = table.set_column(2, "Units", [[2] * 15 + [1] * 85])
    ws.containers.put("rows", table)
    assert ws.build("Rows").routes == {"rows": "rows"}
    assert sorted(row[:3] for row in tableau.rows("Rows")) == sorted(
        zip(*table.to_pydict().values(), strict=True)
    )
