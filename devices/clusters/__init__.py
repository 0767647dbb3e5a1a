"""Connecting, pausing and removing clusters."""
