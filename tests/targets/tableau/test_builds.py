"""Whole builds against the stand-in: what is sent, and what people's work in Tableau comes to."""

import shutil
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pytest

import builder
from benchmarks import workload
from builder.workspace.doctor import check_target
from tests.support import media, spend
from tests.targets.tableau.rows import MARCH, codes, is_current, redefine
from tests.targets.tableau.standin import Refusal

WORK = """<column name='[Double]' datatype='real'>
<calculation class='tableau' formula='[values] * 2' /></column>
<column name='[Brand]' datatype='string'><aliases><alias key='"Acme"' value='ACME Ltd' /></aliases>
<desc><formatted-text><run>Who paid</run></formatted-text></desc></column>
<folders-common><folder name='Money'><folder-item name='[Double]' type='field' /></folder></folders-common>"""


def keeps_the_work(tableau):
    item = tableau.datasource("Media")
    kept = all(text in item.model for text in ("[values] * 2", "ACME Ltd", "Who paid", "Money"))
    return kept and item.description == "Written in Tableau"


def test_a_first_build_publishes_and_links(tableau, prod_with):
    ws = prod_with()
    media(ws, target="prod", description="Spend by brand")
    run = ws.build("Media")
    assert (run.status, run.kind, run.rows, run.path) == ("published", "full", 6, None)
    assert run.outputs[0].url.startswith(f"{tableau.url}/#/site/marketing/datasources/")
    assert is_current(tableau, ws)
    assert tableau.datasource("Media").description == "Spend by brand"
    again = ws.build("Media")
    assert (again.kind, again.outputs[0].url, tableau.count("chunk")) == ("unchanged", run.outputs[0].url, 1)


def test_changes_go_as_patches(tableau, prod):
    steps = [
        lambda: prod.containers.put("tv", spend(("Acme", 7, 8))),
        lambda: prod.containers.append("radio", MARCH),
        lambda: prod.containers.put("radio", MARCH[:0], accept=["emptied"]),
        lambda: prod.containers.restore("tv", 1),
    ]
    for number, step in enumerate(steps, 1):
        step()
        run = prod.build("Media")
        assert (run.kind, run.rows, tableau.count("patch")) == ("patch", len(tableau.rows("Media")), number)
        assert is_current(tableau, prod)
    assert (tableau.count("publish"), tableau.count("download")) == (1, 0)


def test_an_append_sends_only_the_new_rows(tableau, prod):
    prod.containers.append("tv", MARCH)
    tableau.behaviour.upload_is_used_up = False
    prod.build("Media")
    [(_, payload)] = tableau.routes.uploads.values()
    assert sorted(tableau.site.extracts.rows(payload)) == [("Cora", "Feb", 6, "tv"), ("Cora", "Jan", 5, "tv")]


def test_every_type_and_odd_names_pass_through_both_routes(tableau, prod_with):
    ws, container = prod_with(), 'it\'s "tv" <&> 日本'
    row = ("é", 2**62, 0.1, Decimal("1.25"), True, date(2025, 1, 31), datetime(2025, 1, 31, 8, 30), None)
    columns = ["a]b", "<&>", 'say "x"', "金額", "flag", "day", "at", "empty"]
    ws.containers.put(container, pd.DataFrame([row, row], columns=columns))
    for dimensions in (columns[-1:], columns):
        source = builder.Source(container=container, dimensions=dimensions)
        ws.datasources.save(builder.Datasource(name="R&D, Zürich", sources=[source], target="prod"))
        ws.build("R&D, Zürich")
    ws.containers.put(container, pd.DataFrame([row], columns=columns))
    ws.build("R&D, Zürich")
    assert tableau.rows("R&D, Zürich") == [(*row, container)]
    assert (tableau.count("publish"), tableau.count("patch")) == (2, 1)


def test_replacing_one_of_ten_containers_sends_at_most_15_percent(tableau, prod_with):
    ws, names = prod_with(), [f"part {number}" for number in range(10)]
    for seed, name in enumerate(names):
        ws.containers.put(name, workload.container(seed, 10_000))
    sources = [builder.Source(container=n, dimensions=workload.DIMENSIONS, metrics="metric_*") for n in names]
    ws.datasources.save(builder.Datasource(name="Ten", sources=sources, unpivot=True, target="prod"))
    ws.build("Ten")
    whole = tableau.bytes_received
    ws.containers.put(names[3], workload.container(99, 10_000))
    assert ws.build("Ten").kind == "patch"
    assert tableau.bytes_received - whole <= 0.15 * whole


@pytest.mark.parametrize(
    "obstacle",
    [
        lambda tableau: setattr(tableau.behaviour, "max_payload", 10),
        lambda tableau: setattr(tableau.behaviour, "api", "3.12"),
        lambda tableau: tableau.inject("patch", Refusal("400000")),
        lambda tableau: tableau.fail_next_job("errorCode=410012"),
    ],
    ids=["too large", "old server", "refused", "job fails"],
)
def test_the_fallback_needs_no_local_copy(tableau, prod, connect, home, obstacle):
    for folder in ("staging", "published"):
        shutil.rmtree(home / folder, ignore_errors=True)
    obstacle(tableau)
    ws = connect()
    ws.containers.append("tv", MARCH)
    run = ws.build("Media")
    assert "Sending the whole file instead of a patch" in "".join(run.log)
    assert tableau.count("download") == 1
    assert is_current(tableau, ws)
    assert ws.plan("Media").kind == "unchanged"


def test_work_done_in_tableau_survives_every_route(tableau, prod):
    tableau.behaviour.overwrite_keeps_id = False
    tableau.edit_model("Media", WORK)
    tableau.datasource("Media").description = "Written in Tableau"
    for kind in ("full", "patch"):
        prod.containers.append("tv", spend((kind, 5, 6)))
        assert prod.build("Media").kind == kind
        assert keeps_the_work(tableau) and is_current(tableau, prod)
    prod.build("Media", full=True)
    assert keeps_the_work(tableau)
    sources = prod.datasources.get("Media").sources
    redefine(prod, sources=[source.replace(constants={"Year": 2025}) for source in sources])
    assert not prod.build("Media").warnings
    assert keeps_the_work(tableau) and "Year" in tableau.columns("Media")
    prod.rollback("Media")
    assert keeps_the_work(tableau) and is_current(tableau, prod)


def test_removing_or_retyping_a_column_is_flagged_before_it_is_sent(tableau, prod):
    sources = [source.replace(dimensions=[]) for source in prod.datasources.get("Media").sources]
    redefine(prod, sources=[s.replace(metrics=["Jan"]) for s in sources], types={"values": "float"})
    retyped, removed = prod.plan("Media").warnings
    assert "`values`" in retyped and "integer to float" in retyped and "`Brand` vanishes" in removed
    prod.build("Media")
    assert tableau.columns("Media") == {"variable": "string", "values": "real", "container_id": "string"}


def test_a_datasource_deleted_on_the_server_is_published_anew(tableau, prod):
    tableau.delete("Media")
    run = prod.build("Media")
    assert (run.kind, run.reasons) == ("full", ["The datasource was deleted on the server."])
    assert is_current(tableau, prod)


def test_one_deleted_during_a_patch_is_published_anew(tableau, prod):
    prod.containers.append("tv", MARCH)
    tableau.inject("patch", lambda: tableau.delete("Media"))
    prod.build("Media")
    assert is_current(tableau, prod)


@pytest.mark.parametrize("after_ours", [False, True], ids=["from the start", "in place of ours"])
def test_someone_elses_datasource_is_left_alone_until_told(tableau, prod_with, hyper_file, after_ours):
    ws = prod_with()
    media(ws, target="prod")
    if after_ours:
        ws.build("Media")
        tableau.delete("Media")
    tableau.publish_by_hand("Media", hyper_file(("Theirs", 1, "x")))
    with pytest.raises(builder.BuilderError, match=r"left alone.*`overwrite`"):
        ws.build("Media")
    assert tableau.rows("Media") == [("Theirs", 1, "x")]
    redefine(ws, overwrite=True)
    ws.build("Media")
    assert is_current(tableau, ws)


def test_what_a_renamed_datasource_still_publishes_is_not_taken_over(tableau, prod_with):
    ws = prod_with()
    saved = media(ws, target="prod")
    ws.build("Media")
    ws.datasources.rename("Media", "Spend")
    ws.datasources.save(saved.replace(sources=saved.sources[:1], overwrite=True))
    with pytest.raises(builder.BuilderError, match="`Spend`"):
        ws.build("Media")
    assert len(tableau.rows("Media")) == 6


def test_a_datasource_moves_between_a_share_and_tableau(tableau, home, prod_with, tmp_path):
    (home / "settings.toml").write_text(f"[targets.share]\nkind = 'folder'\npath = '{tmp_path / 'share'}'\n")
    ws = prod_with()
    media(ws, target="share")
    assert ws.build("Media").path == tmp_path / "share" / "Media.hyper"
    redefine(ws, target="prod")
    assert ws.build("Media").kind == "full"
    assert is_current(tableau, ws)


@pytest.mark.parametrize(
    ("behaviour", "settings", "requests"),
    [
        ("works", {"patch_by_row": True}, (1, 1)),
        ("refused", {"patch_by_row": True}, (1, 2)),
        ("job fails", {"patch_by_row": True}, (1, 2)),
        ("refused", {"patch_by_row": False}, (1, 1)),
        ("first column only", {}, (1, 1)),
    ],
)
def test_a_changed_row_is_patched_by_its_keys_or_takes_a_safe_route(
    tableau, prod_with, behaviour, settings, requests
):
    tableau.behaviour.keyed_delete, ws = behaviour, prod_with(**settings)
    media(ws, target="prod")
    ws.containers.put("tv", spend(*((f"Brand {n}", n, n) for n in range(5_000))))
    ws.build("Media")
    ws.containers.merge("tv", spend(("Brand 7", 70, 7)), by=["Brand"])
    run = ws.build("Media")
    assert is_current(tableau, ws)
    assert (tableau.count("patch"), tableau.count("publish")) == requests
    assert ("sent-again" in codes(run)) == (requests != (1, 1))


def test_patches_go_by_row_only_while_the_last_round_trip_vouches_for_them(tableau, prod):
    def by_row(behaviour):
        tableau.behaviour.keyed_delete = behaviour
        check_target(prod.settings, "prod", round_trip=True)
        return prod.runtime.target("prod").patches_by_row

    assert not prod.runtime.target("prod").patches_by_row
    assert [by_row("works"), by_row("first column only"), by_row("refused")] == [True, False, False]
