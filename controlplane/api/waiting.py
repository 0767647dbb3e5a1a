"""Why workloads wait."""

from controlplane.api.core.views import ReadRoutes
from devices.waiting.queries.listings import WAITING


class WaitingRoutes(ReadRoutes):
    """Each waiting workload with its cause, longest first. `state=ended` gives past waits."""

    listing = WAITING
