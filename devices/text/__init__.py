"""Wording, YAML and redaction. Pure functions, no I/O."""
