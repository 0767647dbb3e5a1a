"""From roles and a node selector to a patch of a workload, and back to a status. No I/O."""
