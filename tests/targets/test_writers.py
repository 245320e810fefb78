"""A run knows its target's writer only by the contract, and a writer takes any number of tables."""

import shutil
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from builder.hyper import Hyper
from builder.model.definitions.datasource import CONTAINER_ID, MAIN_TABLE
from builder.model.runs.outputs import OutputName, StagedTable
from builder.model.runs.tallies import Tally, Total
from builder.model.types.columns import Column
from builder.targets.base import Writer
from builder.targets.folder import FolderTarget
from tests.support import media, spend

COLUMNS = [Column(name="Amount", type="integer"), Column(name=CONTAINER_ID, type="string")]


class ParquetWriter(Writer):
    suffix = ".parquet"
    tallies_containers = True

    def replace(self, file, tables, alike=1):
        table = tables[MAIN_TABLE]
        rows = pa.concat_tables(map(pq.read_table, table.insert))
        pq.write_table(rows.rename_columns([column.name for column in table.columns]), file)

    def tally(self, file, table, summed, containers, *, whole):
        rows, found = pq.read_table(file), {}
        for name in containers:
            own = rows.filter(pc.field(CONTAINER_ID) == name)
            cells = {column.name: own[column.name] for column in summed}
            totals = {n: Total(filled=pc.count(c).as_py(), sum=str(pc.sum(c))) for n, c in cells.items()}
            found[name] = Tally(rows=len(own), totals=totals)
        return found, len(rows) - sum(tally.rows for tally in found.values())


def test_another_writer_is_reconciled_reviewed_and_published_without_hyper(ws, monkeypatch):
    monkeypatch.setattr(FolderTarget, "writer", lambda target: ParquetWriter())
    monkeypatch.delattr(Hyper, "open")
    media(ws, approval=True)
    for total in 40, 51:
        run = ws.build("Media")
        assert (run.gate, run.reconciled) == ("approval", True)
        run = ws.runs.approve(run.id)
        assert "written this file already" in str(run.log)
        assert pc.sum(pq.read_table(run.path)["values"]).as_py() == total
        ws.containers.append("tv", spend((f"Brand {total}", 5, 6)))


@pytest.mark.parametrize("alike", [1, 100])
def test_hyper_writes_patches_and_tallies_each_table_by_itself(tmp_path, alike):
    def staged(container, *amounts):
        file = tmp_path / f"{container}-{amounts[0]}.parquet"
        pq.write_table(pa.table({"0": amounts, "1": [container] * len(amounts)}), file)
        return file

    def sums(table, containers):
        found, others = writer.tally(tmp_path / "b.hyper", table, COLUMNS[:1], containers, whole=False)
        return {name: tally.totals["Amount"].sum for name, tally in found.items()}, others

    with closing(Hyper("100m")) as hyper:
        target, place = FolderTarget(tmp_path, hyper), OutputName(datasource="Sales")
        writer, rows = target.writer(), StagedTable(COLUMNS, [staged("a", 1, 2), staged("b", 4)])
        writer.replace(tmp_path / "a.hyper", {MAIN_TABLE: rows, "Shop's": rows, "Same": rows}, alike)
        shutil.copyfile(tmp_path / "a.hyper", target.local_file(place))
        patch = {
            MAIN_TABLE: StagedTable(COLUMNS, [staged("a", 8)], delete=["a"]),
            "Shop's": StagedTable(COLUMNS, [staged("b", 16)], remove=[staged("a", 2)]),
            "Same": StagedTable(COLUMNS),
        }
        writer.patch(tmp_path / "b.hyper", patch, place)
        assert sums(MAIN_TABLE, ["a"]) == ({"a": "8"}, 1)
        assert sums("Shop's", ["Shop's"]) == ({"Shop's": "21"}, 0)
        assert sums("Same", []) == ({}, 3)
