"""The relationships of a .tds: reading them, and writing one."""

from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from builder.targets.tdsx.document import RELATIONS, Document, children, descendants
from builder.targets.tdsx.tables import object_ids

Key = frozenset[str]
"""The clauses of a relationship as text, such as `[Shop] = [Shop (Shops)]`."""


class RelationshipElement(NamedTuple):
    """A relationship as a .tds has it. Its ends carry the settings of cardinality and integrity."""

    element: Element
    first: Element
    second: Element

    @property
    def key(self) -> Key:
        return frozenset(map(_text, _clauses(self.element)))

    def set_unique(self, unique: bool) -> None:
        for name in ("unique-key", "is-db-set-unique-key"):
            self.second.attrib.pop(name, None)
        if unique:
            self.second.set("unique-key", "true")


def read(document: Document) -> dict[tuple[str, str], RelationshipElement]:
    """By the table nearer the base, and the one that hangs from it."""
    tables, found = {id_: table for table, id_ in object_ids(document).items()}, {}
    for element in descendants(children(document.root, "object-graph"), "relationship"):
        ends = [*children(element, "first-end-point"), *children(element, "second-end-point")]
        if len(ends) == 2:
            to, table = (tables.get(id_, id_) for id_ in (end.get("object-id", "") for end in ends))
            found[to, table] = RelationshipElement(element, *ends)
    return found


def key_of(fields: Iterable[tuple[str, str]]) -> Key:
    return frozenset(_text(_equal(*pair)) for pair in fields)


def add(document: Document, to: str, table: str, fields: Iterable[tuple[str, str]]) -> RelationshipElement:
    """`fields` pairs those of `to` with those of `table`. With no settings it is many-to-many."""
    graph, ids = document.child("object-graph", RELATIONS), object_ids(document)
    if (place := graph.find("relationships")) is None:
        place = SubElement(graph, "relationships")
    element, clauses = SubElement(place, "relationship"), [_equal(*pair) for pair in fields]
    (element if len(clauses) == 1 else SubElement(element, "expression", op="AND")).extend(clauses)
    first = SubElement(element, "first-end-point", {"object-id": ids[to]})
    return RelationshipElement(
        element, first, SubElement(element, "second-end-point", {"object-id": ids[table]})
    )


def _equal(left: str, right: str) -> Element:
    clause = Element("expression", op="=")
    clause.extend(Element("expression", op=field) for field in (left, right))
    return clause


def _clauses(parent: Element) -> Iterable[Element]:
    for found in children(parent, "expression"):
        yield from _clauses(found) if found.get("op") == "AND" else [found]


def _text(expression: Element) -> str:
    operator, operands = expression.get("op", ""), list(map(_text, children(expression, "expression")))
    if operator == "=":
        return " = ".join(sorted(operands))
    return f"{operator}({', '.join(operands)})" if operands else operator
