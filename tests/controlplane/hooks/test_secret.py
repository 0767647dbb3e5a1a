"""Off loopback, the webhook answers only at the address that `slotboard manifests` prints."""

import asyncio
from contextlib import nullcontext

import httpx
import pytest
from django.db import connection
from django.utils import timezone

from controlplane import kube
from controlplane.doctor import installation
from controlplane.hooks.application import Hooks
from controlplane.tasks import teams as quotas
from devices.models import Charge, NamespaceOwner, Role
from devices.teams.services import probes
from tests.support.fleet import Fleet, pod
from tests.support.manifests import manifests
from tests.support.site import make_user
from tests.support.teams import review_of

GPU = "example.com/gpu"
OLD = "/hooks/lab/validate"


@pytest.fixture(autouse=True)
def cluster(transactional_db, monkeypatch, api):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    cluster = Fleet().cluster
    team = {"name": "vision", "mode": "enforce", "limits": {GPU: 2}}
    team["namespaces"] = [{"cluster": "lab", "name": "default"}]
    assert api.post("teams/", team).status_code == 201
    return cluster


def printed(folder, cluster="lab"):
    flags = [f"--cluster={cluster}", "--url=https://hooks", f"--data-dir={folder}"]
    return manifests("webhook", *flags)[0]["webhooks"][0]["clientConfig"]["url"]


@pytest.fixture
def folder(settings, tmp_path):
    (tmp_path / "secret-key").write_text(settings.SECRET_KEY)
    return tmp_path


def post(address, review):
    """In process: the caller's address is only a label."""

    async def send():
        transport = httpx.ASGITransport(Hooks(certified=False), client=("192.0.2.1", 1))
        async with httpx.AsyncClient(transport=transport, base_url="https://hooks") as client:
            return await client.post(address, json=review)

    return asyncio.run(send())


def asking(gpus):
    review = review_of(pod("train"))
    review["request"]["object"]["spec"]["containers"][0]["resources"] = {"limits": {GPU: str(gpus)}}
    return review


def test_only_this_clusters_secret_reads_usage_or_holds_quota(folder, caplog):
    elsewhere = printed(folder, "east").replace("/east/", "/lab/")
    for address in (OLD, f"{OLD}/", f"{OLD}/wrong", f"{OLD}/é", elsewhere):
        for gpus in (1, 3):
            refused = post(address, asking(gpus))
            assert (refused.status_code, refused.json()["detail"]) == (403, probes.NO_SECRET)
    assert not Charge.objects.exists()
    assert probes.NO_SECRET in caplog.text
    assert elsewhere.rpartition("/")[2] not in caplog.text

    assert "team vision" in post(printed(folder), asking(3)).text
    assert post(printed(folder) + "?timeout=3s", asking(1)).json()["response"]["allowed"]
    assert Charge.objects.exists()


def test_the_secret_does_not_open_the_extender(folder):
    bind = printed(folder).replace("validate", "scheduler/bind")
    assert (post(bind, {}).status_code, post(bind.rpartition("/")[0], {}).status_code) == (404, 403)


def test_without_an_installation_the_command_says_what_the_address_lacks(tmp_path, capsys):
    assert printed(tmp_path).endswith(OLD)
    assert "the address has no secret" in capsys.readouterr().err


def test_page_and_doctor_name_an_old_configuration_until_it_is_applied_again(
    cluster, folder, client, monkeypatch
):
    class ApiServer:
        def __init__(self, address):
            self.address = address

        def request(self, method, path, body, **_):
            review = review_of(pod("probe"))
            review["request"]["object"]["metadata"] |= body["metadata"]
            review["request"]["dryRun"] = True
            message = post(self.address, review).json()["response"]["status"]["message"]
            raise kube.KubeError(f"admission webhook denied the request: {message}")

    def told(address):
        monkeypatch.setattr(quotas, "client_for", lambda _: nullcontext(ApiServer(address)))
        quotas.probe_cluster(cluster.pk, [NamespaceOwner.objects.get().pk])
        notes = str(list(installation.webhook(cluster, timezone.now())))
        return ["address lacks this" in text for text in (client.get("/teams/vision/").text, notes)]

    client.force_login(make_user("ada", Role.ADMINISTRATOR))
    assert told(OLD) == [True, True]
    assert told(printed(folder)) == [False, False]
    assert NamespaceOwner.objects.get().is_guarded(timezone.now())


def test_an_api_servers_error_does_not_carry_the_secret_to_a_page(folder):
    address = printed(folder)
    error = kube.KubeError(f'failed calling webhook: Post "{address}?timeout=3s": refused', 500)
    assert f"{OLD}/[redacted]?timeout" in str(error)
