"""The list of commands in a help text."""

import re
from typing import Any

from typer.core import TyperGroup


class CommandList(TyperGroup):
    """Gives each command's whole first sentence, which Typer would cut off at the end of the line."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [
            (name, re.split(r"(?<=\.)\s", command.help or "")[0]) for name, command in self.commands.items()
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)
