"""What sysfs knows of a device whose id is a PCI address or the name of a subfunction."""

import re
from pathlib import Path

from controlplane.agent.files import Unreadable, read_optional
from devices.inventory.report import PciFunction

ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
AUXILIARY = re.compile(r"\w{1,64}\.\w{1,64}\.\d{1,10}")  # mlx5_core.sf.4
UPLINK = re.compile(r"p\d+")


def read_function(sysfs: Path, device_id: str) -> PciFunction | None:
    """None for any other id, and for a device that sysfs lacks."""
    try:
        if ADDRESS.fullmatch(device_id):
            folder = (sysfs / "bus/pci/devices" / device_id).resolve(strict=True)
            parent = folder / "physfn"
            return _describe(folder, folder, parent.resolve() if parent.exists() else None)
        if AUXILIARY.fullmatch(device_id):
            folder = (sysfs / "bus/auxiliary/devices" / device_id).resolve(strict=True)
            if ADDRESS.fullmatch(folder.parent.name):
                return _describe(folder, folder.parent, folder.parent)
    except (OSError, Unreadable):
        pass  # Unplugged, perhaps while we read.
    return None


def _describe(device: Path, function: Path, parent: Path | None) -> PciFunction:
    driver = device / "driver"
    return PciFunction(
        address=function.name,
        vendor=read_optional(function / "vendor"),
        device=read_optional(function / "device"),
        driver=driver.readlink().name if driver.is_symlink() else "",
        physical_function=parent.name if parent else "",
        port=_port(parent or function),
    )


def _port(function: Path) -> str:
    # In switchdev mode the function also has an interface for each virtual function.
    interfaces = sorted(function.glob("net/*"))
    return next((each.name for each in [*filter(_is_uplink, interfaces), *interfaces]), "")


def _is_uplink(interface: Path) -> bool:
    try:
        return UPLINK.fullmatch(read_optional(interface / "phys_port_name")) is not None
    except Unreadable:  # Reading fails where the driver does not name its ports.
        return False
