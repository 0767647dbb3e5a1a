"""Akri's Configurations."""
