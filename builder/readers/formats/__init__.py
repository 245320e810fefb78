"""A module per format. A file's first bytes say which one opens it, since extensions mislead."""

import re
from pathlib import Path

from builder.model.errors import ReadError
from builder.readers.contents import Contents
from builder.readers.files import as_utf8, head_of
from builder.readers.formats.columnar import ExportExtract, open_extract, open_parquet
from builder.readers.formats.delimited import TextGrid
from builder.readers.formats.jsonlines import open_json
from builder.readers.formats.workbooks.choosing import open_workbook
from builder.readers.formats.workbooks.opening import COMPOUND_FILE, ZIP
from builder.readers.reading import Reading

_FORMATS = "Give CSV, TSV, JSON Lines, xlsx, xls, xlsb, ods, Parquet or a Tableau extract."
_SAVE_AGAIN = "Open it in a spreadsheet program and save it as xlsx."
_UNPACK = "compressed, but not with gzip or zip. Unpack it."
_EXPORT = "Export its table as CSV or Parquet."
_REFUSED = {
    rb"\x80[\x02-\x05]": f"a pickle, which could run code. {_FORMATS}",
    rb"%PDF-": f"a PDF. {_FORMATS}",
    rb"\x1f\x8b": "packed twice. Unpack it.",
    rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": _UNPACK,
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it.",
    rb"SQLite format 3\0": f"a SQLite database. {_EXPORT} Or name it as a connection, and link a query.",
    rb"(?s).{8}DUCK[\0-\x7f]\0": f"a DuckDB database. {_EXPORT}",
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": f"an Access database. {_EXPORT}",
    rb"ARROW1\0|FEA1\0": f"an Arrow or Feather file. {_EXPORT}",
    rb"Obj\x01": f"an Avro file. {_EXPORT}",
    rb"ORC[\0-\x08\x0a-\x1f].*\0": f"an ORC file. {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file. {_EXPORT}",
    rb"\$FL[23]@|<stata_dta>|\0{12}\xc2\xea\x81\x60": f"a file of SPSS, Stata or SAS. {_EXPORT}",
    rb"PARE[\0-\x1f]": "an encrypted Parquet file. Export it without encryption.",
    rb"(?s)[\x03\x30\x83\x8b].[\x01-\x0c][\x01-\x1f].{8}\0\0": f"a dBase file. {_SAVE_AGAIN}",
    rb"ID;P[^\r\n]*\r?\n(?:P;[PFE]|[BCF];[XYP]\d)": f"a SYLK file. {_SAVE_AGAIN}",
    rb"TABLE\r?\n0,1\r?\n": f"a DIF file. {_SAVE_AGAIN}",
    rb"\x09[\0\x02\x04][\x04\x06]\0": f"a workbook of Excel 4 or older. {_SAVE_AGAIN}",
    rb"\{\\rtf": f"a text document (RTF). {_FORMATS}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": f"a picture. {_FORMATS}",
}
_MARKUP = re.compile(
    r"(?is)<(?:\?xml|!doctype|!--|(?:html|table|meta|head|body|div|style|span|font|center|form|link|script|"
    r"title|h[1-6]|p|b|br|tr|\w+:\w+|workbook)[\s>/])|MIME-Version:|[^,;\t\"]*<table\b"
)


def open_file(path: Path, reading: Reading, export_extract: ExportExtract | None) -> Contents:
    head = head_of(path)
    if not head:
        raise ReadError("It is empty.")
    if reading.source.lower().endswith(".tde") and b"\0" in head and not head.startswith(b"Hyper"):
        raise ReadError("It is a Tableau extract of the old kind (.tde). Upgrade it to .hyper in Tableau.")
    for magic, what in _REFUSED.items():
        if re.match(magic, head):
            raise ReadError(f"It is {what}")
    if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", head):
        reading.allow_only("Parquet")
        return open_parquet(path, reading)
    if re.match(rb"Hyper[\x00-\x08]\x00", head):
        return open_extract(path, export_extract, reading)
    if head.startswith((ZIP, COMPOUND_FILE)):
        return open_workbook(path, reading)

    path = as_utf8(path, reading)
    if reading.is_one_column:
        return TextGrid(path, reading)
    start = head_of(path).decode("utf-8-sig", "ignore").lstrip()
    is_json = re.search(r"(?i)\.(?:jsonl?|ndjson)(?:\.gz)?$", reading.source)
    if is_json or re.match(r'(?:\[\s*)?\{\s*"', start):
        return open_json(path, reading, is_array=start.startswith("["))
    if _MARKUP.match(start):
        raise ReadError(f"It is a web page or XML, whatever its name says. {_SAVE_AGAIN}")
    return TextGrid(path, reading)
