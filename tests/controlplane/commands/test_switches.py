"""Writes that an administrator turned off stay off, and a copy starts with them off."""

import shutil
import sqlite3
import tarfile
from contextlib import closing

import psycopg
import pytest
import yaml

from controlplane.celery import job_handlers
from controlplane.tasks import clusters as _handlers  # noqa: F401
from devices.clusters.services import registry as clusters
from devices.core.jobs import services as jobs
from devices.models import AuditEntry, Cluster
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.slotboard import slotboard
from tests.support.stand_in import kubeconfig


def start(*, flag):
    return clusters.adopt("", ["site"], allow_writes=flag)[0]


def test_writes_off_stands_until_an_administrator_lifts_it(api):
    start(flag=True)
    api.patch("clusters/site/", {"allow_writes": False})
    assert not start(flag=True).allow_writes
    api.delete("clusters/site/")
    assert not start(flag=True).allow_writes

    api.patch("clusters/site/", {"allow_writes": True})

    assert start(flag=True).allow_writes


def test_each_change_by_the_flag_is_audited(db):
    for flag in (False, True, True, False, False):
        start(flag=flag)

    on, off = AuditEntry.objects.order_by("pk")

    assert (on.actor, on.after["allow_writes"], off.after["allow_writes"]) == (
        "slotboard",
        True,
        False,
    )
    assert "without --allow-writes" in off.reason


def test_automatic_repair_ends_with_writes(api):
    start(flag=True)
    api.patch("clusters/site/", {"auto_repair": True})
    assert start(flag=True).auto_repair

    assert not start(flag=False).auto_repair
    assert not start(flag=True).auto_repair


def test_the_test_of_an_account_that_cannot_write_fails_once_writes_are_on(control_plane, api):
    control_plane.apply(manifests("access"))
    file = control_plane.kubeconfig_for("slotboard", "slotboard-access")
    clusters.register("site", kubeconfig=str(file))

    def result():
        job = api.post("clusters/site/test/").json()
        jobs.run(job["id"], job_handlers)
        return api.get(job["url"]).json()["result"]

    eventually(lambda: result()["passed"])
    Cluster.objects.update(allow_writes=True)
    failed = result()
    assert not failed["passed"]
    assert "may not patch instances.akri.sh" in failed["checks"][-1]["detail"]
    control_plane.apply(manifests("access", "--allow-writes"))
    eventually(lambda: result()["passed"])


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "slotboard.sqlite3")) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture
def run(tmp_path):
    return lambda *arguments: slotboard(*arguments, home=tmp_path, check=True)


@pytest.mark.slow
def test_no_copy_of_a_data_folder_starts_with_writes_on(tmp_path, remote, run):
    (tmp_path / "config").write_text(yaml.safe_dump(kubeconfig(remote.url, {"token": "t"})))
    original, backup = tmp_path / "original", tmp_path / "backup.tar.gz"

    def switches_after_a_start(folder):
        run("migrate", "--kubeconfig", tmp_path / "config", "--allow-writes", "--data-dir", folder)
        return sql(folder, "SELECT allow_writes, auto_repair FROM devices_cluster")

    assert switches_after_a_start(original) == [(1, 0)]
    sql(original, "UPDATE devices_cluster SET auto_repair = 1, writes_by_flag = 0")
    run("backup", backup, "--data-dir", original)
    run("restore", backup, "--data-dir", tmp_path / "restored")
    shutil.copytree(original, tmp_path / "copied")

    assert switches_after_a_start(original) == [(1, 1)]
    with tarfile.open(backup) as archive:
        archive.extractall(original, filter="data")
    for folder in (tmp_path / "restored", tmp_path / "copied", original):
        assert switches_after_a_start(folder) == [(0, 0)]
        assert "a copy" in sql(folder, "SELECT reason FROM devices_auditentry ORDER BY id")[-1][0]


def test_a_move_keeps_writes_on_but_not_that_of_a_copy(tmp_path, remote, postgres, run):
    (tmp_path / "config").write_text(yaml.safe_dump(kubeconfig(remote.url, {"token": "t"})))
    original = tmp_path / "original"
    run("migrate", "--kubeconfig", tmp_path / "config", "--allow-writes", "--data-dir", original)
    shutil.copytree(original, tmp_path / "copied")

    for folder, writes in ((original, True), (tmp_path / "copied", False)):
        url = postgres.create_database()
        env = {"SLOTBOARD_DATABASE_URL": url}
        slotboard("migrate", "--move-from", folder, home=tmp_path, env=env, check=True)
        with psycopg.connect(url) as database:
            assert database.execute("SELECT allow_writes FROM devices_cluster").fetchone() == (
                writes,
            )
