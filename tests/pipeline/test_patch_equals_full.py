"""After any sequence of changes, a patched output equals a full build and a model made of plain lists."""

import random
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from builder import Checks, Datasource, Destination, Source
from builder.store.containers import parts
from tests import outputs
from tests.support import rows_of
from tests.targets.tableau.conftest import _standin, tableau  # noqa: F401

COLUMNS = ["Brand", "Week", "Day", "Jan", "Feb"]
KEY, DIMENSIONS, METRICS = COLUMNS[:2], COLUMNS[:3], COLUMNS[3:]
BRANDS = ["a", "A", "b/c", None]
TEXT, INTEGER, FLOAT, DATE, TIME = pa.string(), pa.int64(), pa.float64(), pa.date32(), pa.timestamp("us")
CENTS, MILLS = pa.decimal128(18, 2), pa.decimal128(18, 3)
CELLS = {
    INTEGER: [-3, 0, 2],
    CENTS: [Decimal("-1.10"), Decimal("0.07"), Decimal("2.00")],
    MILLS: [Decimal("-1.100"), Decimal("0.125"), Decimal("12345.678")],
    FLOAT: [-0.5, 0.1, 2.0],
    DATE: [date(1899, 12, 31), date(2024, 2, 29), date(2025, 4, 3)],
    TIME: [datetime(1969, 12, 31, 23, 59, 59, 5), datetime(2024, 2, 29), datetime(2025, 4, 3, 12)],
}
NUMBERS = [INTEGER, CENTS, MILLS, FLOAT]
WIDER = {INTEGER: CENTS, CENTS: MILLS, MILLS: FLOAT, DATE: TIME}
OPTIONS = ["unpivot", "drop_empty", "mapped", "gated", "split", "derived", "bare"]
EDITS = ["put", "append", "merge", "remove", "repeat"]
UPHEAVALS = ["empty", "restore", "widen", "map", "toggle"]
DATABASES = ["postgres", "mariadb", "sqlite"]
GATES = {"complete_by": "Week", "checks": Checks(not_null=["container_id"], max_growth=100, max_shrink=1)}


def plain(row):
    """Its cells as text that is the same in whichever type holds them."""

    def text(cell):
        is_number = isinstance(cell, int | float | Decimal)
        return f"{float(cell):.15g}" if is_number else str(cell).removesuffix(" 00:00:00")

    return tuple(None if cell is None else text(cell) for cell in row)


def alike(rows):
    """Excel has no microseconds."""
    return outputs.plain([str(cell)[:19] if ":" in str(cell) else cell for cell in row] for row in rows)


def frame(rows, types):
    columns = [pa.array([plain(row)[n] for row in rows], TEXT).cast(kind) for n, kind in enumerate(types)]
    return pa.table(columns, COLUMNS)


def ballast(types):
    """Rows that make every drawn change a small one."""
    return [("a", week, *(CELLS[kind][week % 3] for kind in types[2:])) for week in range(100, 130)]


class Scenario:
    """Two containers and a datasource, beside plain lists that say what they should hold."""

    def __init__(self, ws, server, database, options, types, first):
        """With the URL of a `database`, it is also written there and in every format.

        With the option `apart`, a second datasource does that, whose rows are not staged for Hyper.
        """
        self.database = database
        self.ws, self.server, self.on, self.mapping = ws, server, set(options), {}
        if "bare" in self.on:  # No dimensions at all.
            self.on -= {"split", "gated", "mapped"}
        self.types = dict(types)
        self.rows = {name: ballast(types[name]) + rows for name, rows in first.items()}
        self.first = {name: (rows, types[name]) for name, rows in self.rows.items()}
        ws.mappings.set("brands", {})
        self.sources = {name: name for name in self.rows}
        for name, rows in self.rows.items():
            ws.containers.put(name, frame(rows, types[name]))
        if "derived" in self.on:
            self.sources["radio"] = ws.containers.derive("copy", "radio", [{"filter": "1 = 1"}]).name

    def change_at_random(self, dice):
        action, name = dice.choice(EDITS * 4 + UPHEAVALS), dice.choice(list(self.rows))
        if action == "toggle":
            self.on ^= {dice.choice(OPTIONS[: 2 if "bare" in self.on else 4])}
        elif action == "map":
            self.mapping[dice.choice(BRANDS[:3])] = dice.choice("XY")
            self.ws.mappings.set("brands", self.mapping)
        else:
            if action == "widen":
                action, self.types[name] = "merge", [WIDER.get(kind, kind) for kind in self.types[name]]
                self.types[name][:2] = self.first[name][1][:2]
                new = ballast(self.types[name])[:3]
            else:
                new = some_rows(dice, self.types[name])
                if action in ("merge", "remove"):  # One key that is surely there.
                    new += [(*row[:2], *new[0][2:]) for row in self.rows[name][-1:]]
            self.edit(action, name, new)

    def edit(self, action, name, new):
        containers, old, types = self.ws.containers, self.rows[name], self.types[name]
        if action in ("merge", "remove"):
            keys = {row[:2] for row in new}
            self.rows[name] = [row for row in old if row[:2] not in keys] + new * (action == "merge")
            if action == "merge":
                containers.merge(name, frame(new, types), by=KEY)
            else:
                containers.remove(name, frame(new, types).select(KEY))
        elif action in ("append", "repeat"):
            new = new if action == "append" else old[-2:] or new
            self.rows[name] = old + new
            containers.append(name, frame(new, types), accept=["repeated-rows"])
        elif action == "restore":
            self.rows[name], self.types[name] = self.first[name]
            containers.restore(name, 1)
        else:
            self.rows[name] = [] if action == "empty" else old[:-1] + new
            containers.put(name, frame(self.rows[name], types))

    def build(self, full=False):
        dimensions = [] if "bare" in self.on else DIMENSIONS
        datasource = Datasource(
            name="Media",
            sources=[
                Source(container=c, dimensions=dimensions, metrics=METRICS) for c in self.sources.values()
            ],
            unpivot="unpivot" in self.on,
            drop_empty="drop_empty" in self.on,
            mappings={"Brand": "brands"} if "mapped" in self.on else {},
            on_unknown_value="unknown",
            accept=["emptied", "repeated-key"],
            split_by="Brand" if "split" in self.on else None,
            target="prod" if self.server else "local",
            also=[*outputs.FILES, Destination(target="warehouse")] if self.database else [],
            complete_deadline_hours=1e-12 if "gated" in self.on else None,
            **GATES if "gated" in self.on else {},
        )
        apart = []
        if self.database and "apart" in self.on:
            self.ws.datasources.save(datasource.replace(name="Apart").with_destinations(datasource.also))
            datasource, apart = datasource.replace(also=[]), [self.ws.build("Apart", full=full)]
        self.ws.datasources.save(datasource)
        run, expected = self.ws.build("Media", full=full), Counter(self.model())
        assert run.status == "published"
        self.published = self.read(run)
        assert Counter(map(plain, self.published.elements())) == expected and run.rows == expected.total()
        if self.database:
            self.require_same_everywhere([output for each in (run, *apart) for output in each.outputs])
        # A wrong patch would be mended by these, and go unnoticed.
        log = [line for each in (run, *apart) for line in each.log]
        assert not [line for line in log if "not as it was published" in line or "whole file" in line]
        return run

    def model(self):
        for name, rows in self.rows.items():
            for brand, week, day, *metrics in rows:
                if "mapped" in self.on:
                    brand = brand and self.mapping.get(brand, "Unknown")
                dimensions, values = [] if "bare" in self.on else [brand, week, day], [metrics]
                if "unpivot" in self.on:
                    pairs = zip(METRICS, metrics, strict=True)
                    values = [pair for pair in pairs if pair[1] is not None or "drop_empty" not in self.on]
                yield from (plain([*dimensions, *cells, self.sources[name]]) for cells in values)

    def read(self, run):
        if self.server:
            found = [Counter(self.server.rows(name)) for name in self.server.names]
        else:
            found = [rows_of(o.path) for o in run.outputs if o.place.endswith(".hyper")]
        assert "split" not in self.on or all(len({row[0] for row in rows}) <= 1 for rows in found)
        return sum(found, Counter())

    def require_same_everywhere(self, published):
        for own in (output for output in published if output.place.endswith(".hyper")):
            header, rows = outputs.read_file(own.path)
            others = [each for each in published if each.group == own.group and each is not own]
            assert len(others) == 4
            for other in others:
                assert alike(outputs.read(other, self.database, header)) == alike(rows), other

    def require_same_as_full_build(self):
        """Cell for cell, and not only as text."""
        patched = self.published
        self.build(full=True)
        assert self.published == patched


def some_rows(dice, types):
    choices = [BRANDS, [None, 1, 2, 3], *([None, *CELLS[kind]] for kind in types[2:])]
    return [tuple(map(dice.choice, choices)) for _ in range(dice.randint(1, 4))]


@pytest.fixture
def start(request, connect, home, monkeypatch):
    def start(target, *scenario):
        server = request.getfixturevalue("tableau") if target == "tableau" else None
        if server:
            server.configure(home, patch_by_row=True)
        if database := target in DATABASES and request.getfixturevalue(f"{target}_url"):
            monkeypatch.setenv("WAREHOUSE_URL", database)
        started = Scenario(connect(outputs.WAREHOUSE if database else None), server, database, *scenario)
        started.build()
        return started

    return start


@pytest.mark.parametrize("seed", range(50))
@pytest.mark.filterwarnings("ignore::builder.QuestionWarning")
def test_a_patch_equals_a_full_build(start, monkeypatch, seed):
    dice = random.Random(seed)
    if seed % 2:  # So that these few rows have several parts, which are edited as large ones are.
        monkeypatch.setattr(parts, "PART_ROWS", 24)
        monkeypatch.setattr(parts, "LEAST_EDITED_BYTES", 0)
    choices = [TEXT], [INTEGER, INTEGER, TEXT], [DATE, TIME], NUMBERS, NUMBERS
    types = {name: list(map(dice.choice, choices)) for name in ("tv", "radio")}
    first = {name: some_rows(dice, kinds) for name, kinds in types.items()}
    options = [option for option in OPTIONS if dice.random() < (0.5 if option in OPTIONS[:4] else 0.2)]
    scenario = start(
        {0: "tableau", 4: DATABASES[seed % 3]}.get(seed % 5, "folder"),
        options + ["apart"] * (seed % 4 < 2),
        types,
        first,
    )
    for _ in range(2):
        for _ in range(dice.randint(1, 3)):
            scenario.change_at_random(dice)
        scenario.build()
    scenario.require_same_as_full_build()


@pytest.mark.parametrize("target", ["tableau", *DATABASES])
@pytest.mark.parametrize(
    "options", [["unpivot", "drop_empty", "split", "gated", "derived"], ["bare"], ["bare", "unpivot"]]
)
def test_small_changes_are_patched_by_row(start, target, options):
    """Or the property above would hold only because everything is built afresh."""
    day, cents = date(2025, 4, 3), Decimal("0.07")
    twins = [(None, 1, None, 1, cents)] * 2
    first = {"tv": [("b/c", 2, day, 1, cents)], "radio": [*twins, ("A", None, day, 3, None)]}
    scenario = start(target, options, dict.fromkeys(first, (TEXT, INTEGER, DATE, INTEGER, CENTS)), first)
    source, keyless = scenario.sources["radio"], target == "tableau" and options == ["bare", "unpivot"]

    scenario.edit("merge", "radio", [(None, 1, day, 2, None)])
    scenario.edit("remove", "radio", [("A", None, None, 0, 0)])
    scenario.edit("remove", "tv", [("b/c", 2, None, 0, 0)])
    scenario.build()
    scenario.edit("append", "radio", [("a", 7, day, 1, cents)])
    run = scenario.build()
    assert (run.kind, run.routes[source]) == ("patch", "append")
    scenario.edit("merge", "radio", [("a", 7, day, 3, cents)])
    run = scenario.build()
    assert (run.kind, run.routes[source]) == ("patch", "replace" if keyless else "rows")
    assert keyless or not [line for line in run.log if "afresh" in line]
    scenario.require_same_as_full_build()
