"""A container: one schema over a list of immutable Parquet parts."""

from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Literal, Self

from builder.model.base import Frozen
from builder.model.containers.links import Bookmark, CollectionLink, FileLink, LinkSource, Query
from builder.model.display import html_table
from builder.model.findings import Finding, Reporting
from builder.model.reading import ReadReport
from builder.model.recipes.recipe import Derivation, Recipe
from builder.model.types.columns import Column, StoredColumn
from builder.model.wording import count, listing

Mode = Literal["put", "append", "merge", "remove"]


class Part(Frozen):
    """Some of a container's rows: one Parquet file in GridFS, which may be an edit of another part."""

    id: str
    digest: str
    """Of its file. Parts with the same digest have the same rows."""
    rows: int
    size: int
    """Bytes of its file."""
    memory: int = 0
    """Bytes of its rows once they are read; 0 where that is not known, as for an edit."""
    base: "Part | None" = None
    edited: int = 0
    """Rows that it takes from its base or inserts."""
    bounds: dict[int, tuple[int, int]] = {}
    """The least and the greatest value in its file of a few columns of integers or times, by position."""

    @property
    def files(self) -> list["Part"]:
        """All that must be read for its rows: the first base, and then each edit."""
        return [*self.base.files, self] if self.base else [self]


class RowCounts(Frozen):
    """What an append, a merge or a removal does. A given row is added, replaces one or is unchanged."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    repeated: int = 0
    """Of the rows that an append added, those that the container had already."""

    def __str__(self) -> str:
        if self.repeated:
            return f"{count(self.added, 'row')} added, of which {self.repeated:,} had been stored already."
        given = f"{count(self.added, 'row')} added, {self.replaced:,} replaced, {self.unchanged:,} unchanged"
        if self.added or self.replaced or self.unchanged:
            return f"{given}, {self.removed:,} removed." if self.removed else f"{given}."
        return f"{count(self.removed, 'row')} removed." if self.removed else "No row changed."


class Original(Frozen):
    """The files of an upload, which are kept while a question about it is open."""

    upload: str
    mode: Mode
    by: list[str]
    files: dict[str, list[Part]]
    """Each file's blocks, by its name."""
    rows: int
    span: tuple[int, int]
    """Where those rows are now."""
    base: str | None
    """The id of the version that it changed."""


class Container(Reporting):
    """One version of a table."""

    name: str
    version: int
    rows: int
    columns: list[StoredColumn]
    changed_at: datetime
    change: str
    """How this version came about, such as `put` or `append`."""
    restored: int | None = None
    """The version that a restore brought back."""
    actor: str = ""
    """Who made it."""
    counts: RowCounts | None = None
    merge_by: list[str] = []
    """The key of the last merge."""
    workbook: str | None = None
    """Containers with the same label hold sheets of one workbook, and an upload changes them together."""
    accept: list[str] = []
    """Codes of questions about reading that have been answered for good."""
    upload: str | None = None
    """The id of the last upload, which its findings have too."""
    originals: list[Original] = []
    expected_rows: int | None = None
    """The rows that it had before it lost most of them, while that question is open."""
    reading: ReadReport = ReadReport()
    settled_reading: ReadReport | None = None
    """What was known of its files before those that are in question."""
    link: CollectionLink | None = None
    query: Query | None = None
    file_link: FileLink | None = None
    bookmark: Bookmark | None = None
    derivation: Derivation | None = None
    id: str
    """Unique to this version with these open questions, also after its name is used for another container."""
    lineage: str
    """Shared by all versions of one container."""
    parts: list[Part]

    def knowing(self, other: "Container") -> Self:
        """With the other's findings, and all that is kept for answering them."""
        kept = ("findings", "accept", "upload", "originals", "expected_rows", "settled_reading")
        return self.replace(**{name: getattr(other, name) for name in kept})

    def first_parts(self, rows: int) -> list[Part]:
        """Those that hold its first so many rows."""
        starts = accumulate((part.rows for part in self.parts), initial=0)
        return [part for part, start in zip(self.parts, starts, strict=False) if start < rows]

    @property
    def files(self) -> list[Part]:
        """All that it needs of GridFS."""
        blocks = [block for each in self.originals for file in each.files.values() for block in file]
        return [*(file for part in self.parts for file in part.files), *blocks]

    @property
    def latest_findings(self) -> list[Finding]:
        """Its open questions, and the notes of the change that made this version."""
        if self.derivation:
            return [f for f in self.findings if f.is_open or f.container == self.name]
        upload = None if self.change == "remove" or self.restored else self.upload
        return [f for f in self.findings if f.is_open or f.upload in (None, upload)]

    @property
    def size(self) -> int:
        """Stored bytes."""
        return sum(file.size for part in self.parts for file in part.files)

    @property
    def recipe(self) -> Recipe | None:
        return self.derivation.recipe if self.derivation else None

    @property
    def follows(self) -> LinkSource | None:
        return self.link or self.query or self.file_link

    def __str__(self) -> str:
        shape = f"{count(self.rows, 'row')}, {count(len(self.columns), 'column')}"
        return f"{self.name}, version {self.version}: {shape}"

    def __repr__(self) -> str:
        return f"<Container {self}>"

    def _repr_html_(self) -> str:
        rows = [(column.name, column.label, f"{self.rows - column.filled:,}") for column in self.columns]
        return html_table(str(self), ("Column", "Type", "Empty cells"), rows, self.warnings)


class ContainerSummary(Frozen):
    """What a long list shows of a container."""

    name: str
    rows: int
    changed_at: datetime
    derived: bool = False


def column_differences(container: Container, columns: Sequence[Column]) -> tuple[list[str], list[str], str]:
    """The names that `columns` lack, those that they add, and both in words, which are empty if none."""
    old, new = {column.name for column in container.columns}, {column.name for column in columns}
    lacking, extra = sorted(old - new), sorted(new - old)
    faults = [
        f"{verb} {listing(names)}" for verb, names in [("lacks", lacking), ("also has", extra)] if names
    ]
    return lacking, extra, " and ".join(faults)
