"""Keeps the findings about slots in step with the clusters.

Sync marks what has changed (`observe.reviews`). Workers judge it from current state, in batches.
"""

from devices.services.reconciler.rounds import due_clusters, review_due

__all__ = ["due_clusters", "review_due"]
