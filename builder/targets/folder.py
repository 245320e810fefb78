"""A folder as a target: the local `published/`, or any other path such as a network share."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from builder.hyper import Hyper
from builder.model.codes import EDITED_IN_TABLEAU, UNFILTERED_FILE
from builder.model.definitions.destination import Destination
from builder.model.definitions.layout import TableField
from builder.model.definitions.tableau_model import TableauModel
from builder.model.errors import TargetError, TransientError
from builder.model.findings import Finding
from builder.model.runs.outputs import Diagnosis, OutputName, Receipt, file_name
from builder.targets import files
from builder.targets.base import Delivery, Receipts, Target, Writer, tried
from builder.targets.hyper_writer import HyperWriter

_MOUNT, _PACKAGE, _PACKED = "mount", "package", "packed"
_UNANSWERED = "unanswered"
"""In a receipt: a row filter was added ahead of the rows, and the question about it is still to be asked."""


class FolderTarget(Target):
    """A file is put beside the live one under a hidden name, then renamed over it.

    `settle` removes hidden files, so the rename of a worker that stalled fails instead of landing late.
    """

    suffix = ".hyper"

    def __init__(self, folder: Path, hyper: Hyper, *, shared: bool = False) -> None:
        """A `shared` folder is not in the home folder, so it is not made again once it has gone."""
        self._folder = folder
        self._hyper = hyper
        self._shared = shared
        self.identity = f"folder:{folder}"

    def for_destination(self, destination: Destination) -> Target:
        if destination.format == "hyper":
            return self
        from builder.targets.table_folder import TableFolder  # Slow to load, and many never need it.

        return TableFolder(self._folder, self._hyper, destination, shared=self._shared)

    def writer(self) -> Writer:
        return HyperWriter(self._hyper, self.local_file)

    def local_file(self, output_name: OutputName) -> Path:
        name = file_name(output_name.datasource)
        if output_name.label is None:
            return self._folder / f"{name}{self.suffix}"
        return self._folder / name / f"{output_name.label}{self.suffix}"

    def require_present(self, earlier: Receipt) -> None:
        """A share that is not mounted leaves no folder, or an empty one on another disk."""
        if not self._shared or Path(earlier.path or "").is_file():
            return
        mount = earlier.details.get(_MOUNT)
        if not self._folder.is_dir():
            raise TransientError(
                f"The folder {self._folder} does not exist. Nothing was published. Mount its share, or "
                "create the folder."
            )
        if mount and not os.path.ismount(mount):
            raise TransientError(
                f"The folder {self._folder} was on {mount}, which is not mounted. Nothing was published. "
                "Mount it, or give the target another path."
            )

    def faults(self, published: Receipts) -> dict[OutputName, str]:
        found = {}
        for output_name, receipt in published.items():
            file = self.local_file(output_name)
            if not files.bears(file, receipt.details):
                self.require_present(receipt)
                fate = "was changed outside Hyper Builder" if file.exists() else "is gone"
                found[output_name] = f"The file {file} {fate}."
            elif receipt.package and not Path(receipt.package).exists():
                found[output_name] = f"The file {receipt.package} is gone."
            elif _may_have_lost_its_filter(receipt):
                found[output_name] = f"The file {receipt.package} was changed outside Hyper Builder."
        return found

    def edited_filters(self, published: Receipts) -> list[OutputName]:
        edited = (at for at, receipt in published.items() if _may_have_lost_its_filter(receipt))
        return [at for at in edited if self.local_file(at).exists()]

    def findings(
        self, published: Receipts, columns: Sequence[TableField], model: TableauModel, *, loses_fields: bool
    ) -> list[Finding]:
        found = []
        for receipt in published.values():
            package = Path(receipt.package or "")
            if (loses_fields or receipt.model != model) and package.is_file():
                from builder.targets import tdsx  # Slow to load, and most datasources have no model.

                found += tdsx.obstacles(package, package.stem, columns, model, receipt.model)
        known = any(each.model.row_filter and _UNANSWERED not in each.details for each in published.values())
        if model.row_filter and not known:
            text = (
                f"The row filter works only in Tableau, so whoever can read the files in {self._folder} has "
                "every row."
            )
            found.append(UNFILTERED_FILE.question(text) if self._shared else UNFILTERED_FILE.note(text))
        return found

    def publish(self, delivery: Delivery, file: Path) -> Receipt:
        live = self.local_file(delivery.output_name)
        if delivery.previous:
            self.require_present(delivery.previous)
        else:
            require_free(live, delivery)
        hidden = files.hidden_beside(live)
        with files.writing(live, hidden):
            live.parent.mkdir(parents=True, exist_ok=True)
            self._hide(delivery, file, hidden, live)
            note = files.stamp(hidden) | {_MOUNT: files.mount_of(live.parent)}
            note |= self._prepare_others(delivery, file, hidden)
            delivery.remember(note)
            files.sweep(live, keep=[hidden, *self._following(live, note)])
            with files.freed_later(live):
                files.put_in_place(hidden, live)
        return self._completed(live, note)

    def publish_model(self, delivery: Delivery) -> Receipt:
        assert delivery.previous is not None
        live = self.local_file(delivery.output_name)
        with files.writing(live.with_suffix(".tdsx")):
            if self._keeps_private(delivery):
                files.set_mode(live, files.PRIVATE)
            if (package := _hidden_package(delivery, live, live)) is None:
                return delivery.previous
            delivery.remember({})  # Only for the lease: writing the package again does no harm.
        details = delivery.previous.details | {_PACKAGE: package.name}
        if UNFILTERED_FILE.name in delivery.accept:
            details.pop(_UNANSWERED, None)
        elif self._shared and delivery.model.row_filter and not delivery.previous.model.row_filter:
            details[_UNANSWERED] = "yes"
        return self._completed(live, details)

    def unpublish(self, output_name: OutputName, receipt: Receipt) -> list[str]:
        self.require_present(receipt)
        live = self.local_file(output_name)
        own = [live, *self._beside(live, receipt)]
        for file in own:
            try:
                file.unlink(missing_ok=True)
            except OSError as error:
                raise TargetError(f"{file} could not be removed: {error.strerror}.") from error
        if output_name.label is not None:
            with suppress(OSError):  # Other groups are still in it.
                live.parent.rmdir()
        return [str(file) for file in own]

    def replaced(self, published: Receipts) -> list[OutputName]:
        own = {at: self.local_file(at) for at in published}
        return [
            at for at, live in own.items() if live.exists() and not files.bears(live, published[at].details)
        ]

    def settle(self, output_name: OutputName, note: dict[str, str]) -> Receipt | None:
        live = self.local_file(output_name)
        files.sweep(live, keep=self._following(live, note))
        receipt = self._completed(live, note) if files.bears(live, note) else None
        files.sweep(live)
        return receipt

    def check(self) -> list[Diagnosis]:
        return [tried("Folder", self._writable)]

    def _hide(self, delivery: Delivery, file: Path, hidden: Path, live: Path) -> None:
        """Put a file into the folder, with the access that it is to have in the place of `live`."""
        try:
            os.link(file, hidden)
        except OSError:
            if live.exists() or self._keeps_private(delivery):
                hidden.touch(files.PRIVATE)
            shutil.copyfile(file, hidden)
        files.flush(hidden)
        if self._keeps_private(delivery):
            files.set_mode(hidden, files.PRIVATE)
        elif live.exists():
            files.copy_access(hidden, like=live)

    def _prepare_others(self, delivery: Delivery, file: Path, hidden: Path) -> dict[str, str]:
        """Write the hidden files that are to follow the live one, and give the note's entries about them."""
        package = _hidden_package(delivery, self.local_file(delivery.output_name), hidden)
        return {_PACKAGE: package.name} if package else {}

    def _following(self, live: Path, note: Mapping[str, str]) -> list[Path]:
        """Those hidden files."""
        return [live.with_name(note[_PACKAGE])] if _PACKAGE in note else []

    def _beside(self, live: Path, receipt: Receipt) -> list[Path]:
        """The same files once they are published."""
        return [Path(receipt.package)] if receipt.package else []

    def _completed(self, live: Path, note: Mapping[str, str]) -> Receipt:
        """The live file has arrived, so its package follows."""
        receipt = Receipt(
            path=str(live), details={key: value for key, value in note.items() if key != _PACKAGE}
        )
        if _PACKAGE not in note:
            return receipt
        package, hidden = live.with_suffix(".tdsx"), live.with_name(note[_PACKAGE])
        with files.writing(package):
            if hidden.exists():
                files.put_in_place(hidden, package)
        return receipt.replace(package=str(package), details=receipt.details | {_PACKED: _packed(package)})

    def _writable(self) -> str:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise TargetError(f"{self._folder} is not writable: {error.strerror}.") from None
        return f"{self._folder} is writable, with {shutil.disk_usage(self._folder).free / 1e9:,.1f} GB free."

    def _keeps_private(self, delivery: Delivery) -> bool:
        """In the home folder nobody is asked, so unfiltered rows are kept from other accounts instead."""
        return bool(delivery.model.row_filter) and not (
            self._shared or UNFILTERED_FILE.name in delivery.accept
        )


def _packed(package: Path) -> str:
    return " ".join(files.stamp(package).values())


def _may_have_lost_its_filter(receipt: Receipt) -> bool:
    """People may edit a package. One that holds row security is then merged with the model again."""
    if not (receipt.package and receipt.model.row_filter):
        return False
    return receipt.details.get(_PACKED) != _packed(Path(receipt.package))


def require_free(file: Path, delivery: Delivery) -> None:
    if file.exists() and not (delivery.may_take_over(str(file)) or delivery.was_ours):
        raise TargetError(
            f"{file} already exists, and this datasource did not publish it. It was left alone. Move it, "
            "rename the datasource, or take the file over with `overwrite = true`."
        )


def _hidden_package(delivery: Delivery, live: Path, data: Path) -> Path | None:
    """Write the .tdsx that is to lie beside the live file, if there is to be one."""
    package, previous = live.with_suffix(".tdsx"), delivery.previous or Receipt()
    if not (delivery.model or previous.package):
        return None
    from builder.targets import tdsx

    if not previous.package:
        require_free(package, delivery)
        delivery = replace(delivery, accept=[EDITED_IN_TABLEAU.name])
    hidden = files.hidden_beside(live)
    try:
        hidden.touch(files.PRIVATE)
        with tdsx.opened(package) if package.exists() else nullcontext(tdsx.Package.blank(live.stem)) as old:
            old.write(hidden, data, live.stem, delivery, previous.model)
        files.flush(hidden)
        files.copy_access(hidden, like=data)
    except BaseException as error:
        hidden.unlink(missing_ok=True)
        if isinstance(error, tdsx.UnreadablePackageError):
            text = f"{package} was left alone, because {error.reason}. Delete it and build again."
            raise TargetError(text) from None
        raise
    return hidden
