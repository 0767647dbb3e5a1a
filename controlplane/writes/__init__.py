"""Every write to a cluster. Each takes its client from `guard.writing_to`."""
