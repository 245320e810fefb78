"""What a user would see through a row filter, with entitlements or without."""

import pytest

from builder.model.errors import DefinitionError
from tests.pipeline.star import RIGHTS, star
from tests.support import cli

BY_GROUP = "ISMEMBEROF('lan\\R%26D') OR ([Month] = 'Feb' AND ISMEMBEROF(\"Late\"))"


@pytest.mark.parametrize(
    ("row_filter", "rights", "user", "groups", "amounts"),
    [
        ("[Month] = 'Feb' // USERNAME(", RIGHTS, "north@example.com", [], [40]),
        ("[Large] OR [Area] = 5", RIGHTS, "all@example.com", [], [10, 20, 80]),
        ("[Amount (Targets)] >= 50", RIGHTS, "all@example.com", [], [40, 80]),
        ("[Shop] = username()", None, "York", [], [40]),
        ("[Shop] = USERNAME()", None, "x' OR 'a' = 'a", [], []),
        ("ISUSERNAME([Shop])", None, "Bath", [], [80]),
        (BY_GROUP, None, "ann", [], []),
        (BY_GROUP, None, "ann", ["late"], [40, 80]),
        (BY_GROUP, None, "ann", ["lan\\R&D"], [10, 20, 40, 80]),
    ],
)
def test_the_row_filter_is_applied(ws, row_filter, rights, user, groups, amounts):
    calculations = {"Large": "[Double] > 100", "Double": "2 * [Amount]", "Place": "INDEX()"}
    star(ws, row_filter=row_filter, entitlements=rights, calculations=calculations)
    view = ws.datasources.view_as("Sales", user, groups=groups)
    assert (list(view.head["Amount"]), view.rows, view.total_rows) == (amounts, len(amounts), 4)
    assert view.sums.get("Amount", "0") == str(sum(amounts))


def test_the_command_takes_groups(ws):
    star(ws, row_filter=BY_GROUP, entitlements=None)
    assert "`Late`, sees 2 of 4" in cli("view-as", "Sales", "ann", "--group", "Late").stdout


@pytest.mark.parametrize(("row_filter", "cause"), [("[Shop] = FULLNAME()", "FULLNAME"), (None, "every row")])
def test_no_rows_are_shown_where_it_cannot_be_worked_out(ws, row_filter, cause):
    star(ws, row_filter=row_filter, entitlements=None)
    with pytest.raises(DefinitionError, match=cause):
        ws.datasources.view_as("Sales", "ann")
