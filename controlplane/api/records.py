"""What happened."""

from controlplane.api.core.views import ListRoutes
from devices.queries.audit import AUDIT


class AuditRoutes(ListRoutes):
    """Every edit and every write to a cluster, newest first."""

    listing = AUDIT
