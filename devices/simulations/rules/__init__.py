"""What-if questions over many nodes. Pure: snapshots go in, a Result comes out."""
