"""Publishing a whole datasource: packing it with its model, uploading it, and finding out how that ended."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import tableauserverclient as tsc
from tableauserverclient.server import RequestFactory

from builder.model.base import digest, new_id
from builder.model.codes import EDITED_IN_TABLEAU, MODEL_ADJUSTED, MODEL_REFUSED, SENT_AGAIN
from builder.model.definitions.datasource import CONTAINER_ID, MAIN_TABLE
from builder.model.definitions.tableau_model import NOT_IN_XML, TableauModel
from builder.model.errors import TargetError, TransientError
from builder.model.runs.outputs import OutputName, Receipt, StagedTable
from builder.settings.machine import scratch_folder
from builder.targets import tdsx
from builder.targets.base import Delivery, Observer, OutcomeUnknownError, PatchRefusedError, Writer, checksum
from builder.targets.tableau import api, patching, receipts
from builder.targets.tableau.client import Client, polls
from builder.targets.tableau.errors import RefusedError
from builder.targets.tableau.permissions import Access, restrict
from builder.targets.tableau.receipts import NOTHING_SENT, JobFailedError, Note, Published, stamp

_FILE_NOT_ACCEPTED = "400011"
_PLACEHOLDER = "placeholder"
_ON_ITS_WAY = "on its way"
_LONGEST_NAME = 255
_SWAP_ATTEMPTS = 3
_LISTING_LAG_SECONDS = 30


def publish(client: Client, writer: Writer, delivery: Delivery, file: Path) -> Published:
    """Rows for which permissions matter go only where those have been checked."""
    access, previous = Access.of(delivery), Published.of(delivery.previous)
    if access.limits:
        _, _, present = place(client, delivery)
        if present is None:
            return _over_a_placeholder(client, writer, delivery, file)
        restrict(client, present, access, previous.granted if previous else "", delivery.report)
    return with_model(client, writer, delivery, file)


def with_model(client: Client, writer: Writer, delivery: Delivery, file: Path | None) -> Published:
    """With no `file`, only the model changes. Rows never go out without the row filter."""
    base = written_model(delivery.previous)
    note = upload(client, delivery, file)
    try:
        return commit(client, delivery, note)
    except TargetError as error:
        remodelled = delivery.model != base if note.before_id else bool(delivery.model)
        if not (remodelled and _about_the_file(error)):
            raise
        refusal = f"Tableau refused the package with the model of `{note.name}`. {error}"
    if file and not note.before_id:
        published = _over_a_placeholder(client, writer, delivery, file)
        if not published.unmodelled:
            text = (
                f"{refusal} The model was put into the server's own package instead, which Tableau accepted."
            )
            delivery.report(MODEL_ADJUSTED.note(text))
        return published
    if delivery.model.secures_anew(base):
        raise TargetError(f"{refusal} Nothing was published, since the rows would lack their `row_filter`.")
    if delivery.model.relationships != base.relationships:
        raise TargetError(
            f"{refusal} Nothing was published, since the tables would not be related as defined."
        )
    refused_before = delivery.previous and delivery.previous.model == delivery.model
    if not (refused_before or MODEL_REFUSED.name in delivery.accept):
        raise TargetError(
            f"{refusal} Nothing was published, since the rows would lack the model's changes."
        ).fixed_by({"accept": [MODEL_REFUSED.name]})
    note = upload(client, replace(delivery, model=base), file)
    published = commit(client, delivery, note.replace(unmodelled=base.model_dump_json()))
    text = f"{refusal} The rows were published without the model's changes. A full build tries again."
    delivery.report(MODEL_REFUSED.note(text))
    return published


def _about_the_file(error: TargetError) -> bool:
    if isinstance(error, JobFailedError):
        return not error.cancelled
    return isinstance(error, RefusedError) and error.code == _FILE_NOT_ACCEPTED


def _over_a_placeholder(client: Client, writer: Writer, delivery: Delivery, file: Path) -> Published:
    """An empty datasource goes first. The server gives it permissions, and a .tds to put the model into.

    Its id is in every note of the delivery. So if the rows do not follow, whoever settles that deletes it.
    """

    def noting(id_: str) -> Callable[[dict[str, str]], None]:
        return lambda note: delivery.remember(note | {_PLACEHOLDER: id_})

    no_rows = delivery.scratch / f"{new_id()}{writer.suffix}"
    writer.replace(no_rows, {MAIN_TABLE: StagedTable(delivery.columns)})
    bare = replace(delivery, model=TableauModel(), related={}, grant_group=False, report=lambda finding: None)
    ahead = replace(bare, remember=noting(_ON_ITS_WAY))
    empty = commit(client, ahead, upload(client, ahead, no_rows)).replace(empty="yes")
    noting(empty.id)(NOTHING_SENT)
    over = replace(delivery, previous=Receipt(details=empty.model_dump()), remember=noting(empty.id))
    try:
        return publish(client, writer, over, file)
    except TargetError:
        noting(empty.id)(NOTHING_SENT)  # Also makes sure that no successor has taken over.
        with suppress(TargetError, TransientError):
            api.delete_datasource(client, empty.id, "the empty datasource")
        raise


def settle(client: Client, note: dict[str, str]) -> Published | None:
    """What has arrived of an interrupted delivery, unless that is only a placeholder."""
    id_ = note.get(_PLACEHOLDER)
    try:
        arrived = _concluded(client, {key: value for key, value in note.items() if key != _PLACEHOLDER})
    except OutcomeUnknownError:
        if not id_:
            raise
        arrived = None  # Without a receipt it would not count as ours, and would block its own name.
    if id_ == _ON_ITS_WAY:
        id_, arrived = arrived.id if arrived else None, None
    if id_ and not arrived:
        api.delete_datasource(client, id_, "the empty datasource")
    return arrived


def _concluded(client: Client, note: dict[str, str]) -> Published | None:
    if note == NOTHING_SENT:
        return None
    sent = Note.model_validate(note)
    conclude = patching.conclude_patch if sent.route == "patch" else conclude_publish
    try:
        ours = conclude(client, sent, Observer())
    except (PatchRefusedError, JobFailedError):
        return None
    # Under a new id the receipt is needed all the same, to make it ours; `faults` reports it.
    if ours and not ours.stamp and ours.id == sent.before_id:
        raise OutcomeUnknownError(
            "The datasource was changed on the server at about the time of the last publish."
        )
    return ours


def server_name(output_name: OutputName) -> str:
    name = output_name.datasource + ("" if output_name.label is None else f" - {output_name.label}")
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]} {digest(name)[:8]}"


def written_model(previous: Receipt | None) -> TableauModel:
    """The model that we last wrote into the datasource."""
    ours = Published.of(previous)
    if previous is None or ours is None:
        return TableauModel()
    return TableauModel.model_validate_json(ours.unmodelled) if ours.unmodelled else previous.model


def upload(client: Client, delivery: Delivery, file: Path | None) -> Note:
    """Describes the request that will publish it. With no `file`, the rows are those that the server has."""
    previous = Published.of(delivery.previous)
    for _ in range(_SWAP_ATTEMPTS):
        name, project, present = place(client, delivery)
        ours = previous if previous and present and previous.id == present.id else None
        fault = ours.fault(present) if ours else "The datasource is gone."
        # A row filter does not wait for the rows to be put right.
        if file is None and fault and not (ours and delivery.model.row_filter):
            raise PatchRefusedError(fault)
        if present is None and Access.of(delivery).limits:
            raise TransientError(
                f"`{name}` was deleted on the server after its permissions were checked. Build again."
            )
        with tempfile.TemporaryDirectory(dir=delivery.scratch) as folder:
            data, packed, is_extract = file or Path(folder, "data.hyper"), Path(folder, "new.tdsx"), False
            if present and (delivery.model or not (ours and ours.empty)):
                taking_over = replace(delivery, previous=None, accept=[EDITED_IN_TABLEAU.name])
                is_extract = _repack(client, delivery if ours else taking_over, present, data, packed)
            elif delivery.model:
                tdsx.Package.blank(name).write(packed, data, name, delivery, TableauModel(), upload=True)
            else:
                packed = data
            delivery.log(f"Uploading {packed.stat().st_size:,} bytes as `{name}`.")
            note = Note(
                route="publish",
                upload=api.upload(client, packed, delivery.progress),
                name=name,
                project=project,
                file_type="hyper" if packed == data else "tdsx",
                checksum=str(checksum(data)),
                before_id=present.id or "" if present else "",
                before_stamp=stamp(present) if present else "",
                description=_description(delivery, previous, present),
                described=digest(delivery.description),
                granted=ours.granted if ours else "",
                extract="yes" if is_extract else "",
                doubted="yes" if file is None and fault else "",
                **Access.of(delivery).as_note(),
            )
        # Tableau has no conditional publish, so this is the last moment to notice an edit.
        if present is None or as_before(note, api.datasource(client, note.before_id)):
            return note
        delivery.log(f"`{name}` was edited on the server meanwhile. Starting again from that edit.")
    raise TransientError(
        f"`{name}` keeps being edited on the server. Nothing was published. Try again later."
    )


def place(client: Client, delivery: Delivery) -> tuple[str, str, tsc.DatasourceItem | None]:
    """The name and the project to publish to, and what is there. Ours is followed if people move it."""
    previous = Published.of(delivery.previous)
    if previous and (ours := api.datasource(client, previous.id)):
        return ours.name or "", ours.project_id or "", ours
    name, project = server_name(delivery.output_name), api.project_id(client)
    present = api.datasource_named(client, name, project)
    if present and not delivery.may_take_over(f"`{name}` in Tableau"):
        raise TargetError(
            f"Project `{client.settings.project_path}` already has a datasource `{name}` that this "
            "datasource did not publish. It was left alone. Choose another name, or set `overwrite` in the "
            "definition to take it over."
        )
    return name, project, present


def _repack(client: Client, delivery: Delivery, item: tsc.DatasourceItem, data: Path, packed: Path) -> bool:
    """Write the server's package anew as `packed`, and say whether it reads the data as an extract.

    It keeps its rows if `data` is a path beside `packed`. Stops at whatever cannot be kept, with `overwrite`
    too, since it may be what secures the rows.
    """
    name, keeps_rows = item.name or "", data.parent == packed.parent
    base = written_model(delivery.previous)
    delivery.log(f"Downloading `{name}` to keep its calculated fields, filters, aliases and folders.")
    api.download(client, item.id or "", packed.with_name("old"), delivery.progress)
    try:
        with tdsx.opened(packed.with_name("old")) as old:
            if keeps_rows:
                old.save_data(data)
            if not (old.reads_only(base, delivery.model) or delivery.overwrite):
                raise TargetError(
                    f"The model of `{name}` on the server cannot be kept as it is, because it has another "
                    "table or connection besides the published .hyper file. It was left alone. Restore an "
                    "earlier revision in Tableau, or set `overwrite` in the definition to make it read only "
                    "the published tables."
                )
            old.write(packed, data, name, delivery, base, upload=True)
    except tdsx.UnreadablePackageError as error:
        if keeps_rows:
            raise PatchRefusedError(str(error)) from None
        raise TargetError(
            f"The model of `{name}` on the server cannot be kept, because {error.reason}. It was left alone, "
            "since it may hold filters. Restore an earlier revision in Tableau, or delete it there."
        ) from None
    return old.is_extract


def _description(delivery: Delivery, previous: Published | None, present: tsc.DatasourceItem | None) -> str:
    """What people wrote in Tableau stays, until the definition's description is itself changed."""
    rewritten = previous and previous.described != digest(delivery.description) and delivery.description
    theirs = present.description if present and not rewritten else None
    return NOT_IN_XML.sub(" ", theirs or delivery.description)


def commit(client: Client, delivery: Delivery, note: Note) -> Published:
    conclude = partial(conclude_publish, client, observer=delivery)
    published = receipts.send(note, delivery, partial(_request, client, note), conclude)
    if published is None:
        raise TransientError(
            f"Tableau did not confirm `{note.name}`, and shows no sign of the new file. Look for a failed "
            "job on the site's Jobs page, then try again."
        )
    if not published.stamp:
        text = f"It could not be confirmed that `{note.name}` holds this file, so it will be sent again."
        delivery.report(SENT_AGAIN.note(text))
    return published


def _request(client: Client, note: Note) -> str:
    """Publish the upload. `datasources.publish` is not used, as it cannot pause between the two."""
    item = tsc.DatasourceItem(note.project, note.name)
    item.description = note.description or None
    query = {"uploadSessionId": note.upload, "datasourceType": note.file_type, "asJob": "true"}
    if note.before_id:
        query["overwrite"] = "true"

    def request(server: tsc.Server) -> str:
        body, content_type = RequestFactory.Datasource.publish_req_chunked(item)
        reply = server.datasources.post_request(
            server.datasources.baseurl, body, content_type, {"params": query}
        )
        return tsc.JobItem.from_response(reply.content, server.namespace)[0].id

    return client.call(f"publish `{note.name}`", request, repeatable=False)


def conclude_publish(client: Client, note: Note, observer: Observer) -> Published | None:
    """See a publish through. Returns None if it has not arrived, and is no longer expected to."""
    job = api.follow_job(client, note.job or _request_again(client, note, observer), observer.progress)
    if job.state == "succeeded":
        item = _published(client, note)
        return note.published(item.id or "", receipts.stamp_after(job, item)) if item else None
    if note.job and job.state in ("failed", "cancelled"):
        raise JobFailedError(job, note.name)
    for _ in receipts.while_it_may_land(client, note, observer):
        item = api.datasource_named(client, note.name, note.project)
        if item and not as_before(note, item):
            found = _recognise(client, note, item, observer)
            return found and found.replace(jobs_hidden="yes" if job.state == "hidden" else "")
        if job.failure:  # It has ended, and a first request would have had its turn before a repeat.
            break
    if job.failure and note.job:
        raise JobFailedError(job, note.name)
    return None


def _request_again(client: Client, note: Note, observer: Observer) -> str | None:
    """Repeat a request whose reply is missing. An upload is published once, so a late original fails."""

    def attempt() -> str | None:
        if not as_before(note, api.datasource_named(client, note.name, note.project)):
            return None
        observer.remember(note.model_dump())
        with suppress(RefusedError):
            return _request(client, note)
        return None

    return client.retrying(lambda error: isinstance(error, TransientError))(attempt)


def as_before(note: Note, item: tsc.DatasourceItem | None) -> bool:
    return (note.before_id, note.before_stamp) == ((item.id, stamp(item)) if item else ("", ""))


def _published(client: Client, note: Note) -> tsc.DatasourceItem | None:
    """The job does not name its datasource, an overwrite may change the id, and lists can lag behind."""
    if note.before_id and (item := api.datasource(client, note.before_id)):
        return item
    for _ in polls(min(_LISTING_LAG_SECONDS, client.settings.settle_seconds)):
        if item := api.datasource_named(client, note.name, note.project):
            return item
    return None


def _recognise(client: Client, note: Note, item: tsc.DatasourceItem, observer: Observer) -> Published | None:
    """With no job to say so, tell by its content whether a changed datasource is what was sent."""
    published = note.published(item.id or "", "")
    ours = item.id == note.before_id
    if not ours and not note.before_id and item.owner_id != client.user_id:
        return None
    with scratch_folder() as folder, suppress(tdsx.UnreadablePackageError):
        api.download(client, published.id, folder / "found", observer.progress)
        with tdsx.opened(folder / "found") as found:
            found.save_data(folder / "data")
            if str(checksum(folder / "data")) == note.checksum:
                return published.replace(stamp=stamp(item))
            # A server may rewrite the file. The owner and our own column then show whose it is.
            ours = ours or (item.owner_id == client.user_id and found.has_column(CONTAINER_ID))
    return published if ours else None
