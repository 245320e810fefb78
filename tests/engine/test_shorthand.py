"""A datasource's rename, constants, types, mappings and unpivot give what the steps they stand for give."""

import itertools
import random
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from builder import Datasource, Recipe, Source
from builder.engine import batches
from builder.ingest import versions
from builder.model.types.columns import TYPE_NAMES
from builder.steps.shorthand import expanded
from tests.support import read_hyper

CELLS = {
    "integer": [1, -20, None],
    "float": [1e21, 0.00001, -2.0],
    "decimal": [Decimal("1.50"), None, Decimal("-0.25")],
    "boolean": [True, None, False],
    "date": [date(2025, 3, 4), None, date(1, 1, 1)],
    "datetime": [datetime(2025, 3, 4, 5, 6, 7, 500_000), datetime(2025, 3, 4), None],
    "instant": [datetime(2025, 3, 4, 23, 30, tzinfo=UTC), None, None],
    "text": ["7", "tbc", "2025-03-04"],
    "blank": [None, None, None],
}


@pytest.fixture
def both(ws):
    """The .hyper's columns and rows from the shorthand, and then from the steps."""
    ws.containers.put("raw", pa.table({"row": [1, 2, 3], **CELLS}))

    def published(name, source, **fields):
        datasource = Datasource(name=name, sources=[source.replace(label="rows")], accept=accept, **fields)
        ws.datasources.save(datasource)
        return read_hyper(ws.build(name).path)

    def both(source, fields, steps):
        made = ws.containers.derive("made", "raw", steps, accept=accept)
        whole = Source(container="made", dimensions=[column.name for column in made.columns])
        return published("Short", Source(container="raw", **source), **fields), published("Long", whole)

    accept = ["integers-lose-digits", "rounded-values"]
    return both


@pytest.mark.parametrize("wanted", TYPE_NAMES)
def test_types_are_a_cast(both, wanted):
    types = dict.fromkeys(CELLS, wanted)
    short, long = both(
        {"dimensions": ["row", *CELLS]},
        {"types": types, "on_bad_value": "null"},
        [{"cast": types, "on_bad_value": "null"}],
    )
    assert short == long


@pytest.mark.parametrize("drop_empty", [False, True])
def test_unpivot_is_the_step(ws, both, drop_empty):
    for metrics in map(list, itertools.combinations(CELLS, 2)):
        source = Source(container="raw", dimensions=["row"], metrics=metrics)
        short = ws.preview(Datasource(name="Short", sources=[source], unpivot=True, drop_empty=drop_empty))
        steps = [{"keep": ["row", *metrics]}, {"unpivot": metrics, "drop_empty": drop_empty}]
        long = ws.recipes.preview(Recipe(name="long", input="raw", steps=steps))
        assert long.error is None, metrics
        if not long.columns[-1].zoned:  # An instant stays one until it is published.
            assert short.drop(columns="container_id").equals(long.frame), metrics


def test_several_sources_are_a_union(ws):
    for name, cells in CELLS.items():
        ws.containers.put(name, pa.table({"x": cells}))
    for first, second in itertools.combinations(CELLS, 2):
        sources = [Source(container=name, dimensions=["x"]) for name in (first, second)]
        short = ws.preview(Datasource(name="Short", sources=sources))
        long = ws.recipes.preview(Recipe(name="long", input=first, steps=[{"union": second}]))
        if not long.columns[0].zoned:
            assert short["x"].equals(long.frame["x"]), (
                first,
                second,
                list(short["x"]),
                list(long.frame["x"]),
            )


def test_all_of_them_together(ws, both):
    ws.mappings.set("words", {"1": "one", "2.0": "two", "3": "three"})
    ws.containers.put("words", pa.table({"row": [1, 2, 3], "Word": ["one", "two", "three"]}))
    short, long = both(
        {
            "dimensions": ["row", "date"],
            "metrics": ["integer", "decimal"],
            "rename": {"row": "Word", "date": "Day", "integer": "Jan"},
            "constants": {"Medium": "TV"},
        },
        {"unpivot": True, "drop_empty": True, "types": {"Day": "datetime"}, "mappings": {"Word": "words"}},
        [
            {"lookup": "words", "on": "row"},
            {"rename": {"date": "Day", "integer": "Jan"}},
            {"calculate": {"Medium": "'TV'"}},
            {"keep": ["Word", "Day", "Medium", "Jan", "decimal"]},
            {"cast": {"Day": "datetime"}},
            {"unpivot": ["Jan", "decimal"], "drop_empty": True},
        ],
    )
    assert short == long and len(short[1]) == 4


def test_a_group_filter_maps_numbers_as_a_build_does(ws, both):
    ws.mappings.set("words", {"1": "one", "2.0": "two", "3": "three"})
    source = Source(container="raw", dimensions=["row"])
    datasource = Datasource(name="Short", sources=[source], mappings={"row": "words"})
    assert ws.datasources.group_filter(datasource, "row").count("ISMEMBEROF") == 3


VALUES = {
    "integer": [1, -20, 0],
    "float": [0.5, -2.0, 1.25],
    "decimal": [Decimal("1.50"), Decimal("-0.25")],
    "boolean": [True, False],
    "date": [date(2025, 3, 4), date(1999, 12, 31)],
    "datetime": [datetime(2025, 3, 4, 5, 6, 7), datetime(2025, 3, 4)],
    "instant": [datetime(2025, 3, 4, 23, 30, tzinfo=UTC)],
    "text": ["7", "tbc", "2025-03-04", ""],
    "german": ["1.234,5", "25.03.2025", "3,5"],
}
WORDS = {"1": "one", "-20.0": "20", "0": "20", "7": "2025-01-31", "tbc": "7", "2025-03-04": "7", "": "none"}
LABELS = {"2024": "2024-06-30", "Jan 2025": "2025-01", "values": "rest", "Code": "rest"}


def random_datasource(ws, pick, name):
    """Two sources, whose columns differ in their names and types, and some of which are missing."""
    sources, unpivot = [], pick.random() < 0.6
    for container in f"{name} a", f"{name} b":
        kinds = {"Key": pick.choice(["integer", "text"])}
        kinds |= {column: pick.choice(list(VALUES)) for column in ["Some*", "Unused", *LABELS]}
        cells = {c: pick.choices([*VALUES[kind], None], k=11) + VALUES[kind][:1] for c, kind in kinds.items()}
        ws.containers.put(container, pa.table(cells))
        metrics = pick.sample(list(LABELS)[: 4 if unpivot else 3], pick.randint(1, 3))
        constant = pick.choice(["it's", 3, 0.5, True, date(2025, 1, 2), datetime(2025, 1, 2, 3, 4)])
        source = Source(
            container=container,
            dimensions=["Key", *pick.choice([["Some*"], []])],
            metrics=metrics,
            rename={"Key": "Code"},
            constants={pick.choice(["Unused", "Fixed"]): constant},
        )
        sources.append(source)
    fields = {"unpivot": unpivot, "drop_empty": pick.random() < 0.5, "on_missing_column": "null"}
    datasource = Datasource(name=name, sources=sources, on_bad_value="null", **fields)
    *columns, _ = (column.name for column in ws.views.snapshot(datasource).layout.columns)
    mappings = {"Code": "words", "variable": "labels"}
    return datasource.replace(
        types={c: pick.choice(TYPE_NAMES) for c in columns if pick.random() < 0.5},
        mappings={c: mappings[c] for c in columns if c in mappings and pick.random() < 0.6},
        accept=["total-column"],
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_datasource_publishes_the_rows_of_the_steps_that_it_expands_to(connect, monkeypatch, seed):
    monkeypatch.setattr(batches, "_MOST_ROWS_PER_BATCH", 20)
    ws, pick = connect('reporting_zone = "Europe/Berlin"'), random.Random(seed)
    ws.mappings.set("words", WORDS)
    ws.mappings.set("labels", LABELS)
    for name in "ABC":
        datasource = ws.datasources.save(random_datasource(ws, pick, name))
        layout, rows = ws.views.snapshot(datasource).layout, Counter()
        for source, projection in layout.projections.items():
            steps = [step.to_dict() for step in expanded(layout, projection).steps]
            made = ws.containers.derive(f"{source} made", source, steps, accept=["conversion-fails"])
            for batch in versions.batches(ws.runtime.store, made):
                rows.update(zip(*batch.to_pydict().values(), strict=True))
        assert Counter(read_hyper(ws.build(name).path)[1]) == rows, datasource.to_toml()
