"""Saving, previewing, applying and following bindings."""
