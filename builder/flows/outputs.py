"""How a flow's outputs are written."""

import re
from typing import Any

from builder.flows.archive import Graph, Node, Saved
from builder.model.definitions.destination import SEPARATORS, Destination, SqlTable

_APPENDED = (
    "In Prep, each run appends its rows to this output. Here the output has only the rows that the inputs "
    "give now, so earlier rows are missing unless the inputs still hold them."
)
_DIALECTS = {"postgres": "postgresql", "mariadb": "mysql", "mysql_odbc": "mysql"}
"""By Prep's class of connection, where the two differ."""
_PART = re.compile(r"""\[((?:[^\]]|\]\])+)\]|"([^"]+)"|`([^`]+)`|([^.\s\["`][^.]*)""")
_EMPTYING = re.compile(r"(?:truncate(?:\s+table)?|delete\s+from)\s+(.+)", re.IGNORECASE)
_LONGEST_TEXT = 1000


class Output(Saved):
    kind: str = ""
    separator: Any = None
    # A database table:
    connection_id: str = ""
    attributes: dict[str, Any] = {}
    """With the connection's own."""
    pre_output_commands: list[str | None] = []
    post_output_commands: list[str | None] = []

    @classmethod
    def of(cls, node: Node, flow: Graph) -> "Output":
        saved = cls.model_validate(node.keys)
        own = {key: value for key, value in saved.attributes.items() if value}
        attributes = flow.connection(saved.connection_id)[1] | own
        return saved.model_copy(update={"kind": node.kind, "attributes": attributes})

    @property
    def destination(self) -> Destination:
        """In the local folder. The folders that a flow names are on its author's machine or network."""
        if self.kind == "WriteToCsv":
            is_other = self.separator != "," and self.separator in (*SEPARATORS.values(), "\\t")
            return Destination(format="csv", separator=self.separator if is_other else None)
        return Destination(format="xlsx" if self.kind == "WriteToExcel" else "hyper")

    @property
    def table(self) -> SqlTable | None:
        """It has no name if Prep makes that from a parameter."""
        if self.kind != "WriteToDatabase":
            return None
        saved = self._text("tablename")
        *_, database, schema, name = "", "", "", *([] if "<Parameters." in saved else _parts(saved))
        return SqlTable(
            dialect=_DIALECTS.get(self._text("class"), self._text("class")),
            server=self._text("server"),
            port=self._text("port"),
            database=database or self._text("dbname"),
            schema_name=schema or self._text("schema"),
            name=name,
        )

    def assumptions(self, *, keeps_earlier_rows: bool) -> list[str]:
        """Appending to a table that its own SQL has just emptied is replacing it."""
        before, after = _statements(self.pre_output_commands), _statements(self.post_output_commands)
        others = [each for each in before if not self._empties(each)]
        assumed = [_APPENDED] if keeps_earlier_rows and others == before else []
        if others or after:
            assumed.append(
                "Prep runs custom SQL before or after it writes this table. Here no SQL from a flow is run "
                "on a database, so whatever that did is not done."
            )
        return assumed

    def _empties(self, statement: str) -> bool:
        if not (table := self.table) or not (found := _EMPTYING.fullmatch(statement[:_LONGEST_TEXT])):
            return False
        named = [part.casefold() for part in _parts(found[1])]
        own = [part.casefold() for part in (table.database, table.schema_name, table.name) if part]
        return named == own[-len(named) :]

    def _text(self, attribute: str) -> str:
        return str(self.attributes.get(attribute) or "").strip()[:_LONGEST_TEXT]


def _parts(name: str) -> list[str]:
    """Of a name such as `[dbo].[Sales]`."""
    return [bracketed.replace("]]", "]") + "".join(others) for bracketed, *others in _PART.findall(name)]


def _statements(commands: list[str | None]) -> list[str]:
    return [each.strip() for command in commands for each in (command or "").split(";") if each.strip()]
