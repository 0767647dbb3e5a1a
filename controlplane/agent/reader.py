"""Gathers what only the node knows, as the matching parts of a node dump."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from controlplane.agent import akri, kubelet_config, rpc
from controlplane.agent.checkpoints import read_checkpoint
from controlplane.agent.files import Missing, Unreadable
from controlplane.agent.kubelet_config import ConfigFiles, Settings
from controlplane.agent.pci import read_function
from controlplane.agent.topology import read_topology
from controlplane.kube import Client
from devices.inventory.quantity import format_cpu_list
from devices.inventory.report import PciFunction, Problem
from devices.sources.kubelet_formats import CPU_CHECKPOINT, DEVICE_CHECKPOINT, MEMORY_CHECKPOINT

T = TypeVar("T")

# The checkpoints name the policies in force: the setting, and its value when unset.
POLICIES = {
    CPU_CHECKPOINT: ("cpuManagerPolicy", "none"),
    MEMORY_CHECKPOINT: ("memoryManagerPolicy", "None"),
}


@dataclass(frozen=True)
class Places:
    kubelet_dir: Path
    device_plugins_dir: Path
    sysfs: Path
    config_files: ConfigFiles
    cri_socket: Path | None = None

    @property
    def pod_resources(self) -> Path:
        return self.kubelet_dir / "pod-resources/kubelet.sock"


class Facts(dict[str, Any]):
    """Part of a node dump. Whatever could not be read is absent, and named in `problems`."""

    def __init__(self, *parts: "Facts") -> None:
        for part in parts:
            self.update(part)
        self["problems"] = [problem for part in parts for problem in part["problems"]]

    def note(self, source: str, message: object) -> None:
        self["problems"].append(Problem(source, str(message)))

    def attempt(self, source: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except Unreadable as error:
            self.note(source, error)
            return None


class NodeReader:
    """The kubelet reads hardware and settings once, as it starts; so they are kept as long."""

    def __init__(self, places: Places, configz: Client | None = None) -> None:
        self._places, self._configz = places, configz
        self._kubelet_started: int | None = None
        self._hardware: Facts | None = None
        self._settings: Facts | None = None
        self._functions: dict[str, PciFunction | None] = {}

    def read(self, known_ids: Iterable[str] = ()) -> Facts:
        """Raises Unreadable if the kubelet does not answer. `known_ids` may be hidden by now."""
        socket = self._places.pod_resources
        offered = rpc.allocatable_resources(socket)
        # Listed first: the kubelet writes its checkpoints before it lists a grant.
        listing = rpc.pod_resources(socket)
        facts = self.read_files(has_devices=bool(offered["devices"]))
        ids = {each for group in offered["devices"] for each in group["device_ids"]}
        facts.update(allocatable_resources=offered, pod_resources=listing)
        facts["pci"] = self._pci(ids.union(known_ids))
        if runtime := self._places.cri_socket:
            facts["slot_annotations"] = facts.attempt("cri", lambda: akri.slot_annotations(runtime))
        return facts

    def read_files(self, *, has_devices: bool = False) -> Facts:
        """The part that needs no running kubelet."""
        self._notice_restart()
        self._hardware = self._hardware or self._read_hardware()
        self._settings = self._settings or self._read_settings()
        facts = Facts(self._hardware, self._settings)
        self._add_checkpoints(facts, has_devices)
        _check_policies(facts)
        return facts

    def refresh(self) -> None:
        """Have the next read try again whatever failed, and look at PCI drivers afresh."""
        self._functions.clear()
        if self._hardware and self._hardware["problems"]:
            self._hardware = None
        source = (self._settings or Facts()).get("kubelet_source")
        if not source or (self._configz and source != kubelet_config.CONFIGZ):
            self._settings = None

    def _notice_restart(self) -> None:
        try:
            started = self._places.pod_resources.stat().st_mtime_ns
        except OSError:
            started = None
        if started != self._kubelet_started:
            self._kubelet_started, self._hardware, self._settings = started, None, None

    def _read_hardware(self) -> Facts:
        facts = Facts()
        if topology := facts.attempt("sysfs", lambda: read_topology(self._places.sysfs)):
            facts.update(topology._asdict())
            online = {node["id"] for node in topology.numa_nodes}
            if stray := [cpu["id"] for cpu in topology.cpus if cpu["numa_node"] not in online]:
                facts.note("sysfs", f"CPUs {format_cpu_list(stray)} are on no online NUMA node")
        return facts

    def _read_settings(self) -> Facts:
        facts = Facts()
        if settings := facts.attempt("settings", self._best_settings):
            facts.update(kubelet=settings.fields, kubelet_source=settings.source)
        return facts

    def _best_settings(self) -> Settings:
        refusal = ""
        try:
            if self._configz:
                return kubelet_config.from_configz(self._configz)
        except Unreadable as error:
            refusal = f"{error}, and "
        try:
            return kubelet_config.from_files(self._places.config_files)
        except Unreadable as error:
            raise Unreadable(f"{refusal}{error}") from None

    def _add_checkpoints(self, facts: Facts, has_devices: bool) -> None:
        found = facts["checkpoints"] = {}
        settings = facts.get("kubelet", {})
        expected = {
            self._places.kubelet_dir / name: str(settings.get(field)).lower() == "static"
            for name, (field, _) in POLICIES.items()
        }
        expected[self._places.device_plugins_dir / DEVICE_CHECKPOINT] = has_devices
        for path, needed in expected.items():
            try:
                found[path.name] = read_checkpoint(path)
            except Unreadable as error:
                if needed or not isinstance(error, Missing):
                    facts.note(path.name, error)

    def _pci(self, ids: set[str]) -> dict[str, PciFunction]:
        for device_id in ids - self._functions.keys():
            self._functions[device_id] = read_function(self._places.sysfs, device_id)
        return {each: function for each in sorted(ids) if (function := self._functions[each])}


def _check_policies(facts: Facts) -> None:
    """Drop settings that the kubelet evidently does not run with, as after an edit to its file."""
    source = facts.get("kubelet_source")
    if source in (None, kubelet_config.CONFIGZ):
        return
    for name, (field, unset) in POLICIES.items():
        stated = facts["kubelet"].get(field) or unset
        running = facts["checkpoints"].get(name, {}).get("policyName", stated)
        if running != stated:
            facts.note("settings", f"{field} is {stated} in {source}, but {running} in {name}")
            del facts["kubelet"], facts["kubelet_source"]
            return
