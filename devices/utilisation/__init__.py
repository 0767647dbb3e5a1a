"""GPUs' real utilisation, from a Prometheus."""
