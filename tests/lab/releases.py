"""What differs between kubelet releases, as far as starting one goes."""

import re
import subprocess
from functools import cache

from .cluster import binary
from .machine import Json

# The first minor release that has each option. Those not named are older than any that we run.
OPTIONS_SINCE = {
    "distribute-cpus-across-cores": 31,
    "max-allowable-numa-nodes": 31,
    "prefer-align-cpus-by-uncorecache": 32,
    "strict-cpu-reservation": 32,
}
ALPHA_OPTIONS = {"CPUManagerPolicyAlphaOptions": True, "TopologyManagerPolicyAlphaOptions": True}


@cache
def minor() -> int:
    """Of the kubelet on PATH."""
    printed = subprocess.run([binary("kubelet"), "--version"], capture_output=True, check=True)
    return int(re.findall(rb"v1\.(\d+)", printed.stdout)[0])


def has(option: str) -> bool:
    return minor() >= OPTIONS_SINCE.get(option, 0)


def startable(settings: Json) -> Json:
    """The settings without the options that this release lacks, and with its alpha ones allowed."""
    known = {
        field: {name: value for name, value in settings[field].items() if has(name)}
        for field in ("cpuManagerPolicyOptions", "topologyManagerPolicyOptions")
        if field in settings
    }
    return settings | known | {"featureGates": ALPHA_OPTIONS}
