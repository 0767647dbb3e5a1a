from controlplane.api.core.views import ListRoutes, ReadRoutes
from devices.queries.clusters import CLUSTERS, PROBLEMS


class ClusterRoutes(ReadRoutes):
    """Clusters, and the state of each of their sources."""

    listing = CLUSTERS
    lookup_field = "name"


class ProblemRoutes(ListRoutes):
    """Objects and reports that could not be read."""

    listing = PROBLEMS
