"""Where an imported flow's outputs are published. A flow can reach only the targets of the settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from builder.flows.archive import Refusal
from builder.flows.outputs import Output
from builder.model.definitions.destination import Destination, SqlTable
from builder.model.errors import BuilderError, not_found
from builder.model.wording import listing
from builder.pipeline.destinations import moved
from builder.runtime.runtime import Runtime
from builder.settings.sections import SqlSettings


@dataclass
class Placing:
    destinations: dict[str, Destination] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def place(runtime: Runtime, outputs: Mapping[str, Output], targets: Mapping[str, str]) -> Placing:
    """`targets` has those that the user has named for some of the output steps."""
    placing = Placing(
        problems=[str(not_found("output step", s, outputs)) for s in targets if s not in outputs]
    )
    writers: dict[str, str] = {}
    for step, output in outputs.items():
        try:
            destination = _destination(runtime, output, targets.get(step))
            identity = runtime.target_for(destination).identity if destination.table else None
            if identity and (other := writers.setdefault(identity, step)) != step:
                raise Refusal(
                    f"It writes the same table as `{other}`, and a table has only one datasource. Name "
                    "another target for one of them, or join them with a union in Prep."
                )
        except (Refusal, BuilderError) as error:
            placing.problems.append(f"Output `{step}`: {error}")
            continue
        placing.destinations[step] = destination
        if output.table and isinstance(chosen := runtime.settings.target(destination.target), SqlSettings):
            schema = f", in the schema `{chosen.schema_name}`" if chosen.schema_name else ""
            placing.notes.append(
                f"Output `{step}` writes {output.table} in Prep. Here it goes to {destination}{schema}. If "
                "that table exists, it is left alone until you give the datasource `overwrite = true`, which "
                "replaces its rows."
            )
    return placing


def _destination(runtime: Runtime, output: Output, target: str | None) -> Destination:
    if (table := output.table) is None:
        return output.destination if target is None else moved(runtime.settings, output.destination, target)
    target = _matching(runtime, table) if target is None else target
    in_database = isinstance(runtime.settings.target(target), SqlSettings)
    return Destination(target=target, table=table.name if in_database and table.name else None)


def _matching(runtime: Runtime, table: SqlTable) -> str:
    if not table.name:
        raise Refusal(
            "The flow gives its table no fixed name. Name a target for this output, and the table is named "
            "after the datasource."
        )
    names = [name for name, each in runtime.settings.targets.items() if isinstance(each, SqlSettings)]
    found, unusable = [], []
    for name in names:
        try:
            found += [name] if runtime.target(name).reaches(table) else []
        except BuilderError as error:
            unusable.append(f" The target `{name}` could not be compared. {error}")
    if len(found) == 1:
        return found[0]
    if found:
        raise Refusal(f"It writes {table}, where {listing(found)} lead. Name one of them for this output.")
    raise Refusal(
        f'It writes {table}, and no target leads to that database and schema. Add one with kind = "sql" to '
        f"{runtime.settings.home / 'settings.toml'}, or name a target for this output, such as "
        f"{listing([*names, 'local'])}.{''.join(unusable)}"
    )
