"""The form that imports a Tableau Prep flow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from builder.model.errors import ReadError
from builder.model.findings import Finding, open_questions
from builder.model.recipes.flows import FlowReport
from builder.model.wording import count, listing
from builder.settings.machine import scratch_folder
from builder.web import session
from builder.web.widgets import findings, ui

_FLOWS = (".tfl", ".tflx")
_CHECKED = "flow-checked"
_UNSEEN = "flow-unseen-findings"


def form() -> list[str]:
    """The names of the output containers, once the flow has been imported."""
    files = st.file_uploader(
        "A .tflx, or a .tfl with its input files",
        accept_multiple_files=True,
        help="Each input becomes a container. Put a new file there, and every output follows.",
    )
    flows = [file for file in files if file.name.lower().endswith(_FLOWS)]
    if len(flows) != 1:
        if files:
            st.info("Give one .tfl or .tflx file.", icon=":material/info:")
        return []
    [flow] = flows
    prefix = st.text_input(
        "Prefix",
        f"{Path(flow.name).stem} ",
        help="A prefix for the name of each new container, datasource, mapping and parameter.",
    )
    datasources = st.checkbox("Make a datasource of each output", value=True)
    with ui.attempt():
        choices: dict[str, Any] = {"inputs": {}, "prefix": prefix, "datasources": datasources, "targets": {}}
        found = _check(flow, files, choices)
        choices["inputs"] = _choose_inputs(found, flow)
        if datasources and found.tables:
            choices["targets"] = _choose_targets(found, flow)
        report = _check(flow, files, choices)
        _show(report)
        if st.button("Import", type="primary", icon=":material/input:", disabled=bool(report.problems)):
            with st.spinner("Computing the recipes"), _on_disk(flow, files) as path:
                imported = session.workspace().containers.import_flow(path, **choices)
            advice = " Publish each once on Build." if datasources else ""
            ui.notify(f"Imported `{report.flow}`, with {count(len(imported), 'output')}.{advice}")
            seen = {finding.key for finding in report.findings}
            st.session_state[_UNSEEN] = [f for f in imported.report.findings if f.key not in seen]
            return [container.name for container in imported.values()]
    return []


def unseen_findings() -> list[Finding]:
    """Those of the last import that its check could not give, since they come from computing the recipes."""
    return list(st.session_state.get(_UNSEEN, ()))


def show_findings(found: Sequence[Finding]) -> None:
    """As the flow's own, since the notes of containers would be folded away."""
    named = [
        f.replace(container=None, text=f"`{f.container}`: {f.text}") if f.container else f for f in found
    ]
    findings.show(named, "flow")
    if open_questions(found):
        st.caption(
            "Data with an open question is not published until you answer it on its step or its container."
        )


def _choose_inputs(found: FlowReport, flow: UploadedFile) -> dict[str, str]:
    """The inputs for which a container has been chosen in place of a file."""
    names = [container.name for container in session.workspace().containers.list()]
    chosen = {}
    with st.expander("Inputs", expanded=not all(each.container for each in found.inputs)):
        for each in found.inputs:
            placeholder = each.wanted if each.container else f"Upload {each.wanted}, or choose a container"
            key = f"flow-input:{flow.file_id}:{each.step}"
            if name := st.selectbox(ui.literal(each.step), names, None, placeholder=placeholder, key=key):
                chosen[each.step] = name
    return chosen


def _choose_targets(found: FlowReport, flow: UploadedFile) -> dict[str, str]:
    """The database outputs for which a target has been chosen."""
    names, chosen = session.settings().target_names, {}
    with st.expander("Database outputs", expanded=not found.tables.keys() <= found.destinations.keys()):
        for step in found.tables:
            matching, key = found.destinations.get(step), f"flow-target:{flow.file_id}:{step}"
            placeholder = matching.target if matching else "Choose a target"
            if name := st.selectbox(ui.literal(step), names, None, placeholder=placeholder, key=key):
                chosen[step] = name
    return chosen


def _show(report: FlowReport) -> None:
    ui.problems(report.problems)
    show_findings(report.findings)
    if not report.problems:
        kinds: dict[str, Sequence[object]] = {
            "Inputs": list(dict.fromkeys(each.container for each in report.inputs)),
            "Branches": [
                recipe.name for recipe in report.recipes if recipe.name not in report.outputs.values()
            ],
            "Parameters": [parameter.name for parameter in report.parameters],
            "Mappings": report.mappings,
            "Outputs": list(report.outputs.values()),
        }
        lines = [ui.message(f"{kind}: {listing(names, 20)}") for kind, names in kinds.items() if names]
        st.success("\n\n".join(["Every step carries over.", *lines]), icon=":material/check:")


def _check(flow: UploadedFile, files: Sequence[UploadedFile], choices: dict[str, Any]) -> FlowReport:
    """A check reads every input, so it is not repeated at each click."""
    upload = tuple(file.file_id for file in files)
    reports = st.session_state.get(_CHECKED, {}).get(upload, {})
    st.session_state[_CHECKED] = {upload: reports}
    key = repr(choices)
    if key not in reports:
        with st.spinner("Reading the flow"), _on_disk(flow, files) as path:
            reports[key] = session.workspace().containers.check_flow(path, **choices)
    return reports[key]


@contextmanager
def _on_disk(flow: UploadedFile, files: Sequence[UploadedFile]) -> Iterator[Path]:
    """The flow in a folder that holds nothing but the upload, since it may read what lies beside it."""
    with scratch_folder() as folder:
        for file in files:
            try:
                Path(folder, Path(file.name).name).write_bytes(file.getbuffer())
            except (OSError, ValueError) as error:
                raise ReadError(f"`{file.name}` cannot be kept under that name ({error}).") from None
        yield Path(folder, Path(flow.name).name)
