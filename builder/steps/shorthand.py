"""The steps that a datasource's fields are shorthand for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from builder.engine.relations import take_name
from builder.model.definitions.datasource import CONTAINER_ID
from builder.model.definitions.layout import InputColumn, Layout, OutputColumn, Projection
from builder.model.types.columns import Column, StoredColumn, stored_alike
from builder.steps.columns import Cast, Constants, Keep, Rename
from builder.steps.mapping import Map
from builder.steps.reshaping import Unpivot
from builder.steps.step import Step

_TEXT = Column(name="", type="string")
_MISSING = InputColumn(StoredColumn(name="", type="float"))


class Expansion(NamedTuple):
    steps: list[Step]
    types: dict[str, Column]
    """The output column that each of the steps' columns is to fill."""


def expanded(layout: Layout, projection: Projection, only: Sequence[OutputColumn] = ()) -> Expansion:
    """What makes one source's output rows of its container's, or `only` these dimensions and metrics."""
    datasource, unpivots = layout.datasource, layout.datasource.unpivot and not only
    types: dict[str, Column] = {column.name: column for column in only or layout.columns}
    fixed = only or layout.having("dimension", "metric")
    inputs = {column.name: projection.inputs.get(column.name, _MISSING) for column in fixed}
    if unpivots:
        taken, unpivoted = set(types), projection.unpivoted or [("", _MISSING)]
        metrics = {take_name(each.column.name or "metric", taken): each for _, each in unpivoted}
        inputs, types = inputs | metrics, types | dict.fromkeys(metrics, layout.values)
    stored = {each.column.name: name for name, each in inputs.items() if each.position is not None}
    steps: list[Step] = [Keep(keep=list(stored) or [projection.container.columns[0].name])]
    if renamed := {old: new for old, new in stored.items() if old != new}:
        steps.append(Rename(rename=renamed))
    if constants := {name: each.constant for name, each in inputs.items() if each.position is None}:
        steps.append(Constants.of(constants))
    steps += _cleaning(layout, {name: each.column for name, each in inputs.items()}, types)
    if unpivots:
        step = Unpivot(
            unpivot=list(metrics),
            names=datasource.variable_column,
            values=datasource.values_column,
            labels=[label for label, _ in unpivoted],
            drop_empty=datasource.drop_empty or not projection.unpivoted,
        )
        steps += [step, *of_labels(layout).steps]
    if not only and layout.having("container"):
        steps.append(Constants.of({CONTAINER_ID: projection.container.name}))
    return Expansion([*steps, Keep(keep=[column.name for column in only or layout.columns])], types)


def of_labels(layout: Layout) -> Expansion:
    """What makes the values of `variable` of the unpivoted metrics' labels."""
    types: dict[str, Column] = {layout.variable.name: layout.variable}
    return Expansion(_cleaning(layout, dict.fromkeys(types, _TEXT), types), types)


def _cleaning(layout: Layout, columns: Mapping[str, Column], types: Mapping[str, Column]) -> list[Step]:
    """A column is mapped first, and then cast."""
    mapped = {name: mapping for name, mapping in layout.datasource.mappings.items() if name in columns}
    steps: list[Step] = [Map(map=name, mapping=mapping) for name, mapping in mapped.items()]
    present = {**columns, **dict.fromkeys(mapped, _TEXT)}
    if cast := {name: types[name].type for name, c in present.items() if not stored_alike(c, types[name])}:
        steps.append(Cast(cast=cast, on_bad_value=layout.datasource.on_bad_value))
    return steps
