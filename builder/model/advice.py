"""Messages name read options as Python does, also when they are stored. Other doors respell them."""

import ast
import re
from collections.abc import Callable

from builder.model.reading import ReadOptions

Spelling = Callable[[str, object], str]
"""Gets an option's name, and the value that is advised or else None."""

_NAME = "|".join(ReadOptions.model_fields)
_NO_WORD = "|".join(name for name in ReadOptions.model_fields if "_" in name)
_TEXT = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_QUOTED = rf"`(?:{_NAME})`"
_MENTION = re.compile(
    rf"""
      (?: (?<=[Ss]et\ ) | (?<=option\ ) | (?<=so\ leave\ out\ ) | (?:^|(?<=^-\ ))(?={_QUOTED}:) )
      (?P<quoted> {_QUOTED} (?:,\ {_QUOTED})* )
    | `[^`\n]*`  # All else in backticks is the user's, such as a column that is called `sheet`.
    | (?<!\S) (?P<name> {_NAME} ) = (?P<value> True | False | \d+ | {_TEXT} | \[{_TEXT}(?:,\ {_TEXT})*\] )
    | (?<!\S) (?P<bare> {_NO_WORD} ) (?=[.,]?(?:\s|$))
    """,
    re.VERBOSE | re.MULTILINE,
)


def respelled(message: str, spell: Spelling) -> str:
    """Finds `footer_rows=1`, a bare `footer_rows`, and a name in backticks after "set" or "option"."""

    def respell(found: re.Match[str]) -> str:
        if found["name"]:
            try:
                return spell(found["name"], ast.literal_eval(found["value"]))
            except (SyntaxError, ValueError):
                return found[0]
        if names := found["quoted"] or found["bare"]:
            return ", ".join(spell(name.strip("`"), None) for name in names.split(", "))
        return found[0]

    return _MENTION.sub(respell, message)
