"""GPUs by model over time, kept as rollups."""
