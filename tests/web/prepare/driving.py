"""Working the page's own components under AppTest, which has no handle for them."""

import json
import time

from streamlit.components.v2.bidi_component.main import _make_trigger_id

from tests.web.driving import click


def components(at, name):
    return [each.proto for each in at.get("bidi_component") if each.proto.component_name == name]


def data_of(component):
    return json.loads(component.json or component.mixed.json)


def send(at, **state):
    """As a component's script does."""
    states = at._tree.get_widget_states()  # noqa: SLF001
    states.widgets.add(**state)
    assert not at._run(states).exception  # noqa: SLF001


def formula_box(at, label):
    [box] = [box for box in components(at, "formula_box") if data_of(box)["label"] == label]
    return box


def type_formula(at, label, text):
    entry = {"entered": {"text": text, "time": time.time()}}
    send(at, id=formula_box(at, label).id, json_value=json.dumps(entry))


def click_profile(at, column, action, values=(), text=""):
    [profile] = components(at, "profile")
    data = data_of(profile)
    card = [card["name"] for card in data["cards"]].index(column)
    bars = [bar.get("text") for bar in data["cards"][card]["bars"]]
    picked = [bars.index(value) for value in values]
    clicked = {"drawing": data["drawing"], "card": card, "picked": picked, "action": action, "text": text}
    events = json.dumps([{"event": "clicked", "value": clicked}])
    send(at, id=_make_trigger_id(profile.id, "events"), json_trigger_value=events)


def start(page, container="sales"):
    at = page("prepare", input=container)
    click(at, "Create")
    return at


def choose_step(at, number):
    assert not at.button(f"step:{number}").click().run().exception


def rows(at):
    return at.dataframe[-1].value
