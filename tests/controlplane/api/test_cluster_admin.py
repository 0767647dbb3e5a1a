import base64
import json
from datetime import timedelta

import pytest
import yaml
from django.core import serializers
from django.utils import timezone

from controlplane import kube
from controlplane.celery import job_handlers
from controlplane.connections import client_for
from controlplane.tasks.clusters import warn_of_expiring_credentials
from devices.clusters.services import registry as clusters
from devices.core.jobs import services as jobs
from devices.errors import Conflict
from devices.models import AuditEntry, Cluster, Job, Role
from tests.support.certificates import Certificate
from tests.support.processes import free_port
from tests.support.stand_in import PODS, StandIn, kubeconfig, status

URL = "https://127.0.0.1:6443"
SECRET = "s3cret-token"


def upload(url=URL, user=None, **cluster):
    return {"kubeconfig": yaml.safe_dump(kubeconfig(url, user or {"token": SECRET}, **cluster))}


def expiring(days):
    claims = json.dumps({"exp": int((timezone.now() + timedelta(days)).timestamp())})
    return {"token": f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.x"}


def run_test(api):
    job = api.post("clusters/site/test/").json()
    jobs.run(job["id"], job_handlers)
    return api.get(job["url"]).json()["result"]


def test_the_credential_is_used_but_never_stored_in_clear_or_shown(api, remote):
    added = api.post("clusters/", upload(remote.url.replace("//", f"//me:{SECRET}@")))

    assert (added.status_code, added.json()["server"]) == (201, remote.url)
    assert added.json()["allow_writes"] is False
    assert run_test(api)["passed"]
    assert remote.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    rows = [row for model in (Cluster, AuditEntry, Job) for row in model.objects.all()]
    assert SECRET not in serializers.serialize("json", rows) + api.get("clusters/").text


def test_a_certificate_and_server_name_survive_the_upload(api, tmp_path):
    server, user = Certificate("api.test"), Certificate("slotboard")
    with StandIn(server.server_context(tmp_path, user)) as remote:
        trust = server.as_authority() | {"tls-server-name": "api.test"}
        api.post("clusters/", upload(remote.url, user.as_user(), **trust))
        assert run_test(api)["passed"]
    assert remote.requests[0].certificate
    assert Cluster.objects.get().credential_expires_at == user.expires_at


def test_the_proxy_survives_the_upload(api, remote):
    api.post("clusters/", upload(remote.url, **{"proxy-url": f"http://127.0.0.1:{free_port()}"}))
    (check,) = run_test(api)["checks"]
    assert (check["outcome"], "at the proxy" in check["detail"]) == ("failed", True)


def test_the_test_names_a_right_that_is_missing_only_for_watching(api, remote):
    api.post("clusters/", upload(remote.url))
    remote.script(PODS, status(403), having="watch")
    result = run_test(api)
    (failed,) = [check for check in result["checks"] if check["outcome"] == "failed"]
    assert not result["passed"]
    assert 'resources: ["pods"]' in failed["detail"]


def test_another_secret_key_is_named_as_the_cause(api, settings):
    api.post("clusters/", upload())
    settings.SECRET_KEY = "another"
    with pytest.raises(kube.KubeconfigError, match="secret key has changed"):
        client_for(Cluster.objects.get())


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (upload(user={"exec": {"command": "true", "apiVersion": "v1"}}), "runs a command (exec)"),
        (upload(user={"auth-provider": {"name": "oidc"}}), "uses a plugin"),
        (upload(user={"token": SECRET, "tokenFile": "token"}), "names a file (tokenFile)"),
        (upload(user={"client-certificate": "crt"}), "names a file"),
        (upload(user={"client-key": "key"}), "names a file"),
        (upload(**{"certificate-authority": "ca"}), "names a file"),
        (upload(user={"token": "REDACTED"}), "--raw"),
        (upload(**{"certificate-authority-data": "DATA+OMITTED"}), "--raw"),
        (upload(user={"token": [SECRET]}), "is malformed"),
        (upload(user=expiring(-1)), "expired at"),
        (upload(user={"token": "a\0b"}), "characters"),
        (upload("file:///config"), "server is not a URL"),
        (upload("https://127.0.0.1:99999"), "server is not a URL"),
        (upload(**{"proxy-url": "ftp://127.0.0.1"}), "proxy-url is not a URL"),
        (upload() | {"context": "other"}, "Choose one of: site"),
        (upload() | {"name": "a/b"}, "letters, digits"),
        ({"kubeconfig": f"token: {SECRET}: ["}, "Line 1"),
        ({"kubeconfig": "kind: Pod"}, "no contexts"),
        ({"kubeconfig": "contexts: 3"}, "not a kubeconfig"),
        ({"kubeconfig": "contexts: [{name: a}]"}, "has no context"),
        ({"kubeconfig": "a: 1\n---\nb: 2"}, "Give one kubeconfig"),
        ({"kubeconfig": "#" * (2**20 + 1)}, "limit of 1 MiB"),
        ({"kubeconfig": {}}, "kubeconfig"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_is_refused_with_its_cause(api, body, complaint):
    refused = api.post("clusters/", body)
    assert refused.status_code == 400
    assert complaint in refused.json()["detail"]
    assert SECRET not in refused.text
    assert not Cluster.objects.exists()


def test_a_name_is_never_taken_over(api):
    text = "\ufeff" + upload()["kubeconfig"].replace("\n", "\r\n")
    assert api.post("clusters/", {"kubeconfig": text}).json()["name"] == "site"

    assert "already a cluster" in api.post("clusters/", upload()).json()["detail"]
    with pytest.raises(Conflict, match="has added a cluster called site"):
        clusters.adopt("", ["site"], allow_writes=False)


def test_every_change_is_audited(api):
    api.post("clusters/", upload())
    changed = api.patch("clusters/site/", {"allow_writes": True, "paused": True}).json()
    assert (changed["allow_writes"], changed["sources"][0]["state"]) == (True, "paused")
    api.patch("clusters/site/", {"paused": True})
    api.patch("clusters/site/", upload())
    assert api.delete("clusters/site/").status_code == 204

    entries = list(AuditEntry.objects.order_by("pk"))
    actions = [entry.action.removeprefix("cluster.") for entry in entries]
    assert actions == ["add", "update", "replace_credential", "remove"]
    assert (entries[1].before["allow_writes"], entries[1].after["allow_writes"]) == (False, True)
    assert api.results("clusters/") == []


def test_an_administrators_choice_of_writes_outlasts_the_flag(api):
    clusters.adopt("", ["site"], allow_writes=True)
    api.patch("clusters/site/", {"allow_writes": True})
    assert clusters.adopt("", ["site"], allow_writes=False)[0].allow_writes


def test_who_may_do_what(api, api_as):
    api.post("clusters/", upload())
    cluster = Cluster.objects.get()

    def codes(client):
        answers = [
            client.patch("clusters/site/", {"allow_writes": True}),
            client.post("clusters/site/test/"),
            client.patch("clusters/site/", upload()),
            client.delete("clusters/site/"),
            client.post("clusters/", upload() | {"name": "more"}),
        ]
        return [answer.status_code for answer in answers]

    assert codes(api_as(Role.OPERATOR)) == [403] * 5
    assert codes(api_as(Role.ADMINISTRATOR, cluster, "team-a")) == [403] * 5
    assert codes(api_as(Role.ADMINISTRATOR, clusters.register("far"))) == [404] * 4 + [403]
    assert codes(api_as(Role.ADMINISTRATOR, cluster)) == [200, 202, 403, 403, 403]
    assert api_as(Role.OPERATOR).get("clusters/site/").json()["server"] is None


def test_the_demo_takes_no_real_cluster(api):
    clusters.register("demo", demo=True)
    assert api.post("clusters/", upload()).json()["code"] == "demo"


def test_a_warning_comes_before_expiry_and_goes_with_a_new_credential(api):
    api.post("clusters/", upload(user=expiring(90)))
    assert api.results("findings/") == []

    Cluster.objects.update(credential_expires_at=timezone.now() + timedelta(13))
    warn_of_expiring_credentials()
    assert [each["kind"] for each in api.results("findings/")] == ["credential_expiring"]

    api.patch("clusters/site/", upload(user=expiring(90)))
    assert api.results("findings/") == []
