"""`backup`, `restore` and `move`, as processes, on the demo's data and an encrypted credential."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing, suppress
from datetime import datetime

import pytest

from controlplane.cli import main
from tests.support.polling import eventually
from tests.support.slotboard import Server, slotboard
from tests.support.stand_in import NODES, StandIn, kubeconfig

pytestmark = pytest.mark.slow(lane="second")


def succeed(*arguments, **options):
    ended = slotboard(*arguments, **options)
    assert ended.returncode == 0, ended.stderr.decode()
    return ended.stdout


def refusal(*arguments, **options):
    ended = slotboard(*arguments, **options)
    [line] = ended.stderr.decode().splitlines()
    assert ended.returncode == 1
    return line


def rows(file):
    """Every table's rows, with JSON columns parsed, since PostgreSQL reorders their keys."""

    def plain(value):
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError):
                return json.dumps(json.loads(value), sort_keys=True)
        with suppress(TypeError, ValueError):  # SQLite's clock has fewer digits than Django's.
            return datetime.fromisoformat(value)
        return value

    def table(name):
        found = database.execute(f"SELECT * FROM {name}")
        columns = [column[0] for column in found.description]
        return sorted(
            (sorted(zip(columns, map(plain, row), strict=True)) for row in found), key=str
        )

    with closing(sqlite3.connect(file)) as database:
        ours = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
        names = {name for (name,) in database.execute(ours)}
        names -= {"django_migrations", "devices_synclease", "devices_installation"}
        return {name: table(name) for name in names}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    with Server(demo=True, data_dir=folder) as server:
        server.wait_synced()
        eventually(lambda: server.results("teams/"))
    return folder / "demo"


@pytest.fixture(scope="module")
def backup(demo, tmp_path_factory):
    home = tmp_path_factory.mktemp("backup")
    succeed("backup", home / "demo.tar.gz", "--data-dir", demo.parent, "--demo", home=home)
    return home / "demo.tar.gz"


def test_move_and_backup_from_postgresql_lose_nothing(demo, postgres, tmp_path):
    env = {"SLOTBOARD_DATABASE_URL": postgres.create_database()}
    before = rows(demo / "slotboard.sqlite3")
    assert sum(map(bool, before.values())) > 20

    succeed("move", "--data-dir", demo, home=tmp_path, env=env)
    assert "--replace" in refusal("move", "--data-dir", demo, home=tmp_path, env=env)
    succeed("backup", tmp_path / "all.tar.gz", "--data-dir", demo, home=tmp_path, env=env)

    assert (tmp_path / "all.tar.gz").stat().st_mode & 0o077 == 0
    with tarfile.open(tmp_path / "all.tar.gz") as archive:
        archive.extractall(tmp_path / "back", filter="data")
    assert rows(tmp_path / "back/slotboard.sqlite3") == before == rows(demo / "slotboard.sqlite3")
    assert (tmp_path / "back/secret-key").read_text() == (demo / "secret-key").read_text()


def test_live_backup_restores_elsewhere_with_a_credential_that_still_opens(postgres, tmp_path):
    with StandIn() as site:
        with Server("--no-demo") as old:
            upload = {"name": "edge", "kubeconfig": json.dumps(kubeconfig(site.url))}
            assert old.api.post("clusters/", json=upload).status_code == 201
            assert old.api.post("teams/", json={"name": "before"}).status_code == 201
            old.wait_synced()
            backup = succeed("backup", "-", "--data-dir", old.data_dir, home=tmp_path)
            env = {"SLOTBOARD_DATABASE_URL": postgres.create_database()}
            assert "Stop" in refusal("move", "--data-dir", old.data_dir, home=tmp_path, env=env)

        new_home = ["--data-dir", tmp_path / "new"]
        succeed("restore", "-", *new_home, home=tmp_path, env=env, input=backup)
        site.put(NODES, {"metadata": {"name": "joined-since", "uid": "1"}})
        with Server("--no-demo", data_dir=tmp_path / "new", env=env) as new:
            eventually(lambda: new.results("nodes/", name="joined-since"))
            assert new.api.post("teams/", json={"name": "after"}).status_code == 201
            assert [team["name"] for team in new.results("teams/")] == ["after", "before"]


def test_restore_changes_nothing_until_it_is_sure(demo, backup, tmp_path, capsys, monkeypatch):
    target = tmp_path / "target"
    succeed("migrate", "--data-dir", target, home=tmp_path)
    key, before = (target / "secret-key").read_text(), rows(target / "slotboard.sqlite3")

    whole, damaged = backup.read_bytes(), tmp_path / "damaged"
    for content in (b"", b"text", whole[: len(whole) // 2], whole[:-8] + bytes(8)):
        damaged.write_bytes(content)
        assert main(["restore", str(damaged), "--replace", f"--data-dir={target}"]) == 1
        assert "not a Slotboard backup" in capsys.readouterr().err
    monkeypatch.setenv("SLOTBOARD_SECRET_KEY", "another")
    assert main(["restore", str(backup), "--replace", f"--data-dir={target}"]) == 1
    assert "not the backup's key" in capsys.readouterr().err
    assert "--replace" in refusal("restore", backup, "--data-dir", target, home=tmp_path)
    assert ((target / "secret-key").read_text(), rows(target / "slotboard.sqlite3")) == (
        key,
        before,
    )

    succeed("restore", backup, "--replace", "--data-dir", target, home=tmp_path)
    assert rows(target / "slotboard.sqlite3") == rows(demo / "slotboard.sqlite3")
    assert (target / "secret-key").read_text() == (demo / "secret-key").read_text()
    assert [file.read_text() for file in target.glob("secret-key.replaced-*")] == [key]


def test_data_of_a_newer_release_is_refused(demo, tmp_path):
    newer = shutil.copytree(demo, tmp_path / "newer")
    with closing(sqlite3.connect(newer / "slotboard.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations VALUES (999, 'devices', '9999', '2099-01-01')"
        )
    backup = succeed("backup", "-", "--data-dir", newer, home=tmp_path)
    assert "newer release" in refusal("restore", "-", home=tmp_path, input=backup)


def test_backup_of_a_mistyped_folder_creates_nothing(tmp_path):
    assert "no installation" in refusal("backup", "-", "--data-dir", tmp_path / "x", home=tmp_path)
    assert not list(tmp_path.iterdir())


def test_commands_on_a_demos_folder_name_the_flag(demo, tmp_path):
    folder = ["--data-dir", tmp_path / "data"]
    shutil.copytree(demo, tmp_path / "data/demo")
    for command in (["backup", "-"], ["doctor"]):
        assert "add --demo" in refusal(*command, *folder, home=tmp_path)
    assert b"Installation" in slotboard("doctor", "--demo", *folder, home=tmp_path).stdout
    backup = succeed("backup", "-", "--demo", *folder, home=tmp_path)

    restore = ["restore", "-", "--replace", *folder]
    assert "Add --demo" in refusal(*restore, home=tmp_path, input=backup)
    succeed(*restore, "--demo", home=tmp_path, input=backup)
    assert [each.name for each in (tmp_path / "data").iterdir()] == ["demo"]


def test_the_demos_restore_neither_replaces_real_clusters_nor_takes_them_in(demo, backup, tmp_path):
    shutil.copytree(demo, real := tmp_path / "data/demo")
    with closing(sqlite3.connect(real / "slotboard.sqlite3")) as database, database:
        database.execute("UPDATE devices_cluster SET demo = 0")
    theirs = succeed("backup", "-", "--data-dir", real, home=tmp_path)

    restore = ["restore", "--demo", "--replace", "--data-dir"]
    assert "database holds real" in refusal(*restore, real.parent, backup, home=tmp_path)
    assert "backup holds real" in refusal(*restore, tmp_path, "-", home=tmp_path, input=theirs)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_restore_refuses_under_a_running_server(backup, database, tmp_path, request):
    url = request.getfixturevalue("postgres").create_database() if database != "sqlite" else ""
    env = {"SLOTBOARD_DATABASE_URL": url}
    restore = ["restore", backup, "--replace", "--data-dir", tmp_path / "data"]

    with Server("--no-demo", data_dir=tmp_path / "data", env=env) as server:
        assert "Stop it first" in refusal(*restore, home=tmp_path, env=env)
        assert server.results("teams/") == []

    succeed(*restore, home=tmp_path, env=env)
