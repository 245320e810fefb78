"""What a step says about the rows that passed through it."""

from collections.abc import Sequence

from builder.model.base import Frozen
from builder.model.wording import count, listing

EXAMPLES = 10


class Remark(Frozen):
    """Something that a person should know, with the number of rows that it is about, if it is about rows."""

    message: str
    rows: int = 0
    examples: list[str] = []

    def __str__(self) -> str:
        if not self.rows:
            return self.message
        such_as = f", such as {listing(self.examples, EXAMPLES)}" if self.examples else ""
        return f"{self.message.rstrip('.')} ({count(self.rows, 'row')}{such_as})."


class KeyCount(Frozen):
    key: str
    """Its values as text, separated by commas."""
    rows: int


class Side(Frozen):
    """How the rows of one side of a join or a lookup fared. The keys are the commonest."""

    rows: int
    unmatched: int
    multiplied: int = 0
    """Rows with more than one partner."""
    unmatched_keys: list[KeyCount] = []
    multiplied_keys: list[KeyCount] = []

    @property
    def matched(self) -> int:
        return self.rows - self.unmatched


class StepReport(Frozen):
    number: int
    kind: str
    label: str = ""
    off: bool = False
    rows_in: int
    rows_out: int
    remarks: list[Remark] = []

    @property
    def title(self) -> str:
        return step_title(self.number, self.kind, self.label)

    @property
    def warnings(self) -> list[str]:
        return [str(remark) for remark in self.remarks]

    def __str__(self) -> str:
        outcome = "off" if self.off else f"{count(self.rows_in, 'row')} in, {self.rows_out:,} out"
        return f"{self.title}: {outcome}"


def step_title(number: int, kind: str, label: str) -> str:
    return f"Step {number} ({kind}{f': {label}' if label else ''})"


def added_up(reports: Sequence[StepReport]) -> StepReport:
    """One step's report on all rows, from its reports on some of them each."""
    remarks: dict[str, Remark] = {}
    for report in reports:
        for remark in report.remarks:
            earlier = remarks.get(remark.message, Remark(message=remark.message))
            examples = list(dict.fromkeys([*earlier.examples, *remark.examples]))[:EXAMPLES]
            remarks[remark.message] = remark.replace(rows=earlier.rows + remark.rows, examples=examples)
    return reports[0].replace(
        rows_in=sum(report.rows_in for report in reports),
        rows_out=sum(report.rows_out for report in reports),
        remarks=list(remarks.values()),
    )
