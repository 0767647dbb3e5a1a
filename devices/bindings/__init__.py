"""Giving a workload particular devices."""
