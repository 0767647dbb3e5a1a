"""`slotboard get`, `why`, `fit` and `drain` against a server."""

import json
import shlex
import sys
from datetime import timedelta
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import yaml
from django.test import Client
from django.utils import timezone

from controlplane import cli as command
from controlplane.terminal import screen, server, watching
from devices.models import Job, Role
from tests.frontend.pages.reading import read
from tests.support import gpus
from tests.support.fleet import GPU, Fleet, pod
from tests.support.processes import free_port
from tests.support.simulations import finish
from tests.support.site import make_user
from tests.support.stand_in import status
from tests.support.teams import add_team
from tests.support.waiting import check, unschedulable

ESCAPES = "\x1b[2J\x9b1A\r\x07\x85"


@pytest.fixture
def fleet(site):
    fleet = Fleet()
    fleet.add_node("gpu-a", labels={"rack": "1", "spot": "true"})
    fleet.add_node("gpu-b", labels={"rack": "12"})
    fleet.add_node("bare", agent=False)
    return fleet


def test_get_follows_every_page_and_aligns_a_table(client_cli, fleet, monkeypatch):
    monkeypatch.setattr(server, "PAGE", 2)
    listed = client_cli("get", "nodes", "-o", "json").json
    assert [each["name"] for each in listed] == ["bare", "gpu-a", "gpu-b"]
    assert yaml.safe_load(client_cli("get", "Node", "-o", "yaml").out) == listed
    assert client_cli("get", "no/gpu-a", "-o", "json").json == listed[1]
    assert client_cli("get", "nodes", listed[1]["id"], "-o", "json").json["name"] == "gpu-a"
    head, bare, first, _ = client_cli("get", "nodes").out.splitlines()
    assert head.index("POLICY") == bare.index("<unknown>") == first.index("single-numa-node")
    assert f"{GPU}=4/4" in first and "\x1b" not in head
    assert "KUBELET-VERSION" in client_cli("get", "nodes", "-o", "wide").rows[0]


def test_kubectls_habits_work(client_cli, fleet, capsys):
    fleet.put(pod("train", namespace="vision"), pod("train"))

    both = client_cli("get", "nodes", "gpu-a", "gpu-b", "-o", "name").out
    assert both == "nodes/gpu-a\nnodes/gpu-b\n" == client_cli("get", *both.split(), "-oname").out
    for words in (["get", "po", "-n", "vision", "train"], ["-n", "vision", "get", "po/train"]):
        assert client_cli(*words, "-o", "json").json["namespace"] == "vision"
    assert "no gpu-z among" in client_cli("get", "nodes", "gpu-a", "gpu-z").failure
    assert client_cli("why", "-n", "visoin").err == "Nothing is waiting in namespace visoin.\n"
    for words in (["get", "nodes", "--wath"], ["get"], ["why", "-o", "xml"], ["wy"]):
        with pytest.raises(SystemExit, match="2"):
            client_cli(*words)
        assert capsys.readouterr().err.count("\n") == 1
    with pytest.raises(SystemExit, match="0"):
        client_cli("--version")
    assert capsys.readouterr().out == f"slotboard {version('slotboard')}\n"


def test_get_shows_models_loans_and_what_a_report_holds(client_cli, fleet, api):
    add_team("ml", {gpus.NVIDIA: 4})
    gpus.add_whole(fleet, labels={"rack": "7"})
    gpus.hold(fleet, "ml", "h100", gpus.NVIDIA, "gpu-0")
    until = (timezone.now() + timedelta(days=1)).isoformat()
    api.post("loans/", {"team": "ml", "resource": gpus.NVIDIA, "amount": 2, "until": until})

    for route in ("nodes", "devices", "workloads", "device-hours"):
        assert gpus.H100 in client_cli("get", route).out, route
    assert f"{gpus.NVIDIA}=1/6" in client_cli("get", "team", "ml").out
    *lines, total = client_cli("get", "statements", f"{timezone.now():%Y-%m}").rows
    assert ["team", "ml", "ml", gpus.H100] in [line[:4] for line in lines] and total[0] == "total"
    assert ["7", "1", "0", "held=1", "free=1"] in client_cli(
        "get", "map", "--filter", "by=rack"
    ).rows
    head, whole, *_ = client_cli("get", "trends").rows
    assert (head[:3], whole[0]) == (["MODEL", "CAPACITY", "HELD"], "all")


@pytest.mark.races  # The SQL differs on PostgreSQL.
def test_get_takes_label_selectors(client_cli, fleet):
    expected = {
        "rack=1": ["gpu-a"],
        "spot=true": ["gpu-a"],
        "rack!=1": ["bare", "gpu-b"],
        "rack in (1,12),!spot": ["gpu-b"],
        "rack>2": ["gpu-b"],
        "kubernetes.io/hostname<2": [],
        "rack": ["gpu-a", "gpu-b"],
    }
    for selector, names in expected.items():
        rows = client_cli("get", "nodes", "-l", selector, "--no-headers").rows
        assert [row[0] for row in rows] == names, selector


def test_watching_prints_only_what_changes(client_cli, fleet, monkeypatch):
    first = fleet.put(pod("first"))
    steps = [lambda: None, lambda: fleet.put(pod("second")), lambda: fleet.delete(first)]

    class Clock:
        monotonic = staticmethod(lambda: 0)

        def sleep(_):
            if not steps:
                raise KeyboardInterrupt
            steps.pop(0)()

    monkeypatch.setattr(watching, "time", Clock)
    ran = client_cli("get", "pods", "-n", "default", "--watch", "--no-headers")
    seen = [(row[0], row[2]) for row in ran.rows]
    assert seen == [("ADDED", "first"), ("ADDED", "second"), ("DELETED", "first")]


def test_why_gives_the_item_of_the_api(client_cli, fleet, api):
    fleet.run(pod("runs"), "gpu-a")
    waiting = unschedulable(pod("train-0", gpus=5, namespace="vision", owner=("Job", "train")))
    waiting["metadata"]["labels"] = {"app": "train"}
    fleet.put(waiting, pod("train", limits={"example.com/fpga": 1}))
    check(fleet)
    (item,) = api.results("waiting/", namespace="vision")
    for words in (
        ["job/train"],
        ["Jobs.batch", "train"],
        ["train", "-n", "vision"],
        ["po/train-0"],
    ):
        assert client_cli("why", *words, "-o", "json").json | {"seconds": 0} == item | {
            "seconds": 0
        }
    text = client_cli("why", "job/train").out
    assert item["summary"] in text and "Kubernetes says: 0/1 nodes" in text
    assert len(client_cli("why").rows) == 3
    assert client_cli("why", "-l", "app=train", "--no-headers").rows[0][:3] == [
        "vision",
        "Job",
        "train",
    ]
    assert "Several are called train" in client_cli("why", "train").failure
    assert client_cli("why", "runs")[:2] == (0, "runs is not waiting. Its pods: 1 Running.\n")
    assert "Found no job/trian" in client_cli("why", "job/trian").failure


def test_a_clusters_text_cannot_move_the_cursor(client_cli, fleet, monkeypatch):
    fleet.put(unschedulable(pod("odd", gpus=5), f"before{ESCAPES}after"))
    check(fleet)
    for words in (["odd"], ["-o", "wide"], ["odd", "-o", "json"], ["-o", "yaml"]):
        out = client_cli("why", *words).out
        assert "before" in out and all(line.isprintable() for line in out.split("\n"))
    assert ESCAPES in client_cli("why", "odd", "-o", "json").json["message"]
    assert ESCAPES in yaml.safe_load(client_cli("why", "odd", "-o", "yaml").out)["message"]


def test_colour_is_for_terminals(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    screen._console.cache_clear()
    screen.Table(["a", "b"], headed=False).show(
        [["相机", screen.Styled("[b]x", "red")], ["abc", "y"]]
    )
    monkeypatch.setenv("NO_COLOR", "1")
    screen.show([screen.Styled("z", "red")])
    assert capsys.readouterr().out == "相机   \x1b[31m[b]x\x1b[0m\nabc    y\nz\n"


def test_fit_and_drain_wait_for_their_jobs(client_cli, fleet, tmp_path, monkeypatch):
    worker = SimpleNamespace(sleep=lambda _: finish(Job.objects.get(finished_at=None).pk))
    monkeypatch.setattr(server, "time", worker)

    def fit(gpus, *flags):
        (tmp_path / "pod.json").write_text(json.dumps(pod("p", gpus=gpus)))
        return client_cli("fit", "-f", tmp_path / "pod.json", *flags)

    assert [fit(2).code, fit(5).code, fit(3).code, fit(3, "-l", "rack").code] == [0, 1, 3, 1]
    assert fit(2, "-o", "json").json["fits"] is True
    assert "pod.json: It names the namespace default" in fit(1, "-n", "other").failure
    fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]})
    assert client_cli("drain", "node/gpu-a", "-o", "json").json["pods"][0]["node"] == "gpu-b"
    assert client_cli("drain", "-l", "rack").code == 3
    assert client_cli("drain", "gpu-a", "--to", "rack=9").code == 1
    assert "No node matches" in client_cli("drain", "-l", "rack=9").failure
    Fleet("east").add_node("gpu-e", labels={"rack": "12"})
    assert client_cli("drain", "-l", "rack=1").code == 0
    assert "east and lab have such nodes" in client_cli("drain", "-l", "rack=12").failure


def test_bad_input_gets_one_line(client_cli, fleet, monkeypatch, remote):
    assert "Did you mean nodes?" in client_cli("get", "nods").failure
    assert "nodes cannot be chosen with -n" in client_cli("get", "nodes", "-n", "a").failure
    assert "no such parameter" in client_cli("get", "nodes", "--filter", "redy=true").failure
    assert "no gpu-z among nodes" in client_cli("get", "nodes", "gpu-z").failure
    assert "has no cluster prod. It has: lab." in client_cli("why", "--context", "prod").failure
    assert "missing.yaml: No such file" in client_cli("fit", "-f", "missing.yaml").failure
    monkeypatch.setenv("SLOTBOARD_TOKEN", "wrong-token")
    line = client_cli("get", "nodes").failure
    assert "refused SLOTBOARD_TOKEN" in line and "wrong-token" not in line
    monkeypatch.setenv("SLOTBOARD_URL", f"http://127.0.0.1:{free_port()}")
    assert "Connection refused" in client_cli("why").failure
    monkeypatch.setenv("SLOTBOARD_URL", remote.url)
    assert "not as Slotboard would" in client_cli("get", "nodes").failure
    remote.script("/api/v1/teams/", status(302, Location=f"{remote.url}/elsewhere"))
    assert "redirects to" in client_cli("get", "teams").failure
    assert not remote.asked("/elsewhere")
    monkeypatch.setenv("SLOTBOARD_URL", "slotboard.example.com")
    assert "not an address" in client_cli("get", "nodes").failure
    monkeypatch.delenv("SLOTBOARD_URL")
    assert "Set SLOTBOARD_URL" in client_cli("get", "nodes").failure
    assert "No kubeconfig found" in client_cli("why").failure


def test_the_api_buttons_command_gives_the_pages_rows(client_cli, fleet):
    browser = Client()
    browser.force_login(make_user("reader", Role.VIEWER))

    def offered(url):
        _, *words = shlex.split(read(browser, url).select("#api-call pre code")[1].text)
        return client_cli(*words)

    assert [row[0] for row in offered("/nodes/?agent=fresh&sort=-name").rows] == [
        "NAME",
        "gpu-b",
        "gpu-a",
    ]
    assert yaml.safe_load(offered("/nodes/lab/gpu-a/").out)["name"] == "gpu-a"
    assert GPU in offered("/").out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [(["wh"], ["why"]), (["get", "fin"], ["findings"]), (["why", "-o", "y"], ["yaml"])],
)
def test_completion(typed, offered, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["kubectl_complete-slotboard", *typed])
    command.complete_for_kubectl()
    assert capsys.readouterr().out.split() == [*offered, ":0"]
