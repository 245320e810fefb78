"""Letting the server group named like an output's group read that output, and taking that back."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import tableauserverclient as tsc

from builder.model.wording import count, listing
from builder.targets.tableau.rest import catalog
from builder.targets.tableau.rest.client import Client
from builder.targets.tableau.rest.errors import RefusedError

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ALLOW = tsc.Permission.Mode.Allow
_READING = {tsc.Permission.Capability.Read: _ALLOW, tsc.Permission.Capability.Connect: _ALLOW}


def grant(
    client: Client, item: tsc.DatasourceItem, group: str | None, granted: str, warn: Callable[[str], None]
) -> str:
    """Takes and gives the record of what we have granted. The rows are live, so a refusal only warns."""
    own = None
    try:
        own = _group_id(client, item, group, warn) if group else None
    except RefusedError as error:
        advice = (
            "Listing groups may need an administrator. Give the user that role, or give the group's id "
            "under `group_ids` in the target's settings. "
        )
        warn(f"Group `{group}` was not granted `{item.name}`. {advice * error.code.startswith('403')}{error}")
        return granted
    if granted.partition(" ")[0] != own:
        granted = revoke(client, item, granted, warn)
    try:
        if own:
            granted = _allow(client, item, own, granted)
    except RefusedError as error:
        warn(
            f"Group `{group}` was not granted `{item.name}`. If the project's permissions are locked, make "
            f"them customisable. {error}"
        )
    try:
        if others := _other_readers(client, item, own):
            warn(
                f"Outputs in project `{item.project_name}` can also be read by {others}, so access is wider "
                "than each output's group. Remove those rules from the project and from the outputs."
            )
    except RefusedError as error:
        warn(f"Who else can read `{item.name}` could not be checked. {error}")
    return granted


def revoke(client: Client, item: tsc.DatasourceItem, granted: str, warn: Callable[[str], None]) -> str:
    """Take back what we granted, and nothing that the group had before. Gives what is left of the record."""
    group, _, capabilities = granted.partition(" ")
    for capability in capabilities.split():
        try:
            client.call("take back a grant", partial(_delete, item, group, capability))
        except RefusedError as error:
            if not error.code.startswith("404"):
                warn(f"The group with the id {group} can still read `{item.name}`. Remove its rule. {error}")
                return granted
    return ""


def _delete(item: tsc.DatasourceItem, group: str, capability: str, server: tsc.Server) -> None:
    address = f"{server.datasources.baseurl}/{item.id}/permissions/groups/{group}/{capability}/{_ALLOW}"
    server.datasources.delete_request(address)


def _group_id(
    client: Client, item: tsc.DatasourceItem, group: str, warn: Callable[[str], None]
) -> str | None:
    if given := client.settings.group_ids.get(group):
        return given
    try:
        # Exact names only: the groups `north` and `North` are two outputs with different readers.
        matches = catalog.everything(client, "group", group)
    except RefusedError:
        if not _ID.fullmatch(group):
            raise
        matches = []
    if len(matches) == 1:
        return str(matches[0].id)
    if _ID.fullmatch(group):
        return group
    warn(
        f"The site has {'several groups' if matches else 'no group'} named `{group}`, so nobody was granted "
        f"`{item.name}`. Once there is exactly one, that output's next publish or a full build grants it."
    )
    return None


def _allow(client: Client, item: tsc.DatasourceItem, group: str, granted: str) -> str:
    had: set[tuple[str, str]] = set()
    with suppress(RefusedError):
        had = {
            pair
            for rule in _rules(client, item)
            if rule.grantee.id == group
            for pair in rule.capabilities.items()
        }
    if not (lacking := dict(_READING.items() - had)):
        return granted
    rule = tsc.PermissionsRule(tsc.GroupItem.as_reference(group), lacking)
    client.call("grant access", lambda server: server.datasources.update_permissions(item, [rule]))
    earlier, _, capabilities = granted.partition(" ")
    return " ".join([group, *sorted({*lacking, *(capabilities.split() if earlier == group else ())})])


def _rules(client: Client, item: tsc.DatasourceItem) -> list[tsc.PermissionsRule]:
    def request(server: tsc.Server) -> list[tsc.PermissionsRule]:
        server.datasources.populate_permissions(item)
        return item.permissions or []

    return client.call("list permissions", request)


def _other_readers(client: Client, item: tsc.DatasourceItem, own: str | None) -> str:
    readers = [
        rule.grantee
        for rule in _rules(client, item)
        if rule.grantee.id not in (own, item.owner_id) and rule.capabilities.items() & _READING.items()
    ]
    if not readers:
        return ""
    names = {id_: name for name, id_ in client.settings.group_ids.items()}
    with suppress(RefusedError):
        names |= {group.id: group.name for group in catalog.everything(client, "group")}
    groups = sorted(names[reader.id] for reader in readers if reader.id in names)
    rest = len(readers) - len(groups)
    return " and ".join(
        filter(
            None, [listing(groups), count(rest, "other user" if names else "other grantee") if rest else ""]
        )
    )
