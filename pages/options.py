"""Screen 3: where a datasource goes, how it follows changes, its types and its gates."""

from functools import partial

import streamlit as st

from builder.model.editing import edits
from builder.web import session
from builder.web.auth.roles import button
from builder.web.datasource import destinations, options, output
from builder.web.datasource.editor import open_editor
from builder.web.widgets import ui
from builder.web.widgets.option_names import LABELS
from builder.workspace.runs import Runs

ws, settings = session.workspace(), session.settings()
editor, bar = open_editor("Options", "Step 3 of 3. Where it goes, and how it stays current.")
datasource = editor.datasource
with st.container():  # Always there, so that what follows keeps its position and is not drawn anew.
    ui.warnings(editor.problems)

left, right = st.columns(2)
with left, st.card("Publishing", icon=":material/cloud_upload:"):
    testing = destinations.show(editor)
    editor.field(st.checkbox, LABELS["overwrite"], "overwrite")
    findings = st.container(gap="xsmall")
    editor.field(st.text_area, "Description", "description", placeholder="Shown in Tableau", height=80)

with right, st.card("Updates", icon=":material/sync:"):
    editor.control(
        st.toggle,
        "Ignore updates",
        "ignore",
        not datasource.auto_update,
        lambda old, on: old.replace(auto_update=not on),
    )
    if datasource.auto_update:
        st.caption("Once it is published, it is patched whenever one of its containers changes.")
    else:
        st.caption("It changes only when a person or a trigger builds it.")
    editor.field(
        st.multiselect,
        "Report addresses",
        "notify",
        partial(edits.with_recipients, channels=list(settings.channels)),
        options=[*datasource.notify, *settings.channels],
        accept_new_options=True,
        placeholder="Type an address or pick a channel",
    )
    if any("@" in recipient for recipient in datasource.notify) and not settings.mail:
        ui.warnings(["No mail is sent until settings.toml has a `[mail]` section."])
    else:
        st.caption("They are notified when a run is published, fails or is waiting.")
    options.number(editor, LABELS["max_age_hours"], "max_age_hours", placeholder="Never")

left, right = st.columns(2)
with left, st.card("Values", icon=":material/pin:"):
    chosen = datasource.types.get(datasource.values_column, output.AUTOMATIC)
    editor.control(
        st.segmented_control,
        "Type of the values column",
        "values_type",
        chosen,
        lambda old, kind: output.with_type(old, old.values_column, kind),
        options=[output.AUTOMATIC, "float", "string"],
        format_func=str.capitalize,
        required=True,
        disabled=not datasource.unpivot,
        help="This is available only when the datasource is unpivoted.",
    )
    bad = {"fail": "Stop and list them", "null": "Make them NULL and list them"}
    editor.field(st.radio, LABELS["on_bad_value"], "on_bad_value", options=bad, horizontal=True)
    missing = {"fail": "Stop", "null": "Fill it with NULL"}
    editor.field(st.radio, LABELS["on_missing_column"], "on_missing_column", options=missing, horizontal=True)
with right:
    output.show_types(editor)

about = "With any of these, it is published as a .tdsx. Work done in Tableau stays."
with ui.card("In Tableau", "dataset", about), st.container(gap="xsmall"):
    options.show_model(editor)

about = "Gates hold back data that is wrong or incomplete. By default, only open questions hold a run."
with ui.card("Gates", "shield", about), st.container(gap="xsmall"):
    options.show_gates(editor, tableau=destinations.on_tableau(datasource))

with bar.right:
    editor.back("build")
    blocked = not editor.buildable
    building = button("Save and build", Runs.queue, "play_arrow", type="primary", disabled=blocked)


def build() -> None:
    editor.save_and_build()
    session.go("build", datasource=datasource.name)


if building:
    with bar.refusal, ui.attempt():
        editor.saving(build)

if testing:
    with findings, ui.attempt(), st.spinner("Testing"):
        for finding in ws.check_target(testing):
            mark = ":green[:material/check_circle:]" if finding.ok else ":red[:material/error:]"
            st.markdown(f"{mark} **{ui.plain(finding.subject)}.** {ui.message(finding.text)}")
