"""Each kind of output beside the script that would usually write it, and a small change to a database table.

A script starts from a Parquet file on disk. A build reads MongoDB, reconciles the output and publishes it.
"""

import argparse
import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import adbc_driver_postgresql.dbapi
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from pyarrow import csv

import builder
from benchmarks import workload
from benchmarks.harness import Peak, ratio, scratch, table, timed
from tests import databases
from tests.outputs import WAREHOUSE
from tests.support import COMMAND

COLUMNS = [*workload.DIMENSIONS, *workload.METRICS[:3]]
KINDS = ["csv", "xlsx", "parquet", "postgresql"]


def to_workbook(rows: pa.Table, file: Path) -> None:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet, number = book.add_worksheet(), 0
        sheet.write_row(0, 0, rows.column_names)
        for batch in rows.to_batches(50_000):
            for row in zip(*(cells.to_pylist() for cells in batch), strict=True):
                sheet.write_row(number := number + 1, 0, row)


def to_postgresql(url: str, rows: pa.Table, file: Path) -> None:
    address = url.replace("+psycopg", "")
    with adbc_driver_postgresql.dbapi.connect(address) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("script", rows, mode="replace")
        connection.commit()


def delivering(run: builder.Run) -> float:
    """Its seconds from the staged rows on."""
    return sum(each.seconds for each in run.phases if each.name in ("write", "publish"))


def main(rows: int, rounds: int, kinds: list[str], shape: str) -> None:
    cells = workload.container(1, rows).select(COLUMNS) if shape == "spend" else workload.orders(rows)
    lines, changes = [], []
    with databases.postgres() as url, scratch(WAREHOUSE) as (ws, home):
        os.environ["WAREHOUSE_URL"] = url
        ws.containers.put("rows", cells)
        pq.write_table(cells, stored := home / "rows.parquet")
        source = builder.Source(container="rows", dimensions=cells.column_names[:-3], metrics="*")
        scripts: dict[str, Callable[[pa.Table, Path], object]] = {
            "csv": csv.write_csv,
            "xlsx": to_workbook,
            "parquet": pq.write_table,
            "postgresql": partial(to_postgresql, url),
        }

        def script(kind: str) -> None:
            scripts[kind](pq.read_table(stored), home / f"script.{kind}")

        for kind in kinds:
            place = {"target": "warehouse"} if kind == "postgresql" else {"format": kind}
            ws.datasources.save(builder.Datasource(name=kind, sources=[source], **place))
            with (
                subprocess.Popen([*COMMAND, "build", kind], stdout=subprocess.DEVNULL) as first,
                Peak(first.pid) as peak,
            ):
                assert first.wait() == 0
            theirs, ours, writing = [], [], []
            for _ in range(rounds):
                theirs.append(timed(partial(script, kind)))
                run = ws.build(kind, full=True)
                ours.append(run.seconds)
                writing.append(delivering(run))
            seconds = (f"{median(each):.2f}" for each in (theirs, ours, writing))
            lines.append([kind, *seconds, ratio(theirs, ours), ratio(theirs, writing), round(peak.own)])
        if "postgresql" in kinds and shape == "spend":
            runs: dict[str, list[builder.Run]] = {"rewrite": [], "first": [], "next": []}
            for number in range(rounds):
                runs["rewrite"].append(ws.build("postgresql", full=True))
                databases.execute(url, "VACUUM ANALYZE")  # As the server would, between two refreshes.
                for turn, change in enumerate(["first", "next"]):  # The first makes the index.
                    ws.containers.put("rows", cells := workload.corrected(cells, 2 * number + turn))
                    runs[change].append(run := ws.build("postgresql"))
                    assert run.routes == {"rows": "rows"} and "whole file" not in str(run.log)
            for label, measure in ("Build", lambda run: run.seconds), ("Write", delivering):
                whole, first, small = (list(map(measure, each)) for each in runs.values())
                seconds = (f"{median(each):.2f}" for each in (whole, first, small))
                changes.append([label, *seconds, ratio(whole, small)])
    header = [
        "Output",
        "Script",
        "Build",
        "Write",
        "Build, times faster",
        "Write, times faster",
    ]
    table([*header, "Peak MB"], lines)
    table(["PostgreSQL", "Rewriting the table", "First 100 rows", "Next 100 rows", "Times faster"], changes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--shape", choices=["spend", "orders"], default="spend")
    main(**vars(parser.parse_args()))
