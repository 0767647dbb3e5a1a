"""The vocabulary that every other part shares: frozen values, with no I/O and no Django."""
