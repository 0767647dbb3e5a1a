"""A source that cannot be read costs only itself, and is never replaced by a default."""

import json

import pytest

from controlplane import kube
from controlplane.agent import rpc as agent_rpc
from controlplane.agent.cli import main
from devices.sources.kubelet import build_report
from tests.lab import rpc
from tests.support.certificates import Certificate
from tests.support.stand_in import StandIn, status

DEVICES = "device-plugins/kubelet_internal_checkpoint"


def read(reader):
    return build_report(reader.read())


def sources(report):
    return [problem.source for problem in report.problems]


@pytest.mark.parametrize("name", ["cpu_manager_state", "memory_manager_state", DEVICES])
@pytest.mark.parametrize("content", ["", '{"policyName": "sta', "[]", "{}", "\0", '{"a":' * 9999])
def test_damaged_checkpoint_is_a_problem(node, name, content):
    node.write(name, content)
    report = read(node.reader())
    assert sources(report) == [name.split("/")[-1]]
    assert (len(report.devices), len(report.cpus)) == (2, 32)


def test_absent_checkpoint_is_a_problem_only_if_the_kubelet_must_have_one(node):
    assert sources(read(node.reader())) == []
    node.configure(cpuManagerPolicy="static")
    (node.kubelet_dir / DEVICES).unlink()
    assert sources(read(node.reader())) == ["cpu_manager_state", "kubelet_internal_checkpoint"]


def test_settings_that_a_checkpoint_contradicts_are_unknown(node):
    node.write("cpu_manager_state", {"policyName": "static"})
    report = read(node.reader())
    assert report.settings is None
    assert "but static in cpu_manager_state" in report.problems[0].message


def test_edited_file_counts_once_the_kubelet_has_restarted(node):
    reader = node.reader()
    read(reader)
    node.configure(topologyManagerPolicy="restricted")
    reader.refresh()
    assert read(reader).settings.topology_manager_policy == "none"

    node.stop()
    node.start()
    assert read(reader).settings.topology_manager_policy == "restricted"


def test_unreadable_sources_are_unknown_until_they_can_be_read(node):
    reader = node.reader()
    node.kubelet_config.unlink()
    moved = node.sysfs.rename(node.folder / "elsewhere")
    report = read(reader)
    assert (report.settings, report.cpus, sources(report)) == (None, (), ["settings", "sysfs"])

    node.configure()
    moved.rename(node.sysfs)
    reader.refresh()
    assert sources(read(reader)) == []


def test_files_stand_in_while_configz_refuses(node):
    with StandIn() as kubelet, kube.connect(kubelet.kubeconfig(node.folder)) as client:
        reader = node.reader(configz=client)
        kubelet.script("/configz", status(403))
        assert read(reader).settings_source == str(node.kubelet_config)

        running = {"kubeletconfig": {"topologyManagerScope": "pod"}}
        kubelet.script("/configz", lambda request: request.answer(running))
        reader.refresh()
        report = read(reader)
    assert (report.settings_source, report.settings.topology_manager_scope) == ("configz", "pod")


def test_dump_asks_a_self_signed_kubelet_and_keeps_only_harmless_settings(node, capsys):
    running = {"topologyManagerPolicy": "restricted", "staticPodURLHeader": {"Token": ["secret"]}}
    certificate = Certificate("a")
    (node.kubelet_dir / "pki").mkdir()
    (node.kubelet_dir / "pki/kubelet.crt").write_bytes(certificate.pem)
    tls = certificate.server_context(node.folder)
    with StandIn() as api, StandIn(tls) as kubelet:
        kubelet.script("/configz", lambda request: request.answer({"kubeletconfig": running}))
        address = ["--kubelet-address=127.0.0.1", f"--kubelet-port={kubelet.server_port}"]
        access = f"--kubeconfig={api.kubeconfig(node.folder)}"
        assert main(["dump", "--node=a", access, *address, *node.flags()]) == 0

    assert json.loads(capsys.readouterr().out)["kubelet"] == {"topologyManagerPolicy": "restricted"}
    assert kubelet.requests[0].headers["Authorization"] == "Bearer stand-in-token"


@pytest.mark.parametrize("told", [False, True])
def test_an_unverified_kubelet_gets_no_token(node, capsys, told):
    certificate = Certificate("a")
    (file := node.folder / "kubelet.crt").write_bytes(Certificate("a").pem)
    node.kubelet_config.unlink()
    with StandIn() as api, StandIn(certificate.server_context(node.folder)) as kubelet:
        kubelet.script("/configz", lambda request: request.answer({"kubeletconfig": {}}))
        flags = ["dump", "--node=a", f"--kubeconfig={api.kubeconfig(node.folder)}", *node.flags()]
        flags += ["--kubelet-address=127.0.0.1", f"--kubelet-port={kubelet.server_port}"]
        main([*flags, *[f"--kubelet-cert={file}"] * told])
        assert not kubelet.requests
        assert "pass --kubelet-cert" in capsys.readouterr().err

        file.write_bytes(certificate.pem)
        main([*flags, f"--kubelet-cert={file}"])
    assert json.loads(capsys.readouterr().out)["kubelet_source"] == "configz"


def test_dump_without_kubelet_or_cluster_prints_the_rest_and_fails(node, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(node.folder / "none"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    node.stop()
    assert main(["dump", "--node=a", *node.flags()]) == 1

    printed = capsys.readouterr()
    dump = json.loads(printed.out)
    assert len(dump["cpus"]) == 32
    assert not dump.keys() & {"pods", "pod_resources", "allocatable_resources"}
    assert "kubelet.sock" in printed.err


def test_wrong_kubeconfig_is_one_line(node, capsys):
    assert main(["run", "--node=a", f"--kubeconfig={node.kubelet_config}", *node.flags()]) == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("flag", ["--interval=0", "--interval=nan", "--interval=5s", "--node= "])
def test_bad_flag_is_refused(node, flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--node=a", f"--kubeconfig={node.folder}/none", *node.flags(), flag])
    assert f"argument {flag.split('=')[0]}" in capsys.readouterr().err


def test_slot_annotations_of_every_release_from_running_containers_only(node):
    containers = [
        {"state": 1, "annotations": {"akri.agent.slot": "cam-0", "akri.agent.slots": "other"}},
        {"state": 1, "annotations": {"akri.agent.slot-cam-1": "cam-1"}},
        {"state": 1, "annotations": {"akri.agent.slot-cam-2": "C:0:edge-a"}},
        {"state": 2, "annotations": {"akri.agent.slot-cam-3": "edge-a"}},
    ]
    socket = node.folder / "cri.sock"
    answers = {"ListContainers": lambda _: {"containers": containers}}
    runtime = rpc.serve(socket, ["runtime.v1.RuntimeService"], answers)
    found = read(node.reader(cri_socket=socket)).slot_annotations
    runtime.stop(0).wait()

    assert [(each.slot, each.value) for each in found] == [
        ("cam-0", "cam-0"),
        ("cam-1", "cam-1"),
        ("cam-2", "C:0:edge-a"),
    ]
    assert read(node.reader()).slot_annotations is None
    silent = read(node.reader(cri_socket=socket))
    assert (silent.slot_annotations, sources(silent)) == (None, ["cri"])


def test_what_is_pinned_for_a_whole_pod_is_decoded():
    """A List reply of one pod, with field 4 as CPUs 2 and 3, and field 5 as 7 bytes of memory."""
    pod = b"\x22\x02\x02\x03" + b"\x2a\x0a\x0a\x06memory\x10\x07"
    (decoded,) = agent_rpc._CLASSES["Pods"].FromString(bytes([10, len(pod)]) + pod).pod_resources
    assert (decoded.cpu_ids, [block.size for block in decoded.memory]) == ([2, 3], [7])
