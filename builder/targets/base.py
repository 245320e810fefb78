"""What the pipeline asks of a target, and of the writer that prepares its files."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from builder.model.base import Progress, silent
from builder.model.definitions.datasource import MAIN_TABLE, Datasource
from builder.model.definitions.destination import Destination, SqlTable
from builder.model.definitions.layout import TableField, fields_of
from builder.model.definitions.tableau_model import TableauModel
from builder.model.errors import BuilderError, TargetError
from builder.model.findings import Finding
from builder.model.runs.manifests import FreshSize
from builder.model.runs.outputs import Diagnosis, OutputName, Receipt, StagedTable, StagedTables, WriteError
from builder.model.runs.tallies import Tally
from builder.model.types.columns import Column

Receipts = Mapping[OutputName, Receipt]


class PatchRefusedError(BuilderError):
    """The patch certainly was not applied and will not be. The pipeline sends the whole file instead."""

    sent = False
    """Whether it went to the server in vain. Such patches are then not tried for a while."""


class OutcomeUnknownError(BuilderError):
    """An earlier delivery is over, but whether it arrived cannot be told. The whole file is sent next."""


@dataclass(frozen=True, kw_only=True)
class Observer:
    """Who is told while an output is delivered. Nobody is, when a later run settles it."""

    remember: Callable[[dict[str, str]], None] = lambda note: None
    """Stores a note durably, replacing the last one; `settle` gets it if no receipt comes back.

    Call it right before each step that cannot be undone. It raises if this run has lost its lease,
    and a delivery that left no note counts as not having happened.
    """
    log: Callable[[str], None] = lambda line: None
    report: Callable[[Finding], None] = lambda finding: None
    progress: Progress = silent


@dataclass(frozen=True, kw_only=True)
class Delivery(Observer):
    """One attempt to bring one output up to date."""

    output_name: OutputName
    columns: Sequence[Column]
    """Of the main table."""
    related: Mapping[str, Sequence[Column]] = field(default_factory=dict)
    """The columns of the other tables, by their names."""
    previous: Receipt | None
    """From the last delivery of this output; None if there has been none."""
    description: str
    overwrite: bool = False
    was_ours: bool = False
    """Whether a datasource of this name published here, before it was deleted or moved elsewhere."""
    owner: str | None = None
    """Another datasource, which publishes here: it had this name, or names the same table."""
    grant_group: bool = False
    scratch: Path
    """A folder of the run's own, for downloads and packages."""
    model: TableauModel = field(default_factory=TableauModel)
    """To be published. The one that we last wrote is in `previous`."""
    accept: Collection[str] = ()
    """The codes that the definition, or somebody for this run, has accepted."""

    @property
    def fields(self) -> list[TableField]:
        """What the model describes."""
        return fields_of({MAIN_TABLE: self.columns, **self.related})

    def may_take_over(self, found: str) -> bool:
        """What was `found` in its place. Never another datasource's, as each would undo the other."""
        if self.owner:
            raise TargetError(
                f"{found} is the output of the datasource `{self.owner}`, which had this name or has it as "
                f"its `table`. It was left alone. Choose another name, or unpublish or delete `{self.owner}`."
            )
        return self.overwrite


def tried(subject: str, check: Callable[[], str]) -> Diagnosis:
    """What a check says, or the error that it raises."""
    try:
        return Diagnosis(subject=subject, ok=True, text=check())
    except BuilderError as error:
        return Diagnosis(subject=subject, ok=False, text=str(error))


class Writer(ABC):
    """Writes the files of one run, from several threads. A file that it cannot use is a `WriteError`.

    One that only writes whole files needs just `suffix`, `replace` and `tally`.
    """

    suffix: str
    patches = False
    takes_arrow = False
    """Whether it reads staged Arrow files as well as Parquet."""
    tallies_containers = False
    """Whether `tally` tells containers apart. Otherwise it gives all rows under the table's name."""
    makes_payloads = False
    """Whether a patch's file holds only the patch, for `Target.patch`. Otherwise it is the whole output."""

    @abstractmethod
    def replace(self, file: Path, tables: StagedTables, alike: int = 1) -> None:
        """Write a whole output. `alike` is how many are being written with these columns."""

    def patch(self, file: Path, tables: StagedTables, output_name: OutputName) -> None:
        """Write the file that brings an output up to date. The output itself stays as it is."""
        raise WriteError(f"A {self.suffix} file cannot be patched.")

    @abstractmethod
    def tally(
        self, file: Path, table: str, summed: Sequence[Column], containers: Collection[str], *, whole: bool
    ) -> tuple[dict[str, Tally], int]:
        """Read back these containers' rows and totals, and the number of all other rows.

        `whole` says that the table should have no other rows.
        """

    def require_room(self, table: StagedTable) -> None:  # noqa: B027
        """Raise `TargetError` if a file cannot hold such a table. Asked before any is written."""

    def interrupt(self) -> None:  # noqa: B027
        """Stop all of its work, from another thread."""

    def most_bytes(self, fresh: FreshSize | None, after: Tally, *, only_appends: bool) -> float:
        """Beyond this size, a patched file is better written afresh. Zero if it should not be tried."""
        return 0


def further_files(file: Path) -> Path:
    """The folder for an output's related tables, where a format holds one table in a file."""
    return file.with_suffix(".tables")


def checksum(file: Path) -> int:
    """Against damage, not forgery. Hyper has none of its own over the cells."""
    value = 0
    with file.open("rb", buffering=0) as handle:
        while block := handle.read(2**20):
            value = zlib.crc32(block, value)
    return value


class Target(ABC):
    """A place where outputs are published. Faults are `TransientError` or `TargetError`.

    Its writer prepares a file from the staged rows. Once that is reconciled and approved, `publish` or
    `patch` takes it to the readers.
    """

    identity: str
    """Changes when the settings point somewhere else."""
    holds_model = True
    """Whether its outputs can have a Tableau model, and so row security."""
    deletes_by_key = False
    """Whether a patch must name the rows that go by a key, and so bring back all others that have it."""

    def for_destination(self, destination: Destination) -> "Target":
        """The same place, for files of another format or a table of another name."""
        return self

    def reaches(self, table: SqlTable) -> bool:
        """Whether it writes to the server, database and schema in which this table is."""
        return False

    def style(self, datasource: Datasource) -> str:
        """Differs where the same rows and columns would be written differently."""
        return ""

    @property
    def patches_by_row(self) -> bool:
        """Whether a patch can delete single rows. Otherwise a container that has lost a row is replaced."""
        return True

    @property
    def patches_by_one_column(self) -> bool:
        """Whether it at least takes a key of one column of text or whole numbers."""
        return self.patches_by_row

    @abstractmethod
    def writer(self) -> Writer | None:
        """A new one, for one run. None if `replace` and `patch` take the staged rows, and reconcile them."""

    @abstractmethod
    def faults(self, published: Receipts) -> dict[OutputName, str]:
        """For each output that is no longer what its receipt describes, a sentence that says so."""

    def publish(self, delivery: Delivery, file: Path) -> Receipt:
        """Make `file` the whole output, atomically. The file must still be there if this fails."""
        raise NotImplementedError

    def replace(self, delivery: Delivery, tables: StagedTables) -> Receipt:
        """Without a writer: make the staged rows the whole output, atomically."""
        raise NotImplementedError

    @abstractmethod
    def settle(self, output_name: OutputName, note: dict[str, str]) -> Receipt | None:
        """Find out how an interrupted delivery ended, and see to it that it cannot land later.

        Returns its receipt if it arrived and None if it did not. Raises `OutcomeUnknownError` if that
        cannot be told, and `TransientError` while it is too early to say.
        """

    @abstractmethod
    def unpublish(self, output_name: OutputName, receipt: Receipt) -> list[str]:
        """Remove an output, and give the paths or addresses that it had. It may be gone already."""

    @abstractmethod
    def replaced(self, published: Receipts) -> list[OutputName]:
        """The outputs in whose place there is something else than was delivered."""

    @abstractmethod
    def check(self) -> list[Diagnosis]:
        """Test the target without changing what it holds."""

    def round_trip(self, progress: Progress) -> list[Diagnosis]:
        """Where servers differ, try each route with a scratch output, and report what this one supports."""
        return []

    def local_file(self, output_name: OutputName) -> Path | None:
        """The live file, if the output is one that this machine can read."""
        return None

    def place(self, output_name: OutputName) -> str | None:
        """As its receipt would have it, if that is known beforehand."""
        return str(file) if (file := self.local_file(output_name)) else None

    def patch(self, delivery: Delivery, tables: StagedTables, payload: Path | None) -> Receipt:
        """Apply a patch to all tables or none. The writer has made its payload, unless only containers go.

        Raises `PatchRefusedError` or `OutcomeUnknownError` where the whole file should be sent instead.
        """
        raise PatchRefusedError("This target takes whole files only.")

    def publish_model(self, delivery: Delivery) -> Receipt:
        """Give the rows that are there another model. Raises as `patch` does."""
        assert delivery.previous is not None and not self.holds_model
        return delivery.previous

    def findings(
        self, published: Receipts, columns: Sequence[TableField], model: TableauModel, *, loses_fields: bool
    ) -> list[Finding]:
        """What a plan should say of publishing these columns and this model over what is there, if anything.

        `loses_fields` is whether a column vanishes or is retyped, or a calculation vanishes.
        """
        return []

    def grant_is_due(self, receipt: Receipt, grant_group: bool) -> bool:
        """Whether an output must be delivered again for its group to gain or lose access."""
        return False

    def edited_filters(self, published: Receipts) -> list[OutputName]:
        """The outputs whose row filter may have been changed by other means. `publish_model` restores it."""
        return []

    def require_present(self, earlier: Receipt) -> None:  # noqa: B027
        """Raise `TransientError` if the place to which something was once delivered is not there now."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections."""
