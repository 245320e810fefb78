"""The list of steps, and the card in which the chosen one is edited."""

from functools import partial
from itertools import groupby
from typing import Any

import streamlit as st

from builder.model.editing.drafts import DraftStep
from builder.model.findings import open_questions
from builder.model.wording import count
from builder.steps.step import KINDS
from builder.web import session
from builder.web.auth.roles import needs
from builder.web.prepare.editor import Editor
from builder.web.prepare.form import Form
from builder.web.prepare.step_forms import FORMS
from builder.web.widgets import components, inputs, ui
from builder.web.widgets.option_names import LABELS
from builder.workspace.drafts import Drafts

_in_sight = components.register("in_sight")


def show_list(editor: Editor) -> None:
    with st.container(border=True, gap="xsmall", key="steps"):
        with st.container(gap=None, key="step-list"):
            _row(editor, 0, ":material/database: Input", editor.draft.present.input, _input_rows(editor))
            for number, step in enumerate(editor.steps, 1):
                kind = FORMS[step.kind]
                title = f"{number}\\. {ui.plain(step.keys.get('label') or kind.title)}"
                if step.keys.get("off"):
                    title = f":gray[~~{title}~~]"
                summary = _summary(step) if step.finished else "Not filled in"
                if step.keys.get("label"):
                    summary = f"{kind.title}: {summary}"
                _row(editor, number, f":material/{kind.icon}: {title}", summary, _outcome(editor, number))
        _add_menu(editor)
        _in_sight(key="unseen-step", data={"chosen": editor.number, "steps": len(editor.steps)})


def _summary(step: DraftStep) -> str:
    """One line that tells a step from others of its kind."""
    subject = step.keys[step.kind]
    match step.kind:
        case "rename" | "cast":
            text = ", ".join(f"{name} → {new}" for name, new in subject.items())
        case "calculate" if len(subject) == 1:
            [(name, formula)] = subject.items()
            text = f"{name} = {formula}"
        case "aggregate" if by := step.keys.get("by"):
            text = f"{', '.join(subject)} by {', '.join(by)}"
        case "join":
            text = f"{subject}, {step.keys.get('how', 'inner').replace('_', ' ')}"
        case "map":
            text = f"{subject} by {step.keys.get('mapping') or ', '.join(step.keys['choices'])}"
        case "lookup" if as_of := step.keys.get("as_of"):
            text = f"{subject}, as of {', '.join(as_of)}"
        case "sort":
            text = ", ".join(f"{name[1:]} descending" if name.startswith("-") else name for name in subject)
        case "deduplicate" if not subject:
            text = "Whole rows"
        case _:
            text = subject if isinstance(subject, str) else ", ".join(subject)
    return " ".join(text.split())[:120].strip()


def _row(editor: Editor, number: int, title: str, summary: str, outcome: str) -> None:
    with st.container(gap=None, key=f"step-{'on' if number == editor.number else 'at'}-{number}"):
        with ui.row(wrap=False, gap="xsmall"):
            choose = partial(editor.choose, number)
            st.button(title, f"step:{number}", on_click=choose, type="tertiary", width="stretch")
            st.markdown(f":small[{outcome}]" if outcome else "", width="content")
        st.text(summary)


def _input_rows(editor: Editor) -> str:
    if editor.reports:
        return f":gray[{editor.reports[0].rows_in:,}]"
    return f":gray[{editor.preview.rows:,}]" if editor.preview else ""


def _outcome(editor: Editor, number: int) -> str:
    step = editor.steps[number - 1]
    if editor.fault and editor.fault.step == number:
        return ":red[:material/error: Fails]"
    if step.keys.get("off"):
        return ":gray[Off]"
    if not step.finished or number > len(editor.reports):
        return ""
    if open_questions(found := editor.findings_of(number)):
        return ":orange[**:material/help: Question**]"
    return f"{':blue[:material/info:] ' if found else ''}:gray[{editor.reports[number - 1].rows_out:,}]"


def _add_menu(editor: Editor) -> None:
    after = editor.number
    if history := next((n for n, step in enumerate(editor.steps, 1) if step.kind == "track"), None):
        after = min(after, history - 1)  # That step must stay the last.
    within = f"Add a step after {after}" if after else "Add a first step"
    label = "Add a step" if after == len(editor.steps) else within
    # Under a new key the menu is drawn closed.
    offer = needs(Drafts.edit)
    menu = st.popover(
        label, icon=":material/add:", width="stretch", key=f"add-after-{len(editor.steps)}", **offer
    )
    with menu, st.container(horizontal=True, wrap=False, gap="small", width=480):
        for group, forms in groupby(FORMS.items(), lambda entry: entry[1].group):
            with st.container(gap=None):
                st.caption(group)
                for name, kind in forms:
                    add = partial(editor.add, kind.blank(editor.names_after(after)), after)
                    adding = inputs.once(f"add:{name}", add)
                    st.button(kind.title, icon=f":material/{kind.icon}:", type="tertiary", **adding)


def show_chosen(editor: Editor) -> None:
    if (step := editor.step) is None:
        _input(editor)
        return
    kind, form = FORMS[step.kind], Form(editor, step)
    card = ui.card(f"{editor.number}\\. {kind.title}", kind.icon)
    with card.header_extras:
        _buttons(editor, step, form)
    with card:
        st.caption(kind.draw.__doc__)
        kind.draw(form)
        if form.fault and not form.fault_is_shown:
            ui.problems([form.fault.reason])
        with st.expander("More options", type="compact", key=f"more-options:{step.id}"):
            form.field(st.text_input, "Label", "label", placeholder="What this step is for")
            if KINDS[step.kind].compares or "ignore_case" in step.keys:
                texts = [column.name for column in form.columns if column.type == "string"]
                form.several(LABELS["ignore_case"], "ignore_case", texts, placeholder="No column")


def _buttons(editor: Editor, step: DraftStep, form: Form) -> None:
    def delete() -> None:
        editor.choose(editor.number - 1)
        editor.edit(lambda recipe: recipe.without(step.id))

    def move(by: int) -> None:
        editor.choose(editor.number)
        editor.edit(lambda recipe: recipe.moved(step.id, by))

    def button(label: str, icon: str, **options: Any) -> None:
        st.button(label, icon=f":material/{icon}:", type="tertiary", help=label, **options)

    with ui.row(wrap=False, gap="xsmall", width="content"):
        form.control(
            st.toggle, "On", "off", not step.keys.get("off"), lambda _, on: {"off": None if on else True}
        )
        for label, icon, by, disabled in (
            ("Move earlier", "arrow_back", -1, editor.number == 1),
            ("Move later", "arrow_forward", 1, editor.number == len(editor.steps)),
        ):
            button(label, icon, key=f"icon-{icon}:{step.id}", on_click=partial(move, by), disabled=disabled)
        for label, icon, action in (
            ("Duplicate the step", "content_copy", partial(editor.duplicate, step.id)),
            ("Delete the step", "delete", delete),
        ):
            button(label, icon, **inputs.once(f"icon-{icon}:{step.id}", action))


def _input(editor: Editor) -> None:
    name, views = editor.draft.present.input, session.workspace().views
    with ui.row("bottom", border=True, key="input-form"):
        advice = "When its rows change, the result follows."
        editor.field(st.selectbox, "Container", "input", options=editor.containers, width=280, help=advice)
        if container := views.containers([name]).get(name):
            size = f"{count(container.rows, 'row')}, {count(len(container.columns), 'column')}"
            session.link("containers", size, ":material/table:", container=name)
        if not editor.steps:
            st.caption(":material/lightbulb: Add a step, or click a value or a column's name in the profile.")
