"""The claim ledger."""

from controlplane.api.core.views import ReadRoutes
from devices.claims.queries.listings import CLAIMS


class ClaimRoutes(ReadRoutes):
    """Each pod's place on a node, newest first: assumed, confirmed or released."""

    listing = CLAIMS
