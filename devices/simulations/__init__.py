"""What-if questions over many nodes."""
