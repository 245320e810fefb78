"""The standard workload: advertising spend, generated from a seed."""

import numpy as np
import pyarrow as pa

CARDINALITIES = {"region": 80, "channel": 200, "brand": 5_000, "campaign": 20_000}
DIMENSIONS = ["day", *CARDINALITIES]
METRICS = [f"metric_{number}" for number in range(10)]


def container(seed: int, rows: int = 100_000) -> pa.Table:
    """A sorted date, four Zipf-distributed texts, ten metrics, and five texts that no datasource selects."""
    random = np.random.default_rng(seed)

    def texts(name: str, distinct: int) -> pa.Array:
        weights = 1 / np.arange(1, distinct + 1)
        picks = random.choice(distinct, rows, p=weights / weights.sum())
        return pa.array([f"{name} {number:05}" for number in range(distinct)]).take(picks)

    columns = {"day": pa.array(np.datetime64("2024-01-01") + np.sort(random.integers(0, 730, rows)))}
    columns |= {name: texts(name, distinct) for name, distinct in CARDINALITIES.items()}
    columns |= {name: pa.array(random.gamma(2, 500, rows).round(2)) for name in METRICS}
    columns |= {f"note_{number}": texts("note", 1_000) for number in range(5)}
    return pa.table(columns)


def orders(rows: int) -> pa.Table:
    """Another shape: ids, a timestamp, text with commas and gaps, and at the end a metric of each type."""
    random = np.random.default_rng(0)

    def gaps(share: float) -> np.ndarray:
        return random.random(rows) < share

    def texts(pattern: str, distinct: int, empty: float = 0) -> pa.Array:
        words = pa.array([pattern.format(number) for number in range(distinct)])
        return words.take(pa.array(random.integers(0, distinct, rows), mask=gaps(empty)))

    seconds = np.sort(random.integers(0, 730 * 86_400, rows))
    return pa.table(
        {
            "order": [f"SO-{number:09}" for number in range(rows)],
            "placed": np.datetime64("2024-01-01", "us") + seconds.astype("m8[s]"),
            "customer": texts("Customer {}, Ltd.", 200_000),
            "product": texts("Product {} in the usual size", 3_000),
            "status": texts("status {}", 6, 0.05),
            "remark": texts('Left at door {} with a note that says "thank you"', 50_000, 0.7),
            "paid": pa.array(gaps(0.8), mask=gaps(0.1)),
            "quantity": pa.array(random.integers(1, 50, rows), mask=gaps(0.1)),
            "price": pa.array(random.gamma(2, 500, rows), mask=gaps(0.1)).cast(pa.decimal128(18, 2)),
            "weight": pa.array(random.normal(0, 3, rows), mask=gaps(0.3)),
        }
    )


def corrected(cells: pa.Table, seed: int, rows: int = 100) -> pa.Table:
    """The table with one metric changed in rows that are spread all over it."""
    values = cells[METRICS[0]].to_numpy().copy()
    values[np.random.default_rng(seed).choice(len(values), rows, replace=False)] += 1
    return cells.set_column(cells.column_names.index(METRICS[0]), METRICS[0], pa.array(values))


def wide(metrics: int, cells: int = 3_000_000) -> pa.Table:
    """One dimension beside many metrics."""
    random = np.random.default_rng(metrics)
    rows = cells // metrics
    columns = {"item": pa.array([f"item {number}" for number in range(rows)])}
    return pa.table(columns | {f"m{n}": random.gamma(2, 500, rows).round(2) for n in range(metrics)})
