"""Storing what a cluster says, and keeping all that follows from it up to date."""

from devices.observe.observer import Observer

__all__ = ["Observer"]
