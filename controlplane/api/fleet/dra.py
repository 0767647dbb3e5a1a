"""Dynamic Resource Allocation. Its devices and slots are listed with all the others."""

from controlplane.api.core.views import ReadRoutes
from devices.fleet.queries.dra import DEVICE_CLASSES, POOLS, RESOURCE_CLAIMS


class PoolRoutes(ReadRoutes):
    """DRA drivers' pools, each at its newest generation."""

    listing = POOLS


class DeviceClassRoutes(ReadRoutes):
    """DeviceClasses. `devices/?resource=NAME` lists the devices of one."""

    listing = DEVICE_CLASSES


class ResourceClaimRoutes(ReadRoutes):
    """ResourceClaims, with their devices and pods."""

    listing = RESOURCE_CLAIMS
