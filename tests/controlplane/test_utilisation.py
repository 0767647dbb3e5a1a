"""From dcgm-exporter's samples in a real Prometheus to the API and the pages."""

from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from controlplane import demo, prometheus
from controlplane.tasks.utilisation import read_prometheus
from devices.core import leases
from devices.models import AuditEntry, GpuUsage, Prometheus, Role
from devices.observe import Observer
from devices.utilisation.services import readings as utilisation
from tests.support.fleet import GPU, pod
from tests.support.processes import free_port
from tests.support.prometheus import PASSWORD, run_prometheus, series
from tests.support.site import make_user
from tests.support.stand_in import status

UTIL, ACTIVE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
OURS = {"cluster": 'lab "one"\\'}
PASTS = {  # by UUID, the sample of so many minutes ago
    "GPU-busy": lambda ago: 87,
    "GPU-idle": lambda ago: 0 if ago < 205 else 90,
    "GPU-blip": lambda ago: 60 if ago == 35 else 0,
    "GPU-gap": lambda ago: None if 20 < ago < 60 else 0,
    "GPU-gone": lambda ago: 0 if ago > 30 else None,
    "GPU-nan": lambda ago: "NaN",
    "GPU-blank": lambda ago: 2**63 - 16,
    "GPU-free": lambda ago: 0,
    "GPU-shared": lambda ago: 1,
}
VIDEO = [  # GPUs that compute nothing
    ("GPU-encodes", "ENC", lambda ago: 40),
    ("GPU-decodes", "DEC", lambda ago: 2),
    ("GPU-encoded", "ENC", lambda ago: 40 if ago > 20 else 0),
    ("GPU-rests", "ENC", lambda ago: 0),
    ("GPU-no-encoder", "ENC", lambda ago: 2**63 - 16),
]


@pytest.fixture(scope="module")
def real_prometheus(tmp_path_factory):
    def gpu(uuid, **more):
        return OURS | {"UUID": uuid, "Hostname": "gpu-a"} | more

    instance = {"device": "nvidia1", "namespace": "research"}
    lines = [line for uuid, past in PASTS.items() for line in series(UTIL, gpu(uuid), past)]
    lines += series(UTIL, gpu("GPU-gke", device="nvidia0"), lambda ago: 33)
    lines += series(ACTIVE, gpu("GPU-split", GPU_I_ID="7", **instance), lambda ago: 0.42)
    lines += series(ACTIVE, gpu("GPU-split", GPU_I_ID="8", pod="mig", **instance), lambda ago: 0)
    lines += series(UTIL, gpu("GPU-elsewhere", cluster="far"), lambda ago: 0)
    for uuid, engine, past in VIDEO:
        lines += series(UTIL, gpu(uuid), lambda ago: 0)
        lines += series(f"DCGM_FI_DEV_{engine}_UTIL", gpu(uuid), past)
    with run_prometheus(tmp_path_factory.mktemp("prometheus"), lines) as settings:
        yield settings | {"labels": OURS}


def hold(fleet, name, device, namespace="research", hours=48):
    running = fleet.run(pod(name, namespace=namespace, gpus=1), "gpu-a", devices={GPU: [device]})
    running["status"]["startTime"] = (timezone.now() - timedelta(hours=hours)).isoformat()
    return fleet.put(running)


def read(api, settings=None):
    if settings:
        assert api.put("prometheus/lab/", settings).status_code == 200
    read_prometheus(Prometheus.objects.get().pk)
    return api.get("prometheus/lab/").json()["problem"]


def usage(api):
    return {device["name"]: device["utilisation"] for device in api.results("devices/")}


def idle(api, **filters):
    return {each["pod"]: each["hours"] for each in api.results("idle-gpus/", **filters)}


@pytest.fixture
def pods(fleet):
    whole = [name for name in PASTS if name != "GPU-shared"]
    more = ["GPU-shared::0", "GPU-shared::1", "nvidia0", "nvidia1/gi7", "MIG-a", "GPU-elsewhere"]
    fleet.add_node("gpu-a", {GPU: dict.fromkeys(whole + more, 0)})
    hold(fleet, "mig", "MIG-a")
    hold(fleet, "old", "GPU-shared::0", "shop")
    hold(fleet, "new", "GPU-shared::1", "shop", hours=2)
    return {name: hold(fleet, name[4:], name) for name in whole if name != "GPU-free"}


def test_each_gpu_has_its_own_reading_and_what_is_missing_is_unknown(api, pods, real_prometheus):
    assert set(usage(api).values()) == {None}
    assert read(api, real_prometheus) == ""

    percents = {name: each["percent"] for name, each in usage(api).items()}
    assert percents == {
        **dict.fromkeys(["GPU-idle", "GPU-blip", "GPU-gap", "GPU-free", "MIG-a"], 0),
        **dict.fromkeys(["GPU-gone", "GPU-nan", "GPU-blank", "GPU-elsewhere"]),
        **{"GPU-busy": 87, "GPU-shared": 1, "nvidia0": 33, "nvidia1/gi7": 42},
    }
    assert "no sample" in usage(api)["GPU-gone"]["reason"]


def test_idle_needs_an_unbroken_hour_under_one_holder(api, api_as, fleet, pods, real_prometheus):
    api.post("teams/", {"name": "ai", "namespaces": [{"cluster": "lab", "name": "research"}]})
    read(api, real_prometheus)

    assert idle(api) == pytest.approx({"mig": 6, "old": 6, "idle": 3.3, "new": 2}, abs=0.25)
    assert idle(api, hours=4, team="ai").keys() == {"mig"}
    teams = api.get("idle-gpus/teams/").json()["teams"]
    assert [(each["team"], each["gpus"]) for each in teams] == [("ai", 2), (None, 1)]
    assert idle(api_as(Role.VIEWER, fleet.cluster, "shop")).keys() == {"old", "new"}

    fleet.end(pods["GPU-idle"])
    assert "idle" not in idle(api)
    fleet.silence("gpu-a")
    assert idle(api) == {}


def test_a_later_reading_looks_back_only_to_the_last_and_continues_its_runs(
    api, pods, real_prometheus
):
    read(api, real_prometheus)
    last_week = timezone.now().replace(microsecond=0) - timedelta(days=7)
    GpuUsage.objects.exclude(idle_since=None).update(idle_since=last_week, digest="")
    Prometheus.objects.update(read_at=timezone.now() - timedelta(minutes=45))

    read(api)

    assert idle(api) == pytest.approx({"mig": 48, "old": 48, "idle": 48, "new": 2}, abs=0.25)


def test_pages_show_use_beside_the_holder(api, client, pods, real_prometheus):
    read(api, real_prometheus)
    client.force_login(make_user("ada", Role.VIEWER))
    (device,) = api.results("devices/", name="GPU-busy")
    paths = ["/nodes/lab/gpu-a/", "/devices/?view=table", f"/devices/{device['id']}/"]
    for path in [*paths, "/workloads/lab/research/busy/"]:
        assert "87% busy" in client.get(path).text, path
    assert "/workloads/lab/research/idle/" in client.get("/idle-gpus/").text
    assert b"GPU-idle" in client.get("/idle-gpus.csv").getvalue()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"password": "wrong"}, "401"),
        ({"ca_certificate": ""}, "not trusted"),
        ({"labels": {"cluster": "none"}}, "no current metrics"),
    ],
)
def test_wrong_settings_are_named(api, fleet, real_prometheus, change, problem):
    assert problem in read(api, real_prometheus | change)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (lambda request: request.answer(b"<html>\xff"), "not that of a Prometheus"),
        (lambda request: request.answer({"data": {"result": [{"value": 1}]}}), "not that of"),
        (lambda request: request.answer(b"not zipped", Content_Encoding="gzip"), "Cannot reach"),
        (status(503), "503 Service Unavailable"),
        (status(302, Location="/elsewhere"), "302"),
        (None, "Connection refused"),
    ],
)
def test_a_failure_makes_only_utilisation_unknown(
    api, pods, real_prometheus, remote, answer, problem
):
    read(api, real_prometheus)
    remote.script("/api/v1/query", answer)
    Prometheus.objects.update(url=remote.url if answer else f"http://127.0.0.1:{free_port()}")

    assert problem in read(api)

    (device,) = api.results("devices/", name="GPU-idle")
    assert device["slots"][0]["state"] == "held"
    assert device["utilisation"]["percent"] is None
    assert problem in device["utilisation"]["reason"]
    assert idle(api) == {}


def test_an_old_reading_is_unknown(api, pods, real_prometheus):
    read(api, real_prometheus)
    Prometheus.objects.update(read_at=timezone.now() - timedelta(minutes=6))
    assert (idle(api), usage(api)["GPU-busy"]["percent"]) == ({}, None)


def test_a_reading_under_way_is_void_once_the_settings_change(api, pods, real_prometheus):
    api.put("prometheus/lab/", real_prometheus)
    source, now = Prometheus.objects.get(), timezone.now().replace(microsecond=0)
    assert (utilisation.take_due(), utilisation.take_due()) == ([source.pk], [])
    measured = prometheus.measure(source, now)

    api.delete("prometheus/lab/")
    utilisation.record(source, measured, now)

    assert not GpuUsage.objects.exists()


def test_the_credential_is_sealed_and_follows_no_new_url(api, fleet, remote):
    read(api, {"url": remote.url, "token": PASSWORD})
    rows = [*Prometheus.objects.all(), *AuditEntry.objects.all()]
    assert PASSWORD not in serializers.serialize("json", rows) + api.get("prometheus/lab/").text
    read(api, {"url": f"{remote.url}/"})
    read(api, {"url": f"{remote.url}/other"})
    sent = [request.headers["Authorization"] for request in remote.requests]
    assert sent == [f"Bearer {PASSWORD}", f"Bearer {PASSWORD}", None]


@pytest.mark.parametrize(
    "bad",
    [
        {"url": "file:///metrics"},
        {"url": "http://me:pw@127.0.0.1"},
        {"token": "two\nlines"},
        {"labels": {'a"} or up{b': "c"}},
        {"ca_certificate": "-----"},
    ],
)
def test_bad_settings_are_refused_by_field(api, fleet, bad):
    refused = api.put("prometheus/lab/", {"url": "http://127.0.0.1:1"} | bad)
    assert (refused.status_code, refused.json()["fields"].keys()) == (400, bad.keys())


def test_the_form_is_for_administrators_of_all_clusters(client, fleet):
    form = {"url": "http://127.0.0.1:1", "token": PASSWORD, "labels": ' site = "a"\r\n\r\n'}
    client.force_login(make_user("local", Role.ADMINISTRATOR, cluster=fleet.cluster))
    assert client.post("/clusters/lab/prometheus/", form).status_code == 403

    client.force_login(make_user("root", Role.ADMINISTRATOR))
    assert "not been read yet" in client.post("/clusters/lab/prometheus/", form, follow=True).text
    shown = client.get("/clusters/lab/prometheus/").text
    assert "site=a" in shown
    assert PASSWORD not in shown
    assert "A credential is stored" in shown
    assert shown.count('type="password"') == shown.count('autocomplete="new-password"') == 2
    client.post("/clusters/lab/prometheus/", {"action": "disconnect"})
    assert not Prometheus.objects.exists()


def test_the_demo_has_idle_gpus_and_an_estimated_node(api):
    for cluster in demo.register_demo():
        demo.Play(cluster, Observer(leases.take(cluster.pk)))
    assert sorted(idle(api).values()) == pytest.approx([3, 7, 19], abs=0.25)
    assert [node["name"] for node in api.results("nodes/") if node["estimated"]] == ["v100-1"]


def test_a_gpu_that_works_on_video_is_not_idle(fleet, api, real_prometheus):
    names = [name for name, *_ in VIDEO]
    fleet.add_node("gpu-a", {GPU: dict.fromkeys(names, 0)})
    for name in names:
        hold(fleet, name, name)

    assert not read(api, real_prometheus)

    assert set(idle(api)) == {"GPU-rests", "GPU-no-encoder"}
    assert [usage(api)[name]["percent"] for name in names] == [40, 2, 0, 0, 0]
