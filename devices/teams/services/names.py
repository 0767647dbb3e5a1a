"""What a team and a resource may be called."""

import re

from devices.errors import Invalid
from devices.inventory.names import DNS_NAME
from devices.inventory.quantity import is_extended
from devices.inventory.slots import PINNED_CPUS
from devices.models import DeviceClass
from quotas import limits
from quotas.family import Amounts

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def check_amounts(field: str, amounts: Amounts, *, least: int = 0) -> None:
    """Raise Invalid for a bad number, or for a name under which nothing is ever counted."""
    try:
        limits.validate(amounts, least=least)
    except limits.BadAmounts as error:
        raise Invalid(fields={field: str(error)}) from None
    for name in amounts:
        if name.startswith(("requests.", "limits.")):
            advice = f"Write {name.partition('.')[2]}, without ResourceQuota's prefix."
            raise Invalid(fields={field: advice})
        if not (is_extended(name) or name == PINNED_CPUS or "*" in name or _is_class(name)):
            examples = f"nvidia.com/gpu, the DeviceClass gpu.nvidia.com or {PINNED_CPUS}"
            raise Invalid(fields={field: f"{name} is not a device resource such as {examples}."})


def _is_class(name: str) -> bool:
    """Drivers name theirs like domains, so a limit may come before its class."""
    if not DNS_NAME.fullmatch(name):
        return False
    return "." in name or DeviceClass.objects.filter(name=name).exists()
