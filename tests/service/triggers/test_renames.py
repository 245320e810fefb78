"""What a worker does goes on under a new name."""

import random
from signal import SIGCONT

import pytest

from builder.workspace.problems import announce
from tests import webhook
from tests.service.triggers.conftest import SETTINGS, notes, save
from tests.support import column_of, eventually, media, spend

INBOX = '[[inboxes]]\npath = "drop"\ncontainer = "tv"\nmode = "append"\nsettle_seconds = 0\n'
ROUNDS = 12


def test_an_inbox_stays_with_its_container_whether_or_not_a_worker_runs(connect, drop, processes):
    ws = connect(SETTINGS + INBOX)
    path = ws.build(media(ws).name).path
    assert "inbox" in ws.containers.rename("tv", "television").warnings[0]
    processes.worker()
    for number, (old, new) in enumerate([("television", "screen"), ("screen", "video")], 1):
        (drop / f"{number}.csv").write_text(f"Brand,Jan,Feb\nNew {number},{number},0\n")
        ws.containers.rename(old, new)
    eventually(lambda: column_of(path, "container_id").count("tv") == 8)
    assert [container.name for container in ws.containers.list()] == ["radio", "video"]
    assert "video" in ws.triggers.health()[0].detail


def test_an_inbox_takes_the_container_that_is_renamed_to_its_name(connect, drop, work):
    ws = connect(SETTINGS + INBOX)
    ws.containers.put("new tv", spend(("Core", 5, 6)))
    ws.containers.rename("new tv", "tv")
    work(ws)
    (drop / "1.csv").write_text("Brand,Jan,Feb\nNew,1,0\n")
    eventually(lambda: ws.containers.get("tv").rows == 2)
    assert [container.name for container in ws.containers.list()] == ["tv"]


def test_a_recipe_is_renamed_while_a_worker_computes_it(ws, processes):
    media(ws)
    ws.containers.derive("copy", "tv")
    processes.freeze_at("derived")
    processes.worker()
    ws.containers.append("tv", spend(("Core", 5, 6)))
    frozen = processes.frozen()
    ws.containers.rename("copy", "twin")
    ws.containers.rename("tv", "video")
    frozen.send_signal(SIGCONT)
    eventually(lambda: ws.containers.get("twin").rows == 3)
    ws.containers.append("video", spend(("Dune", 7, 8)))
    eventually(lambda: ws.containers.get("twin").rows == 4)
    assert [container.name for container in ws.containers.list()] == ["radio", "twin", "video"]


def test_a_datasource_is_renamed_while_a_worker_publishes_it(ws, processes):
    path = ws.build(media(ws).name).path
    processes.freeze_at("publish")
    processes.worker()
    ws.containers.append("tv", spend(("Core", 1, 0)))
    frozen = processes.frozen()
    ws.datasources.rename("Media", "Spend")
    frozen.send_signal(SIGCONT)
    ws.containers.append("tv", spend(("Dune", 1, 0)))
    eventually(lambda: sum(column_of(path, "values")) == 42)
    assert not [run for run in ws.runs.list() if run.status == "failed"]
    assert {run.datasource for run in ws.runs.list()} == {line.name for line in ws.status()} == {"Spend"}


def test_a_firing_that_is_under_way_builds_the_renamed_datasource(ws, home, work):
    media(ws)
    save(ws, "t", {"command": "hold", "argument": "x"}, {"refresh": "tv"}, {"build": "Media"})
    work(ws)
    firing = ws.triggers.fire("t")
    eventually(lambda: notes(home))
    ws.datasources.rename("Media", "Spend")
    ws.containers.rename("tv", "television")
    (home / "go").touch()
    assert ws.triggers.wait(firing, timeout=90).status == "triggered"


def test_a_renamed_datasource_that_is_overdue_has_not_recovered(connect, hook):
    ws = connect(SETTINGS + webhook.SETTINGS)
    media(ws, notify=["hook"], max_age_hours=1e-9)
    announce(ws.runtime)
    renamed = ws.datasources.rename("Media", "Spend")
    announce(ws.runtime)
    assert hook.titles == ["Media: overdue"]
    ws.datasources.save(renamed.replace(max_age_hours=1))
    announce(ws.runtime)
    assert hook.titles == ["Media: overdue", "Spend: recovered"]


@pytest.mark.filterwarnings("ignore::builder.QuestionWarning")
def test_a_question_is_not_announced_again_after_its_container_is_renamed(connect, hook):
    ws = connect(SETTINGS + webhook.SETTINGS)
    media(ws, notify=["hook"])
    ws.containers.put("tv", spend(("Acme", 1, 2), ("Bolt", 3, 4), ("Cora", 5, 6), ("Total", 9, 12)))
    assert ws.build("Media").gate == "question"
    ws.containers.rename("tv", "television")
    assert ws.build("Media").gate == "question"
    assert hook.titles == ["Media: waiting"]


def test_names_that_are_swapped_at_random_lose_no_row_and_fail_no_run(connect, drop, processes):
    ws, chance = connect(SETTINGS + INBOX.replace("tv", "radio")), random.Random(7)
    saved = media(ws)
    ws.containers.derive("copy", "tv")
    sources = [saved.sources[0].replace(container="copy"), saved.sources[1]]
    path = ws.build(ws.datasources.save(saved.replace(sources=sources)).name).path
    names = {name: name for name in ("tv", "radio", "copy", "Media")}
    processes.worker()
    for number in range(ROUNDS):
        ws.containers.append(names["tv"], spend((f"Appended {number}", 1, 0)))
        (drop / f"{number}.csv").write_text(f"Brand,Jan,Feb\nDropped {number},1,0\n")
        if number % 3 == 0:  # So that the worker is known to be at work.
            eventually(lambda n=number: f"Appended {n}" in column_of(path, "Brand"))
        for thing in chance.sample(list(names), 2):
            new = chance.choice([name for name in (*names, "other") if name not in names.values()])
            (ws.datasources if thing == "Media" else ws.containers).rename(names[thing], new)
            names[thing] = new
    eventually(lambda: len(column_of(path, "Brand")) == 2 * (3 + 2 * ROUNDS))
    assert set(column_of(path, "container_id")) == {"copy", "radio"}
    rows = {names["tv"]: 2 + ROUNDS, names["copy"]: 2 + ROUNDS, names["radio"]: 1 + ROUNDS}
    assert {container.name: container.rows for container in ws.containers.list()} == rows
    assert {(run.datasource, run.error) for run in ws.runs.list()} == {(names["Media"], None)}
    eventually(lambda: [line.status for line in ws.status()] == ["current"])
    assert ws.alerts.problems() == []
