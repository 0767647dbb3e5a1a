"""What happened."""

from controlplane.api.core.views import ListRoutes
from devices.history.queries.audit import AUDIT
from devices.history.queries.holdings import GAPS, HOLDINGS


class AuditRoutes(ListRoutes):
    """Every edit and every write to a cluster, newest first."""

    listing = AUDIT


class HoldingRoutes(ListRoutes):
    """Who held which slot or pinned CPUs, newest first."""

    listing = HOLDINGS


class GapRoutes(ListRoutes):
    """The times at which holders could have come and gone unseen, newest first."""

    listing = GAPS
