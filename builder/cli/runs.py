"""Commands that start runs, show them and decide about them."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from builder.cli import printing
from builder.cli.common import Accept, DatasourceName, Limit, argument, command, option, workspace
from builder.cli.uploads import data_of, with_read_options
from builder.model.errors import ConflictError
from builder.model.wording import count

if TYPE_CHECKING:
    from builder.model.runs.run import Run
    from builder.workspace import Workspace


RunId = Annotated[str, argument("A run's id, as `runs` lists it.")]
_EXIT_CODES = {"published": 0, "waiting": printing.WAITING, "held": printing.WAITING}
_SHOWN = 20


@command()
def build(
    name: DatasourceName, full: Annotated[bool, option("Rebuild even if a patch would do.", "--full")] = False
) -> None:
    """Bring a datasource up to date. Exits with 3 if a question or another gate holds it."""
    _conclude(workspace().build(name, full=full))


@command()
@with_read_options
def publish(
    file: Annotated[str, argument("Any file that `put` reads, as a path or a URL; - for stdin.")],
    name: Annotated[str, argument("The name of both its container and its datasource.")],
    target: Annotated[
        str | None, option("The target to publish to. Default: the one used last time, or `local`.")
    ] = None,
    output_format: Annotated[
        str | None,
        option("The file format for a folder target: hyper, csv, xlsx or parquet.", "--as", metavar="FORMAT"),
    ] = None,
    output_table: Annotated[
        str | None,
        option("The table for a database target. Default: the name.", "--as-table", metavar="TABLE"),
    ] = None,
    overwrite: Annotated[
        bool, option("Overwrite an existing output that this datasource did not publish.", "--overwrite")
    ] = False,
    accept: Accept = None,
    **options: Any,
) -> None:
    """Store a file and publish all its columns. Doing that again patches the output.

    Exits with 3 if a question or another gate holds it.
    """
    given = {"format": output_format, "table": output_table, "overwrite": overwrite, "accept": accept}
    fields = {field: value for field, value in given.items() if value}
    _conclude(workspace().publish(data_of(file), name, target, read_options=options, **fields))


@command()
def runs(name: Annotated[str | None, argument("Only this datasource's.")] = None, limit: Limit = 20) -> None:
    """List runs, newest first."""
    ws = workspace()
    if name is not None:
        ws.datasources.get(name)
    found = ws.runs.list(name, limit=limit)
    published = {run.id: run.rows for run in found if run.status == "published"}
    rows = [(r.id, r.created_at, r.datasource, r.status, r.kind, published.get(r.id), r.cause) for r in found]
    header = ["Run", "Started (UTC)", "Datasource", "Status", "Kind", "Rows", "Cause"]
    printing.rows(list(map(_public, found)), header, rows)


@command("run")
def show_run(
    id: RunId,
    diff: Annotated[
        bool, option("Show the rows that the run adds and removes, instead of its details.", "--diff")
    ] = False,
) -> None:
    """Show a run with its figures, phases and log."""
    ws = workspace()
    if diff:
        _print_diff(ws, ws.runs.get(id))
    else:
        _print(ws.runs.get(id), details=True)


@command()
def resume(id: RunId) -> None:
    """Continue a failed or waiting run, reusing the work that is still valid."""
    _conclude(workspace().runs.resume(id))


@command()
def approve(id: RunId) -> None:
    """Publish what a run under review has staged."""
    _conclude(workspace().runs.approve(id))


@command()
def accept_run(id: RunId) -> None:
    """Accept all the questions of a waiting run, which then continues."""
    _conclude(workspace().runs.accept(id))


@command()
def waive(id: RunId) -> None:
    """Let a waiting run pass its failed checks. A review, if it needs one, follows."""
    _conclude(workspace().runs.waive(id))


@command()
def reject(id: RunId) -> None:
    """Discard a waiting run."""
    _print(workspace().runs.reject(id))


@command()
def cancel(id: RunId) -> None:
    """Stop a run, and its retries."""
    run = workspace().runs.cancel(id)
    if run.status == "running" and not printing.as_json():
        print(f"{run.datasource}: asked to stop. A run that is already publishing finishes.")
    else:
        _print(run)


@command()
def rollback(
    name: DatasourceName,
    dry_run: Annotated[bool, option("Only show the version that would come back.", "--dry-run")] = False,
) -> None:
    """Publish the previous version with different rows, and hold updates until `release`."""
    ws = workspace()
    if not dry_run:
        _conclude(ws.rollback(name))
    ws.datasources.get(name)
    live, goal = ws.views.live(name), ws.runs.rollback_goal(name)
    if live is None or goal is None:
        raise ConflictError(f"`{name}` has no earlier published version with different rows.")
    from builder.model.runs.plan import rollback_changes
    from builder.model.runs.run import figures

    found, changes = figures(live.all_tallies, goal.all_tallies), list(rollback_changes(live, goal))
    if printing.as_json():
        printing.json(
            {"run": goal.run_id, "published_at": goal.created_at, "figures": found, "changes": changes}
        )
    else:
        print(
            f"{name}: would go back to the version of {goal.created_at:%Y-%m-%d %H:%M:%S} UTC.",
            *changes,
            sep="\n",
        )
        rows = [(f.container, f.measure, f.before, f.after) for f in found]
        printing.section(["Container", "Measure", "Live", "Afterwards"], rows)


@command()
def release(name: DatasourceName) -> None:
    """Resume the updates that a rollback has held."""
    workspace().release(name)
    printing.result({"released": name}, f"{name}: updates are not held.")


@command()
def mark_complete(
    name: DatasourceName,
    group: Annotated[str | None, option("By default, every group.")] = None,
    period: Annotated[str | None, option("By default, the newest period.")] = None,
) -> None:
    """Declare a period complete, so that it can be published."""
    workspace().mark_complete(name, group, period)
    text = f"{name}: marked complete. A worker or the next build publishes it."
    printing.result({"marked": name, "group": group, "period": period}, text)


@command()
def unmark_complete(
    name: DatasourceName,
    group: Annotated[str | None, option("By default, every group.")] = None,
    period: Annotated[str | None, option("By default, the period that was marked last.")] = None,
) -> None:
    """Undo `mark-complete` for a period. What is published stays."""
    workspace().unmark_complete(name, group, period)
    printing.result(
        {"unmarked": name, "group": group, "period": period},
        f"{name}: the period is no longer marked complete.",
    )


def _conclude(run: "Run") -> None:
    _print(run)
    raise typer.Exit(_EXIT_CODES.get(run.status, 1))


def _public(run: "Run") -> dict[str, object]:
    flat = run.request.model_dump(include={"full", "groups"}) | run.review.model_dump(
        include={"approved", "waived"}
    )
    hidden = {"inputs", "base", "tried", "request", "review", "fault"}
    return run.model_dump(exclude=hidden) | flat | {"target_failed": run.fault.at_target}


def _print(run: "Run", *, details: bool = False) -> None:
    if printing.as_json():
        printing.json(_public(run))
        return
    print(run)
    if run.package:
        print(run.package)
    if run.path or (run.outputs and all(output.group is None for output in run.outputs)):
        print(*(output.place for output in run.outputs if output.group is None), sep="\n")
    elif run.outputs:
        rows = [(o.group, o.rows, "held" if o.held else "", o.place) for o in run.outputs]
        printing.section(["Group", "Rows", "State", "Published at"], rows)
    if details or run.status == "waiting":
        _print_details(run)
    if details:
        printing.section(["Phase", "Seconds"], [(each.name, f"{each.seconds:.2f}") for each in run.phases])
        printing.section(["When (UTC)", "By", "What"], [(e.at, e.actor, e.action) for e in run.events])
        print("", *run.log, sep="\n")
    asking = (run.status, run.gate) == ("waiting", "question")
    printing.findings(run.findings, run.id if asking else None)
    if run.status == "waiting" and not asking:
        printing.aside(f"\nNext: {_next_step(run)}")


def _print_diff(ws: "Workspace", run: "Run") -> None:
    if printing.as_json():
        changed = ws.runs.diff(run.id).items()
        sides = "added", "removed"
        printing.json(
            {name: {s: getattr(rows, s).to_dict("records") for s in sides} for name, rows in changed}
        )
        return
    for name in (names := ws.runs.changed(run)):
        if (samples := ws.runs.sample_diff(run, name, _SHOWN)) is None:
            print(
                f"The changed rows of `{name}` cannot be listed, because it is new or too much of it differs."
            )
        for verb, number, rows in samples or ():
            print(f"{count(number, 'row')} {verb} `{name}`.")
            if number:
                print(rows.to_string(index=False), end="\n\n")
    if not names:
        print("Its containers have not changed since they were published.")


def _print_details(run: "Run") -> None:
    printing.section(["Why"], [(reason,) for reason in run.reasons[:_SHOWN]])
    figures = [(f.container, f.measure, f.before, f.after) for f in run.figures]
    printing.section(["Container", "Measure", "Before", "After"], figures)
    printing.section(["Column change"], [(change,) for change in run.changes])
    for failure in run.failed_checks:
        printing.section(failure.header, failure.rows[:_SHOWN])
    unknown = [(u.mapping, u.value, u.rows, u.suggestion, u.score) for u in run.unknown_values[:_SHOWN]]
    printing.section(["Mapping", "Unknown value", "Rows", "Suggested", "Score"], unknown)
    cells = [(c.source, c.column, str(c.row or ""), c.value) for c in run.bad_cells[:_SHOWN]]
    printing.section(["Container", "Column", "Data row", "Bad value"], cells)


def _next_step(run: "Run") -> str:
    if run.gate == "mapping":
        return f"`hyper-builder mapping set MAPPING RAW CLEAN`, then `hyper-builder resume {run.id}`."
    if run.gate == "hold":
        return "`hyper-builder release NAME`."
    command = "waive" if run.gate == "checks" else "approve"
    return f"`hyper-builder {command} {run.id}` or `hyper-builder reject {run.id}`."
