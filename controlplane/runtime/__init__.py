"""The parts of a running process, from which `serve` and the scaled-out commands are made."""
