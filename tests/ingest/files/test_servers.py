"""Following and putting files that lie on real servers."""

import json
import sqlite3
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme

import builder
from builder.model.access.roles import Caller
from builder.model.errors import AccessError, DefinitionError, NotFoundError, SettingsError, TransientError
from builder.runtime.context import acting
from builder.sources.files.locations import opened
from tests.file_servers import SECRET
from tests.support import cli, column_of, eventually, rows_of


@pytest.fixture(params=["s3", "sftp", "http"])
def server(request):
    return request.getfixturevalue(request.param)


def ids(ws):
    return sorted(ws.containers.read("sales")["Id"])


def two_files(server):
    server.put("jan.csv", "Id,Amount\n1,10\n")
    server.put("feb 1ü.csv", "Id,Amount\n2,20\n")


def test_only_new_and_changed_files_are_read(connect, server, read_files):
    ws = connect(server.settings)
    two_files(server)
    server.put("~$jan.csv", "locked")
    server.put("old/dec.csv", "Id,Amount\n9,90\n")
    first = ws.containers.link_files("sales", server.url)
    assert (ids(ws), read_files) == ([1, 2], ["feb 1ü.csv", "jan.csv"])
    read_files.clear()
    assert ws.containers.refresh("sales").id == first.id
    server.put("mar.csv", "Id,Amount\n3,30\n")
    server.put("jan.csv", "Id,Amount\n4,40\n")
    ws.containers.refresh("sales")
    server.delete("mar.csv")
    ws.containers.refresh("sales")
    assert (ids(ws), read_files) == ([2, 4], ["jan.csv", "mar.csv"])


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("jan.csv", ["jan.csv"]),
        ("j*.csv", ["jan.csv"]),
        ("*/jan.csv", ["2025/jan.csv"]),
        ("**/jan.csv", ["2025/jan.csv", "2025/q1/jan.csv", "jan.csv"]),
    ],
)
def test_a_glob_names_files_by_their_path_below_it(connect, server, pattern, names):
    ws = connect(server.settings)
    for n, name in enumerate(["jan.csv", "feb.csv", "2025/jan.csv", "2025/q1/jan.csv"]):
        server.put(name, f"Id,Amount\n{n},10\n")
    ws.containers.link_files("sales", server.url + pattern, source_column="File")
    assert ws.containers.read("sales")["File"].tolist() == names


def test_an_outage_or_an_empty_listing_leaves_the_rows(connect, server):
    ws = connect(server.settings)
    two_files(server)
    ws.containers.link_files("sales", server.url)
    with server.down(), pytest.raises(TransientError):
        ws.containers.refresh("sales")
    server.delete("jan.csv")
    server.delete("feb 1ü.csv")
    with pytest.raises(NotFoundError):
        ws.containers.refresh("sales")
    assert ids(ws) == [1, 2]
    assert "keeps its last rows" in ws.containers.link_error(ws.containers.get("sales"))
    server.put("mar.csv", "Id,Amount\n3,30\n")
    assert ws.containers.link_error(ws.containers.refresh("sales")) is None
    assert ids(ws) == [3]


def test_wrong_credentials_are_named_as_the_cause_and_never_shown(connect, server, monkeypatch):
    two_files(server)
    monkeypatch.setenv("FILES_SECRET", "wrong-horse-battery")
    ws = connect(server.settings.replace('/user"', '/stranger"'))
    for location in server.url, f"{server.url}jan.csv":
        with pytest.raises(SettingsError, match="was refused") as raised:
            ws.containers.link_files("sales", location)
        assert "horse" not in str(raised.value)
    assert ws.containers.list() == []


def test_put_takes_a_url_from_an_admin(connect, server):
    ws = connect(server.settings)
    two_files(server)
    assert ws.containers.put("sales", f"{server.url}jan.csv").reading.source == "jan.csv"
    assert ws.containers.put("sales", [f"{server.url}*.csv"]).follows is None
    assert ids(ws) == [1, 2]
    for call in ws.containers.put, ws.containers.preview_upload, ws.containers.link_files:
        with acting(actor=Caller(name="editor", role="editor")), pytest.raises(AccessError):
            call("other", f"{server.url}jan.csv")


def test_a_listing_of_several_pages_is_whole(connect, s3):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: s3.put(f"{n}.csv", "x"), range(1005)))
    with opened(connect(s3.settings).settings, s3.url) as location:
        assert [file.name for file in location.list()] == [f"{n}.csv" for n in range(1005)]


def test_a_bucket_without_credentials_in_the_settings_is_read_as_nobody(connect, s3, monkeypatch):
    two_files(s3)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    ws = connect(s3.settings.partition("key_env")[0])
    with pytest.raises(SettingsError, match="was refused"):
        ws.containers.link_files("sales", s3.url)


@pytest.mark.parametrize("given", ["", 'host_key = "SHA256:another"'])
def test_an_sftp_server_must_have_the_key_that_the_settings_name(connect, sftp, given):
    ws = connect(sftp.settings.replace(f'host_key = "{sftp.host_key}"', given))
    with pytest.raises(SettingsError, match="nothing was sent") as raised:
        ws.containers.link_files("sales", sftp.url)
    assert sftp.host_key in str(raised.value)


@pytest.mark.parametrize("failing", ["old/", "dec.csv"])
def test_one_folder_or_file_that_fails_is_not_taken_for_deleted(connect, http, failing):
    ws = connect(http.settings)
    two_files(http)
    http.put("old/dec.csv", "Id,Amount\n9,90\n")
    ws.containers.link_files("sales", f"{http.url}**")
    http.faults[failing] = 503
    with pytest.raises(TransientError, match="503"):
        ws.containers.refresh("sales")
    assert ids(ws) == [1, 2, 9]


def test_unchanged_files_are_not_even_fetched(connect, http):
    ws = connect(http.settings)
    two_files(http)
    ws.containers.link_files("sales", http.url)
    http.fetched.clear()
    ws.containers.refresh("sales")
    assert http.fetched == [f"/{http.name}/"]


def test_a_certificate_is_checked_against_the_ca_file(connect, http, home):
    two_files(http)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(home / "ca.pem")
    http.stop()
    http.start(tls)
    settings, url = (text.replace("http:", "https:") for text in (http.settings, http.url))
    with pytest.raises(TransientError, match="certificate"):
        connect(settings).containers.link_files("sales", url)
    assert connect(f'{settings}ca_file = "ca.pem"').containers.link_files("sales", url).rows == 2


def test_credentials_go_only_below_their_url(connect, http):
    two_files(http)
    http.token = None  # It now refuses any token.
    ws = connect(http.settings.replace(http.base, http.url[:-3]))
    assert ws.containers.link_files("sales", http.url).rows == 2


def test_a_secret_in_a_url_is_never_stored_or_shown(ws, http):
    two_files(http)
    http.token = None
    signed_in = [http.url.replace("//", f"//{each}@") for each in (f"me:{SECRET}", SECRET, f"me:a/{SECRET}")]
    for location in *signed_in, *(f"{http.url}jan.csv?{name}={SECRET}" for name in ("token", "pwd", "code")):
        with pytest.raises(DefinitionError, match="would be stored") as raised:
            ws.containers.link_files("sales", location)
        assert SECRET not in str(raised.value)
    assert SECRET not in ws.containers.put("sales", f"{http.url}jan.csv?token={SECRET}").model_dump_json()
    for location in f"{http.url}none.csv?token={SECRET}", *signed_in[:2]:
        with pytest.raises((NotFoundError, SettingsError)) as raised:
            ws.containers.put("sales", location)
        assert SECRET not in str(raised.value)
    http.put("a@b.csv", "Id,Amount\n1,10\n")
    assert ws.containers.link_files("linked", f"{http.url}a@b.csv?code=US").rows == 1


@pytest.mark.parametrize(
    ("section", "fault"),
    [
        ('url = "s3://files"\nkey_env = "FILES_KEY"', "secret_env"),
        ('url = "ftp://127.0.0.1"', "s3://"),
        ('url = "sftp://127.0.0.1"\ntoken_env = "FILES_KEY"', "key_file"),
    ],
)
def test_settings_that_cannot_sign_in_are_refused(connect, section, fault):
    with pytest.raises(SettingsError, match=fault):
        connect(f"[locations.files]\n{section}\n")


def test_a_missing_back_end_names_its_extra(connect, s3, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(SettingsError, match=r"hyper-builder\[s3\]"):
        connect(s3.settings).containers.link_files("sales", s3.url)


def test_the_worker_publishes_a_file_that_a_command_made_it_follow(connect, s3, processes):
    ws = connect(s3.settings)
    two_files(s3)
    done = cli("link-files", "sales", s3.url, "--every-seconds", "0.2", "--replace-by", "Id", "--json")
    assert json.loads(done.stdout)["file_link"]["replace_by"] == ["Id"]
    source = builder.Source(container="sales", dimensions=["Id"], metrics=["Amount"])
    ws.datasources.save(builder.Datasource(name="Sales", sources=[source]))
    file = ws.build("Sales").path
    processes.worker()
    s3.put("mar.csv", "Id,Amount\n2,25\n3,30\n")
    eventually(lambda: len(rows_of(file)) == 3)
    assert sorted(column_of(file, "Amount")) == [10, 25, 30]


def test_a_workspace_of_links_is_deployed_to_an_empty_one(
    connect, s3, tmp_path, monkeypatch, shared_store, server_uri
):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript("CREATE TABLE t (Id INTEGER, Shop TEXT); INSERT INTO t VALUES (1, 'N'), (2, 'S')")
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path / 'shop.db'}")
    shops = [{"_id": n, "Shop": shop, "Open": n < 2} for n, shop in enumerate("NSS")]
    shared_store.database["shops"].insert_many(shops)
    s3.put("jan.csv", "Id;Amount\n1;1,500\n2;1,000\n")
    s3.put("later.csv", "Id;Amount\n2;2,250\n")
    ws = connect(settings := f'{s3.settings}[connections.shop]\nurl_env = "SHOP_URL"\n')
    ws.containers.link_query("orders", "SELECT Id, Shop FROM t", by="Id", every_seconds=60)
    ws.containers.link("shops", f"{shared_store.database.name}.shops", {"Open": True})
    ws.containers.link_files("sales", s3.url, 60, "Id", decimal=",", accept="hidden-rows")
    steps = [{"join": "orders", "on": ["Id"]}, {"join": "shops", "on": ["Shop"]}]
    ws.containers.derive("all", "sales", steps)
    source = builder.Source(container="all", dimensions=["Shop"], metrics=["Amount"])
    ws.datasources.save(builder.Datasource(name="Sales", sources=[source]))
    built = rows_of(path := ws.build("Sales").path)
    assert sorted(map(float, column_of(path, "Amount"))) == [1.5, 2.25]
    files = ws.definitions.export(tmp_path / "git").files
    assert all(SECRET not in file.read_text() for file in files)

    (home := tmp_path / "production").mkdir()
    (home / "settings.toml").write_text(settings)
    try:
        with builder.connect(home=home, uri=server_uri.replace("/?", "/test_deployed?")) as production:
            assert {change.action for change in production.definitions.apply(tmp_path / "git")} == {"created"}
            assert rows_of(production.build("Sales").path) == built
            again = production.definitions.export(tmp_path / "again").files
            assert [file.read_text() for file in again] == [file.read_text() for file in files]
    finally:
        shared_store.client.drop_database("test_deployed")
