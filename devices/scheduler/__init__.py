"""Which nodes the scheduler would accept for a pod. Pure functions, no I/O."""
