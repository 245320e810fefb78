import ast
import re

import pytest

from builder.model.advice import respelled
from builder.model.reading import ReadOptions
from tests.manual import ROOT


def marked(message):
    return respelled(message, lambda name, value: f"<{name.upper()}{'' if value is None else f' {value}'}>")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Set footer_rows=0, or skip_totals=True.", "Set <FOOTER_ROWS 0>, or <SKIP_TOTALS True>."),
        ('Set decimal="." or decimal=",".', "Set <DECIMAL .> or <DECIMAL ,>."),
        ("""Set fill_down=['a]', "b's `c`"] for it.""", """Set <FILL_DOWN ['a]', "b's `c`"]> for it."""),
        ("header_row is 9. Set header_rows.", "<HEADER_ROW> is 9. Set <HEADER_ROWS>."),
        ("Only sheet `sheet` was read. Set `sheet`.", "Only sheet `sheet` was read. Set <SHEET>."),
        ("It has types, so leave out `quote`, `decimal`.", "It has types, so leave out <QUOTE>, <DECIMAL>."),
        ("Two:\n- `cells`: Give a range.", "Two:\n- <CELLS>: Give a range."),
    ],
)
def test_options_are_found_in_each_way_that_messages_name_them(message, expected):
    assert marked(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "In columns `header_row`, `missing`, cells such as `set quote=1` are missing.",
        "`cells` cannot be read.",
        "header_row.csv: the sheet has a decimal comma.",
        r'Set sheet="\x".',
    ],
)
def test_users_names_and_plain_words_stay(message):
    assert marked(message) == message


def texts(node):
    """The strings of some code, without docstrings. A 1 stands for all that an f-string fills in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "1" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def test_no_reader_names_an_option_in_another_way():
    names = "|".join(ReadOptions.model_fields)
    mention = re.compile(rf"\b({names})=|`({names})`|\b(?=[a-z]+_)({names})\b")
    modules = [ast.parse(file.read_bytes()) for file in (ROOT / "builder/readers").rglob("*.py")]
    sentences = [text for module in modules for text in texts(module) if " " in text and mention.search(text)]
    assert sentences and [text for text in sentences if mention.search(marked(text))] == []
