"""The kubelet's command-line flags, as far as they override its configuration."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

Flags = list[tuple[str, str]]

TEXT_FLAGS = {
    "topology-manager-policy": "topologyManagerPolicy",
    "topology-manager-scope": "topologyManagerScope",
    "cpu-manager-policy": "cpuManagerPolicy",
    "reserved-cpus": "reservedSystemCPUs",
    "memory-manager-policy": "memoryManagerPolicy",
}
MAP_FLAGS = {
    "topology-manager-policy-options": "topologyManagerPolicyOptions",
    "cpu-manager-policy-options": "cpuManagerPolicyOptions",
    "kube-reserved": "kubeReserved",
    "system-reserved": "systemReserved",
    "eviction-hard": "evictionHard",
}
# All of a configuration that leaves the node. Other fields may hold secrets.
FIELDS = (*TEXT_FLAGS.values(), *MAP_FLAGS.values(), "reservedMemory", "featureGates")


def parse_flags(text: str) -> Flags:
    """The flags in an environment file, a file of arguments or a process's `cmdline`."""
    words = text.split("\0") if "\0" in text else list(_shell_words(text))
    flags = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags.append((name.replace("_", "-"), value if equals else following))
    return flags


def overridden(config: dict[str, Any], flags: Flags) -> dict[str, Any]:
    """A flag replaces its field, and a repeated one adds to itself. Only feature gates merge."""
    given: dict[str, Any] = {}
    gates = dict(config.get("featureGates") or {})
    for name, value in flags:
        if name in TEXT_FLAGS:
            given[TEXT_FLAGS[name]] = value
        elif name in MAP_FLAGS:
            given.setdefault(MAP_FLAGS[name], {}).update(_pairs(value))
        elif name == "reserved-memory":
            given.setdefault("reservedMemory", []).extend(_reservations(value))
        elif name == "feature-gates":
            gates |= {gate: on.lower() in ("true", "t", "1") for gate, on in _pairs(value).items()}
            given["featureGates"] = gates
    return config | given


def _shell_words(text: str) -> Iterator[str]:
    for word in shlex.split(text.replace("\\\n", " "), comments=True):
        assignment = re.fullmatch(r"[A-Z_]+=(.*)", word, re.DOTALL)
        yield from shlex.split(assignment[1]) if assignment else [word]


def _pairs(text: str) -> dict[str, str]:
    pairs = (re.split("[=<]", part, maxsplit=1) for part in text.split(",") if part.strip())
    return {key.strip(): value.strip() for key, value in pairs}


def _reservations(text: str) -> Iterator[dict[str, Any]]:
    for part in filter(str.strip, text.split(";")):
        numa_node, limits = part.split(":")
        yield {"numaNode": int(numa_node), "limits": _pairs(limits)}
