"""Documents that are read column by column give what they give one by one."""

from datetime import UTC, datetime
from unittest import mock
from uuid import UUID

import bson
import pyarrow as pa
import pytest
from bson import DatetimeMS, Decimal128, Int64, ObjectId, Regex
from hypothesis import given, settings
from hypothesis import strategies as st

from builder import readers
from builder.model.types.arrow import arrow_schema
from builder.sources.bson_columns import bson_blocks

OPTIONS = bson.CodecOptions(
    tz_aware=True,
    uuid_representation=bson.UuidRepresentation.STANDARD,
    datetime_conversion=bson.DatetimeConversion.DATETIME_AUTO,
)
USUAL = {
    "_id": st.binary(min_size=12, max_size=12).map(ObjectId),
    "a": st.text(max_size=3) | st.lists(st.integers(0, 9), max_size=2) | st.uuids() | st.binary(max_size=2),
    "ab": st.integers(-(2**63), 2**63 - 1),
    "": st.floats() | st.integers(-9, 9).map(Int64),
    "ü" * 9: st.booleans(),
    "at": st.integers(-(10**13), 10**13).map(DatetimeMS),
    "in": st.fixed_dictionaries({}, optional={"a": st.integers(0, 9), "b": st.none() | st.just("")}),
}
RARE = st.sampled_from(["x", 2**60 + 1, 1.5, {"new": 1}, DatetimeMS(2**60), Decimal128("1.5"), Regex("a")])
DOCUMENTS = st.fixed_dictionaries({}, optional={name: st.none() | cells for name, cells in USUAL.items()})
SHUFFLED = DOCUMENTS.flatmap(lambda document: st.permutations(list(document.items()))).map(dict)
ODD = st.dictionaries(st.sampled_from([*USUAL, "new"]), RARE, max_size=1)
FIRST = {
    "_id": ObjectId(b"0" * 12),
    "a": "x",
    "ab": 1,
    "": 0.5,
    "ü" * 9: True,
    "at": datetime(2025, 1, 1, tzinfo=UTC),
    "in": {"a": 1, "b": "y"},
}


def encoded(documents):
    return b"".join(bson.encode(each, codec_options=OPTIONS) for each in documents)


def read(documents):
    with readers.read_documents(documents, "shop.orders") as table:
        rows = pa.Table.from_batches(table.batches, arrow_schema(table.columns))
        return rows, sorted(finding.text for finding in table.report().findings)


@settings(max_examples=150)
@given(st.lists(st.lists(DOCUMENTS | SHUFFLED, min_size=1, max_size=5), max_size=3), ODD)
def test_blocks_equal_documents(batches, odd):
    raw = list(map(encoded, [[FIRST], *batches, [FIRST | odd]]))
    assert read(bson_blocks(raw, OPTIONS)) == read(bson.decode_all(b"".join(raw), OPTIONS))


def test_known_fields_make_no_python_objects():
    later = [FIRST, {"in": {"b": "z"}, "ab": None, "a": UUID(int=1)}, {}]
    first, second = bson_blocks([encoded([FIRST]), encoded(later)], OPTIONS)
    rows, _ = read([first, mock.Mock(type(second), as_table=second.as_table, documents=None)])
    assert rows["in.b"].to_pylist() == ["y", "y", "z", None]


def test_text_that_is_not_utf8_is_reported():
    raw = [encoded([{"a": "x"}]), encoded([{"a": "x"}]).replace(b"x", b"\xff")]
    with pytest.raises(bson.InvalidBSON):
        read(bson_blocks(raw, OPTIONS))
