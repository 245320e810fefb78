from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from builder import BuilderError, readers
from builder.model.reading import ReadOptions
from builder.readers import limits


@pytest.fixture
def parquet(tmp_path):
    def parquet(cells, **options):
        pq.write_table(pa.table({"x": cells}), tmp_path / "x.parquet", store_schema=False, **options)
        return tmp_path / "x.parquet"

    return parquet


def test_int96_keeps_far_dates(read, parquet):
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1)]
    assert read(parquet(moments, use_deprecated_int96_timestamps=True)).cells["x"] == moments


def test_a_nested_date_beyond_the_calendar_is_refused(read, parquet):
    with pytest.raises(BuilderError, match="outside the years"):
        read(parquet(pa.array([{"at": 10**15}], pa.struct({"at": pa.timestamp("ms")}))))


def test_bytes_are_text_if_all_of_them_are(read, parquet):
    assert read(parquet(["Köln".encode(), None])).cells["x"] == ["Köln", None]
    assert read(parquet([b"ab", b"\xff"])).cells["x"] == ["6162", "ff"]


def test_a_decimal_may_fill_its_precision(read, parquet):
    assert read(parquet([Decimal("0.999999999999999999")])).cells["x"] == [Decimal("0.999999999999999999")]


def test_a_text_that_is_stored_once_is_unpacked_a_few_rows_at_a_time(parquet):
    path = parquet(pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["x" * 100_000]))
    before = pa.total_allocated_bytes()
    with readers.read(path, ReadOptions()) as table:
        assert next(table.batches).nbytes <= 1.1 * limits.BATCH_BYTES
        assert pa.total_allocated_bytes() - before < 3 * limits.BATCH_BYTES


def test_long_texts_beside_numbers_are_not_held_back_for_the_search_for_totals():
    batch = pa.record_batch({"text": ["x" * 100_000] * 100, "n": range(100)})
    copies = (batch.take(list(range(100))) for _ in range(30))
    before = pa.total_allocated_bytes()
    with readers.read(pa.RecordBatchReader.from_batches(batch.schema, copies), ReadOptions()) as table:
        assert max(pa.total_allocated_bytes() for _ in table.batches) - before < 8 * batch.nbytes
