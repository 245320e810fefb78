"""A row filter that lets each Tableau group see the rows with its name, and the values that it lacks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from builder import formulas
from builder.model.codes import UNLISTED_GROUP
from builder.model.definitions.layout import OutputColumn, Projection
from builder.model.definitions.mappings import UNKNOWN
from builder.model.errors import DefinitionError, NotFoundError
from builder.model.findings import Finding
from builder.model.runs.manifests import Manifest
from builder.model.runs.outputs import MAX_GROUPS
from builder.model.types.arrow import arrow_type
from builder.model.types.casting import as_text, convert
from builder.model.types.columns import Column
from builder.model.wording import listing
from builder.pipeline.planning import Snapshot, pinned_snapshot
from builder.pipeline.staging.shaping import Shaper
from builder.runtime.runtime import Runtime

_ENCODED_IN_A_GROUP = re.compile(r"""["#$%&'*+,/:;<=>?@\[\]^`{|}~]""")
"""Not the backslash, which stands between an Active Directory domain and its group."""


def group_filter(
    runtime: Runtime, snapshot: Snapshot, column: str, everything: Sequence[str], domain: str
) -> str:
    """`ISMEMBEROF` takes only a literal, so each value gets a branch. Groups in `everything` see all."""
    tests = _tests(runtime, snapshot, column)
    if len(tests) > MAX_GROUPS:
        raise DefinitionError(
            f"`{column}` has more than {MAX_GROUPS:,} values, which is too many to list in a row filter. "
            "Compare a column with USERNAME() instead."
        )
    branches = [f"{tests[name]}{_member(name, domain)})" for name in sorted(tests)]
    return "\nOR ".join([*(_member(name, domain) for name in everything), *branches]) or "FALSE"


def unlisted_groups(runtime: Runtime, snapshot: Snapshot, live: Manifest | None) -> Iterator[Finding]:
    """The values that have no branch in such a filter. Those that are live without one are meant to be.

    Branches are never added here, since whoever uploads a value would then decide who has access.
    """
    row_filter = snapshot.layout.datasource.row_filter or ""
    for column in (found.name for found in snapshot.layout.columns):
        if f"({formulas.field_reference(column)} = " not in row_filter or "ISMEMBEROF(" not in row_filter:
            continue
        tests = _tests(runtime, snapshot, column)
        if not any(_has_branch(row_filter, test, name) for name, test in tests.items()):
            continue
        unlisted = {name for name, test in tests.items() if test not in row_filter}
        if unlisted and live and any(found.name == column for found in live.columns):
            with suppress(NotFoundError):
                unlisted -= _tests(runtime, pinned_snapshot(runtime, live.inputs, live), column).keys()
        if names := sorted(unlisted):
            text = (
                f"The row filter has no branch for {listing(names)} in column `{column}`. Only the groups "
                "that may see all rows would see those rows. Add the new values to the filter."
            )
            yield UNLISTED_GROUP.question(
                text, columns=[column], examples=names, fixes=[{"row_filter": None}]
            )


def _tests(runtime: Runtime, snapshot: Snapshot, column: str) -> dict[str, str]:
    """How the branch of each value begins, by the value as text. It stops soon after `MAX_GROUPS`."""
    target, field = snapshot.layout.column(column), formulas.field_reference(column)
    values: dict[str, object] = {}
    projections = snapshot.layout.projections.values()
    for cells in (found for each in projections for found in _cells(runtime, snapshot, each, target)):
        typed = pc.unique(cells).cast(arrow_type(target)).drop_null()
        values |= zip(as_text(typed).to_pylist(), typed.to_pylist(), strict=True)
        values.pop("", None)
        if column in snapshot.mappings and UNKNOWN not in snapshot.mappings[column].entries.values():
            values.pop(UNKNOWN, None)  # The gate on mappings asks about those.
        if len(values) > MAX_GROUPS:
            break
    return {name: f"({field} = {formulas.literal(value)} AND " for name, value in values.items()}


def _member(group: str, domain: str) -> str:
    """A group that names a domain of its own keeps that."""
    domain = domain.strip().rstrip("\\")
    name = f"{domain}\\{group}" if domain and "\\" not in group else group
    return f"ISMEMBEROF({formulas.literal(encoded_group(name))})"


def encoded_group(group: str) -> str:
    return _ENCODED_IN_A_GROUP.sub(lambda found: f"%{ord(found[0]):02X}", group)


def _has_branch(row_filter: str, test: str, group: str) -> bool:
    """With any domain or none."""
    pattern = rf"""{re.escape(test)}ISMEMBEROF\(["']([^"'\\]*\\)?{re.escape(encoded_group(group))}["']\)\)"""
    return re.search(pattern, row_filter) is not None


def _cells(
    runtime: Runtime, snapshot: Snapshot, source: Projection, target: OutputColumn
) -> Iterator[pa.Array]:
    """The cells that one source gives the column, as they are published, a part at a time."""
    shaper = Shaper(snapshot, source)
    if target.role == "container":
        yield pa.array([source.container.name])
    elif target.role == "variable":
        labels, text = pa.array(shaper.labels(), pa.string()), Column(name="", type="string")
        yield convert(labels, text, target, snapshot.inputs.zone, strict=False).cells
    elif target.name in source.inputs:
        for part in source.container.parts:
            yield shaper.keys(shaper.read(runtime.store, part, [target]), [target]).column(0)
