"""`ws.publish`: from a frame or a file to a live output in one call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from builder.model.definitions.datasource import Datasource
from builder.model.definitions.destination import Destination
from builder.model.editing.roles import of_all_columns
from builder.model.errors import ConflictError, DefinitionError
from builder.model.reading import ReadOptions
from builder.model.runs.run import Run
from builder.model.wording import listing
from builder.pipeline import destinations
from builder.workspace.impact.dependents import dependents

if TYPE_CHECKING:
    from builder.workspace.workspace import Workspace


def publish(
    ws: "Workspace", data: Any, name: str, fields: Mapping[str, Any], read_options: Mapping[str, Any]
) -> Run:
    """Whatever can be refused without the rows is refused before they are stored."""
    if not isinstance(name, str):
        raise DefinitionError('Give the data first and the name second, as in ws.publish(frame, "Sales").')
    saved = ws.runtime.store.definitions.find(name)
    if saved and name not in saved.containers and "sources" not in fields:
        raise ConflictError(
            f"The datasource `{name}` is made from {listing(saved.containers)}, so these rows would not "
            "reach it. Nothing was stored. Upload them to its container, or choose another name."
        )
    users = [] if saved else [each.name for each in dependents(ws.runtime.store, "container", name)]
    if users:
        raise ConflictError(
            f"The container `{name}` is used by {listing(users)}, and these rows would replace its own. "
            "Nothing was stored. Choose another name, or use `put` to replace them."
        )
    kept = dict(_redirected(ws, saved, fields)) if saved else {"name": name, "sources": []}
    datasource = Datasource(**kept | dict(fields))
    if problems := list(destinations.problems(ws.runtime, datasource)):
        raise DefinitionError(*problems)
    container = ws.containers.load(name, data, ReadOptions(**read_options), accept=fields.get("accept"))
    if not datasource.sources:
        in_order = not ws.runtime.target_for(datasource.destinations[0]).holds_model
        datasource = datasource.replace(sources=[of_all_columns(container, datasource, in_order=in_order)])
    if datasource != saved:
        ws.datasources.save(datasource)
    return ws.build(name)


def _redirected(ws: "Workspace", saved: Datasource, fields: Mapping[str, Any]) -> Datasource:
    """Without the options of an earlier call that the new target or format does not take."""
    own, *others = saved.destinations
    if fields.get("format", own.format) != own.format:
        own = Destination(target=own.target)
    if (target := fields.get("target", own.target)) in ws.settings.target_names:
        own = destinations.moved(ws.settings, own, target)
    return saved.with_destinations([own, *others])
