"""What a Tableau Prep flow becomes."""

from pydantic import computed_field

from builder.model.base import Frozen
from builder.model.containers.container import Container
from builder.model.definitions.destination import Destination, SqlTable
from builder.model.definitions.parameters import Parameter
from builder.model.errors import DefinitionError
from builder.model.findings import Reporting
from builder.model.recipes.recipe import Recipe
from builder.model.wording import count


class FlowInput(Frozen):
    """One of a flow's input steps."""

    step: str
    """Its key in `inputs`."""
    wanted: str
    """The file or the table that the flow reads."""
    container: str | None = None
    """Where its rows are, or will be put. None if they were not found."""
    existing: bool = False
    """Whether that container was there before."""


class FlowReport(Reporting):
    """What importing a flow makes, or why it cannot be imported.

    Its findings say where the result may differ from Prep's, and include those of each container.
    """

    flow: str
    inputs: list[FlowInput]
    recipes: list[Recipe]
    """In the order in which they are computed."""
    parameters: list[Parameter] = []
    """Those that a formula uses."""
    mappings: list[str] = []
    """One for each column with fuzzy groups."""
    outputs: dict[str, str]
    """The container for each output step."""
    destinations: dict[str, Destination] = {}
    """How each output step's datasource is written, if datasources are asked for."""
    tables: dict[str, SqlTable] = {}
    """What the database outputs write in Prep."""
    problems: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        """The texts of the findings, each after the name of its container."""
        return [f"`{f.container}`: {f.text}" if f.container else f.text for f in self.findings]

    def require_importable(self) -> None:
        if self.problems:
            raise FlowError(self.flow, *self.problems)


class ImportedFlow(dict[str, Container]):
    """The container for each of a flow's outputs, with the `report` of the import."""

    def __init__(self, outputs: dict[str, Container], report: FlowReport) -> None:
        super().__init__(outputs)
        self.report = report


class FlowError(DefinitionError):
    """A flow has steps that cannot be carried over."""

    def __init__(self, flow: str, *problems: str) -> None:
        super().__init__(*problems)
        self.args = (flow, *problems)  # So that it can be pickled.
        self.flow = flow

    @property
    def message(self) -> str:
        head = f"Flow `{self.flow}` has {count(len(self.problems), 'problem')}, so nothing was stored:"
        return "\n- ".join([head, *self.problems])
