"""Configuration as YAML: export, import, and applying files."""
