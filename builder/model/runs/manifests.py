"""What is published, recorded so fully that the next run can tell what has changed."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Self

from pydantic import ConfigDict, Field

from builder.model.base import Frozen, digest
from builder.model.definitions.datasource import MAIN_TABLE, Datasource, fingerprint, rows_fingerprint
from builder.model.definitions.destination import Destination
from builder.model.definitions.layout import OutputColumn, TableField, fields_of, shape, with_dimensions
from builder.model.definitions.mappings import UnknownValue
from builder.model.definitions.related import ENTITLEMENTS
from builder.model.definitions.tableau_model import TableauModel
from builder.model.runs.completeness import Coverage
from builder.model.runs.outputs import WHOLE, OutputName, Receipt, group_of, via_of
from builder.model.runs.tallies import Tally, together

_parsed = lru_cache(maxsize=16)(Datasource.from_toml)


class Inputs(Frozen):
    """All that decides the rows, pinned so that a run can be repeated exactly."""

    definition: str
    """As TOML, which keeps the types of constants."""
    containers: dict[str, str]
    """Name to the id of a version."""
    mappings: dict[str, str]
    zone: str

    @classmethod
    def of(cls, saved: Datasource, containers: dict[str, str], mappings: dict[str, str], zone: str) -> Self:
        """With those of these versions that the definition uses."""
        containers = {name: containers[name] for name in saved.containers if name in containers}
        mappings = {name: mappings[name] for name in saved.mappings.values() if name in mappings}
        return cls(definition=saved.to_toml(), containers=containers, mappings=mappings, zone=zone)

    @property
    def datasource(self) -> Datasource:
        return _parsed(self.definition)

    @property
    def fingerprint(self) -> str:
        """Equal when the same containers would give the same rows, and meet the same gates."""
        return digest(fingerprint(self.datasource), self.mappings, self.zone)

    @property
    def rows_fingerprint(self) -> str:
        return digest(rows_fingerprint(self.datasource), self.mappings, self.zone)

    @property
    def key(self) -> str:
        """It is stored, so it holds no name that a rename changes."""
        pinned = self.datasource.renamed("", lambda name: self.containers.get(name, name))
        model = self.datasource.tableau_model.model_dump(exclude_defaults=True)
        return digest(fingerprint(pinned), self.mappings, self.zone, model)


class PublishedSource(Frozen):
    """One container's share of the rows."""

    signature: str
    version: int
    parts: list[str]
    """Digests, in order."""
    tally: Tally
    unknown: list[UnknownValue] = []
    unknown_is_exact: bool = True
    """Whether the unknown values of rows that go can be subtracted from those."""


class PublishedTable(Frozen):
    """One table of a datasource, over all of its outputs."""

    columns: list[OutputColumn]
    sources: dict[str, PublishedSource]
    repeats: bool = False
    """Whether its key repeats although it is said to be unique, which somebody has accepted."""
    unmatched: list[int] | None = []
    """Hashes of the keys of the table above that have no partner in it. None if there are too many."""
    values: dict[str, list[str]] = {}
    """Of the text dimensions that have few. Some may have gone since."""


class TableRows(Frozen):
    """What one output holds of a table."""

    shape: str | None
    """Of its columns; None if what the target holds is not known."""
    rows: int
    hashes: dict[str, str]
    """By container, for those that have rows in it."""
    tallies: dict[str, Tally]
    """By container. With very many groups and metrics, only the first totals."""


class FreshSize(Frozen):
    """An output file as it was when last written afresh."""

    size: int
    rows: int
    weight: int


class PublishedOutput(Frozen):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    output_name: Annotated[OutputName, Field(alias="destination")]
    """The alias is its key in stored manifests."""
    receipt: Receipt | None = None
    tables: dict[str, TableRows] = {}
    """Empty until it is first delivered."""
    size: int = 0
    coverage: dict[str, Coverage] | None = None
    """By container, for `complete_by`. None where the rows must be read to find it."""
    checksum: int | None = None
    """Of every byte, for a file in a folder."""
    fresh: FreshSize | None = None
    origin: str = ""
    """The manifest whose inputs gave these rows, if any: an earlier one for an output that was held back."""
    revoked: str = ""
    """Stands for the rights that the origin's entitlements have and this output lacks, if any."""
    style: str = ""
    """Stands for how the rows are written, where there is a choice. See `Target.style`."""

    @property
    def rows(self) -> int:
        """Of the main table."""
        return self.tables[MAIN_TABLE].rows if self.tables else 0

    @property
    def content(self) -> dict[str, tuple[str | None, dict[str, str]]]:
        """Equal for outputs that hold the same rows."""
        return {name: (table.shape, table.hashes) for name, table in self.tables.items()}

    def unconfirmed(self) -> "PublishedOutput":
        """After a delivery that may or may not have arrived. No patch can follow."""
        return self.replace(tables={name: table.replace(shape=None) for name, table in self.tables.items()})


class Manifest(Frozen):
    id: str
    datasource: str
    revision: int
    run_id: str
    created_at: datetime
    previous: str | None
    """The good version before this one, which a rollback restores."""
    complete: bool = True
    """False if the run ended before it had delivered every output."""
    checked: bool = False
    """Whether the rows passed their checks, as opposed to being published despite them."""
    inputs: Inputs
    target: str
    """The target's identity."""
    also: dict[str, Destination] = {}
    """The further destinations, by their outputs' `via`."""
    tables: dict[str, PublishedTable]
    outputs: dict[str, PublishedOutput]
    """For each group at each destination, by `output_key`."""
    delivered: list[str] = []
    """Keys of the outputs that its run sent, or is to send while the manifest is pending."""
    held: dict[str, str] = {}
    """Why outputs were left as they were, by key."""

    @property
    def columns(self) -> list[OutputColumn]:
        """Of the main table."""
        return self.tables[MAIN_TABLE].columns

    @property
    def columns_by_table(self) -> dict[str, list[OutputColumn]]:
        return {name: table.columns for name, table in self.tables.items()}

    @property
    def fields(self) -> list[TableField]:
        return fields_of(self.columns_by_table)

    @property
    def model(self) -> TableauModel:
        return model_of(self.inputs.datasource, self.tables)

    def of_table(self, name: str) -> "Manifest | None":
        """As if this table were the main and only one, and were not split. Changes are found alike in all."""
        if name == MAIN_TABLE or name not in self.tables:
            return self if name == MAIN_TABLE else None
        rows = TableRows(shape=None, rows=self.tables[name].sources[name].tally.rows, hashes={}, tallies={})
        place = OutputName(datasource=self.datasource)
        whole = PublishedOutput(output_name=place, tables={MAIN_TABLE: rows}, origin=self.id)
        return self.replace(
            tables={MAIN_TABLE: self.tables[name]}, outputs={WHOLE: whole}, complete=self.in_step
        )

    @property
    def sources(self) -> dict[str, PublishedSource]:
        """Of the main table."""
        return self.tables[MAIN_TABLE].sources

    @property
    def receipts(self) -> dict[OutputName, Receipt]:
        return {output.output_name: output.receipt for output in self.outputs.values() if output.receipt}

    def receipts_at(self, via: str) -> dict[OutputName, Receipt]:
        return {name: receipt for name, receipt in self.receipts.items() if name.via == via}

    @property
    def destinations(self) -> dict[str, Destination]:
        """By `via`."""
        return {"": self.inputs.datasource.destinations[0]} | self.also

    def via(self, identity: str) -> str | None:
        """Of its outputs at the target with this identity, if that is one of its own."""
        return "" if identity == self.target else via if (via := via_of(identity)) in self.also else None

    @property
    def groups(self) -> dict[str, PublishedOutput]:
        """The outputs at the datasource's own destination, in which each row is once."""
        return {key: output for key, output in self.outputs.items() if not output.output_name.via}

    @property
    def rows(self) -> int:
        return sum(output.rows for output in self.groups.values())

    def lags(self, key: str) -> bool:
        """Whether this output's rows come from other inputs than the manifest's."""
        return self.outputs[key].origin != self.id

    @property
    def in_step(self) -> bool:
        """Whether the outputs hold exactly the rows of the inputs."""
        return self.complete and not any(map(self.lags, self.outputs))

    def tallies(self, key: str) -> dict[str, Tally]:
        """Each container's rows in the main table of this output."""
        output = self.outputs[key]
        if not output.rows:
            return {}
        if group_of(key) == WHOLE and not self.lags(key):
            return {name: source.tally for name, source in self.sources.items() if source.tally.rows}
        return output.tables[MAIN_TABLE].tallies

    @property
    def live_tallies(self) -> dict[str, Tally]:
        """Each container's rows that readers see, which leaves out those that were held back."""
        if self.in_step:
            return {name: source.tally for name, source in self.sources.items()}
        return together(map(self.tallies, self.groups))

    @property
    def all_tallies(self) -> dict[str, Tally]:
        """`live_tallies`, and then each related table's rows under its name."""
        related = {n: table.sources[n].tally for n, table in self.tables.items() if n != MAIN_TABLE}
        return self.live_tallies | related

    def same_rows(self, other: "Manifest") -> bool:
        """Rights do not count, since no rollback goes back on them."""

        def content(manifest: Manifest) -> object:
            ignored = {ENTITLEMENTS: None}
            outputs = manifest.outputs.items()
            filled = {
                (group_of(key), name, table.shape, frozenset(table.hashes.items()))
                for key, output in outputs
                for name, table in output.tables.items()
                if output.rows and name not in ignored
            }
            return filled, {name: shape(table.columns) for name, table in manifest.tables.items()} | ignored

        return content(self) == content(other)


def model_of(datasource: Datasource, tables: Mapping[str, PublishedTable]) -> TableauModel:
    """Tableau inflates sums where it is told that a key is unique and it is not. So it is not told."""
    model, repeating = datasource.tableau_model, {name for name, table in tables.items() if table.repeats}
    columns = fields_of({name: table.columns for name, table in tables.items()})
    return with_dimensions(model, columns).replace(
        relationships=[r.replace(unique=False) if r.table in repeating else r for r in model.relationships]
    )
