"""`slotboard explain --cluster`, and a batch's cluster lines."""

import codecs
import json

import pytest
import yaml

from controlplane.cli import main
from tests.support import ROOT, dra
from tests.support.clusters import RECORDED, apart, deployment, worlds
from tests.support.fleet import GPU, node, pod

NODES = [node(name, labels={"rack": name}, resources={GPU: 4}) for name in "ab"]
DEVICES = [*NODES, dra.device_class(), dra.resource_slice("b", dra.gpus("b"))]


def listed(objects):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": objects})


@pytest.fixture
def explain(tmp_path, capsys):
    """Each file is text, bytes, or a list of objects."""

    def run(cluster, manifest, *flags):
        files = tmp_path / "cluster.yaml", tmp_path / "job.yaml"
        for file, content in zip(files, (cluster, manifest), strict=True):
            text = listed(content) if isinstance(content, list) else content
            file.write_bytes(text.encode() if isinstance(text, str) else text)
        code = main(["explain", "--cluster", str(files[0]), "-f", str(files[1]), *flags])
        return code, *capsys.readouterr()

    return run


def test_within_takes_a_key_and_no_value(explain):
    code, _, error = explain(NODES, [pod("p")], "--within", "rack=b")

    assert code == 2
    assert "--within: Give a node label's key" in error


def test_a_kind_without_a_template_is_asked_for_its_pod(explain):
    code, _, error = explain(NODES, "kind: VirtualMachine")

    assert code == 2
    assert "If an operator builds the pods, give one of those." in error


def schedulable(result):
    return sorted(each["node"] for each in result["nodes"] if each["schedulable"])


@pytest.mark.parametrize(
    ("manifest", "flags", "code", "fits", "passing"),
    [
        (deployment(2, **apart("web")), (), 0, True, ["a", "b"]),
        (deployment(3, **apart("web")), (), 1, False, ["a", "b"]),
        (deployment(2, **apart("web")), ("--within", "rack"), 1, False, ["a", "b"]),
        (deployment(1, gpus=5), (), 1, False, []),
        (deployment(1, gpus=4), (), 3, None, ["a", "b"]),  # No agent says what a kubelet would do.
    ],
)
def test_the_exit_code_follows_fits(explain, manifest, flags, code, fits, passing):
    exited, printed, _ = explain(NODES, [manifest], *flags, "-o", "json")

    result = json.loads(printed)
    assert (exited, result["fits"], schedulable(result)) == (code, fits, passing)
    assert result["roles"] == [{"name": "web", "count": manifest["spec"]["replicas"]}]


def test_the_text_has_each_node_and_the_placement(explain):
    _, printed, _ = explain(NODES, [deployment(2, **apart("web"))])

    assert printed.startswith("2 of 2 nodes would admit Deployment/web, with room for 2 replicas.")
    assert "\n  a      admitted " in printed
    assert "Placement:\n  a: 1 web\n  b: 1 web\n" in printed


@pytest.mark.parametrize(
    "saved",
    [
        yaml.safe_dump_all,
        lambda objects: json.dumps({"kind": "List", "items": objects}, indent=4),
        lambda objects: f"{listed(objects[:2])}---\n{listed([])}---\n{listed(objects[2:])}",
        lambda objects: codecs.BOM_UTF8 + listed(objects).replace("\n", "\r\n").encode(),
        lambda objects: listed(objects).replace("\n", "\r\n").encode("utf-16"),  # PowerShell's `>`
    ],
    ids=["documents", "json", "lists", "bom-crlf", "utf-16"],
)
def test_a_cluster_is_read_however_it_was_saved(explain, saved):
    manifest = [dra.claim("pair", count=2), dra.user("train", "pair")]

    assert explain(saved(DEVICES), manifest) == explain(DEVICES, manifest)
    assert explain(DEVICES, manifest)[0] == 0


@pytest.mark.parametrize("templated", [False, True])
def test_claims_and_templates_may_be_in_either_file(explain, templated):
    claim, user = dra.claim("pair", count=2), dra.user("train", "pair")
    if templated:
        claim |= {"kind": "ResourceClaimTemplate", "spec": {"spec": claim["spec"]}}
        user["spec"]["resourceClaims"] = [{"name": "it", "resourceClaimTemplateName": "pair"}]

    code, printed, _ = explain([*DEVICES, claim], [user], "-o", "json")

    assert (code, schedulable(json.loads(printed))) == (0, ["b"])
    assert explain(DEVICES, [claim, user], "-o", "json") == (code, printed, "")
    code, printed, _ = explain(DEVICES, [user])
    assert (code, "pair does not exist" in printed) == (1, True)


def test_the_operators_workloads_have_their_counts(explain):
    text = (ROOT / "tests/data/faults/operator-workloads.yaml").read_text()

    def answer(name):
        code, printed, _ = explain(NODES, text, "--workload", name, "-o", "json")
        return code, [each["count"] for each in json.loads(printed)["roles"]]

    assert [answer(name) for name in ("train", "rl", "sweep", "llm")] == [
        (3, [1, 1]),
        (3, [1]),
        (1, [4]),
        (1, [4]),
    ]


@pytest.mark.parametrize(
    ("cluster", "manifest", "message"),
    [
        ("", [pod("p")], "cluster.yaml: "),
        ("items: [", [pod("p")], "cluster.yaml: "),
        ("NAME STATUS\na    Ready\n", [pod("p")], "cluster.yaml: "),
        ([pod("p")], [pod("p")], "It has no Node"),
        ([node("a", resources={"cpu": "many"})], [pod("p")], "cluster.yaml: Node a: "),
        ([*NODES, pod("p") | {"spec": []}], [pod("p")], "cluster.yaml: Pod p: "),
        (listed(NODES) + listed([]), [pod("p")], "a `---` or an indent may be missing"),
        (NODES, NODES, "job.yaml: "),
    ],
    ids=["empty", "cut-short", "table", "no-node", "quantity", "shape", "appended", "no-pod"],
)
def test_bad_input_exits_2_and_names_the_file(explain, cluster, manifest, message):
    code, printed, error = explain(cluster, manifest)

    assert (code, printed) == (2, "")
    assert message in error


def test_a_batch_answers_every_line_whatever_the_others_hold(tmp_path, capsys):
    world = worlds(RECORDED[0])[3]
    cases = [case for case in world["cases"] if "disputed" not in case][:5]
    lines = [{"cluster": world["objects"], "pod": [*c["claims"], c["pod"]]} for c in cases]
    bad = [{"cluster": each, "pod": pod("p")} for each in (7, [7], [{"kind": "Node", "spec": 1}])]
    file = tmp_path / "batch.jsonl"
    file.write_bytes(codecs.BOM_UTF8 + "\r\n".join(map(json.dumps, [*bad, *lines])).encode())

    assert main(["explain", "--batch", str(file)]) == 0

    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(each["summary"][:19], each["fits"]) for each in results[:3]] == [
        (f"Bad input on line {n}", None) for n in (1, 2, 3)
    ]
    assert list(map(schedulable, results[3:])) == [case["feasible"] for case in cases]
