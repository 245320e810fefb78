"""A flow's nested nodes as one flat list of operations, which is then cut into recipes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from builder import formulas
from builder.flows.actions import read_action, unknown_form
from builder.flows.actions.cleaning import RemoveColumns
from builder.flows.actions.combining import Combining
from builder.flows.archive import DEFAULT, Annotation, Archive, Graph, Node, Parameter, Refusal
from builder.flows.chain import Action, Chain, saved_moment
from builder.flows.definitions import Definitions, Names
from builder.flows.inputs import Input, Source
from builder.flows.outputs import Output
from builder.model.codes import FLOW_DETAIL
from builder.model.definitions import parameters
from builder.model.definitions.parameters import Scalar
from builder.model.editing.drafts import unused
from builder.model.errors import DefinitionError, ReadError
from builder.model.recipes.flows import FlowInput, FlowReport
from builder.model.recipes.given import use
from builder.model.recipes.recipe import Recipe

MOST_OPERATIONS = 10_000
_INCREMENTAL = (
    "Prep can refresh this input incrementally, and then keeps rows that have since left it. Here the "
    "outputs follow the rows that it has now. To keep earlier rows, append or merge each new file."
)

Work = Action | Input | Exception
"""The exception says why it cannot be carried over."""
Ports = dict[str, "Operation"]
"""By namespace."""


@dataclass(eq=False)
class Operation:
    step: str
    """The name of the step in Prep's picture that it belongs to."""
    action: Work
    inputs: Sequence["Operation"] = ()
    name: str = ""
    """For its container, should it need one."""
    assumed: list[str] = field(default_factory=list)
    output: Output = field(default_factory=Output)
    """How it is written, if it is an output."""

    def __post_init__(self) -> None:
        self.name = self.name or self.step


@dataclass
class Flow:
    operations: list[Operation]
    """Only those that lead to an output."""
    inputs: dict[str, Operation]
    outputs: dict[str, Operation]
    """Both by the step's name, which is numbered where it repeats."""
    notes: list[str]
    parameters: dict[str, Scalar]

    @property
    def saved_inputs(self) -> dict[str, Input]:
        return {step: each.action for step, each in self.inputs.items() if isinstance(each.action, Input)}


def read_flow(archive: Archive, prefix: str) -> Flow:
    try:
        graph = Graph.model_validate(archive.document())
        flattener = _Flattener(graph, Names(prefix))
        last = flattener.flatten(graph)
    except ValidationError as error:
        cause = str(unknown_form("flow", error))
    except CycleError:
        cause = "Its steps are connected in a loop."
    except Refusal as refusal:
        cause = str(refusal)
    else:
        return flattener.flow(last)
    raise ReadError(f"`{archive.name}` cannot be read. {cause} Nothing was stored.")


@dataclass
class _Flattener:
    top: Graph
    parameter_names: Names
    operations: list[Operation] = field(default_factory=list)
    starts: set[Operation] = field(default_factory=set)
    outputs: list[Operation] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._parameters: dict[str, Scalar] = {}
        self._references: dict[str, str] = {}
        """How formulas name each parameter from now on, by its id and by its name in Prep."""
        for id, parameter in self.top.parameters.parameters.items():
            if parameter.type != "timestamp":  # The time of the run, saved as a format for an output's name.
                name = self.parameter_names.take(parameter.name)
                self._parameters[name] = _value(parameter)
                self._references[id] = self._references[parameter.name] = formulas.parameter_reference(name)

    def flatten(
        self, graph: Graph, step: str = "", entries: dict[str, Ports] | None = None
    ) -> dict[str, Ports]:
        """What each node gives. Inside a clean step all belong to `step`, and `entries` come from outside."""
        incoming: dict[str, Ports] = defaultdict(dict, entries or {})
        order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(graph.nodes, ()))
        for id, node in graph.nodes.items():
            for edge in node.next_nodes:
                order.add(edge.next_node_id, id)
        results = {}
        for id in (id for id in order.static_order() if id in graph.nodes):
            node = graph.nodes[id]
            results[id] = self._node(node, step or node.name.strip() or node.kind, incoming[id])
            properties = list(filter(None, (self.top.node_properties.get(id) or {}).values()))
            if _is_input(node) and any(each.reads_only_new_rows for each in properties):
                results[id][DEFAULT] = self._add(
                    results[id][DEFAULT].step, Action(), [results[id][DEFAULT]], assumed=[_INCREMENTAL]
                )
            if _is_output(node):
                last, appends = results[id][DEFAULT], any(each.keeps_earlier_rows for each in properties)
                last.assumed += last.output.assumptions(keeps_earlier_rows=appends)
            for edge in node.next_nodes:
                if result := results[id].get(edge.namespace) or results[id].get(DEFAULT):
                    incoming[edge.next_node_id][edge.next_namespace] = result
        return results

    def flow(self, results: dict[str, Ports]) -> Flow:
        outputs = self.outputs or self._last_steps(results)
        fed: set[Operation] = set()
        for operation in self.operations:
            if operation in self.starts or fed.intersection(operation.inputs):
                fed.add(operation)
        outputs = [output for output in outputs if output in fed]
        needed = set(outputs)
        for operation in reversed(self.operations):
            if operation in needed:
                needed.update(operation.inputs)
        operations = [operation for operation in self.operations if operation in needed]
        idle = dict.fromkeys(operation.step for operation in self.operations if operation not in needed)
        reason = "is not on the way from an input to an output, so it was left out"
        notes = [f"Step `{step}` {reason}." for step in idle]
        inputs = [operation for operation in operations if isinstance(operation.action, Input)]
        return Flow(operations, _numbered(inputs), _numbered(outputs), notes, self._parameters)

    def _last_steps(self, results: dict[str, Ports]) -> list[Operation]:
        """An input that leads nowhere counts only if there is nothing else."""
        ends = {id: node for id, node in self.top.nodes.items() if not node.next_nodes and results[id]}
        worked = {id: node for id, node in ends.items() if not _is_input(node)}
        return [
            self._add(node.name.strip() or node.kind, Action(), [result])
            for id, node in (worked or ends).items()
            for result in results[id].values()
        ]

    def _add(self, step: str, action: Work, inputs: Sequence[Operation], **more: Any) -> Operation:
        if len(self.operations) >= MOST_OPERATIONS:
            raise Refusal(f"It has more than {MOST_OPERATIONS:,} actions, which is the limit.")
        self.operations.append(Operation(step, action, inputs, **more))
        return self.operations[-1]

    def _node(self, node: Node, step: str, incoming: Ports) -> Ports:
        if _is_input(node):
            return {DEFAULT: self._input(node, step)}
        if node.loom_container is not None:
            return self._container(node, node.loom_container, step, incoming)
        if not incoming:
            return {DEFAULT: self._add(step, Refusal("No step leads to it."), [])}
        if _is_output(node):
            output = Output.of(node, self.top)
            self.outputs.append(self._add(step, Action(), list(incoming.values())[:1], output=output))
            return {DEFAULT: self.outputs[-1]}
        if not node.kind.startswith("Super"):
            return {DEFAULT: self._action(node, step, incoming)}
        cleaned = {
            namespace: self._annotated(
                earlier, step, node.before_action_annotations, namespace, len(incoming) > 1
            )
            for namespace, earlier in incoming.items()
        }
        if node.action_node is None:
            result = self._add(step, Action(), list(cleaned.values())[:1])
        else:
            result = self._node(node.action_node, step, cleaned)[DEFAULT]
        return {DEFAULT: self._annotated(result, step, node.after_action_annotations, DEFAULT, False)}

    def _input(self, node: Node, step: str) -> Operation:
        try:
            saved: Work = Input.of(node, self.top)
        except ValidationError as error:
            saved = unknown_form(node.kind, error)
        result = self._add(step, saved, [])
        self.starts.add(result)
        for action in [*node.actions, *node.filters]:
            result = self._action(action, step, {DEFAULT: result})
        return result

    def _container(self, node: Node, graph: Graph, step: str, incoming: Ports) -> Ports:
        if not graph.nodes:
            action = Action() if incoming else Refusal("No step leads to it.")
            return {DEFAULT: self._add(step, action, list(incoming.values())[:1])}
        entries: dict[str, Ports] = defaultdict(dict)
        for namespace, port in node.namespaces_to_input.items():
            if namespace in incoming:
                entries[port.node_id][port.namespace] = incoming[namespace]
        results = self.flatten(graph, "" if node.kind == "Group" else step, entries)
        exits = {
            namespace: given.get(port.namespace) or given[DEFAULT]
            for namespace, port in node.namespaces_to_output.items()
            if (given := results.get(port.node_id))
        }
        ends = (results[id] for id, inner in graph.nodes.items() if not inner.next_nodes)
        return exits or next(ends, {})

    def _annotated(
        self, earlier: Operation, step: str, annotations: Sequence[Annotation], namespace: str, is_side: bool
    ) -> Operation:
        for annotation in annotations:
            if annotation.namespace == namespace or not is_side:
                name = f"{earlier.name.removesuffix(f' for {step}')} for {step}" if is_side else step
                earlier = self._action(annotation.annotation_node, step, {DEFAULT: earlier})
                earlier.name = name
        return earlier

    def _action(self, node: Node, step: str, incoming: Ports) -> Operation:
        try:
            action = read_action(node, self._references.get)
        except (Refusal, formulas.FormulaError) as error:
            return self._add(step, error, list(incoming.values()))
        if not isinstance(action, Combining):
            return self._add(step, action, list(incoming.values())[:1])
        inputs = []
        for namespace in (namespace for namespace in action.namespaces if namespace in incoming):
            earlier = incoming[namespace]
            if preparation := action.preparation(namespace):
                earlier = self._add(step, preparation, [earlier], name=f"{earlier.name} for {step}")
            inputs.append(earlier)
        if len(inputs) != len(incoming) or (node.kind == "SimpleJoin" and len(inputs) != 2):
            return self._add(step, Refusal("Its inputs are not all connected."), list(incoming.values()))
        return self._add(step, action, inputs)


def _is_input(node: Node) -> bool:
    return node.kind.startswith("Load") or node.base_type == "input"


def _is_output(node: Node) -> bool:
    return node.kind.startswith(("WriteTo", "Publish")) or node.base_type == "output"


def _value(parameter: Parameter) -> Scalar:
    value = parameter.current_value
    try:
        match parameter.type.lower():
            case "integer" | "real" | "float" as kind:
                return int(value) if kind == "integer" else float(value)
            case "boolean" | "bool":
                return str(value).lower() == "true"
            case "date" | "datetime" as kind:
                moment = saved_moment(str(value))
                return moment.date() if kind == "date" else moment
    except ValueError:
        raise Refusal(
            f"Its parameter `{parameter.name}` holds `{value}`, which is not a valid {parameter.type}."
        ) from None
    return value


def _numbered(operations: Sequence[Operation]) -> dict[str, Operation]:
    own = {operation.step for operation in operations}
    named: dict[str, Operation] = {}
    for operation in operations:
        name = unused(operation.step, {*named, *own}) if operation.step in named else operation.step
        named[name] = operation
    return named


class Planner:
    """What follows a refused step, or an input with no source, is checked only as far as it can be alone."""

    def __init__(
        self, flow: Flow, sources: Mapping[str, Source], names: Names, definitions: Definitions
    ) -> None:
        self._flow, self._names, self._definitions = flow, names, definitions
        self._sources = {flow.inputs[step]: source for step, source in sources.items()}
        self._recipes: list[Recipe] = []
        self._outputs = {operation: names.take(step) for step, operation in flow.outputs.items()}
        self._chains: dict[Operation, Chain] = {}
        self._users: dict[Operation, list[Operation]] = defaultdict(list)
        for operation in flow.operations:
            for earlier in operation.inputs:
                self._users[earlier].append(operation)

    def report(self, name: str, inputs: list[FlowInput]) -> FlowReport:
        notes, problems = list(self._flow.notes), []
        for operation in self._flow.operations:
            try:
                if chain := self._chain(operation):
                    notes += chain.notes
                    chain.notes.clear()
                    self._chains[operation] = self._cut(operation, chain)
            # A ValueError or an OverflowError comes from a saved number or date that is none.
            except (Refusal, DefinitionError, ValueError, OverflowError) as error:
                problems.append(f"Step `{operation.step}`: {error}")
        uses = {each for recipe in self._recipes for each in recipe.uses}
        return FlowReport(
            flow=name,
            inputs=inputs,
            recipes=self._recipes,
            parameters=[
                parameters.Parameter(name=name, value=value)
                for name, value in self._flow.parameters.items()
                if use("parameter", name) in uses
            ],
            mappings=list(self._definitions.mappings),
            outputs={step: self._outputs[operation] for step, operation in self._flow.outputs.items()},
            tables={step: table for step, each in self._flow.outputs.items() if (table := each.output.table)},
            findings=list(map(FLOW_DETAIL.note, dict.fromkeys(notes))),
            problems=list(dict.fromkeys(problems)),
        )

    def _chain(self, operation: Operation) -> Chain | None:
        action = operation.action
        if isinstance(action, Exception):
            raise action
        if isinstance(action, Input):
            if operation not in self._sources:
                return None
            return action.start(operation.step, self._sources[operation], self._removed_at_once(operation))
        if not all(earlier in self._chains for earlier in operation.inputs):
            return None
        first, *others = (self._chains[earlier] for earlier in operation.inputs)
        chain = first if first.steps else first.continued(first.input)
        chain.label, chain.definitions = operation.step, self._definitions
        if isinstance(action, Combining):
            action.combine(chain, others)
        else:
            action.apply(chain)
        for assumption in operation.assumed:
            chain.assume(assumption)
        return chain

    def _removed_at_once(self, operation: Operation) -> list[str]:
        match self._users[operation]:
            case [Operation(action=RemoveColumns(column_names=names))]:
                return names
        return []

    def _cut(self, operation: Operation, chain: Chain) -> Chain:
        """The chain to go on with: the same, or a new one if its result has to be a container."""
        users = self._users[operation]
        goes_on = len(users) == 1 and users[0].inputs[0] is operation
        if operation not in self._outputs and (goes_on or not chain.steps):
            return chain
        is_input = any(operation.name == other.step for other in self._flow.inputs.values())
        wanted = f"{operation.name} (typed)" if is_input else operation.name
        name = self._outputs.get(operation) or self._names.take(wanted)
        self._recipes.append(Recipe(name=name, input=chain.input, steps=chain.steps))
        return chain.continued(name)
