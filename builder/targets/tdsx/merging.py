"""The three-way merge of the model that we wrote last, the definition's, and the one that is in Tableau.

What people changed in Tableau stays, and what the definition changed is applied. Where both changed the
same thing, the definition's value is written, with a question. Row security is always the definition's.
"""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement

from builder import formulas
from builder.model.base import digest
from builder.model.codes import EDITED_IN_TABLEAU, FILTER_CHANGED, MODEL_ADJUSTED, MODEL_BREAKS
from builder.model.definitions.layout import TableField
from builder.model.definitions.related import ENTITLEMENTS, qualified
from builder.model.definitions.tableau_model import MONTHS, Field, Relationship, TableauModel
from builder.model.findings import Code, Finding
from builder.targets.tdsx import fields, relationships
from builder.targets.tdsx.checking import ROW_FILTER, formulas_of
from builder.targets.tdsx.connection import SPATIAL, TYPES, TableauType, retype
from builder.targets.tdsx.document import (
    USER,
    Document,
    bracketed,
    children,
    descendants,
    remove,
    unbracketed,
)

_SCOPED = "logical-table-scoped"
_INCLUDING = {"ui-domain": "database", "ui-enumeration": "inclusive", "ui-marker": "enumerate"}


class Merge:
    def __init__(
        self,
        document: Document,
        base: TableauModel,
        model: TableauModel,
        names: Mapping[str, str],
        columns: Sequence[TableField],
        checked: Mapping[str, formulas.Checked],
    ) -> None:
        """`names` has the field of each column, also of one that vanishes. `checked` has the calculations."""
        self._document, self._base, self._model, self._checked = document, base, model, checked
        self._old, self._new = formulas_of(base), formulas_of(model)
        self._calculations = {name: self._calculation_field(name) for name in self._old | self._new}
        self._old_names = {**names, **{name: self._calculations[name] for name in self._old}}
        self._names = {**names, **{name: self._calculations[name] for name in self._new}}
        self._types = {column.name: TYPES[column.type] for column in columns}
        self._types |= {name: _type_of(found) for name, found in checked.items()}
        self._fields = {(column.table, column.column): names[column.name] for column in columns}
        self._rights = {column.name for column in columns if column.table == ENTITLEMENTS}
        parents = {each.table: each.to for each in model.relationships}
        self._to_rights = [ENTITLEMENTS]
        self._to_rights.extend(parents[table] for table in self._to_rights if table in parents)
        self._added: set[str] = set()
        self._securing = _used_by(ROW_FILTER, checked) if model.row_filter else set()
        self.findings: list[Finding] = []
        self.gone: list[str] = []
        """The fields of the calculations that the definition has dropped."""

    def apply(self) -> None:
        for name in self._checked:
            self._merge_calculation(name)
        for name in self._old.keys() - self._new.keys():
            self._drop_calculation(name)
        for name in self._base.fields | self._model.fields:
            if name in self._types and (name not in self._new or self._formula(name)):
                self._merge_field(name)
        for name in self._base.hierarchies | self._model.hierarchies:
            self._merge_hierarchy(name)
        self._merge_relationships()
        self._merge_dates()
        self._merge_row_filter()
        self._free_captions()
        self._check_parameters()
        if self._base != self._model:
            fields.remove_empty(self._document)

    def _note(self, code: Code, text: str, example: str | None = None) -> None:
        self.findings.append(code.note(text, examples=[example] if example else []))

    def _wins(self, what: str, old: object, new: object, theirs: object) -> bool:
        """Whether the definition's value is to be written."""
        if new in (old, theirs):
            return False
        if theirs != old:
            self._overrule(f"{what} was changed both in Tableau and in the definition", theirs)
        return True

    def _overrule(self, conflict: str, theirs: object) -> None:
        # A row filter must not wait for an answer.
        found = EDITED_IN_TABLEAU.note if self._model.secures_anew(self._base) else EDITED_IN_TABLEAU.question
        text = f"{conflict}, whose version replaces Tableau's."
        self.findings.append(found(text, examples=[str(theirs)] if theirs else []))

    def _calculation_field(self, name: str) -> str:
        """Ours, also if people have renamed it; or else one that people made under this name."""
        own = bracketed(f"Calculation_{int(digest(name), 16) % 10**18:018}")
        present = [field.get("name", "") for field in self._document.root.findall("column[calculation]")]
        # A filter that people made is theirs, whatever they called its calculation.
        if own in present or name == ROW_FILTER:
            return own
        return next((field for field in present if self._document.title(field) == name), own)

    def _formula(self, name: str) -> str | None:
        field = self._document.field(self._calculations[name])
        calculation = None if field is None else field.find("calculation")
        return None if calculation is None else fields.normal(calculation.get("formula"))

    def _merge_calculation(self, name: str) -> None:
        old, new = _stored(self._old.get(name), self._old_names), _stored(self._new[name], self._names)
        theirs = self._formula(name)
        if name in self._securing and old and theirs not in (old, new):
            what = "The row filter" if name == ROW_FILTER else f"`{name}`, which the row filter uses,"
            text = f"{what} had been {'edited' if theirs else 'deleted'} in Tableau, and is restored."
            self._note(FILTER_CHANGED, text, theirs)
            self._write_calculation(name)
        elif self._wins(f"The calculation `{name}`", old, new, theirs):
            self._write_calculation(name)
        elif theirs == new and (field := self._document.field(self._names[name])) is not None:
            retype(field, self._types[name])

    def _write_calculation(self, name: str) -> None:
        if self._document.field(self._names[name]) is None:
            self._added.add(name)
        field = fields.declared(self._document, self._names[name], self._types[name])
        retype(field, self._types[name])
        if self._checked[name].aggregate:
            field.set("role", "measure")
        field.attrib.setdefault("caption", name)
        remove(field, children(field, "calculation"))
        formula = _stored(self._new[name], self._names) or ""
        field.insert(0, Element("calculation", {"class": "tableau", "formula": formula}))
        for used in self._checked[name].references:
            if used in self._new and self._formula(used) is None:
                self._write_calculation(used)

    def _drop_calculation(self, name: str) -> None:
        if theirs := self._formula(name):
            self._wins(f"The calculation `{name}`", _stored(self._old[name], self._old_names), None, theirs)
            self.gone.append(self._calculations[name])

    def _merge_field(self, name: str) -> None:
        field, kind = self._names[name], self._types[name]
        was = Field() if name in self._added else self._base.fields.get(name, Field())
        if name in self._rights and was.hidden and not fields.read(self._document, field, "hidden"):
            self._note(FILTER_CHANGED, f"`{name}` had been shown in Tableau, and is hidden again.")
            was = was.replace(hidden=False)
        before, after = fields.spelled(was, kind), fields.spelled(self._model.fields.get(name, Field()), kind)
        defaults = {"role": kind.role, "aggregation": kind.aggregation, "caption": name}
        for setting, value in after.items():
            theirs, default = fields.read(self._document, field, setting), defaults.get(setting)
            old, new, present = (before[setting] or default, value or default, theirs or default)
            if value and not before[setting] and value == default:
                # Tableau's own choice, which the definition now insists on.
                old, present = None, theirs
            if self._wins(f"The {setting} setting of `{name}`", old, new, present):
                named = setting == "caption" and name in self._new
                fields.write(self._document, field, kind, setting, new if named else value)
        if name not in self._model.fields:
            fields.tidy(self._document, field, kind)

    def _merge_hierarchy(self, name: str) -> None:
        root = self._document.root
        paths = list(descendants(children(root, "drill-paths"), "drill-path"))
        same = [path for path in paths if path.get("name") == name]
        theirs = [level.text for path in same for level in path]
        old = [self._old_names.get(level) for level in self._base.hierarchies.get(name, [])]
        levels = [level for level in self._model.hierarchies.get(name, []) if level in self._types]
        new = [self._names[level] for level in levels]
        if not self._wins(f"The hierarchy `{name}`", old, new, theirs):
            return
        for other in (path for path in paths if path not in same):
            taken = [level for level in other if level.text in new]
            if taken and other.get("name") not in self._base.hierarchies:
                self._note(
                    MODEL_ADJUSTED, f"Tableau's hierarchy `{other.get('name')}` loses fields to `{name}`."
                )
            remove(other, taken)
        remove(root, same)
        if not new:
            items = root.findall(".//folder-item[@type='drillpath']")
            remove(root, [item for item in items if item.get("name") == name])
            return
        path = SubElement(self._document.child("drill-paths"), "drill-path", name=name)
        for level in levels:
            if level in self._new and self._formula(level) is None:
                self._write_calculation(level)
            SubElement(path, "field").text = self._names[level]

    def _merge_relationships(self) -> None:
        """Which table hangs from which is always the definition's, since the tables must stay one tree."""
        present = relationships.read(self._document)
        before = {(each.to, each.table): each for each in self._base.relationships}
        for wanted in self._model.relationships:
            place = wanted.to, wanted.table
            self._merge_relationship(wanted, before.get(place), present.pop(place, None))
        tables = {table for each in self._model.relationships for table in (each.to, each.table)}
        for (to, table), found in present.items():
            if (to, table) not in before and {to, table} <= tables:
                text = f"The relationship of `{table}` to `{to}`, which was made in Tableau, is removed."
                self._note(MODEL_ADJUSTED, text, _clauses(found.key))
        remove(self._document.root, [found.element for found in present.values()])

    def _merge_relationship(
        self, wanted: Relationship, was: Relationship | None, found: relationships.RelationshipElement | None
    ) -> None:
        what, securing = f"The relationship of `{wanted.table}`", wanted.table in self._to_rights
        new, theirs = _clauses(relationships.key_of(self._key(wanted))), found and _clauses(found.key)
        old = was and _clauses(relationships.key_of(self._key(was)))
        if was and theirs not in (old, new) and (securing or not found):
            text = f"{what} had been {'edited' if found else 'removed'} in Tableau, and is restored."
            self._note(FILTER_CHANGED if securing else MODEL_ADJUSTED, text, theirs)
        elif found and not self._wins(what, old, new, theirs):
            if was is None or was.unique != wanted.unique:
                found.set_unique(wanted.unique)
            if securing:
                self._secure(wanted, found)
            return
        # What people had set was about the other key.
        remove(self._document.root, [found.element] if found else [])
        relationships.add(self._document, wanted.to, wanted.table, self._key(wanted)).set_unique(
            wanted.unique
        )

    def _key(self, wanted: Relationship) -> list[tuple[str, str]]:
        def field(table: str, column: str) -> str:
            """One that vanishes is found by the name that it had."""
            gone = self._names.get(qualified(column, table)) or self._names.get(column, "")
            return self._fields.get((table, column), gone)

        return [(field(wanted.to, theirs), field(wanted.table, own)) for theirs, own in wanted.on.items()]

    def _secure(self, wanted: Relationship, found: relationships.RelationshipElement) -> None:
        """If Tableau is told that all rows match, it may leave out the join that hides some."""
        unsafe = ("guaranteed-value", "unique-key") if wanted.table == ENTITLEMENTS else ("guaranteed-value",)
        settings = [(end, name) for end in (found.first, found.second) for name in end.attrib]
        for end, name in (taken := [each for each in settings if each[1].endswith(unsafe)]):
            del end.attrib[name]
        if taken:
            text = f"Row security needs the relationship of `{wanted.table}`, so its settings are restored."
            self._note(FILTER_CHANGED, text)

    def _merge_dates(self) -> None:
        before, after = _date_options(self._base), _date_options(self._model)
        for name, new in after.items():
            theirs = next((found.get(name) for found in children(self._document.root, "date-options")), None)
            # Tableau writes the locale's values too, so only what differs from ours is somebody's choice.
            if self._wins(f"The setting `{name}`", before[name] or (new and theirs), new, theirs):
                options = self._document.child("date-options")
                options.attrib = {
                    key: value for key, value in (options.attrib | {name: new}).items() if value
                }
                remove(self._document.root, [] if options.attrib else [options])

    def _merge_row_filter(self) -> None:
        """Unlike all else, a filter that was taken off in Tableau is put back."""
        if not (self._model.row_filter or self._base.row_filter):
            return
        root, field = self._document.root, self._calculations[ROW_FILTER]
        present = [found for found in children(root, "filter") if found.get("column") == field]
        tests = [
            [*map(test.get, ("function", "level", "member"))] for test in descendants(present, "groupfilter")
        ]
        limited = any(name.endswith(_SCOPED) and on != "false" for f in present for name, on in f.items())
        if self._model.row_filter and tests == [["member", field, "true"]] and not limited:
            return
        remove(root, present)
        if not self._model.row_filter:
            self._note(FILTER_CHANGED, "The row filter is removed, since the definition no longer has one.")
            return
        if self._base.row_filter:
            fate = "limited to one table" if limited else "taken off"
            self._note(FILTER_CHANGED, f"The row filter had been {fate} in Tableau, and is restored.")
        added = SubElement(root, "filter", {"class": "categorical", "column": field, "filter-group": "2"})
        marks = {f"{{{USER}}}{key}": value for key, value in _INCLUDING.items()}
        SubElement(added, "groupfilter", marks, function="member", level=field, member="true")

    def _check_parameters(self) -> None:
        """A definition cannot make one, so it must have been made in Tableau."""
        present = descendants(children(self._document.root, "datasource-dependencies"), "column")
        known = {unbracketed(parameter.get("name", "")) for parameter in present}
        for name, formula in self._new.items():
            for parameter in sorted(set(formulas.parameters(formula)) - known):
                self._note(
                    MODEL_BREAKS,
                    f"`{name}` uses the parameter `{parameter}`, which the datasource does not have, so "
                    "Tableau cannot calculate it. Create the parameter in Tableau, or use a value.",
                )

    def _free_captions(self) -> None:
        """Two fields cannot be shown under one name, so a caption from Tableau gives way."""
        captioned = [name for name, settings in self._model.fields.items() if settings.caption]
        ours = {self._names[name] for name in [*self._new, *captioned] if name in self._types}
        titles = {self._document.title(field) for field in ours if self._document.field(field) is not None}
        for field in self._document.root.findall("column[@caption]"):
            name, caption = field.get("name"), field.get("caption")
            if caption in titles and name not in (*ours, *self.gone) and field.get("datatype") != "table":
                field.set("caption", f"{caption} (Tableau)")
                self._note(
                    MODEL_ADJUSTED,
                    f"The definition uses the name `{caption}`, so the field that was made in Tableau is "
                    f"renamed to `{field.get('caption')}`.",
                )


def _stored(formula: str | None, names: Mapping[str, str]) -> str | None:
    """A stored formula names fields by their inner names, never by their captions."""
    inner = {name: unbracketed(field) for name, field in names.items() if bracketed(name) != field}
    return fields.normal(formula and formulas.rename_fields(formula, inner))


def _clauses(key: relationships.Key) -> str:
    return " AND ".join(sorted(key))


def _date_options(model: TableauModel) -> dict[str, str | None]:
    month = MONTHS[model.fiscal_year_start - 1] if model.fiscal_year_start else None
    return {"fiscal-year-start": month, "start-of-week": model.week_start}


def _used_by(name: str, checked: Mapping[str, formulas.Checked]) -> set[str]:
    """A calculation, and those that it needs, directly or not."""
    needed = (used for used in checked[name].references if used in checked)
    return {name}.union(*(_used_by(other, checked) for other in needed))


def _type_of(calculation: formulas.Checked) -> TableauType:
    kind = SPATIAL if calculation.spatial else TYPES[calculation.column.type]
    return kind._replace(role="measure") if calculation.aggregate else kind
