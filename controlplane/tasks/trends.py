"""Samples the fleet for trends, and for the capacity in statements."""

from controlplane.celery import every
from devices.trends.services import rollups


@every(seconds=5)
def sample_trends() -> None:
    rollups.sample_if_due()
