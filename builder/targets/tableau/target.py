"""The `Target` contract, put together from this package's parts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import tableauserverclient as tsc

from builder.hyper import Hyper
from builder.model.base import Progress, digest, silent
from builder.model.definitions.layout import TableField
from builder.model.definitions.tableau_model import TableauModel
from builder.model.errors import ConflictError, TargetError, not_found
from builder.model.findings import Finding
from builder.model.runs.outputs import Diagnosis, OutputName, Receipt, StagedTables
from builder.model.wording import listing
from builder.settings.machine import scratch_folder
from builder.settings.sections import TableauSettings
from builder.targets import tdsx
from builder.targets.base import Delivery, Receipts, Target
from builder.targets.hyper_writer import HyperWriter
from builder.targets.tableau import api, doctor, patching, publishing
from builder.targets.tableau.client import Client
from builder.targets.tableau.errors import RefusedError
from builder.targets.tableau.permissions import Access, grant, restrict
from builder.targets.tableau.receipts import Published, stamp
from builder.targets.tableau.round_trip import RoundTrip

Refreshable = Literal["workbook", "datasource"]

_FEW = 20
_ALREADY_QUEUED, _NO_EXTRACT = "409093", "409090"


class TableauTarget(Target):
    """One project on one site. Creating it neither connects nor reads a secret."""

    deletes_by_key = True

    def __init__(self, settings: TableauSettings, hyper: Hyper, verified: Path | None = None) -> None:
        """`verified` is a folder in which round trips record the sites that delete by row correctly."""
        self.settings = settings
        self._client = Client(settings)
        self._hyper = hyper
        self._by_row = verified and verified / f"patch-by-row-{digest(settings.server, settings.site)}"
        host = settings.server.partition("://")[2]
        self.identity = f"tableau:{digest(host, settings.site, settings.project_path)}"

    @property
    def patches_by_row(self) -> bool:
        if self.settings.patch_by_row is None:
            return self._by_row is not None and self._by_row.exists()
        return self.settings.patch_by_row

    @property
    def patches_by_one_column(self) -> bool:
        """Tableau's own sample does that, so it needs no round trip."""
        return self.settings.patch_by_row is not False

    def writer(self) -> HyperWriter:
        return HyperWriter(self._hyper)

    def faults(self, published: Receipts) -> dict[OutputName, str]:
        found = {place: ours.fault(item) for place, ours, item in self._suspects(published)}
        return {place: fault for place, fault in found.items() if fault}

    def edited_filters(self, published: Receipts) -> list[OutputName]:
        return self.replaced({place: each for place, each in published.items() if each.model.row_filter})

    def grant_is_due(self, receipt: Receipt, grant_group: bool) -> bool:
        ours = Published(**receipt.details)
        return bool(ours.granting or ours.granted) != grant_group

    def publish(self, delivery: Delivery, file: Path) -> Receipt:
        ours = publishing.publish(self._client, self.writer(), delivery, file)
        return self._receipt(ours, Access.of(delivery), delivery.report)

    def publish_model(self, delivery: Delivery) -> Receipt:
        """No rows are added, so a new filter goes out even where the permissions then fail the run."""
        ours = publishing.with_model(self._client, self.writer(), delivery, None)
        return self._receipt(ours, Access.of(delivery), delivery.report)

    def patch(self, delivery: Delivery, tables: StagedTables, payload: Path | None) -> Receipt:
        ours = patching.patch(self._client, delivery, tables, payload)
        return self._receipt(ours, Access.of(delivery), delivery.report)

    def unpublish(self, output_name: OutputName, receipt: Receipt) -> list[str]:
        name = publishing.server_name(output_name)
        api.delete_datasource(self._client, receipt.details["id"], f"`{name}`")
        return [receipt.url or name]

    def replaced(self, published: Receipts) -> list[OutputName]:
        return [at for at, ours, item in self._suspects(published) if item and stamp(item) != ours.stamp]

    def findings(
        self, published: Receipts, columns: Sequence[TableField], model: TableauModel, *, loses_fields: bool
    ) -> list[Finding]:
        """Downloads each model without its data. Past the first few outputs, only publishing checks."""
        affected = [(at, each) for at, each in published.items() if loses_fields or each.model != model]
        found = []
        for place, receipt in affected[:_FEW]:
            with scratch_folder() as folder, suppress(RefusedError):
                api.download(self._client, receipt.details["id"], folder / "model", silent, data=False)
                base = publishing.written_model(receipt)
                found += tdsx.obstacles(folder / "model", publishing.server_name(place), columns, model, base)
        return found

    def settle(self, output_name: OutputName, note: dict[str, str]) -> Receipt | None:
        if (ours := publishing.settle(self._client, note)) is None:
            return None
        access = Access.noted(output_name, note)
        try:
            return self._receipt(ours, access, lambda finding: None)
        except TargetError:
            # It has arrived all the same. The fault makes the next run meet the permissions again.
            return ours.replace(unchecked="yes").receipt(api.datasource(self._client, ours.id), self.settings)

    def check(self) -> list[Diagnosis]:
        return list(doctor.check(self.settings))

    def names(self, kind: Refreshable) -> list[str]:
        """Those that `refresh` takes. One that several projects hold has each project's path before it."""
        items = self._paths(kind).values()
        uses = Counter(name for name, _ in items)
        return sorted((name if uses[name] == 1 else path for name, path in items), key=str.casefold)

    def refresh(self, kind: Refreshable, name: str, log: Callable[[str], None]) -> str:
        """Refresh an extract, found by its name or `Project/Path/Name`, and say how that ended."""
        id_ = self._find(kind, name)
        subject = f"{kind} `{name}`"
        try:
            started = self._client.call(
                f"refresh {subject}", lambda site: getattr(site, f"{kind}s").refresh(id_)
            )
        except RefusedError as error:
            if error.code == _ALREADY_QUEUED:
                return f"A refresh of {subject} is already queued."
            if error.code == _NO_EXTRACT:
                return f"There is nothing to refresh: {subject} has no extract of its own."
            raise
        log(f"Tableau queued job {started.id} to refresh {subject}.")
        job = api.follow_job(self._client, started.id, silent)
        if job.completed_at is None:
            return f"A refresh of {subject} started as job {started.id}. Its outcome is unknown to this user."
        if job.failure:
            raise TargetError(
                f"{job.failure} The {subject} keeps its old data. Check its connection in Tableau."
            )
        return f"Refreshed {subject}."

    def round_trip(self, progress: Progress) -> list[Diagnosis]:
        with scratch_folder() as folder:
            trip = RoundTrip(self._client, self._hyper.session(), folder, progress)
            findings = list(trip.findings())
        if self._by_row and trip.deletes_by_row:
            self._by_row.parent.mkdir(parents=True, exist_ok=True)
            self._by_row.touch()
        elif self._by_row:
            self._by_row.unlink(missing_ok=True)
        return findings

    def close(self) -> None:
        self._client.close()

    def _find(self, kind: Refreshable, name: str) -> str:
        if len(exact := api.everything(self._client, kind, name)) == 1:
            return exact[0].id
        matches = {id_: path for id_, (plain, path) in self._paths(kind).items() if name in (plain, path)}
        if not matches:
            raise not_found(kind, name, self.names(kind))
        if len(matches) > 1:
            raise ConflictError(
                f"Several {kind}s are called `{name}`. None was refreshed. Name one of "
                f"{listing(sorted(matches.values()))}."
            )
        return next(iter(matches))

    def _paths(self, kind: Refreshable) -> dict[str, tuple[str, str]]:
        """For each id, the item's name and its full path."""
        projects = api.project_paths(self._client)
        return {
            item.id: (item.name, "/".join([*projects.get(item.project_id, []), item.name]))
            for item in api.everything(self._client, kind)
        }

    def _suspects(
        self, published: Receipts
    ) -> Iterator[tuple[OutputName, Published, tsc.DatasourceItem | None]]:
        """The outputs that may have a fault, each with what the server has."""
        ours = {place: Published(**receipt.details) for place, receipt in published.items()}
        many = len(ours) > _FEW
        listed = {item.id: item for item in api.everything(self._client, "datasource")} if many else {}
        for place, each in ours.items():
            # A list can lag behind a change, so it can only clear a datasource. The rest are asked for by id.
            if each.fault(listed.get(each.id)):
                yield place, each, api.datasource(self._client, each.id)

    def _receipt(self, ours: Published, access: Access, report: Callable[[Finding], None]) -> Receipt:
        """The rules are checked once more, since a server may reset them when it overwrites."""
        item = api.datasource(self._client, ours.id)
        if item and (access.grant or access.limits or ours.granted):
            restrict(self._client, item, access, ours.granted, report)
            granted = grant(self._client, item, access.group, ours.granted, report) if access.group else ""
            before, item = item, api.datasource(self._client, ours.id)
            ours = ours.restamped(before, item).replace(
                granted=granted, granting="yes" if access.grant else ""
            )
        return ours.receipt(item, self.settings)
