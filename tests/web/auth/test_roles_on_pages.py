import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import builder
from builder.model.access.roles import ROLES, Caller
from builder.model.errors import AccessError
from builder.web.auth import signin
from tests.support import media, spend
from tests.web.driving import click, labelled

PAGES = {
    "select": {"New": "editor"},
    "build": {"Create hyper": "editor"},
    "options": {"Save and build": "editor", "Test target": "editor"},
    "containers": {
        "Refresh": "editor",
        "Link files": "admin",
        "Link a collection": "admin",
        "Link a SQL query": "admin",
    },
    "prepare": {"New": "editor"},
    "activity": {"Build now": "editor", "Approve and publish": "approver", "Reject": "approver"},
    "triggers": {"New trigger": "editor", "Fire now": "editor", "Edit": "editor"},
    "audit": {"Go back to revision 1": "editor"},
}
"""Some buttons of each page, with the role that they need."""


@pytest.fixture
def viewer(monkeypatch):
    """Pages are then drawn for a viewer, while the test itself keeps every right."""
    sign_in = signin.SignIn(id="1", caller=Caller(name="val", role="viewer", assigned_role=True))
    monkeypatch.setattr(signin, "method", lambda settings: "oidc")
    monkeypatch.setattr(signin, "current", lambda settings: sign_in)


def act_as(monkeypatch, role):
    sign_in = signin.SignIn(id="2", caller=Caller(name="eve", role=role, assigned_role=True))
    monkeypatch.setattr(signin, "current", lambda settings: sign_in)


@pytest.mark.parametrize("role", ROLES)
def test_every_page_can_be_read_and_offers_only_what_the_role_may_do(ws, page, viewer, monkeypatch, role):
    datasource = media(ws)
    ws.build("Media")
    ws.containers.derive("big", "tv", steps=[{"filter": "[Jan] > 1"}])
    ws.triggers.save(builder.Trigger(id="nightly", actions=[{"build": "Media"}]))
    ws.datasources.save(datasource.replace(approval=True, values_column="Spend"))
    ws.build("Media")
    act_as(monkeypatch, role)
    for name, actions in PAGES.items():
        at = page(name)
        assert (name, [error.value for error in at.error]) == (name, [])
        for label, needed in actions.items():
            button, allowed = labelled(at.button, label), ROLES.index(role) >= ROLES.index(needed)
            assert (label, button.disabled, f"`{needed}`" in button.help) == (label, not allowed, not allowed)


def test_a_thread_that_has_not_said_who_it_is_may_do_nothing(ws, page, monkeypatch):
    monkeypatch.setattr(signin, "method", lambda settings: "oidc")
    page("start")
    with ThreadPoolExecutor(1) as pool, pytest.raises(AccessError):
        pool.submit(ws.containers.list).result()


def test_going_back_to_a_revision_takes_an_editor(ws, page, monkeypatch, viewer):
    first = media(ws)
    ws.datasources.save(first.replace(values_column="Spend"))
    at = page("audit")
    act_as(monkeypatch, "editor")
    at.run()
    click(at, "Go back to revision 1")
    assert ws.datasources.get("Media") == first and ws.audit.list()[0].actor == "eve"


def test_going_back_after_a_rename_leaves_the_next_datasource_of_that_name_alone(ws, page):
    first = media(ws)
    ws.datasources.save(first.replace(values_column="Spend"))
    ws.datasources.rename("Media", "Old")
    ws.datasources.save(first)
    secured = ws.datasources.save(first.replace(row_filter="ISMEMBEROF('sales')"))
    [_, of_the_old_one] = [button for button in page("audit").button if "revision 1" in button.label]
    of_the_old_one.click().run()
    assert ws.datasources.list() == [secured, first.replace(name="Old")]


@pytest.mark.parametrize("name", ["select", "options", "prepare"])
def test_no_button_of_an_editing_page_ends_in_a_traceback_for_a_viewer(ws, page, viewer, name):
    datasource = media(ws, on_missing_column="null", calculations={"Twice": "[values] * 2"})
    tv = datasource.sources[0].replace(constants={"Medium": "TV"})
    ws.datasources.save(datasource.replace(sources=[tv, *datasource.sources]))
    ws.containers.derive("big", "tv", steps=[{"filter": "[Jan] > 1"}, {"calculate": {"Both": "[Jan] + 1"}}])
    crashing = []
    for position, button in enumerate(page(name).button):
        if not button.disabled and page(name).button[position].click().run().exception:
            crashing.append(button.label)
    assert crashing == []


def drawn(at):
    """All that the page has sent to the browser."""
    return "".join(
        element.proto.SerializeToString().decode("latin-1") for element in at.main if element.proto
    )


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("select", {}),
        ("build", {}),
        ("activity", {}),
        ("prepare", {}),
        ("containers", {"container-tab": "Preview"}),
        ("containers", {"container-tab": "Profile"}),
    ],
)
def test_a_viewer_is_told_why_secured_rows_are_missing_that_an_editor_has_just_seen(
    ws, page, viewer, monkeypatch, name, state
):
    datasource = media(ws)
    ws.containers.put("tv", spend(("Zyzzyva", 7654321, 0)))
    ws.containers.derive("big", "tv", steps=[{"filter": "[Jan] > 1"}])
    ws.build("Media")
    ws.datasources.save(datasource.replace(row_filter="ISMEMBEROF('sales')"))

    def shown(role):
        act_as(monkeypatch, role)
        at = page(name)
        for key, value in state.items():
            at.session_state[key] = value
        assert not at.run().exception and [error.value for error in at.error] == []
        return drawn(at)

    signs = re.compile("Zyzzyva|7,654,321|(?<!:material)/download")
    assert signs.search(shown("editor"))
    assert not signs.search(text := shown("viewer")) and "row security" in text


@pytest.mark.filterwarnings("ignore::builder.QuestionWarning")
@pytest.mark.parametrize(
    ("gate", "fields"),
    [
        ("question", {}),
        ("mapping", {"mappings": {"Brand": "brands"}}),
        ("checks", {"checks": builder.Checks(unique=["Brand"])}),
        ("approval", {"approval": True}),
    ],
)
def test_a_viewer_sees_that_a_secured_run_waits_and_none_of_its_values(ws, page, viewer, gate, fields):
    ws.mappings.set("brands", {"Acme": "Acme"})
    datasource = media(ws, **fields)
    ws.containers.put("tv", spend(("Zyzzyva", 7654321, 0), ("Zyzzyva", 0, 0)))
    if gate == "question":
        ws.containers.put("radio", io.BytesIO(b"Brand;Jan;Feb\nAcme;654.321;1.500\n"), forget=True)
    assert ws.build("Media").gate == gate
    ws.datasources.save(datasource.replace(row_filter="ISMEMBEROF('sales')"))
    for name in ("activity", "build", "containers"):
        text = drawn(at := page(name))
        assert not at.error and "row security" in text and not re.search("Zyzzyva|654[.,]321", text)
