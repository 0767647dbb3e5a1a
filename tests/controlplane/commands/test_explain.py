import json
import subprocess
import sys

import pytest

from controlplane.cli import main
from tests.support.cases import idle_node, pod, recorded


@pytest.fixture
def explain(tmp_path, capsys):
    def run(node, manifest, *flags):
        for name, content in ("node.json", node), ("pod.yaml", manifest):
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        files = ["--node", str(tmp_path / "node.json"), "-f", str(tmp_path / "pod.yaml")]
        return main(["explain", *files, *flags]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("node", "manifest", "code", "verdict"),
    [
        (idle_node(), pod({"gpu": 4}), 0, "admitted"),
        (idle_node(), pod({"gpu": 5}), 1, "refused"),
        (idle_node("restricted"), pod({"gpu": 6}, {"gpu": 2}), 3, "uncertain"),
        (idle_node() | {"kubelet": None}, pod({}), 3, "unknown"),
    ],
)
def test_the_exit_code_follows_the_verdict(explain, node, manifest, code, verdict):
    exited, printed, _ = explain(node, manifest, "-o", "json")
    assert (exited, json.loads(printed)["verdict"]) == (code, verdict)
    assert json.loads(printed).keys() >= {"reason", "summary", "containers"}


def test_the_text_names_the_pods_in_the_way(explain):
    node = idle_node() | {"pods": [pod({"gpu": 3}, name=name) for name in ("one", "two")]}

    _, printed, _ = explain(node, pod({"gpu": 2}))

    assert printed.startswith("Pod/new on gpu-a: refused (TopologyAffinityError)\napp-0 needs 2")
    assert "  default/two: 3 example.com/gpu on NUMA node 1\n" in printed


@pytest.mark.parametrize(
    ("node", "manifest", "message"),
    [
        (idle_node(), pod({"gpu": 0.5}), "pod.yaml: Pod new: spec.containers[0]"),
        (pod({}), pod({}), "node.json: This is not a node dump"),
        ('{"kubelet": ', pod({}), "node.json: Line"),
        (idle_node() | {"allocatable": {"cpu": "lots"}}, pod({}), "allocatable.cpu"),
        (idle_node(numa=17), pod({}), "17 NUMA nodes, more than the limit of 16"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(explain, node, manifest, message):
    code, printed, complaint = explain(node, manifest)
    assert (code, printed) == (2, "")
    assert message in complaint


def test_text_from_a_dump_cannot_move_the_cursor(explain):
    node = idle_node() | {"pods": [pod({"gpu": 3}, name=f"{name}\x1b[2J") for name in "ab"]}

    _, printed, _ = explain(node, pod({"gpu": 2}))

    assert r"default/b\x1b[2J: 3 example.com/gpu" in printed
    assert "\x1b" not in printed


def test_a_missing_file_or_flag_exits_2(capsys):
    assert main(["explain", "--batch", "/no/such/file"]) == main(["explain", "-f", "x"]) == 2
    assert "No such file" in capsys.readouterr().err


def test_a_batch_answers_line_for_line_from_standard_input_without_django():
    stories = list(recorded("stories"))[:6]
    lines = ["\ufeff" + json.dumps(stories[0]), "", "{broken", *map(json.dumps, stories[1:])]
    program = "from controlplane.cli import main; import sys; "
    program += "sys.exit(main(['explain', '--batch', '-']) or 'django' in sys.modules)"

    printed = subprocess.check_output(
        [sys.executable, "-c", program], input="\r\n".join(lines).encode()
    )

    verdicts = [json.loads(line) for line in printed.splitlines()]
    assert verdicts.pop(1)["summary"].startswith("Bad input on line 3")
    assert [each["reason"] for each in verdicts] == [each["outcome"]["reason"] for each in stories]
