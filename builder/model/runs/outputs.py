"""Where an output goes and under which name, what is written to it, and the proof that it arrived."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from builder.model.base import Frozen, digest
from builder.model.definitions.tableau_model import TableauModel
from builder.model.errors import BuilderError
from builder.model.runs.refusals import PatchKind, Refusal
from builder.model.runs.tallies import Tally
from builder.model.types.columns import Column


class WriteError(BuilderError):
    """A file cannot be written or read, or does not hold what it should."""


class OutputName(Frozen):
    """One output of a datasource: all of it, or one group of a split."""

    datasource: str
    group: str | None = None
    """The group's value as text; None without a split, and for the group of NULLs."""
    label: str | None = None
    """Names the group in a file or on a server; None without a split.

    Safe as a file name, and distinct from its siblings even when letter case is ignored.
    """
    via: str = ""
    """Stands for the place of one of the datasource's further destinations. Empty for its own."""


@dataclass(frozen=True)
class Keys:
    """Rows to delete: those that equal a row of a staged file in these columns."""

    name: str
    """Of the table that holds them in a payload."""
    columns: Sequence[Column]
    """In the main table, `container_id` is among them. None is a float or holds NULL."""
    file: Path


@dataclass(frozen=True)
class StagedTable:
    """What to write to one table. In staged files, the columns are named by their position.

    They are Parquet for Hyper. Other writers and databases also take Arrow files.
    """

    columns: Sequence[Column]
    insert: Sequence[Path] = ()
    delete: Sequence[str] = ()
    """In a patch: the containers whose rows go first. A related table's own name stands for all its rows."""
    keys: Sequence[Keys] = ()
    """In a patch for a target that deletes by key: further rows that go first."""
    remove: Sequence[Path] = ()
    """In a patch for any other: further rows that go first. Of equal rows, only as many go as are listed."""
    title: str = ""
    """What people call it: the datasource's name for the main table."""
    stacked: bool = True
    """Whether the datasource has several sources, which `container_id` tells apart."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Number formats, by column."""
    tally: Tally = field(default_factory=Tally)
    """Of all the rows that it is to hold afterwards."""
    earlier: Tally = field(default_factory=Tally)
    """In a patch: of the rows that it holds now, as far as the manifest tells."""


StagedTables = Mapping[str, StagedTable]
"""By the table's name."""


class Receipt(Frozen):
    """What a target says of an output that it holds."""

    path: str | None = None
    url: str | None = None
    table: str | None = None
    """In a database, with the name of the connection."""
    details: dict[str, str] = {}
    """The target's own notes, by which it later recognises the output. Stored, so never a secret."""
    model: TableauModel = TableauModel()
    """As we last wrote it."""
    package: str | None = None
    """The .tdsx beside a file in a folder."""
    refusals: dict[PatchKind, Refusal] = {}
    """Kept by the pipeline from one delivery to the next."""

    @property
    def place(self) -> str:
        return self.path or self.url or self.table or ""


class Diagnosis(Frozen):
    """One result of testing a target or the installation."""

    subject: str
    ok: bool
    text: str


WHOLE = "whole"
"""The key of the one output of a datasource that is not split."""
ARROW = ".arrow"
"""The suffix of a staged file in Arrow's own format."""
MAX_GROUPS = 1_000
_UNSAFE = re.compile(r"[^\w .,()&+'-]")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.hyper", re.IGNORECASE)
_MOST_BYTES = 100


def file_name(name: str) -> str:
    """A plain name as it is. Any other gets a safe spelling and a hash, so that no two collide."""
    plain = (
        name == name.strip(" .") != ""
        and not _UNSAFE.search(name)
        and not _RESERVED.fullmatch(name)
        and len(name.encode()) <= _MOST_BYTES
        and unicodedata.is_normalized("NFC", name)
    )
    return name if plain else _marked(name, name)


def _marked(text: str, identity: str) -> str:
    """Plain names cannot hold `~`, so they never equal one of these."""
    safe = _UNSAFE.sub("_", text).replace(".", "_").strip()
    return f"{safe.encode()[:_MOST_BYTES].decode(errors='ignore')}~{digest(identity)[:10]}"


def group_key(value: str | None) -> str:
    return "null" if value is None else f"={value}"


def output_key(via: str, group: str) -> str:
    """From a group's key, which is also that of its output at the datasource's own destination."""
    return f"@{via}:{group}" if via else group


def group_of(key: str) -> str:
    """The reverse of `output_key`."""
    return key.partition(":")[2] if key.startswith("@") else key


def via_of(identity: str) -> str:
    return digest(identity)[:10]


def group_value(key: str) -> str | None:
    return key[1:] if key.startswith("=") else None


def output_names(
    datasource: str, keys: Iterable[str], known: Mapping[str, OutputName]
) -> dict[str, OutputName]:
    """A name for each key. Those in `known` keep theirs, since workbooks point at them."""
    values = {key: group_value(key) for key in keys if key not in known}
    labels = {
        key: "~empty" if value is None else file_name(value) for key, value in values.items() if key != WHOLE
    }
    taken = Counter(
        label.casefold() for label in [*labels.values(), *(d.label or "" for d in known.values())]
    )
    for key, label in labels.items():
        if taken[label.casefold()] > 1:
            labels[key] = _marked(label, key)
    new = {key: OutputName(datasource=datasource, group=values[key], label=labels.get(key)) for key in values}
    return {**known, **new}
