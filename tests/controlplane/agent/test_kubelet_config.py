import pytest

from controlplane.agent.files import Unreadable
from controlplane.agent.kubelet_config import ConfigFiles, from_files

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
RESTRICTED = {"topologyManagerPolicy": "restricted"}


@pytest.fixture
def put(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}topologyManagerPolicy: restricted\n",
        f"\ufeff{HEAD}topologyManagerPolicy: restricted  \n".replace("\n", "\r\n"),
        f"---\nkind: InitConfiguration\n---\n{HEAD}topologyManagerPolicy: restricted\n---\n",
        '{\n\t"kind": "KubeletConfiguration",\n\t"topologyManagerPolicy": "restricted"\n}',
    ],
)
def test_file_as_people_save_it(tmp_path, put, text):
    assert from_files(ConfigFiles(tmp_path, put("kubelet.conf", text))).fields == RESTRICTED


def test_drop_ins_merge_in_order_and_flags_win(tmp_path, put):
    put(
        "config.yaml", HEAD + "kubeReserved: {cpu: 1}\nreservedSystemCPUs: 0\nfeatureGates: {A: on}"
    )
    put("d/20.conf", HEAD + "topologyManagerScope: pod\nreservedSystemCPUs: null")
    put("d/10.conf", HEAD + "topologyManagerScope: container\nkubeReserved: {memory: 1Gi}")
    put("d/15/nested.conf", HEAD + "topologyManagerPolicy: best-effort\nsystemReserved: {cpu: 2}")
    put("d/30.yaml", HEAD + "cpuManagerPolicy: static")
    put(
        "kubeadm-flags.env",
        'KUBELET_KUBEADM_ARGS="--topology-manager-policy=restricted --feature-gates=B=false '
        '--system-reserved=memory=2Gi"',
    )

    fields, source = from_files(ConfigFiles(tmp_path, drop_ins=tmp_path / "d"))

    assert fields == RESTRICTED | {
        "topologyManagerScope": "pod",
        "kubeReserved": {"cpu": 1, "memory": "1Gi"},
        "systemReserved": {"memory": "2Gi"},
        "featureGates": {"A": True, "B": False},
    }
    assert source.replace(f"{tmp_path}/", "") == (
        "config.yaml, d/10.conf, d/15/nested.conf, d/20.conf, kubeadm-flags.env"
    )


WORDS = [
    *("--cpu_manager_policy", "static", "--reserved-cpus=0-1"),
    *("--reserved-memory=0:memory=1Gi,hugepages-1Gi=2Gi;1:memory=2Gi", "--v=2"),
    "--eviction-hard=memory.available<100Mi",
]


@pytest.mark.parametrize(
    "text",
    [
        "\0".join(["/usr/bin/kubelet", *WORDS, ""]),
        "# --cpu-manager-policy=none\r\n" + "\r\n".join(WORDS),
        f"KUBELET_FLAGS={' '.join(WORDS)}\nOTHER=",
        'KUBELET_EXTRA_ARGS="' + " \\\n ".join(WORDS) + '"',
    ],
)
def test_flags_alone_in_each_form(tmp_path, put, text):
    assert from_files(ConfigFiles(tmp_path, flags=(put("args", text),))).fields == {
        "cpuManagerPolicy": "static",
        "reservedSystemCPUs": "0-1",
        "evictionHard": {"memory.available": "100Mi"},
        "reservedMemory": [
            {"numaNode": 0, "limits": {"memory": "1Gi", "hugepages-1Gi": "2Gi"}},
            {"numaNode": 1, "limits": {"memory": "2Gi"}},
        ],
    }


@pytest.mark.parametrize(
    ("config", "flags", "cause"),
    [
        (None, None, "pass --kubelet-config"),
        (None, "--v=2", "pass --kubelet-config"),
        ("", None, "0 objects"),
        ("kind: Config\nusers: [{token: hunter2}]", None, "0 objects"),
        (f"{HEAD}---\n{HEAD}", None, "2 objects"),
        (HEAD + "token: [hunter2", None, "neither YAML nor JSON"),
        (HEAD + "topologyManagerPolicy: [a]", None, "topologyManagerPolicy"),
        (HEAD + "reservedSystemCPUs: 3-1", None, "malformed"),
        (HEAD + "featureGates: 7", None, "malformed"),
        (HEAD, "--config-dir=/etc/kubelet.d", "pass --kubelet-config-dir"),
        (HEAD, 'ARGS="--v=2', "unclosed quotation"),
        (HEAD, "--reserved-memory=lots", "malformed"),
    ],
)
def test_incomplete_settings_are_unknown(tmp_path, put, config, flags, cause):
    for name, text in (("config.yaml", config), ("kubeadm-flags.env", flags)):
        if text is not None:
            put(name, text)
    with pytest.raises(Unreadable, match=cause) as raised:
        from_files(ConfigFiles(tmp_path))
    assert "hunter2" not in str(raised.value)
