"""Suggestions for the pages' resource filter."""

from devices import models
from devices.access import Viewer
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.slots import DeviceSource

MAX_SUGGESTIONS = 200


def resource_names(viewer: Viewer) -> list[str]:
    """Akri's go by Configuration: it also has a name for each device."""
    offered = models.NodeResource.objects.filter(viewer.in_clusters())
    names = offered.exclude(source=DeviceSource.AKRI).order_by().values_list("resource", flat=True)
    configured = models.DeviceConfiguration.objects.filter(viewer.in_clusters())
    akri = configured.values_list("name", flat=True).distinct()[:MAX_SUGGESTIONS]
    classes = models.DeviceClass.objects.filter(viewer.in_clusters()).values_list("name", flat=True)
    return sorted(
        {
            *names.distinct()[:MAX_SUGGESTIONS],
            *classes.distinct()[:MAX_SUGGESTIONS],
            *(RESOURCE_PREFIX + name for name in akri),
        }
    )
