"""Commands about definitions: datasources, recipes and mappings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from builder.cli import common, printing
from builder.cli.common import Accept, ContainerName, DatasourceName, argument, command, option, workspace
from builder.cli.containers import report as report_change
from builder.model.errors import not_found
from builder.model.wording import count

if TYPE_CHECKING:
    from builder.model.definitions.mappings import Mapping
    from builder.model.recipes.flows import FlowReport


@command()
def apply(
    file: Annotated[Path, argument("A definition in TOML, or a folder of them.")],
    check: Annotated[bool, option("Change nothing; exit 1 on any problem.", "--check")] = False,
    diff: Annotated[bool, option("Change nothing; show what would change.", "--diff")] = False,
    target: Annotated[str | None, option("Publish to this target, whatever the files say.")] = None,
    accept: Accept = None,
) -> None:
    """Check and save definitions: all of them or none.

    Exits 3 if a container that the files define has an open question.
    """
    trial = check or diff
    ws = workspace()
    changes = ws.definitions.apply(file, check=trial, target=target, accept=accept)
    computed = [each.name for each in changes if each.kind in ("link", "upload", "recipe") and not trial]
    asked = (question for name in computed for question in ws.containers.get(name).questions)
    questions = list({(question.container, question.key): question for question in asked}.values())
    if printing.as_json():
        changed = any(change.action != "unchanged" for change in changes)
        printing.json({"changed": changed, "changes": changes, "questions": questions})
    else:
        for change in changes:
            would = "would be " if trial and change.action != "unchanged" else ""
            print(f"{change.kind} {change.name}: {would}{change.action}")
            if diff and change.difference:
                print(change.difference)
    printing.findings(questions)
    printing.exit_if_open(questions)


@command("test")
def run_tests(
    folder: Annotated[Path, argument("A folder of definitions, or one recipe's file.")],
    recipe: Annotated[list[str] | None, option("Run only this recipe's tests. Repeatable.")] = None,
) -> None:
    """Run the tests in recipes' files, without MongoDB. Exits 1 with the rows that differ."""
    from builder.settings import load_settings
    from builder.workspace.definitions.testing import outcomes

    found = outcomes(load_settings(), folder, recipe or ())
    passed = sum(each.passed for each in found)
    total = f"Passed: {passed} of {count(len(found), 'test')}." if found else "No recipe has a test."
    printing.result({"passed": passed == len(found), "tests": found}, "\n".join([*map(str, found), total]))
    raise typer.Exit(int(passed < len(found)))


@command()
def export(
    name: Annotated[str, argument("A definition's name; with --all, a folder.")],
    python: Annotated[bool, option("Print a Python script instead of TOML.", "--python")] = False,
    everything: Annotated[bool, option("Write all definitions to a folder.", "--all")] = False,
    kind: Annotated[
        Literal["datasource", "recipe", "link", "upload", "mapping", "parameter", "trigger"] | None,
        option("Which kind of definition to export, if several have the same name."),
    ] = None,
) -> None:
    """Print a definition as TOML, or write them all to a folder."""
    from builder.workspace.definitions.kinds import to_toml

    if everything:
        if python or kind:
            raise typer.BadParameter("--all cannot be combined with --python or --kind.")
        exported = workspace().definitions.export(Path(name))
        printing.warn(exported.warnings)
        return printing.result(exported, f"{count(len(exported.files), 'definition')} in {Path(name)}.")
    definition = workspace().definitions.find(name, kind)
    if printing.as_json():
        return printing.json(definition)
    if not python:
        return print(to_toml(definition), end="")
    if not hasattr(definition, "to_python"):
        raise typer.BadParameter("--python is for datasources and recipes.")
    return print(definition.to_python(), end="")


@common.app.command()
def schema() -> None:
    """Print the JSON Schema that editors use to autocomplete TOML definitions."""
    from builder.workspace.definitions.files import generate_schema

    print(generate_schema(), end="")


@command("rename-datasource")
def rename_datasource(name: DatasourceName, new_name: common.NewName) -> None:
    """Rename a datasource, with its runs, revisions and triggers. What it has published keeps its name."""
    workspace().datasources.rename(name, new_name)
    text = f"{name}: renamed to {new_name}. What it has published keeps its name."
    printing.result({"renamed": name, "name": new_name}, text)


@command()
def forget(
    name: DatasourceName,
    unpublish: Annotated[bool, option("Also remove what it has published.", "--unpublish")] = False,
) -> None:
    """Delete a datasource and its runs. What it has published stays, unless you add --unpublish."""
    workspace().datasources.delete(name, unpublish=unpublish)
    fate = "is removed" if unpublish else "stays where it is"
    printing.result({"deleted": name}, f"{name}: deleted. What it has published {fate}.")


@command()
def unpublish(
    name: DatasourceName,
    target: Annotated[str | None, option("A target that it published to earlier.")] = None,
    output_format: Annotated[
        str | None, option("Remove only this format from the target, such as csv.", "--as", metavar="FORMAT")
    ] = None,
) -> None:
    """Remove what a datasource has published, from its folder or from Tableau. The definition stays."""
    removed = workspace().datasources.unpublish(name, target, format=output_format)
    text = "\n".join(f"Removed {place}" for place in removed) or f"{name}: nothing is published."
    printing.result({"unpublished": name, "removed": removed}, text)


@command()
def plan(name: DatasourceName) -> None:
    """Say what a build would do, and why. Exits 3 if a question would hold it."""
    from builder.model.runs.plan import unused_remarks

    planned = workspace().plan(name)
    if printing.as_json():
        printing.json(planned)
    else:
        print(planned, *planned.reasons, *(each for each in planned.changes if not each.risky), sep="\n")
        sources = [(s.container, str(s.version), s.action, s.rows) for s in planned.sources]
        printing.section(["Container", "Version", "Action", "Rows"], sources)
        if planned.fields:
            printing.section(["Table", "Field", "Type"], [(f.table, f.name, f.label) for f in planned.fields])
        else:
            printing.section(["Column", "Type"], [(column.name, column.label) for column in planned.columns])
        printing.aside(*unused_remarks(planned.unused))
        printing.findings(planned.findings)
    printing.exit_if_open(planned.questions)


@command("view-as")
def view_as(
    name: DatasourceName,
    user: Annotated[str, argument("The user's name in Tableau.")],
    group: Annotated[list[str] | None, option("A Tableau group that the user is in. Repeatable.")] = None,
    rows: Annotated[int, typer.Option(min=0, help="How many of the user's rows to show.")] = 10,
) -> None:
    """Show what a datasource's entitlements and row filter let one user see."""
    view = workspace().datasources.view_as(name, user, groups=group or (), rows=rows)
    frames = {"rights": view.rights, "head": view.head}
    tables = {key: frame.astype(object).where(frame.notna(), None) for key, frame in frames.items()}
    if printing.as_json():
        return printing.json(vars(view) | {key: frame.to_dict("records") for key, frame in tables.items()})
    print(view)
    printing.section(list(view.rights), tables["rights"].to_numpy().tolist())
    printing.section(["Metric", "Sum"], list(view.sums.items()))
    return printing.section(list(view.head), tables["head"].to_numpy().tolist())


@command()
def refresh(name: ContainerName) -> None:
    """Bring a derived or linked container up to date, its inputs first."""
    container = workspace().containers.refresh(name)
    report_change(container)
    if container.derivation and (steps := container.derivation.steps) and not printing.as_json():
        rows = [(s.number, s.label or s.kind, s.rows_in, "off" if s.off else s.rows_out) for s in steps]
        printing.table(["Step", "Does", "Rows in", "Rows out"], rows)
    printing.exit_if_open(container.questions)


@command("used-by")
def used_by(name: ContainerName) -> None:
    """List the containers and datasources that depend on a container, directly or not."""
    from builder.model.recipes.recipe import downstream

    lineage = workspace().recipes.lineage(container=name)
    containers, datasources = downstream(lineage.containers, [name])[1:], list(lineage.datasources)
    rows = [(user, "container") for user in containers] + [(user, "datasource") for user in datasources]
    users = {"containers": containers, "datasources": datasources}
    printing.rows(users, ["Name", "Kind"], rows, f"Nothing uses `{name}`.")


@command()
def origins(
    name: Annotated[str, argument("A datasource or a derived container.")],
    column: Annotated[str | None, argument("One column. Default: all.")] = None,
    recipe: Annotated[
        bool, option("Show the container, if a datasource has the same name.", "--recipe")
    ] = False,
) -> None:
    """Show which input columns and formulas each column comes from."""
    ws = workspace()
    is_datasource = not recipe and any(each.name == name for each in ws.datasources.list())
    found = {each.column: each for each in (ws.datasources if is_datasource else ws.recipes).origins(name)}
    if column is not None and column not in found:
        raise not_found("column", column, found)
    shown = [each for each in found.values() if column in (None, each.column)]
    if printing.as_json():
        return printing.json(shown)
    for each in shown:
        print(f"{each.column}: from {each.sources or 'no column'}", *each.steps, sep="\n  ")
    return None


@command("import-flow")
def import_flow(
    file: Annotated[Path, argument("A .tfl or .tflx file.")],
    input: Annotated[
        list[str] | None,
        option("The container or the file for an input step. Repeat it for others.", metavar="STEP=SOURCE"),
    ] = None,
    prefix: Annotated[
        str, typer.Option(help="A prefix for the name of each new container, mapping and parameter.")
    ] = "",
    datasources: Annotated[bool, option("Save a datasource for each output.", "--datasources")] = False,
    target: Annotated[
        list[str] | None,
        option("The target for an output step's datasource. Repeat it for others.", metavar="STEP=TARGET"),
    ] = None,
    check: Annotated[
        bool,
        option("Only report what would be imported. Exits with 1 if the flow cannot be imported.", "--check"),
    ] = False,
) -> None:
    """Turn a Tableau Prep flow into containers and recipes."""
    inputs = _pairs(input, "--input", "STEP=SOURCE, such as Orders=orders.csv")
    targets = _pairs(target, "--target", "STEP=TARGET, such as Output=warehouse")
    ws = workspace()
    if check:
        report = ws.containers.check_flow(file, inputs, prefix, datasources=datasources, targets=targets)
        outputs = []
    else:
        imported = ws.containers.import_flow(file, inputs, prefix, datasources=datasources, targets=targets)
        report, outputs = imported.report, list(imported.values())
    located = zip(report.findings, report.notes, strict=True)
    printing.findings([finding.replace(text=text) for finding, text in located], answerable=not check)
    outcome = printing.WAITING if any(container.questions for container in outputs) else 0
    if printing.as_json():
        printing.json(report)
        raise typer.Exit(1 if report.problems else outcome)
    _print_containers(report)
    report.require_importable()
    if check:
        print("The flow can be imported. Nothing was stored.")
    for container in outputs:
        print(container)
    if outputs and not datasources:
        print("To publish an output, choose it on Select in the app, or import with --datasources.")
    raise typer.Exit(outcome)


def _pairs(texts: list[str] | None, flag: str, form: str) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        step, _, value = text.partition("=")
        if not step or not value:
            raise typer.BadParameter(f"Write {form}, not {text}.", param_hint=flag)
        pairs[step] = value
    return pairs


def _print_containers(report: "FlowReport") -> None:
    rows = []
    for each in report.inputs:
        source = "as it is stored" if each.existing else each.wanted
        rows.append((each.container or f"(none for {each.step})", "input", source))
    for recipe in report.recipes:
        steps = dict.fromkeys(step.label for step in recipe.steps)
        role = "output" if recipe.name in report.outputs.values() else "branch"
        rows.append((recipe.name, role, " > ".join([recipe.input, *steps])))
    printing.table(["Container", "Is", "From"], rows)
    printing.section(["Parameter", "Value"], [(each.name, each.value) for each in report.parameters])
    printing.section(["Mapping"], [(name,) for name in report.mappings])


mapping = common.command_group("Edit the tables of raw value to clean value.")
common.app.add_typer(mapping, name="mapping")

Name = Annotated[str, argument("A mapping's name.")]


@command("list", mapping)
def list_mappings() -> None:
    """List the mappings."""
    found = workspace().mappings.list()
    rows = [(one.name, str(one.version), len(one.entries)) for one in found]
    printing.rows(list(map(_summary, found)), ["Mapping", "Version", "Values"], rows)


@command("set", mapping)
def set_entry(
    name: Name,
    raw: Annotated[str, argument("The raw value, as it appears in the containers.")],
    clean: Annotated[
        str | None, argument("The clean value to publish. Leave it out to accept RAW as it is.")
    ] = None,
) -> None:
    """Map one value."""
    _print(workspace().mappings.set(name, {raw: raw if clean is None else clean}))


@command("import", mapping)
def import_entries(
    name: Name,
    file: Annotated[Path, argument("A table with two columns: raw, clean.")],
    header: Annotated[
        bool | None, option("Whether its first row names the columns. By default this is detected.")
    ] = None,
) -> None:
    """Add the entries of a file."""
    _print(workspace().mappings.import_csv(name, file, header=header))


@command("export", mapping)
def export_entries(name: Name) -> None:
    """Print a mapping as CSV."""
    mappings = workspace().mappings
    printing.result(mappings.get(name).entries, mappings.export_csv(name).removesuffix("\n"))


@command(group=mapping)
def unknown(recipe: Annotated[str, argument("A recipe's name.")]) -> None:
    """List all values that a recipe's `map` steps do not know, with suggestions and their scores."""
    found = workspace().recipes.unknown_values(recipe)
    rows = [(each.column, each.mapping, each.value, each.rows, each.suggestion, each.score) for each in found]
    header = ["Column", "Mapping", "Unknown value", "Rows", "Suggested", "Score"]
    printing.rows(found, header, rows, "Every value is known.")


@command(group=mapping)
def delete(name: Name) -> None:
    """Delete a mapping that no datasource or recipe uses."""
    workspace().mappings.delete(name)
    printing.result({"deleted": name}, f"{name}: deleted")


def _summary(one: "Mapping") -> dict[str, object]:
    return {"name": one.name, "version": one.version, "values": len(one.entries)}


def _print(one: "Mapping") -> None:
    text = f"{one.name}, version {one.version}: {count(len(one.entries), 'value')}"
    printing.result(_summary(one), text)
