"""Commands for whoever operates the product: starting it, its health, and who did what."""

import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from builder.cli import printing
from builder.cli.common import (
    DatasourceName,
    Limit,
    app,
    argument,
    command,
    monitor,
    opened,
    option,
    workspace,
)

if TYPE_CHECKING:
    from builder.model.runs.state import LiveWorker, Overview


_ABOUT_A_RUN = "running", "waiting", "failed"


@app.command()
def up(
    demo: Annotated[bool, option("Add made-up containers and datasources.", "--demo")] = False,
    port: Annotated[int | None, option("Default: 8501, or the next free port.", min=1, max=65535)] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but localhost needs sign-in.")
    ] = "127.0.0.1",
) -> None:
    """Start MongoDB, the worker and the app. Ctrl-C stops the app."""
    from importlib.metadata import distribution

    from click import Abort

    from builder.settings import load_settings
    from builder.web.auth import hosts
    from builder.workspace import connect
    from builder.workspace.demo import add_demo_apart

    # The app checks this too, but by then the port is open.
    secrets = [folder / ".streamlit" / "secrets.toml" for folder in (Path(), Path.home(), _script().parent)]
    hosts.check(load_settings(), host, secrets)
    with connect():  # Starts MongoDB, and shows a fault before the app does.
        if demo:
            add_demo_apart()
    options = ["--server.address", host]
    if port:
        options += ["--server.port", str(port)]
    if not sys.stdout.isatty():
        options += ["--server.headless", "true"]
    streamlit = distribution("streamlit").entry_points["streamlit"].load()
    with suppress(Abort):  # Ctrl-C, passed on once the server has stopped.
        streamlit(["run", str(_script()), *options], prog_name="streamlit", standalone_mode=False)


def _script() -> Path:
    """A wheel carries the app inside the package; a checkout has it at the top."""
    package = Path(__file__).resolve().parents[1]
    bundled = package / "_app" / "app.py"
    return bundled if bundled.is_file() else package.parent / "app.py"


@app.command()
def worker(
    dask: Annotated[str | None, option("Build on this Dask scheduler.", metavar="ADDRESS")] = None,
    port: Annotated[int | None, option("Serve the HTTP API here.", min=1, max=65535)] = None,
    host: Annotated[str, typer.Option(help="The address that the HTTP API listens on.")] = "127.0.0.1",
) -> None:
    """Keep datasources current and run triggers, without the app."""
    from builder.service.loops import log_as_json
    from builder.service.worker import Worker

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    log_as_json()
    ws = workspace()
    if port:
        from builder.web.api import serving

        opened.enter_context(serving(ws, host, port))
    opened.enter_context(Worker(ws, dask))
    while not stop.wait(1):  # On Windows a wait without an end does not see Ctrl-C.
        pass


@command()
def down() -> None:
    """Stop the embedded MongoDB. Its data stays."""
    from builder.settings import load_settings
    from builder.store.embedded import EmbeddedServer

    stopped = EmbeddedServer(load_settings()).stop()
    text = "The embedded MongoDB has stopped." if stopped else "The embedded MongoDB was not running."
    printing.result({"stopped": stopped}, text)


@command()
def clean(dry_run: Annotated[bool, option("Only count what would be removed.", "--dry-run")] = False) -> None:
    """Remove expired staging folders, old versions and orphaned chunks."""
    cleaned = workspace().clean(dry_run=dry_run)
    rows = [(name.replace("_", " "), number) for name, number in cleaned]
    printing.rows(cleaned, ["Would remove" if dry_run else "Removed", "Count"], rows)


@command()
def doctor(
    target: Annotated[str | None, option("Test only this target.", metavar="NAME")] = None,
    round_trip: Annotated[
        bool, option("Also publish, patch, compare and delete test data on --target.", "--round-trip")
    ] = False,
    verify: Annotated[bool, option("Also check all stored data against its checksums.", "--verify")] = False,
) -> None:
    """Test the settings, the disk, MongoDB, Hyper, and every connection, function and target."""
    from builder.settings import load_settings
    from builder.workspace.doctor import check_all, check_target, verify_store

    if round_trip and not target:
        raise typer.BadParameter(
            "This test publishes data, so name the Tableau target with --target.", param_hint="--round-trip"
        )
    findings = check_target(load_settings(), target, round_trip=round_trip) if target else check_all()
    if verify:
        findings += verify_store(load_settings())
    healthy = all(finding.ok for finding in findings)
    rows = [(finding.subject, "ok" if finding.ok else "FAULT", finding.text) for finding in findings]
    printing.rows({"ok": healthy, "findings": findings}, ["Check", "Result", "Detail"], rows)
    if not healthy:
        raise typer.Exit(1)


@command()
def status(
    check: Annotated[
        bool, option("Exit with 1 if anything is failing or needs attention.", "--check")
    ] = False,
) -> None:
    """Show the status of each datasource, and whether a worker is running."""
    ws = monitor()
    datasources, workers = ws.status(), ws.workers()
    problems = ws.alerts.unwell() if check else []
    if printing.as_json():
        lines = [line.model_dump(exclude={"run"}) | {"run": line.run and line.run.id} for line in datasources]
        printing.json({"datasources": lines, "workers": workers} | ({"problems": problems} if check else {}))
    else:
        _print_status(datasources, workers)
    if problems:
        printing.aside(*problems)
        raise typer.Exit(1)


@command()
def problems(
    dismiss: Annotated[str | None, option("Dismiss an inbox's or trigger's failure.", metavar="NAME")] = None,
) -> None:
    """List the inboxes, links, queries, recipes and triggers that fail, and what is overdue."""
    ws = monitor()
    if dismiss:
        ws.alerts.dismiss(dismiss)
    found = ws.alerts.problems()
    shown = [each.model_dump(include={"kind", "name", "message", "datasources"}) for each in found]
    rows = [(each.kind, each.name, ", ".join(each.datasources), each.message) for each in found]
    printing.rows(shown, ["Kind", "Name", "Datasources", "Problem"], rows, "There are no problems.")


def _print_status(datasources: "list[Overview]", workers: "list[LiveWorker]") -> None:
    rows = [(line.name, line.status, line.rows, line.published_at, _detail(line)) for line in datasources]
    if rows:
        printing.table(["Datasource", "Status", "Rows", "Published (UTC)", "Detail"], rows)
    else:
        print("There are no datasources yet. `hyper-builder apply FILE.toml` saves one.")
    for line in datasources:
        waiting = line.run if line.run and line.run.gate == "question" else None
        printing.findings(line.questions, waiting.id if waiting else None)
    print()
    print("\n".join(map(str, workers)) or "No worker is running. `hyper-builder worker` starts one.")


def _detail(line: "Overview") -> str:
    unended = line.run and line.run.status not in ("published", "held")
    run = f"Run {line.run.id}:" if line.run and unended and line.status in _ABOUT_A_RUN else ""
    return " ".join(filter(None, [run, line.detail, line.data_as_of and f"Data as of {line.data_as_of}."]))


@command()
def audit(
    name: Annotated[str | None, argument("Show only the entries for this name.")] = None,
    actor: Annotated[str | None, option("Show only what this person or token did.")] = None,
    limit: Limit = 50,
    diff: Annotated[bool, option("Show how each definition changed.", "--diff")] = False,
    loosely: Annotated[bool, option("Also find part of a name, or a former name.", "--loosely")] = False,
) -> None:
    """List who uploaded, changed, approved and deleted what, newest first."""
    entries = workspace().audit.list(name, actor=actor, limit=limit, loosely=loosely)
    if printing.as_json():
        printing.json(list(entries))
    elif diff:
        print("\n\n".join(f"{entry}. {entry.summary}\n{entry.diff}".strip() for entry in entries))
    else:
        rows = [(e.at, e.actor, f"{e.action} {e.noun}", e.name, e.summary) for e in entries]
        printing.table(["When (UTC)", "By", "What", "Name", "Detail"], rows)


@command()
def revert(
    name: DatasourceName, revision: Annotated[int, argument("A revision's number, as `audit NAME` lists it.")]
) -> None:
    """Save an earlier revision of a datasource's definition as the newest."""
    ws = workspace()
    before, readable = ws.datasources.revision(name), ws.datasources.history(name)
    ws.audit.revert(name, revision)
    saved, diff = ws.datasources.revision(name), ws.audit.diff(name, readable[0].number)
    text = (
        f"{diff}Saved as revision {saved}."
        if saved > before
        else "The definition already equals that revision."
    )
    printing.result({"name": name, "revision": saved, "diff": diff}, text)


@command()
def undo(name: Annotated[str, argument("A recipe's or a datasource's name.")]) -> None:
    """Undo the latest change to a recipe or a datasource."""
    workspace().audit.undo(name)
    printing.result({"undone": name}, f"{name}: its latest change was undone.")
