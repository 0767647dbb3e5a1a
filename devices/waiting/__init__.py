"""Why each waiting workload waits, from its queue to its containers' start."""
