"""What applying does to linked and uploaded containers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from builder.ingest import links
from builder.ingest.versions import Upload, next_version
from builder.model.access.audit import AuditEntry
from builder.model.base import new_id
from builder.model.codes import AWAITS_UPLOAD
from builder.model.containers import carrying
from builder.model.containers.container import Container
from builder.model.containers.links import CollectionLink
from builder.model.definitions.containers import LinkDefinition, UploadDefinition
from builder.model.errors import AccessError, BuilderError, DefinitionError
from builder.model.reading import ReadReport
from builder.model.recipes.recipe import require_not_derived
from builder.model.types.columns import StoredColumn
from builder.recipes.given import Unsaved
from builder.runtime.context import caller
from builder.runtime.runtime import Runtime
from builder.sources.mongodb import filter_text
from builder.store import Store
from builder.workspace.access import trail
from builder.workspace.access.operations import lacking_role
from builder.workspace.containers.linking import Linking
from builder.workspace.definitions.kinds import Definition, read_by_steps


def as_stored(new: Definition, saved: Definition | None) -> Definition:
    """Without the differences that applying would not store."""
    if isinstance(new, UploadDefinition) and isinstance(saved, UploadDefinition):
        return new.replace(columns=saved.columns)
    if isinstance(new, LinkDefinition) and isinstance(link := new.link, CollectionLink):
        try:
            return new.replace(link=link.replace(filter=filter_text(link.filter)))
        except DefinitionError:  # Reading it says so, together with all other problems.
            return new
    return new


def new_versions(
    runtime: Runtime, changed: Mapping[Path, Definition], accept: Collection[str]
) -> tuple[dict[str, Container], list[str]]:
    """Of the links, which are read, and of the uploaded containers that do not exist yet; and problems."""
    made, problems, wanted = {}, [], dict[Path, links.Wanted]()
    for file, each in changed.items():
        if isinstance(each, LinkDefinition | UploadDefinition):
            current = runtime.store.containers.find(each.name)
            if obstacle := _obstacle(each, current, accept):
                problems.append(f"{file}: {obstacle}")
            elif isinstance(each, LinkDefinition):
                current = current and current.replace(accept=[])
                wanted[file] = links.Wanted(each.name, current, each.link, each.accept)
            elif current is None:
                made[each.name] = _awaiting_upload(each)
    if wanted and (role := lacking_role(Linking.link)):
        raise AccessError(caller().refusal(role))
    unsaved = read_by_steps(list(changed.values()))
    for origin in dict.fromkeys(each.source.origin for each in wanted.values()):
        group = {file: each for file, each in wanted.items() if each.source.origin == origin}
        made |= {version.name: version for version in _read(runtime, group, unsaved, problems)}
    return made, problems


def _read(
    runtime: Runtime, group: Mapping[Path, links.Wanted], unsaved: Unsaved, problems: list[str]
) -> list[Container]:
    """In one go. If that fails, each is read alone, to tell which is at fault."""
    try:
        return links.next_versions(runtime, list(group.values()), whole=True, unsaved=unsaved)
    except BuilderError as error:
        if error.retryable:
            raise
        if len(group) == 1:
            problems.append(f"{next(iter(group))}: {error}")
            return []
    return [version for file in group for version in _read(runtime, {file: group[file]}, unsaved, problems)]


def _obstacle(
    new: LinkDefinition | UploadDefinition, current: Container | None, accept: Collection[str]
) -> str | None:
    is_link = isinstance(new, LinkDefinition)
    try:
        require_not_derived(current, "link" if is_link else "put")
        if is_link:
            links.require_no_upload(current, accept)
    except BuilderError as error:
        return str(error)
    if current is None:
        lacks_columns = isinstance(new, UploadDefinition) and not new.columns
        return f"`{new.name}` is new, so list its `columns`." if lacks_columns else None
    if current.follows and not is_link:
        return (
            f"Container `{new.name}` follows {current.follows}. Upload a file to it first, to end that link."
        )
    return None


def _awaiting_upload(new: UploadDefinition) -> Container:
    """It has no rows, and its question keeps all that is made from it from being published."""
    columns = [StoredColumn(name=name, type=type) for name, type in new.columns.items()]
    asked = AWAITS_UPLOAD.question(f"Container `{new.name}` has no rows yet, and waits for its first upload.")
    report = ReadReport(source="a definition", findings=[asked])
    return _remembering(next_version(new.name, None, Upload(columns, []), "apply", report), new)


def _remembering(version: Container, new: UploadDefinition) -> Container:
    guesses = tuple(guess for guess in version.reading.guesses if guess.option not in new.read_options.given)
    reading = version.reading.replace(options=new.read_options, guesses=guesses)
    version = version.replace(
        reading=reading, accept=new.accept, merge_by=new.merge_by, workbook=new.workbook
    )
    return carrying.answered(version)


def committed(
    store: Store, made: Sequence[Container], changed: Sequence[Definition]
) -> Iterator[tuple[Container, AuditEntry | None]]:
    """The versions to point at, following the present ones, each with its entry unless it is a recipe's."""
    for version in made:
        if not version.derivation and (present := store.containers.find(version.name)):
            version = version.replace(version=present.version + 1)  # A worker may have refreshed it.
        action = "linked" if version.follows else "created"
        yield version, None if version.derivation else trail.version_entry(action, version, effect="replaces")
    for new in changed:
        if isinstance(new, UploadDefinition) and all(version.name != new.name for version in made):
            entry = trail.entry(
                "changed",
                "container",
                new.name,
                "Its read options or accepted questions were changed.",
                "none",
            )
            yield _remembering(store.containers.get(new.name), new).replace(id=new_id()), entry
