"""Faults of devices and nodes, whom they hit, service states, and alerts."""
