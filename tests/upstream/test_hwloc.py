"""The agent on snapshots of real machines' sysfs, from hwloc's test suite."""

import os
import re
import tarfile
from pathlib import Path

import pytest

from controlplane.agent.pci import read_function
from controlplane.agent.topology import read_topology
from devices.sources.kubelet import build_report

ARCHIVES = Path(os.environ["SLOTBOARD_UPSTREAM_DIR"]) / "hwloc/sysfs"
UNREAD = re.compile(r"/memory\d|/cpuidle|/cache/index[012]")  # most of the files
# CPUs, sockets, NUMA ids and PCI functions.
MACHINES = {
    "32intel64-2p8co2t+8ve": (32, 2, [0, 1], 28),
    "40intel64-2g2n4c+pcilocality": (40, 4, [0, 1, 2, 3], 37),
    "64amd64-4s2n4ca2co": (64, 4, list(range(8)), 0),
    "128arm-2pa2n8cluster4co": (128, 2, [0, 1, 2, 3], 0),
    "48amd64-4pa2n6c-sparse": (48, 4, [0, 1, 2, 33, 34, 45, 72, 73], 0),
    "nvidiagpunumanodes": (32, 2, [0, 8, *range(250, 256)], 6),
    "offline-cpu0-node0": (17, 2, [1], 0),
    "2pa-pcidomain32bits": (2, 2, [0], 9),
}


@pytest.mark.parametrize("archive", sorted(ARCHIVES.glob("*.tar.bz2")), ids=lambda path: path.name)
def test_machine(archive, tmp_path):
    with tarfile.open(archive) as snapshot:
        needed = (each for each in snapshot if not UNREAD.search(each.name))
        snapshot.extractall(tmp_path, needed, filter="tar")
    [sysfs] = tmp_path.glob("*/sys")

    report = build_report(read_topology(sysfs)._asdict() | {"allocatable_resources": {}})
    functions = [read_function(sysfs, each.name) for each in sysfs.glob("bus/pci/devices/*")]

    assert report.problems == ()
    assert MACHINES[archive.name.removesuffix(".tar.bz2")] == (
        len(report.cpus),
        len({cpu.socket for cpu in report.cpus}),
        [node.id for node in report.numa_nodes],
        sum(function is not None for function in functions),
    )
    for position, node in enumerate(report.numa_nodes):
        assert (len(node.distances), node.distances[position]) == (len(report.numa_nodes), 10)
        assert node.memory_bytes > 0
