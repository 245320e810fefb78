"""A finding, the kind that it is of, and the values that carry findings."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

from pydantic import computed_field

from builder.model.base import Frozen, digest

Level = Literal["note", "question"]
Fix = dict[str, Any]
"""Option values, such as `{"decimal": ","}`. Python, the command line and the app each word them."""

MOST_EXAMPLES = 10


class Finding(Frozen):
    """A note is worth knowing, and the result is right. After a question, the result may be wrong."""

    code: str
    level: Level
    text: str
    """What was found, and what it does to the numbers. It names no option, flag or button."""
    container: str | None = None
    """Where it was found. None for a finding about a datasource."""
    column: str | None = None
    step: int | None = None
    rows: int = 0
    examples: list[str] = []
    fixes: list[Fix] = []
    """Each would resolve it: read options, or keys of the step, or fields of the datasource."""
    accepted: bool = False
    """Whether somebody has said that it is right as it is."""
    columns: list[str] = []
    """The columns that it puts in doubt, in the container that carries it. Empty for whole rows."""
    span: tuple[int, int] | None = None
    """The rows that it lasts as long as, from 0 and without the end. None if it is about one version."""
    twins: list[str] = []
    """For a question that ends when one of two things has gone: the key's columns, or the two files."""
    upload: str | None = None
    """The id of the upload that brought those rows."""
    topic: str | None = None
    """Tells it from others in place of its text, if that is worded anew after a rename."""

    @property
    def is_open(self) -> bool:
        return self.level == "question" and not self.accepted

    @property
    def key(self) -> str:
        """The same wherever the finding travels, and whether or not it has been answered."""
        return digest(self.code, self.topic or self.text, self.column, self.step, self.upload)

    def concerns(self, columns: Collection[str]) -> bool:
        """Whether it matters to somebody who uses only these columns."""
        return not self.columns or any(column in columns for column in self.columns)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Finding {self.code} ({'accepted' if self.accepted else self.level}): {self.text}>"


class Details(TypedDict, total=False):
    container: str | None
    columns: Sequence[str]
    step: int | None
    rows: int
    examples: Iterable[str]
    fixes: Sequence[Fix]
    span: tuple[int, int] | None
    twins: Sequence[str]
    topic: str


@dataclass(frozen=True)
class Code:
    """A kind of finding. The manual lists them all."""

    name: str
    meaning: str
    """For the manual: when it is found, and whether it is then a note, a question or a refusal."""
    remembered: bool = False
    """Whether an answer also covers later data, as one about reading or joining does."""
    about_reading: bool = False

    def note(self, text: str, **details: Unpack[Details]) -> Finding:
        return self._finding("note", text, details)

    def question(self, text: str, **details: Unpack[Details]) -> Finding:
        return self._finding("question", text, details)

    def _finding(self, level: Level, text: str, details: Details) -> Finding:
        fields: dict[str, Any] = {
            **details,
            "column": next(iter(details.get("columns", ())), None),
            "examples": list(details.get("examples", ()))[:MOST_EXAMPLES],
        }
        return Finding(code=self.name, level=level, text=text, **fields)


class Reporting(Frozen):
    """A value with findings."""

    findings: list[Finding] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def questions(self) -> list[Finding]:
        """The findings that wait for an answer."""
        return open_questions(self.findings)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """The texts of the findings, open questions first."""
        return [finding.text for finding in sorted(self.findings, key=lambda finding: not finding.is_open)]


def open_questions(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_open]


def accepting(findings: Iterable[Finding], answers: Collection[str]) -> list[Finding]:
    """The findings, with the questions answered whose code or key is among `answers`."""
    return [
        f.replace(accepted=True) if f.is_open and (f.code in answers or f.key in answers) else f
        for f in findings
    ]
