"""How much the readers take. Each limit lies well above real use."""

from builder.model.errors import ReadError

FILE_BYTES = 50 * 2**30
"""A file, also after gzip is unpacked."""
PACKED_RATIO = 200
"""How much gzip or zip data may grow once it has passed `PACKED_FREE_BYTES`. Tables grow 5 to 30 times."""
PACKED_FREE_BYTES = 256 * 2**20
WORKBOOK_BYTES = 2**30
"""A workbook's unpacked contents. Workbooks do not stream."""
WORKBOOK_RATIO = 60
"""How much a workbook may grow once it has passed `WORKBOOK_FREE_BYTES`. Real ones grow 3 to 20 times."""
WORKBOOK_FREE_BYTES = 32 * 2**20
SHEET_CELLS = 50_000_000
SPARSE_SHEET_CELLS = 25_000_000
"""For a sheet of which less than a hundredth is filled."""
CELL_OVERHEAD = 100
"""Bytes that a sheet's cell takes in memory, besides its text."""
PARQUET_ROW_BYTES = 256 * 2**20
FILES = 10_000
"""Read as one table."""
COLUMNS = 20_000
NAME_LENGTH = 1_000
CELL_BYTES = 2**20
"""One cell of a text file."""
LINE_BYTES = 16 * 2**20
"""One document of JSON Lines; also MongoDB's own limit."""
JSON_ARRAY_BYTES = 256 * 2**20
"""An array does not stream."""

BATCH_BYTES = 32 * 2**20
BATCH_ROWS = 2**20


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise ReadError(f"It has more than {COLUMNS:,} columns, which is the limit. Leave some out.")


def check_files(files: int) -> None:
    if files > FILES:
        raise ReadError(f"It has more than {FILES:,} files, which is the limit. Append them in parts.")


def check_unpacked(unpacked: int, packed: int = FILE_BYTES) -> None:
    if excess := _excess(unpacked, packed, FILE_BYTES, PACKED_RATIO, PACKED_FREE_BYTES):
        advice = "Append it in parts" if unpacked > FILE_BYTES else "If it really is a table, unpack it first"
        raise ReadError(f"It {excess}, which is the limit. {advice}.")


def check_workbook(unpacked: int, packed: int) -> None:
    if excess := _excess(unpacked, packed, WORKBOOK_BYTES, WORKBOOK_RATIO, WORKBOOK_FREE_BYTES):
        raise ReadError(f"It {excess}, the limit for a workbook. Save the table as CSV.")


def _excess(unpacked: int, packed: int, most: int, ratio: int, free: int) -> str | None:
    if unpacked > most:
        return f"holds more than {most // 2**30} GB"
    return f"unpacks to more than {ratio} times its size" if unpacked > max(free, ratio * packed) else None


def check_sheet(name: str, rows: int, columns: int, filled: int = SHEET_CELLS) -> None:
    most = SPARSE_SHEET_CELLS if 100 * filled < rows * columns else SHEET_CELLS
    if rows * columns > most:
        raise ReadError(
            f"Sheet `{name}` spans {rows:,} rows and {columns:,} columns, and the limit is {most:,} "
            "cells. Delete stray cells far from the table, or save it as CSV."
        )


def check_sheet_text(name: str, in_memory: int, stored: int) -> None:
    """A workbook stores a repeated text once, but each cell holds its own copy in memory."""
    if in_memory > max(PACKED_FREE_BYTES, min(5 * stored, 4 * WORKBOOK_BYTES)):
        raise ReadError(
            f"Sheet `{name}` repeats its cells so often that it unpacks to more than "
            f"{PACKED_FREE_BYTES // 2**20} MB, the limit for such a sheet. Save the table as CSV."
        )
