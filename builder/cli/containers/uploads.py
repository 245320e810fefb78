"""Commands that change a container with a file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from builder.cli.common import Json, print_json, warn, workspace
from builder.cli.containers.arguments import Name, option
from builder.cli.containers.printing import list_bad_cells, report
from builder.cli.containers.read_options import with_flags, worded
from builder.model.wording import count

if TYPE_CHECKING:
    from builder.model.containers.changes import Rehearsal

commands = typer.Typer()

DryRun = Annotated[bool, option("Say what would change, and store nothing.", "--dry-run")]


@commands.command()
@with_flags
def put(
    name: Name,
    file: Annotated[
        list[str],
        typer.Argument(help="CSV, TSV, JSON Lines, a workbook, Parquet, a zip or an extract; - for stdin."),
    ],
    append: Annotated[bool, option("Add the rows instead of replacing the container.", "--append")] = False,
    merge_by: Annotated[
        list[str] | None,
        option("Replace the rows that have the file's values in this column. Repeatable.", metavar="COLUMN"),
    ] = None,
    merge: Annotated[bool, option("Merge by the same columns as last time.", "--merge")] = False,
    dry_run: DryRun = False,
    bad_cells: Annotated[Path | None, option("Save the list of bad cells as this CSV file.")] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Store one file or several as a container. Options are remembered for its next upload."""
    if append and (merge or merge_by):
        raise typer.BadParameter("It cannot go with --merge or --merge-by.", param_hint="--append")
    mode: Literal["put", "append", "merge"] = "merge" if merge or merge_by else "append" if append else "put"
    data = _data(file[0]) if len(file) == 1 else list(map(_data, file))
    with workspace() as ws:
        if dry_run:
            _foretell(ws.containers.rehearse(name, data, mode, merge_by, **options), json)
            return
        if mode == "merge":
            container = ws.containers.merge(name, data, merge_by, **options)
        else:
            container = (ws.containers.append if append else ws.containers.put)(name, data, **options)
    if not json:
        for guess in container.reading.guesses:
            print(worded(guess.text), file=sys.stderr)
    report(container, json, counted=mode == "merge")
    list_bad_cells(container, bad_cells)


@commands.command()
@with_flags
def remove(
    name: Name,
    file: Annotated[
        str, typer.Argument(help="A table of keys, headed by their columns' names; - for stdin.")
    ],
    dry_run: DryRun = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Take the rows that match a row of the file out of a container."""
    with workspace() as ws:
        if dry_run:
            _foretell(ws.containers.rehearse(name, _data(file), "remove", **options), json)
        else:
            report(ws.containers.remove(name, _data(file), **options), json, counted=True)


def _data(file: str) -> object:
    return sys.stdin.buffer if file == "-" else file


def _foretell(rehearsal: "Rehearsal", json: bool) -> None:
    warn(map(worded, rehearsal.warnings))
    if json:
        print_json(rehearsal.model_dump(include={"rows", "counts", "warnings", "repeated"}))
    else:
        result = (
            rehearsal.counts or f"{count(rehearsal.rows, 'row')}, {count(len(rehearsal.columns), 'column')}."
        )
        print(f"Nothing was stored. The result would be: {result}")
