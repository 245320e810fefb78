"""kill -9 in the middle of a delivery."""

import numpy as np
import pyarrow as pa
import pytest

from tests.databases import execute
from tests.processes import kill
from tests.support import media, spend
from tests.targets.sql.test_tables import only, publish, tables, total


@pytest.mark.parametrize("change", ["rows", "columns"])
def test_a_killed_build_leaves_the_earlier_rows_or_the_new_ones(ws, url, processes, change):
    datasource = media(ws, target="warehouse")
    ws.build("Media")
    swaps = change == "columns" and url.startswith("mysql")
    for number, point in enumerate(["loaded", "swapped" if swaps else "delivering", "delivered"]):
        ws.containers.append("tv", spend((f"Brand {number}", 1, 0)))
        if change == "columns":
            ws.datasources.save(datasource.replace(variable_column=f"Month {number}"))
        processes.freeze_at(point)
        build = processes.start("build", "Media")
        processes.frozen()
        arrived = point in ("swapped", "delivered")
        if change == "rows":  # In PostgreSQL, readers wait while the columns change.
            assert total(url) == 40 + number + arrived, point
        kill(build)
        assert total(url) == 40 + number + arrived, point
        run = ws.build("Media")
        assert (run.kind == "unchanged", total(url), tables(url)) == (arrived, 41 + number, {"Media"}), point


@only("postgres")
def test_a_build_that_is_killed_while_it_has_a_twin_leaves_one_whole_table(ws, url, processes):
    publish(ws, {"values": np.zeros(100_000, int)}, "Media")
    for number, point in enumerate(["loaded", "delivering", "delivered"]):
        ws.containers.put("rows", pa.table({"values": np.full(100_000, number + 1)}))
        earlier = execute(url, """SELECT '"Media"'::regclass::oid""")
        processes.freeze_at(point)
        build = processes.start("build", "Media")
        processes.frozen()
        live = 100_000 * (number + (point == "delivered"))
        assert total(url) == live, point  # And the reader has not waited.
        kill(build)
        assert (total(url), tables(url)) == (live, {"Media"}), point
        ws.build("Media")
        assert total(url) == 100_000 * (number + 1), point
        assert execute(url, """SELECT '"Media"'::regclass::oid""") != earlier
