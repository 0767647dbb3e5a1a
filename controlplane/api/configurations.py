from controlplane.api.core.views import ReadRoutes
from devices.queries.configurations import CONFIGURATIONS


class ConfigurationRoutes(ReadRoutes):
    """Akri Configurations."""

    listing = CONFIGURATIONS
