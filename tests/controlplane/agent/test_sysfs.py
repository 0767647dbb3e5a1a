import shutil
from dataclasses import asdict

import pytest

from controlplane.agent.files import Unreadable
from controlplane.agent.pci import read_function
from controlplane.agent.topology import read_topology
from devices.inventory.report import PciFunction
from devices.sources.kubelet import build_report
from tests.lab import sysfs
from tests.lab.machine import Machine, Shape

PORT, VF = "0000:3b:00.0", "0000:3b:02.6"


def build(folder, **shape):
    shape = Shape(cores_per_numa=2, **shape)
    machine = Machine("a", shape.numa_nodes(), shape.cpus())
    sysfs.write(machine, folder)
    return machine


@pytest.mark.parametrize(
    "shape",
    [
        {"numbering": "interleaved", "hugepages": {"2Mi": 8, "1Gi": 2}},
        {"numa_per_socket": 6, "cores_per_cache": 1, "threads": 1},
        {"cpuless_nodes": 2},
    ],
)
def test_machine_is_read_as_it_was_described(tmp_path, shape):
    machine = build(tmp_path, **shape)
    numa_nodes, cpus = read_topology(tmp_path / "sys")
    assert numa_nodes == [asdict(node) for node in machine.numa_nodes]
    assert cpus == [asdict(cpu) for cpu in machine.cpus]


def test_kernel_without_numa_has_a_node_per_socket_of_unknown_memory(tmp_path):
    build(tmp_path)
    shutil.rmtree(tmp_path / "sys/devices/system/node")
    for link in list(tmp_path.glob("sys/devices/system/cpu/cpu*/node*")):
        link.unlink()
    numa_nodes, cpus = read_topology(tmp_path / "sys")
    assert [(node["id"], node["memory_bytes"]) for node in numa_nodes] == [(0, None), (1, None)]
    assert all(cpu["numa_node"] == cpu["socket"] for cpu in cpus)


def test_offline_cpus_are_left_out_and_garbage_is_refused(tmp_path):
    build(tmp_path)
    online = tmp_path / "sys/devices/system/cpu/online"
    online.write_text("1-2,5\n\0")
    assert [cpu["id"] for cpu in read_topology(tmp_path / "sys").cpus] == [1, 2, 5]
    online.write_text("many\n")
    with pytest.raises(Unreadable):
        read_topology(tmp_path / "sys")


def add_card(root):
    bridge = root / "devices/pci0000:3a"
    for name, folder, bus, driver in (
        (PORT, bridge, "pci", "mlx5_core"),
        (VF, bridge, "pci", "vfio-pci"),
        ("mlx5_core.sf.4", bridge / PORT, "auxiliary", "mlx5_core.sf"),
    ):
        (folder / name).mkdir(parents=True)
        (folder / name / "driver").symlink_to(f"../../../bus/{bus}/drivers/{driver}")
        (root / f"bus/{bus}/devices").mkdir(parents=True, exist_ok=True)
        (root / f"bus/{bus}/devices/{name}").symlink_to(folder / name)
    for address, model in ((PORT, "0x1017"), (VF, "0x1018")):
        (bridge / address / "vendor").write_text("0x15b3\n")
        (bridge / address / "device").write_text(f"{model}\n")
    (bridge / VF / "physfn").symlink_to(f"../{PORT}")
    for interface, port in (("a_representor", "pf0vf0"), ("ens1f0", "p0")):
        (bridge / PORT / "net" / interface).mkdir(parents=True)
        (bridge / PORT / "net" / interface / "phys_port_name").write_text(port)


def test_functions_are_placed_under_their_port(node):
    add_card(node.sysfs)
    node.gpus = dict.fromkeys([PORT, VF, "mlx5_core.sf.4", "0000:ff:00.0", "gpu-0"], 0)
    assert {device.id: device.pci for device in build_report(node.reader().read()).devices} == {
        PORT: PciFunction(PORT, "0x15b3", "0x1017", "mlx5_core", "", "ens1f0"),
        VF: PciFunction(VF, "0x15b3", "0x1018", "vfio-pci", PORT, "ens1f0"),
        "mlx5_core.sf.4": PciFunction(PORT, "0x15b3", "0x1017", "mlx5_core.sf", PORT, "ens1f0"),
        "0000:ff:00.0": None,
        "gpu-0": None,
    }


def test_an_id_is_never_followed_as_a_path(tmp_path):
    add_card(tmp_path)
    assert read_function(tmp_path, f"../devices/{VF}") is None
